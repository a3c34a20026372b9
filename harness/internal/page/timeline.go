package page

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/slobench/slobench/harness/internal/drive"
	"github.com/slobench/slobench/harness/internal/metrics"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/store"
)

// mostTimelines is shared among the sources, though each gets at least two.
const mostTimelines = 6

func timelineSection(subjects []*subject, records recordReader) (section, error) {
	sec := section{ID: "timelines", Title: "Timelines", Intro: "The loads that matter most, request by request, above the queue at the same moments."}
	for _, s := range subjects {
		if s.Run == nil {
			continue
		}
		loads := keyLoads(s.Run, max(2, mostTimelines/len(subjects)))
		if loads == nil {
			continue
		}
		samples := map[store.Key]*sample{}
		for _, l := range loads {
			samples[l.Key()] = &sample{load: l}
		}
		for r, err := range records(s.Path) {
			if err != nil {
				return sec, err
			}
			if into := samples[store.KeyOf(r)]; into != nil && !r.Warmup {
				into.add(r)
			}
		}
		for _, l := range loads {
			sec.Blocks = append(sec.Blocks, samples[l.Key()].block(s.titled(report.LoadLabel(s.Run, l))))
		}
	}
	if sec.Blocks == nil {
		return sec, nil
	}
	sec.Blocks = slices.Insert(sec.Blocks, 0, block{Key: []keyEntry{
		{Label: "until the first token", Class: "pending", Line: true},
		{Label: "streaming, met the SLO", Class: "met", Line: true},
		{Label: "missed a limit", Class: "missed", Line: true, Shape: "tip"},
		{Label: "failed", Class: "failed", Shape: "cross"},
		{Label: "open at the client", Class: "open", Line: true},
		{Label: "running in the server", Class: "running", Line: true, Shape: "dot"},
		{Label: "waiting in the server", Class: "waiting", Line: true, Shape: "tip"},
	}})
	return sec, nil
}

// troubled returns the loads that explain a verdict: those that it rests on and
// that did not hold, then each config's first such load, then its first with a failed request.
func troubled(run *store.Run) (loads []*store.Load) {
	type group struct{ config, load string }
	seen := map[group]bool{}
	pick := func(l *store.Load, as group) {
		if !seen[as] {
			seen[as], loads = true, appendNew(loads, l)
		}
	}
	measured := slices.DeleteFunc(slices.Clone(run.Loads), func(l *store.Load) bool { return l.Summary == nil || l.Summary.Requests == 0 })
	for _, l := range measured {
		if l.Required && !l.Holds() {
			pick(l, group{l.Config, l.Name})
		}
	}
	for _, l := range measured {
		// A search overloads the server in closed loop on purpose.
		if !l.Holds() && (!l.Probe || l.OpenLoop()) {
			pick(l, group{config: l.Config})
		}
	}
	for _, l := range measured {
		if l.Summary.Failed > 0 {
			pick(l, group{config: l.Config})
		}
	}
	return loads
}

// keyLoads returns up to most loads: the troubled ones, and each config's heaviest that held, the best per GPU first.
func keyLoads(run *store.Run, most int) []*store.Load {
	var best []*store.Load
	for _, c := range run.Configs {
		held := slices.DeleteFunc(slices.Clone(run.Loads), func(l *store.Load) bool {
			return l.Config != c.Name || !l.Holds() || l.Probe && !accepted(run, l)
		})
		if len(held) > 0 {
			best = append(best, slices.MaxFunc(held, func(a, b *store.Load) int {
				_, x := sizeOf(a)
				_, y := sizeOf(b)
				return cmp.Compare(x, y)
			}))
		}
	}
	perGPU := func(l *store.Load) float64 { return l.Summary.AchievedRate / run.Config(l.Config).GPUs }
	slices.SortStableFunc(best, func(a, b *store.Load) int { return cmp.Compare(perGPU(b), perGPU(a)) })
	loads := troubled(run)
	loads = appendNew(loads[:min(len(loads), most-min(1, len(best)))], best...)
	return loads[:min(len(loads), most)]
}

func (s *sample) block(label string) block {
	l := s.load
	b := block{Half: true, Heading: label + ": " + l.Verdict(), Notes: []string{l.Summary.Explain() + "."}}
	if l.State != store.Completed {
		b.Notes = []string{l.Reason}
	}
	if l.Diagnosis != nil {
		b.Notes = append(b.Notes, l.Diagnosis.Text)
	}
	total, drawn := 0, 0
	for kind := range outcomes {
		total, drawn = total+s.count[kind], drawn+len(s.bars(kind))
	}
	if total != l.Summary.Requests {
		b.Notes = append(b.Notes, fmt.Sprintf("%s holds %d of this load's %d requests.", store.RequestsFile, total, l.Summary.Requests))
	}
	if total == 0 {
		return b
	}
	if drawn < total {
		b.Notes = append(b.Notes, fmt.Sprintf("%d of %d requests are drawn: the slowest of each stretch, with passes, misses and failures sampled apart, so not in proportion.", drawn, total))
	}
	x := linear(0, s.seconds()).upTo(s.seconds())
	b.Charts = []chart{s.requestChart(x), s.queueChart(x)}
	b.Notes = append(b.Notes, serverNotes(l.Metrics)...)
	return b
}

func (s *sample) requestChart(x scale) chart {
	rows := float64(s.lastIndex + 1)
	y := counting(rows)
	c := chart{YTitle: "Request (number, in order of arrival)", X: x.ticks(x.at), Y: y.ticks(y.fromTop)}
	c.Alt = fmt.Sprintf("Requests over %s s: %d met the SLO, %d missed a limit and %d failed.", short(s.seconds()), s.count[met], s.count[missed], s.count[failed])
	width := math.Round(10*min(8, max(1.2, 150/rows))) / 10
	pending := trace{Class: "pending", Width: width}
	for kind, style := range []struct{ class, shape string }{met: {"met", ""}, missed: {"missed", "tip"}, failed: {"failed", "cross"}} {
		t := trace{Class: style.class, Width: width}
		for _, b := range s.bars(outcome(kind)) {
			row := y.fromTop(float64(b.index) + 0.5)
			due, first := x.at(b.due), x.at(b.first)
			end := max(x.at(b.end), first+0.4) // a brief request must still show
			pending.Path += fmt.Sprintf("M%v %vH%v", due, row, first)
			t.Path += fmt.Sprintf("M%v %vH%v", first, row, end)
			if style.shape != "" {
				t.Marks = append(t.Marks, mark{X: end, Y: row, Shape: style.shape, Title: fmt.Sprintf("#%d %s", b.index, style.class)})
			}
		}
		c.Traces = append(c.Traces, t)
	}
	c.Traces = slices.Insert(c.Traces, 0, pending)
	return c
}

func (s *sample) queueChart(x scale) chart {
	open := s.open()
	peak := float64(slices.Max(open))
	c := chart{Low: true, YTitle: "Queue (requests)", XTitle: "Time from the start of the load (s)", X: x.ticks(x.at)}
	c.Alt = fmt.Sprintf("Up to %.0f requests were open at the client.", peak)
	running := s.gauge(func(p metrics.Point) *float64 { return p.Running })
	waiting := s.gauge(func(p metrics.Point) *float64 { return p.Waiting })
	for i, readings := range [][]reading{running, waiting} {
		if readings != nil {
			most := slices.MaxFunc(readings, func(a, b reading) int { return cmp.Compare(a.value, b.value) }).value
			peak = max(peak, most)
			c.Alt += fmt.Sprintf(" Up to %.0f were %s in the server.", most, []string{"running", "waiting"}[i])
		}
	}
	y := counting(peak * 1.15)
	if len(y.marked) > 4 { // the chart is low
		y.marked = []float64{y.marked[0], y.marked[2], y.marked[4]}
	}
	c.Y = y.ticks(y.fromTop)

	area := trace{Class: "open"}
	area.line(0, 100)
	for step, count := range open {
		area.line(position(100*float64(step)/steps), y.fromTop(float64(count)))
	}
	area.line(100, 100)
	c.Traces = []trace{area, gaugeTrace("running", "dot", running, x, y), gaugeTrace("waiting", "tip", waiting, x, y)}
	return c
}

// A reading is a gauge's value, at seconds from the start of the load.
type reading struct {
	at, value float64
	afterGap  bool
}

// gauge returns the readings taken during the load.
func (s *sample) gauge(of func(metrics.Point) *float64) (readings []reading) {
	if s.load.Metrics == nil {
		return nil
	}
	lead := 0.0
	if s.load.OpenLoop() {
		lead = drive.Lead.Seconds()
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

func gaugeTrace(class, shape string, readings []reading, x, y scale) trace {
	t := trace{Class: class}
	for i, r := range readings {
		m := mark{X: x.at(r.at), Y: y.fromTop(r.value), Shape: shape, Title: fmt.Sprintf("%.0f %s at %s s", r.value, class, short(r.at))}
		if r.afterGap {
			t.Path += fmt.Sprintf("M%v %v", m.X, m.Y)
		}
		t.line(m.X, m.Y)
		if r.afterGap || i%(len(readings)/20+1) == 0 {
			t.Marks = append(t.Marks, m)
		}
	}
	return t
}

func serverNotes(m *metrics.Series) (notes []string) {
	if m == nil {
		return []string{"There are no server metrics, so the queue is only the client's view."}
	}
	if m.Samples == 0 {
		notes = append(notes, "The server's metrics were not read while this load ran.")
	}
	if m.KVUse != nil && m.KVUse.Peak >= 0.01 {
		notes = append(notes, "The KV cache was up to "+percent(m.KVUse.Peak)+" full.")
	}
	if m.Preemptions != nil && *m.Preemptions > 0 {
		notes = append(notes, fmt.Sprintf("Preemptions: %.0f.", *m.Preemptions))
	}
	return notes
}
