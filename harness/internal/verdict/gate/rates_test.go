package gate

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	bf "github.com/slobench/slobench/harness/internal/result/benchfile"
)

const simulations = 1000

// A world draws trials of 12 metrics, each with independent normal noise. All
// have the 5% threshold, which is the hardest case for a false alarm.
type world struct {
	noise     float64 // between trials, as a fraction
	restart   float64 // between runs, shared by a run's trials and metrics
	one, all  float64 // how much worse NEW is in its first metric, and in every metric
	baselines int     // stored runs of 10 trials; 0 for a second live side
	sequence  bool
}

func (w world) trial(rng *rand.Rand, side Side, level float64) bf.File {
	var f bf.File
	for _, name := range []string{"A", "B", "C", "D"} {
		r := bf.Result{Name: name}
		for i, unit := range []string{bf.TPOTP50, bf.TTFTP50, bf.OutputRate} {
			worse := level
			if side == New {
				worse += w.all
				if name == "A" && i == 0 {
					worse += w.one
				}
			}
			if unit == bf.OutputRate {
				worse = -worse
			}
			r.Values = append(r.Values, bf.Value{Value: (1 + worse) * (1 + w.noise*rng.NormFloat64()), Unit: unit})
		}
		f.Results = append(f.Results, r)
	}
	return f
}

func (w world) run(rng *rand.Rand, side Side) (f bf.File) {
	level := w.restart * rng.NormFloat64()
	for range 10 {
		f.Results = append(f.Results, w.trial(rng, side, level).Results...)
	}
	return f
}

// rates returns the percentage of each outcome.
func (w world) rates(t *testing.T) map[result.Status]float64 {
	rng := rand.New(rand.NewPCG(1, 2))
	counts, trials := map[result.Status]float64{}, 0.0
	for range simulations {
		var base []bf.File
		for range w.baselines {
			base = append(base, w.run(rng, Base))
		}
		var v result.Gate
		var err error
		if w.sequence {
			v, _, err = sequence(t.Context(), SequenceOptions{Stored: base}, func(side Side, _ int) bf.File { return w.trial(rng, side, 0) })
		} else {
			v, err = Compare(base, w.run(rng, New), Options{})
		}
		require.NoError(t, err)
		require.Len(t, v.Comparisons, 12)
		counts[v.Outcome]++
		trials += float64(v.Comparisons[0].NewTrials)
	}
	for outcome := range counts {
		counts[outcome] /= simulations / 100
	}
	t.Logf("passed %.1f%%, failed %.1f%%, undecided %.1f%%, %.1f trials", counts[result.Passed], counts[result.Failed], counts[result.Undecided], trials/simulations)
	return counts
}

// TestErrorRates measures the table in docs/gating.md.
func TestErrorRates(t *testing.T) {
	t.Parallel()
	type most = map[result.Status]float64
	for _, tc := range []struct {
		name  string
		world world
		most  most
	}{
		{"fixed, unchanged", world{noise: .03, baselines: 1}, most{result.Failed: 1, result.Undecided: 5}},
		{"fixed, one 10% worse", world{noise: .03, one: .1, baselines: 1}, most{result.Passed: 1, result.Undecided: 4}},
		{"fixed, all 10% better", world{noise: .03, all: -.1, baselines: 1}, most{result.Failed: 0, result.Undecided: 0}},
		{"fixed, noisy", world{noise: .05, baselines: 1}, most{result.Failed: 2.5}},
		{"sequence, unchanged", world{noise: .03, sequence: true}, most{result.Failed: 1, result.Undecided: 1}},
		{"sequence, one 10% worse", world{noise: .03, one: .1, sequence: true}, most{result.Passed: 1, result.Undecided: 4}},
		{"sequence, noisy", world{noise: .05, sequence: true}, most{result.Failed: 2.5, result.Undecided: 10}},
		{"sequence, noisy, one 10% worse", world{noise: .05, one: .1, sequence: true}, most{result.Passed: 2.5}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			rates := tc.world.rates(t)
			for outcome, most := range tc.most {
				assert.LessOrEqual(t, rates[outcome], most, outcome)
			}
		})
	}
	t.Run("pooling tempers restarts", func(t *testing.T) {
		t.Parallel()
		one := world{noise: .03, restart: .02, baselines: 1}.rates(t)
		five := world{noise: .03, restart: .02, baselines: 5}.rates(t)
		assert.Less(t, five[result.Failed], one[result.Failed])
	})
}
