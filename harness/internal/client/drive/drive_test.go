package drive_test

import (
	"context"
	"iter"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/sim"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const ms = time.Millisecond

// rig is a client and a simulator in virtual time.
type rig struct {
	server *sim.Server
	client *dialect.Client
	probes int // entries in the server's log from before the load

	mu        sync.Mutex
	dials     []time.Time
	handshake time.Duration
}

func inBubble(t *testing.T, config sim.Config, need dialect.Need, body func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := new(rig)
		var err error
		r.server, err = sim.StartInMemory(config)
		require.NoError(t, err)
		defer r.server.Close()
		r.client, err = dialect.Open(t.Context(), dialect.Options{URL: r.server.URL, Dial: r.dial, Need: need})
		require.NoError(t, err)
		defer r.client.Close()
		r.probes, r.dials = len(r.server.Log()), nil
		body(t, r)
	})
}

func (r *rig) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	r.mu.Lock()
	r.dials = append(r.dials, time.Now())
	r.mu.Unlock()
	time.Sleep(r.handshake)
	return r.server.Dial(ctx, network, addr)
}

func (r *rig) run(ctx context.Context, load drive.Load) []record.Request {
	return collect(drive.Start(ctx, r.client, load))
}

func collect(run *drive.Run) []record.Request {
	var records []record.Request
	for rec := range run.Records {
		records = append(records, rec)
	}
	slices.SortStableFunc(records, func(a, b record.Request) int { return a.Index - b.Index })
	return records
}

func script(index, outputTokens int) workload.Script {
	prompt := []workload.Message{{Role: workload.User, Segments: []workload.Segment{{Seed: uint64(index), Tokens: 32}}}}
	return workload.Script{Turns: []workload.Request{{Messages: prompt, InputTokens: 32, OutputTokens: outputTokens}}}
}

func oneToken(index int) workload.Script { return script(index, 1) }

func every(gap time.Duration) iter.Seq2[int, time.Duration] {
	return func(yield func(int, time.Duration) bool) {
		for i := 0; ; i++ {
			if !yield(i, time.Duration(i)*gap) {
				return
			}
		}
	}
}

func column(records []record.Request, field func(record.Request) record.Millis) []record.Millis {
	var values []record.Millis
	for _, r := range records {
		values = append(values, field(r))
	}
	return values
}

func due(r record.Request) record.Millis  { return r.Due }
func wait(r record.Request) record.Millis { return r.Wait }
func lag(r record.Request) record.Millis  { return r.Lag }

func TestTheRateDoesNotDrift(t *testing.T) {
	t.Parallel()
	inBubble(t, sim.Config{TTFT: ms}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		const n = 10_000
		records := r.run(t.Context(), drive.Load{Script: oneToken, Times: every(5 * ms), Count: n})
		require.Len(t, records, n)
		log := r.server.Log()[r.probes:]
		assert.Equal(t, (n-1)*5*ms, log[n-1].Arrived.Sub(log[0].Arrived))
		assert.Zero(t, slices.Max(column(records, wait)))
	})
}

func TestArrivalsDoNotWaitForReplies(t *testing.T) {
	inBubble(t, sim.Config{TTFT: time.Second, Slots: 1}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		records := r.run(t.Context(), drive.Load{Script: oneToken, Times: every(100 * ms), Duration: 300 * ms})
		assert.Equal(t, []record.Millis{0, 0, 0}, column(records, wait))
		assert.Equal(t, []record.Millis{1000, 1900, 2800}, column(records, func(r record.Request) record.Millis { return r.TTFT }))
	})
}

func TestTimeBehindTheCapIsWaitButNotLag(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 500 * ms}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		records := r.run(t.Context(), drive.Load{Script: oneToken, Times: every(100 * ms), Count: 4, MaxInFlight: 1})
		assert.Equal(t, []record.Millis{0, 400, 800, 1200}, column(records, wait))
		assert.Equal(t, []record.Millis{0, 0, 0, 0}, column(records, lag))
	})
}

func TestConnectingIsDoneAheadAndOtherwiseIsWaitButNotLag(t *testing.T) {
	inBubble(t, sim.Config{TTFT: ms}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		for handshake, want := range map[time.Duration]record.Millis{traffic.Lead / 2: 0, traffic.Lead + 30*ms: 30} {
			r.handshake = handshake
			records := r.run(t.Context(), drive.Load{Script: oneToken, Times: every(time.Second), Count: 2})
			assert.Equal(t, []record.Millis{want, want}, column(records, wait))
			assert.Equal(t, []record.Millis{0, 0}, column(records, lag))
		}
	})
}

func TestTheClientsOwnDelayIsLag(t *testing.T) {
	inBubble(t, sim.Config{TTFT: ms}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		slow := func(index int) workload.Script {
			time.Sleep(traffic.Lead + 70*ms)
			return script(index, 1)
		}
		records := r.run(t.Context(), drive.Load{Script: slow, Times: every(time.Second), Count: 1})
		assert.Equal(t, []record.Millis{70}, column(records, lag))
	})
}

func TestAFreeSlotRefillsAtOnceUnlessWavesAreAskedFor(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 100 * ms, TPOT: 100 * ms}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		oneSlow := func(index int) workload.Script {
			if index == 0 {
				return script(index, 50)
			}
			return script(index, 1)
		}
		load := drive.Load{Script: oneSlow, Concurrency: 4, Count: 10}
		assert.Equal(t, []record.Millis{0, 0, 0, 0, 100, 100, 100, 200, 200, 200}, column(r.run(t.Context(), load), due))

		load.Waves = true // between waves come the paced dials
		assert.Equal(t, []record.Millis{0, 0, 0, 0, 5006, 5006, 5006, 5006, 5108, 5108}, column(r.run(t.Context(), load), due))
		assert.Len(t, r.server.Log(), r.probes+20)
	})
}

func TestAWaveIsDialledAtAPaceAndArrivesTogether(t *testing.T) {
	inBubble(t, sim.Config{TTFT: time.Second}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		run := drive.Start(t.Context(), r.client, drive.Load{Script: oneToken, Concurrency: 256, Count: 256, Waves: true})
		require.Len(t, collect(run), 256)
		assert.Equal(t, 256, run.Peak())
		require.Len(t, r.dials, 256, "no spare connection")
		log := r.server.Log()[r.probes:]
		for i := 1; i < 256; i++ {
			assert.Equal(t, 2*ms, r.dials[i].Sub(r.dials[i-1]))
			assert.Equal(t, log[0].Arrived, log[i].Arrived)
		}
	})
}

func conversation(index int) workload.Script {
	turn := script(index, 5).Turns[0]
	turn.Shared = true
	return workload.Script{Turns: []workload.Request{turn, turn, turn}, Think: time.Second}
}

func TestAConversationCarriesRepliesForward(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 100 * ms, TPOT: 10 * ms}, dialect.RealText, func(t *testing.T, r *rig) {
		records := r.run(t.Context(), drive.Load{Script: conversation, Concurrency: 1, Count: 1})
		assert.Equal(t, []record.Millis{0, 1140, 2280}, column(records, due))
		for i, rec := range records {
			assert.Equal(t, i+1, rec.Turn)
			// Each turn adds the reply of 5, a message of 32, and the template's 3 for each.
			assert.Equal(t, 32+i*(5+32+6), rec.InputTokens)
		}
		assert.Positive(t, records[2].CachedTokens)
	})
}

func TestAFailedTurnEndsItsConversationAndTheRestCountAsMisses(t *testing.T) {
	inBubble(t, sim.Config{TTFT: ms}, dialect.RealText, func(t *testing.T, r *rig) {
		require.NoError(t, r.server.Close())
		var statuses []record.Status
		for _, rec := range r.run(t.Context(), drive.Load{Script: conversation, Concurrency: 1, Count: 1}) {
			statuses = append(statuses, rec.Status)
		}
		assert.Equal(t, []record.Status{record.Refused, record.Abandoned, record.Abandoned}, statuses)
	})
}

func TestStopDrainsAndCancelDoesNot(t *testing.T) {
	inBubble(t, sim.Config{TTFT: time.Second}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		load := drive.Load{Script: oneToken, Times: every(100 * ms), MaxInFlight: 12}
		run := drive.Start(t.Context(), r.client, load)
		time.Sleep(traffic.Lead + 1450*ms)
		run.Stop()
		assert.Len(t, collect(run), 15)
		assert.Equal(t, 15, run.Arrived())

		ctx, cancel := context.WithTimeout(t.Context(), traffic.Lead+1450*ms)
		defer cancel()
		start := time.Now()
		assert.Len(t, r.run(ctx, load), 5, "only what had finished")
		assert.Equal(t, traffic.Lead+1450*ms, time.Since(start))
	})
}

func TestARefusalStopsTheLoad(t *testing.T) {
	inBubble(t, sim.Config{TTFT: ms}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		left := 3
		run := drive.Start(t.Context(), r.client, drive.Load{Script: oneToken, Concurrency: 1, Admit: func(workload.Request) bool {
			left--
			return left >= 0
		}})
		assert.Len(t, collect(run), 3)
		assert.True(t, run.Refused())
	})
}

func TestRepliesAreKeptOnlyWhereALoadAsks(t *testing.T) {
	inBubble(t, sim.Config{TTFT: ms}, dialect.RealText, func(t *testing.T, r *rig) {
		for keep, want := range map[bool]string{true: " word word word word word", false: ""} {
			records := r.run(t.Context(), drive.Load{Script: conversation, Concurrency: 1, Count: 1, KeepReplies: keep})
			require.Len(t, records, 3)
			for _, rec := range records {
				assert.Equal(t, want, rec.Reply)
			}
		}
	})
}

func TestAServersStallIsMeasuredWithoutDoubt(t *testing.T) {
	config := sim.Config{TTFT: ms, TPOT: 10 * ms, Faults: []sim.Fault{{Kind: sim.FaultStall}}}
	inBubble(t, config, dialect.RealText, func(t *testing.T, r *rig) {
		rec := r.run(t.Context(), drive.Load{Script: conversation, Concurrency: 1, Count: 1})[0]
		assert.Equal(t, []record.Millis{4010, 0}, []record.Millis{rec.MaxITL, rec.MaxITLDoubt})
	})
}

func TestARetryWaitsAsLongAsTheServerAsks(t *testing.T) {
	config := sim.Config{TTFT: ms, Faults: []sim.Fault{{Kind: sim.FaultHTTP429, Every: 2, Delay: 10 * time.Second}}}
	inBubble(t, config, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		rec := r.run(t.Context(), drive.Load{Script: oneToken, Concurrency: 1, Count: 1, Retries: 1, RetryDelay: time.Second})[0]
		assert.True(t, rec.OK() && rec.Retried, rec.Error)
		assert.EqualValues(t, 10_000, rec.Due)
	})
}

func TestADatasetsConversationStartsColdInEveryLoad(t *testing.T) {
	path := filepath.Join(t.TempDir(), "chat.jsonl")
	entry := `{"conversations":[{"from":"human","value":"` + strings.Repeat("a ", 200) +
		`"},{"from":"gpt","value":"b"},{"from":"human","value":"c"}]}`
	require.NoError(t, os.WriteFile(path, []byte(entry), 0o600))
	mix, err := workload.NewMix(t.Context(), []workload.Class{{Dataset: path, Turns: 2}}, 1)
	require.NoError(t, err)
	inBubble(t, sim.Config{TTFT: ms}, dialect.RealText, func(t *testing.T, r *rig) {
		for nonce := range uint64(2) {
			var cached []record.Count
			load := drive.Load{Script: func(index int) workload.Script { return mix.Script(nonce, index) }, Concurrency: 1, Count: 2}
			for _, rec := range r.run(t.Context(), load) {
				cached = append(cached, rec.CachedTokens)
			}
			assert.Equal(t, []record.Count{0, 192, 0, 192}, cached)
		}
	})
}

func TestAnEntryOfOneTurnCountsAmongTheFirstTurns(t *testing.T) {
	path := filepath.Join(t.TempDir(), "chat.jsonl")
	const exchange = `{"from":"human","value":"a"},{"from":"gpt","value":"b"}`
	require.NoError(t, os.WriteFile(path, []byte(`{"conversations":[`+exchange+`]} {"conversations":[`+exchange+`,`+exchange+`]}`), 0o600))
	for turns, want := range map[int][]int{1: {0, 0}, 2: {1, 1, 2}} {
		mix, err := workload.NewMix(t.Context(), []workload.Class{{Dataset: path, Turns: turns}}, 1)
		require.NoError(t, err)
		inBubble(t, sim.Config{TTFT: ms}, dialect.RealText, func(t *testing.T, r *rig) {
			var got []int
			for _, rec := range r.run(t.Context(),
				drive.Load{Script: func(index int) workload.Script { return mix.Script(0, index) }, Concurrency: 1, Count: 2}) {
				got = append(got, rec.Turn)
			}
			assert.ElementsMatch(t, want, got)
		})
	}
}

func TestABurstLargerThanTheBacklogLeavesOnTime(t *testing.T) {
	inBubble(t, sim.Config{TTFT: time.Second}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		records := r.run(t.Context(), drive.Load{Script: oneToken, Times: every(0), Count: 1500})
		require.Len(t, records, 1500)
		assert.Zero(t, slices.Max(column(records, wait)))
	})
}

func TestAClosedLoopDialsBeforeAReplyEndsAndNoMoreThanItNeeds(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 10 * ms, TPOT: 10 * ms}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		load := drive.Load{Script: func(index int) workload.Script { return script(index, 100) }, Concurrency: 1, Count: 3}
		for handshake, want := range map[time.Duration]record.Millis{traffic.Lead / 2: 0, traffic.Lead + 30*ms: 30} {
			r.handshake, r.dials = handshake, nil
			records := r.run(t.Context(), load)
			assert.Equal(t, []record.Millis{0, want, want}, column(records, wait))
			assert.Equal(t, []record.Millis{0, 0, 0}, column(records, lag))
			require.Len(t, r.dials, 3)
			assert.Equal(t, handshake+time.Second-traffic.Lead, r.dials[1].Sub(r.dials[0]), "it idles for no longer than the lead")
		}

		r.dials, load.Concurrency, load.Count = nil, 8, 11
		assert.Len(t, r.run(t.Context(), load), 11)
		assert.Len(t, r.dials, 11)
	})
}

func TestAClosedLoopBuildsEachRequestBeforeItIsDueAndSendsThemInOrder(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 10 * ms, TPOT: 10 * ms}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		slow := func(index int) workload.Script {
			time.Sleep(traffic.Lead / 2)
			return script(index, 100)
		}
		// The fourth is built before the time is up, and is due after.
		records := r.run(t.Context(), drive.Load{Script: slow, Concurrency: 1, Duration: 2900 * ms})
		assert.Equal(t, []record.Millis{0, 0, 0}, column(records, lag))
		for i, rec := range records {
			assert.Equal(t, i, rec.Index)
		}
	})
}

func TestAClosedLoopDialsOnlySoManyAhead(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 10 * ms, TPOT: 100 * ms}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		const streams = 1200
		r.dials = nil
		records := r.run(t.Context(),
			drive.Load{Script: func(index int) workload.Script { return script(index, 4) }, Concurrency: streams, Count: 2 * streams})
		require.Len(t, records, 2*streams)
		require.Len(t, r.dials, 2*streams)
		last := slices.MaxFunc(r.dials, time.Time.Compare) // all replies end at once, and the rest dial then
		ahead := len(slices.DeleteFunc(r.dials, last.Equal)) - streams
		assert.Positive(t, ahead)
		assert.LessOrEqual(t, ahead, 1024)
	})
}
