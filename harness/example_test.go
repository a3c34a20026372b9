package harness_test

import (
	"testing"
	"time"

	"github.com/slobench/slobench/harness"
)

// t stands for the parameter of a test function.
var t *testing.T

// A suite of one load, with a workload and an SLO of its own.
func ExampleRun_Load() {
	run := harness.Open(t, "chat")
	result := run.Load(t, harness.Load{
		Rate:     4,
		Workload: harness.Workload{InputTokens: 512, OutputTokens: 64},
		SLO:      harness.SLO{TTFT: 500 * time.Millisecond, TPOT: 30 * time.Millisecond},
	})
	harness.Require(t, result)
	t.Log("median TTFT:", result.TTFT.P50)
}

// A subtest for each load. The last one is only reported.
func ExampleRun_Table() {
	harness.Open(t, "prompts").Table(t,
		harness.Load{Name: "short", Concurrency: 8, Workload: harness.Workload{InputTokens: 256}},
		harness.Load{Name: "long", Concurrency: 8, Workload: harness.Workload{InputTokens: 8192}},
		harness.Load{Name: "crowd", Concurrency: 64, Optional: true},
	)
}

// Gating one load on the baseline that SLOBENCH_BASELINE or SLOBENCH_BASELINE_URL names.
func ExampleRun_Compare() {
	harness.Open(t, "upgrade").Compare(t, harness.Load{Rate: 2, Requests: 32})
}
