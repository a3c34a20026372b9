package e2e_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/internal/livetest"
)

func TestLiveTuneOnLlamaServerChoosesAConfigThatItMeasured(t *testing.T) {
	t.Parallel()
	plan := writeFile(t, "plan.yaml", fmt.Sprintf(`
configs:
  - matrix: {np: [1, 4]}
    launch:
      command: [%q, --model, %q, --host, 127.0.0.1, --port, "{port}", --parallel, "{np}",
        --ctx-size, "4096", --threads, "1", --cache-ram, "0", --offline]
`, livetest.Program(t, "llama-server"), livetest.Model(t, fixtures.Model{})))
	run := slobench(t, with(small, "SLOBENCH_PLAN="+plan, "SLOBENCH_SEARCH_BUDGET=10s"), "run", "Tune").searches("tune")
	assert.Equal(t, "np4", run.Capacity[0].Config, "the widest goes first")
	assert.Len(t, run.Capacity, 2, "no prediction has been checked, so none rules a config out")
	assert.Empty(t, run.Best.Predicted)
}
