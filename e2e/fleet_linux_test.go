package e2e_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/internal/livetest"
)

type fleetLoad struct {
	Load    string
	Summary struct {
		Failed       int
		Cut          int
		InputTokens  int `json:"input_tokens"`
		CachedTokens int `json:"cached_tokens"`
		OutputTokens int `json:"output_tokens"`
	}
	Metrics *struct {
		OutputTokens int `json:"output_tokens"`
		Replicas     []storedReplica
	} `json:"server_metrics"`
}

type storedReplica struct {
	Name         string
	Gaps         int
	OutputTokens int `json:"output_tokens"`
}

func fleetLoads(t *testing.T, j *job, suite string) []fleetLoad {
	t.Helper()
	return parseJSON[struct{ Loads []fleetLoad }](t, j.file(suite, "run.json")).Loads
}

// These are HAProxy backends that pass each token on at once.
const (
	inTurn    = "option http-no-delay\nbalance roundrobin"
	bySession = "option http-no-delay\nbalance hdr(X-Session-ID)"
)

func TestLiveADrainCutsNoStreamAndAKillDoes(t *testing.T) {
	const scenario = `
phases:
  - {name: steady, rate: 4, duration: 1s}
  - {name: rollout, rate: 4, duration: 6s, optional: true, max_cut: 0, run: [bash, %q, %s, %q, "%d"]}
`
	retire := func(t *testing.T, how string) *job {
		var pid int
		replicas := []string{livetest.LlamaServer(t, livetest.Options{}), livetest.LlamaServer(t, livetest.Options{PID: &pid})}
		url, api := livetest.HAProxy(t, inTurn, replicas...)
		file := writeFile(t, "rollout.yaml", fmt.Sprintf(scenario, filepath.Join(root(t), "e2e", "testdata", "retire.sh"), how, api, pid))
		return slobench(t, with(loose, "SLOBENCH_URL="+url, "SLOBENCH_REPLICAS="+strings.Join(replicas, ","), "SLOBENCH_SCENARIO="+file,
			"SLOBENCH_ARRIVAL=even", "SLOBENCH_INPUT_TOKENS=32", "SLOBENCH_OUTPUT_TOKENS=256"), "run", "Scenario")
	}
	t.Run("drain", func(t *testing.T) {
		j := retire(t, "drain").exits(0)
		rollout := fleetLoads(t, j, "scenario")[1]
		assert.Equal(t, []int{0, 0}, []int{rollout.Summary.Cut, rollout.Summary.Failed})
		require.NotNil(t, rollout.Metrics)
		assert.Positive(t, rollout.Metrics.Replicas[1].Gaps, "it has stopped")
		assert.Empty(t, lo.Intersect(j.kinds("scenario"), []string{"uneven_shares", "partial_metrics", "other_traffic", "may_have_died"}))
	})
	t.Run("kill", func(t *testing.T) {
		j := retire(t, "kill").exits(1)
		assert.Equal(t, []storedProblem{{"too_many_cut", "default", "rollout"}}, j.run("scenario").Problems)
		assert.Equal(t, fleetLoads(t, j, "scenario")[1].Summary.Cut, j.finding("scenario", "too_many_cut").Count)
	})
}

func TestLiveRoutingOnTheSessionHeaderHitsTheCacheAndSharesAddUp(t *testing.T) {
	replicas := []string{livetest.LlamaServer(t, livetest.Options{}), livetest.LlamaServer(t, livetest.Options{})}
	// One conversation at a time, so that what is cached follows from the routing alone.
	conversations := with(loose, "SLOBENCH_CONCURRENCY=1", "SLOBENCH_REQUESTS=24", "SLOBENCH_TURNS=2", "SLOBENCH_THINK_TIME=0s",
		"SLOBENCH_INPUT_TOKENS=128", "SLOBENCH_OUTPUT_TOKENS=16")
	hits := map[string]float64{}
	for _, balance := range []string{inTurn, bySession} {
		url, _ := livetest.HAProxy(t, balance, replicas...)
		variables := with(conversations, "SLOBENCH_URL="+url)
		j := slobench(t, with(variables, "SLOBENCH_REPLICAS="+strings.Join(replicas, ",")), "run", "Concurrency").exits(0)
		l := fleetLoads(t, j, "concurrency")[0]
		hits[balance] = float64(l.Summary.CachedTokens) / float64(l.Summary.InputTokens)
		require.NotNil(t, l.Metrics, j.text())
		shares := lo.Map(l.Metrics.Replicas, func(r storedReplica, _ int) int { return r.OutputTokens })
		t.Logf("%q: %.1f%% of prompt tokens were cached, and the replicas generated %v tokens", balance, 100*hits[balance], shares)
		assert.Equal(t, []int{48 * 16, 48 * 16, 48 * 16}, []int{l.Summary.OutputTokens, l.Metrics.OutputTokens, lo.Sum(shares)})
		assert.Positive(t, lo.Min(shares))
		assert.NotContains(t, j.kinds("concurrency"), "partial_metrics")
		for _, r := range l.Metrics.Replicas {
			assert.Contains(t, j.file("concurrency", "summary.md"), r.Name)
			assert.Contains(t, j.file("concurrency", "report.html"), r.Name)
		}
	}
	assert.Greater(t, hits[bySession], hits[inTurn]+0.2)

	turning, _ := livetest.HAProxy(t, inTurn, replicas...)
	sticking, _ := livetest.HAProxy(t, inTurn+"\nuse-server r0 if { path /metrics }", replicas...)
	for name, fleet := range map[string][]string{
		"each scrape meets another replica": {"SLOBENCH_URL=" + turning},
		"the list lacks a replica":          {"SLOBENCH_URL=" + turning, "SLOBENCH_REPLICAS=" + replicas[0]},
		"each scrape meets the same one":    {"SLOBENCH_URL=" + sticking},
	} {
		j := slobench(t, with(with(conversations, fleet...), "SLOBENCH_REQUESTS=8", "SLOBENCH_TURNS=1"), "run", "Concurrency").exits(0)
		assert.Nil(t, fleetLoads(t, j, "concurrency")[0].Metrics, name)
		assert.Equal(t, 1, j.told(j.finding("concurrency", "partial_metrics").Text), name)
		assert.NotContains(t, j.kinds("concurrency"), "other_traffic", name)
	}
}

func TestLiveAGatewayThatBuffersIsFoundOut(t *testing.T) {
	// This model is slow enough for bursts to stand apart, and fast enough to fill them, on any machine.
	server := livetest.LlamaServer(t, livetest.Options{Model: fixtures.HeavyModel()})
	for backend, buffers := range map[string]bool{
		"":                     true, // by default HAProxy lets the kernel gather a reply for up to 200 ms
		"option http-no-delay": false,
		"option http-no-delay\ncompression algo gzip": true,
	} {
		url, _ := livetest.HAProxy(t, backend, server)
		j := slobench(t, with(loose, "SLOBENCH_URL="+url, "SLOBENCH_CONCURRENCY=1", "SLOBENCH_REQUESTS=2",
			"SLOBENCH_INPUT_TOKENS=16", "SLOBENCH_OUTPUT_TOKENS=128"), "run", "Smoke").exits(lo.Ternary(buffers, 3, 0))
		assert.Equal(t, buffers, lo.Contains(j.kinds("smoke"), "buffered"), backend)
	}
}
