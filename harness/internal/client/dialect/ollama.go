package dialect

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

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
		limits: []string{"num_predict"}, nest: "options", logProbs: flaggedLogProbs, adapt: adaptToOllama,
		fixed: object{"truncate": encode(false), "shift": encode(false), "raw": encode(true)},
	}
	ollamaChat = &route{
		path: "/api/chat", api: apis.Ollama, owner: KindOllama, format: event.Ollama, framing: wire.NDJSON, takesMessages: true,
		limits: []string{"num_predict"}, nest: "options", fixed: object{"truncate": encode(false), "shift": encode(false)},
		logProbs: flaggedLogProbs, listKey: "messages", appendItem: appendOllamaChat, translate: ollamaMessage, adapt: adaptToOllama,
	}
)

func appendOllamaChat(m *requestMode, dst []byte, message workload.Message) []byte {
	dst = m.appendText(append(append(append(dst, `{"role":`...), encode(message.Role)...), `,"content":`...), message)
	if len(message.Images) > 0 {
		dst = appendList(append(dst, `,"images":`...), message.Images, func(dst []byte, image workload.Image) []byte {
			return append(prompt.AppendImage(append(dst, '"'), image), '"')
		})
	}
	return append(dst, '}')
}

// ollamaMessage translates a chat message. One that Ollama has no form for is sent as it is, for the server to refuse.
func ollamaMessage(message gjson.Result) json.RawMessage {
	var texts, images []string
	for _, part := range partsOf(message.Get("content")) {
		if _, data, ok := inlineImage(part.Get("image_url.url").Str); ok {
			images = append(images, data)
		} else if isText(part) {
			texts = append(texts, part.Get("text").Str)
		} else {
			return rawOf(message)
		}
	}
	translated := members(rawOf(message))
	translated["content"] = encode(strings.Join(texts, "\n"))
	if images != nil {
		translated["images"] = encode(images)
	}
	if calls := chatCalls(message); calls != nil {
		translated["tool_calls"] = appendList(nil, calls, func(dst []byte, call chatCall) []byte {
			function := object{"name": call.name, "arguments": call.arguments}
			return append(dst, object{"id": call.id, "function": function.encode()}.encode()...)
		})
	}
	return translated.encode()
}

// adaptToOllama moves what Ollama would ignore where OpenAI's routes have it.
func adaptToOllama(fields object, _ *workload.Request) {
	for _, name := range []string{temperature, seed, "top_p", "top_k", "min_p", "presence_penalty", "frequency_penalty"} {
		fields.set("options."+name, fields.take(name))
	}
	fields.set("options.stop", asList(fields.take("stop")))
	fields.set("format", formatSchema(gjson.ParseBytes(fields.take("response_format"))))
}
