package harness

import (
	"math"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/session"
)

func runWith(t *testing.T, environ ...string) *Run {
	t.Helper()
	s, err := session.Open(t.Context(), session.Options{Suite: "mine", Environ: append(environ, "SLOBENCH_DRY_RUN=1"), Dir: t.TempDir()})
	require.NoError(t, err)
	return &Run{session: s}
}

func TestALoadTakesWhatItLeavesOutFromTheSettings(t *testing.T) {
	run := runWith(t, "SLOBENCH_OUTPUT_TOKENS=77", "SLOBENCH_TTFT_SLO=2s", "SLOBENCH_TPOT_SLO=40ms,80ms", "SLOBENCH_DURATION=1m")

	spec, err := run.spec(Load{Rate: 2.4, Workload: Workload{InputTokens: 512}, SLO: SLO{TPOT: 30 * time.Millisecond}})
	require.NoError(t, err)
	assert.Equal(t, "rate=2.4", spec.Name)
	assert.Equal(t, []int{512, 77}, []int{spec.Class.Input.Max(), spec.Class.Output.Max()})
	assert.Equal(t, "TTFT ≤ 2s, TPOT ≤ 30 ms for 95% of requests", spec.SLO.String())
	assert.Equal(t, time.Minute, spec.Duration)
	assert.True(t, spec.Required)

	spec, err = run.spec(Load{Concurrency: 4, Requests: 10, Optional: true})
	require.NoError(t, err)
	assert.Equal(t, 10, spec.Requests)
	assert.Zero(t, spec.Duration, "a count of its own replaces the settings' duration")
	assert.Len(t, spec.SLO.TPOT, 2)
	assert.False(t, spec.Required)
}

func TestLoadsThatMakeNoSenseAreRefused(t *testing.T) {
	run := runWith(t)
	for says, load := range map[string]Load{
		"exactly one of":     {},
		"set exactly one":    {Rate: 1, Concurrency: 1},
		"NaN is no rate":     {Rate: math.NaN()},
		"waves need":         {Rate: 1, Waves: true},
		"brings its own":     {Speed: 1, Requests: 5},
		"is negative":        {Rate: 1, SLO: SLO{TTFT: -time.Second}},
		"such as 0.95":       {Rate: 1, SLO: SLO{PassRate: 95}},
		"leaves nothing":     {Rate: 1, Workload: Workload{InputTokens: 10, PrefixTokens: 10}},
		"cannot fill":        {Concurrency: 8, Requests: 4},
		"limit of 10000000 ": {Rate: 1, Requests: 20_000_000},
	} {
		_, err := run.spec(load)
		assert.ErrorContains(t, err, says)
	}
}

func TestTheZeroResultDoesNotHold(t *testing.T) {
	assert.False(t, Result{}.Holds())
	assert.Equal(t, "no load was measured", Result{}.String())
}
