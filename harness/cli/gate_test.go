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

// gateRun writes a run directory with n trials near a TPOT.
func gateRun(t *testing.T, n int, seconds float64) string {
	dir, text := t.TempDir(), "model: m\n"
	for i := range n {
		text += fmt.Sprintf("BenchmarkServing/c=1 1 %g tpot-p50-sec\n", seconds+float64(i)*1e-6)
	}
	require.NoError(t, os.WriteFile(filepath.Join(dir, "bench.txt"), []byte(text), 0o644))
	return dir
}

func execGate(args ...string) (stdout, stderr string, err error) {
	var out, errOut strings.Builder
	cmd := gateCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetOut(&out)
	cmd.SetErr(&errOut)
	cmd.SetArgs(args)
	err = cmd.Execute()
	return out.String(), errOut.String(), err
}

func TestGateCommand(t *testing.T) {
	t.Setenv("GITHUB_STEP_SUMMARY", "")
	base, slower := gateRun(t, 10, .02), gateRun(t, 10, .022)
	for _, tc := range []struct {
		name   string
		args   []string
		status error
		want   string
	}{
		{"passed", []string{base, gateRun(t, 10, .0201)}, nil, "\nPASSED: "},
		{"failed", []string{base, slower}, exitFailed, "+10.0%"},
		{"undecided", []string{base, gateRun(t, 1, .02)}, exitUndecided, "UNDECIDED: "},
		{"pooled", []string{base, gateRun(t, 5, .0201), slower}, exitFailed, "15+10"},
		{"thresholds", []string{"--threshold", "tpot-p50=15%", "--threshold", "default=1%", base, slower}, nil, " 15% "},
		{"markdown", []string{"--markdown", base, slower}, exitFailed, "| tpot-p50 |"},
	} {
		out, _, err := execGate(tc.args...)
		assert.Equal(t, tc.status, err, tc.name)
		assert.Contains(t, out, tc.want, tc.name)
	}

	out, _, err := execGate("--json", base, slower)
	assert.Equal(t, exitFailed, err)
	var verdict result.Gate
	require.NoError(t, json.Unmarshal([]byte(out), &verdict))
	assert.InDelta(t, 0.1, verdict.Comparisons[0].Change, 1e-3)

	for want, args := range map[string][]string{
		"(no baseline)":               {base},
		"(an empty folder) bench.txt": {base, t.TempDir()},
		"(no results)":                {base, gateRun(t, 0, 0)},
		"(no percentage) tpot-p50=5":  {"--threshold", "tpot-p50=5", base, slower},
		"(a run twice)":               {base, slower, slower},
		"(one folder on both sides)":  {base, base},
		"(a copy of the baseline)":    {base, gateRun(t, 10, .02)},
		"[json markdown]":             {"--json", "--markdown", base, slower},
	} {
		out, _, err := execGate(args...)
		messagetest.Assert(t, err, want)
		assert.Empty(t, out, want)
	}
}

func TestGateStepSummary(t *testing.T) {
	base, slower := gateRun(t, 10, .02), gateRun(t, 10, .022)
	summary := filepath.Join(t.TempDir(), "summary.md")
	t.Setenv("GITHUB_STEP_SUMMARY", summary)
	_, _, err := execGate(base, slower)
	assert.Equal(t, exitFailed, err)
	_, _, err = execGate(base, t.TempDir())
	assert.Error(t, err)
	written, err := os.ReadFile(summary)
	require.NoError(t, err)
	assert.Regexp(t, `(?s)FAILED: .*\| tpot-p50 \|.*bench\.txt`, string(written))

	t.Setenv("GITHUB_STEP_SUMMARY", t.TempDir())
	_, stderr, err := execGate(base, slower)
	assert.Equal(t, exitFailed, err, "an unwritable summary does not hide the verdict")
	assert.Contains(t, stderr, "GITHUB_STEP_SUMMARY")
	assert.Contains(t, stderr, os.Getenv("GITHUB_STEP_SUMMARY"))
}

func TestGateSaysWhatItsArgumentsTellOfTheBuilds(t *testing.T) {
	t.Setenv("GITHUB_STEP_SUMMARY", "")
	verdict := func(args ...string) result.Gate {
		out, _, err := execGate(append(args, "--json")...)
		require.Equal(t, exitFailed, err)
		return parse[result.Gate](t, out)
	}
	base, next := pinned+"56bdb89/runs/serving", pinned+"56bdb89/runs/gate-failed"
	for _, file := range []string{"", "/bench.txt"} {
		g := verdict(base+file, next+file)
		assert.Equal(t, result.Build{Config: "terse", Runtime: "simulated sim-1", Source: base + file, Launched: true}, g.Baseline)
		assert.Contains(t, g.Changed, result.Finding{Kind: result.SettingChanged, Name: "ttft", Was: "60ms", Now: "180ms"})
		assert.Equal(t, result.Unexplained, g.CausesOf(g.Comparisons[0])[0].Kind, "that release stored no times of the server's")
	}

	bare := func(seconds float64, comments string) string {
		path := filepath.Join(gateRun(t, 10, seconds), "bench.txt")
		require.NoError(t, os.WriteFile(path, []byte(comments+readText(t, path)), 0o600))
		return path
	}
	g := verdict(bare(.02, "# runtime: v1\n# setup: Serving gpus=8\n"), bare(.04, "# runtime: v2\n# setup: Serving gpus=4\n"))
	assert.Equal(t, []string{"v1", "v2"}, []string{g.Baseline.Runtime, g.Candidate.Runtime})
	assert.Equal(t, []result.Finding{
		{Kind: result.VersionChanged, Was: "v1", Now: "v2"}, {Kind: result.SettingChanged, Name: "gpus", Was: "8", Now: "4"},
	}, g.Changed)
	assert.Equal(t, []result.Finding{{Kind: result.NoServerFigures, Load: "Serving/c=1", Name: "tpot-p50"}}, g.Causes)
}

func TestAFloorIsMarkedAsOne(t *testing.T) {
	t.Setenv("GITHUB_STEP_SUMMARY", "")
	run := func(stall float64) string {
		path, text := filepath.Join(t.TempDir(), "bench.txt"), ""
		for i := range 10 {
			text += fmt.Sprintf("BenchmarkServing 1 %g stall-p95-sec %[1]g tpot-p50-sec\n", stall+float64(i)*1e-6)
		}
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	out, _, _ := execGate("--json", run(0.008), run(0.0081))
	rows := parse[result.Gate](t, out).Comparisons
	assert.Equal(t, []string{"100 ms", "5%"}, []string{rows[0].Allowed(), rows[1].Allowed()})
}
