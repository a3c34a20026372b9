package recorded

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
)

// A view is one valid JSON value within the text that it was read from. Unlike a [json.RawMessage] it is no copy, and
// taking it apart does not check it again. So a prompt or an inline image is not copied and scanned at each level around it.
type view []byte

func (s view) opensWith(b byte) bool { return len(s) > 0 && s[0] == b }

// given reports whether s is there and is not null, which is how exported tables fill a key that an entry lacks.
func (s view) given() bool { return len(s) > 0 && !s.opensWith('n') }

// empty reports whether s is not given, or is an empty text or list.
func (s view) empty() bool {
	return !s.given() || (s.opensWith('"') || s.opensWith('[')) && len(bytes.TrimSpace(s[1:len(s)-1])) == 0
}

// text returns s if it is a string.
func (s view) text() (text string, ok bool) {
	if !s.opensWith('"') {
		return "", false
	}
	var out strings.Builder
	out.Grow(len(s) - len(`""`))
	for rest := s[1 : len(s)-1]; ; {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 {
			out.Write(rest)
			return out.String(), true
		}
		escape := string(rest[at:min(len(rest), at+len(`\u0000`))])
		char, _, after, err := strconv.UnquoteChar(escape, '"')
		if err != nil { // Go reads JSON's escapes alike, but for \/ and surrogates
			var decoded string
			err = json.Unmarshal(s, &decoded)
			return decoded, err == nil
		}
		out.Write(rest[:at])
		out.WriteRune(char)
		rest = rest[at+len(escape)-len(after):]
	}
}

// items returns the values of a list, or nil if s is none.
func (s view) items() []view {
	if !s.opensWith('[') {
		return nil
	}
	return s.parts()
}

// members returns the keys of an object, or nil if s is none.
func (s view) members() members {
	if !s.opensWith('{') {
		return nil
	}
	m := members{}
	for parts := s.parts(); len(parts) > 0; parts = parts[2:] {
		key, _ := parts[0].text()
		m[key] = parts[1]
	}
	return m
}

// objects returns the items of a list, and reports whether s is a list of nothing but objects.
func (s view) objects() (all []members, ok bool) {
	for _, item := range s.items() {
		if !item.opensWith('{') {
			return nil, false
		}
		all = append(all, item.members())
	}
	return all, s.opensWith('[')
}

// parts cuts a list or an object at its own commas and colons.
func (s view) parts() (parts []view) {
	depth, start := 0, 1
	for i := 0; i < len(s); i++ {
		switch s[i] {
		case '"':
			i += closingQuote(s[i:])
		case '[', '{':
			depth++
		case ']', '}':
			depth--
		}
		if depth == 0 || depth == 1 && (s[i] == ',' || s[i] == ':') {
			if part := bytes.TrimSpace(s[start:i]); len(part) > 0 {
				parts = append(parts, part)
			}
			start = i + 1
		}
	}
	return parts
}

// closingQuote returns where the string that opens s ends: at the first quote behind an even number of backslashes.
func closingQuote(s view) (end int) {
	for {
		end += 1 + bytes.IndexByte(s[end+1:], '"')
		if backslashes := end - len(bytes.TrimRight(s[:end], `\`)); backslashes%2 == 0 {
			return end
		}
	}
}

// compact returns a copy of s without white space.
func (s view) compact() json.RawMessage {
	copied := bytes.NewBuffer(make([]byte, 0, len(s)))
	_ = json.Compact(copied, s) // it is valid
	return copied.Bytes()
}
