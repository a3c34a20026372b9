package importer

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// A llamaTest is one test of llama-bench: a prompt, a generation or both, after depth tokens of context.
type llamaTest struct{ prompt, generated, depth float64 }

func readLlamaBench(o *object) Run {
	run, test := o.run(llamaBench), llamaTest{o.number("n_prompt"), o.number("n_gen"), o.number("n_depth")}
	if !(test.prompt+test.generated > 0) {
		o.fail("n_prompt and n_gen must be numbers, and one of them above 0")
	}
	test.describe(&run, o.keys(), func(key string) string { return o.text(key) })
	for _, ns := range o.numbers("samples_ns") {
		if ns == 0 {
			o.fail("samples_ns holds a time of 0")
		}
		run.Trials = append(run.Trials, test.trial(ns, (test.prompt+test.generated)*1e9/ns))
	}
	if len(run.Trials) == 0 {
		run.Trials = []Trial{test.trial(o.number("avg_ns"), o.positive("avg_ts"))}
	}
	return run
}

// readLlamaTable reads llama-bench's CSV, which has a test's means but not its repetitions.
func (f *file) readLlamaTable() bool {
	table := f.table(f.text, []string{"n_prompt", "n_gen"})
	if table == nil {
		return false
	}
	prompt, generated, depth := table.Column("n_prompt"), table.Column("n_gen"), table.Column("n_depth")
	ns, rate := table.Column("avg_ns"), table.Column("avg_ts")
	if ns < 0 || rate < 0 {
		f.fail(table.Line(), "the header of llama-bench's CSV needs the columns avg_ns and avg_ts")
	}
	var keys []string
	for _, name := range table.Header {
		keys = append(keys, strings.ReplaceAll(strings.ToLower(name), " ", "_"))
	}
	var ignored ignoredText
	table.OnText = func(line int, text string) { ignored.add(line, []byte(text)) }
	for f.err == nil && table.Next() {
		if table.IsTotals(table.Column("test_time")) {
			continue
		}
		test := llamaTest{prompt: float64(table.Count(prompt)), generated: float64(table.Count(generated))}
		if depth >= 0 {
			test.depth = float64(table.Count(depth))
		}
		positive := func(column int) float64 {
			value := table.Float(column)
			if value <= 0 {
				table.Reject(column, "is not above 0")
			}
			return value
		}
		run := Run{File: f.path, Line: table.Line(), Tool: llamaBench, Trials: []Trial{test.trial(positive(ns), positive(rate))}}
		test.describe(&run, keys, func(key string) string { return table.Text(slices.Index(keys, key)) })
		f.runs = append(f.runs, run)
	}
	f.err = cmp.Or(f.err, table.Err())
	f.needRuns("llama-bench")
	ignored.warn(f)
	return true
}

func (t llamaTest) describe(run *Run, keys []string, text func(key string) string) {
	run.base = "LlamaBench"
	parts := []benchfile.Pair{pair("pp", decimal(t.prompt)), pair("tg", decimal(t.generated)), pair("depth", decimal(t.depth))}
	run.parts = slices.DeleteFunc(present(parts...), func(p benchfile.Pair) bool { return p.Value == "0" })
	// The folder differs between machines, and may be a Windows one.
	file := text("model_filename")
	run.Model = file[strings.LastIndexAny(file, `/\`)+1:]
	if build := text("build_number"); build != "" {
		run.runtime = strings.TrimSpace("llama.cpp b" + build + " " + text("build_commit"))
	}
	// llama-bench gains settings often, so whatever is not a result counts as one.
	for _, key := range slices.Sorted(slices.Values(keys)) {
		switch key {
		case "", "n_prompt", "n_gen", "n_depth", "test", "test_time", "avg_ns", "stddev_ns", "avg_ts", "stddev_ts",
			"samples_ns", "samples_ts", "model_filename", "model_size", "model_n_params", "build_number":
		default:
			run.settings = append(run.settings, pair(key, cmp.Or(flagDigits[strings.ToLower(text(key))], text(key))))
		}
	}
	run.setup = slices.DeleteFunc(slices.Clone(run.settings), func(s benchfile.Pair) bool { return s.Key == "build_commit" })
}

// flagDigits spell the booleans of JSON as the CSV does.
var flagDigits = map[string]string{"true": "1", "false": "0"}

func (t llamaTest) trial(ns, tokensPerSecond float64) Trial {
	timeUnit, rateUnit := elapsedTime, totalRate
	switch {
	case t.generated == 0:
		timeUnit, rateUnit = prefillTime, benchfile.PrefillRate
	case t.prompt == 0:
		timeUnit, rateUnit = benchfile.DecodeTime, benchfile.DecodeRate
	}
	trial := Trial{}
	trial.set(rateUnit, tokensPerSecond)
	trial.set(timeUnit, ns/1e9)
	return trial
}
