package textfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"reflect"
	"strconv"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

const largestObject = 64 << 20

// Objects streams the JSON objects of a text, whether they come one a line,
// indented or in an array. Comment lines and code fences between them are skipped.
type Objects struct {
	name   string
	in     *bufio.Reader
	object []byte
	start  int // the line on which the current object opens
	line   int
	arrays int // open around the current object
	err    error
}

// NewObjects reads text from [Open] or [NewReader]. Errors call it name.
func NewObjects(name string, text io.Reader) *Objects {
	return &Objects{name: name, in: bufio.NewReaderSize(text, bufferSize), line: 1}
}

// Next moves to the next object. It returns false at the end or on an error.
func (o *Objects) Next() bool {
	if o.err == nil {
		o.err = o.findObject()
	}
	if o.err == nil {
		o.err = o.readObject()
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

// Bytes returns the current object, not yet checked to be valid JSON. The next call of Next overwrites it.
func (o *Objects) Bytes() []byte { return o.object }

// Line returns the line on which the current object opens.
func (o *Objects) Line() int { return o.start }

// Errorf returns an error at the current object.
func (o *Objects) Errorf(format string, args ...any) error {
	return Errorf(o.name, o.start, format, args...)
}

// Decode is [json.Unmarshal] of the current object, with errors in a user's terms.
func (o *Objects) Decode(v any) error {
	return JSONError(o.name, o.start, o.object, json.Unmarshal(o.object, v))
}

// JSONError restates an error from decoding text, which starts on the given line of a file. Nil stays nil.
func JSONError(name string, line int, text []byte, err error) error {
	if err == nil {
		return nil
	}
	at := func(offset int64) int {
		return line + bytes.Count(text[:max(0, min(int(offset)-1, len(text)))], []byte("\n"))
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return Errorf(name, line, "the JSON object that opens here is cut short")
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return Errorf(name, at(syntax.Offset), "not valid JSON: %w", err)
	}
	if kind, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return Errorf(name, at(kind.Offset), "%s must be %s; found: %s", kind.Field, jsonKind(kind.Type), kind.Value)
	}
	return Errorf(name, line, "%w", err)
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "text"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	}
	return "a number"
}

// Quote returns a value from a file, short and harmless enough for a message.
func Quote(value string) string { return plain.Log(strconv.Quote(plain.Clip(value, 48))) }

// findObject moves to the next opening brace.
func (o *Objects) findObject() error {
	for {
		b, _, err := o.in.ReadRune()
		if errors.Is(err, io.EOF) && o.arrays > 0 {
			return Errorf(o.name, o.line, "the file is cut short: its array is not closed")
		} else if err != nil {
			return err
		}
		switch b {
		case '{':
			return o.in.UnreadRune()
		case '\n':
			o.line++
		case '[':
			o.arrays++
		case ']':
			o.arrays--
		case ' ', '\t', ',', '\uFEFF': // joined files have a byte order mark each
		case '#', '/', '`':
			if err := o.skipLine(); err != nil {
				return err
			}
		default:
			rest, _ := o.in.ReadSlice('\n') // only for the message
			return Errorf(o.name, o.line, "expected a JSON object, found %s", Quote(string(b)+string(bytes.TrimSpace(rest))))
		}
	}
}

func (o *Objects) skipLine() error {
	o.line++
	for {
		switch _, err := o.in.ReadSlice('\n'); {
		case errors.Is(err, io.EOF):
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

// readObject reads up to the matching closing brace.
func (o *Objects) readObject() error {
	o.object, o.start = o.object[:0], o.line
	var depth int
	var quoted, escaped bool
	for len(o.object) <= largestObject {
		if _, err := o.in.Peek(1); errors.Is(err, io.EOF) {
			return JSONError(o.name, o.start, o.object, io.ErrUnexpectedEOF)
		} else if err != nil {
			return err
		}
		chunk, _ := o.in.Peek(o.in.Buffered())
		end := len(chunk)
	scan:
		for i, b := range chunk {
			switch {
			case b > '"' && b < '\\' && !escaped: // digits and most punctuation: the bulk of a trace
			case b == '\n':
				if quoted {
					return Errorf(o.name, o.line, "not valid JSON: the line ends inside a string")
				}
				o.line++
			case escaped:
				escaped = false
			case b == '"':
				quoted = !quoted
			case quoted:
				escaped = b == '\\'
			case b == '{':
				depth++
			case b == '}':
				depth--
				if depth == 0 {
					end = i + 1
					break scan
				}
			}
		}
		o.object = append(o.object, chunk[:end]...)
		_, _ = o.in.Discard(end) // they are buffered
		if depth == 0 {
			return nil
		}
	}
	return o.Errorf("the JSON object that opens here does not end within %d MiB", largestObject>>20)
}
