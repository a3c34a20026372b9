package chart

import (
	"fmt"
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/figure"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
)

// Timelines draws the requests and the queue of some loads of a run. It holds a bounded number of their records at once.
func Timelines(source result.Source, loads []*result.Load) (blocks []doc.Block, err error) {
	if len(loads) == 0 {
		return nil, nil
	}
	samples := lo.SliceToMap(loads, func(l *result.Load) (result.Key, *sample) { return l.Key(), &sample{load: l} })
	for r, err := range source.Records {
		if err != nil {
			return nil, err
		}
		if into := samples[result.KeyOf(r)]; into != nil && !r.Warmup {
			into.add(r)
		}
	}
	for _, l := range loads {
		b := samples[l.Key()].block()
		b.Heading = wording.Label(source.Run, l.Key()) + ": " + figure.Word(l.Verdict())
		if l.Probe && l.Holds() && !source.Run.Accepted(l) {
			b.Heading += ", but the search's answer does not rest on it"
		} else if !l.Probe && l.TooShort() {
			b.Heading += ", but too short to show the long run"
		}
		blocks = append(blocks, b)
	}
	return blocks, nil
}

// TimelineKey explains the traces that the timelines of some loads have.
func TimelineKey(blocks []doc.Block, loads []*result.Load) []doc.KeyEntry {
	before, after := "until the first token", "streaming"
	if figure.OnlyNonGenerative(loads) {
		before, after = "until it was sent", "at the server"
	} else if !slices.ContainsFunc(loads, func(l *result.Load) bool { return l.Summary.Replies == nil }) {
		before, after = "until the whole reply came", "the reply"
	}
	return keyTo(blocks, slices.Concat([]doc.KeyEntry{
		{Label: before, Class: "pending", Line: true},
		{Label: after + ", met the SLO", Class: "met", Line: true},
		{Label: "missed a limit", Class: "missed", Line: true, Shape: "tip"},
		{Label: "failed", Class: "failed", Shape: "cross"},
		outageKey,
	}, queueKey))
}

// keyTo returns those of some entries that explain something in the blocks.
func keyTo(blocks []doc.Block, entries []doc.KeyEntry) []doc.KeyEntry {
	drawn := map[string]bool{}
	for _, b := range blocks {
		for _, c := range b.Charts {
			for _, t := range c.Traces {
				drawn[t.Class] = drawn[t.Class] || t.Path != ""
			}
			for _, band := range c.Bands {
				drawn[band.Class] = true
			}
		}
	}
	return slices.DeleteFunc(entries, func(k doc.KeyEntry) bool { return !drawn[k.Class] })
}

var outageKey = doc.KeyEntry{Label: "longest outage", Class: "outage", Line: true}

// outageBand returns that of a load, if it had a notable one.
func outageBand(l *result.Load, x scale) []doc.Band {
	if l.Summary.NotableOutage() == 0 {
		return nil
	}
	o := l.Summary.Outage
	return []doc.Band{x.band("outage", o.From.Seconds(), o.To.Seconds(), "an outage of "+wording.Seconds(o.Length()))}
}

func (s *sample) block() doc.Block {
	l := s.load
	b := doc.Block{Half: true, Notes: []string{l.Reason}}
	if l.State == result.Completed {
		b.Notes[0] = wording.Completed(l)
	}
	if l.Diagnosis != nil {
		b.Notes = append(b.Notes, l.Diagnosis.Text)
	}
	total, drawn := 0, 0
	for kind := range outcomes {
		total += s.count[kind]
		drawn += len(s.bars(kind))
	}
	if total != l.Summary.Requests {
		b.Notes = append(b.Notes, fmt.Sprintf("%s holds %d of this load's %d requests.", result.RequestsFile, total, l.Summary.Requests))
	}
	if total == 0 {
		return b
	}
	if l.Counted.To > 0 {
		b.Notes = append(b.Notes, fmt.Sprintf("Only the arrivals from #%d to #%d count and are drawn. "+
			"The queue also holds the others, which kept the server busy.", l.Counted.From, l.Counted.To-1))
	}
	if drawn < total {
		b.Notes = append(b.Notes, fmt.Sprintf("%d of %d requests are drawn: the slowest of each stretch, "+
			"with passes, misses and failures sampled apart, so not in proportion.", drawn, total))
	}
	x := linear(0, s.seconds()).upTo(s.seconds())
	b.Charts = []doc.Chart{s.requestChart(x), s.queueChart(x)}
	for i := range b.Charts {
		b.Charts[i].Bands = outageBand(l, x)
	}
	if drift := l.Summary.Drift; drift != nil {
		b.Charts = append(b.Charts, driftChart(drift))
	}
	b.Notes = append(b.Notes, serverNotes(l.Metrics)...)
	return b
}

func (s *sample) requestChart(x scale) doc.Chart {
	rows := float64(s.lastIndex + 1)
	y := counting(rows)
	c := newChart("", "Request (number, in order of arrival)", x, y)
	c.Alt = fmt.Sprintf("Requests over %s s: %d met the SLO, %d missed a limit and %d failed.",
		short(s.seconds()), s.count[met], s.count[missed], s.count[failed])
	width := math.Round(10*min(8, max(1.2, 150/rows))) / 10
	c.Traces = []doc.Trace{{Class: "pending", Width: width}}
	for kind, style := range []struct{ class, shape string }{met: {"met", ""}, missed: {"missed", "tip"}, failed: {"failed", "cross"}} {
		t := doc.Trace{Class: style.class, Width: width}
		for _, b := range s.bars(outcome(kind)) {
			row := y.fromTop(float64(b.index) + 0.5)
			due, first := x.at(b.due), x.at(b.first)
			end := max(x.at(b.end), first+0.4) // a brief request must still show
			c.Traces[0].Path += fmt.Sprintf("M%v %vH%v", due, row, first)
			t.Path += fmt.Sprintf("M%v %vH%v", first, row, end)
			if style.shape != "" {
				t.Marks = append(t.Marks, doc.Mark{X: end, Y: row, Shape: style.shape, Title: fmt.Sprintf("#%d %s", b.index, style.class)})
			}
		}
		c.Traces = append(c.Traces, t)
	}
	return c
}

func driftChart(d *result.Drift) doc.Chart {
	x, y := linear(0, 100), linear(0, float64(slices.Max(d.Medians))*1.1)
	c := newChart("Share of the load's requests that had ended (%)", "Drift of the median "+d.Metric+" (ms)", x, y)
	t := doc.Trace{Class: "curve s0"}
	for i, median := range d.Medians {
		share := 100 * (float64(i) + 0.5) / float64(len(d.Medians))
		t.Add(doc.Mark{X: x.at(share), Y: y.fromTop(float64(median)), Shape: "circle", Title: median.String()})
	}
	c.Traces = []doc.Trace{t}
	c.Alt = describe(c.YTitle, c.Traces)
	return c
}
