package session_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/sim"
)

func server(action string) func(*settings.Phase) {
	return func(p *settings.Phase) { p.Action = lo.Must(settings.OnServer(action)) }
}

// ownSimulator returns the variable of a plan in which the run starts [sixteenSlots] itself.
func (r *rig) ownSimulator() string {
	const plan = "configs: {name: own, sim: {ttft: 100ms, tpot: 100ms, slots: 16}}"
	require.NoError(r, os.WriteFile(filepath.Join(r.out, configsFile), []byte(plan), 0o600))
	return "PLAN=" + configsFile
}

func TestOnlyAKillCutsStreams(t *testing.T) {
	for action, cuts := range map[string]bool{"stop": false, "kill": true} {
		t.Run(action, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				r.play([]settings.Phase{
					phase("steady", 10, 10*time.Second),
					phase("down", 10, 5*time.Second, server(action), optional),
					phase("back", 10, 10*time.Second, server("start"), within(time.Second)),
				}, r.ownSimulator(), slowTokens, "ARRIVAL=even")
				run := r.stored(result.ScenarioSuite)
				require.Equal(r, result.Passed, run.Status)
				broken := lo.CountBy(r.records(result.ScenarioSuite), func(rec record.Request) bool { return rec.Events > 0 && !rec.OK() })
				down := run.Loads[1].Summary
				if cuts {
					require.InDelta(r, 7, broken, 1, "those that were streaming")
				} else {
					require.Zero(r, broken)
				}
				require.Equal(r, cuts, down.Cut > 0)
				require.InDelta(r, 50+broken, down.Failed, 2)
				require.Zero(r, run.Loads[0].Summary.Failed+run.Loads[2].Summary.Failed)
			})
		})
	}
}

func TestActionsOnTheServerTakeTurns(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		j := r.play([]settings.Phase{
			phase("steady", 10, 5*time.Second),
			phase("stop", 10, 100*ms, server("stop"), optional),
			phase("start", 10, 100*ms, server("start"), optional),
			phase("restart", 10, 10*time.Second, server("restart"), within(3*time.Second)),
		}, r.ownSimulator(), slowTokens, "ARRIVAL=even")
		require.Equal(r, result.Passed, j.Outcome)
		loads := r.stored(result.ScenarioSuite).Loads
		require.Greater(r, loads[1].Phase.Acted, loads[3].Phase.From, "the streams took longer to end")
		require.IsNonDecreasing(r, []record.Millis{loads[1].Phase.Acted, loads[2].Phase.Acted, loads[3].Phase.Acted})
	})
}

func TestAServerThatIsLeftDownStartsForTheNextLoad(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		s := r.open(result.ScenarioSuite, r.ownSimulator(), slowTokens)
		usual := func(p *settings.Phase) { p.SLO = s.Settings.SLO }
		specs, err := s.Scenario([]settings.Phase{
			phase("steady", 5, 5*time.Second, usual), phase("down", 5, time.Second, usual, optional, server("kill")),
		})
		require.NoError(r, err)
		e := s.Endpoint(s.Settings.Configs[0])
		for start := 1; start <= 2; start++ {
			loads, err := e.Play(specs)
			require.NoError(r, err)
			require.Equal(r, start, loads[0].Start)
			require.Zero(r, loads[0].Summary.Failed)
		}
		e.Close()
		s.Close(false)
	})
}

func TestTheExampleOverloadsTheSimulatorAndPasses(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		opts := r.options(result.ScenarioSuite)
		opts.Environ = []string{"SLOBENCH_OUT=" + r.out}
		began := time.Now()
		s, err := session.Open(r.ctx, opts)
		require.NoError(r, err)
		specs, err := s.Scenario(nil)
		require.NoError(r, err)
		e := s.Endpoint(s.Settings.Configs[0])
		loads, err := e.Play(specs)
		require.NoError(r, err)
		e.Close()
		s.Close(false)
		require.Less(r, time.Since(began), 28*time.Second)
		require.Equal(r, result.Passed, verdict.Judge(r.stored(result.ScenarioSuite)).Outcome)
		named := lo.KeyBy(loads, func(l *result.Load) string { return l.Name })
		require.False(r, named["spike"].Holds())
		require.Positive(r, named["recovery"].Summary.Recovery.Took)
		require.Positive(r, named["storm"].Summary.Cancelled)
		require.Positive(r, named["restart"].Phase.Acted)
	})
}
