// Package own holds suites as users write them. Many are meant to fail: e2e/own_test.go runs each and reads the outcome.
package own

import (
	"context"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness"
	"github.com/slobench/slobench/harness/sim"
)

const impossible = time.Microsecond

func quick(name string, faults ...sim.Fault) harness.Server {
	return harness.Server{Name: name, Sim: &sim.Config{TTFT: 2 * time.Millisecond, TPOT: time.Millisecond, Faults: faults}}
}

// given reads a duration that the outer test chooses.
func given(t *testing.T) time.Duration {
	d, err := time.ParseDuration(os.Getenv("GIVEN"))
	require.NoError(t, err)
	return d
}

func TestLimit(t *testing.T) {
	harness.Require(t, harness.Open(t, "own").Load(t, harness.Load{Concurrency: 1, SLO: harness.SLO{TTFT: given(t)}}))
}

func TestSearchLimit(t *testing.T) {
	run := harness.OpenOn(t, "own", harness.Server{Sim: &sim.Config{TTFT: 20 * time.Millisecond, Slots: 1}})
	found := run.SearchFor(t, harness.Load{
		Duration: 3 * time.Second, Workload: harness.Workload{OutputTokens: 1}, SLO: harness.SLO{TTFT: given(t)},
	})
	require.Len(t, found, 1)
	t.Log("found", found[0].Config, found[0].Rate > 0)
	assert.Less(t, found[0].Rate, 60.0, "one slot of 20 ms holds 50 a second")
}

func TestNamedGeneration(t *testing.T) {
	harness.Require(t, harness.Open(t, "generation").Load(t, harness.Load{Concurrency: 1}))
}

func TestUnlikeRows(t *testing.T) {
	run := harness.Open(t, "own")
	run.Table(t,
		harness.Load{Rate: 100, SLO: harness.SLO{TPOT: impossible}, Optional: true},
		harness.Load{Rate: 200, SLO: harness.SLO{TPOT: impossible}, Optional: true},
		harness.Load{Rate: 400},
	)
	var held []bool
	for _, r := range run.Results() {
		held = append(held, r.Holds())
	}
	assert.Equal(t, []bool{false, false, true}, held)
}

func TestTwoWorkloadsAtOneRate(t *testing.T) {
	run := harness.Open(t, "own")
	for _, tokens := range []int{2, 3, 2} {
		run.Load(t, harness.Load{Rate: 100, Workload: harness.Workload{OutputTokens: tokens}})
	}
}

func TestWhatARowCanGive(t *testing.T) {
	dataset := t.TempDir() + "/data.jsonl"
	require.NoError(t, os.WriteFile(dataset, []byte(`{"prompt": "one two three", "max_tokens": 7}`), 0o600))
	server, err := sim.Start(sim.Config{TTFT: time.Millisecond, TPOT: time.Millisecond, EOSAfter: 3, APIKey: "sk-of-the-test"})
	require.NoError(t, err)
	defer server.Close()
	run := harness.OpenOn(t, "own", harness.Server{URL: server.URL, APIKey: "sk-of-the-test"})
	lengths := func(load harness.Load) (input, output []int) {
		got := run.Load(t, load)
		harness.Require(t, got)
		for i, r := range got.Records() {
			assert.Equal(t, []any{i, "ok", true, load.KeepReplies}, []any{r.Index, r.Status, r.Passed, r.Reply != ""})
			input, output = append(input, r.InputTokens), append(output, r.OutputTokens)
		}
		return input, output
	}

	input, output := lengths(harness.Load{
		Concurrency: 1, KeepReplies: true, Workload: harness.Workload{Prompts: &[]string{"private words", "a b c d e"}, OutputTokens: 5},
	})
	assert.Equal(t, []int{input[0], input[0] + 3, input[0], input[0] + 3}, input, "the prompts come in turn")
	assert.Equal(t, []int{5, 5, 5, 5}, output)

	_, output = lengths(harness.Load{Concurrency: 1, Workload: harness.Workload{Dataset: dataset}})
	assert.Equal(t, []int{7, 7, 7, 7}, output)

	input, _ = lengths(harness.Load{Concurrency: 1, Requests: 20, Workload: harness.Workload{Input: "uniform:100:103", OutputTokens: 2}})
	assert.Subset(t, []int{100, 101, 102, 103}, input)
	assert.Subset(t, input, []int{100, 103})

	_, output = lengths(harness.Load{
		Concurrency: 1, Workload: harness.Workload{OutputTokens: 9, Body: `{"ignore_eos": false, "user": "private words"}`},
	})
	assert.Equal(t, []int{3, 3, 3, 3}, output, "the body reached the server")

	even := run.Load(t, harness.Load{
		Rate: 100, Arrival: "even", Duration: 95 * time.Millisecond, Workload: harness.Workload{OutputTokens: 2},
	})
	assert.Equal(t, 10, even.Requests)
	assert.Equal(t, 10*time.Millisecond, even.Records()[1].Due)
	assert.Contains(t, []string{"yes", "no", "unknown"}, even.Sustained)
	bursty := run.Load(t, harness.Load{Rate: 100, Workload: harness.Workload{OutputTokens: 2}})
	assert.NotEqual(t, 10*time.Millisecond, bursty.Records()[1].Due)
}

func TestLimitOff(t *testing.T) {
	harness.Open(t, "own").Table(t, harness.Load{Concurrency: 1, SLO: harness.SLO{TPOT: harness.NoLimit}})
}

func TestStallLimit(t *testing.T) {
	run := harness.OpenOn(t, "own", quick("freezing", sim.Fault{Kind: sim.FaultStall, Delay: 1200 * time.Millisecond, After: probes}))
	run.Table(t, harness.Load{Concurrency: 8, Requests: 32, SLO: harness.SLO{Stall: given(t)}})
}

// probes is more requests than probing and warm-up send.
const probes = 12

func TestAssertions(t *testing.T) {
	table := []harness.Load{{Name: "quoted", Concurrency: 1}, {Name: "plain", Concurrency: 1}, {Name: "fine", Concurrency: 1}}
	run := harness.OpenOn(t, "own", quick("a"), quick("b"))
	run.Each(t, table, func(t *testing.T) {
		for _, load := range table {
			t.Run(load.Name, func(t *testing.T) {
				switch got := run.Load(t, load); {
				case got.Config == "a" && got.Name == "quoted":
					require.Less(got.T, got.TTFT.P99, impossible, "p99 <b>TTFT</b>")
				case got.Config == "b" && got.Name == "plain":
					assert.Less(t, got.Stall.Max, impossible)
				}
			})
		}
	})
}

func TestARowsSLOHoldsWithoutAnAssertion(t *testing.T) {
	table := []harness.Load{{Concurrency: 1, SLO: harness.SLO{TPOT: impossible}}}
	run := harness.Open(t, "own")
	run.Each(t, table, func(t *testing.T) { run.Load(t, table[0]) })
}

func TestARowThatIsNeverSent(t *testing.T) {
	harness.Open(t, "own").Each(t, []harness.Load{{Concurrency: 1}}, func(*testing.T) {})
}

func TestNothingSucceeds(t *testing.T) {
	run := harness.OpenOn(t, "own", quick("broken", sim.Fault{Kind: sim.FaultWrongLength, After: probes}))
	run.Load(t, harness.Load{Name: "past the probes", Concurrency: 1, Requests: probes})
	got := run.Load(t, harness.Load{Concurrency: 1})
	assert.Equal(t, 4, got.Failed)
	assert.Equal(t, harness.Percentiles{P50: harness.Unmeasured, P95: harness.Unmeasured, P99: harness.Unmeasured, Max: harness.Unmeasured},
		got.TTFT)
	assert.Less(t, harness.Unmeasured, time.Duration(math.MaxInt64/1000), "a multiple of it must not overflow")
	r := got.Records()[0]
	assert.Equal(t, []any{"wrong_length", true, false, harness.Unmeasured}, []any{r.Status, r.Error != "", r.Passed, r.TPOT})
}

func TestChanges(t *testing.T) {
	run := harness.Open(t, "own")
	assert.Nil(t, run.Changes())
	run.Compare(t, harness.Load{Concurrency: 1, Requests: 2})
	var metrics []string
	for _, c := range run.Changes() {
		assert.Equal(t, "passed", c.Outcome)
		metrics = append(metrics, c.Metric)
	}
	assert.Subset(t, metrics, []string{"ttft-p95", "stall-p95", "throughput"})
	assert.NotEmpty(t, run.Results())
}

func TestBadServer(t *testing.T) {
	harness.OpenOn(t, "own", harness.Server{Name: "a", Command: []string{"server"}}, harness.Server{Name: "a"},
		harness.Server{Name: "b", Command: []string{"server", "{port}"}, ReadyPath: "health"})
}

func TestEveryServerMustHoldARow(t *testing.T) {
	table := []harness.Load{{Rate: 100, Requests: 9}} // with more, a slow machine could make the load invalid
	run := harness.OpenOn(t, "own", quick("good"), quick("bad", sim.Fault{Kind: sim.FaultWrongLength, After: probes / 2}))
	run.Each(t, table, func(t *testing.T) { run.Load(t, table[0]) })
}

func TestOneRowIsForgotten(t *testing.T) {
	table := []harness.Load{{Name: "a", Concurrency: 1}, {Name: "b", Concurrency: 2}, {Name: "c", Concurrency: 3}}
	run := harness.Open(t, "own")
	run.Each(t, table, func(t *testing.T) {
		run.Load(t, table[0])
		run.Load(t, table[2])
	})
}

func TestOnlyAnInvalidOptionalRow(t *testing.T) {
	harness.OpenOn(t, "own", quick("", sim.Fault{Kind: sim.FaultEarlyStop, Tokens: 2})).Table(t,
		harness.Load{Concurrency: 1, Optional: true, Workload: harness.Workload{OutputTokens: 64}})
}

func TestPanic(t *testing.T) {
	harness.Open(t, "own").Load(t, harness.Load{Concurrency: 1})
	panic("a fault of the test")
}

func TestLoadsAtOnce(t *testing.T) {
	run := harness.OpenOn(t, "own", harness.Server{Sim: &sim.Config{TTFT: time.Second}})
	var subtests sync.WaitGroup
	for _, name := range []string{"a", "b"} {
		subtests.Go(func() { t.Run(name, func(t *testing.T) { run.Load(t, harness.Load{Concurrency: 4}) }) })
	}
	subtests.Wait()
}

// In both of these, the row b fails for a reason that only the test knows.
var twoRows = []harness.Load{{Name: "a", Concurrency: 1}, {Name: "b", Concurrency: 1, Optional: true, SLO: harness.SLO{TPOT: impossible}}}

func TestRequiredAfterAll(t *testing.T) {
	run := harness.Open(t, "own")
	run.Each(t, twoRows, func(t *testing.T) {
		for _, load := range twoRows {
			t.Run(load.Name, func(t *testing.T) { harness.Require(t, run.Load(t, load)) })
		}
	})
}

func TestAssertedAfterwards(t *testing.T) {
	run := harness.Open(t, "own")
	run.Table(t, twoRows...)
	for _, r := range run.Results() {
		assert.True(t, r.Holds())
	}
}

func TestOwnFailureBesideAMiss(t *testing.T) {
	run := harness.Open(t, "own")
	got := run.Load(t, harness.Load{Concurrency: 1, SLO: harness.SLO{TPOT: impossible}})
	assert.Zero(t, got.Requests)
	harness.Require(t, got)
}

func TestPrompts(t *testing.T) {
	harness.Open(t, "own").Table(t, harness.Load{Concurrency: 1, Workload: harness.Workload{Prompts: &[]string{"hello"}}})
}

func TestTwoScenarios(t *testing.T) {
	const short = 200 * time.Millisecond
	var calls atomic.Int32
	count := func(context.Context) error {
		calls.Add(1)
		return nil
	}
	run, played := harness.OpenOn(t, "own", quick("a"), quick("b")), 0
	for _, row := range [][]harness.Phase{
		{{Name: "steady", Rate: 50, Duration: short, Run: count}, {Name: "rise", Ramp: [2]float64{50, 150}, Duration: short}},
		{{Name: "steady", Rate: 50, Duration: short, Run: count}, {Name: "down", Rate: 50, Duration: short, Server: "kill", Optional: true}},
	} {
		t.Run(row[1].Name, func(t *testing.T) { played += len(run.Scenario(t, row...)) / len(row) })
	}
	assert.Equal(t, played, int(calls.Load()))
}

func TestUnknownServerAction(t *testing.T) {
	harness.Open(t, "own").Scenario(t, harness.Phase{Name: "a", Rate: 1, Duration: time.Second, Server: "reboot"})
}
