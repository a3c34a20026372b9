package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/markdown"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session/process"
)

// verdictFlags are what gate and trend share: the thresholds that they judge by, and how they give their verdict.
type verdictFlags struct {
	thresholds         []string
	asJSON, asMarkdown bool
}

func (f *verdictFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVar(&f.thresholds, "threshold", nil,
		"how much worse metrics may get: a `list` such as ttft-p95=15%,slo-pass=1,default=5%")
	flags.BoolVar(&f.asJSON, "json", false, "print the verdict as JSON")
	flags.BoolVar(&f.asMarkdown, "markdown", false, "print the verdict as Markdown")
	cmd.MarkFlagsMutuallyExclusive("json", "markdown")
}

func (f *verdictFlags) thresholdList() string { return strings.Join(f.thresholds, ",") }

// printVerdict prints a verdict in the form that the flags ask for, adds it to the step summary, and returns how the command ends.
func printVerdict[T result.Gate | result.Trend](
	cmd *cobra.Command, f verdictFlags, verdict T, outcome result.Outcome, text, summary string,
) error {
	appendStepSummary(cmd, summary)
	if f.asMarkdown {
		text = summary
	}
	if err := printResult(cmd, f.asJSON, verdict, text); err != nil {
		return err
	}
	return exitFor(outcome)
}

// refuseVerdict says why there is no verdict wherever its Markdown would have gone, and returns that error.
func refuseVerdict(cmd *cobra.Command, subject string, err error) error {
	refusal := markdown.Document(report.Refusal(subject, err.Error()))
	appendStepSummary(cmd, refusal)
	if wanted, _ := cmd.Flags().GetBool("markdown"); wanted {
		fmt.Fprint(cmd.OutOrStdout(), refusal)
	}
	return err
}

// appendStepSummary only warns if it fails, so that the exit status stays the verdict's.
func appendStepSummary(cmd *cobra.Command, summary string) {
	if err := process.AppendStepSummary(summary); err != nil {
		warn(cmd, "GITHUB_STEP_SUMMARY not written: "+err.Error())
	}
}
