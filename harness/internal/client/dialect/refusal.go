package dialect

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/client/dialect/event"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// refusal is a reply whose status is not 200, or that reports an error all the same.
type refusal struct {
	status     int // 0 for an error in a 200 reply
	message    string
	location   *url.URL // of a redirect
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.status, http.StatusText(r.status)))
	if r.retryAfter > 0 {
		status += fmt.Sprintf(", retry after %v", r.retryAfter.Round(time.Millisecond))
	}
	switch {
	case r.status == 0:
		return "error in a 200 reply: " + r.message
	case r.location != nil:
		return status + ": redirected to " + public(r.location)
	case r.message == "":
		return status
	}
	return status + ": " + r.message
}

func refusalOf(resp *wire.Response, from *url.URL) error {
	resp.Linger(errorLinger)
	body, _ := resp.ReadAll(wire.MaxError) // the status is the failure, however much of the body comes
	r := &refusal{status: resp.Status, message: strings.TrimSpace(event.Message(body)), retryAfter: resp.RetryAfter}
	if resp.Status/100 == 3 && resp.Location != "" {
		r.location, _ = from.Parse(resp.Location) // nil if it is no URL
	}
	if resp.Status == http.StatusTooManyRequests {
		return &wire.Failure{Kind: record.RateLimited, Err: r}
	}
	return &wire.Failure{Kind: record.HTTPError, Err: r}
}

// refusalIn returns the refusal that err stands for, or the zero one.
func refusalIn(err error) refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return *r
	}
	return refusal{}
}

// statusOf returns the HTTP status that err stands for, or 0.
func statusOf(err error) int { return refusalIn(err).status }

const (
	longestWait = 90 * time.Second // a quota by the minute can be waited out, and one by the day cannot
	mostWaits   = 5                // for one request
)

// waitOutLimits calls send again while probing, for as long as it is worth waiting out a rate limit or a Retry-After.
func (c *Client) waitOutLimits(ctx context.Context, send func() error) error {
	for waits := 0; ; waits++ {
		err := send()
		wait, limited := refusalIn(err).retryAfter, wire.Kind(err) == record.RateLimited
		if limited && wait == 0 {
			wait = time.Second << waits
		}
		if !c.probing || !notReady(err) || wait == 0 || wait > longestWait || waits == mostWaits {
			return err
		}
		if limited {
			c.rateLimit = c.shown(err.Error())
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return err
		}
	}
}
