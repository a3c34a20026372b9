package session_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

// twentyASecond has 8 slots and takes 0.4 s for a reply of 8 tokens.
var twentyASecond = sim.Config{TTFT: 190 * ms, TPOT: 30 * ms, Slots: 8}

func TestRecordsAgreeExactlyWithTheServersLog(t *testing.T) {
	inBubble(t, sim.Config{MaxSeqs: 8, MaxBatchedTokens: 1024}, func(r *rig) {
		_, err := r.sweep("RATES=60", "REQUESTS=64", "INPUT_TOKENS=uniform:100:3000", "OUTPUT_TOKENS=uniform:20:200")
		require.NoError(r, err)
		records, log := r.records(result.SweepSuite), r.served()
		require.Len(r, records, 64)
		require.Len(r, log, 64)
		distinct := map[record.Millis]bool{}
		for _, rec := range records {
			entry := log[slices.IndexFunc(log, func(e sim.Entry) bool { return strings.HasSuffix(e.RequestID, fmt.Sprintf("-%d-1", rec.Index)) })]
			assert.Equal(r, entry.TTFT(), rec.TTFT.Duration())
			assert.InDelta(r, entry.TPOT(), rec.TPOT.Duration(), 1, "to the nanosecond, but for rounding")
			assert.Equal(r, []int{entry.PromptTokens, entry.OutputTokens}, []int{rec.InputTokens, rec.OutputTokens})
			assert.Equal(r, []int{rec.AskedInput, rec.AskedOutput}, []int{rec.InputTokens, rec.OutputTokens})
			distinct[rec.TPOT] = true
		}
		assert.Greater(r, len(distinct), 50, "the load must bend the latencies")
	})
}

func TestASweepMarksWhatIsNotSustainedAndStopsWhenHopeless(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		run, err := r.sweep("RATES=10,26,200,400,800", "GPUS=2", "ARRIVAL=even", "REQUESTS=64")
		require.NoError(r, err)
		assert.Equal(r, []string{"feasible", "not sustained", "infeasible", "infeasible", "skipped"}, verdicts(run))
		assert.Equal(r, result.Queueing, run.Loads[2].Diagnosis.Cause)
		assert.True(r, run.Simulated)

		log := r.served()
		for i := 64; i < len(log); i += 64 {
			assert.False(r, log[i].Arrived.Before(log[i-1].LastToken), "a load began before the last had drained")
		}
		for _, entry := range log {
			assert.Zero(r, entry.CachedTokens)
		}

		ranking, err := surface.Read(r.out)
		require.NoError(r, err)
		best := ranking.Ranking.Standings[slo.Tier(40*ms)][0]
		assert.Equal(r, 13.0, *best.RatePerGPU)
		assert.True(r, best.NotSustained)
		assert.Equal(r, 5.0, run.Best.RatePerGPU, "26/s was not held")
	})
}

func TestTheScheduleHashIsThatOfTheReference(t *testing.T) {
	inBubble(t, sim.Config{TTFT: ms}, func(r *rig) {
		run, err := r.sweep("RATES=0.1", "ARRIVAL=even", "REQUESTS=64", "INPUT_TOKENS=2048", "OUTPUT_TOKENS=128", "METRICS=0")
		require.NoError(r, err)
		assert.Equal(r, "37e166453683700c9df7abffa278431119205a29c83e92211ffa69d90e1dca0e", run.Loads[0].ScheduleHash)
	})
}

func TestAQueueInTheClientIsReportedAndNotCalledSustained(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 500 * ms}, func(r *rig) {
		run, err := r.sweep("RATES=10", "MAX_IN_FLIGHT=1", "REQUESTS=64", "TTFT_SLO=1m", "ARRIVAL=even")
		require.NoError(r, err)
		s := run.Loads[0].Summary
		assert.Equal(r, result.FellBehind, s.Sustained)
		assert.Equal(r, record.Millis(63*400), s.Wait.Max)
		assert.Equal(r, record.Millis(500), s.TTFT.Max)
		assert.Contains(r, r.unwrapped(), wording.Clause(r.found(s.Findings, result.Waited)))
	})
}

func TestAQuarterFailingInEachWayIsReportedExactly(t *testing.T) {
	for fault, kind := range map[sim.FaultKind]record.Status{
		sim.FaultHTTP500: record.HTTPError, sim.FaultHTTP429: record.RateLimited, sim.FaultErrorEvent: record.ErrorEvent,
		sim.FaultCutStream: record.CutStream, sim.FaultMalformed: record.Malformed, sim.FaultWrongLength: record.WrongLength,
		sim.FaultHang: record.Timeout, sim.FaultReset: record.Lost,
	} {
		t.Run(string(fault), func(t *testing.T) {
			inBubble(t, sim.Config{TTFT: 10 * ms, TPOT: ms, Faults: []sim.Fault{{Kind: fault, Every: 4, After: 8}}}, func(r *rig) {
				run, err := r.sweep("RATES=5", "REQUESTS=64", "WARMUP=8", "TIMEOUT=3s")
				require.NoError(r, err)
				s := run.Loads[0].Summary
				assert.Equal(r, result.Infeasible, s.Verdict)
				assert.Equal(r, 48, s.Tiers[0].Passed)
				require.Len(r, s.Failures, 1)
				assert.Equal(r, kind, s.Failures[0].Kind)
				assert.Equal(r, 16, s.Failures[0].Count)
				assert.Contains(r, r.unwrapped(), wording.Summary(s))
				assert.Contains(r, wording.Summary(s), string(kind))

				faulted := map[string]bool{}
				for _, entry := range r.served() {
					faulted[strings.Split(entry.RequestID, "-")[2]] = entry.Fault != ""
				}
				assert.Len(r, r.served(), 64, "nothing is retried")
				for _, rec := range r.records(result.SweepSuite) {
					assert.Equal(r, faulted[fmt.Sprint(rec.Index)], !rec.OK(), "request %d", rec.Index)
				}
			})
		})
	}
}

func TestAServerThatDiesMidLoad(t *testing.T) {
	inBubble(t, sim.Config{TTFT: ms, Faults: []sim.Fault{{Kind: sim.FaultDie, After: 40}}}, func(r *rig) {
		run, err := r.sweep("RATES=5,10")
		messagetest.Assert(r, err, "(a dead server)")
		s := run.Loads[0].Summary
		assert.Equal(r, 64, s.Requests)
		assert.Equal(r, record.Refused, s.Failures[0].Kind)
		assert.Equal(r, []string{"stopped"}, verdicts(run), "it says nothing of capacity, and a resumed run does it again")
		bench, err := os.ReadFile(filepath.Join(r.out, result.SweepSuite, "bench.txt"))
		require.NoError(r, err)
		assert.Contains(r, string(bench), "# status: interrupted")
	})
}

func TestWhenEveryRequestFailsThereIsStillAReport(t *testing.T) {
	inBubble(t, sim.Config{Faults: []sim.Fault{{Kind: sim.FaultHTTP500, After: 8}}}, func(r *rig) {
		run, err := r.sweep("RATES=5", "WARMUP=8")
		r.requireStopped(err, result.ServerFailed)
		assert.False(r, run.Loads[0].Summary.TTFT.P50.Present())
		failure := run.Loads[0].Summary.Failures[0]
		assert.Equal(r, record.HTTPError, failure.Kind)
		assert.Equal(r, 64, failure.Count)
		assert.Contains(r, r.file(result.SweepSuite, "summary.md"), plain.Markdown(wording.Load(run.Loads[0])))
	})
}

func TestABufferingGatewayMakesTheLoadInvalid(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 50 * ms, TPOT: 50 * ms, Faults: []sim.Fault{{Kind: sim.FaultBuffer}}}, func(r *rig) {
		run, err := r.sweep("RATES=5", "OUTPUT_TOKENS=16")
		require.NoError(r, err)
		assert.Equal(r, []string{"invalid"}, verdicts(run), "a TPOT of 50 ms must not pass as 0")
	})
}

func TestWhatCannotWorkFailsAtOnceWithTheCause(t *testing.T) {
	for name, tc := range map[string]struct{ variable, says string }{
		"a wrong key":      {"API_KEY=wrong-key", "SLOBENCH_API_KEY"},
		"an unknown model": {"MODEL=other", "SLOBENCH_MODEL"},
		"a long prompt":    {"INPUT_TOKENS=5000", "SLOBENCH_INPUT_TOKENS"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{APIKey: "right-key", Context: 4096}, func(r *rig) {
				start := time.Now()
				run, err := r.sweep("API_KEY=right-key", tc.variable)
				assert.ErrorContains(r, err, tc.says)
				assert.Contains(r, run.Configs[0].Error, tc.says)
				assert.Less(r, time.Since(start), time.Second)
			})
		})
	}
}

func TestSharedPrefixesHitTheCacheWithinALoadOnly(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		run, err := r.sweep("RATES=1,2", "REQUESTS=12", "WARMUP=0", "INPUT_TOKENS=1000", "PREFIX_TOKENS=800", "PREFIX_GROUPS=3")
		require.NoError(r, err)
		for _, l := range run.Loads {
			assert.Equal(r, 9*800, l.Summary.CachedTokens)
			assert.True(r, l.Holds())
		}
	})
}

func TestReplayKeepsTheTracesClockAndCountsWhatItCannotSend(t *testing.T) {
	inBubble(t, sim.Config{TTFT: ms, Context: 4096}, func(r *rig) {
		trace := "arrived_at,num_prefill_tokens,num_decode_tokens\n0,1000,4\n1,9000,4\n3,2000,4\n4,10,0\n10,8,4\n"
		require.NoError(r, os.WriteFile(filepath.Join(r.out, "trace.csv"), []byte(trace), 0o600))
		s := r.open(result.ReplaySuite, "TRACE=trace.csv")
		run, err := r.table(s, result.ReplaySuite, []result.Spec{{Name: "speed=2", Shape: traffic.Shape{Speed: 2}, SLO: s.Settings.SLO}})
		require.NoError(r, err)

		var due, limits []record.Millis
		for _, rec := range r.records(result.ReplaySuite) {
			due, limits = append(due, rec.Due), append(limits, rec.TTFTLimit)
		}
		assert.Equal(r, []record.Millis{0, 500, 1500, 5000}, due)
		assert.Equal(r, []record.Millis{1125, 1000, 1250, 1001}, limits)
		assert.Len(r, r.served(), 3, "the row over the context fails unsent")
		assert.Equal(r, 1, run.Unsent.OverContext)
		assert.Equal(r, 1, run.Unsent.NoTokens)
		messagetest.Assert(r, r.console.String(), "(unsent rows) 2 … 5")
	})
}

func TestASweepOfConversationsHasASurfaceThatCountsTurns(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		run, err := r.sweep("RATES=1", "REQUESTS=5", "TURNS=3")
		require.NoError(r, err)
		assert.Equal(r, result.Passed, run.Status)
		ranking, err := surface.Read(r.out)
		require.NoError(r, err)
		assert.Equal(r, 15, ranking.Run.Loads[0].Summary.Tiers[0].Passed)
	})
}

func TestResultsThatCannotBeWrittenAreNoPass(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		require.NoError(r, os.MkdirAll(filepath.Join(r.out, result.SweepSuite, surface.FileName, "in the way"), 0o700))
		run, err := r.sweep("RATES=1", "REQUESTS=5")
		require.NoError(r, err)
		assert.Equal(r, result.Undecided, run.Status)
	})
}

func TestOnlyServerTimingsTriesATransientFailureAgain(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 100 * ms, Faults: []sim.Fault{{Kind: sim.FaultHTTP429, Every: 3, After: 4}}}, func(r *rig) {
		for suite, retried := range map[string]bool{result.ServerTimingsSuite: true, result.GenerationSuite: false} {
			s := r.open(suite)
			run, err := r.table(s, suite, []result.Spec{{Name: "one", Shape: traffic.Shape{Concurrency: 1, Requests: 9}, SLO: s.Settings.SLO}})
			require.NoError(r, err)
			assert.Equal(r, retried, run.Loads[0].Holds(), suite)
			assert.Equal(r, retried, slices.ContainsFunc(r.records(suite), func(rec record.Request) bool { return rec.Retried }), suite)
			assert.Equal(r, record.Millis(100), run.Loads[0].Summary.E2E.Max, "the pause is not timed")
		}
	})
}
