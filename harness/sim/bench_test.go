package sim_test

import (
	"fmt"
	"io"
	"net"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

// BenchmarkStreams shows whether the simulator keeps its timetable at 50,000
// events a second; run it with -cpu 1. Replies stay in the sockets' buffers,
// so that no client competes for the core. "late" is each request's worst token.
func BenchmarkStreams(b *testing.B) {
	for _, bc := range []struct {
		name            string
		cfg             sim.Config
		streams, tokens int
	}{
		{"fixed", sim.Config{TTFT: 100 * ms, TPOT: 20 * ms}, 1000, 128},
		{"batching", sim.Config{StepTime: 19 * ms, DecodeTime: time.Microsecond, MaxSeqs: 1000}, 1000, 128},
		{"fixed", sim.Config{TTFT: 100 * ms, TPOT: 160 * ms}, 8000, 32}, // two descriptors each
	} {
		b.Run(fmt.Sprintf("%s/streams=%d", bc.name, bc.streams), func(b *testing.B) {
			var (
				late          []time.Duration
				before, after runtime.MemStats
			)
			runtime.ReadMemStats(&before)
			for b.Loop() {
				for _, e := range holdStreams(b, bc.cfg, bc.streams, bc.tokens) {
					require.Equal(b, bc.tokens, e.OutputTokens)
					late = append(late, e.Late)
				}
			}
			runtime.ReadMemStats(&after)
			slices.Sort(late)
			b.ReportMetric(float64(late[len(late)/2])/float64(ms), "late-p50-ms")
			b.ReportMetric(float64(late[len(late)*99/100])/float64(ms), "late-p99-ms")
			b.ReportMetric(float64(after.Mallocs-before.Mallocs)/float64(len(late)), "allocs/request")
		})
	}
}

func holdStreams(b *testing.B, cfg sim.Config, streams, tokens int) []sim.Entry {
	server, err := sim.Start(cfg)
	require.NoError(b, err)
	defer server.Close()
	request := rawRequest(ask("a", 128, tokens))
	conns := make([]net.Conn, streams)
	for i := range conns {
		conns[i], err = server.Dial(b.Context(), "", "")
		require.NoError(b, err)
		defer conns[i].Close()
	}
	const gap = 200 * time.Microsecond
	start := time.Now()
	for i, conn := range conns {
		time.Sleep(time.Until(start.Add(time.Duration(i) * gap)))
		_, err = io.WriteString(conn, request)
		require.NoError(b, err)
	}
	for len(server.Log()) < streams {
		time.Sleep(500 * ms)
	}
	return server.Log()
}
