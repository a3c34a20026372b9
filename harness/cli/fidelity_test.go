package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/surface"
)

func TestFidelityCommand(t *testing.T) {
	t.Parallel()
	predicted := surfaceFile(t, oneRequestSurface)
	changed := func(from, to string) string { return surfaceFile(t, strings.Replace(oneRequestSurface, from, to, 1)) }
	slower := changed(`"tpot_ms":30`, `"tpot_ms":60`)

	out, _, err := runSurfaceCommand(fidelityCommand(), predicted, slower)
	require.NoError(t, err)
	assert.Contains(t, out, "TPOT error: 30 ms a request (50.0%) over 1 request; the prediction is 30 ms too fast")

	out, _, err = runSurfaceCommand(fidelityCommand(), predicted, slower, "--json")
	require.NoError(t, err)
	var got surface.Fidelity
	require.NoError(t, json.Unmarshal([]byte(out), &got))
	assert.Equal(t, 1, got.Tiers[0].FalseFeasible)

	_, _, err = runSurfaceCommand(fidelityCommand(), predicted, changed("completed", "invalid"))
	assert.Equal(t, exitUndecided, err)

	_, _, err = runSurfaceCommand(fidelityCommand(), predicted, referenceSurface)
	assert.ErrorContains(t, err, "input_tokens: predicted 1000, measured 2048")
}
