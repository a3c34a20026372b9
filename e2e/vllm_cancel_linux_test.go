package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stormedLoad is what run.json holds about a phase of a scenario that cancels.
type stormedLoad struct {
	Summary struct {
		Requests, Failed, Cancelled int
		OutputTokens                float64 `json:"output_tokens"`
		Release                     struct {
			Evidence string
			Held     float64
		}
	}
}

func letsCancelledWorkGo(t *testing.T, url string) {
	const generated, tokens = "vllm:generation_tokens_total", 200
	scenario := writeFile(t, "storm.yaml", `phases:
  - {name: storm, rate: 6, duration: 5s, cancel: 80%}
  - {name: after, rate: 1, duration: 7s}
`)
	before := vllmMetric(t, url, generated)
	j := slobench(t, with(loose, "SLOBENCH_URL="+url, "SLOBENCH_SCENARIO="+scenario, "SLOBENCH_WARMUP=1", "SLOBENCH_INPUT_TOKENS=512",
		"SLOBENCH_OUTPUT_TOKENS=200"), "run", "Scenario").exits(0)
	loads := parseJSON[struct{ Loads []stormedLoad }](t, j.file("scenario", "run.json")).Loads
	require.Len(t, loads, 2)
	storm := loads[0].Summary
	assert.InDelta(t, 24, storm.Cancelled, 2)
	assert.Zero(t, storm.Failed)
	assert.Equal(t, "metrics", storm.Release.Evidence)
	assert.Less(t, storm.Release.Held, 0.5)

	forCancelled := vllmMetric(t, url, generated) - before - storm.OutputTokens - loads[1].Summary.OutputTokens
	t.Logf("%.0f tokens for %d cancelled requests, the probes and the warm-up", forCancelled, storm.Cancelled)
	assert.Less(t, forCancelled, float64(storm.Cancelled*tokens/3))
	assert.Zero(t, vllmMetric(t, url, "vllm:num_requests_running"))
}
