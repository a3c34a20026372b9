package figure

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

func TestEveryFigureIsFoundInOneWay(t *testing.T) {
	for i, f := range slices.Concat(OfLoad, OfTier) {
		ways := slices.DeleteFunc([]bool{f.Of != nil, f.Total != nil, f.Spread != nil}, func(set bool) bool { return !set })
		assert.Len(t, ways, 1, "figure %d", i)
		assert.True(t, f.Count == nil || f.Total != nil, "figure %d has a Count and no Total", i)
		assert.True(t, f.Sample == nil || f.Spread != nil, "figure %d has a Sample and no Spread", i)
	}
}

func TestNoTwoColumnsShareAName(t *testing.T) {
	seen := map[string]bool{}
	for _, f := range Columns(slices.Concat(OfLoad, OfTier)) {
		assert.False(t, seen[f.Column], f.Column)
		seen[f.Column] = true
	}
}

func TestWhatWasNotMeasuredHasNoValue(t *testing.T) {
	embeddings := &result.Summary{Requests: 2, NonGenerative: &result.NonGenerative{Requests: 2}}
	for name, tc := range map[string]struct {
		figure   Figure
		of       *result.Summary
		measured bool
	}{
		"no failures are a result":  {failed, &result.Summary{}, true},
		"no summary":                {failed, nil, false},
		"cache hits never reported": {cachedTokens, &result.Summary{}, false},
		"an absent latency":         {ttft.at(p50)[0], &result.Summary{TTFT: result.Spread{P50: record.Absent}}, false},
		"the output of embeddings":  {outputRate, embeddings, false},
		"the inputs of embeddings":  {inputRate, embeddings, true},
	} {
		_, measured := tc.figure.Value(tc.of)
		assert.Equal(t, tc.measured, measured, name)
	}
}

func TestAPercentageIsNeverRoundedUp(t *testing.T) {
	for share, want := range map[float64]string{0.99999: "99.9%", 0.9499: "94.9%", 0.95: "95%", 0.57: "57%", 1: "100%"} {
		assert.Equal(t, want, Percent(share))
	}
}

func pinnedLoads(t *testing.T, name string) []*result.Load {
	run, err := result.Read("../../../e2e/testdata/released/56bdb89/runs/" + name)
	require.NoError(t, err)
	return run.Loads
}

func loadName(l *result.Load) string { return l.Name }

func TestALoadTableAndItsTermsHaveTheFiguresThatApply(t *testing.T) {
	for name, tc := range map[string]struct{ has, lacks Figure }{
		"sweep":      {ttft, e2e},
		"embeddings": {e2e, ttft},
		"generation": {endToEndRate, goodput},
	} {
		loads := pinnedLoads(t, name)
		table := LoadTable(loads, loadName)
		require.Len(t, table.Rows, len(loads), name)
		assert.Contains(t, table.Header, tc.has.Heading, name)
		assert.NotContains(t, table.Header, tc.lacks.Heading, name)
		assert.Contains(t, ColumnTerms(table), tc.has.term(), name)
		assert.NotContains(t, ColumnTerms(table), tc.lacks.term(), name)
	}
}

func TestEveryTableOfEveryKindOfRunIsRectangular(t *testing.T) {
	for _, name := range []string{"mix", "rerank", "replay", "failed", "interrupted", "invalid", "gate-unstarted", "server-timings"} {
		loads := pinnedLoads(t, name)
		for _, table := range []plain.Table{
			LoadTable(loads, loadName), GroupTable(loads, loadName, true), NonGenerativeTable(loads, loadName), SessionTable(loads, loadName),
		} {
			for _, row := range table.Rows {
				assert.Len(t, row, len(table.Header), name)
			}
		}
	}
}
