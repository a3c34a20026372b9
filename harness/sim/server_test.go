package sim_test

import (
	"bufio"
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/messagetest"
)

func rawRequest(body string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: sim\r\nContent-Length: %d\r\n\r\n%s", completions, len(body), body)
}

func TestArrivalIsTheFirstByteOfEachRequest(t *testing.T) {
	t.Parallel()
	cert := selfSigned(t)
	for name, config := range map[string]*tls.Config{"plain": nil, "TLS": {Certificates: []tls.Certificate{cert}}} {
		t.Run(name, func(t *testing.T) {
			simulate(t, sim.Config{TTFT: 100 * ms, TLS: config}, func(t *testing.T, c *client) {
				conn, err := c.Dial(t.Context(), "", "")
				require.NoError(t, err)
				if config != nil {
					assert.Equal(t, "https://sim.invalid", c.URL)
					secure := tls.Client(conn, &tls.Config{InsecureSkipVerify: true})
					require.NoError(t, secure.Handshake())
					conn = secure
				}
				for i := range 2 {
					time.Sleep(time.Second)
					request, sent := rawRequest(ask("a", 1, 1)), time.Now()
					fmt.Fprint(conn, request[:9])
					time.Sleep(30 * ms)
					fmt.Fprint(conn, request[9:])
					resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
					require.NoError(t, err)
					drain(t, resp.Body)
					require.NoError(t, resp.Body.Close())
					e := c.Log()[i]
					assert.Zero(t, e.Arrived.Sub(sent))
					assert.Equal(t, 30*ms, e.Read.Sub(sent))
					assert.Equal(t, 130*ms, e.TTFT(), "work starts once the request is whole")
				}
			})
		})
	}
}

func TestCloseEndsRequestsInFlight(t *testing.T) {
	cfg := sim.Config{MaxSeqs: 1, Faults: []sim.Fault{{Kind: sim.FaultHang, After: 2}}}
	simulate(t, cfg, func(t *testing.T, c *client) {
		for range 3 {
			go c.do(call{body: ask("a", 1, 9999)})
		}
		time.Sleep(10 * ms)
		require.NoError(t, c.Close())
		assert.Equal(t, 10*ms, time.Since(c.start))
		var outcomes []sim.Outcome
		for _, e := range c.Log() {
			outcomes = append(outcomes, e.Outcome)
		}
		assert.ElementsMatch(t, []sim.Outcome{sim.Aborted, sim.Aborted, sim.Faulted}, outcomes)
	})
}

func TestLogToAWriter(t *testing.T) {
	var out bytes.Buffer
	simulate(t, sim.Config{TTFT: 100 * ms, TPOT: 20 * ms, Log: &out}, func(t *testing.T, c *client) {
		c.do(call{body: ask("a", 5, 3), id: "r-7"})
		assert.Empty(t, c.Log())
		var e sim.Entry
		require.NoError(t, json.Unmarshal(out.Bytes(), &e))
		assert.Equal(t, 20*ms, e.TPOT())
		at := func(d time.Duration) string { return c.start.Add(d).Format(time.RFC3339Nano) }
		assert.JSONEq(t, fmt.Sprintf(`{"schema":1,"number":1,"request_id":"r-7","route":"/v1/completions", "model": "sim",
			"arrived":%[1]q,"read":%[1]q,"admitted":%[1]q,"first_token":%q,"last_token":%q,"late_ns":0,
			"prompt_tokens":5,"cached_tokens":0,"output_tokens":3,"status":200,"outcome":"completed"}`,
			at(0), at(100*ms), at(140*ms)), out.String())
	})
}

func TestOnLoopback(t *testing.T) {
	t.Parallel()
	broken, log := io.Pipe()
	require.NoError(t, broken.Close())
	server, err := sim.Start(sim.Config{Log: log, Faults: []sim.Fault{{Kind: sim.FaultReset, Every: 2}}})
	require.NoError(t, err)
	defer server.Close()
	c := &client{server, t, &http.Client{Transport: &http.Transport{DialContext: server.Dial}}, time.Now()}

	assert.Len(t, c.do(call{body: ask("a", 1, 3)}).tokens, 3)
	err = c.do(call{body: ask("a", 1, 3)}).err
	require.Error(t, err)
	if runtime.GOOS != "windows" { // which has a code of its own
		assert.ErrorIs(t, err, syscall.ECONNRESET)
	}
	_, err = sim.Listen(strings.TrimPrefix(server.URL, "http://"), sim.Config{})
	assert.ErrorAs(t, err, new(*net.OpError), "the port is taken")
	assert.ErrorIs(t, server.Close(), io.ErrClosedPipe, "a log that could not be written is reported")
}

func TestConfigInFiles(t *testing.T) {
	t.Parallel()
	var cfg sim.Config
	require.NoError(t, yaml.Unmarshal([]byte("{ttft: 100ms, slots: 4, api_key: secret, faults: [{kind: hang, every: 3}]}"), &cfg))
	assert.Equal(t, sim.Config{TTFT: 100 * ms, Slots: 4, APIKey: "secret", Faults: []sim.Fault{{Kind: sim.FaultHang, Every: 3}}}, cfg)
	stored, err := json.Marshal(cfg)
	require.NoError(t, err)
	assert.JSONEq(t, `{"ttft":100000000,"slots":4,"faults":[{"kind":"hang","every":3}]}`, string(stored))
}

func TestBadConfig(t *testing.T) {
	t.Parallel()
	for want, cfg := range map[string]sim.Config{
		"(negative) max_seqs … -1":              {MaxSeqs: -1},
		"(too long) tpot … 1h0m0s":              {TPOT: time.Hour},
		"(fixed times and batching)":            {TTFT: ms, MaxSeqs: 2},
		"(slots alone)":                         {Slots: 2},
		"(a context too large) kv_tokens":       {Context: 9, KVTokens: 8},
		"(a size for no cache) no_prefix_cache": {NoPrefixCache: true, PrefixCacheTokens: 9},
		"(an unprintable name)":                 {Model: "a\nb"},
		`(unknown fault) "slow"`:                {Faults: []sim.Fault{{Kind: "slow"}}},
		"(negative) every … -2":                 {Faults: []sim.Fault{{Kind: sim.FaultDie, Every: -2}}},
	} {
		_, err := sim.Start(cfg)
		messagetest.Assert(t, err, want)
		_, err = sim.StartInMemory(cfg)
		messagetest.Assert(t, err, want)
	}
}

func selfSigned(t *testing.T) tls.Certificate {
	t.Helper()
	public, private, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private)
	require.NoError(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}
}
