package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report/legacy"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

type exportOptions struct {
	legacy.Selection
	format, out, by   string
	concurrency       int
	labels            legacy.Labels
	showReply, asJSON bool
}

// An exportFile is one document, ready to be printed or stored.
type exportFile struct {
	name, extension string
	outcome         legacy.Outcome
	write           func(io.Writer) error
}

func exportCommand() *cobra.Command {
	var o exportOptions
	cmd := &cobra.Command{
		Use:   "export --format csv|smoke|generation|markdown-row RUN...",
		Short: "Write stored runs as CSV, or in the format of one of the old scripts",
		Long: `Export writes stored runs in a format that other tools already read:

  csv           any runs, with a row for each load, class or request
  smoke         a Smoke run, as one JSON document for each concurrency
  generation    a Generation run, as JSON
  markdown-row  a ServerTimings run: each request, the means, and a Markdown table row

RUN is a run directory, or the folder above it that SLOBENCH_OUT named.
Only csv takes several. It also takes a surface.json, or benchmark files such as
"slobench import" prints. Its cells are safe to open in a spreadsheet.

With csv, the exit status is 0 whatever the runs' verdicts. With the other formats it
is 0 for a complete measurement, whether or not it held the SLO. It is 1 if a request or
the server failed, and 3 if a load was cut short or is undecided; the result is still
written, and says so. Bad input is 2.`,
		Example: `  slobench export --format csv results/my-run > loads.csv
  slobench export --format csv --by request results/old results/new > requests.csv
  slobench import vllm/*.json > vllm.txt && slobench export --format csv vllm.txt
  slobench export --format smoke results/my-run --out old-style
  slobench export --format smoke results/my-run --concurrency 4
  slobench export --format generation results/my-run > generation.json
  slobench export --format markdown-row results/my-run --deployment docker | tail -n 1`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.check(cmd, args); err != nil {
				return err
			}
			if o.format == "csv" {
				return o.csv(cmd, args)
			}
			o.Path = args[0]
			files, err := o.read()
			if err != nil {
				return err
			}
			return o.deliver(cmd, files)
		},
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&o.format, "format", "", "`name` of the format: csv, smoke, generation or markdown-row")
	flags.StringVar(&o.by, "by", "load", "csv: a row for each `load`, class or request")
	flags.StringVar(&o.out, "out", "", "write files into this `folder` and print their paths")
	flags.StringVar(&o.Config, "config", "", "the config's `name`, if the run has several (csv: default all)")
	flags.IntVar(&o.Trial, "trial", 0, "the trial's `number`, from 1 (default the last; csv: all)")
	flags.IntVar(&o.concurrency, "concurrency", 0, "smoke: export only this `number`")
	flags.StringVar(&o.labels.Date, "date", "", "markdown-row: `label` (default the day of the run, in UTC)")
	flags.StringVar(&o.labels.HostCPU, "host-cpu", "", "markdown-row: `label` (default this machine's, if the server was on loopback)")
	flags.StringVar(&o.labels.Deployment, "deployment", "", "markdown-row: `label` (default the kind of server)")
	flags.StringVar(&o.labels.ImageTag, "image-tag", "", "markdown-row: `label` (default SLOBENCH_LABEL of the run, or the server's version)")
	flags.StringVar(&o.labels.ModelFile, "model-file", "", "markdown-row: `label` (default what the server named)")
	flags.StringVar(&o.labels.Notes, "notes", "", "markdown-row: `text` of the last cell")
	flags.BoolVar(&o.showReply, "show-reply", false, "markdown-row: also print the last reply")
	flags.BoolVar(&o.asJSON, "json", false, "print markdown-row as JSON, which smoke and generation already are")
	return cmd
}

// check reports all the faults in the flags at once.
func (o *exportOptions) check(cmd *cobra.Command, paths []string) error {
	if !slices.Contains([]string{"csv", "smoke", "generation", "markdown-row"}, o.format) {
		return fmt.Errorf("--format is %q; want csv, smoke, generation or markdown-row", o.format)
	}
	var faults []error
	only := func(format string, names ...string) {
		for _, name := range names {
			if cmd.Flags().Changed(name) && o.format != format {
				faults = append(faults, fmt.Errorf("--%s is only for --format %s", name, format))
			}
		}
	}
	positive := func(name string, n int) {
		if cmd.Flags().Changed(name) && n < 1 {
			faults = append(faults, fmt.Errorf("--%s is %d; want a number from 1", name, n))
		}
	}
	if o.format != "csv" && len(paths) > 1 {
		faults = append(faults, fmt.Errorf("--format %s takes one run, not %d", o.format, len(paths)))
	}
	if o.format == "csv" && o.asJSON {
		faults = append(faults, errors.New("--json is not for --format csv; a run's JSON is in its run.json and requests.jsonl"))
	}
	only("csv", "by")
	only("smoke", "concurrency")
	only("markdown-row", "date", "host-cpu", "deployment", "image-tag", "model-file", "notes", "show-reply")
	positive("trial", o.Trial)
	positive("concurrency", o.concurrency)
	return errors.Join(faults...)
}

func (o *exportOptions) read() ([]exportFile, error) {
	switch o.format {
	case "smoke":
		docs, err := legacy.ReadSmoke(o.Selection, o.concurrency)
		var files []exportFile
		for _, doc := range docs {
			files = append(files, exportAsJSON(fmt.Sprintf("smoke-c%d", doc.Workload.Concurrency), doc.Outcome, doc))
		}
		return files, err
	case "generation":
		doc, err := legacy.ReadGeneration(o.Selection)
		if err != nil {
			return nil, err
		}
		return []exportFile{exportAsJSON(o.format, doc.Outcome, doc)}, nil
	}
	doc, err := legacy.ReadTimings(o.Selection, o.labels, o.showReply)
	switch {
	case err != nil:
		return nil, err
	case o.asJSON:
		return []exportFile{exportAsJSON(o.format, doc.Outcome, doc)}, nil
	}
	return []exportFile{{o.format, ".txt", doc.Outcome, func(w io.Writer) error {
		_, err := fmt.Fprint(w, doc)
		return err
	}}}, nil
}

func exportAsJSON[T any](name string, outcome legacy.Outcome, doc T) exportFile {
	return exportFile{name, ".json", outcome, func(w io.Writer) error { return printJSON(w, doc) }}
}

// deliver prints or stores every file, and returns the exit status of the worst.
func (o *exportOptions) deliver(cmd *cobra.Command, files []exportFile) error {
	status := result.Passed
	for _, f := range files {
		if err := o.put(cmd.OutOrStdout(), f); err != nil {
			return err
		}
		status = result.Worse(status, result.Outcome(f.outcome.Status))
		if f.outcome.Problem != "" {
			fmt.Fprintf(cmd.ErrOrStderr(), "%s: %s\n", f.name, plain.Line(f.outcome.Problem))
		}
	}
	return exitFor(status)
}

func (o *exportOptions) put(stdout io.Writer, f exportFile) error {
	if o.out == "" {
		return printFile(stdout, f.write)
	}
	// What was selected is part of the name, so that one folder can take every config and trial.
	name := f.name
	if o.Config != "" {
		name += "-" + plain.FileName(o.Config)
	}
	if o.Trial > 0 {
		name += fmt.Sprintf("-trial%d", o.Trial)
	}
	path := filepath.Join(o.out, name+f.extension)
	if err := os.MkdirAll(o.out, 0o755); err != nil {
		return err
	}
	if err := result.WriteFile(path, f.write); err != nil {
		return err
	}
	_, err := fmt.Fprintln(stdout, plain.Line(path))
	return err
}
