package recorded

import (
	"cmp"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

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
			b.noteUnread(row.holds)
		}
		row.read(&b.format)
		b.add(row)
	}
	return cmp.Or(row.err, row.objects.Err())
}

// objectCells are the values of the current object, not yet checked. Its numbers may be in quotes.
type objectCells struct {
	objects *textfile.Objects
	format  *format
	values  [fields]string // as JSON; empty where the key is missing
	err     error
}

// recognise returns the format of the current object.
func (o *objectCells) recognise() format {
	o.read(&bailian)
	if hasValue(o, sessionField) && o.present(parentField) {
		return bailian
	}
	return mooncake
}

// holds reports whether the current object has a value at a path.
func (o *objectCells) holds(path string) bool {
	var found string
	for key, value := range o.objects.Object().All() {
		lookUp(&found, path, key.Str, &value)
	}
	return found != ""
}

// read finds the values of a format's columns, in one pass over the object.
func (o *objectCells) read(f *format) {
	o.format, o.values = f, [fields]string{}
	for key, value := range o.objects.Object().All() {
		for i, column := range &f.columns {
			if column != "" && len(column) >= len(key.Str) {
				lookUp(&o.values[i], column, key.Str, &value)
			}
			for _, other := range f.otherNames(field(i)) {
				if o.values[i] == "" {
					lookUp(&o.values[i], other, key.Str, &value)
				}
			}
		}
	}
}

// lookUp sets found if a member is, or holds, the value at a path. A point may be part of a key, or lead into an object.
// A key in another letter case counts only while nothing has been found.
func lookUp(found *string, path, key string, value *gjson.Result) {
	switch n := len(key); {
	case key == path, *found == "" && n == len(path) && strings.EqualFold(key, path):
		*found = value.Raw
	case *found == "" && n < len(path) && path[n] == '.' && value.IsObject() && strings.EqualFold(key, path[:n]):
		for innerKey, inner := range value.All() {
			lookUp(found, path[n+1:], innerKey.Str, &inner)
		}
	}
}

func (o *objectCells) present(f field) bool { return o.values[f] != "" }

func (o *objectCells) text(f field) string {
	if value := o.values[f]; strings.HasPrefix(value, `"`) {
		return strings.TrimSpace(gjson.Parse(value).Str)
	}
	return o.values[f]
}

func (o *objectCells) number(f field) float64 {
	value, err := strconv.ParseFloat(o.text(f), 64)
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

func (o *objectCells) line() int { return o.objects.Line() }

func (o *objectCells) reject(f field, cause string) {
	const missing = "%s is missing: %s; " + howToName
	switch key := o.format.columns[f]; {
	case o.err != nil:
	case o.values[f] != "":
		o.err = o.objects.Errorf("%s %s %s", key, textfile.Quote(o.text(f)), cause)
	case o.format.named[f]:
		o.err = o.objects.Errorf("%s, which SLOBENCH_TRACE_COLUMNS names, is missing", key)
	case f == timeField && o.format.columns[sessionField] == "" && o.format.columns[outputField] == "":
		o.err = o.objects.Errorf(missing, key, "embeddings and rerank requests form no sessions, so every row needs a time of its own")
	default:
		o.err = o.objects.Errorf(missing, key, "a Mooncake trace has timestamp, input_length and output_length in every row")
	}
}
