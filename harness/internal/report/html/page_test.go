package html

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/internal/corpus"
)

func TestVerdictComesFirst(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edit func(*fixture)
		want string // with ANSWER for the words of [report.Answer]
	}{
		"passed": {func(f *fixture) { f.load(1, 40, nil) }, "✓ PASSED: the server held the SLO at 1 request/s. slobench chat · 1 Jan 1970, 00:00 UTC Tested Workload: 900 in"},
		"simulated": {func(f *fixture) { f.run.Simulated = true },
			"SIMULATED These figures come from a simulator. They say nothing about a real server. ✓ ANSWER slobench chat (simulated)"},
		"failed": {func(f *fixture) {
			f.run.Status, f.run.Problems = result.Failed, []result.Problem{failure("rate=1: 0 of 40 requests met the SLO")}
			f.load(1, 40, lateStart).Diagnosis = &result.Diagnosis{Text: "Queueing."}
		}, "✗ ANSWER slobench chat · 1 Jan 1970, 00:00 UTC Details rate=1: 0 of 40 requests met the SLO Diagnosis rate=1: Queueing."},
		"invalid": {func(f *fixture) { f.run.Status = result.Undecided; invalid(f.load(1, 40, nil)) },
			"? ANSWER slobench chat · 1 Jan 1970, 00:00 UTC Details The run could not decide."},
		"interrupted": {func(f *fixture) {
			f.run.Status, f.load(1, 3, nil).State = result.Interrupted, result.Stopped
			f.run.Record(result.Finding{Kind: result.RunInterrupted})
		},
			"? INTERRUPTED: the run was stopped before its end"},
		"never answered": {func(f *fixture) {
			f.run.Status, f.run.Configs[0].Server, f.run.Configs[0].Error = result.Failed, nil, "connection refused"
			f.skip(1)
		}, "✗ ANSWER slobench chat · 1 Jan 1970, 00:00 UTC Details default failed: connection refused Nothing was measured."},
		"every request failed": {func(f *fixture) { f.run.Status = result.Failed; f.load(1, 40, refused); f.load(2, 40, refused) }, "✗ ANSWER"},
		"no time passed":       {func(f *fixture) { f.load(1, 1, func(r *record.Request) { r.TTFT, r.TPOT = 0, 0 }) }, "✓ ANSWER"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.run.Suite = "chat"
			f.config("default", 1)
			c.edit(f)
			text := textOf(t, f.compose())
			want := strings.Replace(c.want, "ANSWER", report.Answer(f.run), 1)
			assert.Equal(t, want, text[:min(len(text), len(want))])
			assert.Contains(t, text, "slobench run Sweep")
			assert.Equal(t, f.run.Simulated, strings.Contains(strings.ToLower(text), "simulated"))
		})
	}
}

const hostileText = `</style></title></svg>"'><img src=/leak onerror=alert(1)><script>alert(1)</script>{{.}}` + "\u202e\x1b[31m"

// hostile has that text wherever text comes from outside.
func hostile(t testing.TB) *fixture {
	f := newFixture(t, "SLOBENCH_GPU_HOUR_PRICE=2")
	for _, name := range []string{hostileText, strings.Repeat("long", 40)} {
		c := f.config(name, 1)
		c.Runtime, c.Server.Model, c.Error = hostileText, hostileText, hostileText
		f.load(1, 40, func(r *record.Request) { r.Class = hostileText[:len(hostileText)-r.Index%2] }).Workload = hostileText
		f.load(2, 40, func(r *record.Request) {
			if r.Index < 5 {
				r.Status, r.Error = record.Status(hostileText), hostileText
			}
		}).Diagnosis = &result.Diagnosis{Text: hostileText}
	}
	run := f.run
	run.Suite, run.Command, run.Notes, run.Problems = hostileText, hostileText, []string{hostileText}, []result.Problem{failure(hostileText)}
	run.Status = hostileText
	run.Gate = &result.Gate{Reason: hostileText, Comparisons: []result.Comparison{{Benchmark: hostileText, Metric: hostileText, Outcome: hostileText}}}
	run.Capacity = []result.Capacity{{Config: hostileText, Note: hostileText, Probes: []result.Probe{{Rate: 1, Reason: hostileText}}}}
	return f
}

func TestOutsideTextStaysText(t *testing.T) {
	t.Parallel()
	source := hostile(t).save(t.TempDir())
	swept := hostile(t)
	swept.run.Suite = result.SweepSuite
	bare := alone(t, swept.save(t.TempDir()))
	bare.Path = hostileText
	for name, doc := range map[string]*document{
		"run":     composeAll(t, source),
		"surface": composeAll(t, bare),
		"overlay": composeAll(t, source, source),
	} {
		markup := markupOf(t, doc)
		for _, live := range []string{"<img", `"'>`, "</title></svg>\"", "\u202e", "\x1b"} {
			assert.NotContains(t, markup, live, name)
		}
		assert.Equal(t, 1, strings.Count(markup, "</style>"), name)
		assert.Contains(t, textOf(t, doc), `<script>alert(1)</script>{{.}}\u202e\u001b[31m`, name)
	}
}

func TestAMillionRequestsStaySmall(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config("default", 1)
	f.load(1000, 1_000_000, func(r *record.Request) {
		if r.Index >= 500_000 && r.Index < 500_003 {
			lateStart(r)
		} else if r.Index%50 == 7 {
			refused(r)
		}
	})
	doc := f.compose()
	assert.Less(t, len(markupOf(t, doc)), 100_000)

	timeline := blocksOf(t, doc, "timelines")[1]
	assert.Equal(t, "Requests over 1001 s: 979997 met the SLO, 3 missed a limit and 20000 failed.", timeline.Charts[0].Alt)
	misses := timeline.Charts[0].Traces[1+missed].Marks
	assert.Equal(t, []string{"#500000 missed", "#500001 missed", "#500002 missed"}, each(misses, func(m mark) string { return m.Title }))
	assert.Contains(t, strings.Join(timeline.Notes, " "), "203 of 1000000 requests are drawn")
}

// The other way to reach a million requests is many loads.
func TestManyLoadsStaySmall(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config("c", 1)
	pattern := *f.load(1, 64, nil)
	f.run.Configs, f.run.Loads = nil, nil
	for c := range 1000 {
		name := f.config(fmt.Sprint("config", c), 1).Name
		for rate := 1; rate <= 16; rate++ {
			l, summary := pattern, *pattern.Summary
			summary.TTFT.P95 += record.Millis(c)
			l.Config, l.Name, l.Rate, l.Summary = name, fmt.Sprint("rate=", rate), float64(rate), &summary
			f.run.Loads = append(f.run.Loads, &l)
		}
	}
	markup := markupOf(t, f.compose())
	t.Log(len(markup), "bytes")
	assert.Less(t, len(markup), 5_000_000)
	assert.Contains(t, markup, "15000 more rows are left out")
	assert.Contains(t, markup, "Only the first 48 of 1000 curves are drawn.")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestWriteReportsFaults(t *testing.T) {
	t.Parallel()
	source := sweep(t).save(t.TempDir())
	assert.ErrorContains(t, Write(io.Discard), "needs a run or a surface")
	assert.ErrorContains(t, Write(io.Discard, Source{}), "needs a run or a surface")
	assert.ErrorContains(t, Write(fullDisk{}, source), "no space left")

	records := filepath.Join(source.Path, result.RequestsFile)
	require.NoError(t, os.WriteFile(records, []byte("torn\n"), 0o600))
	assert.ErrorContains(t, Write(io.Discard, source), "requests.jsonl:1")
	require.NoError(t, os.Remove(records))
	assert.Contains(t, textOf(t, composeAll(t, source)), "requests.jsonl holds 0 of this load's 40 requests.")
}

func TestIsReport(t *testing.T) {
	t.Parallel()
	assert.True(t, IsReport(strings.NewReader(markupOf(t, newFixture(t).compose()))))
	assert.False(t, IsReport(strings.NewReader("<!doctype html>\n<title>Someone else's slobench report</title>")))
	assert.False(t, IsReport(strings.NewReader("")))
}

func TestLabels(t *testing.T) {
	t.Parallel()
	at := func(path, label string, simulated bool) Source {
		run := &result.Run{Simulated: simulated}
		run.Settings.Label = label
		return Source{Source: result.Source{Run: run, Path: filepath.FromSlash(path)}}
	}
	for name, c := range map[string]struct {
		sources []Source
		want    []string
	}{
		"alone":          {[]Source{at("r/a/sweep", "v1", false)}, []string{""}},
		"folders":        {[]Source{at("r/a/sweep", "", false), at("r/b/sweep", "", false)}, []string{"a", "b"}},
		"suites":         {[]Source{at("r/a/sweep", "", false), at("r/a/smoke", "", false), at("r/b/smoke", "", false)}, []string{"a/sweep", "a/smoke", "b/smoke"}},
		"own labels":     {[]Source{at("r/a", "v1", false), at("r/b", "v2", false)}, []string{"v1", "v2"}},
		"the same label": {[]Source{at("r/a", "v1", false), at("r/b", "v1", false)}, []string{"a", "b"}},
		"one simulated":  {[]Source{at("r/a", "", true), at("r/b", "", false)}, []string{"a (simulated)", "b"}},
	} {
		assert.Equal(t, c.want, labels(c.sources), name)
	}
	twice := labels([]Source{at("r/a", "", false), at("r/a", "", false)})
	assert.NotEqual(t, twice[0], twice[1])
}

func TestReferenceSurface(t *testing.T) {
	t.Parallel()
	s, err := surface.Read(corpus.Path(t, "data/reference-surface.json"))
	require.NoError(t, err)
	doc := composeAll(t, Source{Source: s.Source, Surface: s, GPUHourPrice: 2})
	text := textOf(t, doc)
	assert.Contains(t, text, "TPOT 120 ms: no winner is shown: tp4_mns128_mbt16384 held 0.2/s per GPU, but ")
	assert.Contains(t, text, "The file does not say whether it was measured or simulated.")
	assert.Len(t, blocksOf(t, doc, "latency")[0].Charts[0].Traces, 2)
	// 0.8/s of 128 tokens on 4 GPUs.
	assert.Contains(t, rowsOf(blocksOf(t, doc, "cost")[1].Table)[0], "tp4_mns128_mbt16384 | 21.7 | 1.28 | 102 |")
}
