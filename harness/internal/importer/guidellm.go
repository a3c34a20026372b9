package importer

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// A guideMetric is one of GuideLLM's distributions: its key in JSON, and the first two header cells of its columns in CSV.
type guideMetric struct{ key, columns string }

// guideSummary maps GuideLLM's metrics to slobench's, given their statistics over the successful requests.
//
// Its time_per_output_token_ms is left out. Since 0.4 that includes the time to the first token, and
// before, it divided the decoding time by one token too many. Its inter_token_latency_ms is TPOT in every version.
func guideSummary(statistics func(guideMetric) spread) *summary {
	s := &summary{
		figures: Trial{},
		prompt:  statistics(guideMetric{"prompt_token_count", "Token Metrics, Successful Input Tokens"}).mean,
		reply:   statistics(guideMetric{"output_token_count", "Token Metrics, Successful Output Tokens"}).mean,
	}
	for _, latency := range []struct {
		guideMetric
		name      string
		perSecond float64
	}{
		{guideMetric{"time_to_first_token_ms", "Time to First Token, Successful ms"}, "ttft", 1e3},
		{guideMetric{"time_to_first_output_token_ms", "Time to First Output Token, Successful ms"}, "answer", 1e3},
		{guideMetric{"inter_token_latency_ms", "Inter Token Latency, Successful ms"}, "tpot", 1e3},
		{guideMetric{"request_latency", "Request Latency, Successful Sec"}, "e2e", 1},
	} {
		found := statistics(latency.guideMetric)
		s.figures.setLatency(latency.name, found, latency.perSecond)
		if found.min == 0 && found.mean > 0 && latency.name != "tpot" { // where such a request has no weight
			const lowered = "GuideLLM put 0 for the requests that have no %s, which lowers the %s figures"
			s.warnings = append(s.warnings, fmt.Sprintf(lowered, latency.key, latency.name))
		}
	}
	for unit, metric := range map[string]guideMetric{
		benchfile.RequestRate: {"requests_per_second", "Server Throughput, Successful Requests/Sec"},
		benchfile.OutputRate:  {"output_tokens_per_second", "Token Throughput, Successful Output Tokens/Sec"},
		totalRate:             {"tokens_per_second", "Token Throughput, Successful Total Tokens/Sec"},
	} {
		if rate := statistics(metric).mean; rate > 0 { // the CSV has no column for a rate of 0
			s.figures[unit] = rate
		}
	}
	return s
}

// readGuideLLM reads a report, which holds a benchmark for each load.
func readGuideLLM(report *object) (runs []Run) {
	for _, benchmark := range report.objects("benchmarks") {
		load := guideLoad{
			strategy: benchmark.inner("config.strategy"), profile: benchmark.inner("config.profile"),
			backend: benchmark.inner("config.backend"), limits: benchmark.inner("config.constraints"),
			args: report.inner("args"), index: benchmark.number("config.run_index"),
		}
		totals := benchmark.inner("metrics.request_totals")
		if benchmark.has("worker") {
			load, totals = earlyGuideLoad(benchmark.inner("args"), benchmark.inner("worker")), benchmark.inner("request_totals")
		}
		s := guideSummary(func(metric guideMetric) spread {
			d := benchmark.inner("metrics." + metric.key + ".successful")
			return spread{d.number("min"), d.number("mean"), d.number("median"), d.number("percentiles.p95"), d.number("percentiles.p99")}
		})
		s.form, s.seconds = asJSON, benchmark.number("duration")
		s.succeeded, s.failed, s.unfinished = totals.count("successful"), totals.count("errored"), totals.count("incomplete")
		listGuideRequests(benchmark, load, s)
		runs = append(runs, load.describe(s.run(report, guideLLM)))
	}
	if len(runs) == 0 {
		report.fail("GuideLLM's report holds no benchmark")
	}
	return runs
}

// A guideLoad is the settings of one benchmark, as both the JSON and the CSV hold them.
type guideLoad struct {
	strategy, profile, backend, limits *object
	args                               *object // of the whole run
	index                              float64 // among the run's benchmarks, from 0
}

// earlyGuideLoad finds the settings where they were before 0.4.
func earlyGuideLoad(args, worker *object) guideLoad {
	return guideLoad{
		strategy: args.inner("strategy"), profile: args.inner("profile"), backend: worker,
		limits: args, args: args, index: args.number("strategy_index"),
	}
}

// own returns this benchmark's value of a setting, which may list one for each benchmark.
func (l guideLoad) own(setting gjson.Result) gjson.Result {
	if setting.IsArray() {
		return setting.Get(decimal(math.Trunc(l.index)))
	}
	return setting
}

func (l guideLoad) kind() string { return strings.ToLower(strings.TrimSpace(l.strategy.text("type_"))) }

// paced reports whether requests were due at set times, whatever the replies did.
func (l guideLoad) paced() bool { return l.kind() == "constant" || l.kind() == "poisson" }

func (l guideLoad) route() string {
	return cmp.Or(l.backend.text("request_format"), l.args.text("data_request_formatter"))
}

func (l guideLoad) describe(run Run) Run {
	kind, most := l.kind(), decimal(l.strategy.number("max_concurrency"))
	run.Model = cmp.Or(l.backend.text("model", "backend_model"), l.args.text("model"))
	run.sent = present(
		pair("num_prompts", scalar(l.own(l.limits.value("max_requests.args.count", "max_requests.max_num", "max_number")))),
		pair("duration", scalar(l.own(l.limits.value("max_duration.args.seconds", "max_seconds.max_duration", "max_duration")))),
	)
	run.setup = present(pair("endpoint_type", l.route()), pair("streaming", l.backend.text("stream")))
	part := pair("rate", kind)
	switch {
	case kind == "synchronous":
		part = pair("c", "1")
	case kind == "concurrent":
		part = pair("c", decimal(l.strategy.number("streams")))
	case kind == "throughput":
		part.Value = "inf"
	case l.paced():
		part.Value = decimal(l.strategy.number("rate"))
		run.sent = append(run.sent, pair("arrivals", kind))
	default:
		run.summary.warnings = append(run.summary.warnings, "slobench does not know the strategy "+textfile.Quote(kind)+
			", so the benchmark's name gives no load, and a verdict leaves out how long requests waited to be sent")
	}
	if kind == "throughput" || l.paced() {
		run.setup = append(run.setup, present(pair("max_concurrency", most))...)
	}
	run.settings = slices.Concat(run.sent, run.setup)
	// A sweep derives its rates from what it measured, so no two sweeps have the same ones.
	if size := l.profile.text("sweep_size"); size != "" && l.paced() {
		if part.Value != "" {
			run.setup = append(run.setup, pair("rate", decimal(plain.Round(l.strategy.number("rate"), 3))))
		}
		part = pair("sweep", decimal(l.index+1)+"of"+size)
	}
	run.parts = present(part)
	return run
}

// listGuideRequests gives s the measured requests, if the benchmark lists them all.
func listGuideRequests(benchmark *object, load guideLoad, s *summary) {
	lists, from, to := benchmark.inner("requests"), benchmark.number("start_time"), benchmark.number("end_time")
	paced, tokenless := load.paced(), nonGenerative.MatchString(load.route())
	var requests, cutOff []record.Request
	for _, list := range []struct {
		status string
		total  float64
	}{{"successful", s.succeeded}, {"errored", s.failed}, {"incomplete", s.unfinished}} {
		listed := lists.objects(list.status)
		// Since 0.4 the lists keep warm-up and cool-down, and the totals count what overlaps the time between them.
		if float64(len(listed)) != list.total {
			listed = slices.DeleteFunc(listed, func(o *object) bool {
				return o.number("request_end_time") < from || o.number("request_start_time") > to
			})
		}
		if float64(len(listed)) != list.total {
			s.unlisted = fmt.Sprintf("it counts %v %s requests and lists %d: run GuideLLM without sampling them",
				list.total, list.status, len(listed))
			return
		}
		for _, o := range listed {
			r := guideRequest(o, paced)
			switch {
			case list.status == "incomplete":
				r.E2E = millis(o.number("request_end_time", "end_time") - o.number("request_start_time", "start_time")).Or(0)
				r.TTFT = r.TTFT.Or(r.E2E)
				cutOff = append(cutOff, r)
				continue
			case list.status == "errored":
				r.Status = record.ErrorEvent
			case r.OutputTokens == 0 && !tokenless:
				r.Status = record.EmptyReply
			}
			requests = append(requests, r)
		}
	}
	s.requests, s.cutOff = requests, cutOff
}

func guideRequest(o *object, paced bool) record.Request {
	r := listedRequest(o.number("prompt_tokens"), o.number("output_tokens"))
	r.E2E = millis(o.number("request_latency"))
	if ttft := o.number("time_to_first_token_ms"); ttft > 0 {
		r.TTFT = record.Millis(ttft)
	}
	if r.OutputTokens > 1 && r.TTFT.Present() {
		r.TPOT = record.Millis(o.number("inter_token_latency_ms"))
	}
	// Later turns of a conversation wait for a reply, which is not a delay.
	if paced && !(o.number("info.turn_index") > 0) {
		due := o.number("info.timings.targeted_start", "scheduler_info.targeted_start_time")
		r.Wait = max(0, millis(o.number("request_start_time", "start_time")-due).Or(0))
	}
	return r
}
