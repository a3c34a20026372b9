package report

import (
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// gated reports whether the run is a gate's, also if it ended without a comparison.
func (s *subject) gated() bool { return s.Run.Gate != nil || s.Run.Suite == result.RegressionSuite }

// builds names both sides of a gate. Without a verdict that holds them, the run's configs and settings tell.
func (s *subject) builds() []string {
	var base, next result.Build
	if gate := s.Run.Gate; gate != nil {
		base, next = gate.Baseline, gate.Candidate
	}
	if base == next && next == (result.Build{}) {
		base.Source = s.Run.Settings.Given.Variables["SLOBENCH_BASELINE"]
		for _, c := range s.Run.Configs {
			*lo.Ternary(c.Baseline, &base, &next) = s.Run.BuildOf(c)
		}
	}
	if text := wording.Builds(base, next); text != "" && s.gated() {
		return []string{capital(text)}
	}
	return nil
}

// mostCauses is how many different causes an answer gives. The tables of a full document have those of every comparison.
const mostCauses = 3

// causes says why a gate failed, with one line for the comparisons that share their likeliest cause, and then what changed.
func (s *subject) causes() (lines []string) {
	gate := s.Run.Gate
	if gate == nil {
		return nil
	}
	explained := lo.Filter(gravestFirst(gate), func(c result.Comparison, _ int) bool { return len(gate.CausesOf(c)) > 0 })
	groups := lo.PartitionBy(explained, func(c result.Comparison) result.Kind { return gate.CausesOf(c)[0].Kind })
	for _, alike := range groups[:min(len(groups), mostCauses)] {
		line := sentence(wording.Explained(alike[0], gate.CausesOf(alike[0])))
		if others := len(alike) - 1; others > 0 {
			line += " Similarly in " + plain.Count(others, "more comparison") + "."
		}
		lines = append(lines, line)
	}
	if examined := gate.Candidate != (result.Build{}); len(gate.Changed) > 0 || examined && gate.Outcome == result.Failed {
		lines = append(lines, sentence(wording.Changed(gate)))
	}
	return lines
}

// causeNotes tells the causes of each of some comparisons, once for the metrics that share them.
func causeNotes(gate *result.Gate, comparisons []result.Comparison) []string {
	noted := slices.Clone(comparisons)
	for i, c := range noted {
		noted[i].Note = wording.Causes(gate.CausesOf(c))
	}
	return comparisonNotes(noted)
}

func gravestFirst(gate *result.Gate) []result.Comparison {
	return slices.SortedStableFunc(slices.Values(gate.Comparisons), result.GravestFirst)
}
