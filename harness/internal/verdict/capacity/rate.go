package capacity

import (
	"cmp"
	"context"
	"fmt"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// fewestArrivals is the size of the smallest probe worth sending.
const fewestArrivals = 10

// ruling is the verdict on an open-loop probe.
type ruling struct {
	verdict  result.Outcome
	reason   string
	latency  float64 // mean, in seconds
	hurried  string  // why a pass is weaker than it should be, if it is
	retryFor float64 // seconds for which an undecided probe is worth running again, or 0
}

// probeRate sends arrivals at one rate, for at least atLeast seconds if time allows, and judges them.
func (s *search) probeRate(ctx context.Context, rate, atLeast float64) (ruling, error) {
	latency := max(s.alone.latency, s.latency)
	// Under this, verdict.Sustained could only answer that the probe was too short.
	shortest := max(3.5*latency, fewestArrivals/rate)
	available := s.remaining() - latency
	if available < shortest {
		s.lacked = shortest + latency
		return ruling{}, errSpent
	}
	share := max(s.share(), 2*shortest, atLeast)
	if whole := float64(s.TraceRequests) / rate; whole <= available/2 {
		share = max(share, 1.1*whole)
	}

	var expected result.Outcome // what the watch saw when it stopped the probe ahead of its time
	w := &watch{}
	w.enough = func(now float64) bool {
		seen := w.settled(now)
		if now >= share {
			return s.rule(seen).verdict != result.Undecided
		}
		if v := s.clear(rate, seen); now >= atLeast && v != result.Undecided {
			expected = v
		}
		return expected != ""
	}
	out, err := s.send(ctx, Probe{Rate: rate, Limit: seconds(min(2*share, available))}, w)
	if err != nil {
		return ruling{}, err
	}

	all := w.byDue()
	r := s.rule(all)
	switch {
	case out.Invalid != "":
		r = ruling{verdict: result.Undecided, reason: "invalid: " + out.Invalid}
		if s.undecided == 0 { // the first may be a passing fault
			r.retryFor = shortest
		}
	case out.Exhausted:
	case expected != "" && r.verdict != expected:
		r = ruling{verdict: result.Undecided, reason: "the requests that were still in flight changed the result: " + r.reason, retryFor: 2 * w.stoppedAt}
	case r.verdict == result.Passed && len(all) < s.TraceRequests:
		r.hurried = fmt.Sprintf("covered only the first %d of the trace's %d requests", len(all), s.TraceRequests)
	case r.verdict == result.Passed && s.TraceRequests > 0:
		r.hurried = "ended before the last turns of the trace's sessions"
	case r.verdict == result.Passed && expected == "" && s.clear(rate, all) != result.Passed:
		r.hurried = "was too short to rule out chance"
	}
	s.conclude(r.verdict, r.reason)
	return r, nil
}

// rule judges samples as they stand, with no regard to how they might have gone on.
func (s *search) rule(ss samples) ruling {
	if len(ss) == 0 {
		return ruling{verdict: result.Undecided, reason: "no request was sent"}
	}
	count := ss.count()
	if !ss.feasible(s.PassRate) {
		return ruling{verdict: result.Failed, reason: "infeasible: " + count}
	}
	switch ss.sustained() {
	case result.KeptUp:
		latency, _ := ss.latency()
		return ruling{verdict: result.Passed, reason: count + " and the server kept up", latency: latency}
	case result.FellBehind:
		return ruling{verdict: result.Failed, reason: "not sustained: " + count + ", but the backlog kept growing"}
	default:
		return ruling{verdict: result.Undecided, reason: count + ", but the probe was too short to tell whether the server kept up"}
	}
}

// clear returns the verdict that a longer probe is unlikely to change, if there is one.
func (s *search) clear(rate float64, ss samples) result.Outcome {
	if s.TraceRequests > 0 {
		if ss.missed() > s.TraceRequests-verdict.Needed(s.TraceRequests, s.PassRate) {
			return result.Failed
		}
		return result.Undecided
	}
	const fewest = 16
	if len(ss) < fewest {
		return result.Undecided
	}
	latency, variance := ss.latency()
	variance += ss.burstiness()
	n, feasibility := float64(len(ss)), ss.feasibility(s.PassRate)
	if feasibility == result.Failed && n >= 100*min(variance, 4) { // fewer could be a single burst
		return result.Failed
	}
	switch ss.sustained() {
	case result.FellBehind:
		return result.Failed
	case result.TooShort:
		return result.Undecided
	}
	// A queue that starts empty flatters the server until it has wandered over its whole
	// range, which takes some multiple of variance / headroom² requests.
	headroom := max(0.05, 1-rate/cmp.Or(s.saturation.rate, 0.85*s.peak))
	requests := max(64, 16*variance/(headroom*headroom))
	// Requests in flight together share one fate, so chance also calls for many durations.
	span := max(1, (6+100*min(variance, 1))*latency)
	if feasibility == result.Passed && n >= requests && ss.span() >= span {
		return result.Passed
	}
	return result.Undecided
}
