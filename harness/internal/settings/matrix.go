package settings

import (
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/slobench/slobench/harness/internal/text/secret"
)

// maxConfigs bounds a plan, and each matrix before its exclusions.
const maxConfigs = 1000

var paramName = regexp.MustCompile(`^[A-Za-z_][\w-]{0,63}$`)

// combinations returns the parameters of each config that one entry stands for:
// its fixed params, then one value from each axis of its matrix, the last axis varying fastest.
// It also returns the names of the axes.
func (d document) combinations(fields map[string]*yaml.Node) (all []Params, axes []string) {
	var fixed Params
	if n := fields["params"]; n != nil {
		for _, e := range d.entries(n, "params") {
			fixed = append(fixed, d.param(e, e.value))
		}
	}
	all = []Params{fixed}
	if n := fields["matrix"]; n != nil {
		for _, e := range d.entries(n, "matrix") {
			values := items(e.value)
			if _, twice := fixed.Get(e.key); twice {
				d.failf(e.at, "%s is in both params and matrix", e.key)
			}
			if len(values) == 0 {
				d.failf(e.at, "%s has no values in the matrix", e.key)
				return nil, nil
			}
			if len(all)*len(values) > maxConfigs {
				d.failf(n, "the matrix has more than %d combinations", maxConfigs)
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
	}
	if n := fields["exclude"]; n != nil {
		all = d.exclude(n, all)
	}
	return all, axes
}

func (d document) param(e entry, n *yaml.Node) Param {
	p := Param{Name: e.key, Value: d.scalar(n, "a value of "+e.key), Literal: isLiteral(n)}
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
