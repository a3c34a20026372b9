package session_test

import (
	"encoding/json"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/sim"
)

// borderline fails one request in twenty, so no length of load shows whether it holds.
var borderline = fixed(sim.Fault{Kind: sim.FaultHTTP500, Every: 20})

func TestAServerThatDiesAfterTheRequestsThatCountFails(t *testing.T) {
	inBubble(t, eightSlots, func(r *rig) {
		healthy := r.mustSweep("RATES=10", terse)
		require.Equal(r, result.Passed, healthy.Status)
		require.Greater(r, len(r.served()), healthy.Loads[0].Counted.To)

		dying := eightSlots
		dying.Faults = []sim.Fault{{Kind: sim.FaultDie, After: len(r.server.Log()) - 1}}
		r.out, r.server = r.TempDir(), r.serve(dying)
		run, err := r.sweep("RATES=10", terse)
		require.Error(r, err)
		assert.Equal(r, result.Failed, run.Status)
		assert.Equal(r, result.ServerFailed, run.Problems[0].Kind)
	})
}

func TestGrowthStaysWithinTheCapsAndLeavesRoomForRequiredLoads(t *testing.T) {
	const limit, tokens = 2 * time.Minute, 60_000
	for name, variable := range map[string]string{"time": "MAX_DURATION=2m", "tokens": "MAX_TOKENS=60000", "deadline": "SEED=1"} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, borderline, func(r *rig) {
				start := time.Now()
				if name == "deadline" {
					r.deadline = start.Add(limit)
				}
				run := r.mustSweep("RATES=5,6,7", "MIN_RATE=7", terse, variable)
				require.Len(r, run.Loads, 3)
				for _, l := range run.Loads {
					assert.Equal(r, result.Unproven, l.Verdict(), l.Name)
				}
				assert.Greater(r, run.Loads[0].Summary.Requests, 128)
				assert.Equal(r, result.Undecided, run.Status)
				if name == "tokens" {
					assert.LessOrEqual(r, tokensSent(r), tokens)
				} else {
					assert.Less(r, time.Since(start), limit)
				}
			})
		})
	}
}

func TestALoadThatGrewIsJudgedAlikeFromItsRecords(t *testing.T) {
	inBubble(t, eightSlots, func(r *rig) {
		run := r.mustSweep("RATES=5,18,21,40", "SEARCH_BUDGET=1m", terse)
		source, err := result.Open(filepath.Join(r.out, result.SweepSuite))
		require.NoError(r, err)
		again, err := verdict.Again(source, verdict.Change{NewTTFT: true}) // no request has a limit of its own, so that only forces a tally
		require.NoError(r, err)
		assert.Equal(r, verdicts(run), verdicts(again.Run))
		for i, l := range run.Loads {
			require.Positive(r, l.Counted.From)
			assert.JSONEq(r, r.json(l.Summary), r.json(again.Run.Loads[i].Summary), l.Name)
		}
	})
}

// json returns a summary as it is stored, without its sentences.
func (r *rig) json(s *result.Summary) string {
	bare := *s
	bare.Findings = plain.Each(s.Findings, func(f result.Finding) result.Finding {
		f.Text = ""
		return f
	})
	data, err := json.Marshal(bare)
	require.NoError(r, err)
	return string(data)
}

func TestResumingSendsAnUndecidedLoadAgain(t *testing.T) {
	inBubble(t, borderline, func(r *rig) {
		variables := []string{"RATES=5,6", terse, "SEARCH_BUDGET=20s"}
		run := r.mustSweep(variables...)
		require.Equal(r, []result.Verdict{result.Unproven, result.Unproven}, []result.Verdict{run.Loads[0].Verdict(), run.Loads[1].Verdict()})

		r.server = r.serve(fixed())
		run = r.mustSweep(append(variables, "RESUME=1")...)
		assert.Equal(r, result.Passed, run.Status)
		assert.Equal(r, []string{"feasible", "feasible"}, verdicts(run))
	})
}

func TestResumingWithMoreTimeRepeatsASearchThatHadNoAnswer(t *testing.T) {
	inBubble(t, eightSlots, func(r *rig) {
		require.Zero(r, r.search(terse, "SEARCH_BUDGET=2s").Rate)
		sent := len(r.served())
		assert.Zero(r, r.search(terse, "RESUME=1", "SEARCH_BUDGET=2s").Rate)
		assert.Len(r, r.served(), sent, "the same budget would find no more")

		found := r.search(terse, "RESUME=1", "SEARCH_BUDGET=1m")
		assert.Positive(r, found.Rate)
		sent = len(r.served())
		assert.Equal(r, found.Rate, r.search(terse, "RESUME=1", "SEARCH_BUDGET=3m").Rate)
		assert.Len(r, r.served(), sent, "an answer is kept")
	})
}

func TestARunThatBeganWithEvenArrivalsResumesWithThem(t *testing.T) {
	inBubble(t, eightSlots, func(r *rig) {
		run := r.mustSweep("RATES=2,4", "REQUESTS=10", "MAX_TOKENS=1000", "ARRIVAL=even")
		require.Equal(r, []string{"feasible", "skipped"}, verdicts(run))
		stored := r.file(result.SweepSuite, result.RunFile)
		asDefault := regexp.MustCompile(`"(SLOBENCH_)?ARRIVAL",\s*`).ReplaceAllString(stored, "")
		require.NotEqual(r, stored, asDefault)
		r.write(filepath.Join(result.SweepSuite, result.RunFile), asDefault)

		run = r.mustSweep("RATES=2,4", "REQUESTS=10", "MAX_TOKENS=9000", "RESUME=1")
		require.Equal(r, []string{"feasible", "feasible"}, verdicts(run))
		for _, rec := range r.records(result.SweepSuite)[10:] {
			assert.InDelta(r, 250*rec.Index, float64(rec.Due), 1e-6)
		}
	})
}
