package harness

import (
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/messagetest"
)

func runWith(t *testing.T, environ ...string) *Run {
	t.Helper()
	s, err := session.Open(t.Context(), session.Options{Suite: "mine", Environ: append(environ, "SLOBENCH_DRY_RUN=1"), Dir: t.TempDir()})
	require.NoError(t, err)
	return &Run{session: s}
}

func TestALoadTakesWhatItLeavesOutFromTheSettings(t *testing.T) {
	run := runWith(t, "SLOBENCH_OUTPUT_TOKENS=77", "SLOBENCH_TTFT_SLO=2s", "SLOBENCH_TPOT_SLO=40ms,80ms", "SLOBENCH_DURATION=1m")

	spec, err := run.spec(Load{Rate: 2.4, Workload: Workload{InputTokens: 512}, SLO: SLO{TPOT: 30 * time.Millisecond}}, result.Asserted)
	require.NoError(t, err)
	assert.Equal(t, "rate=2.4", spec.Name)
	assert.Equal(t, []int{512, 77}, []int{spec.Class.Input.Max(), spec.Class.Output.Max()})
	assert.Equal(t, slo.Limits{slo.TTFT: {Base: 2 * time.Second}, slo.TPOT: {Base: 30 * time.Millisecond}}, spec.SLO.Limits)
	assert.Len(t, spec.SLO.AllTiers(), 1)
	assert.Empty(t, spec.SLO.Classes)
	assert.InDelta(t, 0.95, spec.SLO.PassRate, 0)
	assert.Equal(t, time.Minute, spec.Duration)
	assert.True(t, spec.Required)

	spec, err = run.spec(Load{Concurrency: 4, Requests: 10, Optional: true}, result.Asserted)
	require.NoError(t, err)
	assert.Equal(t, 10, spec.Requests)
	assert.Zero(t, spec.Duration, "a count of its own replaces the settings' duration")
	assert.Len(t, spec.SLO.AllTiers(), 2)
	assert.False(t, spec.Required)
}

func TestALoadMayChooseItsRouteModelBatchAndImages(t *testing.T) {
	for want, tc := range map[string]struct {
		variable string
		workload Workload
	}{
		"256 in, batches of 8, embeddings route, model e5": {"SLOBENCH_OUTPUT_TOKENS=7", Workload{API: "embeddings", Model: "e5", BatchSize: 8}},
		"64 in, rerank route":                              {"SLOBENCH_INPUT_TOKENS=64", Workload{API: "rerank"}},
		"256 in, batches of 2, rerank route":               {"SLOBENCH_API=rerank", Workload{BatchSize: 2}},
		"2048 in / 128 out, chat route":                    {"SLOBENCH_API=rerank", Workload{API: "chat"}},
		"2048 in / 7 out, 2 images of 64x48":               {"SLOBENCH_OUTPUT_TOKENS=7", Workload{Images: 2, ImageSize: "64x48"}},
	} {
		spec, err := runWith(t, tc.variable).spec(Load{Rate: 1, Workload: tc.workload}, result.Asserted)
		require.NoError(t, err, want)
		mix, err := workload.NewMix(t.Context(), []workload.Class{*spec.Class}, 1)
		require.NoError(t, err, want)
		assert.Equal(t, want, mix.Traits().Description)
	}
}

func TestLoadsThatMakeNoSenseAreRefused(t *testing.T) {
	run := runWith(t)
	for about, load := range map[string]Load{
		"(no shape) Rate":                  {},
		"(two shapes) Rate … Concurrency":  {Rate: 1, Concurrency: 1},
		"NaN":                              {Rate: math.NaN()},
		"(waves at a rate)":                {Rate: 1, Waves: true},
		"(a trace and a count)":            {Speed: 1, Requests: 5},
		"(a negative limit)":               {Rate: 1, SLO: SLO{TTFT: -time.Second}},
		"(an unmeasured limit)":            {Rate: 1, SLO: SLO{Stall: Unmeasured}},
		"(a batch of completions)":         {Rate: 1, Workload: Workload{BatchSize: 2}},
		"(images) rerank":                  {Rate: 1, Workload: Workload{API: "rerank", Images: 1}},
		"(an unknown route) grpc":          {Rate: 1, Workload: Workload{API: "grpc"}},
		"ImageSize":                        {Rate: 1, Workload: Workload{Images: 1, ImageSize: "big"}},
		"(a size alone) Images":            {Rate: 1, Workload: Workload{ImageSize: "64x64"}},
		"(a count and a duration)":         {Rate: 1, Requests: 1, Duration: time.Second},
		"(two input lengths) InputTokens":  {Rate: 1, Workload: Workload{Input: "uniform:1:2", InputTokens: 1}},
		"(an unknown curve) Output":        {Rate: 1, Workload: Workload{Output: "zipf:1:2"}},
		"(prompts and a length)":           {Rate: 1, Workload: Workload{Prompts: &[]string{"a"}, InputTokens: 5}},
		"(no prompts)":                     {Rate: 1, Workload: Workload{Prompts: &[]string{}}},
		"OutputTokens":                     {Rate: 1, Workload: Workload{Body: `{"max_tokens":3}`}},
		"(a list as the body) JSON":        {Rate: 1, Workload: Workload{Body: "[1]"}},
		`"stream"`:                         {Rate: 1, Workload: Workload{Body: `{"stream":false}`}},
		"(arrivals in a closed loop) Rate": {Concurrency: 1, Arrival: "poisson"},
		"(unknown arrivals) even":          {Rate: 1, Arrival: "random"},
		"(a percentage) 0.95":              {Rate: 1, SLO: SLO{PassRate: 95}},
		"(a prefix as long as the prompt)": {Rate: 1, Workload: Workload{InputTokens: 10, PrefixTokens: 10}},
		"(too few requests) 4 … 8":         {Concurrency: 8, Requests: 4},
		"10000000":                         {Rate: 1, Requests: 20_000_000},
	} {
		_, err := run.spec(load, result.Asserted)
		messagetest.Assert(t, err, about)
	}
}

func TestTheZeroResultDoesNotHold(t *testing.T) {
	assert.False(t, Result{}.Holds())
	golden.Assert(t, Result{}.String()+"\n", "zero-result.txt")
}

// A new entry of slo.Metrics must reach the stored summary and the Go API.
func TestEveryMetricIsWiredIn(t *testing.T) {
	for m, metric := range slo.Metrics {
		assert.NotNil(t, new(result.Summary).Spread(slo.Metric(m)), metric.Name)

		var own SLO
		field := reflect.ValueOf(&own).Elem().FieldByNameFunc(func(name string) bool { return strings.EqualFold(name, metric.Key) })
		require.True(t, field.IsValid(), metric.Name)
		field.SetInt(int64(time.Second))
		got, err := own.over(slo.SLO{})
		require.NoError(t, err)
		assert.Equal(t, slo.SLO{}.Impose(slo.Metric(m), slo.Limit{Base: time.Second}), got, metric.Name)
	}
}

func TestOnlyALengthThatNobodyChoseMayGrow(t *testing.T) {
	grows := func(load Load, use result.Use, variables ...string) bool {
		spec, err := runWith(t, variables...).spec(load, use)
		require.NoError(t, err)
		return spec.Grows()
	}
	assert.True(t, grows(Load{Rate: 1}, result.Asserted))
	assert.False(t, grows(Load{Rate: 1, Requests: 64}, result.Asserted))
	assert.False(t, grows(Load{Rate: 1}, result.Asserted, "SLOBENCH_REQUESTS=64"))
	assert.False(t, grows(Load{Rate: 1}, result.Asserted, "SLOBENCH_DURATION=1m"))
	assert.False(t, grows(Load{Rate: 1}, result.Timed), "a benchmark's trials must stay alike")
	assert.False(t, grows(Load{Rate: 1}, result.Compared))
	assert.False(t, grows(Load{Concurrency: 1}, result.Asserted))
}

func TestOnlyAClosedLoopThatNobodyBoundedWaitsForARareClass(t *testing.T) {
	requests := func(weight string, load Load, use result.Use, variables ...string) int {
		path := filepath.Join(t.TempDir(), "mix.yaml")
		require.NoError(t, os.WriteFile(path, []byte("- {name: common, weight: 99}\n- {name: rare, weight: "+weight+"}\n"), 0o600))
		spec, err := runWith(t, append(variables, "SLOBENCH_WORKLOAD="+path)...).spec(load, use)
		require.NoError(t, err)
		return spec.Requests
	}
	loop := Load{Concurrency: 4}
	assert.Greater(t, requests("1", loop, result.Asserted), 64)
	assert.Equal(t, requests("1", loop, result.Asserted), requests("1", loop, result.Observed))
	assert.Equal(t, 64, requests("99", loop, result.Asserted))
	assert.Equal(t, 64, requests("0.00001", loop, result.Asserted), "no length within the bound would draw it")
	assert.Equal(t, 229, requests("1", loop, result.Timed), "a trial ends with the class's first request")
	assert.Equal(t, 229, requests("1", loop, result.Compared))
	assert.Equal(t, 64, requests("20", loop, result.Compared))
	assert.Equal(t, 64, requests("1", loop, result.Asserted, "SLOBENCH_REQUESTS=64"))
	assert.Equal(t, 64, requests("1", Load{Concurrency: 4, Requests: 64}, result.Asserted))
}
