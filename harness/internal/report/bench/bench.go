// Package bench builds the benchmark file of a run, which benchstat and the gate compare.
package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// File returns a result line for each of the loads that is valid. Probes
// have none, since no two searches try the same rates.
//
// What must agree for two results to be comparable is config. What is expected
// to differ, the runtime and the date, is comment, so benchstat needs no flags.
func File(run *result.Run, loads []*result.Load) benchfile.File {
	f := benchfile.File{Source: "this run", Units: figure.Units}
	searched := map[string]*result.Load{}
	phases := describePhases(loads)
	add := func(l *result.Load, name string, values []benchfile.Value) {
		result := benchfile.Result{Name: name, Values: values, Start: l.Start}
		if config := configOf(run, l, phases[l]); f.Config == nil {
			f.Config = config
		} else if !slices.Equal(config, f.Config) {
			result.Config = config
		}
		f.Results = append(f.Results, result)
		if l.FromLengths {
			f.Comments = plain.AppendNew(f.Comments, benchfile.WorkloadFromLengths)
		}
		if 100*l.Summary.UntimedTokens > l.Summary.OutputTokens {
			f.Comments = plain.AppendNew(f.Comments, benchfile.SeveralFirstTokens)
		}
		f.Comments = plain.AppendNew(f.Comments, benchfile.Pair{Key: benchfile.KeyRuntime, Value: run.Config(l.Config).Runtime})
	}
	if slices.ContainsFunc(loads, isCompared) { // a gate's load at the required rate has no counterpart
		loads = slices.DeleteFunc(slices.Clone(loads), func(l *result.Load) bool { return !isCompared(l) || l.Survey })
	}
	for _, l := range loads {
		if l.Probe && l.State == result.Completed {
			searched[l.Config] = l
		} else if values := figure.Compared(l); values != nil && l.Confirms == "" {
			add(l, ConfigName(run, l.Config)+"/"+benchfile.Written(l.Name), values)
		}
	}
	for _, c := range run.Capacity {
		if l := searched[c.Config]; l != nil && c.Known() && !c.Capped {
			add(l, ConfigName(run, c.Config), []benchfile.Value{{Value: c.Rate, Unit: benchfile.Capacity}})
		}
	}
	recordConditions(&f, run, loads)
	oldest := result.Definitions
	for _, l := range loads {
		if l.Decided() {
			oldest = min(oldest, l.Definitions)
		}
	}
	if oldest > 0 {
		f.Comments = append(f.Comments, benchfile.Pair{Key: benchfile.KeyDefinitions, Value: strconv.Itoa(oldest)})
	}
	f.Comments = append(f.Comments, benchfile.Pair{Key: benchfile.KeyDate, Value: run.Started.UTC().Format(time.RFC3339)})
	return f
}

func isCompared(l *result.Load) bool { return l.Use == result.Compared }

// Name returns the name of a suite's results, which is that of its
// benchmark if it has one. A regression run repeats the serving benchmark.
func Name(suite string) string {
	if suite == result.RegressionSuite {
		suite = result.ServingSuite
	}
	var name []rune
	for word := range strings.FieldsFuncSeq(suite, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		letters := []rune(word)
		name = append(append(name, unicode.ToUpper(letters[0])), letters[1:]...)
	}
	return string(name)
}

// ConfigName returns the part of a result's name that stands before its load.
func ConfigName(run *result.Run, config string) string {
	name := Name(run.Suite)
	compared := slices.ContainsFunc(run.Configs, func(c *result.Config) bool { return c.Baseline }) // each side has a file of its own
	if run.Settings.Named() && !compared {
		return benchfile.Name(name, benchfile.Pair{Key: "config", Value: config})
	}
	return name
}

func configOf(run *result.Run, l *result.Load, phase string) []benchfile.Pair {
	server := run.Config(l.Config).Server
	endpoint := "live"
	if server.Simulated {
		endpoint = "simulated"
	} else if run.Imported != "" { // the tools define their figures differently
		endpoint = "imported from " + run.Imported
	}
	return []benchfile.Pair{
		{Key: benchfile.KeyModel, Value: server.Model},
		{Key: benchfile.KeyWorkload, Value: workloadOf(run, l, phase)},
		{Key: benchfile.KeyEndpoint, Value: endpoint},
	}
}

const naturalEnds = "replies end by themselves"

// workloadOf says what was sent. Stored baselines must match it letter for letter,
// so any further setting belongs in [recordConditions].
func workloadOf(run *result.Run, l *result.Load, phase string) string {
	if l.Summary != nil && l.Summary.Replies != nil && l.Phase == nil {
		return l.Workload
	}
	parts := []string{l.Workload}
	switch {
	case l.Phase != nil:
		parts = append(parts, phase)
	case l.Probe || l.Speed > 0:
	case l.Grows(): // its own length depends on the server
		parts = append(parts, "until decided")
	case l.Duration > 0:
		parts = append(parts, l.Duration.String())
	default:
		parts = append(parts, fmt.Sprintf("%d requests", l.Requests))
	}
	if l.Rate > 0 || l.Probe {
		arrival, drawn := cmp.Or(l.Arrival, &run.Settings.Arrival), ""
		if !arrival.Even() && l.Definitions >= result.TypicalSchedules {
			drawn = benchfile.Typical
		}
		parts = append(parts, drawn+arrival.String()+" arrivals")
	}
	if !run.Settings.IgnoreEOS && l.Definitions > 0 { // the first release forced the lengths of streams regardless
		parts = append(parts, naturalEnds)
	}
	if l.Block > l.Concurrency { // the batch drained after each, which a whole trial's does not
		parts = append(parts, "in short blocks")
	}
	if limit := run.Settings.MaxInFlight; limit > 0 && l.OpenLoop() {
		parts = append(parts, fmt.Sprintf("at most %d in flight", limit))
	}
	return strings.Join(append(parts, l.SLO.String()), "; ")
}
