package e2e_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/internal/livetest"
)

// Both loads are four requests, two at a time, with limits that no machine misses.
var (
	oneLoad           = with(loose, "SLOBENCH_E2E_SLO=5m", "SLOBENCH_REQUESTS=4", "SLOBENCH_CONCURRENCY=2")
	nonGenerativeLoad = with(oneLoad, "SLOBENCH_TTFT_SLO=", "SLOBENCH_TPOT_SLO=", "SLOBENCH_BATCH_SIZE=3")
)

// passesAndFails requires that a route passes a loose SLO and fails an impossible one, and returns the requests that passed.
func passesAndFails(t *testing.T, variables []string, api, limit string) []storedRequest {
	variables = with(variables, "SLOBENCH_API="+api, "SLOBENCH_INPUT_TOKENS=128")
	missed := slobench(t, with(variables, "SLOBENCH_"+limit+"_SLO=1us"), "run", "Concurrency").exits(1)
	misses := missed.tellsNoneMet("concurrency", "concurrency=2").Summary.Misses
	assert.Equal(t, storedMiss{Count: 4, Limit: 0.001}, map[string]storedMiss{"TTFT": misses.TTFT, "E2E": misses.E2E}[limit])

	j := slobench(t, variables, "run", "Concurrency").exits(0)
	assert.Equal(t, "/v1/"+api, j.answered("concurrency").Route)
	assert.NotContains(t, j.kinds("concurrency"), "other_traffic")
	requests := j.requests("concurrency")
	require.Len(t, requests, 4)
	return requests
}

func streamsOn(t *testing.T, server []string, apis ...string) {
	for _, api := range apis {
		t.Run("streams on "+api, func(t *testing.T) {
			for _, r := range passesAndFails(t, with(with(oneLoad, server...), "SLOBENCH_OUTPUT_TOKENS=16"), api, "TTFT") {
				assert.Equal(t, []int{128, 16}, []int{r.Input, r.Output})
			}
		})
	}
}

func poolsOn(t *testing.T, server []string, apis ...string) {
	for _, api := range apis {
		t.Run("takes batches on "+api, func(t *testing.T) {
			for _, r := range passesAndFails(t, with(nonGenerativeLoad, server...), api, "E2E") {
				assert.Equal(t, []int{3, 3 * 128, 0}, []int{r.Inputs, r.Input, r.Output})
			}
		})
	}
}

// lacks requires that asking for these routes, and for images, is bad input. Each server refuses in a way of its own.
func lacks(t *testing.T, server []string, apis ...string) {
	for _, api := range apis {
		t.Run("lacks "+api, func(t *testing.T) {
			slobench(t, with(server, "SLOBENCH_API="+api), "run", "Concurrency").exits(2).tellsOfNoRoute(api)
		})
	}
	t.Run("lacks images", func(t *testing.T) {
		detail := slobench(t, with(server, "SLOBENCH_IMAGES=1"), "run", "Concurrency").exits(2).badInput("concurrency")
		assertMessage(t, "no images", detail[strings.LastIndexAny(detail, ";:")+1:]) // what comes before depends on the server
	})
}

func llamaWith(t *testing.T, args ...string) []string {
	return []string{"SLOBENCH_URL=" + livetest.LlamaServer(t, livetest.Options{Args: args})}
}

var embedding = []string{"--embeddings", "--pooling", "mean"}

func TestLiveRoutesOfLlamaServer(t *testing.T) {
	t.Parallel()
	plain := llamaWith(t)
	streamsOn(t, plain, "responses", "messages")
	lacks(t, plain, "embeddings", "rerank")
	poolsOn(t, llamaWith(t, embedding...), "embeddings")
	poolsOn(t, llamaWith(t, "--rerank"), "rerank")
}

func TestLiveRoutesOfOllama(t *testing.T) {
	t.Parallel()
	server := []string{"SLOBENCH_URL=" + livetest.Ollama(t, livetest.Options{})}
	streamsOn(t, server, "responses", "messages")
	poolsOn(t, server, "embeddings")
	lacks(t, server, "rerank")
}

func TestLiveAMixSendsChatBesideEmbeddingsEachWithItsKey(t *testing.T) {
	t.Parallel()
	mix := writeFile(t, "mix.yaml", `
- {name: talk, api: messages, input_tokens: 64, output_tokens: 8, api_key: "{env:TALK}"}
- {name: index, api: embeddings, input_tokens: 48, batch_size: 2, headers: {Authorization: "Bearer {env:INDEX}"}}
`)
	const talk, index = "talk-4f9a1c", "index-77d0be"
	server := llamaWith(t, with(embedding, "--api-key", talk+","+index)...)
	variables := with(with(oneLoad, server...), "SLOBENCH_WORKLOAD="+mix, "SLOBENCH_REQUESTS=16", "TALK="+talk)
	refused := slobench(t, with(variables, "INDEX=stale-"+index), "run", "Concurrency").exits(2)
	assert.Contains(t, refused.text(), "class index")

	run := slobench(t, with(variables, "INDEX="+index), "run", "Concurrency").exits(0)
	for _, key := range []string{talk, index} {
		assert.NotContains(t, refused.text()+run.text()+run.file("concurrency", "run.json"), key)
	}
	counts := map[string][]int{}
	for _, r := range run.requests("concurrency") {
		counts[r.Class] = []int{r.Inputs, r.Input, r.Output}
	}
	assert.Equal(t, map[string][]int{"talk": {0, 64, 8}, "index": {2, 2 * 48, 0}}, counts)
}

func TestLiveTheGateComparesVectorsAndScores(t *testing.T) {
	t.Parallel()
	// A score is read at the first token, which with causal attention knows nothing of the document.
	reranking := []string{"--rerank", "--override-kv", "llama.attention.causal=bool:false"}
	for api, args := range map[string][]string{"embeddings": embedding, "rerank": reranking} {
		t.Run(api, func(t *testing.T) {
			// With several slots, llama-server's numbers for an input depend on the lengths of the others in its batch.
			start := func(m fixtures.Model) string {
				return livetest.LlamaServer(t, livetest.Options{Model: m, Args: with(args, "--parallel", "1")})
			}
			// A shared machine is noisy, and this is about the outputs.
			variables := with(nonGenerativeLoad, "SLOBENCH_API="+api, "SLOBENCH_INPUT_TOKENS=32", "SLOBENCH_CONCURRENCY=1",
				"SLOBENCH_THRESHOLDS=default=10000%", "SLOBENCH_BASELINE_URL="+start(fixtures.Model{}))
			same := slobench(t, with(variables, "SLOBENCH_URL="+start(fixtures.Model{})), "run", "Regression").exits(0)
			assert.Equal(t, "passed", same.storedOutputs().Outcome)
			assert.Positive(t, same.told(same.storedOutputs().Reason), same.text())
			other := slobench(t, with(variables, "SLOBENCH_URL="+start(fixtures.Model{Blocks: 1})), "run", "Regression").exits(1)
			found := other.storedOutputs()
			assert.Equal(t, []string{"failed", "idle"}, []string{found.Outcome, found.why(t)[1]})
			assert.Positive(t, other.told(found.Reason), other.text())
		})
	}
}

func TestLiveImagesLengthenThePromptAndMissTheCache(t *testing.T) {
	t.Parallel()
	// The projector makes 16 tokens of a picture, and the marks around it take this vocabulary 30 more.
	const text, picture = 64, 16 + 30
	variables := with(with(oneLoad, llamaWith(t, "--mmproj", livetest.Projector(t, fixtures.Model{}))...),
		fmt.Sprint("SLOBENCH_INPUT_TOKENS=", text), "SLOBENCH_OUTPUT_TOKENS=4", "SLOBENCH_IMAGES=2", "SLOBENCH_IMAGE_SIZE=320x200")
	for _, api := range []string{"chat", "responses", "messages"} {
		t.Run(api, func(t *testing.T) {
			requests := slobench(t, with(variables, "SLOBENCH_API="+api), "run", "Concurrency").exits(0).requests("concurrency")
			require.Len(t, requests, 4)
			for _, r := range requests {
				assert.Equal(t, text+2*picture, r.Input)
				assert.Less(t, r.Cached, 10, "no more than the template's opening")
			}
		})
	}

	// Every prompt has the same text, so the server's cache reaches as far as the first picture that it has not seen.
	t.Run("after the same text", func(t *testing.T) {
		const closing, mark = 14, len("<start_of_image>") + 1 // the end of the chat template, and what opens a picture
		repeated := with(variables, "SLOBENCH_API=chat", "SLOBENCH_REPEAT_TOKEN=400", "SLOBENCH_CONCURRENCY=1")
		for range 2 {
			requests := slobench(t, repeated, "run", "Concurrency").exits(0).requests("concurrency")
			require.Len(t, requests, 4)
			for _, r := range requests {
				assert.Equal(t, text-closing+mark, r.Cached)
			}
		}
	})
}

func TestLiveRepliesAreHeldToTheirSchemasAndTools(t *testing.T) {
	t.Parallel()
	const (
		oneColor = `{"type": "object", "properties": {"color": {"enum": ["red", "black"]}}, "required": ["color"], "additionalProperties": false}`
		// llama-server's grammar leaves out uniqueItems, so it can only answer with red twice.
		twoColors = `{"type": "object",
			"properties": {"colors": {"type": "array", "items": {"enum": ["red"]}, "minItems": 2, "maxItems": 2, "uniqueItems": true}},
			"required": ["colors"], "additionalProperties": false}`

		schema = `{"messages": [{"role": "user", "content": "name a color"}], "max_tokens": 400,
			"response_format": {"type": "json_schema", "json_schema": {"name": "color", "schema": %s}}}`
		// The biases make random weights open a call at once, and end the reply after it.
		tool = `{"messages": [{"role": "user", "content": "paint the door"},
				{"role": "assistant", "tool_calls": [{"id": "call_1", "type": "function", "function": {"name": "paint", "arguments": "{}"}}]},
				{"role": "tool", "tool_call_id": "call_1", "content": "which color?"}],
			"tools": [{"type": "function", "function": {"name": "paint", "parameters": %s}}], "tool_choice": "required",
			"max_tokens": 400, "logit_bias": [["@", 200], [";", 200], [2, 300]]}`
	)
	server := llamaWith(t, "--chat-template-file", filepath.Join(root(t), "e2e", "testdata", "tools.jinja"))
	variables := with(with(oneLoad, server...), "SLOBENCH_REQUESTS=2", "SLOBENCH_WARMUP=0") // a grammar makes tokens slow
	for _, tc := range []struct{ name, api, entry, finish string }{
		{"a schema", "chat", schema, "stop"},
		{"a tool on chat", "chat", tool, "tool_calls"},
		{"a tool on responses", "responses", tool, "tool_calls"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			run := func(schema string) *job {
				line := strings.Join(strings.Fields(fmt.Sprintf(tc.entry, schema)), " ") + "\n"
				dataset := "SLOBENCH_DATASET=" + writeFile(t, "entries.jsonl", line)
				return slobench(t, with(variables, "SLOBENCH_API="+tc.api, dataset), "run", "Concurrency")
			}
			requests := run(oneColor).exits(0).requests("concurrency")
			require.Len(t, requests, 2)
			for _, r := range requests {
				assert.Equal(t, tc.finish, r.Finish)
			}
			assert.Contains(t, run(twoColors).exits(1).tellsFailures("concurrency", "off_schema", 2).Example, "colors")
		})
	}
}
