package capacity

import (
	"context"
	"math"
)

// An Aim shortens the search of a config that matters only if it can reach another. The zero value is a whole search.
type Aim struct {
	// Bar is the rate to reach, in requests a second. The search ends as soon as that or a lower one has failed.
	Bar float64
	// Guess is the capacity that a model predicts, or 0. It only chooses the first rate to probe.
	Guess float64
	// Survey asks for brief closed loops first, so that a model can be fitted to the probes.
	Survey bool
}

// challenge takes the place of saturate where there is a bar: it chooses the first rate to probe.
func (s *search) challenge(ctx context.Context) error {
	if err := s.probeAlone(ctx); err != nil || s.hopeless {
		return err
	}
	// A rate far above the capacity builds a long queue, and a lower one that fails shows as much.
	const ample, justUnder = 1.3, 0.985
	s.guess = s.Bar
	if s.Guess > 0 {
		s.guess, s.stride = max(justUnder*s.Guess, min(s.Bar, ample*s.Guess)), resolution-0.001
	}
	if !s.Survey {
		return nil
	}
	most, err := s.survey(ctx)
	s.guess = min(s.Bar, ample*most)
	return err
}

// survey runs ever wider closed loops, each only until its first requests have ended, up to one that nears the bar.
// It returns the completion rate at which the server stopped gaining, or +Inf if it did not.
func (s *search) survey(ctx context.Context) (most float64, err error) {
	const gaining = 1.3
	for last := s.alone; last.scales && last.rate < s.Bar/2; {
		concurrency := s.affordable(4*last.concurrency, last)
		if concurrency < 2*last.concurrency {
			break
		}
		before := last
		last, err = s.probeLevel(ctx, concurrency, 0)
		if err == nil && last.rate > 0 && last.rate < gaining*before.rate {
			return s.peak, nil
		}
	}
	return math.Inf(1), err
}

// dropped reports whether the bar was shown to be out of reach.
func (s *search) dropped() bool { return s.failed <= s.Bar }

// atLeastBar raises a rate to the bar, since only the first probe has a reason to lie below it.
func (s *search) atLeastBar(rate float64) float64 {
	if rate > 0 && rate != s.guess && s.Bar < s.unjudged {
		return max(rate, s.Bar)
	}
	return rate
}
