package sheet

import (
	"cmp"
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// Loads writes a row for each trial of each load.
func Loads(w io.Writer, s Selection) error {
	columns := slices.Concat(
		setupColumns(), askedColumns(), tierColumns("", func(trial) int { return 0 }),
		[]column[trial]{{"sustained", func(t trial) string { return text(cmp.Or(t.summary(), &result.Summary{}).Sustained) }}},
		figureColumns("", figure.OfLoad, trial.summary), phaseColumns(),
	)
	for _, tier := range s.furtherTiers() {
		columns = append(columns, tierColumns(tier.Key()+"_", func(t trial) int { return slices.Index(t.SLO.AllTiers(), tier) })...)
	}
	return write(w, runColumns("slobench-loads-v1", trial.origin, columns), s.trials())
}

// summary returns nil if no request of t ended.
func (t trial) summary() *result.Summary {
	if t.Summary == nil || t.Summary.Requests == 0 {
		return nil
	}
	return t.Summary
}

func setupColumns() []column[trial] {
	return []column[trial]{
		{"suite", func(t trial) string { return text(t.source.Run.Suite) }},
		{"run_status", func(t trial) string { return text(t.source.Run.Status.Stored()) }},
		{"simulated", func(t trial) string { return truth(t.source.Run.Simulated) }},
		{"predicted", func(t trial) string { return truth(t.source.Run.Predicted) }},
		{"started", func(t trial) string { return only(!t.Started.IsZero(), t.Started.UTC().Format(time.RFC3339)) }},
		{"baseline", func(t trial) string { return truth(t.config().Baseline) }},
		{"gpus", func(t trial) string { return positive(t.config().GPUs) }},
		{"params", func(t trial) string {
			params, _ := json.Marshal(t.config().Params) // it was read as JSON, and this puts it on one line
			return only(len(t.config().Parameters()) > 0, text(string(params)))
		}},
		{"runtime", func(t trial) string { return text(t.config().Runtime) }},
		{"start", func(t trial) string { return counted(t.Start) }},
		{"ready_ms", func(t trial) string {
			if ready := t.config().Ready; t.Start > 0 && t.Start <= len(ready) {
				return millis(ready[t.Start-1])
			}
			return ""
		}},
		{"model", func(t trial) string { return text(t.server().Model) }},
		{"route", func(t trial) string { return text(t.server().Route) }},
	}
}

func askedColumns() []column[trial] {
	columns := []column[trial]{
		{"workload", func(t trial) string { return text(t.Workload) }},
		{"rate", func(t trial) string { return positive(t.Rate) }},
		{"concurrency", func(t trial) string { return counted(t.Concurrency) }},
		{"speed", func(t trial) string { return positive(t.Speed) }},
		{"required", func(t trial) string { return truth(t.Required && t.Use == result.Asserted) }},
		{"probe", func(t trial) string { return truth(t.Probe) }},
		{"confirms", func(t trial) string { return text(t.Confirms) }},
	}
	for m, metric := range slo.Metrics {
		columns = append(columns, column[trial]{metric.Key + "_slo_ms", func(t trial) string { return millis(t.SLO.Limits[m].For(0)) }})
	}
	return append(columns, []column[trial]{
		{"ttft_slo_ms_per_token", func(t trial) string { return positive(t.SLO.Limits[slo.TTFT].PerToken.Seconds() * 1000) }},
		{"pass_rate_needed", func(t trial) string { return number(t.SLO.PassRate) }},
		{"state", func(t trial) string { return text(t.State) }},
		{"reason", func(t trial) string {
			if t.Verdict() == result.Unproven {
				return text(wording.Optional(t.Unproven(0)))
			}
			if t.Reason == "" && t.Summary != nil {
				return text(strings.Join(t.Summary.DoubtTexts, "; "))
			}
			return text(t.Reason)
		}},
	}...)
}

// phaseColumns place a phase on the clock of its requests' due_ms, and say how it differs from a load at its rate.
func phaseColumns() []column[trial] {
	of := func(name string, cell func(*result.Phase) string) column[trial] {
		return column[trial]{"phase_" + name, func(t trial) string { return only(t.Phase != nil, cell(cmp.Or(t.Phase, &result.Phase{}))) }}
	}
	return []column[trial]{
		of("from_ms", func(p *result.Phase) string { return millis(p.From) }),
		of("to_ms", func(p *result.Phase) string { return millis(p.To) }),
		of("first_rate", func(p *result.Phase) string { return number(p.Rate) }),
		of("last_rate", func(p *result.Phase) string { return number(p.FinalRate) }),
		of("action", func(p *result.Phase) string { return text(p.Action.Shown) }),
	}
}

// tierColumns returns the columns of one tier, whose index in a trial is -1 if it lacks the tier.
func tierColumns(prefix string, index func(trial) int) []column[trial] {
	verdict := column[trial]{prefix + "verdict", func(t trial) string {
		return only(t.State == result.Completed && index(t) >= 0, text(t.VerdictIn(index(t))))
	}}
	inTier := func(t trial) *result.Summary { return figure.InTier(t.summary(), index(t)) }
	return append([]column[trial]{verdict}, figureColumns(prefix, figure.OfTier, inTier)...)
}
