package dialect

import (
	"cmp"
	"encoding/json"
	"maps"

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
	logProbs:     object{"include": encode([]string{"message.output_text.logprobs"}), "top_logprobs": encode(topTokens)},
	appendPrompt: appendItems, adapt: adaptToResponses,
}

func appendItems(m *manner, dst []byte, req workload.Request) []byte {
	return appendList(append(dst, `,"input":`...), req.Messages, func(dst []byte, message workload.Message) []byte {
		switch {
		case message.Raw != nil && req.Native:
			return append(dst, message.Raw...)
		case message.Raw != nil:
			return appendAll(dst, responseItems(message.Raw))
		case message.Role == workload.Assistant: // llama.cpp wants its type
			return append(m.appendText(append(dst, `{"type":"message","role":"assistant","content":`...), message), '}')
		}
		return m.appendMessage(dst, message, partsForm{
			text: "input_text", beforeImage: `{"type":"input_image","detail":"auto","image_url":"` + imageURLStart, afterImage: `"}`,
		})
	})
}

// responseItems translates a chat message. Each tool call becomes an item of its own.
func responseItems(raw json.RawMessage) (items []json.RawMessage) {
	message, parts := readChat(raw)
	content := responseContent(message.Role, parts)
	if message.Role == "tool" {
		return append(items, object{"type": encode("function_call_output"), "call_id": encode(message.ToolCallID), "output": content}.encode())
	}
	if len(parts) > 0 || len(message.ToolCalls) == 0 {
		items = append(items, object{"type": encode("message"), "role": encode(message.Role), "content": content}.encode())
	}
	for _, call := range message.ToolCalls {
		items = append(items, object{
			"type": encode("function_call"), "call_id": encode(call.ID), "name": encode(call.Function.Name), "arguments": encode(call.arguments()),
		}.encode())
	}
	return items
}

func responseContent(role string, parts []chatPart) json.RawMessage {
	if text, ok := onlyText(parts); ok {
		return encode(text)
	}
	textType := "input_text"
	if role == workload.Assistant {
		textType = "output_text"
	}
	content := make([]json.RawMessage, len(parts))
	for i, part := range parts {
		content[i] = part.raw
		switch part.Type {
		case "text":
			content[i] = object{"type": encode(textType), "text": encode(part.Text)}.encode()
		case "image_url":
			content[i] = object{"type": encode("input_image"), "image_url": encode(part.Image.URL), "detail": encode(cmp.Or(part.Image.Detail, "auto"))}.encode()
		}
	}
	return list(content)
}

// onlyText returns content that a plain string can hold.
func onlyText(parts []chatPart) (string, bool) {
	if len(parts) == 0 {
		return "", true
	}
	return parts[0].Text, len(parts) == 1 && parts[0].Type == "text"
}

func adaptToResponses(fields object, _ *workload.Request) {
	fields.move("max_output_tokens", maxTokens, maxCompletionTokens)
	translateTools(fields, func(f function) object {
		// This route is strict unless it is told not to be, and the chat route is not.
		return object{"type": encode("function"), "name": encode(f.Name), "description": encode(f.Description), "parameters": f.schema(), "strict": encode(f.Strict)}
	})
	if f, ok := chatFunction(fields["tool_choice"]); ok {
		fields["tool_choice"] = object{"type": encode("function"), "name": encode(f.Name)}.encode()
	}
	if format := members(fields.take("response_format")); format != nil {
		maps.Copy(format, members(format.take("json_schema")))
		fields.nest("text", "format", format.encode())
	}
	fields.nest("reasoning", "effort", fields.take("reasoning_effort"))
}
