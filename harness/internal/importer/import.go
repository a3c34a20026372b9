// Package importer reads the result files of other benchmark tools: vLLM's latency, throughput
// and serve benchmarks, SGLang's bench_serving, llama-bench, GuideLLM and AIPerf.
//
// [Import] turns them into the Go benchmark format. [VLLMRow] turns vLLM's
// offline results into a row of a CSV file.
package importer

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"math"
	"regexp"
	"slices"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/textfile"
)

// The tools whose results are recognised.
const (
	vllmLatency    = "vllm-latency"
	vllmThroughput = "vllm-throughput"
	vllmServe      = "vllm-serve"
	sglang         = "sglang"
	llamaBench     = "llama-bench"
	guideLLM       = "guidellm"
	aiperf         = "aiperf"
	aiperfRecord   = "aiperf-record" // one request, of which a file makes one run
)

// Options adjust an import. The zero value imports the files as they are.
type Options struct {
	// Model and Workload replace what the files say, or do not say, of themselves.
	Model, Workload string
	// SLO, if set, judges the requests of every run, by its first TPOT tier.
	SLO *slo.SLO
}

// Imported is the result of [Import].
type Imported struct {
	File     benchfile.File
	Runs     []Run
	Warnings []string
}

// A Run is one result of another tool.
type Run struct {
	File     string `json:"file"`
	Line     int    `json:"line"`
	Tool     string `json:"tool"`
	Name     string `json:"name"`
	Model    string `json:"model,omitempty"`
	Workload string `json:"workload,omitempty"`
	// Trials holds the figures of each repetition, or one set if the file has only a summary.
	Trials  []Trial  `json:"trials"`
	Verdict *Verdict `json:"verdict,omitempty"`

	base  string           // of the name
	parts []benchfile.Pair // always in the name
	// settings join the name only where they tell otherwise equal runs apart.
	settings []benchfile.Pair
	// sent and setup are the conditions by which the gate tells this import from another.
	sent, setup []benchfile.Pair
	runtime     string
	// omitsDefaults says that the file names only the settings that were changed.
	omitsDefaults bool
	// summary is set for GuideLLM and AIPerf, whose trial and verdict follow from it.
	summary *summary
}

// A Trial is figures by their unit.
type Trial map[string]float64

// set keeps a figure unless it is absent (NaN).
func (t Trial) set(unit string, value float64) {
	if !math.IsNaN(value) && !math.IsInf(value, 0) {
		t[unit] = value
	}
}

// has reports whether any of t's units is of a kind.
func (t Trial) has(kind func(unit string) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(t)), kind)
}

// setLength keeps the mean length of some requests, if it is known.
func (t Trial) setLength(unit string, tokens, requests float64) {
	if tokens > 0 && requests > 0 {
		t[unit], t[benchfile.Replies] = tokens/requests, requests
	}
}

// Import reads result files. Runs that agree in name, model and workload become trials of one benchmark.
func Import(paths []string, options Options) (Imported, error) {
	var all Imported
	for _, path := range paths {
		runs, warnings, err := readRuns(path, options.SLO)
		if err != nil {
			return Imported{}, err
		}
		all.Runs, all.Warnings = append(all.Runs, runs...), append(all.Warnings, warnings...)
	}
	all.Runs = joinForms(all.Runs)
	for i := range all.Runs {
		if run := &all.Runs[i]; run.summary != nil {
			warnings, err := run.conclude(options.SLO)
			if err != nil {
				return Imported{}, err
			}
			all.Warnings = append(all.Warnings, warnings...)
		}
	}
	shareWorkloads(all.Runs)
	for i := range all.Runs {
		run := &all.Runs[i]
		run.Model, run.Workload = cmp.Or(options.Model, run.Model), cmp.Or(options.Workload, run.Workload)
	}
	all.Warnings = append(all.Warnings, poolingWarnings(all.Runs)...)
	nameRuns(all.Runs)
	for _, run := range all.Runs {
		all.File.Append(run.file())
	}
	return all, nil
}

// poolingWarnings tells of runs that become trials of one benchmark only because their files say too little.
func poolingWarnings(runs []Run) (warnings []string) {
	var latencies, loads int
	for _, run := range runs {
		switch {
		case run.Tool == vllmLatency && run.Workload == "":
			latencies++
		case run.summary != nil && len(run.parts) == 0:
			loads++
		}
	}
	if latencies > 1 {
		warnings = append(warnings, "vLLM latency results name no model or shape, so these count as trials of one benchmark: "+
			"if they differ, import them apart with --model and --workload")
	}
	if loads > 1 {
		warnings = append(warnings, "some results name no rate or concurrency, so those of the same lengths count as trials of one benchmark: "+
			"if they differ, add each run's profile_export_aiperf.json, or import them apart with --model and --workload")
	}
	return warnings
}

func readRuns(path string, terms *slo.SLO) (runs []Run, warnings []string, err error) {
	text, err := textfile.ReadAll(path, textfile.Import)
	if err != nil {
		return nil, nil, err
	}
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, nil, textfile.Errorf(path, 0, "the file is empty")
	}
	objects, warnings, err := findResults(path, text)
	switch {
	case err != nil:
	case len(objects) == 0:
		runs, warnings, err = readTables(path, text)
	default:
		var more []string
		runs, more, err = readObjects(objects, terms)
		warnings = append(warnings, more...)
	}
	if err != nil {
		return nil, nil, err
	}
	for _, run := range runs {
		if terms != nil && run.Verdict == nil && run.summary == nil {
			return nil, nil, textfile.Errorf(path, run.Line, "this %s result has no per-request data to judge against an SLO; "+
				"vllm bench serve keeps it with --save-detailed, and SGLang with --output-details", run.Tool)
		}
	}
	said := map[string]bool{}
	return runs, slices.DeleteFunc(warnings, func(w string) (again bool) {
		again, said[w] = said[w], true
		return again
	}), nil
}

func readObjects(objects []*object, terms *slo.SLO) (runs []Run, warnings []string, err error) {
	var records []*object
	for _, o := range objects {
		switch run := (Run{File: o.path, Line: o.line, Tool: recognise(o)}); run.Tool {
		case aiperfRecord:
			records = append(records, o)
		case aiperf:
			runs = append(runs, readAIPerf(o))
		case guideLLM:
			runs = append(runs, readGuideLLM(o)...)
		case llamaBench:
			readLlamaBench(o, &run)
			runs = append(runs, run)
		default:
			warnings = append(warnings, readEngineResult(o, &run, terms)...)
			runs = append(runs, run)
		}
		if o.err != nil {
			return nil, nil, o.err
		}
	}
	if len(records) == 0 {
		return runs, warnings, nil
	}
	run, err := readAIPerfRecords(records)
	return append(runs, run), warnings, err
}

// readEngineResult reads a result of vLLM or SGLang, and returns warnings.
func readEngineResult(o *object, run *Run, terms *slo.SLO) (warnings []string) {
	switch run.Tool {
	case vllmLatency:
		readLatency(o, run)
	case vllmThroughput:
		readThroughput(o, run)
	default:
		warnings = readServing(o, run, terms)
	}
	describeEngine(o, run)
	return append(warnings, unreadLatencies(o, *run)...)
}

var llamaSQL = regexp.MustCompile(`(?i)(create table|insert into) [\w ]+\(\s*build_commit`)

// top returns as much of a text as it takes to find its headers.
func top(text []byte) []byte { return text[:min(len(text), 1<<20)] }

// readTables reads a text that holds no result in JSON.
func readTables(path string, text []byte) (runs []Run, warnings []string, err error) {
	if llamaSQL.Match(top(text)) {
		return nil, nil, textfile.Errorf(path, 0, "llama-bench's SQL is not read: run it with -o json, which also keeps each repetition, or export the table as CSV")
	}
	for _, read := range []func(string, []byte) ([]Run, []string, error){readLlamaTable, readGuideTable, readAIPerfTable, readLlamaMarkdown} {
		runs, warnings, err = read(path, text)
		if !errors.Is(err, textfile.ErrNoHeader) {
			return runs, warnings, err
		}
	}
	return nil, nil, textfile.Errorf(path, 0, "not a result of vLLM (latency, throughput or serve), SGLang, llama-bench (-o json, jsonl, csv or md), "+
		"GuideLLM (JSON or CSV) or AIPerf (profile_export_aiperf.json or .csv, or profile_export.jsonl)")
}

// recognise returns the tool that wrote an object, or "".
func recognise(o *object) string {
	serving := slices.ContainsFunc([]string{"mean_ttft_ms", "median_ttft_ms", "median_e2e_latency_ms", "output_throughput", "ttfts"}, o.has)
	switch {
	case o.has("avg_latency"):
		return vllmLatency
	case o.has("elapsed_time") && o.has("tokens_per_second"):
		return vllmThroughput
	case o.has("n_prompt") && o.has("n_gen"):
		return llamaBench
	case serving && slices.ContainsFunc([]string{"median_e2e_latency_ms", "total_output_tokens_retokenized", "random_range_ratio"}, o.has):
		return sglang
	case serving:
		return vllmServe
	case o.has("benchmarks") && bytes.Contains(o.fields["benchmarks"], []byte(`"generative_benchmark"`)), o.inner("metadata").has("guidellm_version"):
		return guideLLM
	case isAIPerf(o):
		return aiperf
	case isAIPerfRecord(o):
		return aiperfRecord
	}
	return ""
}

func (r Run) file() benchfile.File {
	f := benchfile.File{
		Comments: present(benchfile.Pair{Key: benchfile.KeyImported, Value: r.Tool}, benchfile.Pair{Key: benchfile.KeyRuntime, Value: r.runtime}),
		Config:   present(benchfile.Pair{Key: benchfile.KeyModel, Value: r.Model}, benchfile.Pair{Key: benchfile.KeyWorkload, Value: r.Workload}),
	}
	f.Record(benchfile.Sent, r.Name, r.sent...)
	f.Record(benchfile.Setup, r.Name, r.setup...)
	for _, trial := range r.Trials {
		result := benchfile.Result{Name: r.Name}
		for _, unit := range slices.Sorted(maps.Keys(trial)) {
			result.Values = append(result.Values, benchfile.Value{Value: trial[unit], Unit: unit})
			f.Units = append(f.Units, benchfile.OwnUnit(unit))
		}
		f.Results = append(f.Results, result)
	}
	return f
}

// present returns the pairs that have a value.
func present(pairs ...benchfile.Pair) []benchfile.Pair {
	return slices.DeleteFunc(pairs, func(pair benchfile.Pair) bool { return pair.Value == "" })
}
