// Package importer reads the result files of other benchmark tools: vLLM's
// latency, throughput and serve benchmarks, SGLang's bench_serving and llama-bench.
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
	shareWorkloads(all.Runs)
	unlabelled := 0
	for i := range all.Runs {
		run := &all.Runs[i]
		run.Model, run.Workload = cmp.Or(options.Model, run.Model), cmp.Or(options.Workload, run.Workload)
		if run.Tool == vllmLatency && run.Workload == "" {
			unlabelled++
		}
	}
	if unlabelled > 1 {
		all.Warnings = append(all.Warnings, "vLLM latency results name no model or shape, so these count as trials of one benchmark: "+
			"if they differ, import them apart with --model and --workload")
	}
	nameRuns(all.Runs)
	for _, run := range all.Runs {
		all.File.Append(run.file())
	}
	return all, nil
}

func readRuns(path string, terms *slo.SLO) (runs []Run, warnings []string, err error) {
	text, err := textfile.ReadAll(path, textfile.Import)
	if err != nil {
		return nil, nil, err
	}
	objects, warnings, err := findResults(path, text)
	if err != nil {
		return nil, nil, err
	}
	for _, o := range objects {
		run := Run{File: path, Line: o.line, Tool: recognise(o)}
		switch run.Tool {
		case vllmLatency:
			readLatency(o, &run)
		case vllmThroughput:
			readThroughput(o, &run)
		case llamaBench:
			readLlamaBench(o, &run)
		default:
			warnings = append(warnings, readServing(o, &run, terms)...)
		}
		if run.Tool != llamaBench {
			describeEngine(o, &run)
			warnings = append(warnings, unreadLatencies(o, run)...)
		}
		if o.err != nil {
			return nil, nil, o.err
		}
		runs = append(runs, run)
	}
	if len(objects) == 0 {
		runs, warnings, err = readLlamaTable(path, text)
	}
	switch {
	case len(bytes.TrimSpace(text)) == 0:
		return nil, nil, textfile.Errorf(path, 0, "the file is empty")
	case errors.Is(err, textfile.ErrNoHeader):
		return nil, nil, textfile.Errorf(path, 0, "not a result of vLLM (latency, throughput or serve), SGLang or llama-bench (-o json, jsonl or csv)")
	case err != nil:
		return nil, nil, err
	}
	for _, run := range runs {
		if terms != nil && run.Verdict == nil {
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
