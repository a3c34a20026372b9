package session

import (
	"math"
	"sync"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/forecast"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// A budget is how much a run may still spend. A zero bound is none.
type budget struct {
	deadline time.Time // of go test, less the time needed to finish
	until    time.Time // the user's cap on time
	tokens   int64     // the user's cap on tokens

	mu       sync.Mutex
	asked    int64 // tokens of the requests sent
	reported int64 // tokens that the server counted, which for real text may be more
	refused  bool
}

// admit reserves a request's tokens before it is sent, so that the cap holds with any number in flight.
func (a *budget) admit(r workload.Request) bool {
	if a.tokens == 0 {
		return true
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	n := int64(r.Tokens())
	a.refused = a.refused || max(a.asked, a.reported)+n > a.tokens
	if !a.refused {
		a.asked += n
	}
	return !a.refused
}

func (a *budget) count(r *record.Request) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.reported += int64(r.InputTokens + r.OutputTokens)
}

// spent returns which cap has been reached, if any.
func (a *budget) spent() error { return a.affords(forecast.Cost{}) }

// affords returns which cap would be reached before the end of some work, if any.
func (a *budget) affords(work forecast.Cost) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.refused || a.tokens > 0 && max(a.asked, a.reported)+work.Tokens > a.tokens:
		return errTokenCap
	case !a.until.IsZero() && time.Until(a.until) <= work.Time:
		return errTimeCap
	}
	return nil
}

// spare returns for how long a load of so many tokens a second could be sent, beside some other work.
func (a *budget) spare(work forecast.Cost, tokenRate float64) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	spare := time.Duration(math.MaxInt64)
	for _, end := range []time.Time{a.deadline, a.until} {
		if !end.IsZero() {
			spare = min(spare, time.Until(end)-work.Time)
		}
	}
	if a.tokens > 0 {
		spare = min(spare, traffic.Seconds(float64(a.tokens-max(a.asked, a.reported)-work.Tokens)/tokenRate))
	}
	return spare / 10 * 9 // a busy server takes longer than the forecast
}
