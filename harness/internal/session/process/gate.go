package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/settings"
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

// ConcludeGate adds each run's summary to that of the CI step, and reports whether there is any.
func ConcludeGate() (measured bool) {
	var err error
	for _, e := range Endings() {
		if e.Dir != "" {
			summary, errRead := os.ReadFile(filepath.Join(e.Dir, files.Summary))
			err = errors.Join(err, errRead, AppendStepSummary(string(summary)))
			measured = true
		}
	}
	if !measured {
		const nothing = "slobench measured nothing: see the log."
		fmt.Fprintln(os.Stderr, nothing)
		err = AppendStepSummary(nothing)
	}
	if err != nil { // the exit status stays the verdict's
		fmt.Fprintln(os.Stderr, "slobench: GITHUB_STEP_SUMMARY not written:", err)
	}
	return measured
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
