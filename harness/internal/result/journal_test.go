package result_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/messagetest"
)

func addLoad(run *result.Run) {
	run.Loads = append(run.Loads, &result.Load{
		Config: "a", Trial: len(run.Loads) + 1, Spec: result.Spec{Name: "rate=1"}, State: result.Skipped,
	})
}

// journaled returns an open run with one load in run.json, and two more on a line each of the journal.
func journaled(t *testing.T) (*result.Dir, *result.Run) {
	t.Helper()
	dir, err := result.Lock(t.TempDir())
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, dir.Close()) })
	run := &result.Run{Schema: result.Schema, Revision: result.Revision, Status: result.Running, Configs: []*result.Config{{Name: "a"}}}
	addLoad(run)
	require.NoError(t, dir.Save(run))
	for range 2 {
		addLoad(run)
		require.NoError(t, dir.Append(run, nil))
	}
	return dir, run
}

func read(t *testing.T, dir *result.Dir) *result.Run {
	t.Helper()
	run, err := result.Read(dir.Path)
	require.NoError(t, err)
	return run
}

func TestTheJournalHoldsWhatASaveWould(t *testing.T) {
	dir, run := journaled(t)
	for _, change := range []func(){
		func() { run.Notes, run.Assertions, run.Simulated = []string{"old", "kept"}, []string{"wrong"}, true },
		func() { run.Notes, run.Unsent = run.Notes[1:], new(workload.Unsent) },
		func() { run.Peak = &workload.Peak{Requests: 600, Rate: 10} },
		func() {
		},
		func() {
		},
		func() { run.Record(result.Finding{Kind: result.Capped, Detail: "three"}) },
		func() { run.Record(result.Finding{Kind: result.Aborted, Detail: "four"}) },
		func() { run.Forget(result.Capped) },
		func() { run.Capacity = append(run.Capacity, result.Capacity{Config: "a", Rate: 3}) },
		func() { run.Configs[0].Ready = append(run.Configs[0].Ready, 1) },
		func() { run.Configs[0].Ready = append(run.Configs[0].Ready, 2) },
		func() { run.Configs[0].Server, run.Configs[0].Error = &result.Server{Model: "m"}, "gone" },
		func() { run.Configs = append(run.Configs, &result.Config{Name: "b", Ready: []record.Millis{3}}) },
		func() { run.Gate = &result.Gate{Outcome: result.Failed} },
		func() { run.Loads[0].Assertions, run.Loads[2].Required = []string{"too slow"}, true },
	} {
		change()
		run.Updated = run.Updated.Add(time.Second)
		require.NoError(t, dir.Append(run, []*result.Load{run.Loads[0], run.Loads[2]}))
	}
	replayed := read(t, dir)
	require.NoError(t, dir.Save(run))
	assert.NoFileExists(t, filepath.Join(dir.Path, result.JournalFile))
	assert.Equal(t, read(t, dir), replayed)
}

func TestAJournalMayBeCutAnywhere(t *testing.T) {
	dir, _ := journaled(t)
	path := filepath.Join(dir.Path, result.JournalFile)
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for size := len(whole); size >= 0; size-- {
		require.NoError(t, os.Truncate(path, int64(size)))
		require.Len(t, read(t, dir).Loads, 1+strings.Count(string(whole[:size]), "\n"), "cut to %d bytes", size)
	}
}

func TestAJournalThatOutlivedItsRunFileIsPassedOver(t *testing.T) {
	dir, run := journaled(t)
	path := filepath.Join(dir.Path, result.JournalFile)
	stale, err := os.ReadFile(path)
	require.NoError(t, err)
	run.Loads = run.Loads[:1] // as resuming may, even within one tick of the clock
	require.NoError(t, dir.Save(run))
	require.NoError(t, os.WriteFile(path, stale, 0o600))
	assert.Len(t, read(t, dir).Loads, 1)

	addLoad(run)
	require.NoError(t, dir.Append(run, nil))
	assert.Len(t, read(t, dir).Loads, 2)
}

func TestADamagedJournalIsNamed(t *testing.T) {
	for want, change := range map[string][2]string{
		`journal.jsonl:1 … "slobench-journal-v2"`: {"journal-v1", "journal-v2"},
		"journal.jsonl:2: invalid character":      {`"trial":3`, `"trial":`},
		"(null) journal.jsonl:1":                  {`"loads":[`, `"loads":[null,`},
		"journal.jsonl … 2":                       {`"config":"a"`, `"config":"b"`},
	} {
		dir, _ := journaled(t)
		edit(t, dir.Path, result.JournalFile, func(s string) string { return strings.Replace(s, change[0], change[1], 1) })
		_, err := result.Read(dir.Path)
		messagetest.Assert(t, err, want)
	}
}

func TestRunFileIsCurrentUnlessLoadsAreManyAndQuick(t *testing.T) {
	dir, run := journaled(t)
	assert.True(t, dir.Due(run), "few loads")
	for len(run.Loads) < 100 {
		addLoad(run)
	}
	require.NoError(t, dir.Save(run))
	addLoad(run)
	assert.False(t, dir.Due(run))
	run.Updated = run.Updated.Add(11 * time.Second)
	assert.True(t, dir.Due(run), "a slow load")
}

func TestRecordsOfALoadThatTookTurnsWithAnother(t *testing.T) {
	dir, _ := journaled(t)
	logs := map[string]*result.Log{"a": dir.NewLog(), "b": dir.NewLog()}
	for i, config := range []string{"a", "b", "a", "c", "b", "c"} {
		if logs[config] == nil {
			logs[config] = dir.NewLog()
		}
		r := record.New()
		r.Config, r.Index = config, i
		require.NoError(t, logs[config].Append(&r))
	}
	for _, reader := range []*result.Dir{dir, {Path: dir.Path}} { // the second has logged none of them, as in a resumed run
		found := map[string][]int{}
		for config := range logs {
			for r, err := range reader.RecordsOf(result.Key{Config: config}) {
				require.NoError(t, err)
				found[config] = append(found[config], r.Index)
			}
		}
		assert.Equal(t, map[string][]int{"a": {0, 2}, "b": {1, 4}, "c": {3, 5}}, found)
	}
}
