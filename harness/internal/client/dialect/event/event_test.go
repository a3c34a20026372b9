package event

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const tokenEvent = `{"id":"chatcmpl-0GDWqaMzTesVPVEcFhKiTJ13HEeVzRGh",` +
	`"object":"chat.completion.chunk","created":1798176290,"model":"tiny",` +
	`"choices":[{"index":0,"delta":{"content":" good"},"logprobs":null,"finish_reason":null,"token_ids":[695]}],"usage":null}`

const (
	responsesToken = `{"delta":" a","item_id":"msg_1","logprobs":[],"output_index":0,"type":"response.output_text.delta"}`
	messagesToken  = `{"type":"content_block_delta","index":0,"delta":{"type":"text_delta","text":" a"}}`
)

var outputCases = []struct {
	name   string
	format Format
	data   string
	output bool
}{
	{"a token", OpenAI, tokenEvent, true},
	{"a role", OpenAI, `{"choices":[{"delta":{"role":"assistant","content":null,"reasoning_content":""}}]} `, false},
	{"null beside text", OpenAI, `{"error":null,"choices":[{"delta":{"content":"\n","tool_calls":null}}]}`, true},
	{"an escaped key", OpenAI, `{"choices":[{"te\u0078t":"a"}]}`, true},
	{"a token without text", OpenAI, `{"choices":[{"text":"","token_ids":[2]}]}`, true},
	{"the echoed prompt", OpenAI, `{"prompt_token_ids":[1],"choices":[{"text":"","prompt_token_ids":[1,2],"token_ids":[]}]}`, false},
	{"reasoning", OpenAI, `{"choices":[{"delta":{"reasoning":"a"}}]}`, true},
	{"a tool's name", OpenAI, `{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":"f","arguments":""}}]}}]}`, true},
	{"an empty tool delta", OpenAI, `{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"name":null,"arguments":""}}]}}]}`, false},
	{"known names in unknown fields", OpenAI, `{"choices":[],"sglext":{"text":"a","error":"b","x":[-1.5e+3,true,false]}}`, false},
	{"usage", OpenAI, `{"usage":{"prompt_tokens":26,"completion_tokens":3.0,"prompt_tokens_details":{"cached_tokens":25}}}`, false},
	{"a native token", LlamaCpp, `{"content":"","tokens":[2],"stop":false,"tokens_predicted":1}`, true},
	{"prompt progress", LlamaCpp, `{"content":"","tokens":[0],"stop":false,"tokens_predicted":0}`, false},
	{"thinking", Ollama, `{"response":"","thinking":"a","done":false}`, true},
	{"a native tool call", Ollama, `{"message":{"content":"","tool_calls":[{"function":{"arguments":{"a":1}}}]}}`, true},
	{"a delta before its type", Responses, responsesToken, true},
	{"a summary of reasoning", Responses, `{"type":"response.reasoning_summary_text.delta","delta":"a"}`, true},
	{"an announced message", Responses, `{"type":"response.output_item.added","item":{"type":"message","content":[]}}`, false},
	{"an announced call", Responses, `{"type":"response.output_item.added","item":{"type":"function_call","name":"f","arguments":""}}`, true},
	{"a repeated call", Responses, `{"type":"response.output_item.done","item":{"type":"function_call","name":"f","arguments":"{}"}}`, false},
	{"repeated text", Responses, `{"type":"response.output_text.done","text":"a"}`, false},
	{"the repeated reply", Responses,
		`{"type":"response.completed","response":{"error":null,"output":[{"type":"message","content":[{"text":"a"}]}]}}`, false},
	{"a text delta", Messages, messagesToken, true},
	{"a thinking delta", Messages, `{"type":"content_block_delta","delta":{"type":"thinking_delta","thinking":"a"}}`, true},
	{"a signature", Messages, `{"type":"content_block_delta","delta":{"type":"signature_delta","signature":"a"}}`, false},
	{"an empty block", Messages, `{"type":"content_block_start","content_block":{"type":"text","text":""}}`, false},
	{"a ping", Messages, `{"type":"ping"}`, false},
}

func TestWhatCountsAsOutput(t *testing.T) {
	for _, tc := range outputCases {
		t.Run(tc.name, func(t *testing.T) {
			var e Event
			require.NoError(t, e.Parse(tc.format, []byte(tc.data)))
			assert.Equal(t, tc.output, e.IsOutput())
			assert.False(t, e.Failed)
		})
	}
}

var malformed = []string{
	``, `null`, `[]`, `"a"`, `{`, `{}{}`, "{}\x00", `{"a":1,}`, `{"a" 1}`, `{a:1}`, `{"a":[1,]}`, `{"a":01}`, `{"a":1.}`, `{"a":NaN}`,
	`{"a":tru}`, `{"a":"\x"}`, `{"a":"\u12g4"}`, "{\"a\":\"\n\"}", `{"a":"b`, `{"choices":{}}`, `{"choices":[{"text":1}]}`,
	`{"usage":{"completion_tokens":-1}}`, `{"usage":{"completion_tokens":1.5}}`, `{"usage":{"completion_tokens":1e30}}`,
	`{"usage":{"completion_tokens":"3"}}`, `{"a":` + strings.Repeat("[", 1000),
}

func TestMalformedEvents(t *testing.T) {
	for _, data := range malformed {
		assert.Error(t, new(Event).Parse(OpenAI, []byte(data)), "%.40q", data)
	}
}

func TestErrorMessages(t *testing.T) {
	for _, body := range []string{
		`{"error":{"code":500,"message":"no room","type":"server_error"}}`,
		`{"error":"no room","error_type":"overloaded"}`,
		`{"object":"error","message":"no room","code":400}`,
	} {
		var e Event
		require.NoError(t, e.Parse(OpenAI, []byte(body)))
		assert.True(t, e.Failed, body)
		assert.Equal(t, "no room", Message([]byte(body)))
	}
	assert.Equal(t, "no room", Message([]byte(`{"detail":"no room"}`)))
	for _, unknown := range []string{`<html>`, `{"detail":[{"msg":"no room"}]}`} {
		assert.Equal(t, unknown, Message([]byte(unknown)))
	}
}

func TestParsingDoesNotAllocate(t *testing.T) {
	var e Event
	for _, data := range [][]byte{[]byte(tokenEvent),
		[]byte(`{"choices":[{"text":"\n"}],"usage":{"prompt_tokens":2048,"completion_tokens":7}}`)} {
		assert.Zero(t, testing.AllocsPerRun(10, func() { _ = e.Parse(OpenAI, data) }))
	}
	for format, data := range map[Format][]byte{Responses: []byte(responsesToken), Messages: []byte(messagesToken)} {
		assert.Zero(t, testing.AllocsPerRun(10, func() { _ = e.Parse(format, data) }))
	}
}

// tokens returns how many tokens a valid document has, and how deep it goes.
func tokens(data []byte) (n, deepest int) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for depth := 0; ; n++ {
		token, err := decoder.Token()
		if err != nil {
			return n, deepest
		}
		switch token {
		case json.Delim('{'), json.Delim('['):
			depth++
			deepest = max(deepest, depth)
		case json.Delim('}'), json.Delim(']'):
			depth--
		}
	}
}

func member(v any, path ...string) any {
	for _, name := range path {
		object, _ := v.(map[string]any)
		v = object[name]
	}
	return v
}

// FuzzParse holds the scanner to encoding/json: in what it accepts, and in what it finds.
func FuzzParse(f *testing.F) {
	for _, tc := range outputCases {
		f.Add([]byte(tc.data))
	}
	for _, data := range malformed {
		f.Add([]byte(data))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var e Event
		valid := json.Valid(data)
		for _, format := range []Format{Ollama, LlamaCpp, OpenAI} {
			require.True(t, e.Parse(format, data) != nil || valid, "accepted invalid JSON")
		}
		count, depth := tokens(data)
		s := scanner{data: data}
		s.skip()
		s.peek()
		if depth <= maxDepth {
			require.Equal(t, valid, s.err == nil && s.at == len(data))
		}

		var doc any
		if e.Parse(OpenAI, data) != nil || json.Unmarshal(data, &doc) != nil {
			return
		}
		again, err := json.Marshal(doc)
		require.NoError(t, err)
		if n, _ := tokens(again); n != count {
			return // a repeated name has no agreed meaning
		}
		choices, _ := member(doc, "choices").([]any)
		var answers []string
		ids := 0
		for _, choice := range choices {
			list, _ := member(choice, "token_ids").([]any)
			ids += len(list)
			for _, path := range []string{"text", "delta content", "delta refusal", "message content", "message refusal"} {
				if text, _ := member(choice, strings.Fields(path)...).(string); text != "" {
					answers = append(answers, text)
				}
			}
		}
		assert.Equal(t, []int{len(choices), ids}, []int{e.Choices, e.TokenIDs})
		if assert.Equal(t, answers != nil, e.Answer != nil) && answers != nil {
			assert.Contains(t, answers, e.Answer.String())
		}
		output, ok := member(doc, "usage", "completion_tokens").(float64)
		if !ok {
			output = Absent
		}
		assert.Equal(t, int(output), e.Output)
	})
}

func BenchmarkParse(b *testing.B) {
	data := []byte(tokenEvent)
	b.Run("scanner", func(b *testing.B) {
		var e Event
		for b.Loop() {
			_ = e.Parse(OpenAI, data)
		}
	})
	b.Run("encoding-json", func(b *testing.B) {
		for b.Loop() {
			var e struct {
				Choices []struct{ Delta struct{ Content string } }
			}
			_ = json.Unmarshal(data, &e)
		}
	})
}
