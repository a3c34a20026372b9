package html

import (
	"cmp"
	"math"
	"slices"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

func gateSection(subjects []*subject) section {
	sec := section{ID: "gate", Title: "Changes", Intro: "Each mark shows how much worse the candidate is than the baseline, and its line shows the interval of that change. " +
		"The shaded side is worse than the threshold allows."}
	for _, s := range subjects {
		if !compared(s) {
			continue
		}
		v := s.Run.Gate
		blocks := changeBlocks(s, v)
		blocks[len(blocks)-1].Notes = []string{"Gate: " + v.Reason}
		sec.Blocks = slices.Concat(sec.Blocks, blocks, []block{{Heading: s.titled("The comparisons as a table"), Folded: true, Table: newTable(report.GateTable(v))}})
	}
	return sec
}

// compared reports whether a subject is a gate that has comparisons to show.
func compared(s *subject) bool { return s.Run.Gate != nil && len(s.Run.Gate.Comparisons) > 0 }

// worstFirst orders outcomes: the failed, the undecided, and the rest.
func worstFirst(a, b result.Outcome) int {
	order := []result.Outcome{result.Undecided, result.Failed}
	return slices.Index(order, b) - slices.Index(order, a)
}

// worseBy returns a change in thresholds, positive for the worse.
func worseBy(c result.Comparison, change float64) float64 {
	if change == 0 { // even against a threshold of 0
		return 0
	}
	if c.HigherIsBetter {
		change = -change
	}
	return change / c.Threshold
}

// changeBlocks returns a block for each benchmark, all on one scale and the worst first.
func changeBlocks(s *subject, v *result.Gate) (blocks []block) {
	const widest = 8 // further out, the threshold could not be told from no change
	low, high := -1.0, 2.0
	for _, c := range v.Comparisons {
		changes := []float64{c.Change}
		if c.Interval != nil {
			changes = append(changes, c.Interval.Low, c.Interval.High)
		}
		for _, change := range changes {
			if c.Unit != benchfile.Failures {
				low, high = max(-widest, min(low, worseBy(c, change))), min(widest, max(high, worseBy(c, change)))
			}
		}
	}
	x := linear(math.Floor(low), math.Ceil(high))
	cells, order := report.GateTable(v).Rows, make([]int, len(v.Comparisons))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(i, j int) int {
		a, b := v.Comparisons[i], v.Comparisons[j]
		if a.Outcome == result.Undecided && b.Outcome == a.Outcome {
			return cmp.Compare(worseBy(b, b.Change), worseBy(a, a.Change))
		}
		return worstFirst(a.Outcome, b.Outcome)
	})
	of := map[string]*strips{}
	for _, i := range order {
		c := v.Comparisons[i]
		if of[c.Benchmark] == nil {
			of[c.Benchmark] = &strips{XTitle: "Worse by (multiples of the threshold)", X: x.ticks(x.at)}
			blocks = append(blocks, block{Heading: s.titled(c.Benchmark), Strips: of[c.Benchmark]})
		}
		of[c.Benchmark].Rows = append(of[c.Benchmark].Rows, changeStrip(c, cells[i], x))
	}
	return blocks
}

// changeStrip takes its words from the comparison's row in [report.GateTable].
func changeStrip(c result.Comparison, cells []string, x scale) strip {
	base, next, change, interval, threshold, outcome := cells[2], cells[3], cells[4], cells[5], cells[6], cells[len(cells)-1]
	row := strip{Label: c.Metric, Class: string(c.Outcome), Value: change, Note: outcome + ": " + base + " to " + next}
	if c.Interval != nil {
		row.Note += "; interval " + interval
	}
	row.Note += "; threshold " + threshold
	shape := map[result.Outcome]string{result.Passed: "circle", result.Failed: "cross", result.Undecided: "diamond"}[c.Outcome]
	row.Lead = map[result.Outcome]string{result.Passed: "✓", result.Failed: "✗", result.Undecided: "?"}[c.Outcome]
	if c.Unit == benchfile.Failures { // their number is judged, not its change
		return row
	}
	row.Spans = []span{{"beyond", x.at(1), 100}, {"origin", x.at(0), x.at(0)}}
	if c.Interval != nil {
		a, b := x.at(worseBy(c, c.Interval.Low)), x.at(worseBy(c, c.Interval.High))
		row.Spans = append(row.Spans, span{"interval", min(a, b), max(a, b)})
	}
	by := worseBy(c, c.Change)
	if by < x.low || by > x.high {
		row.Note += "; off the scale"
	}
	row.Marks = []mark{{X: x.at(by), Shape: shape}}
	return row
}
