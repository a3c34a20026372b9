package report

import (
	"fmt"
	"slices"
	"strconv"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

const outputsIntro = "Both sides were given the same inputs, with sampling turned off. The difference is a mean: over the tokens that " +
	"both sides scored for text, and over inputs for vectors and scores. That of scores is a share of the range of the baseline's. " +
	"The noise is that of the baseline against itself."

// outputsDecide reports whether a gate's answer is about its output check.
func (s *subject) outputsDecide() bool {
	gate := s.Run.Gate
	return gate != nil && gate.Outputs != nil && gate.Outcome != result.Passed && gate.Outputs.Outcome == gate.Outcome
}

func (s *subject) outputs() []doc.Block {
	if s.Run.Gate == nil || s.Run.Gate.Outputs == nil {
		return nil
	}
	return []doc.Block{Outputs(s.Run.Gate.Outputs)}
}

// Outputs has a row for each condition of an output check, and then its verdict, its notes and an example of each failure.
func Outputs(check *result.OutputCheck) doc.Block {
	lines := []string{"Output check " + string(check.Outcome) + ": " + check.Reason}
	for _, note := range check.Notes {
		lines = append(lines, "Output check: "+note)
	}
	var last result.Parting
	for _, c := range check.Conditions {
		if c.Note != "" {
			lines = append(lines, c.Label()+": "+c.Note)
		}
		if c.Example != nil && *c.Example != last {
			last = *c.Example
			lines = append(lines, example(last, c.Route)...)
		}
	}
	return doc.Block{Table: outputTable(check), Notes: lines}
}

// example quotes two replies, to show the spaces and line breaks in which they may differ.
func example(p result.Parting, route string) []string {
	lines := []string{fmt.Sprintf("  inputs:        %q", p.Prompt)}
	if route == "" {
		lines = []string{
			fmt.Sprintf("  prompt:        %q", p.Prompt), fmt.Sprintf("  both begin:    %q", p.Common),
			fmt.Sprintf("  baseline then: %q", p.Base), fmt.Sprintf("  new then:      %q", p.New),
		}
	} else if p.Base != "" {
		lines = append(lines, "  baseline:      "+p.Base, "  new:           "+p.New)
	}
	if p.Error != "" {
		lines = append(lines, "  and failed:    "+p.Error)
	}
	return lines
}

var differenceNames = map[string]string{"": "log-prob difference", result.Embeddings: "cosine distance", result.Rerank: "score difference"}

func outputTable(check *result.OutputCheck) plain.Table {
	const replies, top, difference = 1, 3, 4 // columns
	table := plain.Table{Header: []string{"outputs", "replies", "identical", "outside top 5", "difference", "noise", "limit", "outcome"}}
	var routes []string
	for _, c := range check.Conditions {
		routes = plain.AppendNew(routes, c.Route)
		scores := []string{"-", "-", "-", "-"}
		if c.Route != "" {
			scores = []string{"-", result.OutputFigure(c.Difference), result.OutputFigure(c.Noise), result.OutputFigure(c.Limit)}
		} else if !c.Weak {
			scores = []string{strconv.Itoa(c.OutsideTop), nats(c.Difference), nats(c.Noise), nats(c.Limit)}
		}
		table.Add(c.Label(), strconv.Itoa(c.Compared), strconv.Itoa(c.Identical), scores[0], scores[1], scores[2], scores[3], loud(c.Outcome))
	}
	if len(routes) == 1 {
		table.Header[difference] = differenceNames[routes[0]]
	}
	if !slices.Contains(routes, "") {
		table.Header[replies] = "inputs"
		table = withoutColumn(table, top)
	}
	return table
}

func nats(x float64) string { return plain.Number(plain.Round(x, 2)) }
