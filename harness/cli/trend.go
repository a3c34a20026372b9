package cli

import (
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/markdown"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/history"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
)

func trendCommand() *cobra.Command {
	var (
		flags  verdictFlags
		output string
	)
	cmd := &cobra.Command{
		Use:   "trend RUN...",
		Short: "Find the run at which each metric changed",
		Long: `Trend follows each metric over a series of runs, and names the run at which it
changed. RUN is a run directory, a Go benchmark file, or a folder of either. Runs
are ordered by date if they all have one, and otherwise stay in the order given.

It fails as long as a metric is worse than its best earlier level by more than its
threshold. The metrics and thresholds are those of slobench gate. It needs at least
five runs, and a change counts only once it has lasted for two. It also fails if the
last run missed an SLO or lost its server. A change of setup mends nothing. To accept
a regression, name only the runs from the one that the verdict gives.

If GITHUB_STEP_SUMMARY is set, the verdict is appended to that file as Markdown.

Exit status: 0 passed, 1 failed, 2 bad input, 3 undecided (too few runs, too much
noise, a benchmark is no longer measured, the last run is unfinished, or only the first
or the last run shows a change).`,
		Example: `  slobench trend results/nightly
  slobench trend results/nightly -o trend.html
  slobench trend --threshold ttft-p95=15% nights/*.txt`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			verdict, err := trendOf(args, flags.thresholdList())
			if err == nil && output != "" {
				err = writeTrend(output, &verdict, args)
			}
			if err != nil {
				return refuseVerdict(cmd, "Trend", err)
			}
			d := report.Trend(&verdict, report.Full)
			return printVerdict(cmd, flags, verdict, verdict.Outcome, text.Document(d), markdown.Document(d))
		},
	}
	flags.register(cmd)
	cmd.Flags().StringVarP(&output, "output", "o", "", "also write an HTML report with charts over time to `FILE`, replacing it")
	return cmd
}

func trendOf(paths []string, thresholds string) (result.Trend, error) {
	var parsed benchfile.Thresholds
	if err := parsed.UnmarshalText([]byte(thresholds)); err != nil {
		return result.Trend{}, err
	}
	runs, err := history.Read(paths)
	if err != nil {
		return result.Trend{}, err
	}
	trend, err := gate.Trend(runs, parsed)
	wording.StoreTrend(&trend)
	return trend, err
}

func writeTrend(path string, verdict *result.Trend, inputs []string) error {
	if path == "-" {
		return errors.New("the report cannot go to the standard output, because the verdict is printed there; name a file with -o")
	}
	if history.IsInput(path) {
		inputs = append(slices.Clip(inputs), path)
	}
	return writePage(path, inputs, report.Trend(verdict, report.Graphic))
}
