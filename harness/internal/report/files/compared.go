package files

import (
	"os"
	"path/filepath"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Compared returns the runs behind the benchmark results at some paths, without their records.
// Results that have no run.json to read stand as a run with no more than their runtimes.
func Compared(paths ...string) (sources []result.Source) {
	for _, path := range paths {
		runs := runsIn(path)
		if runs == nil {
			runs = []*result.Run{bareRun(path)}
		}
		for _, run := range runs {
			sources = append(sources, result.Source{Run: run, Path: relative(path)})
		}
	}
	return sources
}

func runsIn(path string) (runs []*result.Run) {
	name := filepath.Base(path)
	if name == benchfile.FileName || name == result.BaselineFile {
		path = filepath.Join(filepath.Dir(path), result.RunFile)
	}
	dirs, _ := result.Find(path) // it may be another file
	for _, dir := range dirs {
		if run, err := result.Read(dir); err == nil {
			for _, c := range run.Configs { // that file holds the other side's results
				c.Baseline = c.Baseline != (name == result.BaselineFile)
			}
			runs = append(runs, run)
		}
	}
	return runs
}

func bareRun(path string) *result.Run {
	var runtimes []string
	f, _ := benchfile.Read(path) // the gate has read it already
	for _, comment := range f.Comments {
		if comment.Key == benchfile.KeyRuntime {
			runtimes = plain.AppendNew(runtimes, comment.Value)
		}
	}
	return &result.Run{Configs: []*result.Config{{Runtime: plain.List(runtimes)}}}
}

// relative shortens a path below the working directory.
func relative(path string) string {
	dir, _ := os.Getwd() // without one, the path stays whole
	if rel, err := filepath.Rel(dir, path); err == nil && filepath.IsLocal(rel) {
		return rel
	}
	return path
}
