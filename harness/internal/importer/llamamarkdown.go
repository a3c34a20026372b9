package importer

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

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

// A llamaRow is one test in llama-bench's Markdown, with its cells by the JSON's keys.
type llamaRow struct {
	line  int
	cells map[string]string
}

// readLlamaMarkdown reads llama-bench's default output: tables that have a test's mean rate, each followed by its build.
func (f *file) readLlamaMarkdown() (found bool) {
	var header []string
	var rows []llamaRow
	built, ignored := 0, ignoredText{}
	for i, rest := 1, string(f.text); rest != ""; i++ {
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
			cells := markdownCells(line, "|")
			if len(cells) > len(header) {
				cells = markdownCells(line, " | ") // a pattern of -ot may hold a bar
			}
			if len(cells) != len(header) {
				f.fail(i, "the row has %d columns and the header %d", len(cells), len(header))
				return true
			}
			row := llamaRow{i, map[string]string{}}
			for column, key := range header {
				row.cells[key] = cells[column]
			}
			rows = append(rows, row)
		case llamaBuild.MatchString(line):
			for build := llamaBuild.FindStringSubmatch(line); built < len(rows); built++ {
				rows[built].cells["build_commit"], rows[built].cells["build_number"] = build[1], build[2]
			}
		default:
			if isRow { // of some other table
				header = nil
			}
			ignored.add(i, []byte(line))
		}
	}
	for _, row := range rows {
		f.runs = append(f.runs, row.run(f))
	}
	if found {
		f.needRuns("llama-bench")
		ignored.warn(f)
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

func (r llamaRow) run(f *file) Run {
	number := func(digits string) float64 {
		value, _ := strconv.ParseFloat(strings.Replace(digits, ",", ".", 1), 64) // 0 for a part that is left out
		return value
	}
	name, rate := llamaTestName.FindStringSubmatch(r.cells["test"]), llamaRate.FindStringSubmatch(r.cells["t/s"])
	if name == nil || number(name[1])+number(name[2]) == 0 {
		f.fail(r.line, "%s in column \"test\" is no test such as pp512 or tg128", textfile.Quote(r.cells["test"]))
		return Run{}
	}
	if rate == nil || number(rate[1]) == 0 || math.IsInf(number(rate[1]), 0) {
		f.fail(r.line, "%s in column \"t/s\" is no rate above 0, such as 60.00 ± 0.20", textfile.Quote(r.cells["t/s"]))
		return Run{}
	}
	delete(r.cells, "t/s")
	test := llamaTest{number(name[1]), number(name[2]), number(name[3])}
	run := Run{File: f.path, Line: r.line, Tool: llamaBench, omitsDefaults: true}
	test.describe(&run, slices.Collect(maps.Keys(r.cells)), func(key string) string { return r.cells[key] })
	// The mean time does not follow from the mean rate.
	run.Model, run.Trials = r.cells["model_type"], []Trial{test.trial(math.NaN(), number(rate[1]))}
	return run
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
