package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/report/html"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
)

func reportCommand() *cobra.Command {
	var output string
	var price float64
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "report RUN...",
		Short: "Write the HTML report of stored runs",
		Long: `Report writes one HTML file that needs no network, and prints its path.
Of a single run, it first gives the answer on standard error.

RUN is a run directory, a folder of them, or a surface.json. If you give several,
the report shows them in the same charts.

Without -o, the file is report.html in the directory of a single run, and
otherwise in the working directory. An existing file of that name is replaced only
if it is an earlier report.

The exit status is 0 for a report, whatever the runs' verdicts, and 2 for bad input.`,
		Example: `  slobench report results/my-run/sweep
  slobench report results/vllm results/sglang -o compare.html
  slobench report surface.json --gpu-hour-price 2.49`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if usable := price > 0 && !math.IsInf(price, 0); !usable && cmd.Flags().Changed("gpu-hour-price") {
				return fmt.Errorf("--gpu-hour-price is %v; want a number above 0, such as 2.49", price)
			}
			sources, err := reportSources(args, price)
			if err != nil {
				return err
			}
			if output == "-" && asJSON {
				return errors.New("--json and -o - would both write to the standard output; drop one")
			}
			page, err := composePage(cmd, sources)
			if err != nil {
				return err
			}
			if output == "-" {
				return printFile(cmd.OutOrStdout(), func(w io.Writer) error { return html.Write(w, page) })
			}
			if output == "" {
				output, err = defaultReportPath(sources)
				if err != nil {
					return err
				}
			}
			inputs := plain.Each(sources, func(s files.Source) string { return s.Path })
			if err := writePage(output, inputs, page); err != nil {
				return err
			}
			if len(sources) == 1 && sources[0].Surface == nil { // beside the standard output, which scripts take for the path
				fmt.Fprint(cmd.ErrOrStderr(), text.Prose(page.Answers[0].String()))
			}
			return printResult(cmd, asJSON, struct {
				Report string `json:"report"`
			}{output}, plain.Line(output)+"\n")
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&output, "output", "o", "", "write to `FILE`, replacing it; - is the standard output")
	flags.Float64Var(&price, "gpu-hour-price", 0, "`price` of one GPU for one hour, for cost figures; replaces a run's own")
	flags.BoolVar(&asJSON, "json", false, `print the path as {"report":...}`)
	return cmd
}

// reportSources reads each source once, however many of the paths lead to it.
func reportSources(paths []string, price float64) (sources []files.Source, err error) {
	seen := map[string]bool{}
	for _, path := range paths {
		found, err := files.Read(path)
		if err != nil {
			return nil, err
		}
		for _, source := range found {
			place, err := filepath.Abs(source.Path)
			if err != nil {
				return nil, err
			}
			if price > 0 && !source.Run.Priceable() {
				return nil, fmt.Errorf("--gpu-hour-price: %s has no cost: import results of one length, and give --gpus", path)
			}
			source.Run.Settings.GPUHourPrice = cmp.Or(price, source.Run.Settings.GPUHourPrice)
			if !seen[place] {
				seen[place] = true
				sources = append(sources, source)
			}
		}
	}
	return sources, nil
}

// composePage returns the report of the sources. Where they repeat a benchmark often enough, their trend comes first.
func composePage(cmd *cobra.Command, sources []files.Source) (*document.Document, error) {
	var runs []result.Source
	var dirs []string
	for _, s := range sources {
		runs = append(runs, s.Source)
		if s.Surface == nil {
			dirs = append(dirs, s.Path)
		}
	}
	page, err := report.Page(runs...)
	if err != nil || len(dirs) < gate.FewestRuns {
		return page, err
	}
	if trend, err := trendOf(dirs, ""); err != nil {
		warn(cmd, "the report has no charts over time: "+err.Error())
	} else if slices.ContainsFunc(trend.Series, func(s result.TrendSeries) bool { return len(s.Points) >= gate.FewestRuns }) {
		report.AddTrend(page, &trend)
	}
	return page, nil
}

// defaultReportPath refuses a file that is there and is not a report.
func defaultReportPath(sources []files.Source) (string, error) {
	path := html.FileName
	if len(sources) == 1 && sources[0].Surface == nil {
		path = filepath.Join(sources[0].Path, path)
	}
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return path, nil
	} else if err != nil {
		return "", err
	}
	defer f.Close()
	if !html.IsReport(f) {
		return "", fmt.Errorf("%s exists and is not a slobench report; name a file with -o", path)
	}
	return path, nil
}

// writePage replaces a file with a report, unless it is one of the inputs or holds results.
func writePage(path string, inputs []string, page *document.Document) error {
	// Replacing a file atomically renames over it, which must not befall a device such as /dev/stdout.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file; name one with -o, or use -o - for the standard output", path)
	}
	results := []string{result.RunFile, result.JournalFile, result.RequestsFile, result.PackedFile, surface.FileName}
	if slices.Contains(results, filepath.Base(path)) ||
		slices.ContainsFunc(inputs, func(input string) bool { return filepath.Clean(input) == filepath.Clean(path) }) {
		return fmt.Errorf("%s would replace a run's results; name another file with -o", path)
	}
	if _, err := os.Stat(filepath.Dir(path)); err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	return result.WriteFile(path, func(w io.Writer) error { return html.Write(w, page) })
}
