package recorded

import (
	"encoding/json"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/text/textfile"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
)

// An entryParser makes one entry.
type entryParser struct {
	Entry
	whole    bool // the keys are the body of a batch line, so none is bookkeeping
	shareGPT bool
	leftOut  []string
}

// parse takes the keys apart. Its error is an [unusable] for an entry that is well formed.
func (p *entryParser) parse(keys members) (err error) {
	keys.fold()
	if keys.has("url") && keys["body"].IsObject() {
		keys, err = p.openBatchLine(keys)
	} else {
		p.API = routeByKeys(keys)
	}
	if err != nil {
		return err
	}
	if err := p.readLimit(keys); err != nil {
		return err
	}
	// The fields come before the messages, whose form depends on whether there are any.
	prompt := members{}
	for _, key := range p.promptKeys(keys) {
		prompt[key] = keys.take(key)
	}
	if err := p.readFields(keys); err != nil {
		return err
	}
	switch p.API {
	case apis.Embeddings:
		return p.readInputs(prompt["input"])
	case apis.Rerank:
		if strings.TrimSpace(prompt["query"].Str) == "" {
			return notText
		}
		p.set("query", prompt["query"])
		return p.readInputs(prompt["documents"])
	case apis.Responses:
		if isText(prompt["input"]) {
			return p.readInputs(prompt["input"])
		}
		return p.readMessages("input", prompt["input"])
	}
	return p.readChat(prompt)
}

// openBatchLine returns the body of a line of an OpenAI batch file, and notes its route.
func (p *entryParser) openBatchLine(line members) (members, error) {
	url, _, _ := strings.Cut(strings.TrimRight(line.take("url").Str, "/"), "?")
	switch route := path.Base(url); {
	case strings.HasSuffix(url, "chat/completions"):
	case route == "reranking":
		p.API = apis.Rerank
	case slices.Contains([]string{apis.Completions, apis.Responses, apis.Messages, apis.Embeddings, apis.Rerank}, route):
		p.API = strings.Clone(route)
	default:
		return nil, otherRoute
	}
	line.take("method")
	body := membersOf(line.take("body"))
	p.whole, p.leftOut = true, slices.Collect(maps.Keys(line))
	return body, nil
}

// routeByKeys returns the route that an entry outside a batch file is written for.
func routeByKeys(keys members) string {
	input := keys["input"]
	_, listsObjects := objectsOf(input)
	switch {
	case keys.has("conversations") || keys.has("messages") || keys.has("prompt"):
	case keys.has("query") && keys.has("documents"):
		return apis.Rerank
	case empty(input) || keys.has("instruction") || keys.has("output"): // a task for training, as in Alpaca, and no request
	case listsObjects || slices.ContainsFunc(limitKeys, keys.has) || slices.ContainsFunc(generatingKeys, keys.has):
		return apis.Responses
	default:
		return apis.Embeddings
	}
	return ""
}

// promptKeys names the keys that hold the prompt.
func (p *entryParser) promptKeys(keys members) []string {
	switch p.API {
	case apis.Embeddings, apis.Responses:
		return []string{"input"}
	case apis.Rerank:
		return []string{"query", "documents"}
	case apis.Messages:
		return []string{"messages"}
	}
	key := "prompt"
	if keys.has("conversations") || keys["conversations"].Exists() && !keys.has("messages") && !keys.has(key) {
		key, p.shareGPT = "conversations", true
	} else if keys.has("messages") {
		key = "messages"
	}
	if isText(keys["system"]) && !p.whole {
		return []string{key, "system"}
	}
	return []string{key}
}

// readInputs reads a text or a list of them. A document may also be an object that holds only its text.
func (p *entryParser) readInputs(value gjson.Result) error {
	if empty(value) {
		return noPrompt
	}
	for _, input := range value.Array() {
		if document := membersOf(input); len(document) == 1 {
			input = document["text"]
		}
		if !isText(input) {
			return notText
		} else if strings.TrimSpace(input.Str) == "" {
			return blankText
		}
		p.Messages = append(p.Messages, Message{Role: User, Text: strings.Clone(input.Str)})
	}
	return nil
}

// readChat reads a conversation, messages or a prompt, and decides whether they are one request or a transcript.
func (p *entryParser) readChat(keys members) (err error) {
	if system := keys["system"].Str; strings.TrimSpace(system) != "" {
		p.Messages = []Message{{Role: System, Text: strings.Clone(system)}}
	}
	switch prompt := keys["prompt"]; {
	case p.shareGPT:
		err = p.readMessages("conversations", keys["conversations"])
	case keys["messages"].Exists():
		err = p.readMessages("messages", keys["messages"])
	case !given(prompt):
		err = noPrompt
	case empty(prompt):
		err = blankText
	case !isText(prompt) && !p.whole:
		err = typeError{"prompt", "text", prompt}
	default:
		before := len(p.Messages)
		err = p.readInputs(prompt)
		if err == nil && len(p.Messages) > before+1 {
			err = notText
		}
	}
	if err != nil || p.whole || string(p.Fields["continue_final_message"]) == "true" {
		return err
	}
	// Messages that end with a reply are a transcript, as in fine-tuning data.
	last := p.Messages[len(p.Messages)-1].Role
	turns := p.Messages
	for len(turns) > 0 && turns[0].Role == System {
		turns = turns[1:]
	}
	p.Recorded = last == Assistant || !p.Tools && (p.shareGPT || last != User)
	if len(turns) == 0 || p.Tools && turns[0].Role != User || !p.Tools && p.Recorded && !alternate(turns) {
		return outOfTurn
	}
	return nil
}

func alternate(messages []Message) bool {
	for i, m := range messages {
		if m.Role != [...]string{User, Assistant}[i%2] {
			return false
		}
	}
	return true
}

func (p *entryParser) readLimit(keys members) error {
	for _, key := range limitKeys {
		value := keys.take(key)
		if !given(value) {
			continue
		}
		text := strings.Trim(value.Raw, `" `)
		number, err := strconv.ParseFloat(text, 64)
		switch n, ok := textfile.AsCount(number); {
		case p.MaxTokens > 0:
			p.leftOut = append(p.leftOut, key)
		case err != nil || !ok || n == 0:
			return fmt.Errorf("%s %s is not a whole number above 0", key, textfile.Quote(text))
		default:
			p.MaxTokens = int(n)
		}
	}
	return nil
}

// readFields sorts the keys that are left into fields and bookkeeping. All that stands under extra_body is a field.
func (p *entryParser) readFields(keys members) error {
	extra := keys.take("extra_body")
	if given(extra) && !extra.IsObject() {
		return typeError{"extra_body", "an object", extra}
	}
	for key, value := range keys {
		if isText(value) && !p.whole && slices.Contains(numberFields, key) && isNumber(value.Str) {
			value = gjson.Parse(value.Str)
		}
		switch {
		case p.whole:
			p.set(key, value)
		case empty(value):
		case slices.Contains(mediaKeys, key):
			return mediaOutside
		case p.isField(key, value):
			p.set(key, value)
		default:
			p.leftOut = append(p.leftOut, key)
		}
	}
	for key, value := range membersOf(extra) {
		p.set(key, value)
	}
	field := func(key string) gjson.Result { return gjson.ParseBytes(p.Fields[key]) }
	if field("n").Float() > 1 || field("best_of").Float() > 1 {
		return severalReplies
	}
	p.Tools = !empty(field("tools")) || !empty(field("functions"))
	return nil
}

func isNumber(text string) bool { return gjson.Parse(text).Type == gjson.Number && gjson.Valid(text) }

func (p *entryParser) isField(name string, value gjson.Result) bool {
	switch name {
	case "model": // beside a ShareGPT conversation it names the author of the replies
		return !p.shareGPT
	case "seed", "priority", "n": // datasets also use these words for other things, such as the text that an entry grew from
		return value.Type == gjson.Number
	}
	return slices.Contains(numberFields, name) || slices.Contains(switchFields, name) || slices.Contains(otherFields, name) ||
		p.API == apis.Responses && slices.Contains(responsesFields, name)
}

// set adds a field, unless it is the harness's own or a second prompt.
func (p *entryParser) set(name string, value gjson.Result) {
	if slices.Contains(harnessFields, name) || name == "messages" || name == "prompt" && p.API != apis.Responses {
		p.leftOut = append(p.leftOut, name)
		return
	}
	// Exported tables hold tools as text, since their keys differ from row to row.
	if name == "tools" && json.Valid([]byte(value.Str)) {
		value = gjson.Parse(value.Str)
	}
	if p.Fields == nil {
		p.Fields = map[string]json.RawMessage{}
	}
	p.Fields[strings.Clone(name)] = compact(value.Raw)
}
