package files

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/internal/messagetest"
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
	_, err := Read(filepath.Join(root, "missing"))
	assert.ErrorContains(t, err, filepath.Join(root, "missing"))
	for _, path := range []string{"alone/empty", "a/requests.jsonl"} {
		_, err := Read(filepath.Join(root, path))
		messagetest.Assert(t, err, filepath.Base(path))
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

func TestBenchFilesSayWhatARunFellShortOfByItself(t *testing.T) {
	own := func(path string) result.Kind {
		f, err := benchfile.Read(path)
		require.NoError(t, err)
		comment, _ := lo.Find(f.Comments, func(c benchfile.Pair) bool { return c.Key == benchfile.KeyOwnProblem })
		kind, _, _ := strings.Cut(comment.Value, " ")
		return result.Kind(kind)
	}
	for _, tc := range []struct {
		name           string
		events         []result.Finding
		released, want result.Kind
	}{
		{"sweep", nil, "", ""},
		{"failed", nil, result.TestFailed, result.NoConfigHeld},
		{"gate-failed", nil, "", benchfile.None},
		{"gate-failed", []result.Finding{{Kind: result.RequestsFailed, Count: 1, Of: 2}}, "", benchfile.None},
		{"gate-failed", []result.Finding{{Kind: result.RequestsFailed, Count: 2, Of: 2}}, "", result.RequestsFailed},
		{"gate-failed", []result.Finding{{Kind: result.ClientDelay}}, "", result.ClientDelay},
		{"gate-failed", []result.Finding{{Kind: result.ClientDelay}, {Kind: result.MissedSLO}}, "", result.MissedSLO},
	} {
		pinned, dir := filepath.Join("../../../../e2e/testdata/released/56bdb89/runs", tc.name), t.TempDir()
		run, err := result.Read(pinned)
		require.NoError(t, err)
		run.Events = append(run.Events, tc.events...)
		require.NoError(t, Update(dir, run))
		assert.Equal(t, []result.Kind{tc.released, tc.want}, []result.Kind{own(pinned), own(dir)}, "%s %v", tc.name, tc.events)
	}
}
