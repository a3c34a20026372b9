package settings

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/simconfig"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/secret"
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

	URL    string            `json:"url,omitempty"`
	Launch *Launch           `json:"launch,omitempty"`
	Sim    *simconfig.Config `json:"sim,omitempty"`

	// Replicas are the addresses of the servers behind this one, whose metrics are read in place of its own.
	Replicas []string `json:"replicas,omitempty"`

	// APIKey is the only key that may be sent to this server.
	APIKey string `json:"-"`
}

// MarshalJSON implements [json.Marshaler].
func (c Config) MarshalJSON() ([]byte, error) {
	type fields Config // without this method
	public := fields(c)
	public.URL, public.Replicas = PublicURL(c.URL), plain.Each(c.Replicas, PublicURL)
	if c.Launch != nil {
		masked, _ := c.Launch.masked()
		public.Launch = &masked
	}
	return json.Marshal(public)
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
		taken := slices.ContainsFunc(configs[:i], func(o Config) bool { return strings.EqualFold(o.Name, c.Name) })
		err := checkKey(c.APIKey)
		switch {
		case !safeName.MatchString(c.Name) || taken:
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

// Launch says how to start a server. Every placeholder has been filled in but
// {port}, which is left to package launch.
type Launch struct {
	Command      []string      `json:"command"`
	Env          []string      `json:"env,omitempty"` // NAME=value
	ReadyPath    string        `json:"ready_path"`
	StartTimeout time.Duration `json:"start_timeout_ns"`
	Dir          string        `json:"-"` // the working directory: the plan's folder

	imported plain.Secrets // in the variables that the plan names, which are secret in any place
}

const defaultReadyPath = "/health"

func (l Launch) takesPort() bool {
	return strings.Contains(strings.Join(slices.Concat(l.Command, l.Env), " "), "{port}")
}

// String returns the command as one would type it, with placeholders for secrets.
func (l Launch) String() string {
	public, _ := l.masked()
	assignments := plain.Each(public.Env, func(entry string) string {
		name, value, _ := strings.Cut(entry, "=")
		return name + "=" + quote(value)
	})
	return plain.Line(strings.Join(append(assignments, plain.Each(public.Command, quote)...), " "))
}

// masked returns a copy of l without what looks secret, and what it took out.
func (l Launch) masked() (Launch, plain.Secrets) {
	_, _, secrets := secret.MaskCommand(l.Command, l.Env)
	_, inPath := urlSecrets("localhost" + l.ReadyPath)
	if len(l.imported) > 0 {
		l.Command, l.Env = plain.Each(l.Command, l.imported.Redact), plain.Each(l.Env, l.imported.Redact)
	}
	l.Command, l.Env, _ = secret.MaskCommand(l.Command, l.Env)
	l.ReadyPath = queryValue.ReplaceAllString(l.imported.Redact(l.ReadyPath), "${1}"+plain.Redacted)
	return l, append(secrets, inPath...)
}

// launchSecrets returns the secrets of every launch, and of the environment that launched servers inherit.
// A variable of any name holds one if a shell script puts it in a secret's place.
func launchSecrets(launches []*Launch, env environment) (secrets plain.Secrets) {
	if len(launches) == 0 {
		return nil
	}
	for _, l := range launches {
		_, found := l.masked()
		secrets = append(secrets, found...)
	}
	for _, text := range secrets {
		secrets = append(secrets, os.Expand(text, func(name string) string { return env[name] }))
	}
	for name, value := range env {
		if !strings.HasPrefix(name, prefix) {
			_, _, found := secret.MaskCommand(nil, []string{name + "=" + value})
			secrets = append(secrets, found...)
		}
	}
	return secrets
}
