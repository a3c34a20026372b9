package harness

import (
	"math"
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
	assert.Equal(t, "TTFT ≤ 2s, TPOT ≤ 30 ms for 95% of requests", spec.SLO.String())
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
	for says, load := range map[string]Load{
		"exactly one of":                  {},
		"set exactly one":                 {Rate: 1, Concurrency: 1},
		"NaN is not a valid rate":         {Rate: math.NaN()},
		"waves need":                      {Rate: 1, Waves: true},
		"brings its own":                  {Speed: 1, Requests: 5},
		"is negative":                     {Rate: 1, SLO: SLO{TTFT: -time.Second}},
		"was not measured":                {Rate: 1, SLO: SLO{Stall: Unmeasured}},
		"a batch size needs":              {Rate: 1, Workload: Workload{BatchSize: 2}},
		"takes no images":                 {Rate: 1, Workload: Workload{API: "rerank", Images: 1}},
		"is not one of":                   {Rate: 1, Workload: Workload{API: "grpc"}},
		"ImageSize: want":                 {Rate: 1, Workload: Workload{Images: 1, ImageSize: "big"}},
		"a number of Images":              {Rate: 1, Workload: Workload{ImageSize: "64x64"}},
		"not both":                        {Rate: 1, Requests: 1, Duration: time.Second},
		"InputTokens, not":                {Rate: 1, Workload: Workload{Input: "uniform:1:2", InputTokens: 1}},
		"Output: want a":                  {Rate: 1, Workload: Workload{Output: "zipf:1:2"}},
		"only one of":                     {Rate: 1, Workload: Workload{Prompts: &[]string{"a"}, InputTokens: 5}},
		"none of them blank":              {Rate: 1, Workload: Workload{Prompts: &[]string{}}},
		"set OutputTokens":                {Rate: 1, Workload: Workload{Body: `{"max_tokens":3}`}},
		"not a JSON object":               {Rate: 1, Workload: Workload{Body: "[1]"}},
		`"stream"`:                        {Rate: 1, Workload: Workload{Body: `{"stream":false}`}},
		"needs a Rate":                    {Concurrency: 1, Arrival: "poisson"},
		"want even":                       {Rate: 1, Arrival: "random"},
		"such as 0.95":                    {Rate: 1, SLO: SLO{PassRate: 95}},
		"must be shorter than the prompt": {Rate: 1, Workload: Workload{InputTokens: 10, PrefixTokens: 10}},
		"cannot fill":                     {Concurrency: 8, Requests: 4},
		"at most 10000000":                {Rate: 1, Requests: 20_000_000},
	} {
		_, err := run.spec(load, result.Asserted)
		assert.ErrorContains(t, err, says)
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
		return spec.MayGrow
	}
	assert.True(t, grows(Load{Rate: 1}, result.Asserted))
	assert.False(t, grows(Load{Rate: 1, Requests: 64}, result.Asserted))
	assert.False(t, grows(Load{Rate: 1}, result.Asserted, "SLOBENCH_REQUESTS=64"))
	assert.False(t, grows(Load{Rate: 1}, result.Asserted, "SLOBENCH_DURATION=1m"))
	assert.False(t, grows(Load{Rate: 1}, result.Timed), "a benchmark's trials must stay alike")
}
