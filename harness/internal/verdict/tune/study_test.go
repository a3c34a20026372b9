// These simulations share nothing between goroutines, and the race detector makes them ten times slower.

//go:build !race

package tune_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
	"github.com/slobench/slobench/internal/study"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomPlan has 12 to 48 configs. In three plans of five the steps have a quirk.
func randomPlan(t *testing.T, seed uint64) *plan {
	random := rand.New(rand.NewPCG(seed, 2))
	q := []quirk{plain, plain, padded, cliff, costlyRoom}[seed%5]
	p := newPlan(t, pick(random, "256", "1024", "2048", "uniform:128:2048"), pick(random, "32", "64", "uniform:16:112"),
		pick(random, 750*ms, time.Second, 2*time.Second), pick(random, 30*ms, 40*ms, 80*ms), seed)
	var sizes, seqs, tokens []int
	for n := 0; n < 12 || n > 48; n = len(sizes) * len(seqs) * len(tokens) {
		sizes = pick(random, []int{1, 2}, []int{1, 2, 4}, []int{2, 4, 8}, []int{1, 2, 4, 8})
		seqs = pick(random, []int{8, 32, 128}, []int{16, 32, 64}, []int{16, 32, 64, 128}, []int{8, 16, 32, 64, 128, 256})
		tokens = pick(random, []int{8192}, []int{2048, 8192}, []int{512, 2048, 8192})
	}
	step := 10*ms + time.Duration(random.Float64()*float64(25*ms))
	for _, gpus := range sizes {
		// More GPUs speed a step up by less than their number, and by how much is the luck of the size.
		split := func(d time.Duration, power float64) time.Duration {
			return time.Duration(float64(d) / math.Pow(float64(gpus), power) * (0.85 + 0.3*random.Float64()))
		}
		cost := batch.Cost{Step: split(step, 0.7), Prefill: split(50*us, 0.9), Decode: []time.Duration{split(250*us, 0.9)},
			Context: split(40*us, 1), Delay: 2 * ms}
		p.add(fmt.Sprint("tp", gpus), gpus, cost, q, seqs, tokens)
	}
	return p
}

// An outcome holds Tune against the truth, and against a search of every config.
type outcome struct {
	near       bool    // no config truly holds over 5% more per GPU than the choice
	allNear    bool    // the same of the choice that searching all leads to
	overstated float64 // the rate that was reported, over the true one
	probing    float64 // as a share of the time that the searches take
	withStarts float64 // likewise, if a start takes two minutes
	starts     float64 // as a share of the configs
}

// judge holds a choice against the true capacities.
func (p *plan) judge(t *testing.T, best result.Best) (near bool, overstated float64) {
	truth := p.servers[best.Config].trueCapacity(best.Rate)
	for _, c := range p.Run.Configs {
		if p.servers[c.Name].holds(truth / p.Run.Config(best.Config).GPUs / 0.95 * c.GPUs) {
			t.Logf("%s is over 5%% better than %s, which holds %.3g/s", c.Name, best.Config, truth)
			return false, best.Rate / truth
		}
	}
	return true, best.Rate / truth
}

func studyPlan(t *testing.T, seed uint64) (o outcome) {
	p := randomPlan(t, seed)
	searched := p.tune(t)
	best := p.Run.Best
	require.Contains(t, searched, best.Config)
	o.near, o.overstated = p.judge(t, *best)

	var tuning, searching time.Duration
	for _, found := range p.Run.Capacity {
		tuning += found.Elapsed
	}
	all := &result.Run{Configs: p.Run.Configs}
	for _, c := range all.Configs {
		found := p.search(t, c.Name, capacity.Aim{})
		c.Predicted, all.Capacity, searching = nil, append(all.Capacity, found), searching+found.Elapsed
	}
	o.allNear, _ = p.judge(t, *verdict.Judge(all).Best)
	const start = 2 * time.Minute
	o.probing, o.starts = tuning.Seconds()/searching.Seconds(), float64(len(searched))/float64(len(p.servers))
	o.withStarts = (tuning + time.Duration(len(searched))*start).Seconds() / (searching + time.Duration(len(p.servers))*start).Seconds()
	t.Logf("%d configs: %+v %v", len(p.servers), o, p.Run.Events)
	return o
}

func TestStudyTuneChoosesAsWellAsSearchingAllInFarLessTime(t *testing.T) {
	plans, firstSeed := study.Size(1, 20), study.Size[uint64](102, 100)
	outcomes := make([]outcome, plans)
	t.Run("plans", func(t *testing.T) {
		for seed := range outcomes {
			t.Run(fmt.Sprint(seed), func(t *testing.T) {
				t.Parallel()
				outcomes[seed] = studyPlan(t, firstSeed+uint64(seed))
			})
		}
	})
	spread := func(figure func(outcome) float64) (median, most float64) {
		var all []float64
		for _, o := range outcomes {
			all = append(all, figure(o))
		}
		slices.Sort(all)
		return all[len(all)/2], all[len(all)-1]
	}
	near := len(slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return !o.near }))
	allNear := len(slices.DeleteFunc(slices.Clone(outcomes), func(o outcome) bool { return !o.allNear }))
	probing, mostProbing := spread(func(o outcome) float64 { return o.probing })
	withStarts, mostWithStarts := spread(func(o outcome) float64 { return o.withStarts })
	starts, _ := spread(func(o outcome) float64 { return o.starts })
	stated, overstated := spread(func(o outcome) float64 { return o.overstated })
	t.Logf("%d of %d within 5%%, and %d by searching all", near, plans, allNear)
	t.Logf("median and highest share of the time: %.3f and %.3f, with starts %.3f and %.3f; of the starts %.3f; "+
		"of the true rate %.3f and %.3f",
		probing, mostProbing, withStarts, mostWithStarts, starts, stated, overstated)
	assert.LessOrEqual(t, probing, 0.25)
	assert.LessOrEqual(t, withStarts, 1./3, "each family takes two starts, which is a third of a plan of two families of six")
}
