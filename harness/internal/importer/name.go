package importer

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// nameRuns names each run. A setting that differs between runs which would
// otherwise be pooled as trials, such as the thread count of a sweep, joins the name.
func nameRuns(runs []Run) {
	type setting struct{ name, model, workload, key string }
	of := func(run Run, pair benchfile.Pair) setting {
		return setting{benchfile.Name(run.base, run.parts...), run.Model, run.Workload, pair.Key}
	}
	addDefaults(runs)
	for i, run := range runs { // the tools define their figures differently
		runs[i].settings = append(run.settings, benchfile.Pair{Key: "tool", Value: run.Tool})
	}
	seen, varies := map[setting]string{}, map[setting]bool{}
	for _, run := range runs {
		for _, pair := range run.settings {
			s := of(run, pair)
			if value, ok := seen[s]; ok && value != pair.Value {
				varies[s] = true
			}
			seen[s] = pair.Value
		}
	}
	for i, run := range runs {
		varying := slices.DeleteFunc(slices.Clone(run.settings), func(pair benchfile.Pair) bool { return !varies[of(run, pair)] })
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

// An engine's settings are in SGLang's server_info, or in the metadata that a user adds to any result. Both also hold
// secrets and what changes with every start, such as ports and seeds, so settings are known by their names.
var (
	// layoutKey matches those that say what ran on which hardware.
	layoutKey = regexp.MustCompile(`^((tp|dp|pp|ep)(_size)?|\w+_parallel_size|nnodes|(num_)?gpus?|device|quantization|(kv_cache_)?dtype)$`)
	// tuningKey matches the others. There are hundreds, and their defaults change from version to version.
	tuningKey = regexp.MustCompile(`^(enable|disable|schedule)_|_(size|backend|bs)$|^speculative_(algorithm|num_|eagle_)|^(` +
		`version|(in|out)put_len|context_length|max_model_len|mem_fraction_static|gpu_memory_utilization|stream_interval|disaggregation_mode|` +
		`max_(running_requests|prefill_tokens|total_tokens|num_seqs|num_batched_tokens))$`)
)

// describeEngine adds the engine's settings to those that tell runs apart.
func describeEngine(o *object, run *Run) {
	for _, holder := range []*object{o, o.inner("server_info")} {
		for _, key := range slices.Sorted(maps.Keys(holder.fields)) {
			switch setting := (benchfile.Pair{Key: key, Value: holder.setting(key)}); {
			case layoutKey.MatchString(key):
				run.settings, run.setup = append(run.settings, setting), append(run.setup, setting)
			case tuningKey.MatchString(key):
				run.settings = append(run.settings, setting)
			}
		}
	}
}

// setting returns a value as it goes in a name, where 4 and 4.0 are alike.
func (o *object) setting(key string) string {
	if text := strings.TrimSuffix(o.text(key), ".0"); text != "" {
		return text
	}
	return benchfile.None
}
