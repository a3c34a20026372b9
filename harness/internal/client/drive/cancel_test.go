package drive_test

import (
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/sim"
)

func cancelling(share float64, count int) drive.Load {
	warmup := record.New()
	warmup.TTFT, warmup.Events = 100, 40
	return drive.Load{
		Script: func(index int) workload.Script { return script(index, 40) }, Times: every(50 * ms), Count: count,
		Cancel: &drive.Cancellation{Seed: 1, Warmup: warmup, Share: func(time.Duration) float64 { return share }},
	}
}

func cancelled(r record.Request, _ int) bool { return r.Status == record.Cancelled }

// moment returns 0 for a request that was given up at once, 1 in prefill and 2 in mid-stream.
func moment(r record.Request) int {
	return lo.If(r.Events > 0, 2).ElseIf(r.End > 1, 1).Else(0)
}

func TestCancelClosesItsShareAtEachMoment(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 100 * ms, TPOT: 10 * ms}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		load := cancelling(0, 120)
		load.Cancel.Share = func(due time.Duration) float64 { return lo.Ternary(due >= 3*time.Second, 0.5, 0) }
		records := r.run(t.Context(), load)
		require.Empty(t, lo.Filter(records[:60], cancelled))
		gone := lo.Filter(records, cancelled)
		require.InDelta(t, 30, len(gone), 2)
		for m := range 3 {
			require.InDelta(t, 10, lo.CountValuesBy(gone, moment)[m], 2)
		}
		for _, rec := range gone {
			switch moment(rec) {
			case 1:
				require.InDelta(t, 75, float64(rec.End), 25)
			case 2:
				require.LessOrEqual(t, rec.Events, 20)
				require.Equal(t, rec.Events, rec.OutputTokens)
				require.Equal(t, record.Interval{From: 100, To: rec.End}, rec.Partial)
			}
		}
		time.Sleep(time.Second)
		outcomes := lo.CountValuesBy(r.server.Log()[r.probes:], func(e sim.Entry) sim.Outcome { return e.Outcome })
		require.Equal(t, map[sim.Outcome]int{sim.Disconnected: len(gone), sim.Completed: 120 - len(gone)}, outcomes)
	})
}

func TestCancelEndsAConversationWithoutFailures(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 100 * ms, TPOT: 10 * ms}, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		load := cancelling(0.3, 200)
		load.Script = func(index int) workload.Script {
			turn := script(index, 8).Turns[0]
			return workload.Script{Turns: []workload.Request{turn, turn, turn}}
		}
		records := r.run(t.Context(), load)
		for i, rec := range records {
			require.False(t, rec.Failed())
			require.False(t, i > 0 && records[i-1].Index == rec.Index && cancelled(records[i-1], 0))
		}
		require.InDelta(t, 0.3, float64(len(lo.Filter(records, cancelled)))/float64(len(records)), 0.05)
	})
}

func TestCancelKeepsWhatEndedBeforeItsMoment(t *testing.T) {
	config := sim.Config{TTFT: 100 * ms, TPOT: 10 * ms, Faults: []sim.Fault{{Kind: sim.FaultHTTP500, After: 50}}}
	inBubble(t, config, dialect.AnyPrompt, func(t *testing.T, r *rig) {
		for _, rec := range r.run(t.Context(), cancelling(0.9, 80))[50:] {
			require.Equal(t, record.HTTPError, rec.Status)
		}
	})
}

// The server sends half of a reply at most, and then waits for its client to leave, which Close waits for in turn.
func TestCancelClosesRealSockets(t *testing.T) {
	behind, err := sim.Start(sim.Config{})
	require.NoError(t, err)
	defer behind.Close()
	proxy := &httputil.ReverseProxy{Director: func(r *http.Request) { r.URL.Scheme, r.URL.Host = "http", behind.URL[len("http://"):] }}
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !strings.HasPrefix(r.Header.Get("X-Request-Id"), "storm") {
			r.Close = false
			proxy.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		if !strings.HasPrefix(r.Header.Get("X-Request-Id"), "storm-silent") {
			fmt.Fprint(w, strings.Repeat(`data: {"choices":[{"text":" a"}]}`+"\n\n", 20))
		}
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	for _, start := range []func(http.Handler) *httptest.Server{httptest.NewServer, httptest.NewTLSServer} {
		server := start(handler)
		client, err := dialect.Open(t.Context(), dialect.Options{URL: server.URL, CAFile: authority(t, server)})
		require.NoError(t, err)
		for id, events := range map[string]int{"storm": 40, "storm-silent": 0} {
			load := cancelling(1, 9)
			load.ID, load.Times, load.Cancel.Warmup.Events = id, every(ms), events
			require.Len(t, lo.Filter(collect(drive.Start(t.Context(), client, load)), cancelled), 9)
		}
		server.Close()
		client.Close()
	}
}

func authority(t *testing.T, server *httptest.Server) string {
	t.Helper()
	if server.TLS == nil {
		return ""
	}
	path := filepath.Join(t.TempDir(), "ca.pem")
	require.NoError(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return path
}
