package chart

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/figure"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/traffic"
)

func (s *sample) queueChart(x scale) doc.Chart {
	open := s.open()
	peak := slices.Max(open)
	c := doc.Chart{Low: true, YTitle: "Queue (requests)", XTitle: "Time from the start of the load (s)", X: x.ticks(x.at)}
	c.Alt = fmt.Sprintf("At the busiest, about %.0f requests were open at the client.", peak)
	running := s.gauge(func(p result.Point) *float64 { return p.Running })
	waiting := s.gauge(func(p result.Point) *float64 { return p.Waiting })
	for i, readings := range [][]reading{running, waiting} {
		if readings != nil {
			most := slices.MaxFunc(readings, func(a, b reading) int { return cmp.Compare(a.value, b.value) }).value
			peak = max(peak, most)
			c.Alt += fmt.Sprintf(" Up to %.0f were %s in the server.", most, []string{"running", "waiting"}[i])
		}
	}
	y := counting(max(2, peak*1.15))
	if len(y.marked) > 4 { // the chart is low
		y.marked = slices.DeleteFunc(slices.Clone(y.marked), func(v float64) bool { return slices.Index(y.marked, v)%2 == 1 })
	}
	c.Y = y.ticks(y.fromTop)

	area := doc.Trace{Class: "open"}
	area.Line(0, 100)
	for step, count := range open {
		area.Line(doc.Position(100*(float64(step)+0.5)/steps), y.fromTop(count))
	}
	area.Line(100, 100)
	c.Traces = []doc.Trace{area, gaugeTrace("running", running, x, y), gaugeTrace("waiting", waiting, x, y)}
	return c
}

// A reading is a gauge's value, at seconds from the start of the load.
type reading struct {
	at, value float64
	afterGap  bool
}

// gauge returns the readings taken during the load.
func (s *sample) gauge(of func(result.Point) *float64) (readings []reading) {
	if s.load.Metrics == nil {
		return nil
	}
	lead := 0.0
	if s.load.OpenLoop() {
		lead = traffic.Lead.Seconds()
	}
	gap := true
	for _, p := range s.load.Metrics.Points {
		at, value := p.At.Seconds()-lead, of(p)
		if value != nil && at >= 0 && at <= s.seconds() {
			readings = append(readings, reading{at, *value, gap})
			gap = false
		}
		gap = gap || value == nil
	}
	return readings
}

func gaugeTrace(class string, readings []reading, x, y scale) doc.Trace {
	t := doc.Trace{Class: class}
	for i, r := range readings {
		m := doc.Mark{X: x.at(r.at), Y: y.fromTop(r.value), Shape: "dot", Hollow: class == "waiting"}
		m.Title = fmt.Sprintf("%.0f %s at %s s", r.value, class, short(r.at))
		if r.afterGap {
			t.Path += fmt.Sprintf("M%v %v", m.X, m.Y)
		}
		t.Line(m.X, m.Y)
		if r.afterGap || i%(len(readings)/20+1) == 0 {
			t.Marks = append(t.Marks, m)
		}
	}
	return t
}

func serverNotes(m *result.Metrics) (notes []string) {
	if m == nil {
		return []string{"There are no server metrics, so the queue is only the client's view."}
	}
	if m.Samples == 0 {
		notes = append(notes, "The server's metrics were not read while this load ran.")
	}
	const enough = 3 // fewer scrapes say little of a peak, and a diagnosis does not use them
	if m.Samples >= enough && m.KVUse != nil && m.KVUse.Peak >= 0.01 {
		notes = append(notes, "The KV cache was up to "+figure.Percent(m.KVUse.Peak)+" full.")
	}
	if m.Preemptions != nil && *m.Preemptions > 0 {
		notes = append(notes, fmt.Sprintf("Preemptions: %.0f.", *m.Preemptions))
	}
	return notes
}
