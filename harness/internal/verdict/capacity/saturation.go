package capacity

import (
	"context"
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// estimate is a completion rate in requests a second, with its relative standard error.
type estimate struct{ rate, noise float64 }

// most returns the highest rate that the estimate leaves plausible.
func (e estimate) most() float64 { return e.rate * (1 + 2*max(e.noise, 0.0025)) }

// level is what a closed loop showed.
type level struct {
	estimate
	concurrency int
	latency     float64 // mean, in seconds
	variance    float64 // of durations, as a squared coefficient of variation
	feasible    bool    // after the opening burst
	scales      bool    // the server seems to have more to give
}

// usable reports whether the level's rate is precise enough to compare.
func (l level) usable() bool { return l.concurrency > 1 && l.noise <= usableNoise }

const (
	wantedNoise = 0.0125 // at which a measurement stops
	usableNoise = 0.04   // above which it bounds nothing
)

// saturate measures the completion rate under overload, and chooses the first rate to probe.
// A rate only counts as saturation if twice the concurrency gives the same.
func (s *search) saturate(ctx context.Context) error {
	s.guess = s.alone.rate
	before, last, err := s.climb(ctx)
	if err != nil || !last.usable() {
		return err
	}
	lower := last
	// Half the concurrency is quicker to drain, but no use if the server would then have room.
	if higher := 2 * last.concurrency; last.rate > 1.7*before.rate && s.affordable(higher, last) == higher {
		last, err = s.probeLevel(ctx, higher, math.Inf(1))
	} else {
		lower, err = s.probeLevel(ctx, last.concurrency/2, math.Inf(1))
	}
	for err == nil && lower.usable() && last.usable() {
		noise := math.Hypot(lower.noise, last.noise)
		gain := last.rate/lower.rate - 1
		if math.Abs(gain) <= max(0.02, 2.5*noise) {
			if s.TraceRequests > 0 {
				break // the requests that were measured need not be typical of the trace
			}
			s.saturation = estimate{(lower.rate + last.rate) / 2, noise / 2}
			s.guess = 0.85 * s.saturation.rate
			if s.Regular {
				s.guess = 0.975 * s.saturation.rate
			}
			break
		}
		higher := 2 * last.concurrency
		if gain < 0 || !lower.feasible || s.affordable(higher, last) < higher {
			break // it thrashes, the SLO gives way first, or there is no time
		}
		lower = last
		last, err = s.probeLevel(ctx, higher, math.Inf(1))
	}
	return err
}

// climb quadruples the concurrency until the completion rate falls well behind it.
// It returns the last two levels, or the zero level if it did not get that far.
func (s *search) climb(ctx context.Context) (before, last level, err error) {
	for last = s.alone; last.scales && err == nil; {
		concurrency := s.affordable(4*last.concurrency, last)
		if concurrency < 2*last.concurrency {
			return level{}, level{}, nil
		}
		before = last
		const keepingUp = 0.65 // as a power: four times the concurrency gives two and a half times the rate
		last, err = s.probeLevel(ctx, concurrency, last.rate*math.Pow(float64(concurrency)/float64(last.concurrency), keepingUp))
	}
	return before, last, err
}

// affordable lowers a concurrency to one whose queue drains in good time
// even if the server is no faster than at the last level.
func (s *search) affordable(concurrency int, last level) int {
	budget := s.Budget.Seconds()
	if s.remaining() < 0.6*budget {
		return 0
	}
	return min(concurrency, s.MaxConcurrency, int(last.rate*budget/6))
}

// probeLevel runs a closed loop. It stops as soon as the completion rate is seen to
// reach scaling, since the server then has more to give, and otherwise once that rate is precise.
func (s *search) probeLevel(ctx context.Context, concurrency int, scaling float64) (level, error) {
	// A closed loop would hammer a server that refuses overload, so such a one is left to the open loop.
	refused := func(ss samples) bool { return len(ss)-ss.succeeded() > max(2, len(ss)/4) }
	l := level{concurrency: concurrency}
	w := &watch{}
	w.enough = func(now float64) bool {
		n := w.samples.succeeded()
		switch {
		case refused(w.samples):
			return true
		case n < concurrency:
			return false
		}
		l.scales = float64(n)/now >= scaling
		return l.scales || s.completions(w.samples, now).noise <= wantedNoise
	}
	limit := min(max(s.Budget.Seconds()/8, 2*s.alone.latency), s.remaining())
	out, err := s.send(ctx, Probe{Concurrency: concurrency, Limit: seconds(limit)}, w)
	if err != nil {
		return level{}, err
	}
	all := w.byDue()
	switch {
	case len(out.Doubts) > 0:
		return level{}, nil
	case all.succeeded() == 0 || refused(all):
		s.conclude(result.Finding{Kind: result.ProbeRefused, Count: len(all) - all.succeeded(), Of: len(all)})
		s.stride = 2
		return level{}, nil
	}

	end := min(w.stoppedAt, limit)
	if out.Exhausted {
		end, l.scales = all[len(all)-1].Due/1000, false
	}
	// The opening burst found no queue, and the requests after it ended in the drain.
	later := all[min(concurrency, len(all)/2):]
	latency, _ := all.latency()
	laterLatency, _ := later.latency()
	l.latency, l.feasible = max(latency, laterLatency, 1e-6), later.miss(s.PassRate) == nil
	l.estimate = s.completions(all, end)
	if !l.usable() {
		l.rate = float64(min(concurrency, len(all))) / l.latency // Little's law needs no long run
	}
	s.peak = max(s.peak, l.rate)
	s.guess = 0.95 * s.peak
	s.conclude(result.Finding{Kind: result.CompletionRate, Value: l.rate, Latency: record.Of(seconds(l.latency))})
	return l, nil
}

// completions estimates the rate of successes in the first end seconds of a closed loop.
// The noise is infinite while they are too few to tell.
func (s *search) completions(ss samples, end float64) estimate {
	const fewest, durations, shortest = 12, 8, 0.5
	n := float64(ss.succeeded())
	if n < fewest || end < max(durations*s.alone.latency, shortest) {
		return estimate{noise: math.Inf(1)}
	}
	// Requests that start together finish in waves, and a plain count would depend on whether
	// the last wave fell just inside. A raised-cosine window fades out both ends instead.
	between := func(from, to float64) (rate float64) {
		for _, sample := range ss {
			if x := (sample.Finished/1000 - from) / (to - from); sample.Succeeded && x > 0 && x < 1 {
				rate += (1 - math.Cos(2*math.Pi*x)) / (to - from)
			}
		}
		return rate
	}
	rate := between(0, end)
	if rate == 0 {
		return estimate{noise: math.Inf(1)}
	}
	halves := []float64{between(0, end/2), between(end/4, 3*end/4), between(end/2, end)}
	const windowCost = 1.5 // how much the window raises the variance of a mean
	return estimate{rate, max(stat.StdDev(halves, nil)/rate/math.Sqrt2, math.Sqrt(windowCost*s.alone.variance/n))}
}

// probeAlone sends a few requests one at a time, to learn how long they take.
// It goes on while they miss the SLO, since no rate may be worth probing then.
func (s *search) probeAlone(ctx context.Context) error {
	const few, many = 4, 12
	all, err := s.sendAlone(ctx, s.Budget.Seconds()/10, func(ss samples) bool {
		_, variance := ss.latency() // it sets the length of later probes, so it is worth more samples
		return len(ss) >= min(few+int(150*variance), many) && ss[len(ss)-few:].missed() == 0
	})
	if err != nil {
		return err
	}
	s.alone = level{concurrency: 1, scales: true}
	s.alone.latency, s.alone.variance = all.latency()
	if s.alone.latency == 0 {
		// Nothing succeeded, so the time to a failure is all there is to go by.
		s.alone.latency = max(0.001, s.elapsed.Seconds()/float64(max(1, len(all))))
		s.alone.scales = false
	}
	s.alone.rate = 1 / s.alone.latency
	s.peak = s.alone.rate
	return nil
}

// judgeAlone sends requests one at a time until it is clear whether they meet the SLO.
func (s *search) judgeAlone(ctx context.Context) error {
	s.aloneJudged = true
	_, err := s.sendAlone(ctx, s.share(), func(ss samples) bool { return ss.feasibility(s.PassRate) == result.Passed })
	return err
}

// sendAlone runs a closed loop of one request until enough says so or the SLO is clearly missed.
func (s *search) sendAlone(ctx context.Context, limit float64, enough func(samples) bool) (samples, error) {
	if s.remaining() <= s.alone.latency {
		return nil, errSpent
	}
	w, missing := &watch{}, false
	w.enough = func(float64) bool {
		// The first requests of a trace need not speak for the rest.
		missing = s.TraceRequests == 0 && w.samples.feasibility(s.PassRate) == result.Failed
		return missing || enough(w.samples)
	}
	out, err := s.send(ctx, Probe{Concurrency: 1, Limit: seconds(limit)}, w)
	if err != nil {
		return nil, err
	}
	all := w.byDue()
	kind := result.SentAlone
	if missing && len(out.Doubts) == 0 {
		s.hopeless, kind = true, result.MissedAlone
	}
	s.conclude(all.finding(kind))
	return all, nil
}
