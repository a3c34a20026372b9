package importer

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// An object is one JSON object of a result file. Its keys are open-ended: the
// tools write whichever percentiles they were asked for, and users' own metadata.
//
// Its methods take paths, which are keys or keys joined by points. Where they take several, the first
// that has a value counts, since the tools move their values from version to version. A bad value fails the file.
type object struct {
	file   *file
	line   int
	fields map[string]gjson.Result
}

// within returns a value of o as an object, which is empty if the value is none.
func (o *object) within(value gjson.Result) *object {
	inner := o.file.newObject(o.line)
	if value.IsObject() {
		for key, member := range value.All() {
			inner.fields[scalar(key)] = member
		}
	}
	return inner
}

// newObject returns an empty object, to which a table's cells can be added under the keys of the tool's JSON.
func (f *file) newObject(line int) *object { return &object{f, line, map[string]gjson.Result{}} }

// set gives a key a text or a number. An empty one is null.
func (o *object) set(key, text string) {
	o.fields[key] = gjson.Result{}
	if text != "" {
		o.fields[key] = gjson.Result{Type: gjson.String, Str: text, Raw: text}
	}
}

func (o *object) inner(path string) *object { return o.within(o.value(path)) }

func (o *object) has(key string) bool { return o.fields[key].Exists() }

func (o *object) keys() []string { return slices.Sorted(maps.Keys(o.fields)) }

func (o *object) value(paths ...string) gjson.Result {
	for _, path := range paths {
		value, isKey := o.fields[path]
		if key, rest, nested := strings.Cut(path, "."); nested && !isKey && o.fields[key].IsObject() {
			value = o.fields[key].Get(rest)
		}
		if value.Type != gjson.Null {
			return value
		}
	}
	return gjson.Result{}
}

func (o *object) text(paths ...string) string { return scalar(o.value(paths...)) }

// scalar returns a string, a number or a boolean as text, in which 4 and 4.0 are alike. Anything else is "".
func scalar(value gjson.Result) string {
	text := value.Str
	if value.Type == gjson.Number || value.IsBool() {
		text = strings.TrimSuffix(value.Raw, ".0")
	}
	return strings.Clone(strings.ToValidUTF8(text, "\uFFFD")) // a part of the file would keep all of it in memory
}

// number returns a measurement, or NaN if it is missing or null.
func (o *object) number(paths ...string) float64 { return o.parse(paths[0], o.value(paths...)) }

func (o *object) parse(name string, value gjson.Result) float64 {
	if value.Type == gjson.Null {
		return math.NaN()
	}
	text := strings.Trim(value.Raw, `"`)
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || !(number >= 0) || math.IsInf(number, 0) {
		o.fail("%s in %s is not a finite number from 0 up", textfile.Quote(text), textfile.Quote(name))
		return math.NaN()
	}
	return number
}

// positive returns a measurement that must be there.
func (o *object) positive(key string) float64 {
	value := o.number(key)
	if !(value > 0) {
		o.fail("%s must be a number above 0", key)
	}
	return value
}

// count returns a whole number that must be there.
func (o *object) count(key string) float64 {
	n, ok := textfile.AsCount(o.number(key))
	if !ok {
		o.fail("the count %s is missing or %s", textfile.Quote(key), textfile.NotACount)
	}
	return float64(n)
}

func (o *object) list(path string) []gjson.Result { return o.items(path, o.value(path)) }

// items returns nil for a list that is missing or null.
func (o *object) items(name string, list gjson.Result) []gjson.Result {
	if list.IsArray() {
		return list.Array()
	} else if list.Type != gjson.Null {
		o.fail("%s must be a list", name)
	}
	return nil
}

// numbers returns a list of measurements, none of which may be null.
func (o *object) numbers(path string) []float64 { return o.parseAll(path, o.value(path)) }

func (o *object) parseAll(name string, list gjson.Result) (numbers []float64) {
	for _, item := range o.items(name, list) {
		if item.Type == gjson.Null {
			o.fail("%s holds a value that is not a number", name)
		}
		numbers = append(numbers, o.parse(name, item))
	}
	return numbers
}

func (o *object) objects(path string) (all []*object) {
	for _, item := range o.list(path) {
		if !item.IsObject() && item.Type != gjson.Null {
			o.fail("%s must be a list of objects", path)
		}
		all = append(all, o.within(item))
	}
	return all
}

func (o *object) fail(format string, args ...any) { o.file.fail(o.line, format, args...) }

// run returns a run that starts where o does.
func (o *object) run(tool string) Run { return Run{File: o.file.path, Line: o.line, Tool: tool} }

// orZero returns a count, for which absent means none.
func orZero(count float64) float64 {
	if math.IsNaN(count) {
		return 0
	}
	return count
}

// decimal spells a number alike whether the file had 4, 4.0 or "4". An absent one is "".
func decimal(value float64) string {
	if math.IsNaN(value) {
		return ""
	}
	return plain.Number(value)
}
