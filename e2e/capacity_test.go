package e2e_test

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/livetest"
)

// searches runs j, whose server computes on this machine. If that is busy, the server has no steady speed, and the search is
// rightly undecided. Either way it must have sent rates, and its exit status must say whether one held.
func (j *job) searches(suite string) storedRun {
	j.t.Helper()
	_ = j.Run() // its status is checked below
	run, status := j.run(suite), 0
	if run.Best.RatePerGPU == 0 {
		status = 3
		require.Len(j.t, run.Problems, 1, j.text())
		assert.Contains(j.t, []string{"search_undecided", "no_config_shown"}, run.Problems[0].Kind)
	}
	require.Equal(j.t, status, j.ProcessState.ExitCode(), j.text())
	served := func(r storedRequest) bool { return strings.Contains(r.Load, "/rate=") && r.Status == "ok" }
	assert.True(j.t, slices.ContainsFunc(j.requests(suite), served), j.text())
	return run
}

// longRunPassRate returns the share of Poisson arrivals that wait no longer than limit for one of some slots, each taken for a fixed time.
func longRunPassRate(rate float64, slots int, taken, limit time.Duration) float64 {
	const arrivals = 1_000_000
	random, free := rand.New(rand.NewPCG(1, 1)), make([]float64, slots)
	now, passed := 0.0, 0.0
	for i := range arrivals {
		now += random.ExpFloat64() / rate
		admitted := max(now, free[i%slots])
		free[i%slots] = admitted + taken.Seconds()
		if admitted-now <= limit.Seconds() {
			passed++
		}
	}
	return passed / arrivals
}

// The simulator keeps its timetable on any machine. Its slots serve 80 requests a second, and hold the SLO up to about 77.
func TestLiveCapacityOnRealSockets(t *testing.T) {
	livetest.Program(t, "go") // it needs no other program, but it runs in real time
	const slots, ttft, tpot, limit = 8, 70 * time.Millisecond, 10 * time.Millisecond, 500 * time.Millisecond
	server := simulator(t, sim.Config{Slots: slots, TTFT: ttft, TPOT: tpot})
	j := slobench(t, with(loose, "SLOBENCH_URL="+server.URL, "SLOBENCH_INPUT_TOKENS=32", "SLOBENCH_OUTPUT_TOKENS=4",
		"SLOBENCH_TTFT_SLO="+limit.String(), "SLOBENCH_SEARCH_BUDGET=30s"), "run", "Capacity").exits(0)
	found := j.run("capacity").Capacity[0]
	t.Log(j.text())

	passRate := func(rate float64) float64 { return longRunPassRate(rate, slots, ttft+3*tpot, limit-ttft) }
	assert.Equal(t, found.Lower, found.Rate)
	assert.GreaterOrEqual(t, passRate(found.Rate), 0.95, "the rate that is quoted holds")
	assert.Less(t, passRate(cmp.Or(found.Upper, math.Inf(1))), 0.95, "the top of the bracket, which may be open, does not")
}
