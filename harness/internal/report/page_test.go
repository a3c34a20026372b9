package report

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/html"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/internal/corpus"
)

func TestTheAnswerComesFirst(t *testing.T) {
	t.Parallel()
	required := func(l *result.Load) *result.Load {
		l.Required = true
		return l
	}
	for name, c := range map[string]struct {
		opening string
		edit    func(*fixture)
	}{
		"passed":    {"✓ PASSED", func(f *fixture) { f.load(1, 40, nil) }},
		"simulated": {"SIMULATED", func(f *fixture) { f.run.Simulated = true }},
		"failed":    {"✗ FAILED", func(f *fixture) { required(f.load(1, 40, lateStart)) }},
		"undecided": {"? UNDECIDED", func(f *fixture) { undecided(required(f.load(1, 40, nil))) }},
		"interrupted": {"? INTERRUPTED", func(f *fixture) {
			f.run.Record(result.Finding{Kind: result.RunInterrupted})
			f.load(1, 3, nil).State = result.Stopped
		}},
		"never answered": {"✗ FAILED", func(f *fixture) {
			f.run.Configs[0].Server, f.run.Configs[0].Error = nil, "connection refused"
			f.skip(1)
		}},
		"every request failed": {"✗ FAILED", func(f *fixture) {
			required(f.load(1, 40, refused))
			f.load(2, 40, refused)
		}},
		"no time passed": {"✓ PASSED", func(f *fixture) { f.load(1, 1, func(r *record.Request) { r.TTFT, r.TPOT = 0, 0 }) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t)
			f.run.Suite = "chat"
			f.config("default", 1)
			c.edit(f)
			page := f.page()
			seen := textOf(t, page)
			assert.True(t, strings.HasPrefix(seen, c.opening), seen)
			assert.Contains(t, seen, page.Answers[0].String())
			assert.Contains(t, seen, f.run.Command)
			assert.Equal(t, f.run.Simulated, strings.Contains(strings.ToLower(seen), "simulated"))
		})
	}
}

func TestAFailureHasItsDiagnosisBesideTheAnswer(t *testing.T) {
	t.Parallel()
	f := ladders(t, "M")
	f.run.Loads[0].Diagnosis = &result.Diagnosis{Text: "the cause"}
	head, _, _ := strings.Cut(markupOf(t, f.page()), "</header>")
	assert.Contains(t, head, "rate=1: the cause")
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
	run.Suite, run.Command, run.Assertions = hostileText, hostileText, []string{hostileText}
	run.Record(result.Finding{Kind: result.Remark, Detail: hostileText})
	comparison := result.Comparison{Benchmark: hostileText, Metric: hostileText, Outcome: hostileText}
	run.Gate = &result.Gate{Reason: hostileText, Comparisons: []result.Comparison{comparison}}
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
	for name, page := range map[string]*doc.Document{
		"run":     pageOf(t, source),
		"surface": pageOf(t, bare),
		"overlay": pageOf(t, source, source),
	} {
		markup := markupOf(t, page)
		for _, live := range []string{"<img", `"'>`, "</title></svg>\"", "\u202e", "\x1b"} {
			assert.NotContains(t, markup, live, name)
		}
		assert.Equal(t, 1, strings.Count(markup, "</style>"), name)
		assert.Contains(t, textOf(t, page), `<script>alert(1)</script>{{.}}\u202e\u001b[31m`, name)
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
	page := f.page()
	assert.Less(t, len(markupOf(t, page)), 100_000)

	timeline := blocksOf(t, page, "timelines")[1]
	assert.Equal(t, []string{"1000", "979997", "3", "20000"}, numbersIn(timeline.Charts[0].Alt), "seconds, passes, misses and failures")
	misses := timeline.Charts[0].Traces[2].Marks
	assert.Equal(t, []string{"500000", "500001", "500002"}, each(misses, func(m doc.Mark) string { return numbersIn(m.Title)[0] }))
	assert.Contains(t, numbersIn(strings.Join(timeline.Notes, " ")), "203", "so many requests are drawn")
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
	page := f.page()
	markup := markupOf(t, page)
	t.Log(len(markup), "bytes")
	assert.Less(t, len(markup), 5_000_000)
	assert.Contains(t, markup, ">15000 ", "it says how many rows it leaves out")
	latency := blocksOf(t, page, "latency")
	assert.Equal(t, []string{"48", "1000"}, numbersIn(latency[len(latency)-1].Notes[0]), "it says how many curves it draws")
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, errors.New("no space left") }

func TestFaultsOfTheDiskAreReported(t *testing.T) {
	t.Parallel()
	source := sweep(t).save(t.TempDir())
	assert.ErrorContains(t, html.Write(fullDisk{}, pageOf(t, source)), "no space left")

	records := filepath.Join(source.Path, result.RequestsFile)
	require.NoError(t, os.WriteFile(records, []byte("torn\n"), 0o600))
	_, err := Page(source)
	assert.ErrorContains(t, err, "requests.jsonl:1")
	require.NoError(t, os.Remove(records))
	assert.Contains(t, textOf(t, pageOf(t, source)), result.RequestsFile, "it says that the records are missing")
}

func TestIsReport(t *testing.T) {
	t.Parallel()
	assert.True(t, html.IsReport(strings.NewReader(markupOf(t, newFixture(t).page()))))
	assert.False(t, html.IsReport(strings.NewReader("<!doctype html>\n<title>Someone else's slobench report</title>")))
	assert.False(t, html.IsReport(strings.NewReader("")))
}

func TestLabels(t *testing.T) {
	t.Parallel()
	at := func(path, label string, simulated bool) result.Source {
		run := &result.Run{Simulated: simulated}
		run.Settings.Label = label
		return result.Source{Run: run, Path: filepath.FromSlash(path)}
	}
	for name, c := range map[string]struct {
		sources []result.Source
		want    []string
	}{
		"alone":   {[]result.Source{at("r/a/sweep", "v1", false)}, []string{""}},
		"folders": {[]result.Source{at("r/a/sweep", "", false), at("r/b/sweep", "", false)}, []string{"a", "b"}},
		"suites": {
			[]result.Source{at("r/a/sweep", "", false), at("r/a/smoke", "", false), at("r/b/smoke", "", false)},
			[]string{"a/sweep", "a/smoke", "b/smoke"},
		},
		"own labels":     {[]result.Source{at("r/a", "v1", false), at("r/b", "v2", false)}, []string{"v1", "v2"}},
		"the same label": {[]result.Source{at("r/a", "v1", false), at("r/b", "v1", false)}, []string{"a", "b"}},
		"one simulated":  {[]result.Source{at("r/a", "", true), at("r/b", "", false)}, []string{"a (simulated)", "b"}},
	} {
		assert.Equal(t, c.want, labels(c.sources), name)
	}
	twice := labels([]result.Source{at("r/a", "", false), at("r/a", "", false)})
	assert.NotEqual(t, twice[0], twice[1])
}

func TestReferenceSurface(t *testing.T) {
	t.Parallel()
	s, err := surface.Read(corpus.Path(t, "data/reference-surface.json"))
	require.NoError(t, err)
	s.Run.Settings.GPUHourPrice = 2
	page := pageOf(t, s.Source)
	assert.Equal(t, "1-8 tp4_mns128_mbt16384 0.2", stripText(blocksOf(t, page, "ranking")[1].Strips)[0])
	assert.Equal(t, s.Run.Notes, blocksOf(t, page, "doubts")[0].List[:1], "the file does not say where it came from")
	assert.Len(t, blocksOf(t, page, "latency")[0].Charts[0].Traces, 2)
	// 0.8/s of 128 tokens on 4 GPUs.
	assert.Contains(t, rowsOf(blocksOf(t, page, "cost")[0].Table)[0], " | 21.7 | 1.28 | 8.00 | 0.800 | 4")
}
