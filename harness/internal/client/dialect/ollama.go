package dialect

import (
	"encoding/json"
	"strings"

	"github.com/slobench/slobench/harness/internal/client/dialect/event"
	"github.com/slobench/slobench/harness/internal/client/dialect/prompt"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// Ollama's own routes.
var (
	ollamaGenerate = &route{
		path: "/api/generate", api: apis.Ollama, owner: KindOllama, format: event.Ollama, framing: wire.NDJSON,
		limits: []string{"num_predict"}, nest: "options", fixed: object{"truncate": encode(false), "shift": encode(false), "raw": encode(true)},
		logProbs: flaggedLogProbs, appendPrompt: appendPlain, adapt: adaptToOllama,
	}
	ollamaChat = &route{
		path: "/api/chat", api: apis.Ollama, owner: KindOllama, format: event.Ollama, framing: wire.NDJSON, takesMessages: true,
		limits: []string{"num_predict"}, nest: "options", fixed: object{"truncate": encode(false), "shift": encode(false)},
		logProbs: flaggedLogProbs, appendPrompt: appendOllamaChat, adapt: adaptToOllama,
	}
)

func appendOllamaChat(m *manner, dst []byte, req workload.Request) []byte {
	return appendList(append(dst, `,"messages":`...), req.Messages, func(dst []byte, message workload.Message) []byte {
		if message.Raw != nil {
			return append(dst, ollamaMessage(message.Raw)...)
		}
		dst = m.appendText(append(append(append(dst, `{"role":`...), encode(message.Role)...), `,"content":`...), message)
		if len(message.Images) > 0 {
			dst = appendList(append(dst, `,"images":`...), message.Images, func(dst []byte, image workload.Image) []byte {
				return append(prompt.AppendImage(append(dst, '"'), image), '"')
			})
		}
		return append(dst, '}')
	})
}

// ollamaMessage translates a chat message. One that Ollama has no form for is sent as it is, for the server to refuse.
func ollamaMessage(raw json.RawMessage) json.RawMessage {
	message, parts := readChat(raw)
	var texts, images []string
	for _, part := range parts {
		if _, data, ok := part.inline(); ok {
			images = append(images, data)
		} else if texts = append(texts, part.Text); part.Type != "text" {
			return raw
		}
	}
	translated := members(raw)
	translated["content"] = encode(strings.Join(texts, "\n"))
	if images != nil {
		translated["images"] = encode(images)
	}
	var calls []json.RawMessage
	for _, call := range message.ToolCalls {
		function := object{"name": encode(call.Function.Name), "arguments": call.argumentsObject()}
		calls = append(calls, object{"id": encode(call.ID), "function": function.encode()}.encode())
	}
	if calls != nil {
		translated["tool_calls"] = list(calls)
	}
	return translated.encode()
}

// adaptToOllama moves what Ollama would ignore where OpenAI's routes have it.
func adaptToOllama(fields object, _ *workload.Request) {
	for _, name := range []string{temperature, seed, "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty"} {
		fields.nest("options", name, fields.take(name))
	}
	if stop := fields.take("stop"); given(stop) {
		fields.nest("options", "stop", asList(stop))
	}
	if schema := formatSchema(members(fields.take("response_format"))); schema != nil {
		fields["format"] = schema
	}
}
