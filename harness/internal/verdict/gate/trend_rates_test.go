// These simulations share nothing between goroutines, and the race detector makes them ten times slower.

//go:build !race

package gate

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
)

const monthNights, monthMetrics, monthsTried = 30, 12, 1000

// month returns series with 2% noise between runs and 3% between trials, and every threshold at 5%. The first is scaled by shape.
func month(rng *rand.Rand, trials int, shape func(night int) float64) (all []*series) {
	values := make([]float64, trials)
	var v runSample
	v.values, v.starts = map[string][]float64{bf.TPOTP50: values}, map[string][]int{bf.TPOTP50: make([]int, trials)}
	for metric := range monthMetrics {
		c := newSeries("S", bf.OwnUnit(bf.TPOTP50), bf.Thresholds{Entries: []bf.Threshold{{Metric: bf.EveryOther, Amount: 5}}})
		for night := range monthNights {
			level := 0.02 * (1 + 0.02*rng.NormFloat64())
			if metric == 0 {
				level *= shape(night)
			}
			for i := range values {
				values[i] = level * (1 + 0.03*rng.NormFloat64())
			}
			v.run, v.count = night, trials
			c.add(&v)
		}
		all = append(all, c)
	}
	return all
}

// outcomeAfter judges the first nights of a month.
func outcomeAfter(all []*series, nights int) (outcome result.Outcome, first *series) {
	var begun []*series
	for _, c := range all {
		part := *c
		part.Points = slices.Clone(c.Points[:nights])
		begun = append(begun, &part)
	}
	judgeAll(begun)
	for _, outcome = range []result.Outcome{result.Failed, result.Undecided, result.Passed} {
		if slices.ContainsFunc(begun, func(c *series) bool { return c.Outcome == outcome }) {
			break
		}
	}
	return outcome, begun[0]
}

func TestStudyTrendErrorRates(t *testing.T) {
	steady := func(int, int) float64 { return 1 }
	scaled := func(by float64, when func(night, at int) bool) func(int, int) float64 {
		return func(night, at int) float64 {
			if when(night, at) {
				return by
			}
			return 1
		}
	}
	from := func(night, at int) bool { return night >= at }
	for i, tc := range []struct {
		name                                 string
		trials, nights                       int
		shape                                func(night, at int) float64
		mostFailed, leastFailed, leastPlaced float64
		leastPassed, mostPassed              float64
	}{
		{name: "steady", trials: 5, shape: steady, mostFailed: 2, leastPassed: 95, mostPassed: 100},
		{name: "steady", trials: 1, shape: steady, mostFailed: 2, leastPassed: 85, mostPassed: 100},
		{name: "15% step", trials: 5, shape: scaled(1.15, from), leastFailed: 95, mostFailed: 100, leastPlaced: 95, mostPassed: 1},
		{name: "15% step", trials: 1, shape: scaled(1.15, from), leastFailed: 85, mostFailed: 100, leastPlaced: 85, mostPassed: 10},
		{name: "15% step at 6 of 10", trials: 5, nights: 10, shape: scaled(1.15, func(night, _ int) bool { return night >= 5 }),
			leastFailed: 25, mostFailed: 100, mostPassed: 5},
		{name: "15% for five nights", trials: 5, shape: scaled(1.15, func(night, _ int) bool { return night/5 == 3 }), mostFailed: 2,
			leastPassed: 95, mostPassed: 100},
		{name: "30% in one night", trials: 5, shape: scaled(1.3, func(night, at int) bool { return night == at }), mostFailed: 2,
			leastPassed: 95, mostPassed: 100},
		{name: "15% in the last night", trials: 5, shape: scaled(1.15, func(night, _ int) bool { return night == monthNights-1 }),
			mostFailed: 2, mostPassed: 10},
		{name: "15% creep", trials: 5, shape: func(night, _ int) float64 { return 1 + 0.15*float64(night)/(monthNights-1) }, leastFailed: 95,
			mostFailed: 100, mostPassed: 5},
		{name: "50% from the second night", trials: 5, shape: scaled(1.5, func(night, _ int) bool { return night > 0 }), mostFailed: 100},
	} {
		rng, counts, placed := rand.New(rand.NewPCG(13, uint64(i))), map[result.Outcome]float64{}, 0.0
		for range monthsTried {
			at := shortestLevel + rng.IntN(monthNights-2*shortestLevel+1)
			outcome, first := outcomeAfter(month(rng, tc.trials, func(night int) float64 { return tc.shape(night, at) }),
				cmp.Or(tc.nights, monthNights))
			counts[outcome]++
			if first.Outcome == result.Failed && max(first.since-at, at-first.since) <= 1 {
				placed++
			}
		}
		percent := func(n float64) float64 { return 100 * n / monthsTried }
		passed, failed := percent(counts[result.Passed]), percent(counts[result.Failed])
		name := fmt.Sprintf("%s, %d trials", tc.name, tc.trials)
		t.Logf("%-32s passed %5.1f%%  failed %5.1f%%  undecided %5.1f%%", name, passed, failed, percent(counts[result.Undecided]))
		if tc.leastPlaced > 0 {
			t.Logf("%-32s failed, and placed within one night, %.1f%%", "", percent(placed))
		}
		assert.True(t, tc.leastFailed <= failed && failed <= tc.mostFailed, "%s: %v%% failed", name, failed)
		assert.True(t, tc.leastPassed <= passed && passed <= tc.mostPassed, "%s: %v%% passed", name, passed)
		assert.GreaterOrEqual(t, percent(placed), tc.leastPlaced, name)
	}
}

func TestStudyTrendErrorRatesOfRareFailures(t *testing.T) {
	for i, requests := range []float64{64, 320, 5000} {
		draw, outcomes := distuv.Binomial{N: requests, P: 0.001, Src: rand.NewPCG(13, uint64(200+i))}, map[result.Outcome]float64{}
		for range monthsTried {
			c := newSeries("S", bf.OwnUnit(bf.Failures), bf.Thresholds{})
			for night := range monthNights {
				v, failed := runSample{run: night}, draw.Rand()
				v.count, v.values = 1, map[string][]float64{bf.Failures: {failed}, bf.Replies: {requests - failed}}
				c.add(&v)
			}
			judgeAll([]*series{c})
			outcomes[c.Outcome] += 100.0 / monthsTried
		}
		t.Logf("one in a thousand of %4v requests a night: passed %5.1f%%  failed %5.1f%%  undecided %5.1f%%", requests,
			outcomes[result.Passed], outcomes[result.Failed], outcomes[result.Undecided])
		assert.LessOrEqual(t, outcomes[result.Failed], 0.5)
		assert.GreaterOrEqual(t, outcomes[result.Passed], 98.0)
	}
}

func TestStudyTrendErrorRatesWhenRunEveryNight(t *testing.T) {
	rng, alarmed, undecided := rand.New(rand.NewPCG(13, 100)), 0.0, 0.0
	for range monthsTried {
		all, outcomes := month(rng, 5, func(int) float64 { return 1 }), map[result.Outcome]float64{}
		for nights := FewestRuns; nights <= monthNights; nights++ {
			outcome, _ := outcomeAfter(all, nights)
			outcomes[outcome]++
		}
		alarmed, undecided = alarmed+min(1, outcomes[result.Failed]), undecided+outcomes[result.Undecided]
	}
	t.Logf("an alarm on some night in %.1f%% of steady months; undecided on %.2f nights a month", 100*alarmed/monthsTried,
		undecided/monthsTried)
	assert.LessOrEqual(t, alarmed/monthsTried, 0.02)
}
