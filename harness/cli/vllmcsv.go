package cli

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/importer"
)

func vllmCSVCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "vllm-csv",
		Short: "Append a result of vLLM's offline benchmarks to a CSV file",
		Long: `Append one row for a result of "vllm bench latency" or "vllm bench throughput",
after the header if the file is new or empty. vLLM's result does not say what was
run, so you must give all the flags that describe it. The latency mode takes
--batch-size, and the throughput mode takes --num-prompts instead.

Bad input leaves the CSV as it was, and calls may run in parallel.`,
		Example: `  slobench vllm-csv --mode latency --model llama-70b --tp 8 --batch-size 16 \
    --input-len 128 --output-len 2048 --dtype float16 \
    --input-json latency.json --output-csv latency.csv`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			run, input, output, err := vllmCSVFlags(cmd)
			if err != nil {
				return err
			}
			row, warnings, err := importer.VLLMRow(input, run)
			if err != nil {
				return err
			}
			if err := importer.AppendRow(output, run.Mode, row); err != nil {
				return err
			}
			warn(cmd, warnings...)
			if !asJSON {
				return nil
			}
			return printJSON(cmd.OutOrStdout(), struct {
				Header   []string `json:"header"`
				Row      []string `json:"row"`
				Warnings []string `json:"warnings,omitempty"`
			}{run.Mode.Header(), row, warnings})
		},
	}
	// Numbers are taken as text: scripts pass the other mode's count empty or as a placeholder.
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.String("mode", "", "`latency|throughput`: the benchmark that ran")
	flags.String("model", "", "the model's `name`")
	flags.String("tp", "", "tensor parallel `size`")
	flags.String("batch-size", "", "`requests` in a batch (latency)")
	flags.String("num-prompts", "", "`requests` in the run (throughput)")
	flags.String("input-len", "", "prompt `tokens` of a request")
	flags.String("output-len", "", "generated `tokens` of a request")
	flags.String("dtype", "", "the model's data `type`")
	flags.String("input-json", "", "the `file` that vLLM wrote")
	flags.String("output-csv", "", "the `file` to append to")
	flags.BoolVar(&asJSON, "json", false, "also print the row as JSON")
	return cmd
}

// vllmCSVFlags reads the flags and reports all their faults at once.
func vllmCSVFlags(cmd *cobra.Command) (run importer.OfflineRun, input, output string, err error) {
	var faults []error
	text := func(name string) string {
		value := cmd.Flag(name).Value.String()
		if value == "" {
			faults = append(faults, fmt.Errorf("--%s is required", name))
		}
		return value
	}
	count := func(name string) int {
		value := text(name)
		n, err := strconv.Atoi(strings.TrimSpace(value))
		if value != "" && (err != nil || n < 1) {
			faults = append(faults, fmt.Errorf("--%s %q is not a whole number above 0", name, value))
		}
		return n
	}
	run.Mode = importer.Mode(text("mode"))
	switch run.Mode {
	case importer.Latency:
		run.Requests = count("batch-size")
	case importer.Throughput:
		run.Requests = count("num-prompts")
	case "":
	default:
		faults = append(faults, fmt.Errorf("--mode %q is neither latency nor throughput", run.Mode))
	}
	run.Model, run.DType = text("model"), text("dtype")
	run.TP, run.InputLen, run.OutputLen = count("tp"), count("input-len"), count("output-len")
	input, output = text("input-json"), text("output-csv")
	return run, input, output, errors.Join(faults...)
}
