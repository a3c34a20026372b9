package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/slobench/slobench/harness/internal/report/sheet"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

const importFirst = `another tool's results must first go through "slobench import"`

// csv prints or stores one table of all the paths. It streams, and each cell is already safe in a CI system's log.
func (o *exportOptions) csv(cmd *cobra.Command, paths []string) error {
	read := o.runTable
	if slices.ContainsFunc(paths, isBenchmarkFile) {
		read = o.benchmarkTable
	}
	table, err := read(paths)
	if err != nil {
		return err
	}
	if o.out == "" {
		return table.write(cmd.OutOrStdout())
	}
	return o.put(cmd.OutOrStdout(), table)
}

func isBenchmarkFile(path string) bool {
	info, err := os.Stat(path)
	return err == nil && !info.IsDir() && !strings.Contains(filepath.Base(path), ".json")
}

func (o *exportOptions) runTable(paths []string) (exportFile, error) {
	table, known := map[string]struct {
		name  string
		write func(io.Writer, sheet.Selection) error
	}{
		"load":    {"loads", sheet.Loads},
		"class":   {"classes", sheet.Classes},
		"request": {"requests", sheet.Requests},
	}[o.by]
	if !known {
		return exportFile{}, fmt.Errorf("--by is %q; want load, class or request", o.by)
	}
	sources, err := reportSources(paths, 0)
	if err != nil {
		return exportFile{}, fmt.Errorf("%w\nname a run directory or a surface.json; %s", err, importFirst)
	}
	selection := sheet.Selection{Config: o.Config, Trial: o.Trial}
	for _, source := range sources {
		if source.Surface != nil && o.Trial > 0 {
			return exportFile{}, fmt.Errorf("%s pools its trials: leave out --trial, or name the run directory", source.Path)
		}
		selection.Sources = append(selection.Sources, source.Source)
	}
	if selection.Empty() && (o.Config != "" || o.Trial > 0) {
		return exportFile{}, errors.New("no load matches --config and --trial: leave them out to see every config and trial")
	}
	return exportFile{name: table.name, extension: ".csv", write: func(w io.Writer) error { return table.write(w, selection) }}, nil
}

func (o *exportOptions) benchmarkTable(paths []string) (exportFile, error) {
	var files []benchfile.File
	for _, path := range paths {
		f, err := benchfile.Read(path)
		if err != nil {
			return exportFile{}, err
		}
		if len(f.Results) == 0 {
			return exportFile{}, fmt.Errorf("%s holds no benchmark results; %s", path, importFirst)
		}
		files = append(files, f)
	}
	if o.by != "load" || o.Config != "" || o.Trial > 0 {
		return exportFile{}, errors.New("a benchmark file holds only the totals of each load: leave out --by, --config and --trial")
	}
	return exportFile{name: "benchmarks", extension: ".csv", write: func(w io.Writer) error { return sheet.Benchmarks(w, files) }}, nil
}
