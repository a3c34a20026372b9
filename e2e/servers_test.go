package e2e_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/internal/livetest"
)

// small sizes the loads for a tiny model on one core. It tells slobench nothing about the server.
var small = with(loose,
	"SLOBENCH_INPUT_TOKENS=128", "SLOBENCH_OUTPUT_TOKENS=32", "SLOBENCH_REQUESTS=8", "SLOBENCH_RUNS=2", "SLOBENCH_SEARCH_BUDGET=15s")

func TestLiveLlamaServerKeepsExactLengthsAndMissesItsCache(t *testing.T) {
	t.Parallel()
	variables := with(loose, "SLOBENCH_URL="+livetest.LlamaServer(t, livetest.Options{}), "SLOBENCH_REQUESTS=4", "SLOBENCH_RATES=0.5")
	for range 2 {
		for _, suite := range []string{"Smoke", "Sweep", "Concurrency"} {
			requests := goTest(t, variables, "-run", suite).exits(0).requests(strings.ToLower(suite))
			require.NotEmpty(t, requests)
			for _, r := range requests {
				assert.Equal(t, []int{2048, 128, 0}, []int{r.Input, r.Output, r.Cached}, "%s: %+v", suite, r)
			}
		}
	}
	j := goTest(t, with(variables, "SLOBENCH_TPOT_SLO=1us"), "-run", "Sweep").exits(1)
	assert.Equal(t, storedMiss{Count: 4, Limit: 0.001}, j.tellsNoneMet("sweep", "rate=0.5").Summary.Misses.TPOT)
}

func TestLiveAWaveOf64NeitherStallsNorLosesARequest(t *testing.T) {
	for range 5 { // only a fresh server stalls, and not every time
		t.Run("fresh", func(t *testing.T) {
			requests := slobench(t, with(tiny,
				"SLOBENCH_URL="+livetest.LlamaServer(t, livetest.Options{}), "SLOBENCH_CONCURRENCY=64", "SLOBENCH_REQUESTS=128",
			), "run", "Smoke").exits(0).requests("smoke")
			require.Len(t, requests, 128)
			for _, r := range requests {
				assert.Equal(t, "ok", r.Status)
				assert.Less(t, r.Wait+r.TTFT, 4500.0, "a stall lasts the server's keep-alive timeout of 5 s")
			}
		})
	}
}

func TestLiveEverySuiteRunsGivenOnlyTheURL(t *testing.T) {
	trace := writeFile(t, "trace.csv", "arrived_at,num_prefill_tokens,num_decode_tokens\n0,100,16\n0.3,300,8\n0.5,60,24\n")
	servers := map[string]func(testing.TB, livetest.Options) string{"llama-server": livetest.LlamaServer, "ollama": livetest.Ollama}
	for name, start := range servers {
		t.Run(name, func(t *testing.T) {
			url := start(t, livetest.Options{})
			variables := with(small, "SLOBENCH_URL="+url)
			for _, suite := range []string{"Smoke", "Concurrency", "Serving", "Generation", "ServerTimings"} {
				j := slobench(t, variables, "run", suite).exits(0)
				assert.NotContains(t, j.everythingWritten(), "endpoint: simulated")
			}
			assert.False(t, slobench(t, variables, "run", "Capacity").searches("capacity").Simulated)
			slobench(t, with(variables, "SLOBENCH_RATES=2,4"), "run", "Sweep").exits(0)
			assert.Len(t, slobench(t, with(variables, "SLOBENCH_TRACE="+trace, playedOnce), "run", "Replay").exits(0).requests("replay"), 3)
			// A shared machine is noisy, and this is about the plumbing.
			lenient := with(variables, "SLOBENCH_BASELINE_URL="+url, asCanary, "SLOBENCH_CONCURRENCY=1", "SLOBENCH_THRESHOLDS=default=90%")
			slobench(t, lenient, "run", "Regression").exits(0)

			for _, api := range []string{"completions", "chat"} {
				for _, r := range slobench(t, with(variables, "SLOBENCH_API="+api), "run", "Smoke").exits(0).requests("smoke") {
					assert.InDelta(t, 128, r.Input, 2, api)
					assert.Equal(t, 32, r.Output, api)
				}
			}
		})
	}
}

func TestLiveBenchstatComparesTwoRunsOfAllBenchmarks(t *testing.T) {
	t.Parallel()
	variables := with(small, "SLOBENCH_URL="+livetest.LlamaServer(t, livetest.Options{}))
	var files []string
	for _, label := range []string{"old", "new"} {
		j := goTest(t, with(variables, "SLOBENCH_LABEL="+label), "-run", "^$", "-bench", ".", "-count", "4").exits(0)
		files = append(files, writeFile(t, label+".txt", j.text()))
	}
	table := benchstat(t, files...)
	for unit, benchmarks := range map[string]int{"tpot-p50-sec": 1, "server-decode-tok/s": 2, "e2e-output-tok/s": 2} {
		assert.Len(t, regexp.MustCompile(" "+unit+` +vs base`).FindAllString(table, -1), benchmarks, "%s\n%s", unit, table)
	}
	assert.Contains(t, table, "n=4)")
}

func medianTTFT(requests []storedRequest) float64 {
	return median(requests, func(r storedRequest) float64 { return r.TTFT })
}

func TestLiveSharedPrefixesAndConversationsUseTheCache(t *testing.T) {
	variables := with(loose, "SLOBENCH_URL="+livetest.LlamaServer(t, livetest.Options{}),
		"SLOBENCH_CONCURRENCY=1", "SLOBENCH_REQUESTS=5", "SLOBENCH_OUTPUT_TOKENS=16")
	cold := slobench(t, variables, "run", "Concurrency").exits(0).requests("concurrency")
	warm := slobench(t, with(variables, "SLOBENCH_PREFIX_TOKENS=1920"), "run", "Concurrency").exits(0).requests("concurrency")
	for _, r := range warm {
		assert.Equal(t, []int{2048, 1920}, []int{r.Input, r.Cached})
	}
	t.Logf("median TTFT %.0f ms without a shared prefix, %.0f ms with one", medianTTFT(cold), medianTTFT(warm))
	assert.Less(t, medianTTFT(warm), medianTTFT(cold)/2)

	conversations := with(variables, "SLOBENCH_TURNS=3", "SLOBENCH_THINK_TIME=50ms", "SLOBENCH_INPUT_TOKENS=200")
	j := slobench(t, conversations, "run", "Concurrency").exits(0)
	turns := j.requests("concurrency")
	require.Len(t, turns, 15)
	for i, r := range turns {
		assert.Equal(t, i%3+1, r.Turn)
		if r.Turn > 1 {
			assert.Greater(t, r.Input, turns[i-1].Input+turns[i-1].Output, "it carries the reply")
			assert.GreaterOrEqual(t, r.Cached, turns[i-1].Input-2)
		}
	}
	assert.Contains(t, j.text(), "turn 3")
}

// asCanary lets one server stand for both sides of a gate, as a gateway that routes by a header does.
const asCanary = "SLOBENCH_HEADERS=X-Canary: 1"
