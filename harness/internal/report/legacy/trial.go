// Package legacy writes a stored run in the formats of the scripts that slobench
// replaces: smoke, generation and markdown-row. Other tools read them, so their
// keys, units and formulas are fixed. A key is added only to a result that would
// mislead without it, and every figure is worked out afresh from the records.
//
// Reading other tools' files is the business of package importer.
package legacy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/report/bench"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Selection names the part of a run to export.
type Selection struct {
	Path   string // a run directory, or the folder above it
	Config string // may be empty if the run has only one
	Trial  int    // from 1; 0 is the last
}

// A trial is one repetition of a suite on one config.
type trial struct {
	run    *result.Run
	config *result.Config
	loads  map[string]*load // by name
}

// A load holds the records of one load of a trial.
type load struct {
	*result.Load
	warmup, measured []record.Request // measured is sorted by index
}

// open reads the selected trial of a run of the given suite.
func open(sel Selection, suite string) (*trial, error) {
	run, dir, err := findRun(sel.Path, suite)
	if err != nil {
		return nil, err
	}
	t := &trial{run: run, loads: map[string]*load{}}
	t.config, err = chooseConfig(run, sel.Config)
	if err != nil {
		return nil, err
	}
	loads, err := t.readLoads(dir)
	if err != nil {
		return nil, err
	}
	last := 1 // a run that failed before its first load is exported as such
	for key := range loads {
		last = max(last, key.Trial)
	}
	number := cmp.Or(sel.Trial, last)
	if number < 1 || number > last {
		return nil, fmt.Errorf("there is no trial %d: the last in %s is %d", sel.Trial, dir, last)
	}
	for key, l := range loads {
		if key.Trial != number {
			continue
		}
		if l.State == result.Completed && len(l.measured) != l.Summary.Requests {
			return nil, fmt.Errorf("%s is damaged: %s holds %d of the %d records of %s",
				dir, result.RequestsFile, len(l.measured), l.Summary.Requests, l.Name)
		}
		slices.SortStableFunc(l.measured, func(a, b record.Request) int { return cmp.Compare(a.Index, b.Index) })
		t.loads[l.Name] = l
	}
	return t, nil
}

func findRun(path, suite string) (*result.Run, string, error) {
	dirs, err := result.Find(path)
	if err != nil {
		return nil, "", err
	}
	var found *result.Run
	var matches, others []string
	for _, dir := range dirs {
		run, err := result.Read(dir)
		switch {
		case err != nil:
			return nil, "", err
		case run.Suite == suite:
			found, matches = run, append(matches, dir)
		default:
			others = append(others, run.Suite)
		}
	}
	switch len(matches) {
	case 0:
		return nil, "", fmt.Errorf("this format needs a run of the %s suite (slobench run %s), but %s holds only: %s",
			suite, bench.Name(suite), path, strings.Join(others, ", "))
	case 1:
		return found, matches[0], nil
	}
	return nil, "", fmt.Errorf("%s holds several %s runs; name one of: %s", path, suite, strings.Join(matches, ", "))
}

func chooseConfig(run *result.Run, name string) (*result.Config, error) {
	if name == "" && len(run.Configs) == 1 {
		return run.Configs[0], nil
	}
	if c := run.Config(name); c != nil {
		return c, nil
	}
	names := plain.Each(run.Configs, func(c *result.Config) string { return c.Name })
	if name == "" {
		return nil, fmt.Errorf("the run has %d configs; name one with --config: %s", len(names), strings.Join(names, ", "))
	}
	return nil, fmt.Errorf("the run has no config %q, only: %s", name, strings.Join(names, ", "))
}

// readLoads returns the config's loads in every trial, with their records.
func (t *trial) readLoads(dir string) (map[result.Key]*load, error) {
	loads := map[result.Key]*load{}
	for _, l := range t.run.Loads {
		if l.Config == t.config.Name {
			loads[l.Key()] = &load{Load: l}
		}
	}
	for r, err := range result.Records(dir) {
		if err != nil {
			return nil, err
		}
		if r.Config != t.config.Name {
			continue
		}
		key := result.KeyOf(r)
		if loads[key] == nil { // run.json lists a load only once it has ended
			loads[key] = t.unlisted(r.Load, result.Stopped, "the run was killed, or is still going")
		}
		l := loads[key]
		if r.Warmup {
			l.warmup = append(l.warmup, *r)
		} else {
			l.measured = append(l.measured, *r)
		}
	}
	return loads, nil
}

// unlisted stands in for a load that run.json does not describe.
func (t *trial) unlisted(name string, state result.State, reason string) *load {
	set := t.run.Settings
	l := &result.Load{Spec: result.Spec{Name: name, SLO: set.SLO}, State: state, Reason: reason}
	if set.Duration == 0 {
		l.Requests = set.Requests
	}
	return &load{Load: l}
}

// at returns the load at a concurrency, which is a skipped one if the run never got to it.
func (t *trial) at(concurrency int) *load {
	if l := t.loads[loadName(concurrency)]; l != nil {
		return l
	}
	reason := t.config.Error
	if reason == "" && len(t.run.Problems) > 0 {
		reason = t.run.Problems[len(t.run.Problems)-1].Text
	}
	return t.unlisted(loadName(concurrency), result.Skipped, strings.TrimSuffix("the run did not get to it: "+reason, ": "))
}

func loadName(concurrency int) string { return fmt.Sprintf("concurrency=%d", concurrency) }

// simulated reports whether the config is simulated. In a plan, others may be while it is not.
func (t *trial) simulated() bool {
	if server := t.config.Server; server != nil && len(t.run.Configs) > 1 {
		return server.Simulated
	}
	return t.run.Simulated
}

// started returns when l began, in UTC, or else when the run did.
func (t *trial) started(l *load) time.Time {
	if l.Started.IsZero() {
		return t.run.Started.UTC()
	}
	return l.Started.UTC()
}
