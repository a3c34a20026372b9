package store_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/store"
)

// killed leaves a run that finished rate=1, and died in the middle of a line of rate=2.
func killed(t *testing.T) string {
	t.Helper()
	dir, err := store.Lock(t.TempDir())
	require.NoError(t, err)
	run := &store.Run{Schema: store.Schema, Status: store.Running, Configs: []*store.Config{{Name: "a"}}}
	require.NoError(t, dir.Save(run))
	for _, name := range []string{"rate=1", "rate=2"} {
		log, tally := dir.NewLog(), judge.NewTally(judge.Terms{})
		for i := range 3 {
			r := record.New()
			r.Config, r.Load, r.Trial, r.Index, r.Status = "a", name, 1, i, record.OK
			require.NoError(t, log.Append(&r))
			tally.Add(&r)
		}
		if name == "rate=1" {
			run.Loads = append(run.Loads, &store.Load{
				Config: "a", Trial: 1, Spec: store.Spec{Name: name}, State: store.Completed, Summary: new(tally.Summary()), RecordsHash: log.Sum(),
			})
			require.NoError(t, dir.Save(run))
		}
	}
	require.NoError(t, dir.Close())
	edit(t, dir.Path, store.RequestsFile, func(s string) string { return s[:len(s)-40] })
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
	for r, err := range store.Records(dir) {
		require.NoError(t, err)
		names = append(names, r.Load)
	}
	return names
}

func rewind(t *testing.T, path string) error {
	t.Helper()
	run, err := store.Read(path)
	require.NoError(t, err)
	dir, err := store.Lock(path)
	require.NoError(t, err)
	defer dir.Close()
	return dir.Rewind(run)
}

func TestRewindKeepsFinishedLoadsAndLosesNothing(t *testing.T) {
	dir := killed(t)
	assert.Len(t, loadsOf(t, dir), 5, "a torn last line is no error")
	for range 2 {
		require.NoError(t, rewind(t, dir))
		assert.Equal(t, []string{"rate=1", "rate=1", "rate=1"}, loadsOf(t, dir))
		discarded, err := os.ReadFile(filepath.Join(dir, store.DiscardedFile))
		require.NoError(t, err)
		assert.Equal(t, 3, strings.Count(string(discarded), `"rate=2"`))
	}
}

func TestRewindRefusesRecordsThatWereChanged(t *testing.T) {
	dir := killed(t)
	edit(t, dir, store.RequestsFile, func(s string) string { return s[strings.Index(s, "\n")+1:] })
	assert.ErrorContains(t, rewind(t, dir), "the records of a/rate=1 are not those")
	assert.Len(t, loadsOf(t, dir), 4, "the file is left as it was")
}

func TestReadRefusesWhatItCannotRelyOn(t *testing.T) {
	for want, change := range map[string]func(string) string{
		"a newer slobench wrote it": func(s string) string { return strings.Replace(s, store.Schema, "slobench-run-v2", 1) },
		"slobench did not write it": func(string) string { return "{}" },
		"unexpected end":            func(s string) string { return s[:len(s)/2] },
		"belongs to no config":      func(s string) string { return strings.Replace(s, `"config": "a"`, `"config": "b"`, 1) },
		"lacks its summary":         func(s string) string { return strings.Replace(s, `"summary"`, `"other"`, 1) },
	} {
		dir := killed(t)
		edit(t, dir, store.RunFile, change)
		_, err := store.Read(dir)
		assert.ErrorContains(t, err, want)
	}
}

func TestADamagedRecordIsNamedByLine(t *testing.T) {
	dir := killed(t)
	edit(t, dir, store.RequestsFile, func(s string) string { return strings.Replace(s, `"index":1`, `"index":`, 1) })
	var last error
	for _, err := range store.Records(dir) {
		last = err
	}
	assert.ErrorContains(t, last, "requests.jsonl:2:")
}

func TestOneWriterAtATime(t *testing.T) {
	first, err := store.Lock(t.TempDir())
	require.NoError(t, err)
	defer first.Close()
	_, err = store.Lock(first.Path)
	assert.ErrorContains(t, err, "another run is writing")
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, []byte("old"), 0o600))
	require.Error(t, store.WriteFile(path, func(w io.Writer) error {
		_, _ = io.WriteString(w, "half")
		return errors.New("disk full")
	}))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, "old", string(data))
}
