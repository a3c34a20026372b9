package html

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
)

func outputSection(subjects []*subject) section {
	sec := section{ID: "outputs", Title: "Outputs", Intro: "Greedy replies against the baseline's. " +
		"The difference is the mean over the tokens that both sides scored, and the noise is that of the baseline against itself."}
	for _, s := range subjects {
		if s.Run.Gate == nil || s.Run.Gate.Outputs == nil {
			continue
		}
		check := s.Run.Gate.Outputs
		if slices.ContainsFunc(check.Conditions, func(c result.OutputComparison) bool { return c.Pooled != "" }) {
			sec.Intro = "Answers against the baseline's. The difference is a mean: over tokens for text, and over inputs for vectors and scores. " +
				"That of scores is a share of the range of the baseline's. The noise is that of the baseline against itself."
		}
		b := block{Heading: s.titled("Replies"), Notes: report.OutputLines(check)}
		if len(check.Conditions) > 0 {
			b.Table = newTable(report.OutputTable(check))
		}
		sec.Blocks = append(sec.Blocks, b)
	}
	return sec
}
