package session_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/sim"
)

// rivals can do 3 and 2.5 requests a second per GPU.
const rivals = `
ttft_slo: 1s
arrival: even
configs:
  - {name: tp2_mns64, gpus: 2, sim: {ttft: 790ms, tpot: 30ms, slots: 6}}
  - {name: tp4_mns64, gpus: 4, sim: {ttft: 590ms, tpot: 30ms, slots: 8}}
`

// contest sweeps or searches each config of a plan, and returns the run as it was stored.
func (r *rig) contest(suite, plan string, variables ...string) *result.Run {
	long(r.T)
	require.NoError(r, os.WriteFile(filepath.Join(r.out, configsFile), []byte(plan), 0o600))
	r.console.Reset()
	s := r.open(suite, append(variables, "PLAN="+configsFile)...)
	for _, c := range s.Settings.Configs {
		e := s.Endpoint(c)
		specs := rateSpecs(s)
		if suite == result.CapacitySuite {
			specs = nil
			_, _ = e.Search(result.Spec{
				Probe: true, SLO: s.Settings.SLO, Shape: traffic.Shape{Duration: s.Settings.SearchBudget, Seed: s.Settings.Seed},
			})
		}
		for _, spec := range specs {
			_, _ = e.Measure(spec) // what goes wrong is in the run
		}
		e.Close()
	}
	s.Close(false)
	return r.stored(suite)
}

// says asserts that the console, the summary and the report all hold a text.
func (r *rig) says(suite, text string) {
	r.Helper()
	assert.Contains(r, r.unwrapped(), text)
	for _, name := range []string{"summary.md", "report.html"} {
		data, err := os.ReadFile(filepath.Join(r.out, suite, name))
		require.NoError(r, err)
		assert.True(r, strings.Contains(strings.NewReplacer(`\`, "", "&#39;", "'").Replace(string(data)), text), "%s lacks %q", name, text)
	}
}

func (r *rig) saysItsAnswer(suite string) {
	r.Helper()
	a := report.Compose(verdict.Judge(r.stored(suite)), report.Brief).Answers[0]
	for _, sentence := range append(a.Riders, a.Claim) {
		r.says(suite, sentence)
	}
}

func TestACoarseSweepNamesContendersAndTheSearchTheWinner(t *testing.T) {
	long(t)
	inBubble(t, sim.Config{}, func(r *rig) {
		best := r.contest(result.SweepSuite, rivals, "RATES=4,8.8,20").Best
		assert.Equal(r, []string{"tp4_mns64", "tp2_mns64"}, append([]string{best.Config}, best.Contenders...))
		r.saysItsAnswer(result.SweepSuite)
		r.says(result.SweepSuite, "SLOBENCH_PLAN=configs.yaml SLOBENCH_TTFT_SLO=1s SLOBENCH_TPOT_SLO=40ms go test -timeout 0 -run "+
			"'Capacity/^(tp4_mns64|tp2_mns64)$'")

		best = r.contest(result.CapacitySuite, rivals).Best
		assert.Equal(r, "tp2_mns64", best.Config)
		assert.Empty(r, best.Contenders)
		assert.True(r, best.RatePerGPU > 2.5 && best.RatePerGPU <= 3, "%v of 3 a second", best.RatePerGPU)
		r.saysItsAnswer(result.CapacitySuite)

		// Resuming sizes what was found, and sends nothing.
		records := len(r.records(result.CapacitySuite))
		best = r.contest(result.CapacitySuite, rivals, "RESUME=1", "TARGET_RATE=15", "GPU_HOUR_PRICE=3.6").Best
		assert.Len(r, r.records(result.CapacitySuite), records)
		assert.Equal(r, 3, best.Replicas)
		assert.InDelta(r, 3*best.Rate/15-1, *best.Headroom, 1e-9)
		r.saysItsAnswer(result.CapacitySuite)
		for _, cost := range []string{"21.60", "50.0", "5.56"} { // an hour, a million output tokens, and a million in and out
			r.says(result.CapacitySuite, cost)
		}
	})
}

func TestSearchesThatCannotBeToldApartAreATie(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		const plan = `
configs:
  - {name: a, sim: {ttft: 190ms, tpot: 30ms, slots: 2}}
  - {name: b, sim: {ttft: 190ms, tpot: 30ms, slots: 2}}
  - {name: hopeless, sim: {ttft: 190ms, tpot: 50ms}}
`
		run := r.contest(result.CapacitySuite, plan)
		best := run.Best
		assert.Equal(r, []string{"a", "b"}, append([]string{best.Config}, best.Contenders...))
		assert.Equal(r, run.Capacity[0].Rate, run.Capacity[1].Rate)
		assert.Contains(r, best.Command, "SLOBENCH_SEARCH_BUDGET=20m0s ", "only more time could narrow the brackets")
		assert.InDelta(r, run.Capacity[1].Upper/best.Rate-1, best.Margin, 1e-9)
		r.saysItsAnswer(result.CapacitySuite)
	})
}

func TestSearchesThatWereCutShortAskForMoreTime(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		const plan = "configs:\n  - {name: a, sim: {ttft: 190ms, tpot: 30ms, slots: 8}}\n  - {name: b, sim: {ttft: 190ms, tpot: 30ms, slots: " +
			"2}}\n"
		run := r.contest(result.CapacitySuite, plan, "SEARCH_BUDGET=15s")
		assert.True(r, run.Capacity[1].BudgetSpent)
		assert.Len(r, run.Best.Contenders, 1, r.console.String())
		r.says(result.CapacitySuite, "SLOBENCH_SEARCH_BUDGET=1m0s ")
	})
}

func TestSizingCountsAConversationAsOneArrival(t *testing.T) {
	inBubble(t, twentyASecond, func(r *rig) {
		r.search("TURNS=2", "THINK_TIME=100ms", "TARGET_RATE=20", "GPU_HOUR_PRICE=4.8")
		best := r.stored(result.CapacitySuite).Best
		assert.Equal(r, 3, best.Replicas)
		assert.InDelta(r, 12.5, best.CostPerMillionOutput, 1e-9, "14.4 an hour for 20 × 2 × 8 tokens a second")
		assert.Equal(r, result.PerConversation, best.Unit)
		r.says(result.CapacitySuite, "20 conversations/s")
	})
}

func TestRepliesThatEndEarlyAreSizedOnlyIfTheyWereMeantTo(t *testing.T) {
	long(t)
	cut := twentyASecond
	cut.Faults = []sim.Fault{{Kind: sim.FaultEarlyStop, Tokens: 36}}
	variables := []string{"OUTPUT_TOKENS=128", "TARGET_RATE=25", "GPU_HOUR_PRICE=2"}
	t.Run("asked for whole", func(t *testing.T) {
		inBubble(t, cut, func(r *rig) {
			r.search(append(variables, "DROP_FIELDS=ignore_eos,min_tokens")...)
			run := r.stored(result.CapacitySuite)
			assert.Equal(r, result.Undecided, run.Status)
			assert.Equal(r, result.Finding{Kind: result.NotSized, Config: "default", Value: 36, Against: 128}, firstProblem(run))
			assert.Zero(r, run.Best.Sizing)
			r.saysItsAnswer(result.CapacitySuite)
		})
	})
	t.Run("meant to end by themselves", func(t *testing.T) {
		inBubble(t, cut, func(r *rig) {
			r.search(append(variables, "IGNORE_EOS=0")...)
			run := r.stored(result.CapacitySuite)
			assert.Equal(r, result.Passed, run.Status)
			assert.Positive(r, run.Best.Replicas)
			assert.Equal(r, 36.0, run.Best.OutputTokens)
		})
	})
}

func TestAConfigThatNeverStartedIsCalledThat(t *testing.T) {
	inBubble(t, sim.Config{}, func(r *rig) {
		const plan = "configs:\n  - {name: broken, launch: {command: [./absent, '{port}']}}\n  - {name: a, sim: {}}\n"
		run := r.contest(result.SweepSuite, plan, "RATES=10")
		assert.Equal(r, []string{"broken"}, run.Best.Unmeasured)
		r.assertCommentary("commentary-never-started.txt") // it is told at once
		r.saysItsAnswer(result.SweepSuite)

		s, err := surface.Read(r.out)
		require.NoError(r, err)
		assert.True(r, s.Run.Config("broken").NeverStarted())
	})
}
