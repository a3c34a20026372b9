package session_test

import (
	"context"
	"errors"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

// These tests stage servers and gateways that once got a wrong verdict.

func fixed(faults ...sim.Fault) sim.Config {
	return sim.Config{TTFT: 50 * ms, TPOT: 11 * ms, Faults: faults}
}

func (r *rig) file(names ...string) string {
	data, err := os.ReadFile(filepath.Join(r.out, filepath.Join(names...)))
	require.NoError(r, err)
	return string(data)
}

// firstProblem returns the kind, the subject and the figures of a run's first problem.
func firstProblem(run *result.Run) result.Finding {
	f := run.Problems[0].Finding
	f.Text = ""
	return f
}

func TestRepliesThatAGatewayCutShortAreNoPass(t *testing.T) {
	cut := fixed(sim.Fault{Kind: sim.FaultEarlyStop, Tokens: 10})
	variables := []string{"RATES=2", "REQUESTS=20", "OUTPUT_TOKENS=64"}
	t.Run("asked for whole", func(t *testing.T) {
		inBubble(t, cut, func(r *rig) {
			run, _ := r.sweep(append(variables, "DROP_FIELDS=ignore_eos,min_tokens")...)
			assert.Equal(r, result.Undecided, run.Status)
			assert.Equal(r, result.Finding{Kind: result.ShortReplies, Count: 200, Of: 1280}.About(run.Loads[0]), firstProblem(run))
		})
	})
	t.Run("meant to end by themselves", func(t *testing.T) {
		inBubble(t, cut, func(r *rig) {
			run, _ := r.sweep(append(variables, "IGNORE_EOS=0")...)
			assert.Equal(r, result.Passed, run.Status)
		})
	})
}

func TestSeveralTokensAnEventGiveTheTrueTPOTAndBlameNoGateway(t *testing.T) {
	for _, tokens := range []string{"40", "128"} {
		t.Run(tokens, func(t *testing.T) {
			config := fixed()
			config.TokensPerEvent = 20
			inBubble(t, config, func(r *rig) {
				run, _ := r.sweep("RATES=2", "REQUESTS=20", "OUTPUT_TOKENS="+tokens, "TPOT_SLO=10ms")
				assert.Equal(r, []string{"infeasible"}, verdicts(run))
				assert.InDelta(r, 11, float64(run.Loads[0].Summary.TPOT.P50), 0.01)
				for _, f := range run.Loads[0].Summary.Findings {
					assert.NotContains(r, []result.Kind{result.Buffered, result.SomeBuffered, result.ShortReplies, result.UnintendedCache}, f.Kind)
				}
				assert.NotContains(r, r.console.String(), "gateway", "nor does the diagnosis")
			})
		})
	}
}

func TestTheGateDoesNotTakeACorrectedTPOTForARegression(t *testing.T) {
	for name, tokensPerEvent := range map[string]int{"the formulas agree": 1, "they differ": 20} {
		t.Run(name, func(t *testing.T) {
			config := fixed()
			config.TokensPerEvent = tokensPerEvent
			inBubble(t, config, func(r *rig) {
				s := r.open(result.ServingSuite, "OUTPUT_TOKENS=128")
				spec := result.Spec{Name: "concurrency=1", SLO: s.Settings.SLO, Shape: traffic.Shape{Concurrency: 1, Requests: 4}}
				_, err := r.table(s, result.ServingSuite, slices.Repeat([]result.Spec{spec}, 10))
				require.NoError(r, err)
				now, err := benchfile.Read(r.out)
				require.NoError(r, err)
				compare := func(tpot float64, comments ...benchfile.Pair) (result.Outcome, error) {
					trial := benchfile.Result{Name: "Serving/concurrency=1", Values: []benchfile.Value{{Value: tpot, Unit: benchfile.TPOTP50}}}
					base := benchfile.File{Config: now.Config, Comments: comments, Results: slices.Repeat([]benchfile.Result{trial}, 10)}
					v, err := gate.Compare([]benchfile.File{base}, now, gate.Options{})
					return v.Outcome, err
				}

				// The first release stored 9.35 ms of this server with 20 tokens an event, and the true 11 ms with one.
				if tokensPerEvent > 1 {
					_, err := compare(0.00935)
					require.ErrorIs(r, err, gate.ErrOldFormula)
				} else {
					outcome, err := compare(0.011)
					require.NoError(r, err)
					assert.Equal(r, result.Passed, outcome)
				}
				outcome, err := compare(0.00935, benchfile.Pair{Key: benchfile.KeyDefinitions, Value: "2"})
				require.NoError(r, err)
				assert.Equal(r, result.Failed, outcome, "a baseline that truly was faster")
			})
		})
	}
}

func TestReasoningThatSpendsTheWholeLimitIsBadInput(t *testing.T) {
	for _, warmup := range []string{"WARMUP=0", "WARMUP=1"} {
		t.Run(warmup, func(t *testing.T) {
			inBubble(t, fixed(sim.Fault{Kind: sim.FaultHiddenReasoning, Tokens: 500}), func(r *rig) {
				_, err := r.sweep("RATES=2", "REQUESTS=8", "OUTPUT_TOKENS=64", "API=chat", warmup)
				fault, ok := errors.AsType[*session.Error](err)
				require.True(r, ok, "%v", err)
				assert.Equal(r, result.BadInput, fault.Kind)
				assert.Regexp(r, "SLOBENCH_OUTPUT_TOKENS.*reasoning_effort", fault.Detail)
			})
		})
	}
}

func TestARequiredLoadGrowsUntilItShowsWhetherItIsSustained(t *testing.T) {
	// 50 slots of 950 ms hold 52.6 requests a second.
	server := sim.Config{TTFT: 250 * ms, TPOT: 100 * ms, Slots: 50}
	for name, row := range map[string]struct {
		variables []string
		status    result.Outcome
		loads     []string
		onlyBurst bool
	}{
		"a burst":              {[]string{"RATES=100"}, result.Failed, []string{"infeasible"}, false},
		"a rate that holds":    {[]string{"RATES=40"}, result.Passed, []string{"feasible"}, false},
		"one that shows so":    {[]string{"RATES=4"}, result.Passed, []string{"feasible"}, false},
		"a length that is set": {[]string{"RATES=500", "REQUESTS=64"}, result.Passed, []string{"feasible"}, true},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, server, func(r *rig) {
				run, err := r.sweep(append(row.variables, "TPOT_SLO=200ms", "TTFT_SLO=1256ms")...)
				require.NoError(r, err)
				assert.Equal(r, row.status, run.Status)
				assert.Equal(r, row.loads, verdicts(run))
				closing := strings.ToUpper(string(row.status)) + ": " + report.Title(run)
				assert.Contains(r, r.console.String(), closing)
				assert.Equal(r, row.onlyBurst, !strings.Contains(r.console.String(), closing+"\n"), "a burst qualifies the closing line")
				if row.onlyBurst {
					r.says(result.SweepSuite, wording.Finding(run, r.found(verdict.Judge(run).Caveats, result.OnlyBurst)))
				}
				assert.Equal(r, 1, strings.Count(r.file("sweep", "bench.txt"), "BenchmarkSweep"))

				ranked, err := surface.Read(r.out)
				require.NoError(r, err)
				assert.Equal(r, row.status != result.Failed, ranked.Ranking.Standings[slo.Tier(200*ms)][0].Rate != nil,
					"a rate that failed is not ranked")
				assert.Equal(r, run.Loads[0].Summary.Requests, ranked.Run.Loads[0].Summary.Requests)

				source, err := result.Open(filepath.Join(r.out, "sweep"))
				require.NoError(r, err)
				again, err := verdict.Again(source, verdict.Change{})
				require.NoError(r, err)
				assert.Equal(r, row.loads, verdicts(again.Run))
			})
		})
	}
}

func TestABurstWithNoRoomToGrowIsUndecided(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 250 * ms, TPOT: 100 * ms, Slots: 50}, func(r *rig) {
		run, err := r.sweep("RATES=500", "MAX_TOKENS=6000", "TPOT_SLO=200ms")
		r.requireStopped(err, result.OutOfBudget)
		assert.Equal(r, result.Undecided, run.Status)
		assert.Empty(r, r.served())
	})
}

func TestTraceRowsOverTheContextAreMisses(t *testing.T) {
	config := fixed()
	config.Context = 1000
	inBubble(t, config, func(r *rig) {
		trace := "arrived_at,num_prefill_tokens,num_decode_tokens\n0,0,0\n"
		for i := range 100 {
			trace += fmt.Sprintf("%d,%d,8\n", i, map[bool]int{true: 100, false: 5000}[i == 50])
		}
		require.NoError(r, os.WriteFile(filepath.Join(r.out, "trace.csv"), []byte(trace), 0o600))
		s := r.open(result.ReplaySuite, "TRACE=trace.csv")
		run, err := r.table(s, result.ReplaySuite, []result.Spec{
			{Name: "speed=1", Required: true, SLO: s.Settings.SLO, Shape: traffic.Shape{Speed: 1}},
		})
		require.NoError(r, err)
		assert.Equal(r, result.Failed, run.Status)
		assert.Equal(r, result.Finding{Kind: result.MissedSLO, Count: 1, Of: 100, Needed: 95}.About(run.Loads[0]), firstProblem(run))
		failure := run.Loads[0].Summary.Failures[0]
		assert.Equal(r, record.OverContext, failure.Kind)
		assert.Equal(r, 99, failure.Count)
		messagetest.Assert(r, run.Problems[0].Text, "3 … 5000")
		assert.Len(r, r.served(), 1)
		assert.Equal(r, failure, run.Loads[0].Diagnosis.Failure)
	})
}

func TestDriftIsStatedBesideTheVerdictAndDrawn(t *testing.T) {
	for name, faults := range map[string][]sim.Fault{
		"drifting": {{Kind: sim.FaultDrift, Delay: 2400 * time.Microsecond}},
		"steady":   nil,
		"a hiccup": {{Kind: sim.FaultDrift, Delay: 30 * ms, After: 345}},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, fixed(faults...), func(r *rig) {
				run, _ := r.sweep("RATES=2", "REQUESTS=360")
				assert.Equal(r, result.Passed, run.Status)
				caveats := verdict.Judge(run).Caveats
				if name == "drifting" {
					assert.Equal(r, result.Finding{Kind: result.Drifted}.About(run.Loads[0]), r.found(caveats, result.Drifted))
					assert.True(r, run.Loads[0].TooShort(), "it passes on just its requests")
					assert.InDelta(r, 95, float64(run.Loads[0].Summary.Drift.Medians[0]), 5)
					assert.InDelta(r, 850, float64(run.Loads[0].Summary.Drift.Medians[9]), 50)
					assert.Contains(r, r.unwrapped(), wording.Finding(run, r.found(caveats, result.Drifted)))
				} else {
					assert.Empty(r, caveats)
				}
				medians := regexp.MustCompile(`<title>[\d.]+ ms</title>`).FindAllString(r.file("sweep", "report.html"), -1)
				assert.Len(r, medians, map[string]int{"drifting": 10}[name], "the marks of the chart of drift")
			})
		})
	}
}

func TestAnEngineThatDiesInAnOptionalLoadIsRedAndStaysSo(t *testing.T) {
	inBubble(t, fixed(sim.Fault{Kind: sim.FaultEngineDeath, After: 40}), func(r *rig) {
		variables := []string{"RATES=2,4", "REQUESTS=20"}
		run, err := r.sweep(variables...)
		require.Error(r, err)
		assert.Equal(r, []string{"feasible", "stopped"}, verdicts(run))

		r.server = r.serve(fixed())
		for range 2 {
			run, _ = r.sweep(append(variables, "RESUME=1")...)
			assert.Equal(r, []string{"feasible", "feasible"}, verdicts(run))
			assert.Equal(r, result.Failed, run.Status)
			assert.Equal(r, result.ServerFailed, run.Problems[0].Kind)
			assert.True(r, run.Configs[0].Died)
			messagetest.Assert(r, run.Problems[0].Text, "rate=4") // the same after either resume
			assert.Contains(r, html.UnescapeString(r.file("sweep", "report.html")), strings.TrimSuffix(run.Problems[0].Detail, "."))
		}
	})
}

func TestErrorsFromAServerThatLivesAreOnlyMisses(t *testing.T) {
	inBubble(t, fixed(sim.Fault{Kind: sim.FaultHTTP500, After: 30, Every: 2}), func(r *rig) {
		run, err := r.sweep("RATES=2,4", "REQUESTS=20")
		require.NoError(r, err)
		assert.Equal(r, []string{"feasible", "infeasible"}, verdicts(run))
		assert.Equal(r, result.Passed, run.Status)
	})
}

func TestARefusedResumeChangesNothing(t *testing.T) {
	write := func(r *rig, name, content string) {
		require.NoError(r, os.WriteFile(filepath.Join(r.out, name), []byte(content), 0o600))
	}
	const trace = "arrived_at,num_prefill_tokens,num_decode_tokens\n0,10,8\n1,10,8\n"
	for name, row := range map[string]struct {
		suite, variable string
		spoil           func(*rig)
		says            string
	}{
		"another dataset": {result.SweepSuite, "DATASET=data.jsonl", func(r *rig) {
			write(r, "data.jsonl", `{"prompt": "other words"}`)
		}, "(another hash)"},
		"another trace": {result.ReplaySuite, "TRACE=trace.csv", func(r *rig) {
			write(r, "trace.csv", trace+"2,10,8\n")
		}, "simulator trace"},
		"a lost record": {result.SweepSuite, "SEED=1", func(r *rig) {
			_, rest, _ := strings.Cut(r.file("sweep", "requests.jsonl"), "\n")
			write(r, "sweep/requests.jsonl", rest)
		}, "run.json"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, fixed(), func(r *rig) {
				write(r, "data.jsonl", `{"prompt": "some words"}`)
				write(r, "trace.csv", trace)
				variables := []string{row.variable, "RATES=2", "REQUESTS=4"}
				s := r.open(row.suite, variables...)
				specs := rateSpecs(s)
				if row.suite == result.ReplaySuite {
					specs[0].Shape = traffic.Shape{Speed: 1}
				}
				run, _ := r.table(s, row.suite, specs)
				require.Equal(r, result.Passed, run.Status)
				r.open(row.suite, append(variables, "RESUME=1")...).Close(false) // as they are, the files are accepted

				row.spoil(r)
				before := r.file(row.suite, "run.json")
				_, err := session.Open(r.ctx, r.options(row.suite, append(variables, "RESUME=1")...))
				messagetest.Assert(r, err, row.says)
				assert.Equal(r, before, r.file(row.suite, "run.json"))
			})
		})
	}
	t.Run("another server", func(t *testing.T) {
		inBubble(t, fixed(), func(r *rig) {
			variables := []string{"RATES=2,4", "REQUESTS=4"}
			_, err := r.sweep(append(variables, "MAX_TOKENS=400")...)
			require.NoError(r, err)
			before := r.file("sweep", "run.json")
			r.server = r.serve(sim.Config{Model: "other"})
			_, err = r.sweep(append(variables, "RESUME=1")...)
			messagetest.Assert(r, err, "(another server)")
			assert.Equal(r, before, r.file("sweep", "run.json"))
		})
	})
}

func TestAdviceNamesTheHighestRateThatHeld(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 30 * ms, TPOT: 10 * ms, Slots: 5}, func(r *rig) {
		run, _ := r.sweep("RATES=20,40,125", "REQUESTS=200")
		assert.Equal(r, 40.0, run.Loads[2].Diagnosis.HighestHeld)
		assert.Contains(r, run.Loads[2].Diagnosis.Text, "40", "the rate reaches the text")
		assert.NotContains(r, run.Loads[2].Diagnosis.Text, "125", "a rate that did not hold is not advised")
	})
}

func TestADeathOutlastsResumingHoweverItWasNoticed(t *testing.T) {
	for name, row := range map[string]struct {
		variables []string
		interrupt time.Duration
	}{
		"in a warm-up":           {[]string{"RATES=4", "REQUESTS=8", "WARMUP=40"}, time.Hour},
		"before an interruption": {[]string{"RATES=4", "REQUESTS=200"}, 20 * time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, fixed(sim.Fault{Kind: sim.FaultDie, After: 20}), func(r *rig) {
				var cancel func()
				r.ctx, cancel = context.WithTimeout(r.ctx, row.interrupt)
				_, err := r.sweep(row.variables...)
				cancel()
				require.Error(r, err)

				r.ctx, r.server = r.Context(), r.serve(fixed())
				run, _ := r.sweep(append(row.variables, "RESUME=1")...)
				assert.Equal(r, []string{"feasible"}, verdicts(run))
				assert.Equal(r, result.Failed, run.Status)
				assert.Contains(r, run.Problems[0].Text, "refused")
			})
		})
	}
}

func TestMinTokensIsSentOnceAReplyShowsThatIgnoreEOSIsNotEnough(t *testing.T) {
	config := fixed(sim.Fault{Kind: sim.FaultDropIgnoreEOS})
	config.EOSAfter = 40 // longer than any probe
	inBubble(t, config, func(r *rig) {
		run, err := r.sweep("RATES=2", "REQUESTS=8", "OUTPUT_TOKENS=64")
		require.NoError(r, err)
		assert.Equal(r, 8*64, run.Loads[0].Summary.OutputTokens)
	})
}

func TestADatasetWithoutLengthsMayBeAnsweredBriefly(t *testing.T) {
	config := fixed()
	config.EOSAfter = 20
	inBubble(t, config, func(r *rig) {
		require.NoError(r, os.WriteFile(filepath.Join(r.out, "data.jsonl"), []byte(`{"prompt": "yes or no?"}`), 0o600))
		run, _ := r.sweep("RATES=2", "REQUESTS=8", "OUTPUT_TOKENS=", "DATASET=data.jsonl", "DROP_FIELDS=ignore_eos,min_tokens")
		assert.Equal(r, result.Passed, run.Status, run.Problems)
	})
}

func TestRepliesThatEndByThemselvesAreAnotherWorkload(t *testing.T) {
	inBubble(t, fixed(), func(r *rig) {
		_, err := r.sweep("RATES=2", "REQUESTS=4", "IGNORE_EOS=0")
		require.NoError(r, err)
		assert.Contains(r, r.file("sweep", "bench.txt"), "; replies end by themselves;")
	})
}
