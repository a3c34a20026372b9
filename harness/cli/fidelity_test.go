package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/surface"
	"github.com/slobench/slobench/internal/messagetest"
)

func TestFidelityCommand(t *testing.T) {
	t.Parallel()
	predicted := surfaceFile(t, oneRequestSurface)
	changed := func(from, to string) string { return surfaceFile(t, strings.Replace(oneRequestSurface, from, to, 1)) }
	slower := changed(`"tpot_ms":30`, `"tpot_ms":60`)

	out, _, err := runSurfaceCommand(fidelityCommand(), predicted, slower)
	require.NoError(t, err)
	messagetest.Assert(t, out, "30 ms … 50.0%")

	out, _, err = runSurfaceCommand(fidelityCommand(), predicted, slower, "--json")
	require.NoError(t, err)
	var got surface.Fidelity
	require.NoError(t, json.Unmarshal([]byte(out), &got))
	assert.Equal(t, 1, got.Tiers[0].FalseFeasible)
	assert.Equal(t, surface.LatencyError{Requests: 1, MeanAbs: new(30.0), Relative: new(0.5), Bias: new(-30.0)}, got.TPOT)

	_, _, err = runSurfaceCommand(fidelityCommand(), predicted, changed("completed", "invalid"))
	assert.Equal(t, exitUndecided, err)

	_, _, err = runSurfaceCommand(fidelityCommand(), predicted, referenceSurface)
	messagetest.Assert(t, err, "input_tokens … 1000 … 2048")
}
