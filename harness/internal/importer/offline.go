package importer

import (
	"strconv"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// readLatency makes a trial of each iteration. Where the file lists none, its mean and percentiles are one trial.
func readLatency(o *object, run *Run) {
	run.base = "OfflineLatency"
	mean := o.positive("avg_latency")
	for _, seconds := range o.numbers("latencies", o.fields["latencies"]) {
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
	run.base, run.parts = "OfflineThroughput", present(benchfile.Pair{Key: "requests", Value: decimal(requests)})
	if tokens := about(o.number("total_num_tokens") / requests); tokens != "" {
		run.Workload = "about " + tokens + " tokens a request"
	}
	// tokens_per_second counts the prompts too, so it is not an output rate.
	trial := Trial{elapsedTime: o.positive("elapsed_time"), totalRate: o.positive("tokens_per_second")}
	trial.set(benchfile.RequestRate, o.number("requests_per_second"))
	trial.setLength(benchfile.RequestLength, o.number("total_num_tokens"), requests)
	run.Trials = []Trial{trial}
}
