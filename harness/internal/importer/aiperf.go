package importer

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// An aiperfMetric is a metric's statistics in the unit that its file names. A count or a rate has only a mean.
type aiperfMetric struct {
	spread
	unit string
}

// aiperfLatencies maps AIPerf's metrics to slobench's. Its inter_token_latency is one mean for each request, which is TPOT,
// and the single gaps are inter_chunk_latency. Its first token may be reasoning, as slobench's may, and its first output token may not.
var aiperfLatencies = []struct{ tag, name string }{
	{"time_to_first_token", "ttft"},
	{"ttft", "ttft"}, // in 0.1
	{"time_to_first_output_token", "answer"},
	{"inter_token_latency", "tpot"},
	{"inter_chunk_latency", "itl"},
	{"request_latency", "e2e"},
}

// aiperfPerSecond returns how many of a metric's unit of time make a second.
func aiperfPerSecond(o *object, tag, unit string) float64 {
	if unit == "" || perSecond[unit] == 0 {
		o.fail("%s has the unit %s, where ns, us, ms or sec is needed", tag, textfile.Quote(unit))
	}
	return perSecond[unit]
}

// aiperfSummary reads the metrics of the JSON or the CSV, which leave warm-up out. Errors go to o.
func aiperfSummary(o *object, metric func(tag string) aiperfMetric) *summary {
	count := func(tag string) float64 { return orZero(metric(tag).mean) } // AIPerf writes no count of 0
	s := &summary{
		figures:   Trial{},
		succeeded: count("request_count"), failed: count("error_request_count"),
		prompt: metric("input_sequence_length").mean, reply: metric("output_sequence_length").mean,
		seconds:  math.NaN(),
		unlisted: "its summary lists no requests: import the whole profile_export.jsonl of the same run with it",
	}
	if m := metric("benchmark_duration"); m.mean > 0 {
		s.seconds = m.mean / aiperfPerSecond(o, "benchmark_duration", m.unit)
	}
	for _, latency := range aiperfLatencies {
		if m := metric(latency.tag); m.mean > 0 {
			s.figures.setLatency(latency.name, m.spread, aiperfPerSecond(o, latency.tag, m.unit))
		}
	}
	for unit, tag := range map[string]string{
		benchfile.RequestRate: "request_throughput",
		benchfile.OutputRate:  "output_token_throughput",
		totalRate:             "total_token_throughput",
		benchfile.Goodput:     "goodput",
	} {
		s.figures.set(unit, metric(tag).mean)
	}
	if s.succeeded == 0 && s.figures.has(isTime) {
		o.fail("the result has latencies and no count of requests: it may be cut short")
	}
	return s
}

// aiperfMetrics returns the object that holds the metrics of a summary, which 0.1 keeps under a key.
func aiperfMetrics(o *object) *object {
	if o.has("records") {
		return o.inner("records")
	}
	return o
}

// readAIPerf reads profile_export_aiperf.json.
func readAIPerf(o *object) Run {
	metrics := aiperfMetrics(o)
	s := aiperfSummary(o, func(tag string) aiperfMetric {
		m := metrics.inner(tag)
		return aiperfMetric{spread{0, m.number("avg"), m.number("p50"), m.number("p95"), m.number("p99")}, m.text("unit")}
	})
	listed := 0.0
	for _, cause := range o.objects("error_summary") {
		listed += cause.count("count")
	}
	s.form, s.failed, s.interrupted = asJSON, max(s.failed, listed), o.text("was_cancelled") == "true"
	run := s.run(o, aiperf)
	describeAIPerf(o.inner("input_config"), &run)
	return run
}

// describeAIPerf reads the settings, which are a list of phases in later versions and one loadgen in earlier ones.
func describeAIPerf(config *object, run *Run) {
	endpoint, load := config.inner("endpoint"), config.inner("loadgen")
	var models []string
	for _, name := range slices.Concat(endpoint.list("model_names"), config.list("models.items.#.name")) {
		models = append(models, scalar(name))
	}
	run.Model = strings.Join(models, ",")

	phases := slices.DeleteFunc(config.objects("phases"), func(phase *object) bool {
		return phase.text("exclude_from_results") == "true" || phase.text("kind", "name") == "warmup"
	})
	if len(phases) == 1 {
		load = phases[0]
	}
	rate, concurrency := decimal(load.number("rate", "request_rate")), decimal(load.number("concurrency"))
	run.sent = present(
		pair("num_prompts", load.text("requests", "request_count")), pair("duration", load.text("duration", "benchmark_duration")))
	if rate != "" {
		run.sent = append(run.sent, pair("arrivals", cmp.Or(load.text("type", "arrival_pattern", "request_rate_mode"), "poisson")))
	} else if load.text("type") == "fixed_schedule" || config.text("input.fixed_schedule") == "true" {
		rate = "trace"
	}
	if rate != "" {
		run.summary.hiddenCap = concurrency
	}
	run.parts = present(pair("rate", rate), pair("c", concurrency))
	if len(phases) > 1 {
		run.summary.warnings = append(run.summary.warnings, "the figures are of "+decimal(float64(len(phases)))+" phases together")
	}
	run.setup = present(pair("endpoint_type", endpoint.text("type")), pair("streaming", cmp.Or(endpoint.text("streaming"), "false")))
	run.settings = slices.Concat(run.sent, run.setup)
}
