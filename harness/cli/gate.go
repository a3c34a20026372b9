package cli

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
)

func gateCommand() *cobra.Command {
	var (
		thresholds         []string
		asJSON, asMarkdown bool
	)
	cmd := &cobra.Command{
		Use:   "gate BASE... NEW",
		Short: "Decide whether NEW is worse than a baseline",
		Long: `Gate compares the trials in NEW with those in BASE. Each is a run directory or a
Go benchmark file, and several BASE are pooled into one baseline.

A metric fails if it is worse by more than its threshold, and significantly so.
The default thresholds are 5%, 10% for tail percentiles and 2 points for the SLO
pass rate, and never less than 1 ms of TTFT or 100 ms of a stall.
Failed requests in NEW are no pass.

If GITHUB_STEP_SUMMARY is set, the verdict is appended to that file as Markdown.

Exit status: 0 passed, 1 failed, 2 not comparable, 3 undecided (too few trials,
or too much noise).`,
		Example: `  slobench gate results/baseline results/new
  slobench gate results/monday results/tuesday results/new
  slobench gate --threshold ttft-p95=15%,slo-pass=1,throughput=off old.txt new.txt`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) < 2 {
				return errors.New("gate needs a baseline and a new run")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			verdict, err := gatePaths(args, strings.Join(thresholds, ","))
			if err != nil {
				appendGateSummary(cmd, "**Regression gate refused:** "+plain.Markdown(err.Error())+"\n")
				return err
			}
			text, markdown := report.GateText(&verdict), report.GateMarkdown(&verdict)
			appendGateSummary(cmd, markdown)
			if asMarkdown {
				text = markdown
			}
			if err := printResult(cmd, asJSON, verdict, text); err != nil {
				return err
			}
			return exitFor(verdict.Outcome)
		},
	}
	cmd.Flags().StringArrayVar(&thresholds, "threshold", nil, "how much worse metrics may get: a `list` such as ttft-p95=15%,slo-pass=1,default=5%")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the verdict as JSON")
	cmd.Flags().BoolVar(&asMarkdown, "markdown", false, "print the verdict as Markdown")
	cmd.MarkFlagsMutuallyExclusive("json", "markdown")
	return cmd
}

// gatePaths compares the last path with those before it.
func gatePaths(paths []string, thresholds string) (result.Gate, error) {
	var opts gate.Options
	if err := opts.Thresholds.UnmarshalText([]byte(thresholds)); err != nil {
		return result.Gate{}, err
	}
	var files []benchfile.File
	for _, path := range paths {
		f, err := benchfile.Read(path)
		if err != nil {
			return result.Gate{}, err
		}
		files = append(files, f)
	}
	return gate.Compare(files[:len(files)-1], files[len(files)-1], opts)
}

// appendGateSummary only warns if it fails, so that the exit status stays the gate's.
func appendGateSummary(cmd *cobra.Command, markdown string) {
	path := os.Getenv("GITHUB_STEP_SUMMARY")
	if path == "" {
		return
	}
	f, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o644)
	if err == nil {
		_, err = fmt.Fprintf(f, "\n%s\n", markdown)
		err = errors.Join(err, f.Close())
	}
	if err != nil {
		warn(cmd, "GITHUB_STEP_SUMMARY not written: "+err.Error())
	}
}
