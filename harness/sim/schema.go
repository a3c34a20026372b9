package sim

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A schema is a JSON Schema. The package's doc lists the keywords that are heeded.
type schema struct{ gjson.Result }

// maxExample is the steps and the characters that an example may take, since a schema can refer to itself.
const maxExample = 1 << 12

// kind returns the first of the schema's types. Without any it is "object".
func (s schema) kind() string { return cmp.Or(s.Get("type").Str, s.Get("type.0").Str, "object") }

func (s schema) properties() []string { return slices.Sorted(maps.Keys(s.Get("properties").Map())) }

// example returns JSON that fits s.
func (s schema) example() string {
	w := exampleWriter{root: s, left: maxExample}
	return w.value(s)
}

// counterexample returns JSON in which each property of s has the wrong type, or s itself if it has none.
func (s schema) counterexample() string {
	wrong := func(s schema) string {
		if s.kind() == "array" {
			return "0"
		}
		return "[]"
	}
	if len(s.properties()) == 0 {
		return wrong(s)
	}
	return s.object(s.properties(), wrong)
}

func (s schema) object(names []string, value func(schema) string) string {
	properties := s.Get("properties").Map()
	members := plain.Each(names, func(name string) string { return string(encode(name)) + ":" + value(schema{properties[name]}) })
	return "{" + strings.Join(members, ",") + "}"
}

type exampleWriter struct {
	root schema
	left int // of maxExample
}

// take returns as much of n as is left.
func (w *exampleWriter) take(n int) int {
	n = max(0, min(n, w.left))
	w.left -= n
	return n
}

func (w *exampleWriter) value(s schema) string {
	if w.take(1) == 0 {
		return "null"
	}
	if literal := cmp.Or(s.Get("const").Raw, s.Get("enum.0").Raw); literal != "" {
		w.take(len(literal))
		return literal
	}
	if choices := slices.Concat(s.Get("anyOf").Array(), s.Get("oneOf").Array()); len(choices) > 0 {
		return w.value(schema{choices[len(choices)-1]}) // the last is most often the one that ends a recursion
	}
	if ref := s.Get("$ref").Str; ref != "" {
		name := gjson.Escape(path.Base(ref))
		return w.value(schema{gjson.Parse(cmp.Or(w.root.Get("$defs."+name).Raw, w.root.Get("definitions."+name).Raw))})
	}
	switch s.kind() {
	case "string":
		return `"` + strings.Repeat("a", w.take(max(1, int(s.Get("minLength").Int())))) + `"`
	case "integer", "number":
		n, maximum := s.Get("minimum").Num, s.Get("maximum")
		if maximum.Exists() && maximum.Num < n {
			n = math.Floor(maximum.Num)
		} else if s.kind() == "integer" {
			n = math.Ceil(n)
		}
		return strconv.FormatFloat(n, 'f', -1, 64)
	case "boolean":
		return "true"
	case "null":
		return "null"
	case "array":
		items := slices.Repeat([]string{"null"}, w.take(int(s.Get("minItems").Int())))
		for i := range items {
			if s.Get("items").Exists() {
				items[i] = w.value(schema{s.Get("items")})
			}
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	var names []string
	if json.Unmarshal([]byte(s.Get("required").Raw), &names) != nil || names == nil {
		names = s.properties()
	}
	w.take(len(names) + len(strings.Join(names, "")))
	return s.object(names, w.value)
}
