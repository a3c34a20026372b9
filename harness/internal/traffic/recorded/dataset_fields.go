package recorded

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/textfile"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
)

func (p *entryParser) readLimit(keys members) error {
	for _, key := range limitKeys {
		value := keys.take(key)
		if !value.given() {
			continue
		}
		text := strings.Trim(string(value), `" `)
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
	extra, err := keys.object("extra_body")
	if err != nil {
		return err
	}
	for key, value := range keys {
		if value.opensWith('"') && !p.whole && slices.Contains(numberFields, key) && json.Unmarshal(value, new(json.Number)) == nil {
			value = value[1 : len(value)-1] // a number in quotes
		}
		switch {
		case p.whole:
			p.set(key, value)
		case value.empty():
		case slices.Contains(mediaKeys, key):
			return mediaOutside
		case p.isField(key, value):
			p.set(key, value)
		default:
			p.leftOut = append(p.leftOut, key)
		}
	}
	for key, value := range extra {
		p.set(key, value)
	}
	for _, key := range []string{"n", "best_of"} {
		var n json.Number
		if p.Fields[key] != nil && json.Unmarshal(p.Fields[key], &n) == nil {
			if replies, _ := n.Float64(); replies > 1 {
				return severalReplies
			}
		}
	}
	p.Tools = !view(p.Fields["tools"]).empty() || !view(p.Fields["functions"]).empty()
	return nil
}

func (p *entryParser) isField(name string, value view) bool {
	switch name {
	case "model": // beside a ShareGPT conversation it names the author of the replies
		return !p.shareGPT
	case "seed", "priority", "n": // datasets also use these words for other things, such as the text that an entry grew from
		return json.Unmarshal(value, new(float64)) == nil
	}
	return slices.Contains(numberFields, name) || slices.Contains(switchFields, name) || slices.Contains(otherFields, name) ||
		p.API == apis.Responses && slices.Contains(responsesFields, name)
}

// set adds a field, unless it is the harness's own or a second prompt.
func (p *entryParser) set(name string, value view) {
	if slices.Contains(harnessFields, name) || name == "messages" || name == "prompt" && p.API != apis.Responses {
		p.leftOut = append(p.leftOut, name)
		return
	}
	if name == "tools" { // exported tables hold them as text, since their keys differ from row to row
		if text, ok := value.text(); ok && json.Valid([]byte(text)) {
			value = view(text)
		}
	}
	if p.Fields == nil {
		p.Fields = map[string]json.RawMessage{}
	}
	p.Fields[name] = value.compact()
}
