package memory

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// serving answers at one path with a page that may change. An empty one is an error.
func serving(path string, page *string) Get {
	return func(_ context.Context, asked string) ([]byte, error) {
		if asked != path || *page == "" {
			return nil, errors.New("no answer")
		}
		return []byte(*page), nil
	}
}

func TestAMetricIsSummedOverItsSeriesAndTheReplicas(t *testing.T) {
	first := "# TYPE rss gauge\nrss{gpu=\"0\",name=\"a} 7\"} 1e3 1700000000\nrss{gpu=\"1\"} 200\nrss{gpu=\"2\"} NaN\nrss_peak 9\n"
	second := "rss 30\r\n"
	gauge := Metric("rss", []Get{serving("/prometheus/metrics", &first), serving("/prometheus/metrics", &second)})
	r, err := gauge(t.Context())
	require.NoError(t, err)
	assert.Equal(t, Reading{Bytes: 1230}, r)
	for _, second = range []string{"", "rss_peak 9\n", "rss +Inf\n"} {
		_, err = gauge(t.Context())
		assert.Error(t, err, "a part of a fleet is not the fleet")
	}
}

func TestAMetricTellsOfARestartOnce(t *testing.T) {
	for name, ages := range map[string][]int{"process_start_time_seconds": {50, 50, 90, 90}, "requests_total": {50, 90, 3, 3}} {
		var page string
		gauge, restarts := Metric("rss", []Get{serving("/metrics", &page)}), []bool{}
		for _, age := range ages {
			page = fmt.Sprintf("rss 1\n%s %d\n", name, age)
			r, err := gauge(t.Context())
			require.NoError(t, err)
			restarts = append(restarts, r.Restarted)
		}
		assert.Equal(t, []bool{false, false, true, false}, restarts, name)
	}
}

func TestCheckRefusesOtherUnitsAndSeveralReplicas(t *testing.T) {
	page := "rss 8e9\n"
	require.NoError(t, Metric("rss", []Get{serving("/metrics", &page)}).Check(t.Context()))
	page = "rss 8000\n"
	require.Error(t, Metric("rss", []Get{serving("/metrics", &page)}).Check(t.Context()))
	turn := 0
	balancer := func(context.Context, string) ([]byte, error) {
		turn++
		return fmt.Appendf(nil, "rss 8e9\nprocess_start_time_seconds %d\n", 100*(turn%3)), nil
	}
	assert.ErrorIs(t, Metric("rss", []Get{balancer}).Check(t.Context()), ErrSeveral)
}

func TestThePromptCacheIsTheLastThatWasGiven(t *testing.T) {
	for words, mebibytes := range map[string]float64{
		"llama-server": 8192, "LLAMA_ARG_CACHE_RAM=7|llama-server": 7, "LLAMA_ARG_CACHE_RAM=7|llama-server|--cache-ram|0": 0,
		"sh|-c|llama-server -cram 64": 64, "llama-server|-cram|-1": math.MaxInt32,
	} {
		assert.InDelta(t, mebibytes, PromptCache(strings.Split(words, "|"))/(1<<20), 0, words)
	}
}
