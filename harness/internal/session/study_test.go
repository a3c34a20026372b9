package session_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/benchfile"
	"github.com/slobench/slobench/harness/internal/gate"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/study"
	"github.com/slobench/slobench/harness/sim"
)

func (r *rig) search(variables ...string) store.Capacity {
	s := r.open(session.Capacity, variables...)
	e := s.Endpoint(s.Settings.Configs[0])
	_, err := e.Search()
	require.NoError(r, err)
	e.Close()
	s.Close(false)
	return r.stored(session.Capacity).Capacity[0]
}

func TestSearchFindsTheKnownCapacity(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		found := r.search("GPUS=4", "MIN_RATE=25")
		assert.InEpsilon(r, 20, found.Rate, 0.05)
		assert.Equal(r, found.Rate/4, found.RatePerGPU)
		assert.Equal(r, study.Fail, found.Required, "64 requests at 25/s would have passed")
	})
}

func TestSearchCountsAConversationAsOneArrival(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		assert.InEpsilon(r, 10, r.search("TURNS=2", "THINK_TIME=100ms").Rate, 0.05)
	})
}

func TestSearchFindsTheHighestSpeedOfATrace(t *testing.T) {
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
	inBubble(t, twentyASecond, func(r *rig) {
		assert.True(r, r.search("MAX_TOKENS=5000").Capped)
		bench, err := os.ReadFile(filepath.Join(r.out, session.Capacity, "bench.txt"))
		require.NoError(r, err)
		assert.NotContains(r, string(bench), "BenchmarkCapacity", "a gate would take it for the capacity")
		assert.InEpsilon(r, 20, r.search("RESUME=1").Rate, 0.05)
	})
}

func TestHopelessRatesDoNotSkipABenchmarksLoads(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		s := r.open(session.Serving, "RATES=1,2,3", "REQUESTS=4", "TTFT_SLO=1ns")
		run, err := r.table(s, session.Serving, rateSpecs(s))
		require.NoError(r, err)
		assert.Equal(r, []string{"infeasible", "infeasible", "infeasible"}, verdicts(run))
	})
}

func (r *rig) compare(variables ...string) (gate.Verdict, error) {
	s := r.open(session.Regression, append([]string{"RATES=2", "REQUESTS=4"}, variables...)...)
	defer s.Close(false)
	c, err := s.NewComparison()
	if err != nil {
		return gate.Verdict{}, err
	}
	return c.Run(rateSpecs(s))
}

var slower = sim.Config{TTFT: 190 * ms, TPOT: 33 * ms, Slots: 8}

func TestTwoLiveEndpointsAlternateAndASlowerDecodeIsNamed(t *testing.T) {
	inBubble(t, slower, func(r *rig) {
		r.baseline = r.serve(twentyASecond)
		verdict, err := r.compare("BASELINE_URL=" + baselineURL)
		require.NoError(r, err)
		assert.Equal(r, gate.Failed, verdict.Outcome)
		assert.Contains(r, verdict.Reason, "tpot-p50")
		assert.Contains(r, verdict.Reason, "10.0% worse")

		order := ""
		for _, l := range r.stored(session.Regression).Loads[:8] {
			order += l.Config[:1]
		}
		assert.Equal(r, "bddbbddb", order)

		own, err := benchfile.Read(filepath.Join(r.out, session.Regression))
		require.NoError(r, err)
		assert.Len(r, own.Results, 10, "bench.txt holds one side only")
	})
}

func TestAStoredRunIsABaseline(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		s := r.open(session.Serving, "RATES=2", "REQUESTS=4")
		var trials []store.Spec
		for range 10 {
			trials = append(trials, rateSpecs(s)...)
		}
		_, err := r.table(s, session.Serving, trials)
		require.NoError(r, err)
		baseline := "BASELINE=" + r.out

		r.out = r.TempDir()
		verdict, err := r.compare(baseline, "LABEL=next")
		require.NoError(r, err)
		assert.Equal(r, gate.Passed, verdict.Outcome)

		r.out = r.TempDir()
		_, err = r.compare(baseline, "INPUT_TOKENS=65")
		assert.ErrorContains(r, err, "65 in")
		assert.Len(r, r.records(session.Regression), 4, "a mismatch costs one trial")

		r.out, r.server = r.TempDir(), r.serve(slower)
		verdict, err = r.compare(baseline)
		require.NoError(r, err)
		assert.Equal(r, gate.Failed, verdict.Outcome)
	})
}

func TestALiveEndpointWithoutItsInputNamesTheVariable(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		_, err := r.compare()
		assert.ErrorIs(r, err, session.ErrLacksInput)
		assert.ErrorContains(r, err, "SLOBENCH_BASELINE")

		s := r.open(session.Replay)
		assert.ErrorContains(r, s.Check(store.Spec{Speed: 1}), "SLOBENCH_TRACE")
		s.Skip()
		s.Close(false)
		_, err = os.Stat(filepath.Join(r.out, session.Replay))
		assert.ErrorIs(r, err, os.ErrNotExist, "a skipped suite leaves nothing")
	})
}
