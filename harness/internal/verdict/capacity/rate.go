package capacity

import (
	"cmp"
	"context"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// fewestArrivals is the size of the smallest probe worth sending.
const fewestArrivals = 10

// ruling is the verdict on an open-loop probe.
type ruling struct {
	why      result.Finding
	latency  float64        // mean, in seconds
	hurried  result.Finding // why it is less sure than it should be that the rate held, if so
	retryFor float64        // seconds for which an undecided probe is worth running again, or 0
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
			return s.rule(seen).Effect() != result.Undecided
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
	r := ruling{why: s.rule(all)}
	r.latency, _ = all.latency()
	switch outcome := r.why.Effect(); {
	case len(out.Doubts) > 0:
		if s.undecided == 0 { // the first may be a passing fault
			r.retryFor = shortest
		}
	case out.Exhausted:
	case expected != "" && outcome != expected:
		r.why, r.retryFor = all.finding(result.DrainChanged), 2*w.stoppedAt
	case outcome != result.Passed:
	case len(all) < s.TraceRequests:
		r.hurried = result.Finding{Kind: result.PartOfTrace, Count: len(all), Of: s.TraceRequests}
	case s.TraceRequests > 0:
		r.hurried.Kind = result.OpenSessions
	case expected == "" && s.clear(rate, all) != result.Passed:
		r.hurried.Kind = result.MayBeLuck
	}
	r.why = s.conclude(r.why)
	return r, nil
}

// rule judges samples as they stand, with no regard to how they might have gone on.
func (s *search) rule(ss samples) result.Finding {
	if len(ss) == 0 {
		return result.Finding{Kind: result.NoRequests}
	}
	if miss := ss.miss(s.PassRate); miss != nil {
		return *miss
	}
	switch ss.sustained() {
	case result.KeptUp:
		return ss.finding(result.ProbeHeld)
	case result.FellBehind:
		return ss.finding(result.QueueGrew)
	}
	return ss.finding(result.ProbeTooShort)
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
