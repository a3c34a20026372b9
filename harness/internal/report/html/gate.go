package html

import (
	"math"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

func gateSection(subjects []*subject) section {
	sec := section{ID: "gate", Title: "Changes", Intro: "Each metric against the baseline, in multiples of its own threshold. " +
		"Right is worse, and the shaded side is past the threshold. A line is the change's interval."}
	for _, s := range subjects {
		if s.Run.Gate == nil || len(s.Run.Gate.Comparisons) == 0 {
			continue
		}
		v := s.Run.Gate
		full := block{Heading: s.titled("All comparisons"), Folded: true, Table: newTable(report.GateTable(v))}
		sec.Blocks = append(append(sec.Blocks, changeBlocks(s, v)...), full)
		if remarks := report.GateRemarks(v); remarks != nil {
			sec.Blocks = append(sec.Blocks, block{Notes: remarks})
		}
	}
	return sec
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

// changeBlocks returns a block for each benchmark, all on one scale.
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
	for i, cells := range report.GateTable(v).Rows {
		c := v.Comparisons[i]
		if i == 0 || c.Benchmark != v.Comparisons[i-1].Benchmark {
			blocks = append(blocks, block{Heading: s.titled(c.Benchmark), Strips: &strips{XTitle: "Worse by (times the threshold)", X: x.ticks(x.at)}})
		}
		last := blocks[len(blocks)-1].Strips
		last.Rows = append(last.Rows, changeStrip(c, cells, x))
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
	shape := map[result.Status]string{result.Passed: "circle", result.Failed: "cross", result.Undecided: "diamond"}[c.Outcome]
	row.Lead = map[result.Status]string{result.Passed: "✓", result.Failed: "✗", result.Undecided: "?"}[c.Outcome]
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
