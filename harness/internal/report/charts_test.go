package report

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/internal/messagetest"
)

func gridText(g *doc.Grid) []string {
	return each(g.Rows, func(row doc.GridRow) string {
		return row.Name + ": " + strings.Join(each(row.Cells, func(c doc.Cell) string { return c.Class }), ", ")
	})
}

func hollows(t doc.Trace) []bool { return each(t.Marks, func(m doc.Mark) bool { return m.Hollow }) }

func numbersIn(text string) []string { return regexp.MustCompile(`\d+`).FindAllString(text, -1) }

func stripText(s *doc.Strips) []string {
	return each(s.Rows, func(row doc.Strip) string { return strings.TrimSpace(row.Lead + " " + row.Label + " " + row.Value) })
}

func TestPassRatesAreTheSameFromARunAndItsSurface(t *testing.T) {
	t.Parallel()
	source := sweep(t).save(t.TempDir())
	for name, s := range map[string]result.Source{"run": source, "surface": alone(t, source)} {
		page := pageOf(t, s)
		tiers := blocksOf(t, page, "pass-rates")
		assert.Equal(t, []string{"1", "2", "4", "8"}, tiers[0].Grid.Columns, name)
		assert.Equal(t, []string{
			"large: held, held, held, undecided",
			"small: held, growing, hopeless, none",
			"slow: hopeless, hopeless, none, none",
		}, gridText(tiers[0].Grid), name)
		assert.Equal(t, "slow: held, missed, none, none", gridText(tiers[1].Grid)[2], name)
		assert.Equal(t, "75%", tiers[1].Grid.Rows[2].Cells[1].Text, name)
		assert.Equal(t, "✓*", tiers[0].Grid.Rows[0].Cells[1].Sign, name)
		assert.Equal(t, []string{"refused 10"}, stripText(blocksOf(t, page, "failures")[0].Strips), name)
		curves := blocksOf(t, page, "latency")[0].Charts[0].Traces
		assert.Equal(t, [][]bool{{false, false, false}, {false, true, true}, {true, true}}, each(curves, hollows), name)
	}
}

func TestTrialsArePooled(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config("c", 1)
	f.load(1, 40, nil)
	f.load(1, 40, nil)
	f.load(1, 40, func(r *record.Request) {
		if r.Index < 3 {
			lateStart(r)
		}
	})
	f.load(2, 40, nil)
	undecided(f.load(2, 40, nil))
	page := f.page()
	assert.Equal(t, []string{"c: held, undecided"}, gridText(blocksOf(t, page, "pass-rates")[0].Grid))
	assert.Contains(t, blocksOf(t, page, "pass-rates")[0].Grid.Rows[0].Cells[0].Text, "97.5%")
}

func TestAClassThatMissesOverPooledTrialsIsNoPass(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "SLOBENCH_RATES=1,2")
	f.config("c", 1)
	f.load(2, 40, nil)
	for _, late := range []bool{true, false} {
		f.load(1, 40, func(r *record.Request) {
			if r.Index >= 3 {
				return
			}
			r.Class = "big"
			if late {
				lateStart(r)
			}
		})
	}
	source := f.save(t.TempDir())
	for name, s := range map[string]result.Source{"run": source, "surface": alone(t, source)} {
		assert.Contains(t, gridText(blocksOf(t, pageOf(t, s), "pass-rates")[0].Grid)[0], "c: missed", name)
	}
}

func TestMarksLieOnTheRightSideOfTheSLO(t *testing.T) {
	t.Parallel()
	charts := blocksOf(t, sweep(t).page(), "latency")[0].Charts
	ttft, tpot := charts[0], charts[1]
	small := ttft.Traces[1].Marks
	assert.Greater(t, small[0].Y, ttft.Limits[0].At) // from the top
	assert.Less(t, small[2].Y, ttft.Limits[0].At)
	assert.Equal(t, []doc.Position{ttft.X[0].At, ttft.X[1].At, ttft.X[2].At}, each(small, func(m doc.Mark) doc.Position { return m.X }))
	assert.Equal(t, []bool{false, true, true}, hollows(ttft.Traces[1]))

	slow := tpot.Traces[2].Marks[0]
	assert.Equal(t, []string{"SLO 40 ms", "SLO 120 ms"}, each(tpot.Limits, func(l doc.Limit) string { return l.Label }))
	assert.Less(t, slow.Y, tpot.Limits[0].At)
	assert.Greater(t, slow.Y, tpot.Limits[1].At)
}

func TestManyConfigsKeepStylesOfTheirOwn(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	for i := range 11 {
		f.config(fmt.Sprintf("c%02d", i), 1)
		f.load(1, 2, func(r *record.Request) { r.TTFT += record.Millis(min(i, 9)) })
	}
	blocks := blocksOf(t, f.page(), "latency")
	require.Len(t, blocks, 2)
	assert.Equal(t, blocks[0].Charts[0].Y, blocks[1].Charts[0].Y)
	assert.Equal(t, []string{"c05 circle", "c06 square", "c07 triangle", "c08 diamond", "c09 down"},
		each(blocks[1].Key[:5], func(k doc.KeyEntry) string { return k.Label[:3] + " " + k.Shape }))
	assert.Contains(t, blocks[1].Key[4].Label, "c10", "identical configs share a curve")
}

func TestRankingShowsBracketsAndBounds(t *testing.T) {
	t.Parallel()
	bars := blocksOf(t, pageOf(t, sweep(t).save(t.TempDir())), "ranking")[0].Strips
	assert.Equal(t, []string{"1 large ≥ 2", "2 small 1", "- slow < 1"}, stripText(bars))
	assert.Equal(t, "onward", bars.Rows[0].Marks[0].Shape)
	assert.Equal(t, []doc.Span{{Class: "bar", To: 40}, {Class: "range", From: 40, To: 80}}, bars.Rows[1].Spans, "2/s was not sustained")
	assert.Equal(t, []string{"best", "neutral", "neutral"}, each(bars.Rows, func(s doc.Strip) string { return s.Class }))
	assert.Zero(t, bars.Rows[2].Spans[0].Width())
}

func TestOverlayRanksTogetherOnlyUnderOneContract(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	a, b := sweep(t).save(filepath.Join(root, "a")), sweep(t).save(filepath.Join(root, "b"))
	page := pageOf(t, a, b)
	assert.Len(t, page.Answers, 2)
	assert.Empty(t, page.Caution)
	assert.Equal(t, []string{"1-2 a: large ≥ 2", "1-2 b: large ≥ 2", "3-4 a: small 1", "3-4 b: small 1"},
		stripText(blocksOf(t, page, "ranking")[0].Strips)[:4])

	other := sweep(t, "SLOBENCH_PASS_RATE=0.5")
	other.run.Simulated, other.run.Assertions = true, []string{"a fault"}
	other.run.Assertions = []string{"wrong"}
	page = pageOf(t, a, other.save(filepath.Join(root, "c")))
	assert.NotEmpty(t, page.Caution)
	assert.Equal(t, []string{"FAILED", "PASSED"}, each(page.Answers, doc.Answer.Word))
	assert.True(t, page.Mixed)
	assert.Contains(t, page.Simulated, "c (simulated)")
	assert.Equal(t, []int{3, 3, 3, 3}, each(blocksOf(t, page, "ranking"), func(b doc.Block) int { return len(b.Strips.Rows) }))
}

func TestCostComesOnlyFromLoadsThatHeld(t *testing.T) {
	t.Parallel()
	assert.NotContains(t, sectionIDs(sweep(t).page()), "cost")

	source := sweep(t, "SLOBENCH_GPU_HOUR_PRICE=3.6").save(t.TempDir())
	bare := alone(t, source)
	bare.Run.Settings.GPUHourPrice = 3.6
	for _, s := range []result.Source{source, bare} {
		assert.Equal(t, []string{ // 400 and 100 tokens a second
			"large | 5.00 | 0.500 | 7.20 | 4.00 | 2",
			"small | 10.0 | 1.00 | 3.60 | 1.00 | 1",
		}, rowsOf(blocksOf(t, pageOf(t, s), "cost")[0].Table))
	}
}

func TestThroughputIsPerGPUAndPerUser(t *testing.T) {
	t.Parallel()
	chart := blocksOf(t, sweep(t).page(), "throughput")[0].Charts[0]
	mark := chart.Traces[0].Marks[2]
	assert.Equal(t, []string{"4", "185", "100"}, numbersIn(mark.Title), "the rate, and the tokens a second of a GPU and of a user")
	assert.Contains(t, chart.Alt, mark.Title)
}

func TestCapacity(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "SLOBENCH_GPU_HOUR_PRICE=1")
	f.config("c", 2)
	for _, rate := range []float64{4, 8} { // both look feasible, but the search knows better
		f.load(rate, 40, nil).Probe = true
	}
	f.config("open", 1)
	f.run.Capacity = []result.Capacity{
		{Config: "c", Trial: 1, RatePerGPU: 2, Rate: 4, Lower: 4, Upper: 8, Note: "4/s passed, 8/s failed", Probes: []result.Probe{
			{Rate: 4, Verdict: result.Passed}, {Rate: 8, Verdict: result.Failed, Reason: "the backlog grew"},
		}},
		{Config: "open", Trial: 1, RatePerGPU: 3, Rate: 3, Lower: 3},
	}
	page := f.page()
	bars := blocksOf(t, page, "capacity")[0].Strips
	assert.Equal(t, []string{"open ≥ 3", "c 2"}, stripText(bars))
	assert.Equal(t, []doc.Span{{Class: "bar", To: 40}, {Class: "range", From: 40, To: 80}}, bars.Rows[1].Spans) // of 5/s per GPU
	marks := each(bars.Rows[1].Marks, func(m doc.Mark) string { return m.Shape + " " + m.X.String() })
	assert.Equal(t, []string{"circle 40", "cross 80"}, marks)
	assert.Equal(t, "2 GPUs; 4/s passed, 8/s failed", bars.Rows[1].Note)
	assert.Contains(t, textOf(t, page), "the backlog grew")
	curves := blocksOf(t, page, "latency")[0].Charts[0].Traces
	assert.Equal(t, []bool{false, true}, hollows(curves[len(curves)-1]), "the search did not accept the second")
	assert.Contains(t, rowsOf(blocksOf(t, page, "cost")[0].Table), "c | 1.39 | 0.139 | 2.00 | 4.00 | 2")
}

func TestGateDrawsWorseToTheRight(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run.Gate = &result.Gate{Outcome: result.Failed, Reason: "throughput fell", Alpha: 0.05, Comparisons: []result.Comparison{
		{Metric: "throughput", HigherIsBetter: true, Base: 100, New: 90, Relative: true, Change: -0.1, Threshold: 0.05,
			Interval: &result.Interval{Low: -0.125, High: -0.075}, Outcome: result.Failed},
		{Metric: "ttft", Base: 10, New: 9, Relative: true, Change: -0.1, Threshold: 0.1, Outcome: result.Undecided},
		{Metric: "exact", Base: 1, New: 1, Relative: true, Outcome: result.Passed},
		{Metric: "failures", Unit: benchfile.Failures, New: 2, Change: 2, Outcome: result.Failed},
	}}
	page := f.page()
	rows := blocksOf(t, page, "gate")[0].Strips.Rows // from -1 to 3 thresholds
	assert.Equal(t, []string{"✗ throughput -10.0%", "✗ failures +2 a trial", "? ttft -10.0%", "✓ exact +0.0%"},
		stripText(&doc.Strips{Rows: rows}))
	assert.Regexp(t, `100 .* 90.* -12.5% .* -7.5%.* 5%`, rows[0].Note)
	assert.Equal(t, "[{beyond 50 100} {origin 25 25} {interval 62.5 87.5}]", fmt.Sprint(rows[0].Spans))
	assert.Equal(t, []doc.Position{75, 0, 25}, []doc.Position{rows[0].Marks[0].X, rows[2].Marks[0].X, rows[3].Marks[0].X})
	assert.Contains(t, textOf(t, page), "throughput fell")
}

func TestTimelinesShowTheLoadsThatMatter(t *testing.T) {
	t.Parallel()
	f := sweep(t)
	f.run.Load(result.Key{Config: "slow", Load: "rate=2", Trial: 1}).Required = true
	f.run.Assertions = []string{"a fault"}
	assert.Equal(t, []string{"slow/rate=2", "large/rate=8", "small/rate=2", "slow/rate=1", "small/rate=4", "large/rate=4"},
		each(blocksOf(t, f.page(), "timelines")[1:], func(b doc.Block) string { return strings.Split(b.Heading, ":")[0] }))
}

func TestQueueSharesTheClockOfTheRequests(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config("c", 1)
	l := f.load(10, 81, func(r *record.Request) { r.TTFT = 1010 }) // each takes 2 s, and the last ends at 10 s
	l.Metrics = &result.Metrics{Samples: 3, Points: []result.Point{
		{At: 0, Waiting: new(9.0)}, {At: 1200, Waiting: new(3.0)}, {At: 3200}, {At: 5200, Waiting: new(4.0)},
	}}
	queue := blocksOf(t, f.page(), "timelines")[1].Charts[1]
	assert.Equal(t, []string{"20", "4"}, numbersIn(queue.Alt), "open at the client, and waiting in the server")
	waiting := queue.Traces[2]
	assert.Equal(t, []string{"10", "50"}, each(waiting.Marks, func(m doc.Mark) string { return m.X.String() }))
	assert.Equal(t, 2, strings.Count(waiting.Path, "M"), "a failed scrape breaks the line")

	l.Concurrency = 20 // a closed loop starts at once
	assert.Equal(t, "12", blocksOf(t, f.page(), "timelines")[1].Charts[1].Traces[2].Marks[1].X.String())
}

func TestClassesAndTurns(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config("c", 1)
	f.load(1, 4, func(r *record.Request) {
		r.Class, r.Turn, r.Index = "chat", 1+r.Index%2, r.Index/2
		if r.Turn == 2 {
			lateStart(r)
		}
	})
	assert.Equal(t, []string{
		"rate=1 | " + result.Group{Class: "chat", Turn: 1}.Name() + " | 2 | 900 | 100/100/100 | 10/10/10 | - | 100%",
		"rate=1 | " + result.Group{Class: "chat", Turn: 2}.Name() + " | 2 | 900 | 2000/2000/2000 | 10/10/10 | - | 0%",
	}, rowsOf(blocksOf(t, f.page(), "classes")[0].Table))
	messagetest.Assert(t, result.Group{Class: "chat", Turn: 2}.Name(), "chat … 2")
}
