package cause

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	"go.yaml.in/yaml/v3"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// changes returns what differs between the latest servers of two sides. What is known of only one side is no difference.
func changes(before, after servers) (found []result.Finding) {
	if len(before) == 0 || len(after) == 0 {
		return nil
	}
	base, next := before[len(before)-1], after[len(after)-1]
	if was, now := versions(base.config, next.config); was != now && was != "" && now != "" {
		found = append(found, result.Finding{Kind: result.VersionChanged, Was: was, Now: now})
	}
	if was, now := base.config.Server, next.config.Server; was != nil && now != nil && was.Model != now.Model {
		found = append(found, values{"model": {lasting(was.Model)}}.changes(values{"model": {lasting(now.Model)}})...)
	}
	was, now := base.public(), next.public()
	if was.Launch != nil && now.Launch != nil {
		found = append(found, launchChanges(*was.Launch, *now.Launch)...)
		// A hash covers the file's name too, so only those of one command can be compared.
		gone, added := lo.Difference(base.config.FileHashes, next.config.FileHashes)
		if len(gone) > 0 && len(added) > 0 && slices.Equal(was.Launch.Command, now.Launch.Command) {
			found = append(found, result.Finding{Kind: result.FileChanged})
		}
	}
	if was.Sim != nil && now.Sim != nil {
		found = append(found, fieldsOf(was.Sim).changes(fieldsOf(now.Sim))...)
	}
	if was.Params == nil || now.Params == nil {
		return found
	}
	for _, param := range parametersOf(was).changes(parametersOf(now)) {
		filledIn := func(f result.Finding) bool { return f.Was == param.Was && f.Now == param.Now }
		if !slices.ContainsFunc(found, filledIn) {
			found = append(found, param)
		}
	}
	return found
}

// versions prefers what two servers said of themselves to their labels, which a live baseline never has.
func versions(base, next *result.Config) (was, now string) {
	if base.Server == nil || next.Server == nil {
		return base.Runtime, next.Runtime
	}
	if base.Server.Kind == next.Server.Kind && (base.Server.Version == "" || next.Server.Version == "") {
		return "", ""
	}
	version := func(s *result.Server) string { return strings.TrimSpace(s.Kind + " " + s.Version) }
	return version(base.Server), version(next.Server)
}

// public returns the server's config as run.json holds it, and so without its secrets.
func (s server) public() (c settings.Config) {
	stored, _ := json.Marshal(s.Run.Given(s.config)) // an error leaves it unknown
	_ = json.Unmarshal(stored, &c)
	return c
}

// values holds what each flag, variable or parameter was set to, as often as it was. A switch has the empty text.
type values map[string][]string

var namesPort = regexp.MustCompile(`(?i)(^|[-_.])ports?$`)

func (v values) add(name, value string) {
	if !namesPort.MatchString(name) {
		v[name] = append(v[name], lasting(value))
	}
}

func (v values) changes(later values) (found []result.Finding) {
	for _, name := range slices.Sorted(maps.Keys(lo.Assign(v, later))) {
		gone, added := lo.Difference(v[name], later[name])
		f := result.Finding{Kind: result.SettingChanged, Name: name, Was: shown(gone), Now: shown(added)}
		switch {
		case len(gone)+len(added) == 0:
			continue
		case f.Was == "" && len(added) > 0:
			f.Kind = result.SettingAdded
		case f.Now == "":
			f.Kind = result.SettingRemoved
		}
		found = append(found, f)
	}
	return found
}

func shown(words []string) string {
	const longest = 120
	return plain.Clip(strings.Join(words, " "), longest)
}

func parametersOf(c settings.Config) values {
	v := values{}
	for _, p := range c.Params {
		v.add(p.Name, p.Value)
	}
	return v
}

// fieldsOf returns the fields of a simulator's config as a plan spells them.
func fieldsOf(config any) values {
	var fields map[string]any
	text, _ := yaml.Marshal(config) // it came from a plan
	_ = yaml.Unmarshal(text, &fields)
	delete(fields, "model")
	v := values{}
	for name, value := range fields {
		text, _ := json.Marshal(value)
		v.add(name, strings.Trim(string(text), `"`))
	}
	return v
}

func launchChanges(base, next settings.Launch) (found []result.Finding) {
	wasWords, wasFlags := parse(base)
	nowWords, nowFlags := parse(next)
	if gone, added := lo.Difference(wasWords, nowWords); len(gone)+len(added) > 0 {
		found = append(found, result.Finding{Kind: result.CommandChanged, Was: shown(gone), Now: shown(added)})
	}
	return append(found, wasFlags.changes(nowFlags)...)
}

var (
	flag   = regexp.MustCompile(`^--?[A-Za-z]`)
	script = regexp.MustCompile(`\s--?[A-Za-z]`)
	number = regexp.MustCompile(`^[\d.]+$`)
)

// parse returns the words of a command that belong to no flag, and its flags and variables.
// A flag takes the next word, and any numbers after that.
func parse(l settings.Launch) (words []string, v values) {
	v = values{}
	for _, entry := range l.Env {
		name, value, _ := strings.Cut(entry, "=")
		v.add(name, value)
	}
	rest := lo.FlatMap(l.Command, func(word string, _ int) []string {
		return lo.Ternary(script.MatchString(word), strings.Fields(word), []string{word})
	})
	for len(rest) > 0 {
		word := rest[0]
		rest = rest[1:]
		if !flag.MatchString(word) {
			words = append(words, lasting(word))
			continue
		}
		name, value, _ := strings.Cut(word, "=")
		for len(rest) > 0 && !flag.MatchString(rest[0]) && (value == "" || number.MatchString(rest[0])) {
			value, rest = strings.TrimSpace(value+" "+rest[0]), rest[1:]
		}
		v.add(strings.ReplaceAll(name, "_", "-"), value) // vLLM takes either
	}
	return words, v
}

var (
	localPort = regexp.MustCompile(`(localhost|\d+\.\d+\.\d+\.\d+|\]|\*):\d+\b`)
	temporary = regexp.MustCompile(`(?i)(^|[=:,\s])(?:(?:/private|/var)?/(?:tmp|var/folders)|[^=:,\s]*[/\\]_?temp)[/\\][^:,\s]*`)
	// namedFile is a file whose name says what it holds, wherever it lies.
	namedFile = regexp.MustCompile(`/[^/]+\.(?:gguf|safetensors|bin|jinja|py|sh)$`)
)

// lasting takes out of a value what differs between any two starts: ports, and the names of temporary folders and files.
func lasting(value string) string {
	value = localPort.ReplaceAllString(value, "$1:{port}")
	return temporary.ReplaceAllStringFunc(value, func(path string) string {
		return temporary.FindStringSubmatch(path)[1] + "…" + cmp.Or(namedFile.FindString(path), "/")
	})
}
