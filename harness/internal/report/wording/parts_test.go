package wording

import (
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

func comparison(metric string, change float64, why result.Finding) result.Comparison {
	return result.Comparison{
		Benchmark: "Serving", Metric: metric, Unit: benchfile.TPOTP50, Relative: true, Base: 0.02, New: 0.02 * (1 + change),
		Change: change, Threshold: 0.05, Outcome: why.Effect(), Why: why, TrialsNeeded: why.Needed,
	}
}

func TestTheSentencesOfParts(t *testing.T) {
	var text strings.Builder
	for _, kind := range result.Kinds() {
		f := result.Finding{Kind: kind, Count: 3, Of: 8, Most: 4, Needed: 5, Value: 1.5, Against: 2.5, Lag: 30, Latency: 2000}
		f.Load, f.Name, f.Detail = "LOAD", "NAME", "DETAIL"
		f.Run, f.Was, f.Now = "RUN", "WAS", "NOW"
		require.NoError(t, templates().ExecuteTemplate(io.Discard, string(kind), f), "every kind needs a clause")
		fmt.Fprintf(&text, "%s: %s\n", kind, Clause(f))
	}

	within, regressed := result.Finding{Kind: result.WithinThreshold}, result.Finding{Kind: result.Regressed}
	noisy := func(need int) result.Finding {
		return result.Finding{Kind: result.TooNoisy, Name: "trial", Needed: need}
	}
	fast, slow := []result.Comparison{comparison("a", 0.01, within)}, comparison("b", 0.1, regressed)
	check := func(outcome result.Outcome, findings ...result.OutputFinding) *result.OutputCheck {
		return &result.OutputCheck{Outcome: outcome, Findings: findings}
	}
	looping := result.OutputFinding{Finding: result.Finding{Kind: result.Looping, Count: 9, Of: 32}, Subject: "chat", Condition: result.Idle}
	lacking := result.OutputFinding{Finding: result.Finding{Kind: result.NoBaseOutputs}, Subject: "rerank"}
	unsampled := result.OutputFinding{Finding: result.Finding{Kind: result.SideUnsampled}}
	weak := check(result.Passed, result.OutputFinding{Finding: result.Finding{Kind: result.OutputsAgree, Count: 8, Of: 8, Name: "replies"}})
	weak.Conditions = []result.OutputComparison{{Weak: true, Compared: 8}}
	for _, g := range []result.Gate{
		{Outcome: result.Passed, Why: within, Comparisons: fast, Outputs: weak},
		{Outcome: result.Passed, Why: within, Comparisons: fast, Limits: []result.Finding{{Kind: result.StartedOnce}}},
		{Outcome: result.Failed, Why: regressed, Comparisons: []result.Comparison{slow, comparison("c", 0.2, regressed)}},
		{Outcome: result.Undecided, Why: noisy(9), TrialsNeeded: 20, Comparisons: []result.Comparison{
			comparison("a", 0.04, noisy(9)), comparison("b", 0, noisy(20)),
		}},
		{Outcome: result.Failed, Why: within, Comparisons: fast, Outputs: check(result.Failed, looping, lacking)},
		{Outcome: result.Undecided, Why: within, Comparisons: fast, Outputs: check(result.Undecided, unsampled)},
		{Outcome: result.Failed, Why: regressed, Comparisons: []result.Comparison{slow}, Outputs: check(result.Undecided, unsampled)},
	} {
		StoreGate(&g)
		fmt.Fprintf(&text, "\ngate %s: %s\n", g.Outcome, g.Reason)
		if g.Outputs != nil && g.Outputs.Notes != nil {
			fmt.Fprintln(&text, "notes:", g.Outputs.Notes)
		}
	}

	for _, s := range []result.TrendSeries{
		{Comparison: slow, Since: "monday", AcceptFrom: "tuesday"},
		{Comparison: comparison("a", 0.01, result.Finding{Kind: result.TooFewRuns, Count: 2, Of: 5, Needed: 3})},
	} {
		trend := result.Trend{Outcome: s.Outcome, Why: s.Why, DecidedBy: new(0), Series: []result.TrendSeries{s, s}}
		StoreTrend(&trend)
		fmt.Fprintf(&text, "\ntrend %s: %s\n", trend.Outcome, trend.Reason)
	}

	golden.Assert(t, text.String(), "parts.txt")
}

func TestASearchWithoutFindingsKeepsItsSentences(t *testing.T) {
	held := result.Finding{Kind: result.ProbeHeld, Count: 9, Of: 9}
	c := result.Capacity{Note: "as stored", Probes: []result.Probe{{Reason: "as stored"}, {Reason: "outdated", Why: held}}}
	StoreSearch(&c)
	assert.Equal(t, []string{"as stored", "as stored", Clause(held)}, []string{c.Note, c.Probes[0].Reason, c.Probes[1].Reason})
}
