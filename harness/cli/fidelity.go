package cli

import (
	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report/surface"
)

func fidelityCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "fidelity PREDICTED MEASURED",
		Short: "Show how well a simulator's sweep predicted a measured one",
		Long: `Fidelity compares a predicted sweep with a measured one. Each is a surface.json or
a run directory. For each TPOT limit, it shows how often they agree on whether a load
holds the SLO, how similarly they rank the configs, how much capacity you would lose
by choosing the predicted winner, and the errors in TTFT and TPOT.

It refuses two sweeps that differ in their workload, rates, SLO or configs. The exit
status is 0 for a comparison, however poor the prediction. It is 2 for bad input,
and 3 if no load has a verdict on both sides.`,
		Example: "  slobench fidelity predicted.json results/my-run",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			predicted, err := surface.Read(args[0])
			if err != nil {
				return err
			}
			measured, err := surface.Read(args[1])
			if err != nil {
				return err
			}
			fidelity, err := surface.Compare(predicted, measured)
			if err != nil {
				return err
			}
			err = printResult(cmd, asJSON, fidelity, fidelity.String())
			if err == nil && fidelity.Loads == 0 {
				return exitUndecided
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the comparison as JSON")
	return cmd
}
