package result_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/internal/messagetest"
)

// killed leaves a run that finished rate=1, and died in the middle of a line of rate=2.
func killed(t *testing.T) string {
	t.Helper()
	dir, err := result.Lock(t.TempDir())
	require.NoError(t, err)
	run := &result.Run{Schema: result.Schema, Status: result.Running, Configs: []*result.Config{{Name: "a"}}}
	require.NoError(t, dir.Save(run))
	for _, name := range []string{"rate=1", "rate=2"} {
		log, tally := dir.NewLog(), verdict.NewTally(verdict.Terms{})
		for i := range 3 {
			r := record.New()
			r.Config, r.Load, r.Trial, r.Index, r.Status = "a", name, 1, i, record.OK
			require.NoError(t, log.Append(&r))
			tally.Add(&r)
		}
		if name == "rate=1" {
			run.Loads = append(run.Loads, &result.Load{
				Config: "a", Trial: 1, Spec: result.Spec{Name: name}, State: result.Completed, Summary: new(tally.Summary()), RecordsHash: log.Sum(),
			})
			require.NoError(t, dir.Save(run))
		}
	}
	require.NoError(t, dir.Close())
	edit(t, dir.Path, result.RequestsFile, func(s string) string { return s[:len(s)-40] })
	return dir.Path
}

func edit(t *testing.T, dir, name string, change func(string) string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(change(string(data))), 0o600))
}

func loadsOf(t *testing.T, dir string) (names []string) {
	t.Helper()
	for r, err := range result.Records(dir) {
		require.NoError(t, err)
		names = append(names, r.Load)
	}
	return names
}

func rewind(t *testing.T, path string) error {
	t.Helper()
	run, err := result.Read(path)
	require.NoError(t, err)
	dir, err := result.Lock(path)
	require.NoError(t, err)
	defer dir.Close()
	if err := dir.Rewind(run); err != nil {
		return err
	}
	return dir.Prune(run)
}

func TestRewindKeepsFinishedLoadsAndLosesNothing(t *testing.T) {
	dir := killed(t)
	assert.Len(t, loadsOf(t, dir), 5, "a torn last line is no error")
	for range 2 {
		require.NoError(t, rewind(t, dir))
		assert.Equal(t, []string{"rate=1", "rate=1", "rate=1"}, loadsOf(t, dir))
		discarded, err := os.ReadFile(filepath.Join(dir, result.DiscardedFile))
		require.NoError(t, err)
		assert.Equal(t, 3, strings.Count(string(discarded), `"rate=2"`))
	}
}

func TestRewindRefusesRecordsThatWereChanged(t *testing.T) {
	dir := killed(t)
	edit(t, dir, result.RequestsFile, func(s string) string { return s[strings.Index(s, "\n")+1:] })
	messagetest.Assert(t, rewind(t, dir), "a/rate=1")
	assert.Len(t, loadsOf(t, dir), 4, "the file is left as it was")
}

func TestReadRefusesWhatItCannotRelyOn(t *testing.T) {
	for want, change := range map[string]func(string) string{
		`"slobench-run-v2"`:          func(s string) string { return strings.Replace(s, result.Schema, "slobench-run-v2", 1) },
		`(no schema) ""`:             func(string) string { return "{}" },
		"unexpected end":             func(s string) string { return s[:len(s)/2] },
		"(a load of another config)": func(s string) string { return strings.Replace(s, `"config": "a"`, `"config": "b"`, 1) },
		"(no summary)":               func(s string) string { return strings.Replace(s, `"summary"`, `"other"`, 1) },
	} {
		dir := killed(t)
		edit(t, dir, result.RunFile, change)
		_, err := result.Read(dir)
		messagetest.Assert(t, err, want)
	}
}

func TestADamagedRecordIsNamedByLine(t *testing.T) {
	for index, want := range map[string]string{
		"":           "invalid character",
		"-1":         "-1",
		"9000000000": "9000000000",
	} {
		dir := killed(t)
		edit(t, dir, result.RequestsFile, func(s string) string { return strings.Replace(s, `"index":1`, `"index":`+index, 1) })
		var last error
		for _, err := range result.Records(dir) {
			last = err
		}
		messagetest.Assert(t, last, "requests.jsonl:2 … "+want)
	}
}

func TestOneWriterAtATime(t *testing.T) {
	first, err := result.Lock(t.TempDir())
	require.NoError(t, err)
	defer first.Close()
	_, err = result.Lock(first.Path)
	messagetest.Assert(t, err, "(locked)")
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
	require.Error(t, result.WriteFile(path, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return errors.New("disk full")
	}))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "old", string(data))
}
