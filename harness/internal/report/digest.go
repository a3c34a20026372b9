package report

import (
	"strings"

	"github.com/samber/lo"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// These bounds keep a digest, with its title and its answer, within 25 lines of Markdown.
const (
	digestNotes = 7
	digestRows  = 6
	longestNote = 500 // characters
	longestName = 80
)

// digest returns the few notes and rows that matter to someone who reviews a change.
func (s *subject) digest(a doc.Answer) *doc.Block {
	var b doc.Block
	problems := s.Problems
	if gate := s.Run.Gate; gate != nil {
		b.Table, b.Notes = keyRows(gate)
		check := lo.FromPtr(gate.Outputs)
		if (check.Outcome == result.Failed || check.Outcome == result.Undecided) && !strings.Contains(a.Claim, check.Reason) {
			b.List = append(b.List, sentence("Output check "+string(check.Outcome)+": "+check.Reason))
		}
		problems = lo.Reject(problems, func(f result.Finding, _ int) bool {
			return f.Kind == result.GateFailed || f.Kind == result.GateUndecided
		})
		b.List = append(b.List, a.Causes...)
		for _, limit := range lo.Ternary(gate.Outcome == result.Undecided, gate.Limits, nil) {
			b.List = append(b.List, sentence(capital(wording.Clause(limit))))
		}
	}
	for _, f := range problems {
		if line, _, _ := strings.Cut(wording.Problem(s.Run, f, nil), "\n"); !strings.Contains(a.Claim, line) && f != s.Problems[0] {
			b.List = append(b.List, line)
		}
	}
	b.List = append(b.List, a.Caveats...)
	if room := digestNotes - 1; len(b.List) > digestNotes {
		b.List = append(b.List[:room], "The details have "+plain.Count(len(b.List)-room, "more note")+".")
	}
	b.List = plain.Each(b.List, func(note string) string { return plain.Clip(note, longestNote) })
	return &b
}

// keyRows has the comparisons that kept a gate from passing, the gravest first, and then the largest proven changes.
func keyRows(gate *result.Gate) (table plain.Table, notes []string) {
	rows, rest := lo.FilterReject(gravestFirst(gate), func(c result.Comparison, _ int) bool {
		return c.Outcome == gate.Outcome && c.Outcome != result.Passed
	})
	rows = append(rows, result.ProvenChanges(rest)...)
	table.Header = []string{"benchmark", "metric", "baseline", "candidate", "change", "threshold", "outcome"}
	for _, c := range rows[:min(len(rows), digestRows)] {
		table.Add(plain.Clip(c.Benchmark, longestName), plain.Clip(c.Metric, longestName),
			c.Value(c.Base), c.Value(c.ShownNew()), c.Size(c.Change), c.Allowed(), loud(c.Outcome))
	}
	if others := len(gate.Comparisons) - len(table.Rows); others > 0 && len(rows) > 0 {
		notes = []string{"The details have " + plain.Count(others, "more comparison") + "."}
	}
	return table, notes
}

// Refusal words why a command or a test has no result.
func Refusal(title, reason string) *doc.Document {
	const longest = 2000
	return &doc.Document{Answers: []doc.Answer{{Title: title, Outcome: "refused", Claim: sentence(plain.Clip(reason, longest))}}}
}
