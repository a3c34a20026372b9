package dialect

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// A behaviour answers a request, or returns false to leave it to a correct server. It is given the time since the check began.
type behaviour func(w http.ResponseWriter, r *http.Request, elapsed time.Duration) bool

// ping checks on a server that was correct while it was probed, and follows a behaviour from then on.
func ping(t *testing.T, owner string, s behaviour) (took time.Duration, err error) {
	synctest.Test(t, func(t *testing.T) {
		var start atomic.Pointer[time.Time]
		m := &mock{pages: models(owner)}
		c := open(t, served(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if began := start.Load(); began == nil || !s(w, r, time.Since(*began)) {
				m.ServeHTTP(w, r)
			}
		}), Options{Timeout: 3 * time.Second}))
		start.Store(new(time.Now()))
		err = c.Ping(t.Context())
		took = time.Since(*start.Load())
	})
	return took, err
}

func TestOnlyAServedRequestShowsLife(t *testing.T) {
	says := func(code int, body string) behaviour {
		return func(w http.ResponseWriter, _ *http.Request, _ time.Duration) bool {
			w.WriteHeader(code)
			fmt.Fprint(w, body)
			return true
		}
	}
	until := func(end time.Duration, s behaviour) behaviour {
		return func(w http.ResponseWriter, r *http.Request, elapsed time.Duration) bool {
			return elapsed < end && s(w, r, elapsed)
		}
	}
	after := func(delay time.Duration, s behaviour) behaviour {
		return func(w http.ResponseWriter, r *http.Request, elapsed time.Duration) bool {
			select {
			case <-time.After(delay):
			case <-r.Context().Done():
			}
			return s(w, r, elapsed)
		}
	}
	serves := func(http.ResponseWriter, *http.Request, time.Duration) bool { return false }
	drops := func(http.ResponseWriter, *http.Request, time.Duration) bool { panic(http.ErrAbortHandler) }
	hangs := func(_ http.ResponseWriter, r *http.Request, _ time.Duration) bool {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		return true
	}
	queues := func(http.ResponseWriter, *http.Request, time.Duration) bool {
		time.Sleep(2 * time.Minute)
		return false
	}
	timesOut := func(w http.ResponseWriter, r *http.Request, _ time.Duration) bool {
		_, _ = io.Copy(io.Discard, r.Body)
		select {
		case <-time.After(time.Minute):
		case <-r.Context().Done():
		}
		w.WriteHeader(http.StatusGatewayTimeout)
		return true
	}
	quota := func(w http.ResponseWriter, _ *http.Request, _ time.Duration) bool {
		w.Header().Set("Retry-After", "11")
		w.WriteHeader(http.StatusForbidden)
		return true
	}
	const alive, dead, unknown = "alive", "dead", "unknown"
	for name, tc := range map[string]struct {
		owner            string
		health, generate behaviour
		want             string
	}{
		"called healthy, though requests fail": {"vllm", says(200, ""), says(500, ""), dead},
		"called healthy, though it hangs":      {"vllm", says(200, ""), hangs, dead},
		"a request that is lost":               {"vllm", says(200, ""), until(time.Second, hangs), alive},
		"an engine that died":                  {"vllm", says(500, ""), says(500, ""), dead},
		"a fleet of which one is unhealthy":    {"vllm", says(500, ""), serves, alive},
		"a hang that /health admits late":      {"sglang", after(20*time.Second, says(503, "")), hangs, dead},
		"a backend that has failed":            {"someone", says(424, ""), says(424, ""), dead},
		"a proxy that hides /health":           {"vllm", says(404, ""), serves, alive},
		"a proxy that hides a dead engine":     {"vllm", says(404, ""), says(500, ""), dead},
		"a proxy that has lost its route":      {"vllm", says(404, ""), says(404, ""), dead},
		"a proxy that drops /health":           {"vllm", drops, serves, alive},
		"a backlog past the user's timeout":    {"vllm", hangs, queues, alive},
		"a frozen server":                      {"vllm", hangs, hangs, dead},
		"a gateway that fails unknown paths":   {"someone", says(502, ""), serves, alive},
		"a gateway whose server is gone":       {"someone", says(502, ""), says(502, ""), dead},
		"a gateway with no health of its own":  {"someone", says(404, ""), says(502, ""), dead},
		"a gateway that has lost its route":    {"someone", says(404, ""), says(404, ""), dead},
		"a gateway with a maintenance page":    {"someone", says(200, ""), says(200, "<html>Back soon</html>"), dead},
		"a gateway whose server is frozen":     {"someone", says(200, ""), hangs, dead},
		"a gateway that cuts every stream":     {"someone", says(200, ""), says(200, sse(word)), dead},
		"a gateway that drops every request":   {"someone", says(200, ""), drops, dead},
		"a gateway that sheds load for a time": {"someone", says(404, ""), until(2*time.Second, says(503, "")), alive},
		"a gateway whose server comes back":    {"someone", says(404, ""), until(10*time.Second, says(502, "")), unknown},
		"a full queue of a server that is up":  {"vllm", says(200, ""), until(20*time.Second, says(503, "")), alive},
		"a gateway that only limits the rate":  {"someone", says(502, ""), until(time.Minute, says(429, "")), alive},
		"a backlog behind a proxy's timeout":   {"someone", says(404, ""), until(4*time.Minute, timesOut), alive},
		"a frozen server behind that proxy":    {"someone", says(404, ""), timesOut, dead},
		"a quota that says 403 and lifts":      {"someone", says(404, ""), until(10*time.Second, quota), alive},
		"a budget that is spent":               {"someone", says(404, ""), says(402, ""), unknown},
		"a gateway whose limit never lifts":    {"someone", says(502, ""), says(429, ""), unknown},
	} {
		t.Run(name, func(t *testing.T) {
			took, err := ping(t, tc.owner, func(w http.ResponseWriter, r *http.Request, elapsed time.Duration) bool {
				if r.URL.Path == "/health" {
					return tc.health(w, r, elapsed)
				}
				return tc.generate(w, r, elapsed)
			})
			got := dead
			if err == nil {
				got = alive
			} else if errors.Is(err, ErrUnchecked) {
				got = unknown
			}
			assert.Equal(t, tc.want, got, "%v", err)
			assert.LessOrEqual(t, took, getTimeout+probeTimeout)
			if took >= probeTimeout {
				assert.ErrorContains(t, err, probeTimeout.String(), "the wait is the cause, not the connection that ending it closed")
			}
		})
	}
}

// vLLM shuts down by itself once its engine has died, which may happen between any two requests of a check.
func TestAServerThatShutsDownDuringThePingIsDead(t *testing.T) {
	for _, owner := range []string{"vllm", "someone"} {
		for replies := range int64(8) {
			var answered atomic.Int64
			_, err := ping(t, owner, func(w http.ResponseWriter, r *http.Request, _ time.Duration) bool {
				if answered.Add(1) > replies {
					panic(http.ErrAbortHandler)
				}
				if r.URL.Path == "/v1/models" {
					return false
				}
				w.WriteHeader(http.StatusInternalServerError)
				return true
			})
			assert.Error(t, err, "%s, gone after %d replies", owner, replies)
			assert.NotErrorIs(t, err, ErrUnchecked)
		}
	}
}

func TestAGatewaysCacheDoesNotShowLife(t *testing.T) {
	for _, need := range []Need{0, RealText} {
		synctest.Test(t, func(t *testing.T) {
			var gone atomic.Bool
			var cached sync.Map
			m := &mock{gate: when(func(q *query) bool {
				_, hit := cached.Load(string(q.fields["prompt"]) + q.text)
				if !gone.Load() {
					cached.Store(string(q.fields["prompt"])+q.text, true)
				}
				return gone.Load() && !hit
			}, status(502, ""))}
			c := open(t, served(t, m, Options{Need: need}))
			assert.NoError(t, c.Ping(t.Context()))
			gone.Store(true)
			assert.Error(t, c.Ping(t.Context()))
		})
	}
}

func TestEveryModelOfAMixMustShowLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gone atomic.Bool
		m := &mock{
			pages: map[string]string{"/v1/models": `{"data":[{"id":"a"},{"id":"b"}]}`},
			gate:  when(func(q *query) bool { return gone.Load() && string(q.fields["model"]) == `"b"` }, status(502, "")),
		}
		c := open(t, served(t, m, Options{Model: "a"}))
		require.NoError(t, c.Reach(t.Context(), toModel("b")))
		assert.NoError(t, c.Ping(t.Context()))
		gone.Store(true)
		assert.Error(t, c.Ping(t.Context()))
	})
}

// toModel is a source that only names its destination.
type toModel string

func (toModel) Script(uint64, int) workload.Script { return workload.Script{} }

func (name toModel) Traits() workload.Traits {
	return workload.Traits{Destinations: []workload.Destination{{Model: string(name)}}}
}
