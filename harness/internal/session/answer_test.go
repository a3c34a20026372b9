package session_test

import (
	"io/fs"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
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

func TestTheDefaultSweepAnswersFirstAndFitsAScreen(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		plan, err := fs.ReadFile(fixtures.Files("plans"), "sim.yaml")
		require.NoError(r, err)
		r.contest(result.SweepSuite, string(plan), "INPUT_TOKENS=2048", "OUTPUT_TOKENS=128")
		lines := r.ending()
		text := strings.Join(lines, "\n")
		r.Log("\n" + text)

		const answer = "PASSED: under TPOT 40 ms, tp2_mns24 is the best of 3 configs, at 24 requests/s per GPU (simulated)."
		const otherTier = "TPOT 2 ms: tp4_mns12 is best with 12/s per GPU."
		assert.Equal(r, answer, lines[0])
		assert.Contains(r, lines, otherTier)
		assert.Equal(r, "PASSED: slobench sweep (simulated)", lines[len(lines)-2])
		assert.LessOrEqual(r, len(lines), 29, "of 30: a real clock may add a line on the client's timing")
		for _, line := range lines[:len(lines)-1] { // the last holds the path of the results
			assert.LessOrEqual(r, utf8.RuneCountInString(line), 120, line)
		}
		for _, term := range []string{"TTFT is ", "TPOT the time", "p50/95/99 are", "pass@ is", "SLO (", "Goodput is", "is feasible if"} {
			assert.Contains(r, text, term)
		}

		summary := r.file(result.SweepSuite, "summary.md")
		assert.Equal(r, strings.ReplaceAll(answer, "_", `\_`), strings.Split(summary, "\n")[2])
		for _, left := range []string{`| tp2\_mns24/rate=12 `, `tp1\_mns8/rate=24: Queueing`,
			"TPOT 40 ms: tp2\\_mns24 is best with 24/s per GPU."} {
			assert.Contains(r, summary, left, "the file has what the screen leaves out")
		}
		readme, err := os.ReadFile("../../../README.md")
		require.NoError(r, err)
		assert.Contains(r, string(readme), answer)
		assert.Contains(r, string(readme), otherTier)
	})
}

// answer returns the answer of a stored run, which the console and the summary must open with.
func (r *rig) answer(run *result.Run) string {
	answer := report.Answer(run)
	assert.True(r, strings.HasPrefix(strings.Join(r.ending(), "\n"), report.Prose(answer)), r.console.String())
	assert.Equal(r, plain.Markdown(answer), strings.Split(r.file(run.Suite, "summary.md"), "\n")[2])
	for _, line := range r.ending() {
		if !strings.HasPrefix(line, "To separate them: ") && !strings.HasPrefix(line, "Results: ") {
			assert.LessOrEqual(r, utf8.RuneCountInString(line), 120, line)
		}
	}
	return answer
}

// slots can finish ten requests a second for each.
func slots(n int) sim.Config { return sim.Config{TTFT: 30 * ms, TPOT: 10 * ms, Slots: n} }

func TestTheAnswerOfASweepClaimsWhatItsLoadsShowed(t *testing.T) {
	for want, variables := range map[string][]string{
		"PASSED: the server held the SLO at the required 2 requests/s and up to 4, but not at 40 (simulated).":          {"RATES=2,4,40"},
		"PASSED: the server held the SLO at the required 2 requests/s and up to 4, the highest rate tried (simulated).": {"RATES=2,4"},
		"PASSED: the server held the SLO at the required 2 requests/s, but could not keep up with 20 (simulated).": {"RATES=2,20",
			"TTFT_SLO=1m"},
		"FAILED: the server could not keep up at 20 requests/s: enough requests met the SLO, but the queue of unfinished ": {"RATES=20",
			"TTFT_SLO=1m"},
		"FAILED: the server did not hold the SLO at 2 requests/s: 0 of 20 requests met it, and 19 had to (simulated). " +
			"20 requests went over the TPOT limit of 5 ms.": {"RATES=2", "TPOT_SLO=5ms"},
		"PASSED: the server held the SLO at the required 500 requests/s, the highest rate tried (simulated). " +
			"Only a burst was tested": {"RATES=500", "REQUESTS=2"},
		"PASSED: under TPOT 40 ms, the server held the SLO at the required 2 requests/s, " +
			"the highest rate tried (simulated).": {"RATES=2", "TPOT_SLO=40ms,5ms"},
	} {
		t.Run(strings.Join(variables, ","), func(t *testing.T) {
			inBubble(t, slots(1), func(r *rig) {
				run, _ := r.sweep(append([]string{"REQUESTS=20", "TTFT_SLO=200ms"}, variables...)...)
				got := r.answer(run)
				assert.Equal(r, want, got[:min(len(got), len(want))], got)
			})
		})
	}
}

func TestTheAnswerOfSeveralConfigsNamesTheLeaderAndItsLimits(t *testing.T) {
	const plan = "ttft_slo: 200ms\nrequests: 40\nconfigs:\n  - {name: small, gpus: 1, sim: {ttft: 30ms, tpot: 10ms, slots: 1}}\n" +
		"  - {name: large, gpus: 8, sim: {ttft: 30ms, tpot: 10ms, slots: 3}}\n"
	for want, variables := range map[string][]string{
		"PASSED: small is the best of 2 configs, " +
			"at 8 requests/s per GPU (simulated).": {"RATES=8,20,60"},
		"PASSED: small is the best of 2 configs, at 8 requests/s per GPU (simulated). " +
			"small was not shown to hold the required 20 requests/s.": {"RATES=8,20,60", "MIN_RATE=20"},
		"PASSED: small leads 2 configs at 8 or more requests/s per GPU, " +
			"but large may hold more (simulated).": {"RATES=8"},
		"FAILED: none of 2 configs held the SLO up to the required 100 requests/s " +
			"(simulated).": {"RATES=100"},
	} {
		t.Run(strings.Join(variables, ","), func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				assert.Equal(r, want, r.answer(r.contest(result.SweepSuite, plan, variables...)))
			})
		})
	}
}

func TestTheAnswerOfASearch(t *testing.T) {
	for want, variables := range map[string][]string{
		`^PASSED: the server held the SLO at 9\.\d+ requests/s, and its limit is at most 10\.0 \(simulated\)\.$`: nil,
		`^PASSED: .*\. The required rate is 5 requests/s\. For 25 requests/s, deploy 3 replicas of the server on 3 GPUs\.$`: {"MIN_RATE=5",
			"TARGET_RATE=25"},
		`^FAILED: the server does not sustain the required 50 requests/s within the SLO \(simulated\)\. The search found: `: {"MIN_RATE=50"},
		`^FAILED: the server does not sustain any rate within the SLO .* even one at a time\.$`:                             {"TPOT_SLO=5ms"},
	} {
		t.Run(strings.Join(variables, ","), func(t *testing.T) {
			inBubble(t, slots(1), func(r *rig) {
				r.search(variables...)
				assert.Regexp(r, want, r.answer(r.stored(result.CapacitySuite)))
			})
		})
	}
}

func TestGoodputAboveTheOfferedRateIsExplained(t *testing.T) {
	for why, variables := range map[string][]string{
		"a short load can end sooner than its rate implies":                  nil,
		"the rate counts sessions, while goodput counts each of their turns": {"TURNS=2", "THINK_TIME=10ms"},
	} {
		t.Run(why, func(t *testing.T) {
			inBubble(t, slots(4), func(r *rig) {
				run, err := r.sweep(append(variables, "RATES=2", "REQUESTS=10")...)
				require.NoError(r, err)
				require.Greater(r, run.Loads[0].Summary.Tiers[0].Goodput, 2.1)
				for _, text := range []string{r.unwrapped(), r.file(result.SweepSuite, "summary.md")} {
					assert.Contains(r, text, "Goodput is above the offered rate in rate=2 only because "+why)
				}
				run.Loads[0].Summary.Tiers[0].Goodput = 2.004 // which is shown as 2.00
				assert.Empty(r, report.GoodputNote(run, run.Loads))
			})
		})
	}
}

func TestTheAnswerSaysWhatItsRateCounts(t *testing.T) {
	for want, variables := range map[string][]string{
		"the required 1 request/s":  {"RATES=1"},
		"the required 2 requests/s": {"RATES=2"},
		"the required 2 sessions/s": {"RATES=2", "TURNS=2", "THINK_TIME=10ms"},
	} {
		t.Run(want, func(t *testing.T) {
			inBubble(t, slots(4), func(r *rig) {
				run, err := r.sweep(append(variables, "REQUESTS=10")...)
				require.NoError(r, err)
				assert.Contains(r, report.Answer(run), want)
			})
		})
	}
}
