package settings

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/text/secret"
)

var (
	// maskedPlace matches the places of a plan that are stored without their secrets. All others are stored as they are.
	maskedPlace = regexp.MustCompile(`^(?:phases\.run|(?:workload\.)?(?:headers|extra_body)|workload\.api_key|` +
		`configs\.(?:url|replicas|api_key_env|sim\.api_key|launch\.(?:command|env|ready_path)))(?:\.|$)`)
	headerPlace = regexp.MustCompile(`^(?:workload\.)?headers(?:\.|$)`)
)

func isURLPlace(path string) bool { return path == "configs.url" || path == "configs.replicas" }

// hideImports keeps the secrets among a plan's variables out of all that s stores, and adds the variables to the
// command that repeats the run. A variable holds a secret if its name or its value looks so, or if the plan puts it in a
// secret's place. The error is about those that cannot be hidden, and replaces all other faults, which may quote a part of them.
func (s *Settings) hideImports(uses []use) error {
	if len(uses) == 0 {
		return nil
	}
	secrets := s.secretsOf(uses)
	for _, found := range secrets {
		s.imported = append(s.imported, slices.DeleteFunc(slices.Clone(found), tooShort)...)
	}
	for _, c := range s.Configs {
		if c.Launch != nil {
			c.Launch.imported = s.imported
		}
	}
	for i, c := range s.Workload {
		s.Workload[i].PublicBody, _ = maskBody(c.ExtraBody, s.imported)
	}

	for i, p := range s.Phases {
		if p.Action.Command != nil {
			s.Phases[i].Action.Shown = Launch{Command: p.Action.Command, imported: s.imported}.String()
		}
	}

	f := &faults{}
	for _, u := range uses {
		switch found := secrets[u.variable]; {
		case len(found) > 0 && !maskedPlace.MatchString(u.path):
			f.addf("%s: {env:%s} holds a secret, and %s is written to the results. "+
				"If it is no secret, use a variable that has no secret's name and fills no secret's place", u.place, u.variable, u.path)
		case isURLPlace(u.path) && holdsAny(publicList(u.node.Value), slices.DeleteFunc(slices.Clone(found), tooShort)):
			f.addf("%s: {env:%s} holds a secret, and of a URL only the credentials and the query are kept out of the results",
				u.place, u.variable)
		}
	}
	s.recordImports(uses, secrets)
	return f.err(s.Secrets())
}

// secretsOf returns the secrets in each variable.
func (s Settings) secretsOf(uses []use) map[string]plain.Secrets {
	s.Headers, s.launchSecrets = nil, launchSecrets(s.launches(), nil) // a build's commit may well be part of some other variable's secret
	placed := s.Secrets()
	all := map[string]plain.Secrets{}
	for _, u := range uses {
		value := strings.TrimSpace(u.text)
		found := secret.InVariable(u.variable, value)
		if maskedPlace.MatchString(u.path) && !tooShort(value) && !s.isPublic(value) {
			if headerPlace.MatchString(u.path) || slices.ContainsFunc(placed, func(text string) bool { return strings.Contains(text, value) }) {
				found = append(found, value)
			}
			found = append(found, slices.DeleteFunc(slices.Clone(placed), func(text string) bool {
				return tooShort(text) || !strings.Contains(value, text)
			})...)
		}
		all[u.variable] = plain.AppendNew(all[u.variable], found...)
	}
	return all
}

// isPublic reports whether a value is no secret even in a secret's place: a header may name the model, and a key's file lie in a build.
func (s Settings) isPublic(value string) bool {
	if _, err := os.Stat(value); err == nil && filepath.IsAbs(value) {
		return true
	}
	return slices.ContainsFunc(s.Configs, func(c Config) bool { return c.Model == value }) && !scheme.MatchString(value)
}

// recordImports adds the variables to those that were given. It shows no more of one than the stored settings do,
// which also covers a secret that is too short to be searched for, or whose place a variable has replaced.
func (s *Settings) recordImports(uses []use, secrets map[string]plain.Secrets) {
	stored, _ := json.Marshal([]any{s.Configs, s.PublicBody(), s.Workload, s.Phases}) // they are plain values
	for _, u := range uses {
		if _, done := s.Given.Variables[u.variable]; done {
			continue
		}
		usedIn := func(place func(path string) bool) bool {
			return slices.ContainsFunc(uses, func(o use) bool { return o.variable == u.variable && place(o.path) })
		}
		shown := u.text
		if usedIn(isURLPlace) {
			shown = publicList(shown)
		}
		shown = secrets[u.variable].Redact(shown)
		if !usedIn(func(path string) bool { return !maskedPlace.MatchString(path) }) && !holdsAny(string(stored), plain.Secrets{shown}) {
			shown = plain.Redacted
		}
		s.Given.Variables[u.variable] = shown
	}
}

// holdsAny reports whether text holds one of the parts, however it is escaped.
func holdsAny(text string, parts plain.Secrets) bool { return parts.Redact(text) != text }
