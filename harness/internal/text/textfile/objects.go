package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

const largestObject = 64 << 20

// Objects streams the JSON objects of a text, whether they come one a line,
// indented or in an array. Comment lines and code fences between them are skipped.
type Objects struct {
	name   string
	in     io.Reader // nil once it has ended
	buffer []byte
	text   string // the end of buffer that has not been passed; it opens with the current object
	object string
	line   int // on which text starts
	arrays int // open around the current object
	err    error
}

// NewObjects reads text from [Open] or [NewReader]. Errors call it name.
func NewObjects(name string, text io.Reader) *Objects { return &Objects{name: name, in: text, line: 1} }

// Next moves to the next object, which is valid JSON. It returns false at the end or on an error.
func (o *Objects) Next() bool {
	o.pass(len(o.object))
	o.object = ""
	for o.err == nil && o.object == "" {
		o.err = o.step()
	}
	return o.err == nil
}

// Err returns what stopped [Objects.Next], or nil at the end of the text.
func (o *Objects) Err() error {
	if errors.Is(o.err, io.EOF) {
		return nil
	}
	return o.err
}

// Object returns the current object. The next call of Next overwrites its strings, so clone those that are kept.
func (o *Objects) Object() gjson.Result { return gjson.Parse(o.object) }

// Line returns the line on which the current object opens.
func (o *Objects) Line() int { return o.line }

// Errorf returns an error at the current object.
func (o *Objects) Errorf(format string, args ...any) error {
	return Errorf(o.name, o.line, format, args...)
}

func (o *Objects) pass(n int) {
	o.line += strings.Count(o.text[:n], "\n")
	o.text = o.text[n:]
}

// step takes an object, passes over a bracket or a comment, or reads more text.
func (o *Objects) step() error {
	o.pass(len(o.text) - len(strings.TrimLeft(o.text, " \t\n,\uFEFF"))) // joined files have a byte order mark each
	var piece string
	switch {
	case o.text == "":
	case o.text[0] == '{':
		const shallow = 20_000 // bytes that cannot nest deeper than package json allows; gjson is faster, but sets no limit
		if line, _, ends := strings.Cut(o.text[:min(len(o.text), shallow)], "\n"); ends && gjson.Valid(line) {
			o.object = line
			return nil
		}
		piece = gjson.Get(o.text, "..0").Raw // the first of a sequence of values
	case o.text[0] == '[' || o.text[0] == ']':
		piece = o.text[:1]
	default:
		piece, _, _ = strings.Cut(o.text, "\n")
	}
	switch {
	case piece == o.text && o.in != nil && len(piece) <= largestObject:
		return o.fill()
	case piece == "" && o.arrays > 0:
		return o.Errorf("the file is cut short: its array is not closed")
	case piece == "":
		return io.EOF
	case piece[0] == '{':
		o.object = piece
		return o.check()
	case piece == "[":
		o.arrays++
	case piece == "]":
		o.arrays--
	case !strings.ContainsAny(piece[:1], "#/`"):
		return o.Errorf("expected a JSON object, found %s", Quote(strings.TrimSpace(piece)))
	}
	o.pass(len(piece))
	return nil
}

// fill at least doubles the text. The last of it gets a space, so that only an object that is not closed reaches its end.
func (o *Objects) fill() error {
	o.buffer = slices.Grow(append(o.buffer[:0], o.text...), max(bufferSize, len(o.text)))
	n, err := io.ReadFull(o.in, o.buffer[len(o.buffer):cap(o.buffer)])
	o.buffer = o.buffer[:len(o.buffer)+n]
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		o.in, o.buffer, err = nil, append(o.buffer, ' '), nil
	}
	// gjson takes strings, and a copy would double what an inline image costs.
	o.text = unsafe.String(unsafe.SliceData(o.buffer), len(o.buffer))
	return err
}

// check says what is wrong with the current object, if anything is.
func (o *Objects) check() error {
	text := o.buffer[len(o.buffer)-len(o.text):][:len(o.object)]
	if json.Valid(text) {
		return nil
	}
	err := json.Unmarshal(text, new(struct{}))
	switch syntax, _ := errors.AsType[*json.SyntaxError](err); {
	case syntax != nil && text[syntax.Offset-1] == '\n':
		err = errors.New("not valid JSON: the line ends inside a string or other value")
		o.line += strings.Count(o.object[:syntax.Offset-1], "\n")
	case len(text) > largestObject:
		err = fmt.Errorf("the JSON object that opens here does not end within %d MiB", largestObject>>20)
	case o.object == o.text:
		err = io.ErrUnexpectedEOF
	}
	return JSONError(o.name, o.line, text, err)
}

// JSONError restates an error from decoding text, which starts on the given line of a file.
func JSONError(name string, line int, text []byte, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return Errorf(name, line, "the JSON object that opens here is cut short")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		above := text[:max(0, min(int(syntax.Offset)-1, len(text)))]
		return Errorf(name, line+bytes.Count(above, []byte("\n")), "not valid JSON: %w", err)
	}
	return Errorf(name, line, "%w", err)
}

// Quote returns a value from a file, short and harmless enough for a message.
func Quote(value string) string { return plain.Log(strconv.Quote(plain.Clip(value, 48))) }
