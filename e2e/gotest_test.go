package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

// measured counts the requests of loads in a server's log, without probes and warm-up.
func measured(server *sim.Server) (n int) {
	for _, entry := range server.Log() {
		if strings.HasPrefix(entry.RequestID, "slobench-") && !strings.Contains(entry.RequestID, "warmup") {
			n++
		}
	}
	return n
}

func TestEachFormOfGoTestSweepsOnceAndIsNeverCached(t *testing.T) {
	t.Parallel()
	for name, packages := range map[string][]string{"root": nil, "suites": {"./suites"}, "both": {".", "./suites"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := simulator(t, sim.Config{})
			variables := with(tiny, "SLOBENCH_URL="+server.URL, "SLOBENCH_REQUESTS=", "SLOBENCH_PLAN=e2e/testdata/three-requests.yaml")
			for run := 1; run <= 2; run++ {
				j := goTest(t, variables, append([]string{"-run", "Sweep"}, packages...)...).exits(0)
				assert.Equal(t, 3*run, measured(server), j.text())
				assert.Equal(t, "passed", j.run("sweep").Status)
				if packages == nil { // this form is never cached, and shows its output
					assert.Regexp(t, `(?m)^rate=50 +[\d.]+ +[\d.]+/[\d.]+/[\d.]+ `, j.text(), "the row of the table")
					break
				}
			}
		})
	}
}

func TestRepetitionsAddTrialsAndAMissFails(t *testing.T) {
	t.Parallel()
	server := simulator(t, sim.Config{})
	variables := with(tiny, "SLOBENCH_URL="+server.URL, "SLOBENCH_TTFT_SLO=1ns", "SLOBENCH_RATES=50,60")
	j := goTest(t, variables, "-run", "Sweep", "-count", "2").exits(1)
	assert.Contains(t, j.text(), "--- FAIL: TestSweep/rate=50")
	assert.NotContains(t, j.text(), "--- FAIL: TestSweep/rate=60", "it is above the required rate")
	assert.Equal(t, 4, j.tellsNoneMet("sweep", "rate=50").Summary.Misses.TTFT.Count)
	run := j.run("sweep")
	assert.Equal(t, "failed", run.Status)
	require.Len(t, run.Loads, 4)
	assert.Equal(t, 2, run.Loads[3].Trial)
}

func TestARunThatCannotMeetTheDeadlineSaysSoFirst(t *testing.T) {
	t.Parallel()
	server := simulator(t, sim.Config{})
	j := goTest(t, with(tiny, "SLOBENCH_URL="+server.URL, "SLOBENCH_RATES=0.001"), "-run", "Sweep").exits(1)
	assert.Contains(t, j.text(), " -timeout 102m")
	assert.Zero(t, measured(server))
}

func TestASuiteWithoutItsInputSkipsUnlessAskedFor(t *testing.T) {
	t.Parallel()
	variables := with(tiny, "SLOBENCH_URL="+simulator(t, sim.Config{}).URL)
	j := goTest(t, variables, "-v", "-skip", "Smoke|Concurrency|Capacity").exits(0)
	assert.Regexp(t, `SLOBENCH_TRACE.*\n--- SKIP: TestReplay`, j.text())
	assert.Regexp(t, `SLOBENCH_SCENARIO.*\n--- SKIP: TestScenario`, j.text())
	assert.Regexp(t, `SLOBENCH_BASELINE.*\n--- SKIP: TestRegression`, j.text())
	assert.Regexp(t, `-run Tune.*\n--- SKIP: TestTune`, j.text())
	assert.Contains(t, slobench(t, variables, "run", "Tune").exits(2).text(), "SLOBENCH_PLAN")
	assert.Contains(t, j.text(), "=== ATTR  TestSweep/rate=50 verdict feasible")
	assert.Contains(t, slobench(t, variables, "run", "Replay").exits(2).text(), "SLOBENCH_TRACE")
	assert.Contains(t, slobench(t, variables, "run", "Scenario").exits(2).text(), "SLOBENCH_SCENARIO")
}

func TestBenchmarkOutputAndBenchTxtCompareWithNoFlags(t *testing.T) {
	t.Parallel()
	server := simulator(t, sim.Config{})
	variables := with(tiny, "SLOBENCH_URL="+server.URL, "SLOBENCH_RATES=")
	old := goTest(t, with(variables, "SLOBENCH_LABEL=v1"), "-run", "^$", "-bench", ".", "-count", "2", "-benchtime", "5s").exits(0)
	assert.Equal(t, 2*(2*4+2+2), measured(server), "one trial a line, whatever -benchtime says")
	assert.Len(t, regexp.MustCompile(`(?m)^Benchmark\w+/concurrency=\d\s+1\s`).FindAllString(old.text(), -1), 8, old.text())

	next := slobench(t, with(variables, "SLOBENCH_LABEL=v2"), "run", "Serving", "--count", "2").exits(0)
	table := benchstat(t, writeFile(t, "old.txt", old.text()), filepath.Join(next.out, "serving", "bench.txt"))
	assert.Len(t, regexp.MustCompile(` tpot-p50-sec +vs base`).FindAllString(table, -1), 1, table)
	assert.Contains(t, table, "n=2")
}

// benchstat returns what the real program prints.
func benchstat(t testing.TB, files ...string) string {
	t.Helper()
	out, err := exec.Command("go", append([]string{"tool", "benchstat"}, files...)...).Output()
	require.NoError(t, err)
	return string(out)
}

func TestAFailureInALaterRepetitionOfABenchmarkFails(t *testing.T) {
	t.Parallel()
	// The first trial ends with the sixth request, probe and warm-up included.
	server := simulator(t, sim.Config{Faults: []sim.Fault{{Kind: sim.FaultHTTP500, After: 8}}})
	j := goTest(t, with(tiny, "SLOBENCH_URL="+server.URL), "-run", "^$", "-bench", "Serving", "-count", "2").exits(1)
	loads := j.run("serving").Loads
	assert.Zero(t, loads[0].Summary.Failed)
	assert.Positive(t, loads[1].Summary.Failed)
}

// otherModule returns the folder of a module that holds one test file and requires this checkout.
func otherModule(t testing.TB, test string) string {
	t.Helper()
	const self = "github.com/slobench/slobench"
	dir := filepath.Dir(writeFile(t, "own_test.go", test))
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join(root(t), name))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	edit := exec.Command("go", "mod", "edit", "-module=example.com/own", "-require="+self+"@v0.0.0", "-replace="+self+"="+root(t))
	edit.Dir = dir
	require.NoError(t, edit.Run())
	// In a workspace slobench has no version, so with -trimpath the go command need not compile all of it again.
	work := exec.Command("go", "work", "init", ".", root(t))
	work.Dir = dir
	require.NoError(t, work.Run())
	return dir
}

func TestTheSuiteInTheReadmeRunsInAnotherModule(t *testing.T) {
	t.Parallel()
	blocks := codeBlocks(t, filepath.Join(root(t), "README.md"), "go")
	require.Len(t, blocks, 1)
	dir := otherModule(t, blocks[0])

	// Its limits are its own, so whether they are met depends on this machine. A server that cuts every reply never meets them.
	server := simulator(t, sim.Config{Faults: []sim.Fault{{Kind: sim.FaultWrongLength, After: 2}}})
	j := goTest(t, []string{"SLOBENCH_URL=" + server.URL}, ".")
	j.Dir = dir
	missed := j.exits(1).tells("chat", "missed_slo")
	assert.Equal(t, []int{0, 40, 38}, []int{missed.Count, missed.Of, missed.Needed})
	assert.Contains(t, missed.Text, "wrong_length")
	assert.Equal(t, 512, server.Log()[2].PromptTokens)
}

func TestAnotherModuleImportsTheSuitesAndIsNeverCached(t *testing.T) {
	t.Parallel()
	dir := otherModule(t, `package own

import (
	"testing"

	"github.com/slobench/slobench/suites"
)

func TestSweep(t *testing.T) { suites.Sweep(t) }
`)
	server := simulator(t, sim.Config{})
	for run := 1; run <= 2; run++ {
		j := goTest(t, with(tiny, "SLOBENCH_URL="+server.URL), ".")
		j.Dir = dir
		j.exits(0)
		assert.Equal(t, 4*run, measured(server), j.text())
	}
}
