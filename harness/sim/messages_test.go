package sim_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

const (
	responses = "/v1/responses"
	messages  = "/v1/messages"
)

var fixed = sim.Config{TTFT: 100 * ms, TPOT: 20 * ms}

func faulty(kind sim.FaultKind) sim.Config {
	cfg := fixed
	cfg.Faults = []sim.Fault{{Kind: kind}}
	return cfg
}

// say returns the body of a request for text on any of the routes that take messages.
func say(text string, out int, fields ...string) string {
	return fmt.Sprintf(`{"messages":[{"role":"user","content":%[1]q}],"input":%[1]q,"max_tokens":%[2]d,"max_output_tokens":%[2]d%[3]s}`,
		text, out, strings.Join(append([]string{""}, fields...), ","))
}

// named returns events that are named after their types.
func named(data ...string) (stream string) {
	for _, d := range data {
		stream += "event: " + strings.Split(d, `"`)[3] + "\ndata: " + d + "\n\n"
	}
	return stream
}

func TestSpellingOfResponsesAndMessages(t *testing.T) {
	t.Parallel()
	const (
		head  = `{"id":"resp_1","object":"response","created_at":946684800,"model":"sim","status":`
		begun = head + `"in_progress","error":null,"incomplete_details":null,"output":[],"usage":null}`
		place = `"item_id":"item_1","output_index":0,"content_index":0`
		part  = `{"type":"output_text","text":" word word","annotations":[]}`
		item  = `{"id":"item_1","type":"message","status":"incomplete","role":"assistant","content":[` + part + `]}`
		ended = head + `"incomplete","error":null,"incomplete_details":{"reason":"max_output_tokens"},"output":[` + item + `],` +
			`"usage":{"input_tokens":6,"input_tokens_details":{"cached_tokens":0},"output_tokens":2,` +
			`"output_tokens_details":{"reasoning_tokens":0},"total_tokens":8}}`

		message = `{"id":"msg_1","type":"message","role":"assistant","model":"sim","content":`
		usage   = `"stop_sequence":null,"usage":{"input_tokens":6,"cache_creation_input_tokens":0,"cache_read_input_tokens":0,"output_tokens":`
		delta   = `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" word"}}`
	)
	for name, tc := range map[string]struct{ path, stream, want string }{
		"response": {responses, "false", ended},
		"response stream": {responses, "true", named(
			`{"type":"response.created","sequence_number":0,"response":`+begun+`}`,
			`{"type":"response.in_progress","sequence_number":1,"response":`+begun+`}`,
			`{"type":"response.output_item.added","sequence_number":2,"output_index":0,`+
				`"item":{"id":"item_1","type":"message","status":"in_progress","role":"assistant","content":[]}}`,
			`{"type":"response.content_part.added","sequence_number":3,`+place+`,"part":{"type":"output_text","text":"","annotations":[]}}`,
			`{"type":"response.output_text.delta","sequence_number":4,`+place+`,"delta":" word","logprobs":[]}`,
			`{"type":"response.output_text.delta","sequence_number":5,`+place+`,"delta":" word","logprobs":[]}`,
			`{"type":"response.output_text.done","sequence_number":6,`+place+`,"text":" word word","logprobs":[]}`,
			`{"type":"response.content_part.done","sequence_number":7,`+place+`,"part":`+part+`}`,
			`{"type":"response.output_item.done","sequence_number":8,"output_index":0,"item":`+item+`}`,
			`{"type":"response.incomplete","sequence_number":9,"response":`+ended+`}`)},
		"message": {messages, "false", message + `[{"type":"text","text":" word word"}],"stop_reason":"max_tokens",` + usage + `2}}`},
		"message stream": {messages, "true", named(
			`{"type":"message_start","message":`+message+`[],"stop_reason":null,`+usage+`1}}}`,
			`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":""}}`,
			`{"type":"ping"}`, delta, delta,
			`{"type":"content_block_stop","index":0}`,
			`{"type":"message_delta","delta":{"stop_reason":"max_tokens","stop_sequence":null},"usage":{"output_tokens":2}}`,
			`{"type":"message_stop"}`)},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, fixed, func(t *testing.T, c *client) {
				assert.Equal(t, tc.want, c.do(call{path: tc.path, body: say("a", 2, `"stream":`+tc.stream)}).body)
				assert.Equal(t, 2, c.Log()[0].OutputTokens)
			})
		})
	}
}

func TestEachRouteEndsInItsOwnWords(t *testing.T) {
	t.Parallel()
	eos := sim.Config{EOSAfter: 2}
	for name, tc := range map[string]struct {
		cfg                sim.Config
		responses, message string
	}{
		"ignore_eos":     {eos, `"response.incomplete".*"output_tokens":4,`, `"end_turn".*"output_tokens":2}`},
		"an early stop":  {faulty(sim.FaultEarlyStop), `"response.completed".*"output_tokens":2,`, `"end_turn"`},
		"a filter":       {faulty(sim.FaultContentFilter), `"reason":"content_filter"`, `"stop_reason":"refusal"`},
		"reasoning":      {faulty(sim.FaultHiddenReasoning), `"reasoning_tokens":4`, `(?s)^event: message_start.*"output_tokens":4}`},
		"an error event": {faulty(sim.FaultErrorEvent), `"response.failed".*"code":"server_error".*\n\n$`, `event: error\n.*"api_error".*\n\n$`},
		"status 429":     {faulty(sim.FaultHTTP429), `^{"error":.*429`, `^{"type":"error","error":{"type":"rate_limit_error"`},
		"a wrong key":    {sim.Config{APIKey: "key"}, `^{"error":.*401`, `^{"type":"error","error":{"type":"authentication_error"`},
		"a buffer": {faulty(sim.FaultBuffer), `(?s)^event: response.created.*"sequence_number":11,"response"`,
			`(?s)^event: message_start.*message_stop`},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, tc.cfg, func(t *testing.T, c *client) {
				body := say("a", 4, `"stream":true`, `"ignore_eos":true`)
				assert.Regexp(t, tc.responses, c.do(call{path: responses, body: body}).body)
				assert.Regexp(t, tc.message, c.do(call{path: messages, body: body}).body)
			})
		})
	}
}

func TestCachedTokensAreCountedByEachSpec(t *testing.T) {
	simulate(t, sim.Config{Adapter: "a,b"}, func(t *testing.T, c *client) {
		body := func(fields ...string) string { return say(strings.Repeat("a ", 35), 1, fields...) }
		c.do(call{path: chat, body: body()})
		assert.Contains(t, c.do(call{path: responses, body: body()}).body, `"input_tokens":40,"input_tokens_details":{"cached_tokens":32}`)
		for _, stream := range []string{`"stream":true`, `"stream":false`} {
			assert.Contains(t, c.do(call{path: messages, body: body(stream)}).body,
				`"input_tokens":8,"cache_creation_input_tokens":0,"cache_read_input_tokens":32`)
		}
		for _, apart := range []string{`"cache_salt":"x"`, `"model":"a"`, `"model":"b"`} {
			assert.Contains(t, c.do(call{path: messages, body: body(apart)}).body, `"input_tokens":40,`, apart)
		}
		assert.Equal(t, "b", c.Log()[6].Model)
		assert.Regexp(t, `"id":"sim".*"id":"a".*"id":"b"`, c.do(call{path: "/v1/models"}).body)
	})
}

func TestTheKeyMayBeInAnthropicsHeader(t *testing.T) {
	simulate(t, sim.Config{APIKey: "key"}, func(t *testing.T, c *client) {
		for key, status := range map[string]int{"key": 200, "other": 401} {
			req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, c.URL+messages, strings.NewReader(say("a", 1)))
			require.NoError(t, err)
			req.Header.Set("X-Api-Key", key)
			resp, err := c.http.Do(req)
			require.NoError(t, err)
			assert.Equal(t, status, resp.StatusCode)
			resp.Body.Close()
		}
	})
}

const siteSchema = `{"type":"object","properties":{"site":{"type":"string"}}}`

// toolChats are one conversation in the form of each route. It has an image, and ends in a forced call.
var toolChats = map[string]string{
	chat: `{"max_tokens":9,"tools":[{"type":"function","function":{"name":"hours","parameters":` + siteSchema + `}}],"tool_choice":"required",
		"messages":[{"role":"system","content":"Be brief."},
		{"role":"user","content":[{"type":"text","text":"Open?"},{"type":"image_url","image_url":{"url":"data:image/png;base64,AA=="}}]},
		{"role":"assistant","content":null,"tool_calls":[{"id":"1","type":"function",
			"function":{"name":"hours","arguments":"{\"site\":\"x\"}"}}]},
		{"role":"tool","tool_call_id":"1","content":"9 to 5"}]`,
	responses: `{"tools":[{"type":"function","name":"hours","parameters":` + siteSchema + `}],"tool_choice":{"type":"function","name":"hours"},
		"instructions":"Be brief.","input":[
		{"role":"user","content":[{"type":"input_text","text":"Open?"},{"type":"input_image","image_url":"data:image/png;base64,AA=="}]},
		{"type":"function_call","call_id":"1","name":"hours","arguments":"{\"site\":\"x\"}"},
		{"type":"function_call_output","call_id":"1","output":"9 to 5"}]`,
	messages: `{"max_tokens":9,"tools":[{"name":"hours","input_schema":` +
		siteSchema + `}],"tool_choice":{"type":"any"},"system":"Be brief.","messages":[
		{"role":"user","content":[{"type":"text","text":"Open?"},
			{"type":"image","source":{"type":"base64","media_type":"image/png","data":"AA=="}}]},
		{"role":"assistant","content":[{"type":"tool_use","id":"1","name":"hours","input":{"site":"x"}}]},
		{"role":"user","content":[{"type":"tool_result","tool_use_id":"1","content":"9 to 5"}]}]`,
}

// joined returns all the strings in body that follow a pattern, as one.
func joined(t *testing.T, body, before string) (text string) {
	for _, match := range regexp.MustCompile(before+`("(?:[^"\\]|\\.)*")`).FindAllStringSubmatch(body, -1) {
		var piece string
		require.NoError(t, json.Unmarshal([]byte(match[1]), &piece))
		text += piece
	}
	return text
}

func TestAForcedToolIsCalled(t *testing.T) {
	t.Parallel()
	for path, tc := range map[string]struct{ whole, piece, end string }{
		chat:      {`"function":{"name":"hours","arguments":"{\"site\":\"a\"}"}`, `"arguments":`, `"finish_reason":"tool_calls"`},
		responses: {`"name":"hours","arguments":"{\"site\":\"a\"}"`, `"delta":`, `event: response.completed`},
		messages:  {`"name":"hours","input":{"site":"a"}`, `"partial_json":`, `"stop_reason":"tool_use"`},
	} {
		t.Run(path, func(t *testing.T) {
			cfg := sim.Config{TokensPerEvent: 2, Faults: []sim.Fault{{Kind: sim.FaultOffSchema, After: 2}}}
			simulate(t, cfg, func(t *testing.T, c *client) {
				assert.Contains(t, c.do(call{path: path, body: toolChats[path] + "}"}).body, tc.whole)
				for _, want := range []string{`{"site":"a"}`, `{"site":[]}`} {
					stream := c.do(call{path: path, body: toolChats[path] + `,"stream":true}`}).body
					assert.Equal(t, want, joined(t, stream, tc.piece))
					assert.Contains(t, stream, tc.end)
				}
				const template, tools, text, image = 5*3 + 2, 7, 2 + 1 + 3 + 3, 256
				assert.Equal(t, template+tools+text+image, c.Log()[0].PromptTokens)
				assert.Equal(t, 3, c.Log()[0].OutputTokens)
			})
		})
	}
}

func TestARouteRefusesTheFormOfAnother(t *testing.T) {
	simulate(t, fixed, func(t *testing.T, c *client) {
		for path := range toolChats {
			for form, body := range toolChats {
				if path != form {
					body = strings.Replace(body, `"messages":`, map[bool]string{true: `"input":`, false: `"messages":`}[path == responses], 1)
					assert.Equal(t, 400, c.do(call{path: path, body: body + "}"}).status, "%s on %s", form, path)
				}
			}
		}
	})
}

func TestAnEmptyObjectTakesTwoTokens(t *testing.T) {
	simulate(t, fixed, func(t *testing.T, c *client) {
		c.do(call{path: chat, body: say("a", 8, `"stream":true`, `"response_format":{"type":"json_object"}`)})
		assert.Equal(t, 20*ms, c.Log()[0].TPOT())
	})
}

func TestAReplyFitsItsSchema(t *testing.T) {
	simulate(t, fixed, func(t *testing.T, c *client) {
		for schema, want := range map[string]string{
			`{}`: `{}`,
			`{"properties":{"a":{"type":"boolean"},"b":{"type":["integer","null"],"minimum":2.5},"c":{}},"required":["b","a"]}`: `{"b":3,"a":true}`,
			`{"type":"array","minItems":2,"items":{"enum":["é","x"]}}`:                                                          `["é","é"]`,
			`{"$ref":"#/$defs/n","$defs":{"n":{"properties":{"next":{"anyOf":[{"$ref":"#/$defs/n"},{"type":"null"}]}}}}}`:       `{"next":null}`,
			`{"$ref":"#/$defs/n","$defs":{"n":{"$ref":"#/$defs/n"}}}`:                                                           `null`,
			`{"type":"number","maximum":-1.5}`:                                                                                  `-2`,
			`{"type":"string","minLength":1000000000}`: `"` +
				strings.Repeat("a", 8*4-1),
		} {
			for path, tc := range map[string]struct{ field, text string }{
				chat:      {`"response_format":{"type":"json_schema","json_schema":{"name":"n","schema":` + schema + `}}`, `"content":`},
				responses: {`"text":{"format":{"type":"json_schema","name":"n","schema":` + schema + `}}`, `"text":`},
				messages:  {`"output_config":{"format":{"type":"json_schema","schema":` + schema + `}}`, `"text":`},
			} {
				assert.Equal(t, want, joined(t, c.do(call{path: path, body: say("a", 8, tc.field)}).body, tc.text), "%s on %s", schema, path)
			}
		}
	})
}
