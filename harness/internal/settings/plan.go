package settings

import (
	"cmp"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/simconfig"
	"github.com/slobench/slobench/harness/internal/text/plain"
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

func readPlan(f *faults, a assignment, env environment) plan {
	d, root := openDocument(f, a, fixtures.Files("plans"))
	p := plan{doc: d, name: cmp.Or(d.path, d.name), settings: layer{}}
	if root == nil {
		return p
	}
	before := len(f.all)
	d.imports.pieces = map[*yaml.Node][]piece{}
	d.imports.uses = d.importAll(root, "", env)
	p.doc = d
	if len(f.all) > before { // whatever uses a missing value would be reported too
		return p
	}
	fields := d.fields(root, "the plan", append([]string{"version", "configs"}, plain.Each(variables(), variable.key)...)...)
	d.checkVersion(fields["version"])
	p.configs = fields["configs"]
	for _, v := range variables() {
		switch n := fields[v.key()]; {
		case n == nil:
		case v.name() == "URL":
			d.failf(n, "url cannot be at the top level of a plan: put it in an entry of configs, or leave configs out and set SLOBENCH_URL")
		case v.name() == "REPLICAS":
			d.failf(n, "replicas cannot be at the top level of a plan: put it in an entry of configs, or set SLOBENCH_REPLICAS")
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

// configVariables are the keys of a config that are checked as variables are.
type configVariables struct {
	GPUs         int           `env:"GPUS" min:"1" max:"1000000" example:"8"`
	Required     bool          `env:"REQUIRED" example:"true"`
	Baseline     bool          `env:"BASELINE" example:"true"`
	URL          string        `env:"URL" is:"url" example:"http://localhost:8000"`
	StartTimeout time.Duration `env:"START_TIMEOUT" default:"10m" min:"1ns" example:"30m"`
}

// configReader turns a plan's entries into configs.
type configReader struct {
	document
	settings Settings // the defaults
	env      environment
	keyNames []string // the variables named by api_key_env
}

// readConfigs returns the plan's configs, and the variables that they take keys from.
func readConfigs(p plan, s Settings, env environment) ([]Config, []string) {
	r := &configReader{document: p.doc, settings: s, env: env}
	if len(items(p.configs)) == 0 {
		r.failf(p.configs, "configs is empty: list one, or leave the key out to measure SLOBENCH_URL")
	}
	var configs []Config
	taken := map[string]bool{}
	for _, n := range items(p.configs) {
		fields := r.fields(n, "a config",
			"name", "gpus", "required", "baseline", "model", "params", "matrix", "exclude", "url", "replicas", "api_key_env", "launch", "sim")
		all, axes := r.combinations(fields)
		if len(configs)+len(all) > maxConfigs {
			r.failf(n, "the plan has more than %d configs", maxConfigs)
			break
		}
		for _, params := range all {
			c := r.config(n, fields, params)
			c.Name = r.configName(n, fields["name"], params, axes)
			folded := strings.ToLower(c.Name) // names become files, and some file systems ignore case
			if taken[folded] && c.Name != "" {
				r.failf(cmp.Or(fields["name"], n),
					"two configs are named %s; in a matrix, the name must use every parameter that varies", c.Name)
			}
			configs, taken[folded] = append(configs, c), true
		}
	}
	return configs, r.keyNames
}

func (r *configReader) config(n *yaml.Node, fields map[string]*yaml.Node, params Params) Config {
	model, _ := params.Get("model")
	c := Config{Params: params, Model: cmp.Or(model, r.settings.Model)}
	if value := fields["model"]; value != nil {
		c.Model = r.fill(value, "model", params)
	}
	values := append(Params{{Name: "model", Value: c.Model}}, params...)

	given := layer{}
	for _, name := range []string{"tp", "gpus"} {
		if text, ok := params.Get(name); ok && fields["gpus"] == nil {
			given["GPUS"] = assignment{text: text, key: name, place: r.place(n)}
		}
	}
	for _, key := range []string{"gpus", "required", "baseline", "url"} {
		if value := fields[key]; value != nil {
			given[strings.ToUpper(key)] = assignment{text: r.fill(value, key, values), key: key, place: r.place(value)}
		}
	}
	v := parse[configVariables](r.faults, given)
	c.GPUs, c.Required, c.Baseline, c.URL = cmp.Or(v.GPUs, r.settings.GPUs), v.Required, v.Baseline, v.URL

	kinds := slices.DeleteFunc([]string{"url", "launch", "sim"}, func(key string) bool { return fields[key] == nil })
	if len(kinds) != 1 {
		r.failf(n, "a config needs exactly one of url, launch and sim (sim: {} is the built-in simulator with its defaults)")
	}
	if value := fields["launch"]; value != nil {
		c.Launch = r.launch(value, append(values, Param{Name: "port", Value: "{port}"}))
		r.checkPublic(value, c.Launch, values)
	}
	if value := fields["sim"]; value != nil {
		c.Sim = &simconfig.Config{}
		r.decode(value, "sim", reflect.ValueOf(c.Sim).Elem(), values)
		for _, err := range simconfig.Problems(*c.Sim) {
			r.failf(value, "sim: %v", err)
		}
	}
	if value := fields["replicas"]; value != nil {
		c.Replicas = splitList(strings.Join(r.arguments(value, values), ","))
	}
	if value := fields["api_key_env"]; value != nil {
		c.APIKey = r.apiKey(value)
	}
	return c
}

var (
	safeName    = regexp.MustCompile(`^[A-Za-z0-9][\w.=-]{0,99}$`)
	unsafeParts = regexp.MustCompile(`[^\w.-]+`)
)

// configName fills in the entry's name or, in a matrix without one, joins the axes: tp4_mns64.
func (r *configReader) configName(n, template *yaml.Node, params Params, axes []string) string {
	safe := slices.Clone(params)
	var parts []string
	for i, p := range safe {
		safe[i].Value = unsafeParts.ReplaceAllString(p.Value, "-")
		if slices.Contains(axes, p.Name) {
			parts = append(parts, p.Name+safe[i].Value)
		}
	}
	switch {
	case template != nil:
		return r.checkName(template, r.fill(template, "name", safe))
	case parts != nil:
		return r.checkName(n, strings.Join(parts, "_"))
	}
	r.failf(n, "a config needs a name")
	return ""
}

func (d document) checkName(n *yaml.Node, name string) string {
	if !safeName.MatchString(name) {
		d.failf(n, "the name %.110q must be up to 100 letters, digits and _ . = -, starting with a letter or digit", name)
	}
	return name
}

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (r *configReader) apiKey(n *yaml.Node) string {
	name := r.scalar(n, "api_key_env")
	key := strings.TrimSpace(r.env[name])
	r.keyNames = append(r.keyNames, name)
	switch { // people paste the key itself here, so only an upper-case name is quoted
	case key == "" && r.imports.pieces[n] != nil:
		r.failf(n, "api_key_env takes the name of a variable without {env:} around it")
	case key == "" && (!variableName.MatchString(name) || name != strings.ToUpper(name)):
		r.failf(n, "api_key_env must be the name of a variable that is set, not the key itself (for example api_key_env: SLOBENCH_API_KEY)")
	case key == "":
		r.failf(n, "api_key_env: the variable %s is not set", name)
	case checkKey(key) != nil:
		r.failf(n, "api_key_env: the variable %s %v", name, checkKey(key))
	}
	return key
}

func (r *configReader) launch(n *yaml.Node, values Params) *Launch {
	before := len(r.all)
	fields := r.fields(n, "launch", "command", "env", "ready_path", "start_timeout")
	l := &Launch{ReadyPath: defaultReadyPath, Dir: r.dir}
	command := fields["command"]
	if command != nil && command.Kind == yaml.SequenceNode {
		l.Command = r.arguments(command, values)
	}
	if len(l.Command) == 0 {
		r.failf(cmp.Or(command, n), `launch needs a command that is a list of arguments, since no shell splits it `+
			`(for example command: [vllm, serve, "{model}", --port, "{port}"])`)
		return l
	}
	for _, e := range r.entries(fields["env"], "env") {
		if !variableName.MatchString(e.key) {
			r.failf(e.at, "a key of env must be the name of a variable (for example CUDA_VISIBLE_DEVICES: \"0,1\")")
		}
		l.Env = append(l.Env, e.key+"="+r.fill(e.value, e.key, values))
	}
	if value := fields["ready_path"]; value != nil {
		l.ReadyPath = r.scalar(value, "ready_path")
		if !strings.HasPrefix(l.ReadyPath, "/") {
			r.failf(value, "ready_path must start with / (for example ready_path: /health)")
		}
	}
	given := layer{}
	if value := fields["start_timeout"]; value != nil {
		given["START_TIMEOUT"] = assignment{text: r.scalar(value, "start_timeout"), key: "start_timeout", place: r.place(value)}
	}
	l.StartTimeout = parse[configVariables](r.faults, given).StartTimeout
	if len(r.all) == before && !l.takesPort() {
		r.failf(n, `launch must tell the server its port: put "{port}" in the command or env`)
	}
	return l
}

// checkPublic refuses a value that is written to the results, if the command uses it as a secret.
func (r *configReader) checkPublic(n *yaml.Node, l *Launch, values Params) {
	_, secrets := l.masked()
	for _, p := range values {
		if p.Name == "model" && !scheme.MatchString(p.Value) { // a header or a query may well name the model
			continue
		}
		if slices.ContainsFunc(secrets, func(text string) bool { return !tooShort(text) && strings.Contains(p.Value, text) }) {
			r.failf(n, "{%s} holds a secret of the launch command, and is written to the results: put the secret in the command", p.Name)
		}
	}
}

// arguments flattens lists within the list, so that configs can share arguments through an alias.
func (d document) arguments(n *yaml.Node, values Params) []string {
	if n.Kind != yaml.SequenceNode {
		return []string{d.fill(n, "an argument", values)}
	}
	return slices.Concat(plain.Each(n.Content, func(item *yaml.Node) []string { return d.arguments(item, values) })...)
}

// decode sets target by its yaml tags, with the placeholders and the messages
// that the library's own decoding lacks.
func (r *configReader) decode(n *yaml.Node, what string, target reflect.Value, values Params) {
	switch parser := parsers()[target.Type()]; {
	case parser != nil:
		if parsed, err := parser(r.fill(n, what, values)); err != nil {
			r.failf(n, "%s: %v", what, err)
		} else {
			target.Set(reflect.ValueOf(parsed))
		}
	case target.Kind() == reflect.String:
		target.SetString(r.fill(n, what, values))
	case target.Kind() == reflect.Slice:
		target.Set(reflect.MakeSlice(target.Type(), len(items(n)), len(items(n))))
		for i, item := range items(n) {
			r.decode(item, what, target.Index(i), values)
		}
	case target.Kind() == reflect.Struct:
		byKey := map[string]reflect.Value{}
		for field, value := range target.Fields() {
			if key, _, _ := strings.Cut(field.Tag.Get("yaml"), ","); key != "" && key != "-" {
				byKey[key] = value
			}
		}
		fields := r.fields(n, what, sortedKeys(byKey)...)
		for _, key := range sortedKeys(fields) {
			r.decode(fields[key], key, byKey[key], values)
		}
	default:
		r.failf(n, "%s cannot be set in a plan", what)
	}
}
