package e2e_test

import (
	"encoding/json"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

const ciCommands = "::error::shown##[error]a##vso[task.complete]b##teamcity[message]"

// assertStaysText requires that j printed ciCommands, and not in a form that a CI system obeys.
func assertStaysText(t *testing.T, j *job) {
	t.Helper()
	assert.Contains(t, j.text(), "error::shown", j.Args)
	assert.NotRegexp(t, `(?m)^\s*::|##(vso|teamcity)?\[`, j.output.String(), j.Args)
}

// refusing returns the URL of a server that answers every other measured request with status 502 and a body of its own.
func refusing(t *testing.T, config sim.Config, body func(*http.Request) string) string {
	proxy := proxyTo(t, simulator(t, config).URL)
	var posts atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("X-Request-Id"), "slobench-") && posts.Add(1)%2 == 0 {
			http.Error(w, body(r), http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAServerCommandsNoCI(t *testing.T) {
	t.Parallel()
	body := func(*http.Request) string { return ciCommands + "\n  " + ciCommands }
	endpoint := with(tiny, "SLOBENCH_URL="+refusing(t, sim.Config{Model: ciCommands}, body), "SLOBENCH_LABEL="+ciCommands)
	sweep := slobench(t, endpoint, "run", "Sweep", "-v", "--json").exits(1)
	assertStaysText(t, sweep)
	assertStaysText(t, slobench(t, nil, "report", sweep.out, "-o", "-").exits(0))
	smoke := slobench(t, endpoint, "run", "Smoke").exits(1)
	assertStaysText(t, smoke)
	assertStaysText(t, slobench(t, nil, "export", "--format", "smoke", smoke.out).exits(1))
	assertStaysText(t, slobench(t, endpoint, "run", "Serving").exits(1))
	assertStaysText(t, slobench(t, with(endpoint, "SLOBENCH_MODEL=other"), "run", "Smoke").exits(1))

	broken := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, body(r), http.StatusBadRequest)
	}))
	defer broken.Close()
	assertStaysText(t, slobench(t, with(tiny, "SLOBENCH_URL="+broken.URL, "SLOBENCH_MODEL=m"), "run", "Smoke").exits(1))
}

func TestALaunchedServerCommandsNoCIAndShowsNoSecret(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the server is a shell script")
	}
	t.Parallel()
	script := writeFile(t, "serve.sh",
		fmt.Sprintf("echo '%s'; echo '  %[1]s'; echo \"got $GH_PAT $MY_PWD $DB_PASS in $PWD\"; exit 1", ciCommands))
	plan := writeFile(t, "plan.yaml",
		fmt.Sprintf(`configs: {name: a, launch: {command: [sh, %q, "{port}"], env: {GH_PAT: hidden-1, MY_PWD: hidden-2}}}`, script))
	j := slobench(t, with(tiny, "SLOBENCH_PLAN="+plan, "DB_PASS=hidden-3", "PWD="+filepath.Dir(plan)), "run", "Sweep").exits(1)
	assertStaysText(t, j)
	assert.Contains(t, j.file("sweep", "logs", "a.log"), "got [redacted] [redacted] [redacted] in "+filepath.Dir(plan))
	assert.NotContains(t, j.everythingWritten(), "hidden-")
	assertStaysText(t, slobench(t, nil, "rank", j.out).exits(3))
	assertStaysText(t, slobench(t, nil, "rank", j.out, "--json").exits(3))
}

func TestAKeyEchoedAsHTMLReachesNoFile(t *testing.T) {
	t.Parallel()
	endpoint := refusing(t, sim.Config{}, func(r *http.Request) string {
		return "refused " + html.EscapeString(r.Header.Get("Authorization"))
	})
	variables := with(tiny, "SLOBENCH_URL="+endpoint, "SLOBENCH_API_KEY=hidden-1&<hidden-2")
	all := slobench(t, variables, "run", "Sweep").exits(1).everythingWritten()
	assert.Contains(t, all, "refused Bearer [redacted]")
	assert.NotContains(t, all, "hidden-")
}

func TestAFileCommandsNoCI(t *testing.T) {
	t.Parallel()
	lines := strings.Repeat("Benchmark"+ciCommands+" 1 5 ns/op\n", 10)
	bench, twin := writeFile(t, "bench.txt", lines), writeFile(t, "next.txt", lines)
	for _, args := range [][]string{nil, {"--json"}, {"--markdown"}} {
		assertStaysText(t, slobench(t, nil, with([]string{"gate", bench, twin}, args...)...).exits(0))
	}
	assertStaysText(t, slobench(t, nil, "gate", bench, writeFile(t, "other.txt", "BenchmarkOther 1 5 ns/op\n")).exits(2))

	const result = `{"n_prompt": 1, "n_gen": 0, "avg_ts": 5, "model_filename": %q, "backends": %q}` + "\n"
	results := writeFile(t, "llama.jsonl", ciCommands+"\n"+fmt.Sprintf(result, ciCommands, ciCommands)+fmt.Sprintf(result, ciCommands, "CPU"))
	assertStaysText(t, slobench(t, nil, "import", results).exits(0))
	asJSON := slobench(t, nil, "import", results, "--json")
	asJSON.Stderr = nil
	assertStaysText(t, asJSON.exits(0))
	var imported struct{ Runs []struct{ Model string } }
	require.NoError(t, json.Unmarshal([]byte(asJSON.text()), &imported))
	assert.Equal(t, ciCommands, imported.Runs[0].Model, "JSON keeps its meaning")

	assertStaysText(t, slobench(t, with(tiny, "SLOBENCH_DATASET="+results), "run", "Sweep").exits(2))
}
