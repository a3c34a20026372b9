package report

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gotest.tools/v3/golden"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// The tests of this file hold the sentences, in the golden files of testdata. After rewording one, run go test -update here.

// assertWording compares the screens of some runs with a golden file. The terms are left out, since they are the same in each.
func assertWording(t *testing.T, file string, detail Detail, runs map[string]*result.Run) {
	t.Helper()
	var all strings.Builder
	for _, name := range slices.Sorted(maps.Keys(runs)) {
		d := Compose(verdict.Judge(runs[name]), detail)
		d.Terms = nil
		fmt.Fprintf(&all, "-- %s --\n%s\n", name, text.Document(d))
	}
	golden.Assert(t, all.String(), file)
}

func TestWordingOfGates(t *testing.T) {
	t.Parallel()
	comparison := func(metric string, outcome result.Outcome, note string) result.Comparison {
		return result.Comparison{
			Benchmark: "S", Metric: metric, Base: 20, New: 22, Relative: true, Change: 0.1, Threshold: 0.05, Outcome: outcome, Note: note,
		}
	}
	same, worse := comparison("ttft-p50", result.Passed, ""), comparison("tpot-p50", result.Failed, "")
	noisy := []result.Comparison{comparison("a", result.Undecided, "too noisy"), comparison("b", result.Undecided, "too noisy")}
	passRate := result.Comparison{Benchmark: "T", Metric: "slo-pass", Unit: benchfile.PassRatio, Interval: &result.Interval{Low: -0.125}}
	passRate.Outcome = result.Passed
	gate := func(outcome, outputs result.Outcome, comparisons ...result.Comparison) *result.Run {
		check := &result.OutputCheck{Outcome: outputs, Reason: "the reason of the output check"}
		return &result.Run{Gate: &result.Gate{Outcome: outcome, Reason: "the reason", Alpha: 0.05, Comparisons: comparisons, Outputs: check}}
	}
	partial := gate(result.Passed, result.Passed, same)
	partial.Gate.Uncompared, partial.Gate.Caveats = []string{"U"}, []string{"the sides differ in cpu"}
	parted := gate(result.Failed, result.Failed, same)
	parted.Gate.Outputs.Conditions = []result.OutputComparison{{
		Condition: result.Idle, Compared: 8, Outcome: result.Failed,
		Example: &result.Parting{Prompt: "Two and two", Common: " make", Base: " four", New: " five"},
	}}
	assertWording(t, "gates.txt", Screen, map[string]*result.Run{
		"with an example":     parted,
		"speed alone":         gate(result.Passed, result.Unchecked, same, passRate),
		"partly compared":     partial,
		"slower":              gate(result.Failed, result.Passed, same, worse, worse),
		"other answers":       gate(result.Failed, result.Failed, same),
		"slower and other":    gate(result.Failed, result.Failed, worse),
		"noisy":               gate(result.Undecided, result.Passed, noisy...),
		"answers are unknown": gate(result.Undecided, result.Undecided, same),
	})
}

func TestWordingOfRankings(t *testing.T) {
	t.Parallel()
	runs := map[string]*result.Run{}
	for _, pair := range []string{
		"HHM HMM", "HTM HMM", "HHH HHH", "HHM HUM", "HHM HHU", "HBM HMM", "HHM HBB", "MHM HMM", "HHM SSS", "BMM MMM", "MMM UUU", "UUU SSS",
		"HHT HMM", "HHM HCM",
	} {
		runs[pair] = ladders(t, strings.Fields(pair)...).run
	}
	assertWording(t, "rankings.txt", Review, runs)
}

func TestWordingOfOneServer(t *testing.T) {
	t.Parallel()
	runs := map[string]*result.Run{}
	for _, loads := range []string{"HHM", "HHH", "HBM", "HUM", "HMH", "THM", "MMS", "BMM", "UHH", "SSS", "CHM", "HCM"} {
		runs[loads] = ladders(t, loads).run
	}
	for name, edit := range map[string]func(*fixture){
		"running":     func(f *fixture) { f.run.Status = result.Running },
		"interrupted": func(f *fixture) { f.run.Record(result.Finding{Kind: result.RunInterrupted, Detail: "by a signal"}) },
		"died":        func(f *fixture) { f.run.Configs[0].Error = "exit status 1; its log ends:\nout of memory" },
		"refused":     func(f *fixture) { f.load(1, 40, refused).Required = true },
		"restarted":   func(f *fixture) { f.run.Configs[0].Ready = []record.Millis{250, 95_200} },
		"speculated":  func(f *fixture) { f.run.Loads[0].Metrics = &result.Metrics{AcceptedLength: new(2.5)} },
		"short":       func(f *fixture) { f.load(0.1, 2, nil) },
		"stalled": func(f *fixture) {
			f.run.Loads[0].Summary.Stalled, f.run.Loads[0].Summary.MaxITL.Max = 3, 1200
		},
		"drifted": func(f *fixture) {
			f.run.Loads[0].Summary.Drift = &result.Drift{Metric: "TTFT", Medians: []record.Millis{100, 400}}
		},
		"noted": func(f *fixture) {
			f.load(2, 40, func(r *record.Request) { r.TTFTDoubt = 80 })
			for i, l := range f.run.Loads {
				l.Summary.Findings = append(l.Summary.Findings, result.Finding{Kind: result.EarlyEnds, Count: i + 1, Of: 40})
			}
		},
	} {
		f := ladders(t, "H")
		edit(f)
		runs[name] = f.run
	}
	assertWording(t, "servers.txt", Screen, runs)
}

func TestWordingOfSearches(t *testing.T) {
	t.Parallel()
	runs := map[string]*result.Run{}
	for name, edit := range map[string]func(*result.Run){
		"a winner": func(*result.Run) {},
		"a tie":    func(run *result.Run) { run.Capacity[0].Rate, run.Capacity[0].Upper = 3.99, 4.1 },
		"hurried":  func(run *result.Run) { run.Capacity[1].Hurried = true },
		"a target": func(run *result.Run) { run.Settings.TargetRate = 10 },
		"a target and a contender": func(run *result.Run) {
			run.Settings.TargetRate, run.Capacity[0].Upper = 10, 100
		},
		"a target and a wide bracket": func(run *result.Run) {
			run.Settings.TargetRate, run.Capacity[1].Upper, run.Settings.Arrival = 100, 5.2, schedule.Poisson
		},
		"a target and only a lower bound": func(run *result.Run) { run.Settings.TargetRate, run.Capacity[1].Upper = 100, 0 },
		"a target and short replies": func(run *result.Run) {
			run.Settings.TargetRate, run.Loads[1].Summary.UnservedTokens = 10, run.Loads[1].Summary.OutputTokens
		},
		"a trace's peak": func(run *result.Run) {
			run.Peak = &workload.Peak{From: 13 * time.Hour, To: 14 * time.Hour, Rate: 31. / 3, Input: 900, Output: 100}
		},
		"the leader died": func(run *result.Run) { run.Configs[1].Error, run.Configs[1].Died = "the server exited", true },
		"cheaper but below the required rate": func(run *result.Run) {
			run.Configs[1].GPUs, run.Capacity[0].RequiredRate = 4, 3
		},
	} {
		f := searches(t, 2, "SLOBENCH_GPU_HOUR_PRICE=3.6")
		f.run.Capacity[1].Upper = 4.1
		edit(f.run)
		runs[name] = f.run
	}
	assertWording(t, "searches.txt", Screen, runs)
}

func TestWordingOfPages(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	passed := sweep(t, "SLOBENCH_GPU_HOUR_PRICE=3.6").save(filepath.Join(root, "a"))
	simulated := gated(t)
	simulated.run.Simulated = true
	for file, page := range map[string]*doc.Document{
		"page-sweep.txt":   pageOf(t, passed),
		"page-search.txt":  searches(t, 2).page(),
		"page-overlay.txt": pageOf(t, alone(t, passed), simulated.save(filepath.Join(root, "b"))),
		"page-trend.txt":   Trend(trend(), Graphic),
	} {
		golden.Assert(t, plain.Wrap(textOf(t, page), plain.Width)+"\n", file)
	}
}
