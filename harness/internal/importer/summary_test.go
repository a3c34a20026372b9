package importer

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/internal/messagetest"
)

// sample returns a file of testdata. Those of GuideLLM 0.7.3 and AIPerf were written by the tools against
// the simulator, set to a TTFT of 100 ms and a TPOT of 20 ms, and cut down to fewer keys and columns.
func sample(t *testing.T, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	require.NoError(t, err)
	return string(text)
}

// edited replaces the first old in text, which must hold one.
func edited(t *testing.T, text, old, with string) string {
	t.Helper()
	require.Contains(t, text, old)
	return strings.Replace(text, old, with, 1)
}

func limit(m slo.Metric, ms float64) Options {
	terms := slo.SLO{PassRate: 0.75}.Impose(m, slo.Limit{Base: time.Duration(ms * float64(time.Millisecond))})
	return Options{SLO: &terms}
}

func refusal(t *testing.T, options Options, texts ...string) error {
	var paths []string
	for _, text := range texts {
		paths = append(paths, saved(t, text))
	}
	_, err := Import(paths, options)
	return err
}

func warningsOf(all Imported) string { return strings.Join(all.Warnings, "\n") }

func TestGuideLLM(t *testing.T) {
	for _, name := range []string{"guidellm.json", "guidellm.csv"} {
		all := imported(t, Options{}, sample(t, name))
		require.Len(t, all.Runs, 1)
		run := all.Runs[0]
		assert.Equal(t, []string{guideLLM, "Serving/rate=4", "sim", "about 11 tokens in, 24 out"},
			[]string{run.Tool, run.Name, run.Model, run.Workload})
		assert.Equal(t, []benchfile.Pair{{Key: "duration", Value: "4"}, {Key: "arrivals", Value: "constant"}}, run.sent)
		for unit, want := range (Trial{
			benchfile.TTFTMean: 0.106037, benchfile.TTFTP95: 0.111635, benchfile.E2EP50: 0.566347, benchfile.RequestRate: 3.07472,
			benchfile.OutputRate: 74.844, benchfile.Failures: 3, benchfile.Replies: 10, benchfile.PromptLength: 10.9,
		}) {
			assert.InEpsilon(t, want, run.Trials[0][unit], 1e-5, "%s %s", name, unit)
		}
		assert.InDelta(t, 0.020, run.Trials[0][benchfile.TPOTMean], 0.0005, "its time per output token is 23.6 ms")
		assert.NotContains(t, run.Trials[0], "itl-mean-sec", "it keeps no single gaps")
		messagetest.Assert(t, warningsOf(all), "(unfinished) 3", name)
	}
}

func TestGuideLLMStrategyOfAnotherSpelling(t *testing.T) {
	for _, name := range []string{"guidellm.json", "guidellm.csv"} {
		text := sample(t, name)
		require.Contains(t, text, "constant")
		run := imported(t, Options{}, strings.ReplaceAll(text, "constant", "Constant")).Runs[0]
		assert.Equal(t, "Serving/rate=4", run.Name, name)
		assert.Contains(t, run.sent, benchfile.Pair{Key: "arrivals", Value: "constant"}, name)
		messagetest.Assert(t, warningsOf(imported(t, Options{}, strings.ReplaceAll(text, "constant", "bursts"))),
			`"bursts"`, name)
	}
}

func TestGuideLLMVerdict(t *testing.T) {
	report := sample(t, "guidellm.json")
	// Of 11 successful requests, one ended in the warm-up.
	assert.Equal(t, &Verdict{Requests: 13, Failed: 3, Passed: 10, Needed: 10, Feasible: true},
		imported(t, limit(slo.TPOT, 22), report).Runs[0].Verdict)

	// One of the three that were cut off had run for 511 ms by then.
	all := imported(t, limit(slo.E2E, 400), report)
	assert.Equal(t, &Verdict{Requests: 14, Failed: 3, Needed: 11}, all.Runs[0].Verdict)
	messagetest.Assert(t, warningsOf(all), "(unfinished, and late) 1")

	messagetest.Assert(t, refusal(t, limit(slo.Stall, 50), report), "(no stalls) GuideLLM")
	messagetest.Assert(t, refusal(t, limit(slo.TTFT, 200), sample(t, "guidellm.csv")), "CSV … JSON")
	sampled := edited(t, report, `"successful": 10,`, `"successful": 500,`)
	messagetest.Assert(t, refusal(t, limit(slo.TTFT, 200), sampled), "500 successful … 10")
	assert.NoError(t, refusal(t, Options{}, sampled))
}

// guideReport is a report of one successful request.
func guideReport(strategy, route, request string) string {
	return fmt.Sprintf(`{"benchmarks": [{"type_": "generative_benchmark", "config": {"run_index": 2, %s, "backend": {"request_format": %q}},
"metrics": {"request_totals": {"successful": 1, "errored": 0, "incomplete": 0}, "request_latency": {"successful": {"mean": 1}}},
"requests": {"successful": [{"request_start_time": 105, "request_latency": 1, "info": {"timings": {"targeted_start": 100}},
  %s}]}}]}`, strategy, route, request)
}

func TestGuideLLMLoads(t *testing.T) {
	for _, c := range []struct {
		strategy, name string
		waited         bool
	}{
		{`"strategy": {"type_": "synchronous"}`, "Serving/c=1", false},
		{`"strategy": {"type_": "concurrent", "streams": 8}`, "Serving/c=8", false},
		{`"strategy": {"type_": "throughput"}, "profile": {"sweep_size": 10}`, "Serving/rate=inf", false},
		{`"strategy": {"type_": "poisson", "rate": 2.0}`, "Serving/rate=2", true},
		{`"strategy": {"type_": "constant", "rate": 2.3456}, "profile": {"sweep_size": 10}`, "Serving/sweep=3of10", true},
	} {
		run := imported(t, limit(slo.E2E, 2000), guideReport(c.strategy, "/v1/completions", `"output_tokens": 5`)).Runs[0]
		assert.Equal(t, c.name, run.Name)
		assert.Equal(t, c.waited, !run.Verdict.Feasible, "%s: only a rate makes a request late", c.name)
	}
}

func TestGuideLLMReplyWithoutTokens(t *testing.T) {
	for route, failed := range map[string]float64{"/v1/chat/completions": 1, "/v1/embeddings": 0} {
		all := imported(t, Options{}, guideReport(`"strategy": {"type_": "synchronous"}`, route, `"output_tokens": null`))
		assert.Equal(t, failed, all.Runs[0].Trials[0][benchfile.Failures], route)
	}
}

func TestEarlyGuideLLM(t *testing.T) {
	const (
		report = `{"benchmarks": [{"type_": "generative_benchmark", "args": {"strategy": {"type_": "poisson", "rate": 4.0},
			"max_number": 1}, "worker": {"backend_model": "m"},
"request_totals": {"successful": 1, "errored": 0, "incomplete": 0},
  "metrics": {"request_latency": {"successful": {"mean": 0.5, "median": 0.25, "percentiles": {"p95": 9, "p99": 10}}}},
"requests": {"successful": [{"start_time": 105, "request_latency": 0.5,
  "output_tokens": 2, "scheduler_info": {"targeted_start_time": 104}}]}}]}`
		table = `Run Id,Successful Requests,Successful Request latency mean,Successful Request latency median,"Successful Request latency ` +
			earlyPercentiles + `",Errored Requests,Incomplete Requests,Args,Worker
a,1,0.5,0.25,"[1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11]",` +
			`0,0,"{""strategy"": {""type_"": ""poisson"", ""rate"": 4.0}}","{""backend_model"": ""m""}"`
	)
	for _, text := range []string{report, table} {
		assert.Equal(t,
			[]string{"model: m", "BenchmarkServing/rate=4 1 0.5 e2e-mean-sec 0.25 e2e-p50-sec 9 e2e-p95-sec 10 e2e-p99-sec 0 failed-reqs"},
			resultLines(t, imported(t, Options{}, text)))
	}
	assert.False(t, imported(t, limit(slo.E2E, 1400), report).Runs[0].Verdict.Feasible)
	assert.True(t, imported(t, limit(slo.E2E, 1600), report).Runs[0].Verdict.Feasible)
}

func TestGuideLLMColumnsMustLineUp(t *testing.T) {
	const table = `Run Info,Request Counts,Request Counts,Request Counts,Request Latency,Request Latency,Time to First Token,Scheduler Metrics
Run Index,Successful,Incomplete,Errored,Successful Sec,Errored Sec,Successful ms,Processed Delay Avg
,,,,Mean,Mean,Mean,Sec
0,9,0,1,0.5,0.1,100,0.001
`
	assert.Len(t, imported(t, Options{}, table+"1,9,0,0,0.5,,100,0.001\n"+table).Runs, 3, "padded as 0.7 does, and joined to another file")
	for want, row := range map[string]string{
		"f:5 … 9 … 8":              "1,9,1,1,0.5,0.3,0.1,100,0.001",
		"f:5 … 7 … 8":              "1,9,0,0,0.5,100,0.001",
		"errored":                  "1,9,1,0,0.5,0.3,100,0.001",
		"(an empty last cell) f:5": "1,9,0,1,0.5,100,0.001,",
	} {
		err := refusal(t, Options{}, table+row)
		messagetest.Assert(t, err, want)
		assert.ErrorContains(t, err, misaligned)
	}
}

func TestAIPerfFilesAgree(t *testing.T) {
	for _, name := range []string{"aiperf.json", "aiperf.csv", "aiperf.jsonl"} {
		all := imported(t, Options{}, sample(t, name))
		assert.Empty(t, all.Warnings)
		for unit, want := range (Trial{
			benchfile.TTFTMean: 0.101855, benchfile.TPOTP99: 0.020591, "itl-p99-sec": 0.023718, benchfile.E2EP95: 0.24519,
			benchfile.RequestRate: 7.8928, benchfile.OutputRate: 63.143, benchfile.Replies: 6, benchfile.PromptLength: 17, benchfile.ReplyLength: 8,
		}) {
			assert.InEpsilon(t, want, all.Runs[0].Trials[0][unit], 5e-4, "%s %s", name, unit)
		}
	}
}

func TestFilesOfOneRunCountOnce(t *testing.T) {
	summary, table, records := sample(t, "aiperf.json"), sample(t, "aiperf.csv"), sample(t, "aiperf.jsonl")
	all := imported(t, limit(slo.Stall, 22), records, table, summary)
	require.Len(t, all.Runs, 1)
	assert.Equal(t, []string{"Serving/c=2", "sim"}, []string{all.Runs[0].Name, all.Runs[0].Model})
	assert.Equal(t, &Verdict{Requests: 6, Passed: 4, Needed: 5}, all.Runs[0].Verdict)
	assert.Len(t, imported(t, Options{}, sample(t, "guidellm.csv"), sample(t, "guidellm.json")).Runs, 1)

	slower := edited(t, table, "Request Latency (ms),242.61", "Request Latency (ms),242.63")
	assert.Len(t, imported(t, Options{}, summary, slower).Runs, 2)
	messagetest.Assert(t, warningsOf(imported(t, Options{}, table, slower)), "(loads without names)")
	_, part, _ := strings.Cut(records, "\n")
	messagetest.Assert(t, refusal(t, limit(slo.TTFT, 200), summary, part), "(some of the records)")
	interrupted := edited(t, summary, `"was_cancelled": false`, `"was_cancelled": true`)
	messagetest.Assert(t, warningsOf(imported(t, Options{}, interrupted)), "(interrupted)")
	messagetest.Assert(t, refusal(t, limit(slo.TTFT, 200), interrupted, records), "(interrupted, and judged)")
}

func TestAIPerfSummaries(t *testing.T) {
	for _, c := range []struct {
		name, text string
		want       []string
	}{
		{"phases, units and reasoning",
			`{"request_count": {"avg": 9}, "error_request_count": {"avg": 1}, "request_latency": {"unit": "sec", "avg": 4},
"time_to_first_token": {"unit": "us", "avg": 500000}, "time_to_first_output_token": {"unit": "ms", "avg": 3000},
  "warmup_metrics": {"request_latency": {"unit": "sec", "avg": 60}},
"input_config": {"models": {"items": [{"name": "m"}]}, "phases": [{"name": "warmup", "type": "concurrency", "concurrency": 1},
  {"name": "profiling", "type": "poisson", "rate": 0.8, "concurrency": 64}]}}`,
			[]string{"model: m", "BenchmarkServing/rate=0.8/c=64 1 3 answer-mean-sec 4 e2e-mean-sec 1 failed-reqs 0.5 ttft-mean-sec"}},
		{"the first release", `{"records": {"request_count": {"avg": 2}, "ttft": {"unit": "ms", ` +
			`"avg": 250}, "request_latency": {"unit": "ms", "avg": 500}}, "input_config": {"loadgen": {"request_rate": 2.0}}}`,
			[]string{"BenchmarkServing/rate=2 1 0.5 e2e-mean-sec 0 failed-reqs 0.25 ttft-mean-sec"}},
		{"all failed", `{"request_latency": null, "error_request_count": {"avg": 5}, "error_summary": [{"count": 2}, {"count": 3}]}`,
			[]string{"BenchmarkServing 1 5 failed-reqs"}},
		{"a slow rate, semicolons and GPUs", "Metric;avg;min;max\nRequest Latency (ms);500,00;1,00;900,00\n" +
			"OSL Mismatch Diff % (%);-1;-2;0\n\nMetric;Value\nBenchmark Duration (sec);64,00\nRequest Count;2,00\n" +
			"Request Throughput (requests/sec);0,03\n\n\nEndpoint;GPU_Index;GPU_Name;Metric;avg\nlocalhost;0;H100;Power (W);300,00\n",
			[]string{"BenchmarkServing 1 0.5 e2e-mean-sec 0 failed-reqs 0.03125 req/s"}},
	} {
		assert.Equal(t, c.want, resultLines(t, imported(t, Options{}, c.text)), c.name)
	}
}

func TestAIPerfRecords(t *testing.T) {
	line := func(phase, rest string) string {
		return `{"metadata": {"request_start_ns": 1000000000, "benchmark_phase": "` + phase + `"}, ` + rest + "}\n"
	}
	records := line("warmup", `"metrics": {"request_latency": {"value": 9000, "unit": "ms"}}`) +
		line("profiling",
			`"metrics": {"request_latency": {"value": 0.5, "unit": "sec"}, "input_sequence_length": {"value": 30}}, "error": null`) +
		`{"metadata": {"request_start_ns": 1}, "error": {"code": 500}}` + "\n"
	run := imported(t, limit(slo.E2E, 600), records).Runs[0]
	assert.Equal(t, &Verdict{Requests: 2, Failed: 1, Passed: 1, Needed: 2}, run.Verdict)
	assert.Equal(t, "about 30 tokens in", run.Workload)
	assert.Equal(t, []float64{0.5, 2, 1},
		[]float64{run.Trials[0][benchfile.E2EP99], run.Trials[0][benchfile.Goodput], run.Trials[0][benchfile.Failures]})
	unstreamed := strings.SplitAfter(records, "\n")[1]
	messagetest.Assert(t, refusal(t, limit(slo.TTFT, 600), unstreamed), "(unstreamed)")
	messagetest.Assert(t, refusal(t, Options{}, records+line("profiling", `"metrics": {}`)),
		"f:4 … request_latency")
}

func TestToolsAreNotPooled(t *testing.T) {
	all := imported(t, Options{Model: "m", Workload: "w"}, sample(t, "guidellm.json"), `{"request_rate": 4, "mean_ttft_ms": 5}`)
	assert.Equal(t, []string{"Serving/rate=4/tool=guidellm", "Serving/rate=4/tool=vllm-serve"}, []string{all.Runs[0].Name, all.Runs[1].Name})
}

func TestBadSummaries(t *testing.T) {
	report, summary, table := sample(t, "guidellm.json"), sample(t, "aiperf.json"), sample(t, "aiperf.csv")
	distributions, _, _ := strings.Cut(table, "Metric,Value")
	for want, text := range map[string]string{
		"(a cut object) f:1": report[:len(report)/2],
		"(no benchmark)":     `{"metadata": {"guidellm_version": "0.7.3"}, "benchmarks": []}`,
		`"errored"`:          edited(t, report, `"errored": 3,`, ""),
		`"-1" … "median"`:    edited(t, report, `"median": 0.5663473606109619`, `"median": -1`),
		"Serving/c=1": edited(t,
			guideReport(`"strategy": {"type_": "synchronous"}`, "", `"a": 1`), `"successful": 1,`, `"successful": 0,`),
		`request_latency … "min"`: edited(t, summary,
			`"request_latency": {"unit": "ms"`, `"request_latency": {"unit": "min"`),
		`request_latency … ""`:            edited(t, table, "Request Latency (ms)", "Request Latency"),
		"(no count)":                      distributions,
		"(two runs) f:23":                 table + table,
		"f:2 … 14 … 15":                   edited(t, table, "max,", "max,sum,"),
		"f:17 … 3 … 2":                    edited(t, table, "Request Count,6.00", "Request Count,6,00"),
		`(a shifted row) "22.00" … "avg"`: edited(t, table, "avg,min,max", "min,max,avg"),
		"(only a header) GuideLLM":        strings.Join(strings.SplitAfter(sample(t, "guidellm.csv"), "\n")[:3], ""),
	} {
		messagetest.Assert(t, refusal(t, Options{}, text), want)
	}
}
