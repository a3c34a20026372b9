package surface

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/plain"
)

// Rank is one config's result in one tier.
type Rank struct {
	Config Config `json:"config"`
	// Place counts from 1 and is shared by equal results. It is 0 where no rate was feasible.
	Place int `json:"rank,omitempty"`
	// Rate is the highest feasible rate, whatever happened below it; nil if there is none.
	Rate       *float64 `json:"maximum_tested_feasible_request_rate"`
	RatePerGPU *float64 `json:"maximum_tested_feasible_request_rate_per_gpu"`

	LowerCensored bool `json:"lower_censored"` // no rate was feasible
	UpperCensored bool `json:"upper_censored"` // the top rate was feasible
	NonMonotone   bool `json:"non_monotone"`   // a rate below Rate failed
	NotSustained  bool `json:"not_sustained"`  // the load at Rate was feasible, but its queue kept growing
	// Bound says that a load without a verdict could have raised Rate. With a nil Rate, nothing is known.
	Bound bool `json:"bound"`

	// Words states the result with all its reservations, as one line.
	Words string `json:"summary"`
}

func (s *Surface) rank(tier Tier) []Rank {
	ranks := make([]Rank, len(s.Results))
	for i, result := range s.Results {
		ranks[i] = result.rank(s.Contract.Rates, tier)
	}
	slices.SortFunc(ranks, func(a, b Rank) int {
		return cmp.Or(cmp.Compare(b.score(), a.score()), strings.Compare(a.Config.Name, b.Config.Name))
	})
	for i := range ranks {
		switch {
		case ranks[i].Rate == nil:
		case i > 0 && ranks[i].score() == ranks[i-1].score():
			ranks[i].Place = ranks[i-1].Place
		default:
			ranks[i].Place = i + 1
		}
	}
	return ranks
}

// score is the rate per GPU, or 0. It is rounded so that 1.2/s on 6 GPUs ties with 0.8/s on 4.
func (r Rank) score() float64 { return rounded(zeroIfNull(r.RatePerGPU), 12) }

// unknown reports whether the loads say nothing about the config's capacity.
func (r Rank) unknown() bool { return r.LowerCensored && r.Bound }

// atLeast reports whether the config may hold more than its Rate.
func (r Rank) atLeast() bool { return r.Rate != nil && (r.Bound || r.UpperCensored) }

func (r *Result) rank(rates []float64, tier Tier) Rank {
	best := len(rates) - 1
	for best >= 0 && !r.at(rates[best]).feasible(tier) {
		best--
	}
	rank := Rank{Config: r.Config, LowerCensored: best < 0, UpperCensored: best == len(rates)-1}
	gap := r.gap(rates[best+1:], best >= 0)
	rank.Bound = gap != ""

	var words []string
	switch {
	case rank.unknown():
		words = append(words, "unknown: "+gap)
	case rank.LowerCensored:
		words = append(words, "below "+perSecond(rates[0])+": no rate passed")
	case rank.UpperCensored:
		words = append(words, "at least "+perSecond(rates[best])+": the top rate passed")
	case rank.Bound:
		words = append(words, "at least "+perSecond(rates[best])+": "+gap)
	default:
		words = append(words, "passed "+perSecond(rates[best])+", failed "+perSecond(rates[best+1]))
	}
	if best >= 0 {
		load := r.at(rates[best])
		rank.Rate, rank.RatePerGPU = new(load.Rate), new(load.RatePerGPU)
		if rank.NotSustained = load.Sustained == SustainedNo; rank.NotSustained {
			words = append(words, perSecond(load.Rate)+" was feasible but not sustained")
		}
		var failed []string
		for _, lower := range r.Loads {
			if lower.Rate < load.Rate && lower.decided() && !lower.feasible(tier) {
				failed = append(failed, perSecond(lower.Rate))
			}
		}
		if rank.NonMonotone = failed != nil; rank.NonMonotone {
			words = append(words, "non-monotone: "+list(failed)+" failed")
		}
	}
	if r.Error != "" {
		words = append(words, "the server failed")
	}
	rank.Words = strings.Join(words, "; ")
	return rank
}

// gap names the load that leaves a result open, given the rates above it, or
// returns "". Rates that a ladder skipped after a failure leave nothing open.
func (r *Result) gap(above []float64, anyFeasible bool) string {
	for i, rate := range above {
		switch load := r.at(rate); {
		case i == 0 && load == nil:
			return perSecond(rate) + " was not run"
		case i == 0 && !load.decided():
			return perSecond(rate) + " was " + plain.Line(string(load.Status))
		case anyFeasible && load != nil && load.Status == Invalid:
			return perSecond(above[0]) + " failed, but " + perSecond(rate) + " was invalid"
		}
	}
	return ""
}

func rounded(v float64, digits int) float64 {
	v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'e', digits-1, 64), 64) // it parses what it formats
	return v
}
