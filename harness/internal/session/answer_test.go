package session_test

import (
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/sim"
)

// unwrapped returns the console's text with each paragraph in one line.
func (r *rig) unwrapped() string { return strings.ReplaceAll(r.console.String(), "\n  ", " ") }

// ending returns the lines that the console has after those of progress.
func (r *rig) ending() []string {
	_, text, found := strings.Cut(r.console.String(), "\n\n")
	require.True(r, found, r.console.String())
	return strings.Split(strings.TrimSuffix(text, "\n"), "\n")
}

// assertCommentary compares what the console has before the answer with a golden file.
func (r *rig) assertCommentary(file string) {
	r.Helper()
	commentary, _, _ := strings.Cut(r.console.String(), "\n\n")
	golden.Assert(r, commentary+"\n", file)
}

// found returns the first finding of a kind, which must be there.
func (r *rig) found(findings []result.Finding, kind result.Kind) result.Finding {
	r.Helper()
	i := slices.IndexFunc(findings, func(f result.Finding) bool { return f.Kind == kind })
	require.GreaterOrEqual(r, i, 0, "no %s in %+v", kind, findings)
	return findings[i]
}

func TestTheDefaultSweepAnswersFirstAndFitsAScreen(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		plan, err := fs.ReadFile(fixtures.Files("plans"), "sim.yaml")
		require.NoError(r, err)
		r.contest(result.SweepSuite, string(plan), "INPUT_TOKENS=2048", "OUTPUT_TOKENS=128")
		lines := r.ending()
		lines = lines[:len(lines)-1] // the last holds the path of the results
		golden.Assert(r, strings.Join(lines, "\n")+"\n", "default-sweep.txt")
		assert.LessOrEqual(r, len(lines), 28, "of 30: the path follows, and a real clock may add a line on the client's timing")

		run := r.stored(result.SweepSuite)
		summary := r.file(result.SweepSuite, "summary.md")
		for _, l := range run.Loads {
			assert.Contains(r, summary, plain.Markdown(wording.Label(run, l.Key())), "the file has what the screen leaves out")
		}
		readme, err := os.ReadFile("../../../README.md")
		require.NoError(r, err)
		assert.Contains(r, string(readme), r.answer(run))
	})
}

// answer returns the answer of a stored run, which the console and the summary must open with.
func (r *rig) answer(run *result.Run) string {
	answer := report.Compose(verdict.Judge(run), report.Brief).Answers[0].String()
	assert.True(r, strings.HasPrefix(strings.Join(r.ending(), "\n"), text.Prose(answer)), r.console.String())
	assert.Equal(r, plain.Markdown(answer), strings.Split(r.file(run.Suite, "summary.md"), "\n")[2])
	for _, line := range r.ending() {
		isCommand := run.Best != nil && run.Best.Command != "" && strings.HasSuffix(line, run.Best.Command)
		if !isCommand && !strings.Contains(line, r.out) { // those stay whole, so that they can be copied
			assert.LessOrEqual(r, utf8.RuneCountInString(line), 120, line)
		}
	}
	return answer
}

// slots can finish ten requests a second for each.
func slots(n int) sim.Config { return sim.Config{TTFT: 30 * ms, TPOT: 10 * ms, Slots: n} }

// assertAnswers compares the answers of some runs, each under its variables, with a golden file.
func assertAnswers(t *testing.T, file string, server sim.Config, run func(*rig, []string) *result.Run, cases ...string) {
	t.Helper()
	answers := make([]string, len(cases))
	t.Run("with", func(t *testing.T) { // which returns once its parallel subtests have
		for i, variables := range cases {
			t.Run(variables, func(t *testing.T) {
				inBubble(t, server, func(r *rig) {
					answers[i] = "-- " + variables + " --\n" + text.Prose(r.answer(run(r, strings.Fields(variables))))
				})
			})
		}
	})
	golden.Assert(t, strings.Join(answers, ""), file)
}

func TestTheAnswerOfASweepClaimsWhatItsLoadsShowed(t *testing.T) {
	assertAnswers(t, "answers-sweep.txt", slots(1), func(r *rig, variables []string) *result.Run {
		run, _ := r.sweep(append([]string{"ARRIVAL=even", "REQUESTS=64", "TTFT_SLO=200ms"}, variables...)...)
		return run
	},
		"RATES=1", "RATES=2,4,40", "RATES=2,4", "RATES=2,20 TTFT_SLO=1m", "RATES=20 TTFT_SLO=1m", "RATES=2 TPOT_SLO=5ms",
		"RATES=500 REQUESTS=2", "RATES=2 TPOT_SLO=40ms,5ms", "RATES=2 TURNS=2 THINK_TIME=10ms")
}

func TestTheAnswerOfSeveralConfigsNamesTheLeaderAndItsLimits(t *testing.T) {
	long(t)
	const plan = "ttft_slo: 200ms\narrival: even\nrequests: 64\nconfigs:\n" +
		"  - {name: small, gpus: 1, sim: {ttft: 30ms, tpot: 10ms, slots: 1}}\n" +
		"  - {name: large, gpus: 8, sim: {ttft: 30ms, tpot: 10ms, slots: 3}}\n"
	assertAnswers(t, "answers-configs.txt", sim.Config{}, func(r *rig, variables []string) *result.Run {
		return r.contest(result.SweepSuite, plan, variables...)
	}, "RATES=8,20,60", "RATES=8,20,60 MIN_RATE=20", "RATES=8", "RATES=100")
}

func TestTheAnswerOfASearch(t *testing.T) {
	long(t)
	assertAnswers(t, "answers-search.txt", slots(1), func(r *rig, variables []string) *result.Run {
		r.search(append(variables, "SEARCH_BUDGET=2m")...)
		return r.stored(result.CapacitySuite)
	}, "", "MIN_RATE=5 TARGET_RATE=25", "MIN_RATE=50", "TPOT_SLO=5ms")
}
