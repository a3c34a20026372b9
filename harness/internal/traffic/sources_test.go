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
		j, err := sources.Job(t.Context(), traffic.Shape{Rate: 1, Class: &class, Seed: loadSeed}, false, nil)
		require.NoError(t, err)
		for index := range 8 {
			tokens = append(tokens, j.Source.Script(0, index).Turns[0].InputTokens)
		}
		return tokens
	}
	assert.Equal(t, lengths(1, 1), lengths(1, 5))
	assert.NotEqual(t, lengths(1, 1), lengths(2, 1))
}
