package settings

import (
	"cmp"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// classText is one class as it is written.
type classText struct {
	name, place  string
	weight, rate float64
	preset, own  layer // lengths and the like: of the preset that it builds on, and its own
	slo          layer
}

// readWorkload returns the classes and the SLO. For each value, the order of
// precedence is the environment, the class itself, the plan's top level, a preset, the default.
// A non-generative route, if that is the run's, goes to each class that names none.
func readWorkload(f *faults, texts []classText, p plan, given layer, api string) ([]workload.Class, slo.SLO) {
	var ofOnlyClass layer
	if len(texts) == 1 { // requests carry a class only in a mix
		ofOnlyClass = texts[0].slo
	}
	overall := parseSLO(f, defaults(sloVariables()), p.settings, ofOnlyClass, given)
	classes := plain.Each(texts, func(t classText) workload.Class { return t.destination(f, api) })
	bothKinds := workload.BothKinds(classes)
	for i, text := range texts {
		top, env := p.settings, given
		if bothKinds {
			top, env = top.suiting(classes[i].API), env.suiting(classes[i].API)
		}
		text.fill(f, &classes[i], text.preset, top, text.own, env)
		if text.own.has("IMAGE_SIZE") && !overlay(text.preset, top, text.own, env).has("IMAGES") && !overlay(top, env).has("TRACE") {
			f.addf("%s needs a number of images (for example images: 1)", text.own["IMAGE_SIZE"])
		}
		if len(texts) == 1 {
			break
		}
		if text.name == "" || slices.ContainsFunc(texts[:i], func(t classText) bool { return t.name == text.name }) {
			f.addf("%s: each class of a mix needs a name of its own", text.place)
		}
		if limits := text.limits(f, given); limits != (slo.Class{Name: text.name}) {
			overall.Classes = append(overall.Classes, limits)
		}
	}
	all, images := overlay(p.settings, given), slices.ContainsFunc(classes, func(c workload.Class) bool { return c.Images > 0 })
	if all.has("IMAGE_SIZE") && !all.has("IMAGES") && !all.has("TRACE") && !images {
		f.addf("%s needs a number of images (for example SLOBENCH_IMAGES=1)", all["IMAGE_SIZE"])
	}
	return classes, overall
}

// suiting returns l without what only the other kind of route can take.
func (l layer) suiting(api string) layer {
	l = maps.Clone(l)
	if !apis.Generates(api) {
		delete(l, "TURNS")
		delete(l, "IMAGES")
	} else {
		delete(l, "BATCH_SIZE")
	}
	return l
}

// NonGenerativeAPI returns the run's route if that is embeddings or rerank, by SLOBENCH_API or by the end of every config's URL.
func (s Settings) NonGenerativeAPI() string {
	api := s.API
	byURL := slices.Compact(plain.Each(s.Configs, func(c Config) string { return nonGenerativeAPIIn(c.URL) }))
	if api == "" && len(byURL) == 1 {
		api = byURL[0]
	}
	if apis.Generates(api) {
		return ""
	}
	return api
}

// nonGenerativeAPIIn returns the non-generative route that a URL ends in, if any.
func nonGenerativeAPIIn(address string) string {
	u, err := splitURL(address)
	if err != nil {
		return ""
	}
	return map[string]string{"embeddings": apis.Embeddings, "rerank": apis.Rerank, "reranking": apis.Rerank}[path.Base(u.Path)]
}

// destination returns the class with its name, route, model, credentials and extra body. Its own fields join those of its preset.
func (t classText) destination(f *faults, api string) workload.Class {
	c := workload.Class{Name: t.name, Weight: t.weight, Rate: t.rate, API: api}
	for _, l := range []layer{t.preset, t.own} {
		var own Settings
		apply(f, &own, l)
		c.API, c.Model = cmp.Or(own.API, c.API), cmp.Or(own.Model, c.Model)
		c.Credentials = workload.Credentials{APIKey: own.APIKey, Headers: own.Headers} // no preset has any
		if c.ExtraBody == nil {
			c.ExtraBody = own.ExtraBody
		}
		maps.Copy(c.ExtraBody, own.ExtraBody)
	}
	c.PublicBody, _ = maskBody(c.ExtraBody, nil)
	c.OwnKey, c.HeaderNames = c.APIKey != "", slices.Sorted(maps.Keys(c.Headers))
	return c
}

// DefaultInput returns the length of a prompt on a route, where none is given. Many embedding models take only 512 tokens.
func DefaultInput(api string) workload.Length {
	if !apis.Generates(api) {
		return workload.Fixed(256)
	}
	return parse[workload.Class](&faults{}).Input
}

// fill sets the prompts and lengths of c, whose route is known.
func (t classText) fill(f *faults, c *workload.Class, layers ...layer) {
	before := len(f.all)
	apply(f, c, slices.Insert(layers, 0, defaults(variablesOf[workload.Class]()))...)
	all := overlay(layers...)
	if !all.has("INPUT_TOKENS") {
		c.Input = DefaultInput(c.API)
	}
	if c.Dataset != "" && !all.has("INPUT_TOKENS") {
		c.Input = workload.Length{}
	}
	if !apis.Generates(c.API) || c.Dataset != "" && !all.has("OUTPUT_TOKENS") {
		c.Output = workload.Length{}
	}
	if len(f.all) == before && c.Dataset == "" && c.PrefixTokens >= c.Input.Min() {
		f.addf("%s is %d, but prompts are as short as %d tokens: the prefix is part of the prompt, so it must be shorter",
			all["PREFIX_TOKENS"], c.PrefixTokens, c.Input.Min())
	}
	if err := c.CheckRoute(); err != nil && len(f.all) == before {
		given := slices.DeleteFunc([]string{"BATCH_SIZE", "IMAGES", "IMAGE_SIZE", "TURNS"}, func(name string) bool { return !all.has(name) })
		causes := plain.Each(given, func(name string) string { return all[name].String() })
		f.addf("%s: %w", strings.Join(causes, ", "), err)
	}
}

// classTexts returns at least one class, and what a workload file takes from the environment.
func classTexts(f *faults, p plan, given layer, env environment) (texts []classText, uses []use) {
	switch named := cmp.Or(given["WORKLOAD"], p.settings["WORKLOAD"]); {
	case p.workload != nil:
		texts = p.doc.classes(p.workload)
	case named.key != "":
		texts, uses = openWorkload(f, named, env)
	}
	if len(texts) == 0 {
		return []classText{{}}, uses
	}
	return texts, uses
}

// openWorkload reads a preset or a workload file. The file holds what a plan's
// workload key holds, either bare or under that key beside a version.
func openWorkload(f *faults, a assignment, env environment) ([]classText, []use) {
	d, root := openDocument(f, a, fixtures.Files("workloads"))
	if root == nil {
		return nil, nil
	}
	wraps := func(e entry) bool { return e.key == "workload" }
	if root.Kind == yaml.MappingNode && slices.ContainsFunc(d.entries(root, "a workload file"), wraps) {
		fields := d.fields(root, "a workload file", "version", "workload")
		d.checkVersion(fields["version"])
		root = fields["workload"]
		if root == nil {
			return nil, nil
		}
	}
	before := len(f.all)
	d.imports.pieces = map[*yaml.Node][]piece{}
	var uses []use
	for _, class := range items(root) {
		for _, e := range d.entries(class, "a workload class") {
			if e.key == "api_key" || e.key == "headers" { // elsewhere in such a file, a placeholder is text
				uses = append(uses, d.importAll(e.value, "workload."+e.key, env)...)
			}
		}
	}
	if len(f.all) > before { // whatever uses a missing value would be reported too
		return nil, uses
	}
	texts := d.classes(root)
	if d.path == "" {
		for i, text := range texts {
			texts[i].preset, texts[i].own = overlay(text.preset, text.own), nil
		}
	}
	return texts, uses
}

func (d document) classes(n *yaml.Node) []classText {
	const most = 100
	if count := len(items(n)); count == 0 || count > most {
		d.failf(n, "a workload has from 1 to %d classes, not %d", most, count)
		return nil
	}
	return plain.Each(items(n), d.class)
}

func (d document) class(n *yaml.Node) classText {
	// A class may have these settings of a run for itself. No variable replaces a class's own.
	own := []string{"API", "MODEL", "EXTRA_BODY", "API_KEY", "HEADERS"}
	ofRun := slices.DeleteFunc(variablesOf[Settings](), func(v variable) bool { return !slices.Contains(own, v.name()) })
	shape := append(variablesOf[workload.Class](), ofRun...)
	keys := append([]string{"name", "weight", "rate", "preset", "slo", "pass_rate"}, plain.Each(shape, variable.key)...)
	fields := d.fields(n, "a workload class", keys...)
	t := classText{place: d.place(n), own: layer{}}
	for _, v := range shape {
		d.assign(t.own, v, v.key(), fields[v.key()])
	}
	if value := fields["preset"]; value != nil {
		t.name, t.preset = d.preset(value)
	}
	if value := fields["name"]; value != nil {
		t.name = strings.TrimSpace(d.scalar(value, "name"))
		if err := recorded.CheckClassName(t.name); err != nil {
			d.failf(value, "%.110q %v", t.name, err)
		}
	}
	if value := fields["weight"]; value != nil {
		var err error
		t.weight, err = parseNumber(value.Value)
		if err != nil || t.weight <= 0 || t.weight > 1e9 {
			d.failf(value, "weight: %.40q must be a number above 0 and up to 1e9 (for example weight: 3)", value.Value)
		}
	}
	if value := fields["rate"]; value != nil {
		var err error
		t.rate, err = parseNumber(value.Value)
		if err != nil || t.rate < 1e-5 || t.rate > 1e6 {
			d.failf(value, "rate: %.40q must be a number from 0.00001 to 1000000 (for example rate: 2)", value.Value)
		} else if t.weight > 0 {
			d.failf(value, "a class has a weight or a rate, not both")
		}
	}
	t.slo = d.sloTexts(fields, "a class's slo")
	return t
}

// sloTexts returns the limits under the key slo of some fields, and the pass_rate that stands beside that or in it.
func (d document) sloTexts(fields map[string]*yaml.Node, what string) layer {
	keys := plain.Each(slo.Metrics[:], func(metric slo.Definition) string { return metric.Key })
	limits, texts := d.fields(fields["slo"], what, append(keys, "pass_rate")...), layer{}
	for m, key := range keys {
		d.assign(texts, limitVariable(slo.Metric(m)), key, limits[key])
	}
	if limits["pass_rate"] != nil && fields["pass_rate"] != nil {
		d.failf(limits["pass_rate"], "pass_rate is given both in slo and beside it: keep one")
	}
	d.assign(texts, sloVariables()[slo.Count], "pass_rate", cmp.Or(limits["pass_rate"], fields["pass_rate"]))
	return texts
}

// preset returns the name and the values of the embedded class that n names.
func (d document) preset(n *yaml.Node) (string, layer) {
	name := d.scalar(n, "preset")
	if _, err := fs.Stat(fixtures.Files("workloads"), name+".yaml"); err != nil {
		d.failf(n, "preset %.40q is not one of %s", name, embeddedNames(fixtures.Files("workloads")))
		return name, nil
	}
	texts, _ := openWorkload(d.faults, assignment{text: name}, nil)
	if len(texts) != 1 {
		d.failf(n, "preset %s is a mix, and a class can build only on a single class", name)
		return name, nil
	}
	return name, texts[0].preset
}
