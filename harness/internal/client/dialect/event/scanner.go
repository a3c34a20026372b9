package event

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// maxDepth bounds nesting, and so the stack, far above any server's events.
const maxDepth = 200

// scanner walks one JSON document and accepts exactly what encoding/json does,
// up to maxDepth. After the first error every method does nothing.
type scanner struct {
	data  []byte
	at    int
	depth int
	err   error
}

func (s *scanner) fail(want string) {
	if s.err == nil {
		s.err = fmt.Errorf("want %s at byte %d", want, s.at)
	}
	s.at = len(s.data)
}

// peek skips white space and returns the next byte, or 0 at the end.
func (s *scanner) peek() byte {
	for ; s.at < len(s.data); s.at++ {
		if b := s.data[s.at]; b > ' ' || b != ' ' && b != '\n' && b != '\r' && b != '\t' {
			return b
		}
	}
	return 0
}

// accept consumes b if it is the very next byte.
func (s *scanner) accept(b byte) bool {
	if s.at < len(s.data) && s.data[s.at] == b {
		s.at++
		return true
	}
	return false
}

func (s *scanner) literal(word string) {
	if end := s.at + len(word); end <= len(s.data) && string(s.data[s.at:end]) == word {
		s.at = end
	} else {
		s.fail(word)
	}
}

// null consumes a null if one is next. Everywhere, null means absent.
func (s *scanner) null() bool {
	if s.peek() != 'n' {
		return false
	}
	s.literal("null")
	return true
}

// open enters an object or an array and reports whether it holds anything.
func (s *scanner) open(opening, closing byte, want string) bool {
	if s.null() {
		return false
	}
	if !s.accept(opening) {
		s.fail(want)
		return false
	}
	s.peek()
	if s.accept(closing) {
		return false
	}
	s.depth++
	if s.depth > maxDepth {
		s.fail("less nesting")
		return false
	}
	return true
}

// more reports whether another member or element follows the one just read.
func (s *scanner) more(closing byte) bool {
	s.peek()
	if s.accept(',') {
		return true
	}
	s.depth--
	if !s.accept(closing) {
		s.fail("a comma or a closing bracket")
	}
	return false
}

// members yields the key of each member of an object, and skips any value that the loop leaves unread.
func (s *scanner) members(yield func(key []byte) bool) {
	for ok := s.open('{', '}', "an object"); ok; ok = s.more('}') {
		key := s.key()
		s.peek()
		value := s.at
		if !yield(key) {
			return
		}
		if s.at == value {
			s.skip()
		}
	}
}

func (s *scanner) array() bool { return s.open('[', ']', "an array") }

func (s *scanner) key() []byte {
	quoted, escaped := s.quoted()
	s.peek()
	if !s.accept(':') {
		s.fail("a colon")
		return nil
	}
	if escaped {
		return []byte(Text(quoted).String())
	}
	return quoted[1 : len(quoted)-1]
}

// quoted returns the next string with its quotes, and whether it has an escape.
func (s *scanner) quoted() (quoted []byte, escaped bool) {
	if s.peek() != '"' {
		s.fail("a string")
		return nil, false
	}
	data, start := s.data, s.at
	for i := start + 1; i < len(data) && data[i] >= ' '; i++ {
		switch data[i] {
		case '"':
			s.at = i + 1
			return data[start:s.at], escaped
		case '\\':
			n := escapeLength(data[i+1:])
			if n == 0 {
				s.fail("a string with valid escapes")
				return nil, false
			}
			i, escaped = i+n, true
		}
	}
	s.fail("a string that ends")
	return nil, false
}

// escapeLength returns the length of the escape that follows a backslash, or 0 if there is none.
func escapeLength(rest []byte) int {
	switch {
	case len(rest) > 0 && strings.IndexByte(`"\/bfnrt`, rest[0]) >= 0:
		return 1
	case len(rest) >= 5 && rest[0] == 'u' && len(bytes.TrimLeft(rest[1:5], "0123456789abcdefABCDEF")) == 0:
		return 5
	}
	return 0
}

func (s *scanner) digits() {
	start := s.at
	for s.at < len(s.data) && s.data[s.at]-'0' <= 9 {
		s.at++
	}
	if s.at == start {
		s.fail("a value")
	}
}

func (s *scanner) number() []byte {
	start := s.at
	s.accept('-')
	if !s.accept('0') {
		s.digits()
	}
	if s.accept('.') {
		s.digits()
	}
	if s.accept('e') || s.accept('E') {
		_ = s.accept('+') || s.accept('-')
		s.digits()
	}
	return s.data[start:s.at]
}

// skip checks a value of any type and returns it as it was written.
func (s *scanner) skip() []byte {
	first := s.peek()
	start := s.at
	switch first {
	case '"':
		s.quoted()
	case '{':
		s.members(func([]byte) bool { return true })
	case '[':
		s.length()
	case 't', 'f', 'n':
		s.flag()
	default:
		s.number()
	}
	return s.data[start:s.at]
}

// length returns the number of elements of an array.
func (s *scanner) length() (n int) {
	for ok := s.array(); ok; ok = s.more(']') {
		s.skip()
		n++
	}
	return n
}

func (s *scanner) flag() bool {
	if s.peek() == 't' {
		s.literal("true")
		return true
	}
	if !s.null() {
		s.literal("false")
	}
	return false
}

// text returns a string, or nil for an empty one.
func (s *scanner) text() Text {
	if s.null() {
		return nil
	}
	if quoted, _ := s.quoted(); len(quoted) > len(`""`) {
		return quoted
	}
	return nil
}

// textOrSkip is text for a member that may also be of another type.
func (s *scanner) textOrSkip() Text {
	if s.peek() == '"' {
		return s.text()
	}
	s.skip()
	return nil
}

// arguments returns a tool call's, which are a string on some routes and an object on others.
func (s *scanner) arguments() Text {
	if b := s.peek(); b == '"' || b == 'n' {
		return s.text()
	}
	return s.skip()
}

// amount returns a number that is not negative, or [Absent].
func (s *scanner) amount() float64 {
	if s.null() {
		return Absent
	}
	v, err := strconv.ParseFloat(string(s.number()), 64)
	if err != nil || v < 0 {
		s.fail("a number that is not negative")
		return Absent
	}
	return v
}

// count returns a whole number that is not negative, or [Absent].
func (s *scanner) count() int {
	v := s.amount()
	if v != math.Trunc(v) || v > math.MaxInt32 {
		s.fail("a count")
		return Absent
	}
	return int(v)
}

// Text is a JSON string as it was written, quotes included, or nil for none or
// an empty one. Most are only tested for nil, so none is decoded until asked.
type Text []byte

// String decodes t.
func (t Text) String() (decoded string) {
	if t != nil {
		_ = json.Unmarshal(t, &decoded) // anything but a string decodes as empty
	}
	return decoded
}

// Size returns the length of t as it was written, without its quotes.
func (t Text) Size() int { return max(0, len(t)-len(`""`)) }

// QuarterTokens returns four times the tokens that t is likely to hold. A word with the space before it is one token, and one
// more for every four letters after its fifth. Any other character is one.
func (t Text) QuarterTokens() (n int) {
	const token, short = 4, 5
	letter := func(b byte) bool { return 'a' <= b|0x20 && b|0x20 <= 'z' }
	for i := 1; i < len(t)-1; i++ {
		switch b := t[i]; {
		case letter(b):
			start := i
			for letter(t[i+1]) {
				i++
			}
			n += token + max(0, i+1-start-short)
		case b == '\\':
			n += token
			i++
			if t[i] == 'u' {
				i += len("0000")
			}
		case utf8.RuneStart(b) && (b != ' ' || !letter(t[i+1])):
			n += token
		}
	}
	return n
}

// Len returns the length of t in UTF-8 without decoding it, so that it is the same whichever characters a server escapes.
func (t Text) Len() int {
	n := t.Size()
	for rest := []byte(t); ; {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			return n
		}
		written, decoded := len(`\n`), 1
		if rest[i+1] == 'u' {
			var unit [2]byte
			written, decoded = len(`\u0000`), utf8.UTFMax/2 // for half of a surrogate pair
			_, _ = hex.Decode(unit[:], rest[i+2:i+written]) // the scanner has checked it
			if r := rune(unit[0])<<8 | rune(unit[1]); !utf16.IsSurrogate(r) {
				decoded = utf8.RuneLen(r)
			}
		}
		n, rest = n-written+decoded, rest[i+written:]
	}
}
