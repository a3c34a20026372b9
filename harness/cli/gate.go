package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/junit"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
)

func gateCommand() *cobra.Command {
	var (
		flags   verdictFlags
		outputs outputFlags
		file    junitFlag
	)
	cmd := &cobra.Command{
		Use:   "gate BASE... NEW",
		Short: "Decide whether NEW is worse than a baseline",
		Long: `Gate compares the trials in NEW with those in BASE. Each is a run directory or a
Go benchmark file, and several BASE make one baseline. If that holds three or more
runs or starts, the gate judges NEW by how they differ. With fewer, it cannot
tell a restart's luck from a change.

A metric fails if it is worse by more than its threshold, and significantly so.
The default thresholds are 5%, 10% for tail percentiles and 2 points for the SLO
pass rate, and never less than 1 ms of TTFT or 100 ms of a stall.
Failed requests in NEW are no pass.

If GITHUB_STEP_SUMMARY is set, the verdict is appended to that file as Markdown.

Exit status: 0 passed, 1 failed, 2 not comparable, 3 undecided (too few trials
or runs, or too much noise).`,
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
			const name = "Gate"
			if err := file.claim(cmd, name); err != nil {
				return err
			}
			verdict, err := gatePaths(args, flags.thresholdList())
			if err == nil {
				err = outputs.judge(&verdict, args)
			}
			if err != nil {
				return file.refuse(name, refuseVerdict(cmd, "Regression gate", err))
			}
			if err := file.Store(junit.Gate(name, &verdict)); err != nil {
				return err
			}
			return printVerdict(cmd, flags, verdict, verdict.Outcome, report.GateText(&verdict), report.GateMarkdown(&verdict))
		},
	}
	flags.register(cmd)
	outputs.register(cmd)
	file.register(cmd)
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
