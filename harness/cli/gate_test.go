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
