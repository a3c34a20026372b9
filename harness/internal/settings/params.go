package settings

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/tidwall/gjson"
	"go.yaml.in/yaml/v3"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/secret"
)

// Param is one free parameter of a config.
type Param struct {
	Name    string
	Value   string // as written in the plan
	Literal bool   // Value is a number or a boolean that JSON spells the same way, not a string
}

// Params are a config's parameters in the plan's order. They marshal to a JSON object.
type Params []Param

// Get returns the value of the named parameter.
func (ps Params) Get(name string) (string, bool) {
	p, found := lo.Find(ps, func(p Param) bool { return p.Name == name })
	return p.Value, found
}

// MarshalJSON implements [json.Marshaler].
func (ps Params) MarshalJSON() ([]byte, error) {
	members := plain.Each(ps, func(p Param) string {
		value := p.Value
		if !p.Literal {
			value = jsonString(value)
		}
		return jsonString(p.Name) + ":" + value
	})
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

func (ps Params) names() []string { return plain.Each(ps, func(p Param) string { return p.Name }) }

// placeholder matches {name}, and {{name}}, which stands for the text {name}.
// No JSON object matches, since its keys are in quotes.
var placeholder = regexp.MustCompile(`\{\{[A-Za-z_][\w-]*\}\}|\{[A-Za-z_][\w-]*\}`)

// fill returns the text of n with values in place of its placeholders.
// What came from a variable has none.
func (d document) fill(n *yaml.Node, what string, values Params) (text string) {
	for _, p := range d.piecesOf(n, what) {
		if p.variable == "" {
			p.text = d.fillText(n, p.text, what, values)
		}
		text += p.text
	}
	return text
}

func (d document) fillText(n *yaml.Node, text, what string, values Params) string {
	return placeholder.ReplaceAllStringFunc(text, func(match string) string {
		name := match[1 : len(match)-1]
		if strings.HasPrefix(name, "{") {
			return name
		}
		value, known := values.Get(name)
		switch {
		case !known && len(values) == 0:
			d.failf(n, "unknown placeholder %s in %s: there are no parameters to fill in. To keep the braces as text, write {%[1]s}", match, what)
		case !known:
			hint := suggest(name, values.names(), "{%s}", "the placeholders are {"+strings.Join(values.names(), "}, {")+"}.")
			d.failf(n, "unknown placeholder %s in %s: %s To keep the braces as text, write {%[1]s}", match, what, hint)
		case name == "model" && value == "":
			d.failf(n, "{model} has no value: set SLOBENCH_MODEL, or model in the plan")
		default:
			return value
		}
		return name
	})
}

// maxConfigs bounds a plan, and each matrix before its exclusions.
const maxConfigs = 1000

var paramName = regexp.MustCompile(`^[A-Za-z_][\w-]{0,63}$`)

// combinations returns the parameters of each config that one entry stands for:
// its fixed params, then one value from each axis of its matrix, the last axis varying fastest.
// It also returns the names of the axes.
func (d document) combinations(fields map[string]*yaml.Node) (all []Params, axes []string) {
	var fixed Params
	for _, e := range d.entries(fields["params"], "params") {
		fixed = append(fixed, d.param(e, e.value))
	}
	all = []Params{fixed}
	for _, e := range d.entries(fields["matrix"], "matrix") {
		values := items(e.value)
		if _, twice := fixed.Get(e.key); twice {
			d.failf(e.at, "%s is in both params and matrix", e.key)
		}
		if len(values) == 0 {
			d.failf(e.at, "%s has no values in the matrix", e.key)
			return nil, nil
		}
		if len(all)*len(values) > maxConfigs {
			d.failf(fields["matrix"], "the matrix has more than %d combinations", maxConfigs)
			return nil, nil
		}
		var wider []Params
		for _, params := range all {
			for _, value := range values {
				wider = append(wider, append(slices.Clone(params), d.param(e, value)))
			}
		}
		all, axes = wider, append(axes, e.key)
	}
	if n := fields["exclude"]; n != nil {
		all = d.exclude(n, all)
	}
	return all, axes
}

func (d document) param(e entry, n *yaml.Node) Param {
	p := Param{Name: e.key, Value: d.scalar(n, "a value of "+e.key)}
	p.Literal = slices.Contains([]string{"!!int", "!!float", "!!bool"}, n.ShortTag()) && json.Valid([]byte(n.Value))
	_, secrets := secret.Mask(p.Value)
	switch {
	case !paramName.MatchString(p.Name):
		d.failf(e.at, "%.70q cannot name a parameter: use up to 64 letters, digits, _ and -, starting with a letter", p.Name)
	case p.Name == "name" || p.Name == "port":
		d.failf(e.at, "%s cannot name a parameter, because slobench uses that name itself", p.Name)
	case isNull(n):
		d.failf(e.at, "%s has no value", p.Name)
	case (len(secrets) > 0 || secret.IsName(p.Name) && p.Value != "") && !p.Literal:
		d.failf(e.at, "%s looks like a secret, and parameters are written to the results: rename it, or put it in the launch's env", p.Name)
	}
	return p
}

// exclude drops the combinations that match every key of some rule.
// A rule that matches nothing is a fault, as it is most likely mistyped.
func (d document) exclude(rules *yaml.Node, all []Params) []Params {
	if len(all[0]) == 0 {
		d.failf(rules, "exclude needs a matrix beside it")
		return all
	}
	kept := slices.Clone(all)
	for _, rule := range items(rules) {
		before := len(d.all)
		wanted := d.fields(rule, "an exclusion", all[0].names()...)
		matches := func(params Params) bool {
			for name, values := range wanted {
				value, _ := params.Get(name)
				if !slices.ContainsFunc(items(values), func(n *yaml.Node) bool { return n.Value == value }) {
					return false
				}
			}
			return true
		}
		if len(d.all) > before {
			continue
		}
		if !slices.ContainsFunc(all, matches) {
			d.failf(rule, "this exclusion matches nothing in the matrix")
		}
		kept = slices.DeleteFunc(kept, matches)
	}
	if len(kept) == 0 {
		d.failf(rules, "the exclusions remove every combination of the matrix")
	}
	return kept
}
