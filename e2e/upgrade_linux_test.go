package e2e_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/internal/livetest"
)

// upgrade returns the variable for a plan that launches two versions. Each is a command and its variables, in YAML.
func upgrade(t *testing.T, old, next string) string {
	t.Helper()
	plan := "configs: [{name: old, baseline: true, launch: {" + old + "}}, {name: new, launch: {" + next + "}}]"
	return "SLOBENCH_PLAN=" + writeFile(t, "upgrade.yaml", plan)
}

type comparedRun struct {
	Gate    struct{ Outcome, Reason, Design string }
	Configs []struct {
		Ready []float64 `json:"ready_ms"`
	}
}

func (j *job) compared() (run comparedRun) {
	j.t.Helper()
	require.NoError(j.t, json.Unmarshal([]byte(j.file("regression", "run.json")), &run))
	return run
}

// alone returns a command that cannot start while another of its kind runs, as on one GPU.
func alone(t *testing.T, lock, command string) string {
	t.Helper()
	return fmt.Sprintf("command: [%q, --nonblock, --no-fork, %q, %s]", livetest.Program(t, "flock"), lock, command)
}

func TestLiveVLLMInTurnWithASlowerStep(t *testing.T) {
	t.Parallel()
	serve := alone(t, filepath.Join(t.TempDir(), "gpu"), fmt.Sprintf(`%q, serve, tiny, --port, "{port}"`, livetest.VLLMProgram(t)))
	plan := upgrade(t, serve+`, env: {VLLM_CPU_BASE_MS: "30"}`, serve+`, env: {VLLM_CPU_BASE_MS: "39"}`)
	j := runMake(t, with(loose, plan, "SLOBENCH_INPUT_TOKENS=64", "SLOBENCH_OUTPUT_TOKENS=16", "SLOBENCH_REQUESTS=4", "SLOBENCH_CONCURRENCY=2",
		"SLOBENCH_TRIALS=6", "SLOBENCH_OUTPUT_CHECK=0", "SLOBENCH_THRESHOLDS=default=off,tpot-p50=5%"), "gate", "RUN=Regression").exits(2)
	run := j.compared()
	t.Log(run.Gate.Reason, run.Configs)
	assert.Equal(t, []string{"failed", "in-turn"}, []string{run.Gate.Outcome, run.Gate.Design})
	assert.Regexp(t, `Serving/concurrency=2 tpot-p50`, j.regressed())
	assert.Regexp(t, `tpot-p50 .* FAILED`, j.text())
	assert.Regexp(t, `(?s) 1 \D+ (old|new) .* 5 \D+\.\n.* 1 \D+ 3 \D+ 15\b`, j.text(), "the plan counts 5 more starts")
}

func TestLiveVLLMWithAQuarterOfItsSequences(t *testing.T) {
	t.Parallel()
	serve := func(sequences string) string {
		return livetest.VLLM(t, livetest.Options{Args: []string{"--max-num-seqs", sequences}, Env: []string{"VLLM_CPU_BASE_MS=20"}})
	}
	j := slobench(t, with(loose, "SLOBENCH_BASELINE_URL="+serve("16"), "SLOBENCH_URL="+serve("4"), "SLOBENCH_INPUT_TOKENS=32",
		"SLOBENCH_OUTPUT_TOKENS=4", "SLOBENCH_REQUESTS=4", "SLOBENCH_TRIALS=4", "SLOBENCH_OUTPUT_CHECK=0"), "run", "Regression").exits(1)
	assert.Regexp(t, `Serving/saturation=\d+ throughput`, j.regressed())
}

func llamaServer(t *testing.T, model string) string {
	t.Helper()
	return fmt.Sprintf(`%q, --model, %q, --alias, tiny, --host, 127.0.0.1, --port, "{port}", --ctx-size, "2048", --threads, "1", --offline`,
		livetest.Program(t, "llama-server"), model)
}

func TestLiveAHeavierModelSideBySideIsARegression(t *testing.T) {
	light, heavy := livetest.Model(t, fixtures.Model{}), livetest.Model(t, fixtures.HeavyModel())
	plan := upgrade(t, "command: ["+llamaServer(t, light)+"]", "command: ["+llamaServer(t, heavy)+"]")
	j := slobench(t, with(small, plan, "SLOBENCH_SIDE_BY_SIDE=1", "SLOBENCH_CONCURRENCY=1,2", "SLOBENCH_REQUESTS=6", "SLOBENCH_TRIALS=3",
		"SLOBENCH_OUTPUT_CHECK=0"), "run", "Regression").exits(1)
	run := j.compared()
	assert.Equal(t, []string{"failed", "side-by-side"}, []string{run.Gate.Outcome, run.Gate.Design})
	assert.Regexp(t, `Serving/concurrency=\d (ttft|tpot)-p\d+`, j.regressed())
	assert.Equal(t, "failed", j.run("regression").Status)
	headings := regexp.MustCompile(`[\d.]+% interval  `).FindAllString(j.text(), -1)
	require.Greater(t, len(headings), 1, "a table for the load, and one for the run")
	assert.Len(t, slices.Compact(headings), 1, "both name the same level")
	slobench(t, nil, "gate", filepath.Join(j.out, "regression", "baseline.txt"), j.out).exits(1)
	assert.GreaterOrEqual(t, len(run.Configs[0].Ready), 3)
	assert.Len(t, run.Configs[1].Ready, len(run.Configs[0].Ready))
	assert.Zero(t, running(t, light)+running(t, heavy))
	table := benchstat(t, filepath.Join(j.out, "regression", "baseline.txt"), filepath.Join(j.out, "regression", "bench.txt"))
	assert.Regexp(t, `tpot-p50-sec +vs base`, table)
}

func TestLiveMakeFollowsThePlan(t *testing.T) {
	t.Parallel()
	const old, next = "{name: old, baseline: true, sim: {ttft: 20ms, tpot: 10ms}}", "{name: new, sim: {ttft: 20ms, tpot: 40ms}}"
	short := []string{"SLOBENCH_INPUT_TOKENS=32", "SLOBENCH_OUTPUT_TOKENS=4", "SLOBENCH_REQUESTS=2", "SLOBENCH_CONCURRENCY=1",
		"SLOBENCH_TRIALS=3", "SLOBENCH_OUTPUT_CHECK=0"}
	both := "SLOBENCH_PLAN=" + writeFile(t, "both.yaml", "configs: ["+old+", "+next+"]")

	cases := junitCases(runMake(t, with(short, both), "gate").exits(2))
	assert.NotNil(t, cases["TestRegression/concurrency=1"].Failure)
	assert.NotContains(t, cases, "TestSweep")

	cases = junitCases(runMake(t, with(short, both), "gate", "SLOBENCH_RATES=20", "SLOBENCH_TPOT_SLO=25ms").exits(2))
	assert.NotNil(t, cases["TestRegression/required-rate=20"].Failure, "a baseline that meets the SLO does not excuse the new version")
	assert.NotContains(t, cases, "TestSweep")

	broken := runMake(t, with(short, both, "SLOBENCH_TRIALS=many"), "gate").exits(2)
	assert.Contains(t, broken.text(), "SLOBENCH_TRIALS")
	assert.NoDirExists(t, filepath.Join(broken.out, "sweep"), "no other suite runs in the comparison's place")
	assert.Equal(t, "bad input", junitCases(broken)["TestSweep"].Error.Type)

	one := "SLOBENCH_PLAN=" + writeFile(t, "one.yaml", "configs: [{name: v1, sim: {ttft: 20ms, tpot: 10ms}}]")
	stored := runMake(t, with(short, one), "baseline", "OUT="+t.TempDir()).exits(0)
	stored.out = strings.TrimPrefix(stored.Args[2], "OUT=")
	assert.Equal(t, 5, strings.Count(stored.file("serving", "bench.txt"), "# start: "))
	assert.Equal(t, 10, strings.Count(stored.text(), "BenchmarkServing/config=v1/concurrency=1 "))
	candidate := "SLOBENCH_PLAN=" + writeFile(t, "next.yaml", "configs: ["+next+"]")
	j := runMake(t, with(short, candidate), "gate", "RUN=Regression", "BASE="+stored.out).exits(2)
	assert.Equal(t, []string{"failed", "stored-runs"}, []string{j.compared().Gate.Outcome, j.compared().Gate.Design})
}
