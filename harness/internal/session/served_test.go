package session_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/files"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/cause"
	"github.com/slobench/slobench/harness/sim"
)

// regression sends the loads that the suite of that name does by default, and compares speed alone.
func (r *rig) regression(variables ...string) *result.Run {
	s := r.open(result.RegressionSuite, append([]string{"OUTPUT_CHECK=0"}, variables...)...)
	var specs []result.Spec
	for _, concurrency := range s.Settings.Concurrency {
		specs = append(specs, closedLoop(s, traffic.Shape{Concurrency: concurrency, Requests: s.Settings.Requests}, result.Compared)...)
	}
	if s.Settings.Trace != "" {
		specs = append(specs, result.Spec{Name: "speed=1", SLO: s.Settings.SLO, Shape: traffic.Shape{Speed: 1}, Use: result.Compared})
	}
	if !s.Settings.IsSet("CONCURRENCY") {
		specs = append(specs, s.Saturating(specs[0], 0))
	}
	c, err := s.NewComparison(specs)
	if err == nil {
		s.Expect(c.Plan())
		_, err = c.Run()
	}
	r.closeGate(s, err)
	return r.stored(result.RegressionSuite)
}

// versions is [rig.plan] for two simulators.
func (r *rig) versions(old, next string) string {
	return r.plan("name: old, baseline: true, sim: {"+old+"}", "name: new, sim: {"+next+"}")
}

// regressed lists the comparisons that failed.
func regressed(run *result.Run) (rows []string) {
	for _, c := range run.Gate.Comparisons {
		if c.Outcome == result.Failed {
			rows = append(rows, strings.TrimPrefix(c.Benchmark, "Serving/")+" "+c.Metric)
		}
	}
	return rows
}

func busyTime(run *result.Run, counts func(*result.Load) bool) (total record.Millis) {
	for _, l := range run.Loads {
		if counts(l) {
			total += l.Took()
		}
	}
	return total
}

func TestTheGateSaturatesTheBaseline(t *testing.T) {
	long(t)
	const slots, flaky = "ttft: 100ms, tpot: 30ms, slots: ", ", faults: [{kind: http_500, after: 20, every: 25}]"
	for _, tc := range []struct {
		name, old, next, design string
		concurrency             int
		want                    result.Outcome
	}{
		{"4 slots for 64", slots + "64", slots + "4", "SEED=1", 128, result.Failed},
		{"48 slots for 64", slots + "64", slots + "48", "SEED=2", 128, result.Failed},
		{"side by side", slots + "16", slots + "4", "SIDE_BY_SIDE=1", 32, result.Failed},
		{"unchanged", slots + "16", slots + "16", "SEED=3", 32, result.Passed},
		{"one slot", slots + "1", slots + "1", "SEED=4", 8, result.Passed},
		{"a quarter of the batch", "step_time: 20ms, max_seqs: 32", "step_time: 20ms, max_seqs: 8", "SEED=5", 64, result.Failed},
		{"a flaky server", slots + "64" + flaky, slots + "16" + flaky, "SEED=6", 128, result.Failed},
		{"a server without a limit", slots + "0", slots + "0", "MAX_IN_FLIGHT=20", 16, result.Passed},
	} {
		t.Run(tc.name, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				run := r.regression(r.versions(tc.old, tc.next), tc.design, "TRIALS=3", "REQUESTS=16")
				require.Equal(r, tc.want, run.Status, run.Problems)
				name := fmt.Sprint("saturation=", tc.concurrency)
				assert.NotNil(r, run.Load(result.Key{Config: "new", Load: name, Trial: 3}))
				assert.Equal(r, "old", run.Loads[0].Config, "the baseline starts first")
				assert.False(r, slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Survey && l.Config == "new" }))
				if tc.want == result.Failed {
					assert.Equal(r, []string{name + " throughput"}, regressed(run))
				}
			})
		})
	}
}

func TestASurveyThatCannotSaturateSaysSo(t *testing.T) {
	long(t)
	limited := sim.Config{TTFT: 100 * ms, TPOT: 100 * ms, Faults: []sim.Fault{{Kind: sim.FaultRateLimit, PerMinute: 130}}}
	for name, tc := range map[string]struct {
		server    sim.Config
		variables []string
	}{
		"a quota":          {limited, []string{"OUTPUT_TOKENS=4", "TPOT_SLO=200ms"}},
		"few in flight":    {sim.Config{TTFT: 100 * ms, TPOT: 30 * ms}, []string{"OUTPUT_TOKENS=2", "REQUESTS=8", "MAX_IN_FLIGHT=20"}},
		"a cap on its run": {sim.Config{TTFT: 100 * ms, TPOT: 30 * ms}, []string{"OUTPUT_TOKENS=2", "REQUESTS=8", "MAX_TOKENS=100000"}},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, tc.server, func(r *rig) {
				r.baseline = r.serve(tc.server)
				run := r.regression(append(tc.variables, "BASELINE_URL="+baselineURL)...)
				require.Equal(r, result.Passed, run.Status, run.Problems)
				assert.True(r, slices.ContainsFunc(verdict.Judge(run).Caveats, func(f result.Finding) bool { return f.Kind == result.Unsaturated }))
				assert.False(r, slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return !l.Survey && l.Summary.Failed > 0 }))
			})
		})
	}
}

func TestSaturationAddsLittleToADefaultGate(t *testing.T) {
	long(t)
	for name, config := range map[string]string{"one slot": "ttft: 100ms, tpot: 30ms, slots: 1", "a batch": "step_time: 20ms, max_seqs: 32"} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				run := r.regression(r.versions(config, config))
				require.Equal(r, result.Passed, run.Status, run.Problems)
				added := busyTime(run, func(l *result.Load) bool { return l.Saturates })
				assert.Less(r, float64(added/busyTime(run, func(l *result.Load) bool { return !l.Saturates })), 0.3)
			})
		})
	}
}

func TestAGatesOwnRunIsABaselineWithItsSaturation(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		const old = "ttft: 100ms, tpot: 30ms, slots: 16"
		r.regression(r.versions(old, old), "TRIALS=3", "REQUESTS=8")
		stored := "BASELINE=" + filepath.Join(r.out, result.RegressionSuite)
		r.out = r.TempDir()
		run := r.regression(r.plan("name: new, sim: {ttft: 100ms, tpot: 30ms, slots: 4}"), stored, "TRIALS=3")
		assert.Equal(r, []string{"config=new/saturation=32 throughput"}, regressed(run))
	})
}

func TestAGatesTwoFilesAreExplainedAsItsRunWas(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		live := r.regression(r.versions("step_time: 20ms, max_seqs: 4", "step_time: 20ms, max_seqs: 1"), "CONCURRENCY=4", "REQUESTS=8").Gate
		again, dir := result.Gate{Comparisons: live.Comparisons}, filepath.Join(r.out, result.RegressionSuite)
		cause.Explain(&again, files.Compared(filepath.Join(dir, result.BaselineFile)), files.Compared(filepath.Join(dir, "bench.txt")))
		require.NotEmpty(r, live.Changed)
		assert.Equal(r, live.Changed, again.Changed)
		assert.Len(r, again.Causes, len(live.Causes))
		assert.Equal(r, "old", again.Baseline.Config)
	})
}

func TestTheGateSeesWhatMediansHide(t *testing.T) {
	long(t)
	const fixed = "ttft: 100ms, tpot: 30ms"
	file := func(r *rig, name, text string) string {
		path := filepath.Join(r.TempDir(), name)
		require.NoError(r, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	t.Run("a class", func(t *testing.T) {
		inBubble(t, sim.Config{}, func(r *rig) {
			mix := file(r, "mix.yaml", `- {name: short, weight: 0.7, input_tokens: 16, output_tokens: 4}
- {name: long, weight: 0.3, input_tokens: 600, output_tokens: 4}`)
			options := r.versions("step_time: 100ms", "step_time: 100ms, max_batched_tokens: 160")
			run := r.regression(options, "WORKLOAD="+mix, "INPUT_TOKENS=", "OUTPUT_TOKENS=", "CONCURRENCY=1", "TRIALS=3",
				"THRESHOLDS=default=off,ttft-p50=5%")
			assert.Equal(r, []string{"concurrency=1 long:ttft-p50"}, regressed(run))
		})
	})
	t.Run("a trace", func(t *testing.T) {
		inBubble(t, sim.Config{}, func(r *rig) {
			rows := "timestamp,input_length,output_length\n"
			for i := range 40 {
				rows += fmt.Sprintf("%d,%d,4\n", 5000*i, []int{4000, 64, 64, 64}[i%4])
			}
			run := r.regression(r.versions("step_time: 100ms", "step_time: 100ms, max_batched_tokens: 128"),
				"TRACE="+file(r, "trace.csv", rows), "TRACE_UNIT=ms", "CONCURRENCY=1", "REQUESTS=8")
			assert.Contains(r, regressed(run), "speed=1 ttft-p95")
			assert.NotContains(r, strings.Join(regressed(run), " "), "concurrency")
			assert.Nil(r, run.Load(result.Key{Config: "new", Load: "speed=1", Trial: 4}), "a long trace is played once a start")
			assert.False(r, slices.ContainsFunc(run.Events, func(f result.Finding) bool { return f.Kind == result.UnusedSetting }))
		})
	})
	t.Run("one request in 32", func(t *testing.T) {
		inBubble(t, sim.Config{}, func(r *rig) {
			run := r.regression(r.versions(fixed, fixed+", faults: [{kind: stall, every: 32, delay: 600ms}]"), "CONCURRENCY=4", "TRIALS=3")
			assert.Contains(r, regressed(run), "concurrency=4 tpot-p99")
		})
	})
	t.Run("replies that end early", func(t *testing.T) {
		inBubble(t, sim.Config{}, func(r *rig) {
			run := r.regression(r.versions(fixed+", eos_after: 40", fixed+", eos_after: 4"), "CONCURRENCY=4", "OUTPUT_TOKENS=64", "IGNORE_EOS=0")
			assert.Equal(r, []string{"concurrency=4 reply-tokens"}, regressed(run))
			assert.Len(r, run.Config("new").Ready, 1, "no further start could change that")
		})
	})
}

func TestFailedRequestsAreARate(t *testing.T) {
	long(t)
	const fixed, rare = "ttft: 100ms, tpot: 30ms", ", faults: [{kind: http_500, after: 20, every: 300}]"
	for _, tc := range []struct {
		name, old, next string
		want            result.Outcome
	}{
		{"on both sides", rare, rare, result.Passed},
		{"in the baseline alone", rare, "", result.Passed},
		{"more often", rare, ", faults: [{kind: http_500, after: 20, every: 30}]", result.Failed},
	} {
		t.Run(tc.name, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				run := r.regression(r.versions(fixed+tc.old, fixed+tc.next), "CONCURRENCY=4", "OUTPUT_TOKENS=2", "REQUESTS=330", "TRIALS=3")
				assert.Equal(r, tc.want, run.Status, run.Problems)
				assert.Equal(r, 1, run.Load(result.Key{Config: "old", Load: "concurrency=4", Trial: 1}).Summary.Failed)
			})
		})
	}
}

func TestOneServerIsNoComparison(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		run := r.regression("BASELINE_URL=http://LOCALHOST:1/v1", "CONCURRENCY=1", "REQUESTS=2")
		require.Len(r, run.Problems, 1)
		assert.Equal(r, result.BadInput, run.Problems[0].Kind)
		assert.Len(r, run.Loads, 2)
	})
}

func TestALoadStopsAfterRepeatedTimeouts(t *testing.T) {
	hanging := func(after int) sim.Config {
		return sim.Config{TTFT: 100 * ms, TPOT: 30 * ms, Faults: []sim.Fault{{Kind: "hang", After: after}}}
	}
	for _, concurrency := range []int{1, 4} {
		t.Run(fmt.Sprint("a gate at ", concurrency), func(t *testing.T) {
			inBubble(t, hanging(30), func(r *rig) {
				r.baseline = r.serve(sim.Config{TTFT: 100 * ms, TPOT: 30 * ms})
				began := time.Now()
				run := r.regression("BASELINE_URL="+baselineURL, fmt.Sprint("CONCURRENCY=", concurrency))
				assert.Equal(r, result.Failed, run.Status)
				assert.Equal(r, result.ServerFailed, run.Problems[0].Kind)
				assert.Less(r, time.Since(began), 5*run.Settings.Timeout)
			})
		})
	}
	for _, length := range []string{"REQUESTS=5000", "DURATION=2h", "SEARCH_BUDGET=2h"} {
		t.Run("a rate with "+length, func(t *testing.T) {
			inBubble(t, hanging(30), func(r *rig) {
				began := time.Now()
				run, _ := r.sweep("RATES=1", length, "TIMEOUT=20s")
				assert.Equal(r, result.Failed, run.Status, run.Problems)
				assert.True(r, run.Configs[0].Died)
				assert.Less(r, time.Since(began), (3+5)*time.Minute, "a short request has five minutes to show life")
			})
		})
	}
	t.Run("a slow spell", func(t *testing.T) {
		inBubble(t, sim.Config{TTFT: 100 * ms, TPOT: 30 * ms, Faults: []sim.Fault{{Kind: "hang", After: 30, Every: 50}}}, func(r *rig) {
			run, _ := r.sweep("RATES=1", "REQUESTS=200", "TIMEOUT=5s")
			assert.Equal(r, 200, run.Loads[0].Summary.Requests)
		})
	})
}
