package chart

import (
	"fmt"
	"math"
	"slices"
	"strings"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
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

var trendKey = []doc.KeyEntry{
	{Label: "run", Class: "s0", Shape: "dot"},
	{Label: "level", Class: "plain", Line: true},
	{Label: "step for the worse", Class: "failed", Shape: "diamond"},
	{Label: "step for the better", Class: "s2", Shape: "diamond"},
	{Label: "outlier", Class: "s1", Shape: "circle", Hollow: true},
}

// Trend draws the first so many series over their runs, with a block for each benchmark, and says how to read them.
func Trend(runs []result.TrendRun, series []result.TrendSeries) (blocks []doc.Block, intro string) {
	axis := newRunAxis(runs)
	for _, s := range series[:min(len(series), mostTrendCharts)] {
		i := slices.IndexFunc(blocks, func(b doc.Block) bool { return b.Heading == s.Benchmark })
		if i < 0 {
			i = len(blocks)
			blocks = append(blocks, doc.Block{Heading: s.Benchmark, Key: trendKey})
		}
		blocks[i].Charts = append(blocks[i].Charts, axis.chart(s))
	}
	intro = "Each chart follows one metric, with a point for each run, oldest first. The upright axes need not start at 0."
	if len(axis.versions) > mostVersions {
		intro += " There are too many versions to mark each, so a chart marks those at which its metric changed."
	} else if axis.versions != nil {
		intro += " A dotted line marks the first run of a version."
	}
	if len(series) > mostTrendCharts {
		intro += fmt.Sprintf(" Only %d of %d metrics are drawn.", mostTrendCharts, len(series))
	}
	return blocks, intro
}

// A runAxis spaces the runs evenly, so that those of one day do not hide each other.
type runAxis struct {
	scale
	runs     []result.TrendRun
	marks    []doc.Tick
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
			a.marks = append(a.marks, doc.Tick{At: a.at(float64(i)), Label: label})
		}
		if r.Version != "" && r.Version != version {
			version, a.versions = r.Version, append(a.versions, i)
		}
	}
	return a
}

func (a runAxis) chart(s result.TrendSeries) doc.Chart {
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
	c := doc.Chart{YTitle: fmt.Sprintf("%s%s: %s", s.Metric, unit, s.Outcome), XTitle: a.title, X: a.marks, Y: y.ticks(y.fromTop)}
	c.Alt, c.Events = wording.Comparison(s.Comparison), a.events(s)
	c.Limits = []doc.Limit{{At: y.fromTop(factor * allowed), LabelAt: 1, Label: "threshold " + s.Allowed()}}

	runs, level := doc.Trace{Class: "s0", Width: 0.8}, doc.Trace{Class: "plain"}
	var changes []doc.Trace
	for i, p := range s.Points {
		label := a.runs[p.Run].Label()
		m := doc.Mark{X: a.at(float64(p.Run)), Y: y.fromTop(factor * p.Value), Shape: "dot", Title: label + ": " + s.Value(p.Value)}
		runs.Line(m.X, m.Y)
		if len(s.Points) <= mostTrendMarks || i == len(s.Points)-1 {
			runs.Marks = append(runs.Marks, m)
		}
		for _, change := range s.Changes {
			if change.Run != p.Run || change.Kind == result.DriftChange {
				continue
			}
			t := doc.Trace{Class: "s1"}
			m.Shape, m.Hollow, m.Title = "circle", true, label+": "+string(change.Kind)+" of "+wording.Change(s, change)
			if change.Kind == result.StepChange {
				level.Line(m.X, y.fromTop(factor*change.From))
				m.Shape, m.Hollow, t.Class = "diamond", false, "s2"
				if change.Worse {
					t.Class = "failed"
				}
			}
			t.Add(m)
			changes = append(changes, t)
			c.Alt += ". " + m.Title
		}
		level.Line(m.X, y.fromTop(factor*p.Level))
	}
	c.Traces = append([]doc.Trace{level, runs}, changes...)
	return c
}

// events marks the versions. Where names would collide, those at which the metric changed get theirs first.
func (a runAxis) events(s result.TrendSeries) (events []doc.Event) {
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
	var rows [2][]doc.Span // of the labels so far
	for _, run := range changed {
		e, name := doc.Event{At: a.at(float64(run)), Title: a.runs[run].Label()}, []rune(a.runs[run].Version)
		if len(name) > longest { // versions differ at their ends
			name = append([]rune("…"), name[len(name)-longest+1:]...)
		}
		width := doc.Position(letter * float64(len(name)+1))
		label := doc.Span{From: e.At, To: e.At + width}
		e.Leftward = label.To > 100+2*letter
		if e.Leftward {
			label, name = doc.Span{From: e.At - width - 2*letter, To: e.At}, append(name, ' ', '→')
		}
		for row, taken := range rows {
			if !slices.ContainsFunc(taken, func(other doc.Span) bool { return other.From < label.To && label.From < other.To }) {
				e.Label, e.Rise = string(name), 7+12*row
				rows[row] = append(taken, label)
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
