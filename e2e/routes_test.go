package e2e_test

import (
	"strings"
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
		"a loose limit":       {"/v1/embeddings", "5m", 0, "inputs/s"},
		"an impossible limit": {"/v1/rerank", "1ms", 1, "FAILED"},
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
	refused := func(path string) *job {
		return slobench(t, []string{url + path, "SLOBENCH_MODEL=sim"}, "run", "Concurrency").exits(2)
	}
	refused("/v2/rerank").tellsOfNoRoute("rerank")
	assertMessage(t, "route that cannot be timed", refused("/v1/audio/speech").badInput("concurrency"), "/v1/audio/speech")
}

// tellsOfNoRoute asserts that j, a run of Concurrency, found that its server lacks a route.
func (j *job) tellsOfNoRoute(api string) {
	j.t.Helper()
	said := advice(j.badInput("concurrency"))
	assertMessage(j.t, "no such route", strings.Replace(said, " "+api+" ", " ROUTE ", 1), "ROUTE")
}
