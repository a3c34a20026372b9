package chart

import (
	"slices"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Latency draws a high percentile of each latency against the size of the load.
func Latency(all []*Series) doc.Section {
	sec := doc.Section{ID: "latency", Title: "Latency", Intro: "The curves cover the requests that succeeded. " +
		"Failures and the wait before sending also count against the SLO, so a load below the line can still miss it."}
	for _, along := range axes {
		sec.Blocks = append(sec.Blocks, drawAll(all, slices.Concat(
			latencyPlot(all, along, slo.TTFT, "Time to first token"),
			latencyPlot(all, along, slo.TPOT, "Time per output token"),
			latencyPlot(all, along, slo.E2E, "Embeddings and rerank"),
		)...)...)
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
func latencyPlot(all []*Series, along axis, m slo.Metric, title string) []*plot {
	name, percentile := "p95", func(s *result.Spread) record.Millis { return s.P95 }
	if anyPoint(all, func(p *point) bool { return p.SLO.PassRate > 0.95 }) {
		name, percentile = "p99", func(s *result.Spread) record.Millis { return s.P99 }
	}
	p := &plot{xTitle: string(along), yTitle: title + ", " + m.String() + " " + name + " (ms)"}
	p.words = func(_, y float64) string { return record.Millis(y).String() }
	p.place = func(_ *Series, load *point) (x, y float64) {
		switch part := load.Summary.NonGenerative; {
		case load.axis != along, m == slo.E2E && part == nil:
			return 0, 0
		case m == slo.E2E:
			return load.x, float64(percentile(&part.E2E))
		}
		return load.x, float64(percentile(load.Summary.Spread(m)))
	}
	xs, ys := p.values(all...)
	if len(xs) < 2 {
		return nil
	}
	limit := func(ms record.Millis) {
		if ms > 0 && !slices.Contains(p.limits, ms) {
			p.limits = append(p.limits, ms)
			ys = append(ys, float64(ms))
		}
	}
	for _, s := range all {
		p.each(s, func(load *point, _, _ float64) {
			limit(load.Summary.Misses.Of[m].Limit)
			for _, tier := range load.SLO.AllTiers() {
				if m == slo.TPOT {
					limit(tier.Millis())
				}
			}
		})
	}
	p.x, p.y = ladder(xs), fitting(ys)
	return []*plot{p}
}

// Throughput draws what a GPU delivers against what one user sees.
func Throughput(all []*Series) doc.Section {
	sec := doc.Section{ID: "throughput", Title: "Throughput", Intro: "Each mark is a load, placed by what a GPU delivers and by "}
	p := &plot{xTitle: "Speed for one user (tok/s, from the median TPOT)", yTitle: "Output per GPU (tok/s)"}
	if onlyNonGenerative(all) {
		sec.Intro += "how long one request takes. Up and to the left is better."
		p.xTitle, p.yTitle = "Time for one request (ms, the median E2E)", "Inputs per GPU (inputs/s)"
		p.words = func(x, y float64) string {
			return plain.Figure(y) + " inputs/s per GPU, " + record.Millis(x).String() + " a request"
		}
		p.place = func(s *Series, load *point) (x, y float64) {
			if load.Summary.NonGenerative == nil {
				return 0, 0
			}
			return float64(load.Summary.E2E.P50), load.Summary.NonGenerative.InputRate / s.gpus
		}
	} else {
		sec.Intro += "the speed that one user sees. Up and to the right is better."
		p.words = func(x, y float64) string {
			return plain.Figure(y) + " tok/s per GPU, " + plain.Figure(x) + " tok/s per user"
		}
		p.place = func(s *Series, load *point) (x, y float64) {
			if !(load.Summary.TPOT.P50 > 0) {
				return 0, 0
			}
			return 1 / load.Summary.TPOT.P50.Seconds(), load.outputRate / s.gpus
		}
	}
	if xs, ys := p.values(all...); len(xs) > 1 {
		p.x, p.y = linear(0, slices.Max(xs)*1.02), linear(0, slices.Max(ys)*1.02)
		sec.Blocks = drawAll(all, p)
	}
	if slices.ContainsFunc(all, func(s *Series) bool { return s.offered }) {
		sec.Intro += " A surface keeps no measured throughput. " +
			"Its figures are the offered rate times the tokens of a request, for loads that held in some tier."
	}
	return sec
}
