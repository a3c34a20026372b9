package session_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
)

// causesOf returns the causes of a metric, which must have failed.
func (r *rig) causesOf(run *result.Run, metric string) []result.Finding {
	r.Helper()
	for _, c := range run.Gate.Comparisons {
		if c.Metric == metric {
			require.Equal(r, result.Failed, c.Outcome, metric)
			return run.Gate.CausesOf(c)
		}
	}
	require.Fail(r, "no such metric", metric)
	return nil
}

func TestAGateSaysWhy(t *testing.T) {
	type kinds = []result.Kind
	const prefill = 100 * time.Microsecond
	alone, crowd := traffic.Shape{Concurrency: 1, Requests: 4}, traffic.Shape{Concurrency: 8, Requests: 16}
	prefixes := []string{"INPUT_TOKENS=256", "PREFIX_TOKENS=128"}
	for name, tc := range map[string]struct {
		base, next sim.Config
		shape      traffic.Shape
		variables  []string
		want       map[string]kinds
		was, now   float64 // of the likeliest cause of each metric
	}{
		"the cache is off": {
			base: sim.Config{PrefillTime: prefill}, next: sim.Config{PrefillTime: prefill, NoPrefixCache: true}, shape: alone, variables: prefixes,
			want: map[string]kinds{
				"ttft-p50": {result.FewerCacheHits, result.LongerPrefill}, "throughput": {result.FewerCacheHits, result.LongerPrefill},
			},
			was: 0.5, now: 0,
		},
		"only replies tell of the cache": {
			base: sim.Config{PrefillTime: prefill}, next: sim.Config{PrefillTime: prefill, NoPrefixCache: true}, shape: alone,
			variables: append(prefixes, "METRICS=0"), want: map[string]kinds{"ttft-p50": {result.FewerCacheHits}}, was: 0.5, now: 0,
		},
		"a quarter of the slots": {
			base: sim.Config{TTFT: 50 * ms, TPOT: 10 * ms, Slots: 8}, next: sim.Config{TTFT: 50 * ms, TPOT: 10 * ms, Slots: 2}, shape: crowd,
			want: map[string]kinds{
				"ttft-p50": {result.SmallerBatch, result.LongerQueue}, "throughput": {result.SmallerBatch, result.LongerQueue},
			},
			was: 8, now: 2,
		},
		"a larger batch": {
			base: sim.Config{DecodeTime: ms, MaxSeqs: 2}, next: sim.Config{DecodeTime: ms, MaxSeqs: 8}, shape: crowd,
			want: map[string]kinds{"tpot-p50": {result.LargerBatch}}, was: 2, now: 8,
		},
		"slower prefill": {
			base: sim.Config{TTFT: 50 * ms, TPOT: 10 * ms}, next: sim.Config{TTFT: 90 * ms, TPOT: 10 * ms}, shape: crowd,
			want: map[string]kinds{"ttft-p50": {result.LongerPrefill}, "throughput": {result.LongerPrefill}}, was: 50, now: 90,
		},
		"slower decode lengthens the queue": {
			base: sim.Config{TTFT: 50 * ms, TPOT: 10 * ms, Slots: 2}, next: sim.Config{TTFT: 50 * ms, TPOT: 20 * ms, Slots: 2}, shape: crowd,
			want: map[string]kinds{"ttft-p50": {result.LongerDecode, result.LongerQueue}}, was: 70, now: 140,
		},
		"slower steps are no cause of themselves": {
			base: sim.Config{StepTime: 10 * ms}, next: sim.Config{StepTime: 15 * ms}, shape: crowd,
			want: map[string]kinds{"tpot-p50": {result.Unexplained}},
		},
		"lost hits that cost no time explain nothing": {
			base: sim.Config{TTFT: 50 * ms, TPOT: 10 * ms}, next: sim.Config{TTFT: 50 * ms, TPOT: 20 * ms, NoPrefixCache: true}, shape: crowd,
			variables: prefixes, want: map[string]kinds{"tpot-p50": {result.Unexplained}},
		},
		"no metrics": {
			base: sim.Config{TTFT: 50 * ms, TPOT: 10 * ms}, next: sim.Config{TTFT: 90 * ms, TPOT: 10 * ms}, shape: alone,
			variables: []string{"METRICS=0"}, want: map[string]kinds{"ttft-p50": {result.NoServerFigures}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, tc.next, func(r *rig) {
				r.baseline = r.serve(tc.base)
				run := r.gate(tc.shape, append([]string{"BASELINE_URL=" + baselineURL, "OUTPUT_CHECK=0"}, tc.variables...)...)
				for metric, want := range tc.want {
					causes := r.causesOf(run, metric)
					require.Equal(r, want, plain.Each(causes, func(f result.Finding) result.Kind { return f.Kind }), metric)
					assert.InDeltaSlice(r, []float64{tc.was, tc.now}, []float64{causes[0].Against, causes[0].Value}, tc.was/20, metric)
				}
				assert.Empty(r, run.Gate.Changed, "an address is no change")
			})
		})
	}
}

func TestALaunchedGateNamesItsBuildsAndThePreemptions(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		plan := r.plan("name: old, baseline: true, sim: {context: 256}", "name: new, sim: {context: 256, kv_tokens: 512}")
		run := r.gate(traffic.Shape{Concurrency: 8, Requests: 8}, plan, "OUTPUT_TOKENS=64", "OUTPUT_CHECK=0", "LABEL=pr-7", "TRIALS=3")
		assert.Equal(r, result.Build{Config: "old", Runtime: run.Config("old").Runtime, Launched: true}, run.Gate.Baseline)
		assert.Equal(r, result.Build{Config: "new", Runtime: "pr-7", Launched: true}, run.Gate.Candidate)
		assert.Equal(r, []result.Finding{{Kind: result.SettingAdded, Name: "kv_tokens", Now: "512"}}, run.Gate.Changed)
		likeliest := r.causesOf(run, "throughput")[0]
		assert.Equal(r, result.MorePreemptions, likeliest.Kind)
		assert.Zero(r, likeliest.Against)
		assert.GreaterOrEqual(r, likeliest.Value, 50.0)
	})
}

func TestAStoredBaselineExplainsAsFarAsItsFilesGo(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		shape, common := traffic.Shape{Concurrency: 1, Requests: 4}, []string{"INPUT_TOKENS=256", "PREFIX_TOKENS=128", "OUTPUT_CHECK=0"}
		const cached = "sim: {prefill_time: 100us}"
		r.gate(shape, append(common, r.plan("name: v0, baseline: true, "+cached, "name: v1, "+cached), "TRIALS=3", "LABEL=one")...)
		stored := filepath.Join(r.out, result.RegressionSuite)
		against := func(baseline string) *result.Run {
			r.out = r.TempDir()
			plan := r.plan("name: v2, sim: {prefill_time: 100us, no_prefix_cache: true}")
			return r.gate(shape, append(common, plan, "BASELINE="+baseline, "TRIALS=3", "LABEL=two")...)
		}

		run := against(stored)
		assert.Equal(r, result.Build{Config: "v1", Runtime: "one", Source: stored, Launched: true}, run.Gate.Baseline)
		assert.Equal(r, []result.Finding{{Kind: result.SettingAdded, Name: "no_prefix_cache", Now: "true"}}, run.Gate.Changed)
		likeliest := r.causesOf(run, "ttft-p50")[0]
		assert.Equal(r, []any{result.FewerCacheHits, 0.5, 0.0}, []any{likeliest.Kind, likeliest.Against, likeliest.Value})

		require.NoError(r, os.Remove(filepath.Join(stored, result.RunFile)))
		run = against(stored)
		assert.Equal(r, []result.Finding{{Kind: result.VersionChanged, Was: "one", Now: "two"}}, run.Gate.Changed)
		assert.Equal(r, result.NoServerFigures, r.causesOf(run, "ttft-p50")[0].Kind)
	})
}
