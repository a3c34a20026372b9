package report

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/report/bench"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
)

func phase(name string, rate float64, d time.Duration, edit func(*settings.Phase)) settings.Phase {
	p := settings.Phase{Name: name, Phase: traffic.Phase{Rate: rate, FinalRate: rate, Duration: d}}
	if edit != nil {
		edit(&p)
	}
	return p
}

// scenario adds some phases with even arrivals to the last config. Unless edit changes them, replies take 100 ms and then 99 times 10 ms.
func (f *fixture) scenario(edit func(*record.Request), prepare func(*result.Load), phases ...settings.Phase) (loads []*result.Load) {
	f.run.Suite = result.ScenarioSuite
	config, trial, from := f.run.Configs[len(f.run.Configs)-1].Name, 1, record.Millis(0)
	for f.run.Load(result.Key{Config: config, Load: phases[0].Name, Trial: trial}) != nil {
		trial++
	}
	for _, p := range phases {
		p.SLO = f.run.Settings.SLO
		l := &result.Load{Config: config, Trial: trial, Workload: "900 in / 100 out", State: result.Completed, Definitions: result.Definitions}
		l.Spec = result.Spec{Name: p.Name, SLO: p.SLO, Required: !p.Optional, Binding: true, Phase: result.Place(p, from, 0)}
		l.Rate, l.Duration, l.Phase.Acted, from = p.MeanRate(), p.Duration, lo.Ternary(p.Acts(), from+1000, 0), l.Phase.To
		if prepare != nil {
			prepare(l)
		}
		loads = append(loads, l)
	}
	tally := verdict.NewScenario(f.run, loads)
	records := func(yield func(*record.Request) bool) {
		index := 0
		for _, l := range loads {
			for i := range l.Phase.Arrivals() {
				r := record.New()
				r.Config, r.Trial, r.Index, r.Status = config, trial, index, record.OK
				r.Due, r.TTFT, r.TPOT, r.TTFTLimit = l.Phase.From+record.Millis(float64(i)*1000/l.Rate), 100, 10, 500
				r.InputTokens, r.OutputTokens, r.AskedOutput, r.Events, r.Bursts = 900, 100, 100, 100, 100
				if float64(i%10) < 10*l.Phase.Cancel {
					r.Status = record.Cancelled
				}
				if edit != nil {
					edit(&r)
				}
				r.E2E = r.TTFT + 99*r.TPOT
				r.End = r.E2E
				if !r.OK() {
					r.TTFT, r.TPOT, r.E2E = record.Absent, record.Absent, record.Absent
				}
				r.Load = loads[tally.PhaseOf(&r)].Name
				if index++; !yield(&r) {
					return
				}
			}
		}
	}
	for r := range records {
		tally.Add(r)
	}
	tally.Conclude()
	f.run.Loads, f.records = append(f.run.Loads, loads...), append(f.records, records)
	return loads
}

// heldUp makes the requests that are due between two seconds wait for the later.
func heldUp(r *record.Request, from, to record.Millis) {
	if r.Due >= 1000*from && r.Due < 1000*to {
		r.TTFT += 1000*to - r.Due
	}
}

// rollout has a server that answers nothing new from 22 s until some time, and cuts some streams that were due just before its action.
func rollout(t testing.TB, until record.Millis, cut int) *fixture {
	f := newFixture(t, "SLOBENCH_TPOT_SLO=40ms")
	f.config("default", 1)
	f.scenario(func(r *record.Request) {
		heldUp(r, 22, until)
		if r.Index < 200 && r.Index >= 200-cut {
			r.Status, r.Error, r.Partial = record.CutStream, "reset", record.Interval{From: 100, To: 1090}
		}
		if r.Due >= 41000 && r.Due < 47000 {
			r.TTFT = 700
		}
	}, nil,
		phase("steady", 10, 20*time.Second, nil),
		phase("rollout", 10, 20*time.Second, func(p *settings.Phase) {
			p.Action.Shown, p.MaxOutage, p.MaxCut, p.RecoverWithin = "kubectl rollout restart", 5*time.Second, new(3), 10*time.Second
		}),
		phase("spike", 30, 5*time.Second, func(p *settings.Phase) { p.Optional = true }),
		phase("after", 10, 20*time.Second, func(p *settings.Phase) { p.RecoverWithin = 5 * time.Second }),
	)
	return f
}

// soak has a server whose memory grows by some bytes an hour, if that is not negative.
func soak(t testing.TB, leak float64) *fixture {
	f := newFixture(t, "SLOBENCH_TPOT_SLO=40ms")
	f.config("default", 1)
	f.scenario(func(r *record.Request) { r.TTFT += record.Millis(r.Index * 7919 % 50) }, func(l *result.Load) {
		if leak >= 0 {
			l.Memory = &result.Memory{Source: result.ProcessTree}
			for at := l.Phase.From; at < l.Phase.To; at += l.Phase.Step() {
				l.Memory.Add(l.Phase, at, 2e9+leak*at.Duration().Hours(), false)
			}
		}
	}, phase("soak", 1, time.Hour, func(p *settings.Phase) { p.Soak = true }))
	return f
}

func cancelling(t testing.TB, evidence result.ReleaseEvidence) *fixture {
	f := newFixture(t, "SLOBENCH_TPOT_SLO=40ms")
	f.config("default", 1)
	s := f.scenario(nil, nil, phase("storm", 10, 20*time.Second, func(p *settings.Phase) { p.Cancel = 0.5 }))[0].Summary
	s.Release, s.Breaches = &result.Release{Evidence: evidence}, nil
	return f
}

// frozen has a load that holds although its server answers nothing for 4 s, after a lighter one.
func frozen(t testing.TB) *fixture {
	f := newFixture(t, "SLOBENCH_TPOT_SLO=40ms")
	f.run.Suite = "smoke"
	f.config("default", 1)
	f.load(1, 400, func(r *record.Request) {
		heldUp(r, 100, 105)
		if r.Index == 7 {
			r.Status, r.Error = record.CutStream, "reset"
		}
	})
	f.load(2, 400, nil)
	return f
}

func TestWordingOfScenarios(t *testing.T) {
	t.Parallel()
	runs := map[string]*result.Run{
		"calm": rollout(t, 0, 0).run, "outage within its limit": rollout(t, 26, 2).run, "outage": rollout(t, 29, 0).run,
		"cut": rollout(t, 0, 5).run, "never recovers": rollout(t, 41, 0).run,
		"soak": soak(t, 0).run, "soak without memory": soak(t, -1).run, "leak": soak(t, 2e8).run,
		"released": cancelling(t, result.ByMetrics).run, "no slower": cancelling(t, result.ByLatency).run, "other suite": frozen(t).run,
	}
	runs["soak of one process"], runs["released, no tokens"] = soak(t, 0).run, cancelling(t, result.ByMetrics).run
	runs["soak of one process"].Loads[0].Memory.Source = result.OneProcess
	runs["released, no tokens"].Loads[0].Summary.OutputTokens = 0
	assertWording(t, "scenarios.txt", Screen, runs)
	var lines strings.Builder
	run := runs["outage within its limit"]
	for _, l := range run.Loads {
		Console{Out: &lines}.Phase(run, l)
		fmt.Fprintln(&lines, wording.Load(l))
	}
	golden.Assert(t, lines.String(), "phases.txt")
}

func TestAStreamThatTwoPhasesCountIsCutOnce(t *testing.T) {
	f := newFixture(t)
	f.config("default", 1)
	loads := f.scenario(func(r *record.Request) {
		if r.Index == 99 {
			r.Status = record.CutStream
		}
	}, nil, phase("a", 10, 10*time.Second, nil), phase("b", 10, 10*time.Second, nil))
	require.Equal(t, 2, loads[0].Summary.Cut+loads[1].Summary.Cut)
	assert.Equal(t, 1, newSubject(verdict.Judge(f.run), "", Brief).cutStreams())
}

func TestAnOutageThatMostRequestsMetIsNotable(t *testing.T) {
	f := newFixture(t)
	f.config("default", 1)
	l := f.load(10, 100, func(r *record.Request) { heldUp(r, 2, 10) })
	assert.InDelta(t, 7000, float64(l.Summary.NotableOutage()), 200)
}

func TestAFreezeIsNotAlsoAStall(t *testing.T) {
	for _, tc := range []struct {
		count   int
		longest record.Millis
		told    bool
	}{{2, 4000, false}, {2, 20000, true}, {30, 4000, true}} {
		f := frozen(t)
		f.run.Loads[0].Summary.Stalled, f.run.Loads[0].Summary.MaxITL.Max = tc.count, tc.longest
		_, has := newSubject(verdict.Judge(f.run), "", Brief).caveat(result.Stalled)
		assert.Equal(t, tc.told, has, tc)
	}
}

func TestALoadWithAnOutageHasATimeline(t *testing.T) {
	blocks := blocksOf(t, frozen(t).page(), "timelines")
	marked := lo.Filter(blocks, func(b doc.Block, _ int) bool { return b.Charts != nil && b.Charts[0].Bands != nil })
	require.Len(t, marked, 1)
	band := marked[0].Charts[0].Bands[0]
	assert.InDelta(t, 100*100.0/400, float64(band.From), 0.3)
	assert.InDelta(t, 100*105.0/400, float64(band.To), 0.3)
}

func TestAScenarioIsDrawnOnOneClock(t *testing.T) {
	page := rollout(t, 29, 0).page()
	markupOf(t, page)
	ids := each(page.Sections, func(s doc.Section) string { return s.ID })
	assert.Empty(t, lo.Intersect(ids, []string{"latency", "pass-rates", "throughput", "timelines", "results", "loads"}))
	assert.Equal(t, []string{"good", "bad", "", "good"}, blocksOf(t, page, "phases")[0].Tones)

	charts := blocksOf(t, page, "scenarios")[0].Charts
	require.Len(t, charts, 4)
	seconds := func(b doc.Band) string { return fmt.Sprintf("%s %.0f-%.0f", b.Class, 0.65*b.From, 0.65*b.To) }
	for _, c := range charts {
		assert.ElementsMatch(t, []string{"good 0-20", "bad 20-40", " 40-45", "good 45-65"}, each(c.Ruler, seconds))
		assert.ElementsMatch(t, []string{"action 20-21", "outage 23-29", "recovery 20-28", "recovery 45-47"}, each(c.Bands, seconds))
	}
}

func TestThePageOfAScenarioIsBounded(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config("default", 1)
	phases := lo.Times(settings.MostPhases, func(i int) settings.Phase {
		return phase(fmt.Sprint("p", i), 2, 2*time.Second, func(p *settings.Phase) { p.Action.Shown = "true" })
	})
	f.scenario(func(r *record.Request) { heldUp(r, 1000, 1001) }, nil, phases...)
	page := f.page()
	ruler := blocksOf(t, page, "scenarios")[0].Charts[0].Ruler
	assert.Less(t, len(ruler), settings.MostPhases/4)
	assert.Equal(t, "bad", ruler[len(ruler)-1].Class)
	assert.Less(t, len(markupOf(t, page)), 600_000)
}

func TestOfManyTrialsThoseThatFailedAreDrawn(t *testing.T) {
	f := newFixture(t)
	f.config("default", 1)
	for trial := range 8 {
		f.scenario(lo.Ternary(trial == 7, lateStart, nil), nil, phase("steady", 10, 5*time.Second, nil))
	}
	drawn := lo.Filter(blocksOf(t, f.page(), "scenarios"), func(b doc.Block, _ int) bool { return b.Charts != nil })
	require.Len(t, drawn, mostTimelines)
	assert.Equal(t, "bad", drawn[0].Charts[0].Ruler[0].Class)
}

func benchValue(f *fixture, result int, unit string) (float64, bool) {
	v, found := lo.Find(bench.File(f.run, f.run.Loads).Results[result].Values, func(v benchfile.Value) bool { return v.Unit == unit })
	return v.Value, found
}

func TestBenchLinesOfPhases(t *testing.T) {
	units := func(values []benchfile.Value) []string {
		return each(values, func(v benchfile.Value) string { return v.Unit })
	}
	f := rollout(t, 0, 0)
	results := bench.File(f.run, f.run.Loads).Results
	assert.Subset(t, units(results[0].Values), []string{benchfile.TTFTP95, benchfile.Failures, benchfile.Outage, benchfile.Cut})
	assert.Equal(t, []string{benchfile.Outage, benchfile.Cut, benchfile.Lost, benchfile.Recovery}, units(results[1].Values))
	assert.Equal(t, []string{benchfile.Outage, benchfile.Cut, benchfile.Lost}, units(results[2].Values))
	assert.False(t, slices.ContainsFunc(units(figure.Values(frozen(t).run.Loads[0])), benchfile.OfIncident))

	never := rollout(t, 41, 0)
	undecided(never.run.Loads[1])
	took, _ := benchValue(never, 1, benchfile.Recovery)
	assert.Equal(t, 20.0, took)

	for growth, leak := range map[float64]float64{1e6: 0, 2e8: 2e8} {
		f := soak(t, growth)
		assert.InEpsilon(t, growth, lo.T2(benchValue(f, 0, benchfile.MemoryGrowth)).A, 0.01)
		assert.InDelta(t, leak, lo.Must(benchValue(f, 0, benchfile.Leak)), leak/100)
	}
}

func TestUnlikePhasesHaveUnlikeConfigs(t *testing.T) {
	workload := func(edit func(earlier, own *result.Phase)) string {
		f := rollout(t, 0, 0)
		edit(f.run.Loads[0].Phase, f.run.Loads[1].Phase)
		file := bench.File(f.run, f.run.Loads)
		return file.Setting(file.Results[1], benchfile.KeyWorkload)
	}
	usual := workload(func(_, _ *result.Phase) {})
	assert.Equal(t, usual, workload(func(_, p *result.Phase) { p.To, p.Deadline = p.To+3000, p.Deadline+3000 }), "a slower start")
	for name, edit := range map[string]func(earlier, own *result.Phase){
		"ramp":           func(_, p *result.Phase) { p.Rate, p.FinalRate = 5, 15 },
		"cancel":         func(_, p *result.Phase) { p.Cancel = 0.1 },
		"action":         func(_, p *result.Phase) { p.Action.Shown = "kill" },
		"limit":          func(_, p *result.Phase) { p.MaxCut = new(0) },
		"startup":        func(_, p *result.Phase) { p.DurationAfterStartup = true },
		"earlier rate":   func(p, _ *result.Phase) { p.Rate, p.FinalRate = 20, 20 },
		"earlier action": func(p, _ *result.Phase) { p.Action.Shown = "kill" },
	} {
		assert.NotEqual(t, usual, workload(edit), name)
	}
}

func TestEverySuiteNamesItsDisruptions(t *testing.T) {
	benchmark, interrupted := frozen(t), frozen(t)
	for _, l := range benchmark.run.Loads {
		l.Use = result.Timed
	}
	interrupted.run.Record(result.Finding{Kind: result.RunInterrupted})
	for name, f := range map[string]*fixture{
		"gate": gated(t), "search": searches(t, 2), "sweep": sweep(t), "benchmark": benchmark, "interrupted": interrupted,
	} {
		l := f.run.Loads[1]
		l.Summary.Cut, l.Summary.Outage = 4321, &result.Outage{Interval: record.Interval{From: 1000, To: 988000}, Unusual: true}
		f.run.Loads[0].Summary.Cut = 0
		a := Compose(verdict.Judge(f.run), Screen).Answers[0]
		for _, figure := range []string{"987", "4321"} {
			assert.Equal(t, 1, strings.Count(a.String(), figure), name)
			assert.NotContains(t, strings.Join(a.Caveats, " "), figure, name)
			assert.Equal(t, a.Outcome == string(result.Passed), strings.Contains(a.Closing, figure), name)
		}
	}
}

func TestPhasesAreNotFitted(t *testing.T) {
	f := rollout(t, 0, 0)
	loads, err := predict.LoadsOf(result.Source{Run: f.run, Records: f.read()})
	require.NoError(t, err)
	require.Len(t, loads["default"], 4)
	for _, l := range loads["default"] {
		assert.ErrorIs(t, l.Unfit, predict.ErrPhase)
	}
}
