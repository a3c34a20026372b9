// These simulations share nothing between goroutines, and the race detector makes them ten times slower.

//go:build !race

package gate

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/internal/study"
)

var simulations = study.Size(100, 1000)

// A world draws trials of 12 metrics, each with normal noise of its own. All
// have the 5% threshold. Both make it the hardest case for a false alarm.
type world struct {
	design   result.Design
	stored   int     // runs of 10 trials in the baseline
	launched bool    // the new side of stored runs is restarted
	noise    float64 // between trials, as a fraction
	restart  float64 // between starts
	drift    float64 // how far the machine's speed swings in all, slowly
	one, all float64 // how much worse NEW is in its first metric, and in every metric
	// failing is the share of the baseline's requests that fail, and failingNew that of NEW's.
	failing, failingNew float64
}

// server makes a file one of slobench's own.
var server = []bf.Pair{{Key: bf.KeyEndpoint, Value: "live"}}

// failures draws those of a trial of 64 requests.
func (w world) failures(rng *rand.Rand, side Side) []bf.Value {
	share := map[Side]float64{Base: w.failing, New: w.failingNew}[side]
	failed := 0.0
	for i := 0; i < 64 && share > 0; i++ {
		if rng.Float64() < share {
			failed++
		}
	}
	return []bf.Value{{Value: failed, Unit: bf.Failures}, {Value: 64 - failed, Unit: bf.Replies}}
}

// A process is one start of a server: how lucky it is in each metric.
type process [4][3]float64

func (w world) start(rng *rand.Rand, side Side) (p process) {
	for i := range p {
		for j := range p[i] {
			p[i][j] = 1 + w.restart*rng.NormFloat64()
			if side == New {
				p[i][j] *= 1 + w.all
			}
		}
	}
	if side == New {
		p[0][0] *= 1 + w.one
	}
	return p
}

func (w world) trial(rng *rand.Rand, side Side, p process, machine float64) (f bf.File) {
	f.Config = server
	for i, name := range []string{"A", "B", "C", "D"} {
		r := bf.Result{Name: name, Values: w.failures(rng, side)}
		for j, unit := range []string{bf.TPOTP50, bf.TTFTP50, bf.OutputRate} {
			value := machine * p[i][j] * (1 + w.noise*rng.NormFloat64())
			if unit == bf.OutputRate {
				value = 1 / value
			}
			r.Values = append(r.Values, bf.Value{Value: value, Unit: unit})
		}
		f.Results = append(f.Results, r)
	}
	return f
}

func (w world) run(rng *rand.Rand, side Side) (f bf.File) {
	p := w.start(rng, side)
	f.Config = server
	for range 10 {
		f.Results = append(f.Results, w.trial(rng, side, p, 1).Results...)
	}
	return f
}

// gate makes one comparison, with the trials and starts that the settings default to.
func (w world) gate(rng *rand.Rand) (result.Gate, error) {
	plan, trials, sides := Plan{Design: w.design, First: 3, Most: 15}, 4, []Side{Base, New}
	for range w.stored {
		plan.Stored, sides = append(plan.Stored, w.run(rng, Base)), []Side{New}
	}
	switch {
	case w.stored > 0 && !w.launched:
		return Compare(plan.Stored, w.run(rng, New), Options{})
	case w.design == result.LivePair:
		plan.First, plan.Most, trials = 6, 30, 1
	}
	phase := 2 * math.Pi * rng.Float64()
	return plan.Run(func(_ int, add func(Side, bf.File) error) error {
		processes := map[Side]process{Base: w.start(rng, Base), New: w.start(rng, New)}
		for range trials {
			phase += 2 * math.Pi / 24
			for _, side := range sides {
				if err := add(side, w.trial(rng, side, processes[side], 1+w.drift/2*math.Sin(phase))); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// rates returns the percentage of each outcome, and of the comparisons that went past their first three samples.
func (w world) rates(t *testing.T) (outcomes map[result.Outcome]float64, late float64) {
	rng := rand.New(rand.NewPCG(1, 2))
	outcomes, samples := map[result.Outcome]float64{}, 0
	for range simulations {
		v, err := w.gate(rng)
		require.NoError(t, err)
		v.Comparisons = slices.DeleteFunc(v.Comparisons, func(c result.Comparison) bool { return c.Unit == bf.Failures })
		require.Len(t, v.Comparisons, 12)
		require.Equal(t, w.design, v.Design)
		n := v.Comparisons[0].NewStarts
		if n == 0 {
			n = v.Comparisons[0].NewTrials
		}
		outcomes[v.Outcome]++
		if n > 3 {
			late++
		}
		samples += n
	}
	for outcome := range outcomes {
		outcomes[outcome] /= float64(simulations) / 100
	}
	late /= float64(simulations) / 100
	t.Logf("%s: passed %.1f%%, failed %.1f%%, undecided %.1f%%; %.1f new samples, and more than three in %.1f%%",
		t.Name(), outcomes[result.Passed], outcomes[result.Failed], outcomes[result.Undecided], float64(samples)/float64(simulations), late)
	return outcomes, late
}

// TestStudyGateErrorRates measures the table in docs/statistics.md.
func TestStudyGateErrorRates(t *testing.T) {
	t.Parallel()
	type most = map[result.Outcome]float64
	inTurn := world{design: result.InTurn, noise: .03, restart: .02}
	sideBySide := world{design: result.SideBySide, noise: .03, restart: .02, drift: .2}
	livePair := world{design: result.LivePair, noise: .03, drift: .2}
	tenRuns := world{design: result.StoredRuns, stored: 10, noise: .03, restart: .02}
	fiveStarts := world{design: result.StoredRuns, stored: 5, launched: true, noise: .03, restart: .02}
	oneRun := world{design: result.OneRun, stored: 1, noise: .03}
	worse := func(w world, one, all float64) world { w.one, w.all = one, all; return w }
	noisy := func(w world, noise, restart float64) world { w.noise, w.restart = noise, restart; return w }
	flaky := func(w world, base, next float64) world { w.failing, w.failingNew = base, next; return w }
	for _, tc := range []struct {
		name        string
		world       world
		most        most
		leastFailed float64
	}{
		{"in turn, unchanged", inTurn, most{result.Failed: 1, result.Undecided: 10}, 0},
		{"in turn, one 10% worse", worse(inTurn, .1, 0), nil, 95},
		{"in turn, 20% between starts", noisy(inTurn, .03, .2), most{result.Failed: 1}, 0},
		{"side by side, unchanged", sideBySide, most{result.Failed: 1, result.Undecided: 10}, 0},
		{"side by side, one 10% worse", worse(sideBySide, .1, 0), nil, 95},
		{"live pair, unchanged", livePair, most{result.Failed: 1, result.Undecided: 1}, 0},
		{"live pair, one 10% worse", worse(livePair, .1, 0), most{result.Passed: 1}, 95},
		{"live pair, noisy", noisy(livePair, .05, 0), most{result.Failed: 1, result.Undecided: 10}, 0},
		{"live pair, noisy, one 10% worse", worse(noisy(livePair, .05, 0), .1, 0), most{result.Passed: 2.5}, 0},
		{"five starts, unchanged", fiveStarts, most{result.Failed: 1}, 0},
		{"five starts, one 10% worse", worse(fiveStarts, .1, 0), most{result.Passed: 2.5}, 0},
		{"ten runs, unchanged", tenRuns, most{result.Failed: 2}, 0},
		{"ten runs, one 10% worse", worse(tenRuns, .1, 0), most{result.Passed: 2.5}, 0},
		{"one run, unchanged", oneRun, most{result.Failed: 1, result.Undecided: 5}, 0},
		{"one run, one 10% worse", worse(oneRun, .1, 0), most{result.Passed: 1}, 0},
		{"one run, all 10% better", worse(oneRun, 0, -.1), most{result.Failed: 0, result.Undecided: 0}, 0},
		{"one run, noisy", noisy(oneRun, .05, 0), most{result.Failed: 2.5}, 0},
		{"one run and restarts, unchanged", noisy(oneRun, .03, .02), most{result.Failed: 3}, 0},
		{"one run and restarts, one 10% worse", worse(noisy(oneRun, .03, .02), .1, 0), most{result.Passed: 5}, 0},
		{"one run and restarts, one 30% worse", worse(noisy(oneRun, .03, .02), .3, 0), nil, 99},
		{"one run and larger restarts, unchanged", noisy(oneRun, .03, .03), most{result.Failed: 3}, 0},
		{"in turn, 0.1% fail on both sides", flaky(inTurn, .001, .001), most{result.Failed: 1, result.Undecided: 1}, 0},
		{"in turn, 2% fail on both sides", flaky(inTurn, .02, .02), most{result.Failed: 1, result.Undecided: 5}, 0},
		{"in turn, 1% begin to fail", flaky(inTurn, 0, .01), most{result.Passed: 1}, 95},
		{"live pair, 0.1% fail on both sides", flaky(livePair, .001, .001), most{result.Failed: 1, result.Undecided: 1}, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			rates, _ := tc.world.rates(t)
			for outcome, most := range tc.most {
				assert.LessOrEqual(t, rates[outcome], most, outcome)
			}
			assert.GreaterOrEqual(t, rates[result.Failed], tc.leastFailed)
		})
	}
	for name, tc := range map[string]struct {
		world    world
		mostLate float64
	}{"in turn, one 30% worse": {worse(inTurn, .3, 0), 10}, "in turn, all 30% worse": {worse(inTurn, 0, .3), 0}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rates, late := tc.world.rates(t)
			assert.Equal(t, 100.0, rates[result.Failed])
			assert.LessOrEqual(t, late, tc.mostLate)
		})
	}
}
