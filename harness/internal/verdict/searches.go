package verdict

import (
	"cmp"
	"math"
	"reflect"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// BestSearched applies [Best] to a run's searches. It returns nil if there are none, or if they differ in workload or SLO.
func BestSearched(run *result.Run, goal Goal) *result.Best {
	probes := slices.DeleteFunc(slices.Clone(run.Loads), func(l *result.Load) bool { return !l.Probe })
	if len(run.Capacity) == 0 || slices.ContainsFunc(probes, func(l *result.Load) bool {
		return !l.SLO.Equal(probes[0].SLO) || !reflect.DeepEqual(l.Class, probes[0].Class) || !reflect.DeepEqual(l.Arrival, probes[0].Arrival)
	}) {
		return nil
	}
	candidates := lo.Reject(run.Configs, func(c *result.Config, _ int) bool { return c.Baseline })
	brackets := plain.Each(candidates, func(c *result.Config) Bracket { return searched(run, c) })
	goal.required = run.RequiredRate()
	best := Best(brackets, goal)
	if best.Config != "" && len(best.Contenders) > 0 {
		limits := run.Settings.SLO
		if len(probes) > 0 {
			limits = probes[0].SLO
		}
		configs := append([]string{best.Config}, best.Contenders...)
		best.Command = run.Settings.SearchCommand(run.Command, limits, configs, run.Settings.Longer(4)...)
	}
	return &best
}

// searched returns a bracket that spans all searches of a config.
func searched(run *result.Run, config *result.Config) Bracket {
	b := Bracket{Config: config, Upper: math.Inf(1), Unmeasured: unmeasured(run, config.Name)}
	var lowers, uppers []float64
	for _, c := range run.Capacity {
		if c.Config == config.Name {
			lowers, uppers = append(lowers, c.Rate), append(uppers, upperOf(run, c))
		}
	}
	if lowers != nil {
		b.Lower, b.Upper, b.Unmeasured = slices.Min(lowers), slices.Max(uppers), false
	}
	if held := heldLoads(run, config); len(held) > 0 {
		b.addTokens(held, run.Unit())
		b.Basis = basisOf(run, held)
		if p := run.Peak; p != nil { // its probes may have played other stretches, and only parts of them
			served, asked := replyLengths(held)
			b.Input, b.Output = p.Input, p.Output*served/cmp.Or(asked, 1)
			b.Basis.InputTokens, b.Basis.OutputTokens = b.Input, b.Output
		}
	}
	return b
}

func upperOf(run *result.Run, c result.Capacity) float64 {
	for i, l := range run.Probes(c) {
		if i < len(c.Probes) && c.Probes[i].Concurrency == 1 && c.Probes[i].Verdict == result.Failed && !l.Holds() {
			return 0 // requests missed the SLO even one at a time
		}
	}
	if c.Upper == 0 {
		return math.Inf(1)
	}
	return c.Upper
}

// RateFound returns the answer of a search, from its bracket and the lowest rate that did not hold, or +Inf.
func RateFound(c result.Capacity, failed float64) result.Finding {
	f := result.Finding{Kind: result.Saturated, Value: c.Rate, Against: c.Upper}
	switch {
	case c.Rate == 0 && !math.IsInf(failed, 1):
		f.Kind, f.Against = result.NoRateHeld, failed
	case c.Rate == 0:
		f.Kind = result.NoRateJudged
	case c.Upper == 0:
		f.Kind = result.OnlyLowerBound
	case c.Upper == failed:
		f.Kind = result.Bracketed
	}
	return f
}

// ProbeFinding returns what a valid probe at a rate showed of the long run.
func ProbeFinding(s *result.Summary) result.Finding {
	tier := s.Tiers[0]
	switch {
	case tier.Unproven != nil:
		return *tier.Unproven
	case !tier.Feasible:
		return missedIn(s)
	case s.Sustained == result.FellBehind:
		return result.Finding{Kind: result.QueueGrew}
	}
	main := Counts(s)[0]
	return result.Finding{Kind: result.ProbeHeld, Name: main.Name, Count: main.Count, Of: main.Of}
}

// TooCloseAlone reports whether a probe met the SLO, and lacks nothing but more requests. s may be nil.
func TooCloseAlone(s *result.Summary) bool {
	return s != nil && s.Verdict == result.Feasible && ProbeFinding(s).Kind == result.TooClose && len(s.Tiers[0].Classes) == 0
}

// Together returns the finding of a probe that holds together with an earlier one at no lower a rate, or else the zero value.
// Both are [TooCloseAlone].
func Together(s, earlier *result.Summary, passRate float64) result.Finding {
	if !TrialsOf(s, 0).HoldsWith(TrialsOf(earlier, 0), passRate) {
		return result.Finding{}
	}
	return result.Finding{Kind: result.ProbesHeld, Count: s.Tiers[0].Passed + earlier.Tiers[0].Passed, Of: s.Requests + earlier.Requests}
}
