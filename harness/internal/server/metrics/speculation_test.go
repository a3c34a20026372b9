package metrics

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestAcceptedLength(t *testing.T) {
	t.Parallel()
	type counter struct {
		name            string
		before, aSecond float64
	}
	for name, c := range map[string]struct {
		page []counter
		want float64 // 0 for none
	}{
		"vLLM's engines, apart from earlier loads": {[]counter{
			{`vllm:spec_decode_num_drafts_total{engine="0"}`, 900, 10}, {`vllm:spec_decode_num_accepted_tokens_total{engine="0"}`, 5, 30},
			{`vllm:spec_decode_num_drafts_total{engine="1"}`, 900, 30}, {`vllm:spec_decode_num_accepted_tokens_total{engine="1"}`, 5, 30},
			{`vllm:spec_decode_num_accepted_tokens_per_pos_total{position="0"}`, 0, 7},
		}, 2.5},
		"drafts that are all refused": {[]counter{{"vllm:spec_decode_num_drafts_total", 9, 10},
			{"vllm:spec_decode_num_accepted_tokens_total", 0, 0}}, 1},
		"llama.cpp": {[]counter{{"llamacpp:spec_decode_num_drafts_total", 9, 10},
			{"llamacpp:spec_decode_num_accepted_tokens_total", 9, 5}}, 1.5},
		"llama.cpp with no draft": {[]counter{{"llamacpp:spec_decode_num_drafts_total", 0, 0},
			{"llamacpp:spec_decode_num_accepted_tokens_total", 0, 0}}, 0},
		"SGLang's counters": {[]counter{{"sglang:spec_verify_calls_total", 9, 10}, {"sglang:generation_tokens_total", 9, 32},
			{"sglang:spec_accept_length", 2, 0}}, 3.2},
		"SGLang's gauges": {[]counter{{`sglang:spec_accept_length{dp_rank="0"}`, 2, 0},
			{`sglang:spec_accept_length{dp_rank="1"}`, 3, 0}, {`sglang:spec_accept_length{dp_rank="2"}`, 0, 0}}, 2.5},
		"SGLang with no draft": {[]counter{{"sglang:generation_tokens_total", 9, 32}, {"sglang:spec_accept_length", 0, 0}}, 0},
		"TensorRT-LLM":         {[]counter{{"trtllm_spec_decode_acceptance_length", 2.25, 0}}, 2.25},
		"TGI": {[]counter{{"tgi_request_skipped_tokens_count", 9, 10},
			{"tgi_request_skipped_tokens_sum", 9, 8}}, 1.8},
		"TGI with no draft": {[]counter{{"tgi_request_skipped_tokens_count", 9, 10},
			{"tgi_request_skipped_tokens_sum", 0, 0}}, 0},
		"replicas that take turns": {[]counter{{"vllm:spec_decode_num_drafts_total", 900, -10},
			{"vllm:spec_decode_num_accepted_tokens_total", 9, 30}}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			got := watch(t, 5*time.Second, func(at float64) string {
				var page strings.Builder
				for _, m := range c.page {
					fmt.Fprintln(&page, m.name, m.before+m.aSecond*max(0, at))
				}
				return page.String()
			}).AcceptedLength
			if c.want == 0 {
				assert.Nil(t, got)
			} else if assert.NotNil(t, got) {
				assert.InDelta(t, c.want, *got, 1e-9)
			}
		})
	}
}
