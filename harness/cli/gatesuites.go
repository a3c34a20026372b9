package cli

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
)

// gateSuitesCommand serves make gate, which cannot read a plan itself.
func gateSuitesCommand() *cobra.Command {
	return &cobra.Command{
		Use:    "gate-suites",
		Short:  "Print the suites that make gate runs for SLOBENCH_PLAN",
		Hidden: true,
		Args:   cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			set, err := settings.Load(os.Environ(), ".", "")
			if err != nil {
				return err
			}
			asked := set.IsSet("RATES") || set.IsSet("MIN_RATE") || set.IsSet("PASS_RATE") || len(set.SLO.Classes) > 0
			for m := range slo.Count {
				asked = asked || set.SetsLimit(m)
			}
			suites := "Regression"
			if set.BaselineConfig() == nil {
				suites = "Sweep"
			} else if asked { // a comparison alone would pass a server that misses its SLO as badly as the baseline does
				suites += "|Sweep"
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), suites)
			return err
		},
	}
}
