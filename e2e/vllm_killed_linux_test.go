package e2e_test

import (
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/livetest"
)

// vLLM's API process outlives its engine by some seconds, so no connection is refused or lost.
func killsTheEngineInAnOptionalLoad(t *testing.T, url string) {
	engine := engineCore(t, url)
	variables := with(brief, "SLOBENCH_URL="+url, "SLOBENCH_RATES=10,20", "SLOBENCH_OUTPUT_TOKENS=800", "SLOBENCH_WARMUP=0")
	j := slobench(t, variables, "run", "Sweep")
	j.awaitRecords("sweep", `"load":"rate=10"`, 4)
	// Once all four run, no later request can find the port closed.
	for deadline := time.Now().Add(time.Minute); vllmMetric(t, url, "vllm:num_requests_running") < 4; time.Sleep(100 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the second load never filled the batch")
	}
	require.NoError(t, syscall.Kill(engine, syscall.SIGKILL))

	run := j.exits(1).run("sweep")
	assert.Equal(t, "failed", run.Status)
	require.Len(t, run.Loads, 2)
	assert.Equal(t, []string{"completed", "stopped"}, []string{run.Loads[0].State, run.Loads[1].State})
	assert.NotEmpty(t, run.Configs[0].Error)
}

// engineCore returns the engine's process id, from the process group of the server at url.
func engineCore(t testing.TB, url string) int {
	t.Helper()
	all, port := processes(t), url[strings.LastIndex(url, ":")+1:]
	server := slices.IndexFunc(all, func(p process) bool {
		return strings.Contains(p.command, " --served-model-name "+livetest.ModelName+" --port "+port+" ")
	})
	require.GreaterOrEqual(t, server, 0)
	engine := slices.IndexFunc(all, func(p process) bool {
		return p.group == all[server].id && strings.HasPrefix(p.command, "VLLM::EngineCore")
	})
	require.GreaterOrEqual(t, engine, 0)
	id, err := strconv.Atoi(all[engine].id)
	require.NoError(t, err)
	return id
}
