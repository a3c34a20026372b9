package sim

import (
	"bytes"
	"encoding/json"
	"errors"
	"hash/crc32"
	"math"
	"strconv"
	"strings"
)

// Every token of a reply in plain text is this word.
const outputWord = " word"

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

// A replyText is what the tokens of a reply are.
type replyText struct {
	word   string
	pieces []string // of a reply in JSON, one for each token, in place of word
	tool   string   // the tool whose arguments the reply is; empty for text
	top    int      // how many of the likeliest are listed with each; 0 for no log-probabilities
}

// text returns n tokens of the reply, after its first from.
func (v replyText) text(from, n int) string {
	if v.pieces == nil {
		return strings.Repeat(v.word, n)
	}
	return strings.Join(v.pieces[min(from, len(v.pieces)):min(from+n, len(v.pieces))], "")
}
