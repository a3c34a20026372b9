package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"hash/crc32"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// tokenize gives each word an id. There are so many ids that different
// prompts do not meet in the prefix cache by accident.
func tokenize(text string) []uint32 {
	ids := []uint32{}
	for word := range bytes.FieldsSeq([]byte(text)) {
		ids = append(ids, crc32.ChecksumIEEE(word)&math.MaxInt32)
	}
	return ids
}

// A prompt is token ids, given as such or as text.
type prompt []uint32

var errPrompt = errors.New("a prompt must be one text or one list of token ids")

func (p *prompt) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		var text string
		err := json.Unmarshal(data, &text)
		*p = tokenize(text)
		return err
	}
	if string(data) == "null" {
		*p = nil
		return nil
	}
	// The JSON is known to be valid, and reflection would take a tenth of a request's time.
	list, isList := bytes.CutPrefix(data, []byte("["))
	if !isList {
		return errPrompt
	}
	*p = make(prompt, 0, bytes.Count(list, []byte(","))+1)
	list = bytes.TrimSpace(list[:len(list)-1])
	if len(list) == 0 {
		return nil
	}
	for number := range bytes.SplitSeq(list, []byte(",")) {
		id, err := strconv.ParseUint(string(bytes.TrimSpace(number)), 10, 32)
		if err != nil {
			return errPrompt
		}
		*p = append(*p, uint32(id))
	}
	return nil
}

const (
	// The tokens of the chat template.
	turnStart = 1
	turnEnd   = 2

	imageTokens = 256
	assistant   = "assistant"
)

// A message is one of a chat, in the form of any route.
type message struct {
	Role      string     `json:"role"`
	Content   content    `json:"content"`
	ToolCalls []toolCall `json:"tool_calls"`

	// On /v1/responses, a tool call and its result are items of their own.
	Type      string  `json:"type"`
	Name      string  `json:"name"`
	Arguments string  `json:"arguments"`
	Output    content `json:"output"`
}

// content is given as text or as a list of parts.
type content []part

type part struct {
	Type     string `json:"type"` // empty for content that was given as text
	Text     string `json:"text"`
	ImageURL *image `json:"image_url"`

	// On /v1/messages, these are of an image, a tool call and a tool's result.
	Source  *image          `json:"source"`
	Name    string          `json:"name"`
	Input   json.RawMessage `json:"input"`
	Content content         `json:"content"`
}

func (c *content) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		*c = content{{}}
		return json.Unmarshal(data, &(*c)[0].Text)
	}
	if json.Unmarshal(data, (*[]part)(c)) != nil {
		return errors.New("a message's content must be text or a list of parts")
	}
	return nil
}

// An image is known only by a checksum of its data or its URL. Nothing is decoded or fetched.
type image uint32

func (i *image) UnmarshalJSON(data []byte) error {
	*i = image(crc32.ChecksumIEEE(data))
	return nil
}

func (c content) appendTo(p prompt) prompt {
	for _, part := range c {
		p = append(p, tokenize(part.Text)...)
		p = part.Content.appendTo(appendCall(p, part.Name, string(part.Input)))
		if image := cmp.Or(part.ImageURL, part.Source); image != nil {
			p = append(p, slices.Repeat(prompt{uint32(*image) & math.MaxInt32}, imageTokens)...)
		}
	}
	return p
}

// refuseParts refuses a part whose type is not among those of its route.
func refuseParts(messages []message, types ...string) *apiError {
	for _, m := range messages {
		for _, part := range m.Content {
			if part.Type != "" && !slices.Contains(types, part.Type) {
				return badRequest("A content part has the type %.200q; want one of %v.", part.Type, types)
			}
		}
	}
	return nil
}

// appendCall adds a tool's name, and the words of its arguments or its schema, which are JSON.
func appendCall(p prompt, name, value string) prompt {
	if name == "" {
		return p
	}
	words := strings.FieldsFunc(value, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return append(p, tokenize(name+" "+strings.Join(words, " "))...)
}

// applyTemplate returns the prompt for a chat, which is empty if the chat is.
func applyTemplate(tools []tool, messages []message) prompt {
	if len(messages) == 0 {
		return nil
	}
	var p prompt
	open := func(role string) { p = append(append(p, turnStart), tokenize(role)...) }
	if len(tools) > 0 {
		open("tools")
		for _, t := range tools {
			p = appendCall(p, t.function().Name, t.function().Description+" "+string(t.parameters()))
		}
		p = append(p, turnEnd)
	}
	for _, m := range messages {
		open(cmp.Or(m.Role, m.Type))
		p = m.Output.appendTo(m.Content.appendTo(p))
		if m.Arguments != "" {
			p = appendCall(p, m.Name, m.Arguments)
		}
		for _, call := range m.ToolCalls {
			p = appendCall(p, call.Function.Name, call.Function.Arguments)
		}
		p = append(p, turnEnd)
	}
	open(assistant)
	return p
}

// withSystem puts a system prompt that was given apart before the messages.
func withSystem(system content, messages []message) []message {
	if len(system) == 0 || len(messages) == 0 {
		return messages
	}
	return slices.Concat([]message{{Role: "system", Content: system}}, messages)
}
