// Package files writes the reports in a run directory, and finds the runs that a path names.
package files

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/bench"
	"github.com/slobench/slobench/harness/internal/report/html"
	"github.com/slobench/slobench/harness/internal/report/markdown"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Summary is the name of the report in Markdown.
const Summary = "summary.md"

// Past this many requests, reading them back would keep an interrupted run from ending within two seconds.
const quickRequests = 20_000

// Update writes the files that follow from run.json alone.
func Update(dir string, run *result.Run) error {
	baseline, own := lo.FilterReject(run.Loads, func(l *result.Load, _ int) bool { return run.Config(l.Config).Baseline })
	j, problem := verdict.Judge(run), benchfile.None
	if f, found := j.OwnProblem(); found {
		problem = string(f.Kind) + " " + wording.Problem(run, f, j.Shortfalls)
	}
	err := result.WriteFile(filepath.Join(dir, Summary), func(w io.Writer) error {
		_, err := io.WriteString(w, markdown.Document(report.Compose(j, report.Full)))
		return err
	})
	err = errors.Join(err, writeBench(filepath.Join(dir, benchfile.FileName), run, own, problem))
	if len(baseline) > 0 {
		err = errors.Join(err, writeBench(filepath.Join(dir, result.BaselineFile), run, baseline, benchfile.None))
	}
	return err
}

func writeBench(path string, run *result.Run, loads []*result.Load, problem string) error {
	f := bench.File(run, loads)
	f.Comments = append(f.Comments, benchfile.Pair{Key: benchfile.KeyStatus, Value: benchStatus(run)})
	if run.Status == result.Failed {
		f.Comments = append(f.Comments, benchfile.Pair{Key: benchfile.KeyOwnProblem, Value: problem})
	}
	return result.WriteFile(path, func(w io.Writer) error { return benchfile.Write(w, f) })
}

// benchStatus tells the gate whether it may compare a run's trials.
func benchStatus(run *result.Run) string {
	switch {
	case slices.ContainsFunc(run.Configs, func(c *result.Config) bool { return c.Error != "" }):
		return string(result.Interrupted) // a server was lost, and with it the worst trials
	case run.Imported != "" && run.Status == result.Undecided && lo.EveryBy(run.Loads, (*result.Load).Decided),
		len(run.Problems) == 1 && run.Gate != nil && run.Gate.Outcome == result.Undecided:
		return string(run.Status) // the trials are sound, and only lack a verdict
	}
	return run.Status.Stored()
}

// Finish writes the files that need the records to be read back.
func Finish(dir string, run *result.Run) error {
	requests := lo.SumBy(run.Loads, func(l *result.Load) int { return lo.FromPtr(l.Summary).Requests })
	if run.Status == result.Interrupted && requests > quickRequests {
		return nil
	}
	source := result.Source{Run: run, Path: dir, Records: result.Records(dir)}
	if run.SweptSettings() {
		s, err := surface.Of(source)
		if err == nil {
			err = result.WriteFile(filepath.Join(dir, surface.FileName), s.Write)
		}
		if err != nil {
			return err
		}
	}
	page, err := report.Page(source)
	if err != nil {
		return err
	}
	return result.WriteFile(filepath.Join(dir, html.FileName), func(w io.Writer) error { return html.Write(w, page) })
}

// A Source is a stored run.
type Source struct {
	result.Source
	Surface *surface.Surface // set if the run is no more than what a surface holds
}

// Read returns the runs at path: a run directory or its run.json, the parent of run directories, or a surface.
func Read(path string) (sources []Source, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	dirs, err := result.Find(path)
	if !info.IsDir() && filepath.Base(path) != result.RunFile || err != nil && surface.In(path) != "" {
		s, err := surface.Read(path)
		if err != nil {
			return nil, err
		}
		return []Source{{Source: s.Source, Surface: s}}, nil
	} else if err != nil {
		return nil, err
	}
	for _, dir := range dirs {
		source, err := result.Open(dir)
		if err != nil {
			return nil, err
		}
		sources = append(sources, Source{Source: source})
	}
	return sources, nil
}
