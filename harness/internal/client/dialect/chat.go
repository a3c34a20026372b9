package dialect

import (
	"encoding/json"
	"strings"

	"github.com/slobench/slobench/harness/internal/client/dialect/prompt"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// OpenAI's chat route. Datasets are written in its form, so the other routes translate from the types here.

func appendChat(m *manner, dst []byte, req workload.Request) []byte {
	return appendList(append(dst, `,"messages":`...), req.Messages, func(dst []byte, message workload.Message) []byte {
		if message.Raw != nil {
			return append(dst, message.Raw...)
		}
		return m.appendMessage(dst, message, partsForm{
			text: "text", beforeImage: `{"type":"image_url","image_url":{"url":"` + imageURLStart, afterImage: `"}}`,
		})
	})
}

const imageURLStart = "data:" + prompt.ImageType + ";base64,"

// partsForm is how a route writes content that has both text and images.
type partsForm struct{ text, beforeImage, afterImage string }

// appendMessage appends a message that is not raw. Its content is a string unless it has images.
func (m *manner) appendMessage(dst []byte, message workload.Message, form partsForm) []byte {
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

type chatMessage struct {
	Role       string          `json:"role"`
	Content    json.RawMessage `json:"content"`
	ToolCalls  []chatCall      `json:"tool_calls"`
	ToolCallID string          `json:"tool_call_id"`
	Name       string          `json:"name"`
}

type chatCall struct {
	ID       string `json:"id"`
	Function struct {
		Name      string          `json:"name"`
		Arguments json.RawMessage `json:"arguments"`
	} `json:"function"`
}

// arguments returns the text of the call's JSON, which datasets give either in a string or bare.
func (c chatCall) arguments() string {
	text := string(c.Function.Arguments)
	_ = json.Unmarshal(c.Function.Arguments, &text) // a bare one stays as it is
	return text
}

// argumentsObject is for the routes that take them bare. What is no JSON stays a string, for the server to refuse.
func (c chatCall) argumentsObject() json.RawMessage {
	switch text := c.arguments(); {
	case text == "" || text == "null":
		return json.RawMessage("{}")
	case json.Valid([]byte(text)):
		return json.RawMessage(text)
	}
	return c.Function.Arguments
}

type chatPart struct {
	Type  string `json:"type"`
	Text  string `json:"text"`
	Image struct {
		URL    string `json:"url"`
		Detail string `json:"detail"`
	} `json:"image_url"`

	raw json.RawMessage // a part of a type that has no translation is sent as it is
}

// inline returns the media type and the base64 of an image that its URL holds.
func (p chatPart) inline() (mediaType, data string, ok bool) {
	rest, isData := strings.CutPrefix(p.Image.URL, "data:")
	mediaType, data, ok = strings.Cut(rest, ";base64,")
	return mediaType, data, ok && isData
}

// readChat decodes a raw message. Its content becomes parts, however it was written.
func readChat(raw json.RawMessage) (message chatMessage, parts []chatPart) {
	_ = json.Unmarshal(raw, &message) // the dataset's reader has checked it
	var text string
	if json.Unmarshal(message.Content, &text) == nil && text != "" {
		return message, []chatPart{{Type: "text", Text: text}}
	}
	for _, item := range elements(message.Content) {
		part := chatPart{raw: item}
		if json.Unmarshal(item, &part) != nil {
			part.Type = ""
		}
		parts = append(parts, part)
	}
	return message, parts
}

// A function is a tool's definition. The routes differ in where it stands and in what they call its schema.
type function struct {
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	InputSchema json.RawMessage `json:"input_schema"`
	Strict      bool            `json:"strict"`
}

// chatFunction returns the function that a tool, or a choice of tool, holds in the chat route's form.
func chatFunction(tool json.RawMessage) (f function, ok bool) {
	inner := members(tool)["function"]
	return f, inner != nil && json.Unmarshal(inner, &f) == nil
}

// translateTools rewrites the tools that are in the chat route's form.
func translateTools(fields object, translate func(function) object) {
	tools := elements(fields["tools"])
	for i, tool := range tools {
		if f, ok := chatFunction(tool); ok {
			tools[i] = translate(f).encode()
		}
	}
	if len(tools) > 0 {
		fields["tools"] = list(tools)
	}
}

// noParameters is the schema of a function that gives none, for the routes that insist on one.
var noParameters = json.RawMessage(`{"type":"object","properties":{}}`)

func (f function) schema() json.RawMessage {
	for _, schema := range []json.RawMessage{f.Parameters, f.InputSchema} {
		if given(schema) {
			return schema
		}
	}
	return noParameters
}
