package importer

import (
	"maps"
	"math"
	"slices"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// nameRuns names each run. A setting that differs between runs which would
// otherwise be pooled as trials, such as the thread count of a sweep, joins the name.
func nameRuns(runs []Run) {
	type setting struct{ name, model, workload, key string }
	of := func(run Run, p benchfile.Pair) setting {
		return setting{benchfile.Name(run.base, run.parts...), run.Model, run.Workload, p.Key}
	}
	addDefaults(runs)
	for i, run := range runs { // the tools define their figures differently
		runs[i].settings = append(run.settings, pair("tool", run.Tool))
	}
	seen, varies := map[setting]string{}, map[setting]bool{}
	for _, run := range runs {
		for _, p := range run.settings {
			s := of(run, p)
			if value, ok := seen[s]; ok && value != p.Value {
				varies[s] = true
			}
			seen[s] = p.Value
		}
	}
	for i, run := range runs {
		varying := slices.DeleteFunc(slices.Clone(run.settings), func(p benchfile.Pair) bool { return !varies[of(run, p)] })
		runs[i].Name = benchfile.Name(run.base, slices.Concat(run.parts, varying)...)
	}
}

// shareWorkloads gives runs of nearly the same lengths the workload of the first, so that rounding does not part them.
func shareWorkloads(runs []Run) {
	var firsts []Run
	for i, run := range runs {
		if run.Workload == "" {
			continue
		}
		alike := func(first Run) bool {
			differs := func(unit string) bool { return !benchfile.SameLength(first.Trials[0][unit], run.Trials[0][unit]) }
			return first.Model == run.Model && slices.Equal(first.parts, run.parts) &&
				!slices.ContainsFunc([]string{benchfile.PromptLength, benchfile.ReplyLength, benchfile.RequestLength}, differs)
		}
		if j := slices.IndexFunc(firsts, alike); j >= 0 {
			runs[i].Workload = firsts[j].Workload
		} else {
			firsts = append(firsts, run)
		}
	}
}

// addDefaults gives a run the settings that it omits and another names, so that the two do not pass for trials of one benchmark.
func addDefaults(runs []Run) {
	keys := map[string]bool{}
	for _, run := range runs {
		for _, setting := range run.settings {
			keys[setting.Key] = keys[setting.Key] || run.omitsDefaults
		}
	}
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		for i, run := range runs {
			if keys[key] && run.omitsDefaults && !slices.ContainsFunc(run.settings, func(s benchfile.Pair) bool { return s.Key == key }) {
				runs[i].settings = append(run.settings, pair(key, "default"))
			}
		}
	}
}

// about returns a mean length to two digits, so that runs of one workload mostly agree on it, or "" if it is unknown.
func about(mean float64) string {
	if !(mean > 0) || math.IsInf(mean, 0) {
		return ""
	}
	return decimal(plain.Round(mean, 2))
}

// aboutLengths describes a workload by its mean lengths, or returns "" if one is unknown.
// Stored results are compared by that text, so it is a format and must not be reworded.
func aboutLengths(prompt, reply float64) string {
	if about(prompt) == "" || about(reply) == "" {
		return ""
	}
	return "about " + about(prompt) + " tokens in, " + about(reply) + " out"
}
