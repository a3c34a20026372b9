package cli

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/internal/messagetest"
)

func runExport(args ...string) (stdout, stderr string, err error) {
	var out, errOut bytes.Buffer
	cmd := exportCommand()
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(args)
	cmd.SetOut(&out)
	cmd.SetErr(&errOut)
	err = cmd.Execute()
	return out.String(), errOut.String(), err
}

// exportableRun stores a run with one request at concurrency 1 and one at 4. The first load ends as given.
func exportableRun(t *testing.T, suite string, state result.State, status record.Status) string {
	t.Helper()
	run := &result.Run{
		Schema: result.Schema, Suite: suite, Status: result.Passed, Configs: []*result.Config{{Name: "a"}},
		Settings: settings.Settings{Concurrency: []int{1, 4}, Workload: []workload.Class{{Input: workload.Fixed(8), Output: workload.Fixed(4)}}},
	}
	dir, err := result.Lock(t.TempDir())
	require.NoError(t, err)
	require.NoError(t, dir.Save(run))
	for _, concurrency := range run.Settings.Concurrency {
		r := record.New()
		r.Config, r.Load, r.Trial, r.Status, r.Reply = "a", "concurrency="+strconv.Itoa(concurrency), 1, status, "the reply"
		r.InputTokens, r.OutputTokens, r.TTFT, r.TPOT, r.E2E, r.End, r.Answer = 8, 4, 100, 50, 250, 250, 100
		r.ServerPrefillTokens, r.ServerPrefill, r.ServerDecodeTokens, r.ServerDecode = 8, 80, 4, 160
		require.NoError(t, dir.NewLog().Append(&r))
		tally := verdict.NewTally(verdict.Terms{})
		tally.Add(&r)
		l := &result.Load{Config: "a", Trial: 1, Spec: result.Spec{Name: r.Load}, State: state, Summary: new(tally.Summary())}
		run.Loads = append(run.Loads, l)
		state, status = result.Completed, record.OK
	}
	require.NoError(t, dir.Save(run))
	require.NoError(t, dir.Close())
	return dir.Path
}

func TestExportSmokePrintsOrStoresEachConcurrency(t *testing.T) {
	t.Parallel()
	run, out := exportableRun(t, "smoke", result.Completed, record.OK), filepath.Join(t.TempDir(), "new")
	paths, _, err := runExport("--format", "smoke", run, "--out", out)
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(out, "smoke-c1.json")+"\n"+filepath.Join(out, "smoke-c4.json")+"\n", paths)
	var files []string
	for path := range strings.Lines(paths) {
		data, err := os.ReadFile(strings.TrimSpace(path))
		require.NoError(t, err)
		files = append(files, string(data))
	}
	assert.Contains(t, files[1], `"concurrency": 4`)

	all, _, err := runExport("--format", "smoke", run)
	require.NoError(t, err)
	assert.Equal(t, files[0]+files[1], all)

	paths, _, err = runExport("--format", "smoke", run, "--out", out, "--concurrency", "4", "--config", "a", "--trial", "1")
	require.NoError(t, err)
	assert.Equal(t, filepath.Join(out, "smoke-c4-a-trial1.json")+"\n", paths)
}

func TestExportRowTakesItsLabels(t *testing.T) {
	t.Parallel()
	const row = "| D | C | E | I | M | 25.00 | 25.00-25.00 | 100.00 | 160.0 ms | N |"
	args := []string{"--format", "markdown-row", exportableRun(t, "server-timings", result.Completed, record.OK),
		"--date", "D", "--host-cpu", "C", "--deployment", "E", "--image-tag", "I", "--model-file", "M", "--notes", "N", "--show-reply"}
	stdout, _, err := runExport(args...)
	require.NoError(t, err)
	assert.True(t, strings.HasSuffix(stdout, "> the reply\n\n"+row+"\n"), stdout)

	stdout, _, err = runExport(append(args, "--json")...)
	require.NoError(t, err)
	assert.Contains(t, stdout, `"row": "`+row+`"`)
	assert.Contains(t, stdout, `"round_trip_ms": 250`)
}

func TestExportWritesATroubledRunAndSaysSo(t *testing.T) {
	t.Parallel()
	for format, row := range map[string]struct{ suite, mark string }{
		"smoke":        {"smoke", `"error"`},
		"generation":   {"generation", "failed_run"},
		"markdown-row": {"server-timings", "No row"},
	} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			stdout, stderr, err := runExport("--format", format, exportableRun(t, row.suite, result.Completed, record.Timeout))
			assert.Equal(t, exitFailed, err)
			assert.Contains(t, stdout, row.mark)
			assert.Contains(t, stderr, "timeout")

			stdout, stderr, err = runExport("--format", format, exportableRun(t, row.suite, result.Stopped, record.OK))
			assert.Equal(t, exitUndecided, err)
			assert.Contains(t, stdout, row.mark)
			assert.Contains(t, stderr, "stopped")
		})
	}
}

func TestExportRefusesBadInput(t *testing.T) {
	t.Parallel()
	run := exportableRun(t, "smoke", result.Completed, record.OK)
	for args, want := range map[string]string{
		"":                                    "csv … smoke … generation … markdown-row",
		"--format xlsx":                       `--format … "xlsx"`,
		"--format csv --by day":               `--by … "day"`,
		"--format csv --json":                 "--json … --format … csv",
		"--format csv --config b":             "(no such load)",
		"--format csv --trial 2":              "(no such load)",
		"--format csv " + t.TempDir():         "(no run)",
		"--format smoke --by load":            "--by … --format csv",
		"--format smoke " + run:               "2",
		"--format smoke --notes x":            "--notes … --format markdown-row",
		"--format generation --concurrency 1": "--concurrency … --format smoke",
		"--format smoke --trial 0":            "--trial … 0",
		"--format smoke --concurrency 2":      "2",
		"--format generation":                 "Generation",
		"--format markdown-row":               "ServerTimings",
	} {
		stdout, _, err := runExport(append(strings.Fields(args), run)...)
		messagetest.Assert(t, err, want, args)
		assert.Empty(t, stdout, args)
	}
}
