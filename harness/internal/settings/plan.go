package settings

import (
	"cmp"

	"go.yaml.in/yaml/v3"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// plan is a plan file whose top level has been read. The zero value is no plan.
type plan struct {
	doc      document
	name     string // the absolute path, or the name of an embedded plan
	settings layer
	workload *yaml.Node // classes written in place; a preset or file is among the settings
	configs  *yaml.Node
}

func readPlan(f *faults, a assignment) plan {
	d, root := openDocument(f, a, fixtures.Files("plans"))
	p := plan{doc: d, name: cmp.Or(d.path, d.name), settings: layer{}}
	if root == nil {
		return p
	}
	known := []string{"version", "configs"}
	for _, v := range variables() {
		known = append(known, v.key())
	}
	fields := d.fields(root, "the plan", known...)
	d.checkVersion(fields["version"])
	p.configs = fields["configs"]
	for _, v := range variables() {
		switch n := fields[v.key()]; {
		case n == nil:
		case v.name() == "URL":
			d.failf(n, "url cannot be at the top level of a plan: put it in an entry of configs, or leave configs out and set SLOBENCH_URL")
		case v.is("noplan"):
			d.failf(n, "%s cannot be set in a plan: set the variable %s", v.key(), prefix+v.name())
		case v.name() == "WORKLOAD" && n.Kind != yaml.ScalarNode:
			p.workload = n
			p.settings[v.name()] = assignment{key: v.key(), place: d.place(n)}
		default:
			d.assign(p.settings, v, v.key(), n)
		}
	}
	return p
}

// yieldTo drops what the plan says in one way where the environment says it in another.
func (p *plan) yieldTo(given layer) {
	for variable, replaced := range map[string]string{
		"REQUESTS": "DURATION", "PROMPT": "PROMPT_FILE", "PROMPT_FILE": "PROMPT", "BASELINE_URL": "BASELINE",
	} {
		if given.has(variable) {
			delete(p.settings, replaced)
		}
	}
	if given.has("WORKLOAD") {
		p.workload = nil
		for _, v := range variablesOf[workload.Class]() {
			delete(p.settings, v.name())
		}
	}
}
