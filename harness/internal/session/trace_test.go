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

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

// tenMsAToken makes a reply of n tokens take 10n ms.
var tenMsAToken = sim.Config{TTFT: 10 * ms, TPOT: 10 * ms, Context: 4096}

func (r *rig) openTrace(suite, trace string, variables ...string) *session.Session {
	require.NoError(r, os.WriteFile(filepath.Join(r.out, "trace"), []byte(trace), 0o600))
	return r.open(suite, append(variables, "TRACE=trace")...)
}

// replay plays a trace, and returns the run and its records by session and turn.
func (r *rig) replay(trace string, speed float64, variables ...string) (*result.Run, []record.Request) {
	s := r.openTrace(result.ReplaySuite, trace, variables...)
	run, err := r.table(s, result.ReplaySuite, []result.Spec{
		{Name: "replay", Required: true, Shape: traffic.Shape{Speed: speed}, SLO: s.Settings.SLO},
	})
	require.NoError(r, err)
	records := r.records(result.ReplaySuite)
	slices.SortStableFunc(records, func(a, b record.Request) int { return a.Index - b.Index })
	return run, records
}

func each[T any](records []record.Request, get func(record.Request) T) (values []T) {
	for _, r := range records {
		values = append(values, get(r))
	}
	return values
}

func dueOf(r record.Request) record.Millis    { return r.Due }
func statusOf(r record.Request) record.Status { return r.Status }

func TestASessionsTurnsCarryTheirHistoryAtTheirOwnPace(t *testing.T) {
	inBubble(t, tenMsAToken, func(r *rig) {
		run, records := r.replay(`{"session_id": "a", "timestamp": 0, "input_length": 600, "output_length": 10}
{"session_id": "a", "delay": 500, "input_length": 50, "output_length": 10}
{"session_id": "b", "timestamp": 100, "input_length": 600, "output_length": 10}
{"session_id": "b", "timestamp": 2100, "input_length": 50, "output_length": 10}`, 2)
		assert.Equal(r, result.Passed, run.Status)
		assert.Equal(r, []record.Millis{0, 100 + 500, 50, 50 + 2000}, each(records, dueOf))
		assert.Equal(r, []int{1, 2, 1, 2}, each(records, func(r record.Request) int { return r.Turn }))
		for _, later := range []record.Request{records[1], records[3]} {
			assert.InDelta(r, 600+10+50+8, later.InputTokens, 8, "with some tokens of the chat template")
			assert.InDelta(r, 600, int(later.CachedTokens), 16)
		}
		assert.Zero(r, records[2].CachedTokens, "sessions share nothing")
		assert.Zero(r, run.Loads[0].Summary.LateTurns)
		assert.Equal(r, "/v1/chat/completions", run.Configs[0].Server.Route)
		r.assertCommentary("commentary-sessions.txt")
	})
}

func TestALogsWholePromptsGrowShrinkAndHitTheCache(t *testing.T) {
	inBubble(t, tenMsAToken, func(r *rig) {
		run, records := r.replay("at,user,in,out\n0,u,800,100\n2,u,1000,100\n4,u,1040,10\n6,u,300,10\n8,u,400,10\n", 1,
			"TRACE_COLUMNS=time=at,session=user,input=in,output=out", "TRACE_UNIT=s")
		require.Len(r, records, 5)
		for i, want := range []struct{ input, cached int }{{800, 0}, {1000, 800}, {1040, 1000}, {300, 0}, {400, 300}} {
			assert.InDelta(r, want.input, records[i].InputTokens, 8, "turn %d", i+1)
			assert.GreaterOrEqual(r, int(records[i].CachedTokens), want.cached-16, "turn %d", i+1)
		}
		assert.Zero(r, records[3].CachedTokens, "a prompt that shrank is a new one")

		again, err := recorded.ReadTrace(r.ctx, run.Settings.Trace, run.Settings.TraceOptions())
		require.NoError(r, err)
		assert.Contains(r, run.Loads[0].Workload, again.Name(), "the stored settings read it alike")
	})
}

func TestBailiansTurnsShareTheBlocksThatTheyName(t *testing.T) {
	inBubble(t, tenMsAToken, func(r *rig) {
		run, records := r.replay(
			`{"chat_id": 0, "parent_chat_id": -1, "timestamp": 3.25, "input_length": 70, "output_length": 8, "hash_ids": [1, 2, 3, 4, 5]}
{"chat_id": 1, "parent_chat_id": -1, "timestamp": 3.75, "input_length": 64, "output_length": 8, "hash_ids": [1, 2, 6, 7]}
{"chat_id": 2, "parent_chat_id": 0, "timestamp": 5.25, "input_length": 96, "output_length": 8, "hash_ids": [1, 2, 3, 4, 8, 9]}`, 1)
		assert.Equal(r, result.Passed, run.Status)
		assert.Equal(r, []record.Millis{0, 2000, 500}, each(records, dueOf))
		assert.Equal(r, []int{1, 2, 1}, each(records, func(r record.Request) int {
			return r.Turn
		}), "a session of one turn is among the first turns")
		assert.Equal(r, []int{70, 96, 64}, each(records, func(r record.Request) int { return r.InputTokens }))
		assert.Equal(r, []record.Count{0, 64, 32}, each(records, func(r record.Request) record.Count { return r.CachedTokens }))
	})
}

func TestATurnThatWaitsForTheLastReplyIsLateByTheServersDoing(t *testing.T) {
	inBubble(t, tenMsAToken, func(r *rig) {
		run, records := r.replay(`{"session_id": "a", "timestamp": 0, "input_length": 600, "output_length": 100}
{"session_id": "a", "timestamp": 50, "input_length": 50, "output_length": 10}
{"session_id": "a", "timestamp": 100, "input_length": 50, "output_length": 10}`, 1, "TTFT_SLO=500ms")
		assert.Equal(r, []record.Millis{0, 50, 100}, each(records, dueOf))
		assert.Equal(r, []record.Millis{0, 950, 1000}, each(records, func(r record.Request) record.Millis { return r.Wait }))
		l := run.Loads[0]
		assert.Zero(r, l.Summary.Lag.Max)
		assert.Equal(r, result.Infeasible, l.Verdict())
		assert.Equal(r, 2, l.Summary.LateTurns)
		assert.Equal(r, result.LateTurns, l.Diagnosis.Cause)
	})
}

const outgrowing = `{"session_id": "a", "timestamp": 0, "input_length": 2000, "output_length": 10}
{"session_id": "a", "timestamp": 1000, "input_length": 77, "output_length": 0}
{"session_id": "a", "timestamp": 2000, "input_length": 1000, "output_length": 10}
{"session_id": "a", "timestamp": 3000, "input_length": 1500, "output_length": 10}
{"session_id": "a", "timestamp": 4000, "input_length": 10, "output_length": 10}`

func TestASessionThatOutgrowsTheContextFailsFromThere(t *testing.T) {
	inBubble(t, tenMsAToken, func(r *rig) {
		run, records := r.replay(outgrowing, 1)
		assert.Equal(r, []record.Status{record.OK, record.OK, record.OverContext, record.Abandoned}, each(records, statusOf))
		messagetest.Assert(r, records[2].Error, "4 … 4520")
		assert.Len(r, r.served(), 2)
		assert.Equal(r, result.Failed, run.Status)
	})
}

func TestAWindowOpensASessionWithTheHistoryThatItHadByThen(t *testing.T) {
	inBubble(t, tenMsAToken, func(r *rig) {
		_, records := r.replay(outgrowing, 1, "TRACE_FROM=1500ms", "TRACE_TO=2500ms")
		require.Len(r, records, 1)
		assert.Equal(r, 2000+10+1000, records[0].InputTokens)
	})
}

// Each session is three replies of 80 ms, and the server gives one at a time: 4.17 sessions a second, where the log has one.
func TestASearchOnSessionsFindsTheirSpeedAndKeepsItsBudget(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 10 * ms, TPOT: 10 * ms, Slots: 1}, func(r *rig) {
		var trace strings.Builder
		for i := range 100 {
			fmt.Fprintf(&trace, "%d,%d,64,8,\n,%[2]d,16,8,100\n,%[2]d,16,8,100\n", i, i)
		}
		const asleep = ",0,16,8,100000000\n" // for more than a day
		s := r.openTrace(result.CapacitySuite, "t_s,id,new,out,pause_ms\n"+trace.String()+asleep,
			"TRACE_COLUMNS=time=t_s,session=id,added=new,output=out,delay=pause_ms", "TTFT_SLO=300ms")
		e := s.Endpoint(s.Settings.Configs[0])
		began := time.Now()
		found, err := e.Search(result.Spec{Probe: true, SLO: s.Settings.SLO, Shape: traffic.Shape{Duration: 5 * time.Minute}})
		require.NoError(r, err)
		e.Close()
		s.Close(false)
		assert.Greater(r, found.Speed, 0.75*4.17)
		assert.LessOrEqual(r, found.Speed, 4.17*(1+0.9/24), "its 24 s of work may end up to three TTFT limits late, since a pause follows")
		assert.Less(r, time.Since(began), 6*time.Minute)
	})
}

func TestRowsWithImagesReachTheServerWithThem(t *testing.T) {
	inBubble(t, tenMsAToken, func(r *rig) {
		const imageTokens = 256 // as the simulator counts one
		const trace = "TIMESTAMP,NumImages,ContextTokens,GeneratedTokens\n2024-10-15T12:00:00Z,0,70,3\n2024-10-15T12:00:01Z,4,30,4\n"
		run, records := r.replay(trace, 1, "IMAGE_SIZE=64x64")
		assert.Equal(r, result.Passed, run.Status)
		assert.Equal(r, []int{70, 30 + 4*imageTokens}, each(records, func(r record.Request) int { return r.InputTokens }))
	})
}

func TestALogOfEmbeddingsNeedsNoOutput(t *testing.T) {
	inBubble(t, tenMsAToken, func(r *rig) {
		require.NoError(r, os.WriteFile(filepath.Join(r.out, "own.yaml"), []byte("api: embeddings\nbatch_size: 2\n"), 0o600))
		run, records := r.replay(`{"t_s":0,"usage":{"prompt_tokens":40}}{"t_s":1,"usage":{"prompt_tokens":90}}`, 1,
			"TRACE_COLUMNS=time=t_s,input=usage.prompt_tokens", "WORKLOAD=own.yaml")
		assert.Equal(r, result.Passed, run.Status)
		assert.Equal(r, [][2]int{{2, 40}, {2, 90}}, each(records, func(r record.Request) [2]int { return [2]int{r.Inputs, r.InputTokens} }))
	})
}

func TestADryRunSaysHowTheTraceWasRead(t *testing.T) {
	inBubble(t, tenMsAToken, func(r *rig) {
		s := r.openTrace(result.ReplaySuite, "timestamp,input_length,output_length\n0.0,200,20\n0.5,210,20\n1.0,220,20\n", "TRACE_UNIT=s",
			"DRY_RUN=1")
		s.Expect([]session.Planned{{Config: "default", Spec: result.Spec{Name: "replay", Shape: traffic.Shape{Speed: 1}}, Times: 1}})
		s.DryRun()
		s.Close(false)
		messagetest.Assert(r, r.console.String(), "3 … 1s … 2.00")
	})
}

func TestEachRowHitsTheCacheAsItsLogSays(t *testing.T) {
	inBubble(t, tenMsAToken, func(r *rig) {
		run, records := r.replay("t_s,id,in,out,hit\n0,,600,8,256\n1,,600,8,0\n2,,900,8,768\n3,a,400,8,128\n4,a,600,8,384\n5,a,800,8,64\n", 1,
			"TRACE_COLUMNS=time=t_s,session=id,input=in,output=out,cached=hit", "WARMUP=1")
		require.Len(r, records, 6)
		for i, want := range []int{256, 0, 768, 128, 400, 64} {
			assert.InDelta(r, want, int(records[i].CachedTokens), 16, "row %d", i+1)
		}
		assert.Equal(r, result.Passed, run.Status)
		assert.Empty(r, run.Loads[0].Summary.Doubts())
	})
}

func TestEachClassOfALogIsHeldToItsOwnLimits(t *testing.T) {
	inBubble(t, tenMsAToken, func(r *rig) {
		const mix = "- name: chat\n- name: code\n  slo: {ttft: 5ms}\n"
		require.NoError(r, os.WriteFile(filepath.Join(r.out, "own.yaml"), []byte(mix), 0o600))
		run, _ := r.replay("arrived_at,num_prefill_tokens,num_decode_tokens,class\n0,64,8,chat\n1,64,8,code\n2,64,8,batch\n", 1,
			"WORKLOAD=own.yaml")
		assert.Equal(r, result.Failed, run.Status)
		assert.ElementsMatch(r, []result.ClassScore{
			{Class: "chat", Requests: 1, Passed: 1}, {Class: "code", Requests: 1}, {Class: "batch", Requests: 1, Passed: 1},
		}, run.Loads[0].Summary.Tiers[0].Classes)
	})
}
