package cli

import (
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
)

func rankCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "rank RUN",
		Short: "Judge a stored run again, and rank a sweep's configs",
		Long: `Rank judges the requests of a stored run again, with no server. For a sweep, it
ranks the configs by the request rate that they held per GPU, once for each TPOT limit.
If the sweep cannot tell which config is best, it names those that may be, and a command
that decides among them. For any other run, it shows each load and what the run's
verdict would be.

RUN is a run directory or a surface.json. Any limit that you do not replace with a flag
stays as it was, and so do the limits that a class of requests sets for itself.

The exit status is 0 whatever the verdict, 2 for bad input, and 3 if no load has a verdict.`,
		Example: `  slobench rank results/my-run
  slobench rank results/my-run/smoke --stall-slo 500ms
  slobench rank surface.json --ttft-slo 500ms+100us/token --tpot-slo 30ms,60ms --pass-rate 99%
  slobench rank surface.json --e2e-slo 20s --json > stricter.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			change, err := sloChange(cmd)
			if err != nil {
				return err
			}
			judged, sweep, err := judgeAgain(args[0], change)
			if err != nil {
				return err
			}
			err = printJudged(cmd, judged, sweep, asJSON)
			if err == nil && !judged.Decided() {
				return exitUndecided
			}
			return err
		},
	}
	addSLOFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the new verdicts as a surface.json for a sweep, or as a run.json for any other run")
	return cmd
}

// judgeAgain returns the run at path under a changed SLO, with its surface if it is a sweep.
func judgeAgain(path string, change verdict.Change) (*result.Run, *surface.Surface, error) {
	if file := surface.In(path); file != "" { // among the runs of several suites, the sweep is meant
		if result.HasRecords(filepath.Dir(file)) {
			file = filepath.Dir(file) // records tell more than their surface
		}
		path = file
	}
	sources, err := files.Read(path)
	switch {
	case err != nil:
		return nil, nil, err
	case len(sources) > 1:
		return nil, nil, fmt.Errorf("%s holds several runs: name one, such as %s", path, sources[0].Path)
	case sources[0].Surface != nil:
		s := sources[0].Surface
		err := s.Judge(change)
		return s.Run, s, err
	}
	judged, err := verdict.Again(sources[0].Source, change)
	if err != nil {
		return nil, nil, err
	}
	wording.Store(verdict.Judge(judged.Run))
	if !judged.Run.SweptSettings() {
		return judged.Run, nil, nil
	}
	s, err := surface.Of(judged)
	return judged.Run, s, err
}

// printJudged prints a run's judgement. As JSON, that is its surface if it has one, with the answer and the doubts on standard error.
func printJudged(cmd *cobra.Command, run *result.Run, sweep *surface.Surface, asJSON bool) error {
	j := verdict.Judge(run)
	if asJSON && sweep != nil {
		fmt.Fprint(cmd.ErrOrStderr(), text.Document(report.Compose(j, report.Brief)))
		return printFile(cmd.OutOrStdout(), sweep.Write)
	}
	return printResult(cmd, asJSON, run, text.Document(report.Compose(j, report.Review)))
}
