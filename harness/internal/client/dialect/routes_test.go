package dialect

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/messagetest"
)

// everyRoute returns a mock that answers probes on the newer routes too, and gives any other request the reply.
func everyRoute(reply string) *mock {
	m := &mock{reply: status(http.StatusOK, reply)}
	m.gate = func(w http.ResponseWriter, q *query) bool {
		if reply != "" && !strings.HasPrefix(q.Header.Get("X-Request-Id"), "probe-") {
			return false
		}
		prompt := string(q.fields["input"]) + string(q.fields["messages"]) + string(q.fields["documents"])
		words := strings.Count(prompt, " ") + 100*strings.Count(prompt, "image/png")
		switch texts := len(gjson.ParseBytes(q.fields["input"]).Array()) + len(gjson.ParseBytes(q.fields["documents"]).Array()); q.URL.Path {
		case "/v1/responses":
			fmt.Fprint(w, sse(textDelta, completed(fmt.Sprintf(`"input_tokens":%d,"output_tokens":1`, words))))
		case "/v1/messages":
			fmt.Fprint(w,
				sse(started(fmt.Sprintf(`"input_tokens":%d`, words)), blockDelta, stopped("end_turn", `"output_tokens":1`), `{"type":"message_stop"}`))
		case "/v1/embeddings", "/v1/rerank":
			items := strings.Repeat(`,{"embedding":[1],"relevance_score":1}`, texts)[1:]
			fmt.Fprintf(w, `{"data":[%s],"usage":{"total_tokens":%d}}`, items, words+2*texts)
		default:
			answer(w, q)
		}
		return true
	}
	return m
}

const (
	textDelta  = `{"type":"response.output_text.delta","delta":" a"}`
	blockDelta = `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" a"}}`
)

func completed(usage string) string {
	return `{"type":"response.completed","response":{"status":"completed","usage":{` + usage + `}}}`
}

func started(usage string) string {
	return `{"type":"message_start","message":{"content":[],"stop_reason":null,"usage":{` + usage + `}}}`
}

func stopped(reason, usage string) string {
	return `{"type":"message_delta","delta":{"stop_reason":"` + reason + `"},"usage":{` + usage + `}}`
}

func TestEndingsAndCountsOfResponsesAndMessages(t *testing.T) {
	type result struct {
		Status                record.Status
		Finish                string
		Input, Cached, Output int
	}
	const unknown = int(record.Unknown)
	for name, tc := range map[string]struct {
		api, stream string
		want        result
		cause       string
	}{
		"completed": {apis.Responses,
			sse(textDelta, completed(`"input_tokens":30,"input_tokens_details":{"cached_tokens":16},"output_tokens":1`)),
			result{record.OK, "stop", 30, 16, 1}, ""},
		"completed at its limit": {apis.Responses, sse(textDelta, textDelta, completed(`"input_tokens":30,"output_tokens":20`)),
			result{record.OK, "length", 30, unknown, 20}, ""},
		"incomplete": {apis.Responses,
			sse(textDelta, `{"type":"response.incomplete","response":{"incomplete_details":{"reason":"max_output_tokens"},`+
				`"status":"incomplete","usage":{"input_tokens":30,"output_tokens":20}}}`), result{record.OK, "length", 30, unknown, 20}, ""},
		"filtered": {apis.Responses,
			sse(textDelta, `{"type":"response.incomplete","response":{"status":"incomplete","incomplete_details":{"reason":"content_filter"}}}`),
			result{record.ErrorEvent, "content_filter", 0, unknown, 1}, "content_filter"},
		"failed": {apis.Responses, sse(textDelta, `{"type":"response.failed","response":{"status":"failed","error":{"message":"no room"}}}`),
			result{record.ErrorEvent, "", 0, unknown, 1}, "no room"},
		"an error event": {apis.Responses, sse(`{"type":"error","code":null,"message":"no room"}`),
			result{record.ErrorEvent, "", 0, unknown, 0}, "no room"},
		"a cut response": {apis.Responses, sse(textDelta, `{"type":"response.output_text.done","text":" a"}`),
			result{record.CutStream, "", 0, unknown, 1}, ""},
		"hidden reasoning used the limit": {apis.Responses, sse(completed(`"input_tokens":30,"output_tokens":20`)),
			result{record.EmptyReply, "length", 30, unknown, 20}, "SLOBENCH_OUTPUT_TOKENS"},

		"a prompt in three parts": {apis.Messages,
			sse(started(`"input_tokens":3,"cache_read_input_tokens":20,"cache_creation_input_tokens":7,"output_tokens":1`),
				blockDelta, blockDelta, stopped("max_tokens", `"input_tokens":3,"output_tokens":20`)), result{record.OK, "length", 30, 20, 20}, ""},
		"a prompt that the cache takes whole": {apis.Messages,
			sse(started(`"input_tokens":2048`), blockDelta,
				stopped("end_turn", `"input_tokens":0,"cache_read_input_tokens":0,"cache_creation_input_tokens":2048,"output_tokens":1`)),
			result{record.OK, "stop", 2048, 0, 1}, ""},
		"an estimate that is corrected": {apis.Messages,
			sse(started(`"input_tokens":3`), blockDelta, stopped("end_turn", `"input_tokens":24,"output_tokens":1`)),
			result{record.OK, "stop", 24, unknown, 1}, ""},
		"a refusal": {apis.Messages, sse(blockDelta, stopped("refusal", `"output_tokens":1`)),
			result{record.ErrorEvent, "refusal", 0, unknown, 1}, "refusal"},
		"overloaded": {apis.Messages, sse(blockDelta, `{"type":"error","error":{"type":"overloaded_error","message":"no room"}}`),
			result{record.ErrorEvent, "", 0, unknown, 1}, "no room"},
		"a stop without a reason": {apis.Messages, sse(started(`"input_tokens":3,"output_tokens":9`), blockDelta, `{"type":"message_stop"}`),
			result{record.CutStream, "", 3, unknown, 1}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := send(t, open(t, served(t, everyRoute(tc.stream), Options{API: tc.api})), textRequest("hello", 20))
			assert.Equal(t, tc.want, result{r.Status, r.Finish, r.InputTokens, int(r.CachedTokens), r.OutputTokens}, r.Error)
			messagetest.Assert(t, r.Error, tc.cause)
		})
	}
}

func TestOnlyTheMessagesRouteGetsAnthropicsHeaders(t *testing.T) {
	m := everyRoute("")
	c := open(t, served(t, m, Options{URL: "http://server/v1/messages", APIKey: "sk-secret"}))
	header := m.last().Header
	assert.Equal(t, []string{"sk-secret", "2023-06-01", "Bearer sk-secret"},
		[]string{header.Get("X-Api-Key"), header.Get("Anthropic-Version"), header.Get("Authorization")})

	require.NoError(t, c.Reach(t.Context(), one{To: workload.Destination{API: apis.Responses}}))
	assert.Equal(t, "/v1/responses", m.last().URL.Path, "a class's route wins over the URL's")
	assert.Empty(t, m.last().Header.Get("X-Api-Key"))
}

// one is a source of a single request.
type one workload.Request

func (o one) Script(uint64, int) workload.Script {
	return workload.Script{Turns: []workload.Request{workload.Request(o)}}
}

func (o one) Traits() workload.Traits {
	return workload.Traits{RealText: true, Destinations: []workload.Destination{o.To}}
}

const (
	parameters = `{"type":"object","properties":{"site":{"type":"string"}},"required":["site"]}`
	chatTools  = `[{"type":"function","function":{"name":"hours","description":"When it opens.","parameters":` + parameters + `}}]`
)

func agentRequest(t *testing.T) workload.Request {
	raw := func(role, text string) workload.Message {
		return workload.Message{Role: role, Raw: json.RawMessage(text)}
	}
	return workload.Request{
		OutputTokens: 32,
		Messages: []workload.Message{
			{Role: recorded.System, Text: "Be brief."},
			raw("user",
				`{"role":"user","content":[{"type":"text","text":"Open?"},{"type":"image_url","image_url":{"url":"data:image/jpeg;base64,AAAA"}}]}`),
			raw("assistant", `{"role":"assistant","content":null,"tool_calls":[{"id":"c1",`+
				`"type":"function","function":{"name":"hours","arguments":"{\"site\":\"depot\"}"}}]}`),
			raw("tool", `{"role":"tool","tool_call_id":"c1","content":"9 to 5"}`),
		},
		Fields: fields(t,
			`{"model":"adapter","temperature":0.7,"tools":`+chatTools+`,"tool_choice":{"type":"function","function":{"name":"hours"}},`+
				`"response_format":{"type":"json_schema","json_schema":{"name":"out","schema":{"type":"object"}}}}`),
	}
}

func TestAnEntryIsTranslatedForEachRoute(t *testing.T) {
	for api, want := range map[string]string{
		apis.Responses: `{"model":"adapter","temperature":0.7,"stream":true,"store":false,"max_output_tokens":32,
			"tools":[{"type":"function","name":"hours","description":"When it opens.","strict":false,"parameters":` + parameters + `}],
			"tool_choice":{"type":"function","name":"hours"},"text":{"format":{"type":"json_schema","name":"out","schema":{"type":"object"}}},
			"input":[{"role":"system","content":"Be brief."},
				{"type":"message","role":"user","content":[{"type":"input_text","text":"Open?"},
					{"type":"input_image","detail":"auto","image_url":"data:image/jpeg;base64,AAAA"}]},
				{"type":"function_call","call_id":"c1","name":"hours","arguments":"{\"site\":\"depot\"}"},
				{"type":"function_call_output","call_id":"c1","output":"9 to 5"}]}`,
		apis.Messages: `{"model":"adapter","temperature":0.7,"stream":true,"max_tokens":32,"system":[{"type":"text","text":"Be brief."}],
			"tools":[{"name":"hours","description":"When it opens.","input_schema":` + parameters + `}],
			"tool_choice":{"type":"tool","name":"hours"},"output_config":{"format":{"type":"json_schema","schema":{"type":"object"}}},
			"messages":[{"role":"user","content":[{"type":"text","text":"Open?"},
				{"type":"image","source":{"type":"base64","media_type":"image/jpeg","data":"AAAA"}}]},
				{"role":"assistant","content":[{"type":"tool_use","id":"c1","name":"hours","input":{"site":"depot"}}]},
				{"role":"user","content":[{"type":"tool_result","tool_use_id":"c1","content":[{"type":"text","text":"9 to 5"}]}]}]}`,
		apis.Ollama: `{"model":"adapter","stream":true,"truncate":false,"shift":false,"options":{"num_predict":32,"temperature":0.7},
			"tools":` + chatTools + `,"tool_choice":{"type":"function","function":{"name":"hours"}},"format":{"type":"object"},
			"messages":[{"role":"system","content":"Be brief."},{"role":"user","content":"Open?","images":["AAAA"]},
				{"role":"assistant","content":"","tool_calls":[{"id":"c1","function":{"name":"hours","arguments":{"site":"depot"}}}]},
				{"role":"tool","tool_call_id":"c1","content":"9 to 5"}]}`,
	} {
		t.Run(api, func(t *testing.T) {
			m, req := everyRoute(""), agentRequest(t)
			req.Shared = true
			send(t, open(t, served(t, m, Options{API: api, Need: RealText})), req)
			assert.JSONEq(t, want, string(object(m.last().fields).encode()))
			assert.Equal(t, agentRequest(t).Fields, req.Fields, "the entry is untouched")
		})
	}
}

func TestTheRunsExtraBodyWinsOverAnEntrysFields(t *testing.T) {
	m := &mock{}
	send(t, open(t, served(t, m, Options{API: apis.Chat, ExtraBody: fields(t, `{"model":"mine"}`), DropFields: []string{"tools"}})),
		agentRequest(t))
	sent := m.last().fields
	assert.Equal(t, []string{`"mine"`, `0.7`, ``}, []string{string(sent["model"]), string(sent["temperature"]), string(sent["tools"])})
}

func TestWhatAServerCannotBeSentIsBadInput(t *testing.T) {
	picture := textRequest("What is this?", 5)
	picture.Messages[0].Images = []workload.Image{{Width: 16, Height: 16}}
	adapter := textRequest("hello", 5)
	adapter.Fields = fields(t, `{"model":"adapter"}`)
	blind := when(func(q *query) bool { return strings.Contains(string(q.fields["messages"]), "image") }, status(500, `{"error":"no mmproj"}`))
	for name, tc := range map[string]struct {
		mock  *mock
		api   string
		req   workload.Request
		cause string
	}{
		"tools on completions": {&mock{pages: map[string]string{"/v1/models": ""}}, apis.Completions, agentRequest(t), "/v1/completions"},
		"refused images":       {&mock{gate: blind}, apis.Chat, picture, "no mmproj"},
		"dropped images":       {&mock{pages: ollamaPages()}, apis.Ollama, picture, ""},
		"an unknown model":     {&mock{pages: models("vllm")}, apis.Chat, adapter, `"adapter"`},
		"one that llama.cpp's router lacks": {&mock{pages: map[string]string{"/v1/models": `{"data":[{"id":"m","owned_by":"llamacpp"},` +
			`{"id":"n","owned_by":"llamacpp"}]}`}},
			apis.Chat, adapter, `"adapter" … m, n`},
		"a missing route": {&mock{gate: when(func(q *query) bool { return q.URL.Path == "/v1/rerank" }, status(404, ""))}, apis.Chat,
			workload.Request{To: workload.Destination{API: apis.Rerank}}, "rerank"},
		"a route that the model lacks": {&mock{gate: when(func(q *query) bool { return q.has("input") },
			status(200, `{"error":{"message":"The model does not support Embeddings API"}}`))},
			apis.Chat, workload.Request{To: workload.Destination{API: apis.Embeddings}}, "embeddings"},
	} {
		t.Run(name, func(t *testing.T) {
			err := open(t, served(t, tc.mock, Options{API: tc.api, Model: "m", Need: RealText})).Reach(t.Context(), one(tc.req))
			require.ErrorIs(t, err, ErrBadInput)
			messagetest.Assert(t, err, tc.cause)
		})
	}
}

func TestBatchReplies(t *testing.T) {
	const nan, one = `"AADAfw=="`, `"AACAPw=="` // as 32-bit numbers
	for name, tc := range map[string]struct {
		api, body, reply string
		status           record.Status
		vectors          [][]float32
		cause            string
	}{
		"numbers, in any order": {apis.Embeddings, `{}`,
			`{"data":[{"index":1,"embedding":[3,4]},{"index":0,"embedding":[1,2]}]}`, record.OK, [][]float32{{1, 2}, {3, 4}}, ""},
		"base64": {apis.Embeddings, `{}`,
			`{"data":[{"embedding":` + one + `},{"embedding":` + one + `}]}`, record.OK, [][]float32{{1}, {1}}, ""},
		"one too few": {apis.Embeddings, `{}`, `{"data":[{"embedding":[1]}]}`, record.WrongLength, nil, "1 … 2"},
		"one index twice": {apis.Embeddings, `{}`,
			`{"data":[{"index":0,"embedding":[1]},{"index":0,"embedding":[1]}]}`, record.Malformed, nil, ""},
		"two sizes": {apis.Embeddings, `{}`, `{"data":[{"embedding":[1]},{"embedding":[1,2]}]}`,
			record.WrongLength, nil, "2 … 1"},
		"not the size asked": {apis.Embeddings, `{"dimensions":2}`,
			`{"data":[{"embedding":[1]},{"embedding":[1]}]}`, record.WrongLength, nil, "1 … 2"},
		"null": {apis.Embeddings, `{}`,
			`{"data":[{"embedding":[1]},{"embedding":[null]}]}`, record.Malformed, nil, ""},
		"Python's infinity": {apis.Embeddings, `{}`,
			`{"data":[{"embedding":[1]},{"embedding":[-Infinity]}]}`, record.Malformed, nil, ""},
		"NaN in base64": {apis.Embeddings, `{}`,
			`{"data":[{"embedding":` + one + `},{"embedding":` + nan + `}]}`, record.Malformed, nil, ""},
		"an empty vector": {apis.Embeddings, `{}`, `{"data":[{"embedding":[]},{"embedding":[]}]}`, record.Malformed, nil, ""},
		"sorted scores": {apis.Rerank, `{}`,
			`{"results":[{"index":1,"relevance_score":0.5},{"index":0,"relevance_score":0}]}`, record.OK, [][]float32{{0}, {0.5}}, ""},
		"SGLang's list": {apis.Rerank, `{}`, `[{"index":1,"score":2},{"index":0,"score":-1}]`, record.OK, [][]float32{{-1}, {2}}, ""},
		"only the best": {apis.Rerank, `{"top_n":1}`,
			`{"results":[{"index":1,"relevance_score":2}]}`, record.OK, [][]float32{nil, {2}}, ""},
		"a null score": {apis.Rerank, `{}`,
			`{"results":[{"index":1,"relevance_score":1},{"index":0,"relevance_score":null}]}`, record.Malformed, nil, ""},
		"an error": {apis.Rerank, `{}`, `{"error":{"message":"no room"}}`, record.ErrorEvent, nil, "no room"},
	} {
		t.Run(name, func(t *testing.T) {
			c := open(t, served(t, everyRoute(tc.reply), Options{API: tc.api}))
			answer, r := c.Greedy(t.Context(),
				workload.Request{Messages: []workload.Message{{Text: "a"}, {Text: "b"}}, Body: fields(t, tc.body)}, "", Asking{})
			assert.Equal(t, tc.status, r.Status, r.Error)
			assert.Equal(t, tc.vectors, answer.Vectors)
			messagetest.Assert(t, answer.Error, tc.cause)
			assert.Equal(t, 2, r.Inputs)
			assert.Equal(t, []bool{r.OK(), false}, []bool{r.E2E.Present(), r.TTFT.Present()})
		})
	}
}

func TestEachInputOfABatchHasItsLength(t *testing.T) {
	c := open(t, served(t, everyRoute(""), Options{API: apis.Embeddings}))
	req := synthetic(1, 20, 0)
	req.Messages = append(req.Messages, synthetic(2, 50, 0).Messages...)
	r := send(t, c, req)
	requireOK(t, r)
	assert.Equal(t, []int{70, 0, 0}, []int{r.InputTokens, r.OutputTokens, r.AskedOutput})
	assert.Empty(t, c.Notes())
}

func TestOnlyRerankIsUnderV2(t *testing.T) {
	a, err := parseAddress(Options{URL: "http://server/team/v2/rerank"})
	require.NoError(t, err)
	assert.Equal(t, []string{"/team/v2/rerank", "/team/v1/chat/completions", "/team/v1", "/team"},
		[]string{a.routeURL(rerank).Path, a.routeURL(chat).Path, a.base, a.root})
}
