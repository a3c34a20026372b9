package importer

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/internal/corpus"
	"github.com/slobench/slobench/internal/messagetest"
)

func saved(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "f")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o644))
	return path
}

func imported(t *testing.T, options Options, texts ...string) Imported {
	t.Helper()
	var paths []string
	for _, text := range texts {
		paths = append(paths, saved(t, text))
	}
	all, err := Import(paths, options)
	require.NoError(t, err)
	return all
}

// resultLines returns the config and result lines of the written file.
func resultLines(t *testing.T, all Imported) (lines []string) {
	var b strings.Builder
	require.NoError(t, benchfile.Write(&b, all.File))
	for line := range strings.Lines(b.String()) {
		if !strings.HasPrefix(line, "#") && !strings.HasPrefix(line, "Unit ") && line != "\n" {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

const llamaHeader = "build_commit,model_filename,n_threads,n_prompt,n_gen,avg_ns,avg_ts\n"

func TestImport(t *testing.T) {
	for _, c := range []struct {
		name, text, warning string
		want                []string
	}{
		{
			name: "latency, a trial per iteration", text: `{"avg_latency": 2, "latencies": [1.5, 2.5], "percentiles": {"50": 2}}`,
			want: []string{"BenchmarkOfflineLatency 1 1.5 batch-sec", "BenchmarkOfflineLatency 1 2.5 batch-sec"},
		}, {
			name: "latency without iterations", text: `{"avg_latency": 2, "latencies": [], "percentiles": {"99": 3}}`,
			want: []string{"BenchmarkOfflineLatency 1 3 batch-p99-sec 2 batch-sec"},
		}, {
			name: "throughput is no output rate",
			text: `{"elapsed_time": 4, "num_requests": 8, "total_num_tokens": 1000, "requests_per_second": 2, "tokens_per_second": 250}`,
			want: []string{"workload: about 120 tokens a request",
				"BenchmarkOfflineThroughput/requests=8 1 4 elapsed-sec 8 replies 2 req/s 125 request-tokens 250 total-tok/s"},
		}, {
			name: "serve, absent stays absent", text: `{"model_id": "m", "request_rate": "inf", ` +
				`"max_concurrency": 4, "num_prompts": 9, "median_ttft_ms": 250, "p99.9_e2el_ms": 500, "mean_tpot_ms": NaN, "request_goodput": null}`,
			want: []string{"model: m", "BenchmarkServing/c=4 1 0.5 e2e-p99.9-sec 0.25 ttft-p50-sec"},
		}, {
			name: "goodput with a colon", text: `{"request_rate": 2.0, "output_throughput": 5, "request_goodput:": 1.5}`,
			want: []string{"BenchmarkServing/rate=2 1 1.5 goodput-req/s 5 output-tok/s"},
		}, {
			name: "goodput without", text: `{"request_rate": 2, "output_throughput": 5, "request_goodput": 1.5}`,
			want: []string{"BenchmarkServing/rate=2 1 1.5 goodput-req/s 5 output-tok/s"},
		}, {
			name: "all failed, so no latency",
			text: `{"request_rate": 1, "num_prompts": 9, "completed": 0, "total_input_tokens": 0, "mean_ttft_ms": 0.0, "output_throughput": 0}`,
			want: []string{"BenchmarkServing/rate=1 1 9 failed-reqs 0 output-tok/s"}, warning: "f:1: 9",
		}, {
			name: "sglang", text: `{"dataset_name": "random", "request_rate": Infinity,` +
				` "random_input_len": 8, "random_output_len": 4, "median_e2e_latency_ms": 1500, "completed": 3}
{"dataset_name": "sharegpt", "request_rate": 4, "random_input_len": 8, "median_e2e_latency_ms": 500,` +
				` "median_ttft_ms": 125, "server_info": {"model_path": "NaN Infinity"}}`,
			want: []string{
				"BenchmarkServing/rate=inf/dataset=random/in=8/out=4 1 3 completed-reqs 1.5 e2e-p50-sec",
				"model: NaN Infinity", "BenchmarkServing/rate=4/dataset=sharegpt 1 0.5 e2e-p50-sec 0.125 ttft-p50-sec",
			},
		}, {
			name: "llama-bench among log lines", text: `[
load: a 5" disk, {"quant": Q4}
  {"model_filename": "C:\\m\\a.gguf", "n_prompt": 0, "n_gen": 8, "n_depth": 64, "samples_ns": [500000000, 2000000000]},
{"level": "info"}
  {"model_filename": "/m/a.gguf", "n_prompt": 6, "n_gen": 2, "samples_ns": [1000000000]}
]`,
			want: []string{
				"model: a.gguf",
				"BenchmarkLlamaBench/tg=8/depth=64 1 0.5 server-decode-sec 16 server-decode-tok/s",
				"BenchmarkLlamaBench/tg=8/depth=64 1 2 server-decode-sec 4 server-decode-tok/s",
				"BenchmarkLlamaBench/pp=6/tg=2 1 1 elapsed-sec 8 total-tok/s",
			},
			warning: "f:2",
		}, {
			name: "llama-bench CSV sweep",
			text: "init: 1 device\n" + llamaHeader + "abc,a.gguf,4,16,0,2000000000,8.0\nload \"x\", done\nabc,a.gguf,8,16,0,1000000000,16.0\n",
			want: []string{
				"model: a.gguf",
				"BenchmarkLlamaBench/pp=16/n_threads=4 1 2 server-prefill-sec 8 server-prefill-tok/s",
				"BenchmarkLlamaBench/pp=16/n_threads=8 1 1 server-prefill-sec 16 server-prefill-tok/s",
			},
			warning: "f:4",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			all := imported(t, Options{}, c.text)
			assert.Equal(t, c.want, resultLines(t, all))
			if c.warning == "" {
				assert.Empty(t, all.Warnings)
			} else {
				messagetest.Assert(t, strings.Join(all.Warnings, "\n"), c.warning)
			}
		})
	}
}

func TestRunsArePooledOnlyIfAlike(t *testing.T) {
	run := func(backend string) string {
		return `{"backend": "` + backend + `", "request_rate": 1, "mean_ttft_ms": 1000}`
	}
	assert.Equal(t, []string{"BenchmarkServing/rate=1 1 1 ttft-mean-sec", "BenchmarkServing/rate=1 1 1 ttft-mean-sec"},
		resultLines(t, imported(t, Options{}, run("a"), run("a"))))
	assert.Equal(t,
		[]string{"BenchmarkServing/rate=1/backend=a 1 1 ttft-mean-sec", "BenchmarkServing/rate=1/backend=b%0ABenchmarkX 1 1 ttft-mean-sec"},
		resultLines(t, imported(t, Options{}, run("a"), run(`b\nBenchmarkX`))))

	const latency = `{"avg_latency": 1}`
	assert.Len(t, imported(t, Options{}, latency, latency).Warnings, 1)
	labelled := imported(t, Options{Model: "m", Workload: "w"}, latency, latency)
	assert.Empty(t, labelled.Warnings)
	assert.Equal(t, []string{"model: m", "workload: w"}, resultLines(t, labelled)[:2])
}

func TestEveryUnitHasItsDirection(t *testing.T) {
	all, err := Import([]string{"testdata/vllm-serve-detailed.json"}, Options{})
	require.NoError(t, err)
	var b strings.Builder
	require.NoError(t, benchfile.Write(&b, all.File))
	read, err := benchfile.Read(saved(t, b.String()))
	require.NoError(t, err)
	var without []string
	for _, v := range read.Results[0].Values {
		if read.Unit(v.Unit).Better == 0 {
			without = append(without, v.Unit)
		}
	}
	assert.Equal(t, []string{benchfile.PromptLength, benchfile.Replies, benchfile.ReplyLength}, without, "only sizes have none")
	assert.Equal(t, benchfile.Lower, read.Unit("itl-p99-sec").Better)
	assert.Equal(t, benchfile.Lower, read.Unit(benchfile.Failures).Better)
	assert.Equal(t, benchfile.Higher, read.Unit(benchfile.TotalRate).Better)
}

func TestBadResults(t *testing.T) {
	const line = `{"request_rate": 1, "mean_ttft_ms": 5}` + "\n"
	for want, text := range map[string]string{
		"(empty) f:":                  "\n",
		"(unknown tool) f: … vLLM":    `{"hello": 1}`,
		"(a cut object) f:2":          line + `{"request_rate": 1, "mean`,
		"f:2 … JSON":                  line + `log: {"request_rate": 1, oops}` + "\n" + line,
		`f:1: "-5" … "mean_ttft_ms"`:  `{"mean_ttft_ms": -5}`,
		`"inf" … "output_throughput"`: `{"output_throughput": Infinity}`,
		"(no figure)":                 `{"mean_ttft_ms": null}`,
		"avg_latency … 0":             `{"avg_latency": 0}`,
		"latencies":                   `{"avg_latency": 1, "latencies": [1, NaN]}`,
		"samples_ns … 0":              `{"n_prompt": 1, "n_gen": 0, "samples_ns": [0]}`,
		"f:2 … 5 … 7":                 llamaHeader + "abc,a.gguf,4,16,0",
		"(only a header) llama-bench": llamaHeader,
	} {
		_, err := Import([]string{saved(t, text)}, Options{})
		messagetest.Assert(t, err, want)
	}
}

// Request 0 is quick, 1 starts late, 2 decodes slowly, 3 has one token, 4 failed midway and 5 at once.
const detailed = `{"request_rate": 3, "duration": 2, "num_prompts": 6, "completed": 4, "request_goodput": 99,
"input_lens": [100, 1000, 100, 100, 100, 100], "output_lens": [5, 3, 3, 1, 2, 0], "ttfts": [0.1, 0.5, 0.1, 0.1, 0.1, 0],
"itls": [[0.04, 0.04], [0.01, 0.01], [0.25, 0.25], [], [0.01], []], "errors": ["", "", "", "", "reset", ""]}`

func TestVerdict(t *testing.T) {
	const ms = time.Millisecond
	for _, c := range []struct {
		name           string
		slo            slo.SLO
		passed, needed int
		feasible       bool
	}{
		{"failures alone", slo.SLO{PassRate: 0.95}, 4, 6, false},
		{"TTFT, just enough", slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: 200 * ms}}, PassRate: 0.5}, 3, 3, true},
		{"TTFT by length", slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: 50 * ms, PerToken: ms}}, PassRate: 0.5}, 4, 3, true},
		{"TPOT by tokens, not chunks", slo.SLO{Limits: slo.Limits{slo.TPOT: {Base: 25 * ms}}, PassRate: 0.6}, 3, 4, false},
		{"E2E", slo.SLO{Limits: slo.Limits{slo.E2E: {Base: 510 * ms}}, PassRate: 0.5}, 2, 3, false},
	} {
		t.Run(c.name, func(t *testing.T) {
			run := imported(t, Options{SLO: &c.slo}, detailed).Runs[0]
			assert.Equal(t, &Verdict{Requests: 6, Failed: 2, Passed: c.passed, Needed: c.needed, Feasible: c.feasible}, run.Verdict)
			assert.Equal(t,
				Trial{benchfile.Failures: 2, benchfile.PassRatio: float64(c.passed) / 6, benchfile.Goodput: float64(c.passed) / 2}, run.Trials[0])
		})
	}
}

func TestVerdictNeedsEveryRequest(t *testing.T) {
	for want, text := range map[string]string{
		"vllm-serve":                   `{"mean_ttft_ms": 5}`,
		"vllm-latency":                 `{"avg_latency": 5}`,
		"(lists of two lengths) 5 … 6": strings.Replace(detailed, `[5, 3, `, `[3, `, 1),
		"3 … 2":                        strings.Replace(detailed, `"completed": 4`, `"completed": 3`, 1),
		"7 … 6":                        strings.Replace(detailed, `"completed": 4`, `"completed": 7`, 1),
		"9 … 6":                        strings.Replace(detailed, `"num_prompts": 6`, `"num_prompts": 9`, 1),
	} {
		_, err := Import([]string{saved(t, text)}, Options{SLO: &slo.SLO{PassRate: 1}})
		messagetest.Assert(t, err, want)
	}
}

// The counts were worked out with Python from a file that vLLM's client wrote.
func TestVerdictOnARealFile(t *testing.T) {
	for _, c := range []struct {
		slo    slo.SLO
		passed int
	}{
		{slo.SLO{Limits: slo.Limits{slo.TTFT: {Base: 105 * time.Millisecond}}}, 8},
		{slo.SLO{Limits: slo.Limits{slo.TPOT: {Base: 20700 * time.Microsecond}}}, 8},
		{slo.SLO{Limits: slo.Limits{slo.E2E: {Base: 415 * time.Millisecond}}}, 5},
	} {
		all, err := Import([]string{"testdata/vllm-serve-detailed.json"}, Options{SLO: &c.slo})
		require.NoError(t, err)
		assert.Equal(t, c.passed, all.Runs[0].Verdict.Passed)
	}
}

// The figures are those of each file's last trial, worked out from its text.
func TestPublicResults(t *testing.T) {
	type result struct {
		tool, name string
		trials     int
		figures    Trial
		absent     string
	}
	want := map[string]result{
		"vllm-latency/dstack-h100x8-bs16.json": {vllmLatency, "OfflineLatency", 2, Trial{batchTime: 84.273026}, benchfile.E2EMean},
		"vllm-latency/dstack-h100x8-bs256.json": {vllmLatency, "OfflineLatency",
			1, Trial{batchTime: 879.76101, "batch-p99-sec": 879.79594}, benchfile.E2EMean},
		"vllm-throughput/dstack-h100x8.json": {vllmThroughput, "OfflineThroughput/requests=32",
			1, Trial{benchfile.TotalRate: 69632 / 78.37005, benchfile.RequestRate: 32 / 78.37005}, benchfile.OutputRate},
		"vllm-throughput/dstack-mi300x4-extra-keys.json": {vllmThroughput, "OfflineThroughput/requests=64",
			1, Trial{benchfile.TotalRate: 2229248 / 2000.7003, elapsedTime: 2000.7003}, benchfile.OutputRate},
		"vllm-serve/detailed-0.10.2.json": {vllmServe, "Serving/c=4", 1,
			Trial{benchfile.OutputRate: 192 / 1.252962, benchfile.E2EP95: 0.420854}, benchfile.Goodput},
		"vllm-serve/llmd-2025-05-goodput-colon-key.json": {vllmServe, "Serving/rate=1.8", 1,
			Trial{benchfile.OutputRate: 40000 / 115.64484, benchfile.TTFTP95: 1.562049}, benchfile.Goodput},
		"vllm-serve/nvaction-2025-02-rate-inf-no-totals.json": {
			vllmServe, "Serving/rate=inf", 1, Trial{benchfile.TTFTP50: 12.17605, benchfile.TPOTP99: 1.75439}, benchfile.Failures,
		},
		"sglang/datacrunch-2024-12-offline-Infinity.jsonl": {
			sglang, "Serving/rate=inf/dataset=sharegpt", 7,
			Trial{benchfile.E2EP50: 48.729667, benchfile.TTFTP50: 18.726922, completed: 2000}, benchfile.TPOTP50,
		},
		"llama-bench/readme-b1275.json": {llamaBench, "LlamaBench/tg=128", 10,
			Trial{benchfile.DecodeRate: 128 / 0.96754806, benchfile.DecodeTime: 0.96754806}, benchfile.PrefillRate},
		"llama-bench/strixhalo-b6865-stderr-mixed.jsonl": {llamaBench, "LlamaBench/tg=128/depth=4096",
			6, Trial{benchfile.DecodeRate: 128 / 0.89610677}, benchfile.PrefillRate},
	}
	for name, want := range want {
		all, err := Import([]string{corpus.Path(t, "data/"+name)}, Options{})
		require.NoError(t, err)
		run := all.Runs[len(all.Runs)-1]
		trial := run.Trials[len(run.Trials)-1]
		assert.Equal(t, []string{want.tool, want.name}, []string{run.Tool, run.Name})
		assert.Len(t, all.File.Results, want.trials, name)
		assert.NotContains(t, trial, want.absent, name)
		for unit, value := range want.figures {
			assert.InEpsilon(t, value, trial[unit], 1e-6, "%s %s", name, unit)
		}
	}
}

func TestALimitThatTheListsCannotTestIsRefused(t *testing.T) {
	const lists = `{"output_throughput":1,"duration":1,"ttfts":[0.1,0.1],"input_lens":[5,5],"output_lens":[3,3],"itls":%s}`
	judge := func(m slo.Metric, itls string) (Imported, error) {
		terms := slo.SLO{PassRate: 0.5}.Impose(m, slo.Limit{Base: time.Second})
		return Import([]string{saved(t, fmt.Sprintf(lists, itls))}, Options{SLO: &terms})
	}
	for _, m := range []slo.Metric{slo.TPOT, slo.E2E, slo.Stall} {
		_, err := judge(m, "[[],[]]")
		messagetest.Assert(t, err, "(no gaps)", m)
	}
	_, err := judge(slo.TTFT, "[[],[]]")
	require.NoError(t, err)
	all, err := judge(slo.Stall, "[[0.1,1.1],[0.9,0.9]]")
	require.NoError(t, err)
	assert.Equal(t, 1, all.Runs[0].Verdict.Passed)
}
