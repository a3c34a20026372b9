package dialect

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/slobench/slobench/harness/internal/client/dialect/event"
	"github.com/slobench/slobench/harness/internal/client/dialect/prompt"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// anthropic is Anthropic's Messages route.
var anthropic = &route{
	path: "/messages", api: apis.Messages, format: event.Messages, framing: wire.SSE, takesMessages: true, unforced: true,
	limits: []string{maxTokens}, optional: []string{temperature, ignoreEOS, cacheSalt},
	appendPrompt: appendTurns, adapt: adaptToMessages, authorize: authorizeMessages,
}

// authorizeMessages adds Anthropic's headers. The bearer token stays, since vLLM reads no other.
func authorizeMessages(header http.Header, key string) {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
}

func appendTurns(m *manner, dst []byte, req workload.Request) []byte {
	return appendList(append(dst, `,"messages":`...), req.Messages, func(dst []byte, message workload.Message) []byte {
		switch {
		case message.Raw != nil && req.Native:
			return append(dst, message.Raw...)
		case message.Raw != nil:
			return append(dst, turn(message.Raw)...)
		}
		return m.appendMessage(dst, message, partsForm{
			text: "text", beforeImage: `{"type":"image","source":{"type":"base64","media_type":"` + prompt.ImageType + `","data":"`, afterImage: `"}}`,
		})
	})
}

// turn translates a chat message. A tool's result is part of a turn of the user's.
func turn(raw json.RawMessage) json.RawMessage {
	message, parts := readChat(raw)
	role, content := message.Role, blocks(parts)
	if role == "tool" {
		result := object{"type": encode("tool_result"), "tool_use_id": encode(message.ToolCallID), "content": list(content)}
		role, content = workload.User, []json.RawMessage{result.encode()}
	}
	for _, call := range message.ToolCalls {
		content = append(content, object{
			"type": encode("tool_use"), "id": encode(call.ID), "name": encode(call.Function.Name), "input": call.argumentsObject(),
		}.encode())
	}
	return object{"role": encode(role), "content": list(content)}.encode()
}

func blocks(parts []chatPart) []json.RawMessage {
	content := make([]json.RawMessage, len(parts))
	for i, part := range parts {
		content[i] = part.raw
		switch part.Type {
		case "text":
			content[i] = textBlock(part.Text)
		case "image_url":
			source := object{"type": encode("url"), "url": encode(part.Image.URL)}
			if mediaType, data, ok := part.inline(); ok {
				source = object{"type": encode("base64"), "media_type": encode(mediaType), "data": encode(data)}
			}
			content[i] = object{"type": encode("image"), "source": source.encode()}.encode()
		}
	}
	return content
}

func textBlock(text string) json.RawMessage {
	return object{"type": encode("text"), "text": encode(text)}.encode()
}

func adaptToMessages(fields object, req *workload.Request) {
	fields.move(maxTokens, maxCompletionTokens)
	if stop := fields.take("stop"); given(stop) {
		fields["stop_sequences"] = asList(stop)
	}
	translateTools(fields, func(f function) object {
		tool := object{"name": encode(f.Name), "description": encode(f.Description), "input_schema": f.schema()}
		if f.Strict {
			tool["strict"] = encode(true)
		}
		return tool
	})
	translateChoice(fields)
	if format := members(fields["response_format"]); format != nil {
		if schema := formatSchema(format); schema != nil {
			fields.nest("output_config", "format", object{"type": encode("json_schema"), "schema": schema}.encode())
		}
		delete(fields, "response_format")
	}
	fields.nest("output_config", "effort", fields.take("reasoning_effort"))
	hoistSystem(fields, req)
}

func translateChoice(fields object) {
	if f, ok := chatFunction(fields["tool_choice"]); ok {
		fields["tool_choice"] = object{"type": encode("tool"), "name": encode(f.Name)}.encode()
	}
	switch word := asText(fields["tool_choice"]); word {
	case "auto", "none":
		fields["tool_choice"] = object{"type": encode(word)}.encode()
	case "required":
		fields["tool_choice"] = object{"type": encode("any")}.encode()
	}
	if string(fields.take("parallel_tool_calls")) == "false" && choiceOf(fields).mode != noTool {
		single := object{"type": encode("auto"), "disable_parallel_tool_use": encode(true)}
		if choice := fields["tool_choice"]; choice != nil {
			fields["tool_choice"] = merged(single.encode(), choice)
		} else {
			fields["tool_choice"] = single.encode()
		}
	}
}

// hoistSystem moves system messages into the field that this route has for them.
func hoistSystem(fields object, req *workload.Request) {
	isSystem := func(message workload.Message) bool { return message.Role == recorded.System }
	if req.Native || !slices.ContainsFunc(req.Messages, isSystem) {
		return
	}
	system := elements(fields["system"])
	if text := asText(fields["system"]); text != "" {
		system = append(system, textBlock(text))
	}
	for _, message := range req.Messages {
		if isSystem(message) && message.Raw != nil {
			_, parts := readChat(message.Raw)
			system = append(system, blocks(parts)...)
		} else if isSystem(message) {
			system = append(system, textBlock(message.Text))
		}
	}
	fields["system"], req.Messages = list(system), slices.DeleteFunc(slices.Clone(req.Messages), isSystem)
}
