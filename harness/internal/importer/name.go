package importer

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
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
