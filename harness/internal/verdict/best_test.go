package verdict_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
)

var open = math.Inf(1)

func between(name string, gpus, lower, upper float64) verdict.Bracket {
	return verdict.Bracket{Config: &result.Config{Name: name, GPUs: gpus}, Lower: lower, Upper: upper}
}

func TestBestNamesTheWinnerOrTheContenders(t *testing.T) {
	absent := between("b", 1, 0, open)
	absent.Unmeasured = true
	for name, row := range map[string]struct {
		a, b   verdict.Bracket
		target float64
		want   []string // the choice, then its contenders
	}{
		"brackets apart":                      {between("a", 2, 60, 62), between("b", 4, 96, 98), 0, []string{"a"}},
		"brackets that touch":                 {between("a", 6, 1.2, 2), between("b", 4, 0.4, 0.8), 0, []string{"a"}},
		"brackets that overlap":               {between("a", 2, 40, 88), between("b", 4, 88, 200), 0, []string{"b", "a"}},
		"two lower bounds":                    {between("a", 1, 4, open), between("b", 8, 4, open), 0, []string{"a", "b"}},
		"a rival dropped below the leader":    {between("a", 1, 10, 11), between("b", 2, 0, 20), 0, []string{"a"}},
		"a rival dropped too high":            {between("a", 1, 10, 11), between("b", 2, 0, 21), 0, []string{"a", "b"}},
		"a rival that was not measured":       {between("a", 1, 10, 11), absent, 0, []string{"a"}},
		"nothing held":                        {between("a", 1, 0, 1), between("b", 1, 0, open), 0, []string{"", "b"}},
		"whole replicas favour the small":     {between("a", 8, 100, 102), between("b", 1, 10, 10.2), 25, []string{"b"}},
		"and at scale the efficient":          {between("a", 8, 100, 102), between("b", 1, 10, 10.2), 1000, []string{"a"}},
		"equal GPUs go to the more headroom":  {between("a", 1, 10, 10.2), between("b", 2, 24, 25), 20, []string{"b"}},
		"a rival may need fewer":              {between("a", 4, 40, 41), between("b", 1, 5, 14), 40, []string{"a", "b"}},
		"but not at the very rate that fails": {between("a", 4, 30, 31), between("b", 1, 0, 10), 30, []string{"a"}},
	} {
		best := verdict.Best([]verdict.Bracket{row.b, row.a}, verdict.Goal{TargetRate: row.target})
		assert.Equal(t, row.want, append([]string{best.Config}, best.Contenders...), name)
	}
}

func TestADroppedConfigNeitherFailsNorPassesARun(t *testing.T) {
	run := &result.Run{
		Configs:  []*result.Config{{Name: "a"}, {Name: "b"}},
		Loads:    []*result.Load{{Config: "a", Trial: 1}},
		Capacity: []result.Capacity{{Config: "a", Trial: 1, Upper: 9, Dropped: true}},
	}
	run.Settings.Configs = []settings.Config{{Name: "a"}, {Name: "b"}}
	assert.Empty(t, verdict.Judge(run).Problems)

	run.Loads, run.Capacity = append(run.Loads, &result.Load{Config: "b", Trial: 1}),
		append(run.Capacity, result.Capacity{Config: "b", Trial: 1, Upper: 1})
	assert.Equal(t, result.Failed, verdict.Judge(run).Outcome)
}

func TestSizing(t *testing.T) {
	b := between("a", 2, 30, 60)
	b.Input, b.Output = 900, 100
	got := verdict.Best([]verdict.Bracket{b}, verdict.Goal{TargetRate: 100, GPUHourPrice: 4.5})
	assert.Equal(t, []float64{4, 2, 8, 36}, []float64{float64(got.Replicas), float64(got.FewestReplicas), got.GPUs, got.CostPerHour})
	assert.InDeltaSlice(t, []float64{0.2, 1, 0.1}, []float64{*got.Headroom, got.CostPerMillionOutput, got.CostPerMillion}, 1e-9)

	got = verdict.Best([]verdict.Bracket{between("a", 1, 0.7, 0.71)}, verdict.Goal{TargetRate: 2.1})
	assert.Equal(t, result.Sizing{TargetRate: 2.1, Replicas: 3, FewestReplicas: 3, GPUs: 3, Headroom: new(0.0)}, got.Sizing,
		"2.1/0.7 is just above 3 in floats")
}

func TestALowerBoundGivesOnlyAnUpperBoundOnReplicas(t *testing.T) {
	size := func(upper, target float64) result.Sizing {
		return verdict.Best([]verdict.Bracket{between("a", 1, 3, upper)}, verdict.Goal{TargetRate: target}).Sizing
	}
	assert.Equal(t, result.Sizing{TargetRate: 321, Replicas: 107, GPUs: 107, Headroom: new(0.0), FewestReplicas: 1, AtMost: true},
		size(open, 321))
	assert.False(t, size(4, 321).AtMost)
	assert.Equal(t, 81, size(4, 321).FewestReplicas)
	assert.False(t, size(open, 2).AtMost, "no fleet is smaller than one replica")
}

// searchedRun has a config for each rate, which held it in one probe of 100 requests with 1000 tokens in and 36 out.
func searchedRun(rates ...float64) *result.Run {
	run := &result.Run{}
	run.Settings.GPUHourPrice, run.Settings.Arrival = 3.6, schedule.Poisson
	for i, rate := range rates {
		name := string(rune('a' + i))
		run.Configs = append(run.Configs, &result.Config{Name: name, GPUs: 1})
		run.Loads = append(run.Loads, &result.Load{
			Config: name, Spec: result.Spec{Probe: true}, State: result.Completed,
			Summary: &result.Summary{Requests: 100, InputTokens: 100_000, OutputTokens: 3600, Tiers: []result.Tier{{Feasible: true}}},
		})
		run.Capacity = append(run.Capacity,
			result.Capacity{Config: name, Rate: rate, Upper: 1.25 * rate, Probes: []result.Probe{{Rate: rate, Verdict: result.Passed}}})
	}
	return run
}

func TestAConfigWhoseServerDiedIsNeitherChosenNorPriced(t *testing.T) {
	run := searchedRun(20, 10)
	run.Settings.TargetRate, run.Configs[0].Error, run.Configs[0].Died = 40, "it exited", true
	j := verdict.Judge(run)
	assert.Equal(t, "b", j.Winner())
	assert.Equal(t, []string{"a"}, j.Best.Died)
	assert.Equal(t, 4, j.Best.Replicas)
	require.Len(t, j.Costs, 1)
	assert.Equal(t, "b", j.Costs[0].Config)

	run.Configs[1].Error = "it exited"
	assert.Equal(t, result.Best{Contenders: []string{}, Died: []string{"a", "b"}, Sizing: result.Sizing{TargetRate: 40}},
		*verdict.Judge(run).Best)
}

func TestNothingIsSizedOrPricedForLengthsThatWereNotServed(t *testing.T) {
	run := searchedRun(10)
	run.Loads[0].Summary.UnservedTokens = 9200
	j := verdict.Judge(run)
	assert.Equal(t, result.Passed, j.Outcome)
	assert.Contains(t, j.Caveats, result.Finding{Kind: result.ServedLength, Config: "a", Value: 36, Against: 128})
	assert.Empty(t, j.Costs)

	run.Settings.TargetRate = 120
	j = verdict.Judge(run)
	assert.Equal(t, result.Undecided, j.Outcome)
	assert.Equal(t, []result.Finding{{Kind: result.NotSized, Config: "a", Value: 36, Against: 128}}, j.Problems)
	assert.Zero(t, j.Best.Sizing)

	run.Loads[0].Summary.UnservedTokens = 200
	assert.Equal(t, 12, verdict.Judge(run).Best.Replicas, "36 tokens stand for 38")
}

func TestATraceIsSizedForItsPeakInRequests(t *testing.T) {
	run := searchedRun(10)
	run.Settings.TargetRate, run.Loads[0].Summary.Sessions = 50, &result.Sessions{Count: 25, Turns: 100}
	best := verdict.Judge(run).Best
	assert.Equal(t, result.Basis{Unit: result.PerConversation, Arrivals: "poisson", InputTokens: 1000, OutputTokens: 36}, best.Basis)
	assert.InDelta(t, 100./36/4, best.CostPerMillionOutput, 1e-9)

	run.Peak = &workload.Peak{Rate: 30, Input: 1000, Output: 36}
	assert.Equal(t, 5, verdict.Judge(run).Best.Replicas, "the user's target comes first")
	run.Settings.TargetRate = 0
	best = verdict.Judge(run).Best
	assert.Equal(t, 3, best.Replicas)
	assert.Equal(t, result.Basis{Unit: result.PerRequest, Arrivals: result.TraceArrivals, InputTokens: 1000, OutputTokens: 36}, best.Basis)
	assert.InDelta(t, 100./36, best.CostPerMillionOutput, 1e-9)
}

func TestEmbeddingsArePricedByTheirInputsEvenWithoutTokens(t *testing.T) {
	b := between("a", 1, 50, 60)
	b.Inputs = 20
	got := verdict.Best([]verdict.Bracket{b}, verdict.Goal{TargetRate: 50, GPUHourPrice: 3.6})
	assert.InDeltaSlice(t, []float64{0, 0, 1}, []float64{got.CostPerMillionOutput, got.CostPerMillion, got.CostPerMillionInputs}, 1e-9)
}

func TestTheTrueBestIsNeverRuledOut(t *testing.T) {
	random, shown := rand.New(rand.NewPCG(1, 2)), 0
	for i := range 2000 {
		var brackets []verdict.Bracket
		target, cost := float64(i%2)*200*random.Float64(), map[string]float64{}
		for _, name := range []string{"a", "b", "c", "d"} {
			gpus := float64(1 + random.IntN(4))
			capacity := gpus * (5 + 10*random.Float64())
			brackets = append(brackets, between(name, gpus, capacity*(1-0.3*random.Float64()), capacity*(1+0.3*random.Float64())))
			cost[name] = gpus / capacity
			if target > 0 {
				cost[name] = gpus * math.Ceil(target/capacity)
			}
		}
		best := verdict.Best(brackets, verdict.Goal{TargetRate: target})
		for name := range cost {
			require.True(t, cost[name] >= cost[best.Config] || slices.Contains(best.Contenders, name), "plan %d: %s beats %s", i, name, best.Config)
		}
		if len(best.Contenders) == 0 {
			shown++
		}
	}
	assert.Greater(t, shown, 200, "it must also name winners")
}
