package study

import (
	"cmp"
	"context"
	"fmt"

	"github.com/slobench/slobench/harness/internal/judge"
)

// fewestArrivals is the size of the smallest probe worth sending.
const fewestArrivals = 10

// ruling is the verdict on an open-loop probe.
type ruling struct {
	verdict  Verdict
	reason   string
	latency  float64 // mean, in seconds
	hurried  string  // why a pass is weaker than it should be, if it is
	retryFor float64 // seconds for which an undecided probe is worth running again, or 0
}

// probeRate sends arrivals at one rate, for at least atLeast seconds if time allows, and judges them.
func (s *search) probeRate(ctx context.Context, rate, atLeast float64) (ruling, error) {
	latency := max(s.alone.latency, s.latency)
	// Under this, judge.Sustained could only answer that the probe was too short.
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

	var expected Verdict // what the watch saw when it stopped the probe ahead of its time
	w := &watch{}
	w.enough = func(now float64) bool {
		seen := w.settled(now)
		if now >= share {
			return s.rule(seen).verdict != Undecided
		}
		if v := s.clear(rate, seen); now >= atLeast && v != Undecided {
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
		r = ruling{verdict: Undecided, reason: "invalid: " + out.Invalid}
		if s.undecided == 0 { // the first may be a passing fault
			r.retryFor = shortest
		}
	case out.Missed != "":
		r = ruling{verdict: Fail, reason: out.Missed}
	case out.Exhausted:
	case expected != "" && r.verdict != expected:
		r = ruling{verdict: Undecided, reason: "the drain changed the picture: " + r.reason, retryFor: 2 * w.stoppedAt}
	case r.verdict == Pass && len(all) < s.TraceRequests:
		r.hurried = fmt.Sprintf("covered only the first %d of the trace's %d requests", len(all), s.TraceRequests)
	case r.verdict == Pass && s.TraceRequests == 0 && expected == "" && s.clear(rate, all) != Pass:
		r.hurried = "was too short to rule out chance"
	}
	s.conclude(r.verdict, r.reason)
	return r, nil
}

// rule judges samples as they stand, with no regard to how they might have gone on.
func (s *search) rule(ss samples) ruling {
	if len(ss) == 0 {
		return ruling{verdict: Undecided, reason: "no request was sent"}
	}
	count := fmt.Sprintf("%d of %d requests passed", len(ss)-ss.missed(), len(ss))
	if !ss.feasible(s.PassRate) {
		return ruling{verdict: Fail, reason: "infeasible: " + count}
	}
	switch ss.sustained() {
	case judge.Held:
		latency, _ := ss.latency()
		return ruling{verdict: Pass, reason: count + " and the server kept up", latency: latency}
	case judge.NotHeld:
		return ruling{verdict: Fail, reason: "not sustained: " + count + ", but the backlog kept growing"}
	default:
		return ruling{verdict: Undecided, reason: count + ", but the probe was too short to tell whether the server kept up"}
	}
}

// clear returns the verdict that a longer probe is unlikely to change, if there is one.
func (s *search) clear(rate float64, ss samples) Verdict {
	if s.TraceRequests > 0 {
		if ss.missed() > s.TraceRequests-judge.Needed(s.TraceRequests, s.PassRate) {
			return Fail
		}
		return Undecided
	}
	const fewest = 16
	if len(ss) < fewest {
		return Undecided
	}
	latency, variance := ss.latency()
	variance += ss.burstiness()
	n, feasibility := float64(len(ss)), ss.feasibility(s.PassRate)
	if feasibility == Fail && n >= 100*min(variance, 4) { // fewer could be a single burst
		return Fail
	}
	switch ss.sustained() {
	case judge.NotHeld:
		return Fail
	case judge.TooShort:
		return Undecided
	}
	// A queue that starts empty flatters the server until it has wandered over its whole
	// range, which takes some multiple of variance / headroom² requests.
	headroom := max(0.05, 1-rate/cmp.Or(s.saturation.rate, 0.85*s.peak))
	requests := max(64, 16*variance/(headroom*headroom))
	// Requests in flight together share one fate, so chance also calls for many durations.
	span := max(1, (6+100*min(variance, 1))*latency)
	if feasibility == Pass && n >= requests && ss.span() >= span {
		return Pass
	}
	return Undecided
}
