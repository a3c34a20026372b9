package verdict

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Needed returns how many of n requests must pass for a load to be feasible. It is at least 1.
func Needed(n int, passRate float64) int {
	const slack = 1e-9 // 0.95 × 20 must be 19, however it rounds
	return max(1, int(math.Ceil(float64(n)*passRate-slack)))
}

// Feasible reports whether a score is enough for a load of so many requests.
func Feasible(s result.Score, requests int, passRate float64) bool {
	return Missed(s, requests, passRate) == nil
}

// Missed returns why a score is not [Feasible], or nil if it is.
func Missed(s result.Score, requests int, passRate float64) *result.Finding {
	for _, f := range counts(s, requests, passRate) {
		if f.Count < f.Needed {
			return &f
		}
	}
	return shortClass(s, passRate)
}

// counts returns for each pool of a score how many requests passed and how many had to, in the form of a miss.
func counts(s result.Score, requests int, passRate float64) []result.Finding {
	return plain.Each(s.Pools(requests, passRate), func(p result.ClassScore) result.Finding {
		return result.Finding{Kind: result.MissedSLO, Name: p.Class, Count: p.Passed, Of: p.Requests, Needed: Needed(p.Requests, p.PassRate)}
	})
}

// Counts is [counts] for the first tier of a load that has been concluded.
func Counts(s *result.Summary) []result.Finding {
	all := counts(s.Tiers[0].Score, s.Requests, 1)
	all[0].Needed = s.Needed
	return all
}

// classDoubt is how often a class that truly meets the pass rate is allowed to be failed.
const classDoubt = 0.01

// shortClass returns a class that is shown to be below the pass rate, or nil.
//
// A small class could miss its own SLO altogether and still leave the whole load
// above the pass rate. Holding each class to that rate would fail a class of
// three for one slow request, so it fails only where chance cannot explain it.
func shortClass(s result.Score, passRate float64) *result.Finding {
	for _, c := range s.Classes {
		passes := distuv.Binomial{N: float64(c.Requests), P: passRate}
		if c.PassRate == 0 && c.Passed < c.Requests && passes.CDF(float64(c.Passed)) < classDoubt {
			return &result.Finding{Kind: result.ClassMissedSLO, Name: c.Class, Count: c.Passed, Of: c.Requests}
		}
	}
	return nil
}

// conclude fills in what follows from a summary's counts and doubts, for one trial and for several alike.
func conclude(s *result.Summary, passRate float64) {
	s.Needed = counts(s.Tiers[0].Score, s.Requests, passRate)[0].Needed
	s.RequestRate = perSecond(s.Requests-s.Failed, s.Elapsed)
	s.OutputRate = perSecond(s.OutputTokens, s.Elapsed)
	if p := s.NonGenerative; p != nil {
		p.InputRate, p.TokenRate = perSecond(p.Inputs, s.Elapsed), perSecond(p.Tokens, s.Elapsed)
	}
	for i := range s.Tiers {
		tier := &s.Tiers[i]
		main := tier.Pools(s.Requests, passRate)[0]
		tier.PassRate = float64(main.Passed) / float64(max(1, main.Requests))
		tier.Low, tier.High = Wilson(main.Passed, main.Requests)
		tier.Goodput = perSecond(tier.Passed, s.Elapsed)
		tier.ShortClass = shortClass(tier.Score, passRate)
		tier.Feasible = s.Missing == 0 && !tier.Unsure && Feasible(tier.Score, s.Requests, passRate)
	}
	switch {
	case len(s.Doubts()) > 0:
		s.Verdict = result.Doubtful
	case s.Tiers[0].Unsure:
		s.Verdict = result.Unsure
	case s.Tiers[0].Feasible:
		s.Verdict = result.Feasible
	default:
		s.Verdict = result.Infeasible
	}
}

func perSecond(n int, over record.Millis) float64 {
	if !over.Present() || over <= 0 {
		return 0
	}
	return float64(n) / over.Seconds()
}

// Wilson returns the 95% score interval for a share.
func Wilson(passed, n int) (low, high float64) {
	if n == 0 {
		return 0, 1
	}
	const z = 1.959964
	total := float64(n)
	p := float64(passed) / total
	centre := p + z*z/(2*total)
	half := z * math.Sqrt(p*(1-p)/total+z*z/(4*total*total))
	scale := 1 + z*z/total
	return max(0, (centre-half)/scale), min(1, (centre+half)/scale)
}
