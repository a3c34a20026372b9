package result_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func TestTheLargeRecordsOfAScenarioArePackedAndStillOpen(t *testing.T) {
	t.Parallel()
	dir, err := result.Lock(t.TempDir())
	require.NoError(t, err)
	defer dir.Close()
	plain, packed := filepath.Join(dir.Path, result.RequestsFile), filepath.Join(dir.Path, result.PackedFile)
	run := &result.Run{Schema: result.Schema, Configs: []*result.Config{{Name: "a"}}}
	add := func(name string, size int) {
		require.NoError(t, dir.Save(run))
		log, tally, r := dir.NewLog(), verdict.NewTally(verdict.Terms{}), record.New()
		r.Config, r.Load, r.Status, r.Reply = "a", name, record.OK, strings.Repeat("a", size)
		require.NoError(t, log.Append(&r))
		tally.Add(&r)
		run.Loads = append(run.Loads, &result.Load{
			Config: "a", Spec: result.Spec{Name: name}, State: result.Completed, Summary: new(tally.Summary()), RecordsHash: log.Sum(),
		})
	}
	add("small", 1)
	add("large", 1<<20)
	add("last", 1)
	require.NoError(t, dir.Pack(run, 1<<20))
	assert.NoFileExists(t, packed, "it is no scenario")

	run.Loads[0].Phase = new(result.Phase)
	require.NoError(t, dir.Pack(run, 2<<20))
	assert.NoFileExists(t, packed, "it is small")
	require.NoError(t, dir.Pack(run, 1<<20))
	assert.NoFileExists(t, plain)
	assert.True(t, result.HasRecords(dir.Path))
	found := 0
	for r, err := range dir.RecordsOf(run.Loads[2].Key()) {
		require.NoError(t, err)
		assert.Equal(t, "last", r.Load)
		found++
	}
	assert.Equal(t, 1, found)

	whole, err := os.ReadFile(packed)
	require.NoError(t, err)
	for _, damaged := range [][]byte{whole[:len(whole)/2], nil} {
		require.NoError(t, os.WriteFile(packed, damaged, 0o600))
		var last error
		for _, err := range result.Records(dir.Path) {
			last = err
		}
		require.Error(t, last)
		require.Error(t, dir.Save(run))
		assert.NoFileExists(t, plain)
	}
	require.NoError(t, os.WriteFile(packed, whole, 0o600))

	add("more", 1)
	assert.NoFileExists(t, packed)
	assert.NoError(t, dir.Rewind(run), "each load has the records of its hash")
}
