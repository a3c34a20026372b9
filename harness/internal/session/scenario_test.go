package session_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/sim"
)

// sixteenSlots serves a request of 8 tokens in 0.8 s, and so 20 a second.
var sixteenSlots = sim.Config{TTFT: 100 * ms, TPOT: 100 * ms, Slots: 16}

const slowTokens = "TPOT_SLO=150ms"

// phase returns a phase at one rate, with some changes.
func phase(name string, rate float64, d time.Duration, changes ...func(*settings.Phase)) settings.Phase {
	p := settings.Phase{Name: name, Phase: traffic.Phase{Rate: rate, FinalRate: rate, Duration: d}}
	for _, change := range changes {
		change(&p)
	}
	return p
}

func optional(p *settings.Phase) { p.Optional = true }
func noCuts(p *settings.Phase)   { p.MaxCut = new(0) }

func within(d time.Duration) func(*settings.Phase) {
	return func(p *settings.Phase) { p.RecoverWithin = d }
}

func maxOutage(d time.Duration) func(*settings.Phase) {
	return func(p *settings.Phase) { p.MaxOutage = d }
}

func doing(f func(context.Context) error) func(*settings.Phase) {
	return func(p *settings.Phase) { p.Action = settings.Action{Func: f, Shown: "a test's function"} }
}

// play sends some phases, or those of the variables, to each config, and judges the run as it was stored.
// A phase without a pass rate gets the SLO of the variables.
func (r *rig) play(phases []settings.Phase, variables ...string) *verdict.Judgement {
	s := r.open(result.ScenarioSuite, variables...)
	phases = slices.Clone(phases)
	for i := range phases {
		if phases[i].SLO.PassRate == 0 {
			phases[i].SLO = s.Settings.SLO
		}
	}
	specs, err := s.Scenario(phases)
	require.NoError(r, err)
	for _, c := range s.Settings.Configs {
		e := s.Endpoint(c)
		if _, err := e.Play(specs); err != nil {
			s.Record(session.FindingOf(err))
		}
		e.Close()
	}
	s.Close(false)
	return verdict.Judge(r.stored(result.ScenarioSuite))
}

// found lists findings as "phase: kind".
func found(findings []result.Finding) []string {
	return lo.Map(findings, func(f result.Finding, _ int) string { return fmt.Sprintf("%s: %s", f.Load, f.Kind) })
}

// A gateway stands between the client and a simulator, and can be made to freeze, to cut its streams and to refuse requests.
type gateway struct {
	mu           sync.Mutex
	open         []net.Conn
	thaws, opens time.Time
}

func (r *rig) gateway() *gateway {
	g := new(gateway)
	r.wrap = func(conn net.Conn) net.Conn {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.open = append(g.open, conn)
		if time.Now().Before(g.opens) {
			_ = conn.Close()
		}
		return gatewayConn{conn, g}
	}
	return g
}

func (g *gateway) freeze(d time.Duration) func(context.Context) error {
	return func(context.Context) error {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.thaws = time.Now().Add(d)
		return nil
	}
}

func (g *gateway) crash(down time.Duration) func(context.Context) error {
	return func(context.Context) error {
		g.mu.Lock()
		defer g.mu.Unlock()
		for _, conn := range g.open {
			_ = conn.Close()
		}
		g.open, g.opens = nil, time.Now().Add(down)
		return nil
	}
}

type gatewayConn struct {
	net.Conn
	gateway *gateway
}

// Read holds back what it has read while the gateway is frozen, and with that the simulator's next write.
func (c gatewayConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.gateway.mu.Lock()
	thaws := c.gateway.thaws
	c.gateway.mu.Unlock()
	time.Sleep(time.Until(thaws))
	return n, err
}

// start returns when the scenario began, by the simulator's log.
func (r *rig) start() time.Time {
	first := lo.MinBy(r.served(), func(a, b sim.Entry) bool { return a.Arrived.Before(b.Arrived) })
	sent, _ := lo.Find(r.records(result.ScenarioSuite), func(rec record.Request) bool { return rec.RequestID == first.RequestID })
	return first.Arrived.Add(-sent.Due.Duration())
}

func requireNear(t require.TestingT, truth time.Duration, measured record.Millis) {
	require.InDelta(t, truth.Seconds(), measured.Seconds(), max(1, truth.Seconds()/10))
}

func TestScenarioSendsItsPhasesWithoutDraining(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		ramp := phase("ramp", 2, 20*time.Second, func(p *settings.Phase) { p.FinalRate = 12 })
		j := r.play([]settings.Phase{phase("steady", 5, 10*time.Second), ramp, phase("after", 10, 10*time.Second)}, slowTokens)
		require.Equal(r, result.Passed, j.Outcome)
		require.Empty(r, j.Caveats)
		require.Nil(r, j.Ranking)
		require.Equal(r, []int{50, 140, 100}, lo.Map(j.Run.Loads, func(l *result.Load, _ int) int { return l.Summary.Requests }))
		require.InDelta(r, 7, j.Run.Loads[1].Summary.AchievedRate, 1e-9)

		start := r.start()
		arrived := func(from, to float64) int {
			return lo.CountBy(r.served(), func(e sim.Entry) bool {
				at := e.Arrived.Sub(start).Seconds()
				return from <= at && at < to
			})
		}
		require.Equal(r, []int{50, 140, 100}, []int{arrived(0, 10), arrived(10, 30), arrived(30, 40)})
		require.InDelta(r, 45, arrived(10, 20), 12, "the first half of the ramp has a mean of 4.5 a second")
		for _, l := range j.Run.Loads {
			require.InDelta(r, l.Summary.Requests, *l.Metrics.Requests, 15, "each phase has the metrics of its own time")
		}
	})
}

func TestRecoveryIsThatOfTheSimulatorsLog(t *testing.T) {
	long(t)
	for i, spike := range []time.Duration{5 * time.Second, 10 * time.Second, 20 * time.Second} {
		t.Run(spike.String(), func(t *testing.T) {
			inBubble(t, sixteenSlots, func(r *rig) {
				j := r.play([]settings.Phase{
					phase("steady", 10, 10*time.Second), phase("spike", 32, spike, optional), phase("after", 10, 50*time.Second, within(15*time.Second)),
				}, slowTokens, "TTFT_SLO=1s", fmt.Sprint("SEED=", i+1))

				var truth time.Duration
				began := r.start().Add(10*time.Second + spike)
				for _, e := range r.served() {
					if e.TTFT() > time.Second {
						truth = max(truth, e.Arrived.Sub(began))
					}
				}
				require.Greater(r, truth, 2*time.Second)
				requireNear(r, truth, j.Run.Loads[2].Summary.Recovery.Took)
				require.Equal(r, lo.Ternary(truth > 15*time.Second, []string{"after: slow_recovery"}, []string{}), found(j.Problems))
				require.Equal(r, spike == 20*time.Second, j.Outcome == result.Failed)
			})
		})
	}
}

func TestSlowRecoveryFailsAPhaseThatIsLongEnoughToDiluteIt(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		restart := phase("restart", 4, 200*time.Second, within(5*time.Second), doing(r.gateway().crash(10*time.Second)))
		j := r.play([]settings.Phase{restart}, slowTokens)
		require.Greater(r, j.Run.Loads[0].Summary.Tiers[0].PassRate, 0.95)
		require.Equal(r, []string{"restart: slow_recovery"}, found(j.Problems))
		require.Equal(r, result.Breached, j.Run.Loads[0].Verdict())
	})
}

func TestServerThatStaysOverloadedDoesNotRecover(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		j := r.play([]settings.Phase{phase("spike", 40, 5*time.Second, optional), phase("after", 21, 15*time.Second, within(5*time.Second))},
			slowTokens)
		require.Equal(r, []string{"after: no_recovery"}, found(j.Problems))
		require.False(r, j.Run.Loads[1].Summary.Recovery.Took.Present())
	})
}

// silence returns the longest time in which the simulator began or ended no reply. Those of its replies are short.
func (r *rig) silence() (longest time.Duration) {
	var times []time.Time
	for _, e := range r.served() {
		if e.Outcome == sim.Completed {
			times = append(times, e.LastToken)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	for i := 1; i < len(times); i++ {
		longest = max(longest, times[i].Sub(times[i-1]))
	}
	return longest
}

func TestOutageIsThatOfTheSimulatorsLog(t *testing.T) {
	for name, fault := range map[string]func(*gateway, time.Duration) func(context.Context) error{
		"freeze": (*gateway).freeze, "crash": (*gateway).crash,
	} {
		for _, length := range []time.Duration{1500 * ms, 5 * time.Second, 25 * time.Second} {
			t.Run(fmt.Sprint(name, length), func(t *testing.T) {
				inBubble(t, sim.Config{TTFT: 50 * ms, TPOT: 30 * ms}, func(r *rig) {
					j := r.play([]settings.Phase{
						phase("steady", 20, 5*time.Second, maxOutage(time.Second), noCuts),
						phase("fault", 20, 10*time.Second, optional, maxOutage(2*time.Second), doing(fault(r.gateway(), length))),
						phase("after", 20, 20*time.Second, optional),
					})
					outage := j.Run.Loads[1].Summary.Outage
					requireNear(r, r.silence(), outage.Length())
					require.InDelta(r, length.Seconds(), outage.Length().Seconds(), 0.3, "all of it counts, also beyond the end of the phase")
					require.Equal(r, result.Feasible, j.Run.Loads[0].Verdict(), "the action is no fault of the phase before it")
					if length > 2*time.Second {
						require.Equal(r, []string{"fault: outage_too_long"}, found(j.Problems))
					} else {
						require.Equal(r, result.Passed, j.Outcome)
						require.Contains(r, found(j.Caveats), "fault: outage")
					}
				})
			})
		}
	}
}

func TestStreamsThatAnActionCutsCountInItsPhase(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		j := r.play([]settings.Phase{
			phase("steady", 15, 5*time.Second, noCuts), phase("kill", 15, time.Minute, noCuts, doing(r.gateway().crash(0))),
		}, slowTokens)
		cut := lo.CountBy(r.served(), func(e sim.Entry) bool { return e.Outcome == sim.Disconnected })
		require.Greater(r, cut, 5)
		require.Equal(r, []string{"kill: too_many_cut"}, found(j.Problems))
		require.Equal(r, cut, j.Problems[0].Count)
		require.Zero(r, j.Run.Loads[0].Summary.Failed)
	})
}

func TestOverloadIsNotBlamedOnTheKillThatFollowsIt(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		j := r.play([]settings.Phase{
			phase("steady", 100, 4*time.Second), phase("kill", 5, 5*time.Second, optional, doing(r.gateway().crash(0))),
		}, slowTokens)
		require.Equal(r, []string{"steady: missed_slo"}, found(j.Problems))
		steady := j.Run.Loads[0]
		require.Len(r, steady.Summary.Failures, 1)
		require.Equal(r, record.AlreadyLate, steady.Diagnosis.Failure.Kind)
		for _, stored := range r.records(result.ScenarioSuite) {
			require.NotEqual(r, record.AlreadyLate, stored.Status)
		}
	})
}

func TestRequestsThatMissedBeforeAnOptionalPhaseStayInTheirOwn(t *testing.T) {
	config := sim.Config{TTFT: 50 * ms, TPOT: 10 * ms, Faults: []sim.Fault{{Kind: sim.FaultHang, After: 10, Every: 5}}}
	inBubble(t, config, func(r *rig) {
		j := r.play([]settings.Phase{phase("steady", 10, 10*time.Second), phase("spike", 20, 5*time.Second, optional)}, "TIMEOUT=20s")
		require.Equal(r, []string{"steady: missed_slo"}, found(j.Problems))
	})
}

func TestPhaseHasItsOwnSLO(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		loose := func(p *settings.Phase) {
			p.SLO = slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: 10 * time.Second}}, PassRate: 1}
		}
		j := r.play([]settings.Phase{phase("loose", 30, 10*time.Second, loose), phase("strict", 10, 5*time.Second)}, slowTokens)
		require.Equal(r, []string{"feasible", "infeasible"}, verdicts(j.Run))
		require.NotNil(r, j.Run.Loads[1].Diagnosis)
	})
}

func TestActionThatFailsOrNeverEndsLeavesTheRunUndecided(t *testing.T) {
	for kind, action := range map[result.Kind]func(context.Context) error{
		result.ActionFailed: func(context.Context) error { return errors.New("no such deployment") },
		result.ActionUnfinished: func(ctx context.Context) error {
			<-ctx.Done()
			return ctx.Err()
		},
	} {
		t.Run(string(kind), func(t *testing.T) {
			inBubble(t, sixteenSlots, func(r *rig) {
				j := r.play([]settings.Phase{
					phase("steady", 5, 5*time.Second), phase("rollout", 5, 5*time.Second, doing(action)), phase("after", 5, 5*time.Second),
				}, slowTokens)
				require.Equal(r, result.Undecided, j.Outcome)
				require.Equal(r, []string{": " + string(kind)}, found(j.Problems))
				require.Equal(r, []string{"feasible", "stopped", lo.Ternary(kind == result.ActionFailed, "skipped", "stopped")}, verdicts(j.Run))
			})
		})
	}
}

// delayed returns an action that waits, and then does another. One that is detached returns at once.
func delayed(wait time.Duration, detached bool, action func(context.Context) error) func(*settings.Phase) {
	return doing(func(ctx context.Context) error {
		if detached {
			time.AfterFunc(wait, func() { _ = action(ctx) })
			return nil
		}
		time.Sleep(wait)
		return action(ctx)
	})
}

func nothing(context.Context) error { return nil }

func TestTroubleThatComesLateOrIsHardToSee(t *testing.T) {
	const s = time.Second
	type phases = []settings.Phase
	for name, c := range map[string]struct {
		phases           func(*gateway) phases
		tokens           int
		want             []string
		outage, recovery time.Duration // of the first phase
	}{
		"an action that outlasts its phase": {
			phases: func(g *gateway) phases {
				return phases{phase("rollout", 5, 5*s, noCuts, maxOutage(s), delayed(8*s, false, g.crash(2*s))), phase("next", 5, 10*s, optional)}
			},
			want: []string{"rollout: outage_too_long", "rollout: too_many_cut"}, outage: 2 * s,
		},
		"an action that ends while the load drains": {
			phases: func(*gateway) phases { return phases{phase("rollout", 1, 5*s, delayed(8*s, false, nothing))} },
			tokens: 300, want: []string{": action_unfinished"},
		},
		"a server that dies at the end": {
			phases: func(g *gateway) phases {
				return phases{phase("rollout", 5, 60*s, delayed(58*s, true, g.crash(time.Hour)))}
			},
			want: []string{": server_failed"},
		},
		"a server that an optional phase ends": {
			phases: func(g *gateway) phases {
				return phases{phase("steady", 5, 5*s), phase("end", 5, 5*s, optional, doing(g.crash(time.Hour)))}
			},
		},
		"a late outage in the time to recover": {
			phases: func(g *gateway) phases {
				return phases{phase("rollout", 0.5, 150*s, within(120*s), delayed(100*s, false, g.crash(8*s)))}
			},
			recovery: 106 * s,
		},
		"an outage after the time to recover": {
			phases: func(g *gateway) phases {
				return phases{phase("rollout", 5, 100*s, within(10*s), delayed(70*s, false, g.crash(3*s)))}
			},
			want: []string{"rollout: slow_recovery"}, recovery: 73 * s,
		},
		"an outage across two actions": {
			phases: func(g *gateway) phases {
				return phases{phase("down", 5, 8*s, optional, maxOutage(10*s), doing(g.crash(16*s))), phase("up", 5, 10*s, optional, doing(nothing))}
			},
			want: []string{"down: outage_too_long"}, outage: 16 * s,
		},
		"an outage that only one request meets": {
			phases: func(g *gateway) phases {
				return phases{phase("steady", 0.5, 20*s), phase("rollout", 0.5, 180*s, maxOutage(2*s), doing(g.crash(5*s)))}
			},
			want: []string{"rollout: outage_unseen"},
		},
		"replies that outlast their phases": {
			phases: func(*gateway) phases {
				return phases{phase("steady", 2, 3*s), phase("rollout", 2, 3*s, doing(nothing)), phase("spike", 4, s, optional)}
			},
			tokens: 300,
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{TTFT: 50 * ms, TPOT: 30 * ms}, func(r *rig) {
				j := r.play(c.phases(r.gateway()), fmt.Sprint("OUTPUT_TOKENS=", max(8, c.tokens)))
				require.ElementsMatch(r, c.want, found(j.Problems))
				if c.outage > 0 {
					requireNear(r, c.outage, j.Run.Loads[0].Summary.Outage.Length())
				}
				if c.recovery > 0 {
					requireNear(r, c.recovery, j.Run.Loads[0].Summary.Recovery.Took)
				}
				source := result.Source{Run: j.Run, Records: result.Records(filepath.Join(r.out, result.ScenarioSuite))}
				_, err := verdict.Again(source, verdict.Change{Apply: func(s slo.SLO) slo.SLO { return s.Impose(slo.TPOT, slo.Limit{Base: ms}) }})
				require.NoError(r, err, "no record is missed under another SLO")
			})
		})
	}
}

func TestKillDoesNotFailAPhaseByLeavingItOnlyItsStrayMisses(t *testing.T) {
	config := sim.Config{TTFT: 50 * ms, TPOT: 30 * ms, Faults: []sim.Fault{{Kind: sim.FaultHTTP500, After: 10, Every: 40}}}
	inBubble(t, config, func(r *rig) {
		j := r.play([]settings.Phase{
			phase("steady", 5, 10*time.Second, within(time.Second)), phase("kill", 1, time.Second, optional, doing(r.gateway().crash(0))),
		}, "OUTPUT_TOKENS=300")
		require.Equal(r, 1, j.Run.Loads[0].Summary.Failed)
		require.Equal(r, []string{"steady: taken_over"}, found(j.Problems))
	})
}

func TestEngineThatHangsInTheLastSecondsFailsTheScenario(t *testing.T) {
	config := sim.Config{TTFT: 50 * ms, TPOT: 10 * ms, Faults: []sim.Fault{{Kind: sim.FaultHang, After: 295}}}
	inBubble(t, config, func(r *rig) {
		j := r.play([]settings.Phase{phase("steady", 5, time.Minute)})
		require.True(r, j.Run.Loads[0].Holds())
		require.Equal(r, []string{": server_failed"}, found(j.Problems))
	})
}

func TestInterruptedScenarioKeepsItsRecordsAndIsResumedWhole(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		phases := []settings.Phase{phase("one", 5, 10*time.Second), phase("two", 5, 10*time.Second), phase("three", 5, 10*time.Second)}
		var interrupt context.CancelFunc
		r.ctx, interrupt = context.WithTimeout(r.ctx, 18*time.Second)
		defer interrupt()
		j := r.play(phases, slowTokens)
		require.Equal(r, result.Interrupted, j.Outcome)
		require.Equal(r, []string{"feasible", "stopped", "skipped"}, verdicts(j.Run))
		require.Len(r, r.records(result.ScenarioSuite), lo.CountBy(r.served(), func(e sim.Entry) bool { return e.Outcome == sim.Completed }))

		r.ctx = r.Context()
		require.Equal(r, result.Passed, r.play(phases, slowTokens, "RESUME=1").Outcome)
		require.Len(r, r.records(result.ScenarioSuite), 150)
		served := len(r.served())
		require.Equal(r, result.Passed, r.play(phases, slowTokens, "RESUME=1").Outcome)
		require.Len(r, r.served(), served, "a scenario that is done is not sent again")
	})
}

func TestStoredScenarioIsJudgedAgainAlike(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		live := r.play([]settings.Phase{
			phase("steady", 10, 5*time.Second),
			phase("restart", 10, 30*time.Second, noCuts, within(8*time.Second), doing(r.gateway().crash(5*time.Second))),
		}, slowTokens)
		source := result.Source{Run: live.Run, Records: result.Records(filepath.Join(r.out, result.ScenarioSuite))}
		again := func(tpot time.Duration) *verdict.Judgement {
			judged, err := verdict.Again(source, verdict.Change{Apply: func(s slo.SLO) slo.SLO { return s.Impose(slo.TPOT, slo.Limit{Base: tpot}) }})
			require.NoError(r, err)
			return verdict.Judge(judged.Run)
		}
		require.Equal(r, []string{"restart: too_many_cut"}, found(live.Problems))
		looser := again(time.Second)
		require.Equal(r, live.Problems, looser.Problems)
		require.Equal(r, live.Run.Loads[1].Summary.Outage, looser.Run.Loads[1].Summary.Outage)
		require.Equal(r, live.Run.Loads[1].Summary.Recovery, looser.Run.Loads[1].Summary.Recovery)
		require.Equal(r, []string{"steady: missed_slo", "restart: too_many_cut", "restart: no_recovery"}, found(again(50*ms).Problems))
	})
}

func TestServerThatASpikeKillsFailsTheScenario(t *testing.T) {
	config := sim.Config{TTFT: 50 * ms, TPOT: 10 * ms, Faults: []sim.Fault{{Kind: sim.FaultDie, After: 100}}}
	inBubble(t, config, func(r *rig) {
		j := r.play([]settings.Phase{phase("steady", 10, 5*time.Second), phase("spike", 30, 5*time.Second, optional)})
		require.Equal(r, []string{": server_failed"}, found(j.Problems))
	})
}

func TestServerThatHangsFailsWithoutTheWholeTimeout(t *testing.T) {
	config := sim.Config{TTFT: 50 * ms, TPOT: 10 * ms, Faults: []sim.Fault{{Kind: sim.FaultHang, After: 30}}}
	inBubble(t, config, func(r *rig) {
		r.deadline = time.Now().Add(3 * time.Minute)
		j := r.play([]settings.Phase{phase("steady", 2, 20*time.Second), phase("after", 2, 20*time.Second)}, "MAX_IN_FLIGHT=20")
		require.Equal(r, result.Failed, j.Outcome)
		require.Equal(r, []string{"steady: missed_slo", "after: missed_slo", ": server_failed"}, found(j.Problems))
		require.Equal(r, []result.Failure{{Kind: record.Timeout, Count: 40, Example: j.Run.Loads[1].Summary.Failures[0].Example}},
			j.Run.Loads[1].Summary.Failures)
	})
}

func TestFreezeIsDiagnosedAsAnOutage(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 50 * ms, TPOT: 30 * ms}, func(r *rig) {
		j := r.play([]settings.Phase{phase("frozen", 10, 30*time.Second, doing(r.gateway().freeze(5*time.Second)))})
		require.Equal(r, result.SignOutage, j.Run.Loads[0].Diagnosis.Sign)
	})
}

func TestSweepNamesAnOutageAndCutStreams(t *testing.T) {
	long(t)
	inBubble(t, sim.Config{TTFT: 50 * ms, TPOT: 30 * ms}, func(r *rig) {
		g := r.gateway()
		time.AfterFunc(20*time.Second, func() { _ = g.freeze(5 * time.Second)(r.ctx) })
		time.AfterFunc(40*time.Second, func() { _ = g.crash(0)(r.ctx) })
		run, err := r.sweep("RATES=10", "DURATION=150s", "OUTPUT_TOKENS=24")
		require.NoError(r, err)
		j := verdict.Judge(run)
		require.Equal(r, result.Passed, j.Outcome)
		require.Equal(r, []string{"rate=10: outage", "rate=10: cut_streams"}, found(j.Caveats)[:2])
		requireNear(r, 5*time.Second, j.Caveats[0].Latency)
		require.Equal(r, run.Loads[0].Summary.Failed, j.Caveats[1].Count)
	})
}

func TestSweepNamesAFreezeAmongLongWaits(t *testing.T) {
	for variable, ttft := range map[string]time.Duration{
		"INPUT_TOKENS=lognormal:200:400": 300 * ms, "TTFT_SLO=10s": 1500 * ms, "API=embeddings": 1200 * ms,
	} {
		t.Run(variable, func(t *testing.T) {
			inBubble(t, sim.Config{TTFT: ttft, TPOT: 30 * ms}, func(r *rig) {
				g := r.gateway()
				time.AfterFunc(30*time.Second, func() { _ = g.freeze(5 * time.Second)(r.ctx) })
				run, err := r.sweep(variable, "RATES=4", "DURATION=50s", "SEED=2") // with which no huge prompt comes just then
				require.NoError(r, err)
				requireNear(r, 5*time.Second, run.Loads[0].Summary.NotableOutage())
			})
		})
	}
}

func TestSlowFirstTokensOnAnIdleServerAreNoOutage(t *testing.T) {
	inBubble(t, sim.Config{PrefillTime: ms}, func(r *rig) {
		run, err := r.sweep("RATES=0.05", "REQUESTS=20", "INPUT_TOKENS=lognormal:800:1500", "TTFT_SLO=30s")
		require.NoError(r, err)
		require.Greater(r, run.Loads[0].Summary.Outage.Length().Seconds(), 1.0)
		require.NotContains(r, found(verdict.Judge(run).Caveats), "rate=0.05: outage")
	})
}
