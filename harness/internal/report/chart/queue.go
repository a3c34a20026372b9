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

var queueKey = []doc.KeyEntry{
	{Label: "open at the client", Class: "open", Line: true},
	{Label: "running in the server", Class: "running", Line: true, Shape: "dot"},
	{Label: "waiting in the server", Class: "waiting", Line: true, Shape: "dot", Hollow: true},
}

func runningAt(p result.Point) *float64 { return p.Running }
func waitingAt(p result.Point) *float64 { return p.Waiting }

func (s *sample) queueChart(x scale) doc.Chart {
	origin := 0.0
	if s.load.OpenLoop() {
		origin = -traffic.Lead.Seconds()
	}
	m := s.load.Metrics
	c := queueChart(x, s.opened.means(), gauge(m, runningAt, origin, s.seconds()), gauge(m, waitingAt, origin, s.seconds()))
	c.XTitle = "Time from the start of the load (s)"
	return c
}

// queueChart draws the requests that were open in each equal step of x, with the server's gauges. x is in seconds.
func queueChart(x scale, open []float64, running, waiting []reading) doc.Chart {
	peak := slices.Max(open)
	c := doc.Chart{Low: true, YTitle: "Queue (requests)", X: x.ticks(x.at)}
	c.Alt = fmt.Sprintf("At the busiest, about %.0f requests were open at the client.", peak)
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
		area.Line(doc.Position(100*(float64(step)+0.5)/float64(len(open))), y.fromTop(count))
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

// gauge returns the readings of m, which may be nil, from 0 until some end. Its first scrape was at origin.
func gauge(m *result.Metrics, of func(result.Point) *float64, origin, end float64) (readings []reading) {
	if m == nil {
		return nil
	}
	gap := true
	for _, p := range m.Points {
		at, value := origin+p.At.Seconds(), of(p)
		if value != nil && at >= 0 && at <= end {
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
	if m.Preemptions != nil && *m.Preemptions > 0 && m.Resets == 0 { // after a reset it may be another replica's whole history
		notes = append(notes, fmt.Sprintf("Preemptions: %.0f.", *m.Preemptions))
	}
	return notes
}
