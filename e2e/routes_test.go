package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/sim"
)

func TestTheExitStatusTellsAMissedLimitFromAnUnsupportedRoute(t *testing.T) {
	t.Parallel()
	url := "SLOBENCH_URL=" + simulator(t, sim.Config{}).URL
	for name, tc := range map[string]struct {
		path, limit string
		status      int
		says        string
	}{
		"a loose limit":           {"/v1/embeddings", "5m", 0, "inputs/s"},
		"an impossible limit":     {"/v1/rerank", "1ms", 1, "FAILED"},
		"the server lacks it":     {"/v2/rerank", "5m", 2, "does not offer the rerank route"},
		"slobench cannot time it": {"/v1/audio/speech", "5m", 2, "cannot measure"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			variables := []string{
				url + tc.path, "SLOBENCH_MODEL=sim", "SLOBENCH_E2E_SLO=" + tc.limit, "SLOBENCH_CONCURRENCY=1", "SLOBENCH_REQUESTS=4",
			}
			j := slobench(t, variables, "run", "Concurrency").exits(tc.status)
			assert.Contains(t, j.text(), tc.says)
			if tc.status == 1 {
				j.tellsNoneMet("concurrency", "concurrency=1")
			}
		})
	}
}
