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

func TestACacheThatIsOffHasNoHits(t *testing.T) {
	t.Parallel()
	for page, want := range map[string]*float64{
		"vllm:prefix_cache_hits_total 0\nvllm:prefix_cache_queries_total 0\nvllm:request_success_total %v": new(0.0),
		"sglang:prompt_tokens_total %v": new(0.0),
		"vllm:request_success_total %v": nil,
	} {
		assert.Equal(t, want, watch(t, time.Second, func(at float64) string { return fmt.Sprintf(page, 10+at) }).PrefixHitRate, page)
	}
}

func TestUnreportedHits(t *testing.T) {
	t.Parallel()
	for _, row := range []struct {
		name    string
		metrics *result.Metrics
		cached  int
		want    []result.Finding
	}{
		{"vLLM", &result.Metrics{Server: "vllm", PrefixHitRate: new(0.7), Preemptions: new(6.0)}, 0,
			[]result.Finding{{Kind: result.UnreportedHits, Name: "vllm", Value: 0.7, Count: 6}}},
		{"SGLang, with no count of preemptions", &result.Metrics{Server: "sglang", PrefixHitRate: new(0.7)}, 0,
			[]result.Finding{{Kind: result.UnreportedHits, Name: "sglang", Value: 0.7, Count: -1}}},
		{"the replies report them", &result.Metrics{Server: "vllm", PrefixHitRate: new(0.7)}, 16, nil},
		{"next to no hits", &result.Metrics{Server: "vllm", PrefixHitRate: new(0.004)}, 0, nil},
		{"no lookups", &result.Metrics{Server: "vllm"}, 0, nil},
		{"another replica's history", &result.Metrics{Server: "vllm", PrefixHitRate: new(0.7), Resets: 1}, 0, nil},
		{"a gauge", &result.Metrics{Server: "tensorrt-llm", PrefixHitRate: new(0.7)}, 0, nil},
		{"no metrics", nil, 0, nil},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			assert.Equal(t, row.want, Doubts(row.metrics, Ours{}, row.cached))
		})
	}
}
