package dialect

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
)

func TestGreedyAsksEachRouteForLogProbabilitiesAndReadsThem(t *testing.T) {
	const scored = `[{"token":" a","logprob":-0.5,"top_logprobs":[{"token":" a","logprob":-0.5},{"token":" b","logprob":-9999}]}]`
	for name, tc := range map[string]struct {
		api    string
		pages  map[string]string
		fields object
		stream string
	}{
		"completions": {apis.Completions, nil, object{"logprobs": encode(5), temperature: encode(0)},
			sse(`{"choices":[{"text":" a","logprobs":{"tokens":[" a"],"token_logprobs":[-0.5],"top_logprobs":[{" a":-0.5," b":-9999}]}}]}`,
				finish("stop"), done)},
		"Dynamo's completions": {apis.Completions, nil, nil, sse(`{"choices":[{"text":" a","logprobs":{"tokens":[" a"],"token_logprobs":[-0.5],`+
			`"top_logprobs":[[{"token":" a","logprob":-0.5,"bytes":[32,97]},{"token":" b","logprob":-9999}]],"text_offset":[]}}]}`,
			finish("stop"), done)},
		"chat": {apis.Chat, nil, object{"logprobs": encode(true), "top_logprobs": encode(5), temperature: encode(0)},
			sse(`{"choices":[{"delta":{"content":" a"},"logprobs":{"content":`+scored+`}}]}`, finish("stop"), done)},
		"llama.cpp": {apis.LlamaCpp, nil, object{"n_probs": encode(5), temperature: encode(0)},
			sse(`{"content":" a","stop":false,"completion_probabilities":`+scored+`}`, `{"content":"","stop":true,"stop_type":"eos"}`)},
		"ollama": {apis.Ollama, ollamaPages(),
			object{"logprobs": encode(true), "options": json.RawMessage(`{"num_predict":32,"temperature":0}`), "prompt": encode("Say")},
			`{"response":" a","logprobs":` + scored + "}\n" + `{"response":"","done":true,"done_reason":"stop"}` + "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := &mock{pages: tc.pages, reply: status(http.StatusOK, tc.stream)}
				c := open(t, served(t, m, Options{API: tc.api, Temperature: 0.7}))
				got, _ := c.Greedy(t.Context(), textRequest("Say", 32), "test", Asking{LogProbs: true})
				assert.Equal(t, record.Answer{Text: " a", Length: 1, Ending: record.Natural,
					Tokens: []record.Token{{Text: " a", LogProb: -0.5, Top: map[string]float64{" a": -0.5, " b": -100}}}}, got)
				for field, value := range tc.fields {
					assert.JSONEq(t, string(value), string(m.last().fields[field]), field)
				}
				assert.False(t, m.last().has(ignoreEOS) || m.last().has(minTokens), "the reply may end by itself")

				c.Greedy(t.Context(), textRequest("Say", 32), "test", Asking{})
				assert.False(t, m.last().has("logprobs") || m.last().has("n_probs"))
			})
		})
	}
}

func TestGreedyKeepsNoTokensThatAreUnscoredOrSpellASecret(t *testing.T) {
	token := func(text, logProb string) string {
		return fmt.Sprintf(`{"choices":[{"delta":{"content":%q},`+
			`"logprobs":{"content":[{"token":%[1]q,"logprob":%s,"top_logprobs":[{"token":%[1]q,"logprob":%[2]s}]}]}}]}`, text, logProb)
	}
	for text, events := range map[string][]string{
		"a!":         {token("a", "-1"), token("!", "null")},
		"[redacted]": {token("sk-very", "-1"), token("-secret", "-1")},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := &mock{reply: status(http.StatusOK, sse(append(events, finish("stop"), done)...))}
			c := open(t, served(t, m, Options{API: apis.Chat, APIKey: "sk-very-secret"}))
			got, _ := c.Greedy(t.Context(), textRequest("Say", 32), "test", Asking{LogProbs: true})
			assert.Equal(t, record.Answer{Text: text, Length: 2, Ending: record.Natural, NaN: text == "a!"}, got)
		})
	}
}

func TestGreedyKeepsThePartsOfAReplyApartAndFreeOfSecrets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &mock{reply: status(http.StatusOK, sse(delta(`"reasoning":"hm sk-very-secret"`), delta(`"content":"so"`),
			delta(`"tool_calls":[{"index":0,"id":"x","function":{"name":"f","arguments":"sk-very"}}]`),
			delta(`"tool_calls":[{"index":0,"function":{"arguments":"-secret"}}]`), finish("tool_calls"), usage(9, 4), done))}
		c := open(t, served(t, m, Options{APIKey: "sk-very-secret"}))
		got, _ := c.Greedy(t.Context(), textRequest("Say", 32), "test", Asking{Chat: true, Forced: true})
		assert.Equal(t, record.Answer{
			Text: "so", Reasoning: "hm [redacted]", Calls: []record.Call{{Name: "f", Arguments: "[redacted]"}}, Ending: record.ToolCall,
			Input: 9, Length: 4,
		}, got)
		assert.Equal(t, []string{"/v1/completions", "/v1/chat/completions"}, []string{c.Server().Route, m.last().URL.Path})
		assert.True(t, m.last().has(ignoreEOS))
	})
}
