package importer

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// readLlamaBench reads one test: a prompt, a generation or both, after some tokens of context.
// Each of the samples, in nanoseconds, is a trial. Without any, the test's means are one.
func readLlamaBench(o *object, samples []float64) Run {
	run, prompt, generated := o.run(llamaBench), o.number("n_prompt"), o.number("n_gen")
	if !(prompt+generated > 0) {
		o.fail("n_prompt and n_gen must be numbers, and one of them above 0")
	}
	parts := present(pair("pp", decimal(prompt)), pair("tg", decimal(generated)), pair("depth", decimal(o.number("n_depth"))))
	run.base, run.parts = "LlamaBench", slices.DeleteFunc(parts, func(p benchfile.Pair) bool { return p.Value == "0" })
	describeLlama(o, &run)

	timeUnit, rateUnit := elapsedTime, benchfile.TotalRate
	switch {
	case generated == 0:
		timeUnit, rateUnit = prefillTime, benchfile.PrefillRate
	case prompt == 0:
		timeUnit, rateUnit = benchfile.DecodeTime, benchfile.DecodeRate
	}
	for _, ns := range samples {
		rate := (prompt + generated) * 1e9 / ns
		if math.IsInf(rate, 0) {
			o.fail("samples_ns holds a time of 0")
		}
		run.Trials = append(run.Trials, Trial{timeUnit: ns / 1e9, rateUnit: rate})
	}
	if len(samples) == 0 {
		run.Trials = []Trial{{rateUnit: o.positive("avg_ts")}}
		run.Trials[0].set(timeUnit, o.number("avg_ns")/1e9)
	}
	return run
}

// readLlamaTable reads llama-bench's CSV, which has a test's means but not its repetitions.
func (f *file) readLlamaTable() bool {
	table := f.table(f.text, []string{"n_prompt", "n_gen"})
	if table == nil {
		return false
	}
	if table.Column("avg_ns") < 0 || table.Column("avg_ts") < 0 {
		f.fail(table.Line(), "the header of llama-bench's CSV needs the columns avg_ns and avg_ts")
	}
	table.OnText = func(line int, text string) { f.ignored.add(line, []byte(text)) }
	for f.err == nil && table.Next() {
		if table.IsTotals(table.Column("test_time")) {
			continue
		}
		o := f.newObject(table.Line())
		for column, name := range table.Header {
			o.set(strings.ReplaceAll(strings.ToLower(name), " ", "_"), table.Text(column))
		}
		for _, key := range []string{"n_prompt", "n_gen", "n_depth"} {
			if column := table.Column(key); column >= 0 {
				o.set(key, decimal(float64(table.Count(column))))
			}
		}
		for _, key := range []string{"avg_ns", "avg_ts"} {
			value := table.Float(table.Column(key))
			if value <= 0 {
				table.Reject(table.Column(key), "is not above 0")
			}
			o.set(key, decimal(value))
		}
		f.err = table.Err()
		f.runs = append(f.runs, readLlamaBench(o, nil))
	}
	f.err = cmp.Or(f.err, table.Err())
	return true
}

func describeLlama(o *object, run *Run) {
	// The folder differs between machines, and may be a Windows one.
	file := o.text("model_filename")
	run.Model = file[strings.LastIndexAny(file, `/\`)+1:]
	if build := o.text("build_number"); build != "" {
		run.runtime = strings.TrimSpace("llama.cpp b" + build + " " + o.text("build_commit"))
	}
	// llama-bench gains settings often, so whatever is not a result counts as one.
	for _, key := range o.keys() {
		switch key {
		case "", "n_prompt", "n_gen", "n_depth", "test", "test_time", "avg_ns", "stddev_ns", "avg_ts", "stddev_ts",
			"samples_ns", "samples_ts", "model_filename", "model_size", "model_n_params", "build_number":
		default:
			run.settings = append(run.settings, pair(key, cmp.Or(flagDigits[strings.ToLower(o.text(key))], o.text(key))))
		}
	}
	run.setup = slices.DeleteFunc(slices.Clone(run.settings), func(s benchfile.Pair) bool { return s.Key == "build_commit" })
}

// flagDigits spell the booleans of JSON as the CSV does.
var flagDigits = map[string]string{"true": "1", "false": "0"}

var (
	// llamaTestName matches pp512, tg128, pp512+tg128, the same with "@ d1024", and the "pp 512" of early builds.
	llamaTestName = regexp.MustCompile(`(?i)^(?:pp ?(\d{1,9}))?\+?(?:tg ?(\d{1,9}))?(?: *@ *d(\d{1,9}))?$`)
	// llamaRate matches a mean before its deviation, whose ± a terminal may have garbled.
	llamaRate    = regexp.MustCompile(`^(\d+(?:\.\d+|,\d\d)?)(?:$|\s*[^\d\s.,])`)
	llamaBuild   = regexp.MustCompile(`^build: (\w+) \((\d+)\)$`)
	markdownRule = regexp.MustCompile(`^\|[-:| ]*-[-:| ]*$`)
	// llamaKeys gives the JSON's names for the columns that Markdown shortens.
	llamaKeys = map[string]string{
		"model": "model_type", "backend": "backends", "ngl": "n_gpu_layers", "threads": "n_threads", "sm": "split_mode",
		"nkvo": "no_kv_offload", "fa": "flash_attn", "mmap": "use_mmap", "dio": "use_direct_io", "embd": "embeddings",
		"nopo": "no_op_offload", "noh": "no_host", "dev": "devices", "ts": "tensor_split", "ot": "tensor_buft_overrides",
	}
)

// readLlamaMarkdown reads llama-bench's default output: tables that have a test's mean rate, each followed by its build.
func (f *file) readLlamaMarkdown() (found bool) {
	var header []string
	var rows []*object
	built := 0
	for i, rest := 1, string(f.text); rest != "" && f.err == nil; i++ {
		var line string
		line, rest, _ = strings.Cut(rest, "\n")
		line = strings.Trim(line, " \t\uFEFF")
		next, _, _ := strings.Cut(rest, "\n")
		isRow := strings.HasPrefix(line, "|")
		switch {
		case isRow && llamaColumns(line) != nil:
			header, found = llamaColumns(line), true
		case markdownRule.MatchString(line), strings.HasPrefix(line, "```"):
		case isRow && header != nil && !markdownRule.MatchString(strings.TrimSpace(next)):
			rows = append(rows, f.llamaRow(i, line, header))
		case llamaBuild.MatchString(line):
			for build := llamaBuild.FindStringSubmatch(line); built < len(rows); built++ {
				rows[built].set("build_commit", build[1])
				rows[built].set("build_number", build[2])
			}
		default:
			if isRow { // of some other table
				header = nil
			}
			f.ignored.add(i, []byte(line))
		}
	}
	for _, row := range rows {
		run := readLlamaBench(row, nil)
		run.Model, run.omitsDefaults = row.text("model_type"), true
		f.runs = append(f.runs, run)
	}
	return found
}

func markdownCells(line, bar string) []string {
	cells := strings.Split(strings.TrimSuffix(strings.TrimPrefix(line, "|"), "|"), bar)
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells
}

// llamaColumns returns the keys of a header, or nil if the line is not llama-bench's header.
func llamaColumns(line string) []string {
	keys := markdownCells(strings.ToLower(line), "|")
	if !slices.Contains(keys, "test") || !slices.Contains(keys, "t/s") {
		return nil
	}
	for i, key := range keys {
		keys[i] = cmp.Or(llamaKeys[key], key)
	}
	return keys
}

// llamaRow returns a test under the JSON's keys. It has no mean time, which does not follow from the mean rate.
func (f *file) llamaRow(line int, text string, header []string) *object {
	o, cells := f.newObject(line), markdownCells(text, "|")
	if len(cells) > len(header) {
		cells = markdownCells(text, " | ") // a pattern of -ot may hold a bar
	}
	if len(cells) != len(header) {
		o.fail("the row has %d columns and the header %d", len(cells), len(header))
		return o
	}
	for column, key := range header {
		o.set(key, cells[column])
	}
	switch name, rate := llamaTestName.FindStringSubmatch(o.text("test")), llamaRate.FindStringSubmatch(o.text("t/s")); {
	case name == nil || strings.Trim(name[1]+name[2], "0") == "":
		o.fail("%s in column \"test\" is no test such as pp512 or tg128", textfile.Quote(o.text("test")))
	case rate == nil || strings.Trim(rate[1], "0.,") == "":
		o.fail("%s in column \"t/s\" is no rate above 0, such as 60.00 ± 0.20", textfile.Quote(o.text("t/s")))
	default:
		o.set("n_prompt", cmp.Or(name[1], "0"))
		o.set("n_gen", cmp.Or(name[2], "0"))
		o.set("n_depth", name[3])
		o.set("avg_ts", strings.Replace(rate[1], ",", ".", 1))
	}
	delete(o.fields, "t/s")
	return o
}
