package wording

import (
	"fmt"
	"strings"
	"testing"

	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/result"
)

func TestTheSentencesOnStoredRuns(t *testing.T) {
	var text strings.Builder
	missed := result.Finding{Kind: result.MissedSLO, Text: "AS STORED"}
	within, regressed := result.Finding{Kind: result.WithinThreshold}, result.Finding{Kind: result.Regressed}
	fast, slow := []result.Comparison{comparison("a", 0.01, within)}, comparison("b", 0.1, regressed)
	agree := &result.OutputCheck{Outcome: result.Passed}
	for _, g := range []result.Gate{
		{Outcome: result.Failed, Why: within, Comparisons: fast, OwnProblem: missed, Outputs: agree},
		{Outcome: result.Failed, Why: result.Finding{Kind: result.ComparisonCut}, OwnProblem: result.Finding{Kind: result.TestFailed}},
	} {
		StoreGate(&g)
		fmt.Fprintln(&text, "gate:", g.Reason)
	}

	for _, trend := range []result.Trend{
		{Why: result.Finding{Kind: result.LastRunFailed, Run: "n9"}, LastRun: missed},
		{Why: result.Finding{Kind: result.LastRunUnusable}, LastRun: result.Finding{Kind: result.GoTestFailed, Run: "n9"}},
		{Why: regressed, DecidedBy: new(0), Series: []result.TrendSeries{{Comparison: slow}}, LastRun: missed},
	} {
		StoreTrend(&trend)
		fmt.Fprintln(&text, "trend:", trend.Reason)
	}
	fmt.Fprintln(&text, "change:", Change(result.TrendSeries{Comparison: slow}, result.TrendChange{From: 1, To: 2, Change: 1, Relative: true}))

	var twice []result.Finding
	for _, kind := range result.Kinds() {
		for _, run := range []string{"1", "2"} {
			if trendClauses[kind] != "" {
				twice = append(twice, result.Finding{Kind: kind, Run: "n" + run, Config: "v" + run, Load: "LOAD", Name: "NAME", Was: "a", Now: "b"})
			}
		}
	}
	golden.Assert(t, text.String()+strings.Join(trendNotes(twice), "\n")+"\n", "stored-runs.txt")
}
