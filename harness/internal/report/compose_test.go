package report

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/markdown"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// printed returns what each printer makes of a run, as its reader sees it and on one line.
func printed(t *testing.T, f *fixture) map[string]string {
	t.Helper()
	j := verdict.Judge(f.run)
	suite := Cases("Test", j)
	all := map[string]string{
		"console":  text.Document(Compose(j, Screen)),
		"rank":     text.Document(Compose(j, Review)),
		"markdown": strings.NewReplacer(`\\`, `\`, `\`, "", "&gt;", ">").Replace(markdown.Document(Compose(j, Full))),
		"page":     textOf(t, f.page()),
		"junit":    suite.Answer + " " + strings.Join(suite.Cases[0].Lines, " "),
	}
	for name, output := range all {
		all[name] = strings.Join(strings.Fields(output), " ")
	}
	return all
}

func sectionIDs(d *doc.Document) []string {
	return each(d.Sections, func(s doc.Section) string { return s.ID })
}

func TestAnUnfinishedSweepHasNoWinnerAnywhere(t *testing.T) {
	t.Parallel()
	f := ladders(t, "HHM", "HMM", "H")
	require.Contains(t, sectionIDs(f.page()), "ranking")
	f.run.Record(result.Finding{Kind: result.RunInterrupted, Detail: "by a signal"})
	source := f.save(t.TempDir())
	for name, run := range map[string]*result.Run{"run": f.run, "surface": alone(t, source).Run} {
		j := verdict.Judge(run)
		assert.Nil(t, j.Best, name)
		for detail := Brief; detail <= Graphic; detail++ {
			d := Compose(j, detail)
			assert.Equal(t, string(result.Interrupted), d.Answers[0].Outcome, name)
			assert.Empty(t, d.Answers[0].Riders, name)
			assert.NotContains(t, sectionIDs(d), "ranking", name)
		}
	}
}

func TestEveryOutputHasTheAnswerTheCaveatsAndTheDoubts(t *testing.T) {
	t.Parallel()
	f := ladders(t, "HHM", "HUM")
	traffic := result.Finding{Kind: result.OtherTraffic, Traffic: result.Traffic{Before: 8}}
	held := f.run.Loads[1]
	held.Summary.Findings, held.Summary.Stalled = append(held.Summary.Findings, traffic), 1
	f.run.Record(result.Finding{Kind: result.Remark, Detail: "the clock was stepped"})
	j := verdict.Judge(f.run)
	undecided := f.run.Loads[4]
	findings := slices.Concat(j.Caveats, j.Notes, []result.Finding{traffic.About(held), undecided.Summary.Doubts()[0].About(undecided)})
	require.Len(t, findings, 4)
	for name, output := range printed(t, f) {
		assert.Contains(t, output, Compose(j, Brief).Answers[0].String(), name)
		for _, finding := range findings {
			assert.Contains(t, output, wording.Finding(f.run, finding), name)
		}
	}
}

func TestJudgingAgainKeepsTheWarningsAndTheDiagnoses(t *testing.T) {
	t.Parallel()
	f := ladders(t, "HHM")
	traffic := result.Finding{Kind: result.OtherTraffic, Traffic: result.Traffic{Before: 8}}
	f.run.Loads[0].Summary.Findings = []result.Finding{traffic}
	f.run.Loads[2].Diagnosis = &result.Diagnosis{Sign: result.SignRose, Text: "the cause"}
	again, err := verdict.Again(f.save(t.TempDir()), verdict.Change{})
	require.NoError(t, err)
	d := Compose(verdict.Judge(again.Run), Review)
	assert.Equal(t, Compose(verdict.Judge(f.run), Review), d)
	assert.Equal(t, []string{"rate=1: " + wording.Clause(traffic)}, blocksOf(t, d, "doubts")[0].List)
	assert.Equal(t, []string{"rate=3: the cause"}, blocksOf(t, d, "remarks")[0].List)
}

func TestATuneWithAPriceHasOneCostAndOneChoice(t *testing.T) {
	t.Parallel()
	// Per GPU, the first config may yet beat the second. For the target, it cannot need fewer GPUs.
	f := searches(t, 2, "SLOBENCH_GPU_HOUR_PRICE=3.6", "SLOBENCH_TARGET_RATE=7")
	f.run.Suite, f.run.Capacity[0].Upper = result.TuneSuite, 4.5
	require.NotEmpty(t, verdict.BestSearched(f.run, verdict.Goal{}).Contenders)
	j := verdict.Judge(f.run)
	require.Equal(t, "c01", j.Winner())
	assert.InDelta(t, 7.2/(7*3600*100)*1e6, j.Best.CostPerMillionOutput, 1e-9, "two GPUs for 7 replies of 100 tokens a second")
	for detail := Screen; detail <= Graphic; detail++ {
		d := Compose(j, detail)
		costs := blocksOf(t, d, "cost")
		require.Len(t, costs, 1)
		assert.Equal(t, []string{"c01 | 2.86 | 0.286 | 7.20 | 7.00 | 2", "c00 | 5.71 | 0.571 | 14.40 | 7.00 | 4"}, rowsOf(costs[0].Table))
		assert.NotContains(t, d.Answers[0].String(), "c00", "it is no contender")
		for _, b := range blocksOf(t, d, "capacity") {
			assert.False(t, slices.ContainsFunc(b.Text, func(p doc.Paragraph) bool { return p.Command != "" }), "nothing is left to separate")
		}
	}
}

func TestAMixShowsOnlyTheLimitsThatApplied(t *testing.T) {
	t.Parallel()
	const ms = time.Millisecond
	mix := func(batch slo.Limits) *fixture {
		f := newFixture(t, "SLOBENCH_TTFT_SLO=777ms", "SLOBENCH_TPOT_SLO=66ms,88ms", "SLOBENCH_GPU_HOUR_PRICE=1")
		f.run.Settings.Workload = []workload.Class{{Name: "chat"}, {Name: "batch"}}
		chat := slo.Limits{slo.TTFT: {Base: 333 * ms}, slo.TPOT: {Base: 22 * ms}}
		f.run.Settings.SLO.Classes = []slo.Class{{Name: "chat", Limits: chat}, {Name: "batch", Limits: batch}}
		for _, name := range []string{"a", "b"} {
			f.config(name, 1)
			for _, rate := range []float64{1, 2} {
				f.load(rate, 40, func(r *record.Request) { r.Class, r.TTFTLimit = []string{"chat", "batch"}[r.Index%2], record.Absent })
			}
		}
		return f
	}
	limits := regexp.MustCompile(`\b(333|22|999|44|777|66|88) ?ms`)
	shown := func(f *fixture) (all []string) {
		outputs := printed(t, f)
		for _, name := range []string{"rank", "markdown", "page"} {
			// The command that separates the configs repeats the settings, whether or not they apply.
			output := regexp.MustCompile(`_SLO=\S+`).ReplaceAllString(outputs[name], "")
			for _, match := range limits.FindAllStringSubmatch(output, -1) {
				all = plain.AppendNew(all, match[1])
			}
		}
		return all
	}
	assert.ElementsMatch(t, []string{"333", "22", "999", "44"}, shown(mix(slo.Limits{slo.TTFT: {Base: 999 * ms}, slo.TPOT: {Base: 44 * ms}})))
	assert.ElementsMatch(t, []string{"333", "22", "999", "66", "88"}, shown(mix(slo.Limits{slo.TTFT: {Base: 999 * ms}})))
}

func TestFindingsOfOneKindTakeOneLine(t *testing.T) {
	t.Parallel()
	f := ladders(t, "HHH")
	first := f.run.Loads[0]
	early, weak := result.Finding{Kind: result.EarlyEnds, Count: 3, Of: 40}, result.Finding{Kind: result.WeakGroup, Name: "turn 1"}
	other := result.Finding{Kind: result.EarlyEnds, Count: 17, Of: 40}
	first.Summary.Findings, f.run.Loads[1].Summary.Findings = []result.Finding{early, weak}, []result.Finding{other}
	d := Compose(verdict.Judge(f.run), Full)
	doubts := blocksOf(t, d, "doubts")[0].List
	require.Len(t, doubts, 2)
	assert.Contains(t, doubts[0], wording.Finding(f.run, early.About(first)))
	assert.Contains(t, doubts[0], "rate=2")
	assert.Equal(t, wording.Finding(f.run, weak.About(first)), doubts[1])
	assert.Contains(t, blocksOf(t, d, "remarks")[0].List, wording.Finding(f.run, other.About(f.run.Loads[1])))
}

func TestHarmlessDelaysOfTheClientTakeOneLineWithTheirSize(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.config("c", 1)
	for _, rate := range []float64{1, 2, 4} {
		require.Len(t, f.load(rate, 40, func(r *record.Request) { r.TTFTDoubt = record.Millis(20 * rate) }).Summary.Findings, 1)
	}
	doubts := blocksOf(t, f.page(), "doubts")[0].List
	require.Len(t, doubts, 1)
	assert.Contains(t, doubts[0], "80 ms")
	assert.NotContains(t, sectionIDs(f.page()), "remarks")
}

func TestOnlyLaunchedOrRestartedConfigsShowTheirTimeToReady(t *testing.T) {
	t.Parallel()
	f := ladders(t, "H", "H", "H")
	f.run.Settings.Configs[0].Launch = &settings.Launch{}
	for i, ready := range [][]record.Millis{{95_200}, {250, 1540}, {1}} {
		f.run.Configs[i].Ready = ready
	}
	starts := blocksOf(t, Compose(verdict.Judge(f.run), Screen), "setup")[0].List
	require.Len(t, starts, 2)
	assert.Contains(t, starts[0], "1m35s")
	assert.Contains(t, starts[1], "250 ms, 1.5s")
	assert.Subset(t, blocksOf(t, f.page(), "setup")[0].List, starts)
}

func TestGoodputAboveTheOfferedRateIsExplained(t *testing.T) {
	t.Parallel()
	f := ladders(t, "H")
	notes := func() []string { return blocksOf(t, f.page(), "results")[0].Notes }
	f.run.Loads[0].Summary.Tiers[0].Goodput = 1.004 // which is shown as 1.00
	assert.Empty(t, notes())
	f.load(0.1, 2, nil) // two replies in 11 s
	require.Len(t, notes(), 2, "the first is on its length")
	assert.Contains(t, notes()[1], "rate=0.1")
}

func TestAGateFitsAScreen(t *testing.T) {
	t.Parallel()
	gate := &result.Gate{Outcome: result.Undecided, Alpha: 0.05, Reason: "too noisy"}
	for _, name := range []string{"Serving/config=tp4_mns128_mbt16384/concurrency=1", "Serving/config=tp4_mns128_mbt16384/concurrency=4"} {
		speed := result.Comparison{Benchmark: name, Metric: "throughput", Unit: "tok/s", Base: 406.3, New: 406.3, Relative: true}
		speed.Outcome, speed.Note = result.Undecided, "needs about 404 trials a side"
		passRate := result.Comparison{Benchmark: name, Metric: "slo-pass", Unit: benchfile.PassRatio, Interval: &result.Interval{Low: -0.125}}
		gate.Comparisons = append(gate.Comparisons, speed, passRate)
	}
	screen := text.Document(Compose(verdict.Judge(&result.Run{Gate: gate}), Screen))
	assert.NotRegexp(t, `.{121}`, screen)
	assert.True(t, strings.HasSuffix(screen, "\nUNDECIDED: "+gate.Reason+"\n"), "scripts read the last line")
}

func TestPromptsAndRepliesStayText(t *testing.T) {
	t.Parallel()
	const hostile = "<script>\x1b[2J\n::error::x ##[error] [link](y)"
	check := &result.OutputCheck{Outcome: result.Failed, Reason: hostile, Notes: []string{hostile}, Conditions: []result.OutputComparison{{
		Condition: result.Idle, Outcome: result.Failed, Note: hostile,
		Example: &result.Parting{Prompt: hostile, Common: "together" + hostile, Base: hostile, New: hostile, Error: hostile},
	}}}
	j := verdict.Judge(&result.Run{Gate: &result.Gate{Outcome: result.Failed, Reason: hostile, Outputs: check}})
	summary, page := markdown.Document(Compose(j, Full)), markupOf(t, Compose(j, Graphic))
	for _, output := range []string{summary, page, text.Document(Compose(j, Screen)), text.Blocks(Outputs(check))} {
		assert.Contains(t, output, "together")
		for _, active := range []string{"\x1b", "\n::error::", "##[error]"} {
			assert.NotContains(t, output, active)
		}
	}
	assert.NotContains(t, summary+page, "<script>")
	assert.NotContains(t, summary, "[link](y)")
}

func TestOnlyAVerdictAgainstTheCandidateIsAFailureOfItsTest(t *testing.T) {
	t.Parallel()
	type outcome struct {
		result doc.Result
		reason string
	}
	unstarted := gated(t)
	unstarted.run.Gate = nil
	old := unstarted.config("old", 1)
	old.Baseline, old.Error = true, "exit status 2"
	noisy := gated(t)
	noisy.run.Gate.Outcome = result.Undecided
	for want, f := range map[outcome]*fixture{
		{doc.Pass, ""}:             ladders(t, "HHM"),
		{doc.Failure, "failed"}:    gated(t),
		{doc.Failure, "undecided"}: noisy,
		{doc.Error, "invalid"}:     unstarted,
	} {
		whole := Cases("Test", verdict.Judge(f.run)).Cases[0]
		assert.Equal(t, want, outcome{whole.Result, whole.Reason})
	}
}
