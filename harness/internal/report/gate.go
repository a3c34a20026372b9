package report

import (
	"fmt"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// GateTable has a row for each comparison, in their order.
func GateTable(v *result.Gate) plain.Table {
	table := plain.Table{Header: []string{
		"benchmark", "metric", "base", "new", "change", plain.Number(plain.Round(100*(1-v.Alpha), 4)) + "% interval", "threshold", "corrected p", "trials", "outcome",
	}}
	for _, c := range v.Comparisons {
		interval, p, outcome := "-", "-", string(c.Outcome)
		if c.Interval != nil {
			interval = c.Size(c.Interval.Low) + " to " + c.Size(c.Interval.High)
		}
		if c.CorrectedP != nil {
			p = fmt.Sprintf("%.2g", *c.CorrectedP)
		}
		if c.Outcome == result.Failed {
			outcome = "FAILED"
		}
		if c.Note != "" {
			outcome += " (" + c.Note + ")"
		}
		table.Add(c.Benchmark, c.Metric, c.Value(c.Base), c.Value(c.New), c.Size(c.Change), interval, c.Allowed(), p,
			fmt.Sprintf("%d+%d", c.BaseTrials, c.NewTrials), outcome)
	}
	return table
}

// GateText returns the table for a terminal, with the decision as its last line.
func GateText(v *result.Gate) string {
	return fmt.Sprintf("%s\n%s%s: %s\n", GateTable(v), uncompared(v, plain.Line), strings.ToUpper(string(v.Outcome)), plain.Line(v.Reason))
}

// GateMarkdown returns the decision and then the table.
func GateMarkdown(v *result.Gate) string {
	return fmt.Sprintf("**Regression gate %s:** %s\n\n%s%s", v.Outcome, plain.Markdown(v.Reason), uncompared(v, plain.Markdown), GateTable(v).Markdown())
}

func uncompared(v *result.Gate, escape func(string) string) string {
	if len(v.Uncompared) == 0 {
		return ""
	}
	return "Not in the baseline, so not compared: " + escape(strings.Join(v.Uncompared, ", ")) + "\n\n"
}
