package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
)

// predictSurface plays a sweep on each model, as a run that is marked as predicted.
func predictSurface(all []fitted, asked sweep, notes []string) (*surface.Surface, error) {
	run := &result.Run{
		Suite: result.SweepSuite, Surface: true, Simulated: true, Predicted: true,
		Settings: settings.Settings{Rates: asked.rates, SLO: asked.slo, Workload: asked.classes},
	}
	run.Settings.Given.Configs = true
	models := map[string]fitted{}
	predictions := map[result.Key]predict.Prediction{}
	requests := 0
	for _, f := range all {
		run.Configs, models[f.config.Name] = append(run.Configs, f.config), f
		for _, rate := range asked.rates {
			job := predict.At(asked.job, rate)
			p, err := f.Model.Play(job, asked.slo)
			if err != nil {
				return nil, fmt.Errorf("%s at %s: %w", f.config.Name, plain.Rate(rate), err)
			}
			requests += len(p.Records)
			if requests > mostPredicted {
				return nil, fmt.Errorf("the prediction would have over %d requests: give fewer --rates or --requests, or one --config", mostPredicted)
			}
			traits := job.Source.Traits()
			l := &result.Load{
				Config: f.config.Name, Trial: 1, Spec: result.Spec{Name: "rate=" + plain.Number(rate), Shape: p.Job.Shape, SLO: asked.slo},
				Workload: traits.Description, Shared: traits.Shared, State: result.Completed, Definitions: result.Definitions, Summary: &p.Summary,
				ScheduleHash: p.Job.Hash(p.Counted.From, cmp.Or(p.Counted.To, predict.MaxRequests), asked.ttftLimit), Counted: p.Counted,
			}
			l.Rate, l.Beside, l.Speed = rate, job.Beside, 0
			run.Loads, predictions[l.Key()] = append(run.Loads, l), p
		}
	}
	s, err := surface.Of(result.Source{Run: run, Records: func(yield func(*record.Request, error) bool) {
		for _, l := range run.Loads {
			for _, r := range predictions[l.Key()].Records {
				r.Config, r.Load, r.Trial = l.Config, l.Name, l.Trial
				if !yield(&r, nil) {
					return
				}
			}
		}
	}})
	if err != nil {
		return nil, err
	}
	s.Contract.PrefixCaching = s.Contract.PrefixCaching || asked.cached
	s.Note(slices.Concat(notes, asked.job.Source.Traits().Notes)...)
	provenance, err := json.Marshal(models)
	s.MarkPredicted(provenance, func(config string, rate float64) []string {
		return wording.Clauses(predictions[s.Ranking.Load(config, rate).Key()].Extrapolated)
	})
	return s, err
}

// ttftLimit returns the limit that a schedule's hash holds for r, in ms.
func (s sweep) ttftLimit(r workload.Request) float64 {
	if r.TTFTLimit > 0 {
		return float64(record.Of(r.TTFTLimit))
	}
	return float64(s.slo.For(&record.Request{Class: r.Class, AskedInput: r.InputTokens, TTFTLimit: record.Absent}, 0)[slo.TTFT])
}
