package html

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// mostTimelines is shared among the sources, though each gets at least two.
const mostTimelines = 6

func timelineSection(subjects []*subject) (section, error) {
	sec := section{ID: "timelines", Title: "Timelines", Intro: "These are the loads that matter most. Each line is one request, and the lower chart shows the queue at the same moments."}
	for _, s := range subjects {
		if s.Surface != nil {
			continue
		}
		loads := s.keyLoads(max(2, mostTimelines/len(subjects)))
		if loads == nil {
			continue
		}
		samples := map[result.Key]*sample{}
		for _, l := range loads {
			samples[l.Key()] = &sample{load: l}
		}
		for r, err := range s.Records {
			if err != nil {
				return sec, err
			}
			if into := samples[result.KeyOf(r)]; into != nil && !r.Warmup {
				into.add(r)
			}
		}
		for _, l := range loads {
			sec.Blocks = append(sec.Blocks, samples[l.Key()].block(s.titled(timelineHeading(s.Run, l))))
		}
	}
	if sec.Blocks == nil {
		return sec, nil
	}
	before, after := "until the first token", "streaming"
	if !slices.ContainsFunc(subjects, func(s *subject) bool { return !report.OnlyNonGenerative(s.Run.Loads) }) {
		before, after = "until it was sent", "at the server"
	} else if !slices.ContainsFunc(subjects, func(s *subject) bool { return !s.unstreamed() }) {
		before, after = "until the whole reply came", "the reply"
	}
	key := []keyEntry{
		{Label: before, Class: "pending", Line: true},
		{Label: after + ", met the SLO", Class: "met", Line: true},
		{Label: "missed a limit", Class: "missed", Line: true, Shape: "tip"},
		{Label: "failed", Class: "failed", Shape: "cross"},
		{Label: "open at the client", Class: "open", Line: true},
		{Label: "running in the server", Class: "running", Line: true, Shape: "dot"},
		{Label: "waiting in the server", Class: "waiting", Line: true, Shape: "dot", Hollow: true},
	}
	key = slices.DeleteFunc(key, func(k keyEntry) bool { return !draws(sec.Blocks, k.Class) })
	sec.Blocks = slices.Insert(sec.Blocks, 0, block{Key: key})
	return sec, nil
}

// draws reports whether some chart has a trace of a class.
func draws(blocks []block, class string) bool {
	for _, b := range blocks {
		for _, c := range b.Charts {
			if slices.ContainsFunc(c.Traces, func(t trace) bool { return t.Class == class && t.Path != "" }) {
				return true
			}
		}
	}
	return false
}

// troubled returns the loads that explain a verdict, the weightiest first: those that it rests on and that did
// not hold, then each config's first that did not hold, its first infeasible one, its first with a failed request, and its first that drifted.
func (s *subject) troubled() (loads []*result.Load) {
	run := s.Run
	pick := func(match func(*result.Load) bool, keyOf func(*result.Load) result.Key) {
		seen := map[result.Key]bool{}
		for _, l := range s.loads {
			if l.Summary != nil && l.Summary.Requests > 0 && match(l) && !seen[keyOf(l)] {
				seen[keyOf(l)], loads = true, plain.AppendNew(loads, l)
			}
		}
	}
	perLoad := func(l *result.Load) result.Key { return result.Key{Config: l.Config, Load: l.Name} }
	perConfig := func(l *result.Load) result.Key { return result.Key{Config: l.Config} }
	fell := func(l *result.Load) bool {
		if l.Probe { // in closed loop, a search overloads the server on purpose
			return l.OpenLoop() && !run.Accepted(l)
		}
		return !l.Holds()
	}

	pick(func(l *result.Load) bool { return l.Required && fell(l) }, perLoad)
	pick(fell, perConfig)
	pick(func(l *result.Load) bool { return fell(l) && l.Verdict() == result.Infeasible }, perConfig)
	pick(func(l *result.Load) bool { return l.Summary.Failed > 0 }, perConfig)
	pick(func(l *result.Load) bool { return l.Summary.Drift != nil && l.Holds() && !l.Probe }, perConfig)
	return loads
}

// keyLoads returns up to most loads: the troubled ones, and each config's heaviest that held. A pass opens with the best config's.
func (s *subject) keyLoads(most int) []*result.Load {
	run := s.Run
	var best []*result.Load
	for _, c := range s.configs {
		held := slices.DeleteFunc(slices.Clone(run.Loads), func(l *result.Load) bool {
			return l.Config != c.Name || !l.Holds() || !run.Accepted(l)
		})
		if len(held) > 0 {
			best = append(best, slices.MaxFunc(held, func(a, b *result.Load) int {
				_, x := sizeOf(a)
				_, y := sizeOf(b)
				return cmp.Compare(x, y)
			}))
		}
	}
	loads := s.troubled()
	if run.Status == result.Passed && len(best) > 0 {
		loads = plain.AppendNew(slices.Clone(best[:1]), loads...)
	} else {
		loads = loads[:min(len(loads), most-min(1, len(best)))]
	}
	loads = plain.AppendNew(loads, best...)
	return loads[:min(len(loads), most)]
}

func timelineHeading(run *result.Run, l *result.Load) string {
	heading := report.LoadLabel(run, l) + ": " + string(l.Verdict())
	switch {
	case l.Probe && l.Holds() && !run.Accepted(l):
		return heading + ", but not accepted by the search"
	case !l.Probe && l.TooShort():
		return heading + ", too short to tell if sustained"
	}
	return heading
}

func (s *sample) block(heading string) block {
	l := s.load
	b := block{Half: true, Heading: heading, Notes: []string{wording.Summary(l.Summary)}}
	if l.State != result.Completed {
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
		b.Notes = append(b.Notes, fmt.Sprintf("%s holds %d of this load's %d requests.", result.RequestsFile, total, l.Summary.Requests))
	}
	if total == 0 {
		return b
	}
	if drawn < total {
		b.Notes = append(b.Notes, fmt.Sprintf("%d of %d requests are drawn: the slowest of each stretch, with passes, misses and failures sampled apart, so not in proportion.", drawn, total))
	}
	x := linear(0, s.seconds()).upTo(s.seconds())
	b.Charts = []chart{s.requestChart(x), s.queueChart(x)}
	if drift := l.Summary.Drift; drift != nil {
		b.Charts = append(b.Charts, driftChart(drift))
	}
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

func driftChart(d *result.Drift) chart {
	x, y := linear(0, 100), linear(0, float64(slices.Max(d.Medians))*1.1)
	c := chart{XTitle: "Share of the load's requests that had ended (%)", YTitle: "Drift of the median " + d.Metric + " (ms)", X: x.ticks(x.at), Y: y.ticks(y.fromTop)}
	t := trace{Class: "curve s0"}
	for i, median := range d.Medians {
		m := mark{X: x.at(100 * (float64(i) + 0.5) / float64(len(d.Medians))), Y: y.fromTop(float64(median)), Shape: "circle", Title: median.String()}
		t.line(m.X, m.Y)
		t.Marks = append(t.Marks, m)
	}
	c.Traces = []trace{t}
	c.Alt = describe(c.YTitle, c.Traces)
	return c
}
