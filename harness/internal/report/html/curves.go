package html

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// shapes pair with the colours and dashes of the style sheet's classes s0 to s7.
func shapes() []string {
	return []string{"circle", "square", "triangle", "diamond", "down", "plus", "right", "star"}
}

// mostCurves bounds the configs that are drawn. The map and the tables have the rest.
const mostCurves = 48

// A plot says what to draw of each load. A load is left out unless both of its figures are above 0.
type plot struct {
	xTitle, yTitle string
	place          func(*series, *point) (x, y float64)
	words          func(x, y float64) string
	limits         []record.Millis
	x, y           scale
}

// each visits the loads of s that the plot can place.
func (p *plot) each(s *series, do func(load *point, x, y float64)) {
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
func (p *plot) values(all []*series) (xs, ys []float64) {
	for _, s := range all {
		p.each(s, func(_ *point, x, y float64) { xs, ys = append(xs, x), append(ys, y) })
	}
	return xs, ys
}

func (p *plot) chart(batch []*series) chart {
	c := chart{XTitle: p.x.title(p.xTitle), YTitle: p.y.title(p.yTitle), X: p.x.ticks(p.x.at), Y: p.y.ticks(p.y.fromTop)}
	title := p.yTitle + " against " + p.xTitle
	for style, s := range batch {
		t := trace{Class: "curve s" + strconv.Itoa(style)}
		var last *point
		p.each(s, func(load *point, x, y float64) {
			if last != nil && last.axis != load.axis {
				c.Traces, t = append(c.Traces, t), trace{Class: t.Class}
			}
			last = load
			m := mark{X: p.x.at(x), Y: p.y.fromTop(y), Shape: shapes()[style], Title: s.name + ", " + load.Name + ": " + p.words(x, y)}
			if !load.Holds() {
				m.Hollow, m.Title = true, m.Title+", did not hold"
			} else if load.rejected && load.axis != byConcurrency {
				m.Hollow, m.Title = true, m.Title+", not accepted by the search"
			}
			t.line(m.X, m.Y)
			t.Marks = append(t.Marks, m)
		})
		c.Traces = append(c.Traces, t)
	}
	for _, ms := range slices.Sorted(slices.Values(p.limits)) {
		c.addLimit(p.y.fromTop(float64(ms)), "SLO "+ms.String())
		title += ". SLO " + ms.String()
	}
	c.Alt = describe(title, c.Traces)
	return c
}

// drawAll returns the plots side by side, for as many configs at a time as have styles of their own.
func drawAll(all []*series, plots []*plot) (blocks []block) {
	if len(plots) == 0 {
		return nil
	}
	all = withoutTwins(all)
	drawn := all[:min(len(all), mostCurves)]
	hollow := keyEntry{Label: "hollow: did not hold the SLO", Class: "plain", Shape: "circle", Hollow: true}
	if anyPoint(all, func(p *point) bool { return len(p.SLO.Tiers) > 0 }) {
		hollow.Label += "'s first tier"
	}
	batches := (len(drawn) + len(shapes()) - 1) / len(shapes())
	for batch := range slices.Chunk(drawn, (len(drawn)+batches-1)/batches) {
		var b block
		for style, s := range batch {
			if slices.ContainsFunc(plots, func(p *plot) bool { xs, _ := p.values([]*series{s}); return xs != nil }) {
				b.Key = append(b.Key, keyEntry{Label: s.name, Class: "curve s" + strconv.Itoa(style), Line: true, Shape: shapes()[style]})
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
		blocks = append(blocks, block{Notes: []string{fmt.Sprintf("Only the first %d of %d curves are drawn.", len(drawn), len(all))}})
	}
	return blocks
}

// withoutTwins gives configs whose curves would hide each other one curve, under all their names.
func withoutTwins(all []*series) (distinct []*series) {
	byFigures, names := map[string]*series{}, map[*series][]string{}
	for _, s := range all {
		figures := ""
		for _, p := range s.points {
			figures += fmt.Sprintln(p.axis, p.x, p.outputRate/s.gpus, p.Verdict())
			if p.Decided() {
				figures += fmt.Sprintf("%#v %#v\n", p.Summary.TTFT, p.Summary.TPOT)
				if pooled := p.Summary.NonGenerative; pooled != nil {
					figures += fmt.Sprintf("%#v %v\n", pooled.E2E, pooled.InputRate/s.gpus)
				}
			}
		}
		if byFigures[figures] == nil {
			byFigures[figures] = new(*s)
			distinct = append(distinct, byFigures[figures])
		}
		twin := byFigures[figures]
		names[twin] = append(names[twin], s.name)
		if len(names[twin]) > 1 {
			twin.name = some(names[twin]) + " (identical)"
		}
	}
	return distinct
}

func latencySection(all []*series) section {
	name, percentile := "p95", func(s result.Spread) record.Millis { return s.P95 }
	if anyPoint(all, func(p *point) bool { return p.SLO.PassRate > 0.95 }) {
		name, percentile = "p99", func(s result.Spread) record.Millis { return s.P99 }
	}
	sec := section{ID: "latency", Title: "Latency", Intro: "The curves cover the requests that succeeded. " +
		"Failures and the wait before sending also count against the SLO, so a load below the line can still miss it."}
	for _, along := range axes() {
		ttft := latencyPlot(all, along, "Time to first token, TTFT "+name, func(p *point) (record.Millis, []record.Millis) {
			return percentile(p.Summary.TTFT), []record.Millis{p.Summary.Misses.Of[slo.TTFT].Limit}
		})
		tpot := latencyPlot(all, along, "Time per output token, TPOT "+name, func(p *point) (ms record.Millis, limits []record.Millis) {
			for _, tier := range p.SLO.AllTiers() {
				limits = append(limits, tier.Millis())
			}
			return percentile(p.Summary.TPOT), limits
		})
		e2e := latencyPlot(all, along, "Embeddings and rerank, E2E "+name, func(p *point) (record.Millis, []record.Millis) {
			if p.Summary.NonGenerative == nil {
				return record.Absent, nil
			}
			return percentile(p.Summary.NonGenerative.E2E), []record.Millis{p.Summary.Misses.Of[slo.E2E].Limit}
		})
		sec.Blocks = append(sec.Blocks, drawAll(all, slices.Concat(ttft, tpot, e2e))...)
	}
	if anyPoint(all, func(p *point) bool {
		return p.Decided() && !p.Summary.Misses.Of[p.SLO.NameOf(slo.TTFT)].Limit.Present() && !p.SLO.Limits[slo.TTFT].IsZero()
	}) {
		sec.Intro += " A limit that varies by request has no line."
	}
	if anyPoint(all, func(p *point) bool { return len(p.SLO.Classes) > 0 }) {
		sec.Intro += " Some classes have limits of their own."
	}
	if anyPoint(all, func(p *point) bool { return p.Decided() && p.Summary.Trials > 1 }) {
		sec.Intro += " A repeated load shows the median of its trials."
	}
	return sec
}

// latencyPlot returns one plot, or none if there are not two loads to compare.
func latencyPlot(all []*series, along axis, title string, figures func(*point) (ms record.Millis, limits []record.Millis)) []*plot {
	p := &plot{xTitle: string(along), yTitle: title + " (ms)", words: func(_, y float64) string { return record.Millis(y).String() }}
	p.place = func(_ *series, load *point) (x, y float64) {
		if load.axis != along {
			return 0, 0
		}
		ms, _ := figures(load)
		return load.x, float64(ms)
	}
	xs, ys := p.values(all)
	if len(xs) < 2 {
		return nil
	}
	for _, s := range all {
		p.each(s, func(load *point, _, _ float64) {
			_, limits := figures(load)
			for _, ms := range limits {
				if ms > 0 && !slices.Contains(p.limits, ms) {
					p.limits, ys = append(p.limits, ms), append(ys, float64(ms))
				}
			}
		})
	}
	p.x, p.y = ladder(xs), fitting(ys)
	return []*plot{p}
}

func throughputSection(all []*series) section {
	sec := section{ID: "throughput", Title: "Throughput", Intro: "Each mark is a load, placed by what a GPU delivers and by the speed that one user sees. Up and to the right is better."}
	p := &plot{
		xTitle: "Speed for one user (tok/s, from the median TPOT)", yTitle: "Output per GPU (tok/s)",
		place: func(s *series, load *point) (x, y float64) {
			if !(load.Summary.TPOT.P50 > 0) {
				return 0, 0
			}
			return 1 / load.Summary.TPOT.P50.Seconds(), load.outputRate / s.gpus
		},
		words: func(x, y float64) string {
			return plain.Figure(y) + " tok/s per GPU, " + plain.Figure(x) + " tok/s per user"
		},
	}
	if onlyNonGenerative(all) {
		sec.Intro = "Each mark is a load, placed by what a GPU delivers and by how long one request takes. Up and to the left is better."
		p = pooledThroughput()
	}
	xs, ys := p.values(all)
	if len(xs) < 2 {
		return sec
	}
	p.x, p.y = linear(0, slices.Max(xs)*1.02), linear(0, slices.Max(ys)*1.02)
	sec.Blocks = drawAll(all, []*plot{p})
	if slices.ContainsFunc(all, func(s *series) bool { return s.offered }) {
		sec.Intro += " " + offeredNote
	}
	return sec
}

func pooledThroughput() *plot {
	return &plot{
		xTitle: "Time for one request (ms, the median E2E)", yTitle: "Inputs per GPU (inputs/s)",
		place: func(s *series, load *point) (x, y float64) {
			if load.Summary.NonGenerative == nil {
				return 0, 0
			}
			return float64(load.Summary.E2E.P50), load.Summary.NonGenerative.InputRate / s.gpus
		},
		words: func(x, y float64) string {
			return plain.Figure(y) + " inputs/s per GPU, " + record.Millis(x).String() + " a request"
		},
	}
}

const offeredNote = "A surface keeps no measured throughput. Its figures are the offered rate times the tokens of a request, for loads that held in some tier."

func anyPoint(all []*series, match func(*point) bool) bool {
	return slices.ContainsFunc(all, func(s *series) bool { return slices.ContainsFunc(s.points, match) })
}
