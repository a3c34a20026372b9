package files

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// released holds real runs of every suite, which never change.
const released = "../../../../e2e/testdata/released/17ce499/runs"

func TestOutputsOfEverySuite(t *testing.T) {
	sources, err := Read(released)
	require.NoError(t, err)
	require.Len(t, sources, 9)
	for _, source := range sources {
		dir := t.TempDir()
		require.NoError(t, Update(dir, source.Run))
		got := "-- console --\n" + text.Document(report.Compose(verdict.Judge(source.Run), report.Screen))
		for _, name := range []string{Summary, benchfile.FileName} {
			data, err := os.ReadFile(filepath.Join(dir, name))
			require.NoError(t, err)
			got += "-- " + name + " --\n" + string(data)
		}
		golden.Assert(t, got, source.Run.Suite+".txt")
	}
}

func TestRead(t *testing.T) {
	root := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(root, "a"), os.DirFS(released+"/sweep")))
	require.NoError(t, os.CopyFS(filepath.Join(root, "b"), os.DirFS(released+"/smoke")))
	require.NoError(t, os.MkdirAll(filepath.Join(root, "alone", "empty"), 0o755))
	require.NoError(t, os.Link(filepath.Join(root, "a", surface.FileName), filepath.Join(root, "alone", surface.FileName)))
	for path, want := range map[string]string{
		".":              "a b ",
		"a":              "a ",
		"a/run.json":     "a ",
		"a/surface.json": "surface.json (no more than a surface) ",
		"alone":          "surface.json (no more than a surface) ",
	} {
		sources, err := Read(filepath.Join(root, path))
		require.NoError(t, err, path)
		got := ""
		for _, s := range sources {
			got += filepath.Base(s.Path) + " "
			if s.Surface != nil {
				got += "(no more than a surface) "
			}
		}
		assert.Equal(t, want, got, path)
	}
	for path, want := range map[string]string{
		"missing": "missing", "alone/empty": "is not a run directory", "a/requests.jsonl": "not a surface",
	} {
		_, err := Read(filepath.Join(root, path))
		assert.ErrorContains(t, err, want)
	}
}

func TestBenchFilesHaveTheStatusThatAReleaseGaveThem(t *testing.T) {
	status := func(dir string) []benchfile.Pair {
		f, err := benchfile.Read(dir)
		require.NoError(t, err)
		return slices.DeleteFunc(f.Comments, func(c benchfile.Pair) bool { return c.Key != benchfile.KeyStatus })
	}
	for _, name := range []string{"sweep", "failed", "invalid", "interrupted", "gate-undecided", "gate-unstarted"} {
		pinned, dir := filepath.Join("../../../../e2e/testdata/released/56bdb89/runs", name), t.TempDir()
		run, err := result.Read(pinned)
		require.NoError(t, err)
		require.NoError(t, Update(dir, run))
		require.Len(t, status(dir), 1, name)
		assert.Equal(t, status(pinned), status(dir), name)
	}
}
