package verdict

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Bracket is what was shown of one config's capacity: it holds Lower requests a second, and does not hold Upper.
type Bracket struct {
	Config *result.Config
	Lower  float64 // 0 if it held no rate, which leaves only an upper bound
	Upper  float64 // +Inf if no rate was shown to be too much
	// Unmeasured says that the config completed no load. It neither wins nor contends.
	Unmeasured bool
	// Input and Output are the mean tokens of an arrival, or 0 if those are not known.
	Input, Output float64
	Inputs        float64      // the mean texts of an embeddings or a rerank request
	Basis         result.Basis // the traffic with which it held Lower
}

// A Goal says what makes a config best. The zero value asks for the highest rate per GPU.
type Goal struct {
	TargetRate   float64 // if set, the best config serves this with the fewest GPUs in whole replicas
	GPUHourPrice float64
	required     float64 // a rate that the best config must hold, if any does
}

// GoalOf returns what a run is to be sized and priced for. That is nothing if its replies were not of the length asked for.
func GoalOf(run *result.Run) Goal {
	if _, short := shortfallInLength(run); short {
		return Goal{}
	}
	return Goal{TargetRate: run.TargetRate(), GPUHourPrice: run.Settings.GPUHourPrice}
}

// exact rounds away the error of a division, so that 1.2/s on 6 GPUs ties with 0.8/s on 4.
func exact(v float64) float64 { return plain.Round(v, 12) }

func (b Bracket) perGPU(rate float64) float64 { return exact(rate / b.Config.GPUs) }

// beats reports whether b was shown to hold a rate per GPU that other does not.
func (b Bracket) beats(other Bracket) bool {
	return b.Lower > 0 && b.perGPU(b.Lower) >= other.perGPU(other.Upper)
}

// enough returns how many replicas were shown to hold a rate between them, and fewest how many might.
func (b Bracket) enough(rate float64) float64 { return math.Ceil(exact(rate / b.Lower)) }
func (b Bracket) fewest(rate float64) float64 { return math.Floor(exact(rate/b.Upper)) + 1 }

// atMost reports whether nothing was found that tells how many of the replicas that are enough for a rate are needed.
func (b Bracket) atMost(rate float64) bool { return math.IsInf(b.Upper, 1) && b.enough(rate) > 1 }

func (b Bracket) gpus(replicas float64) float64 { return exact(replicas * b.Config.GPUs) }

// predictedTie is the ratio within which a prediction does not tell two configs apart.
const predictedTie = 1.05

// Best chooses a config by the rates that were held, and names the rivals whose brackets leave room to beat it.
func Best(brackets []Bracket, goal Goal) result.Best {
	target, required := goal.TargetRate, goal.required
	best := result.Best{Contenders: []string{}, Sizing: result.Sizing{TargetRate: target}}
	died, brackets := lo.FilterReject(brackets, func(b Bracket, _ int) bool { return b.Config.Error != "" && !b.Unmeasured })
	for _, b := range died {
		best.Died = append(best.Died, b.Config.Name)
	}
	if !slices.ContainsFunc(brackets, func(b Bracket) bool { return b.Lower >= required }) {
		required = 0
	}
	brackets = slices.SortedFunc(slices.Values(brackets), func(a, b Bracket) int {
		if held := cmp.Compare(min(b.Lower, required), min(a.Lower, required)); held != 0 {
			return held
		}
		order := cmp.Or(cmp.Compare(b.perGPU(b.Lower), a.perGPU(a.Lower)), strings.Compare(a.Config.Name, b.Config.Name))
		if target > 0 { // on equally many GPUs, the higher rate per GPU leaves more headroom
			return cmp.Or(cmp.Compare(a.gpus(a.enough(target)), b.gpus(b.enough(target))), order)
		}
		return order
	})
	var leader Bracket
	if len(brackets) > 0 && brackets[0].Lower > 0 {
		leader, brackets = brackets[0], brackets[1:]
		best.Config, best.Rate, best.RatePerGPU = leader.Config.Name, leader.Lower, leader.perGPU(leader.Lower)
		if target > 0 {
			best.Sizing = leader.size(goal)
		}
	}
	contends := func(b Bracket) bool {
		switch {
		case best.Config == "":
			return math.IsInf(b.Upper, 1)
		case b.Upper <= required:
			return false
		case target > 0:
			return b.gpus(b.fewest(target)) < best.GPUs
		}
		return !leader.beats(b)
	}
	ahead := func(b Bracket) bool {
		if target > 0 {
			return b.Lower > 0 && b.gpus(b.enough(target)) < best.GPUs
		}
		return b.perGPU(b.Lower) > best.RatePerGPU
	}
	reach := 0.0
	for _, b := range brackets {
		if p := b.Config.Predicted; p != nil {
			best.Predicted = append(best.Predicted, b.Config.Name)
			b.Upper = p.Rate * predictedTie
			if p.Rate > 0 && contends(b) {
				best.Contenders = append(best.Contenders, b.Config.Name)
			}
		} else if b.Unmeasured {
			best.Unmeasured = append(best.Unmeasured, b.Config.Name)
		} else if contends(b) {
			best.Contenders, reach = append(best.Contenders, b.Config.Name), max(reach, b.perGPU(b.Upper))
		} else if ahead(b) && b.Upper <= required {
			best.BelowRequired = append(best.BelowRequired, b.Config.Name)
		}
	}
	if reach > best.RatePerGPU && !math.IsInf(reach, 1) {
		best.Margin = exact(reach/best.RatePerGPU - 1)
	}
	return best
}

func (b Bracket) size(goal Goal) result.Sizing {
	target := goal.TargetRate
	replicas := b.enough(target)
	s := result.Sizing{
		TargetRate: target, Replicas: int(replicas), GPUs: b.gpus(replicas),
		Headroom: new(exact(replicas*b.Lower/target) - 1), FewestReplicas: int(min(replicas, b.fewest(target))),
		AtMost: b.atMost(target), Basis: b.Basis,
	}
	s.Price = b.price(s.GPUs, target, goal.GPUHourPrice)
	return s
}

func unmeasured(run *result.Run, config string) bool {
	return !slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Config == config && l.State == result.Completed })
}
