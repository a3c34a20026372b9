package chart

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// shapes pair with the colours and dashes of the style sheet's classes s0 to s7.
var shapes = []string{"circle", "square", "triangle", "diamond", "down", "plus", "right", "star"}

// mostCurves bounds the configs that are drawn. The grid and the tables have the rest.
const mostCurves = 48

// A plot says what to draw of each load. A load is left out unless both of its figures are above 0.
type plot struct {
	xTitle, yTitle string
	place          func(*Series, *point) (x, y float64)
	words          func(x, y float64) string
	limits         []record.Millis
	x, y           scale
}

// each visits the loads of s that the plot can place.
func (p *plot) each(s *Series, do func(load *point, x, y float64)) {
	for _, load := range s.points {
		if !load.Decided() {
			continue
		}
		if x, y := p.place(s, load); x > 0 && y > 0 {
			do(load, x, y)
		}
	}
}

// values returns what the axes must cover, over all charts of the plot.
func (p *plot) values(all ...*Series) (xs, ys []float64) {
	for _, s := range all {
		p.each(s, func(_ *point, x, y float64) { xs, ys = append(xs, x), append(ys, y) })
	}
	return xs, ys
}

func (p *plot) chart(batch []*Series) doc.Chart {
	c := newChart(p.xTitle, p.yTitle, p.x, p.y)
	title := p.yTitle + " against " + p.xTitle
	for style, s := range batch {
		t := doc.Trace{Class: "curve s" + strconv.Itoa(style)}
		var last *point
		p.each(s, func(load *point, x, y float64) {
			if last != nil && last.axis != load.axis {
				c.Traces = append(c.Traces, t)
				t = doc.Trace{Class: t.Class}
			}
			last = load
			m := doc.Mark{X: p.x.at(x), Y: p.y.fromTop(y), Shape: shapes[style], Title: s.name + ", " + load.Name + ": " + p.words(x, y)}
			if !load.Holds() {
				m.Hollow, m.Title = true, m.Title+", did not hold"
			} else if load.rejected && load.axis != byConcurrency {
				m.Hollow, m.Title = true, m.Title+", not accepted by the search"
			}
			t.Add(m)
		})
		c.Traces = append(c.Traces, t)
	}
	for _, ms := range slices.Sorted(slices.Values(p.limits)) {
		addLimit(&c, p.y.fromTop(float64(ms)), "SLO "+ms.String())
		title += ". SLO " + ms.String()
	}
	c.Alt = describe(title, c.Traces)
	return c
}

func newChart(xTitle, yTitle string, x, y scale) doc.Chart {
	return doc.Chart{XTitle: x.title(xTitle), YTitle: y.title(yTitle), X: x.ticks(x.at), Y: y.ticks(y.fromTop)}
}

// addLimit draws a limit, with its label as far left as covers no other label and, if it can, no mark.
func addLimit(c *doc.Chart, at doc.Position, label string) {
	const width, height = 25, 8 // of a label, in percent of a narrow chart
	var places []doc.Position
	for x := doc.Position(1); x <= 101-width; x += 5 {
		if !slices.ContainsFunc(c.Limits, func(l doc.Limit) bool {
			return max(l.At-at, at-l.At) < height && max(l.LabelAt-x, x-l.LabelAt) < width
		}) {
			places = append(places, x)
		}
	}
	free := slices.IndexFunc(places, func(x doc.Position) bool {
		covered := func(m doc.Mark) bool { return m.X > x-3 && m.X < x+width && m.Y > at-height && m.Y < at+1 }
		return !slices.ContainsFunc(c.Traces, func(t doc.Trace) bool { return slices.ContainsFunc(t.Marks, covered) })
	})
	c.Limits = append(c.Limits, doc.Limit{At: at, LabelAt: append(places, 1)[max(0, free)], Label: label})
}

// describe joins what the marks of some traces say.
func describe(title string, traces []doc.Trace) string {
	parts := []string{title}
	for _, t := range traces {
		for _, m := range t.Marks {
			parts = append(parts, m.Title)
		}
	}
	return strings.Join(parts, ". ")
}

// drawAll returns the plots side by side, for as many configs at a time as have styles of their own.
func drawAll(all []*Series, plots ...*plot) (blocks []doc.Block) {
	if len(plots) == 0 {
		return nil
	}
	all = withoutTwins(all)
	drawn := all[:min(len(all), mostCurves)]
	hollow := doc.KeyEntry{Label: "hollow: did not hold the SLO", Class: "plain", Shape: "circle", Hollow: true}
	if anyPoint(all, func(p *point) bool { return len(p.SLO.Tiers) > 0 }) {
		hollow.Label += "'s first tier"
	}
	batches := (len(drawn) + len(shapes) - 1) / len(shapes)
	for batch := range slices.Chunk(drawn, (len(drawn)+batches-1)/batches) {
		var b doc.Block
		for style, s := range batch {
			if slices.ContainsFunc(plots, func(p *plot) bool {
				xs, _ := p.values(s)
				return xs != nil
			}) {
				b.Key = append(b.Key, doc.KeyEntry{Label: s.name, Class: "curve s" + strconv.Itoa(style), Line: true, Shape: shapes[style]})
			}
		}
		if b.Key == nil {
			continue
		}
		b.Key = append(b.Key, hollow)
		for _, p := range plots {
			b.Charts = append(b.Charts, p.chart(batch))
		}
		blocks = append(blocks, b)
	}
	if len(drawn) < len(all) {
		blocks = append(blocks, doc.Block{Notes: []string{fmt.Sprintf("Only the first %d of %d curves are drawn.", len(drawn), len(all))}})
	}
	return blocks
}

// withoutTwins gives configs whose curves would hide each other one curve, under all their names.
func withoutTwins(all []*Series) (distinct []*Series) {
	twins, names := map[string]*Series{}, map[string][]string{}
	for _, s := range all {
		figures := ""
		for _, p := range s.points {
			figures += fmt.Sprintln(p.axis, p.x, p.outputRate/s.gpus, p.Verdict())
			if p.Decided() {
				figures += fmt.Sprintf("%#v %#v\n", p.Summary.TTFT, p.Summary.TPOT)
				if part := p.Summary.NonGenerative; part != nil {
					figures += fmt.Sprintf("%#v %v\n", part.E2E, part.InputRate/s.gpus)
				}
			}
		}
		names[figures] = append(names[figures], s.name)
		if twins[figures] == nil {
			twins[figures] = new(*s)
			distinct = append(distinct, twins[figures])
		} else {
			twins[figures].name = plain.List(names[figures]) + " (identical)"
		}
	}
	return distinct
}
