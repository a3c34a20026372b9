package report

import (
	"fmt"
	stdhtml "html"
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/html"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A fixture is a run whose records are made on demand, so that it needs no disk however large it is.
type fixture struct {
	t       testing.TB
	run     *result.Run
	records []iter.Seq[*record.Request]
}

// newFixture has the SLO of TTFT 500 ms and TPOT 40 or 120 ms for 94% of requests, which a load of 40 can show.
func newFixture(t testing.TB, env ...string) *fixture {
	set, err := settings.Load(append([]string{
		"SLOBENCH_TTFT_SLO=500ms", "SLOBENCH_TPOT_SLO=40ms,120ms", "SLOBENCH_RATES=1,2,4,8", "SLOBENCH_REQUESTS=40",
		"SLOBENCH_INPUT_TOKENS=900", "SLOBENCH_OUTPUT_TOKENS=100", "SLOBENCH_PASS_RATE=0.94",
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

// grown adds a load that grew, of whose arrivals the first and the last ten do not count.
func (f *fixture) grown(rate float64, counted int, edit func(*record.Request)) *result.Load {
	const lead = 10
	l := f.load(rate, counted+2*lead, edit)
	l.Requests, l.Budget, l.LeadIn = counted, time.Minute, lead
	l.Counted, l.Lasted = result.Span{From: lead, To: lead + counted}, l.Summary.Elapsed
	tally := verdict.NewTally(verdict.TermsOf(f.run, l))
	for r := range f.records[len(f.records)-1] {
		tally.Add(r)
	}
	l.Summary = new(tally.Summary())
	return l
}

func (f *fixture) skip(rate float64) {
	l := f.load(rate, 0, nil)
	l.State, l.Reason, l.Summary = result.Skipped, "two hopeless rates", nil
}

func undecided(l *result.Load) {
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
	f.load(2, 40, nil).Summary.Sustained = result.TooShort
	f.load(4, 40, nil)
	undecided(f.load(8, 40, nil))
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

// ladders is a sweep with a config for each word, and a load for each letter at 1, 2 and 3 requests a second. The first is required.
// A load has Held, held but was Too short, Missed, fell Behind, is Undecided, grew and is too Close to tell, or was Skipped.
func ladders(t testing.TB, words ...string) *fixture {
	f := newFixture(t, "SLOBENCH_RATES=1,2,3", "SLOBENCH_TPOT_SLO=40ms")
	f.run.Settings.Configs = nil
	for i, word := range words {
		c := f.config(string(rune('a'+i)), 1)
		f.run.Settings.Configs = append(f.run.Settings.Configs, settings.Config{Name: c.Name})
		own := func(r *record.Request) { r.TTFT += record.Millis(i) }
		for j, letter := range word {
			switch rate := float64(j + 1); letter {
			case 'H':
				f.load(rate, 40, own)
			case 'T':
				f.load(rate, 40, own).Summary.Sustained = result.TooShort
			case 'M':
				f.load(rate, 40, lateStart)
			case 'B':
				f.load(rate, 40, own).Summary.Sustained = result.FellBehind
			case 'U':
				undecided(f.load(rate, 40, own))
			case 'C':
				f.grown(rate, 40, func(r *record.Request) {
					if r.Index == 20 {
						lateStart(r)
					}
				})
			case 'S':
				f.skip(rate)
			}
			f.run.Loads[len(f.run.Loads)-1].Required = j == 0
		}
	}
	return f
}

// twelve has twelve configs, of which the last held the most.
func twelve(t testing.TB) *fixture {
	return ladders(t, append(slices.Repeat([]string{"HMM"}, 11), "HHM")...)
}

// searches has so many configs, which held 2, 4, 6 and more requests a second, but not one more.
func searches(t testing.TB, n int, env ...string) *fixture {
	f := newFixture(t, env...)
	f.run.Suite = result.CapacitySuite
	for i := range n {
		c, rate := f.config(fmt.Sprintf("c%02d", i), 1), float64(2*i+2)
		f.load(rate, 40, nil).Probe = true
		f.run.Capacity = append(f.run.Capacity, result.Capacity{
			Config: c.Name, Trial: 1, Rate: rate, RatePerGPU: rate, Lower: rate, Upper: rate + 1, Note: "what it found",
			Probes: []result.Probe{{Rate: rate, Verdict: result.Passed}},
		})
	}
	return f
}

// gated has three trials of one load, and a comparison of each outcome, the passed one first.
func gated(t testing.TB) *fixture {
	f := newFixture(t)
	f.config("new", 1)
	for range 3 {
		f.load(1, 40, nil).Use = result.Compared
	}
	worse := result.Comparison{Benchmark: "B", Metric: "tpot-p50", Base: 10, New: 13, Relative: true, Change: 0.3, Threshold: 0.05}
	worse.Outcome = result.Failed
	f.run.Suite = result.RegressionSuite
	f.run.Gate = &result.Gate{Outcome: result.Failed, Reason: "the reason", Alpha: 0.05, Comparisons: []result.Comparison{
		{Benchmark: "A", Metric: "ttft-p50", Outcome: result.Passed}, {Benchmark: "B", Metric: "ttft-p50", Outcome: result.Undecided}, worse,
	}}
	return f
}

// trend has a metric that passed, and then one that failed.
func trend() *result.Trend {
	series := func(metric string, outcome result.Outcome) result.TrendSeries {
		s := result.TrendSeries{Points: []result.TrendPoint{{Value: 1, Level: 1}}}
		s.Benchmark, s.Metric, s.Unit, s.Outcome = "B", metric, metric, outcome
		return s
	}
	return &result.Trend{
		Outcome: result.Failed, Reason: "tpot-p50 is worse", Runs: []result.TrendRun{{Name: "monday"}}, Notes: []string{"one run is unfinished"},
		Series: []result.TrendSeries{series("ttft-p50", result.Passed), series("tpot-p50", result.Failed)},
	}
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

// page reports the run alone, from memory.
func (f *fixture) page() *doc.Document {
	return pageOf(f.t, result.Source{Run: f.run, Records: f.read()})
}

// save writes the run into dir.
func (f *fixture) save(path string) result.Source {
	dir, err := result.Lock(path)
	require.NoError(f.t, err)
	defer dir.Close()
	require.NoError(f.t, dir.Save(f.run))
	log := dir.NewLog()
	for r := range f.read() {
		require.NoError(f.t, log.Append(r))
	}
	return result.Source{Run: f.run, Path: path, Records: result.Records(path)}
}

// alone returns what is left of a saved run in its surface.
func alone(t testing.TB, run result.Source) result.Source {
	s, err := surface.Of(run)
	require.NoError(t, err)
	require.NoError(t, result.WriteFile(filepath.Join(run.Path, surface.FileName), s.Write))
	s, err = surface.Read(run.Path)
	require.NoError(t, err)
	return s.Source
}

func pageOf(t testing.TB, sources ...result.Source) *doc.Document {
	page, err := Page(sources...)
	require.NoError(t, err)
	return page
}

// markupOf also checks what holds for every page.
func markupOf(t testing.TB, page *doc.Document) string {
	t.Helper()
	var b strings.Builder
	require.NoError(t, html.Write(&b, page))
	for _, fault := range []string{"NaN", "Inf", "ZgotmplZ", "%!", "<script", `width="-`} {
		require.NotContains(t, b.String(), fault)
	}
	return b.String()
}

// textOf returns what a reader sees, on one line.
func textOf(t testing.TB, page *doc.Document) string {
	t.Helper()
	_, body, _ := strings.Cut(markupOf(t, page), "<body>")
	return strings.Join(strings.Fields(stdhtml.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(body, " "))), " ")
}

func blocksOf(t testing.TB, page *doc.Document, id string) []doc.Block {
	t.Helper()
	i := slices.IndexFunc(page.Sections, func(s doc.Section) bool { return s.ID == id })
	require.GreaterOrEqual(t, i, 0, "no section %s", id)
	return page.Sections[i].Blocks
}

func each[T, U any](items []T, of func(T) U) (out []U) {
	for _, item := range items {
		out = append(out, of(item))
	}
	return out
}

func rowsOf(t plain.Table) []string {
	return each(t.Rows, func(row []string) string { return strings.Join(row, " | ") })
}
