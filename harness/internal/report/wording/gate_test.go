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
		{Why: result.Finding{Kind: result.LastRunFailed, Detail: "n9"}, LastRun: missed},
		{Why: regressed, DecidedBy: new(0), Series: []result.TrendSeries{{Comparison: slow}}, LastRun: missed},
	} {
		StoreTrend(&trend)
		fmt.Fprintln(&text, "trend:", trend.Reason)
	}
	golden.Assert(t, text.String(), "stored-runs.txt")
}
