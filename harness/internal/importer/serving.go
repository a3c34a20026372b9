package importer

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

var latencyKey = regexp.MustCompile(`^(mean|median|std|max|p\d+(?:\.\d+)?)_(ttft|tpot|itl|e2el|e2e_latency)_ms$`)

// readServing reads a result of vllm bench serve or of SGLang's bench_serving,
// which grew from it, and returns warnings.
func readServing(o *object, run *Run, terms *slo.SLO) (warnings []string) {
	rate, concurrency := requestRate(o), decimal(o.number("max_concurrency"))
	describeServing(o, run, rate, concurrency)
	trial := Trial{}
	run.Trials = []Trial{trial}
	for _, key := range slices.Sorted(maps.Keys(o.fields)) {
		if match := latencyKey.FindStringSubmatch(key); match != nil {
			statistic := strings.Replace(match[1], "median", "p50", 1)
			metric := strings.NewReplacer("e2el", "e2e", "e2e_latency", "e2e").Replace(match[2])
			// The tools write 0 where they had no sample, which would pass for the best latency ever.
			if ms := o.number(key); ms > 0 {
				trial[metric+"-"+statistic+"-sec"] = ms / 1000
			}
		}
	}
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

	warn := func(format string, args ...any) {
		warnings = append(warnings, textfile.Errorf(o.path, o.line, format, args...).Error())
	}
	failed := failures(o)
	if trial.set(benchfile.Failures, failed); math.IsNaN(failed) {
		trial.set(completed, o.number("completed"))
	} else if failed > 0 {
		warn("%v of the requests failed, and the latencies cover only the others", failed)
	}
	if len(trial) == 0 {
		o.fail("the result holds no figure")
	}
	if terms == nil || len(o.list("ttfts", o.fields["ttfts"])) == 0 {
		return warnings
	}
	run.Verdict = judgeRequests(o, *terms, failed)
	trial[benchfile.PassRatio] = float64(run.Verdict.Passed) / float64(run.Verdict.Requests)
	delete(trial, benchfile.Goodput) // that was by the tool's own limits
	trial.set(benchfile.Goodput, float64(run.Verdict.Passed)/o.number("duration"))
	if rate != "inf" && concurrency != "" {
		warn("the tool does not record the wait behind its cap of %s requests, so the verdict leaves that wait out", concurrency)
	}
	return warnings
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
	run.parts = present(
		benchfile.Pair{Key: "rate", Value: rate},
		benchfile.Pair{Key: "c", Value: concurrency},
		benchfile.Pair{Key: "dataset", Value: dataset},
	)
	if version := server.text("version"); version != "" {
		run.runtime = "sglang " + version
	}
	for _, key := range []string{"backend", "endpoint_type", "label", "tag"} {
		run.settings = append(run.settings, present(benchfile.Pair{Key: key, Value: o.text(key)})...)
	}
	for _, key := range []string{"num_prompts", "burstiness", "random_range_ratio"} {
		run.settings = append(run.settings, present(benchfile.Pair{Key: key, Value: strings.TrimSuffix(o.text(key), ".0")})...)
	}

	// SGLang writes the lengths of its random dataset whichever dataset ran.
	if strings.HasPrefix(dataset, "random") && o.has("random_input_len") {
		run.parts = append(run.parts, present(
			benchfile.Pair{Key: "in", Value: decimal(o.number("random_input_len"))},
			benchfile.Pair{Key: "out", Value: decimal(o.number("random_output_len"))},
		)...)
		return
	}
	done := o.number("completed")
	input, output := about(o.number("total_input_tokens")/done), about(o.number("total_output_tokens")/done)
	if input != "" && output != "" {
		run.Workload = "about " + input + " tokens in, " + output + " out"
	}
}

// failures returns how many requests failed, or NaN if the file does not show it.
func failures(o *object) float64 {
	if failed := o.number("failed"); !math.IsNaN(failed) {
		return failed
	}
	sent := o.number("num_prompts")
	if listed := len(o.list("ttfts", o.fields["ttfts"])); math.IsNaN(sent) && listed > 0 {
		sent = float64(listed)
	}
	return max(0, sent-o.number("completed"))
}
