package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
)

// predictRun plays each load on each model, as a run that is marked as predicted.
func predictRun(all []fitted, asked sweep) (*result.Run, map[result.Key]predict.Prediction, error) {
	run := &result.Run{
		Suite: result.SweepSuite, Surface: true, Simulated: true, Predicted: true,
		Settings: settings.Settings{Rates: asked.rates, SLO: asked.slo, Workload: asked.classes},
	}
	run.Settings.Given.Configs = true
	predictions := map[result.Key]predict.Prediction{}
	jobs, names := asked.jobs()
	requests := 0
	for _, f := range all {
		run.Configs = append(run.Configs, f.config)
		for i, job := range jobs {
			p, err := f.Model.Predict(job, asked.slo)
			if err != nil {
				return nil, nil, fmt.Errorf("%s at %s: %w", f.config.Name, names[i], err)
			}
			requests += len(p.Records)
			if requests > mostPredicted {
				return nil, nil, fmt.Errorf("the prediction would have over %d requests: give fewer loads or --requests, or one --config",
					mostPredicted)
			}
			traits := job.Source.Traits()
			l := &result.Load{
				Config: f.config.Name, Trial: 1, Spec: result.Spec{Name: names[i], Shape: p.Job.Shape, SLO: asked.slo},
				Workload: traits.Description, Shared: traits.Shared, State: result.Completed, Definitions: result.Definitions, Summary: &p.Summary,
				ScheduleHash: p.Job.Hash(p.Counted.From, cmp.Or(p.Counted.To, predict.MaxRequests), asked.ttftLimit), Counted: p.Counted,
				Margin: p.Margin,
			}
			if job.OpenLoop() {
				l.Rate, l.Beside, l.Speed = asked.rates[i], job.Beside, 0
			}
			run.Loads, predictions[l.Key()] = append(run.Loads, l), p
		}
	}
	return run, predictions, nil
}

func byName(all []fitted) map[string]fitted {
	return lo.KeyBy(all, func(f fitted) string { return f.config.Name })
}

// printClosedLoops predicts closed loops, for which a surface has no place.
func printClosedLoops(cmd *cobra.Command, all []fitted, asked sweep, notes []string, asJSON bool) error {
	run, predictions, err := predictRun(all, asked)
	if err != nil {
		return err
	}
	run.Suite = "concurrency"
	for _, note := range slices.Concat(notes, asked.job.Source.Traits().Notes) {
		run.Record(result.Finding{Kind: result.Remark, Detail: note})
	}
	type load struct {
		*result.Load
		Extrapolated []string `json:"extrapolated,omitempty"`
	}
	var loads []load
	for _, l := range run.Loads {
		ways := wording.Clauses(predictions[l.Key()].Extrapolated)
		loads = append(loads, load{l, ways})
		if len(ways) > 0 {
			run.Record(result.Finding{Kind: result.Remark, Detail: wording.Extrapolated(l.Config, l.Name, ways)})
		}
	}
	wording.StoreNotes(run)
	file := map[string]any{"schema": "slobench-prediction-v1", "models": byName(all), "loads": loads, "notes": run.Notes}
	return printResult(cmd, asJSON, file, text.Document(report.Compose(verdict.Judge(run), report.Review)))
}

// predictSurface predicts a sweep.
func predictSurface(all []fitted, asked sweep, notes []string) (*surface.Surface, error) {
	run, predictions, err := predictRun(all, asked)
	if err != nil {
		return nil, err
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
	provenance, err := json.Marshal(byName(all))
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
