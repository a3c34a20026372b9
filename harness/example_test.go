package harness_test

import (
	"go/doc"
	"go/parser"
	"go/token"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/livetest"
)

// t stands for the parameter of a test function.
var t *testing.T

// A suite of one load, with a workload and an SLO of its own.
func ExampleRun_Load() {
	run := harness.Open(t, "chat")
	result := run.Load(t, harness.Load{
		Concurrency: 2,
		Requests:    8,
		Workload:    harness.Workload{InputTokens: 512, OutputTokens: 16},
		SLO:         harness.SLO{TTFT: time.Minute, Stall: time.Minute, TPOT: harness.NoLimit},
	})
	harness.Require(t, result)
	t.Log("median TTFT:", result.TTFT.P50)
}

// A subtest for each load. The last one is only reported.
func ExampleRun_Table() {
	harness.Open(t, "prompts").Table(t,
		harness.Load{Name: "short", Concurrency: 2, Workload: harness.Workload{InputTokens: 256}},
		harness.Load{Name: "long", Concurrency: 2, Workload: harness.Workload{Input: "uniform:2000:4000"}},
		harness.Load{Name: "crowd", Concurrency: 8, Optional: true},
	)
}

// A table test on two servers, with assertions of its own.
func ExampleRun_Each() {
	run := harness.OpenOn(t, "sizes",
		harness.Server{Name: "small", Sim: &sim.Config{MaxSeqs: 2}},
		harness.Server{Name: "large", Sim: &sim.Config{MaxSeqs: 8}, GPUs: 2},
	)
	table := []harness.Load{
		{Name: "greetings", Concurrency: 4, KeepReplies: true, Workload: harness.Workload{Prompts: &[]string{"Hello!", "Good day."}}},
	}
	run.Each(t, table, func(t *testing.T) {
		for _, load := range table {
			t.Run(load.Name, func(t *testing.T) {
				got := run.Load(t, load)
				assert.Less(got.T, got.Stall.Max, time.Minute)
				for _, request := range got.Records() {
					assert.NotEmpty(got.T, request.Reply)
				}
			})
		}
	})
}

// The capacity under a workload of the test's own. The test fails if it is below the Rate.
func ExampleRun_SearchFor() {
	for _, found := range harness.Open(t, "short-answers").SearchFor(t, harness.Load{
		Rate:     1,
		Duration: 20 * time.Second,
		Workload: harness.Workload{InputTokens: 512, OutputTokens: 64},
	}) {
		t.Logf("%s holds %.1f requests a second", found.Config, found.Rate)
	}
}

// Gating one load on the baseline that SLOBENCH_BASELINE or SLOBENCH_BASELINE_URL names.
func ExampleRun_Compare() {
	run := harness.Open(t, "upgrade")
	run.Compare(t, harness.Load{Concurrency: 1, Requests: 2})
	for _, c := range run.Changes() {
		t.Log(c.Metric, "went from", c.Base, "to", c.New)
	}
}

// Examples take no test, so go test only compiles them. This runs them.
func TestExamples(test *testing.T) {
	examples := map[string]func(){
		"Run_Load": ExampleRun_Load, "Run_Table": ExampleRun_Table, "Run_Each": ExampleRun_Each, "Run_Compare": ExampleRun_Compare,
	}
	file, err := parser.ParseFile(token.NewFileSet(), "example_test.go", nil, parser.ParseComments)
	require.NoError(test, err)
	for _, example := range doc.Examples(file) {
		if example.Name != "Run_SearchFor" {
			require.Contains(test, examples, example.Name)
			test.Run(example.Name, func(test *testing.T) { runExample(test, examples[example.Name]) })
		}
	}
}

// A search needs a machine that keeps time, as the live tests do.
func TestLiveTheExampleOfASearch(test *testing.T) {
	livetest.Program(test, "go")
	runExample(test, ExampleRun_SearchFor)
}

// runExample keeps the loads short, and the machine's speed out of their verdicts.
// TPOT is not gated, since a pause of the machine can deliver a whole short reply at once.
func runExample(test *testing.T, example func()) {
	for name, value := range map[string]string{
		"OUT": test.TempDir(), "REQUESTS": "8", "OUTPUT_TOKENS": "8", "TTFT_SLO": "5m", "TPOT_SLO": "1m",
		"THRESHOLDS": "default=off,ttft-p50=100000%",
	} {
		test.Setenv("SLOBENCH_"+name, value)
	}
	t = test
	example()
}
