package html

import (
	"fmt"
	"slices"
	"strings"
)

// A chart has two axes.
type chart struct {
	XTitle, YTitle string
	Alt            string // the same in words
	Low            bool   // half as tall
	X, Y           []tick
	Limits         []limit
	Events         []event
	Traces         []trace
}

// An event is an upright line across a chart, with a label above it if there is room.
type event struct {
	At           position
	Label, Title string
	Rise         int  // of the label above the chart, in pixels
	Leftward     bool // the label ends at the line, for want of room to its right
}

// A limit is a labelled line across a chart.
type limit struct {
	At, LabelAt position
	Label       string
}

// Drop returns how far the label is below its line, in pixels. At the top of a chart there is no room above it.
func (l limit) Drop() int {
	if l.At < 8 {
		return 13
	}
	return -4
}

// addLimit draws a limit, with its label as far left as covers no other label and, if it can, no mark.
func (c *chart) addLimit(at position, label string) {
	const width, height = 25, 8 // of a label, in percent of a narrow chart
	var places []position
	for x := position(1); x <= 101-width; x += 5 {
		if !slices.ContainsFunc(c.Limits, func(l limit) bool {
			return max(l.At-at, at-l.At) < height && max(l.LabelAt-x, x-l.LabelAt) < width
		}) {
			places = append(places, x)
		}
	}
	free := slices.IndexFunc(places, func(x position) bool {
		return !slices.ContainsFunc(c.Traces, func(t trace) bool {
			return slices.ContainsFunc(t.Marks, func(m mark) bool { return m.X > x-3 && m.X < x+width && m.Y > at-height && m.Y < at+1 })
		})
	})
	c.Limits = append(c.Limits, limit{at, append(places, 1)[max(0, free)], label})
}

// A trace is a path and some marks in one style.
type trace struct {
	Class string
	Path  string  // in positions
	Width float64 // in pixels; 0 leaves it to the style sheet
	Marks []mark
}

// line extends the path to a place, or starts it there.
func (t *trace) line(x, y position) {
	command := "L"
	if t.Path == "" {
		command = "M"
	}
	t.Path += fmt.Sprintf("%s%v %v", command, x, y)
}

// A mark is one of the shapes that the page defines.
type mark struct {
	X, Y   position
	Shape  string
	Hollow bool
	Title  string // shown on hovering
}

// A keyEntry explains the traces of a class.
type keyEntry struct {
	Label  string
	Class  string
	Line   bool
	Shape  string
	Hollow bool
}

// strips are labelled rows that share one horizontal axis. Their text holds every figure that they draw.
type strips struct {
	XTitle string
	X      []tick
	Rows   []strip
}

type strip struct {
	Lead, Label string
	Value, Note string
	Class       string
	Spans       []span
	Marks       []mark // Y is unused
}

// A span is a bar, an interval or a shaded range.
type span struct {
	Class    string
	From, To position
}

// Width returns the span's share of the axis.
func (s span) Width() position { return s.To - s.From }

// Height returns the span's share of its row.
func (s span) Height() position {
	switch s.Class {
	case "beyond":
		return 100
	case "interval":
		return 10
	}
	return 50
}

// Top centres the span in its row.
func (s span) Top() position { return (100 - s.Height()) / 2 }

// describe joins what the marks of some traces say.
func describe(title string, traces []trace) string {
	parts := []string{title}
	for _, t := range traces {
		for _, m := range t.Marks {
			parts = append(parts, m.Title)
		}
	}
	return strings.Join(parts, ". ")
}
