package e2e_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/livetest"
)

// paced takes over a second for a reply of oneWave, so that a busy machine moves its figures by little.
var (
	paced   = sim.Config{Model: "big", TTFT: 300 * time.Millisecond, TPOT: 25 * time.Millisecond}
	oneWave = with(loose, "SLOBENCH_INPUT_TOKENS=32", "SLOBENCH_OUTPUT_TOKENS=40", "SLOBENCH_CONCURRENCY=3", "SLOBENCH_REQUESTS=3",
		"SLOBENCH_WARMUP=0")
)

func median[T any](all []T, value func(T) float64) float64 {
	values := lo.Map(all, func(v T, _ int) float64 { return value(v) })
	slices.Sort(values)
	return values[len(values)/2]
}

// wholeReplies returns the entries of a server's log that had so many tokens, which no probe has.
func wholeReplies(server *sim.Server, tokens int) []sim.Entry {
	return lo.Filter(server.Log(), func(e sim.Entry, _ int) bool { return e.OutputTokens == tokens })
}

// agreesWith asserts that j passed oneWave with the figures in the server's own log, but for the milliseconds that a gateway may add.
func (j *job) agreesWith(server *sim.Server, added float64) {
	j.t.Helper()
	requests, truth := j.exits(0).requests("smoke"), wholeReplies(server, 40)
	require.Len(j.t, requests, 3)
	require.Len(j.t, truth, 3)
	for _, r := range requests {
		assert.Equal(j.t, []int{truth[0].PromptTokens, 40}, []int{r.Input, r.Output})
	}
	ttft := median(truth, func(e sim.Entry) float64 { return 1000 * e.TTFT().Seconds() })
	tpot := median(truth, func(e sim.Entry) float64 { return 1000 * e.TPOT().Seconds() })
	assert.InDelta(j.t, ttft+added/2, medianTTFT(requests), added/2+1)
	assert.InDelta(j.t, tpot, median(requests, func(r storedRequest) float64 { return r.TPOT }), added/39)
	assert.NotContains(j.t, j.kinds("smoke"), "buffered")
}

func TestLiveNginxGivesTheTruthOrNoVerdict(t *testing.T) {
	const unbuffered, gzip = "proxy_buffering off;", "gzip on; gzip_types text/event-stream;"
	// The runs only wait, so they go at once.
	start := func(directives string, variables ...string) (*job, *sim.Server) {
		server := simulator(t, paced)
		j := slobench(t, with(with(oneWave, variables...), "SLOBENCH_URL="+livetest.Nginx(t, directives, server.URL)), "run", "Smoke")
		require.NoError(t, j.Start())
		return j, server
	}
	// Held back, a reply seems to meet this limit, which the server does not.
	const flattered = "SLOBENCH_TPOT_SLO=20ms"
	plain, plainServer := start(unbuffered)
	zipped, zippedServer := start(unbuffered + gzip)
	slow, _ := start(unbuffered, flattered)
	inBlocks, _ := start("", flattered)
	whole, _ := start(gzip, flattered)

	plain.agreesWith(plainServer, 100)
	zipped.agreesWith(zippedServer, 100)
	assert.Equal(t, 3, slow.exits(1).judged("smoke").Loads[0].Summary.Misses.TPOT.Count)
	for _, j := range []*job{inBlocks, whole} {
		assert.Equal(t, 3, j.exits(3).finding("smoke", "buffered").Count)
	}
	assert.Zero(t, whole.requests("smoke")[0].TPOT)
}

func TestLiveLiteLLM(t *testing.T) {
	const rpm, sent, tokens = 12, 48, 4
	const config = `
model_list:
  - {model_name: completions, litellm_params: {model: openai/big, api_base: %s/v1, api_key: none}}
  - {model_name: chat, litellm_params: {model: hosted_vllm/big, api_base: %s/v1}}
  - {model_name: llama, litellm_params: {model: openai/tiny, api_base: %s/v1, api_key: none}}
  - {model_name: limited, litellm_params: {model: openai/big, api_base: %s/v1, api_key: none, rpm: %d}}
  - {model_name: spills, litellm_params: {model: openai/big, api_base: %[4]s/v1, api_key: none, rpm: %[5]d}}
  - {model_name: full, litellm_params: {model: openai/big, api_base: %[6]s/v1, api_key: none}}
  - {model_name: spare, litellm_params: {model: openai/small, api_base: %[7]s/v1, api_key: none}}
router_settings:
  num_retries: 0
  disable_cooldowns: true
  optional_pre_call_checks: [enforce_model_rate_limits]
  fallbacks: [{spills: [spare]}, {full: [spare]}]`
	healthy := map[string]*sim.Server{"completions": simulator(t, paced), "chat": simulator(t, paced)}
	big, small := simulator(t, sim.Config{Model: "big"}), simulator(t, sim.Config{Model: "small"})
	// This limit lifts by the second, so the check that the server is alive need not wait for the next minute.
	full := simulator(t, sim.Config{Model: "big", Faults: []sim.Fault{{Kind: sim.FaultRateLimit, PerMinute: 2 * rpm}}})
	gateway := "SLOBENCH_URL=" + livetest.LiteLLM(t, fmt.Sprintf(config,
		healthy["completions"].URL, healthy["chat"].URL, livetest.LlamaServer(t, livetest.Options{}), big.URL, rpm, full.URL, small.URL))

	for api, server := range healthy {
		t.Run("an alias passes on "+api, func(t *testing.T) {
			slobench(t, with(oneWave, gateway, "SLOBENCH_MODEL="+api, "SLOBENCH_API="+api), "run", "Smoke").agreesWith(server, 500)
		})
	}

	t.Run("llama-server keeps exact lengths", func(t *testing.T) {
		requests := slobench(t, with(tiny, gateway, "SLOBENCH_MODEL=llama"), "run", "Sweep").exits(0).requests("sweep")
		require.Len(t, requests, 4)
		for _, r := range requests {
			assert.Equal(t, []int{32, tokens}, []int{r.Input, r.Output})
		}
	})

	// overflows asserts that each request which the server did not answer failed with a status, and returns how many did.
	overflows := func(t *testing.T, server *sim.Server, status string, variables ...string) int {
		before := len(wholeReplies(server, tokens))
		j := slobench(t, with(with(tiny, variables...), gateway, "SLOBENCH_RATES=25", fmt.Sprint("SLOBENCH_REQUESTS=", sent),
			"SLOBENCH_WARMUP=0"), "run", "Sweep").exits(1)
		_, counted := j.requests("sweep")[0].Allowance["rpm"]
		assert.Equal(t, server == big, counted, "a longer load must outlast a limit that LiteLLM states")
		return j.tellsFailures("sweep", status, sent-(len(wholeReplies(server, tokens))-before)).Count
	}
	for name, model := range map[string]string{"its rate limit fails the overflow": "limited", "a hidden fallback is not used": "spills"} {
		t.Run(name, func(t *testing.T) {
			failed := overflows(t, big, "rate_limited", "SLOBENCH_MODEL="+model)
			assert.GreaterOrEqual(t, failed, sent-2*rpm, "it counts by the clock's minute, and a short load meets two at most")
			assert.Empty(t, small.Log())
		})
	}
	t.Run("a fallback that the reply names fails", func(t *testing.T) {
		failed := overflows(t, full, "wrong_model", "SLOBENCH_MODEL=full", "SLOBENCH_API=responses", "SLOBENCH_DROP_FIELDS=disable_fallbacks")
		assert.Len(t, wholeReplies(small, tokens), failed)
	})
}
