package html

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// These bound the page, however many runs and metrics there are.
const (
	mostTrendCharts = 96
	mostTrendMarks  = 90 // in a chart; beyond that, only changes and the last run have one
	mostVersions    = 40 // lines in a chart
)

// WriteTrend writes the report of a trend. With sources, it is their report with the trend as its first section.
func WriteTrend(w io.Writer, v *result.Trend, sources ...Source) error {
	own, sec := trendCard(v), trendSection(v)
	if len(sources) == 0 {
		doc := document{Title: own.Word + ": " + own.Title, Verdicts: []card{own}, Sections: []section{sec}}
		if doubts := listBlocks("", v.Notes); doubts != nil {
			doc.Sections = append(doc.Sections, section{ID: "doubts", Title: "Doubts", Blocks: doubts})
		}
		if v.Simulated {
			doc.Simulated = "Some or all of these figures come from a simulator. Those say nothing about a real server."
		}
		return doc.render(w)
	}
	doc, err := compose(sources)
	if err != nil {
		return err
	}
	// Overlaid runs need not be meant as a series, so the trend's verdict stays out of theirs.
	if v.Outcome == result.Failed {
		doc.Tally += " Taken as a series, they got worse over time."
	}
	sec.Blocks = slices.Insert(sec.Blocks, 0, block{Heading: "Trend " + string(v.Outcome) + ": " + v.Reason, List: clip(v.Notes, mostRows)})
	doc.Sections = slices.Insert(doc.Sections, 0, sec)
	return doc.render(w)
}

func trendCard(v *result.Trend) card {
	c := newCard(string(v.Outcome), strings.ToUpper(string(v.Outcome))+": "+strings.TrimSuffix(v.Reason, ".")+".")
	c.Title = "slobench trend of " + plain.Count(len(v.Runs), "run")
	c.add("Terms", gloss(v.Reason)...)
	if first, last := v.Runs[0].Date, v.Runs[len(v.Runs)-1].Date; !first.IsZero() && !last.IsZero() {
		c.When = first.Format("2 Jan 2006") + " to " + last.Format("2 Jan 2006")
	}
	return c
}

func trendSection(v *result.Trend) section {
	sec := section{ID: "trend", Title: "Over time", Intro: "Each chart follows one metric, with a point for each run, oldest first. The upright axes need not start at 0."}
	if changes := newTable(report.TrendChanges(v)); changes != nil {
		sec.Blocks = append(sec.Blocks, block{Heading: "Changes", Table: changes, Folded: len(changes.Rows) > openRows})
	}
	axis := newRunAxis(v.Runs)
	key := []keyEntry{
		{Label: "run", Class: "s0", Shape: "dot"}, {Label: "level", Class: "plain", Line: true},
		{Label: "step for the worse", Class: "failed", Shape: "diamond"}, {Label: "step for the better", Class: "s2", Shape: "diamond"},
		{Label: "outlier", Class: "s1", Shape: "circle", Hollow: true},
	}
	// What did not pass comes first, so that the bound never hides it.
	series := slices.SortedStableFunc(slices.Values(v.Series), func(a, b result.TrendSeries) int { return worstFirst(a.Outcome, b.Outcome) })
	var names []string
	for _, s := range series {
		names = plain.AppendNew(names, s.Benchmark)
	}
	drawn := 0
	for _, name := range names {
		b := block{Heading: name, Key: key}
		for _, s := range series {
			if s.Benchmark == name && drawn < mostTrendCharts {
				b.Charts, drawn = append(b.Charts, axis.chart(s)), drawn+1
			}
		}
		if b.Charts != nil {
			sec.Blocks = append(sec.Blocks, b)
		}
	}
	if drawn < len(v.Series) {
		sec.Blocks = append(sec.Blocks, block{Notes: []string{fmt.Sprintf("Only %d of %d metrics are drawn.", drawn, len(v.Series))}})
	}
	if len(axis.versions) > mostVersions {
		sec.Intro += " There are too many versions to mark each, so a chart marks those at which its metric changed."
	} else if axis.versions != nil {
		sec.Intro += " A dotted line marks the first run of a version."
	}
	runs := plain.Table{Header: []string{"run", "date", "version"}}
	for _, r := range v.Runs {
		date := ""
		if !r.Date.IsZero() {
			date = r.Date.Format("2006-01-02 15:04 UTC")
		}
		runs.Add(r.Name, date, r.Version)
	}
	sec.Blocks = append(sec.Blocks, block{Heading: "All metrics", Folded: true, Table: newTable(report.TrendTable(v))}, block{Heading: "All runs", Folded: true, Table: newTable(runs)})
	return sec
}

// A runAxis spaces the runs evenly, so that those of one day do not hide each other.
type runAxis struct {
	scale
	runs     []result.TrendRun
	marks    []tick
	title    string
	versions []int // the first run of each
}

func newRunAxis(runs []result.TrendRun) runAxis {
	const ticks = 4
	a := runAxis{scale: scale{low: -0.5, high: float64(len(runs)) - 0.5}, runs: runs, title: "Run"}
	days, layout := runs[len(runs)-1].Date.Sub(runs[0].Date).Hours()/24, "2 Jan"
	if days > 365 {
		layout = "Jan 2006"
	}
	dated := days >= 1 && !runs[0].Date.IsZero()
	if dated {
		a.title = "Date of the run"
	}
	version := ""
	for i, r := range runs {
		if label := fmt.Sprint(i + 1); i%((len(runs)+ticks-1)/ticks) == 0 && (!dated || !r.Date.IsZero()) {
			if dated {
				label = r.Date.Format(layout)
			}
			a.marks = append(a.marks, tick{a.at(float64(i)), label})
		}
		if r.Version != "" && r.Version != version {
			version, a.versions = r.Version, append(a.versions, i)
		}
	}
	return a
}

func (a runAxis) chart(s result.TrendSeries) chart {
	unit, factor := chartUnit(s)
	var values []float64
	for _, p := range s.Points {
		values = append(values, factor*p.Value, factor*p.Level)
	}
	allowed := s.Threshold
	if s.Relative {
		allowed *= math.Abs(s.Base)
	}
	if s.HigherIsBetter {
		allowed = -allowed
	}
	if s.Unit != benchfile.Failures { // their number is judged, not its change
		allowed += s.Base
	}
	y := spanning(append(values, factor*allowed))
	c := chart{YTitle: fmt.Sprintf("%s%s: %s", s.Metric, unit, s.Outcome), XTitle: a.title, X: a.marks, Y: y.ticks(y.fromTop), Events: a.events(s)}
	c.Alt = s.Sentence() + ". " + report.TrendOutcome(s)
	c.Limits = []limit{{y.fromTop(factor * allowed), 1, "threshold " + s.Allowed()}}

	runs, level := trace{Class: "s0", Width: 0.8}, trace{Class: "plain"}
	var changes []trace
	for i, p := range s.Points {
		m := mark{X: a.at(float64(p.Run)), Y: y.fromTop(factor * p.Value), Shape: "dot", Title: a.runs[p.Run].Label() + ": " + s.Value(p.Value)}
		runs.line(m.X, m.Y)
		if len(s.Points) <= mostTrendMarks || i == len(s.Points)-1 {
			runs.Marks = append(runs.Marks, m)
		}
		for _, change := range s.Changes {
			if change.Run != p.Run || change.Kind == result.DriftChange {
				continue
			}
			t := trace{Class: "s1"}
			m.Shape, m.Hollow, m.Title = "circle", true, a.runs[p.Run].Label()+": "+string(change.Kind)+" of "+s.Words(change)
			if change.Kind == result.StepChange {
				level.line(m.X, y.fromTop(factor*change.From))
				m.Shape, m.Hollow, t.Class = "diamond", false, "s2"
				if change.Worse {
					t.Class = "failed"
				}
			}
			t.line(m.X, m.Y)
			t.Marks = []mark{m}
			changes, c.Alt = append(changes, t), c.Alt+". "+m.Title
		}
		level.line(m.X, y.fromTop(factor*p.Level))
	}
	c.Traces = append([]trace{level, runs}, changes...)
	return c
}

// events marks the versions. Where names would collide, those at which the metric changed get theirs first.
func (a runAxis) events(s result.TrendSeries) (events []event) {
	const longest, letter = 18, 2.1 // characters, and the percent of a narrow chart that each takes
	var changed []int
	for _, c := range s.Changes {
		if c.Kind == result.StepChange && slices.Contains(a.versions, c.Run) {
			changed = append(changed, c.Run)
		}
	}
	if len(a.versions) <= mostVersions {
		changed = plain.AppendNew(changed, a.versions...)
	}
	var rows [2][]span // of the labels so far
	for _, run := range changed {
		e, name := event{At: a.at(float64(run)), Title: a.runs[run].Label()}, []rune(a.runs[run].Version)
		if len(name) > longest { // versions differ at their ends
			name = append([]rune("…"), name[len(name)-longest+1:]...)
		}
		width := position(letter * float64(len(name)+1))
		label := span{From: e.At, To: e.At + width}
		e.Leftward = label.To > 100+2*letter
		if e.Leftward {
			label, name = span{From: e.At - width - 2*letter, To: e.At}, append(name, ' ', '→')
		}
		for row, taken := range rows {
			if !slices.ContainsFunc(taken, func(other span) bool { return other.From < label.To && label.From < other.To }) {
				e.Label, e.Rise, rows[row] = string(name), 7+12*row, append(taken, label)
				break
			}
		}
		events = append(events, e)
	}
	return events
}

// chartUnit returns the unit of a chart's axis for its title, and the factor that converts to it.
func chartUnit(s result.TrendSeries) (unit string, factor float64) {
	switch {
	case s.Unit == benchfile.PassRatio:
		return " (%)", 100
	case strings.HasSuffix(s.Unit, "-sec") || s.Unit == "sec/op":
		factor = 1
		for _, unit = range []string{" (s)", " (ms)", " (µs)"} {
			if math.Abs(s.New)*factor >= 1 {
				return unit, factor
			}
			factor *= 1000
		}
		return " (ns)", factor
	case s.Unit != s.Metric:
		return " (" + s.Unit + ")", 1
	}
	return "", 1
}

// spanning returns a scale that is close around some values, but wide enough for its ticks to differ in three digits.
func spanning(values []float64) scale {
	low, high := slices.Min(values), slices.Max(values)
	margin := max(0, 0.06*math.Abs(high)-(high-low))
	if low > margin {
		return linear(low-margin, high)
	}
	return linear(min(0, low), high)
}
