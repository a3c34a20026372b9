package report_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// judged gives a run the problems and the status that its results imply.
func judged(run *result.Run) *result.Run {
	wording.Store(verdict.Judge(run))
	return run
}

func TestTheAnswerOfAGateComesBeforeItsComparison(t *testing.T) {
	comparison := func(outcome result.Outcome) result.Comparison {
		return result.Comparison{Benchmark: "S", Metric: "tpot-p50", Base: 20, New: 22, Relative: true, Change: 0.1, Threshold: 0.05, Outcome: outcome}
	}
	same, worse, open := comparison(result.Passed), comparison(result.Failed), comparison(result.Undecided)
	const change = "tpot-p50 of S is 10.0% worse (20 to 22, threshold 5%)"
	for want, gate := range map[string]result.Gate{
		"PASSED: the candidate shows no regression from the baseline in 1 comparison. Its outputs were not compared.": {
			Outcome: result.Passed, Comparisons: []result.Comparison{same}, Outputs: &result.OutputCheck{Outcome: result.Unchecked},
		},
		"PASSED: the candidate shows no regression from the baseline in 1 comparison, and its outputs agree.": {
			Outcome: result.Passed, Comparisons: []result.Comparison{same}, Outputs: &result.OutputCheck{Outcome: result.Passed},
		},
		"FAILED: the candidate did worse than the baseline: " + change + ". In all, 2 of 3 comparisons failed.": {
			Outcome: result.Failed, Reason: change + "; 1 more failed", Comparisons: []result.Comparison{same, worse, worse},
		},
		"FAILED: the candidate answers differently from the baseline.": {
			Outcome: result.Failed, Reason: "outputs changed", Comparisons: []result.Comparison{same}, Outputs: &result.OutputCheck{Outcome: result.Failed},
		},
		"UNDECIDED: the gate cannot tell whether the candidate is worse: " + change + ".": {
			Outcome: result.Undecided, Reason: change, Comparisons: []result.Comparison{open},
		},
		"UNDECIDED: the gate cannot tell whether the candidate gives the same answers: no reply.": {
			Outcome: result.Undecided, Reason: "outputs", Comparisons: []result.Comparison{same}, Outputs: &result.OutputCheck{Outcome: result.Undecided, Reason: "no reply"},
		},
	} {
		run := judged(&result.Run{Gate: &gate})
		assert.Equal(t, want, report.Answer(run))
		for _, text := range []string{report.Text(run), report.GateText(&gate)} {
			assert.True(t, strings.HasPrefix(text, report.Prose(want)+"\nbenchmark  metric"), text)
		}
		assert.Contains(t, report.Markdown(run), "\n\n"+want+"\n\n| benchmark | metric")
	}
}

func TestARunWithoutAVerdictClaimsNothingOfTheServer(t *testing.T) {
	configs := []*result.Config{{Name: "default"}}
	doubtful := noted("steady", result.Summary{Findings: []result.Finding{{Kind: result.OtherDoubt, Text: "the client fell behind"}}})
	doubtful.Config, doubtful.Required, doubtful.Summary.Verdict = "default", true, result.Doubtful
	loads := []*result.Load{doubtful}
	for want, run := range map[string]*result.Run{
		"RUNNING: the run has not ended, so it has no verdict yet; it completed 1 load.":                   {Status: result.Running, Loads: loads},
		"INTERRUPTED: the run was stopped before its end, so it has no verdict; it completed 1 load.":      {Events: []result.Finding{{Kind: result.RunInterrupted}}, Loads: loads},
		"UNDECIDED: there is no verdict on the server in the load steady, because the client fell behind.": judged(&result.Run{Configs: configs, Loads: loads}),
		"FAILED: the server could not be measured: exit status 1.":                                         judged(&result.Run{Configs: []*result.Config{{Name: "default", Error: "exit status 1; its log ends:\nout of memory"}}}),
	} {
		assert.Equal(t, want, report.Answer(run))
	}
}

func TestEachLaunchedConfigShowsItsTimeToReady(t *testing.T) {
	run := judged(&result.Run{
		Settings: settings.Settings{Configs: []settings.Config{{Name: "a", Launch: &settings.Launch{}}, {Name: "b", Launch: &settings.Launch{}}, {Name: "built-in"}}},
		Configs:  []*result.Config{{Name: "a", Ready: []record.Millis{95_200}}, {Name: "b", Ready: []record.Millis{250, 1540}}, {Name: "built-in", Ready: []record.Millis{1}}},
	})
	for _, text := range []string{report.Text(run), report.Markdown(run)} {
		assert.Contains(t, text, "Time to ready of a: 1m35s.")
		assert.Contains(t, text, "Time to ready of b: 250 ms, 1.5s.")
		assert.NotContains(t, text, "built-in")
	}
}

func TestAWideComparisonIsSplitToFitAScreen(t *testing.T) {
	gate := &result.Gate{Outcome: result.Undecided, Alpha: 0.05, Reason: "too noisy"}
	for _, name := range []string{"Serving/config=tp4_mns128_mbt16384/concurrency=1", "Serving/config=tp4_mns128_mbt16384/concurrency=4"} {
		gate.Comparisons = append(gate.Comparisons,
			result.Comparison{Benchmark: name, Metric: "throughput", Unit: "tok/s", Base: 406.3, New: 406.3, Relative: true, Outcome: result.Undecided, Note: "needs about 404 trials a side"},
			result.Comparison{Benchmark: name, Metric: "slo-pass", Unit: benchfile.PassRatio, Interval: &result.Interval{Low: -0.125}, Outcome: result.Passed})
	}
	run := judged(&result.Run{Gate: gate})
	for _, text := range []string{report.Text(run), report.GateText(gate)} {
		assert.Regexp(t, `concurrency=4:\nmetric .* outcome\nthroughput .* undecided\nslo-pass .* -12.5 to \+0.0 points .* passed\nthroughput: needs about 404 trials a side\n`, text)
		assert.NotRegexp(t, `.{121}`, text)
	}
	assert.Contains(t, report.Markdown(run), "| undecided (needs about 404 trials a side) |")
}
