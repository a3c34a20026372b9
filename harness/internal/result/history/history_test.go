package history

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/internal/messagetest"
)

func TestRead(t *testing.T) {
	const a, b = "BenchmarkA 1 5 ns/op\n", "BenchmarkB 1 5 ns/op\n"
	suites := map[string]string{
		"r/d1/a/bench.txt": a, "r/d1/b/bench.txt": b, "r/d2/a/bench.txt": a, "r/d2/b/bench.txt": b, "r/d2/b/baseline.txt": b,
	}
	for _, tc := range []struct {
		name     string
		files    map[string]string
		paths    string
		runs     string // each run with its number of parts, and why it is lost
		findings []result.Finding
		err      string
	}{
		{name: "as given", files: map[string]string{"x": a, "y": a}, paths: "y x", runs: "y:1 x:1"},
		{name: "numbered", files: map[string]string{"r/n10.txt": a, "r/n9.txt": a}, paths: "r", runs: "n9.txt:1 n10.txt:1"},
		{
			name: "by date", files: map[string]string{"x": "# date: 2 Feb 2026\n" + a, "y": "\uFEFFdate: 2026-01-31\r\n" + a}, paths: "x y",
			runs: "y:1 x:1",
		},
		{
			name: "one undated", files: map[string]string{"x": "# date: 2026-02-02\n" + a, "y": a}, paths: "x y", runs: "x:1 y:1",
			findings: []result.Finding{{Kind: result.Undated, Run: "y"}},
		},
		{name: "suites", files: suites, paths: "r", runs: "d1:2 d2:2"},
		{name: "suites by a pattern", files: suites, paths: "r/d1/a r/d1/b/ r/d2/a/bench.txt r/d2/b", runs: "d1:2 d2:2"},
		{
			name: "named twice", files: suites, paths: "r r/d1/../d2", runs: "d1:2 d2:2",
			findings: []result.Finding{{Kind: result.NamedTwice, Run: "d2"}},
		},
		{
			name: "other files", files: map[string]string{"r/1.txt": a, "r/2.txt": a, "r/notes.txt": "hello", "r/3/log": ""}, paths: "r",
			runs: "1.txt:1 2.txt:1", findings: []result.Finding{{Kind: result.NotARun, Run: "3"}, {Kind: result.NotARun, Run: "notes.txt"}},
		},
		{name: "failed nights", files: map[string]string{
			"r/1.txt": "# date: 2026-02-02\n" + a, "r/2.txt": a + "FAIL\n", "r/3/run.json": "{}", "r/4.txt": "# date: 2026-02-01\n" + a,
		}, paths: "r", runs: "4.txt:1 1.txt:1 2.txt:1:go_test_failed 3:1:no_bench_file"},
		{name: "a failed night keeps its date", files: map[string]string{
			"r/a.txt": "date: 2026-02-03\r\n" + a + "FAIL\r\n", "r/b.txt": "# date: 2026-02-01\n" + a,
			"r/c/bench.txt": "# date: 2026-02-02\nFAIL\n", "r/d.txt": "# date: 2026-01-30\n" + a,
		}, paths: "r", runs: "d.txt:1 b.txt:1 c:1:go_test_failed a.txt:1:go_test_failed"},
		{
			name: "a night that ran no benchmark", files: map[string]string{"r/n1.txt": a, "r/n2.txt": a, "r/n3.txt": "PASS\nok\n"}, paths: "r",
			runs: "n1.txt:1 n2.txt:1 n3.txt:1:no_results",
		},
		{name: "a night that left only logs", files: map[string]string{
			"r/at-9fe1c02/bench.txt": a, "r/at-a03bb7d/bench.txt": a, "r/at-fedcbaa/logs/x.log": "oom",
		},
			paths: "r", runs: "at-9fe1c02:1 at-a03bb7d:1 at-fedcbaa:1:no_results"},
		{name: "no run", files: map[string]string{"x": a, "y": "hello"}, paths: "x y", err: "y"},
		{name: "only empty files", files: map[string]string{"x": ""}, paths: "x", err: "x"},
		{name: "a broken line", files: map[string]string{"r/x.txt": "BenchmarkA 1 5,5 ns/op\n"}, paths: "r", err: "x.txt:1:"},
		{name: "a bad date", files: map[string]string{"x": a, "y": "date: soon\n" + a}, paths: "x y", err: `y: … "soon"`},
		{
			name: "many days in one file", files: map[string]string{"x": "date: 2026-02-01\n" + a + "date: 2026-02-02\n" + a}, paths: "x",
			err: "x",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			dir, files := t.TempDir(), fstest.MapFS{}
			for name, text := range tc.files {
				files[name] = &fstest.MapFile{Data: []byte(text)}
			}
			require.NoError(t, os.CopyFS(dir, files))
			t.Chdir(dir)
			h, err := Read(strings.Fields(filepath.FromSlash(tc.paths)))
			if tc.err != "" {
				messagetest.Assert(t, err, tc.err)
				return
			}
			require.NoError(t, err)
			var runs []string
			for _, run := range h.Runs {
				runs = append(runs, strings.TrimSuffix(fmt.Sprintf("%s:%d:%s", run.Name, len(run.Parts), run.Parts[0].Lost), ":"))
			}
			assert.Equal(t, tc.runs, strings.Join(runs, " "))
			assert.Equal(t, tc.findings, h.Findings)
		})
	}
}

func TestReadNamesAMissingPath(t *testing.T) {
	path := filepath.Join(t.TempDir(), "absent")
	_, err := Read([]string{path})
	assert.ErrorIs(t, err, os.ErrNotExist)
	assert.ErrorContains(t, err, path)
}
