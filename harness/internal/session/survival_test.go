package session_test

import (
	"context"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/sim"
)

var twoLoads = []string{"RATES=4,5", "REQUESTS=40", "WARMUP=0"}

// sweepThrough sends a required load for ten seconds and then an optional one. Each connection comes from dial.
func (r *rig) sweepThrough(dial func(ctx context.Context, elapsed time.Duration) (net.Conn, error), variables ...string) *result.Run {
	start := time.Now()
	o := r.options(result.SweepSuite, append(variables, twoLoads...)...)
	o.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx, time.Since(start)) }
	s, err := session.Open(r.ctx, o)
	require.NoError(r, err)
	run, _ := r.table(s, result.SweepSuite, rateSpecs(s))
	return run
}

func failureKinds(l *result.Load) (kinds []record.Status) {
	for _, f := range l.Summary.Failures {
		kinds = append(kinds, f.Kind)
	}
	return kinds
}

func TestAServerThatCrashesAndComesBackDuringALoadNeverPasses(t *testing.T) {
	for name, tc := range map[string]struct {
		ttft     time.Duration
		variable string
		problem  result.Kind
		want     result.Outcome
	}{
		"its counters were reset": {ms, "METRICS=1", result.ServerFailed, result.Failed},
		"it has no metrics":       {ms, "METRICS=0", result.MayHaveDied, result.Undecided},
		"its streams were cut":    {500 * ms, "METRICS=0", result.MayHaveDied, result.Undecided},
	} {
		t.Run(name, func(t *testing.T) {
			config := sim.Config{TTFT: tc.ttft, TPOT: ms}
			inBubble(t, config, func(r *rig) {
				config.Faults = []sim.Fault{{Kind: sim.FaultDie, After: 50}}
				crashing := r.serve(config)
				run := r.sweepThrough(func(ctx context.Context, elapsed time.Duration) (net.Conn, error) {
					if elapsed < 16*time.Second {
						return crashing.Dial(ctx, "tcp", "")
					}
					return r.server.Dial(ctx, "tcp", "")
				}, tc.variable)
				assert.Contains(r, failureKinds(run.Loads[1]), record.Refused)
				assert.NotEmpty(r, r.served(), "it came back")
				resumed, _ := r.sweep(append(twoLoads, tc.variable, "RESUME=1")...)
				for _, run := range []*result.Run{run, resumed} {
					assert.Equal(r, tc.want, run.Status)
					assert.Equal(r, tc.problem, run.Problems[0].Kind)
				}
			})
		})
	}
}

func TestADoubtAboutTheServersLifeHidesNoFailure(t *testing.T) {
	inBubble(t, sim.Config{TTFT: ms, TPOT: ms}, func(r *rig) {
		run := r.sweepThrough(func(ctx context.Context, elapsed time.Duration) (net.Conn, error) {
			if elapsed > 3*time.Second && elapsed < 6*time.Second {
				return nil, syscall.ECONNREFUSED
			}
			return r.server.Dial(ctx, "tcp", "")
		})
		assert.Equal(r, []string{"infeasible", "feasible"}, verdicts(run))
		assert.Equal(r, result.Failed, run.Status)
		assert.False(r, run.Configs[0].Died)
	})
}

func TestAFrozenServerNeverPasses(t *testing.T) {
	for name, tc := range map[string]struct {
		cap       string
		interrupt time.Duration
		want      result.Outcome
	}{
		"the check ends":         {"1h", time.Hour, result.Failed},
		"a cap cuts it short":    {"60s", time.Hour, result.Undecided},
		"the user interrupts it": {"1h", time.Minute, result.Interrupted},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{TTFT: ms, TPOT: ms, Faults: []sim.Fault{{Kind: sim.FaultHang, After: 50}}}, func(r *rig) {
				ctx, cancel := context.WithTimeout(r.ctx, tc.interrupt)
				defer cancel()
				r.ctx = ctx
				run := r.sweepThrough(func(ctx context.Context, elapsed time.Duration) (net.Conn, error) {
					if elapsed < 14*time.Second {
						return r.server.Dial(ctx, "tcp", "")
					}
					near, far := net.Pipe()
					go func() { _, _ = io.Copy(io.Discard, far) }()
					return near, nil
				}, "TIMEOUT=3s", "METRICS=0", "MAX_DURATION="+tc.cap)
				assert.Equal(r, []string{"feasible", "stopped"}, verdicts(run), "so a resumed run sends the second load again")
				assert.Equal(r, []record.Status{record.Timeout}, failureKinds(run.Loads[1]))
				assert.Equal(r, tc.want, run.Status)
			})
		})
	}
}

func TestAServerThatHangsInAnOptionalLoadFailsTheRunThoughItsHealthIsGood(t *testing.T) {
	inBubble(t, sim.Config{TTFT: ms, TPOT: ms, Faults: []sim.Fault{{Kind: sim.FaultHang, After: 60, Every: 1}}}, func(r *rig) {
		run, _ := r.sweep(append(twoLoads, "MIN_RATE=4", "TIMEOUT=20s")...)
		assert.Equal(r, result.Feasible, run.Loads[0].Verdict())
		assert.True(r, run.Configs[0].Died)
		assert.Equal(r, result.Failed, verdict.Judge(run).Outcome)
	})
}
