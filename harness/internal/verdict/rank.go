package verdict

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Standing is one config's result in one tier.
type Standing struct {
	Config *result.Config `json:"-"`
	// Place is the position by the rate that was held, from 1, and is shared by equal rates. It is 0 where none was held,
	// or the server died.
	// It claims nothing about capacity: Range does.
	Place int `json:"rank,omitempty"`
	// Range holds the best and the worst rank that the brackets allow. It is zero for a config that was not measured, or died.
	Range [2]int `json:"rank_range,omitzero"`
	// Held is the highest rate that was feasible and not shown to be unsustained, and Failed the rate that bounds it.
	// Each is 0 if there is none.
	Held   float64 `json:"held_request_rate,omitempty"`
	Failed float64 `json:"failed_request_rate,omitempty"`

	// Rate is the highest feasible rate, whatever happened below it and whether or not it was sustained; nil if there is none.
	Rate       *float64 `json:"maximum_tested_feasible_request_rate"`
	RatePerGPU *float64 `json:"maximum_tested_feasible_request_rate_per_gpu"`

	LowerCensored bool `json:"lower_censored"` // no rate was feasible
	UpperCensored bool `json:"upper_censored"` // the top rate was feasible
	NonMonotone   bool `json:"non_monotone"`   // a rate below Rate failed
	NotSustained  bool `json:"not_sustained"`  // Rate is above Held, because a queue kept growing
	// Bound says that a load without a verdict could have raised Rate. With a nil Rate, nothing is known.
	Bound bool `json:"bound"`

	Shown       float64   `json:"-"` // the highest rate up to Held whose load showed the long run, or 0
	Undecided   []float64 `json:"-"` // the rates next above Held that the bracket spans
	Gap         Gap       `json:"-"` // what leaves Failed unknown
	FellBehind  float64   `json:"-"` // the lowest rate above Held at which a queue kept growing
	MissedBelow []float64 `json:"-"` // the rates that make it NonMonotone
}

// A Gap is a load without a verdict that leaves a config's result open. The zero value is none.
type Gap struct {
	Rate    float64
	Verdict result.Verdict
	Missed  float64 // a lower rate that would otherwise bound the config, or 0
}

// Score is the rate that was held per GPU, or 0.
func (s Standing) Score() float64 { return exact(s.Held / s.Config.GPUs) }

// Unknown reports whether the loads say nothing about the config's capacity.
func (s Standing) Unknown() bool { return s.Held == 0 && s.Failed == 0 }

// AtLeast reports whether the config held a rate, and no limit was found above it.
func (s Standing) AtLeast() bool { return s.Held > 0 && s.Failed == 0 }

// A Ranking orders configs by the highest request rate that each holds per GPU.
type Ranking struct {
	Rates []float64 // rising
	SLO   slo.SLO
	Tiers []slo.Tier
	// Standings holds each tier's configs, by the rate that they held per GPU.
	Standings map[slo.Tier][]Standing
	// Best holds each tier's winner, or its contenders. It is empty if the run is unfinished.
	Best map[slo.Tier]result.Best

	loads map[string]ladder // by config
}

// A ladder is one config's pooled loads, by rate.
type ladder map[float64]*result.Load

// Rank ranks the configs of a run. It returns nil unless the run offered only rates, all with one workload and SLO.
func Rank(run *result.Run) *Ranking {
	r := &Ranking{Standings: map[slo.Tier][]Standing{}, Best: map[slo.Tier]result.Best{}, loads: map[string]ladder{}}
	var first *result.Load
	swept := run.SweptSettings()
	for _, c := range run.Configs {
		r.loads[c.Name] = ladder{}
		for _, l := range Loads(run, c.Name) {
			if l.Rate == 0 || l.Probe || l.Use == result.Compared || l.Phase != nil {
				return nil
			}
			first = cmp.Or(first, l)
			if !swept && !l.Like(first) || r.loads[c.Name][l.Rate] != nil {
				return nil
			}
			r.loads[c.Name][l.Rate], r.Rates = l, plain.AppendNew(r.Rates, l.Rate)
		}
	}
	r.SLO = run.Settings.SLO
	if first != nil {
		r.SLO = first.SLO
	}
	r.Tiers = r.SLO.AllTiers()
	if swept { // then the rates that it did not get to leave their gaps
		r.Rates = slices.Clone(run.Settings.Rates)
	}
	slices.Sort(r.Rates)
	if len(r.Rates) == 0 {
		return nil
	}
	open := unfinished(run)
	for i, tier := range r.Tiers {
		var standings []Standing
		var brackets, shown []Bracket
		for _, c := range run.Configs {
			s := r.loads[c.Name].standing(c, r.Rates, i)
			standings = append(standings, s)
			upper := cmp.Or(s.Failed, math.Inf(1))
			brackets = append(brackets, Bracket{Config: c, Lower: s.Held, Upper: upper, Unmeasured: unmeasured(run, c.Name)})
			shown = append(shown, r.loads[c.Name].shown(brackets[len(brackets)-1], r.Rates, i))
			standings[len(standings)-1].Shown = shown[len(shown)-1].Lower
		}
		if open {
			r.Standings[tier] = standings
			continue
		}
		best := Best(brackets, Goal{})
		for j, b := range shown {
			standings[j].Range = b.ranks(shown)
			if b.Config.Name == best.Config {
				best.Contenders = plain.AppendNew(best.Contenders, b.unbeaten(shown)...)
			}
		}
		if best.Config != "" && len(best.Contenders) > 0 && !run.Predicted && run.Imported == "" {
			limits := first.SLO
			limits.Limits[slo.TPOT] = slo.Limit{Base: time.Duration(tier)}
			best.Command = run.Settings.SearchCommand(run.Command, limits, append([]string{best.Config}, best.Contenders...))
		}
		r.Standings[tier], r.Best[tier] = placed(standings), best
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

// shown widens a bracket to the nearest loads that were long enough to show the long run.
func (loads ladder) shown(b Bracket, rates []float64, tier int) Bracket {
	held, failed := b.Lower, b.Upper
	b.Lower, b.Upper = 0, math.Inf(1)
	for _, rate := range rates {
		switch l := loads[rate]; {
		case !l.Shows(tier):
		case l.VerdictIn(tier) == result.Feasible && rate <= held:
			b.Lower = rate
		case l.VerdictIn(tier) != result.Feasible && rate >= failed:
			b.Upper = min(b.Upper, rate)
		}
	}
	return b
}

// takesPart reports whether b's config was measured, and its server survived.
func (b Bracket) takesPart() bool { return !b.Unmeasured && b.Config.Error == "" }

// unbeaten returns the other configs that were measured, are alive, and may hold more than b.
func (b Bracket) unbeaten(brackets []Bracket) (names []string) {
	for _, other := range brackets {
		if other.Config != b.Config && other.takesPart() && !b.beats(other) {
			names = append(names, other.Config.Name)
		}
	}
	return names
}

// ranks returns the best and the worst rank that b can have among brackets, of which it is one.
func (b Bracket) ranks(brackets []Bracket) [2]int {
	if !b.takesPart() {
		return [2]int{}
	}
	ranks := [2]int{1, 0}
	for _, other := range brackets {
		if other.takesPart() && other.beats(b) {
			ranks[0]++
		}
		if other.takesPart() && !b.beats(other) {
			ranks[1]++
		}
	}
	return ranks
}

func placed(standings []Standing) []Standing {
	lost := func(s Standing) int { return count(s.Config.Error != "") }
	slices.SortFunc(standings, func(a, b Standing) int {
		return cmp.Or(lost(a)-lost(b), cmp.Compare(b.Score(), a.Score()), strings.Compare(a.Config.Name, b.Config.Name))
	})
	for i := range standings {
		switch {
		case standings[i].Held == 0, standings[i].Config.Error != "":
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
	for best >= 0 && !loads[rates[best]].AsSent(tier).Feasible() {
		best--
	}
	s := Standing{Config: c, LowerCensored: best < 0, UpperCensored: best == len(rates)-1}
	s.Bound = loads.gap(rates[best+1:], tier, best >= 0, (*result.Load).AsSent) != Gap{}
	held, fellBehind := loads.held(rates, tier)
	above := rates[held+1:]
	for len(above) > 1 && slices.Contains([]result.Verdict{result.Unproven, result.Unsure}, loads[above[0]].VerdictIn(tier)) &&
		(loads[above[1]].AsSent(tier).Decided() || loads[above[1]].AsSent(tier) == result.Unsure) {
		s.Undecided, above = append(s.Undecided, above[0]), above[1:] // the bracket spans a load that was too close to tell
	}
	s.Gap, s.FellBehind = loads.gap(above, tier, held >= 0, (*result.Load).VerdictIn), fellBehind
	if held >= 0 {
		s.Held = rates[held]
	}
	if len(above) > 0 && s.Gap == (Gap{}) {
		s.Failed = above[0]
	}
	if best < 0 {
		return s
	}
	s.Rate, s.RatePerGPU = new(rates[best]), new(rates[best]/c.GPUs)
	for _, lower := range rates[:best] {
		if loads[lower].VerdictIn(tier) == result.Infeasible {
			s.MissedBelow = append(s.MissedBelow, lower)
		}
	}
	s.NotSustained, s.NonMonotone = best > held && fellBehind > 0, s.MissedBelow != nil
	return s
}

// held returns the index of the highest rate that held, or -1, and the lowest rate above it that was not sustained, or 0.
// Above such a rate, a load that was too short to show its own queue does not count as held.
func (loads ladder) held(rates []float64, tier int) (held int, unsustained float64) {
	held = -1
	for i, rate := range rates {
		switch l := loads[rate]; l.VerdictIn(tier) {
		case result.Unsustained:
			unsustained = cmp.Or(unsustained, rate)
		case result.Feasible:
			if unsustained == 0 || l.Summary.Sustained == result.KeptUp {
				held, unsustained = i, 0
			}
		}
	}
	return held, unsustained
}

// gap returns the load that leaves a result open, given the rates above it.
// Rates that a ladder skipped after a failure leave nothing open.
func (loads ladder) gap(above []float64, tier int, anyFeasible bool, verdict func(*result.Load, int) result.Verdict) Gap {
	for i, r := range above {
		switch v := verdict(loads[r], tier); {
		case i == 0 && !v.Decided():
			return Gap{Rate: r, Verdict: v}
		case anyFeasible && v == result.Doubtful:
			return Gap{Rate: r, Verdict: v, Missed: above[0]}
		}
	}
	return Gap{}
}
