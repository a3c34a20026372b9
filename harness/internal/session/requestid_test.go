package session_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
)

// joined requires that each sent request of a run has its own entry in the server's log, and returns all its records.
func (r *rig) joined(suite string) (records []record.Request) {
	received := map[string]sim.Entry{}
	for _, e := range r.server.Log() {
		if _, twice := received[e.RequestID]; twice {
			require.Regexp(r, "^probe-", e.RequestID, "the server got it twice")
		}
		received[e.RequestID] = e
	}
	for rec, err := range result.Records(filepath.Join(r.out, suite)) {
		require.NoError(r, err)
		records = append(records, *rec)
		if rec.Status == record.Abandoned {
			assert.Empty(r, rec.RequestID)
			continue
		}
		entry, found := received[rec.RequestID]
		require.True(r, found, "%q was not received, or is stored twice", rec.RequestID)
		delete(received, rec.RequestID)
		assert.Equal(r, entry.Fault == "", rec.OK(), rec.RequestID)
		if rec.OK() {
			assert.Equal(r, []int{entry.PromptTokens, entry.OutputTokens}, []int{rec.InputTokens, rec.OutputTokens}, rec.RequestID)
		}
	}
	return records
}

func TestRequestIDsJoinTheServersLogAcrossWarmUpTurnsTrialsAndResuming(t *testing.T) {
	config := twentyASecond
	config.Faults = []sim.Fault{{Kind: sim.FaultHTTP500, Every: 7, After: 10}}
	inBubble(t, config, func(r *rig) {
		variables := []string{"RATES=1,2", "REQUESTS=8", "WARMUP=2", "TURNS=2", "PASS_RATE=0.1", "INPUT_TOKENS=uniform:20:900"}
		twoTrials := func(variables ...string) (*result.Run, error) {
			s := r.open(result.SweepSuite, variables...)
			return r.table(s, result.SweepSuite, append(rateSpecs(s), rateSpecs(s)...))
		}
		var cancel func()
		r.ctx, cancel = context.WithTimeout(r.Context(), 12*time.Second)
		defer cancel()
		_, err := twoTrials(variables...)
		r.requireStopped(err, result.RunInterrupted)
		r.ctx = r.Context()
		_, err = twoTrials(append(variables, "RESUME=1")...)
		require.NoError(r, err)

		statuses := map[record.Status]int{}
		for _, rec := range r.joined(result.SweepSuite) {
			statuses[rec.Status]++
		}
		assert.Positive(r, statuses[record.Abandoned])
		assert.Equal(r, 4*(2+8*2), statuses[record.OK]+statuses[record.HTTPError]+statuses[record.Abandoned])
	})
}

func TestEachAttemptHasItsOwnRequestID(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 100 * ms, Faults: []sim.Fault{{Kind: sim.FaultHTTP429, Every: 3, After: 4}}}, func(r *rig) {
		s := r.open(result.ServerTimingsSuite)
		_, err := r.table(s, result.ServerTimingsSuite, []result.Spec{
			{Name: "one", Shape: traffic.Shape{Concurrency: 1, Requests: 9}, SLO: s.Settings.SLO},
		})
		require.NoError(r, err)
		retried := 0
		for _, rec := range r.joined(result.ServerTimingsSuite) {
			if rec.Retried {
				retried++
				assert.Regexp(r, `-1\.retry1$`, rec.RequestID)
			}
		}
		assert.Positive(r, retried)
	})
}
