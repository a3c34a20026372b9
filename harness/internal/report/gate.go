package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// GateTable has a row for each comparison, in their order.
func GateTable(v *result.Gate) plain.Table {
	table := plain.Table{Header: []string{
		"benchmark", "metric", "base", "new", "change", plain.Number(plain.Round(100*cmp.Or(v.Confidence, 1-v.Alpha), 4)) + "% interval",
		"threshold", "corrected p", v.Design.Sample() + "s", "outcome",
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
		table.Add(c.Benchmark, c.Metric, c.Value(c.Base), c.Value(c.ShownNew()), c.Size(c.Change), interval, c.Allowed(), p,
			fmt.Sprintf("%d+%d", cmp.Or(c.BaseStarts, c.BaseTrials), cmp.Or(c.NewStarts, c.NewTrials)), outcome)
	}
	return table
}

// GateText returns the answer and its evidence for a terminal. The last line has the whole decision, for scripts.
func GateText(v *result.Gate) string {
	blocks := slices.Concat([]block{{lines: []string{gateAnswer(v).text(v.Outcome, false)}}, {table: GateTable(v)}}, outputBlocks(v.Outputs))
	return screen(append(blocks, block{lines: GateRemarks(v)}, block{lines: packed(Terms(GateTable(v)))})...) +
		"\n" + strings.ToUpper(string(v.Outcome)) + ": " + plain.Line(v.Reason) + "\n"
}

// GateMarkdown returns the decision and then the table.
func GateMarkdown(v *result.Gate) string {
	return fmt.Sprintf("**Regression gate %s:** %s\n\n%s%s", v.Outcome, plain.Markdown(v.Reason), gateRemarks(v), GateTable(v).Markdown()) + OutputMarkdown(v.Outputs)
}

// GateRemarks returns what stands beside a gate's verdict: what it left out, and how else the sides differ. v may be nil.
func GateRemarks(v *result.Gate) (lines []string) {
	if v == nil {
		return nil
	}
	if len(v.Uncompared) > 0 {
		lines = append(lines, "Not in the baseline, so not compared: "+strings.Join(v.Uncompared, ", "))
	}
	for _, caveat := range v.Caveats {
		lines = append(lines, "Note: "+caveat)
	}
	return lines
}

func gateRemarks(v *result.Gate) (text string) {
	for _, line := range GateRemarks(v) {
		text += plain.Markdown(line) + "\n\n"
	}
	return text
}
