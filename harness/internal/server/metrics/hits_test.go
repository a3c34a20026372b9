package metrics

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result"
)

func TestHitRateOfSGLangIgnoresItsGauge(t *testing.T) {
	t.Parallel()
	s := watch(t, 5*time.Second, func(at float64) string {
		page := fmt.Sprintf("sglang:cache_hit_rate 0\nsglang:prompt_tokens_total %v\n", 5000+1000*at)
		if at > 0 { // the counter appears with the first hit
			page += fmt.Sprintf("sglang:cached_tokens_total{cache_source=\"device\"} %v\n", 600*at)
			page += fmt.Sprintf("sglang:cached_tokens_total{cache_source=\"host\"} %v\n", 100*at)
		}
		return page
	})
	if assert.NotNil(t, s.PrefixHitRate) {
		assert.InDelta(t, 0.7, *s.PrefixHitRate, 1e-9)
	}
}

func TestUnreportedHits(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		name    string
		metrics *result.Metrics
		cached  int
		want    string
	}{
		{"vLLM", &result.Metrics{Server: "vllm", PrefixHitRate: new(0.7), Preemptions: new(6.0)}, 0,
			"hit rate of 70%, which preemption inflates (preemptions: 6); with --enable-prompt-tokens-details"},
		{"SGLang", &result.Metrics{Server: "sglang", PrefixHitRate: new(0.7)}, 0, "hit rate of 70%; with --enable-cache-report"},
		{"the replies report them", &result.Metrics{Server: "vllm", PrefixHitRate: new(0.7)}, 16, ""},
		{"next to no hits", &result.Metrics{Server: "vllm", PrefixHitRate: new(0.004)}, 0, ""},
		{"no lookups", &result.Metrics{Server: "vllm"}, 0, ""},
		{"another replica's history", &result.Metrics{Server: "vllm", PrefixHitRate: new(0.7), Resets: 1}, 0, ""},
		{"a gauge", &result.Metrics{Server: "tensorrt-llm", PrefixHitRate: new(0.7)}, 0, ""},
		{"no metrics", nil, 0, ""},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			got := UnreportedHits(row.metrics, row.cached)
			if row.want == "" {
				assert.Empty(t, got)
			} else {
				assert.Contains(t, got, row.want)
			}
		})
	}
}
