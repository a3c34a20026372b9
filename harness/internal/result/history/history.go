// Package history finds the runs that some paths name, and puts them in the
// order in which they were made. Whatever it passes over, it notes.
package history

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// A History is a series of runs, oldest first.
type History struct {
	Runs     []Run
	Findings []result.Finding
}

// A Run is what one night left behind.
type Run struct {
	Name  string    // its path, less the folders that all runs share
	Date  time.Time // zero if it gives none
	Parts []Part    // one for each suite
}

// A Part is one benchmark file. Its Source is named like a run.
type Part struct {
	benchfile.File
	Lost result.Kind // why there is nothing to read, if so
}

// Read reads run directories, benchmark files, and folders of either. The runs
// are ordered by date if each that has results gives one, and otherwise as given.
func Read(paths []string) (History, error) {
	f := finder{seen: map[string]bool{}}
	var h History
	for _, path := range paths {
		known := len(f.repeated)
		runs, err := f.find(path, 0)
		if err != nil {
			return History{}, err
		}
		if len(runs) == 0 && len(f.repeated) == known {
			return History{}, fmt.Errorf("%s holds no benchmark results: want a run directory, a benchmark file, or a folder of them", path)
		}
		h.Runs = append(h.Runs, runs...)
	}
	if !slices.ContainsFunc(h.Runs, func(r Run) bool { p := r.Parts[0]; return p.Lost != "" || len(p.Results)+len(p.Comments) > 0 }) {
		return History{}, fmt.Errorf("there are only empty files in %s", plain.List(paths))
	}
	h.Runs = nights(h.Runs)
	if err := h.date(); err != nil {
		return History{}, err
	}
	short := h.shorten()
	for _, path := range f.repeated {
		h.Findings = append(h.Findings, result.Finding{Kind: result.NamedTwice, Run: short(path)})
	}
	for _, path := range f.others {
		h.Findings = append(h.Findings, result.Finding{Kind: result.NotARun, Run: short(path)})
	}
	h.order()
	return h, nil
}

// Said returns the values that a run gives for a key, in comments or as config.
func (r Run) Said(key string) (values []string) {
	for _, part := range r.Parts {
		own := lo.FlatMap(part.Results, func(trial benchfile.Result, _ int) []benchfile.Pair { return trial.Config })
		for _, pair := range slices.Concat(part.Comments, part.Config, own) {
			if value := strings.TrimSpace(pair.Value); pair.Key == key && value != "" {
				values = plain.AppendNew(values, value)
			}
		}
	}
	return values
}

// date gives each run the earliest of its dates.
func (h *History) date() error {
	var texts []string
	var owners []*Run
	for i := range h.Runs {
		for _, text := range h.Runs[i].Said(benchfile.KeyDate) {
			texts, owners = append(texts, text), append(owners, &h.Runs[i])
		}
	}
	moments, err := textfile.Dates(texts)
	if err != nil {
		return fmt.Errorf("%s: %w", owners[len(moments)].Name, err)
	}
	for i, moment := range moments {
		run := owners[i]
		if !run.Date.IsZero() && len(run.Parts) == 1 && moment.Sub(run.Date).Abs() >= 24*time.Hour {
			return fmt.Errorf("%s holds runs of several days, such as %q and %q: give each run a file of its own", run.Name, texts[i-1], texts[i])
		}
		if run.Date.IsZero() || moment.Before(run.Date) {
			run.Date = moment
		}
	}
	return nil
}

func (h *History) order() {
	var undated []result.Finding
	when, last := map[string]time.Time{}, time.Time{}
	for _, run := range h.Runs {
		if !run.Date.IsZero() {
			last = run.Date
		} else if slices.ContainsFunc(run.Parts, func(p Part) bool { return len(p.Results) > 0 }) {
			undated = append(undated, result.Finding{Kind: result.Undated, Run: run.Name})
		}
		when[run.Name] = last // a night that left nothing stays behind the one that it was given after
	}
	if undated == nil {
		slices.SortStableFunc(h.Runs, func(a, b Run) int { return when[a.Name].Compare(when[b.Name]) })
	} else if !last.IsZero() {
		h.Findings = append(h.Findings, undated...)
	}
}

// shorten takes the shared folders off all names, and returns the function that did so.
func (h *History) shorten() func(string) string {
	shared, _ := filepath.Split(absolute(h.Runs[0].Name))
	for _, run := range h.Runs {
		shared = enclosing(shared, run.Name)
	}
	short := func(name string) string {
		return filepath.ToSlash(strings.TrimPrefix(absolute(name), enclosing(shared, name)))
	}
	for i, run := range h.Runs {
		h.Runs[i].Name = short(run.Name)
		for j, part := range run.Parts {
			run.Parts[j].Source = short(part.Source)
		}
	}
	return short
}

// enclosing returns the nearest folder at or above the given one in which path lies. Both folders end in a separator.
func enclosing(folder, path string) string {
	for !strings.HasPrefix(absolute(path), folder) {
		folder, _ = filepath.Split(folder[:len(folder)-1])
	}
	return folder
}

func absolute(path string) string {
	whole, _ := filepath.Abs(path) // empty if the working directory is gone
	return cmp.Or(whole, path)
}
