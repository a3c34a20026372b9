package session_test

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/sim"
)

// These tests run whole sessions with the default arrivals and lengths, and ask whether what passes would hold in the long run.

// terse keeps thousands of requests quick. Under it, eightSlots finishes 20 a second.
const terse = "OUTPUT_TOKENS=2"

var eightSlots = sim.Config{TTFT: 380 * ms, TPOT: 20 * ms, Slots: 8}

func eachSeed(t *testing.T, seeds int, server sim.Config, body func(r *rig, seed string)) {
	t.Helper()
	for seed := 1; seed <= seeds; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			inBubble(t, server, func(r *rig) { body(r, fmt.Sprint("SEED=", seed)) })
		})
	}
}

func (r *rig) mustSweep(variables ...string) *result.Run {
	long(r.T)
	r.Helper()
	run, err := r.sweep(variables...)
	require.NoError(r, err)
	return run
}

// write returns the name of a new file.
func (r *rig) write(name, content string) string {
	require.NoError(r, os.WriteFile(filepath.Join(r.out, name), []byte(content), 0o600))
	return name
}

// sendRequired sends one required load, whose length nobody chose unless the settings do.
func (r *rig) sendRequired(suite string, shape traffic.Shape, variables ...string) *result.Run {
	long(r.T)
	s := r.open(suite, variables...)
	spec := result.Spec{Name: "load", Required: true, SLO: s.Settings.SLO, Shape: shape}
	if shape.Speed == 0 {
		spec.Requests, spec.Seed = s.Settings.Requests, s.Settings.Seed
	}
	if !s.Settings.IsSet("REQUESTS") {
		spec = s.Unbounded(spec)
	}
	run, err := r.table(s, suite, []result.Spec{spec})
	require.NoError(r, err)
	return run
}

func TestARateAFifthOverTheCapacityFails(t *testing.T) {
	eachSeed(t, 5, eightSlots, func(r *rig, seed string) {
		run := r.mustSweep("RATES=24", terse, seed)
		assert.Equal(r, result.Failed, run.Status)
		assert.NotEqual(r, result.KeptUp, run.Loads[0].Summary.Sustained)
	})
}

func TestASteadyLoadHasTheThroughputOfItsRate(t *testing.T) {
	eachSeed(t, 2, sim.Config{TTFT: 900 * ms, TPOT: 20 * ms}, func(r *rig, seed string) {
		s := r.mustSweep("RATES=10", terse, seed).Loads[0].Summary
		require.Equal(r, result.KeptUp, s.Sustained)
		assert.InEpsilon(r, 10, s.Tiers[0].Goodput, 0.005)
		assert.InEpsilon(r, 20, s.OutputRate, 0.005)
	})
}

// A lottery delays the replies to a share of the requests, each by itself and at random.
type lottery struct {
	mu     sync.Mutex
	random *rand.Rand
	share  float64
}

type lotteryConn struct {
	net.Conn
	*lottery
	late atomic.Bool
}

func (c *lotteryConn) Write(p []byte) (int, error) {
	if strings.HasPrefix(string(p), "POST ") {
		c.mu.Lock()
		c.late.Store(c.random.Float64() < c.share)
		c.mu.Unlock()
	}
	return c.Conn.Write(p)
}

func (c *lotteryConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.late.Swap(false) {
		time.Sleep(2 * time.Second)
	}
	return n, err
}

func TestALoadNearItsPassRateGoesOnUntilItIsClear(t *testing.T) {
	for share, want := range map[float64]result.Outcome{0.10: result.Failed, 0.03: result.Passed} {
		t.Run(fmt.Sprint(share), func(t *testing.T) {
			eachSeed(t, 6, fixed(), func(r *rig, seed string) {
				o, draws := r.options(result.SweepSuite, "RATES=10", terse, seed), &lottery{share: share}
				o.Dial = func(ctx context.Context, network, addr string) (net.Conn, error) {
					conn, err := r.server.Dial(ctx, network, addr)
					return &lotteryConn{Conn: conn, lottery: draws}, err
				}
				s, err := session.Open(r.ctx, o)
				require.NoError(r, err)
				draws.random = rand.New(rand.NewPCG(s.Settings.Seed, 0))
				run, err := r.table(s, result.SweepSuite, rateSpecs(s))
				require.NoError(r, err)
				assert.Equal(r, want, run.Status, run.Problems)
			})
		})
	}
}

func TestALoadSendsTheRateThatItClaims(t *testing.T) {
	for _, length := range []string{"DURATION=40s", "REQUESTS=170", "REQUESTS="} {
		t.Run(length, func(t *testing.T) {
			eachSeed(t, 2, eightSlots, func(r *rig, seed string) {
				l := r.mustSweep("RATES=21", length, terse, seed).Loads[0]
				gaps := float64(l.Summary.Requests - 1)
				assert.InDelta(r, gaps, 21*gaps/l.Summary.AchievedRate, 3, "the mean gaps from first to last, which leave out one gap of the block")
				if l.Duration > 0 {
					assert.Equal(r, 21*40, l.Summary.Requests)
				}
				assert.False(r, l.Holds() && l.Shows(0))
			})
		})
	}
}

func TestARateLimitsAllowanceIsNoCapacity(t *testing.T) {
	limited := func(noHeaders bool) sim.Config {
		bucket := sim.Fault{Kind: sim.FaultRateLimit, PerMinute: 1200, NoHeaders: noHeaders}
		return sim.Config{TTFT: 380 * ms, TPOT: 20 * ms, Slots: 16, Faults: []sim.Fault{bucket}}
	}
	for name, noHeaders := range map[string]bool{"a search with headers": false, "a search without": true} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, limited(noHeaders), func(r *rig) {
				found := r.search(terse)
				assert.Greater(r, found.Rate, 15.0, r.console.String())
				assert.LessOrEqual(r, found.Rate, 20/0.95, r.console.String())
			})
		})
	}
	t.Run("a required rate", func(t *testing.T) {
		eachSeed(t, 5, limited(false), func(r *rig, seed string) {
			assert.NotEqual(r, result.Passed, r.mustSweep("RATES=25", terse, seed).Status)
		})
	})
	t.Run("one within the limit", func(t *testing.T) {
		eachSeed(t, 5, limited(false), func(r *rig, seed string) {
			assert.Equal(r, result.Passed, r.mustSweep("RATES=17", terse, seed).Status)
		})
	})
}

func TestALatencyThatKeepsClimbingIsNotSustained(t *testing.T) {
	inBubble(t, fixed(sim.Fault{Kind: sim.FaultDrift, Delay: ms}), func(r *rig) {
		run := r.mustSweep("RATES=2", terse)
		l := run.Loads[0]
		assert.Equal(r, l.Summary.Requests, l.Summary.Tiers[0].Passed, "every request met the SLO")
		assert.Equal(r, result.Undecided, run.Status)
		assert.Equal(r, result.Drifting, run.Problems[0].Kind)
		assert.NotEqual(r, result.KeptUp, l.Summary.Sustained)
	})
}

func TestManySlowSlotsDoNotWinByAbsorbingABurst(t *testing.T) {
	const plan = `
configs:
  - {name: slow, sim: {ttft: 100ms, tpot: 4900ms, slots: 64}}
  - {name: fast, sim: {ttft: 100ms, tpot: 640ms, slots: 14}}
`
	for _, length := range []string{"REQUESTS=", "REQUESTS=64"} {
		t.Run(length, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				best := r.contest(result.SweepSuite, plan, "RATES=2,8,16,32", "TPOT_SLO=5s", terse, length).Best
				if length == "REQUESTS=" {
					require.NotNil(r, best)
					assert.Equal(r, "fast", best.Config, r.console.String())
					assert.Equal(r, 16.0, best.Rate)
				} else if best != nil && best.Config == "slow" {
					assert.Equal(r, []string{"fast"}, best.Contenders, "a lead that rests on a burst is no win")
				}
			})
		})
	}
}

func TestARareClassIsTested(t *testing.T) {
	const mix = "- {name: common, weight: 99}\n- {name: rare, weight: 1, slo: {ttft: %s}}\n"
	for name, shape := range map[string]traffic.Shape{"a rate": {Rate: 5}, "a closed loop": {Concurrency: 4}} {
		for limit, want := range map[string]result.Outcome{"1ms": result.Failed, "1s": result.Passed} {
			t.Run(name+"/"+limit, func(t *testing.T) {
				eachSeed(t, 3, fixed(), func(r *rig, seed string) {
					run := r.sendRequired("mine", shape, "WORKLOAD="+r.write("mix.yaml", fmt.Sprintf(mix, limit)), terse, seed)
					require.Equal(r, want, run.Status)
					assert.Len(r, run.Loads[0].Summary.Tiers[0].Classes, 2)
					if want == result.Failed {
						assert.Equal(r, result.ClassMissedSLO, run.Problems[0].Kind)
					}
				})
			})
		}
		t.Run(name+"/too short to draw it", func(t *testing.T) {
			inBubble(t, fixed(), func(r *rig) {
				run := r.sendRequired("mine", shape, "WORKLOAD="+r.write("mix.yaml", fmt.Sprintf(mix, "1ms")), "REQUESTS=8")
				assert.Equal(r, result.Undecided, run.Status)
				assert.Equal(r, result.Finding{Kind: result.ClassUnsent, Name: "rare", Of: 8}.About(run.Loads[0]), firstProblem(run))
				assert.False(r, run.Loads[0].Holds())
			})
		})
	}
}

// logOf returns the setting for a log that has a row for each index.
func (r *rig) logOf(header string, rows int, row func(i int) string) string {
	lines := []string{header}
	for i := range rows {
		lines = append(lines, row(i))
	}
	return "TRACE=" + r.write("log.csv", strings.Join(lines, "\n")+"\n")
}

const logHeader = "arrived_at,num_prefill_tokens,num_decode_tokens"

func TestADaysLogIsSearchedAtItsBusiest(t *testing.T) {
	// It finishes 11 of the afternoon's requests a second, and 58 of the others.
	inBubble(t, sim.Config{TTFT: 35 * ms, TPOT: 34 * ms, Slots: 4}, func(r *rig) {
		random, at := rand.New(rand.NewPCG(1, 1)), 0.0
		found := r.search(r.logOf(logHeader, 4500, func(int) string {
			gap, output := 30.0, 2
			if hour := at / 3600; hour >= 14 && hour < 15 {
				gap, output = 2, 11
			}
			at += gap * random.ExpFloat64()
			return fmt.Sprintf("%.3f,64,%d", at, output)
		}))
		assert.Greater(r, found.Rate, 8.0, r.console.String())
		assert.Less(r, found.Rate, 11.0, r.console.String())
		assert.InEpsilon(r, 0.5, r.stored(result.CapacitySuite).Peak.Rate, 0.25)
	})
}

// Its mean rate is a third of that in its surge, so a server that finishes 20 requests a second holds a mean of under 7.
func TestASurgeWithinTheBusiestStretchDecides(t *testing.T) {
	inBubble(t, eightSlots, func(r *rig) {
		const rows = 3000
		found := r.search(r.logOf(logHeader, rows+1, func(i int) string { return fmt.Sprintf("%.3f,64,2", float64(i)/30+float64(i/rows*199)) }))
		assert.Greater(r, found.Rate, 5.0, r.console.String())
		assert.Less(r, found.Rate, 7.0, r.console.String())
	})
}

func TestAShortSurgeOfRequestsOrTokensDecides(t *testing.T) {
	for name, row := range map[string]struct {
		server   sim.Config
		from, to float64 // of the surge, in a log of 20 requests a second with replies of 2 tokens
		rate     float64
		tokens   int
	}{
		"requests": {eightSlots, 100, 105, 100, 2},
		"tokens":   {sim.Config{TTFT: 100 * ms, TPOT: 40 * ms, Slots: 4}, 100, 145, 20, 10},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, row.server, func(r *rig) {
				random, at := rand.New(rand.NewPCG(2, 1)), 0.0
				log := r.logOf(logHeader, 4000, func(int) string {
					rate, output := 20.0, 2
					if at > row.from && at < row.to {
						rate, output = row.rate, row.tokens
					}
					at += random.ExpFloat64() / rate
					return fmt.Sprintf("%.3f,64,%d", at, output)
				})
				found := r.search(log, "SEARCH_BUDGET=3m")
				require.Greater(r, found.Rate, 3.0, r.console.String())
				assert.Equal(r, result.Passed, r.sendRequired(result.ReplaySuite, traffic.Shape{Speed: found.Speed}, log).Status)
			})
		})
	}
}

// The server holds 18.9 random arrivals a second. Of eight logs that were tried, this one is the least lucky in its peaks.
func TestALogInWholeSecondsGetsASafeRate(t *testing.T) {
	inBubble(t, eightSlots, func(r *rig) {
		random, at := rand.New(rand.NewPCG(1, 1)), 0.0
		log := r.logOf(logHeader, 6000, func(int) string {
			at += random.ExpFloat64() / 15
			return fmt.Sprintf("%d,64,2", int(at))
		})
		found := r.search(log)
		require.Greater(r, found.Rate, 15.0, r.console.String())
		assert.Less(r, found.Rate, 18.9)
		replay := r.sendRequired(result.ReplaySuite, traffic.Shape{Speed: found.Speed}, log)
		assert.GreaterOrEqual(r, replay.Loads[0].Summary.Tiers[0].PassRate, 0.93)
	})
}

func TestARequestThatHangsDoesNotUseUpASearch(t *testing.T) {
	server := eightSlots
	server.Faults = []sim.Fault{{Kind: sim.FaultHang, Every: 200, After: 30}}
	inBubble(t, server, func(r *rig) {
		began := time.Now()
		assert.InDelta(r, 15, r.search(terse).Rate, 4, r.console.String())
		assert.Less(r, time.Since(began), 6*time.Minute)
	})
}

func TestRequestsOfEightSecondsGetAUsefulRate(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 8 * time.Second, TPOT: 20 * ms, Slots: 64}, func(r *rig) {
		assert.InDelta(r, 5, r.search(terse, "TTFT_SLO=9s").Rate, 2.5, r.console.String())
	})
}

func TestAShortLogOverTheCapacityDoesNotHold(t *testing.T) {
	burst := func(r *rig) string {
		return r.logOf(logHeader, 48, func(i int) string { return fmt.Sprintf("%.4f,64,2", float64(i)/28) })
	}
	t.Run("replayed", func(t *testing.T) {
		inBubble(t, eightSlots, func(r *rig) {
			assert.Equal(r, result.Failed, r.sendRequired(result.ReplaySuite, traffic.Shape{Speed: 1}, burst(r)).Status)
		})
	})
	t.Run("searched", func(t *testing.T) {
		inBubble(t, eightSlots, func(r *rig) {
			found := r.search(burst(r))
			assert.Greater(r, found.Rate, 16.0)
			assert.LessOrEqual(r, found.Rate, 20.0)
		})
	})
}

// sessions is a log in which a session begins every second. Each has three turns, which are half a second apart.
func (r *rig) sessions() []string {
	return []string{"TRACE_COLUMNS=time=t_s,session=id,input=in,output=out", r.logOf("t_s,id,in,out", 600, func(i int) string {
		return fmt.Sprintf("%.1f,%d,%d,2", float64(i/3)+float64(i%3)/2, i/3, 64+32*(i%3))
	})}
}

func TestALogOfSessionsIsSizedInRequests(t *testing.T) {
	inBubble(t, eightSlots, func(r *rig) {
		found := r.search(append(r.sessions(), "TARGET_RATE=60")...)
		assert.Greater(r, found.Rate, 15.0)
		assert.LessOrEqual(r, found.Rate, 20.0)
		assert.InEpsilon(r, found.Rate/3, found.Speed, 0.05)
		best := r.stored(result.CapacitySuite).Best
		assert.NotEqual(r, result.PerConversation, best.Unit)
		assert.Equal(r, int(math.Ceil(60/found.Rate)), best.Replicas)
	})
}

func TestAFasterLogHasMoreSessionsAtTheirOwnPace(t *testing.T) {
	inBubble(t, eightSlots, func(r *rig) {
		run := r.sendRequired(result.ReplaySuite, traffic.Shape{Speed: 2}, r.sessions()...)
		assert.Equal(r, result.Passed, run.Status)
		assert.Zero(r, run.Loads[0].Summary.LateTurns)
		for _, rec := range r.records(result.ReplaySuite) {
			require.InDelta(r, 500*(rec.Index+rec.Turn-1), float64(rec.Due), 1, "turn %d of session %d", rec.Turn, rec.Index)
		}
	})
}

func TestASearchHoldsEachClassOfALogToItsOwnLimits(t *testing.T) {
	search := func(r *rig, limit string) result.Capacity {
		random, at := rand.New(rand.NewPCG(1, 1)), 0.0
		log := r.logOf(logHeader+",class", 2000, func(i int) string {
			at += random.ExpFloat64() / 5
			return fmt.Sprintf("%.3f,64,2,%s", at, map[bool]string{true: "code", false: "chat"}[i%33 == 32])
		})
		return r.search(log, "MIN_RATE=5", "TRACE_SPEED=1", "SEARCH_BUDGET=3m",
			"WORKLOAD="+r.write("mix.yaml", "- name: chat\n- name: code\n  slo: {ttft: "+limit+"}\n"))
	}
	t.Run("one that it meets", func(t *testing.T) {
		inBubble(t, eightSlots, func(r *rig) { assert.Equal(r, result.Passed, search(r, "2s").Required, r.console.String()) })
	})
	t.Run("one that it always misses", func(t *testing.T) {
		inBubble(t, eightSlots, func(r *rig) {
			found := search(r, "100ms")
			assert.Zero(r, found.Rate, r.console.String())
			assert.Equal(r, result.Failed, found.Required, r.console.String())
		})
	})
}

func TestEachRecordOfALoadThatGrewHasThePromptAtItsIndex(t *testing.T) {
	inBubble(t, eightSlots, func(r *rig) {
		s := r.open("mine")
		specs := rateSpecs(s)[:1]
		specs[0].Rate, specs[0].Class = 10, &workload.Class{Prompts: []string{"a", strings.Repeat("a b ", 20), strings.Repeat("a b ", 60)}}
		run, err := r.table(s, "mine", specs)
		require.NoError(r, err)
		require.Positive(r, run.Loads[0].Counted.From)
		lengths := make([]int, 3)
		for _, rec := range r.records("mine") {
			if rec.Index < 3 {
				lengths[rec.Index] = rec.InputTokens
			}
		}
		assert.IsIncreasing(r, lengths)
		for _, rec := range r.records("mine") {
			require.Equal(r, lengths[rec.Index%3], rec.InputTokens, "request %d", rec.Index)
			require.Equal(r, record.OK, rec.Status)
		}
	})
}
