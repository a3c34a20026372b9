package report

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report/chart"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// openAnswers is the most sources whose answers all show. Of more, the passes with nothing to note are set apart.
const openAnswers = 4

// head returns a document with everything that precedes the sections.
func (all subjects) head() *doc.Document {
	d := &doc.Document{}
	var simulated, terms, disrupted []string
	counts := map[string]int{}
	for _, s := range all {
		a := s.answer()
		d.Answers = append(d.Answers, a)
		counts[a.Outcome]++
		terms = plain.AppendNew(terms, s.terms())
		if s.disrupted() != "" {
			disrupted = append(disrupted, a.Title)
		}
		if s.Run.Simulated {
			simulated = append(simulated, s.label)
		}
	}
	// A pass at the top must not hide a failure further down.
	last := []string{string(result.Passed), onlyRanked}
	slices.SortStableFunc(d.Answers, func(a, b doc.Answer) int { return slices.Index(last, a.Outcome) - slices.Index(last, b.Outcome) })
	if len(all) > 1 {
		var parts []string
		for _, a := range d.Answers {
			parts = plain.AppendNew(parts, fmt.Sprintf("%d %s", counts[a.Outcome], cmp.Or(tallyWords[a.Outcome], a.Outcome)))
		}
		d.Tally = "Of " + plain.Count(len(all), "run") + ", " + plain.List(parts) + "."
	}
	if len(all) > openAnswers {
		plainPass := func(a doc.Answer) bool {
			return a.Outcome == string(result.Passed) && a.Caveats == nil && !slices.Contains(disrupted, a.Title)
		}
		d.Passes = slices.DeleteFunc(slices.Clone(d.Answers), func(a doc.Answer) bool { return !plainPass(a) })
		d.Answers = slices.DeleteFunc(d.Answers, plainPass)
	}
	switch {
	case !slices.ContainsFunc(all, func(s *subject) bool { return !s.Run.Predicted }):
		d.Simulated = "These figures are predicted by a fitted model. No server was measured at these loads."
	case len(simulated) == len(all):
		d.Simulated = "These figures come from a simulator. They say nothing about a real server."
	case simulated != nil:
		d.Simulated, d.Mixed = "The figures of "+plain.List(simulated)+" say nothing about a real server.", true
	}
	if len(terms) > 1 {
		d.Caution = "These runs may differ in workload, SLO or model. Check the setup of each before comparing their figures."
	}
	return d
}

var tallyWords = map[string]string{onlyRanked: "only ranked", string(result.Running): "still running"}

// terms returns what must agree for two subjects to be comparable.
func (s *subject) terms() string {
	terms := append(s.contracts(), s.Run.Settings.Arrival.String())
	for _, c := range s.configs {
		if c.Server != nil {
			terms = plain.AppendNew(terms, c.Server.Model)
		}
	}
	slices.Sort(terms)
	return strings.Join(terms, "\n")
}

// sweptAs reports whether two sweeps sent the same requests at the same rates, under the same SLO and to the same kind of server.
func (s *subject) sweptAs(other *subject) bool {
	a, b := s.Run.Loads[0], other.Run.Loads[0]
	sameRequests := a.Workload == b.Workload && a.Requests == b.Requests || a.ScheduleHash != "" && a.ScheduleHash == b.ScheduleHash
	sameKind := s.Run.Simulated == other.Run.Simulated && s.Run.Predicted == other.Run.Predicted
	return sameRequests && sameKind && s.Ranking.SLO.Equal(other.Ranking.SLO) && slices.Equal(s.Ranking.Rates, other.Ranking.Rates)
}

// merged returns the sweeps as one run, if they are all alike, so that their configs are judged together.
func (all subjects) merged() subjects {
	sweeps := slices.DeleteFunc(slices.Clone(all), func(s *subject) bool { return !s.ranked() || !s.Run.SweptSettings() })
	if len(sweeps) < 2 || slices.ContainsFunc(sweeps, func(s *subject) bool { return !s.sweptAs(sweeps[0]) }) {
		return all
	}
	// Like those of a prediction, its configs are in no one plan, so no command can separate them.
	joint := &result.Run{Suite: result.SweepSuite, Settings: sweeps[0].Run.Settings, Predicted: true, Surface: true}
	for _, s := range sweeps {
		for _, c := range s.Run.Configs {
			renamed := *c
			renamed.Name = s.configName(c.Name)
			joint.Configs = append(joint.Configs, &renamed)
		}
		for _, l := range s.Run.Loads {
			renamed := *l
			renamed.Config = s.configName(l.Config)
			joint.Loads = append(joint.Loads, &renamed)
		}
	}
	rest := slices.DeleteFunc(slices.Clone(all), func(s *subject) bool { return slices.Contains(sweeps, s) })
	return slices.Insert(rest, 0, newSubject(verdict.Judge(joint), "", all[0].detail))
}

func (all subjects) series() (series []*chart.Series) {
	for _, s := range all {
		for _, c := range s.configs {
			series = append(series, chart.NewSeries(s.Run, c, s.configName(c.Name)))
		}
	}
	return series
}

// labels names each source by its run's label, or else by the part of its path that differs from the others'.
func labels(sources []result.Source) []string {
	if len(sources) == 1 {
		return []string{""}
	}
	names := pathLabels(sources)
	given := plain.Each(sources, func(s result.Source) string { return s.Run.Settings.Label })
	anyLive := slices.ContainsFunc(sources, func(s result.Source) bool { return !s.Run.Simulated })
	for i, s := range sources {
		if given[i] != "" && !slices.Contains(given[:i], given[i]) && !slices.Contains(given[i+1:], given[i]) {
			names[i] = given[i]
		}
		if anyLive && s.Run.Simulated {
			names[i] += " (simulated)"
		}
		for names[i] == "" || slices.Contains(names[:i], names[i]) {
			names[i] = strings.TrimSpace(fmt.Sprintf("%s #%d", names[i], i+1))
		}
	}
	return names
}

// pathLabels drops the ending that all paths share, and keeps as few of the last elements as tell them apart.
func pathLabels(sources []result.Source) []string {
	paths := make([][]string, len(sources)) // last element first
	for i, s := range sources {
		path, _ := filepath.Abs(s.Path) // without a working directory, the sources are numbered
		paths[i] = strings.Split(filepath.ToSlash(path), "/")
		slices.Reverse(paths[i])
	}
	shared := 0
	for !slices.ContainsFunc(paths, func(p []string) bool { return len(p) <= shared+1 || p[shared] != paths[0][shared] }) {
		shared++
	}
	const most = 2 // more would tell the reader of a shared report about the writer's machine
	names := make([]string, len(paths))
	for keep := 1; keep <= most; keep++ {
		for i, path := range paths {
			kept := slices.Clone(path[shared:min(len(path), shared+keep)])
			slices.Reverse(kept)
			names[i] = strings.Join(kept, "/")
		}
		if len(slices.Compact(slices.Sorted(slices.Values(names)))) == len(names) {
			break
		}
	}
	return names
}
