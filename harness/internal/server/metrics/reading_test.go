package metrics

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/slobench/slobench/internal/corpus"
	"github.com/slobench/slobench/internal/messagetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// site serves fixed pages by path.
type site map[string]string

func (s site) get(_ context.Context, path string) ([]byte, error) {
	page, ok := s[path]
	if !ok {
		return nil, errors.New("status 404")
	}
	return []byte(page), nil
}

const dynamoPage = `
dynamo_frontend_inflight_requests{model="m"} 10
dynamo_frontend_active_requests{model="m"} 10
dynamo_frontend_queued_requests{model="m"} 3
dynamo_frontend_requests_total{endpoint="completions",model="m",request_type="stream",status="success"} 11
dynamo_frontend_requests_total{endpoint="completions",model="m",request_type="stream",status="error"} 1
dynamo_frontend_output_tokens_total{model="m"} 900
`

func TestAFrontendsGaugesCannotShowThatCancelledWorkWasLetGo(t *testing.T) {
	t.Parallel()
	for page, want := range map[string]*float64{dynamoPage: nil, "vllm:num_requests_running 10": new(6.0)} {
		s, err := Open(t.Context(), site{"/metrics": page}.get)
		require.NoError(t, err)
		s.Beside(func() int { return 4 })
		assert.Equal(t, want, s.roundBeside(t.Context()).get(surplus))
	}
}

func TestEachServersNames(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		name, server string
		site         site
		want         reading
	}{
		{"vLLM's engines are summed, and their shares averaged", "vllm", site{"/metrics": `
# TYPE vllm:num_requests_running gauge
vllm:num_requests_running{engine="0",model_name="a \"b\" {c}"} 3.0
vllm:num_requests_running{engine="1",model_name="a \"b\" {c}"} 3.0
vllm:num_requests_waiting{engine="0"} 7.0
vllm:num_requests_waiting_by_reason{engine="0",reason="capacity"} 7.0
vllm:kv_cache_usage_perc{engine="0"} 0.25
vllm:kv_cache_usage_perc{engine="1"} 0.75
vllm:gpu_cache_usage_perc{engine="0"} 0.1
# TYPE vllm:num_preemptions_total counter
vllm:num_preemptions_total{engine="0"} 2.0
vllm:num_preemptions_created{engine="0"} 1.7e+09
vllm:prefix_cache_hits_total 10
vllm:prefix_cache_queries_total 40
vllm:request_success_total{finished_reason="stop"} 1
vllm:request_success_total{finished_reason="length"} 8
vllm:generation_tokens_total 1.5e+06
vllm:request_queue_time_seconds_sum{engine="0"} 1.5
vllm:request_queue_time_seconds_sum{engine="1"} 0.5
vllm:request_queue_time_seconds_count{engine="0"} 9
vllm:request_prefill_time_seconds_sum 3
vllm:request_decode_time_seconds_sum 4
`}, reading{running: 6, waiting: 7, kvUse: 0.5, preemptions: 2, prefixHits: 10, prefixQueries: 40,
			requests: 9, outputTokens: 1.5e6, queueTime: 2, prefillTime: 3, decodeTime: 4}},
		{"vLLM's former name for KV use", "vllm", site{"/metrics": "vllm:gpu_cache_usage_perc 0.1"}, reading{kvUse: 0.1}},
		{"SGLang's ranks count once, and only its gauges have a total over priorities", "sglang", site{"/metrics": `
sglang:num_running_reqs{dp_rank="0",priority="",tp_rank="0"} 4
sglang:num_running_reqs{dp_rank="0",priority="9",tp_rank="0"} 1
sglang:num_running_reqs{dp_rank="0",priority="",tp_rank="1"} 4
sglang:num_running_reqs{dp_rank="1",priority="",tp_rank="2"} 5
sglang:num_queue_reqs 2
sglang:token_usage 0.5
sglang:cache_hit_rate 0.25
sglang:num_retracted_requests_total 3
sglang:cached_tokens_total{cache_source="device"} 30
sglang:cached_tokens_total{cache_source="host"} 5
sglang:prompt_tokens_total 50
sglang:num_requests_total{priority=""} 7
sglang:num_requests_total{priority="9"} 4
sglang:generation_tokens_total 99
sglang:queue_time_seconds_sum{tp_rank="0"} 2
sglang:queue_time_seconds_sum{tp_rank="1"} 2
sglang:per_stage_req_latency_seconds_sum{stage="prefill_forward"} 3
sglang:per_stage_req_latency_seconds_sum{stage="chunked_prefill"} 1
sglang:inter_token_latency_seconds_sum 4
`}, reading{running: 9, waiting: 2, kvUse: 0.5, preemptions: 3, prefixHits: 35, prefixQueries: 50,
			requests: 11, outputTokens: 99, queueTime: 2, prefillTime: 3, decodeTime: 4}},
		{"TensorRT-LLM has JSON at the usual path", "tensorrt-llm", site{"/metrics": `[{"iter":1}]`, "/prometheus/metrics": `
trtllm_num_requests_running 1
trtllm_num_requests_waiting 2
trtllm_num_paused_requests 3
trtllm_kv_cache_utilization 0.5
trtllm_kv_cache_hit_rate 0.25
trtllm_request_success_total 4
trtllm_generation_tokens_total 5
`}, reading{running: 1, waiting: 2, paused: 3, kvUse: 0.5, hitRate: 0.25, requests: 4, outputTokens: 5}},
		{"TGI's tokens are a histogram's sum", "tgi", site{"/metrics": `
tgi_batch_current_size 4
tgi_queue_size 1
tgi_request_success 6
# TYPE tgi_request_generated_tokens histogram
tgi_request_generated_tokens_bucket{le="+Inf"} 6
tgi_request_generated_tokens_sum 60
`}, reading{running: 4, waiting: 1, requests: 6, outputTokens: 60}},
		{"TEI has a queue, and counts a batch once", "tei", site{"/metrics": `
te_queue_size 5
te_request_success{method="single"} 2
te_request_success{method="batch"} 4
te_embed_success 66
`}, reading{waiting: 5, requests: 6}},
		{"Dynamo's requests in flight include the queued ones", "dynamo", site{"/metrics": dynamoPage},
			reading{running: 7, waiting: 3, requests: 12, outputTokens: 900}},
		{"CRLF, timestamps and broken lines of no interest", "llama.cpp",
			site{"/metrics": "llamacpp:requests_processing 2 1700000000\r\nllamacpp:prompt_tokens_seconds -nan\r\n" +
				"llamacpp:requests_deferred\t1\r\n"},
			reading{running: 2, waiting: 1}},
		{"impossible values are absent", "vllm",
			site{"/metrics": "vllm:num_requests_running 1\nvllm:num_requests_waiting -1\n" +
				"vllm:kv_cache_usage_perc NaN\nvllm:num_preemptions_total +Inf\n"},
			reading{running: 1}},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			s, err := Open(t.Context(), row.site.get)
			require.NoError(t, err)
			assert.Equal(t, row.server, s.naming.server)
			assert.Equal(t, row.want, s.scrape(t.Context()))
		})
	}
}

func TestCaptureOfLlamaServer(t *testing.T) {
	t.Parallel()
	capture, err := os.ReadFile(corpus.Path(t, "data/captures/llama.cpp/metrics.http"))
	require.NoError(t, err)
	s, err := Open(t.Context(), site{"/metrics": string(capture[bytes.Index(capture, []byte("# HELP")):])}.get)
	require.NoError(t, err)
	assert.Equal(t, reading{running: 0, waiting: 0, outputTokens: 46, prefillTime: 0.087, decodeTime: 0.031}, s.scrape(t.Context()))
}

func TestAServerWithoutMetricsCostsOneNote(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		name string
		get  func(context.Context, string) ([]byte, error)
		want string
	}{
		{"no route", site{}.get, "status 404"},
		{"a gateway's own metrics", site{"/metrics": "envoy_requests_total 4\n"}.get, ""},
		{"a web page", site{"/metrics": "<html>\n"}.get, ""},
		{"a broken sample", site{"/metrics": "vllm:num_requests_running{a= 1\n"}.get, ""},
		{"a long message with escapes", func(context.Context, string) ([]byte, error) {
			return nil, errors.New("\x1b[2J\n" + strings.Repeat("x", 1000))
		}, `\u001b[2J x`},
		{"no answer", func(ctx context.Context, _ string) ([]byte, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}, context.DeadlineExceeded.Error()},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) {
				start := time.Now()
				s, err := Open(t.Context(), row.get)
				require.Error(t, err)
				messagetest.Assert(t, err, row.want)
				assert.Less(t, len(err.Error()), 350)
				assert.LessOrEqual(t, time.Since(start), 2*scrapeTimeout)

				series := s.Watch(t.Context())()
				assert.Nil(t, series)
				assert.Empty(t, Doubts(series, Ours{Requests: 1}, 0))
			})
		})
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("vllm:num_requests_running{a=\"b\"} 1\nvllm:kv_cache_usage_perc 1e308\n"))
	f.Add([]byte("vllm:num_requests_running{\"x\"} 1\nvllm:num_requests_waiting {} 2 3"))
	f.Fuzz(func(t *testing.T, page []byte) {
		r, _ := namings[0].read(page)
		for _, v := range r {
			require.GreaterOrEqual(t, v, 0.0)
			require.LessOrEqual(t, v, float64(largest)*float64(len(page)))
		}
	})
}

// BenchmarkRead sets picking the wanted lines against parsing all of a page shaped like vLLM's with 8 engines.
func BenchmarkRead(b *testing.B) {
	n := namings[0]
	var page []byte
	for engine := range 8 {
		for _, names := range n.names {
			for _, name := range names {
				page = fmt.Appendf(page, "vllm:%s{engine=\"%d\",model_name=\"org/model\"} 1.0\n", name, engine)
			}
		}
		for bucket := range 400 {
			page = fmt.Appendf(page, "vllm:latency_%d_seconds_bucket{engine=\"%d\",le=\"%d\",model_name=\"org/model\"} 1.0\n",
				bucket/20, engine, bucket%20)
		}
	}
	b.Run("wanted", func(b *testing.B) {
		b.SetBytes(int64(len(page)))
		for b.Loop() {
			_, err := n.read(page)
			require.NoError(b, err)
		}
	})
	b.Run("whole", func(b *testing.B) {
		b.SetBytes(int64(len(page)))
		for b.Loop() {
			parser := expfmt.NewTextParser(model.UTF8Validation)
			_, err := parser.TextToMetricFamilies(bytes.NewReader(page))
			require.NoError(b, err)
		}
	})
}
