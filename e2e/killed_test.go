package e2e_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

// tear leaves a file as a kill does that comes in the middle of a line.
func tear(t *testing.T, path string) {
	t.Helper()
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	defer f.Close()
	_, err = f.WriteString(`{"schema":"slobench-jou`)
	require.NoError(t, err)
}

// With so many quick loads, run.json is seldom current, and the latest of them are in the journal.
func TestAKillAmongManyLoadsLosesNone(t *testing.T) {
	t.Parallel()
	for _, suite := range []string{"Smoke", "Serving"} { // a test opens its run for each repetition, and a benchmark once
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			dir := strings.ToLower(suite)
			variables := with(tiny, "SLOBENCH_URL="+simulator(t, sim.Config{}).URL,
				"SLOBENCH_RATES=", "SLOBENCH_CONCURRENCY=1", "SLOBENCH_REQUESTS=1", "SLOBENCH_WARMUP=0", "SLOBENCH_OUTPUT_CHECK=0")
			killed := slobench(t, variables, "run", suite, "--count", "100000")
			killed.awaitRecords(dir, "\n", 63)
			require.NoError(t, killed.Process.Kill())
			records := strings.SplitAfter(killed.exits(-1).file(dir, "requests.jsonl"), "\n")
			tear(t, filepath.Join(killed.out, dir, "requests.jsonl"))
			tear(t, filepath.Join(killed.out, dir, "journal.jsonl"))

			var run storedRun
			rank := slobench(t, nil, "rank", "--json", killed.out)
			rank.Stderr = nil
			require.NoError(t, json.Unmarshal([]byte(rank.exits(0).text()), &run))
			done := len(run.Loads)
			assert.Equal(t, "running", run.Status)
			assert.Contains(t, []int{done, done + 1}, len(records)-1, "only the load under way may be missing")

			assert.Contains(t, slobench(t, nil, "report", killed.out, "-o", "-").exits(0).text(), fmt.Sprint("concurrency=1 #", done))
			assert.Contains(t, slobench(t, nil, "gate", killed.out, killed.out).exits(2).refusal(), `"running"`)
			if suite == "Smoke" {
				slobench(t, nil, "export", "--format", "smoke", "--trial", fmt.Sprint(done), killed.out).exits(0)
			}

			resuming := with(variables, "SLOBENCH_RESUME=1", "SLOBENCH_OUT="+killed.out)
			resumed := slobench(t, resuming, "run", suite, "--count", fmt.Sprint(done+2)).exits(0)
			assert.Equal(t, fmt.Sprint(done), resumed.printed(regexp.QuoteMeta(filepath.Join(killed.out, dir))+`\D+(\d+)`), "the loads done")
			assert.Equal(t, "passed", killed.run(dir).Status)
			assert.Len(t, killed.run(dir).Loads, done+2)
			assert.Len(t, killed.requests(dir), done+2)
			assert.True(t, strings.HasPrefix(killed.file(dir, "requests.jsonl"), strings.Join(records[:done], "")), "no finished load is sent again")
			assert.NoFileExists(t, filepath.Join(killed.out, dir, "journal.jsonl"))
		})
	}
}
