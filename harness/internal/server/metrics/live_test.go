package metrics_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/server/metrics"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/internal/livetest"
)

func TestLiveLlamaServerShowsItsQueue(t *testing.T) {
	url := livetest.LlamaServer(t, livetest.Options{Args: []string{"--parallel", "2"}})
	client, err := dialect.Open(t.Context(), dialect.Options{URL: url})
	require.NoError(t, err)
	defer client.Close()
	scraper, err := metrics.Open(t.Context(), client.Get)
	require.NoError(t, err)

	stop := scraper.Watch(t.Context())
	// The load is bounded by time, so that it spans several scrapes on any machine.
	run := drive.Start(t.Context(), client, drive.Load{Concurrency: 8, Duration: 4 * time.Second, Script: func(index int) workload.Script {
		prompt := workload.Message{Role: workload.User, Segments: []workload.Segment{{Seed: uint64(index), Tokens: 128}}}
		return workload.Script{Turns: []workload.Request{{Messages: []workload.Message{prompt}, InputTokens: 128, OutputTokens: 64}}}
	}})
	ours := metrics.Ours{PeakInFlight: 8}
	for r := range run.Records {
		require.True(t, r.OK(), r.Error)
		ours.Requests++
		ours.OutputTokens += r.OutputTokens
	}
	s := stop()

	assert.Equal(t, "llama.cpp", s.Server)
	require.NotNil(t, s.Waiting)
	assert.Positive(t, s.Waiting.Peak)
	assert.LessOrEqual(t, s.Running.Peak, 2.0)
	assert.Nil(t, s.KVUse)
	assert.Equal(t, new(float64(ours.OutputTokens)), s.OutputTokens)
	assert.Positive(t, *s.PrefillTime)
	assert.InDelta(t, 1.5, float64((*s.PrefillTime+*s.DecodeTime)/s.Elapsed), 0.55, "the times add up over its two slots")
	assert.Empty(t, metrics.Doubts(s, ours, 0))
	ours.OutputTokens /= 2
	other := result.Traffic{Tokens: result.Excess{Server: *s.OutputTokens, Ours: ours.OutputTokens}}
	assert.Equal(t, []result.Finding{{Kind: result.OtherTraffic, Traffic: other}}, metrics.Doubts(s, ours, 0),
		"had half of the load been someone else's")
}
