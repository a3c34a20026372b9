package html

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
)

// outputsDecide reports whether a gate's answer is about its output check.
func outputsDecide(s *subject) bool {
	v := s.Run.Gate
	return v != nil && v.Outputs != nil && v.Outcome != result.Passed && v.Outputs.Outcome == v.Outcome
}

func outputSection(subjects []*subject) section {
	sec := section{ID: "outputs", Title: "Outputs", Intro: "Both sides were given the same prompts, with sampling turned off. " +
		"The difference is the mean over the tokens that both sides scored, and the noise is that of the baseline against itself."}
	for _, s := range subjects {
		if s.Run.Gate == nil || s.Run.Gate.Outputs == nil {
			continue
		}
		check := s.Run.Gate.Outputs
		if slices.ContainsFunc(check.Conditions, func(c result.OutputComparison) bool { return c.Route != "" }) {
			sec.Intro = "Both sides were given the same inputs. The difference is a mean: over tokens for text, and over inputs for vectors and scores. " +
				"That of scores is a share of the range of the baseline's. The noise is that of the baseline against itself."
		}
		b := block{Heading: s.label, Notes: report.OutputLines(check)}
		if len(check.Conditions) > 0 {
			b.Table = newTable(report.OutputTable(check))
		}
		sec.Blocks = append(sec.Blocks, b)
	}
	return sec
}
