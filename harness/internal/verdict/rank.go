package verdict

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Standing is one config's result in one tier.
type Standing struct {
	Config *result.Config `json:"-"`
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

// Score is the rate per GPU, or 0. It is rounded so that 1.2/s on 6 GPUs ties with 0.8/s on 4.
func (s Standing) Score() float64 {
	if s.RatePerGPU == nil {
		return 0
	}
	return plain.Round(*s.RatePerGPU, 12)
}

// Unknown reports whether the loads say nothing about the config's capacity.
func (s Standing) Unknown() bool { return s.LowerCensored && s.Bound }

// AtLeast reports whether the config may hold more than its Rate.
func (s Standing) AtLeast() bool { return s.Rate != nil && (s.Bound || s.UpperCensored) }

// A Ranking orders configs by the highest request rate that each holds per GPU.
type Ranking struct {
	Rates []float64 // rising
	Tiers []slo.Tier
	// Standings holds each tier's configs, best first.
	Standings map[slo.Tier][]Standing

	loads map[string]ladder // by config
}

// A ladder is one config's pooled loads, by rate.
type ladder map[float64]*result.Load

// Rank ranks the configs of a run. It returns nil unless the run offered rates, all with one workload and SLO.
func Rank(run *result.Run) *Ranking {
	r := &Ranking{Standings: map[slo.Tier][]Standing{}, loads: map[string]ladder{}}
	var first *result.Load
	swept := run.SweptSettings()
	for _, c := range run.Configs {
		r.loads[c.Name] = ladder{}
		for _, l := range Loads(run, c.Name) {
			if l.Rate == 0 || l.Probe || l.Use == result.Compared {
				continue
			}
			if first = cmp.Or(first, l); !swept && !l.Like(first) || r.loads[c.Name][l.Rate] != nil {
				return nil
			}
			r.loads[c.Name][l.Rate], r.Rates = l, plain.AppendNew(r.Rates, l.Rate)
		}
	}
	if r.Tiers = run.Settings.SLO.AllTiers(); first != nil {
		r.Tiers = first.SLO.AllTiers()
	}
	if swept { // then the rates that it did not get to leave their gaps
		r.Rates = slices.Clone(run.Settings.Rates)
	}
	if slices.Sort(r.Rates); len(r.Rates) == 0 {
		return nil
	}
	for i, tier := range r.Tiers {
		var standings []Standing
		for _, c := range run.Configs {
			standings = append(standings, r.loads[c.Name].standing(c, r.Rates, i))
		}
		r.Standings[tier] = placed(standings)
	}
	return r
}

// Load returns a config's pooled load at a rate, or nil.
func (r *Ranking) Load(config string, rate float64) *result.Load { return r.loads[config][rate] }

// Of returns the standing of one of the ranked configs.
func (r *Ranking) Of(config string, tier slo.Tier) Standing {
	standings := r.Standings[tier]
	return standings[slices.IndexFunc(standings, func(s Standing) bool { return s.Config.Name == config })]
}

func placed(standings []Standing) []Standing {
	slices.SortFunc(standings, func(a, b Standing) int {
		return cmp.Or(cmp.Compare(b.Score(), a.Score()), strings.Compare(a.Config.Name, b.Config.Name))
	})
	for i := range standings {
		switch {
		case standings[i].Rate == nil:
		case i > 0 && standings[i].Score() == standings[i-1].Score():
			standings[i].Place = standings[i-1].Place
		default:
			standings[i].Place = i + 1
		}
	}
	return standings
}

func (loads ladder) standing(c *result.Config, rates []float64, tier int) Standing {
	best := len(rates) - 1
	for best >= 0 && !loads[rates[best]].VerdictIn(tier).Feasible() {
		best--
	}
	s := Standing{Config: c, LowerCensored: best < 0, UpperCensored: best == len(rates)-1}
	gap := loads.gap(rates[best+1:], tier, best >= 0)
	s.Bound = gap != ""

	var words []string
	switch {
	case s.Unknown():
		words = append(words, "unknown: "+gap)
	case s.LowerCensored:
		words = append(words, "below "+plain.Rate(rates[0])+": no rate passed")
	case s.UpperCensored:
		words = append(words, "at least "+plain.Rate(rates[best])+": the top rate passed")
	case s.Bound:
		words = append(words, "at least "+plain.Rate(rates[best])+": "+gap)
	default:
		words = append(words, "passed "+plain.Rate(rates[best])+", failed "+plain.Rate(rates[best+1]))
	}
	if best >= 0 {
		s.Rate, s.RatePerGPU = new(rates[best]), new(rates[best]/c.GPUs)
		if s.NotSustained = loads[*s.Rate].VerdictIn(tier) == result.Unsustained; s.NotSustained {
			words = append(words, plain.Rate(*s.Rate)+" was feasible but not sustained")
		}
		var failed []string
		for _, lower := range rates[:best] {
			if loads[lower].VerdictIn(tier) == result.Infeasible {
				failed = append(failed, plain.Rate(lower))
			}
		}
		if s.NonMonotone = failed != nil; s.NonMonotone {
			words = append(words, "non-monotone: "+plain.List(failed)+" failed")
		}
	}
	if c.Error != "" {
		words = append(words, "the server failed")
	}
	s.Words = strings.Join(words, "; ")
	return s
}

// gap names the load that leaves a result open, given the rates above it, or
// returns "". Rates that a ladder skipped after a failure leave nothing open.
func (loads ladder) gap(above []float64, tier int, anyFeasible bool) string {
	for i, r := range above {
		switch v := loads[r].VerdictIn(tier); {
		case i == 0 && !v.Decided():
			return plain.Rate(r) + " was " + plain.Line(string(v))
		case anyFeasible && v == result.Doubtful:
			return plain.Rate(above[0]) + " failed, but " + plain.Rate(r) + " was invalid"
		}
	}
	return ""
}
