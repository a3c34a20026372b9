package session_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/bench"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
)

func closedLoop(s *session.Session, shape traffic.Shape, use result.Use) []result.Spec {
	shape.Seed = s.Settings.Seed
	return []result.Spec{{Name: fmt.Sprint("concurrency=", shape.Concurrency), SLO: s.Settings.SLO, Shape: shape, Use: use, Required: true}}
}

// gate runs a whole comparison of one closed loop, and returns the run as it was stored.
func (r *rig) gate(shape traffic.Shape, variables ...string) *result.Run {
	r.gateAfter(nil, shape, variables...)
	return r.stored(result.RegressionSuite)
}

// gateAfter runs the comparison as a further repetition of any previous session.
func (r *rig) gateAfter(previous *session.Session, shape traffic.Shape, variables ...string) *session.Session {
	opts := r.options(result.RegressionSuite, variables...)
	opts.Previous = previous
	s, err := session.Open(r.ctx, opts)
	require.NoError(r, err)
	c, err := s.NewComparison(closedLoop(s, shape, result.Compared))
	require.NoError(r, err)
	s.Expect(c.Plan())
	_, err = c.Run()
	r.closeGate(s, err)
	return s
}

// closeGate ends a session after its comparison, as the harness does.
func (r *rig) closeGate(s *session.Session, err error) {
	if known, ok := errors.AsType[*session.Error](err); ok {
		s.Record(known.Finding)
	} else {
		require.NoError(r, err)
	}
	s.Close(false)
}

// plan writes a plan with these configs, and returns its variable.
func (r *rig) plan(configs ...string) string {
	path := filepath.Join(r.TempDir(), configsFile)
	require.NoError(r, os.WriteFile(path, []byte("configs: [{"+strings.Join(configs, "}, {")+"}]"), 0o600))
	return "PLAN=" + path
}

const (
	oldVersion    = "name: old, baseline: true, sim: {ttft: 100ms, tpot: 30ms}"
	sameVersion   = "name: new, sim: {ttft: 100ms, tpot: 30ms}"
	slowerVersion = "name: new, sim: {ttft: 100ms, tpot: 39ms}"
)

var twoAtATime = traffic.Shape{Concurrency: 2, Requests: 8}

func TestTwoLiveServersTakeTurnsBlockByBlock(t *testing.T) {
	for name, tc := range map[string]struct {
		shape  traffic.Shape
		blocks []int
	}{
		"single requests": {traffic.Shape{Concurrency: 1, Requests: 6}, []int{1, 1, 1, 1, 1, 1}},
		"short blocks":    {traffic.Shape{Concurrency: 2, Requests: 10}, []int{4, 4, 2}},
		"waves":           {traffic.Shape{Concurrency: 3, Requests: 6, Waves: true}, []int{3, 3}},
		"for a time":      {traffic.Shape{Concurrency: 1, Duration: 1500 * ms}, []int{1, 1, 1, 1}},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, twentyASecond, func(r *rig) {
				r.baseline = r.serve(twentyASecond)
				run := r.gate(tc.shape, "BASELINE_URL="+baselineURL, "INPUT_TOKENS=lognormal:100:40")
				require.Equal(r, result.Passed, run.Status, run.Problems)
				require.Len(r, run.Loads, 12)

				own := r.served()
				r.server = r.baseline
				other, firsts := r.served(), ""
				for _, size := range slices.Repeat(tc.blocks, 6) {
					a, b := own[:size], other[:size]
					own, other = own[size:], other[size:]
					assert.ElementsMatch(r, promptLengths(a), promptLengths(b))
					firsts += "n"
					if b[0].Arrived.Before(a[0].Arrived) {
						a, b, firsts = b, a, firsts[:len(firsts)-1]+"b"
					}
					assert.False(r, b[0].Arrived.Before(a[size-1].LastToken), "they are never loaded together")
					if len(own) > 0 {
						assert.False(r, own[0].Arrived.Before(b[size-1].LastToken) || other[0].Arrived.Before(b[size-1].LastToken),
							"a pair ends before the next")
					}
				}
				assert.Empty(r, slices.Concat(own, other))
				assert.Contains(r, firsts, "nn", "the order is no plain alternation")
				assert.Contains(r, firsts, "bb")

				// A request takes 400 ms, and the other side's turns are not on the load's clock.
				l := run.Loads[0]
				assert.Equal(r, tc.blocks[0], l.Block)
				workload := bench.File(run, run.Loads[:1]).Setting(benchfile.Result{}, benchfile.KeyWorkload)
				assert.Equal(r, name == "short blocks", strings.Contains(workload, "in short blocks"), "only those differ from a whole trial")
				assert.InEpsilon(r, 400*l.Summary.Requests/tc.shape.Concurrency, float64(l.Summary.Elapsed), .01)
			})
		})
	}
}

func promptLengths(entries []sim.Entry) (lengths []int) {
	for _, e := range entries {
		lengths = append(lengths, e.PromptTokens)
	}
	return lengths
}

func TestAServerThatDiesEndsTheOtherOnesTrial(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		r.baseline = r.serve(sim.Config{APIKey: "unknown"})
		run := r.gate(traffic.Shape{Concurrency: 1, Requests: 50}, "BASELINE_URL="+baselineURL)
		assert.Equal(r, result.Undecided, run.Status)
		assert.Equal(r, result.BaselineFailed, run.Problems[0].Kind)
		assert.Empty(r, r.served())
	})
}

func TestTheOtherSideOnTheSameServerIsNotForeignTraffic(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		run := r.gate(traffic.Shape{Concurrency: 2, Requests: 40}, "BASELINE_URL=http://127.0.0.1:1/v1", "HEADERS=X-Canary: 1")
		require.Len(r, run.Loads, 12)
		for _, l := range run.Loads {
			assert.Greater(r, *l.Metrics.Requests, 70.0, "the server counts both sides")
			assert.Empty(r, l.Summary.Notes())
		}
	})
}

// visits returns the run's loads in the order in which they were sent, as config and start, with each once.
func visits(run *result.Run) (order []string) {
	loads := slices.SortedStableFunc(slices.Values(run.Loads), func(a, b *result.Load) int { return a.Started.Compare(b.Started) })
	for _, l := range loads {
		order = append(order, fmt.Sprint(l.Config, l.Start))
	}
	return slices.Compact(order)
}

func TestTwoVersionsAreStartedInTurn(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		run := r.gate(twoAtATime, r.plan(oldVersion, slowerVersion))
		assert.Equal(r, result.Failed, run.Status)
		assert.Equal(r, result.InTurn, run.Gate.Design)
		worst := run.Gate.Decider()
		assert.Equal(r, []string{"tpot-p50", "Serving/concurrency=2"}, []string{worst.Metric, worst.Benchmark})
		assert.InDelta(r, 0.3, worst.Change, 0.0005)
		assert.Contains(r, run.Gate.Reason, wording.Comparison(*worst))
		assert.Empty(r, run.Gate.Limits, "the design covers the variation between restarts")
		assert.Regexp(r, `^(old1 new1 new2 old2|new1 old1 old2 new2) (old3 new3|new3 old3)$`, strings.Join(visits(run), " "))
		assert.Len(r, run.Loads, 24, "ten trials a side are four for each of three starts")
		assert.Len(r, run.Config("old").Ready, 3)
		assert.Len(r, run.Config("new").Ready, 3)
		r.assertCommentary("commentary-in-turn.txt")

		for _, name := range []string{benchfile.FileName, "baseline.txt"} {
			f, err := benchfile.Read(filepath.Join(r.out, result.RegressionSuite, name))
			require.NoError(r, err)
			require.Len(r, f.Results, 12)
			assert.Equal(r, "Serving/concurrency=2", f.Results[0].Name)
			assert.Equal(r, 3, f.Results[11].Start)
		}
	})
}

func TestTheSeedChoosesWhoStartsFirst(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		firsts := map[string]bool{}
		for seed := range 6 {
			r.out = r.TempDir()
			firsts[visits(r.gate(twoAtATime, r.plan(oldVersion, sameVersion), "TRIALS=3", "OUTPUT_CHECK=0", fmt.Sprint("SEED=", seed)))[0]] = true
		}
		assert.Len(r, firsts, 2)
	})
}

func TestSideBySideRestartsBothBetweenRounds(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		run := r.gate(twoAtATime, r.plan(oldVersion, sameVersion), "SIDE_BY_SIDE=1", "STARTS=4", "TRIALS=8")
		assert.Equal(r, result.Passed, run.Status)
		assert.Equal(r, result.SideBySide, run.Gate.Design)
		require.Len(r, run.Loads, 16)
		for i, l := range run.Loads {
			assert.Equal(r, []int{1 + i/4, 4}, []int{l.Start, l.Block})
		}
	})
}

func TestWrongOutputsFailAtUnchangedSpeed(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		const garbled = "name: new, sim: {ttft: 100ms, tpot: 30ms, faults: [{kind: garbage}]}"
		run := r.gate(twoAtATime, r.plan(oldVersion, garbled), "TRIALS=3")
		assert.Equal(r, result.Failed, run.Gate.Outputs.Outcome)
		assert.Equal(r, result.Failed, run.Status)
		assert.Len(r, run.Config("new").Ready, 1, "no further start could change that")
	})
}

func TestWrongOutputsOutliveAComparisonThatIsCutShort(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 190 * ms, TPOT: 30 * ms, Faults: []sim.Fault{{Kind: sim.FaultGarbage}}}, func(r *rig) {
		r.baseline = r.serve(twentyASecond)
		variables := []string{"BASELINE_URL=" + baselineURL}
		require.Equal(r, result.Failed, r.gate(twoAtATime, variables...).Status)
		forgotten := r.stored(result.RegressionSuite)
		forgotten.Loads[0].State = result.Stopped
		dir, err := result.Lock(filepath.Join(r.out, result.RegressionSuite))
		require.NoError(r, err)
		require.NoError(r, errors.Join(dir.Save(forgotten), dir.Close()))

		run := r.gate(twoAtATime, append(variables, "RESUME=1", "MAX_TOKENS=1")...)
		assert.Equal(r, result.Failed, run.Status)
		assert.Equal(r, result.Failed, run.Gate.Outputs.Outcome)
	})
}

func TestBothCapsBoundTheStarts(t *testing.T) {
	for _, bound := range []string{"MAX_STARTS=2", "MAX_TRIALS=2"} {
		t.Run(bound, func(t *testing.T) {
			inBubble(t, twentyASecond, func(r *rig) {
				run := r.gate(twoAtATime, r.plan(oldVersion, sameVersion), "TRIALS=2", bound)
				budget := result.Finding{Kind: result.BudgetTooSmall, Most: 2, Name: "start"}
				assert.Contains(r, run.Gate.Limits, budget)
				assert.Contains(r, run.Gate.Reason, wording.Clause(budget))
				assert.Equal(r, result.Undecided, run.Status, "scripts read this")
				assert.Contains(r, r.console.String(), "UNDECIDED: "+report.Title(run))
			})
		})
	}
}

func TestABaselineOfSeveralStartsMakesTheStartTheSample(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		s := r.open(result.ServingSuite, r.plan("name: v1, sim: {ttft: 100ms, tpot: 30ms}"))
		specs := slices.Concat(closedLoop(s, twoAtATime, result.Timed), closedLoop(s, traffic.Shape{Concurrency: 1, Requests: 2}, result.Timed))
		s.Expect([]session.Planned{{Config: "v1", Spec: specs[0], Times: 10, Starts: 5}, {Config: "v1", Spec: specs[1], Times: 10, Starts: 5}})
		e := s.Endpoint(s.Settings.Configs[0])
		require.NoError(r, e.MeasureOverStarts())
		for _, spec := range specs {
			for trial := range 10 {
				l, err := e.Measure(spec)
				require.NoError(r, err)
				assert.Equal(r, []int{trial + 1, trial/2 + 1}, []int{l.Trial, l.Start})
			}
		}
		e.Close()
		assert.Empty(r, s.Close(false).Problems)
		assert.Equal(r, []string{"v11", "v12", "v13", "v14", "v15"}, visits(r.stored(result.ServingSuite)))
		assert.Len(r, r.stored(result.ServingSuite).Loads, 20)

		stored, err := os.ReadFile(filepath.Join(r.out, result.ServingSuite, benchfile.FileName))
		require.NoError(r, err)
		oneLoad := slices.DeleteFunc(strings.SplitAfter(string(stored), "\n"), func(line string) bool {
			return strings.Contains(line, "concurrency=1")
		})
		baseline := filepath.Join(r.out, "old.txt")
		require.NoError(r, os.WriteFile(baseline, []byte(strings.Join(oneLoad, "")), 0o600))
		r.server = r.serve(sim.Config{TTFT: 100 * ms, TPOT: 30 * ms})
		for _, tc := range []struct {
			variables []string
			want      result.Outcome
			starts    int
		}{
			{[]string{r.plan(sameVersion)}, result.Passed, 3},
			{[]string{r.plan(slowerVersion)}, result.Failed, 3},
			{nil, result.Passed, 1},
		} {
			r.out = r.TempDir()
			run := r.gate(twoAtATime, append(tc.variables, "BASELINE="+baseline)...)
			require.Equal(r, tc.want, run.Status, run.Problems)
			assert.Equal(r, result.StoredRuns, run.Gate.Design)
			assert.Equal(r, []int{5, tc.starts}, []int{run.Gate.Comparisons[0].BaseStarts, run.Gate.Comparisons[0].NewStarts})
		}
	})
}

func TestARenamedConfigKeepsWhatItsBaselineRecorded(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		const varying = "INPUT_TOKENS=uniform:32:96"
		s := r.open(result.ServingSuite, varying, "SEED=1", r.plan("name: v1, sim: {ttft: 100ms, tpot: 30ms}"))
		spec := closedLoop(s, twoAtATime, result.Timed)[0]
		s.Expect([]session.Planned{{Config: "v1", Spec: spec, Times: 1}})
		e := s.Endpoint(s.Settings.Configs[0])
		_, err := e.Measure(spec)
		require.NoError(r, err)
		e.Close()
		s.Close(false)

		baseline := "BASELINE=" + r.out
		r.out = r.TempDir()
		run := r.gate(twoAtATime, varying, "SEED=2", r.plan(sameVersion), baseline)
		assert.Regexp(r, `seed\W+"1"[^"]+"2"`, run.Problems)
	})
}

func TestNeitherARepetitionNorResumingUndoesAFailedGate(t *testing.T) {
	long(t)
	slow := sim.Config{TTFT: 100 * ms, TPOT: 60 * ms}
	for name, firstFails := range map[string]bool{"the first fails": true, "the second fails": false} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, slow, func(r *rig) {
				fast, same := r.serve(sim.Config{TTFT: 100 * ms, TPOT: 30 * ms}), r.serve(slow)
				var previous *session.Session
				compare := func(fails bool, variables ...string) (result.Outcome, result.Outcome) {
					r.baseline = map[bool]*sim.Server{true: fast, false: same}[fails]
					opts := r.options(result.RegressionSuite, append(variables, "BASELINE_URL="+baselineURL, "OUTPUT_CHECK=0")...)
					opts.Previous = previous
					s, err := session.Open(r.ctx, opts)
					require.NoError(r, err)
					c, err := s.NewComparison(closedLoop(s, twoAtATime, result.Compared))
					require.NoError(r, err)
					found, err := c.Run()
					require.NoError(r, err)
					s.Close(false)
					previous = s
					return found.Outcome, r.stored(result.RegressionSuite).Status
				}
				compare(firstFails)
				own, stored := compare(!firstFails)
				assert.Equal(r, firstFails, own == result.Passed)
				assert.Equal(r, result.Failed, stored)

				previous = nil
				own, stored = compare(false, "RESUME=1")
				assert.Equal(r, result.Failed, own)
				assert.Equal(r, result.Failed, stored)
			})
		})
	}
}

func TestAResumedGateJudgesEveryStoredTrial(t *testing.T) {
	alone := traffic.Shape{Concurrency: 1, Requests: 1}
	steady := sim.Config{TTFT: 100 * ms, TPOT: 30 * ms}
	for name, tc := range map[string]struct {
		fault sim.Fault // of the candidate, in the second repetition
		shape traffic.Shape
		want  result.Kind
	}{
		"every request fails": {sim.Fault{Kind: sim.FaultHTTP500, After: 7, Every: 2}, alone, result.RequestsFailed},
		"it is undecided":     {sim.Fault{Kind: sim.FaultStall, Every: 17, Delay: 150 * ms}, twoAtATime, result.GateUndecided},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, steady, func(r *rig) {
				r.baseline = r.serve(steady)
				variables := []string{"BASELINE_URL=" + baselineURL, "OUTPUT_CHECK=0", "TRIALS=6", "MAX_TRIALS=6"}
				first := r.gateAfter(nil, tc.shape, variables...)
				require.Equal(r, result.Passed, first.Run().Status)
				r.server = r.serve(sim.Config{TTFT: steady.TTFT, TPOT: steady.TPOT, Faults: []sim.Fault{tc.fault}})
				r.gateAfter(first, tc.shape, variables...)
				before := r.stored(result.RegressionSuite)
				require.Equal(r, tc.want, before.Problems[0].Kind)

				r.server = r.serve(steady)
				after := r.gate(tc.shape, append(variables, "RESUME=1")...)
				assert.Equal(r, before.Status, after.Status)
				assert.Equal(r, before.Problems, after.Problems)
				assert.Len(r, after.Loads, len(before.Loads))
			})
		})
	}
}

func TestABaselineThatFailedEveryRequestGetsAnotherTry(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		faulty := twentyASecond
		faulty.Faults = []sim.Fault{{Kind: sim.FaultHTTP500, After: 20}}
		r.baseline = r.serve(faulty)
		variables := []string{"BASELINE_URL=" + baselineURL, "OUTPUT_CHECK=0"}
		require.Equal(r, result.BaselineFailed, r.gate(twoAtATime, variables...).Problems[0].Kind)
		r.baseline = r.serve(twentyASecond)
		assert.Equal(r, result.Passed, r.gate(twoAtATime, append(variables, "RESUME=1")...).Status)
	})
}

func TestOtherTrafficLeavesAComparisonAndABenchmarkUndecided(t *testing.T) {
	fast, slower := sim.Config{TTFT: 50 * ms, TPOT: 10 * ms, Slots: 4}, sim.Config{TTFT: 70 * ms, TPOT: 10 * ms, Slots: 4}
	inBubble(t, slower, func(r *rig) {
		r.baseline = r.serve(fast)
		variables := []string{"BASELINE_URL=" + baselineURL, "OUTPUT_CHECK=0"}
		require.Equal(r, result.Failed, r.gate(twoAtATime, variables...).Status)

		defer r.disturb(r.baseline, 8)()
		r.out = r.TempDir()
		run := r.gate(twoAtATime, variables...)
		assert.Equal(r, result.Undecided, run.Status)
		assert.Equal(r, result.SharedServer, run.Problems[0].Kind)

		r.server = r.baseline
		for use, decided := range map[result.Use]bool{result.Timed: false, result.Observed: true} {
			r.out = r.TempDir()
			s := r.open(result.ServingSuite, "OUTPUT_CHECK=0")
			e := s.Endpoint(s.Settings.Configs[0])
			l, err := e.Measure(closedLoop(s, twoAtATime, use)[0])
			require.NoError(r, err)
			assert.Equal(r, decided, l.Decided(), use)
			e.Close()
			s.Close(false)
		}
	})
}

// disturb keeps some requests of another client in flight on a server, until the returned function is called.
func (r *rig) disturb(server *sim.Server, inFlight int) (stop func()) {
	ctx, cancel := context.WithCancel(r.ctx)
	client := &http.Client{Transport: &http.Transport{DialContext: server.Dial, DisableKeepAlives: true}}
	var clients sync.WaitGroup
	for range inFlight {
		clients.Go(func() {
			for ctx.Err() == nil {
				body := strings.NewReader(`{"prompt": "one two", "max_tokens": 8}`)
				request, _ := http.NewRequestWithContext(ctx, http.MethodPost, baselineURL+"/v1/completions", body)
				if response, err := client.Do(request); err == nil {
					assert.Equal(r, http.StatusOK, response.StatusCode)
					_, _ = io.Copy(io.Discard, response.Body)
					_ = response.Body.Close()
				}
			}
		})
	}
	return func() {
		cancel()
		clients.Wait()
	}
}
