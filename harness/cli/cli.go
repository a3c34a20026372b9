// Package cli is the slobench command line, behind one function.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session/process"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Main runs the command line with args, which leave out the program's name, and
// returns the exit status: 0 passed, 1 failed, 2 bad input, 3 undecided.
//
// The run command is the exception: it hands the process to package testing,
// which writes to the real standard output and never returns.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "slobench",
		Short: "Measure an LLM inference server against its SLO",
		Long: `slobench tells whether an LLM inference server holds its SLO, how much load
per GPU it can hold, and whether a new version made it worse.

Exit status: 0 passed, 1 failed, 2 bad input, 3 undecided.`,
		Example: `  slobench run Sweep
  SLOBENCH_URL=http://localhost:8000 slobench run Sweep
  slobench gate results/baseline results/candidate`,
		Version:       process.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(runCommand(), gateCommand(), trendCommand(), rankCommand(), predictCommand(), fidelityCommand(), reportCommand(),
		importCommand(), exportCommand(), vllmCSVCommand(), simCommand())
	root.SetFlagErrorFunc(withUsage)
	for _, cmd := range root.Commands() {
		check := cmd.Args
		cmd.Args = func(cmd *cobra.Command, args []string) error { return withUsage(cmd, check(cmd, args)) }
	}
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean the process's own
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	printError(stderr, err.Error())
	return int(exitBadInput)
}

func printError(stderr io.Writer, text string) {
	prefix := "slobench: "
	for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
		fmt.Fprintln(stderr, prefix+plain.Line(line))
		prefix = "  "
	}
}

func withUsage(cmd *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w\nusage: %s; see %s --help", err, cmd.UseLine(), cmd.CommandPath())
}

// exitFor returns how a command that has printed this verdict ends.
func exitFor(status result.Outcome) error {
	switch status {
	case result.Passed:
		return nil
	case result.Failed:
		return exitFailed
	}
	return exitUndecided
}

// printResult prints a command's result: the value under --json, and otherwise the text.
func printResult[T any](cmd *cobra.Command, asJSON bool, value T, text string) error {
	if asJSON {
		return printJSON(cmd.OutOrStdout(), value)
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), text)
	return err
}

func warn(cmd *cobra.Command, warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "warning:", plain.Line(warning))
	}
}
