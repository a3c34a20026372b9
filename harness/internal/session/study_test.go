package session_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
)

func (r *rig) search(variables ...string) result.Capacity {
	long(r.T)
	s := r.open(result.CapacitySuite, variables...)
	e := s.Endpoint(s.Settings.Configs[0])
	spec := result.Spec{Probe: true, SLO: s.Settings.SLO, Shape: traffic.Shape{Duration: s.Settings.SearchBudget, Seed: s.Settings.Seed}}
	if s.Settings.IsSet("MIN_RATE") {
		spec.Rate = s.Settings.MinRate
	}
	_, err := e.Search(spec)
	require.NoError(r, err)
	e.Close()
	s.Close(false)
	return r.stored(result.CapacitySuite).Capacity[0]
}

// assertSafe asserts that a search quotes most of a known capacity and no more, and that the top of its bracket is not far below that.
// The capacity is what the server can finish, of which random arrivals can use a little less.
func assertSafe(r *rig, capacity float64, found result.Capacity) {
	r.Helper()
	assert.Greater(r, found.Rate, 0.75*capacity, found.Note)
	assert.LessOrEqual(r, found.Rate, capacity, found.Note)
	assert.Greater(r, found.Upper, 0.9*capacity, found.Note)
}

func TestSearchFindsTheKnownCapacity(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		found := r.search("GPUS=4", "MIN_RATE=25")
		assertSafe(r, 20, found)
		assert.Equal(r, found.Rate/4, found.RatePerGPU)
		assert.Equal(r, result.Failed, found.Required, "64 requests at 25/s would have passed")
	})
}

func TestSearchCountsAConversationAsOneArrival(t *testing.T) {
	long(t)
	inBubble(t, twentyASecond, func(r *rig) {
		assertSafe(r, 10, r.search("TURNS=2", "THINK_TIME=100ms"))
	})
}

func TestSearchFindsTheHighestSpeedOfATrace(t *testing.T) {
	long(t)
	inBubble(t, twentyASecond, func(r *rig) {
		trace := "arrived_at,num_prefill_tokens,num_decode_tokens\n"
		for i := range 400 { // 4 a second
			trace += fmt.Sprintf("%g,64,8\n", float64(i)/4)
		}
		require.NoError(r, os.WriteFile(filepath.Join(r.out, "trace.csv"), []byte(trace), 0o600))
		assert.InEpsilon(r, 5, r.search("TRACE=trace.csv").Speed, 0.05)
	})
}

func TestASearchCutShortByACapIsRedoneOnResume(t *testing.T) {
	long(t)
	inBubble(t, twentyASecond, func(r *rig) {
		assert.True(r, r.search("MAX_TOKENS=5000").Capped)
		bench, err := os.ReadFile(filepath.Join(r.out, result.CapacitySuite, "bench.txt"))
		require.NoError(r, err)
		assert.NotContains(r, string(bench), "BenchmarkCapacity", "a gate would take it for the capacity")
		assertSafe(r, 20, r.search("RESUME=1"))
	})
}

func TestHopelessRatesDoNotSkipABenchmarksLoads(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		s := r.open(result.ServingSuite, "RATES=1,2,3", "REQUESTS=4", "TTFT_SLO=1ns")
		run, err := r.table(s, result.ServingSuite, rateSpecs(s))
		require.NoError(r, err)
		assert.Equal(r, []string{"infeasible", "infeasible", "infeasible"}, verdicts(run))
	})
}

func (r *rig) compare(variables ...string) (result.Gate, error) {
	s := r.open(result.RegressionSuite, append([]string{"RATES=2", "REQUESTS=4"}, variables...)...)
	defer s.Close(false)
	c, err := s.NewComparison(rateSpecs(s))
	if err != nil {
		return result.Gate{}, err
	}
	return c.Run()
}

var slower = sim.Config{TTFT: 190 * ms, TPOT: 33 * ms, Slots: 8}

func TestTwoLiveEndpointsAlternateAndASlowerDecodeIsNamed(t *testing.T) {
	inBubble(t, slower, func(r *rig) {
		r.baseline = r.serve(twentyASecond)
		verdict, err := r.compare("BASELINE_URL=" + baselineURL)
		require.NoError(r, err)
		assert.Equal(r, result.Failed, verdict.Outcome)
		assert.Equal(r, "tpot-p50", verdict.Decider().Metric)
		assert.InDelta(r, 0.1, verdict.Decider().Change, 0.0005)

		order := ""
		for _, l := range r.stored(result.RegressionSuite).Loads[:8] {
			order += l.Config[:1]
		}
		assert.Regexp(r, "^(bddb|dbbd)+$", order)

		own, err := benchfile.Read(filepath.Join(r.out, result.RegressionSuite))
		require.NoError(r, err)
		assert.Len(r, own.Results, 6, "bench.txt holds one side only")
	})
}

func TestAStoredRunIsABaseline(t *testing.T) {
	long(t)
	inBubble(t, twentyASecond, func(r *rig) {
		s := r.open(result.ServingSuite, "RATES=2", "REQUESTS=4")
		var trials []result.Spec
		for range 10 {
			trials = append(trials, rateSpecs(s)...)
		}
		_, err := r.table(s, result.ServingSuite, trials)
		require.NoError(r, err)
		baseline := "BASELINE=" + r.out

		r.out = r.TempDir()
		verdict, err := r.compare(baseline, "LABEL=next")
		require.NoError(r, err)
		assert.Equal(r, result.Passed, verdict.Outcome)

		r.out = r.TempDir()
		_, err = r.compare(baseline, "INPUT_TOKENS=65")
		assert.ErrorContains(r, err, "65 in")
		assert.Len(r, r.records(result.RegressionSuite), 4, "a mismatch costs one trial")

		for tpot, want := range map[time.Duration]result.Kind{33 * ms: result.MayBeRestart, 36 * ms: result.Regressed} {
			r.out, r.server = r.TempDir(), r.serve(sim.Config{TTFT: 190 * ms, TPOT: tpot, Slots: 8})
			verdict, err = r.compare(baseline)
			require.NoError(r, err)
			assert.Equal(r, want, verdict.Why.Kind)
			assert.Equal(r, 10, verdict.Comparisons[0].NewTrials, "no further trial would change that")
		}
	})
}

func TestALiveEndpointWithoutItsInputNamesTheVariable(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		_, err := r.compare()
		assert.ErrorIs(r, err, session.ErrLacksInput)
		assert.ErrorContains(r, err, "SLOBENCH_BASELINE")

		s := r.open(result.ReplaySuite)
		_, refusal := s.Resolve(result.Spec{Shape: traffic.Shape{Speed: 1}})
		assert.ErrorContains(r, refusal, "SLOBENCH_TRACE")
		s.Skip()
		s.Close(false)
		_, err = os.Stat(filepath.Join(r.out, result.ReplaySuite))
		assert.ErrorIs(r, err, os.ErrNotExist, "a skipped suite leaves nothing")
	})
}
