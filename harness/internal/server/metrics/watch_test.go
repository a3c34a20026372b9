package metrics

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// Pages that stand for a failure.
const (
	refuse = "refuse"
	hang   = "hang"
)

// watch follows a server whose page depends on the seconds since Watch was called, in virtual time.
func watch(t *testing.T, load time.Duration, page func(at float64) string) (series *result.Metrics) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		s, err := Open(t.Context(), site{"/metrics": page(-1)}.get)
		require.NoError(t, err)
		start := time.Now()
		s.get = func(ctx context.Context, _ string) ([]byte, error) {
			switch text := page(time.Since(start).Seconds()); text {
			case refuse:
				return nil, errors.New("refused")
			case hang:
				<-ctx.Done()
				return nil, ctx.Err()
			default:
				return []byte(text), nil
			}
		}
		stop := s.Watch(t.Context())
		time.Sleep(load)
		series = stop()
		assert.Same(t, series, stop())
		assert.LessOrEqual(t, time.Since(start), load+2*scrapeTimeout)
	})

	stored, err := json.Marshal(series)
	require.NoError(t, err)
	var read *result.Metrics
	require.NoError(t, json.Unmarshal(stored, &read))
	require.Equal(t, series, read)
	return series
}

func vllm(running, waiting, requests, tokens float64) string {
	return fmt.Sprintf("vllm:num_requests_running %v\nvllm:num_requests_waiting %v\n"+
		"vllm:request_success_total %.0f\nvllm:generation_tokens_total %.0f\n",
		running, waiting, requests, tokens)
}

// between returns v from one time until another, and otherwise 0.
func between(at, from, until, v float64) float64 {
	if from < at && at < until {
		return v
	}
	return 0
}

func TestSeriesOfALoad(t *testing.T) {
	t.Parallel()
	s := watch(t, 100*time.Second, func(at float64) string {
		return vllm(between(at, 0, 100, 4), between(at, 50, 100, 6), 1000+at, 5e6+10*at) +
			fmt.Sprintf("vllm:kv_cache_usage_perc %v\nvllm:prefix_cache_hits_total %v\nvllm:prefix_cache_queries_total %v\n",
				0.25+between(at, 50, 100, 0.5), 900+at, 1000+4*at)
	})
	assert.Equal(t, record.Millis(100_000), s.Elapsed)
	assert.InDelta(t, 100, s.Samples, 2)
	assert.Len(t, s.Points, s.Samples+2)
	assert.Equal(t, &result.Gauge{Mean: 4, Peak: 4, Queued: 4}, s.Running, "the idle readings at either end are left out")
	assert.InDelta(t, 3, s.Waiting.Mean, 0.1)
	assert.InDelta(t, 0.5, s.KVUse.Mean, 0.01)
	assert.Equal(t, 0.75, s.KVUse.Queued)
	assert.Equal(t, 10.0, s.Crowd)
	assert.Equal(t, new(100.0), s.Requests)
	assert.Equal(t, new(1000.0), s.OutputTokens)
	assert.Equal(t, new(0.25), s.PrefixHitRate)
	assert.Nil(t, s.Preemptions)
	assert.Nil(t, s.Paused)
}

func TestWhatIsNotReportedStaysAbsent(t *testing.T) {
	t.Parallel()
	stored, err := json.Marshal(watch(t, time.Second, func(float64) string { return "tgi_queue_size 0\n" }))
	require.NoError(t, err)
	assert.JSONEq(t, `{"server":"tgi","elapsed_ms":1000,"samples":1,"waiting":{"mean":0,"peak":0},
		"points":[{"at_ms":0,"waiting":0},{"at_ms":618,"waiting":0},{"at_ms":1000,"waiting":0}]}`, string(stored))
}

func TestHitRateFromAGauge(t *testing.T) {
	t.Parallel()
	s := watch(t, 5*time.Second, func(float64) string { return "trtllm_kv_cache_hit_rate 0.5\n" })
	assert.Equal(t, new(0.5), s.PrefixHitRate)
}

func TestALongLoadKeepsItsPeaks(t *testing.T) {
	t.Parallel()
	s := watch(t, time.Hour, func(at float64) string { return vllm(0, between(at, 1000, 1001.7, 77), 0, 0) })
	assert.LessOrEqual(t, len(s.Points), maxPoints)
	assert.Greater(t, len(s.Points), maxPoints/2)
	assert.True(t, slices.IsSortedFunc(s.Points, func(a, b result.Point) int { return int(a.At - b.At) }))
	assert.Greater(t, s.Points[len(s.Points)-1].At.Seconds(), 3540.0)
	i := slices.IndexFunc(s.Points, func(p result.Point) bool { return *p.Waiting == 77 })
	require.GreaterOrEqual(t, i, 0)
	assert.InDelta(t, 1000, s.Points[i].At.Seconds(), 35)
}

func TestScrapesDoNotFallInStepWithArrivals(t *testing.T) {
	t.Parallel()
	s := watch(t, 200*time.Second, func(at float64) string {
		return vllm(0, between(at-float64(int(at)), 0, 0.25, 1), 0, 0)
	})
	assert.InDelta(t, 0.25, s.Waiting.Mean, 0.02)
}

func TestCounters(t *testing.T) {
	t.Parallel()
	count := func(n float64) string {
		return fmt.Sprintf("vllm:num_requests_running 0\nvllm:num_preemptions_total %v\n", n)
	}
	for _, row := range []struct {
		name                 string
		start, middle, later string // the page before the load, for its first 5 s, and after that
		want                 *float64
		resets               int
	}{
		{name: "a rise", start: count(100), middle: count(110), later: count(115), want: new(15.0)},
		{name: "no rise", start: count(100), middle: count(100), later: count(100), want: new(0.0)},
		{name: "a restart", start: count(100), middle: count(110), later: count(3), want: new(13.0), resets: 1},
		{name: "one that appears with its first count", start: vllm(0, 0, 0, 0), middle: count(2), later: count(5), want: new(5.0)},
		{name: "one that is missing for a while", start: count(100), middle: vllm(0, 0, 0, 0), later: count(104), want: new(4.0)},
		{name: "across a gap", start: count(100), middle: refuse, later: count(104), want: new(4.0)},
		{name: "no reading before the load", start: refuse, middle: count(110), later: count(115), want: new(5.0)},
		{name: "a single reading", start: count(100), middle: refuse, later: refuse},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			s := watch(t, 10*time.Second, func(at float64) string {
				switch {
				case at < 0:
					return count(0)
				case at == 0:
					return row.start
				case at < 5:
					return row.middle
				}
				return row.later
			})
			assert.Equal(t, row.want, s.Preemptions)
			assert.Equal(t, row.resets, s.Resets)
		})
	}
}

func TestAFailedScrapeIsAGap(t *testing.T) {
	t.Parallel()
	for _, failure := range []string{refuse, hang, "<html>", "vllm:num_requests_running{"} {
		t.Run(failure, func(t *testing.T) {
			t.Parallel()
			s := watch(t, 20*time.Second, func(at float64) string {
				if at < 0 || 8 < at && at < 14 {
					return vllm(2, 0, 0, 0)
				}
				return failure
			})
			assert.Positive(t, s.Gaps)
			assert.Len(t, s.Points, s.Gaps+s.Samples)
			assert.Equal(t, result.Point{}, s.Points[0])
			assert.Equal(t, 2.0, s.Running.Mean)
		})
	}
}

func TestAnEndedContextEndsTheWatch(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s, err := Open(t.Context(), site{"/metrics": vllm(0, 0, 0, 0)}.get)
		require.NoError(t, err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		stop := s.Watch(ctx)
		time.Sleep(time.Minute)
		assert.Equal(t, 1, stop().Samples)
	})
}

func TestOtherTraffic(t *testing.T) {
	t.Parallel()
	// Our load lasts 20 s: 40 requests of 100 tokens, 4 at a time.
	ours := Ours{Requests: 40, OutputTokens: 4000, PeakInFlight: 4}
	steady := func(running, requestRate, tokenRate float64) func(float64) string {
		return func(at float64) string {
			return vllm(between(at, 0, 20, running), 0, 500+requestRate*at, 9000+tokenRate*at)
		}
	}
	var none result.Traffic
	for _, row := range []struct {
		name string
		page func(at float64) string
		ours Ours
		want result.Traffic
	}{
		{"only ours", steady(4, 2, 200), ours, none},
		{"more in the server than we had in flight", steady(9, 2, 200), ours,
			result.Traffic{InFlight: result.Excess{Server: 9, Ours: 4}}},
		{"more requests", steady(4, 4, 200), ours, result.Traffic{Requests: result.Excess{Server: 80, Ours: 40}}},
		{"more tokens", steady(4, 2, 400), ours, result.Traffic{Tokens: result.Excess{Server: 8000, Ours: 4000}}},
		{"busy before", func(at float64) string { return vllm(2, 1, 0, 9000+100*at) }, ours, result.Traffic{Before: 3}},
		{"busy before, on gauges that are never stale", func(float64) string { return "llamacpp:requests_processing 1\n" }, ours,
			result.Traffic{Before: 1}},
		{"nothing known of ours", steady(9, 4, 400), Ours{}, none},
		{"health checks that generate a token", steady(1, 0.3, 0.6), Ours{Requests: 1, OutputTokens: 8, PeakInFlight: 1}, none},
		{"requests that we gave up on", steady(9, 2, 200), Ours{Requests: 40, Failed: 5, OutputTokens: 4000, PeakInFlight: 4}, none},
		{"one odd scrape", func(at float64) string { return vllm(between(at, 0.5, 0.7, 50), 0, 0, 0) }, ours, none},
		{"the previous load's gauges and counters arrive late", func(at float64) string {
			if at < 10 {
				return vllm(64, 30, 0, 0)
			}
			return vllm(4, 0, 94+40, 9400+4000)
		}, ours, none},
		{"the previous load's last request is just ending", func(at float64) string {
			return fmt.Sprintf("llamacpp:requests_processing %v\nllamacpp:tokens_predicted_total %v\n", between(at, -2, 0.3, 1),
				between(at, 0.3, 99, 9000))
		}, ours, none},
		{"replicas that answer in turn",
			func(at float64) string { return vllm(2, 0, 1e4*float64(1+int(at)%2), 1e6*float64(1+int(at)%2)) }, ours, none},
	} {
		t.Run(row.name, func(t *testing.T) {
			t.Parallel()
			got := Doubts(watch(t, 20*time.Second, row.page), row.ours, 0)
			if row.want == none {
				assert.Empty(t, got)
			} else {
				assert.Equal(t, []result.Finding{{Kind: result.OtherTraffic, Traffic: row.want}}, got)
			}
		})
	}
}
