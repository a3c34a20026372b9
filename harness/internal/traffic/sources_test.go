package traffic_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// Clients that share a run each resolve a load for themselves, and must agree whichever load they met first.
func TestAWorkloadsLengthsFollowTheRunsSeedAlone(t *testing.T) {
	lengths := func(runSeed, loadSeed uint64) (tokens []int) {
		class := workload.Class{Output: workload.Fixed(8)}
		require.NoError(t, class.Input.UnmarshalText([]byte("uniform:64:4096")))
		sources := traffic.Sources{Classes: []workload.Class{class}, Seed: runSeed}
		j, err := sources.Job(t.Context(), traffic.Shape{Rate: 1, Class: &class, Seed: loadSeed}, nil)
		require.NoError(t, err)
		for index := range 8 {
			tokens = append(tokens, j.Source.Script(0, index).Turns[0].InputTokens)
		}
		return tokens
	}
	assert.Equal(t, lengths(1, 1), lengths(1, 5))
	assert.NotEqual(t, lengths(1, 1), lengths(2, 1))
}

func TestLongestLooksPastTheFirstRequestWhereLengthsVary(t *testing.T) {
	var varied workload.Length
	require.NoError(t, varied.UnmarshalText([]byte("uniform:10:50")))
	ten := workload.Fixed(10)
	for name, tc := range map[string]struct {
		classes []workload.Class
		want    [2]int
	}{
		"nothing":      {[]workload.Class{{Input: ten, Output: ten, Turns: 2}}, [2]int{30, 10}},
		"the input":    {[]workload.Class{{Input: varied, Output: ten}}, [2]int{50, 10}},
		"the output":   {[]workload.Class{{Input: ten, Output: varied}}, [2]int{10, 50}},
		"a later turn": {[]workload.Class{{Input: ten, Output: ten, Turns: 2, TurnInput: varied}}, [2]int{70, 10}},
		"the class": {[]workload.Class{{Name: "a", Weight: 50, Input: ten, Output: ten}, {Name: "b", Input: workload.Fixed(50), Output: ten}},
			[2]int{50, 10}},
	} {
		mix, err := workload.NewMix(t.Context(), tc.classes, 1)
		require.NoError(t, err)
		input, output := traffic.Job{Shape: traffic.Shape{Concurrency: 1, Requests: 1000}, Source: mix}.Longest(workload.Destination{})
		assert.Equal(t, tc.want, [2]int{input, output}, "%s varies", name)
	}
}
