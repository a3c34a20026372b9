package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/junit"
	"github.com/slobench/slobench/harness/internal/result"
)

// junitFlag is --junit.
type junitFlag struct{ junit.File }

func (f *junitFlag) register(cmd *cobra.Command) {
	cmd.Flags().StringVar((*string)(&f.File), "junit", "", "also write the verdict to `FILE` as JUnit XML")
}

// claim does nothing without the flag. With an empty name, as from an unset variable, it fails.
func (f *junitFlag) claim(cmd *cobra.Command, test string) error {
	if !cmd.Flags().Changed("junit") {
		return nil
	}
	return f.Claim(report.Unended(test))
}

// refuse says in the file why there is no verdict, and returns that error.
func (f *junitFlag) refuse(test string, err error) error {
	return errors.Join(err, f.Store(report.Refused(report.WithoutRun(test, result.Undecided, err.Error()))))
}
