package cli

import (
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/importer"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

func importCommand() *cobra.Command {
	var options importer.Options
	var asJSON bool
	var out string
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Convert results of other benchmark tools",
		Long: `Print other tools' results in the Go benchmark format, which benchstat and
"slobench gate" compare. The kind of each file is recognised from its content:

  vLLM          the latency, throughput and serve benchmarks
  SGLang        bench_serving
  llama-bench   Markdown, JSON, JSONL and CSV
  GuideLLM      benchmarks.json and benchmarks.csv
  AIPerf        profile_export_aiperf.json and .csv, and profile_export.jsonl

Repeated runs become trials of one benchmark. If several files describe the same run
of GuideLLM or AIPerf, they make a single trial.

If you give an SLO flag, each run's requests are also judged, by only the limits that
you give. The verdicts go to standard error, and the exit status is 1 if a run does
not hold the SLO.

With --out, the results that list their requests become a run directory instead, for
report, rank, predict, export and gate. It has a config for each model and server.`,
		Example: `  slobench import old/*.json > old.txt
  slobench import new/*.json > new.txt
  slobench gate old.txt new.txt

  slobench import --out results/h100 h100/*.json
  slobench import --ttft-slo 500ms --tpot-slo 40ms detailed.json
  slobench import --ttft-slo 500ms profile_export_aiperf.json profile_export.jsonl`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) (err error) {
			options.SLO, err = importSLO(cmd)
			if err != nil {
				return err
			}
			terms := options.SLO
			if out != "" {
				options.SLO, options.Requests = nil, true
			} else if cmd.Flags().Changed("out") || options.Config != "" || options.GPUs > 0 {
				return errors.New("--out must name a directory, and --config and --gpus need one")
			} else if terms != nil && len(terms.Tiers) > 0 {
				return errors.New("--tpot-slo takes one limit here, such as 40ms")
			}
			imported, err := importer.Import(paths, options)
			if err != nil {
				return err
			} else if out != "" {
				return storeImported(cmd, imported, terms, options, out, asJSON)
			}
			return printImported(cmd, imported, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&out, "out", "", "write a run directory at `DIR`, which must be new or empty")
	flags.StringVar(&options.Config, "config", "", "with --out, the `name` of the one server that was measured, whatever the files are called")
	flags.Uint16Var(&options.GPUs, "gpus", 0, "with --out, the `number` of GPUs of each server whose files do not state it")
	flags.StringVar(&options.Model, "model", "", "the model's `name`, in place of what the files say")
	flags.StringVar(&options.Workload, "workload", "", "a `label` for the workload, in place of what the files say")
	addSLOFlags(cmd)
	flags.BoolVar(&asJSON, "json", false, "print the runs as JSON")
	return cmd
}

// importSLO returns the SLO that the flags set, or nil if none of them was given.
func importSLO(cmd *cobra.Command) (*slo.SLO, error) {
	change, err := sloChange(cmd)
	if err != nil || change.Apply == nil {
		return nil, err
	}
	return new(change.Apply(slo.SLO{PassRate: slo.DefaultPassRate})), nil
}

func printImported(cmd *cobra.Command, imported importer.Imported, asJSON bool) (err error) {
	if asJSON {
		err = printJSON(cmd.OutOrStdout(), struct {
			Schema   string         `json:"schema"`
			Runs     []importer.Run `json:"runs"`
			Warnings []string       `json:"warnings,omitempty"`
		}{"slobench-import-v1", imported.Runs, imported.Warnings})
	} else {
		err = benchfile.Write(cmd.OutOrStdout(), imported.File)
	}
	if err != nil {
		return err
	}
	judged := slices.DeleteFunc(slices.Clone(imported.Runs), func(run importer.Run) bool { return run.Verdict == nil })
	unheld := lo.Reject(judged, func(run importer.Run, _ int) bool { return run.Verdict.Feasible })
	missed := lo.CountBy(unheld, func(run importer.Run) bool {
		return run.Verdict.Finding == nil || run.Verdict.Finding.Effect() == result.Failed
	})
	if missed > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "FAILED: the SLO was missed in %d of %s judged.\n", missed, plain.Count(len(judged), "run"))
		err = exitFailed
	} else if len(unheld) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "UNDECIDED: %d of %s cannot show that the SLO was met.\n", len(unheld), plain.Count(len(judged), "run"))
		err = exitUndecided
	} else if len(judged) > 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "PASSED: the SLO was met in the %s judged.\n", plain.Count(len(judged), "run"))
	}
	for _, run := range judged {
		line := fmt.Sprintf("%s:%d: %s %s", plain.Line(run.File), run.Line, run.Name, run.Verdict)
		if f := run.Verdict.Finding; f != nil {
			line += "; " + wording.Clause(*f)
		}
		fmt.Fprintln(cmd.ErrOrStderr(), line)
	}
	warn(cmd, imported.Warnings...)
	return err
}
