package settings

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"
)

// Param is one free parameter of a config.
type Param struct {
	Name    string
	Value   string // as written in the plan
	Literal bool   // Value is a JSON number or boolean, not a string
}

// Params are a config's parameters in the plan's order. They marshal to a JSON object.
type Params []Param

// Get returns the value of the named parameter.
func (ps Params) Get(name string) (string, bool) {
	for _, p := range ps {
		if p.Name == name {
			return p.Value, true
		}
	}
	return "", false
}

// MarshalJSON implements [json.Marshaler].
func (ps Params) MarshalJSON() ([]byte, error) {
	members := make([]string, len(ps))
	for i, p := range ps {
		value := p.Value
		if !p.Literal {
			value = jsonString(value)
		}
		members[i] = jsonString(p.Name) + ":" + value
	}
	return []byte("{" + strings.Join(members, ",") + "}"), nil
}

// UnmarshalJSON implements [json.Unmarshaler].
func (ps *Params) UnmarshalJSON(data []byte) error {
	object := gjson.ParseBytes(data)
	if object.Type == gjson.Null {
		return nil
	}
	if !object.IsObject() {
		return errors.New("params must be a JSON object")
	}
	*ps = nil
	for name, value := range object.All() {
		p := Param{Name: name.Str, Value: value.Str}
		if value.Type != gjson.String {
			p.Value, p.Literal = value.Raw, true
		}
		*ps = append(*ps, p)
	}
	return nil
}

func jsonString(s string) string {
	quoted, _ := json.Marshal(s) // a string always marshals
	return string(quoted)
}

func (ps Params) names() []string {
	names := make([]string, len(ps))
	for i, p := range ps {
		names[i] = p.Name
	}
	return names
}

// placeholder matches {name}, and {{name}}, which stands for the text {name}.
// No JSON object matches, since its keys are in quotes.
var placeholder = regexp.MustCompile(`\{\{[A-Za-z_][\w-]*\}\}|\{[A-Za-z_][\w-]*\}`)

// fill returns the text of n with values in place of its placeholders.
func (d document) fill(n *yaml.Node, what string, values Params) string {
	return placeholder.ReplaceAllStringFunc(d.scalar(n, what), func(match string) string {
		name := match[1 : len(match)-1]
		if strings.HasPrefix(name, "{") {
			return name
		}
		value, known := values.Get(name)
		switch {
		case !known && len(values) == 0:
			d.failf(n, "unknown placeholder %s in %s: this config has no parameters", match, what)
		case !known:
			hint := "the placeholders are {" + strings.Join(values.names(), "}, {") + "}."
			if meant, near := nearest(name, values.names()); near {
				hint = "did you mean {" + meant + "}?"
			}
			d.failf(n, "unknown placeholder %s in %s: %s To keep the braces as text, write {%[1]s}", match, what, hint)
		case name == "model" && value == "":
			d.failf(n, "{model} has no value: set SLOBENCH_MODEL, or model in the plan")
		default:
			return value
		}
		return name
	})
}
