package gate

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// configName matches the start of the name of a benchmark that belongs to a plan's config.
var configName = regexp.MustCompile(`^([^/]+)/config=([^/]*)`)

// splitConfig returns a benchmark's suite, and its config or "".
func splitConfig(name string) (suite, config string) {
	if m := configName.FindStringSubmatch(name); m != nil {
		return m[1], m[2]
	}
	suite, _, _ = strings.Cut(name, "/")
	return suite, ""
}

// A stint is a run that measured a config, and the runs that went on to measure it.
type stint struct {
	config string
	run    int
}

// followRenames returns what takes the config out of a name, in each suite whose only config has changed its name for good.
// A config is often named after its version, and a new version is what a trend is to follow.
func (t *timeline) followRenames() func(name string) string {
	var suites []string
	stints, together := map[string][]stint{}, map[string]bool{}
	lastRun := map[string]int{}
	for i, f := range t.files {
		for _, r := range f.Results {
			suite, config := splitConfig(r.Name)
			if own := stints[suite]; own == nil {
				suites, stints[suite] = append(suites, suite), []stint{{config, t.owners[i]}}
			} else if own[len(own)-1].config != config {
				together[suite], stints[suite] = together[suite] || lastRun[suite] == t.owners[i], append(own, stint{config, t.owners[i]})
			}
			lastRun[suite] = t.owners[i]
		}
	}
	renamed := map[string]bool{}
	for _, suite := range slices.DeleteFunc(suites, func(suite string) bool { return together[suite] || len(stints[suite]) == 1 }) {
		var configs, changes []string
		for _, s := range stints[suite] {
			configs, changes = plain.AppendNew(configs, s.config), append(changes, fmt.Sprintf("%q at %s", s.config, t.runs[s.run].Name))
		}
		note := "The configs of %s take turns, so each is a series of its own and none is held against another: it has %s"
		if renamed[suite] = len(configs) == len(changes); renamed[suite] {
			note = "The config of %s changes its name, and its series go on: it becomes %s"
		}
		t.notes = append(t.notes, plain.Line(fmt.Sprintf(note, suite, plain.List(changes[1:]))))
	}
	return func(name string) string {
		if suite, _ := splitConfig(name); renamed[suite] {
			return configName.ReplaceAllString(name, "$1")
		}
		return name
	}
}
