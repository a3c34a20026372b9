package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/livetest"
)

// marked returns a text by which [running] finds the processes of one test.
func marked() string { return fmt.Sprintf("mark-%d-%x", os.Getpid(), rand.Uint64()) }

func TestInterruptingAScenarioKeepsItsRecordsAndLeavesNoProcess(t *testing.T) {
	t.Parallel()
	mark := marked()
	plan := fmt.Sprintf(`configs: {name: a, launch: {command: [%q, sim, --addr, "127.0.0.1:{port}", --model, %s]}}`, binary(t), mark)
	j := slobench(t, with(tiny, "SLOBENCH_PLAN="+writeFile(t, "plan.yaml", plan), scenario(t, briefPhase,
		"name: rollout, rate: 50, duration: 1h, run: [sh, -c, 'trap \"\" TERM; sleep 600; exit', "+mark+"]",
		"name: never, rate: 50, duration: 1s")), "run", "Scenario")
	j.awaitRecords("scenario", `"load":"rollout"`, 20)
	require.GreaterOrEqual(t, running(t, mark), 2)
	require.NoError(t, j.Process.Signal(os.Interrupt))
	run := j.exits(3).run("scenario")
	assert.Zero(t, running(t, mark))
	assert.Equal(t, "interrupted", run.Status)
	assert.Equal(t, []string{"a/steady#1 completed", "a/rollout#1 stopped", "a/never#1 skipped"}, run.states())
	assert.GreaterOrEqual(t, len(j.requests("scenario")), 20)
	assert.NotContains(t, j.kinds("scenario"), "action_failed")
}

func TestAPhasesCommandRunsBesideItsFileAndShowsNoSecret(t *testing.T) {
	t.Parallel()
	const script = `'ls; env | grep ^SLOBENCH_; echo "$1 $MY_TOKEN"; exit 7'`
	j := slobench(t, with(tiny, "MY_TOKEN=SECRET000001", "MY_KEY=SECRET000002", scenario(t, briefPhase,
		"name: rollout, rate: 50, duration: 1h, run: [sh, -c, "+script+", sh, {env:MY_KEY}]")), "run", "Scenario").exits(3)
	assert.Equal(t, "scenario.yaml\n[redacted] [redacted]\n", j.file("scenario", "logs", "default.rollout.log"))
	assert.Regexp(t, `(?s)exit status 7.*scenario.yaml`, j.finding("scenario", "action_failed").Detail)
	assert.NotContains(t, j.everythingWritten(), "SECRET")
}

func TestAServerThatDoesNotComeBackFails(t *testing.T) {
	t.Parallel()
	for kind, c := range map[string]struct{ secondStart, keys string }{
		"server_failed": {"exit 1", "duration: 1h, optional: true"},
		"no_recovery":   {"sleep 600", "duration: 2s, recover_within: 1s"},
	} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			mark := marked()
			script := fmt.Sprintf(`mkdir started && exec %q sim --addr 127.0.0.1:{port} --model %s; %s; exit`, binary(t), mark, c.secondStart)
			plan := writeFile(t, "plan.yaml", fmt.Sprintf(`configs: {name: a, launch: {command: [sh, -c, %q]}}`, script))
			file := scenario(t, briefPhase, "name: restart, rate: 50, server: restart, "+c.keys)
			slobench(t, with(tiny, "SLOBENCH_PLAN="+plan, file), "run", "Scenario").exits(1).finding("scenario", kind)
			assert.Zero(t, running(t, mark))
		})
	}
}

func TestTheMemoryOfAFleetIsNotThatOfWhatWasLaunchedBeforeIt(t *testing.T) {
	t.Parallel()
	plan := fmt.Sprintf(`configs: {name: a, replicas: [%q], launch: {command: [%q, sim, --addr, "127.0.0.1:{port}"]}}`,
		simulator(t, sim.Config{}).URL, binary(t))
	j := slobench(t, with(tiny, "SLOBENCH_PLAN="+writeFile(t, "plan.yaml", plan), scenario(t, briefPhase)), "run", "Scenario").exits(0)
	assert.Equal(t, "process_resident_memory_bytes", j.run("scenario").Loads[0].Memory.Source)
}

func TestLiveLlamaServerIsKilledAndRestartedUnderLoad(t *testing.T) {
	model := livetest.Model(t, fixtures.Model{})
	plan := writeFile(t, "plan.yaml", fmt.Sprintf(
		`configs: {name: a, launch: {command: [timeout, 5m, %q, -m, %q, --port, "{port}", -np, "2", -c, "2048", -t, "1", --offline]}}`,
		livetest.Program(t, "llama-server"), model))
	j := slobench(t, with(tiny, "SLOBENCH_PLAN="+plan, scenario(t,
		"name: steady, rate: 10, duration: 1s",
		"name: down, rate: 10, duration: 1s, server: kill, optional: true",
		"name: back, rate: 10, duration: startup+5s, server: start, recover_within: startup+4s",
	)), "run", "Scenario").exits(0)
	run := j.run("scenario")
	assert.Equal(t, []string{"a/steady#1 completed", "a/down#1 completed", "a/back#1 completed"}, run.states())
	assert.Greater(t, run.Loads[1].Summary.Failed, 5)
	memory := run.Loads[2].Memory
	assert.Equal(t, "process tree", memory.Source)
	assert.InDelta(t, 8<<30, memory.Cache, 0)
	assert.Greater(t, memory.Points[len(memory.Points)-1].Bytes, 5e6, "the server is a child of timeout, which holds next to nothing")
	assert.Zero(t, running(t, model))
}
