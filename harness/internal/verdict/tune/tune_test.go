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
	p.add("big", 4, cost(0.7), plain, []int{4, 32, 64}, budget)
	p.add("small", 1, cost(1), plain, []int{4, 32, 64, 128}, budget)
	assert.Equal(t, []string{"small_mns128_mbt8192", "big_mns64_mbt8192", "small_mns32_mbt8192", "big_mns4_mbt8192"}, p.tune(t))

	best := p.Run.Best
	truth := p.servers[best.Config].trueCapacity(best.Rate)
	assert.Less(t, best.Rate, truth)
	assert.Greater(t, best.Rate, 0.8*truth)
	tied := []string{"small_mns32_mbt8192", "small_mns64_mbt8192", "small_mns128_mbt8192"}
	assert.ElementsMatch(t, tied, append(best.Contenders, best.Config))
	assert.ElementsMatch(t, []string{"big_mns32_mbt8192", "small_mns4_mbt8192", "small_mns64_mbt8192"}, best.Predicted)

	sibling := p.Run.Config("big_mns32_mbt8192").Predicted
	assert.Equal(t, "big_mns64_mbt8192", sibling.From)
	assert.InEpsilon(t, p.servers["big_mns32_mbt8192"].trueCapacity(sibling.Rate), sibling.Rate, 0.10)

	for _, rival := range []result.Capacity{p.Run.Capacity[1], p.Run.Capacity[3]} {
		assert.True(t, rival.Dropped, rival.Config)
		assert.False(t, rival.Known(), "it must not read as a capacity of 0")
		assert.LessOrEqual(t, rival.Upper/p.Run.Config(rival.Config).GPUs, best.RatePerGPU)
		assert.Less(t, rival.Elapsed, p.Run.Settings.SearchBudget/2)
	}
}

func TestARivalThatTiesIsNotDroppedAndContends(t *testing.T) {
	p := smallPlan(t)
	p.add("a", 1, cost(1), plain, []int{64}, budget)
	p.add("b", 1, cost(1), plain, []int{128}, budget)
	p.tune(t)
	assert.False(t, p.Run.Capacity[1].Dropped)
	assert.ElementsMatch(t, []string{"a_mns64_mbt8192", "b_mns128_mbt8192"}, append(p.Run.Best.Contenders, p.Run.Best.Config))
}

func TestACostThatTheModelCannotSeeIsFoundByMeasuring(t *testing.T) {
	p := smallPlan(t)
	p.Run.Settings.SearchBudget = 5 * time.Minute // the configs are close
	p.add("a", 1, cost(1), costlyRoom, []int{16, 32, 64, 128, 256}, budget)
	p.tune(t)
	assert.Equal(t, "a_mns16_mbt8192", p.Run.Best.Config)
	require.Len(t, p.Run.Events, 1)
	assert.Equal(t, result.ModelMissed, p.Run.Events[0].Kind)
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
	p := smallPlan(t)
	p.add("a", 1, cost(1), plain, []int{2, 4, 64}, budget)
	first := p.search(t, "a_mns64_mbt8192", capacity.Aim{})
	second := p.servers["a_mns2_mbt8192"]
	for name, row := range map[string]struct {
		slowdown     float64 // of the second config's probes; 0 if it has none
		lower, upper float64 // what is found of it, as shares of its prediction
		steps        int
	}{
		"the predicted latencies":    {1, 0, 1.8, 1},
		"latencies a tenth higher":   {1.1, 0.8, 1.2, 2},
		"only a bracket around it":   {0, 0.8, 1.2, 2},
		"a bracket that is above it": {1, 1.2, 1.5, 2},
		"a bracket that is below it": {1, 0.6, 0.8, 2},
	} {
		p.Run.Capacity, second.probes, second.cost = []result.Capacity{first}, nil, cost(row.slowdown)
		if row.slowdown > 0 {
			_, err := second.run(t.Context(), capacity.Probe{Rate: 10, Requests: 48})
			require.NoError(t, err)
		}
		steps := 0
		for step := range tune.New(p.Study, p.Run.Settings.Configs).Steps {
			steps++
			p.Run.Capacity = append(p.Run.Capacity, result.Capacity{
				Config: step.Config.Name, Rate: row.lower * step.Aim.Guess, Upper: row.upper * step.Aim.Guess, Dropped: row.lower == 0,
			})
		}
		assert.Equal(t, row.steps, steps, name)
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
	// One GPU holds about 36/s, and four about 65/s.
	for winner, ask := range map[string]func(*settings.Settings){
		"four": func(s *settings.Settings) { s.MinRate = 52 },
		"one":  func(s *settings.Settings) { s.Configs[1].Required = true },
	} {
		t.Run(winner, func(t *testing.T) {
			p := smallPlan(t)
			p.add("one", 1, cost(1), plain, []int{64}, budget)
			p.add("four", 4, cost(0.75), plain, []int{64}, budget)
			ask(&p.Run.Settings)
			p.tune(t)
			assert.Equal(t, winner+"_mns64_mbt8192", p.Run.Best.Config)
			assert.Empty(t, p.Run.Best.Contenders)
			assert.Equal(t, winner == "four", slices.Contains(p.Run.Best.BelowRequired, "one_mns64_mbt8192"))
			assert.Greater(t, p.Run.Capacity[1].Rate, 52.0)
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
	p.Run.Settings.SearchBudget = 5 * time.Minute // the configs are close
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
