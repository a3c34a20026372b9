package html

import (
	"fmt"
	"html"
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A fixture is a run whose records are made on demand, so that it needs no disk however large it is.
type fixture struct {
	t       testing.TB
	run     *result.Run
	records []iter.Seq[*record.Request]
}

// newFixture has the SLO of TTFT 500 ms and TPOT 40 or 120 ms for 95% of requests.
func newFixture(t testing.TB, env ...string) *fixture {
	set, err := settings.Load(append([]string{
		"SLOBENCH_TTFT_SLO=500ms", "SLOBENCH_TPOT_SLO=40ms,120ms", "SLOBENCH_RATES=1,2,4,8", "SLOBENCH_REQUESTS=40",
		"SLOBENCH_INPUT_TOKENS=900", "SLOBENCH_OUTPUT_TOKENS=100",
	}, env...), ".", "")

	require.NoError(t, err)
	return &fixture{t: t, run: &result.Run{
		Schema: result.Schema, Suite: "sweep", Status: result.Passed, Settings: set, Command: "slobench run Sweep", Started: time.Unix(0, 0),
	}}
}

func (f *fixture) config(name string, gpus float64) *result.Config {
	c := &result.Config{Name: name, GPUs: gpus, Runtime: "vllm", Server: &result.Server{Model: "qwen", URL: "http://127.0.0.1:1"}}
	f.run.Configs = append(f.run.Configs, c)
	return c
}

// load adds n evenly spaced requests to the last config. Unless edit changes them, they pass with a TTFT of 100 ms and a TPOT of 10 ms.
func (f *fixture) load(rate float64, n int, edit func(*record.Request)) *result.Load {
	l := &result.Load{
		Config: f.run.Configs[len(f.run.Configs)-1].Name, Trial: 1, Workload: "900 in / 100 out", State: result.Completed,
		Spec: result.Spec{Name: fmt.Sprintf("rate=%g", rate), SLO: f.run.Settings.SLO, Shape: traffic.Shape{Rate: rate, Requests: n}},
	}
	for f.run.Load(l.Key()) != nil {
		l.Trial++
	}
	records := func(yield func(*record.Request) bool) {
		var r record.Request
		for i := range n {
			r = record.New()
			r.Config, r.Load, r.Trial, r.Index, r.Status = l.Config, l.Name, l.Trial, i, record.OK
			r.Due, r.TTFT, r.TPOT, r.TTFTLimit = record.Millis(float64(i)*1000/rate), 100, 10, 500
			r.InputTokens, r.OutputTokens, r.Events, r.Bursts = 900, 100, 100, 100
			if edit != nil {
				edit(&r)
			}
			r.E2E = r.TTFT + 99*r.TPOT
			r.End = r.E2E
			if !r.OK() {
				r.TTFT, r.TPOT, r.E2E = record.Absent, record.Absent, record.Absent
			}
			if !yield(&r) {
				return
			}
		}
	}
	tally := verdict.NewTally(verdict.Terms{SLO: l.SLO, OpenLoop: true})
	for r := range records {
		tally.Add(r)
	}
	l.Summary = new(tally.Summary())
	l.Summary.Sustained = result.KeptUp
	f.run.Loads, f.records = append(f.run.Loads, l), append(f.records, records)
	return l
}

func (f *fixture) skip(rate float64) {
	l := f.load(rate, 0, nil)
	l.State, l.Reason, l.Summary = result.Skipped, "two hopeless rates", nil
}

func invalid(l *result.Load) {
	l.Summary.Verdict, l.Summary.Findings = result.Doubtful, []result.Finding{{Kind: result.OtherDoubt, Text: "the client lagged"}}
}

func slowDecode(r *record.Request) { r.TPOT = 80 }
func lateStart(r *record.Request)  { r.TTFT = 2000 }
func refused(r *record.Request)    { r.Status, r.Error = record.Refused, "no route" }

// sweep has a cell of every kind.
func sweep(t testing.TB, env ...string) *fixture {
	f := newFixture(t, env...)
	f.config("small", 1)
	f.load(1, 40, nil)
	f.load(2, 40, nil).Summary.Sustained = result.FellBehind
	f.load(4, 40, lateStart)
	f.skip(8)
	f.config("large", 2)
	f.load(1, 40, nil)
	f.load(2, 40, nil)
	f.load(4, 40, nil).Summary.Sustained = result.TooShort
	invalid(f.load(8, 40, nil))
	f.config("slow", 1)
	f.load(1, 40, slowDecode)
	f.load(2, 40, func(r *record.Request) {
		slowDecode(r)
		if r.Index%4 == 0 {
			refused(r)
		}
	})
	return f
}

func (f *fixture) read() iter.Seq2[*record.Request, error] {
	return func(yield func(*record.Request, error) bool) {
		for _, records := range f.records {
			for r := range records {
				if !yield(r, nil) {
					return
				}
			}
		}
	}
}

// compose reports the run alone, from memory.
func (f *fixture) compose() *document {
	doc, err := compose([]Source{{Source: result.Source{Run: f.run, Records: f.read()}}})
	require.NoError(f.t, err)
	return doc
}

// save writes the run into dir.
func (f *fixture) save(path string) Source {
	dir, err := result.Lock(path)
	require.NoError(f.t, err)
	defer dir.Close()
	require.NoError(f.t, dir.Save(f.run))
	log := dir.NewLog()
	for r := range f.read() {
		require.NoError(f.t, log.Append(r))
	}
	return Source{Source: result.Source{Run: f.run, Path: path, Records: result.Records(path)}}
}

// alone returns what is left of a saved run in its surface.
func alone(t testing.TB, run Source) Source {
	s, err := surface.Of(run.Source)
	require.NoError(t, err)
	require.NoError(t, result.WriteFile(filepath.Join(run.Path, surface.FileName), s.Write))
	s, err = surface.Read(run.Path)
	require.NoError(t, err)
	return Source{Source: s.Source, Surface: s}
}

func composeAll(t testing.TB, sources ...Source) *document {
	doc, err := compose(sources)
	require.NoError(t, err)
	return doc
}

// markupOf also checks what holds for every page.
func markupOf(t testing.TB, doc *document) string {
	t.Helper()
	var b strings.Builder
	require.NoError(t, doc.render(&b))
	for _, fault := range []string{"NaN", "Inf", "ZgotmplZ", "%!", "<script", `width="-`} {
		require.NotContains(t, b.String(), fault)
	}
	return b.String()
}

// textOf returns what a reader sees, on one line.
func textOf(t testing.TB, doc *document) string {
	t.Helper()
	_, body, _ := strings.Cut(markupOf(t, doc), "<body>")
	return strings.Join(strings.Fields(html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(body, " "))), " ")
}

func blocksOf(t testing.TB, doc *document, id string) []block {
	t.Helper()
	i := slices.IndexFunc(doc.Sections, func(s section) bool { return s.ID == id })
	require.GreaterOrEqual(t, i, 0, "no section %s", id)
	return doc.Sections[i].Blocks
}

func each[T, U any](items []T, of func(T) U) (out []U) {
	for _, item := range items {
		out = append(out, of(item))
	}
	return out
}

func rowsOf(t *table) []string {
	return each(t.Rows, func(row []tableCell) string {
		return strings.Join(each(row, func(c tableCell) string { return c.Text }), " | ")
	})
}

func failure(text string) result.Problem {
	return result.Problem{Status: "failed", Finding: result.Finding{Kind: result.TestFailed, Text: text}}
}
