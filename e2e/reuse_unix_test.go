//go:build unix

package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

func TestAFinishedRunVouchesOnlyForTheServerThatItMeasured(t *testing.T) {
	t.Parallel()
	var behind atomic.Pointer[http.HandlerFunc]
	serve := func(model string) { behind.Store(new(proxyTo(t, simulator(t, sim.Config{Model: model}).URL))) }
	proxy := closable(t, func(w http.ResponseWriter, r *http.Request) { behind.Load().ServeHTTP(w, r) })
	serve("old")
	variables := with(tiny, "SLOBENCH_URL="+proxy.URL)
	first := slobench(t, variables, "run", "Sweep").exits(0)
	again := func() *job {
		return slobench(t, with(variables, "SLOBENCH_RESUME=1", "SLOBENCH_OUT="+first.out), "run", "Sweep")
	}

	again().exits(0)
	assert.Contains(t, first.run("sweep").Events, storedProblem{Kind: "reused"})
	stored := first.file("sweep", "run.json")
	serve("new")
	again().exits(2)
	proxy.Close()
	again().exits(2)
	repeated := again()
	repeated.Args = append(repeated.Args, "--count", "2")
	repeated.exits(2)
	assert.Equal(t, stored, first.file("sweep", "run.json"))
}

func TestAFinishedGateVouchesOnlyForTheBaselineThatItMeasured(t *testing.T) {
	t.Parallel()
	baseline := closable(t, proxyTo(t, simulator(t, sim.Config{TTFT: 20 * time.Millisecond}).URL))
	variables := with(lenientGate, with(loose, "SLOBENCH_URL="+simulator(t, sim.Config{}).URL, "SLOBENCH_BASELINE_URL="+baseline.URL)...)
	out := slobench(t, variables, "run", "Regression").exits(0).out
	baseline.Close()
	slobench(t, with(variables, "SLOBENCH_RESUME=1", "SLOBENCH_OUT="+out), "run", "Regression").exits(2)
}

func TestARunIsNotResumedWithAnotherProgram(t *testing.T) {
	t.Parallel()
	script := func(flags string) string {
		return fmt.Sprintf("exec '%s' sim --addr 127.0.0.1:$1 %s\n", binary(t), flags)
	}
	for _, command := range []string{
		`[env, A=1, sh, -e, '%s', "{port}"]`,
		`[sh, -c, 'A=1 sh "%s" {port}']`,
		`[sh, -c, 'echo $$ | tee -a "` + writeFile(t, "server.log", "an earlier start\n") + `"; sh "%s" {port}']`,
	} {
		path := writeFile(t, "serve.sh", script(""))
		variables := with(tiny, "SLOBENCH_PLAN="+
			writeFile(t, "plan.yaml", fmt.Sprintf("configs: [{name: a, launch: {command: "+command+"}}]", path)))
		variables = with(variables, "SLOBENCH_RESUME=1", "SLOBENCH_OUT="+slobench(t, variables, "run", "Sweep").exits(0).out)
		slobench(t, variables, "run", "Sweep").exits(0)
		require.NoError(t, os.WriteFile(path, []byte(script("--tpot 1s")), 0o600))
		slobench(t, variables, "run", "Sweep").exits(2)
	}
}

func TestAClientWithoutDescriptorsShowsNothingOfTheServer(t *testing.T) {
	t.Parallel()
	variables := with(tiny, "SLOBENCH_URL="+simulator(t, sim.Config{}).URL)
	undecided := 0
	for limit := 13; limit <= 16; limit++ { // where it runs out depends on the system
		j := prepare(t, variables, "sh", "-c", fmt.Sprintf(`ulimit -n %d; exec "$0" run Sweep`, limit), binary(t))
		_ = j.Run()
		assert.NotEqual(t, 1, j.ProcessState.ExitCode(), "%d descriptors:\n%s", limit, j.text())
		if j.ProcessState.ExitCode() == 3 {
			undecided++
		}
	}
	assert.Positive(t, undecided)
}
