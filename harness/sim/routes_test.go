package sim_test

import (
	"hash/crc32"
	"math"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func TestSpelling(t *testing.T) {
	t.Parallel()
	const (
		text    = `{"id":"cmpl-1","object":"text_completion","created":946684800,"model":"sim","choices":`
		chunk   = `{"id":"chatcmpl-1","object":"chat.completion.chunk","created":946684800,"model":"sim","choices":`
		details = `"prompt_tokens_details":{"cached_tokens":0}}}`
		timings = `"tokens":[],"stop":true,"model":"sim","tokens_predicted":2,"tokens_evaluated":3,"truncated":false,` +
			`"stop_type":"limit","timings":{"cache_n":0,"prompt_n":3,"prompt_ms":100,"prompt_per_second":30,` +
			`"predicted_n":2,"predicted_ms":20,"predicted_per_second":100}}`
	)
	word := strconv.Itoa(int(crc32.ChecksumIEEE([]byte("word")) & math.MaxInt32))
	for name, tc := range map[string]struct{ path, body, want string }{
		"completion stream": {completions,
			`{"prompt":[7,8,9],"max_tokens":2,"stream":true,"return_token_ids":true,"stream_options":{"include_usage":true}}`,
			events(
				text+`[{"index":0,"text":" word","finish_reason":null,"token_ids":[`+word+`],"prompt_token_ids":[7,8,9]}]}`,
				text+`[{"index":0,"text":" word","finish_reason":"length","token_ids":[`+word+`]}]}`,
				text+`[],"usage":{"prompt_tokens":3,"total_tokens":5,"completion_tokens":2,`+details,
				"[DONE]")},
		"completion": {completions, `{"model":"sim","prompt":" a b\n c","max_tokens":2,"unknown":1}`,
			text + `[{"index":0,"text":" word word","finish_reason":"length"}],` +
				`"usage":{"prompt_tokens":3,"total_tokens":5,"completion_tokens":2,` + details},
		"chat stream without usage": {chat, `{"messages":[{"role":"user","content":"a"}],"max_tokens":1,"stream":true}`,
			events(
				chunk+`[{"index":0,"delta":{"role":"assistant","content":""},"finish_reason":null}]}`,
				chunk+`[{"index":0,"delta":{"content":" word"},"finish_reason":"length"}]}`,
				"[DONE]")},
		"chat in parts": {chat, `{"messages":[{"role":"user","content":[{"type":"text","text":"a b"}]}],"max_tokens":1}`,
			strings.Replace(chunk, ".chunk", "", 1) +
				`[{"index":0,"message":{"role":"assistant","content":" word"},"finish_reason":"length"}],` +
				`"usage":{"prompt_tokens":7,"total_tokens":8,"completion_tokens":1,` + details},
		"llama.cpp stream": {llama, `{"prompt":"a b c","n_predict":2,"stream":true}`,
			events(
				`{"index":0,"content":" word","tokens":[`+word+`],"stop":false}`,
				`{"index":0,"content":" word","tokens":[`+word+`],"stop":false}`,
				`{"index":0,"content":"",`+timings)},
		"llama.cpp": {llama, `{"prompt":"a b c","n_predict":2}`, `{"index":0,"content":" word word",` + timings},
		"tokenize":  {"/tokenize", `{"prompt":"word"}`, `{"count":1,"max_model_len":131072,"tokens":[` + word + `]}`},
		"models": {"/v1/models", "", `{"object":"list","data":[{"id":"sim","object":"model","created":946684800,` +
			`"owned_by":"slobench-sim","max_model_len":131072}]}`},
		"version": {"/version", "", `{"version":"sim-1"}`},
		"health":  {"/health", "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, sim.Config{TTFT: 100 * ms, TPOT: 20 * ms}, func(t *testing.T, c *client) {
				r := c.do(call{path: tc.path, body: tc.body})
				require.NoError(t, r.err)
				assert.Equal(t, 200, r.status)
				assert.Equal(t, tc.want, r.body)
			})
		})
	}
}

func TestReplyLength(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		cfg          sim.Config
		path, fields string
		tokens       int
		end          string
	}{
		"completions default to 16":  {sim.Config{}, completions, `"n":1`, 16, `"length"`},
		"no limit":                   {sim.Config{}, chat, `"n":1`, 256, `"stop"`},
		"no limit on llama.cpp":      {sim.Config{}, llama, `"n_predict":-1`, 256, `"eos"`},
		"no limit but the context":   {sim.Config{Context: 10}, chat, `"n":1`, 4, `"length"`},
		"exactly the context":        {sim.Config{Context: 10}, completions, `"max_tokens":9`, 9, `"length"`},
		"max_completion_tokens wins": {sim.Config{}, chat, `"max_tokens":9,"max_completion_tokens":300`, 300, `"length"`},
		"EOS":                        {sim.Config{EOSAfter: 3}, completions, `"max_tokens":9`, 3, `"stop"`},
		"ignore_eos":                 {sim.Config{EOSAfter: 3}, completions, `"max_tokens":9,"ignore_eos":true`, 9, `"length"`},
		"min_tokens":                 {sim.Config{EOSAfter: 3}, completions, `"max_tokens":9,"min_tokens":5`, 5, `"stop"`},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, tc.cfg, func(t *testing.T, c *client) {
				r := c.do(call{path: tc.path, body: `{"prompt":"a","messages":[{"role":"user","content":"a"}],"stream":true,` + tc.fields + `}`})
				assert.Len(t, r.tokens, tc.tokens)
				assert.Contains(t, r.body, ":"+tc.end)
			})
		})
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		body, key string
		status    int
		says      string
	}{
		"wrong key":         {ask("a", 1, 1), "other", 401, "API key"},
		"unknown model":     {ask("a", 1, 1, `"model":"big"`), "key", 404, "`big` does not exist"},
		"over the context":  {ask("a", 90, 11), "key", 400, "maximum context length is 100 tokens"},
		"an absurd limit":   {ask("a", 1, math.MaxInt), "key", 400, "maximum context length"},
		"no prompt":         {`{}`, "key", 400, "prompt is missing"},
		"a batch":           {`{"prompt":["a","b"]}`, "key", 400, "one text or one list"},
		"several choices":   {ask("a", 1, 1, `"n":2`), "key", 400, "n must be 1"},
		"no output":         {ask("a", 1, 0), "key", 400, "at least 1"},
		"minimum too large": {ask("a", 1, 1, `"min_tokens":2`), "key", 400, "min_tokens"},
		"not JSON":          {`{`, "key", 400, "not valid"},
		"too large":         {strings.Repeat(" ", 32<<20+1), "key", 413, "32 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, sim.Config{Context: 100, APIKey: "key"}, func(t *testing.T, c *client) {
				r := c.do(call{body: tc.body, key: tc.key})
				assert.Equal(t, tc.status, r.status)
				assert.Contains(t, r.body, tc.says)
				require.Len(t, c.Log(), 1)
				assert.Equal(t, sim.Rejected, c.Log()[0].Outcome)
				assert.Equal(t, tc.status, c.Log()[0].Status)
			})
		})
	}
}

func TestKeyGuardsAllButHealthVersionAndMetrics(t *testing.T) {
	simulate(t, sim.Config{APIKey: "key"}, func(t *testing.T, c *client) {
		for path, status := range map[string]int{"/health": 200, "/version": 200, "/metrics": 200, "/v1/models": 401, "/props": 404} {
			assert.Equal(t, status, c.do(call{path: path}).status, path)
		}
		for _, path := range []string{completions, chat, llama, "/tokenize"} {
			assert.Equal(t, 401, c.do(call{path: path, body: "{}"}).status, path)
		}
	})
}

// metrics returns the sum of each family, by its name without "vllm:".
func (c *client) metrics() map[string]float64 {
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(c.do(call{path: "/metrics"}).body))
	require.NoError(c.t, err)
	sums := map[string]float64{}
	for name, family := range families {
		for _, m := range family.GetMetric() {
			sums[strings.TrimPrefix(name, "vllm:")] += m.GetGauge().GetValue() + m.GetCounter().GetValue() + m.GetHistogram().GetSampleSum()
		}
	}
	return sums
}

func TestMetrics(t *testing.T) {
	simulate(t, slow(sim.Config{Model: `a "model"`, MaxSeqs: 1, KVTokens: 100}), func(t *testing.T, c *client) {
		c.do(call{body: ask("a", 40, 2)})
		for range 3 {
			go c.do(call{body: ask("a", 49, 9)})
		}
		time.Sleep(35 * ms) // halfway through the first one's second step
		assert.Equal(t, map[string]float64{
			"num_requests_running": 1, "num_requests_waiting": 2, "kv_cache_usage_perc": 0.5, "num_preemptions_total": 0,
			"prefix_cache_queries_total": 89, "prefix_cache_hits_total": 32,
			"prompt_tokens_total": 89, "generation_tokens_total": 3, "request_success_total": 1,
			"process_resident_memory_bytes": 1e9,
			"request_queue_time_seconds":    0, "request_prefill_time_seconds": 0.05, "request_decode_time_seconds": 0.012,
		}, c.metrics())
	})
}
