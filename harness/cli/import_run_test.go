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

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
	"github.com/slobench/slobench/internal/messagetest"
)

// serveResults writes so many trials of eight requests, whose TTFT is a little over ttft seconds.
func serveResults(t *testing.T, trials int, ttft float64) (paths []string) {
	dir := t.TempDir()
	eight := func(value any) string {
		return "[" + strings.Repeat(fmt.Sprint(value, ","), 7) + fmt.Sprint(value) + "]"
	}
	for i := range trials {
		text := fmt.Sprintf(`{"model_id": "m", "request_rate": "inf", "max_concurrency": 2, "duration": 1, "completed": 8, "api_key": "PRIVATE",
			"request_throughput": 8, "ttfts": %s, "itls": %s, "input_lens": %s, "output_lens": %s, "generated_texts": %s}`,
			eight(ttft+float64(i)/1e5), eight("[0.01]"), eight(100), eight(2), eight(`"PRIVATE"`))
		paths = append(paths, filepath.Join(dir, fmt.Sprintf("trial%d.json", i)))
		require.NoError(t, os.WriteFile(paths[i], []byte(text), 0o644))
	}
	return paths
}

func importedRun(t *testing.T, args ...string) (dir string, err error) {
	dir = filepath.Join(t.TempDir(), "run")
	_, _, err = execConverter(importCommand(), append([]string{"--out", dir}, args...)...)
	return dir, err
}

func TestAnImportedRunIsJudgedOnlyByGivenLimits(t *testing.T) {
	paths := serveResults(t, 1, 0.1)
	log := strings.TrimSuffix(paths[0], "json") + "txt"
	require.NoError(t, os.WriteFile(log, []byte("Namespace(seed=0)\n"), 0o644))
	summary := converterInput(t, `{"request_rate": 4, "mean_ttft_ms": 5}`)
	dir, err := importedRun(t, paths[0], log, summary)
	require.NoError(t, err)
	run, err := result.Read(dir)
	require.NoError(t, err)
	assert.Equal(t, result.Undecided, run.Status)
	assert.Equal(t, "vllm-serve", run.Imported)
	assert.NotContains(t, strings.Join(figure.LoadTable(run.Loads, func(*result.Load) string { return "" }).Rows[0], " "),
		figure.Word(result.Feasible))
	assert.Contains(t, run.Events, result.Finding{Kind: result.Unlisted, Count: 1, Of: 2, Detail: summary})
	files, _ := filepath.Glob(filepath.Join(dir, "*"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		assert.NotContains(t, string(text), "PRIVATE", file)
	}

	shown, _, err := execConverter(rankCommand(), dir)
	require.NoError(t, err)
	assert.Contains(t, shown, "concurrency=2")
	assert.NotRegexp(t, "concurrency=2 .*"+figure.Word(result.Feasible), shown)

	_, err = importedRun(t, "--ttft-slo", "1s", paths[0], summary)
	assert.Equal(t, exitUndecided, err)
	dir, err = importedRun(t, paths[0])
	require.NoError(t, err)
	_, err = reportSources([]string{dir}, 2)
	assert.ErrorContains(t, err, "--gpus")
	for limit, want := range map[string]result.Outcome{"99ms": result.Failed, "101ms": result.Passed} {
		stdout, _, err := execConverter(rankCommand(), dir, "--json", "--ttft-slo", limit)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal([]byte(stdout), run))
		assert.Equal(t, want, run.Status)
		_, err = importedRun(t, "--ttft-slo", limit, paths[0])
		assert.Equal(t, map[result.Outcome]error{result.Failed: exitFailed}[want], err)
	}

	_, _, err = execConverter(importCommand(), "--out", dir, paths[0])
	messagetest.Assert(t, err, "--out … empty")
	_, err = importedRun(t, summary)
	messagetest.Assert(t, err, "--save-detailed")
	_, err = importedRun(t, paths[0], paths[0])
	messagetest.Assert(t, err, "(twice) trial0.json")
}

func TestGateOfImportedRuns(t *testing.T) {
	dirs := map[float64]string{}
	for _, ttft := range []float64{0.1, 0.1001, 0.3} {
		dir, err := importedRun(t, serveResults(t, 10, ttft)...)
		require.NoError(t, err)
		dirs[ttft] = dir
	}
	for ttft, want := range map[float64]result.Outcome{0.1001: result.Passed, 0.3: result.Failed} {
		decision, err := gatePaths([]string{dirs[0.1], dirs[ttft]}, "")
		require.NoError(t, err)
		assert.Equal(t, want, decision.Outcome)
	}
	text, err := os.ReadFile(filepath.Join(dirs[0.1001], benchfile.FileName))
	require.NoError(t, err)
	native := converterInput(t, strings.Replace(string(text), "imported from vllm-serve", "live", 1))
	_, err = gatePaths([]string{dirs[0.1], native}, "")
	assert.ErrorIs(t, err, gate.ErrUnlike)
}

func TestGateOfImportedLengthsThatRoundApart(t *testing.T) {
	side := func(prompts string, flags ...string) string {
		paths := serveResults(t, 10, 0.1)
		for _, path := range paths {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, []byte(strings.Replace(string(text), "100,100,", prompts, 1)), 0o644))
		}
		dir, err := importedRun(t, append(paths, flags...)...)
		require.NoError(t, err)
		return dir
	}
	base := side("119,119,")
	decision, err := gatePaths([]string{base, side("121,121,")}, "")
	require.NoError(t, err)
	assert.Equal(t, result.Passed, decision.Outcome)
	for _, unlike := range []string{side("200,200,"), side("121,121,", "--ttft-slo", "1s")} {
		_, err = gatePaths([]string{base, unlike}, "")
		assert.ErrorIs(t, err, gate.ErrUnlike)
	}
}
