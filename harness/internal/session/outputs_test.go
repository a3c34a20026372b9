package session_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gotest.tools/v3/golden"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/sim"
)

var fourAtOnce = result.Spec{Name: "concurrency=4", Shape: traffic.Shape{Concurrency: 4, Requests: 8}}

// checkOutputs samples the server, twice over, and returns what the check makes of a gate that has passed on speed.
func (r *rig) checkOutputs(suite string, spec result.Spec, variables ...string) result.Gate {
	s := r.open(suite, variables...)
	defer s.Close(false)
	check, err := s.NewOutputCheck()
	require.NoError(r, err)
	e := s.Endpoint(s.Settings.Configs[0])
	defer e.Close()
	require.NoError(r, check.Sample(e, []result.Spec{spec}))
	sent := len(r.server.Log())
	require.NoError(r, check.Sample(e, []result.Spec{spec}))
	assert.Len(r, r.server.Log(), sent, "a side is sampled once")
	assert.Empty(r, s.Run().Loads, "and that is no trial")
	gate := result.Gate{Outcome: result.Passed, Why: result.Finding{Kind: result.WithinThreshold}}
	check.Judge(&gate)
	return gate
}

// storeOutputs returns the variable that names the server's outputs as the baseline.
func (r *rig) storeOutputs(variables ...string) string {
	r.checkOutputs(result.ServingSuite, fourAtOnce, variables...)
	defer func() { r.out = r.TempDir() }()
	return "BASELINE=" + r.out
}

func (r *rig) sampled() result.Sample {
	samples, err := result.ReadSamples(r.out)
	require.NoError(r, err)
	require.Len(r, samples, 1)
	return samples[0]
}

func TestOutputsAreHeldAgainstAStoredBaseline(t *testing.T) {
	garbage := []sim.Fault{{Kind: sim.FaultGarbage}}
	for name, tc := range map[string]struct {
		next      sim.Config
		variables []string
		outcome   result.Outcome
		why       result.Kind
		notes     string // the golden file of the check's notes
	}{
		"unchanged":                    {outcome: result.Passed, why: result.OutputsAgree},
		"unchanged on chat":            {variables: []string{"API=chat"}, outcome: result.Passed, why: result.OutputsAgree},
		"unchanged on llama.cpp's own": {variables: []string{"API=llamacpp"}, outcome: result.Passed, why: result.OutputsAgree},
		"garbage":                      {next: sim.Config{Faults: garbage}, outcome: result.Failed, why: result.Looping},
		"the field refused":            {next: sim.Config{NoLogProbs: true}, outcome: result.Passed, why: result.OutputsAgree},
		"garbage and no log-probs":     {next: sim.Config{NoLogProbs: true, Faults: garbage}, outcome: result.Failed, why: result.Looping},
		"an early end":                 {next: sim.Config{EOSAfter: 3}, outcome: result.Failed, why: result.Resized},
		"a stray failure": {
			next: sim.Config{Faults: []sim.Fault{{Kind: sim.FaultHTTP500, Every: 25}}}, outcome: result.Passed, why: result.OutputsAgree,
		},
		"no cache": {next: sim.Config{NoPrefixCache: true}, outcome: result.Passed, why: result.OutputsAgree, notes: "no-cache-hit.txt"},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				baseline := r.storeOutputs(tc.variables...)
				r.server = r.serve(tc.next)
				gate := r.checkOutputs(result.RegressionSuite, fourAtOnce, append(tc.variables, baseline)...)
				assert.Equal(r, tc.outcome, gate.Outcome, gate.Reason)
				why := gate.Outputs.Findings[0]
				assert.Equal(r, tc.why, why.Kind)
				assert.Contains(r, gate.Outputs.Reason, wording.Clause(why.Finding))
				if tc.outcome == result.Passed && tc.next.Faults == nil {
					replies := lo.Ternary(slices.Contains(tc.variables, "API=chat"), 84, 94)
					assert.Equal(r, []int{replies, replies}, []int{why.Count, why.Of})
				}
				if tc.notes != "" {
					golden.Assert(r, strings.Join(gate.Outputs.Notes, "\n")+"\n", tc.notes)
				}
				assert.Equal(r, tc.next.NoLogProbs, slices.ContainsFunc(gate.Outputs.Conditions, func(c result.OutputComparison) bool {
					return c.Weak && c.Compared > 0
				}))
			})
		})
	}
}

func TestAServerThatHangsDuringTheOutputCheckIsDead(t *testing.T) {
	inBubble(t, sim.Config{Faults: []sim.Fault{{Kind: sim.FaultHang, After: 20}}}, func(r *rig) {
		s := r.open(result.ServingSuite, "TIMEOUT=1s")
		defer s.Close(true)
		check, err := s.NewOutputCheck()
		require.NoError(r, err)
		e := s.Endpoint(s.Settings.Configs[0])
		defer e.Close()
		r.requireStopped(check.Sample(e, []result.Spec{fourAtOnce}), result.ServerFailed)
	})
}

func TestSidesWithOtherContextsAreAskedTheSameOrLeftUndecided(t *testing.T) {
	agree := result.OutputFinding{Finding: result.Finding{Kind: result.OutputsAgree, Count: 94, Of: 94, Name: "replies"}}
	for _, tc := range []struct {
		base, next int
		outcome    result.Outcome
		why        result.OutputFinding
	}{
		{4096, 8192, result.Passed, agree},
		{8192, 4300, result.Passed, agree},
		{8192, 4096, result.Undecided, result.OutputFinding{Finding: result.Finding{Kind: result.OtherPrompts}, Condition: result.LongContext}},
	} {
		t.Run(fmt.Sprint(tc.base, " then ", tc.next), func(t *testing.T) {
			inBubble(t, sim.Config{Context: tc.base}, func(r *rig) {
				baseline := r.storeOutputs("INPUT_TOKENS=4000", "OUTPUT_TOKENS=16")
				r.server = r.serve(sim.Config{Context: tc.next})
				gate := r.checkOutputs(result.RegressionSuite, fourAtOnce, "INPUT_TOKENS=4000", "OUTPUT_TOKENS=16", baseline)
				assert.Equal(r, tc.outcome, gate.Outcome, gate.Reason)
				assert.Equal(r, []result.OutputFinding{tc.why}, gate.Outputs.Findings)
			})
		})
	}
}

func TestEachConditionIsWhatItSays(t *testing.T) {
	for _, spec := range []result.Spec{fourAtOnce, {Name: "rate=100", Shape: traffic.Shape{Rate: 100, Requests: 400}}} {
		t.Run(spec.Name, func(t *testing.T) {
			inBubble(t, sim.Config{Context: 4096}, func(r *rig) {
				r.checkOutputs(result.ServingSuite, spec, "INPUT_TOKENS=1000", "OUTPUT_TOKENS=16")
				log := r.server.Log()
				asked := slices.DeleteFunc(slices.Clone(log), func(e sim.Entry) bool {
					return strings.Count(e.RequestID, "-") != 1 || !strings.HasPrefix(e.RequestID, "outputs-")
				})
				require.Len(r, asked, 2+40+40+8+1+12+8+10)
				beside := func(e sim.Entry) (load, all int) { // at the time of its first token
					for _, other := range log {
						if other.RequestID != e.RequestID && other.Read.Before(e.FirstToken) && other.LastToken.After(e.FirstToken) {
							all++
							if strings.HasPrefix(other.RequestID, "outputs-load") {
								load++
							}
						}
					}
					return load, all
				}
				for _, e := range slices.Concat(asked[2:42], asked[82:90]) {
					_, all := beside(e)
					assert.Zero(r, all+e.CachedTokens, "%+v", e)
				}
				loaded := 0
				for _, e := range asked[42:82] {
					load, all := beside(e)
					loaded += min(load, 1)
					if !spec.OpenLoop() {
						assert.Less(r, all, 4, "the test's concurrency is never exceeded")
					}
				}
				assert.Greater(r, loaded, 30)
				for _, e := range asked[82:90] {
					assert.InEpsilon(r, 1000, e.PromptTokens, 0.08)
				}
				for _, e := range asked[91:103] {
					assert.Greater(r, e.CachedTokens, 256)
				}
				length := func(e sim.Entry, _ int) int { return e.OutputTokens }
				assert.ElementsMatch(r, []int{16, 16, 16, 16, 128, 128, 128, 128}, lo.Map(asked[103:111], length))
				for _, e := range asked[111:] {
					assert.Equal(r, "/v1/chat/completions", e.Route)
				}
			})
		})
	}
}

func TestADatasetBringsThePromptsAndNoSecretIsStored(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		dataset := filepath.Join(r.TempDir(), "prompts.jsonl")
		require.NoError(r, os.WriteFile(dataset, []byte(`{"prompt": "my key is sk-very-secret"}`+"\n"), 0o600))
		r.checkOutputs(result.ServingSuite, fourAtOnce, "DATASET="+dataset, "INPUT_TOKENS=", "API_KEY=sk-very-secret")
		sample := r.sampled()
		assert.True(r, sample.Chat)
		assert.Equal(r, "my key is [redacted]", sample.Cases[0].Prompt)
		assert.Contains(r, sample.Cases[1].Prompt, "Rain forms", "embedded prompts make up the number")
	})
}

func TestTheOutputCheckKeepsToTheCapsAndIsThenUndecided(t *testing.T) {
	for _, limit := range []string{"MAX_TOKENS=3000", "MAX_DURATION=1s"} {
		t.Run(limit, func(t *testing.T) {
			inBubble(t, sim.Config{}, func(r *rig) {
				baseline := r.storeOutputs()
				r.server = r.serve(sim.Config{})
				gate := r.checkOutputs(result.RegressionSuite, fourAtOnce, baseline, limit)
				assert.Equal(r, result.Undecided, gate.Outcome)
				name, _, _ := strings.Cut(limit, "=")
				assert.Contains(r, gate.Reason, name)
				asked := slices.DeleteFunc(r.server.Log(), func(e sim.Entry) bool { return !strings.HasPrefix(e.RequestID, "outputs-") })
				tokens := 0
				for _, e := range asked {
					tokens += e.PromptTokens + e.OutputTokens
				}
				assert.LessOrEqual(r, tokens, 3000)
				assert.NoFileExists(r, filepath.Join(r.out, result.RegressionSuite, result.OutputsFile))
			})
		})
	}
}

func TestTheOutputCheckIsSkippedWhenOffOrWithoutStoredOutputs(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		gate := r.checkOutputs(result.RegressionSuite, fourAtOnce, "BASELINE="+r.TempDir(), "OUTPUT_CHECK=0")
		assert.Equal(r, []result.Outcome{result.Passed, result.Unchecked}, []result.Outcome{gate.Outcome, gate.Outputs.Outcome})
		assert.Empty(r, r.server.Log())

		r.out = r.TempDir()
		gate = r.checkOutputs(result.RegressionSuite, fourAtOnce, "BASELINE="+r.TempDir())
		assert.Equal(r, result.Passed, gate.Outcome)
		assert.Equal(r, result.NoBaseOutputs, gate.Outputs.Findings[0].Kind)

		sent := len(r.server.Log())
		r.checkOutputs(result.RegressionSuite, fourAtOnce, "BASELINE="+r.stored(result.RegressionSuite).Settings.Baseline[0], "RESUME=1")
		assert.Len(r, r.server.Log(), sent, "a resumed run keeps its sample")

		r.out = r.TempDir()
		assert.Equal(r, result.Undecided, r.checkOutputs(result.RegressionSuite, fourAtOnce, "BASELINE_URL="+baselineURL).Outcome,
			"a live side was left out")
	})
}
