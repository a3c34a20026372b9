package page

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/surface"
)

// addSurface makes the series of a surface that has no run beside it.
func (s *subject) addSurface() {
	for _, result := range s.Surface.Results {
		own := &series{name: s.configName(result.Config.Name), gpus: result.Config.GPUs, price: s.GPUHourPrice, offered: true}
		for _, load := range result.Loads {
			own.points = append(own.points, surfacePoint(&s.Surface.Contract, load))
		}
		s.series = append(s.series, own)
	}
}

func surfacePoint(contract *surface.Contract, load *surface.Load) *point {
	requests := load.Requests
	p := &point{
		name: "rate=" + short(load.Rate), axis: byRate, x: load.Rate, trials: 1, slo: contract.SLO,
		state: string(load.Status), reason: load.Reason, sustained: judge.Sustain(load.Sustained), requests: len(requests),
		tiers: map[surface.Tier]tierResult{}, ttftLimit: record.Absent,
	}
	var ttft, tpot judge.Series
	succeeded := 0
	for i := range requests {
		r := requests[i].Record()
		ttft.Add(r.TTFT)
		tpot.Add(r.TPOT)
		if i == 0 {
			p.ttftLimit = r.TTFTLimit
		} else if r.TTFTLimit != p.ttftLimit {
			p.ttftLimit = record.Absent
		}
		if r.Status == record.OK {
			succeeded++
		} else {
			p.failures = addFailure(p.failures, judge.Failure{Kind: r.Status, Count: 1})
		}
	}
	p.ttft, p.tpot = ttft.Spread(), tpot.Spread()
	for _, tier := range contract.Tiers() {
		verdict := load.SLOs[tier.Key()]
		p.tiers[tier] = tierResult{passRate: verdict.PassRate, feasible: verdict.Feasible != nil && *verdict.Feasible}
	}
	// Elapsed is of no use: in another tool's file it may be how long a simulation took to compute.
	if slices.ContainsFunc(contract.Tiers(), p.holds) {
		served := load.Rate * float64(succeeded) / float64(len(requests))
		p.outputRate, p.inputRate = served*float64(contract.OutputTokens), served*float64(contract.InputTokens)
	}
	return p
}
