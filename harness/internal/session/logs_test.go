package session_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

// These tests search and replay logs with the default settings.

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
	long(t)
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
	long(t)
	inBubble(t, eightSlots, func(r *rig) {
		const rows = 3000
		found := r.search(r.logOf(logHeader, rows+1, func(i int) string { return fmt.Sprintf("%.3f,64,2", float64(i)/30+float64(i/rows*199)) }))
		assert.Greater(r, found.Rate, 5.0, r.console.String())
		assert.Less(r, found.Rate, 7.0, r.console.String())
	})
}

func TestAShortSurgeOfRequestsOrTokensDecides(t *testing.T) {
	long(t)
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

// The server holds 18.9 random arrivals a second.
func TestALogInWholeSecondsGetsASafeRate(t *testing.T) {
	long(t)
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
		assert.Equal(r, result.Passed, replay.Status)
	})
}

func TestAShortLogOverTheCapacityDoesNotHold(t *testing.T) {
	long(t)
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

// randomLog returns the setting for a log of so many seconds of random arrivals, whose rate and lengths depend on the time.
func (r *rig) randomLog(seconds float64, at func(second float64) (rate float64, input, output int)) string {
	random, lines := rand.New(rand.NewPCG(1, 1)), []string{logHeader}
	for now := 0.0; now < seconds; {
		rate, input, output := at(now)
		lines = append(lines, fmt.Sprintf("%.3f,%d,%d", now, input, output))
		now += random.ExpFloat64() / rate
	}
	return "TRACE=" + r.write("log.csv", strings.Join(lines, "\n")+"\n")
}

func TestAStretchThatIsHarderThanTheBusiestDecides(t *testing.T) {
	long(t)
	t.Run("by its prompts", func(t *testing.T) {
		inBubble(t, prefill, func(r *rig) {
			found := r.search(anyTPOT, "TRACE_SPEED=1", r.randomLog(3600, func(second float64) (float64, int, int) {
				switch {
				case second > 600 && second < 1500: // it needs 125% of the server
					return 5, 500, 2
				case second > 2400 && second < 2800:
					return 5, 64, 8
				}
				return 1, 100, 2
			}))
			run := r.stored(result.CapacitySuite)
			assert.Equal(r, []float64{64, 8}, []float64{run.Peak.Input, run.Peak.Output})
			assert.Equal(r, []float64{64, 8}, []float64{run.Best.InputTokens, run.Best.OutputTokens})
			assert.InDelta(r, 0.5, found.Speed, 0.25, r.console.String())
			assert.Equal(r, result.Failed, found.Required)
		})
	})
	t.Run("by a surge", func(t *testing.T) {
		inBubble(t, eightSlots, func(r *rig) {
			found := r.search(r.randomLog(3000, func(second float64) (float64, int, int) {
				switch {
				case second > 2200 && second < 2800:
					return 5, 64, 2
				case second > 700 && second < 715: // three times what the server finishes
					return 60, 64, 2
				}
				return 0.5, 64, 2
			}))
			assert.InDelta(r, 0.3, found.Speed, 0.06, r.console.String())
		})
	})
}

func TestTheRateOfALogWithSomeVeryLongPromptsHoldsWhenItIsReplayed(t *testing.T) {
	long(t)
	chunked := prefill
	chunked.MaxBatchedTokens = 512
	inBubble(t, chunked, func(r *rig) {
		random := rand.New(rand.NewPCG(3, 7))
		log := r.randomLog(900, func(float64) (float64, int, int) { return 8, int(4 + 60*math.Exp(1.27*random.NormFloat64())), 2 })
		found, peak := r.search(log, anyTPOT), r.stored(result.CapacitySuite).Peak
		require.Greater(r, found.Rate, 4.0, r.console.String())
		window := []string{log, anyTPOT, fmt.Sprint("TRACE_FROM=", peak.From), fmt.Sprint("TRACE_TO=", peak.To)}
		assert.Equal(r, result.Passed, r.sendRequired(result.ReplaySuite, traffic.Shape{Speed: found.Speed}, window...).Status)
	})
}

// Without its cache, the server could take under 4 of these requests a second.
func TestALogOfSharedDocumentsIsSearchedWithThemCached(t *testing.T) {
	long(t)
	inBubble(t, prefill, func(r *rig) {
		random, at := rand.New(rand.NewPCG(1, 1)), 0.0
		var log strings.Builder
		for i := 0; at < 600; i++ {
			const row = `{"timestamp":%d,"input_length":544,"output_length":2,"hash_ids":[%d,%d]}` + "\n"
			fmt.Fprintf(&log, row, int(at*1000), random.IntN(min(100, 1+i/10)), 1000+i)
			at += random.ExpFloat64() / 12
		}
		found := r.search("TRACE="+r.write("log.jsonl", log.String()), anyTPOT, "TRACE_SPEED=1")
		assert.Equal(r, result.Passed, found.Required, r.console.String())
	})
}

// Each wave of 64 takes the server 0.8 s, so it holds them up to 80 requests a second.
func TestALogOfWavesIsSearchedWithItsOwnWaves(t *testing.T) {
	long(t)
	inBubble(t, sim.Config{TTFT: 380 * ms, TPOT: 20 * ms, Slots: 32}, func(r *rig) {
		log := r.logOf(logHeader, 40*64, func(i int) string { return fmt.Sprintf("%d,64,2", i/64*10) })
		found := r.search(log, "TRACE_SPEED=5", "SEARCH_BUDGET=1m")
		assert.Equal(r, result.Passed, found.Required, r.console.String())
		assert.InDelta(r, 70, found.Rate, 11, r.console.String())
	})
}

func TestWhatCannotHoldOutsideTheBusiestStretchFailsASearch(t *testing.T) {
	// The first 500 s are the busiest.
	log := func(r *rig, later string) string {
		return r.logOf(logHeader+",class", 2500, func(i int) string {
			if i < 1500 {
				return fmt.Sprintf("%.3f,128,2,chat", float64(i)/3)
			}
			return fmt.Sprintf("%d,%s", i-1000, later)
		})
	}
	t.Run("a class", func(t *testing.T) {
		inBubble(t, eightSlots, func(r *rig) {
			mix := "WORKLOAD=" + r.write("mix.yaml", "- name: chat\n- name: code\n  slo: {ttft: 100ms}\n")
			found := r.search(log(r, "128,2,code"), mix, "TRACE_SPEED=1")
			assert.Zero(r, found.Rate)
			assert.Equal(r, result.Failed, found.Required, r.console.String())
		})
	})
	t.Run("prompts over the context", func(t *testing.T) {
		small := eightSlots
		small.Context = 256
		inBubble(t, small, func(r *rig) {
			s := r.open(result.CapacitySuite, log(r, "300,2,chat"))
			e := s.Endpoint(s.Settings.Configs[0])
			found, err := e.Search(result.Spec{Probe: true, SLO: s.Settings.SLO})
			e.Close()
			s.Close(true)
			messagetest.Assert(r, err, "context … line 1502")
			assert.Zero(r, found.Rate)
			assert.Equal(r, result.Failed, r.stored(result.CapacitySuite).Status)
			assert.Empty(r, r.served())
		})
	})
}

// Each of 30 classes has one row, and the last of them cannot meet its limit. No short sample holds them all by chance.
func TestASearchDoesNotPassWithoutEveryClassOfALog(t *testing.T) {
	long(t)
	for limit, passes := range map[string]bool{"100ms": false, "2s": true} {
		t.Run(limit, func(t *testing.T) {
			inBubble(t, eightSlots, func(r *rig) {
				log := r.logOf(logHeader+",class", 3000, func(i int) string {
					class := "chat"
					if i%100 == 99 {
						class = fmt.Sprint("rare", i/100)
					}
					return fmt.Sprintf("%.3f,64,2,%s", float64(i)/15, class)
				})
				mix := "WORKLOAD=" + r.write("mix.yaml", "- name: chat\n- name: rare29\n  slo: {ttft: "+limit+"}\n")
				assert.Equal(r, passes, r.search(log, mix, "SEARCH_BUDGET=3m").Rate > 0, r.console.String())
			})
		})
	}
}
