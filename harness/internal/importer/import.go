// Package importer reads the result files of other benchmark tools: vLLM's latency, throughput
// and serve benchmarks, SGLang's bench_serving, llama-bench, GuideLLM and AIPerf.
//
// [Import] turns them into the Go benchmark format. [VLLMRow] turns vLLM's
// offline results into a row of a CSV file.
package importer

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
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
	// Requests keeps those that the results list, for [Imported.AsRun].
	Requests bool
	// Config names the server of such a run, in place of what the paths hint at.
	Config string
	// GPUs are those of its servers that state none, or 0.
	GPUs uint16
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

	// requests are due on any clock, or at no known time.
	requests []record.Request
	// rate is infinite where requests were sent as fast as a cap allowed, and 0 where they had no one rate.
	// most is that cap, if no record shows the wait behind it, and peak is no less than was ever in flight. Unknown ones are NaN or 0.
	rate, most, peak, seconds float64
	date                      time.Time
}

// The units of figures that slobench does not measure itself. Stored baselines hold them, so they never change.
const (
	batchTime   = "batch-sec"   // one offline batch, from submission to its last token
	elapsedTime = "elapsed-sec" // a whole offline run
	prefillTime = "server-prefill-sec"
	completed   = "completed-reqs" // where a file does not say how many failed
)

func isTime(unit string) bool { return strings.HasSuffix(unit, "-sec") }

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
	var logs []string
	for _, path := range paths {
		f := openFile(path)
		f.readRuns(options.Requests || options.SLO != nil)
		if f.err != nil && len(f.runs) == 0 && isLog(path, paths) {
			logs = append(logs, path)
			continue
		} else if f.err != nil {
			return Imported{}, f.err
		}
		all.Runs, all.Warnings = append(all.Runs, f.runs...), append(all.Warnings, f.warnings...)
	}
	if logs != nil {
		all.Warnings = append(all.Warnings, fmt.Sprintf("ignored %s beside the results, such as %s", plain.Count(len(logs), "log"), logs[0]))
	}
	all.Runs = joinForms(all.Runs)
	for i := range all.Runs {
		run := &all.Runs[i]
		var warnings []string
		err := run.conclude()
		if err == nil && options.SLO != nil {
			warnings, err = run.judge(*options.SLO)
		}
		if err != nil {
			return Imported{}, textfile.Errorf(run.File, run.Line, "%w", err)
		}
		for _, text := range slices.Concat(lo.FromPtr(run.summary).warnings, warnings) {
			all.Warnings = append(all.Warnings, fmt.Sprintf("%s:%d: %s: %s", run.File, run.Line, benchfile.Name(run.base, run.parts...), text))
		}
	}
	shareWorkloads(all.Runs)
	for i := range all.Runs {
		run := &all.Runs[i]
		run.readPathLayout()
		run.Model, run.Workload = cmp.Or(options.Model, run.Model), cmp.Or(options.Workload, run.Workload)
	}
	all.Warnings = append(all.Warnings, poolingWarnings(all.Runs)...)
	nameRuns(all.Runs)
	for _, run := range all.Runs {
		all.File.Append(run.file())
		if options.Workload == "" && run.Workload != "" {
			all.File.Comments = plain.AppendNew(all.File.Comments, benchfile.WorkloadFromLengths)
		}
	}
	return all, nil
}

// isLog reports whether a path is that of a log, with a result of the same name among the paths.
func isLog(path string, paths []string) bool {
	ext := filepath.Ext(path)
	twin := func(other string) bool { return strings.HasPrefix(other, strings.TrimSuffix(path, ext)+".json") }
	return (ext == ".txt" || ext == ".log") && slices.ContainsFunc(paths, twin)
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
		warnings = append(warnings, "some results name no rate or concurrency, so those of the same lengths count as trials of one "+
			"benchmark: if they differ, add each run's profile_export_aiperf.json, or import them apart with --model and --workload")
	}
	return warnings
}

func (r Run) file() benchfile.File {
	f := benchfile.File{
		Comments: present(pair(benchfile.KeyImported, r.Tool), pair(benchfile.KeyRuntime, r.runtime)),
		Config:   present(pair(benchfile.KeyModel, r.Model), pair(benchfile.KeyWorkload, r.Workload)),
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

func pair(key, value string) benchfile.Pair { return benchfile.Pair{Key: key, Value: value} }

// present returns the pairs that have a value.
func present(pairs ...benchfile.Pair) []benchfile.Pair {
	return slices.DeleteFunc(pairs, func(p benchfile.Pair) bool { return p.Value == "" })
}
