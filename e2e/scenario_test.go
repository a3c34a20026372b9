package e2e_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

// scenario returns the variable that names a file with some phases, each given as its keys.
func scenario(t testing.TB, phases ...string) string {
	return "SLOBENCH_SCENARIO=" + writeFile(t, "scenario.yaml", "phases:\n  - {"+strings.Join(phases, "}\n  - {")+"}\n")
}

const briefPhase = "name: steady, rate: 50, duration: 200ms"

// states lists the loads of a run as "config/load#trial state".
func (run storedRun) states() (all []string) {
	for _, l := range run.Loads {
		all = append(all, fmt.Sprintf("%s/%s#%d %s", l.Config, l.Load, l.Trial, l.State))
	}
	return all
}

func TestAWrongScenarioSendsNothing(t *testing.T) {
	t.Parallel()
	server := simulator(t, sim.Config{})
	for keys, cause := range map[string]string{
		"cancel: 50": "50%", "run: [no-such-program]": "no-such-program", "run: [scenario.yaml]": "./scenario.yaml", "server: kill": "run: [",
	} {
		file := scenario(t, briefPhase, "name: wrong, rate: 50, duration: 1s, "+keys)
		j := slobench(t, with(tiny, "SLOBENCH_URL="+server.URL, file), "run", "Scenario").exits(2)
		assert.Contains(t, j.text(), "scenario.yaml:3: ")
		assert.Contains(t, j.text(), cause)
	}
	assert.Empty(t, server.Log())
}

func TestAScenarioIsShownDryUnusedElsewhereAndResumedUnchanged(t *testing.T) {
	t.Parallel()
	file := scenario(t, briefPhase, "name: down, rate: 50, duration: 200ms, server: kill, optional: true")
	dry := slobench(t, with(tiny, file, "SLOBENCH_DRY_RUN=1"), "run", "Scenario").exits(3)
	assert.Regexp(t, `(?s)default +steady +1 +10 .*default +down +1 +10 .*down.*kill`, dry.text())
	assert.Contains(t, slobench(t, with(tiny, file), "run", "Smoke").exits(0).tells("smoke", "unused_setting").Text, "SLOBENCH_SCENARIO")

	file = scenario(t, briefPhase)
	first := slobench(t, with(tiny, file), "run", "Scenario").exits(0)
	assert.NotContains(t, first.kinds("scenario"), "unused_setting")
	resuming := []string{"SLOBENCH_RESUME=1", "SLOBENCH_OUT=" + first.out}
	slobench(t, resuming, "run", "Scenario").exits(0)
	assert.Len(t, first.requests("scenario"), 10)
	require.NoError(t, os.WriteFile(strings.TrimPrefix(file, "SLOBENCH_SCENARIO="), []byte("phases: [{"+briefPhase+", max_cut: 0}]"), 0o600))
	assert.Contains(t, slobench(t, resuming, "run", "Scenario").exits(2).text(), "phases.steady.max_cut")
}

func TestAScenarioThatCannotEndInTimeIsNotBegun(t *testing.T) {
	t.Parallel()
	server := simulator(t, sim.Config{})
	j := slobench(t, with(tiny, "SLOBENCH_URL="+server.URL, "SLOBENCH_SCENARIO=soak", "SLOBENCH_MAX_DURATION=30m"), "run", "Scenario")
	assert.NotContains(t, j.exits(3).tells("scenario", "out_of_budget").Detail, "SLOBENCH_REQUESTS")
	assert.Zero(t, measured(server))
}

func TestScenariosOfAUsersOwnSuite(t *testing.T) {
	t.Parallel()
	completed := func(config string, trial int, phases ...string) (states []string) {
		for _, phase := range phases {
			states = append(states, fmt.Sprintf("%s/%s#%d completed", config, phase, trial))
		}
		return states
	}
	play := func(t *testing.T, flags ...string) *job {
		t.Parallel()
		j := own(t, "TwoScenarios")
		j.Args = append(j.Args, flags...)
		return j.exits(0)
	}
	t.Run("twice", func(t *testing.T) {
		j := play(t, "-test.count=2")
		for _, config := range []string{"a", "b"} {
			assert.Subset(t, j.run("own").states(), with(completed(config, 3, "steady", "rise"), completed(config, 4, "steady", "down")...))
		}
		assert.Len(t, j.run("own").Loads, 16)
		assert.Equal(t, 2, strings.Count(j.text(), "--- PASS: TestTwoScenarios/rise/b/rise "))
	})
	t.Run("one phase of one config", func(t *testing.T) {
		j := play(t, "-test.run=TwoScenarios/rise/b/rise")
		assert.Equal(t, completed("b", 1, "steady", "rise"), j.run("own").states(), "a phase needs those before it")
		assert.NotContains(t, j.text(), "rise/b/steady")
	})
}
