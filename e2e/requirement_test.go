package e2e_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

// lenientGate compares two closed loops, and passes whatever their speeds are.
var lenientGate = []string{
	"SLOBENCH_INPUT_TOKENS=32", "SLOBENCH_OUTPUT_TOKENS=4", "SLOBENCH_REQUESTS=2", "SLOBENCH_CONCURRENCY=1",
	"SLOBENCH_OUTPUT_CHECK=0", "SLOBENCH_THRESHOLDS=100000%,slo-pass=off," + noTPOT,
}

// gateStored compares stored results as leniently, and returns the kind of the candidate's own problem.
func gateStored(t *testing.T, base, candidate string, status int) string {
	t.Helper()
	j := withJUnit(t, nil, "gate", "--json", "--threshold", "100000%,slo-pass=off,"+noTPOT, base, candidate).exits(status)
	assert.Equal(t, []string{"passed", "failure: failed"}[status], junitOutcomes(j)["Gate"])
	return parseJSON[struct {
		Own storedProblem `json:"own_problem"`
	}](t, j.output.String()).Own.Kind
}

func TestTheGateHoldsTheCandidateToWhatWasSet(t *testing.T) {
	t.Parallel()
	missed := func(load string) []storedProblem { return []storedProblem{{"missed_slo", "default", load}} }
	for name, row := range map[string]struct {
		variables []string
		want      []storedProblem
	}{
		"an SLO that is met":    {loose, nil},
		"an SLO that both miss": {with(loose, "SLOBENCH_TTFT_SLO=1us"), missed("concurrency=1")},
		"an SLO in a workload": {
			[]string{"SLOBENCH_WORKLOAD=" + writeFile(t, "w.yaml", "[{name: a, slo: {ttft: 1us, tpot: 1m}}]")}, missed("concurrency=1"),
		},
		"an SLO in a plan": {
			[]string{"SLOBENCH_PLAN=" + writeFile(t, "p.yaml", "{ttft_slo: 1us, tpot_slo: 1m}")}, missed("concurrency=1"),
		},
		"a required rate that holds": {with(loose, "SLOBENCH_MIN_RATE=50"), nil},
		"one that does not":          {with(loose, "SLOBENCH_MIN_RATE=50", "SLOBENCH_TTFT_SLO=1us"), missed("required-rate=50")},
		"the lowest of the rates": {
			with(loose, "SLOBENCH_RATES=50,60", "SLOBENCH_TTFT_SLO=1us"), append(missed("required-rate=50"), missed("rate=50")...),
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := sim.Config{TTFT: 20 * time.Millisecond}
			sides := with(lenientGate, "SLOBENCH_URL="+simulator(t, server).URL, "SLOBENCH_BASELINE_URL="+simulator(t, server).URL)
			j := slobench(t, with(sides, row.variables...), "run", "Regression").exits(min(1, len(row.want)))
			assert.Equal(t, row.want, j.run("regression").Problems)
			assert.NotContains(t, j.file("regression", "bench.txt"), "/required-rate")

			stored, own := filepath.Join(j.out, "regression"), ""
			if row.want != nil {
				own = row.want[0].Kind
			}
			for _, candidate := range []string{j.out, writeFile(t, "copy.txt", j.file("regression", "bench.txt"))} {
				assert.Equal(t, own, gateStored(t, filepath.Join(stored, "baseline.txt"), candidate, min(1, len(row.want))))
			}
			assert.Empty(t, gateStored(t, stored, filepath.Join(stored, "baseline.txt"), 0), "a baseline answers for no limit")
		})
	}
}

func TestACandidateThatDiesAtTheRequiredRateFailsOnce(t *testing.T) {
	t.Parallel()
	steady := sim.Config{TTFT: 5 * time.Millisecond}
	proxy := proxyTo(t, simulator(t, steady).URL)
	var sampled, dead atomic.Bool // the output check is the last thing before the required rate
	dying := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch id := r.Header.Get("X-Request-Id"); {
		case dead.Load(), sampled.Load() && strings.HasPrefix(id, "slobench-"):
			dead.Store(true)
			panic(http.ErrAbortHandler)
		case strings.HasPrefix(id, "outputs-"):
			sampled.Store(true)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(dying.Close)
	variables := with(with(lenientGate, loose...), "SLOBENCH_RATES=")
	baseline := simulator(t, steady).URL
	base := slobench(t, with(variables, "SLOBENCH_URL="+baseline), "run", "Serving").exits(0).out
	gated := with(variables, "SLOBENCH_URL="+dying.URL, "SLOBENCH_BASELINE_URL="+baseline, "SLOBENCH_OUTPUT_CHECK=1", "SLOBENCH_MIN_RATE=50")
	j := withJUnit(t, gated, "run", "Regression").exits(1)
	assert.Equal(t, []storedProblem{{Kind: "server_failed", Config: "default"}}, j.run("regression").Problems)
	assert.Equal(t, map[string]string{
		"TestRegression": "failure: failed", "TestRegression/concurrency=1": "passed",
		"TestRegression/required-rate=50": "skipped", "TestRegression/outputs": "passed",
	}, junitOutcomes(j))

	assert.Equal(t, "server_failed", gateStored(t, base, j.out, 1))
	slobench(t, nil, "trend", base, j.out).exits(1)
}

func TestTheDefaultSLODoesNotBindAGate(t *testing.T) {
	t.Parallel()
	slow := sim.Config{TPOT: 400 * time.Millisecond}
	sides := with(lenientGate, "SLOBENCH_URL="+simulator(t, slow).URL, "SLOBENCH_BASELINE_URL="+simulator(t, slow).URL)
	j := slobench(t, with(sides, "SLOBENCH_REQUESTS=1", "SLOBENCH_WARMUP=0", "SLOBENCH_OUTPUT_TOKENS=2"), "run", "Regression").exits(0)
	assert.Equal(t, "infeasible", j.run("regression").Loads[0].Summary.Verdict)

	var ranked storedRun
	require.NoError(t, json.Unmarshal(slobench(t, nil, "rank", j.out, "--tpot-slo", "1ms", "--json").exits(0).output.Bytes(), &ranked))
	assert.Equal(t, []storedProblem{{"missed_slo", "default", "concurrency=1"}}, ranked.Problems, "but a limit that is given later does")
}

func TestTheGateFlagFindsABaselineInAPlan(t *testing.T) {
	t.Parallel()
	variables := with(lenientGate, with(loose, "SLOBENCH_URL="+simulator(t, sim.Config{TTFT: 20 * time.Millisecond}).URL)...)
	stored := slobench(t, variables, "run", "Serving", "--count", "6").exits(0).out
	gate := func(more ...string) *job {
		return goTest(t, with(variables, more...), "-count=1", ".", "-slobench.gate")
	}

	summary := writeFile(t, "summary.md", "")
	compared := gate("SLOBENCH_PLAN="+writeFile(t, "plan.yaml", fmt.Sprintf("baseline: %q", stored)), "GITHUB_STEP_SUMMARY="+summary).exits(0)
	assert.NoDirExists(t, filepath.Join(compared.out, "sweep"))
	assert.Contains(t, (&job{t: t}).file(summary), compared.file("regression", "summary.md"))

	assert.Equal(t, "passed", gate("SLOBENCH_RATES=50").exits(0).run("sweep").Status)
	gate("SLOBENCH_DRY_RUN=1").exits(1)
}

func TestABaselineThatWillNotStartShowsNothingOfTheCandidate(t *testing.T) {
	t.Parallel()
	plan := fmt.Sprintf(`configs:
  - {name: old, baseline: true, launch: {command: [%q, sim, --no-such-flag, "{port}"]}}
  - {name: new, sim: {ttft: 1ms}}`, binary(t))
	junit := filepath.Join(t.TempDir(), "junit.xml")
	j := slobench(t, with(lenientGate, "SLOBENCH_PLAN="+writeFile(t, "plan.yaml", plan)), "run", "Regression", "--junit", junit).exits(3)
	assert.Equal(t, []storedProblem{{Kind: "baseline_failed", Config: "old"}}, j.run("regression").Problems)
	assert.NotContains(t, (&job{t: t}).file(junit), `type="failed"`)
}

func TestAServerThatDiesInTheOutputCheckLeavesNoBaseline(t *testing.T) {
	t.Parallel()
	server := simulator(t, sim.Config{Faults: []sim.Fault{{Kind: sim.FaultDie, After: 30}}})
	j := slobench(t, with(tiny, "SLOBENCH_URL="+server.URL), "run", "Serving").exits(1)
	run := j.run("serving")
	assert.Equal(t, "completed", run.Loads[0].State)
	assert.Equal(t, []storedProblem{{Kind: "server_failed", Config: "default"}}, run.Problems)
	assert.NoFileExists(t, filepath.Join(j.out, "serving", "outputs.json"))
}

func TestTheGatePlaysATraceAndFollowsTheBaselineThatDid(t *testing.T) {
	t.Parallel()
	trace := "SLOBENCH_TRACE=" + writeFile(t, "trace.csv", "arrived_at,num_prefill_tokens,num_decode_tokens\n0,100,2\n0.01,300,2\n")
	variables := with(lenientGate, "SLOBENCH_URL="+simulator(t, sim.Config{}).URL, "SLOBENCH_MAX_TRIALS=6")
	played := slobench(t, with(variables, trace), "run", "Serving", "--count", "6").exits(0)
	assert.Contains(t, played.file("serving", "bench.txt"), "Serving/speed=1 ")

	gated := slobench(t, with(variables, "SLOBENCH_BASELINE="+played.out), "run", "Regression").exits(0)
	assert.Contains(t, gated.file("regression", "bench.txt"), "Serving/speed=1 ")

	unplayed := slobench(t, variables, "run", "Serving").exits(0)
	assert.Contains(t, slobench(t, with(variables, trace, "SLOBENCH_BASELINE="+unplayed.out), "run", "Regression").exits(2).text(), "speed=1")
}
