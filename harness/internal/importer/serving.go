package importer

import (
	"cmp"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// readServing reads a result of vllm bench serve or of SGLang's bench_serving, which grew from it.
func readServing(o *object, run *Run, terms *slo.SLO) {
	rate, concurrency := requestRate(o), decimal(o.number("max_concurrency"))
	describeServing(o, run, rate, concurrency)
	trial := Trial{}
	run.Trials = []Trial{trial}
	readLatencies(o, trial)
	trial.setLength(benchfile.PromptLength, o.number("total_input_tokens"), o.number("completed"))
	trial.setLength(benchfile.ReplyLength, o.number("total_output_tokens"), o.number("completed"))
	for _, rate := range []struct{ key, unit string }{
		{"request_throughput", benchfile.RequestRate},
		{"output_throughput", benchfile.OutputRate},
		{"input_throughput", inputRate},
		{"total_token_throughput", totalRate},
		{"total_throughput", totalRate},
		{"request_goodput", benchfile.Goodput},
		{"request_goodput:", benchfile.Goodput}, // as some versions of vLLM spell it
	} {
		trial.set(rate.unit, o.number(rate.key))
	}

	failed := failures(o)
	if terms != nil && len(o.list("ttfts")) > 0 {
		run.Verdict = judgeRequests(o, *terms, failed)
		failed = float64(run.Verdict.Failed)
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
	if run.Verdict == nil {
		return
	}
	trial.setVerdict(run.Verdict, o.number("duration"))
	if rate != "inf" && concurrency != "" {
		o.file.warn(o.line, "%s", capWarning(concurrency))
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
