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

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
	"github.com/slobench/slobench/internal/study"
)

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomPlan has 12 to 24 configs. In three plans of five the steps have a quirk.
func randomPlan(t *testing.T, seed uint64) *plan {
	random := rand.New(rand.NewPCG(seed, 2))
	q := []quirk{plain, plain, padded, cliff, costlyRoom}[seed%5]
	p := newPlan(t, pick(random, "256", "1024", "2048", "uniform:128:2048"), pick(random, "32", "64", "uniform:16:112"),
		pick(random, 750*ms, time.Second, 2*time.Second), pick(random, 30*ms, 40*ms, 80*ms), seed)
	var sizes, seqs, tokens []int
	for n := 0; n < 12 || n > 24; n = len(sizes) * len(seqs) * len(tokens) {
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
	tuned, all choice
	probing    float64 // as a share of the time that searching all takes
	withStarts float64 // likewise, if a start takes two minutes
}

// A choice is an answer, held against the true capacities.
type choice struct {
	held   float64 // the chosen config's true capacity per GPU, as a share of the highest
	quoted float64 // the rate that was reported, as a share of that config's true one
	named  bool    // each config that truly holds over 5% more per GPU is a contender
}

// judge takes from truths the capacities that it needs, and adds those that are missing.
func (p *plan) judge(best result.Best, truths map[string]float64) choice {
	perGPU := func(name string, near float64) float64 {
		if truths[name] == 0 {
			truths[name] = p.servers[name].trueCapacity(near)
		}
		return truths[name] / p.Run.Config(name).GPUs
	}
	chosen := perGPU(best.Config, best.Rate)
	most, c := chosen, choice{quoted: best.RatePerGPU / chosen, named: true}
	for _, rival := range p.Run.Configs {
		if s := p.servers[rival.Name]; s.holds(1.05 * chosen * rival.GPUs) {
			c.named = c.named && slices.Contains(best.Contenders, rival.Name)
			if s.holds(1.02 * most * rival.GPUs) {
				most = perGPU(rival.Name, most*rival.GPUs)
			}
		}
	}
	c.held = chosen / most
	return c
}

// cheapPlan stands in for the random ones in the short version of the study, since each of those takes half a minute to simulate.
func cheapPlan(t *testing.T, seed uint64) *plan {
	p := newPlan(t, "256", "8", time.Second, 80*ms, seed)
	p.add("tp1", 1, cost(4), plain, []int{2, 16, 32, 64}, budget)
	p.add("tp4", 4, cost(3), plain, []int{2, 16, 32, 64}, budget)
	return p
}

func studyPlan(t *testing.T, p *plan) (o outcome) {
	searched, truths := p.tune(t), map[string]float64{}
	require.Contains(t, searched, p.Run.Best.Config)
	o.tuned = p.judge(*p.Run.Best, truths)

	var tuning, searching time.Duration
	for _, found := range p.Run.Capacity {
		tuning += found.Elapsed
	}
	all := &result.Run{Configs: p.Run.Configs}
	for _, c := range all.Configs {
		found := p.search(t, c.Name, capacity.Aim{})
		c.Predicted, all.Capacity, searching = nil, append(all.Capacity, found), searching+found.Elapsed
	}
	o.all = p.judge(*verdict.Judge(all).Best, truths)
	const start = 2 * time.Minute
	o.probing = tuning.Seconds() / searching.Seconds()
	o.withStarts = (tuning + time.Duration(len(searched))*start).Seconds() / (searching + time.Duration(len(p.servers))*start).Seconds()
	t.Logf("%d of %d configs: %+.3v; %d poor models", len(searched), len(p.servers), o, len(p.Run.Events))
	return o
}

func TestStudyTuneChoosesAsWellAsSearchingAllInFarLessTime(t *testing.T) {
	outcomes := make([]outcome, study.Size(1, 7))
	t.Run("plans", func(t *testing.T) {
		for i := range outcomes {
			t.Run(fmt.Sprint(i), func(t *testing.T) {
				t.Parallel()
				outcomes[i] = studyPlan(t, study.Size(cheapPlan, randomPlan)(t, 100+uint64(i)))
			})
		}
	})
	spread := func(name string, figure func(outcome) float64) (median, most float64) {
		all := lo.Map(outcomes, func(o outcome, _ int) float64 { return figure(o) })
		slices.Sort(all)
		median, most = (all[(len(all)-1)/2]+all[len(all)/2])/2, all[len(all)-1]
		t.Logf("%s: from %.3f to %.3f, and %.3f in the median", name, all[0], most, median)
		return median, most
	}
	typical, _ := spread("Tune's choice, of the best", func(o outcome) float64 { return o.tuned.held })
	spread("the choice of searching all, of the best", func(o outcome) float64 { return o.all.held })
	_, quoted := spread("Tune's rate, of the true one", func(o outcome) float64 { return o.tuned.quoted })
	spread("the rate of searching all, of the true one", func(o outcome) float64 { return o.all.quoted })
	_, probing := spread("share of the time", func(o outcome) float64 { return o.probing })
	_, withStarts := spread("share of the time, with starts", func(o outcome) float64 { return o.withStarts })
	assert.GreaterOrEqual(t, typical, 0.95)
	assert.GreaterOrEqual(t, lo.MeanBy(outcomes, func(o outcome) float64 { return o.tuned.held - o.all.held }), -0.02)
	assert.True(t, lo.EveryBy(outcomes, func(o outcome) bool { return o.tuned.named }))
	assert.LessOrEqual(t, quoted, 1.03)
	// A family that comes near the best so far takes a whole search, so the share is highest where families have few configs.
	assert.LessOrEqual(t, probing, 0.5)
	assert.LessOrEqual(t, withStarts, 2./3)
}
