package e2e_test

import (
	"encoding/csv"
	"encoding/json"
	"net/http"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

// exported returns the rows of a CSV export by their columns' names, and requires that no cell is a formula.
func exported(t *testing.T, args ...string) (rows []map[string]string) {
	t.Helper()
	text, marked := strings.CutPrefix(slobench(t, nil, with([]string{"export", "--format", "csv"}, args...)...).exits(0).text(), "\uFEFF")
	require.True(t, marked, "Excel needs the byte order mark")
	lines, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, name := range lines[0] {
			row[name] = line[i]
		}
		require.Len(t, row, len(line), "two columns share a name")
		require.NotRegexp(t, `(?m)(^|;)[ "]*[=+@-]`, strings.Join(with(lines[0], line...), "\n"))
		rows = append(rows, row)
	}
	return rows
}

func TestCSVJoinsTheServersLogAndRunsNoFormula(t *testing.T) {
	t.Parallel()
	const model = `=HYPERLINK("x"),é;@SUM(1)`
	var refused sync.Map
	endpoint := refusing(t, sim.Config{Model: model}, func(r *http.Request) string {
		refused.Store(r.Header.Get("X-Request-Id"), true)
		return "no;=1+1\r\n=2+2"
	})
	out := slobench(t, with(tiny, "SLOBENCH_URL="+endpoint), "run", "Sweep").exits(1).out

	loads := exported(t, out)
	require.Len(t, loads, 1)
	assert.Subset(t, loads[0], map[string]string{
		"load": "rate=50", "model": `'=HYPERLINK("x"),é;'@SUM(1)`, "verdict": "infeasible", "requests": "4", "failed": "2", "met": "2",
		"pass_rate": "0.5",
	})
	measured := 0
	for _, row := range exported(t, "--by", "request", out) {
		_, failed := refused.Load(row["request_id"])
		assert.Equal(t, failed, row["http_status"] == "502", row)
		assert.Equal(t, failed, row["ttft_ms"] == "", row)
		if row["warmup"] == "false" {
			measured++
			assert.Equal(t, strconv.FormatBool(!failed), row["met"])
		}
	}
	assert.Equal(t, 4, measured)
}

func TestReleasedRunsAreExportedAsCSV(t *testing.T) {
	t.Parallel()
	inRelease(t, firstRelease, func(r release) {
		for _, dir := range releasedSuites {
			var run storedRun
			require.NoError(r.t, json.Unmarshal([]byte(r.read("runs", dir, "run.json")), &run))
			path := filepath.Join(r.dir, "runs", dir)
			loads := exported(r.t, path)
			require.Len(r.t, loads, len(run.Loads), dir)
			for i, l := range run.Loads {
				assert.Subset(r.t, loads[i], map[string]string{"config": l.Config, "load": l.Load, "requests": strconv.Itoa(l.Summary.Requests)})
			}
			assert.Len(r.t, exported(r.t, "--by", "request", path), strings.Count(r.read("runs", dir, "requests.jsonl"), "\n"), dir)
		}
		assert.Len(r.t, exported(r.t, "--by", "request", filepath.Join(r.dir, "killed")),
			strings.Count(r.read("killed", "concurrency", "requests.jsonl"), "\n"))

		// A surface pools the two trials, and shows no zero for what it does not store.
		surface := filepath.Join(r.dir, "runs", "sweep", "surface.json")
		loads := exported(r.t, surface)
		require.Len(r.t, loads, 4)
		assert.Subset(r.t, loads[1], map[string]string{
			"config": "small", "load": "rate=80", "trial": "", "requests": "24", "met": "14", "verdict": "infeasible", "tpot_5ms_met": "0",
			"ttft_max_ms": "330.459926", "goodput": "", "tpot_5ms_goodput": "", "output_tokens": "",
		})
		requests := exported(r.t, "--by", "request", surface)
		require.Len(r.t, requests, 4*24)
		assert.Subset(r.t, requests[0], map[string]string{"status": "ok", "met": "true", "output_tokens": "", "lag_ms": ""})
	})
}

func TestImportedResultsAreExportedAsCSV(t *testing.T) {
	t.Parallel()
	const results = "harness/internal/importer/testdata/guidellm.json"
	imported := slobench(t, nil, "import", "--model", "=1+1", results)
	imported.Stderr = nil
	path := writeFile(t, "imported.txt", imported.exits(0).text())
	rows := exported(t, path, writeFile(t, "other.txt", "BenchmarkOther 1 5 =odd\nBenchmarkOther 1 6 =odd\n"))
	require.Len(t, rows, 3)
	assert.Subset(t, rows[0], map[string]string{
		"load": "Serving/rate=4", "model": "'=1+1", "e2e-p50-sec": "0.566347361", "failed-reqs": "3", "'=odd": "",
	})
	assert.Subset(t, rows[2], map[string]string{"load": "Other", "trial": "2", "model": "", "'=odd": "6"})

	assertMessage(t, "requests of an import", slobench(t, nil, "export", "--format", "csv", "--by", "request", path).exits(2).refusal())
	assertMessage(t, "export before import", slobench(t, nil, "export", "--format", "csv", results).exits(2).refusal(), results)
}
