package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/samber/lo"
	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/report/markdown"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/cause"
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
		Short: "Decide whether a new version is worse than a baseline",
		Long: `Gate compares the candidate, NEW, with the baseline, BASE. Each is a run directory or
a Go benchmark file, and you can give several as the baseline. If the baseline holds
three or more runs or starts, the gate takes the differences among them as the noise.
With fewer, a change that a restart of the server could explain is undecided.

A metric fails if it is significantly worse, by more than its threshold. The default
thresholds are 5% for most metrics, 10% for percentiles from p90 up, and 2 points for
the SLO pass rate. TTFT may always grow by 1 ms, and a stall by 100 ms. The gate also
fails if requests fail more often, if the server did other work for the same requests,
or if the candidate's own run missed an SLO or lost its server.

Beside a regression, the gate names the versions and launch flags that changed, and the
server's own figures that moved with it. Those come from run directories.

The Markdown is a short result for a pull request, with the details folded below.
If GITHUB_STEP_SUMMARY is set, it is also appended to that file.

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
			decision, err := gatePaths(args, flags.thresholdList())
			if err == nil {
				err = outputs.judge(&decision, args)
			}
			if err != nil {
				return file.refuse(name, refuseVerdict(cmd, "Regression gate", err))
			}
			last := len(args) - 1
			cause.Explain(&decision, files.Compared(args[:last]...), files.Compared(args[last]))
			wording.StoreGate(&decision)
			j := verdict.Judge(&result.Run{Gate: &decision})
			if err := file.Store(report.Cases(name, j)); err != nil {
				return err
			}
			screen, summary := text.Document(report.Compose(j, report.Screen)), markdown.Document(report.Compose(j, report.Full))
			return printVerdict(cmd, flags, decision, j.Outcome, screen, summary)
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
	files, err := lo.MapErr(paths, func(path string, _ int) (benchfile.File, error) { return benchfile.Read(path) })
	if err != nil {
		return result.Gate{}, err
	}
	decision, err := gate.Compare(files[:len(files)-1], files[len(files)-1], opts)
	return decision, cmp.Or(err, checkDistinct(paths), gate.CheckDistinct(files))
}

// checkDistinct refuses a path that is given for both sides.
func checkDistinct(paths []string) error {
	last, _ := os.Stat(paths[len(paths)-1]) // each has just been read
	for _, path := range paths[:len(paths)-1] {
		if info, _ := os.Stat(path); os.SameFile(info, last) {
			return fmt.Errorf("%s is both the baseline and the candidate: name the other version's run", path)
		}
	}
	return nil
}
