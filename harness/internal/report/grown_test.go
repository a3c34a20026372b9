package report

import (
	"encoding/csv"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/chart"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/sheet"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func TestOnlyThePartOfALoadThatCountsIsJudgedInEachOutput(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "SLOBENCH_RATES=1")
	f.config("a", 1)
	l := f.grown(1, 40, func(r *record.Request) {
		if r.Index < 5 {
			lateStart(r)
		}
	})
	source := f.save(t.TempDir())
	assert.Equal(t, 60090*time.Millisecond, Cases("Test", verdict.Judge(f.run)).Cases[1].Took)

	blocks, err := chart.Timelines(source, []*result.Load{l})
	require.NoError(t, err)
	bars := map[string]int{}
	for _, trace := range blocks[0].Charts[0].Traces {
		bars[trace.Class] = strings.Count(trace.Path, "M")
	}
	assert.Equal(t, map[string]int{"pending": 40, "met": 40, "missed": 0, "failed": 0}, bars)
	assert.True(t, slices.ContainsFunc(blocks[0].Charts[1].X, func(tick doc.Tick) bool { return tick.Label == "60" }))

	var out strings.Builder
	require.NoError(t, sheet.Requests(&out, sheet.Selection{Sources: []result.Source{source}}))
	rows, err := csv.NewReader(strings.NewReader(out.String())).ReadAll()
	require.NoError(t, err)
	counted := slices.Index(rows[0], "counted")
	require.Len(t, rows, 61)
	for index, row := range rows[1:] {
		assert.Equal(t, index >= 10 && index < 50, strings.EqualFold(row[counted], "true"), index)
	}
}

func TestASurfaceAgreesWithItsRunOnWhatWasShown(t *testing.T) {
	t.Parallel()
	repeated := ladders(t, "HMM", "H")
	for range 3 { // together they would show it
		repeated.load(2, 20, nil)
	}
	repeated.load(3, 40, lateStart)
	crowded := ladders(t, "HMM", "H") // at the top rate, too many are in flight together for 40 to show it
	crowded.load(2, 40, func(r *record.Request) { r.TPOT = 29 })
	crowded.load(3, 40, func(r *record.Request) { r.TPOT = 39 })
	for name, row := range map[string]struct {
		f          *fixture
		contenders []string
	}{
		"spanned":  {ladders(t, "HMM", "HHC"), []string{}},
		"open":     {ladders(t, "HCM", "HHM"), []string{"a"}},
		"repeated": {repeated, []string{"a"}},
		"crowded":  {crowded, []string{}},
	} {
		own, again := verdict.Judge(row.f.run), verdict.Judge(alone(t, row.f.save(t.TempDir())).Run)
		for _, j := range []*verdict.Judgement{own, again} {
			assert.Equal(t, "b", j.Best.Config, name)
			assert.Equal(t, row.contenders, j.Best.Contenders, name)
		}
		tier := own.Ranking.Tiers[0]
		assert.Equal(t, own.Ranking.Of("b", tier).Shown, again.Ranking.Of("b", tier).Shown, name)
	}
}
