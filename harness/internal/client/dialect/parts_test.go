package dialect

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
)

func TestARecordSaysWhatEachPartOfItsReplyHeld(t *testing.T) {
	const (
		text, escaped = `"é\n😀\\"`, `"\u00e9\u000a\ud83d\ude00\\"`
		counts        = `"usage":{"input_tokens":20,"output_tokens":5}`
	)
	type parts struct {
		Text, Reasoning, Calls int
		Ending                 record.Ending
	}
	all := parts{len("é\n😀\\"), len("hm"), 2, record.ToolCall}
	for name, tc := range map[string]struct {
		o    Options
		body string
		want parts
	}{
		"chat": {Options{API: apis.Chat}, sse(delta(`"reasoning":"hm","reasoning_content":"hm"`), delta(`"content":`+escaped),
			delta(`"tool_calls":[{"index":0,"function":{"name":"f","arguments":"{"}}]`),
			delta(`"tool_calls":[{"index":0,"function":{"arguments":"}"}},{"index":1,"function":{"name":"f","arguments":"{}"}}]`),
			finish("tool_calls"), usage(20, 5), done), all},
		"unstreamed chat": {Options{API: apis.Chat, Unstreamed: true}, `{"choices":[{"message":{"reasoning":"hm","content":` + text +
			`,"tool_calls":[{"function":{"name":"f"}},{"function":{"name":"f"}}]},"finish_reason":"tool_calls"}],` + counts + `}`, all},
		"messages": {Options{API: apis.Messages}, sse(`{"delta":{"thinking":"hm"}}`, `{"delta":{"text":`+text+`}}`,
			`{"index":2,"content_block":{"name":"f","input":{}}}`, `{"index":3,"content_block":{"name":"f","input":{}}}`,
			`{"delta":{"stop_reason":"tool_use"},`+counts+`}`, `{"type":"message_stop"}`), all},
		"responses": {Options{API: apis.Responses}, sse(`{"type":"response.reasoning_text.delta","delta":"hm"}`,
			`{"type":"response.output_text.delta","delta":`+text+`}`,
			`{"type":"response.output_item.added","output_index":2,"item":{"type":"function_call","name":"f"}}`,
			`{"type":"response.output_item.added","output_index":3,"item":{"type":"function_call","name":"f"}}`,
			`{"type":"response.completed","response":{"output":[{"type":"message","content":[{"text":`+text+`}]}],`+counts+`}}`), all},
		"ollama": {Options{API: apis.Ollama}, `{"message":{"thinking":"hm","content":` + escaped +
			`,"tool_calls":[{"function":{"name":"f","arguments":{}}},{"function":{"name":"f","arguments":{}}}]}}` + "\n" +
			`{"done":true,"done_reason":"stop"}` + "\n", parts{all.Text, 2, 2, record.Natural}},
		"llama.cpp": {Options{API: apis.LlamaCpp}, sse(`{"content":`+text+`}`, `{"stop":true,"stop_type":"limit"}`),
			parts{all.Text, 0, 0, record.AtLimit}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				req := textRequest("Say", 32)
				req.Body = object{"tools": []byte(`[{"type":"function","function":{"name":"f"}}]`)}
				r := send(t, open(t, served(t, everyRoute(tc.body), tc.o)), req)
				requireOK(t, r)
				assert.Equal(t, tc.want, parts{r.TextBytes, r.ReasoningBytes, r.ToolCalls, record.EndingOf(r.Finish)})
			})
		})
	}
}
