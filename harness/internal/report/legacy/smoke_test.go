package legacy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/messagetest"
)

func onlySmoke(t *testing.T, f *fixture) Smoke {
	t.Helper()
	docs, err := ReadSmoke(f.save(t), 0)
	require.NoError(t, err)
	require.Len(t, docs, 1)
	return docs[0]
}

func TestSmokeKeyForKey(t *testing.T) {
	t.Parallel()
	f := newFixture("smoke")
	f.Settings.Concurrency = []int{2}
	atTheLimits := streamed(100, 400, 40)
	atTheLimits.Events = 9
	f.add(2, warm(streamed(0, 9000, 900)), atTheLimits, streamed(200, 350, 20), streamed(0, 150, 45))
	want := `{"requests":[
		{"completion_tokens":11,"e2e_ms":905,"joint_slo_pass":true,"prompt_tokens":100,"request_index":0,
		 "streamed_token_count":9,"tpot_ms":40,"tpot_slo_ms":40,"ttft_ms":500,"ttft_slo_ms":500},
		{"completion_tokens":11,"e2e_ms":755,"joint_slo_pass":false,"prompt_tokens":100,"request_index":1,
		 "streamed_token_count":11,"tpot_ms":20,"tpot_slo_ms":40,"ttft_ms":550,"ttft_slo_ms":500},
		{"completion_tokens":11,"e2e_ms":605,"joint_slo_pass":false,"prompt_tokens":100,"request_index":2,
		 "streamed_token_count":11,"tpot_ms":45,"tpot_slo_ms":40,"ttft_ms":150,"ttft_slo_ms":500}],
	"schema":"qwen235b-t0-smoke-v1",
	"summary":{"completed_requests":3,"joint_slo_pass_count":1,"tpot_mean_ms":35,"tpot_p95_ms":45,"ttft_mean_ms":400,"ttft_p95_ms":550},
	"workload":{"concurrency":2,"input_tokens":100,"output_tokens":11,"prefix_caching":false,
		"prompt_token_id":null,"request_count":3,"uniform_qps":null}}`
	doc := onlySmoke(t, f)
	assert.Equal(t, strings.Join(strings.Fields(want), ""), encoded(t, doc), "the order of the keys counts")
	assert.Equal(t, Outcome{Status: Passed}, doc.Outcome)
}

func TestSmokeP95RoundsHalfToEven(t *testing.T) {
	t.Parallel()
	for n, index := range map[int]record.Millis{1: 0, 2: 1, 11: 10 /* 9.5 */, 31: 28 /* 28.5 */, 64: 60, 71: 66 /* 66.5 */} {
		values := make([]float64, n)
		for i := range values {
			values[i] = float64(n - 1 - i)
		}
		_, p95 := meanAndP95(values)
		assert.Equal(t, index, p95, "of %d values", n)
	}
}

func TestSmokeOneTokenHasTPOTZero(t *testing.T) {
	t.Parallel()
	f := newFixture("smoke")
	f.Settings.Workload[0].Output = workload.Fixed(1)
	r := streamed(0, 100, 0)
	r.OutputTokens, r.TPOT = 1, record.Absent
	f.add(1, r)
	assert.JSONEq(t, `{"completed_requests":1,"joint_slo_pass_count":1,
		"tpot_mean_ms":0,"tpot_p95_ms":0,"ttft_mean_ms":100,"ttft_p95_ms":100}`, encoded(t, onlySmoke(t, f).Summary))
}

func TestSmokeFailuresAreNeitherFastNorPassing(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		spoil  func(*record.Request)
		status record.Status
	}{
		"failed":           {func(r *record.Request) { *r = failed() }, record.HTTPError},
		"no usage":         {func(r *record.Request) { r.InputTokens = 0 }, record.Malformed},
		"estimated length": {func(r *record.Request) { r.Estimated = true }, record.Malformed},
		"another prompt":   {func(r *record.Request) { r.InputTokens = 101 }, record.WrongLength},
		"a short reply":    {func(r *record.Request) { r.OutputTokens = 10 }, record.WrongLength},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, bad := newFixture("smoke"), streamed(0, 1, 1)
			row.spoil(&bad)
			f.add(1, streamed(0, 100, 30), bad)
			doc := onlySmoke(t, f)
			assert.Equal(t, Failed, doc.Outcome.Status)
			assert.Equal(t, "failed", doc.Status)
			messagetest.Assert(t, doc.Error, "1 … 2 … "+string(row.status))
			assert.JSONEq(t, `{"completed_requests":1,"joint_slo_pass_count":1,
				"tpot_mean_ms":30,"tpot_p95_ms":30,"ttft_mean_ms":100,"ttft_p95_ms":100}`, encoded(t, doc.Summary))
			for _, part := range []string{
				`"e2e_ms":null`, `"ttft_ms":null`, `"tpot_ms":null`, `"joint_slo_pass":false`, `"status":"` + string(row.status),
			} {
				assert.Contains(t, encoded(t, doc.Requests[1]), part)
			}
		})
	}
}

func TestSmokeWithNoSuccessHasNoLatency(t *testing.T) {
	t.Parallel()
	f := newFixture("smoke")
	f.add(1, failed())
	assert.JSONEq(t, `{"completed_requests":0,"joint_slo_pass_count":0,
		"tpot_mean_ms":null,"tpot_p95_ms":null,"ttft_mean_ms":null,"ttft_p95_ms":null}`, encoded(t, onlySmoke(t, f).Summary))
}

func TestSmokeWithoutAVerdictHasNoSummary(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		spoil       func(*fixture, *result.Load)
		status, why string
		outcome     result.Outcome
		requests    int
	}{
		"stopped": {func(_ *fixture, l *result.Load) {
			l.State, l.Reason = result.Stopped, "time cap"
		}, "stopped", "time cap", result.Undecided, 1},
		"invalid": {func(_ *fixture, l *result.Load) {
			l.Summary.Verdict, l.Summary.Findings = result.Doubtful, []result.Finding{{Kind: result.OtherDoubt, Detail: "a gateway"}}
		}, "invalid", "a gateway", result.Undecided, 1},
		"killed": {func(f *fixture, _ *result.Load) { f.Loads, f.Status = nil, result.Running }, "stopped", "", result.Undecided, 1},
		"the server would not start": {func(f *fixture, _ *result.Load) {
			f.Loads, f.records, f.Status, f.Configs[0].Error = nil, nil, result.Failed, "out of memory"
		}, "skipped", "out of memory", result.Failed, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture("smoke")
			row.spoil(f, f.add(1, streamed(0, 100, 30)))
			doc := onlySmoke(t, f)
			assert.Equal(t, row.status, doc.Status)
			assert.Equal(t, Status(row.outcome), doc.Outcome.Status)
			messagetest.Assert(t, doc.Error, row.why)
			assert.Len(t, doc.Requests, row.requests)
			assert.NotContains(t, encoded(t, doc), `"joint_slo_pass":true`)
			assert.JSONEq(t, `{"completed_requests":null,"joint_slo_pass_count":null,
				"tpot_mean_ms":null,"tpot_p95_ms":null,"ttft_mean_ms":null,"ttft_p95_ms":null}`, encoded(t, doc.Summary))
		})
	}
}

func TestSmokePrefixCaching(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		prefix int
		repeat *int
		cached record.Count
		want   string
	}{
		"no hits":        {want: `"prefix_caching":false,"prompt_token_id":null`},
		"hits":           {cached: 16, want: `"prefix_caching":true,"prompt_token_id":null`},
		"shared prefix":  {prefix: 50, want: `"prefix_caching":true,"prompt_token_id":null`},
		"repeated token": {repeat: new(0), want: `"prefix_caching":true,"prompt_token_id":0`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, r := newFixture("smoke"), streamed(0, 100, 30)
			f.Settings.Workload[0].PrefixTokens, f.Settings.Workload[0].RepeatToken, r.CachedTokens = row.prefix, row.repeat, row.cached
			f.add(1, r)
			assert.Contains(t, encoded(t, onlySmoke(t, f)), row.want)
		})
	}
}

func TestSmokeConcurrencies(t *testing.T) {
	t.Parallel()
	f := newFixture("smoke")
	f.Settings.Concurrency = []int{1, 4, 8}
	f.add(1, streamed(0, 10, 1))
	f.add(4, streamed(0, 40, 1))
	filtered := f.save(t)
	docs, err := ReadSmoke(filtered, 0)
	require.NoError(t, err)
	assert.Len(t, docs, 2, "a run that passed without a load was asked to leave it out")

	docs, err = ReadSmoke(filtered, 4)
	require.NoError(t, err)
	require.Len(t, docs, 1)
	assert.EqualValues(t, 40, docs[0].Summary.TTFTMean)

	_, err = ReadSmoke(filtered, 8)
	messagetest.Assert(t, err, "8 … [1 4]")

	f.Status = result.Interrupted
	docs, err = ReadSmoke(f.save(t), 0)
	require.NoError(t, err)
	require.Len(t, docs, 3)
	assert.Equal(t, []string{"", "", "skipped"}, []string{docs[0].Status, docs[1].Status, docs[2].Status})
}

func TestSmokeRefusesAVaryingShape(t *testing.T) {
	t.Parallel()
	var varying workload.Length
	require.NoError(t, varying.UnmarshalText([]byte("uniform:1:9")))
	n := workload.Fixed(8)
	for name, classes := range map[string][]workload.Class{
		"input":   {{Input: varying, Output: n}},
		"output":  {{Input: n, Output: varying}},
		"mix":     {{Input: n, Output: n}, {Input: n, Output: n}},
		"dataset": {{Input: n, Output: n, Dataset: "chat.json"}},
		"turns":   {{Input: n, Output: n, Turns: 2}},
	} {
		f := newFixture("smoke")
		f.Settings.Workload = classes
		_, err := ReadSmoke(f.save(t), 0)
		messagetest.Assert(t, err, "SLOBENCH_INPUT_TOKENS … SLOBENCH_OUTPUT_TOKENS", name)
	}
}

func TestSmokeKeepsItsFormulaForTPOT(t *testing.T) {
	t.Parallel()
	f := newFixture("smoke")
	r := streamed(0, 100, 50) // six of its 11 tokens came in the first event, and the rest in 250 ms
	r.FirstTokens, r.E2E = 6, 350
	f.add(1, r)
	assert.JSONEq(t, `{"completed_requests":1,"joint_slo_pass_count":0,
		"tpot_mean_ms":25,"tpot_p95_ms":25,"ttft_mean_ms":100,"ttft_p95_ms":100}`, encoded(t, onlySmoke(t, f).Summary),
		"the pass is still the run's own verdict")
}
