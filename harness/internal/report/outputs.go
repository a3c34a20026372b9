package report

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// OutputTable has a row for each condition under which outputs were compared.
func OutputTable(check *result.OutputCheck) plain.Table {
	var differences []string
	for _, c := range check.Conditions {
		differences = plain.AppendNew(differences, map[string]string{"": "log-prob difference", result.Embeddings: "cosine distance", result.Rerank: "score difference"}[c.Route])
	}
	difference := "difference"
	if len(differences) == 1 {
		difference = differences[0]
	}
	table := plain.Table{Header: []string{"outputs", "replies", "identical", "outside top 5", difference, "noise", "limit", "outcome"}}
	for _, c := range check.Conditions {
		scores := []string{"-", "-", "-", "-"}
		if c.Route != "" {
			scores = []string{"-", result.OutputFigure(c.Difference), result.OutputFigure(c.Noise), result.OutputFigure(c.Limit)}
		} else if !c.Weak {
			scores = []string{strconv.Itoa(c.OutsideTop), nats(c.Difference), nats(c.Noise), nats(c.Limit)}
		}
		outcome := string(c.Outcome)
		if c.Outcome == result.Failed {
			outcome = "FAILED"
		}
		table.Add(c.Label(), strconv.Itoa(c.Compared), strconv.Itoa(c.Identical), scores[0], scores[1], scores[2], scores[3], outcome)
	}
	if !slices.ContainsFunc(check.Conditions, func(c result.OutputComparison) bool { return c.Route == "" }) {
		const replies, top = 1, 3 // columns
		table.Header[replies] = "inputs"
		table.Header = slices.Delete(table.Header, top, top+1)
		for i, row := range table.Rows {
			table.Rows[i] = slices.Delete(row, top, top+1)
		}
	}
	return table
}

// unchecked returns a line about a comparison whose verdict is on speed alone.
func unchecked(run *result.Run) []string {
	switch {
	case run.Gate == nil || run.Gate.Outputs == nil:
	case run.Gate.Outputs.Outcome == result.Unchecked:
		return []string{"Only speed was compared, so a server that answers wrongly could pass."}
	case slices.ContainsFunc(run.Gate.Outputs.Conditions, func(c result.OutputComparison) bool { return c.Weak && c.Compared > 0 }):
		return []string{"Outputs were compared without log-probabilities, so subtle damage could pass."}
	}
	return nil
}

func nats(x float64) string { return plain.Number(plain.Round(x, 2)) }

// OutputLines returns the check's verdict, its notes and an example of each failure. They hold outside text, and are not escaped.
func OutputLines(check *result.OutputCheck) []string {
	lines := []string{"Output check " + string(check.Outcome) + ": " + check.Reason}
	for _, note := range check.Notes {
		lines = append(lines, "Output check: "+note)
	}
	var last result.Parting
	for _, c := range check.Conditions {
		if c.Note != "" {
			lines = append(lines, fmt.Sprintf("%s: %s", c.Label(), c.Note))
		}
		if p := c.Example; p != nil && *p != last {
			last = *p
			if c.Route == "" { // quotes show the spaces and line breaks in which replies may differ
				lines = append(lines, fmt.Sprintf("  prompt:        %q", p.Prompt), fmt.Sprintf("  both begin:    %q", p.Common),
					fmt.Sprintf("  baseline then: %q", p.Base), fmt.Sprintf("  new then:      %q", p.New))
			} else if lines = append(lines, fmt.Sprintf("  inputs:        %q", p.Prompt)); p.Base != "" {
				lines = append(lines, "  baseline:      "+p.Base, "  new:           "+p.New)
			}
			if p.Error != "" {
				lines = append(lines, "  and failed:    "+p.Error)
			}
		}
	}
	return lines
}

// outputBlocks returns the table and the lines of a check, which may be nil.
func outputBlocks(check *result.OutputCheck) []block {
	if check == nil {
		return nil
	}
	return []block{{table: OutputTable(check), lines: OutputLines(check)}}
}

// OutputText returns the check for a terminal, or nothing if there is none.
func OutputText(check *result.OutputCheck) string { return screen(outputBlocks(check)...) }

// OutputMarkdown returns the check with a blank line before it, or nothing if there is none.
func OutputMarkdown(check *result.OutputCheck) (text string) {
	for _, b := range outputBlocks(check) {
		text += b.markdown()
	}
	return text
}
