package report

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/figure"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func TestAnswerThenEvidenceThenDoubts(t *testing.T) {
	t.Parallel()
	outputs := gated(t)
	outputs.run.Gate.Outputs = &result.OutputCheck{Outcome: result.Failed, Reason: "the replies differ"}
	failures := ladders(t, "H")
	failures.load(2, 40, refused)
	for want, f := range map[string]*fixture{
		"ranking": twelve(t), "capacity": searches(t, 12), "gate": gated(t), "outputs gate": outputs, "results failures": failures,
	} {
		f.run.Record(result.Finding{Kind: result.Remark, Detail: "the clock was stepped"})
		page, evidence := f.page(), strings.Fields(want)
		_, seen, _ := strings.Cut(textOf(t, page), " ") // after the sign
		assert.True(t, strings.HasPrefix(seen, Compose(verdict.Judge(f.run), Screen).Answers[0].String()), seen)
		assert.Equal(t, append(evidence, "doubts"), sectionIDs(page)[:len(evidence)+1])
		assert.Contains(t, blocksOf(t, page, "doubts")[0].List, "the clock was stepped")
	}
}

func TestTheWinnerIsFirstEverywhere(t *testing.T) {
	t.Parallel()
	page := twelve(t).page()
	ranking := blocksOf(t, page, "ranking")[0].Strips
	assert.Len(t, ranking.Rows, 12)
	assert.Equal(t, "1 l 2", stripText(ranking)[0])
	assert.Equal(t, "l", blocksOf(t, page, "latency")[0].Key[0].Label)
	assert.Equal(t, "l", blocksOf(t, page, "pass-rates")[0].Grid.Rows[0].Name)
	assert.Equal(t, "l/rate=2: "+figure.Word(result.Feasible), blocksOf(t, page, "timelines")[1].Heading)
	assert.Equal(t, "l/rate=3: "+figure.Word(result.Infeasible), blocksOf(t, page, "timelines")[2].Heading)
	assert.Equal(t, "l/rate=1", blocksOf(t, page, "loads")[0].Table.Rows[0][0])

	bars := blocksOf(t, searches(t, 12).page(), "capacity")[0].Strips.Rows
	assert.Len(t, bars, 12)
	assert.Equal(t, []string{"c11 search winner", "c10 search"}, each(bars[:2], func(s doc.Strip) string { return s.Label + " " + s.Class }))
}

func TestASearchThatMayBeBeatenIsNotHighlighted(t *testing.T) {
	t.Parallel()
	f := searches(t, 12)
	f.run.Capacity[0].Upper = 100
	first := blocksOf(t, f.page(), "capacity")[0].Strips.Rows[0]
	assert.Equal(t, "c11 search", first.Label+" "+first.Class)
}

func TestAGateShowsItsWorstComparisonFirst(t *testing.T) {
	t.Parallel()
	blocks := blocksOf(t, gated(t).page(), "gate")
	assert.Equal(t, []string{"B", "A"}, []string{blocks[0].Heading, blocks[2].Heading})
	assert.Equal(t, []string{"failed", "undecided"}, each(blocks[0].Strips.Rows, func(s doc.Strip) string { return s.Class }))
}

func TestTrialsAndProbesAreFolded(t *testing.T) {
	t.Parallel()
	assert.True(t, blocksOf(t, gated(t).page(), "loads")[0].Folded)

	page := searches(t, 12).page()
	assert.True(t, blocksOf(t, page, "loads")[0].Folded)
	capacity := blocksOf(t, page, "capacity")
	probes := capacity[len(capacity)-1]
	assert.True(t, probes.Folded)
	assert.Len(t, probes.Table.Rows, 12)

	f := gated(t)
	f.run.Gate, f.run.Suite = nil, result.ServingSuite
	page = f.page()
	pooled := "rate=1 | 1.00 | 100/100/100 | 10/10/10 | 99.8 | 0 | 100% | 100% | 0.998 | " + figure.Word(result.Feasible)
	assert.Equal(t, []string{pooled}, rowsOf(blocksOf(t, page, "results")[0].Table))
	assert.Len(t, blocksOf(t, page, "loads")[0].Table.Rows, 3)
}

func TestManyProblemsAreFoldedAndNoneIsLost(t *testing.T) {
	t.Parallel()
	f := ladders(t, "H")
	for i := range 12 {
		f.run.Assertions = append(f.run.Assertions, fmt.Sprintf("fault %02d", i))
	}
	open, _, _ := strings.Cut(markupOf(t, f.page()), "<details>")
	assert.Equal(t, 4, strings.Count(open, "fault "), "the answer has one, and three more follow it")
	for _, fault := range f.run.Assertions {
		assert.Equal(t, 1, strings.Count(textOf(t, f.page()), fault), fault)
	}
}

func TestAPageExplainsItsTerms(t *testing.T) {
	t.Parallel()
	page := twelve(t).page()
	assert.Len(t, page.Answers[0].Terms, 2, "TTFT and TPOT are explained beside the answer")
	terms := figure.Terms(blocksOf(t, page, "loads")[0].Table)
	require.Greater(t, len(terms), len(figure.Terms()))
	for _, term := range terms {
		assert.Contains(t, textOf(t, page), term.Meaning)
	}
}

func TestALimitsLabelCoversNoMark(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "SLOBENCH_TPOT_SLO=40ms")
	f.config("c", 1)
	f.load(1, 4, func(r *record.Request) { r.TPOT = 41 })
	f.load(8, 4, nil)
	ttft, tpot := blocksOf(t, f.page(), "latency")[0].Charts[0], blocksOf(t, f.page(), "latency")[0].Charts[1]
	assert.Less(t, ttft.Limits[0].LabelAt, ttft.Traces[0].Marks[0].X, "with nothing in its way, it is at the left")
	assert.Greater(t, tpot.Limits[0].LabelAt, tpot.Traces[0].Marks[0].X)
}

func TestAnOverlayOpensWithItsTally(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	passed := twelve(t).save(filepath.Join(root, "a"))
	page := pageOf(t, passed, alone(t, passed), gated(t).save(filepath.Join(root, "b")))
	assert.Equal(t, []string{"FAILED", "PASSED", "RANKING"}, each(page.Answers, doc.Answer.Word))
	require.NotEmpty(t, page.Tally)
	assert.True(t, strings.HasPrefix(textOf(t, page), page.Tally))
}

func TestManyRunsFoldOnlyThePassesWithNothingToNote(t *testing.T) {
	t.Parallel()
	var sources []result.Source
	for i, edit := range []func(*fixture){
		func(*fixture) {}, func(*fixture) {}, func(*fixture) {},
		func(f *fixture) { f.run.Loads[0].Summary.Stalled = 1 },
		func(f *fixture) { f.run.Assertions = []string{"a fault"} },
	} {
		f := newFixture(t, fmt.Sprint("SLOBENCH_LABEL=n", i))
		f.config("c", 1)
		f.load(1, 4, nil)
		edit(f)
		sources = append(sources, result.Source{Run: f.run, Records: f.read()})
	}
	page := pageOf(t, sources...)
	assert.Equal(t, []string{"n4: slobench sweep", "n3: slobench sweep"}, each(page.Answers, func(c doc.Answer) string { return c.Title }))
	assert.Len(t, page.Passes, 3)
	assert.Equal(t, 5, strings.Count(markupOf(t, page), "<h1>"))

	tally := page.Tally
	AddTrend(page, trend())
	assert.Equal(t, "trend", page.Sections[0].ID)
	assert.Greater(t, len(page.Tally), len(tally), "the tally tells that they got worse")
}

func TestATrendOpensWithItsAnswerAndItsWorstMetric(t *testing.T) {
	t.Parallel()
	v := trend()
	page := Trend(v, Graphic)
	assert.Equal(t, "FAILED: "+v.Reason+".", page.Answers[0].String())
	titles := each(blocksOf(t, page, "trend")[0].Charts, func(c doc.Chart) string { return c.YTitle })
	assert.Equal(t, []string{"tpot-p50: failed", "ttft-p50: passed"}, titles)
	assert.Equal(t, v.Notes, blocksOf(t, page, "doubts")[0].List)
}
