package session_test

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/report/bench"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
	"github.com/slobench/slobench/harness/sim"
)

// A balancer stands at the rig's URL before some simulators, each of which also has an address of its own.
type balancer struct {
	mu   sync.Mutex
	seen []*http.Request
}

const twoReplicas = "REPLICAS=127.0.0.1:10,127.0.0.1:11"

// balance has route choose the replica for each request at the URL, which it is given with its number.
func (r *rig) balance(replicas []*sim.Server, route func(n int, q *http.Request) int) *balancer {
	f, n := new(balancer), 0
	r.dial = func(addr string) net.Conn {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			var head bytes.Buffer
			q, err := http.ReadRequest(bufio.NewReader(io.TeeReader(far, &head)))
			if err != nil {
				return
			}
			f.mu.Lock()
			f.seen = append(f.seen, q)
			port, _ := strconv.Atoi(strings.TrimPrefix(addr, "127.0.0.1:"))
			i := port - 10
			if i < 0 {
				n += lo.Ternary(q.Method == http.MethodPost, 1, 0)
				i = route(n, q)
			}
			f.mu.Unlock()
			if server, err := replicas[i].Dial(r.Context(), "tcp", addr); err == nil {
				go func() {
					_, _ = io.Copy(server, io.MultiReader(&head, far))
					_ = server.Close()
				}()
				_, _ = io.Copy(far, server)
			}
		}()
		return near
	}
	return f
}

func roundRobin(n int, q *http.Request) int { return lo.Ternary(q.Method == http.MethodPost, n%2, 0) }

// sessions returns the values of a header in each arrival, whose name is the request's id without the turn.
func (f *balancer) sessions(header string) map[string][]string {
	all := map[string][]string{}
	for _, q := range f.seen {
		if id := q.Header.Get("X-Request-Id"); strings.HasPrefix(id, "slobench-") {
			arrival := id[:strings.LastIndex(id, "-")]
			all[arrival] = lo.Uniq(append(all[arrival], q.Header.Get(header)))
		}
	}
	return all
}

func eventKinds(run *result.Run) []result.Kind {
	return lo.Map(run.Events, func(f result.Finding, _ int) result.Kind { return f.Kind })
}

func TestEachSessionSendsAnIDOfItsOwn(t *testing.T) {
	trace := filepath.Join(t.TempDir(), "trace.jsonl")
	const row = `{"timestamp": 0, "input_length": 40, "output_length": 4, "session_id": "ann@example.com"}` + "\n"
	require.NoError(t, os.WriteFile(trace, []byte(row+row), 0o600))
	inBubble(t, sim.Config{TTFT: 10 * ms, Faults: []sim.Fault{{Kind: sim.FaultHTTP429, Every: 7, After: 20}}}, func(r *rig) {
		f := r.balance([]*sim.Server{r.server}, func(int, *http.Request) int { return 0 })
		send := func(suite string, shape traffic.Shape, variables ...string) {
			r.out = r.TempDir()
			s := r.open(suite, append(variables, "PASS_RATE=0.1")...)
			spec := result.Spec{Name: "twice", Shape: shape, SLO: s.Settings.SLO}
			_, err := r.table(s, suite, []result.Spec{spec, spec})
			require.NoError(r, err)
		}
		send(result.ReplaySuite, traffic.Shape{Speed: 1}, "TRACE="+trace)
		send(result.SweepSuite, traffic.Shape{Rate: 20, Requests: 50}, "TURNS=3")
		send(result.SweepSuite, traffic.Shape{Rate: 20, Requests: 50})
		send(result.ServerTimingsSuite, traffic.Shape{Concurrency: 1, Requests: 10})
		assert.True(r, slices.ContainsFunc(f.seen, func(q *http.Request) bool { return strings.Contains(q.Header.Get("X-Request-Id"), "retry") }))
		sessions := f.sessions("X-Session-ID")
		ids := slices.Concat(lo.Values(sessions)...)
		assert.Len(r, ids, len(sessions), "one for all turns and retries")
		assert.Len(r, lo.Uniq(ids), len(sessions))
		assert.GreaterOrEqual(r, len(sessions), 2*(1+50+50+10))
		for _, id := range ids {
			assert.Regexp(r, "^[0-9a-f]{32}$", id)
		}

		for variable, want := range map[string][2]string{
			"SESSION_HEADER=none": {"^$", "^$"}, "SESSION_HEADER=x-user": {"^$", "^.{32}$"}, "HEADERS=x-session-id: mine": {"^mine$", "^$"},
		} {
			f.seen = nil
			send(result.SweepSuite, traffic.Shape{Rate: 20, Requests: 1}, variable)
			last := lo.LastOrEmpty(lo.Filter(f.seen, func(q *http.Request, _ int) bool { return q.Method == http.MethodPost }))
			assert.Regexp(r, want[0], strings.Join(last.Header.Values("X-Session-ID"), ","), variable)
			assert.Regexp(r, want[1], last.Header.Get("X-User"), variable)
		}
	})
}

func TestReplicasAreReadWithoutTheKeyAndTheirSharesAddUp(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		f := r.balance([]*sim.Server{r.server, r.serve(sixteenSlots)}, roundRobin)
		run, err := r.sweep("RATES=5", "REQUESTS=40", slowTokens, "API_KEY=sk-for-the-gateway", "HEADERS=X-Team: the-gateways-own",
			"REPLICAS=http://ann:open-sesame@127.0.0.1:10/metrics 127.0.0.1:11/v1?token=let-me-in")
		require.NoError(r, err)
		m := run.Loads[0].Metrics
		require.NotNil(r, m)
		assert.Equal(r, []float64{40, 320}, []float64{*m.Requests, *m.OutputTokens})
		for i, replica := range m.Replicas {
			assert.Equal(r, []any{"127.0.0.1:1" + strconv.Itoa(i), 0.5}, []any{replica.Name, m.Share(replica)})
			assert.Contains(r, r.console.String(), replica.Name)
		}
		for _, q := range f.seen {
			want := map[string][]string{
				"127.0.0.1:1":  {"Bearer sk-for-the-gateway", "the-gateways-own", ""},
				"127.0.0.1:10": {"Basic YW5uOm9wZW4tc2VzYW1l", "", ""},
				"127.0.0.1:11": {"", "", "token=let-me-in"},
			}[q.Host]
			assert.Equal(r, want, []string{q.Header.Get("Authorization"), q.Header.Get("X-Team"), q.URL.RawQuery})
			assert.Equal(r, q.Host != "127.0.0.1:1", q.URL.Path == "/metrics")
		}
		files, err := filepath.Glob(filepath.Join(r.out, result.SweepSuite, "*.*"))
		require.NoError(r, err)
		require.NotEmpty(r, files)
		for _, file := range files {
			text, err := os.ReadFile(file)
			require.NoError(r, err)
			assert.NotRegexp(r, "open-sesame|let-me-in", string(text)+r.console.String(), file)
		}
	})
}

func TestOneReplicasMetricsAreNotTheFleets(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		r.balance([]*sim.Server{r.server, r.serve(sixteenSlots)}, roundRobin)
		for _, variables := range [][]string{nil, {"REPLICAS=127.0.0.1:10"}} {
			r.out, variables = r.TempDir(), append(variables, slowTokens)
			swept, err := r.sweep(append(variables, "RATES=2,5", "REQUESTS=20")...)
			require.NoError(r, err)
			played := r.play([]settings.Phase{phase("a", 5, 10*time.Second), phase("b", 5, 10*time.Second)}, variables...).Run
			for _, run := range []*result.Run{swept, played} {
				assert.Equal(r, 1, lo.Count(eventKinds(run), result.PartialMetrics))
				assert.Equal(r, []*result.Metrics{nil, nil}, []*result.Metrics{run.Loads[0].Metrics, run.Loads[1].Metrics})
			}
		}
		r.out = r.TempDir()
		whole := r.play([]settings.Phase{phase("a", 20, time.Second), phase("b", 1, 10*time.Second)}, slowTokens, twoReplicas).Run
		assert.NotContains(r, eventKinds(whole), result.PartialMetrics, "most requests of a short phase end in the next")
		assert.Len(r, whole.Loads[0].Metrics.Replicas, 2)
	})
}

func TestOneFullReplicaIsDiagnosed(t *testing.T) {
	roomy := sim.Config{TTFT: 400 * ms, TPOT: 100 * ms, Slots: 64}
	inBubble(t, roomy, func(r *rig) {
		r.balance([]*sim.Server{r.server, r.serve(sim.Config{TTFT: 400 * ms, TPOT: 100 * ms, Slots: 1})}, func(n int, _ *http.Request) int {
			return lo.Ternary(n%10 == 0, 1, 0)
		})
		run, err := r.sweep("RATES=9.4", "ARRIVAL=even", "REQUESTS=400", "TTFT_SLO=450ms", slowTokens, twoReplicas)
		require.NoError(r, err)
		l := run.Loads[0]
		require.NotNil(r, l.Diagnosis)
		assert.Less(r, l.Diagnosis.QueueTime, l.Summary.TTFT.Mean/4, "the mean hides it")
		assert.Equal(r, result.SignServerQueue, l.Diagnosis.Sign)
		assert.True(r, slices.ContainsFunc(l.Summary.Findings, func(f result.Finding) bool { return f.Kind == result.UnevenShares }))
	})
}

// zipper compresses a reply and never flushes it, as middleware does that knows nothing of streams.
type zipper struct {
	http.ResponseWriter
	zip *gzip.Writer
}

func (z zipper) Write(p []byte) (int, error) { return z.zip.Write(p) }

// oneConn is a listener that has a single connection.
type oneConn struct {
	net.Listener
	conn net.Conn
}

func (l *oneConn) Accept() (conn net.Conn, err error) {
	conn, l.conn = l.conn, nil
	return conn, lo.Ternary(conn == nil, net.ErrClosed, nil)
}
func (*oneConn) Close() error { return nil }

func TestAGatewayThatCompressesStreamsIsFoundOut(t *testing.T) {
	inBubble(t, sim.Config{TTFT: 10 * ms, TPOT: 10 * ms}, func(r *rig) {
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: "127.0.0.1:1"})
		proxy.Transport = &http.Transport{DisableKeepAlives: true, DialContext: r.server.Dial}
		gateway := http.HandlerFunc(func(w http.ResponseWriter, q *http.Request) {
			_ = http.NewResponseController(w).EnableFullDuplex()
			if q.Header.Get("Accept-Encoding") == "gzip" {
				w.Header().Set("Content-Encoding", "gzip")
				zip := gzip.NewWriter(w)
				defer zip.Close()
				w = zipper{w, zip}
			}
			proxy.ServeHTTP(w, q)
		})
		r.dial = func(string) net.Conn {
			near, far := net.Pipe()
			_ = http.Serve(&oneConn{conn: far}, gateway)
			return near
		}
		for headers, want := range map[string]result.Verdict{"X-A: 1": result.Doubtful, "Accept-Encoding: identity": result.Feasible} {
			r.out = r.TempDir()
			run, err := r.sweep("RATES=1", "REQUESTS=4", "OUTPUT_TOKENS=20", "HEADERS="+headers)
			require.NoError(r, err)
			s := run.Loads[0].Summary
			assert.Equal(r, want, s.Verdict)
			buffered := slices.ContainsFunc(s.Findings, func(f result.Finding) bool { return f.Kind == result.Buffered })
			assert.Equal(r, want == result.Doubtful, buffered)
		}
	})
}

func TestTheMemoryOfSomeReplicasPassesNoSoak(t *testing.T) {
	inBubble(t, quickServer(func(*sim.Config) {}), func(r *rig) {
		r.balance([]*sim.Server{r.server, r.serve(quickServer(func(c *sim.Config) { c.LeakBytes = 1e7 }))}, roundRobin)
		j := r.play([]settings.Phase{phase("soak", 0.5, 11*time.Minute, soak)}, "OUTPUT_TOKENS=8", "REPLICAS=127.0.0.1:10")
		assert.Equal(r, result.Undecided, j.Outcome)
		assert.Contains(r, eventKinds(j.Run), result.PartialMetrics)
	})
}

func TestTheGateSeesARolloutThatLosesOneReplicasRequests(t *testing.T) {
	inBubble(t, sixteenSlots, func(r *rig) {
		dead := sixteenSlots
		dead.Faults = []sim.Fault{{Kind: sim.FaultHTTP500, After: 10}}
		rollout := func(other sim.Config) benchfile.File {
			r.out = r.TempDir()
			r.balance([]*sim.Server{r.server, r.serve(other)}, roundRobin)
			j := r.play([]settings.Phase{phase("rollout", 10, 30*time.Second, optional)}, slowTokens, "METRICS=0")
			require.Equal(r, result.Passed, j.Outcome)
			return bench.File(j.Run, j.Run.Loads)
		}
		v, err := gate.Compare([]benchfile.File{rollout(sixteenSlots)}, rollout(dead), gate.Options{})
		require.NoError(r, err)
		assert.Equal(r, result.Failed, v.Outcome)
		lost, _ := lo.Find(v.Comparisons, func(c result.Comparison) bool { return c.Unit == benchfile.Lost })
		assert.InDelta(r, 14.3, lost.New, 0.7)
	})
}
