package document

import (
	"fmt"
	"math"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Position is a percentage of a drawing's width or height.
type Position float64

func (p Position) String() string { return plain.Number(math.Round(float64(p)*100) / 100) }

// A Tick is a labelled place on an axis.
type Tick struct {
	At    Position
	Label string
}

// A Chart has two axes.
type Chart struct {
	XTitle, YTitle string
	Alt            string // the same in words
	Low            bool   // half as tall
	Key            []KeyEntry
	X, Y           []Tick
	Ruler, Bands   []Band // above the chart, and behind it
	Limits         []Limit
	Events         []Event
	Traces         []Trace
}

// A Band is a stretch of a chart's width, with as much of its label as it has room for.
type Band struct {
	Span
	Label, Title string
}

// An Event is an upright line across a chart, with a label above it if there is room.
type Event struct {
	At           Position
	Label, Title string
	Rise         int  // of the label above the chart, in pixels
	Leftward     bool // the label ends at the line, for want of room to its right
}

// A Limit is a labelled line across a chart.
type Limit struct {
	At, LabelAt Position
	Label       string
}

// A Trace is a path and some marks in one style.
type Trace struct {
	Class string
	Path  string  // in positions
	Width float64 // in pixels; 0 leaves it to the style sheet
	Marks []Mark
}

// Line extends the path to a place, or starts it there.
func (t *Trace) Line(x, y Position) {
	command := "L"
	if t.Path == "" {
		command = "M"
	}
	t.Path += fmt.Sprintf("%s%v %v", command, x, y)
}

// Add extends the path to a mark.
func (t *Trace) Add(m Mark) {
	t.Line(m.X, m.Y)
	t.Marks = append(t.Marks, m)
}

// A Mark is one of the shapes that the page defines.
type Mark struct {
	X, Y   Position
	Shape  string
	Hollow bool
	Title  string // shown on hovering
}

// A KeyEntry explains the traces of a class.
type KeyEntry struct {
	Label, Class, Shape string
	Line, Hollow        bool
}

// Strips are labelled rows that share one horizontal axis. Their text holds every figure that they draw.
type Strips struct {
	XTitle string
	X      []Tick
	Rows   []Strip
}

// A Strip is one row of [Strips].
type Strip struct {
	Lead, Label string
	Value, Note string
	Class       string
	Spans       []Span
	Marks       []Mark // Y is unused
}

// A Span is a bar, an interval or a shaded range.
type Span struct {
	Class    string
	From, To Position
}

// Width returns the span's share of the axis.
func (s Span) Width() Position { return s.To - s.From }

// A Grid has a row for each config and a column for each size of load.
type Grid struct {
	Axis    string
	Columns []string
	Rows    []GridRow
}

// A GridRow is one row of a [Grid].
type GridRow struct {
	Name  string
	Cells []Cell
}

// A Cell says its verdict three times: by its class's colour, by a sign, and in a word for screen readers and hovering.
type Cell struct{ Class, Sign, Text, Title string }
