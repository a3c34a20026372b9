package html

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
)

func gridText(g *grid) []string {
	return each(g.Rows, func(row gridRow) string {
		return row.Name + ": " + strings.Join(each(row.Cells, func(c cell) string { return strings.TrimSpace(c.Sign + " " + c.Text) }), ", ")
	})
}

func stripText(s *strips) []string {
	return each(s.Rows, func(row strip) string { return strings.TrimSpace(row.Lead + " " + row.Label + " " + row.Value) })
}

func TestPassRatesAreTheSameFromARunAndItsSurface(t *testing.T) {
	t.Parallel()
	source := sweep(t).save(t.TempDir())
	for name, s := range map[string]Source{"run": source, "surface": alone(t, source)} {
		doc := composeAll(t, s)
		tiers := blocksOf(t, doc, "pass-rates")
		assert.Equal(t, []string{"1", "2", "4", "8"}, tiers[0].Grid.Columns, name)
		assert.Equal(t, []string{
			"large: ✓ 100%, ✓ 100%, ✓* 100%, ? invalid",
			"small: ✓ 100%, ▲ 100%, ✗ 0%, skipped",
			"slow: ✗ 0%, ✗ 0%, not run, not run",
		}, gridText(tiers[0].Grid), name)
		assert.Equal(t, "slow: ✓ 100%, ✗ 75%, not run, not run", gridText(tiers[1].Grid)[2], name)
		assert.Equal(t, []string{"refused 10"}, stripText(blocksOf(t, doc, "failures")[0].Strips), name)
		assert.Contains(t, blocksOf(t, doc, "latency")[0].Charts[0].Alt, "SLO 500 ms. large, rate=1: 100 ms. large, rate=2: 100 ms. large, rate=4: 100 ms. "+
			"small, rate=1: 100 ms. small, rate=2: 100 ms, did not hold. small, rate=4: 2000 ms, did not hold. slow", name)
	}
}

func TestTrialsArePooled(t *testing.T) {
	t.Parallel()
	f := newFixture(t, "SLOBENCH_GPU_HOUR_PRICE=1")
	f.config("c", 1)
	f.load(1, 40, nil)
	f.load(1, 40, nil)
	f.load(1, 40, func(r *record.Request) {
		if r.Index < 3 {
			lateStart(r)
		}
	})
	f.load(2, 40, nil)
	invalid(f.load(2, 40, nil))
	doc := f.compose()
	assert.Equal(t, []string{"c: ✓ 97.5% (1 of 3 trials missed), ? invalid"}, gridText(blocksOf(t, doc, "pass-rates")[0].Grid))
	assert.Nil(t, blocksOf(t, doc, "cost")[0].Table)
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
	for name, s := range map[string]Source{"run": source, "surface": alone(t, source)} {
		assert.Contains(t, gridText(blocksOf(t, composeAll(t, s), "pass-rates")[0].Grid)[0], "c: ✗ 96", name)
	}
}

func TestMarksLieOnTheRightSideOfTheSLO(t *testing.T) {
	t.Parallel()
	charts := blocksOf(t, sweep(t).compose(), "latency")[0].Charts
	ttft, tpot := charts[0], charts[1]
	small := ttft.Traces[1].Marks
	assert.Greater(t, small[0].Y, ttft.Limits[0].At) // from the top
	assert.Less(t, small[2].Y, ttft.Limits[0].At)
	assert.Equal(t, []position{ttft.X[0].At, ttft.X[1].At, ttft.X[2].At}, each(small, func(m mark) position { return m.X }))
	assert.Equal(t, []bool{false, true, true}, each(small, func(m mark) bool { return m.Hollow }))

	slow := tpot.Traces[2].Marks[0]
	assert.Equal(t, []string{"SLO 40 ms", "SLO 120 ms"}, each(tpot.Limits, func(l limit) string { return l.Label }))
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
	blocks := blocksOf(t, f.compose(), "latency")
	require.Len(t, blocks, 2)
	assert.Equal(t, blocks[0].Charts[0].Y, blocks[1].Charts[0].Y)
	assert.Equal(t, []string{"c05 circle", "c06 square", "c07 triangle", "c08 diamond", "c09, c10 (identical) down"},
		each(blocks[1].Key[:5], func(k keyEntry) string { return k.Label + " " + k.Shape }))
}

func TestRankingShowsBracketsAndBounds(t *testing.T) {
	t.Parallel()
	bars := blocksOf(t, composeAll(t, sweep(t).save(t.TempDir())), "ranking")[0].Strips
	assert.Equal(t, []string{"1 large ≥ 2", "2 small 1", "- slow"}, stripText(bars))
	assert.Equal(t, "onward", bars.Rows[0].Marks[0].Shape)
	assert.Equal(t, []span{{"bar", 0, 40}, {"range", 40, 80}}, bars.Rows[1].Spans, "2/s was not sustained")
	assert.Equal(t, []string{"best", "neutral", "neutral"}, each(bars.Rows, func(s strip) string { return s.Class }))
	assert.Empty(t, bars.Rows[2].Spans)
}

func TestOverlayRanksTogetherOnlyUnderOneContract(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	a, b := sweep(t).save(filepath.Join(root, "a")), sweep(t).save(filepath.Join(root, "b"))
	doc := composeAll(t, a, b)
	assert.Len(t, doc.Verdicts, 2)
	assert.Empty(t, doc.Caution)
	assert.Equal(t, []string{"1-2 a: large ≥ 2", "1-2 b: large ≥ 2", "3-4 a: small 1", "3-4 b: small 1", "- a: slow", "- b: slow"},
		stripText(blocksOf(t, doc, "ranking")[0].Strips))

	other := sweep(t, "SLOBENCH_PASS_RATE=0.5")
	other.run.Simulated, other.run.Status = true, result.Failed
	other.run.Assertions = []string{"wrong"}
	doc = composeAll(t, a, other.save(filepath.Join(root, "c")))
	assert.NotEmpty(t, doc.Caution)
	assert.Equal(t, []string{"FAILED", "PASSED"}, each(doc.Verdicts, func(v card) string { return v.Word }))
	assert.Equal(t, "The figures of c (simulated) say nothing about a real server.", doc.Simulated)
	assert.Equal(t, []int{3, 3, 3, 3}, each(blocksOf(t, doc, "ranking"), func(b block) int { return len(b.Strips.Rows) }))
}

func TestCostComesOnlyFromLoadsThatHeld(t *testing.T) {
	t.Parallel()
	assert.NotContains(t, textOf(t, sweep(t).compose()), "Cost")

	source := sweep(t, "SLOBENCH_GPU_HOUR_PRICE=3.6").save(t.TempDir())
	first := blocksOf(t, composeAll(t, source), "cost")[0]
	assert.Equal(t, []string{ // 4,000 tokens in 10.84 s and in 40.09 s
		"large | 5.42 | 0.542 | 369 | 2 | 3.6 | rate=4, not known to be sustained",
		"small | 10.0 | 1.00 | 99.8 | 1 | 3.6 | rate=1",
	}, rowsOf(first.Table))
	assert.Equal(t, []string{"No load held, so there is no cost, for slow."}, first.Notes)

	source.GPUHourPrice = 7.2
	assert.Contains(t, rowsOf(blocksOf(t, composeAll(t, source), "cost")[0].Table)[1], "small | 20.0 |")

	bare := alone(t, source)
	for _, load := range bare.Run.Loads {
		load.Summary.Elapsed = 1
	}
	bare.GPUHourPrice = 3.6
	alone := composeAll(t, bare)
	assert.Equal(t, "small | 10.0 | 1.00 | 100 | 1 | 3.6 | rate=1", rowsOf(blocksOf(t, alone, "cost")[0].Table)[1])
	assert.Contains(t, textOf(t, alone), offeredNote)
}

func TestThroughputIsPerGPUAndPerUser(t *testing.T) {
	t.Parallel()
	assert.Contains(t, blocksOf(t, sweep(t).compose(), "throughput")[0].Charts[0].Alt, "large, rate=4: 185 tok/s per GPU, 100 tok/s per user")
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
	doc := f.compose()
	bars := blocksOf(t, doc, "capacity")[0].Strips
	assert.Equal(t, []string{"open ≥ 3", "c 2"}, stripText(bars))
	assert.Equal(t, []span{{"bar", 0, 40}, {"range", 40, 80}}, bars.Rows[1].Spans) // of 5/s per GPU
	assert.Equal(t, []string{"circle 40", "cross 80"}, each(bars.Rows[1].Marks, func(m mark) string { return m.Shape + " " + m.X.String() }))
	assert.Equal(t, "2 GPUs; 4/s passed, 8/s failed", bars.Rows[1].Note)
	assert.Contains(t, textOf(t, doc), "2 rate 8/s 0 0s failed the backlog grew")
	assert.Contains(t, blocksOf(t, doc, "latency")[0].Charts[0].Alt, "rate=4: 100 ms. c, rate=8: 100 ms, not accepted by the search")
	assert.Equal(t, "c/rate=8: feasible, but not accepted by the search", blocksOf(t, doc, "timelines")[2].Heading)
	assert.Regexp(t, `rate=4$`, rowsOf(blocksOf(t, doc, "cost")[0].Table)[0])
}

func TestGateDrawsWorseToTheRight(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.run.Gate = &result.Gate{Reason: "throughput fell", Alpha: 0.05, Comparisons: []result.Comparison{
		{Metric: "throughput", HigherIsBetter: true, Base: 100, New: 90, Relative: true, Change: -0.1, Threshold: 0.05,
			Interval: &result.Interval{Low: -0.125, High: -0.075}, Outcome: result.Failed},
		{Metric: "ttft", Base: 10, New: 9, Relative: true, Change: -0.1, Threshold: 0.1, Outcome: result.Undecided},
		{Metric: "exact", Base: 1, New: 1, Relative: true, Outcome: result.Passed},
		{Metric: "failures", Unit: benchfile.Failures, New: 2, Change: 2, Outcome: result.Failed},
	}}
	doc := f.compose()
	rows := blocksOf(t, doc, "gate")[0].Strips.Rows // from -1 to 3 thresholds
	assert.Equal(t, []string{"✗ throughput -10.0%", "✗ failures +2 a trial", "? ttft -10.0%", "✓ exact +0.0%"}, stripText(&strips{Rows: rows}))
	assert.Equal(t, "FAILED: 100 to 90; interval -12.5% to -7.5%; threshold 5%", rows[0].Note)
	assert.Equal(t, "[{beyond 50 100} {origin 25 25} {interval 62.5 87.5}]", fmt.Sprint(rows[0].Spans))
	assert.Equal(t, []string{"75", "0", "25"}, each([]strip{rows[0], rows[2], rows[3]}, func(s strip) string { return s.Marks[0].X.String() }))
	assert.Contains(t, textOf(t, doc), "throughput fell")
}

func TestTimelinesShowTheLoadsThatMatter(t *testing.T) {
	t.Parallel()
	f := sweep(t)
	f.run.Load(result.Key{Config: "slow", Load: "rate=2", Trial: 1}).Required = true
	f.run.Status = result.Failed
	assert.Equal(t, []string{
		"slow/rate=2: infeasible", "large/rate=8: invalid", "small/rate=2: not sustained", "slow/rate=1: infeasible", "small/rate=4: infeasible",
		"large/rate=4: feasible, too short to tell if sustained",
	}, each(blocksOf(t, f.compose(), "timelines")[1:], func(b block) string { return b.Heading }))
}

func TestQueueSharesTheClockOfTheRequests(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config("c", 1)
	l := f.load(10, 81, func(r *record.Request) { r.TTFT = 1010 }) // each takes 2 s, and the last ends at 10 s
	l.Metrics = &result.Metrics{Samples: 3, Points: []result.Point{
		{At: 0, Waiting: new(9.0)}, {At: 1200, Waiting: new(3.0)}, {At: 3200}, {At: 5200, Waiting: new(4.0)},
	}}
	queue := blocksOf(t, f.compose(), "timelines")[1].Charts[1]
	assert.Equal(t, "At the busiest, about 20 requests were open at the client. Up to 4 were waiting in the server.", queue.Alt)
	waiting := queue.Traces[2]
	assert.Equal(t, []string{"10", "50"}, each(waiting.Marks, func(m mark) string { return m.X.String() }))
	assert.Equal(t, 2, strings.Count(waiting.Path, "M"), "a failed scrape breaks the line")

	l.Concurrency = 20 // a closed loop starts at once
	assert.Equal(t, "12", blocksOf(t, f.compose(), "timelines")[1].Charts[1].Traces[2].Marks[1].X.String())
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
		"rate=1 | chat turn 1 | 2 | 900 | 100/100/100 | 10/10/10 | - | 100%",
		"rate=1 | chat turn 2 | 2 | 900 | 2000/2000/2000 | 10/10/10 | - | 0%",
	}, rowsOf(blocksOf(t, f.compose(), "classes")[0].Table))
}

func TestScalesHoldTheirValues(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		values := each(rapid.SliceOfN(rapid.Float64Range(-4, 7), 1, 12).Draw(t, "powers"), func(p float64) float64 { return math.Pow(10, p) })
		for _, s := range []scale{fitting(values), ladder(values)} {
			for _, v := range values {
				require.True(t, s.at(v) > 0 && s.at(v) < 100, "%v is at %v on %+v", v, s.at(v), s)
			}
			ticks := s.ticks(s.at)
			require.NotEmpty(t, ticks)
			for i := 1; i < len(ticks); i++ {
				require.Greater(t, ticks[i].At-ticks[i-1].At, position(8))
			}
		}
	})
}
