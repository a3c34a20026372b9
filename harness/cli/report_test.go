package cli

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/internal/messagetest"
)

const reportSurface = `{"contract":{"input_tokens":900,"output_tokens":100,"rates":[1],"requests_per_anchor":1,
"target_pass_rate":0.95,"ttft_slo_ms":500,"tpot_slos_ms":[40]},"config_results":[{"config":{"name":"only"},"loads":[
{"offered_request_rate":1,"status":"completed","requests":[{"request_id":0,"ttft_ms":100,"tpot_ms":10,"e2e_ms":1090}]}]}]}`

// enterReportInputs moves to a new folder with the failed runs runs/a and runs/b, and predicted.json.
func enterReportInputs(t *testing.T) {
	t.Chdir(t.TempDir())
	set, err := settings.Load(nil, ".", "")
	require.NoError(t, err)
	for _, name := range []string{"a", "b"} {
		dir, err := result.Lock(filepath.Join("runs", name))
		require.NoError(t, err)
		require.NoError(t, dir.Save(&result.Run{Schema: result.Schema, Suite: "smoke", Status: result.Failed, Settings: set}))
		require.NoError(t, dir.Close())
	}
	require.NoError(t, os.WriteFile("predicted.json", []byte(reportSurface), 0o600))
}

func execReport(args string) (stdout string, err error) {
	var out strings.Builder
	cmd := reportCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(append([]string{}, strings.Fields(args)...))
	cmd.SetOut(&out)
	cmd.SetErr(io.Discard)
	err = cmd.Execute()
	return out.String(), err
}

func TestReportCommandGivesTheAnswerBesideThePath(t *testing.T) {
	enterReportInputs(t)
	_, stderr, err := execConverter(reportCommand(), "runs/a")
	require.NoError(t, err)
	assert.Regexp(t, "^FAILED: ", stderr)
}

func TestReportCommandWrites(t *testing.T) {
	for name, c := range map[string]struct {
		args, file, content string
		verdicts            int
	}{
		"one run":      {"runs/a", "runs/a/report.html", "slobench smoke", 1},
		"a run twice":  {"runs/a runs/a/run.json", "runs/a/report.html", "slobench smoke", 1},
		"their parent": {"runs", "report.html", "b: slobench smoke", 2},
		"a surface":    {"predicted.json", "report.html", "only/rate=1", 1},
		"a price":      {"predicted.json --gpu-hour-price 3.6", "report.html", `<td>only</td><td class="n">10.0</td>`, 1},
		"a named file": {"runs/a predicted.json -o both.html", "both.html", "a: slobench smoke", 2},
	} {
		t.Run(name, func(t *testing.T) {
			enterReportInputs(t)
			for range 2 { // a report may replace a report
				stdout, err := execReport(c.args)
				require.NoError(t, err)
				assert.Equal(t, filepath.FromSlash(c.file)+"\n", stdout)
			}
			written, err := os.ReadFile(c.file)
			require.NoError(t, err)
			assert.Contains(t, string(written), c.content)
			assert.Equal(t, c.verdicts, strings.Count(string(written), "<h1>"))
		})
	}
}

func TestReportCommandOutputs(t *testing.T) {
	enterReportInputs(t)
	stdout, err := execReport("runs -o -")
	require.NoError(t, err)
	assert.Contains(t, stdout, "</html>")
	assert.NoFileExists(t, "report.html")

	stdout, err = execReport("runs --json")
	require.NoError(t, err)
	assert.JSONEq(t, `{"report":"report.html"}`, stdout)
}

func TestReportCommandLosesNothing(t *testing.T) {
	enterReportInputs(t)
	require.NoError(t, os.WriteFile("report.html", []byte("mine"), 0o600))
	for args, want := range map[string]string{
		"":                                 "requires at least 1 arg",
		"runs":                             "report.html",
		"runs nowhere -o report.html":      "nowhere",
		"runs -o runs":                     "(a directory) runs",
		"runs -o nowhere/report.html":      "(no folder) nowhere",
		"runs -o runs/a/run.json":          "(over an input)",
		"predicted.json -o predicted.json": "(over an input)",
		"runs -o - --json":                 "(two outputs) --json",
		"runs --gpu-hour-price 0":          "--gpu-hour-price … 0",
		"runs --gpu-hour-price NaN":        "--gpu-hour-price … 0",
	} {
		stdout, err := execReport(args)
		messagetest.Assert(t, err, want, args)
		assert.Empty(t, stdout, args)
	}
	kept, err := os.ReadFile("report.html")
	require.NoError(t, err)
	assert.Equal(t, "mine", string(kept))

	_, err = execReport("runs -o report.html")
	require.NoError(t, err)
	replaced, err := os.ReadFile("report.html")
	require.NoError(t, err)
	assert.Contains(t, string(replaced), "</html>")
}
