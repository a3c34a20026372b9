package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/crc32"
	"math"
	"strconv"
)

// Every output token is this word.
const outputWord = " word"

// The tokens of the chat template.
const (
	turnStart = 1
	turnEnd   = 2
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
	if list = bytes.TrimSpace(list[:len(list)-1]); len(list) == 0 {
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

type message struct {
	Role    string  `json:"role"`
	Content content `json:"content"`
}

// content is the tokens of a message, given as text or as a list of text parts.
type content []uint32

func (c *content) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) == nil {
		*c = tokenize(text)
		return nil
	}
	var parts []struct {
		Text string `json:"text"`
	}
	if json.Unmarshal(data, &parts) != nil {
		return errors.New("a message's content must be text or a list of text parts")
	}
	for _, part := range parts {
		*c = append(*c, tokenize(part.Text)...)
	}
	return nil
}

// applyTemplate returns the prompt for a chat, which is empty if the chat is.
func applyTemplate(messages []message) prompt {
	if len(messages) == 0 {
		return nil
	}
	var p prompt
	for _, m := range messages {
		p = append(append(p, turnStart), tokenize(m.Role)...)
		p = append(append(p, m.Content...), turnEnd)
	}
	return append(append(p, turnStart), tokenize("assistant")...)
}
