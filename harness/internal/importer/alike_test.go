package importer

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/internal/messagetest"
)

func serving(fields string) string {
	return `{"request_rate": "inf", "median_ttft_ms": 100, ` + fields + `}`
}

func TestSettingsKeepRunsApart(t *testing.T) {
	const name = "Serving/rate=inf"
	for _, c := range []struct {
		name, first, second string
		want                []string
	}{
		{"parallelism", `"server_info": {"tp_size": 8, "dp_size": 1}`, `"server_info": {"tp_size": 4, "dp_size": 2}`,
			[]string{name + "/dp_size=1/tp_size=8", name + "/dp_size=2/tp_size=4"}},
		{"a switch, and a setting that was null", `"server_info": {"disable_radix_cache": false, "quantization": null}`,
			`"server_info": {"disable_radix_cache": true, "quantization": "fp8"}`,
			[]string{name + "/disable_radix_cache=false/quantization=none", name + "/disable_radix_cache=true/quantization=fp8"}},
		{"a ramp beside a burst", `"burstiness": 1`, `"ramp_up_strategy": "linear", "ramp_up_start_rps": 1, "ramp_up_end_rps": 10`,
			[]string{name + "/ramp_up=none", name + "/ramp_up=linear:1:10"}},
		{"a label beside none", `"label": null`, `"label": "fp8"`, []string{name + "/label=none", name + "/label=fp8"}},
		{"metadata", `"tensor_parallel_size": "2", "timestamp": "1"`, `"tensor_parallel_size": "4", "timestamp": "2"`,
			[]string{name + "/tensor_parallel_size=2", name + "/tensor_parallel_size=4"}},
		{"a restart", `"server_info": {"tp_size": 8, "random_seed": 1, "port": 1, "api_key": "hunter2", "max_total_num_tokens": 9}`,
			`"server_info": {"tp_size": 8.0, "random_seed": 2, "port": 2, "api_key": "hunter3", "max_total_num_tokens": 8}`, []string{name, name}},
	} {
		t.Run(c.name, func(t *testing.T) {
			all := imported(t, Options{}, serving(c.first)+"\n"+serving(c.second))
			assert.Equal(t, c.want, []string{all.Runs[0].Name, all.Runs[1].Name})
			var b strings.Builder
			require.NoError(t, benchfile.Write(&b, all.File))
			assert.NotContains(t, b.String(), "hunter")
		})
	}
}

func TestRoundingDoesNotPartRuns(t *testing.T) {
	var texts, workloads []string
	for _, total := range []string{"2045", "2054", "4000"} {
		texts = append(texts, serving(`"completed": 10, "total_input_tokens": 1000, "total_output_tokens": `+total))
	}
	for _, run := range imported(t, Options{}, texts...).Runs {
		workloads = append(workloads, run.Workload)
	}
	assert.Equal(t, []string{"about 100 tokens in, 200 out", "about 100 tokens in, 200 out", "about 100 tokens in, 400 out"}, workloads)
}

func TestNoLatencyIsDroppedInSilence(t *testing.T) {
	for _, c := range []struct {
		name, fields   string
		ttft           float64
		warning, fault string
	}{
		{"no unit", `"median_ttft": 0.25, "p99_e2el": 3`, 0.25, "median_ttft … p99_e2el", ""},
		{"seconds", `"median_ttft_s": 0.25`, 0.25, "", ""},
		{"microseconds", `"median_ttft_us": 250000`, 0.25, "", ""},
		{"the tool's own key counts", `"median_ttft": 250, "median_ttft_ms": 250, "median_ttft_s": 9`, 0.25, "", ""},
		{"longer than the run", `"median_ttft": 250`, 0, "", "_ms"},
		{"one unknown key", `"median_ttft_ms": 250, "tpot_p50": 1, "title": "x"`, 0.25, `"tpot_p50"`, ""},
		{"only unknown keys", `"ttft": {"p50": 1}`, 0, "", `"ttft"`},
		{"only lists", `"ttfts": [0.1], "output_lens": [3]`, 0, "SLO", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			all, err := Import([]string{saved(t, strings.Repeat(`{"duration": 20, "output_throughput": 5, `+c.fields+"}\n", 2))}, Options{})
			if c.fault != "" {
				messagetest.Assert(t, err, c.fault)
				return
			}
			require.NoError(t, err)
			assert.InDelta(t, c.ttft, all.Runs[0].Trials[0][benchfile.TTFTP50], 1e-12)
			if c.warning == "" {
				assert.Empty(t, all.Warnings)
			} else if assert.Len(t, all.Warnings, 1) {
				messagetest.Assert(t, all.Warnings[0], c.warning)
			}
		})
	}
	assert.Equal(t, Trial{batchTime: 2, "batch-p99.9-sec": 3},
		imported(t, Options{}, `{"avg_latency": 2, "percentiles": {"99.9": 3}}`).Runs[0].Trials[0])
}

func TestFailedRequestsHaveOneCount(t *testing.T) {
	const lists = `"input_lens": [5, 5, 5], "output_lens": [2, 0, 0], "ttfts": [0.1, 0, 0], "itls": [[0.1], [], []], "errors": ["", "", ""]`
	for _, summary := range []string{`"num_prompts": 3, "completed": 3`, `"completed": 3, "failed": 0`, `"completed": 2`} {
		for _, terms := range []*slo.SLO{nil, {PassRate: 1}} {
			all := imported(t, Options{SLO: terms}, serving(summary+", "+lists))
			assert.InDelta(t, 2, all.Runs[0].Trials[0][benchfile.Failures], 0, summary)
			messagetest.Assert(t, strings.Join(all.Warnings, "\n"), "2", summary)
			if terms != nil {
				assert.Equal(t, 2, all.Runs[0].Verdict.Failed, summary)
			}
		}
	}
	embeddings := imported(t, Options{}, serving(`"backend": "sglang-embedding", "completed": 3, `+lists))
	assert.Zero(t, embeddings.Runs[0].Trials[0][benchfile.Failures])
}
