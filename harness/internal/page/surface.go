package page

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/surface"
)

// addSurface makes the series of a surface that has no run beside it.
func (s *subject) addSurface() error {
	for _, result := range s.Surface.Results {
		own := &series{name: s.configName(result.Config.Name), gpus: result.Config.GPUs, price: s.GPUHourPrice, offered: true}
		for _, load := range result.Loads {
			p, err := surfacePoint(&s.Surface.Contract, load)
			if err != nil {
				return err
			}
			own.points = append(own.points, p)
		}
		s.series = append(s.series, own)
	}
	return nil
}

func surfacePoint(contract *surface.Contract, load *surface.Load) (*point, error) {
	requests, err := requestsOf(load)
	if err != nil {
		return nil, err
	}
	p := &point{
		name: "rate=" + short(load.Rate), axis: byRate, x: load.Rate, trials: 1, slo: contract.SLO,
		state: string(load.Status), reason: load.Reason, sustained: judge.Sustain(load.Sustained), requests: len(requests),
		tiers: map[surface.Tier]tierResult{}, ttftLimit: record.Absent,
	}
	var ttft, tpot judge.Series
	succeeded := 0
	for i, r := range requests {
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
	return p, nil
}

// surfaceRequest is the part of a request in surface.json that charts need.
type surfaceRequest struct {
	Status    record.Status `json:"status"`
	TTFT      record.Millis `json:"ttft_ms"`
	TPOT      record.Millis `json:"tpot_ms"`
	TTFTLimit record.Millis `json:"ttft_slo_ms"`
}

// requestsOf reads a load's requests from its JSON, the only form in which a surface shows them.
func requestsOf(load *surface.Load) ([]surfaceRequest, error) {
	var text bytes.Buffer
	alone := surface.Surface{Results: []*surface.Result{{Loads: []*surface.Load{load}}}}
	if err := alone.Write(&text); err != nil {
		return nil, err
	}
	var file struct {
		Results [1]struct {
			Loads [1]struct{ Requests []surfaceRequest }
		} `json:"config_results"`
	}
	err := json.Unmarshal(text.Bytes(), &file)
	return file.Results[0].Loads[0].Requests, err
}

// statesOrigin reports whether a surface says if it was simulated. Another tool's file may not.
func statesOrigin(s *surface.Surface) bool {
	var contract struct{ Simulated *bool }
	text, err := json.Marshal(s.Contract)
	return err == nil && json.Unmarshal(text, &contract) == nil && contract.Simulated != nil
}
