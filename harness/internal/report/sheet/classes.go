package sheet

import (
	"io"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/result"
)

// A group is the requests of one class and turn in a trial.
type group struct {
	result.Group
	trial
}

// Classes writes a row for each class and turn of each trial. A trial with only one has one row.
func Classes(w io.Writer, s Selection) error {
	var groups []group
	for _, t := range s.trials() {
		for _, g := range groupsOf(t.summary()) {
			groups = append(groups, group{g, t})
		}
	}
	columns := append([]column[group]{
		{"class", func(g group) string { return text(g.Class) }},
		{"turn", func(g group) string { return counted(g.Turn) }},
	}, figureColumns("", figure.OfGroup, func(g group) *result.Summary { return figure.InGroup(g.Summary, g.Group) })...)
	return write(w, runColumns("slobench-classes-v1", group.origin, columns), groups)
}

func groupsOf(s *result.Summary) []result.Group {
	switch {
	case s == nil:
		return nil
	case len(s.Groups) > 0:
		return s.Groups
	}
	all := result.Group{
		Requests: s.Requests, Passed: s.Tiers[0].Passed, Failed: s.Failed, InputTokens: s.InputTokens, CachedTokens: s.CachedTokens,
		TTFT: s.TTFT, TPOT: s.TPOT, E2E: &s.E2E,
	}
	if classes := s.Tiers[0].Classes; len(classes) == 1 {
		all.Class = classes[0].Class
	}
	return []result.Group{all}
}
