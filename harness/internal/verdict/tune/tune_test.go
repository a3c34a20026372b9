package tune_test

import (
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
	"github.com/slobench/slobench/harness/internal/verdict/tune"
)

// cost is that of a server on which TPOT reaches 20 ms at about 16 sequences, slowed by a factor.
func cost(factor float64) batch.Cost {
	times := func(d time.Duration) time.Duration { return time.Duration(factor * float64(d)) }
	return batch.Cost{Step: times(10 * ms), Prefill: times(20 * us), Decode: []time.Duration{times(300 * us)}}
}

func smallPlan(t *testing.T) *plan {
	t.Parallel()
	p := newPlan(t, "256", "16", time.Second, 20*ms, 1)
	p.Run.Settings.SearchBudget = time.Minute
	return p
}

var budget = []int{8192}

func TestOneOfEachFamilyIsMeasuredAndAnotherChecksItsPredictions(t *testing.T) {
	p := smallPlan(t)
	p.add("big", 4, cost(0.5), plain, []int{4, 32, 64}, budget)
	p.add("small", 1, cost(1), plain, []int{4, 32, 64, 128}, budget)
	assert.Equal(t, []string{"small_mns128_mbt8192", "big_mns64_mbt8192", "small_mns32_mbt8192", "big_mns32_mbt8192"}, p.tune(t))

	best := p.Run.Best
	assert.InEpsilon(t, p.servers[best.Config].trueCapacity(best.Rate), best.Rate, 0.04)
	assert.Subset(t, append(best.Contenders, best.Config), []string{"small_mns128_mbt8192", "small_mns64_mbt8192"})
	assert.NotContains(t, best.Contenders, "small_mns4_mbt8192")
	assert.ElementsMatch(t, []string{"big_mns4_mbt8192", "small_mns4_mbt8192", "small_mns64_mbt8192"}, best.Predicted)
	assert.Empty(t, best.Command)

	narrow := p.Run.Config("small_mns4_mbt8192").Predicted
	assert.Equal(t, "small_mns128_mbt8192", narrow.From)
	assert.InEpsilon(t, p.servers["small_mns4_mbt8192"].trueCapacity(narrow.Rate), narrow.Rate, 0.10)

	rival := p.Run.Capacity[1]
	assert.True(t, rival.Dropped)
	assert.False(t, rival.Known(), "it must not read as a capacity of 0")
	assert.Len(t, slices.DeleteFunc(rival.Probes, func(f result.Probe) bool { return f.Rate == 0 }), 1, "one rate is enough to drop it")
}

func TestACostThatTheModelCannotSeeIsFoundByMeasuring(t *testing.T) {
	p := smallPlan(t)
	p.add("a", 1, cost(1), costlyRoom, []int{16, 32, 64, 128, 256}, budget)
	p.tune(t)
	assert.Equal(t, "a_mns16_mbt8192", p.Run.Best.Config)
	require.Len(t, p.Run.Events, 1)
	assert.Equal(t, result.PredictionMissed, p.Run.Events[0].Kind)
	assert.Equal(t, "a_mns256_mbt8192", p.Run.Events[0].Name)
}

func TestConfigsAreMeasuredWhenTheWidestFallsOffAFastPath(t *testing.T) {
	for name, slowdown := range map[string]float64{"and is slow": 4, "and misses the SLO even alone": 12} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPlan(t, "256", "16", 2*time.Second, 100*ms, 1)
			p.add("a", 1, cost(1), func(_ int, limits batch.Limits) float64 {
				return 1 + (slowdown-1)*float64(limits.MaxSeqs/8)
			}, []int{2, 4, 8}, budget)
			p.Run.Settings.TargetRate = 100
			assert.Len(t, p.tune(t), 3)
			assert.Equal(t, "a_mns4_mbt8192", p.Run.Best.Config)
			assert.Empty(t, p.Run.Best.Predicted)
			assert.Equal(t, math.Ceil(100/p.Run.Best.Rate), p.Run.Best.GPUs)
			require.Len(t, p.Run.Events, 1)
			assert.Equal(t, result.PredictionMissed, p.Run.Events[0].Kind)
		})
	}
}

func TestOnlyASearchThatCouldRefuteAPredictionProvesIt(t *testing.T) {
	for name, row := range map[string]struct {
		lower, upper float64 // what is found of the second config, as shares of its prediction
		steps        int
	}{
		"a wide bracket around it":   {0.8, 1.1, 1},
		"a drop just above it":       {0, 1.2, 1},
		"a drop far above it":        {0, 1.8, 2},
		"only a lower bound":         {0.8, 0, 2},
		"a bracket that is above it": {1.1, 1.3, 2},
		"a bracket that is below it": {0.6, 0.8, 2},
	} {
		t.Run(name, func(t *testing.T) {
			p := smallPlan(t)
			p.add("a", 1, cost(1), plain, []int{2, 4, 64}, budget)
			first := p.search(t, "a_mns64_mbt8192", capacity.Aim{})
			p.Run.Capacity = append(p.Run.Capacity, first)
			steps := 0
			for step := range tune.New(p.Study, p.Run.Settings.Configs).Steps {
				steps++
				p.Run.Capacity = append(p.Run.Capacity, result.Capacity{
					Config: step.Config.Name, Rate: row.lower * step.Aim.Guess, Upper: row.upper * step.Aim.Guess, Dropped: row.lower == 0,
				})
			}
			assert.Equal(t, row.steps, steps)
		})
	}
}

func TestAConfigWhoseServerDiedSetsNoBarAndIsNotLeftOpen(t *testing.T) {
	p := smallPlan(t)
	p.add("a", 1, cost(1), plain, []int{4, 32, 64}, budget)
	p.Run.Capacity = []result.Capacity{{Config: "a_mns64_mbt8192", Rate: 500, Upper: 600}}
	p.Run.Config("a_mns64_mbt8192").Error, p.Run.Config("a_mns32_mbt8192").Error = "it exited", "it exited"
	assert.Equal(t, []string{"a_mns4_mbt8192"}, p.tune(t))
	assert.Equal(t, "a_mns4_mbt8192", p.Run.Best.Config)
	assert.Empty(t, p.Run.Best.Contenders)
}

func TestARivalDroppedJustAboveTheBestMayTie(t *testing.T) {
	p := smallPlan(t)
	p.add("a", 1, cost(1), plain, []int{64, 128}, budget)
	p.Run.Suite = result.TuneSuite
	p.Run.Capacity = []result.Capacity{
		{Config: "a_mns128_mbt8192", Rate: 50, Upper: 51, Hurried: true},
		{Config: "a_mns64_mbt8192", Upper: 51.25, Dropped: true},
	}
	j := verdict.Judge(p.Run)
	assert.Equal(t, "a_mns128_mbt8192", j.Best.Config)
	assert.Equal(t, []string{"a_mns64_mbt8192"}, j.Best.Contenders)
	assert.InDelta(t, 0.025, j.Best.Margin, 1e-9)
	assert.Empty(t, j.Best.Command, "no search could resolve that")
	assert.Contains(t, j.Caveats, result.Finding{Kind: result.HurriedSearch, Config: j.Best.Config})
}

func TestWithoutAModelEveryConfigIsMeasured(t *testing.T) {
	p := smallPlan(t)
	p.add("a", 1, cost(1), plain, []int{2, 4, 64}, budget)
	p.Loads = func(string) ([]predict.Load, error) { return nil, errors.New("the disk failed") }
	assert.Len(t, p.tune(t), 3)
	assert.Equal(t, []result.Finding{{Kind: result.NoPredictions, Name: "a_mns64_mbt8192", Detail: "the disk failed"}}, p.Run.Events)
	assert.Empty(t, p.Run.Best.Predicted)
}

func TestAFamilyThatMissesTheSLOAloneIsCheckedOnce(t *testing.T) {
	p := smallPlan(t)
	p.add("slow", 1, cost(3), plain, []int{4, 16, 64}, budget)
	p.add("a", 2, cost(1), plain, []int{64}, budget)
	assert.Equal(t, []string{"slow_mns64_mbt8192", "a_mns64_mbt8192", "slow_mns4_mbt8192"}, p.tune(t))
}

func TestAConfigWithAWiderLimitThanTheFittedOneIsMeasured(t *testing.T) {
	t.Parallel()
	p := newPlan(t, "2048", "16", 200*ms, 20*ms, 1)
	p.add("a", 1, cost(1), plain, []int{16}, []int{32}) // a prompt alone takes 64 steps
	p.add("a", 1, cost(1), plain, []int{8}, budget)
	p.add("b", 4, cost(1), plain, []int{8}, budget)
	p.tune(t)
	assert.Equal(t, "a_mns8_mbt8192", p.Run.Best.Config)
}

func TestNoRunFailsOnAPrediction(t *testing.T) {
	p := smallPlan(t)
	p.add("a", 1, cost(1), plain, []int{2, 4, 64}, budget)
	p.Run.Settings.MinRate = 500
	assert.Len(t, p.tune(t), 3)
}

func TestARivalThatLosesPerGPUMayStillBeNeeded(t *testing.T) {
	// One GPU holds about 50/s, and two about 85/s.
	for winner, ask := range map[string]func(*settings.Settings){
		"two": func(s *settings.Settings) { s.MinRate = 70 },
		"one": func(s *settings.Settings) { s.Configs[1].Required = true },
	} {
		t.Run(winner, func(t *testing.T) {
			p := smallPlan(t)
			p.add("one", 1, cost(1), plain, []int{64}, budget)
			p.add("two", 2, cost(0.75), plain, []int{64}, budget)
			ask(&p.Run.Settings)
			p.tune(t)
			assert.Equal(t, winner+"_mns64_mbt8192", p.Run.Best.Config)
			assert.Empty(t, p.Run.Best.Contenders)
			assert.Equal(t, winner == "two", slices.Contains(p.Run.Best.BelowRequired, "one_mns64_mbt8192"))
			assert.Greater(t, p.Run.Capacity[1].Rate, 70.0)
		})
	}
}

func TestSizingNamesACheaperConfigThatMissedTheRequiredRate(t *testing.T) {
	p := smallPlan(t)
	p.add("one", 1, cost(1), plain, []int{64}, budget)
	p.add("four", 4, cost(1), plain, []int{64}, budget)
	p.Run.Settings.MinRate, p.Run.Settings.TargetRate = 50, 10
	p.Run.Capacity = []result.Capacity{
		{Config: "one_mns64_mbt8192", Rate: 20, Upper: 20.5, RequiredRate: 50},
		{Config: "four_mns64_mbt8192", Rate: 100, Upper: 102, RequiredRate: 50},
	}
	best := verdict.Judge(p.Run).Best
	assert.Equal(t, "four_mns64_mbt8192", best.Config)
	assert.Equal(t, result.Sizing{TargetRate: 10, Replicas: 1, GPUs: 4, Headroom: new(9.0), FewestReplicas: 1}, best.Sizing)
	assert.Equal(t, []string{"one_mns64_mbt8192"}, best.BelowRequired)
}

func TestSizingMeasuresARivalThatCouldSaveAGPU(t *testing.T) {
	p := smallPlan(t)
	p.add("three", 3, cost(1), plain, []int{64}, budget)
	p.add("four", 4, cost(0.9), plain, []int{64}, budget)
	p.Run.Settings.TargetRate = 1.1 * p.servers["three_mns64_mbt8192"].trueCapacity(50)
	p.tune(t)
	assert.Equal(t, result.Sizing{Replicas: 1, GPUs: 4}, result.Sizing{Replicas: p.Run.Best.Replicas, GPUs: p.Run.Best.GPUs})
}

func TestLaunchedConfigsAreKinOnlyIfNothingButTheirLimitsDiffers(t *testing.T) {
	const first = "X=1 vllm --tp 4 --max-num-seqs 4 --max-num-batched-tokens=512 --num-gpu-blocks-override 100"
	for second, kin := range map[string]bool{
		"X=1 vllm --tp 4 --max-num-seqs 64 --max-num-batched-tokens=8192 --num-gpu-blocks-override 200":     true,
		"X=1 vllm --tp 2 --max-num-seqs 2 --max-num-batched-tokens=512 --num-gpu-blocks-override 100":       false,
		"X=2 vllm --tp 4 --max-num-seqs 64 --max-num-batched-tokens=512 --num-gpu-blocks-override 100":      false,
		"X=1 vllm --tp 2 --max-num-seqs 64 --max-num-batched-tokens=512 --num-gpu-blocks-override 100":      false,
		"X=1 vllm --tp 4 --max-num-seqs 4 --max-num-batched-tokens=512 --num-gpu-blocks-override 100 --fp8": false,
		"X=1 vllm --tp 4 --max-num-seqs auto --max-num-batched-tokens=512 --num-gpu-blocks-override 100":    false,
	} {
		run := &result.Run{}
		for _, line := range []string{first, second} {
			words := strings.Fields(line)
			run.Configs = append(run.Configs, &result.Config{Name: line, GPUs: 4})
			run.Settings.Configs = append(run.Settings.Configs,
				settings.Config{Name: line, GPUs: 4, Launch: &settings.Launch{Env: words[:1], Command: words[1:]}})
		}
		var steps []tune.Step
		for step := range tune.New(tune.Study{Run: run}, run.Settings.Configs).Steps {
			steps = append(steps, step)
		}
		require.Len(t, steps, 2, "neither has a result, so both are tried")
		assert.Equal(t, kin, steps[0].Later == 0, second)
	}
}
