package cli

import (
	"cmp"
	"encoding/json"
	"encoding/xml"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/report/junit"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
)

const pinned = "../../e2e/testdata/released/"

// tooShortToWin has the sweeps whose release named a winner from loads that do not show the long run, and the rivals that this leaves.
var tooShortToWin = map[string][]string{"56bdb89/runs/sweep": {"slow", "large"}, "56bdb89/runs/resumed": {"slow", "large"}}

// A copiedJudgement is what a run.json says for scripts.
type copiedJudgement struct {
	Status result.Outcome
	Best   *result.Best
	Notes  []string
}

// A telling is what one output says. Its text is on one line, and without markup.
type telling struct {
	outcome result.Outcome
	text    string
}

func readText(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(data)
}

func parse[T any](t *testing.T, text string) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(text), &value))
	return value
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// toldBy takes an output's outcome from the first group of a pattern.
func toldBy(t *testing.T, pattern, output, text string) telling {
	t.Helper()
	match := regexp.MustCompile(pattern).FindStringSubmatch(output)
	require.NotNil(t, match, output)
	return telling{result.Outcome(strings.ToLower(match[1])), oneLine(text)}
}

func toldByPage(t *testing.T, page string) telling {
	t.Helper()
	return toldBy(t, `<header class="verdict (\w+)`, page, html.UnescapeString(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(page, " ")))
}

func toldByJUnit(t *testing.T, j *verdict.Judgement) telling {
	t.Helper()
	type message struct {
		Type result.Outcome `xml:"type,attr"`
		Text string         `xml:",chardata"`
	}
	var file struct {
		Cases []struct {
			Failure message `xml:"failure"`
			Error   message `xml:"error"`
			Output  string  `xml:"system-out"`
		} `xml:"testsuite>testcase"`
	}
	var out strings.Builder
	require.NoError(t, junit.Write(&out, report.Cases("Test", j)))
	require.NoError(t, xml.Unmarshal([]byte(out.String()), &file))
	c := file.Cases[0]
	return telling{cmp.Or(c.Failure.Type, c.Error.Type, result.Passed), oneLine(c.Failure.Text + c.Error.Text + c.Output)}
}

// publish ends a stored run as a session does, and returns what the console shows.
func publish(t *testing.T, dir string, j *verdict.Judgement) string {
	t.Helper()
	wording.Store(j)
	locked, err := result.Lock(dir)
	require.NoError(t, err)
	require.NoError(t, locked.Save(j.Run))
	require.NoError(t, locked.Close())
	require.NoError(t, files.Update(dir, j.Run))
	require.NoError(t, files.Finish(dir, j.Run))
	var console strings.Builder
	report.NewLive(report.Console{Out: &console}, j.Run).End(j.Run, dir)
	return console.String()
}

func printedBy(t *testing.T, args ...string) string {
	t.Helper()
	var out, errOut strings.Builder
	require.NotEqual(t, int(exitBadInput), Main(t.Context(), args, &out, &errOut), errOut.String())
	return out.String()
}

func TestAllOutputsOfAPinnedRunAgree(t *testing.T) {
	t.Parallel()
	paths, err := filepath.Glob(pinned + "*/*/*/" + result.RunFile)
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		original, name := filepath.Dir(path), strings.TrimPrefix(filepath.ToSlash(filepath.Dir(path)), pinned)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS(original)))
			run, err := result.Read(dir)
			require.NoError(t, err)
			j := verdict.Judge(run)

			released := parse[copiedJudgement](t, readText(t, path))
			if name == "56bdb89/runs/gate-unstarted" { // that release blamed the candidate for a baseline that would not start
				released.Status = result.Undecided
			}
			if contenders, ok := tooShortToWin[name]; ok {
				released.Best.Contenders = contenders
			}
			assert.Equal(t, released.Status, j.Outcome)
			assert.Subset(t, wording.Clauses(j.Notes), released.Notes)
			if released.Best != nil && released.Best.Config != "" || released.Status == result.Interrupted {
				assertSameChoice(t, released.Best, j.Best)
			}

			review := reviewOf(run)
			console := publish(t, dir, j)
			stored := parse[copiedJudgement](t, readText(t, dir, result.RunFile))
			assert.Equal(t, copiedJudgement{j.Outcome, j.Best, run.Notes}, stored)
			assertSurfacesAgree(t, j, original, dir)

			const closing = `(?m)^([A-Z]+): slobench `
			rank, summary := printedBy(t, "rank", original), readText(t, dir, "summary.md")
			assert.Equal(t, review, rank, "rank repeats the original judgement")
			assert.Equal(t, review, printedBy(t, "rank", dir), "also once the run is stored anew")
			unescaped := html.UnescapeString(regexp.MustCompile(`\\(.)`).ReplaceAllString(summary, "$1"))
			for output, told := range map[string]telling{
				"console":     toldBy(t, closing, console, console),
				"rank":        toldBy(t, closing, rank, rank),
				"summary.md":  toldBy(t, `^# .*: (\w+)\n`, summary, unescaped),
				"report.html": toldByPage(t, readText(t, dir, "report.html")),
				"report":      toldByPage(t, printedBy(t, "report", original, "-o", "-")),
				"JUnit":       toldByJUnit(t, j),
			} {
				assert.Equal(t, j.Outcome, told.outcome, output)
				for _, sentence := range mustTell(t, j) {
					assert.Contains(t, told.text, oneLine(sentence), output)
				}
			}
			for _, l := range run.Loads {
				if l.Diagnosis != nil && len(run.Configs) == 1 {
					assert.Contains(t, oneLine(rank), l.Diagnosis.Text)
				}
			}
		})
	}
}

// mustTell returns the sentences that no output may lack: the answer, which names any winner, the caveats and the doubts.
func mustTell(t *testing.T, j *verdict.Judgement) []string {
	t.Helper()
	d := report.Compose(j, report.Brief)
	answer := d.Answers[0].String()
	for _, c := range j.Run.Configs {
		switch {
		case len(j.Run.Configs) == 1 || j.Run.Gate != nil:
		case j.Best != nil && j.Best.Config == c.Name:
			assert.Contains(t, answer, c.Name)
		case j.Winner() != "", j.Outcome == result.Interrupted:
			assert.NotContains(t, answer, c.Name)
		}
	}
	sentences := append([]string{answer}, d.Answers[0].Caveats...)
	for _, section := range d.Sections {
		if section.ID == "doubts" {
			sentences = append(sentences, section.Blocks[0].List...)
		}
	}
	sentences = append(sentences, wording.Clauses(j.Notes)...)
	for _, l := range j.Run.Loads {
		if l.Required && l.Trial == 1 && l.State == result.Completed {
			for _, f := range l.Summary.Findings {
				if f.Kind == result.OtherTraffic || !f.IsNote() {
					sentences = append(sentences, wording.Clause(f))
				}
			}
		}
	}
	return sentences
}

func assertSameChoice(t *testing.T, want, got *result.Best) {
	t.Helper()
	require.Equal(t, want == nil, got == nil, "whether there is a choice")
	if want != nil {
		assert.Equal(t, want.Config, got.Config)
		assert.Equal(t, want.Contenders, got.Contenders)
		assert.Equal(t, want.Rate, got.Rate)
	}
}

// assertSurfacesAgree checks the JSON that rank prints and, of a sweep, the surface in dir: as a script reads it, and as slobench does.
func assertSurfacesAgree(t *testing.T, j *verdict.Judgement, original, dir string) {
	t.Helper()
	ranked := printedBy(t, "rank", "--json", original)
	if !j.Run.SweptSettings() {
		assert.Equal(t, copiedJudgement{j.Outcome, j.Best, j.Run.Notes}, parse[copiedJudgement](t, ranked))
		return
	}
	written := readText(t, dir, surface.FileName)
	assert.Equal(t, written, ranked)
	if !j.Run.Decided() {
		return
	}
	best := parse[struct{ Best map[string]*result.Best }](t, written).Best
	assertSameChoice(t, j.Best, best[j.Ranking.Tiers[0].Key()])
	alone, err := surface.Read(dir)
	require.NoError(t, err)
	assertSameChoice(t, j.Best, verdict.Judge(alone.Run).Best)
}
