package html

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

func idsOf(doc *document) []string { return each(doc.Sections, func(s section) string { return s.ID }) }

// twelve has twelve configs, of which the last held the most.
func twelve(t testing.TB) *fixture {
	f := newFixture(t, "SLOBENCH_TPOT_SLO=40ms")
	for i := range 12 {
		f.config(fmt.Sprintf("c%02d", i), 1)
		for _, rate := range []float64{1, 2, 4, 8} {
			f.load(rate, 40, func(r *record.Request) {
				r.TTFT += record.Millis(i)
				if rate > 1 && (i < 11 || rate > 4) {
					lateStart(r)
				}
			})
		}
	}
	return f
}

// searched has twelve searches, of which the last found the most.
func searched(t testing.TB) *fixture {
	f := newFixture(t)
	f.run.Suite = result.CapacitySuite
	for i := range 12 {
		c, rate := f.config(fmt.Sprintf("c%02d", i), 1), float64(2*i+2)
		f.load(rate, 40, nil).Probe = true
		f.run.Capacity = append(f.run.Capacity, result.Capacity{Config: c.Name, Trial: 1, Rate: rate, RatePerGPU: rate, Lower: rate, Upper: rate + 1,
			Probes: []result.Probe{{Rate: rate, Verdict: result.Passed}}})
	}
	return f
}

// gated has three trials of one load, and a comparison of each outcome, the passed one first.
func gated(t testing.TB) *fixture {
	f := newFixture(t)
	f.config("new", 1)
	for range 3 {
		f.load(1, 40, nil)
	}
	worse := result.Comparison{Benchmark: "B", Metric: "tpot-p50", Base: 10, New: 13, Relative: true, Change: 0.3, Threshold: 0.05, Outcome: result.Failed}
	f.run.Suite, f.run.Status, f.run.Problems = result.RegressionSuite, result.Failed, []result.Problem{failure(worse.Sentence())}
	f.run.Gate = &result.Gate{Outcome: result.Failed, Reason: worse.Sentence(), Comparisons: []result.Comparison{
		{Benchmark: "A", Metric: "ttft-p50", Outcome: result.Passed}, {Benchmark: "B", Metric: "ttft-p50", Outcome: result.Undecided}, worse,
	}}
	return f
}

func TestAnswerThenEvidenceThenDoubts(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		make     func(testing.TB) *fixture
		says     string
		evidence []string
	}{
		"a ranking": {twelve, "c11 is the best of 12 configs", []string{"ranking"}},
		"searches":  {searched, "c11 is the best of 12 configs", []string{"capacity"}},
		"a gate":    {gated, "worse than the baseline", []string{"gate"}},
		"a gate on outputs": {func(t testing.TB) *fixture {
			f := gated(t)
			f.run.Gate.Outputs = &result.OutputCheck{Outcome: result.Failed, Reason: "the replies differ"}
			return f
		}, "answers differently", []string{"outputs", "gate"}},
		"one server": {func(t testing.TB) *fixture {
			f := newFixture(t)
			f.config("default", 1)
			f.load(1, 40, nil)
			f.load(2, 40, refused)
			return f
		}, "the server held the SLO", []string{"results", "failures"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := c.make(t)
			f.run.Notes = []string{"the clock was stepped"}
			doc, answer := f.compose(), report.Answer(f.run)
			_, text, _ := strings.Cut(textOf(t, doc), " ") // after the sign
			assert.Contains(t, answer, c.says)
			assert.Equal(t, answer, text[:len(answer)])
			assert.Equal(t, append(c.evidence, "doubts"), idsOf(doc)[:len(c.evidence)+1])
			assert.Contains(t, blocksOf(t, doc, "doubts")[0].List, "the clock was stepped")
		})
	}
}

func TestTheWinnerIsFirstEverywhere(t *testing.T) {
	t.Parallel()
	doc := twelve(t).compose()
	ranking := blocksOf(t, doc, "ranking")[0].Strips
	assert.Len(t, ranking.Rows, 12)
	assert.Equal(t, "1 c11 4", stripText(ranking)[0])
	assert.Equal(t, "c11", blocksOf(t, doc, "latency")[0].Key[0].Label)
	assert.Equal(t, "c11", blocksOf(t, doc, "pass-rates")[0].Grid.Rows[0].Name)
	assert.Equal(t, "c11/rate=4: feasible", blocksOf(t, doc, "timelines")[1].Heading)
	assert.Equal(t, "c11/rate=8: infeasible", blocksOf(t, doc, "timelines")[2].Heading)
	assert.Equal(t, "c11/rate=1", blocksOf(t, doc, "loads")[0].Table.Rows[0][0].Text)

	bars := blocksOf(t, searched(t).compose(), "capacity")[0].Strips.Rows
	assert.Len(t, bars, 12)
	assert.Equal(t, []string{"c11 search winner", "c10 search"}, each(bars[:2], func(s strip) string { return s.Label + " " + s.Class }))
}

func TestASearchThatMayBeBeatenIsNotHighlighted(t *testing.T) {
	t.Parallel()
	f := searched(t)
	f.run.Capacity[0].Upper = 100
	first := blocksOf(t, f.compose(), "capacity")[0].Strips.Rows[0]
	assert.Equal(t, "c11 search", first.Label+" "+first.Class)
}

func TestAGateShowsItsWorstComparisonFirst(t *testing.T) {
	t.Parallel()
	blocks := blocksOf(t, gated(t).compose(), "gate")
	assert.Equal(t, []string{"B", "A"}, []string{blocks[0].Heading, blocks[1].Heading})
	assert.Equal(t, []string{"failed", "undecided"}, each(blocks[0].Strips.Rows, func(s strip) string { return s.Class }))
}

func TestTrialsAndProbesAreFolded(t *testing.T) {
	t.Parallel()
	assert.True(t, blocksOf(t, gated(t).compose(), "loads")[0].Folded)

	doc := searched(t).compose()
	assert.True(t, blocksOf(t, doc, "loads")[0].Folded)
	capacity := blocksOf(t, doc, "capacity")
	probes := capacity[len(capacity)-1]
	assert.True(t, probes.Folded)
	assert.Len(t, probes.Table.Rows, 12)

	f := gated(t)
	f.run.Gate, f.run.Suite = nil, result.ServingSuite
	doc = f.compose()
	assert.Equal(t, []string{"rate=1 | feasible | 1.00 | 100/100/100 | 10/10/10 | 99.8 | 0 | 100% | 100% | 0.998"}, rowsOf(blocksOf(t, doc, "results")[0].Table))
	assert.Len(t, blocksOf(t, doc, "loads")[0].Table.Rows, 3)
}

func TestManyProblemsAreFoldedAndNoneIsLost(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config("c", 1)
	f.load(1, 40, nil)
	f.run.Status = result.Failed
	for i := range 12 {
		f.run.Problems = append(f.run.Problems, failure(fmt.Sprintf("fault %02d", i)))
	}
	doc := f.compose()
	assert.Len(t, doc.Verdicts[0].Rows[0].Lines, cardLines)
	for _, p := range f.run.Problems {
		assert.Equal(t, 1, strings.Count(textOf(t, doc), p.Text), p.Text)
	}
}

func TestHarmlessDoubtsAreOneLineWithTheirSize(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config("c", 1)
	for _, rate := range []float64{1, 2, 4} {
		l := f.load(rate, 40, func(r *record.Request) { r.TTFTDoubt = record.Millis(20 * rate) })
		l.Required = true
		require.Len(t, l.Summary.Notes(), 1)
	}
	doc := f.compose()
	doubts := blocksOf(t, doc, "doubts")[0].List
	require.Len(t, doubts, 1)
	assert.Regexp(t, `3 loads.* 80 ms`, doubts[0])
	assert.Equal(t, 1, strings.Count(textOf(t, doc), doubts[0]))
	assert.NotContains(t, textOf(t, doc), wording.Clause(f.run.Loads[0].Summary.Notes()[0]))

	f.run.Loads[1].Summary.Findings = []result.Finding{{Kind: result.Remark, Text: "a class was never drawn"}}
	assert.Equal(t, "rate=2: a class was never drawn", blocksOf(t, f.compose(), "doubts")[0].List[0])
}

func TestGoodputAboveTheOfferedRateIsExplained(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config("c", 1)
	f.load(8, 40, nil)
	const word = "above the offered rate"
	assert.NotContains(t, textOf(t, f.compose()), word)
	f.load(0.1, 2, nil) // two replies in 11 s
	assert.Contains(t, strings.Join(blocksOf(t, f.compose(), "results")[0].Notes, " "), word)
}

func TestEachStartHasItsTimeToReady(t *testing.T) {
	t.Parallel()
	f := gated(t)
	f.run.Configs[0].Ready = []record.Millis{42_000, 57_000}
	setup := blocksOf(t, f.compose(), "setup")[0]
	assert.False(t, setup.Folded)
	assert.Contains(t, setup.List, "Time to ready of new: 42s, 57s.")
}

func TestAPageExplainsTheTermsThatItUses(t *testing.T) {
	t.Parallel()
	top, terms, _ := strings.Cut(textOf(t, twelve(t).compose()), "Terms SLO The service level objective")
	assert.Less(t, strings.Index(top, "TTFT is the time to the first token"), strings.Index(top, "Ranking"))
	assert.Contains(t, top, "TPOT is the time per output token")
	for _, term := range glossary()[1:] {
		used := slices.Contains([]string{"TTFT", "TPOT", "p50, p95, p99", "Load", "Pass rate", "pass@", "Goodput", "Feasible", "Bracket"}, term.Name)
		assert.Equal(t, used, strings.Contains(terms, term.Meaning), term.Name)
	}
}

func TestALimitsLabelCoversNoMark(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "SLOBENCH_TPOT_SLO=40ms")
	f.config("c", 1)
	f.load(1, 4, func(r *record.Request) { r.TPOT = 41 })
	f.load(8, 4, nil)
	ttft, tpot := blocksOf(t, f.compose(), "latency")[0].Charts[0], blocksOf(t, f.compose(), "latency")[0].Charts[1]
	assert.Less(t, ttft.Limits[0].LabelAt, ttft.Traces[0].Marks[0].X, "with nothing in its way, it is at the left")
	assert.Greater(t, tpot.Limits[0].LabelAt, tpot.Traces[0].Marks[0].X)
}

func TestAnOverlayOpensWithItsTally(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	passed := twelve(t).save(filepath.Join(root, "a"))
	text := textOf(t, composeAll(t, passed, alone(t, passed), gated(t).save(filepath.Join(root, "b"))))
	assert.Regexp(t, `^Of 3 runs, 1 failed, 1 passed and 1 neither passed nor failed\. ✗ FAILED: the candidate.* ✓ PASSED: c11.* ≡ RANKING: under TPOT 40 ms, c11 is best`, text)
}

func TestManyRunsFoldOnlyThePassesWithNothingToNote(t *testing.T) {
	t.Parallel()
	var sources []Source
	for i, edit := range []func(*fixture){
		func(*fixture) {}, func(*fixture) {}, func(*fixture) {},
		func(f *fixture) { f.run.Loads[0].Summary.Stalled = 1 },
		func(f *fixture) { f.run.Status = result.Failed },
	} {
		f := newFixture(t, fmt.Sprint("SLOBENCH_LABEL=n", i))
		f.config("c", 1)
		f.load(1, 4, nil)
		edit(f)
		sources = append(sources, Source{Source: result.Source{Run: f.run, Records: f.read()}})
	}
	doc := composeAll(t, sources...)
	assert.Equal(t, []string{"n4: slobench sweep", "n3: slobench sweep"}, each(doc.Verdicts, func(c card) string { return c.Title }))
	assert.Len(t, doc.Passes, 3)
	assert.Equal(t, 5, strings.Count(markupOf(t, doc), "<h1>"))

	var page strings.Builder
	require.NoError(t, WriteTrend(&page, &result.Trend{Outcome: result.Failed, Runs: []result.TrendRun{{}}}, sources...))
	assert.Contains(t, page.String(), "Of 5 runs, 1 failed and 4 passed. Taken as a series, they got worse over time.")
}

func TestATrendOpensWithItsAnswerAndItsWorstMetric(t *testing.T) {
	t.Parallel()
	series := func(metric string, outcome result.Outcome) result.TrendSeries {
		s := result.TrendSeries{Points: []result.TrendPoint{{Value: 1, Level: 1}}}
		s.Benchmark, s.Metric, s.Unit, s.Outcome = "B", metric, metric, outcome
		return s
	}
	v := &result.Trend{Outcome: result.Failed, Reason: "tpot-p50 is worse", Runs: []result.TrendRun{{Name: "monday"}}, Notes: []string{"one run is unfinished"},
		Series: []result.TrendSeries{series("ttft-p50", result.Passed), series("tpot-p50", result.Failed)}}
	var page strings.Builder
	require.NoError(t, WriteTrend(&page, v))
	assert.Regexp(t, `(?s)<h1>.*FAILED:</span> tpot-p50 is worse\.</h1>.*>tpot-p50: failed<.*>ttft-p50: passed<.*one run is unfinished.*<dt>TPOT</dt>`, page.String())
}
