package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/internal/messagetest"
)

// nightlyRuns writes DATE/serving for each TPOT, in ms, with a version that follows it.
func nightlyRuns(t *testing.T, version string, millis ...float64) string {
	root := t.TempDir()
	for i, ms := range millis {
		day := fmt.Sprintf("2026-03-%02d", i+1)
		dir := filepath.Join(root, day, "serving")
		require.NoError(t, os.MkdirAll(dir, 0o755))
		text := fmt.Sprintf("# date: %s\n# runtime: %s%g\nBenchmarkServing/c=1 1 %g tpot-p50-sec\n", day, version, ms, ms/1000+float64(i%3)*1e-5)
		require.NoError(t, os.WriteFile(filepath.Join(dir, "bench.txt"), []byte(text), 0o644))
		run := fmt.Sprintf(`{"schema": %q, "suite": "serving", "status": "passed"}`, result.Schema)
		require.NoError(t, os.WriteFile(filepath.Join(dir, result.RunFile), []byte(run), 0o644))
	}
	return root
}

func execTrend(t *testing.T, args ...string) (status int, output string) {
	var out strings.Builder
	return Main(t.Context(), append([]string{"trend"}, args...), &out, &out), out.String()
}

func TestTrendCommand(t *testing.T) {
	summary := filepath.Join(t.TempDir(), "summary.md")
	t.Setenv("GITHUB_STEP_SUMMARY", summary)
	slower := nightlyRuns(t, "v", 20, 20, 20, 20, 23, 23, 23)
	for _, tc := range []struct {
		args   []string
		status int
		want   string
	}{
		{[]string{slower}, 1, "2026-03-05/serving (v23)  Serving/c=1  tpot-p50  +15.0%"},
		{[]string{nightlyRuns(t, "v", 20, 20, 20, 23, 23, 20, 20)}, 0, "PASSED: "},
		{[]string{nightlyRuns(t, "v", 20, 20)}, 3, "UNDECIDED: "},
		{[]string{"--threshold", "tpot-p50=20%", slower}, 0, "+15.0%"},
		{[]string{"--markdown", slower}, 1, "| 2026-03-05/serving (v23) | Serving/c=1 | tpot-p50 | +15.0%"},
	} {
		status, out := execTrend(t, tc.args...)
		assert.Equal(t, tc.status, status, out)
		assert.Contains(t, out, tc.want)
	}
	for about, args := range map[string][]string{
		"(no results)":                     {t.TempDir()},
		"(no path) slobench trend":         nil,
		"(no percentage) tpot-p50=5":       {"--threshold", "tpot-p50=5", slower},
		"[json markdown]":                  {"--json", "--markdown", slower},
		"(over a run's results) bench.txt": {slower, "-o", filepath.Join(slower, "2026-03-01", "serving", "bench.txt")},
	} {
		status, out := execTrend(t, args...)
		assert.Equal(t, 2, status, out)
		messagetest.Assert(t, out, about)
	}
	written, err := os.ReadFile(summary)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)FAILED: .*\| tpot-p50 \|.*PASSED: .*UNDECIDED: .*tpot-p50=5`, string(written))

	_, out := execTrend(t, "--json", slower)
	var verdict result.Trend
	require.NoError(t, json.Unmarshal([]byte(out), &verdict))
	change := verdict.Series[0].Changes[0]
	assert.InDelta(t, 0.15, change.Change, 1e-3)
	assert.Equal(t, "v23", verdict.Runs[change.Run].Version)
}

func TestTrendChartsMarkVersionsAsText(t *testing.T) {
	t.Setenv("GITHUB_STEP_SUMMARY", "")
	runs, page := nightlyRuns(t, "<b>|\x1b", 20, 20, 20, 20, 23, 23, 23), filepath.Join(t.TempDir(), "trend.html")
	_, text := execTrend(t, runs, "-o", page)
	_, markdown := execTrend(t, runs, "--markdown")
	assert.Contains(t, text, `<b>|\u001b23`)
	assert.Contains(t, markdown, `&lt;b&gt;\|\\u001b23`)
	own, err := os.ReadFile(page)
	require.NoError(t, err)

	nights, err := filepath.Glob(filepath.Join(runs, "*"))
	require.NoError(t, err)
	var overlaid strings.Builder
	require.Zero(t, Main(t.Context(), append([]string{"report", "-o", "-"}, nights...), &overlaid, &overlaid), overlaid.String())
	for _, markup := range []string{string(own), overlaid.String()} {
		assert.Equal(t, 2, strings.Count(markup, `<g class="event">`))
		assert.Contains(t, markup, `>&lt;b&gt;|\u001b23</text>`)
		assert.Contains(t, markup, "&#43;15.0%")
		assert.NotContains(t, markup, runs, "a shared report names no folder of the writer's")
	}
}
