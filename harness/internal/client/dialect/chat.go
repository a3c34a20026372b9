package dialect

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/client/dialect/prompt"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// OpenAI's chat route. Datasets are written in its form, so the other routes translate from it.

var chatParts = partsForm{text: "text", beforeImage: `{"type":"image_url","image_url":{"url":"` + imageURLStart, afterImage: `"}}`}

const imageURLStart = "data:" + prompt.ImageType + ";base64,"

// partsForm is how a route writes content that has both text and images.
type partsForm struct{ text, beforeImage, afterImage string }

// appendMessage appends a message that is not raw. Its content is a string unless it has images.
func (form partsForm) appendMessage(m *requestMode, dst []byte, message workload.Message) []byte {
	dst = append(append(append(dst, `{"role":`...), encode(message.Role)...), `,"content":`...)
	if len(message.Images) == 0 {
		return append(m.appendText(dst, message), '}')
	}
	dst = append(m.appendText(append(dst, `[{"type":"`+form.text+`","text":`...), message), '}')
	for _, image := range message.Images {
		dst = append(prompt.AppendImage(append(dst, ","+form.beforeImage...), image), form.afterImage...)
	}
	return append(dst, "]}"...)
}

// partsOf returns content as parts, however it was written.
func partsOf(content gjson.Result) []gjson.Result {
	switch {
	case content.Str != "":
		return []gjson.Result{gjson.ParseBytes(textPart("text", content.Str))}
	case content.IsArray():
		return content.Array()
	}
	return nil
}

func textPart(kind, text string) json.RawMessage {
	return object{"type": encode(kind), "text": encode(text)}.encode()
}

func isText(part gjson.Result) bool { return part.Get("type").Str == "text" }

// translateParts gives texts a route's type, and images its form. A part of any other type is sent as it is.
func translateParts(parts []gjson.Result, textType string, image func(url, detail string) object) (content []json.RawMessage) {
	for _, part := range parts {
		switch picture := part.Get("image_url"); {
		case isText(part):
			content = append(content, textPart(textType, part.Get("text").Str))
		case part.Get("type").Str == "image_url" && picture.IsObject():
			content = append(content, image(picture.Get("url").Str, picture.Get("detail").Str).encode())
		default:
			content = append(content, rawOf(part))
		}
	}
	return content
}

// inlineImage returns the media type and the base64 of an image that its URL holds.
func inlineImage(url string) (mediaType, data string, ok bool) {
	rest, isData := strings.CutPrefix(url, "data:")
	mediaType, data, ok = strings.Cut(rest, ";base64,")
	return mediaType, data, ok && isData
}

// A chatCall is a tool call of a chat message. Each of its fields is JSON.
type chatCall struct {
	id, name  json.RawMessage
	text      json.RawMessage // the arguments in a string
	arguments json.RawMessage // the same, bare. What is no JSON stays a string, for the server to refuse.
}

// chatCalls returns the tool calls of a message. Datasets give their arguments either in a string or bare.
func chatCalls(message gjson.Result) (calls []chatCall) {
	for _, call := range message.Get("tool_calls").Array() {
		arguments := call.Get("function.arguments")
		text, bare := arguments.Raw, rawOf(arguments)
		if arguments.Type == gjson.String {
			text = arguments.Str
		}
		if text == "" || text == "null" {
			bare = json.RawMessage("{}")
		} else if json.Valid([]byte(text)) {
			bare = json.RawMessage(text)
		}
		calls = append(calls, chatCall{encode(call.Get("id").Str), encode(call.Get("function.name").Str), encode(text), bare})
	}
	return calls
}

// translateTools rewrites the tools that are in the chat route's form. Finish adds what is a route's own.
func translateTools(fields object, schemaKey string, finish func(tool object, strict bool)) {
	if !fields.get("tools").IsArray() {
		return
	}
	fields["tools"] = appendList(nil, fields.get("tools").Array(), func(dst []byte, tool gjson.Result) []byte {
		f := tool.Get("function")
		if !f.IsObject() {
			return append(dst, tool.Raw...)
		}
		translated := object{"name": encode(f.Get("name").Str), "description": encode(f.Get("description").Str), schemaKey: schemaOf(f)}
		finish(translated, f.Get("strict").Type == gjson.True)
		return append(dst, translated.encode()...)
	})
}

// schemaOf returns the schema of a function under any route's name for it. Some routes insist on one.
func schemaOf(function gjson.Result) json.RawMessage {
	return firstGiven([]byte(`{"type":"object","properties":{}}`), function.Get("parameters"), function.Get("input_schema"))
}
