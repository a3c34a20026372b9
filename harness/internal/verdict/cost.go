package verdict

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// A Cost is what it takes for one config to serve a rate all day, within one tier of the SLO.
// That rate is the target if a search has one, and otherwise the most that the config was shown to hold.
type Cost struct {
	Config string
	Tier   slo.Tier
	Rate   float64 // arrivals a second
	GPUs   float64 // of all replicas
	AtMost bool    // as in [result.Sizing]
	result.Price
}

func (c Cost) compare(other Cost) int {
	return cmp.Or(cmp.Compare(c.CostPerMillionOutput, other.CostPerMillionOutput), cmp.Compare(c.CostPerMillion, other.CostPerMillion),
		cmp.Compare(c.CostPerMillionInputs, other.CostPerMillionInputs))
}

// price is the one formula for costs. The bracket gives the tokens of an arrival.
func (b Bracket) price(gpus, rate, gpuHour float64) result.Price {
	p := result.Price{CostPerHour: exact(gpus * gpuHour)}
	perMillionArrivals := p.CostPerHour / (rate * 3600) * 1e6
	if b.Output > 0 {
		p.CostPerMillionOutput = perMillionArrivals / b.Output
	}
	if tokens := b.Input + b.Output; tokens > 0 {
		p.CostPerMillion = perMillionArrivals / tokens
	}
	if b.Inputs > 0 {
		p.CostPerMillionInputs = perMillionArrivals / b.Inputs
	}
	return p
}

func (b Bracket) cost(goal Goal, tier slo.Tier) Cost {
	c := Cost{Config: b.Config.Name, Tier: tier, Rate: b.Lower, GPUs: b.Config.GPUs}
	if goal.TargetRate > 0 {
		c.Rate, c.GPUs, c.AtMost = goal.TargetRate, b.gpus(b.enough(goal.TargetRate)), b.atMost(goal.TargetRate)
	}
	c.Price = b.price(c.GPUs, c.Rate, goal.GPUHourPrice)
	return c
}

func (j *Judgement) costs(goal Goal) (costs []Cost) {
	run := j.Run
	if goal.GPUHourPrice <= 0 {
		return nil
	}
	for _, c := range run.Configs {
		if c.Error != "" {
			continue
		}
		if len(run.Capacity) == 0 {
			costs = append(costs, j.loadCosts(c, goal.GPUHourPrice)...)
		} else if b := searched(run, c); b.Lower > 0 && j.Best != nil {
			costs = append(costs, b.cost(goal, run.Loads[0].SLO.AllTiers()[0]))
		}
	}
	slices.SortStableFunc(costs, Cost.compare)
	return costs
}

// loadCosts prices, for each tier, the cheapest load that a config held in it.
func (j *Judgement) loadCosts(c *result.Config, gpuHour float64) (costs []Cost) {
	const unit = result.PerConversation // the rate of a load counts its arrivals
	for _, l := range Loads(j.Run, c.Name) {
		if p := l.Phase; p != nil && (p.Cancel > 0 || p.Optional) { // its rate is not one that the server is meant to serve
			continue
		}
		for i, tier := range l.SLO.AllTiers() {
			if l.Probe || l.VerdictIn(i) != result.Feasible || j.Ranking != nil && l.Rate != j.Ranking.Of(c.Name, tier).Held {
				continue
			}
			b := Bracket{Config: c}
			b.addTokens([]*result.Load{l}, unit)
			// An offered rate is free of the ramp-up and the drain that a measured one includes.
			b.Lower = cmp.Or(l.Rate, perSecond(arrivalsOf(l, unit), l.Summary.Elapsed))
			cost := b.cost(Goal{GPUHourPrice: gpuHour}, tier)
			at := slices.IndexFunc(costs, func(other Cost) bool { return other.Tier == tier })
			if at < 0 {
				costs = append(costs, cost)
			} else if cost.compare(costs[at]) < 0 {
				costs[at] = cost
			}
		}
	}
	return costs
}

// addTokens gives b the mean tokens of an arrival in some loads. They include its part of what arrived beside the load's rate.
func (b *Bracket) addTokens(loads []*result.Load, unit result.Unit) {
	arrivals, input, output, inputs := 0, 0, 0, 0
	share := 1.0
	if top := lo.MaxBy(loads, func(a, b *result.Load) bool { return a.Rate > b.Rate }); top.Beside > 0 { // each rate has another mix
		loads, share = []*result.Load{top}, top.Rate/top.Offered()
	}
	for _, l := range loads {
		arrivals += arrivalsOf(l, unit)
		input += l.Summary.InputTokens
		output += l.Summary.OutputTokens
		if l.Summary.OnlyNonGenerative() {
			inputs += l.Summary.NonGenerative.Inputs
		}
	}
	n := share * float64(max(1, arrivals))
	b.Input, b.Output, b.Inputs = float64(input)/n, float64(output)/n, float64(inputs)/n
}

// arrivalsOf counts what a rate in some unit counts: each request, or else a conversation once.
func arrivalsOf(l *result.Load, unit result.Unit) int {
	if unit == result.PerRequest {
		return l.Summary.Requests
	}
	if s := l.Summary.Sessions; s != nil {
		return l.Summary.Requests - s.Turns + s.Count
	}
	n := l.Summary.Requests
	for _, g := range l.Summary.Groups {
		if g.Turn > 1 {
			n -= g.Requests
		}
	}
	return n
}
