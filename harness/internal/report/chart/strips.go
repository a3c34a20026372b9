package chart

import (
	"math"
	"slices"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

func newStrips(title string, x scale) *doc.Strips {
	return &doc.Strips{XTitle: title, X: x.ticks(x.at)}
}

func (s scale) span(class string, a, b float64) []doc.Span {
	return []doc.Span{{Class: class, From: s.at(min(a, b)), To: s.at(max(a, b))}}
}

// band returns one that is wide enough to be seen.
func (s scale) band(class string, from, to float64, title string) doc.Band {
	const narrowest = 0.4
	left := min(s.at(from), 100-narrowest)
	return doc.Band{Span: doc.Span{Class: class, From: left, To: max(s.at(to), left+narrowest)}, Title: title}
}

// A Bracket is a labelled row for what one config was shown to hold, in requests a second per GPU.
type Bracket struct {
	doc.Strip
	Held, Limit float64 // 0 if there is none
	GPUs        float64
	Probes      []result.Probe
}

var probeShapes = map[result.Outcome]string{result.Passed: "circle", result.Failed: "cross", result.Undecided: "diamond"}

// Brackets draws the rows on a scale that reaches at least so far, with the key to them.
func Brackets(rows []Bracket, highest float64) (*doc.Strips, []doc.KeyEntry) {
	key := []doc.KeyEntry{
		{Label: "bracket, up to the rate that did not hold", Class: "bracket", Line: true},
		{Label: "no higher rate was shown to be too much", Class: "pending", Shape: "onward"},
	}
	for _, b := range rows {
		highest = max(highest, b.Held, b.Limit)
		for _, p := range b.Probes {
			highest = max(highest, p.Rate/b.GPUs)
		}
	}
	x := linear(0, highest*1.05)
	strips := newStrips("Rate (requests/s per GPU)", x)
	for _, b := range rows {
		row := b.Strip
		row.Value, row.Spans = short(b.Held), x.span("bar", 0, b.Held)
		switch {
		case b.Held == 0 && b.Limit == 0:
			row.Value = "none"
		case b.Held == 0:
			row.Value = "< " + short(b.Limit)
		case b.Limit == 0:
			row.Value, row.Marks = "≥ "+row.Value, []doc.Mark{{X: x.at(b.Held), Shape: "onward"}}
		default:
			row.Spans = append(row.Spans, x.span("range", b.Held, max(b.Held, b.Limit))...)
		}
		for _, p := range b.Probes {
			if p.Rate > 0 {
				m := doc.Mark{X: x.at(p.Rate / b.GPUs), Shape: probeShapes[p.Verdict], Title: short(p.Rate) + "/s: " + p.Reason}
				row.Marks = append(row.Marks, m)
			}
		}
		strips.Rows = append(strips.Rows, row)
	}
	if slices.ContainsFunc(rows, func(b Bracket) bool { return b.Probes != nil }) {
		key = append(key,
			doc.KeyEntry{Label: "probe held", Class: "plain", Shape: probeShapes[result.Passed]},
			doc.KeyEntry{Label: "probe did not hold", Class: "plain", Shape: probeShapes[result.Failed]},
			doc.KeyEntry{Label: "probe undecided", Class: "plain", Shape: probeShapes[result.Undecided]})
	}
	return strips, key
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

// Changes draws some comparisons of a gate, on the scale of all of them. Each has its note.
func Changes(gate *result.Gate, own []result.Comparison, note func(result.Comparison) string) *doc.Strips {
	const widest = 8 // further out, the threshold could not be told from no change
	low, high := -1.0, 2.0
	for _, c := range gate.Comparisons {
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
	strips := newStrips("Worse by (multiples of the threshold)", x)
	shapes := map[result.Outcome]string{result.Passed: "circle", result.Failed: "cross", result.Undecided: "diamond"}
	signs := map[result.Outcome]string{result.Passed: "✓", result.Failed: "✗", result.Undecided: "?"}
	for _, c := range own {
		row := doc.Strip{Lead: signs[c.Outcome], Label: c.Metric, Class: string(c.Outcome), Value: c.Size(c.Change), Note: note(c)}
		if by := worseBy(c, c.Change); c.Unit != benchfile.Failures { // their number is judged, not its change
			row.Spans = slices.Concat(x.span("beyond", 1, x.high), x.span("origin", 0, 0))
			row.Marks = []doc.Mark{{X: x.at(by), Shape: shapes[c.Outcome]}}
			if c.Interval != nil {
				row.Spans = append(row.Spans, x.span("interval", worseBy(c, c.Interval.Low), worseBy(c, c.Interval.High))...)
			}
			if by < x.low || by > x.high {
				row.Note += "; off the scale"
			}
		}
		strips.Rows = append(strips.Rows, row)
	}
	return strips
}
