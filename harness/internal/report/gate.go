package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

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

// comparisonBlocks is [GateTable] for a screen. If that is too wide, each benchmark gets a table of its own, with the notes below it.
func comparisonBlocks(v *result.Gate) (blocks []block) {
	whole := GateTable(v)
	if !slices.ContainsFunc(strings.Split(whole.String(), "\n"), func(line string) bool { return utf8.RuneCountInString(line) > plain.Width }) {
		return []block{{table: whole}}
	}
	for i, c := range v.Comparisons {
		if i == 0 || c.Benchmark != v.Comparisons[i-1].Benchmark {
			blocks = append(blocks, block{caption: c.Benchmark + ":", table: plain.Table{Header: whole.Header[1:]}})
		}
		b, row := &blocks[len(blocks)-1], whole.Rows[i][1:]
		for j, cell := range row {
			row[j] = strings.TrimSuffix(strings.Replace(cell, " points to ", " to ", 1), " ("+c.Note+")")
		}
		b.table.Add(row...)
		if c.Note != "" {
			b.lines = append(b.lines, c.Metric+": "+c.Note)
		}
	}
	return blocks
}

// GateText returns the answer and its evidence for a terminal. The last line has the whole decision, for scripts.
func GateText(v *result.Gate) string {
	blocks := slices.Concat([]block{{lines: []string{gateAnswer(v).text(v.Outcome, false)}}}, comparisonBlocks(v), outputBlocks(v.Outputs))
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
