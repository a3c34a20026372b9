package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

func TestEverySuiteRunsOnTheBuiltInEndpointAndSaysSimulated(t *testing.T) {
	t.Parallel()
	for suite, dir := range map[string]string{
		"Smoke": "smoke", "Sweep": "sweep", "Concurrency": "concurrency", "Serving": "serving",
		"Generation": "generation", "ServerTimings": "server-timings",
	} {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			j := slobench(t, tiny, "run", suite).exits(0)
			first, _, _ := strings.Cut(j.text(), "\n")
			assert.Contains(t, first, "simulated")
			assert.True(t, j.run(dir).Simulated)
			assert.Contains(t, j.file(dir, "bench.txt"), "endpoint: simulated")
			assert.Contains(t, j.file(dir, "summary.md"), "(simulated): passed")
			assert.Contains(t, j.file(dir, "report.html"), "imulated")
		})
	}
}

func TestExitStatus(t *testing.T) {
	t.Parallel()
	closed := "http://" + freeAddress(t)
	for name, tc := range map[string]struct {
		variables []string
		suite     string
		status    int
		says      string
	}{
		"an unreachable endpoint": {[]string{"SLOBENCH_URL=" + closed}, "Sweep", 1, "SLOBENCH_URL"},
		"too few trials": {
			[]string{"SLOBENCH_TRIALS=2", "SLOBENCH_MAX_TRIALS=2", "SLOBENCH_THRESHOLDS=" + noTPOT}, "Regression", 3, "UNDECIDED",
		},
		"a dry run":               {[]string{"SLOBENCH_DRY_RUN=1", "SLOBENCH_PLAN=vllm"}, "Sweep", 3, "--tensor-parallel-size 8"},
		"a stray OPENAI_BASE_URL": {[]string{"OPENAI_BASE_URL=" + closed}, "Smoke", 0, "simulated"},
		"that URL for Generation": {[]string{"OPENAI_BASE_URL=" + closed}, "Generation", 1, strings.TrimPrefix(closed, "http://")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.Contains(t, slobench(t, with(tiny, tc.variables...), "run", tc.suite).exits(tc.status).text(), tc.says)
		})
	}
}

func TestBadInputExitsWith2(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct{ variable, names string }{
		"misspelt variable":          {"SLOBENCH_RATE=1", "SLOBENCH_RATES"},
		"empty URL":                  {"SLOBENCH_URL=", "SLOBENCH_URL"},
		"no URL where one is needed": {"SLOBENCH_REQUIRE_LIVE=1", "SLOBENCH_REQUIRE_LIVE"},
	} {
		assertMessage(t, name, slobench(t, with(tiny, tc.variable), "run", "Sweep").exits(2).refusal(), tc.names)
	}
	assertMessage(t, "unknown suite", slobench(t, tiny, "run", "Swep").exits(2).refusal(), `"Swep"`, "Sweep")
	wave := slobench(t, with(tiny, "SLOBENCH_CONCURRENCY=8"), "run", "Smoke").exits(2)
	assertMessage(t, "wave that cannot be full", wave.badInput("smoke"), "4", "8")
}

func TestTheProblemThatSetsTheExitStatusIsTold(t *testing.T) {
	t.Parallel()
	t.Run("a missed SLO", func(t *testing.T) {
		t.Parallel()
		j := slobench(t, with(tiny, "SLOBENCH_TTFT_SLO=1ns"), "run", "Smoke").exits(1)
		j.tellsNoneMet("smoke", "concurrency=1")
		j.tellsNoneMet("smoke", "concurrency=4")
	})
	t.Run("no config meets the SLO", func(t *testing.T) {
		t.Parallel()
		slobench(t, with(tiny, "SLOBENCH_TTFT_SLO=1ns"), "run", "Sweep").exits(1).tells("sweep", "no_config_held")
	})
	t.Run("a pattern that selects none", func(t *testing.T) {
		t.Parallel()
		slobench(t, tiny, "run", "Sweep/nothing").exits(3).tells("sweep", "nothing_measured")
	})
	t.Run("the required rate left out", func(t *testing.T) {
		t.Parallel()
		f := slobench(t, with(tiny, "SLOBENCH_RATES=50,60"), "run", "Sweep/./rate=60").exits(3).tells("sweep", "no_config_shown")
		assertMessage(t, "required rate left out", regexp.MustCompile(`rate=50: skipped: .*`).FindString(f.Text))
	})
}

func TestJSONOutputIsTheRunAlone(t *testing.T) {
	t.Parallel()
	j := slobench(t, tiny, "run", "Smoke", "--json")
	j.Stderr = nil
	var run storedRun
	require.NoError(t, json.Unmarshal([]byte(j.exits(0).text()), &run))
	assert.Equal(t, j.run("smoke"), run)
}

func TestConfigsCompete(t *testing.T) {
	t.Parallel()
	const plan = `
configs:
  - {name: good, sim: {}}
  - {name: bad, sim: {faults: [{kind: wrong_length, after: 2}]}, required: %v}
  - {name: broken, launch: {command: [%q, sim, --no-such-flag, "{port}"]}}
`
	variables := func(t *testing.T, required bool) []string {
		return with(tiny, "SLOBENCH_PLAN="+writeFile(t, "plan.yaml", fmt.Sprintf(plan, required, binary(t))))
	}
	t.Run("one that misses is only ranked", func(t *testing.T) {
		t.Parallel()
		j := slobench(t, variables(t, false), "run", "Sweep/good|Sweep/bad").exits(0)
		assert.Equal(t, "good", parseJSON[struct{ Best struct{ Config string } }](t, j.file("sweep", "run.json")).Best.Config)
		assert.NoDirExists(t, j.out+"/sweep/logs", "a config that is not selected is not started")
	})
	t.Run("unless it is required", func(t *testing.T) {
		t.Parallel()
		assert.Contains(t, slobench(t, variables(t, true), "run", "Sweep/(good|bad)", "-v").exits(1).text(), "--- FAIL: TestSweep/bad")
	})
	t.Run("resuming with a narrower pattern hides no failure", func(t *testing.T) {
		t.Parallel()
		set := variables(t, true)
		first := slobench(t, set, "run", "Sweep").exits(1)
		slobench(t, with(set, "SLOBENCH_OUT="+first.out, "SLOBENCH_RESUME=1"), "run", "Sweep/good").exits(1)
		assert.Equal(t, []storedProblem{{"missed_slo", "bad", "rate=50"}, {"server_failed", "broken", ""}}, first.run("sweep").Problems)
	})
	t.Run("one that will not start fails alone", func(t *testing.T) {
		t.Parallel()
		j := slobench(t, variables(t, false), "run", "Sweep", "-v").exits(1)
		assert.Contains(t, j.text(), "--- FAIL: TestSweep/broken")
		assert.NotContains(t, j.text(), "--- FAIL: TestSweep/good")
		assert.Contains(t, j.run("sweep").Configs[2].Error, "no-such-flag")
		assert.Contains(t, j.file("sweep", "logs", "broken.log"), "no-such-flag")
	})
}

func TestASignalStopsTheRunAndKeepsItsRecords(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send these signals")
	}
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			// After a few replies the server hangs, so only an immediate stop ends this run.
			server := simulator(t, sim.Config{Faults: []sim.Fault{{Kind: sim.FaultHang, After: 5}}})
			j := slobench(t, with(tiny, "SLOBENCH_URL="+server.URL, "SLOBENCH_REQUESTS=100", "SLOBENCH_TIMEOUT=24h"), "run", "Smoke")
			j.awaitRecords("smoke", `"warmup":false`, 3)
			require.NoError(t, j.Process.Signal(signal))
			assert.Equal(t, "interrupted", j.exits(3).run("smoke").Status)
			assert.Len(t, j.requests("smoke"), 3)
		})
	}
}

func TestSecretsAndHostileTextReachNoFile(t *testing.T) {
	t.Parallel()
	const key, header, model = "sk-very-secret-key", "team-secret-token", "<script>x</script>|y"
	const field = "in-the-body"
	const message = model + "\x1b[2J\nBenchmarkFake 1 1 ns/op"
	echo := refusing(t, sim.Config{Model: model}, func(r *http.Request) string {
		return fmt.Sprintf("%s refused %s and %s", message, r.Header.Get("Authorization"), r.Header.Get("X-Team")+field)
	})

	j := slobench(t, with(tiny, "SLOBENCH_URL="+echo, "SLOBENCH_API_KEY="+key, "SLOBENCH_HEADERS=X-Team: "+header,
		`SLOBENCH_EXTRA_BODY={"keys": ["`+field+`"]}`), "run", "Sweep").exits(1)
	all := j.everythingWritten()
	assert.Contains(t, all, "refused Bearer [redacted]")
	for _, text := range []string{key, header, field, "\x1b", "\nBenchmarkFake"} {
		assert.NotContains(t, all, text)
	}
	assert.NotContains(t, j.file("sweep", "summary.md")+j.file("sweep", "report.html"), "<script>")
}

func TestAnInterruptionEndsEveryRepetitionOnce(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("it has no SIGINT to send")
	}
	for suite, dir := range map[string]string{"Smoke": "smoke", "Serving": "serving"} {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			j := slobench(t, with(tiny, "SLOBENCH_REQUESTS=100000"), "run", suite, "--count", "3", "-v")
			j.awaitRecords(dir, `"warmup":false`, 1)
			require.NoError(t, j.Process.Signal(syscall.SIGINT))
			text := j.exits(3).text()
			assert.LessOrEqual(t, strings.Count(text, "--- FAIL: TestSmoke ("), 1, text)
			assert.Equal(t, 1, strings.Count(text, j.out), "one report, which ends with the path:\n%s", text)
			assert.Equal(t, "interrupted", j.run(dir).Status)
		})
	}
}
