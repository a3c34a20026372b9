// These simulations share nothing between goroutines, and the race detector makes them ten times slower.

//go:build !race

package capacity_test

import (
	"cmp"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
	"github.com/slobench/slobench/internal/study"
)

// A model is a server of the study, with what is promised of it.
type model struct {
	server
	about float64 // its capacity, for the bisection to start from
	// The least median quote as a share of the capacity, with the default budget and with 30 minutes; 0 if nothing is promised.
	quote, longQuote float64
	slow             bool // a default search may end undecided
}

func models() []model {
	wide := batch.Limits{MaxSeqs: 256, MaxBatchedTokens: 8192}
	quick := func(name, input, output string, ttft, tpot time.Duration) server {
		return server{
			name: name, step: 8 * ms, prefill: 30 * µs, decode: 120 * µs, Limits: wide, input: input, output: output, ttft: ttft, tpot: tpot,
		}
	}
	filling := quick("a KV cache that fills", "lognormal:1000:500", "lognormal:300:150", time.Second, 40*ms)
	filling.KVTokens = 40_000
	return []model{
		{server: quick("long prompts", "2048", "128", 1256*ms, 40*ms), about: 8.6, quote: 0.8, longQuote: 0.9},
		{server: server{
			name: "16 sequences", step: 12 * ms, prefill: 40 * µs, decode: 200 * µs, Limits: batch.Limits{MaxSeqs: 16, MaxBatchedTokens: 2048},
			input: "lognormal:500:300", output: "lognormal:200:120", ttft: 500 * ms, tpot: 40 * ms,
		}, about: 3.4, quote: 0.8, longQuote: 0.9},
		{server: quick("varied lengths", "lognormal:1000:800", "lognormal:200:160", 500*ms, 30*ms), about: 11.7, quote: 0.8, longQuote: 0.9},
		{server: server{
			name: "a slow GPU", step: 22 * ms, prefill: 120 * µs, decode: 300 * µs, Limits: batch.Limits{MaxSeqs: 64, MaxBatchedTokens: 8192},
			input: "2048", output: "128", ttft: 1256 * ms, tpot: 40 * ms,
		}, about: 0.86, longQuote: 0.75, slow: true},
		{server: server{
			name: "two slots", step: 15 * ms, Limits: batch.Limits{MaxSeqs: 2, MaxBatchedTokens: 8192},
			input: "100", output: "100", ttft: time.Second, tpot: 40 * ms,
		}, about: 0.52, longQuote: 0.75, slow: true},
		{server: quick("heavy tails", "lognormal:1000:2000:1:32000", "lognormal:150:300:2:4000", time.Second, 40*ms), about: 13},
		{server: filling, about: 5.9},
	}
}

// longRun holds the rates at which 95%, 93% and 90% of an endless plain draw meet the SLO.
type longRun struct{ capacity, safe, poor float64 }

func TestStudyARateHoldsInTheLongRun(t *testing.T) {
	t.Parallel()
	for _, m := range models()[:study.Size(2, len(models()))] {
		t.Run(m.name, func(t *testing.T) {
			t.Parallel()
			requests, seeds := study.Size(8000, 60_000), study.Size(5, 100)
			truth := longRun{m.rateAt(0.95, m.about, requests), m.rateAt(0.93, m.about, requests), m.rateAt(0.9, m.about, requests)}
			require.InEpsilon(t, m.about, truth.capacity, 0.08)
			t.Logf("%s: 95%% meet the SLO at %.3g/s, 93%% at %.3g/s and 90%% at %.3g/s", m.name, truth.capacity, truth.safe, truth.poor)

			m.studySearch(t, truth, 5*time.Minute, m.quote, seeds)
			m.studySweep(t, truth, seeds)
			if study.Size(false, true) {
				m.studySearch(t, truth, 30*time.Minute, m.longQuote, seeds)
				t.Logf("%s: plain draws of a fixed length need %.0f s for the same errors", m.name, m.plainSeconds(truth, seeds))
			}
		})
	}
}

func (m model) studySearch(t *testing.T, truth longRun, budget time.Duration, least float64, seeds int) {
	t.Helper()
	var quotes, uppers, times []float64
	unsafe, undecided, covered := 0, 0, 0
	for seed := range uint64(seeds) {
		got := find(t, capacity.Options{Budget: budget}, m.runner(seed))
		upper := cmp.Or(got.Upper, math.Inf(1))
		quotes, uppers = append(quotes, got.Rate/truth.capacity), append(uppers, upper/truth.capacity)
		times = append(times, got.Elapsed.Seconds())
		unsafe += lo.Ternary(got.Rate > truth.safe, 1, 0)
		undecided += lo.Ternary(got.Rate == 0, 1, 0)
		covered += lo.Ternary(got.Rate <= truth.capacity && truth.capacity <= upper, 1, 0)
	}
	t.Logf("%s, %v: %d unsafe, %d undecided and %d covered, %d of them with no upper end; the median is %.0f%% to %.0f%% in %.0f s",
		m.name, budget, unsafe, undecided, covered, lo.Count(uppers, math.Inf(1)), 100*median(quotes), 100*median(uppers), median(times))
	assert.LessOrEqual(t, unsafe+lo.Ternary(m.slow, 0, undecided), (seeds+19)/20)
	assert.GreaterOrEqual(t, covered, seeds*9/10)
	assert.GreaterOrEqual(t, median(quotes), least)
}

// ample is a share of the capacity that a sweep should pass.
const ample = 0.7

func (m model) studySweep(t *testing.T, truth longRun, seeds int) {
	t.Helper()
	passed := func(rate float64) (n int) {
		var times []float64
		failed := 0
		for seed := range uint64(seeds) {
			verdict, took := m.required(rate, seed)
			n, times = n+lo.Ternary(verdict == result.Feasible, 1, 0), append(times, took.Seconds())
			failed += lo.Ternary(verdict == result.Infeasible || verdict == result.Unsustained, 1, 0)
		}
		t.Logf("%s, required %.3g/s: %d passed and %d failed, in a mean of %.0f s", m.name, rate, n, failed, lo.Mean(times))
		return n
	}
	assert.LessOrEqual(t, passed(truth.poor), seeds/20)
	if n := passed(ample * truth.capacity); m.quote > 0 {
		assert.GreaterOrEqual(t, n, seeds-seeds/20)
	}
}

// plainSeconds returns how long a plain draw must last, with a lead-in, for the share that meets the SLO to err no more than a sweep may.
func (m model) plainSeconds(truth longRun, seeds int) float64 {
	lead := int(math.Ceil(3 * truth.capacity * m.idle().Seconds()))
	rarely := func(rate float64, requests int, passes bool) bool {
		wrong := 0
		for seed := 0; seed < seeds && wrong <= seeds/20; seed++ {
			wrong += lo.Ternary(m.passes(rate, requests, lead, uint64(seed)) >= passRate == passes, 1, 0)
		}
		return wrong <= seeds/20
	}
	requests := 64
	for !rarely(truth.poor, requests, true) || !rarely(ample*truth.capacity, requests, false) {
		requests += requests / 3
	}
	return float64(requests+2*lead) / (ample * truth.capacity)
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[(len(sorted)-1)/2]
}
