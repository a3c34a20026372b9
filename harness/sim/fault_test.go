package sim_test

import (
	"context"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

func TestFaults(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		kind   sim.FaultKind
		whole  bool // unstreamed
		status int
		tokens []int // ms
		body   string
		err    error
	}{
		{kind: sim.FaultHTTP500, status: 500, body: `^{"error":.*"code":500}}$`},
		{kind: sim.FaultHTTP429, status: 429, body: `^{"error":.*"code":429}}$`},
		{kind: sim.FaultErrorEvent, status: 200, tokens: []int{100, 120}, body: `null}]}\n\ndata: {"error":.*\n\ndata: \[DONE]\n\n$`},
		{kind: sim.FaultCutStream, status: 200, tokens: []int{100, 120}, body: `null}]}\n\n$`, err: io.ErrUnexpectedEOF},
		{kind: sim.FaultMalformed, status: 200, tokens: []int{100, 120, 140, 160}, body: `(?s)"text":\n\n.*"length".*DONE`},
		{kind: sim.FaultWrongLength, status: 200, tokens: []int{100, 120}, body: `(?s)"length".*"completion_tokens":2,`},
		{kind: sim.FaultHang, status: 200, body: `^(: keep-alive\n\n){10}$`, err: context.DeadlineExceeded},
		{kind: sim.FaultReset, body: `^$`, err: io.EOF},
		{kind: sim.FaultBuffer, status: 200, tokens: []int{160, 160, 160, 160}, body: `(?s)"length".*"completion_tokens":4,.*DONE`},
		{kind: sim.FaultErrorEvent, whole: true, status: 200, body: `^{"error":.*}$`},
		{kind: sim.FaultCutStream, whole: true, status: 200, body: `^{"id":[^}]*$`, err: io.ErrUnexpectedEOF},
		{kind: sim.FaultMalformed, whole: true, status: 200, body: `^{"id":[^}]*$`},
		{kind: sim.FaultHang, whole: true, body: `^$`, err: context.DeadlineExceeded},
	} {
		name, body := string(tc.kind), ask("a", 1, 4, `"stream_options":{"include_usage":true}`)
		if tc.whole {
			name, body = name+" unstreamed", strings.Replace(body, `"stream":true`, `"stream":false`, 1)
		}
		t.Run(name, func(t *testing.T) {
			cfg := sim.Config{TTFT: 100 * ms, TPOT: 20 * ms, Slots: 1, Faults: []sim.Fault{{Kind: tc.kind}}}
			simulate(t, cfg, func(t *testing.T, c *client) {
				r := c.together(call{body: body, patience: 950 * ms})[0]
				assert.ErrorIs(t, r.err, tc.err)
				assert.Equal(t, tc.status, r.status)
				assert.Regexp(t, tc.body, r.body)
				if !tc.whole {
					assert.Equal(t, millis(tc.tokens...), r.tokens)
				}
				e := c.entry(0)
				assert.Equal(t, tc.kind, e.Fault)
				assert.Equal(t, sim.Faulted, e.Outcome)
				assert.Equal(t, tc.status, e.Status)
				assert.Len(t, tc.tokens, e.OutputTokens)
				assert.Zero(t, c.metrics()["num_requests_running"], "the slot is free again")
			})
		})
	}
}

func TestAStallFreezesOneReplyOnce(t *testing.T) {
	for name, tc := range map[string]struct {
		cfg   sim.Config
		delay time.Duration
		want  []int
	}{
		"fixed timing": {sim.Config{TTFT: 100 * ms, TPOT: 20 * ms}, 0, []int{100, 120, 4140, 4160}},
		"batching":     {sim.Config{StepTime: 10 * ms, PrefillTime: ms, DecodeTime: ms}, 300 * ms, []int{11, 22, 333, 344}},
	} {
		t.Run(name, func(t *testing.T) {
			tc.cfg.Faults = []sim.Fault{{Kind: sim.FaultStall, Delay: tc.delay}}
			simulate(t, tc.cfg, func(t *testing.T, c *client) {
				r := c.together(call{body: ask("a", 1, 4)})[0]
				require.NoError(t, r.err)
				assert.Equal(t, millis(tc.want...), r.tokens)
				assert.Zero(t, c.entry(0).Late)
			})
		})
	}
}

// On a socket, fixed timing writes many streams from one goroutine.
func TestAStallHoldsUpNoOtherStream(t *testing.T) {
	server, err := sim.Start(sim.Config{TPOT: ms, Faults: []sim.Fault{{Kind: sim.FaultStall, Every: 2, Delay: time.Hour}}})
	require.NoError(t, err)
	defer server.Close()
	for i := range 32 {
		resp, err := http.Post(server.URL+completions, "application/json", strings.NewReader(ask("a", 1, 2)))
		require.NoError(t, err)
		defer resp.Body.Close()
		if i%2 == 0 {
			drain(t, resp.Body)
		}
	}
	assert.Len(t, server.Log(), 16)
}

func TestWrongLengthOfOneToken(t *testing.T) {
	simulate(t, sim.Config{Faults: []sim.Fault{{Kind: sim.FaultWrongLength}}}, func(t *testing.T, c *client) {
		assert.Len(t, c.do(call{body: ask("a", 1, 1)}).tokens, 2)
	})
}

func TestWhichRequestsFail(t *testing.T) {
	faults := []sim.Fault{{Kind: sim.FaultHTTP500, Every: 4, After: 2}, {Kind: sim.FaultHTTP429, Every: 3}}
	simulate(t, sim.Config{Faults: faults}, func(t *testing.T, c *client) {
		var statuses []int
		for range 10 {
			c.do(call{body: "{}"}) // rejected, so not counted
			statuses = append(statuses, c.do(call{body: ask("a", 1, 1)}).status)
		}
		assert.Equal(t, []int{200, 200, 429, 200, 200, 500, 200, 200, 429, 500}, statuses)
	})
}

func TestDying(t *testing.T) {
	cfg := sim.Config{TTFT: 100 * ms, TPOT: 20 * ms, Faults: []sim.Fault{{Kind: sim.FaultDie, After: 1}}}
	simulate(t, cfg, func(t *testing.T, c *client) {
		body := ask("a", 1, 99)
		r := c.together(call{body: body}, call{body: body, after: 130 * ms}, call{body: body, after: 140 * ms})
		assert.ErrorIs(t, r[0].err, io.ErrUnexpectedEOF)
		assert.Equal(t, millis(100, 120), r[0].tokens)
		assert.ErrorIs(t, r[1].err, io.EOF)
		assert.ErrorIs(t, r[2].err, syscall.ECONNREFUSED)
		require.Len(t, c.Log(), 2)
		assert.Equal(t, sim.Aborted, c.entry(0).Outcome)
		assert.Equal(t, sim.FaultDie, c.entry(1).Fault)
	})
}

func TestARateLimitIsABucketOfOneMinute(t *testing.T) {
	for name, want := range map[string]string{"with headers": "2100002", "without": ""} {
		cfg := sim.Config{TTFT: ms, Faults: []sim.Fault{{Kind: sim.FaultRateLimit, PerMinute: 3, NoHeaders: want == ""}}}
		t.Run(name, func(t *testing.T) {
			simulate(t, cfg, func(t *testing.T, c *client) {
				web := http.Client{Transport: &http.Transport{DialContext: c.Dial, DisableKeepAlives: true}}
				var statuses []int
				var remaining, waits string
				for _, pause := range []time.Duration{0, 0, 0, 0, 20 * time.Second, 5 * time.Second, time.Hour} {
					time.Sleep(pause)
					resp, err := web.Post(c.URL+completions, "application/json", strings.NewReader(ask("a", 1, 1)))
					require.NoError(t, err)
					drain(t, resp.Body)
					resp.Body.Close()
					statuses = append(statuses, resp.StatusCode)
					remaining += resp.Header.Get("X-Ratelimit-Remaining-Requests")
					waits += resp.Header.Get("Retry-After") + ","
				}
				assert.Equal(t, []int{200, 200, 200, 429, 200, 429, 200}, statuses)
				assert.Equal(t, ",,,20,,15,,", waits)
				assert.Equal(t, want, remaining)
			})
		})
	}
}
