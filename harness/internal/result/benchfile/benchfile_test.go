package benchfile

import (
	"bytes"
	"compress/gzip"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/perf/benchfmt"
	"pgregory.net/rapid"

	"github.com/slobench/slobench/internal/messagetest"
)

func run(runtime string, slower float64) File {
	f := File{
		Config:   []Pair{{KeyModel, "org/llama-3"}, {KeyWorkload, "2048 in, 128 out"}, {KeyEndpoint, "live"}},
		Comments: []Pair{{KeyRuntime, runtime}, {KeyDate, "the day of " + runtime}},
	}
	for i := range 10 {
		f.Results = append(f.Results, Result{Name: Name("Serving", Pair{"config", "tp-2"}),
			Values: []Value{{slower * (0.0123456789012 + float64(i)*1e-6), TPOTP50}}})
	}
	return f
}

func text(t require.TestingT, f File) string {
	var b strings.Builder
	require.NoError(t, Write(&b, f))
	return b.String()
}

func save(t *testing.T, path, content string) string {
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o644))
	return path
}

func TestStartsSurviveAndFilesShareNone(t *testing.T) {
	t.Parallel()
	f, dir := run("v1", 1), t.TempDir()
	assert.NotContains(t, text(t, f), "# start")
	for i := range f.Results {
		f.Results[i].Start = 1 + i/5
	}
	save(t, filepath.Join(dir, "a", FileName), text(t, f))
	save(t, filepath.Join(dir, "b", FileName), "# start: noon\n"+text(t, run("v1", 1)))
	read, err := Read(dir)
	require.NoError(t, err)
	var starts []int
	for _, r := range read.Results {
		starts = append(starts, r.Start)
	}
	assert.Equal(t, []int{1, 1, 1, 1, 1, 2, 2, 2, 2, 2, 3, 3, 3, 3, 3, 3, 3, 3, 3, 3}, starts)
}

func TestWrite(t *testing.T) {
	t.Parallel()
	f := File{
		Config: []Pair{{KeyModel, "m"}}, Comments: []Pair{{KeyStatus, "passed"}},
		Units: []Unit{{"B", Lower, true}, OwnUnit(OutputRate), OwnUnit(TTFTP50)},
		Results: []Result{
			{Name: "A", Values: []Value{{1234.5678901234, OutputRate}, {7, "B"}, {1, "things"}}},
			{Name: "B", Values: []Value{{1e-7, TTFTP50}}, Config: []Pair{{KeyModel, "n"}, {KeyWorkload, "w"}}},
			{Name: "C", Values: []Value{{0, TTFTP50}}},
		},
	}
	written := text(t, f)
	assert.Equal(t, `# slobench-format: 1
# status: passed
model: m
Unit output-tok/s better=higher
Unit B better=lower assume=exact
Unit ttft-p50-sec better=lower
BenchmarkA 1 1234.5678901234 output-tok/s 7 B 1 things
model: n
workload: w
BenchmarkB 1 1e-07 ttft-p50-sec
model: m
workload:
BenchmarkC 1 0 ttft-p50-sec
`, written)

	back, err := parse("f", []byte(written))
	require.NoError(t, err)
	assert.Equal(t, f.Results, back.Results)
	assert.Equal(t, written, text(t, back))
}

func TestWriteRefuses(t *testing.T) {
	t.Parallel()
	for name, f := range map[string]File{
		"NaN":        {Results: []Result{{Name: "A", Values: []Value{{math.NaN(), TTFTP50}}}}},
		"infinity":   {Results: []Result{{Name: "A", Values: []Value{{math.Inf(1), TTFTP50}}}}},
		"no unit":    {Results: []Result{{Name: "A", Values: []Value{{1, ""}}}}},
		"no values":  {Results: []Result{{Name: "A"}}},
		"bad key":    {Config: []Pair{{"Model", "m"}}},
		"broken key": {Comments: []Pair{{"a\nb", "m"}}},
	} {
		var b bytes.Buffer
		assert.Error(t, Write(&b, f), name)
		assert.Empty(t, b.String(), name)
	}
}

func TestHeaderStandsBeforeGoTestOutput(t *testing.T) {
	t.Parallel()
	declared := run("v1", 1)
	declared.Units = []Unit{OwnUnit(TTFTP50), OwnUnit(DecodeRate), OwnUnit(Replies)}
	declared.Results = []Result{{Name: "A", Values: []Value{{1, DecodeRate}, {1, Replies}}}}
	var one strings.Builder
	require.NoError(t, WriteHeader(&one, declared))
	assert.Equal(t, 1, strings.Count(one.String(), " better="), "only a unit that is used, and has a direction")

	f, err := parse("f", []byte(one.String()+"goos: linux\nBenchmarkA-2 \t 1\t 50.5 server-decode-tok/s\nPASS\nok  \tx\t1s\n"))
	require.NoError(t, err)
	require.Len(t, f.Results, 1)
	assert.Equal(t, "org/llama-3", f.Setting(f.Results[0], KeyModel))
}

func TestOutsideTextStaysText(t *testing.T) {
	t.Parallel()
	outside := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{
		"x\nBenchmarkFake 1 1 ns/op", "x\r\nendpoint: live", "\n# status: invalid", "--- FAIL", "\nFAIL",
		"a\u2028b", "\xff", strings.Repeat("é", 40000),
	}))
	rapid.Check(t, func(t *rapid.T) {
		s := outside.Draw(t, "text")
		f := File{Config: []Pair{{KeyModel, "m" + s}}, Comments: []Pair{{KeyRuntime, s}},
			Results: []Result{{Name: Name("A", Pair{"k", s[:min(len(s), 99)]}), Values: []Value{{1, TTFTP50}}}}}
		back, err := parse("f", []byte(text(t, f)))
		require.NoError(t, err)
		assert.Equal(t, f.Results, back.Results)
		assert.Len(t, back.Config, 1)
		assert.Len(t, back.Comments, 1)
		assert.Equal(t, f.Setting(Result{}, KeyModel), back.Setting(Result{}, KeyModel))
	})
	long := strings.Repeat("x", 3000)
	assert.NotEqual(t, lineValue(long+"a"), lineValue(long+"b"))
}

func TestName(t *testing.T) {
	t.Parallel()
	for value, want := range map[string]string{
		"0.5": "0.5", "a b": "a%20b", "a_b": "a_b", "a%20b": "a%2520b", "org/llama-3": "org%2Fllama%2D3", "x-": "x-", "模型": "模型",
	} {
		name := Name("Serving", Pair{"c", "4"}, Pair{"config", value})
		assert.Equal(t, "Serving/c=4/config="+want, name)
		_, parts := benchfmt.Name(name).Parts()
		assert.Len(t, parts, 2, "benchstat's parts of %s", name)
	}
	assert.Equal(t, "c=4", Name("", Pair{"c", "4"}))
}

func TestParseOthersFiles(t *testing.T) {
	t.Parallel()
	f, err := parse("f", []byte("Benchmarking is on\r\nUnit tests ran\r\nUnit hits better=higher\r\nBenchmarkA\r\n"+
		"BenchmarkA-8 10 0 ns/op 2 MB/s 3 hits\r\nBenchmarkB-8 \t--- SKIP: BenchmarkB\r\n"))
	require.NoError(t, err)
	assert.Equal(t, []Result{{Name: "A-8", Values: []Value{{0, "sec/op"}, {2e6, "B/s"}, {3, "hits"}}}}, f.Results)
	for unit, want := range map[string]Direction{"hits": Higher, "sec/op": Lower, "B/s": Higher, TTFTP95: Lower, "things": 0} {
		assert.Equal(t, want, f.Unit(unit, OwnUnit(TTFTP95)).Better, unit)
	}
}

func TestParseRefuses(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct{ name, line, want string }{
		{"a later repetition failed", "BenchmarkA-2 \t--- FAIL: BenchmarkA-2\nPASS", "f:2:"},
		{"a sub-benchmark failed", "    --- FAIL: BenchmarkA/c=1", "f:2:"},
		{"the package failed", "FAIL\texample.com/x\t1s", "f:2:"},
		{"a panic", "BenchmarkA-2 \tpanic: boom", "f:2:"},
		{"an interrupt", "signal: interrupt", "f:2:"},
		{"a log line split a result", "BenchmarkA-2 \tconnecting\n 1 5 ns/op", "f:2:"},
		{"cut short", "BenchmarkA-2 1 5", "f:2:"},
		{"two directions", "Unit x better=lower\nUnit x better=higher", "f:3:"},
		{"a later format", "# slobench-format: 2", "2"},
	} {
		_, err := parse("f", []byte("BenchmarkA-2 1 5 ns/op\n"+tc.line+"\n"))
		messagetest.Assert(t, err, tc.want, tc.name)
	}
}

func TestRead(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "run[1]")
	save(t, filepath.Join(dir, "a", FileName), "\uFEFFworkload: short\nmodel: m\n# status: passed\nBenchmarkA 1 1 req/s\n")
	var zipped bytes.Buffer
	zw := gzip.NewWriter(&zipped)
	_, err := zw.Write([]byte("workload: long\n# status: running\nBenchmarkB 1 2 req/s\n"))
	require.NoError(t, err)
	require.NoError(t, zw.Close())
	save(t, filepath.Join(dir, "b", FileName), zipped.String())

	f, err := Read(dir)
	require.NoError(t, err)
	require.Len(t, f.Results, 2)
	assert.Equal(t, "short", f.Setting(f.Results[0], KeyWorkload))
	assert.Equal(t, "long", f.Setting(f.Results[1], KeyWorkload))
	assert.Empty(t, f.Setting(f.Results[1], KeyModel), "one suite's config does not reach the next")
	assert.Equal(t, []Pair{{KeyStatus, "passed"}, {KeyStatus, "running"}}, f.Comments)

	f, err = Read(filepath.Join(dir, "a"))
	require.NoError(t, err)
	assert.Len(t, f.Results, 1)

	_, err = Read(filepath.Dir(dir))
	messagetest.Assert(t, err, filepath.Dir(dir))
	_, err = Read(filepath.Join(dir, "absent"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}

func TestBenchstatComparesRuntimesWithNoFlags(t *testing.T) {
	t.Parallel()
	old := save(t, filepath.Join(t.TempDir(), "old.txt"), text(t, run("vllm 0.10", 1)))
	next := save(t, filepath.Join(t.TempDir(), "new.txt"), text(t, run("vllm 0.11", 1.2)))
	out, err := exec.CommandContext(t.Context(), "go", "tool", "benchstat", old, next).CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, 1, strings.Count(string(out), "vs base"), "%s", out)
	assert.Regexp(t, `Serving/config=tp%2D2 +12\.35m .* 14\.82m .* \+20\.00% \(p=0\.000 n=10\)`, string(out))
}

func TestSplitConfig(t *testing.T) {
	for name, want := range map[string][3]string{
		Name("Sweep", Pair{"config", "a/b"}, Pair{"rate", "2"}): {"Sweep", "/config=a%2Fb", "/rate=2"},
		"Capacity/config=a":    {"Capacity", "/config=a", ""},
		"Serving/c=4/config=a": {"Serving", "", "/c=4/config=a"},
		"Decode-8":             {"Decode-8", "", ""},
		"":                     {},
	} {
		suite, config, rest := SplitConfig(name)
		assert.Equal(t, want, [3]string{suite, config, rest}, name)
	}
}
