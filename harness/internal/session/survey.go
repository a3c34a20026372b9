package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A survey finds the concurrency that saturates a server, by doubling it.
type survey struct {
	*Endpoint
	like result.Spec
}

const (
	// leastGain is what twice the concurrency must add to the throughput of a server that is not saturated. An idle one doubles it.
	leastGain = 1.25
	// quotaWindow is how long the usual rate limit takes to forget a burst.
	quotaWindow = time.Minute
)

// run returns the first concurrency that adds little to the throughput, or else the last that could be sent.
func (v *survey) run() (last int, err error) {
	throughput := 0.0
	for concurrency := leastSaturating / 2; concurrency <= v.s.mostConcurrency(); concurrency *= 2 {
		if last > 0 && !v.affordable(concurrency) {
			return last, v.stopAt(concurrency, "the run's caps leave no room for trials")
		}
		const tries = 2 // a moment of noise must not pass for the server's limit
		now := 0.0
		for try := 0; try < tries && now <= leastGain*throughput; try++ {
			l, err := v.send(concurrency)
			if err != nil {
				return 0, err
			}
			if rateLimited(l) {
				return v.stepDown(concurrency)
			}
			now = max(now, busyThroughput(l))
		}
		switch {
		case now == 0:
			return last, v.stopAt(concurrency, "requests failed or the client could not keep up")
		case now <= leastGain*throughput:
			return concurrency, nil
		}
		last, throughput = concurrency, now
	}
	return last, v.stopAt(v.s.mostConcurrency(), "the survey reached its limit")
}

// stopAt records why the survey ends before the server is saturated, unless the run has ended first.
func (v *survey) stopAt(concurrency int, why string) error {
	v.s.Record(result.Finding{Kind: result.Unsaturated, Count: concurrency, Detail: why})
	return v.s.Halted()
}

// affordable reports whether the caps leave room for twice the gate's least trials, if they had that concurrency.
func (v *survey) affordable(concurrency int) bool {
	v.s.planSaturation(v.s.Saturating(v.like, concurrency))
	cost := v.remaining().Cost()
	cost.Add(cost, 1)
	return v.s.budget.affords(cost) == nil
}

func (v *survey) send(concurrency int) (*result.Load, error) {
	spec := v.s.Saturating(v.like, concurrency)
	spec.Name, spec.Survey = fmt.Sprint("survey/concurrency=", concurrency), true
	l, err := v.Measure(spec)
	if err == nil && l.State != result.Completed {
		err = &Error{verdict.Misses(l)[0], v.s.run}
	}
	return l, err
}

// stepDown returns the highest concurrency below a refused one that is served even now, when any quota is spent.
// It then lets the quota recover, so that the baseline's trials do not pay for the survey.
func (v *survey) stepDown(refused int) (concurrency int, err error) {
	for concurrency = refused / 2; concurrency >= leastSaturating; concurrency /= 2 {
		l, err := v.send(concurrency)
		if err != nil {
			return 0, err
		}
		if !rateLimited(l) {
			break
		}
	}
	select {
	case <-time.After(quotaWindow):
	case <-v.s.ctx.Done():
		return 0, context.Cause(v.s.ctx)
	}
	return concurrency, v.stopAt(refused, "it refused requests for their rate")
}

// broken reports whether so many of a load's requests failed that it is more than a flaky server's usual share.
func broken(failed, requests int) bool {
	const few, share = 3, 0.15
	return failed > max(few, int(share*float64(requests)))
}

func rateLimited(l *result.Load) bool {
	return slices.ContainsFunc(l.Summary.Failures, func(f result.Failure) bool { return f.Kind == record.RateLimited && f.Count > 1 })
}

// busyThroughput returns the work that a closed loop gets done a second while all its slots are in use, which the end of a short
// one would hide. It is 0 if the load was more than the client could send, or than the server would take.
func busyThroughput(l *result.Load) float64 {
	s := l.Summary
	succeeded := s.Requests - s.Failed
	if !l.Decided() || succeeded == 0 || broken(s.Failed, s.Requests) || s.E2E.Mean <= 0 {
		return 0
	}
	work := float64(cmp.Or(s.OutputTokens, succeeded)) / float64(succeeded)
	return float64(l.Concurrency) * work / s.E2E.Mean.Seconds()
}
