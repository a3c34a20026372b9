package html

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

func costSection(all []*series) section {
	sec := section{ID: "cost", Title: "Cost", Intro: "This is the cost of a million tokens within the SLO, in the currency of the price. " +
		"It uses the load with the most output among those that held, and assumes that load all day. Measured tok/s include a load's ramp-up and drain, so a short load overstates the cost."}
	priced := slices.DeleteFunc(slices.Clone(all), func(s *series) bool { return s.price <= 0 || len(s.points) == 0 })
	// Output tokens and embedded ones have no common price, so they get a table each.
	for _, pooled := range []bool{false, true} {
		alike := slices.DeleteFunc(slices.Clone(priced), func(s *series) bool { return onlyNonGenerative([]*series{s}) != pooled })
		for _, tier := range allTiers(alike) {
			sec.Blocks = append(sec.Blocks, costBlock(alike, tier))
		}
	}
	if onlyNonGenerative(priced) {
		sec.Intro = strings.Replace(sec.Intro, "the most output", "the most input tokens", 1)
	}
	if slices.ContainsFunc(priced, func(s *series) bool { return s.offered }) {
		sec.Intro += " " + offeredNote
	}
	return sec
}

// busiest returns the load with the most output among those that held in every trial, or nil.
func (s *series) busiest(tier slo.Tier) (best *point) {
	for _, p := range s.points {
		if p.in(tier) == result.Feasible && p.tier(tier).MissedTrials == 0 && !p.rejected && (best == nil || p.tokenRate() > best.tokenRate()) {
			best = p
		}
	}
	return best
}

// perMillion returns what a million tokens cost at so many a second.
func (s *series) perMillion(rate float64) float64 { return s.gpus * s.price / (rate * 3600) * 1e6 }

func costBlock(priced []*series, tier slo.Tier) block {
	b, pooled, kind := block{Heading: tierName(priced, tier)}, onlyNonGenerative(priced), "output"
	if pooled {
		kind = "input"
	}
	var held []*series
	var none, unknown []string
	for _, s := range priced {
		switch p := s.busiest(tier); {
		case !slices.Contains(allTiers([]*series{s}), tier):
		case p == nil:
			none = append(none, s.name)
		case p.tokenRate() == 0:
			unknown = append(unknown, s.name)
		default:
			held = append(held, s)
		}
	}
	if none != nil {
		b.Notes = append(b.Notes, "No load held, so there is no cost, for "+some(none)+".")
	}
	if unknown != nil {
		b.Notes = append(b.Notes, "The number of "+kind+" tokens is not known for "+some(unknown)+".")
	}

	cost := func(s *series) float64 { return s.perMillion(s.busiest(tier).tokenRate()) }
	slices.SortStableFunc(held, func(a, b *series) int { return cmp.Compare(cost(a), cost(b)) })
	t := plain.Table{Header: []string{"config", "per 1M output tokens", "per 1M in + out", "output tok/s", "GPUs", "price an hour", "load"}}
	if pooled {
		t.Header = []string{"config", "per 1M input tokens", "per 1M inputs", "input tok/s", "GPUs", "price an hour", "load"}
	}
	for _, s := range held {
		p := s.busiest(tier)
		load, both := p.Name, "-"
		if p.Summary.Sustained == result.TooShort && !p.Probe {
			load += ", not known to be sustained"
		}
		if pooled {
			both = plain.Figure(s.perMillion(p.Summary.NonGenerative.InputRate))
		} else if p.inputRate > 0 {
			both = plain.Figure(s.perMillion(p.inputRate + p.outputRate))
		}
		t.Add(s.name, plain.Figure(cost(s)), both, plain.Figure(p.tokenRate()), short(s.gpus), plain.Number(s.price), load)
	}
	b.Table = newTable(t)
	return b
}
