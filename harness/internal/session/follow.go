package session

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report/bench"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// follow reads the settings. Whatever the user did not set comes from the run that is resumed, and else from the first
// baseline that gives it. A stored run that cannot be read or matched is reported where it is resumed or compared.
func (in *inputs) follow(opts Options) (err error) {
	load := func(p settings.Precedent) (s settings.Settings, err error) {
		s, in.asked, err = in.profile.settings(opts, p)
		return s, err
	}
	own, err := load(nil)
	if err != nil {
		return err
	}
	precedent, required := baselinePrecedent(own, opts.Suite)
	if path := runPath(own, opts); own.Resume {
		if run, err := result.Read(path); err == nil {
			maps.Copy(precedent, run.Settings.ForResuming(path))
		}
	}
	*in.set, in.taken, err = own.Follow(precedent, load)
	if err != nil {
		return err
	}
	if in.set.Given.FollowsWorkload() && own.SetsRequirement() && !in.set.SLO.Equal(own.SLO) {
		return errors.New("the baseline's workload has limits of its own, which you have not required: name it in SLOBENCH_WORKLOAD")
	}
	in.unasserted = required && !in.set.SetsRequirement()
	return nil
}

// baselinePrecedent returns what the stored baselines say of a suite's settings, and whether any had an SLO or a rate set.
func baselinePrecedent(set settings.Settings, suite string) (all settings.Precedent, required bool) {
	all = settings.Precedent{}
	if _, builtIn := profiles[suite]; builtIn && suite != result.RegressionSuite {
		return all, false
	}
	for _, path := range slices.Backward(set.Baseline) {
		if run := storedRunOf(suite, path); run != nil {
			p := run.Settings.ForGating(path)
			if !slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Rate > 0 }) {
				delete(p, "ARRIVAL") // it shaped no trial, and so must not shape a load at the required rate
			}
			if !slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Speed > 0 }) {
				maps.DeleteFunc(p, func(name string, _ settings.Stored) bool { return strings.HasPrefix(name, "TRACE") })
			}
			maps.Copy(all, p)
			required = required || run.Settings.SetsRequirement()
		} else if f, err := benchfile.Read(path); err == nil {
			for name, text := range bench.Settings(f, suite) {
				stored := settings.Stored{Text: text, Source: path}
				if name == "RATES" { // they replace the concurrencies only if they are set
					stored.Standing = settings.AsSet
				}
				all[name] = stored
			}
		}
	}
	return all, required
}

// storedRunOf returns a run at path whose results a suite repeats, or nil.
func storedRunOf(suite, path string) *result.Run {
	dirs, _ := result.Find(path) // a benchmark file has none
	for _, dir := range dirs {
		if run, err := result.Read(dir); err == nil && bench.Name(run.Suite) == bench.Name(suite) {
			return run
		}
	}
	return nil
}

// sayFollowed tells what was taken from stored runs.
func (s *Session) sayFollowed() {
	if taken := s.inputs.taken; len(taken) > 0 && s.repetition == 0 {
		var sources []string
		for _, name := range slices.Sorted(maps.Keys(taken)) {
			sources = plain.AppendNew(sources, taken[name].Source)
		}
		s.live.Say("Following " + strings.Join(sources, " and ") + " in what you did not set: " + strings.Join(taken.Assignments(), " "))
	}
	if s.inputs.unasserted {
		s.Note("the baseline was run with an SLO or a rate, but this run sets neither, so it only compares; set them to require them too")
	}
}
