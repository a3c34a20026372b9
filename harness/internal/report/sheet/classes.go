package sheet

import (
	"io"
	"slices"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/result"
)

// A group is the requests of one class and turn in a trial.
type group struct {
	result.Group
	of trial
}

// Classes writes a row for each class and turn of each trial. A trial with only one has one row.
func Classes(w io.Writer, s Selection) error {
	columns := slices.Concat(
		opening("slobench-classes-v1", func(g *group) (string, result.Key) { return g.of.source.Path, g.of.Key() }),
		[]column[*group]{
			{"class", func(g *group) string { return text(g.Class) }},
			{"turn", func(g *group) string { return counted(g.Turn) }},
		},
		figureColumns("", figure.OfGroup, func(g *group) *result.Summary { return figure.InGroup(g.of.Summary, g.Group) }),
	)
	return write(w, sparing(columns, func(g *group) result.Source { return g.of.source }), func(yield func(*group, error) bool) {
		for t := range s.trials() {
			for _, g := range groupsOf(t.summary()) {
				if !yield(&group{g, t}, nil) {
					return
				}
			}
		}
	})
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
