package session_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

// embedding takes back the rig's length of replies.
func embedding(variables ...string) []string {
	return append([]string{"API=embeddings", "OUTPUT_TOKENS=", "BATCH_SIZE=4"}, variables...)
}

// tenASecond serves one request at a time.
var tenASecond = sim.Config{TTFT: 100 * ms, TPOT: ms, Slots: 1}

// workload writes a workload file, and returns its variable.
func (r *rig) workload(classes ...string) string {
	path := filepath.Join(r.TempDir(), "workload.yaml")
	require.NoError(r, os.WriteFile(path, []byte("[{"+strings.Join(classes, "}, {")+"}]"), 0o600))
	return "WORKLOAD=" + path
}

func TestEmbeddingsAreJudgedAndShownByE2E(t *testing.T) {
	for name, limit := range map[string]string{"its own limit": "E2E_SLO=300ms", "that on the first output": "TTFT_SLO=300ms"} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, tenASecond, func(r *rig) {
				run, err := r.sweep(embedding(limit, "RATES=5,20", "REQUESTS=40", "GPU_HOUR_PRICE=2")...)
				require.NoError(r, err)
				assert.Equal(r, []string{"feasible", "infeasible"}, verdicts(run))
				overloaded := run.Loads[1]
				assert.InDelta(r, 40, overloaded.Summary.NonGenerative.InputRate, 0.01)
				assert.InDelta(r, 40*64, overloaded.Summary.NonGenerative.TokenRate, 1)
				assert.Equal(r, result.Queueing, overloaded.Diagnosis.Cause)
				assert.Equal(r, 5.0, run.Best.Rate)
				assert.Contains(r, r.file("sweep", "summary.md"), "E2E 300ms")
				for _, text := range []string{r.console.String(), r.file("sweep", "summary.md"), r.file("sweep", "report.html"),
					r.file("sweep", "bench.txt")} {
					assert.Contains(r, text, "inputs/s")
					text = strings.NewReplacer("SLOBENCH_TTFT", "", `SLOBENCH\_TTFT`, "").Replace(text) // in the command that repeats the run
					assert.NotRegexp(r, `(?i)ttft|tpot|\btiers?\b|\bNaN\b|first token|output.tok`, text)
				}

				stored, err := surface.Read(filepath.Join(r.out, "sweep", surface.FileName))
				require.NoError(r, err)
				assert.Equal(r, []string{"feasible", "infeasible"}, verdicts(stored.Run), "by its surface alone")
				set := func(m slo.Metric, text string) verdict.Change {
					return verdict.Change{NewTTFT: m == slo.TTFT, Apply: func(s slo.SLO) slo.SLO {
						require.NoError(r, s.Set(m, text))
						return s
					}}
				}
				messagetest.Assert(r, stored.Judge(set(slo.TPOT, "40ms")), "TPOT")
				require.NoError(r, stored.Judge(set(slo.E2E, "99ms")))
				assert.Equal(r, []string{"infeasible", "infeasible"}, verdicts(stored.Run))
			})
		})
	}
}

func TestWhatEmbeddingsCannotBeHeldToIsRefused(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		for i, tc := range []struct {
			suite, says string
			variables   []string
		}{
			{result.SweepSuite, "TPOT", embedding("TPOT_SLO=40ms")},
			{result.SweepSuite, "stall", embedding("STALL_SLO=1s")},
			{result.SweepSuite, "(limits on tokens)", embedding("TTFT_SLO=50ms", "E2E_SLO=1s")},
			{result.SweepSuite, "TPOT", []string{"OUTPUT_TOKENS=", r.workload("api: rerank, slo: {tpot: 5ms}")}},
			{result.SweepSuite, "(a limit of a class) b", []string{r.workload("name: a", "name: b, api: rerank, slo: {tpot: 5ms}")}},
			{result.GenerationSuite, "(a suite for text)", embedding()},
			{result.ServerTimingsSuite, "(a suite for text)", embedding()},
		} {
			_, err := session.Open(r.ctx, r.options(tc.suite, tc.variables...))
			messagetest.Assert(r, err, tc.says, tc.suite, i)
		}

		s := r.open(result.SweepSuite, embedding("TPOT_SLO=none")...)
		defer s.Close(false)
		_, err := s.Resolve(result.Spec{Shape: fourAtOnce.Shape, SLO: s.SLO(result.Asserted).Impose(slo.TPOT, slo.Limit{Base: time.Second})})
		messagetest.Assert(r, err, "(a test's own limit) TPOT")
		assert.Empty(r, r.server.Log())
	})
}

func TestAMixOfChatAndEmbeddingsIsJudgedClassByClass(t *testing.T) {
	for limit, want := range map[string]result.Verdict{"200ms": result.Feasible, "40ms": result.Infeasible} {
		t.Run(limit, func(t *testing.T) {
			inBubble(t, fixed(), func(r *rig) {
				run, err := r.sweep("RATES=5", "REQUESTS=40",
					r.workload("name: chat", "name: search, api: embeddings, batch_size: 2, slo: {e2e: "+limit+"}"))
				require.NoError(r, err)
				l := run.Loads[0]
				assert.Equal(r, want, l.Verdict(), "%+v", l.Summary)
				groups := figure.GroupTable(run.Loads, func(l *result.Load) string { return l.Name }, true)
				assert.Equal(r, []string{"50/50/50", "11/11/11", "127/127/127"}, groups.Rows[0][3:6])
				assert.Equal(r, []string{"-", "-", "50/50/50"}, groups.Rows[1][3:6])
				assert.Regexp(r, ` 0.05 pooled-e2e-p95-sec .* inputs/s .* 8 reply-tokens`, strings.ReplaceAll(r.file("sweep", "bench.txt"), "\t", " "))
				if want == result.Infeasible {
					assert.True(r, l.Diagnosis.Vectors)
					assert.Equal(r, "E2E", l.Diagnosis.Metric)
				}
			})
		})
	}
}

func TestTheGateComparesE2EAndRatesOfNonGenerativeRoutes(t *testing.T) {
	for name, tc := range map[string]struct {
		version, api string
		failed       []string
		outputs      result.Outcome
	}{
		"the same":      {"ttft: 100ms", "embeddings", nil, result.Passed},
		"slower":        {"ttft: 130ms", "rerank", []string{"e2e-p50", "e2e-p95", "inputs/s", "input-tok/s"}, result.Passed},
		"other vectors": {"ttft: 100ms, faults: [{kind: garbage}]", "embeddings", nil, result.Failed},
		"other scores":  {"ttft: 100ms, faults: [{kind: garbage}]", "rerank", nil, result.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				gate := r.gate(twoAtATime, embedding("API="+tc.api, r.plan(oldVersion, "name: new, sim: {tpot: 30ms, "+tc.version+"}"))...).Gate
				require.NotNil(r, gate, r.console.String())
				var failed []string
				for _, c := range gate.Comparisons {
					if c.Outcome == result.Failed {
						failed = append(failed, c.Metric)
					}
				}
				assert.Equal(r, tc.failed, failed)
				assert.Equal(r, tc.outputs, gate.Outputs.Outcome, gate.Outputs.Reason)
				assert.Len(r, gate.Outputs.Conditions, 3)
				assert.Equal(r, tc.failed == nil && tc.outputs == result.Passed, gate.Outcome == result.Passed, gate.Reason)
			})
		})
	}
}

func TestTheExampleComparisonTakesANonGenerativeRoute(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		options := r.options(result.RegressionSuite, embedding("OUTPUT_CHECK=0")...)
		options.Environ = options.Environ[1:] // without a URL
		s, err := session.Open(r.ctx, options)
		require.NoError(r, err)
		defer s.Close(false)
		c, err := s.NewComparison(closedLoop(s, twoAtATime, result.Compared))
		require.NoError(r, err)
		gate, err := c.Run()
		require.NoError(r, err)
		assert.Equal(r, result.Passed, gate.Outcome, gate.Reason)
	})
}

func TestOutputsAreAskedOfEveryRouteAndModel(t *testing.T) {
	inBubble(t, sim.Config{Adapter: "sql"}, func(r *rig) {
		mix := []string{"MODEL=sim", r.workload("name: base", "name: lora, model: sql", "name: search, api: embeddings")}
		baseline := r.storeOutputs(mix...)
		check := r.checkOutputs(result.RegressionSuite, fourAtOnce, append(mix, baseline)...).Outputs
		assert.Equal(r, result.Passed, check.Outcome, check.Reason)
		var agreed []string
		for _, f := range check.Findings {
			agreed = append(agreed, fmt.Sprintf("%s: %s %d/%d %s", f.Subject, f.Kind, f.Count, f.Of, f.Name))
		}
		assert.Equal(r, []string{
			result.Sample{}.Subject() + ": outputs_agree 94/94 replies",
			"sql: outputs_agree 94/94 replies", "embeddings: outputs_agree 68/68 vectors",
		}, agreed)

		asked := map[workload.Destination]int{}
		for _, e := range r.server.Log() {
			if strings.HasPrefix(e.RequestID, "outputs-") && !strings.HasPrefix(e.RequestID, "outputs-load") {
				asked[workload.Destination{API: filepath.Base(e.Route), Model: e.Model}]++
			}
		}
		assert.Equal(r, map[workload.Destination]int{{API: "completions", Model: "sim"}: 242, {API: "completions", Model: "sql"}: 242,
			{API: "embeddings", Model: "sim"}: 178}, asked)
	})
}

func TestTuneSearchesEveryConfigOfANonGenerativeRoute(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		const plan = `configs: [{name: "slots{n}", matrix: {n: [1, 2]}, sim: {ttft: 500ms, tpot: 1ms, slots: "{n}"}}]`
		run, err := r.tune(plan, embedding("E2E_SLO=1s", "ARRIVAL=even", "TARGET_RATE=10", "GPU_HOUR_PRICE=3.6")...)
		require.NoError(r, err)
		assert.Equal(r, "slots2", run.Best.Config)
		assert.True(r, run.Best.Rate > 10.0/3 && run.Best.Rate <= 4, "%v of 4 a second", run.Best.Rate)
		assert.Empty(r, run.Best.Predicted)
		assert.InDelta(r, 3*3.6/(10*3600*4*64)*1e6, run.Best.CostPerMillion, 1e-6)
		inputs, tokens := plain.Figure(4*run.Best.Rate), plain.Figure(4*64*run.Best.Rate) // a second
		assert.Regexp(r, `(?s) `+regexp.QuoteMeta(inputs)+` \D+ `+regexp.QuoteMeta(tokens)+` .* 1\.17 `, r.unwrapped())
	})
}

func TestLongSessionsAreTimedAndFitAScreen(t *testing.T) {
	inBubble(t, fixed(), func(r *rig) {
		s := r.open(result.SweepSuite, "TURNS=50", "THINK_TIME=1s", "INPUT_TOKENS=8")
		run, err := r.table(s, result.SweepSuite, closedLoop(s, traffic.Shape{Concurrency: 2, Requests: 2}, result.Asserted))
		require.NoError(r, err)
		assert.InDelta(r, 50*127+49*1000, float64(run.Loads[0].Summary.Sessions.Time.P50), 0.01)
		assert.Len(r, run.Loads[0].Summary.Groups, 50)
		var shown []int
		for _, group := range run.Loads[0].Summary.Groups {
			if strings.Contains(r.console.String(), "\nconcurrency=2  "+group.Name()+" ") {
				shown = append(shown, group.Turn)
			}
		}
		assert.Equal(r, []int{1, 2, 5, 10, 20, 50}, shown)
		for _, text := range []string{r.console.String(), r.file("sweep", "summary.md"), r.file("sweep", "report.html")} {
			assert.Regexp(r, `55.[34]/55.[34]/55.[34]`, text)
		}
	})
}
