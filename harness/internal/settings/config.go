package settings

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/sim"
)

// Config is one server to measure. Exactly one of URL, Launch and Sim is set.
// It marshals to JSON without its secrets.
type Config struct {
	Name     string `json:"name"` // unique, and safe as a subtest or file name
	GPUs     int    `json:"gpus"`
	Required bool   `json:"required,omitempty"` // the run fails if this config misses the required rate
	Baseline bool   `json:"baseline,omitempty"` // the other config is compared with it, and nothing else starts it
	Params   Params `json:"params,omitempty"`
	Model    string `json:"model,omitempty"` // empty for the only one served

	URL    string      `json:"url,omitempty"`
	Launch *Launch     `json:"launch,omitempty"`
	Sim    *sim.Config `json:"sim,omitempty"`

	// APIKey is the only key that may be sent to this server.
	APIKey string `json:"-"`
}

// MarshalJSON implements [json.Marshaler].
func (c Config) MarshalJSON() ([]byte, error) {
	type fields Config // without this method
	public := fields(c)
	public.URL = PublicURL(c.URL)
	if c.Launch != nil {
		masked, _ := c.Launch.masked()
		public.Launch = &masked
	}
	return json.Marshal(public)
}

// Launch says how to start a server. Every placeholder has been filled in but
// {port}, which is left to package launch.
type Launch struct {
	Command      []string      `json:"command"`
	Env          []string      `json:"env,omitempty"` // NAME=value
	ReadyPath    string        `json:"ready_path"`
	StartTimeout time.Duration `json:"start_timeout_ns"`
	Dir          string        `json:"-"` // the working directory: the plan's folder
}

const defaultReadyPath = "/health"

func (l Launch) takesPort() bool {
	return strings.Contains(strings.Join(slices.Concat(l.Command, l.Env), " "), "{port}")
}

// String returns the command as one would type it, with placeholders for secrets.
func (l Launch) String() string {
	masked, _ := l.masked()
	var words []string
	for _, entry := range masked.Env {
		name, value, _ := strings.Cut(entry, "=")
		words = append(words, name+"="+quote(value))
	}
	for _, argument := range masked.Command {
		words = append(words, quote(argument))
	}
	return plain.Line(strings.Join(words, " "))
}

// masked returns a copy of l without what looks secret, and what it took out.
func (l Launch) masked() (Launch, plain.Secrets) {
	var secrets plain.Secrets
	hide := func(name, value string) string {
		text, found := maskNamed(name, value)
		secrets = append(secrets, found...)
		return text
	}
	public := l
	public.Command, public.Env = slices.Clone(l.Command), slices.Clone(l.Env)
	for i, argument := range l.Command {
		name, value, joined := strings.Cut(argument, "=")
		switch {
		case i > 0 && isFlag(l.Command[i-1]) && secretName.MatchString(l.Command[i-1]) && !strings.HasPrefix(argument, "--"):
			public.Command[i] = hide(l.Command[i-1], argument)
		case joined && secretName.MatchString(name) && !strings.Contains(name, " "):
			public.Command[i] = name + "=" + hide(name, value)
		default:
			public.Command[i] = hide("", argument)
		}
	}
	for i, entry := range l.Env {
		name, value, _ := strings.Cut(entry, "=")
		public.Env[i] = name + "=" + hide(name, value)
	}
	return public, secrets
}

func isFlag(argument string) bool {
	return strings.HasPrefix(argument, "-") && !strings.Contains(argument, "=")
}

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
	d := json.NewDecoder(bytes.NewReader(data))
	if open, err := d.Token(); err != nil || open == nil {
		return err
	} else if open != json.Delim('{') {
		return errors.New("params must be a JSON object")
	}
	for *ps = nil; d.More(); {
		key, err := d.Token()
		if err != nil {
			return err
		}
		var value json.RawMessage
		if err := d.Decode(&value); err != nil {
			return err
		}
		p := Param{Name: key.(string), Value: string(value)}
		p.Literal = json.Unmarshal(value, &p.Value) != nil
		*ps = append(*ps, p)
	}
	return nil
}

func jsonString(s string) string {
	quoted, _ := json.Marshal(s) // a string always marshals
	return string(quoted)
}

// ownConfigs completes and checks the configs that a test has named, as a plan's are.
func (s Settings) ownConfigs(f *faults, own []Config) []Config {
	configs := slices.Clone(own)
	for i := range configs {
		c := &configs[i]
		if len(own) == 1 {
			c.Name = cmp.Or(c.Name, "default")
		}
		c.GPUs, c.Model = cmp.Or(c.GPUs, s.GPUs), cmp.Or(c.Model, s.Model)
		err := checkKey(c.APIKey)
		switch {
		case !safeName.MatchString(c.Name) || slices.ContainsFunc(configs[:i], func(o Config) bool { return strings.EqualFold(o.Name, c.Name) }):
			err = errors.New("needs a Name of its own, of up to 100 letters, digits and _ . = -")
		case c.GPUs < 0:
			err = errors.New("has a negative number of GPUs")
		case c.URL != "" && c.Launch == nil && c.Sim == nil:
			err = cmp.Or(err, checkURL(c.URL))
		case c.URL == "" && c.Launch != nil && c.Sim == nil:
			c.Launch.ReadyPath, c.Launch.StartTimeout = cmp.Or(c.Launch.ReadyPath, defaultReadyPath), parse[configVariables](f).StartTimeout
			if !c.Launch.takesPort() {
				err = errors.New(`must be told its port: put "{port}" in its Command or Env`)
			} else if !strings.HasPrefix(c.Launch.ReadyPath, "/") {
				err = errors.New("has a ReadyPath that does not start with /, as /health does")
			}
		case c.URL == "" && c.Launch == nil && c.Sim != nil:
			err = c.Sim.Validate()
		default:
			err = errors.New("needs exactly one of URL, Command and Sim")
		}
		if err != nil {
			f.addf("the test's server %d, %q: %w", i+1, c.Name, err)
		}
	}
	return configs
}
