package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/report/markdown"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/internal/gotool"
)

// SelectGate has go test run the comparison if the settings name a baseline, and otherwise the sweep. A -run pattern comes first.
func SelectGate() {
	if gotool.Flag("test.run") != "" {
		return
	}
	test := "^TestSweep$" // which also reports bad settings
	if set, err := settings.Load(os.Environ(), startDir(), ""); err == nil && set.HasBaseline() {
		test = "^TestRegression$"
	}
	setFlag("test.run", test)
}

const nothingMeasured = "slobench measured nothing: see the log."

// ConcludeGate is [Summarise] for go test. It reports whether any run was stored.
func ConcludeGate() (measured bool) {
	Summarise()
	measured = slices.ContainsFunc(Endings(), func(e Ending) bool { return e.Dir != "" })
	if !measured {
		fmt.Fprintln(os.Stderr, nothingMeasured)
	}
	return measured
}

// Summarise adds to the summary of the CI step that of each run, or why there is none. Call it once, after [Finish].
func Summarise() {
	var summaries []string
	var err error
	for _, e := range Endings() {
		summary, errRead := e.summary()
		summaries, err = plain.AppendNew(summaries, summary), errors.Join(err, errRead)
	}
	err = errors.Join(err, AppendStepSummary(cmp.Or(strings.Join(lo.Compact(summaries), "\n"), nothingMeasured)))
	if err != nil { // the exit status stays the verdict's
		fmt.Fprintln(os.Stderr, "slobench: GITHUB_STEP_SUMMARY not written:", err)
	}
}

// summary returns how a test ended as Markdown, and nothing if it was skipped.
func (e Ending) summary() (string, error) {
	switch {
	case e.Dir != "":
		summary, err := os.ReadFile(filepath.Join(e.Dir, files.Summary))
		return string(summary), err
	case e.Run != nil:
		return markdown.Document(report.Compose(verdict.Judge(e.Run), report.Full)), nil
	case e.Outcome != "" && e.Outcome != result.Passed:
		return markdown.Document(report.Refusal("slobench", e.Reason)), nil
	}
	return "", nil
}

// AppendStepSummary adds Markdown to the summary of a GitHub Actions step, if this is one.
func AppendStepSummary(markdown string) error {
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return nil
	}
	f, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(f, "\n%s\n", markdown)
	return errors.Join(err, f.Close())
}
