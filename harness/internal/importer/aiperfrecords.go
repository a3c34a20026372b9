package importer

import (
	"math"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// readAIPerfRecords reads profile_export.jsonl, whose lines are the requests of one run, and derives the figures as AIPerf does.
func readAIPerfRecords(lines []*object) Run {
	s := &summary{form: asRecords, figures: Trial{}}
	latencies := map[string]result.Series{}
	first, last := math.Inf(1), math.Inf(-1)
	var prompts, replies float64
	for _, o := range lines {
		metadata, metrics := o.inner("metadata"), o.inner("metrics")
		if metadata.text("benchmark_phase") == "warmup" {
			continue
		}
		r := listedRequest(metrics.number("input_sequence_length.value"), metrics.number("output_sequence_length.value"))
		if o.value("error").Exists() || metadata.text("was_cancelled") == "true" {
			r.Status = record.ErrorEvent
			s.failed++
		} else {
			for name, values := range timeAIPerfRequest(metrics, &r) {
				latencies[name] = append(latencies[name], values...)
			}
			s.succeeded, prompts, replies = s.succeeded+1, prompts+float64(r.InputTokens), replies+float64(r.OutputTokens)
			start := metadata.positive("request_start_ns") / 1e9
			first, last = min(first, start), max(last, start+r.E2E.Seconds())
		}
		s.requests = append(s.requests, r)
	}
	for name, series := range latencies {
		all := series.Spread()
		s.figures.setLatency(name, spread{0, float64(all.Mean), float64(all.P50), float64(all.P95), float64(all.P99)}, 1e3)
	}
	s.prompt, s.reply, s.seconds = prompts/s.succeeded, replies/s.succeeded, math.NaN()
	if s.succeeded > 0 {
		s.seconds = last - first
		s.figures.set(benchfile.RequestRate, s.succeeded/s.seconds)
	}
	if replies > 0 {
		s.figures.set(benchfile.OutputRate, replies/s.seconds)
	}
	return s.run(lines[0], aiperf)
}

// timeAIPerfRequest gives a successful request its latencies, and returns them all by slobench's names.
func timeAIPerfRequest(metrics *object, r *record.Request) map[string]result.Series {
	latencies := map[string]result.Series{}
	for _, latency := range aiperfLatencies {
		var values []float64
		if latency.name == "itl" {
			values = metrics.numbers(latency.tag + ".value")
		} else if metrics.value(latency.tag + ".value").Exists() {
			values = append(values, metrics.number(latency.tag+".value"))
		}
		unit := metrics.text(latency.tag + ".unit")
		for _, value := range values {
			value *= 1e3 / aiperfPerSecond(metrics, latency.tag, unit)
			latencies[latency.name] = append(latencies[latency.name], record.Millis(value))
		}
	}
	for name, field := range map[string]*record.Millis{"ttft": &r.TTFT, "tpot": &r.TPOT, "e2e": &r.E2E, "itl": &r.MaxITL} {
		for _, value := range latencies[name] {
			*field = max(field.Or(0), value)
		}
	}
	if !r.E2E.Present() {
		metrics.fail("the request has neither an error nor a request_latency")
	}
	return latencies
}
