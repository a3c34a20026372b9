package importer

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// readEngineResult reads a result of vLLM or SGLang.
func readEngineResult(o *object, tool string, listed bool) Run {
	run := o.run(tool)
	switch tool {
	case vllmLatency:
		readLatency(o, &run)
	case vllmThroughput:
		readThroughput(o, &run)
	default:
		readServing(o, &run, listed)
	}
	describeEngine(o, &run)
	checkLatencies(o, run)
	return run
}

// readLatency makes a trial of each iteration. Where the file lists none, its mean and percentiles are one trial.
func readLatency(o *object, run *Run) {
	run.base = "OfflineLatency"
	mean := o.positive("avg_latency")
	for _, seconds := range o.numbers("latencies") {
		run.Trials = append(run.Trials, Trial{batchTime: seconds})
	}
	if len(run.Trials) > 0 {
		return
	}
	trial, percentiles := Trial{batchTime: mean}, o.inner("percentiles")
	for key := range percentiles.fields {
		if rank, err := strconv.ParseFloat(key, 64); err == nil && rank >= 0 && rank <= 100 {
			trial.set("batch-p"+decimal(rank)+"-sec", percentiles.number(key))
		}
	}
	run.Trials = []Trial{trial}
}

func readThroughput(o *object, run *Run) {
	requests := o.number("num_requests")
	run.base, run.parts = "OfflineThroughput", present(pair("requests", decimal(requests)))
	if tokens := about(o.number("total_num_tokens") / requests); tokens != "" {
		run.Workload = "about " + tokens + " tokens a request" // a format: stored results are compared by it, so do not reword it
	}
	// tokens_per_second counts the prompts too, so it is not an output rate.
	trial := Trial{elapsedTime: o.positive("elapsed_time"), benchfile.TotalRate: o.positive("tokens_per_second")}
	trial.set(benchfile.RequestRate, o.number("requests_per_second"))
	trial.setLength(benchfile.RequestLength, o.number("total_num_tokens"), requests)
	run.Trials = []Trial{trial}
}

// An engine's settings are in SGLang's server_info, or in the metadata that a user adds to any result. Both also hold
// secrets and what changes with every start, such as ports and seeds, so settings are known by their names.
var (
	// layoutKey matches those that say what ran on which hardware.
	layoutKey = regexp.MustCompile(`^((tp|dp|pp|ep)(_size)?|\w+_parallel_size|nnodes|(num_)?gpus?|device|quantization|(kv_cache_)?dtype)$`)
	// tuningKey matches the others. There are hundreds, and their defaults change from version to version.
	tuningKey = regexp.MustCompile(`^(enable|disable|schedule)_|_(size|backend|bs)$|^speculative_(algorithm|num_|eagle_)|^(` +
		`version|(in|out)put_len|context_length|max_model_len|mem_fraction_static|gpu_memory_utilization|stream_interval|` +
		`disaggregation_mode|max_(running_requests|prefill_tokens|total_tokens|num_seqs|num_batched_tokens))$`)
)

// describeEngine adds the engine's settings to those that tell runs apart.
func describeEngine(o *object, run *Run) {
	for _, holder := range []*object{o, o.inner("server_info")} {
		for _, key := range holder.keys() {
			switch setting := pair(key, holder.setting(key)); {
			case layoutKey.MatchString(key):
				run.settings, run.setup = append(run.settings, setting), append(run.setup, setting)
			case tuningKey.MatchString(key):
				run.settings = append(run.settings, setting)
			}
		}
	}
}

// setting returns a value as it goes in a name, where 4 and "4.0" are alike.
func (o *object) setting(key string) string {
	return cmp.Or(strings.TrimSuffix(o.text(key), ".0"), benchfile.None)
}

var (
	// latencyKey matches a statistic, a metric and a unit. The tools write milliseconds, and scripts around them convert and rename.
	latencyKey = regexp.MustCompile(`^(mean|median|std|min|max|p\d+(?:\.\d+)?)` +
		`_(ttft|tpot|itl|e2el|e2e|e2e_latency)(?:_(s|sec|seconds|ms|us|ns))?$`)
	perSecond = map[string]float64{"": 1, "s": 1, "sec": 1, "seconds": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
	// likeLatency matches any key that may hold one.
	likeLatency = regexp.MustCompile(`(?i)ttft|tpot|latenc|time_to_first|time_per_output|(^|[^a-z])(itls?|e2el?)($|[^a-z])`)
)

// readLatencies adds a serving result's latencies to a trial.
func readLatencies(o *object, trial Trial) {
	var bare []string
	for _, key := range o.keys() {
		match := latencyKey.FindStringSubmatch(key)
		if match == nil || match[3] != "ms" && o.has(match[1]+"_"+match[2]+"_ms") {
			continue
		}
		seconds := o.number(key) / perSecond[match[3]]
		if !(seconds > 0) { // the tools write 0 where they had no sample, which would pass for the best latency ever
			continue
		}
		metric := strings.NewReplacer("e2el", "e2e", "e2e_latency", "e2e").Replace(match[2])
		trial[metric+"-"+strings.Replace(match[1], "median", "p50", 1)+"-sec"] = seconds
		if match[3] != "" {
			continue
		}
		bare = append(bare, key)
		if seconds > o.number("duration") {
			o.fail("%s names no unit, and in seconds it would be longer than the whole run: "+
				"end the key in _ms if it is in milliseconds", key)
		}
	}
	if len(bare) > 0 {
		o.file.warn(0, "read as seconds, for want of a unit: %s", plain.List(bare))
	}
}

// checkLatencies warns of what looks like a latency and became no figure. If the run then has no time
// at all, that is an error, as a gate would pass it on its throughput alone.
func checkLatencies(o *object, run Run) {
	timed := run.Trials[0].has(isTime)
	var unread []string
	for _, key := range o.keys() {
		switch {
		case !likeLatency.MatchString(key), !o.value(key).Exists():
		case run.Tool == vllmLatency && (key == "avg_latency" || key == "latencies"):
		case run.Tool != vllmLatency && run.Tool != vllmThroughput && latencyKey.MatchString(key):
		case key == "ttfts" || key == "itls":
			if key == "ttfts" && !timed && run.requests == nil && run.Trials[0][benchfile.Failures] == 0 {
				o.file.warn(0, "the result lists each request's latency but has no summary of them, so only an SLO flag judges them")
			}
		default:
			unread = append(unread, textfile.Quote(key))
		}
	}
	switch {
	case len(unread) == 0:
	case timed || run.requests != nil:
		o.file.warn(0, "not read, though it may be a latency: %s", plain.List(unread))
	default:
		o.fail("no latency could be read from %s: name the keys as the tools do, such as median_ttft_ms or p99_tpot_ms", plain.List(unread))
	}
}

// readServing reads a result of vllm bench serve or of SGLang's bench_serving, which grew from it.
func readServing(o *object, run *Run, listed bool) {
	rate, concurrency := requestRate(o), decimal(o.number("max_concurrency"))
	describeServing(o, run, rate, concurrency)
	trial := Trial{}
	run.Trials = []Trial{trial}
	readLatencies(o, trial)
	trial.setLength(benchfile.PromptLength, o.number("total_input_tokens"), o.number("completed"))
	trial.setLength(benchfile.ReplyLength, o.number("total_output_tokens"), o.number("completed"))
	trial.set(benchfile.RequestRate, o.number("request_throughput"))
	trial.set(benchfile.OutputRate, o.number("output_throughput"))
	trial.set(benchfile.InputRate, o.number("input_throughput"))
	trial.set(benchfile.TotalRate, o.number("total_token_throughput"))
	trial.set(benchfile.TotalRate, o.number("total_throughput"))
	trial.set(benchfile.Goodput, o.number("request_goodput"))
	trial.set(benchfile.Goodput, o.number("request_goodput:")) // as some versions of vLLM spell it

	failed := failures(o)
	if listed && len(o.list("ttfts")) > 0 {
		run.requests = readRequests(o)
		checkListed(o, run.requests, failed)
		failed = float64(lo.CountBy(run.requests, func(r record.Request) bool { return !r.OK() }))
	}
	trial.set(benchfile.Failures, failed)
	if math.IsNaN(failed) {
		trial.set(completed, o.number("completed"))
	} else if failed > 0 {
		o.file.warn(o.line, "%s", failureWarning(failed, reportedFailures(o)))
	}
	if !trial.has(func(unit string) bool { return benchfile.OwnUnit(unit).Better != 0 }) {
		o.fail("the result holds no figure")
	}
}

// failureWarning tells of failed requests, of which the tool reported some.
func failureWarning(failed, reported float64) string {
	if failed > reported {
		return fmt.Sprintf("%v of the requests failed, though the tool took %v of them for completed: "+
			"they have an error or no reply, and may lower its latencies", failed, failed-reported)
	}
	return fmt.Sprintf("%v of the requests failed, and the latencies cover only the others", failed)
}

// requestRate returns the offered rate as it goes in a name: a number, "inf", or "" if the file does not say.
func requestRate(o *object) string {
	if rate := strings.ToLower(o.text("request_rate")); rate == "inf" || rate == "infinity" {
		return "inf"
	} else if rate == "trace" { // SGLang, replaying timestamps
		return rate
	}
	return decimal(o.number("request_rate"))
}

func describeServing(o *object, run *Run, rate, concurrency string) {
	run.most, run.peak, run.seconds = o.number("max_concurrency"), o.number("max_concurrent_requests"), o.number("duration")
	run.date, _ = time.Parse("20060102-150405", o.text("date")) // SGLang writes none
	if !o.value("ramp_up_strategy").Exists() {
		run.rate, _ = strconv.ParseFloat(rate, 64) // a trace has none
	}
	if rate == "inf" && concurrency != "" {
		rate = "" // a closed loop, named as slobench names its own
	}
	dataset, server := o.text("dataset_name"), o.inner("server_info")
	run.base, run.Model = "Serving", cmp.Or(o.text("model_id"), server.text("model_path"))
	run.parts = present(pair("rate", rate), pair("c", concurrency), pair("dataset", dataset))
	if version := server.text("version"); version != "" {
		run.runtime = "sglang " + version
	}
	describeClient(o, run)

	// SGLang writes the lengths of its random dataset whichever dataset ran.
	if strings.HasPrefix(dataset, "random") && o.has("random_input_len") {
		in, out := decimal(o.number("random_input_len")), decimal(o.number("random_output_len"))
		run.parts = append(run.parts, present(pair("in", in), pair("out", out))...)
		return
	}
	done := o.number("completed")
	run.Workload = aboutLengths(o.number("total_input_tokens")/done, o.number("total_output_tokens")/done)
	if prompt := about(o.number("total_input_tokens") / done); prompt != "" && !o.has("output_throughput") && !o.has("total_output_tokens") {
		run.Workload = "about " + prompt + " tokens in" // a format, like that of aboutLengths
	}
}

// describeClient adds the settings of the tool itself. Its versions differ in which of them they write.
func describeClient(o *object, run *Run) {
	written := func(key string) []benchfile.Pair {
		return present(pair(key, strings.TrimSuffix(o.text(key), ".0")))
	}
	ramp := pair("ramp_up", o.setting("ramp_up_strategy"))
	if ramp.Value != benchfile.None {
		ramp.Value += ":" + o.setting("ramp_up_start_rps") + ":" + o.setting("ramp_up_end_rps")
	}
	run.setup, run.sent = slices.Concat(written("backend"), written("endpoint_type")), append(written("num_prompts"), ramp)
	run.settings = slices.Concat(run.setup, present(pair("label", o.setting("label")), pair("tag", o.setting("tag"))),
		written("num_prompts"), written("burstiness"), written("random_range_ratio"), []benchfile.Pair{ramp})

	if !o.has("num_prompts") { // SGLang, whose count falls both with fewer prompts and with failures
		run.setup = append(run.setup, written("completed")...)
	}
	// The tools write these whether or not they had an effect.
	if requestRate(o) != "inf" || ramp.Value != benchfile.None {
		run.sent = append(run.sent, written("burstiness")...)
	}
	switch o.text("dataset_name") {
	case "random", "random-ids", "image":
		run.sent = append(run.sent, written("random_range_ratio")...)
	case "sharegpt":
		length := pair("sharegpt_output_len", o.setting("sharegpt_output_len"))
		run.sent, run.settings = append(run.sent, length), append(run.settings, length)
	}
}

// nonGenerative matches the backends whose replies hold no tokens.
var nonGenerative = regexp.MustCompile(`embed|rerank|pooling|classify|score`)

// failures returns how many requests failed, or NaN if the file does not show it.
// The tools take a reply without a token for completed, which only their lists reveal.
func failures(o *object) float64 {
	failed := reportedFailures(o)
	ttfts, outputs, causes := o.list("ttfts"), o.list("output_lens"), o.list("errors")
	if len(ttfts) != len(outputs) || nonGenerative.MatchString(o.text("backend")) {
		return failed
	}
	listed := 0.0
	for i := range ttfts {
		if status(causes, i, o.parse("output_lens", outputs[i]), o.parse("ttfts", ttfts[i])) != record.OK {
			listed++
		}
	}
	if listed > 0 && !(failed > listed) {
		return listed
	}
	return failed
}

// reportedFailures returns how many requests failed by the tool's own summary, or NaN.
func reportedFailures(o *object) float64 {
	if failed := o.number("failed"); !math.IsNaN(failed) {
		return failed
	}
	sent := o.number("num_prompts")
	if listed := len(o.list("ttfts")); math.IsNaN(sent) && listed > 0 {
		sent = float64(listed)
	}
	return max(0, sent-o.number("completed"))
}
