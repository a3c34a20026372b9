package importer

import (
	"bytes"
	"encoding/json"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// An object is one JSON object of a result file. Its keys are open-ended: the
// tools write whichever percentiles they were asked for, and users' own metadata.
// The first bad value sticks in err.
type object struct {
	path   string
	line   int
	fields map[string]json.RawMessage
	err    error
	outer  *object // which takes the error too
}

func (o *object) has(key string) bool { return o.fields[key] != nil }

// text returns a string, number or boolean as text; anything else is "".
func (o *object) text(key string) string { return scalar(o.fields[key]) }

func scalar(raw json.RawMessage) string {
	var s string
	if len(raw) == 0 || raw[0] == '[' || raw[0] == '{' || json.Unmarshal(raw, &s) == nil {
		return s
	}
	return string(raw)
}

// number returns a measurement, or NaN if it is missing or null.
func (o *object) number(key string) float64 { return o.parse(key, o.fields[key]) }

func (o *object) parse(key string, raw json.RawMessage) float64 {
	if raw == nil || string(raw) == "null" {
		return math.NaN()
	}
	text := strings.Trim(string(raw), `"`)
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || !(value >= 0) || math.IsInf(value, 0) {
		o.fail("%s in %s is not a finite number from 0 up", textfile.Quote(text), textfile.Quote(key))
		return math.NaN()
	}
	return value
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

func (o *object) list(key string, raw json.RawMessage) []json.RawMessage {
	var items []json.RawMessage
	if raw != nil && json.Unmarshal(raw, &items) != nil {
		o.fail("%s must be a list", key)
	}
	return items
}

// numbers returns a list of measurements, none of which may be null.
func (o *object) numbers(key string, raw json.RawMessage) []float64 {
	var values []float64
	for _, item := range o.list(key, raw) {
		value := o.parse(key, item)
		if math.IsNaN(value) {
			o.fail("%s holds a value that is not a number", key)
		}
		values = append(values, value)
	}
	return values
}

// inner returns the object under a key, which is empty if there is none.
func (o *object) inner(key string) *object {
	inner := &object{path: o.path, line: o.line, outer: o}
	_ = json.Unmarshal(o.fields[key], &inner.fields) // anything else leaves it empty
	return inner
}

// objects returns the objects listed under a key.
func (o *object) objects(key string) []*object {
	var items []*object
	for _, raw := range o.list(key, o.fields[key]) {
		item := &object{path: o.path, line: o.line, outer: o}
		if json.Unmarshal(raw, &item.fields) != nil {
			o.fail("%s must be a list of objects", key)
		}
		items = append(items, item)
	}
	return items
}

// first returns the value at the first path that has one. A path is keys joined by points.
// The tools move their values from version to version.
func (o *object) first(paths ...string) json.RawMessage {
	for _, path := range paths {
		holder, keys := o, strings.Split(path, ".")
		for _, key := range keys[:len(keys)-1] {
			holder = holder.inner(key)
		}
		if raw := holder.fields[keys[len(keys)-1]]; raw != nil && string(raw) != "null" {
			return raw
		}
	}
	return nil
}

func (o *object) firstText(paths ...string) string { return settingText(o.first(paths...)) }

// settingText returns a value as it goes in a name, where 4 and 4.0 are alike, or "".
func settingText(raw json.RawMessage) string {
	if bytes.HasPrefix(raw, []byte(`"`)) {
		return scalar(raw)
	}
	return strings.TrimSuffix(scalar(raw), ".0")
}

func (o *object) firstNumber(paths ...string) float64 { return o.parse(paths[0], o.first(paths...)) }

func (o *object) fail(format string, args ...any) {
	for ; o != nil && o.err == nil; o = o.outer {
		o.err = textfile.Errorf(o.path, o.line, format, args...)
	}
}

// keyWarning names no line, since all results of a file tend to have the same keys and one warning does for them.
func (o *object) keyWarning(text string) string {
	return textfile.Errorf(o.path, 0, "%s", text).Error()
}

var (
	objectStart = regexp.MustCompile(`\{\s*"([^"]|$)`) // not in a cell of a CSV, whose quotes are doubled
	resultKey   = regexp.MustCompile(`"(avg_latency|elapsed_time|request_rate|build_commit|avg_ns|avg_ts|benchmark_phase)"`)
)

// findResults returns the results among the log lines of a text, and a warning about the rest.
//
// A broken result is an error, because the lost trial may be the worst. Of
// vLLM's offline results only the first counts: every rank of a multi-GPU run
// writes the same file, which leaves the tail of a longer object behind it.
func findResults(path string, text []byte) (results []*object, warnings []string, err error) {
	text = strictJSON(text)
	ignored := ignoredText{path: path}
	line := 1
	advance := func(n int) {
		line += bytes.Count(text[:n], []byte("\n"))
		text = text[n:]
	}
	for start := objectStart.FindIndex(text); start != nil; start = objectStart.FindIndex(text) {
		before := text[bytes.LastIndexByte(text[:start[0]], '\n')+1 : start[0]]
		ignored.add(line, text[:start[0]])
		advance(start[0])

		o := &object{path: path, line: line}
		decoder := json.NewDecoder(bytes.NewReader(text))
		err := decoder.Decode(&o.fields)
		size := int(decoder.InputOffset())
		if err != nil {
			first, _, _ := bytes.Cut(text, []byte("\n"))
			size = len(first)
			if size == 1 || isPunctuation(before) || resultKey.Match(first) {
				return nil, nil, textfile.JSONError(path, line, text, err)
			}
		}
		tool := recognise(o)
		if tool == "" {
			ignored.add(line, text[:size])
		} else {
			results = append(results, o)
		}
		advance(size)
		if tool == vllmLatency || tool == vllmThroughput {
			if len(bytes.Trim(text, "] \t\n")) > 0 {
				warnings = append(warnings, textfile.Errorf(path, line, "ignored what follows the first result, as other ranks of a multi-GPU run leave it").Error())
			}
			text = nil
		}
	}
	ignored.add(line, text)
	return results, append(ignored.warnings(), warnings...), nil
}

// isPunctuation reports whether text is no more than what stands between the objects of an array.
func isPunctuation(text []byte) bool { return len(bytes.Trim(text, "[], \t\n\uFEFF")) == 0 }

// strictJSON replaces Python's bare Infinity and NaN with "inf" and null. Lines keep their numbers.
func strictJSON(text []byte) []byte {
	out := make([]byte, 0, len(text))
	quoted := false
	for i := 0; i < len(text); i++ {
		switch b := text[i]; {
		case b == '\n':
			quoted = false // a log line may hold one quote
		case b == '"':
			quoted = !quoted
		case quoted && b == '\\' && i+1 < len(text) && text[i+1] != '\n':
			out = append(out, b)
			i++
		case !quoted && b == 'I' && bytes.HasPrefix(text[i:], []byte("Infinity")):
			out, i = append(bytes.TrimSuffix(out, []byte("-")), `"inf"`...), i+len("Infinity")-1
			continue
		case !quoted && b == 'N' && bytes.HasPrefix(text[i:], []byte("NaN")):
			out, i = append(out, "null"...), i+len("NaN")-1
			continue
		}
		out = append(out, text[i])
	}
	return out
}

// ignoredText counts the lines of a file that are not results.
type ignoredText struct {
	path        string
	lines       int
	first       int
	firstQuoted string
}

// add takes text that starts on the given line.
func (t *ignoredText) add(line int, text []byte) {
	for part := range bytes.Lines(text) {
		if !isPunctuation(part) {
			t.lines++
			if t.lines == 1 {
				t.first, t.firstQuoted = line, textfile.Quote(string(bytes.TrimSpace(part)))
			}
		}
		line++
	}
}

func (t *ignoredText) warnings() []string {
	switch t.lines {
	case 0:
		return nil
	case 1:
		return []string{textfile.Errorf(t.path, t.first, "ignored a line that is no result: %s", t.firstQuoted).Error()}
	}
	return []string{textfile.Errorf(t.path, t.first, "ignored %d lines that are no results, from %s", t.lines, t.firstQuoted).Error()}
}
