package sim

import (
	"encoding/json"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A schema is the part of a JSON Schema that the simulator heeds.
type schema struct {
	Type       json.RawMessage   `json:"type"` // a name, or a list of them
	Properties map[string]schema `json:"properties"`
	Required   []string          `json:"required"`
	Items      *schema           `json:"items"`
	MinItems   int               `json:"minItems"`
	MinLength  int               `json:"minLength"`
	Minimum    float64           `json:"minimum"`
	Maximum    *float64          `json:"maximum"`
	Const      json.RawMessage   `json:"const"`
	Enum       []json.RawMessage `json:"enum"`
	AnyOf      []schema          `json:"anyOf"`
	OneOf      []schema          `json:"oneOf"`

	Ref         string            `json:"$ref"`
	Defs        map[string]schema `json:"$defs"`
	Definitions map[string]schema `json:"definitions"`
}

// maxExample is the steps and the characters that an example may take, since a schema can refer to itself.
const maxExample = 1 << 12

func readSchema(source json.RawMessage) *schema {
	var s schema
	_ = json.Unmarshal(source, &s) // what cannot be read is not heeded
	return &s
}

// kind returns the first of the schema's types. Without any it is "object".
func (s schema) kind() string {
	if quoted := strings.SplitN(string(s.Type), `"`, 3); len(quoted) == 3 {
		return quoted[1]
	}
	return "object"
}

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
	if len(s.Properties) == 0 {
		return wrong(s)
	}
	return s.object(slices.Sorted(maps.Keys(s.Properties)), wrong)
}

func (s schema) object(names []string, value func(schema) string) string {
	members := make([]string, len(names))
	for i, name := range names {
		members[i] = string(encode(name)) + ":" + value(s.Properties[name])
	}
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

func (w *exampleWriter) literal(value json.RawMessage) string {
	w.take(len(value))
	return string(value)
}

func (w *exampleWriter) value(s schema) string {
	switch choices := slices.Concat(s.AnyOf, s.OneOf); {
	case w.take(1) == 0:
		return "null"
	case s.Const != nil:
		return w.literal(s.Const)
	case len(s.Enum) > 0:
		return w.literal(s.Enum[0])
	case len(choices) > 0:
		return w.value(choices[len(choices)-1]) // the last is most often the one that ends a recursion
	case s.Ref != "":
		target, found := w.root.Defs[path.Base(s.Ref)]
		if !found {
			target = w.root.Definitions[path.Base(s.Ref)]
		}
		return w.value(target)
	}
	switch s.kind() {
	case "string":
		return `"` + strings.Repeat("a", w.take(max(1, s.MinLength))) + `"`
	case "integer", "number":
		n := s.Minimum
		if s.Maximum != nil && *s.Maximum < n {
			n = math.Floor(*s.Maximum)
		} else if s.kind() == "integer" {
			n = math.Ceil(n)
		}
		return strconv.FormatFloat(n, 'f', -1, 64)
	case "boolean":
		return "true"
	case "null":
		return "null"
	case "array":
		items := make([]string, w.take(s.MinItems))
		for i := range items {
			items[i] = "null"
			if s.Items != nil {
				items[i] = w.value(*s.Items)
			}
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	names := s.Required
	if names == nil {
		names = slices.Sorted(maps.Keys(s.Properties))
	}
	w.take(len(names) + len(strings.Join(names, "")))
	return s.object(names, w.value)
}
