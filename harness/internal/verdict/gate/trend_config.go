package gate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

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
			suite, config, _ := benchfile.SplitConfig(r.Name)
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
			_, name, _ := strings.Cut(s.config, "=")
			configs, changes = plain.AppendNew(configs, name), append(changes, fmt.Sprintf("%q at %s", name, t.runs[s.run].Name))
		}
		note := "The configs of %s take turns, so each is a series of its own and none is held against another: it has %s"
		renamed[suite] = len(configs) == len(changes)
		if renamed[suite] {
			note = "The config of %s changes its name, and its series go on: it becomes %s"
		}
		t.notes = append(t.notes, plain.Line(fmt.Sprintf(note, suite, plain.List(changes[1:]))))
	}
	return func(name string) string {
		if suite, _, rest := benchfile.SplitConfig(name); renamed[suite] {
			return suite + rest
		}
		return name
	}
}
