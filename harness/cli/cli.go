// Package cli is the slobench command line, behind one function.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/entry"
	"github.com/slobench/slobench/harness/internal/plain"
)

// Main runs the command line with args, which leave out the program's name, and
// returns the exit status: 0 passed, 1 failed, 2 bad input, 3 undecided or invalid.
//
// The run command is the exception: it hands the process to package testing,
// which writes to the real standard output and never returns.
func Main(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:   "slobench",
		Short: "Measure an LLM inference server against its SLO",
		Long: `slobench tells whether an LLM inference server holds its SLO, how much load
per GPU it can hold, and whether a new version made it worse.

Exit status: 0 passed, 1 failed, 2 bad input, 3 undecided or invalid.`,
		Example: `  slobench run Sweep
  SLOBENCH_URL=http://localhost:8000 slobench run Sweep
  slobench gate results/baseline results/candidate`,
		Version:       entry.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(runCommand(), gateCommand(), rankCommand(), fidelityCommand(), reportCommand(),
		importCommand(), exportCommand(), vllmCSVCommand(), simCommand())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.SetArgs(append([]string{}, args...)) // cobra takes nil to mean the process's own
	root.SetOut(stdout)
	root.SetErr(stderr)

	err := root.ExecuteContext(ctx)
	if status, ok := errors.AsType[exitStatus](err); ok || err == nil {
		return int(status)
	}
	prefix := "slobench: "
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		fmt.Fprintln(stderr, prefix+plain.Line(line))
		prefix = "  "
	}
	return int(exitBadInput)
}
