package chart

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/figure"
	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// Scenarios draws a block for each list of phases, on their one clock. tone says whether a phase is "good", "bad" or neither.
func Scenarios(source result.Source, scenarios [][]*result.Load, tone func(*result.Load) string) ([]doc.Block, error) {
	if len(scenarios) == 0 {
		return nil, nil
	}
	histories, into := plain.Each(scenarios, newHistory), map[result.Key]func(*record.Request){}
	for _, h := range histories {
		for _, l := range h.phases {
			into[l.Key()] = func(r *record.Request) { h.add(r, l) }
		}
	}
	for r, err := range source.Records {
		if err != nil {
			return nil, err
		}
		if add := into[result.KeyOf(r)]; add != nil && !r.Warmup {
			add(r)
		}
	}
	return plain.Each(histories, func(h *history) doc.Block { return h.block(source.Run, tone) }), nil
}

func (h *history) block(run *result.Run, tone func(*result.Load) string) doc.Block {
	x := scale{high: h.seconds}
	b := doc.Block{Charts: []doc.Chart{h.rateChart(x)}}
	for m := range slo.Count {
		b.Charts = append(b.Charts, h.latencyChart(x, m)...)
	}
	b.Charts = append(b.Charts, queueChart(x, h.opened.means(), h.gauge(runningAt), h.gauge(waitingAt)))
	b.Charts = append(b.Charts, h.memoryChart(x)...)

	unit, name := 1.0, "s"
	if h.seconds > 3*3600 {
		unit, name = 3600, "h"
	} else if h.seconds > 300 {
		unit, name = 60, "min"
	}
	axis, marks := linear(0, h.seconds/unit).upTo(h.seconds/unit), h.marks(x, run, tone)
	for i := range b.Charts {
		c := &b.Charts[i]
		c.Key = keyTo([]doc.Block{{Charts: b.Charts[i : i+1]}}, h.key())
		c.X, c.Low, c.Ruler, c.Bands, c.Traces = axis.ticks(axis.at), false, marks.Ruler, marks.Bands, append(c.Traces, marks.Traces...)
	}
	b.Charts[len(b.Charts)-1].XTitle = "Time from the start of the scenario (" + name + ")"
	b.Key = keyTo([]doc.Block{b}, []doc.KeyEntry{
		{Label: "action under way", Class: "action", Line: true},
		outageKey,
		{Label: "recovering", Class: "recovery", Line: true},
		{Label: "deadline to recover", Class: "deadline", Line: true},
	})
	b.Notes = []string{fmt.Sprintf("Each step covers about %s s. Where requests have different limits, the loosest is drawn.", short(h.width))}
	return b
}

func (h *history) key() []doc.KeyEntry {
	return append([]doc.KeyEntry{
		{Label: "met the SLO", Class: "area met", Line: true},
		{Label: "missed a limit", Class: "area missed", Line: true},
		{Label: "failed", Class: "area failed", Line: true},
		{Label: "cancelled", Class: "area cancelled", Line: true},
		{Label: "served, when it ended", Class: "served", Line: true},
		{Label: fmt.Sprintf("p%.0f", 100*h.tail()), Class: "s0", Line: true},
		{Label: "median", Class: "median", Line: true},
		{Label: "slowest", Class: "slowest", Line: true},
		{Label: "limit", Class: "slo", Line: true},
	}, queueKey...)
}

// marks returns what all the charts show of the phases. Of marks that would run together, it keeps one.
func (h *history) marks(x scale, run *result.Run, tone func(*result.Load) string) (c doc.Chart) {
	const room = 1 // percent
	add := func(bands *[]doc.Band, band doc.Band) {
		_, i, found := lo.FindLastIndexOf(*bands, func(other doc.Band) bool { return other.Class == band.Class })
		if found && band.To-(*bands)[i].From < room {
			(*bands)[i].To, (*bands)[i].Title = band.To, "several phases"
		} else {
			*bands = append(*bands, band)
		}
	}
	borders, deadlines := doc.Trace{Class: "border"}, doc.Trace{Class: "deadline"}
	for _, l := range h.phases {
		p, from := l.Phase, l.Phase.From.Seconds()
		own := x.band(tone(l), from, p.To.Seconds(), l.Name+": "+wording.Phase(run, l)+"; "+figure.PhaseWord(l))
		if own.Width() >= room {
			own.Label = l.Name
			borders.Path += fmt.Sprintf("M%v 0V100", own.From)
			if p.Recovers() && p.Deadline <= p.To {
				deadlines.Path += fmt.Sprintf("M%v 0V100", x.at(p.Deadline.Seconds()))
			}
		}
		add(&c.Ruler, own)
		if r := l.Summary.Recovery; r != nil && r.Took.Or(1) > 0 {
			took := r.Took.Or(p.To - p.From)
			add(&c.Bands, x.band("recovery", from, from+took.Seconds(), "the SLO did not hold for "+wording.Seconds(took)))
		}
		for _, outage := range outageBand(l, x) {
			add(&c.Bands, outage)
		}
		if p.Acts() {
			add(&c.Bands, x.band("action", from, lo.Ternary(p.Acted > 0, p.Acted, p.To).Seconds(), p.Action.Shown))
		}
	}
	bad, others := lo.FilterReject(c.Ruler, func(b doc.Band, _ int) bool { return b.Class == "bad" })
	c.Ruler = append(others, bad...) // so that a brief failure is not covered
	c.Traces = []doc.Trace{borders, deadlines}
	return c
}

// stepTrace draws a value for each bin, and leaves a gap at one that is negative.
func (h *history) stepTrace(class string, y scale, values []float64) doc.Trace {
	t := doc.Trace{Class: class}
	edge := func(i int) doc.Position { return doc.Position(100 * h.edges[i] / h.seconds) }
	for i, v := range values {
		switch {
		case v < 0:
		case i == 0 || values[i-1] < 0:
			t.Path += fmt.Sprintf("M%v %vH%v", edge(i), y.fromTop(v), edge(i+1))
		default:
			t.Path += fmt.Sprintf("V%vH%v", y.fromTop(v), edge(i+1))
		}
	}
	return t
}

// rateChart stacks what became of the offered requests, with the worst outcome at the bottom, where a few show best.
func (h *history) rateChart(x scale) doc.Chart {
	perSecond := func(of func(bin) float64) []float64 {
		return lo.Map(h.bins, func(b bin, i int) float64 { return of(b) / (h.edges[i+1] - h.edges[i]) })
	}
	layers := []struct {
		class string
		count func(bin) float64
	}{
		{"failed", func(b bin) float64 { return b.due[failed] }}, {"missed", func(b bin) float64 { return b.due[missed] }},
		{"met", func(b bin) float64 { return b.due[met] }}, {"cancelled", func(b bin) float64 { return b.cancelled }},
	}
	served := perSecond(func(b bin) float64 { return b.served })
	highest := slices.Max(perSecond(func(b bin) float64 { return max(b.served, b.cancelled+lo.Sum(b.due[:])) }))
	y := linear(0, highest)
	c := newChart("", "Offered and served (requests/s)", x, y)
	tops := make([]float64, len(h.bins))
	for _, layer := range layers {
		for i, rate := range perSecond(layer.count) {
			if rate > 0 {
				tops[i] += max(rate, y.high/100) // one among thousands must still show
			}
		}
		if total := lo.SumBy(h.bins, layer.count); total > 0 {
			area := h.stepTrace("area "+layer.class, y, tops)
			area.Path += "V100H0Z"
			c.Traces = slices.Insert(c.Traces, 0, area)
			c.Alt += fmt.Sprintf("%.0f %s. ", total, layer.class)
		}
	}
	c.Traces = append(c.Traces, h.stepTrace("served", y, served))
	return c
}

// tail returns the quantile that says most about the SLO.
func (h *history) tail() float64 {
	return lo.Ternary(slices.ContainsFunc(h.phases, func(l *result.Load) bool { return l.SLO.PassRate > 0.95 }), 0.99, 0.95)
}

// latencyChart draws a latency against its limits, if it was measured. Only TTFT and TPOT are drawn without any.
func (h *history) latencyChart(x scale, m slo.Metric) []doc.Chart {
	quantiles := func(share float64) []float64 {
		return plain.Each(h.bins, func(b bin) float64 { return lo.Ternary(b.latencies[m] == nil, -1, b.latencies[m].quantile(share)) })
	}
	medians, tails, slowest := quantiles(0.5), quantiles(h.tail()), quantiles(1) // in a wide bin, only the last shows a brief incident
	limits := plain.Each(h.phases, func(l *result.Load) float64 { return float64(h.limits[l][m]) })
	if slices.Max(tails) <= 0 || m > slo.TPOT && slices.Max(limits) == 0 {
		return nil
	}
	usual := slices.Sorted(slices.Values(lo.Without(medians, -1)))
	least := usual[len(usual)/4] / 2 // tokens that were held up come in a burst, with a TPOT of next to nothing
	shown := slices.DeleteFunc(slices.Concat(medians, slowest), func(v float64) bool { return v < least })
	y := fitting(lo.Without(append(shown, limits...), 0))
	c, limit := newChart("", lo.Ternary(m == slo.Stall, "Stall", m.String())+" (ms)", x, y), doc.Trace{Class: "slo"}
	for i, l := range h.phases {
		if limits[i] > 0 && (i == 0 || limits[i] != limits[i-1]) {
			limit.Path += fmt.Sprintf("M%v %v", x.at(l.Phase.From.Seconds()), y.fromTop(limits[i]))
		}
		if limits[i] > 0 && (i+1 == len(limits) || limits[i] != limits[i+1]) {
			limit.Path += fmt.Sprintf("H%v", x.at(l.Phase.To.Seconds()))
		}
	}
	c.Alt = fmt.Sprintf("The p%.0f of %v was up to %v.", 100*h.tail(), m, record.Millis(slices.Max(tails)))
	c.Traces = []doc.Trace{limit, h.stepTrace("slowest", y, slowest), h.stepTrace("median", y, medians), h.stepTrace("s0", y, tails)}
	return []doc.Chart{c}
}

// gauge joins the readings of all phases.
func (h *history) gauge(of func(result.Point) *float64) []reading {
	var all result.Metrics
	for _, l := range h.phases {
		for _, p := range lo.FromPtr(l.Metrics).Points {
			p.At += cmp.Or(l.Phase.From, -record.Of(traffic.Lead))
			all.Points = append(all.Points, p)
		}
	}
	return h.thin(gauge(&all, of, 0, h.seconds))
}

// memoryChart draws the memory that the server held, without its brief peaks, if that was followed.
func (h *history) memoryChart(x scale) []doc.Chart {
	var readings []reading
	var source string
	for _, l := range h.phases {
		for _, p := range lo.FromPtr(l.Memory).Points {
			readings, source = append(readings, reading{p.At.Seconds(), p.Bytes / 1e6, p.Restarted || readings == nil}), l.Memory.Source
		}
	}
	if readings = h.thin(readings); len(readings) < 2 {
		return nil
	}
	sizes := plain.Each(readings, func(r reading) float64 { return r.value })
	y := spanning(append(sizes, 1.01*slices.Max(sizes)))
	c, t := newChart("", "Server memory (MB; "+source+")", x, y), doc.Trace{Class: "memory"}
	for _, r := range readings {
		t.Path += fmt.Sprintf(lo.Ternary(r.afterGap, "M%v %vh0.3", "L%v %v"), x.at(r.at), y.fromTop(r.value))
	}
	c.Traces, c.Alt = []doc.Trace{t}, fmt.Sprintf("The memory lay between %.0f and %.0f MB.", slices.Min(sizes), slices.Max(sizes))
	return []doc.Chart{c}
}
