package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/surface"
)

func rankCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "rank FILE",
		Short: "Rank a sweep's configs by the request rate that each holds per GPU",
		Long: `Rank judges the requests of a stored sweep again, with no server, and ranks its
configs in each TPOT tier by their highest feasible request rate per GPU.

FILE is a surface.json or a run directory. A limit that no flag replaces stays
as it was, and so do the limits that a class of requests has of its own.

The exit status is 0 for a ranking, 2 for bad input, and 3 if no load has a verdict.`,
		Example: `  slobench rank results/my-run
  slobench rank surface.json --ttft-slo 500ms+100us/token --tpot-slo 30ms,60ms --pass-rate 99%
  slobench rank surface.json --e2e-slo 20s --json > stricter.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := sloFromFlags(cmd, judge.SLO{}); err != nil { // before reading what may be a large file
				return err
			}
			s, err := surface.Read(args[0])
			if err != nil {
				return err
			}
			slo, err := sloFromFlags(cmd, s.Contract.SLO)
			if err != nil {
				return err
			}
			if err := s.Rejudge(slo, cmd.Flags().Changed("ttft-slo")); err != nil {
				return err
			}
			if err := printRanking(cmd, s, asJSON); err != nil {
				return err
			}
			if !s.Decided() {
				return exitUndecided
			}
			return nil
		},
	}
	addSLOFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the whole surface, judged again, as JSON")
	return cmd
}

func printRanking(cmd *cobra.Command, s *surface.Surface, asJSON bool) error {
	if !asJSON {
		_, err := fmt.Fprint(cmd.OutOrStdout(), s)
		return err
	}
	for _, warning := range s.Warnings() {
		fmt.Fprintln(cmd.ErrOrStderr(), "Warning:", warning)
	}
	return s.Write(cmd.OutOrStdout())
}
