package sheet

import (
	"encoding/json"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// Loads writes a row for each trial of each load.
func Loads(w io.Writer, s Selection) error {
	columns := slices.Concat(
		opening("slobench-loads-v1", func(t trial) (string, result.Key) { return t.source.Path, t.Key() }),
		setupColumns(), askedColumns(), tierColumns("", func(trial) int { return 0 }),
		within(trial.summary, "", summaryColumns()),
	)
	for _, tier := range s.furtherTiers() {
		columns = append(columns, tierColumns(tier.Key()+"_", func(t trial) int { return slices.Index(t.SLO.AllTiers(), tier) })...)
	}
	return write(w, sparing(columns, func(t trial) result.Source { return t.source }), s.trials())
}

// summary returns nil if no request of t ended.
func (t trial) summary() *result.Summary {
	if t.Summary == nil || t.Summary.Requests == 0 {
		return nil
	}
	return t.Summary
}

func setupColumns() []column[trial] {
	return slices.Concat([]column[trial]{
		{"suite", func(t trial) string { return text(t.source.Run.Suite) }},
		{"run_status", func(t trial) string { return text(t.source.Run.Status) }},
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
	}, within(func(t trial) *result.Server { return t.source.Run.ServerOf(t.Load) }, "", []column[*result.Server]{
		{"model", func(s *result.Server) string { return text(s.Model) }},
		{"route", func(s *result.Server) string { return text(s.Route) }},
	}))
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
			if t.Reason == "" && t.Summary != nil {
				return text(strings.Join(t.Summary.Doubts, "; "))
			}
			return text(t.Reason)
		}},
	}...)
}

// tierColumns returns the columns of one tier, whose index in a trial is -1 if it lacks the tier.
func tierColumns(prefix string, index func(trial) int) []column[trial] {
	tier := func(t trial) *result.Tier {
		if t.summary() == nil || index(t) < 0 {
			return nil
		}
		return &t.Summary.Tiers[index(t)]
	}
	verdict := column[trial]{prefix + "verdict", func(t trial) string {
		return only(t.State == result.Completed && index(t) >= 0, text(t.VerdictIn(index(t))))
	}}
	return append([]column[trial]{verdict}, within(tier, prefix, []column[*result.Tier]{
		{"met", func(t *result.Tier) string { return whole(t.Passed) }},
		{"pass_rate", func(t *result.Tier) string { return number(t.PassRate) }},
		{"goodput", func(t *result.Tier) string { return number(t.Goodput) }},
	})...)
}

func summaryColumns() []column[*result.Summary] {
	type summary = *result.Summary
	return slices.Concat([]column[summary]{
		{"sustained", func(s summary) string { return text(s.Sustained) }},
		{"requests", func(s summary) string { return whole(s.Requests) }},
		{"failed", func(s summary) string { return whole(s.Failed) }},
		{"elapsed_ms", func(s summary) string { return millis(s.Elapsed) }},
		{"achieved_rate", func(s summary) string { return number(s.AchievedRate) }},
		{"request_rate", func(s summary) string { return number(s.RequestRate) }},
		{"output_tokens_per_second", func(s summary) string { return only(!s.OnlyNonGenerative(), number(s.OutputRate)) }},
		{"input_tokens", func(s summary) string { return counted(s.InputTokens) }},
		{"output_tokens", func(s summary) string { return only(!s.OnlyNonGenerative(), whole(s.OutputTokens)) }},
		{"cached_tokens", func(s summary) string { return counted(s.CachedTokens) }},
	},
		spread("ttft", func(s summary) *result.Spread { return &s.TTFT }),
		spread("tpot", func(s summary) *result.Spread { return &s.TPOT }),
		spread("e2e", func(s summary) *result.Spread { return &s.E2E }),
		spread("stall", func(s summary) *result.Spread { return &s.MaxITL }),
		spread("wait", func(s summary) *result.Spread { return &s.Wait }),
		within(func(s summary) *result.NonGenerative { return s.NonGenerative }, "pooled_", append([]column[*result.NonGenerative]{
			{"requests", func(p *result.NonGenerative) string { return whole(p.Requests) }},
			{"inputs_per_second", func(p *result.NonGenerative) string { return number(p.InputRate) }},
			{"input_tokens_per_second", func(p *result.NonGenerative) string { return positive(p.TokenRate) }},
		}, spread("e2e", func(p *result.NonGenerative) *result.Spread { return &p.E2E })...)),
		within(func(s summary) *result.Sessions { return s.Sessions }, "", append([]column[*result.Sessions]{
			{"sessions", func(s *result.Sessions) string { return whole(s.Count) }},
			{"sessions_met", func(s *result.Sessions) string { return whole(s.Passed) }},
		}, spread("session", func(s *result.Sessions) *result.Spread { return &s.Time })...)),
		within(func(s summary) *result.Replies { return s.Replies }, "", []column[*result.Replies]{
			{"end_to_end_tokens_per_second", func(r *result.Replies) string { return positive(r.EndToEndRate) }},
			{"server_prefill_tokens_per_second", func(r *result.Replies) string { return positive(r.PrefillRate) }},
			{"server_decode_tokens_per_second", func(r *result.Replies) string { return positive(r.DecodeRate) }},
		}),
	)
}
