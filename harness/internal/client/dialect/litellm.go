package dialect

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// seeThroughLiteLLM makes up for what that gateway leaves out of its streams, and returns a new reply in place of r.
// They name the model that was asked for, even if another one answers, as one may have in r. Nor do they say what remains of a rate limit.
func (c *Client) seeThroughLiteLLM(ctx context.Context, r *reply) (*reply, error) {
	// By default a model's rpm is only its weight in routing.
	enforced := strings.Contains(c.ask(ctx, "/health/readiness").Get("success_callbacks").Raw, "ModelRateLimitingCheck")
	for group := range c.ask(ctx, "/model_group/info").Get("data").Values() {
		if rpm := group.Get("rpm").Float(); enforced && rpm > 0 && group.Get("model_group").Str == c.model {
			c.quota = &quota{perMinute: rpm}
		}
	}
	if slices.Contains(c.options.DropFields, disableFallbacks) {
		return r, nil
	}
	c.noFallbacks = true
	return c.chooseMode(ctx)
}

// A quota counts this client's requests as LiteLLM does, by the clock's minute.
type quota struct {
	mu        sync.Mutex
	perMinute float64
	minute    time.Time
	left      float64
}

// spend counts a request and returns what remains, or nil for a nil quota.
func (q *quota) spend() *record.Allowance {
	if q == nil {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if now := time.Now().Truncate(time.Minute); !now.Equal(q.minute) {
		q.minute, q.left = now, q.perMinute
	}
	q.left = max(0, q.left-1)
	return &record.Allowance{"rpm": q.left}
}
