package dialect

import (
	"encoding/json"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/client/dialect/event"
	"github.com/slobench/slobench/harness/internal/client/dialect/prompt"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// anthropic is Anthropic's Messages route.
var anthropic = &route{
	path: "/messages", api: apis.Messages, format: event.Messages, framing: wire.SSE, takesMessages: true, unforced: true,
	limits: []string{maxTokens}, optional: []string{temperature, ignoreEOS, cacheSalt},
	listKey: "messages", appendItem: messagesParts.appendMessage, translate: turn, adapt: adaptToMessages, authorize: authorizeMessages,
}

// authorizeMessages adds Anthropic's headers. The bearer token stays, since vLLM reads no other.
func authorizeMessages(header http.Header, key string) {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
}

var messagesParts = partsForm{
	text: "text", beforeImage: `{"type":"image","source":{"type":"base64","media_type":"` + prompt.ImageType + `","data":"`, afterImage: `"}}`,
}

// turn translates a chat message. A tool's result is part of a turn of the user's.
func turn(message gjson.Result) json.RawMessage {
	role, content := message.Get("role").Str, blocks(message)
	if role == "tool" {
		result := object{"type": encode("tool_result"), "tool_use_id": encode(message.Get("tool_call_id").Str), "content": list(content)}
		role, content = workload.User, []json.RawMessage{result.encode()}
	}
	for _, call := range chatCalls(message) {
		content = append(content, object{"type": encode("tool_use"), "id": call.id, "name": call.name, "input": call.arguments}.encode())
	}
	return object{"role": encode(role), "content": list(content)}.encode()
}

func blocks(message gjson.Result) []json.RawMessage {
	return translateParts(partsOf(message.Get("content")), "text", func(url, _ string) object {
		source := object{"type": encode("url"), "url": encode(url)}
		if mediaType, data, ok := inlineImage(url); ok {
			source = object{"type": encode("base64"), "media_type": encode(mediaType), "data": encode(data)}
		}
		return object{"type": encode("image"), "source": source.encode()}
	})
}

func adaptToMessages(fields object, req *workload.Request) {
	fields.move(maxTokens, maxCompletionTokens)
	fields.set("stop_sequences", asList(fields.take("stop")))
	translateTools(fields, "input_schema", func(tool object, strict bool) {
		if strict {
			tool["strict"] = encode(true)
		}
	})
	translateChoice(fields)
	if format := fields.get("response_format"); format.IsObject() {
		if schema := formatSchema(format); schema != nil {
			fields.set("output_config.format", object{"type": encode("json_schema"), "schema": schema}.encode())
		}
		delete(fields, "response_format")
	}
	fields.set("output_config.effort", fields.take("reasoning_effort"))
	hoistSystem(fields, req)
}

func translateChoice(fields object) {
	if f := fields.get("tool_choice.function"); f.IsObject() {
		fields["tool_choice"] = object{"type": encode("tool"), "name": encode(f.Get("name").Str)}.encode()
	}
	switch word := fields.get("tool_choice").Str; word {
	case "auto", "none":
		fields["tool_choice"] = object{"type": encode(word)}.encode()
	case "required":
		fields["tool_choice"] = object{"type": encode("any")}.encode()
	}
	if string(fields.take("parallel_tool_calls")) == "false" && !choiceOf(fields).none {
		single := object{"type": encode("auto"), "disable_parallel_tool_use": encode(true)}.encode()
		fields["tool_choice"] = merged(single, firstGiven(single, fields.get("tool_choice")))
	}
}

// hoistSystem moves system messages into the field that this route has for them.
func hoistSystem(fields object, req *workload.Request) {
	isSystem := func(message workload.Message) bool { return message.Role == recorded.System }
	if req.Native || !slices.ContainsFunc(req.Messages, isSystem) {
		return
	}
	system := plain.Each(partsOf(fields.get("system")), rawOf)
	for _, message := range req.Messages {
		if isSystem(message) && message.Raw != nil {
			system = append(system, blocks(gjson.ParseBytes(message.Raw))...)
		} else if isSystem(message) {
			system = append(system, textPart("text", message.Text))
		}
	}
	fields["system"], req.Messages = list(system), slices.DeleteFunc(slices.Clone(req.Messages), isSystem)
}
