package html

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A subject is a source as the page shows it.
type subject struct {
	Source
	label   string           // tells it from the others; empty if it is alone
	configs []*result.Config // the best first
	loads   []*result.Load   // likewise
	series  []*series
	ranking *verdict.Ranking // nil unless it is a sweep
}

func newSubjects(sources []Source) []*subject {
	subjects := make([]*subject, len(sources))
	for i, label := range labels(sources) {
		s := &subject{Source: sources[i], label: label}
		s.ranking = report.Ranked(s.Run)
		if s.Run.Status == result.Interrupted {
			s.ranking = nil // the page of an unfinished run names no winner
		}
		s.putBestFirst()
		s.addSeries()
		subjects[i] = s
	}
	return subjects
}

// putBestFirst orders the configs and their loads as a search or a ranking does, so that no bound on the page hides the winner.
func (s *subject) putBestFirst() {
	var names []string
	for _, found := range searchesOf(s) {
		names = append(names, found.Config)
	}
	if r := s.ranking; r != nil {
		for _, tier := range r.Tiers { // a later tier orders those that held nothing in an earlier one
			for _, rank := range r.Standings[tier] {
				if rank.Held > 0 {
					names = append(names, rank.Config.Name)
				}
			}
		}
	}
	place := map[string]int{} // below 0, so that the configs without one come last
	for i, name := range slices.Backward(names) {
		place[name] = i - len(names)
	}
	s.configs = slices.SortedStableFunc(slices.Values(s.Run.Configs), func(a, b *result.Config) int { return cmp.Compare(place[a.Name], place[b.Name]) })
	s.loads = slices.SortedStableFunc(slices.Values(s.Run.Loads), func(a, b *result.Load) int { return cmp.Compare(place[a.Config], place[b.Config]) })
}

// titled puts the subject's label before a text, where there are several subjects.
func (s *subject) titled(text string) string {
	if s.label == "" || text == "" {
		return s.label + text
	}
	return s.label + ": " + text
}

// configName names one of the subject's configs on the page.
func (s *subject) configName(name string) string {
	if s.label != "" && len(s.Run.Configs) == 1 && !s.Run.Settings.Named() {
		return s.label
	}
	return s.titled(name)
}

// labels names each source by its run's label, or else by the part of its path that differs from the others'.
func labels(sources []Source) []string {
	if len(sources) == 1 {
		return []string{""}
	}
	names := pathLabels(sources)
	given := make([]string, len(sources))
	for i, s := range sources {
		given[i] = s.Run.Settings.Label
	}
	anyLive := slices.ContainsFunc(sources, func(s Source) bool { return !s.Run.Simulated })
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
func pathLabels(sources []Source) []string {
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
