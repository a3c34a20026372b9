package importer

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

type fields = map[string]any

// fourRequests returns a result of four requests of 1, 3, 1 and 1 s at a concurrency of 2, with some fields changed.
func fourRequests(changed fields) string {
	all := fields{
		"model_id": "m", "request_rate": "inf", "max_concurrency": 2, "duration": 3, "completed": 4, "request_throughput": 1.3,
		"total_input_tokens": 400, "total_output_tokens": 8, "input_lens": []int{100, 100, 100, 100}, "output_lens": []int{2, 2, 2, 2},
		"ttfts": []float64{0.5, 0.5, 0.5, 0.5}, "itls": [][]float64{{0.5}, {2.5}, {0.5}, {0.5}},
	}
	maps.Copy(all, changed)
	text, _ := json.Marshal(all)
	return string(text)
}

// asRun imports results by their paths.
func asRun(t *testing.T, options Options, results map[string]fields) (*result.Run, [][]record.Request) {
	t.Helper()
	t.Chdir(t.TempDir())
	paths := slices.Sorted(maps.Keys(results))
	for i, path := range paths {
		own := fields{"duration": 3 + i} // no two are copies
		maps.Copy(own, results[path])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(fourRequests(own)), 0o644))
	}
	options.Requests = true
	all, err := Import(paths, options)
	require.NoError(t, err)
	run, records, err := all.AsRun(*limit(slo.TTFT, 600).SLO, options)
	require.NoError(t, err)
	return run, records
}

func TestConfigsLoadsAndTrials(t *testing.T) {
	c4, longer := fields{"max_concurrency": 4}, fields{"input_lens": []int{102, 102, 102, 102}, "total_input_tokens": 408}
	repeats := []string{"default concurrency=2 1", "default concurrency=2 2"}
	for name, c := range map[string]struct {
		results map[string]fields
		config  string
		want    []string
	}{
		"numbered": {results: map[string]fields{"a_1.json": nil, "a_2.json": nil}, want: repeats},
		"runs":     {results: map[string]fields{"run7/a_9635f8.json": nil, "run_8/a_acaada.json": nil}, want: repeats},
		"dated":    {results: map[string]fields{"v-20260101-101500.json": nil, "v-2026-01-02T11:00:00.json": nil}, want: repeats},
		"named":    {map[string]fields{"a.json": nil, "b.json": nil}, "x", []string{"x concurrency=2 1", "x concurrency=2 2"}},
		"folders": {
			results: map[string]fields{"old/a.json": nil, "new/a.json": nil}, want: []string{"new concurrency=2 1", "old concurrency=2 1"},
		},
		"folders of sweeps that share no load": {
			results: map[string]fields{"a100/x.json": nil, "a100/y.json": c4, "h100/z.json": {"max_concurrency": 8}},
			want:    []string{"a100 concurrency=2 1", "a100 concurrency=4 1", "h100 concurrency=8 1"},
		},
		"a folder for each load": {
			results: map[string]fields{"c2/1.json": nil, "c2/2.json": nil, "c4/1.json": c4},
			want:    append(repeats, "default concurrency=4 1"),
		},
		"no reply": {
			results: map[string]fields{"a_1.json": nil, "a_2.json": {"completed": 0, "output_lens": []int{0, 0, 0, 0}}}, want: repeats,
		},
		"values": {
			results: map[string]fields{"seqs_8.json": nil, "seqs_16.json": nil},
			want:    []string{"seqs-16 concurrency=2 1", "seqs-8 concurrency=2 1"},
		},
		"large values": {
			results: map[string]fields{"len_131072_900800.json": nil, "len_200000_123457.json": nil},
			want:    []string{"len-131072 concurrency=2 1", "len-200000 concurrency=2 1"},
		},
		"round times": {results: map[string]fields{"v-20260101-120000.json": nil, "v-20260101-130000.json": nil}, want: repeats},
		"words that tell no servers apart": {
			results: map[string]fields{"x_TP4_c2.json": nil, "x_TP8_c2.json": nil, "y_TP4_c4.json": c4},
			want:    []string{"tp=4 concurrency=2 1", "tp=8 concurrency=2 1", "tp=4 concurrency=4 1"},
		},
		"layouts that share no load": {
			results: map[string]fields{"tp4.json": nil, "tp8.json": c4}, want: []string{"tp=4 concurrency=2 1", "tp=8 concurrency=4 1"},
		},
		"stated settings": {
			results: map[string]fields{"1.json": {"max_num_seqs": 2}, "2.json": {"max_num_seqs": 4, "max_concurrency": 4}},
			want:    []string{"max_num_seqs=2 concurrency=2 1", "max_num_seqs=4 concurrency=4 1"},
		},
		"models": {
			results: map[string]fields{
				"1.json": {"model_id": "/a/m"}, "2.json": {"model_id": "/b/m", "max_concurrency": 4}, "3.json": {"model_id": "n"},
			},
			want: []string{"m concurrency=2 1", "n concurrency=2 1", "m concurrency=4 1"},
		},
		"lengths": {
			results: map[string]fields{"a.json": nil, "b.json": longer},
			want:    []string{"default concurrency=2,in=100 1", "default concurrency=2,in=102 1"},
		},
		"paces": {
			results: map[string]fields{"a.json": {"max_concurrency": nil}, "b.json": {"request_rate": 2}, "c.json": {"request_rate": "trace"}},
			want:    []string{"default recorded,concurrency=2 1", "default rate=2,concurrency=2 1", "default burst 1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			run, _ := asRun(t, Options{Config: c.config}, c.results)
			assert.Equal(t, c.want, plain.Each(run.Loads, func(l *result.Load) string { return fmt.Sprint(l.Config, " ", l.Name, " ", l.Trial) }))
		})
	}
}

func TestGPUs(t *testing.T) {
	for want, results := range map[float64]map[string]fields{
		8: {"m_TP4_DP2.json": nil},
		4: {"tp8.json": {"server_info": fields{"tp_size": 4, "dp_size": 4, "enable_dp_attention": true}}},
		3: {"a.json": {"gpus": "3"}},
		1: {"a.json": nil, "a_pp2.json": nil},
	} {
		run, _ := asRun(t, Options{}, results)
		for _, c := range run.Configs {
			assert.Equal(t, want, c.GPUs)
		}
		assert.Equal(t, want == 1, slices.Contains(run.Events, result.Finding{Kind: result.GPUsUnknown}))
	}
}

func TestNoWinnerOrCostWithoutGPUsAndOneLength(t *testing.T) {
	open := fields{"request_rate": 1, "max_concurrency": nil}
	run, _ := asRun(t, Options{GPUs: 2}, map[string]fields{"a.json": open, "a_tp4.json": open})
	assert.Equal(t, []float64{2, 4}, plain.Each(run.Configs, func(c *result.Config) float64 { return c.GPUs }))
	assert.True(t, run.Priceable())
	all, err := Import([]string{"a.json", "a_tp4.json"}, Options{Requests: true})
	require.NoError(t, err)
	_, _, err = all.AsRun(slo.SLO{PassRate: 1}, Options{})
	assert.ErrorContains(t, err, "--gpus")

	run, _ = asRun(t, Options{}, map[string]fields{"a.json": open})
	assert.False(t, run.Priceable())
	longer := fields{"request_rate": 2, "max_concurrency": nil, "input_lens": []int{900, 900, 900, 900}}
	run, _ = asRun(t, Options{GPUs: 1, Workload: "chat"}, map[string]fields{"a.json": open, "b.json": longer})
	assert.False(t, run.Priceable())
	assert.Nil(t, verdict.Rank(run))
}

func TestARateWithoutTimes(t *testing.T) {
	const n = 1500
	for _, c := range []struct {
		rise float64 // of the TTFT with each request, in seconds
		most any
		want result.Verdict
	}{{0, nil, result.Feasible}, {0.0003, nil, result.Unsustained}, {0, 256, result.Feasible}, {0, 32, result.Unproven}} {
		run, _ := asRun(t, Options{}, map[string]fields{"a.json": {
			"request_rate": 600, "max_concurrency": c.most, "completed": n, "input_lens": slices.Repeat([]int{100}, n),
			"output_lens": slices.Repeat([]int{2}, n), "itls": slices.Repeat([][]float64{{0.05}}, n),
			"ttfts": lo.Times(n, func(i int) float64 { return 0.1 + c.rise*float64(i) }),
		}})
		assert.Equal(t, c.want, run.Loads[0].Verdict(), c)
	}
}

func TestTimesOfRequests(t *testing.T) {
	dues := func(changed fields) (string, record.Millis) {
		run, records := asRun(t, Options{}, map[string]fields{"a.json": changed})
		return fmt.Sprint(plain.Each(records[0], func(r record.Request) float64 { return r.Due.Seconds() })), run.Loads[0].Summary.Elapsed
	}
	for want, c := range map[string]struct {
		changed fields
		elapsed record.Millis
	}{
		"[0 1 2 5]":         {fields{"start_times": []int{902, 905, 900, 901}}, 8000},
		"[0 0 1 2]":         {nil, 3000},
		"[0 0 1 1]":         {fields{"itls": [][]float64{{0.5}, {0.5}, {0.5}, {0.5}}}, 2000},
		"[NaN NaN NaN NaN]": {fields{"request_rate": 1, "duration": 7}, 7000},
	} {
		got, elapsed := dues(c.changed)
		assert.Equal(t, want, got)
		assert.Equal(t, c.elapsed, elapsed)
	}
}

func TestAHiddenWaitEarnsNoPass(t *testing.T) {
	for _, c := range []struct {
		changed fields
		want    result.Verdict
	}{
		{fields{"start_times": []int{10, 12, 13, 16}}, result.Unproven},
		{fields{"start_times": []int{10, 12, 16, 18}}, result.Feasible},
		{fields{"start_times": []int{10, 12, 13, 16}, "ttfts": []int{1, 1, 1, 1}}, result.Infeasible},
		{fields{}, result.Unproven},
		{fields{"max_concurrent_requests": 1}, result.Feasible},
		{fields{"max_concurrency": 4}, result.Feasible},
	} {
		c.changed["request_rate"] = 1
		run, _ := asRun(t, Options{}, map[string]fields{"a.json": c.changed})
		assert.Equal(t, c.want, run.Loads[0].Verdict(), c.changed)
		assert.False(t, run.Loads[0].Holds() && run.Loads[0].Shows(0), "four requests do not show the long run")
		assert.Equal(t, c.want == result.Feasible, imported(t, limit(slo.TTFT, 600), fourRequests(c.changed)).Runs[0].Verdict.Feasible)
	}
}

func TestCutOffRequestsCountOnceTheyAreLate(t *testing.T) {
	all := imported(t, Options{}, sample(t, "guidellm.json"))
	run, records, err := all.AsRun(*limit(slo.TPOT, 22).SLO, Options{})
	require.NoError(t, err)
	assert.Equal(t, 13, run.Loads[0].Summary.Requests)
	source := result.Source{Run: run, Records: func(yield func(*record.Request, error) bool) {
		for i := range records[0] {
			if !yield(&records[0][i], nil) {
				return
			}
		}
	}}
	again, err := verdict.Again(source, verdict.Change{Apply: func(slo.SLO) slo.SLO { return *limit(slo.TTFT, 1).SLO }})
	require.NoError(t, err)
	assert.Equal(t, 16, again.Run.Loads[0].Summary.Requests)
}

func TestPoolingResult(t *testing.T) {
	run := imported(t, Options{}, `{"backend": "vllm-rerank", "num_prompts": 10, "request_rate": 2.0, "completed": 10,
		"total_input_tokens": 10240, "request_throughput": 1.9, "total_token_throughput": 1945.6, "median_e2el_ms": 75.0}`).Runs[0]
	assert.Equal(t, "Serving/rate=2", run.Name)
	assert.Equal(t, "about 1000 tokens in", run.Workload)
	assert.Equal(t, Trial{
		benchfile.E2EP50: 0.075, benchfile.RequestRate: 1.9, benchfile.TotalRate: 1945.6, benchfile.Failures: 0,
		benchfile.PromptLength: 1024, benchfile.Replies: 10,
	}, run.Trials[0])
}

func TestAIPerfTableWithTotals(t *testing.T) {
	table := sample(t, "aiperf.csv")
	want := imported(t, Options{}, table).Runs[0].Trials
	for _, totals := range []string{"Total" + strings.Repeat(",12.5", 13), "Sum,3", "TOTAL"} {
		assert.Equal(t, want, imported(t, Options{}, table+totals+"\n").Runs[0].Trials)
		assert.Equal(t, want, imported(t, Options{}, edited(t, table, "Time to Second", totals+"\nTime to Second")).Runs[0].Trials)
	}
}

func TestARenamedRowIsToldOf(t *testing.T) {
	table := sample(t, "aiperf.csv")
	assert.Empty(t, imported(t, Options{}, table).Warnings)
	for tag, text := range map[string]string{
		"time_to_first_token": edited(t, table, "Time to First Token", "TTFT"),
		"request_throughput":  edited(t, table, "Request Throughput", "RPS"),
		"error_request_count": table + "Failed requests,2\n",
	} {
		assert.Contains(t, strings.Join(imported(t, Options{}, text).Warnings, ""), tag)
	}
}

func TestRatesOfUnlikeLengthAreRanked(t *testing.T) {
	slow := fields{"request_rate": 2, "max_concurrency": nil, "ttfts": []int{1, 1, 1, 1}}
	one := fields{
		"request_rate": 1, "max_concurrency": nil, "completed": 1, "total_input_tokens": 100, "total_output_tokens": 2,
		"input_lens": []int{100}, "output_lens": []int{2}, "ttfts": []float64{0.5}, "itls": [][]float64{{0.5}},
	}
	run, _ := asRun(t, Options{}, map[string]fields{"a_tp2.json": one, "b_tp2.json": slow})
	ranking := verdict.Rank(run)
	require.NotNil(t, ranking)
	assert.Equal(t, 0.5, ranking.Of("default", 0).Score())
}
