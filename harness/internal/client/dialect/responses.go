package dialect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/client/dialect/event"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// responses is OpenAI's Responses route.
var responses = &route{
	path: "/responses", api: apis.Responses, format: event.Responses, framing: wire.SSE,
	takesMessages: true, unforced: true, leastLimit: 16,
	limits: []string{"max_output_tokens"}, optional: []string{temperature, ignoreEOS, cacheSalt, cachePrompt, store},
	logProbs: object{"include": encode([]string{"message.output_text.logprobs"}), "top_logprobs": encode(topTokens)},
	listKey:  "input", appendItem: appendResponseItem, translate: responseItems, adapt: adaptToResponses,
}

func appendResponseItem(m *requestMode, dst []byte, message workload.Message) []byte {
	if message.Role == workload.Assistant { // llama.cpp wants its type
		return append(m.appendText(append(dst, `{"type":"message","role":"assistant","content":`...), message), '}')
	}
	const image = `{"type":"input_image","detail":"auto","image_url":"` + imageURLStart
	return partsForm{text: "input_text", beforeImage: image, afterImage: `"}`}.appendMessage(m, dst, message)
}

// responseItems translates a chat message. Each tool call becomes an item of its own, after a comma.
func responseItems(message gjson.Result) json.RawMessage {
	role, parts, calls := message.Get("role").Str, partsOf(message.Get("content")), chatCalls(message)
	content := responseContent(role, parts)
	if role == "tool" {
		id := encode(message.Get("tool_call_id").Str)
		return object{"type": encode("function_call_output"), "call_id": id, "output": content}.encode()
	}
	var items [][]byte
	if len(parts) > 0 || len(calls) == 0 {
		items = append(items, object{"type": encode("message"), "role": encode(role), "content": content}.encode())
	}
	for _, call := range calls {
		item := object{"type": encode("function_call"), "call_id": call.id, "name": call.name, "arguments": call.text}
		items = append(items, item.encode())
	}
	return bytes.Join(items, []byte(","))
}

// responseContent returns a plain string where that can hold the parts.
func responseContent(role string, parts []gjson.Result) json.RawMessage {
	textType := "input_text"
	switch {
	case len(parts) == 0:
		return encode("")
	case len(parts) == 1 && isText(parts[0]):
		return encode(parts[0].Get("text").Str)
	case role == workload.Assistant:
		textType = "output_text"
	}
	return list(translateParts(parts, textType, func(url, detail string) object {
		return object{"type": encode("input_image"), "image_url": encode(url), "detail": encode(cmp.Or(detail, "auto"))}
	}))
}

func adaptToResponses(fields object, _ *workload.Request) {
	fields.move("max_output_tokens", maxTokens, maxCompletionTokens)
	translateTools(fields, "parameters", func(tool object, strict bool) {
		tool["type"], tool["strict"] = encode("function"), encode(strict) // unlike the chat route, this one is strict unless told not to be
	})
	if f := fields.get("tool_choice.function"); f.IsObject() {
		fields["tool_choice"] = object{"type": encode("function"), "name": encode(f.Get("name").Str)}.encode()
	}
	if format := members(fields.take("response_format")); format != nil {
		maps.Copy(format, members(format.take("json_schema")))
		fields.set("text.format", format.encode())
	}
	fields.set("reasoning.effort", fields.take("reasoning_effort"))
}
