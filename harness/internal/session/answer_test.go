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
	"github.com/slobench/slobench/harness/internal/result"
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
		for _, left := range []string{`| tp2\_mns24/rate=12 `, `tp1\_mns8/rate=24: Queueing`, "TPOT 40 ms: tp2\\_mns24 is best with 24/s per GPU."} {
			assert.Contains(r, summary, left, "the file has what the screen leaves out")
		}
		readme, err := os.ReadFile("../../../README.md")
		require.NoError(r, err)
		assert.Contains(r, string(readme), answer)
		assert.Contains(r, string(readme), otherTier)
	})
}
