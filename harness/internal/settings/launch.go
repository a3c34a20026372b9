package settings

import (
	"os"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/secret"
)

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
	public, _ := l.masked()
	var words []string
	for _, entry := range public.Env {
		name, value, _ := strings.Cut(entry, "=")
		words = append(words, name+"="+quote(value))
	}
	for _, argument := range public.Command {
		words = append(words, quote(argument))
	}
	return plain.Line(strings.Join(words, " "))
}

// masked returns a copy of l without what looks secret, and what it took out.
func (l Launch) masked() (Launch, plain.Secrets) {
	var secrets plain.Secrets
	l.Command, l.Env, secrets = secret.MaskCommand(l.Command, l.Env)
	_, inPath := urlSecrets("localhost" + l.ReadyPath)
	l.ReadyPath = queryValue.ReplaceAllString(l.ReadyPath, "${1}"+plain.Redacted)
	return l, append(secrets, inPath...)
}

// launchSecrets returns the secrets of every launch, and of the environment that launched servers inherit.
// A variable of any name holds one if a shell script puts it in a secret's place.
func launchSecrets(configs []Config, env environment) (secrets plain.Secrets) {
	if !slices.ContainsFunc(configs, func(c Config) bool { return c.Launch != nil }) {
		return nil
	}
	for _, c := range configs {
		if c.Launch != nil {
			_, found := c.Launch.masked()
			secrets = append(secrets, found...)
		}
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
