package recorded

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// readObjects adds the rows of JSON lines. The first of them tells the format.
func readObjects(name string, text io.Reader, b *builder) error {
	row := &objectCells{objects: textfile.NewObjects(name, text)}
	for first := true; row.err == nil && row.objects.Next(); first = false {
		if first {
			if err := b.use(row.recognise().with(b.options.Columns)); err != nil {
				return err
			}
			row.use(b.format)
		}
		if row.read() {
			b.add(row)
		}
	}
	if row.err != nil {
		return row.err
	}
	return row.objects.Err()
}

// objectCells are the values of the current object, not yet checked. Its numbers may be in quotes.
type objectCells struct {
	objects *textfile.Objects
	format  format
	nested  bool // a key may be a path, such as usage.prompt_tokens
	values  [fields]json.RawMessage
	dates   textfile.Moments
	err     error
}

func (o *objectCells) use(f format) {
	o.format = f
	o.nested = slices.ContainsFunc(f.columns[:], func(key string) bool { return strings.Contains(key, ".") })
}

// recognise returns the format of the current object.
func (o *objectCells) recognise() format {
	o.use(bailian())
	if o.read() && o.has(sessionField) && o.values[parentField] != nil {
		return bailian()
	}
	return mooncake()
}

// read finds the values, and reports whether the object is valid.
func (o *objectCells) read() bool {
	if o.err == nil && (o.nested || !o.split(o.objects.Bytes())) {
		o.err = o.decode()
	}
	return o.err == nil
}

// split finds the values of a flat object, several times faster than
// encoding/json. It reports false for anything else, which is then for that to read or to explain.
func (o *objectCells) split(object []byte) bool {
	clear(o.values[:])
	for member := object[1:]; len(member) > 0; {
		key, rest, _ := bytes.Cut(member, []byte(":"))
		key, rest = bytes.TrimSpace(key), bytes.TrimSpace(rest)
		end := 0
		if bytes.HasPrefix(rest, []byte("[")) {
			end = bytes.IndexByte(rest, ']') + 1
		}
		after := bytes.IndexAny(rest[end:], ",}")
		if after < 0 || len(key) < len(`"k"`) || key[0] != '"' || key[len(key)-1] != '"' {
			return false
		}
		value := bytes.TrimSpace(rest[:end+after])
		key, member = key[1:len(key)-1], rest[end+after+1:]
		wanted := false
		for f := range o.values {
			if string(key) == o.format.columns[f] {
				o.values[f], wanted = value, true
			}
		}
		// A wanted number or list is checked when it is read. A string may have been cut at a comma.
		plain := wanted && len(value) > 0 && value[0] != '"' && value[0] != '{'
		if !plain && (!json.Valid(value) || !wanted && !o.foreign(key)) {
			return false
		}
	}
	return true
}

var plainKey = regexp.MustCompile(`^\w+$`)

// foreign reports whether a key is no spelling of a wanted one.
func (o *objectCells) foreign(key []byte) bool {
	return plainKey.Match(key) && !slices.ContainsFunc(o.format.columns[:], func(name string) bool { return strings.EqualFold(name, string(key)) })
}

func (o *objectCells) decode() error {
	var object map[string]json.RawMessage
	if err := o.objects.Decode(&object); err != nil {
		return err
	}
	for f, key := range o.format.columns {
		o.values[f] = nil
		if key != "" {
			o.values[f] = lookUp(object, key)
		}
	}
	return nil
}

// lookUp returns the value of a key, in any letter case. A point may be part of a key, or lead into an object.
func lookUp(object map[string]json.RawMessage, path string) json.RawMessage {
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '.') {
		value, found := object[path[:end]]
		if !found {
			spelling := ""
			for key := range object {
				if strings.EqualFold(key, path[:end]) && key > spelling { // the same one whatever the map's order
					spelling, value = key, object[key]
				}
			}
		}
		var inner map[string]json.RawMessage
		if value != nil && end < len(path) {
			_ = json.Unmarshal(value, &inner) // what is no object has no keys
			value = lookUp(inner, path[end+1:])
		}
		if value != nil {
			return value
		}
	}
	return nil
}

func (o *objectCells) has(f field) bool {
	value := o.values[f]
	return value != nil && string(value) != "null" && string(value) != `""`
}

func (o *objectCells) text(f field) (text string) {
	if value := o.values[f]; !bytes.Contains(value, []byte(`\`)) || json.Unmarshal(value, &text) != nil {
		text = unquoted(value)
	}
	return strings.TrimSpace(text)
}

func (o *objectCells) number(f field) float64 {
	value, err := strconv.ParseFloat(unquoted(o.values[f]), 64)
	if err != nil || math.IsNaN(value) || math.IsInf(value, 0) {
		o.reject(f, "is not a number")
	}
	return value
}

func (o *objectCells) count(f field) int32 {
	n, ok := textfile.AsCount(o.number(f))
	if !ok {
		o.reject(f, textfile.NotACount)
	}
	return n
}

func (o *objectCells) moment(f field) time.Time {
	moment, err := o.dates.Parse(o.text(f))
	if err != nil {
		o.reject(f, err.Error())
	}
	return moment
}

func (o *objectCells) list(f field) []byte { return o.values[f] }

func (o *objectCells) line() int { return o.objects.Line() }

func (o *objectCells) fail(err error) {
	if o.err == nil {
		o.err = o.objects.Errorf("%w", err)
	}
}

func (o *objectCells) reject(f field, cause string) {
	switch key := o.format.columns[f]; {
	case o.values[f] != nil:
		o.fail(fmt.Errorf("%s %s %s", key, textfile.Quote(o.text(f)), cause))
	case o.format.named[f]:
		o.fail(fmt.Errorf("%s, which SLOBENCH_TRACE_COLUMNS names, is missing", key))
	case f == timeField && o.format.columns[sessionField] == "" && o.format.columns[outputField] == "":
		o.fail(fmt.Errorf("%s is missing: embeddings and rerank requests form no sessions, so every row needs a time of its own; %s", key, howToName))
	default:
		o.fail(fmt.Errorf("%s is missing: a Mooncake trace has timestamp, input_length and output_length in every row; %s", key, howToName))
	}
}

func unquoted(value json.RawMessage) string { return strings.Trim(string(value), `"`) }
