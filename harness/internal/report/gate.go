package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/report/chart"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

const changesIntro = "Each mark shows how much worse the candidate is than the baseline, and its line shows the interval of that change. " +
	"The shaded side is worse than the threshold allows."

// gateClaim words a gate's decision by the comparison or the output check that it rests on.
func (s *subject) gateClaim() statement {
	gate, outputs := s.Run.Gate, result.Unchecked
	if gate.Outputs != nil {
		outputs = gate.Outputs.Outcome
	}
	alike := len(slices.DeleteFunc(slices.Clone(gate.Comparisons), func(c result.Comparison) bool { return c.Outcome != gate.Outcome }))
	switch {
	case gate.Outcome == result.Passed:
		said := claim("the candidate shows no regression from the baseline in %s", plain.Count(alike, "comparison"))
		if outputs == result.Passed {
			said[0] += ", and its outputs agree"
		} else {
			said = append(said, "Its outputs were not compared")
		}
		if i := slices.IndexFunc(s.loads, func(l *result.Load) bool { return l.Use == result.Asserted && l.Required }); i >= 0 {
			said = append(said, "It also held the SLO "+s.at(s.loads[i]))
		} else if !slices.ContainsFunc(s.loads, func(l *result.Load) bool { return !l.Binding && !l.Saturates }) && s.loads != nil {
			said = append(said, "It also held the SLO")
		}
		if largest := wording.Largest(gate); largest != "" {
			said = append(said, "The largest proven change: "+cause(largest))
		}
		return said
	case gate.OwnProblem.Kind != "" && gate.OwnProblem.Effect() == gate.Outcome:
		return claim("%s", cause(wording.Candidate(gate)))
	case outputs == result.Failed && alike > 0:
		return claim("the candidate answers differently from the baseline, and is also worse in %s of speed", plain.Count(alike, "comparison"))
	case outputs == result.Failed:
		return claim("the candidate answers differently from the baseline")
	case outputs == result.Undecided && alike == 0:
		return claim("the gate cannot tell whether the candidate gives the same answers: %s", cause(gate.Outputs.Reason))
	}
	opening, decider := wording.Clause(result.Finding{Kind: result.GateUndecided}), gate.Decider()
	if gate.Outcome == result.Failed {
		opening = wording.Clause(result.Finding{Kind: result.GateFailed})
	}
	if decider == nil {
		return claim("%s: %s", opening, cause(gate.Reason))
	}
	said := claim("%s: %s", opening, cause(wording.Comparison(*decider)))
	if alike > 1 {
		verb := "failed"
		if gate.Outcome != result.Failed {
			verb = "are undecided"
		}
		said = append(said, fmt.Sprintf("In all, %d of %d comparisons %s", alike, len(gate.Comparisons), verb))
	}
	if advice := wording.Advice(gate); advice != "" {
		said = append(said, plain.Clip(advice, longestNote))
	}
	return said
}

// worstFirst orders outcomes: the failed, the undecided, the passed and the rest.
func worstFirst(a, b result.Outcome) int { return b.Severity() - a.Severity() }

// loud returns an outcome for a table, in which a failure must stand out.
func loud(outcome result.Outcome) string {
	if outcome == result.Failed {
		return "FAILED"
	}
	return string(outcome)
}

func (s *subject) changes() []doc.Block {
	gate := s.Run.Gate
	if gate == nil {
		return nil
	}
	blocks := Comparisons(gate, s.detail)
	if gate.Outcome == result.Passed && (s.Run.Suite != "" || s.detail >= Full) { // otherwise the answer is followed by it
		blocks = append(blocks, doc.Block{Notes: []string{"Gate: " + gate.Reason}})
	}
	return blocks
}

// Comparisons returns a block for each benchmark of a gate, the worst first.
func Comparisons(gate *result.Gate, detail Detail) (blocks []doc.Block) {
	var names []string
	of := map[string][]result.Comparison{}
	byOutcome := func(a, b result.Comparison) int { return worstFirst(a.Outcome, b.Outcome) }
	for _, c := range slices.SortedStableFunc(slices.Values(gate.Comparisons), byOutcome) {
		names = plain.AppendNew(names, c.Benchmark)
		of[c.Benchmark] = append(of[c.Benchmark], c)
	}
	confidence := plain.Number(plain.Round(100*cmp.Or(gate.Confidence, 1-gate.Alpha), 4)) + "% interval"
	header := []string{"metric", "base", "new", "change", confidence, "threshold", "corrected p", gate.Design.Sample() + "s", "outcome"}
	for _, name := range names {
		b := doc.Block{Heading: name, Table: plain.Table{Header: header}}
		for _, c := range of[name] {
			p := "-"
			if c.CorrectedP != nil {
				p = fmt.Sprintf("%.2g", *c.CorrectedP)
			}
			samples := fmt.Sprintf("%d+%d", cmp.Or(c.BaseStarts, c.BaseTrials), cmp.Or(c.NewStarts, c.NewTrials))
			b.Table.Add(c.Metric, c.Value(c.Base), c.Value(c.ShownNew()), c.Size(c.Change), interval(c), c.Allowed(), p, samples, loud(c.Outcome))
		}
		b.Notes = comparisonNotes(of[name])
		if detail >= Full {
			b.Notes = append(b.Notes, causeNotes(gate, of[name])...)
		}
		if detail == Graphic {
			blocks = append(blocks, doc.Block{Heading: name, Strips: chart.Changes(gate, of[name], changeNote), Notes: b.Notes})
			b = doc.Block{Heading: "The same as a table", Folded: true, Table: b.Table}
		}
		blocks = append(blocks, b)
	}
	return blocks
}

// comparisonNotes tells each note once, with the metrics that have it.
func comparisonNotes(comparisons []result.Comparison) (lines []string) {
	metrics := lo.GroupByMap(comparisons, func(c result.Comparison) (string, string) { return c.Note, c.Metric })
	for _, c := range comparisons {
		if c.Note != "" {
			lines = plain.AppendNew(lines, strings.Join(metrics[c.Note], ", ")+": "+c.Note)
		}
	}
	return lines
}

func interval(c result.Comparison) string {
	if c.Interval == nil {
		return "-"
	}
	if c.Unit == benchfile.PassRatio && !c.Relative {
		return fmt.Sprintf("%+.1f to %s", 100*c.Interval.Low, c.Size(c.Interval.High))
	}
	return c.Size(c.Interval.Low) + " to " + c.Size(c.Interval.High)
}

func changeNote(c result.Comparison) string {
	note := loud(c.Outcome) + ": " + c.Value(c.Base) + " to " + c.Value(c.ShownNew())
	if c.Interval != nil {
		note += "; interval " + interval(c)
	}
	return note + "; threshold " + c.Allowed()
}
