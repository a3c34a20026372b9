package html

import "github.com/slobench/slobench/harness/internal/report"

func outputSection(subjects []*subject) section {
	sec := section{ID: "outputs", Title: "Outputs", Intro: "Greedy replies against the baseline's. " +
		"The difference is the mean over the tokens that both sides scored, and the noise is that of the baseline against itself."}
	for _, s := range subjects {
		if s.Run.Gate == nil || s.Run.Gate.Outputs == nil {
			continue
		}
		check := s.Run.Gate.Outputs
		b := block{Heading: s.titled("Replies"), Notes: report.OutputLines(check)}
		if len(check.Conditions) > 0 {
			b.Table = newTable(report.OutputTable(check))
		}
		sec.Blocks = append(sec.Blocks, b)
	}
	return sec
}
