package importer

import (
	"bytes"
	"maps"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// A llamaTest is one test of llama-bench: a prompt, a generation or both, after depth tokens of context.
type llamaTest struct{ prompt, generated, depth float64 }

func readLlamaBench(o *object, run *Run) {
	test := llamaTest{o.number("n_prompt"), o.number("n_gen"), o.number("n_depth")}
	if !(test.prompt+test.generated > 0) {
		o.fail("n_prompt and n_gen must be numbers, and one of them above 0")
	}
	test.describe(run, slices.Collect(maps.Keys(o.fields)), o.text)
	for _, ns := range o.numbers("samples_ns", o.fields["samples_ns"]) {
		if ns == 0 {
			o.fail("samples_ns holds a time of 0")
		}
		run.Trials = append(run.Trials, test.trial(ns, (test.prompt+test.generated)*1e9/ns))
	}
	if len(run.Trials) == 0 {
		run.Trials = []Trial{test.trial(o.number("avg_ns"), o.positive("avg_ts"))}
	}
}

// readLlamaTable reads llama-bench's CSV, which has a test's means but not its repetitions.
func readLlamaTable(path string, text []byte) (runs []Run, warnings []string, err error) {
	table, err := textfile.NewTable(path, bytes.NewReader(text), func(h textfile.Header) bool {
		return h.Index("n_prompt") >= 0 && h.Index("n_gen") >= 0
	})
	if err != nil {
		return nil, nil, err
	}
	prompt, generated, depth := table.Column("n_prompt"), table.Column("n_gen"), table.Column("n_depth")
	ns, rate := table.Column("avg_ns"), table.Column("avg_ts")
	if ns < 0 || rate < 0 {
		return nil, nil, textfile.Errorf(path, table.Line(), "the header of llama-bench's CSV needs the columns avg_ns and avg_ts")
	}
	var keys []string
	for _, name := range table.Header {
		keys = append(keys, strings.ReplaceAll(strings.ToLower(name), " ", "_"))
	}
	ignored := ignoredText{path: path}
	table.OnText = func(line int, text string) { ignored.add(line, []byte(text)) }
	for table.Next() {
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
		run := Run{File: path, Line: table.Line(), Tool: llamaBench, Trials: []Trial{test.trial(positive(ns), positive(rate))}}
		test.describe(&run, keys, func(key string) string { return table.Text(slices.Index(keys, key)) })
		runs = append(runs, run)
	}
	if table.Err() == nil && len(runs) == 0 {
		return nil, nil, textfile.Errorf(path, 0, "llama-bench's header is there, but no result follows it")
	}
	return runs, ignored.warnings(), table.Err()
}

func (t llamaTest) describe(run *Run, keys []string, text func(key string) string) {
	run.base = "LlamaBench"
	for _, part := range []struct {
		key    string
		tokens float64
	}{{"pp", t.prompt}, {"tg", t.generated}, {"depth", t.depth}} {
		if part.tokens > 0 {
			run.parts = append(run.parts, benchfile.Pair{Key: part.key, Value: decimal(part.tokens)})
		}
	}
	// The folder differs between machines, and may be a Windows one.
	file := text("model_filename")
	run.Model = file[strings.LastIndexAny(file, `/\`)+1:]
	if build := text("build_number"); build != "" {
		run.runtime = strings.TrimSpace("llama.cpp b" + build + " " + text("build_commit"))
	}
	// llama-bench gains settings often, so whatever is not a result counts as one.
	for _, key := range slices.Sorted(slices.Values(keys)) {
		switch key {
		case "", "n_prompt", "n_gen", "n_depth", "test", "test_time", "avg_ns", "stddev_ns", "avg_ts", "stddev_ts", "samples_ns", "samples_ts",
			"model_filename", "model_size", "model_n_params", "build_number":
		default:
			run.settings = append(run.settings, benchfile.Pair{Key: key, Value: flagAsDigit(text(key))})
		}
	}
	run.setup = slices.DeleteFunc(slices.Clone(run.settings), func(s benchfile.Pair) bool { return s.Key == "build_commit" })
}

// flagAsDigit spells JSON's booleans as the CSV does.
func flagAsDigit(value string) string {
	switch strings.ToLower(value) {
	case "true":
		return "1"
	case "false":
		return "0"
	}
	return value
}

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
