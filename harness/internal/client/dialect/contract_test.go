package dialect

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/internal/messagetest"
)

func says(text string) string { return delta(`"content":` + strconv.Quote(text)) }

func calls(index int, name, arguments string) string {
	return delta(`"tool_calls":[{"index":` + strconv.Itoa(index) + `,"function":{"name":` +
		strconv.Quote(name) + `,"arguments":` + strconv.Quote(arguments) + `}}]`)
}

func TestAReplyIsHeldToItsRequestsSchemaAndTools(t *testing.T) {
	const (
		schema   = `{"response_format":{"type":"json_schema","json_schema":{"schema":` + parameters + `}}}`
		tools    = `{"tools":` + chatTools + `}`
		required = `{"tools":` + chatTools + `,"tool_choice":"required"}`
		good     = `{"site":"a"}`
	)
	stop, length := finish("stop"), finish("length")
	responsesCall := func(each ...string) string { // with no output_index, as llama-server sends them
		var events []string
		for _, arguments := range each {
			events = append(events, `{"type":"response.output_item.added","item":{"type":"function_call","name":"hours","arguments":""}}`,
				`{"type":"response.function_call_arguments.delta","delta":`+strconv.Quote(arguments)+`}`,
				`{"type":"response.function_call_arguments.done","arguments":`+strconv.Quote(arguments)+`}`)
		}
		return sse(append(events, completed(""))...)
	}
	messagesCall := func(arguments string) string {
		return sse(`{"type":"content_block_start","index":1,"content_block":{"type":"tool_use","name":"hours","input":{}}}`,
			`{"type":"content_block_delta","index":1,"delta":{"type":"input_json_delta","partial_json":`+
				strconv.Quote(arguments)+`}}`, stopped("tool_use", ""))
	}
	for name, tc := range map[string]struct{ api, body, stream, cause string }{
		"in pieces": {apis.Chat, schema, sse(says(`{"si`), says(`te":"a"}`), stop), ""},
		"another type": {apis.Chat, schema, sse(says(`{"site":1}`), stop),
			"at '/site': got number, want string"},
		"prose":                           {apis.Chat, schema, sse(says(`Sure`), stop), "JSON"},
		"prose after it":                  {apis.Chat, schema, sse(says(good+` ok`), stop), "JSON"},
		"unfinished":                      {apis.Chat, schema, sse(says(`{"site":`), stop), "JSON"},
		"cut by the limit":                {apis.Chat, schema, sse(says(`{"site":`), length), ""},
		"prose up to the limit":           {apis.Chat, schema, sse(says(`Sure`), length), "JSON"},
		"reasoning up to the limit":       {apis.Chat, schema, sse(delta(`"reasoning":"hm"`), length), ""},
		"blanks up to the limit":          {apis.Chat, schema, sse(says(" \n"), length), "JSON"},
		"blanks after a start":            {apis.Chat, schema, sse(says(`{"site":`+strings.Repeat(" ", 40)), length), "blanks"},
		"blanks after reasoning":          {apis.Chat, schema, sse(delta(`"reasoning":"hm"`), says(strings.Repeat("\n", 40)), length), "JSON"},
		"cut in an indentation":           {apis.Chat, schema, sse(says("{\n    \"site\": [\n        "), length), ""},
		"a string up to the limit":        {apis.Chat, schema, sse(says(`"Sure, the`), length), "object"},
		"prose in place of a call":        {apis.Chat, required, sse(says("Yes, it"), length), "(no call) tool_choice"},
		"reasoning up to the limit there": {apis.Chat, required, sse(delta(`"reasoning":"hm"`), says("\n\n"), length), ""},
		"a call that the limit cut":       {apis.Chat, required, sse(calls(0, "hours", `{"si`), length), ""},
		"any object":                      {apis.Chat, `{"response_format":{"type":"json_object"}}`, sse(says(`[]`), stop), "want object"},
		"vLLM's own field": {apis.Chat,
			`{"structured_outputs":{"json":` + strconv.Quote(parameters) + `}}`, sse(says(`{}`), stop), "missing property"},
		"text, where a call is optional": {apis.Chat, tools, sse(says("Yes."), stop), ""},
		"text, where one is required":    {apis.Chat, required, sse(says("Yes."), stop), "(no call) tool_choice"},
		"a call that was forbidden": {apis.Chat, `{"tools":` + chatTools + `,"tool_choice":"none"}`,
			sse(calls(0, "hours", good), stop), "(forbidden call) tool_choice"},
		"another tool than the named": {apis.Chat, `{"tools":` + chatTools + `,"tool_choice":{"function":{"name":"x"}}}`,
			sse(calls(0, "hours", good), stop), `"x"`},
		"an unknown tool": {apis.Chat, tools, sse(calls(0, "weather", good), stop), `"weather"`},
		"no arguments":    {apis.Chat, tools, sse(calls(0, "hours", ""), stop), "missing property 'site'"},
		"interleaved calls": {apis.Chat, required,
			sse(calls(0, "hours", `{"site":`), calls(1, "hours", good), calls(0, "", `"b"}`), stop), ""},
		"a name in every part": {apis.Chat, required,
			sse(calls(0, "hours", `{"site":`), calls(0, "hours", `"b"}`), calls(0, "hours", ""), stop), ""},
		"two calls of one index":      {apis.Chat, required, sse(calls(0, "hours", good), calls(0, "hours", `{}`), stop), "missing property"},
		"a call on responses":         {apis.Responses, required, responsesCall(good), ""},
		"two calls of one tool there": {apis.Responses, required, responsesCall(good, good), ""},
		"a bad one there":             {apis.Responses, required, responsesCall(`{}`), "missing property"},
		"a schema there":              {apis.Responses, schema, sse(textDelta, completed("")), "JSON"},
		"a call on messages":          {apis.Messages, required, messagesCall(good), ""},
		"a bad one on messages":       {apis.Messages, required, messagesCall(`{}`), "missing property"},
		"none on messages":            {apis.Messages, required, sse(blockDelta, stopped("end_turn", "")), "(no call) tool_choice"},
		"Ollama's bare arguments": {apis.Ollama, tools,
			`{"message":{"tool_calls":[{"function":{"name":"hours","arguments":{"site":1}}}]}}` + "\n" + `{"done":true}` + "\n", "want string"},
	} {
		t.Run(name, func(t *testing.T) {
			c := open(t, served(t, everyRoute(tc.stream), Options{API: tc.api, Need: RealText, NaturalEnd: true}))
			r := send(t, c, withBody(t, textRequest("Open?", 50), tc.body))
			if tc.cause == "" {
				requireOK(t, r)
				return
			}
			assert.Equal(t, record.OffSchema, r.Status)
			messagetest.Assert(t, r.Error, tc.cause)
		})
	}
}

func TestASchemaThatCannotBeUsedIsNotedAndOpensNoFile(t *testing.T) {
	file := filepath.Join(t.TempDir(), "string.json")
	require.NoError(t, os.WriteFile(file, []byte(`{"type":"string"}`), 0o600))
	for _, schema := range []string{`{"type":"dict"}`, `{"$ref":` + strconv.Quote("file://"+filepath.ToSlash(file)) + `}`} {
		c := open(t, served(t, everyRoute(sse(says(`{}`), finish("stop"))), Options{API: apis.Chat}))
		requireOK(t, send(t, c, withBody(t, textRequest("Open?", 50), `{"json_schema":`+schema+`}`)))
		require.Len(t, c.Notes(), 1)
		messagetest.Assert(t, c.Notes()[0], "JSON", schema)
	}
}
