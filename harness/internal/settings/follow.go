package settings

import (
	"encoding"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// A Precedent is what a stored run says of the settings, by variable name without SLOBENCH_.
// It lies under the environment and the user's plan, and over the example plan and the defaults.
type Precedent map[string]Stored

// Stored is one setting of a stored run.
type Stored struct {
	Text     string
	Source   string // the run's path
	Standing Standing

	variable bool // it came from the environment, and so replaced the limits of classes
}

// Standing says what a followed setting counts as.
type Standing int

// Each standing includes the one before.
const (
	AsDefault Standing = iota
	AsSet              // see [Settings.IsSet]; it requires nothing
	AsChosen           // by the user, so a limit or a rate is asserted
)

var (
	// neverFollowed are about the server or the verdict, or are stored with their secrets masked. So are URLs, secrets and neutral settings.
	neverFollowed = []string{"MODEL", "GPUS", "LABEL", "EXTRA_BODY", "BASELINE", "BASELINE_MODEL", "THRESHOLDS"}
	// ofTrials are the settings, besides the workload and the SLO, that make a trial like a baseline's.
	ofTrials = []string{"REQUESTS", "DURATION", "WARMUP", "CONCURRENCY", "RATES", "ARRIVAL", "MAX_IN_FLIGHT", "SEED", "IGNORE_EOS"}
	// displacedBy lists the settings with which a user says the same thing in another way.
	displacedBy = map[string][]string{
		"DURATION": {"REQUESTS"}, "PROMPT": {"PROMPT_FILE"}, "WORKLOAD": {"DATASET"}, "INPUT_TOKENS": {"DATASET"}, "OUTPUT_TOKENS": {"DATASET"},
	}
)

// ForResuming returns what a run that continues s follows.
func (s Settings) ForResuming(source string) Precedent {
	p := Precedent{}
	for name, text := range s.texts() {
		standing := AsDefault
		switch {
		case s.chose(name):
			standing = AsChosen
		case s.IsSet(name):
			standing = AsSet
		}
		p[name] = Stored{text, source, standing, s.Given.Variables[prefix+name] != ""}
	}
	return p
}

// ForGating returns what a gate with the baseline s follows.
func (s Settings) ForGating(source string) Precedent {
	p := s.ForResuming(source)
	for name, stored := range p {
		stored.Standing = min(stored.Standing, AsSet)
		if name == "REQUESTS" { // trials have that length, but a load at the required rate is free to run on
			stored.Standing = AsDefault
		}
		p[name] = stored
	}
	maps.DeleteFunc(p, func(name string, stored Stored) bool {
		unused := name == "RATES" && stored.Standing == AsDefault
		shapes := slices.Contains(ofTrials, name) || strings.HasPrefix(name, "TRACE") || ofWorkload(name) || ofSLO(name) ||
			name == "API" && s.NonGenerativeAPI() != ""
		return unused || !shapes
	})
	return p
}

func ofWorkload(name string) bool {
	return name == "WORKLOAD" || slices.Contains(plain.Each(variablesOf[workload.Class](), variable.name), name)
}

func ofSLO(name string) bool { return slices.Contains(plain.Each(sloVariables(), variable.name), name) }

// texts returns the settings that can be followed, as a user would write them.
func (s Settings) texts() map[string]string {
	all := map[string]string{}
	for _, v := range variablesOf[Settings]() {
		shapes := !v.is("neutral") || v.name() == "OUTPUT_CHECK" // a run that was begun without the check is finished so
		if shapes && !v.is("secret") && !v.is("url") && !slices.Contains(neverFollowed, v.name()) {
			all[v.name()] = v.text(reflect.ValueOf(s))
		}
	}
	if !s.IsSet("MIN_RATE") { // it is only the lowest of the rates
		delete(all, "MIN_RATE")
	}
	for name, text := range s.limitTexts() {
		if s.IsSet(name) { // the others depend on the route and the workload
			all[name] = text
		}
	}
	if len(s.Workload) == 1 && !s.IsSet("WORKLOAD") {
		for _, v := range variablesOf[workload.Class]() {
			all[v.name()] = v.text(reflect.ValueOf(s.Workload[0]))
		}
	}
	for key, text := range s.Given.Variables { // what these were is lost in a mix, and in a suite with an SLO of its own
		if name, ours := strings.CutPrefix(key, prefix); ours && (ofSLO(name) || ofWorkload(name) && all[name] == "") {
			all[name] = text
		}
	}
	maps.DeleteFunc(all, func(_, text string) bool { return text == "" })
	return all
}

func (s Settings) limitTexts() map[string]string {
	all := map[string]string{"PASS_RATE": plain.Number(s.SLO.PassRate)}
	for m, limit := range s.SLO.Limits {
		name := limitVariable(slo.Metric(m)).name()
		all[name] = limit.String()
		if limit.IsZero() {
			all[name] = slo.None
		}
	}
	for _, tier := range s.SLO.Tiers {
		all[limitVariable(slo.TPOT).name()] += "," + tier.String()
	}
	return all
}

// text returns v's field of a struct as it is written, or "" if it has no value.
func (v variable) text(of reflect.Value) string {
	value := of.FieldByIndex(v.Index)
	switch fallback := v.Tag.Get("default"); {
	case value.IsZero() && fallback == "none":
		return fallback
	case value.IsZero() && (fallback == "" || v.Tag.Get("min") != "" || v.Type == reflect.TypeFor[workload.Length]()):
		return ""
	case v.is("json"):
		text, _ := json.Marshal(value.Interface()) // it came from JSON
		return string(text)
	case v.isList():
		var items []string
		for _, item := range value.Seq2() {
			items = append(items, fmt.Sprint(item))
		}
		return strings.Join(items, ",")
	}
	if own, ok := reflect.TypeAssert[encoding.TextMarshaler](value); ok {
		text, _ := own.MarshalText() // it came from text
		return string(text)
	}
	return fmt.Sprint(reflect.Indirect(value))
}

// Follow returns the settings that load makes once they follow p, and what they took from it. s is what load makes of no precedent.
// Defaults are taken last and only where they still differ, since many of them follow from other settings.
func (s Settings) Follow(p Precedent, load func(Precedent) (Settings, error)) (now Settings, taken Precedent, err error) {
	now, taken = s, Precedent{}
	for _, least := range []Standing{AsSet, AsDefault} {
		has, before := now.ForResuming(""), len(taken)
		for name, stored := range p {
			differs := stored.Text != has[name].Text || stored.Standing > has[name].Standing
			if differs && stored.Standing >= least && !s.decides(name, stored) {
				taken[name] = stored
			}
		}
		if len(taken) > before {
			now, err = load(taken)
			if err != nil {
				return s, nil, err
			}
		}
	}
	return now, taken, nil
}

// decides reports whether what the user set leaves no room for a stored setting.
func (s Settings) decides(name string, stored Stored) bool {
	switch {
	case s.chose(name), slices.ContainsFunc(displacedBy[name], s.chose), ofWorkload(name) && s.ownWorkload:
		return true
	case stored.Standing == AsChosen:
		return false
	}
	return ofSLO(name) && s.SetsRequirement() || name == "RATES" && s.chose("CONCURRENCY") // the one would be asserted, the other prevail
}

// Assignments returns p as NAME=value words, sorted.
func (p Precedent) Assignments() []string {
	return plain.Each(sortedKeys(p), func(name string) string { return prefix + name + "=" + quote(plain.Clip(p[name].Text, 80)) })
}

// layers returns p's assignments, and apart those of them that prevail over a class's own.
func (p Precedent) layers(dir string) (all, overClasses layer) {
	all, overClasses = layer{}, layer{}
	for name, stored := range p {
		all[name] = assignment{text: stored.Text, key: prefix + name, place: stored.Source, dir: dir}
		if ofWorkload(name) || stored.variable {
			overClasses[name] = all[name]
		}
	}
	return all, overClasses
}

// follow gives the settings that were taken from p their standing.
func (g *Given) follow(p Precedent) {
	for _, name := range sortedKeys(p) {
		switch stored := p[name]; stored.Standing {
		case AsDefault:
			g.Names = slices.DeleteFunc(g.Names, func(given string) bool { return given == name })
		case AsSet:
			g.Followed = append(g.Followed, name)
		case AsChosen:
			g.Variables[prefix+name] = stored.Text
		}
	}
}
