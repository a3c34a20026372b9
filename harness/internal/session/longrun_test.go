package session_test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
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
				draws := &lottery{share: share}
				r.wrap = func(conn net.Conn) net.Conn { return &lotteryConn{Conn: conn, lottery: draws} }
				s := r.open(result.SweepSuite, "RATES=10", terse, seed)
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
	long(t)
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
	long(t)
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

// Its chat requests meet their limit 95% of the time up to about 13 requests a second, and 88% at 15.
func TestASmallClassMustBeShownToHold(t *testing.T) {
	long(t)
	mix := func(r *rig) string {
		return "WORKLOAD=" + r.write("mix.yaml", "- {name: batch, weight: 90, slo: {ttft: 5s}}\n- {name: chat, weight: 10, slo: {ttft: 500ms}}\n")
	}
	t.Run("searched", func(t *testing.T) {
		eachSeed(t, 2, eightSlots, func(r *rig, seed string) {
			found := r.search(mix(r), terse, seed)
			assert.InDelta(r, 11, found.Rate, 2, r.console.String())
			assert.Greater(r, found.Upper, 13.0)
		})
	})
	t.Run("required", func(t *testing.T) {
		eachSeed(t, 2, eightSlots, func(r *rig, seed string) {
			assert.NotEqual(r, result.Passed, r.mustSweep(mix(r), terse, seed, "RATES=15", "SEARCH_BUDGET=1m").Status)
		})
	})
}

// prefill is a server that reads 2,000 tokens a second. Its replies are too short to have a TPOT that matters.
var prefill = sim.Config{StepTime: 5 * ms, PrefillTime: 500 * time.Microsecond, DecodeTime: 100 * time.Microsecond}

const anyTPOT = "TPOT_SLO=1s"

func TestALoadThatGrowsFindsItsPrefixesCached(t *testing.T) {
	shared := func(rates string) []string {
		return []string{terse, anyTPOT, "INPUT_TOKENS=544", "PREFIX_TOKENS=512", "PREFIX_GROUPS=64", rates}
	}
	t.Run("in a cache that holds them", func(t *testing.T) {
		inBubble(t, prefill, func(r *rig) {
			run := r.mustSweep(shared("RATES=4,8")...)
			assert.Equal(r, result.Passed, run.Status)
			for _, l := range run.Loads {
				assert.Equal(r, 512*l.Summary.Requests, l.Summary.CachedTokens)
			}
			assert.Equal(r, 64, lo.CountBy(r.server.Log(), func(e sim.Entry) bool { return strings.Contains(e.RequestID, "prefix") }))
		})
	})
	t.Run("but not in one that is too small", func(t *testing.T) {
		small := prefill
		small.PrefixCacheTokens = 48 * 544
		inBubble(t, small, func(r *rig) {
			run := r.mustSweep(shared("RATES=1,8")...)
			assert.Equal(r, []string{"feasible", "infeasible"}, verdicts(run))
			for _, rec := range r.records(result.SweepSuite) {
				require.Zero(r, rec.CachedTokens)
			}
		})
	})
}

func TestASearchStaysUnderWhatARateLimitLetThrough(t *testing.T) {
	long(t)
	limit := sim.Fault{Kind: sim.FaultRateLimit, PerMinute: 1200, NoHeaders: true}
	server := sim.Config{TTFT: 380 * ms, TPOT: 20 * ms, Slots: 16, Faults: []sim.Fault{limit}}
	inBubble(t, server, func(r *rig) { assert.InDelta(r, 17, r.search(terse, "SEED=2").Rate, 3, r.console.String()) })
}

// A pausingConn holds back all replies for the last ten seconds of every ninety.
type pausingConn struct {
	net.Conn
	since time.Time
}

func (c pausingConn) Read(p []byte) (int, error) {
	const every, pause = 90 * time.Second, 10 * time.Second
	n, err := c.Conn.Read(p)
	if left := every - time.Since(c.since)%every; left < pause {
		time.Sleep(left)
	}
	return n, err
}

func TestNoQuoteRestsOnAProbeBetweenTwoPauses(t *testing.T) {
	long(t)
	eachSeed(t, 2, eightSlots, func(r *rig, seed string) {
		since := time.Now()
		r.wrap = func(conn net.Conn) net.Conn { return pausingConn{conn, since} }
		assert.Zero(r, r.search(terse, seed).Rate, r.console.String())
	})
}

func TestAQuoteFromTwoProbesStandsUnderALooserSLO(t *testing.T) {
	long(t)
	server := sim.Config{TTFT: 380 * ms, TPOT: 20 * ms, Slots: 3, Faults: []sim.Fault{{Kind: sim.FaultHTTP500, Every: 30, After: 10}}}
	inBubble(t, server, func(r *rig) {
		found := r.search(terse, "SEED=9")
		require.True(r, slices.ContainsFunc(found.Probes, func(p result.Probe) bool { return p.Why.Kind == result.ProbesHeld }))
		source := result.Source{Run: r.stored(result.CapacitySuite), Records: result.Records(filepath.Join(r.out, result.CapacitySuite))}
		looser := func(s slo.SLO) slo.SLO { return s.Impose(slo.TPOT, slo.Limit{Base: 50 * ms}) }
		judged, err := verdict.Again(source, verdict.Change{Apply: looser})
		require.NoError(r, err)
		assert.Equal(r, []float64{found.Rate, found.Upper}, []float64{judged.Run.Capacity[0].Rate, judged.Run.Capacity[0].Upper})
	})
}
