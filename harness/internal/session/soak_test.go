package session_test

import (
	"context"
	"net"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

func soak(p *settings.Phase) { p.Soak = true }

// cheaply adds to some variables those that spare a long test the scrapes of every second, and most tokens.
func cheaply(variables ...string) []string {
	return append([]string{"METRICS=0", "MEMORY_METRIC=process_resident_memory_bytes", "OUTPUT_TOKENS=2"}, variables...)
}

func quickServer(change func(*sim.Config)) sim.Config {
	c := sim.Config{TTFT: 100 * ms, TPOT: 20 * ms}
	change(&c)
	return c
}

// soakThen is a soak of 20 minutes and 600 requests, and a phase after it.
func soakThen(changes ...func(*settings.Phase)) []settings.Phase {
	return []settings.Phase{phase("soak", 0.5, 20*time.Minute, append(changes, soak)...), phase("after", 1, 10*time.Second)}
}

// soakAgain judges the stored scenario from its records, under a TTFT limit of an hour.
func (r *rig) soakAgain() *verdict.Judgement {
	source, err := result.Open(filepath.Join(r.out, result.ScenarioSuite))
	require.NoError(r, err)
	source, err = verdict.Again(source, verdict.Change{NewTTFT: true, Apply: func(s slo.SLO) slo.SLO {
		return s.Impose(slo.TTFT, slo.Limit{Base: time.Hour})
	}})
	require.NoError(r, err)
	return verdict.Judge(source.Run)
}

func TestALeakFailsASoakEarlyWithItsSize(t *testing.T) {
	inBubble(t, quickServer(func(c *sim.Config) { c.LeakBytes = 1e6 }), func(r *rig) {
		variables := cheaply("ARRIVAL=even")
		j := r.play(soakThen(), variables...)
		require.Equal(r, []string{"soak: steady_growth"}, found(j.Problems))
		assert.Equal(r, result.MemoryGrowth, j.Problems[0].Name)
		assert.InEpsilon(r, 1800e6, j.Problems[0].Value, 0.03)
		l := j.Run.Loads[0]
		assert.InDelta(r, 18, l.Phase.To.Duration().Minutes(), 1.01)
		assert.Equal(r, l.Phase.To, l.Summary.Elapsed)
		assert.Equal(r, []string{"over a limit", "skipped"}, verdicts(j.Run))

		again := r.soakAgain()
		assert.Equal(r, j.Problems, again.Problems)
		assert.Equal(r, l.Summary.Growth, again.Run.Loads[0].Summary.Growth)

		sent := len(r.served())
		assert.Equal(r, j.Problems, r.play(soakThen(), append(variables, "RESUME=1")...).Problems)
		assert.Len(r, r.served(), sent, "a failure stands")
	})
}

func TestACacheThatFillsPassesASoak(t *testing.T) {
	inBubble(t, quickServer(func(c *sim.Config) { c.CacheEntries, c.CacheEntryBytes = 400, 1e7 }), func(r *rig) {
		j := r.play(soakThen(), cheaply()...)
		assert.Equal(r, result.Passed, j.Outcome, found(j.Problems))
		l := j.Run.Loads[0]
		assert.InDelta(r, result.PhaseSteps, len(l.Memory.Points), 1)
		require.Len(r, l.Summary.Growth, 3)
		assert.Equal(r, result.Growth{Of: "TTFT", Level: 100}, roughly(l.Summary.Growth[1]))
		assert.InDelta(r, 5e9, j.Run.Loads[1].Memory.Points[0].Bytes, 0)
	})
}

func roughly(g result.Growth) result.Growth {
	return result.Growth{Of: g.Of, Level: float64(int(g.Level + 0.5)), PerHour: float64(int(g.PerHour))}
}

func TestLatencyThatDriftsFailsASoak(t *testing.T) {
	drift := func(c *sim.Config) { c.Faults = []sim.Fault{{Kind: sim.FaultDrift, Delay: ms / 10}} }
	inBubble(t, quickServer(drift), func(r *rig) {
		j := r.play(soakThen(), "METRICS=0", "MEMORY_METRIC=none", "OUTPUT_TOKENS=2")
		require.Equal(r, []string{"soak: steady_growth"}, found(j.Problems))
		assert.Equal(r, "TTFT", j.Problems[0].Name)
		assert.InEpsilon(r, 180, j.Problems[0].Value, 0.1)
		assert.Less(r, j.Run.Loads[0].Phase.To.Duration(), 15*time.Minute)
		assert.Nil(r, j.Run.Loads[0].Memory)
	})
}

func TestARestartDoesNotHideALeak(t *testing.T) {
	for every, want := range map[time.Duration]result.Kind{12 * time.Minute: result.SteadyGrowth, 3 * time.Minute: result.SoakTooShort} {
		t.Run(every.String(), func(t *testing.T) {
			leaking := quickServer(func(c *sim.Config) { c.LeakBytes = 1e6 })
			inBubble(t, leaking, func(r *rig) {
				var server atomic.Pointer[sim.Server]
				var lives []*sim.Server
				for range 8 {
					lives = append(lives, r.serve(leaking))
				}
				server.Store(lives[0])
				r.dial = func(string) net.Conn {
					conn, err := server.Load().Dial(r.ctx, "tcp", "")
					assert.NoError(r, err)
					return conn
				}
				for i := 1; time.Duration(i)*every < 20*time.Minute; i++ {
					defer time.AfterFunc(time.Duration(i)*every, func() { assert.NoError(r, server.Swap(lives[i]).Close()) }).Stop()
				}
				j := r.play(soakThen(), cheaply("ARRIVAL=even")...)
				require.Len(r, j.Problems, 1, found(j.Problems))
				assert.Equal(r, want, j.Problems[0].Kind)
				assert.InDelta(r, every.Seconds(), j.Problems[0].Latency.Seconds(), 10)
			})
		})
	}
}

func TestFailuresThatGrowFailASoakThatKeepsItsPassRate(t *testing.T) {
	long(t)
	fails := func(after, every int) sim.Fault { return sim.Fault{Kind: sim.FaultHTTP500, After: after, Every: every} }
	for name, c := range map[string]struct {
		faults []sim.Fault
		last   float64 // the share of the last quarter, if it grew
	}{
		"level":        {[]sim.Fault{fails(20, 25)}, 0},
		"growing":      {[]sim.Fault{fails(450, 13), fails(300, 29)}, 0.11},
		"near its end": {[]sim.Fault{fails(480, 5)}, 0.17},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, with(quickServer(func(*sim.Config) {}), c.faults...), func(r *rig) {
				j := r.play(soakThen()[:1], cheaply("ARRIVAL=even")...)
				require.Equal(r, lo.Ternary(c.last > 0, []string{"soak: misses_grew"}, []string{}), found(j.Problems))
				assert.InDelta(r, c.last, lo.FirstOrEmpty(j.Problems).Value, 0.02)
				assert.Equal(r, j.Problems, r.soakAgain().Problems)
			})
		})
	}
}

func TestAShortSoakIsUndecidedAndEveryPhaseHasMemory(t *testing.T) {
	inBubble(t, quickServer(func(c *sim.Config) { c.LeakBytes = 1e8 }), func(r *rig) {
		j := r.play([]settings.Phase{phase("before", 1, 10*time.Second), phase("soak", 1, time.Minute, soak)})
		assert.Equal(r, []string{"soak: soak_too_short"}, found(j.Problems))
		for _, l := range j.Run.Loads {
			assert.Equal(r, "process_resident_memory_bytes", l.Memory.Source)
			assert.InDelta(r, float64(l.Phase.From), float64(l.Memory.Points[0].At), 3000)
			assert.InDelta(r, float64(l.Phase.To), float64(l.Memory.Points[len(l.Memory.Points)-1].At), 3000)
		}
	})
}

func TestMemoryThatCannotBeFollowedIsRefusedBeforeTheLoad(t *testing.T) {
	for variable, p := range map[string]settings.Phase{
		"METRICS=0":            phase("soak", 1, time.Hour, soak),
		"MEMORY_METRIC=absent": phase("plain", 1, time.Hour),
	} {
		t.Run(variable, func(t *testing.T) {
			inBubble(t, sixteenSlots, func(r *rig) {
				j := r.play([]settings.Phase{p}, variable)
				require.Equal(r, []string{": bad_input"}, found(j.Problems))
				messagetest.Assert(r, j.Problems[0].Detail, "SLOBENCH_MEMORY_METRIC … none")
				assert.Empty(r, r.served())
			})
		})
	}
}

func TestASoakStopsOnceItsMissesAreBeyondRepair(t *testing.T) {
	inBubble(t, quickServer(func(*sim.Config) {}), func(r *rig) {
		j := r.play(soakThen(), cheaply("TTFT_SLO=50ms")...)
		assert.Equal(r, []string{"soak: missed_slo"}, found(j.Problems))
		assert.InDelta(r, 38, j.Run.Loads[0].Summary.Requests, 8, "30 of the 600 may miss")
		assert.Equal(r, []string{"soak: soak_unfinished"}, found(r.soakAgain().Problems))
	})
}

func TestASoakStopsAtABreachOfItsLimits(t *testing.T) {
	for want, limit := range map[string]func(*settings.Phase){"too_many_cut": noCuts, "outage_too_long": maxOutage(2 * time.Second)} {
		t.Run(want, func(t *testing.T) {
			inBubble(t, sim.Config{TTFT: 100 * ms, TPOT: 50 * ms}, func(r *rig) {
				crash := r.gateway().crash(10 * time.Second)
				phases := soakThen(limit, optional, doing(func(ctx context.Context) error {
					time.Sleep(time.Minute)
					return crash(ctx)
				}))
				j := r.play(phases, cheaply("TIMEOUT=30s", "OUTPUT_TOKENS=100")...)
				assert.Equal(r, []string{"soak: " + want}, found(j.Problems))
				assert.Less(r, j.Run.Loads[0].Phase.To.Duration(), 2*time.Minute)
			})
		})
	}
}
