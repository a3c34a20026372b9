package recorded

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/traffic/apis"
)

// The values of [Message.Role].
const (
	System    = "system"
	User      = "user"
	Assistant = "assistant"
	Tool      = "tool"
)

// roles maps the names that datasets use to the values of [Message.Role].
var roles = map[string]string{
	"system": System, "developer": System, "human": User, "user": User, "tool": Tool, "function": Tool,
	"gpt": Assistant, "assistant": Assistant, "chatgpt": Assistant, "bing": Assistant, "bard": Assistant, "model": Assistant,
}

// A Message is one turn.
type Message struct {
	Role, Text string
	// Raw is the whole message where Role and Text cannot say it all. Text is then only the text in its content, and may be blank.
	Raw json.RawMessage
}

// contentKey opens every [Message.Raw] that has content.
const contentKey = "content"

// Opened returns m with a line before its text, for the route api. It returns false if m has no content that could take one.
func (m Message) Opened(line, api string) (Message, bool) {
	m.Text = line + "\n" + m.Text
	if m.Raw == nil {
		return m, true
	}
	head := []byte(`{"` + contentKey + `":`)
	content, _ := bytes.CutPrefix(m.Raw, head)
	opening, kind := []byte(quoted(line+"\n").Raw), "text"
	if api == apis.Responses {
		kind = "input_text"
	}
	switch {
	case content[0] == '"':
		m.Raw = slices.Concat(head, opening[:len(opening)-1], content[1:])
	case bytes.HasPrefix(content, []byte("[{")):
		m.Raw = slices.Concat(head, []byte(`[{"type":"`+kind+`","text":`), opening, []byte("},"), content[1:])
	default:
		return m, false
	}
	return m, true
}

// readMessages reads a list of messages, which have OpenAI's keys or ShareGPT's: datasets mix them.
func (p *entryParser) readMessages(key string, list gjson.Result) error {
	all, onlyObjects := objectsOf(list)
	if empty(list) {
		return noPrompt
	} else if !list.IsArray() {
		return typeError{key, "a list", list}
	} else if !onlyObjects {
		return typeError{key, "a list of objects", list}
	}
	first, asWritten := len(p.Messages), p.whole || p.Fields != nil
	var needsRaw []bool
	for _, keys := range all {
		if !p.whole && p.API == "" {
			if err := p.tidy(key, keys); err != nil {
				return err
			}
		}
		role := keys["role"].Str
		text, onlyText := contentText(keys[contentKey])
		m := Message{Role: roles[role], Text: strings.Clone(text)}
		_, hasContent := keys[contentKey]
		hasMore := len(keys) > 2 || len(keys) == 2 && !hasContent
		rich := p.API != "" || hasMore || given(keys[contentKey]) && !onlyText || m.Role == Tool || m.Role == ""
		if strings.TrimSpace(text) == "" && !rich && !p.whole {
			return blankText
		}
		p.Tools = p.Tools || m.Role == Tool || keys.has("tool_calls") || keys.has("function_call")
		p.Messages, asWritten = append(p.Messages, m), asWritten || rich
		needsRaw = append(needsRaw, rich || role != m.Role || text == "" || !isText(keys[contentKey]))
	}
	// An entry of nothing but text is sent as text, which every route can carry: its parts are joined, and a developer is the system.
	for i, keys := range all {
		if asWritten && needsRaw[i] {
			p.Messages[first+i].Raw = keys.encode(contentKey)
		}
	}
	return nil
}

// tidy gives a message OpenAI's names for its keys and its role, and takes out the dataset's bookkeeping.
func (p *entryParser) tidy(list string, keys members) error {
	keys.fold()
	role, content := keys.take("role"), keys.take(contentKey)
	from, value := keys.take("from"), keys.take("value")
	if !empty(from) {
		role = from
	}
	if !content.Exists() {
		content = value
	}
	name := strings.ToLower(strings.TrimSpace(role.Str))
	switch {
	case roles[name] == "":
		return otherRole
	case name != "developer" && name != "function":
		name = roles[name]
	}
	for key, value := range keys {
		switch {
		case empty(value):
		case slices.Contains(messageFields, key):
			continue
		case slices.Contains(mediaKeys, key):
			return mediaOutside
		default:
			p.leftOut = append(p.leftOut, list+"."+key)
		}
		delete(keys, key)
	}
	keys["role"] = gjson.Parse(`"` + name + `"`)
	if content.Exists() {
		keys[contentKey] = content
	}
	return nil
}

// contentText returns the text of a string or of a list of parts, and whether they hold nothing else.
func contentText(content gjson.Result) (text string, onlyText bool) {
	if isText(content) {
		return content.Str, true
	}
	parts, onlyText := objectsOf(content)
	var texts []string
	for _, part := range parts {
		if isText(part["text"]) {
			texts = append(texts, part["text"].Str)
		}
		for key, value := range part {
			onlyText = onlyText && (key == "text" || key == "type" || !given(value))
		}
	}
	return strings.Join(texts, "\n"), onlyText && len(texts) == len(parts)
}
