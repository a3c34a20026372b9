package importer

import (
	"cmp"
	"regexp"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// readEngineResult reads a result of vLLM or SGLang.
func readEngineResult(o *object, tool string, terms *slo.SLO) Run {
	run := o.run(tool)
	switch tool {
	case vllmLatency:
		readLatency(o, &run)
	case vllmThroughput:
		readThroughput(o, &run)
	default:
		readServing(o, &run, terms)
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
		run.Workload = "about " + tokens + " tokens a request"
	}
	// tokens_per_second counts the prompts too, so it is not an output rate.
	trial := Trial{elapsedTime: o.positive("elapsed_time"), totalRate: o.positive("tokens_per_second")}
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
