package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict/outputs"
)

// outputFlags are the settings of the output check, for a command that judges stored runs. Each defaults to its variable.
type outputFlags struct{ check, tolerance string }

func (f *outputFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.check, "output-check", "", "`0` skips the comparison of outputs, "+
		"and 1 compares them even if the models have different names (default $SLOBENCH_OUTPUT_CHECK)")
	cmd.Flags().StringVar(&f.tolerance, "output-tolerance", "", "the largest mean `difference` in log-probability "+
		"that is allowed between outputs (default $SLOBENCH_OUTPUT_TOLERANCE, or "+plain.Number(outputs.DefaultTolerance)+")")
}

// judge folds into a verdict how the outputs at the last path compare with those before it, unless no path has any.
func (f *outputFlags) judge(verdict *result.Gate, paths []string) error {
	var environ []string
	for name, flag := range map[string]string{"SLOBENCH_OUTPUT_CHECK": f.check, "SLOBENCH_OUTPUT_TOLERANCE": f.tolerance} {
		if value := cmp.Or(flag, os.Getenv(name)); value != "" {
			environ = append(environ, name+"="+value)
		}
	}
	set, err := settings.Load(environ, ".", "")
	if err != nil {
		return err
	}
	var base, next []result.Sample
	if set.OutputCheck {
		var errNext error
		base, err = result.ReadSamples(paths[:len(paths)-1]...)
		next, errNext = result.ReadSamples(paths[len(paths)-1])
		if err := cmp.Or(err, errNext); err != nil {
			return fmt.Errorf("reading outputs: %w", err)
		}
		if len(base)+len(next) == 0 {
			return nil
		}
	}
	outputs.Fold(verdict, outputs.Compare(base, next, outputs.OptionsOf(set)))
	return nil
}
