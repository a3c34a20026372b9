package wire

import (
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/internal/messagetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	chunkedHead = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
	plainHead   = "HTTP/1.1 200 OK\r\n\r\n"
)

func chunk(data string) string { return fmt.Sprintf("%x\r\n%s\r\n", len(data), data) }

func allOutput(Event) (bool, error) { return true, nil }

func newClient(tb testing.TB, config Config) *Client {
	c := New(config)
	tb.Cleanup(c.Close)
	return c
}

func prepare(tb testing.TB, c *Client, rawURL string, body []byte) *Exchange {
	u, err := url.Parse(rawURL)
	require.NoError(tb, err)
	target, err := c.Target(u)
	require.NoError(tb, err)
	e := target.Prepare(http.MethodPost, http.Header{}, body)
	tb.Cleanup(e.Close)
	return e
}

// piped returns an exchange whose every connection is served by serve, in memory.
func piped(t *testing.T, body []byte, serve func(net.Conn)) *Exchange {
	return prepare(t, newClient(t, Config{Dial: func(context.Context, string, string) (net.Conn, error) {
		near, far := net.Pipe()
		go func() {
			defer far.Close()
			serve(far)
		}()
		return near, nil
	}}), "http://server/", body)
}

func readRequest(conn net.Conn) {
	if req, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
		_, _ = io.Copy(io.Discard, req.Body)
	}
}

// writes answers a request with each piece, 10 ms apart.
func writes(pieces ...string) func(net.Conn) {
	return func(conn net.Conn) {
		readRequest(conn)
		for _, piece := range pieces {
			time.Sleep(10 * ms)
			_, _ = io.WriteString(conn, piece)
		}
	}
}

func stream(ctx context.Context, e *Exchange) (Stream, error) {
	resp, err := e.Send(ctx, time.Minute)
	if err != nil {
		return Stream{}, err
	}
	return resp.Stream(SSE, allOutput)
}

func TestAnEventArrivesWithTheReadThatCompletesIt(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	zip := func(s string, flush func() error) string {
		defer zipped.Reset()
		_, _ = io.WriteString(zipper, s)
		require.NoError(t, flush())
		return zipped.String()
	}
	member := func(s string) string {
		defer zipper.Reset(&zipped)
		return zip(s, zipper.Close)
	}
	for name, pieces := range map[string][]string{
		"compressed one by one": {
			"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + member("data: a\n\n"), member("data: b\n"), member("\n"), member(""),
		},
		"a chunk each":            {chunkedHead + chunk("data: a\n\n"), chunk("data: b\n"), chunk("\n"), chunk("")},
		"inside one long chunk":   {chunkedHead + "12\r\ndata: a\n\nda", "ta: b", "\n\n", "\r\n0\r\n"},
		"before the next's data":  {chunkedHead + chunk("data: a\n\n") + "9\r\n", "data", ": b\n\n\r", "\n0\r\n"},
		"ended by closing":        {plainHead + "data: a\r\n\r", "\ndata: b\r\n", "\r", "\n"},
		"ended by its length":     {"HTTP/1.1 200 OK\r\nContent-Length: 18\r\n\r\ndata: a\n\n", "d", "ata: b\n\ndata: beyond\n\n"},
		"after an interim status": {"HTTP/1.1 100 Continue\r\n\r\n" + plainHead + "data: a\n\n", "d", "ata: b\n\n"},
		"compressed and flushed": {
			"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n" + zip("data: a\n\n", zipper.Flush),
			zip("data: b", zipper.Flush), zip("\n\n", zipper.Flush), zip("", zipper.Close),
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				e := piped(t, nil, writes(pieces...))
				s, err := stream(t.Context(), e)
				require.NoError(t, err)
				assert.Equal(t, Stream{Events: 2, Bursts: 2, First: e.Sent.Add(10 * ms), Last: e.Sent.Add(30 * ms), LongestGap: 20 * ms}, s)
			})
		})
	}
}

func TestEveryFailureHasAKind(t *testing.T) {
	zippedHead := "HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n"
	for name, tc := range map[string]struct {
		serve func(net.Conn)
		want  record.Status
	}{
		"closed before any reply": {writes(), record.Lost},
		"closed in the head":      {writes("HTTP/1.1 200 OK\r\nServer: a\r\n"), record.Lost},
		"not HTTP":                {writes("SSH-2.0-OpenSSH\r\n"), record.Malformed},
		"closed between chunks":   {writes(chunkedHead, chunk("data: a\n\n")), record.CutStream},
		"short of its length":     {writes("HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\ndata"), record.CutStream},
		"broken chunks":           {writes(chunkedHead, "data: a\n\n"), record.Malformed},
		"broken gzip":             {writes(zippedHead, "data: not gzip\n\n"), record.Malformed},
		"unfinished gzip":         {writes(zippedHead, "\x1f\x8b\x08"), record.CutStream},
		"an unasked-for coding":   {writes("HTTP/1.1 200 OK\r\nContent-Encoding: br\r\n\r\n"), record.Malformed},
		"silence":                 {func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) }, record.Timeout},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				_, err := stream(t.Context(), piped(t, nil, tc.serve))
				assert.Equal(t, tc.want, Kind(err), "%v", err)
			})
		})
	}
}

func TestEndlessRepliesAreRefusedInBoundedMemory(t *testing.T) {
	for name, tc := range map[string]struct {
		head, filler, want string
		memory             uint64 // allocated in all, garbage included
	}{
		"head":   {"HTTP/1.1 200 OK\r\nA: ", "x", "1 MiB", 8 * MaxHead},
		"line":   {plainHead + "data: ", "x", "32 MiB", 8 * MaxEvent},
		"event":  {plainHead, "data: " + strings.Repeat("x", 1017) + "\n", "32 MiB", 8 * MaxEvent},
		"stream": {plainHead, strings.Repeat("x", 1023) + "\n", "256 MiB", 1 << 20},
	} {
		t.Run(name, func(t *testing.T) {
			filler := bytes.Repeat([]byte(tc.filler), 64<<10/len(tc.filler))
			e := piped(t, nil, func(conn net.Conn) {
				writes(tc.head)(conn)
				for err := error(nil); err == nil; {
					_, err = conn.Write(filler)
				}
			})
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := stream(t.Context(), e)
			runtime.ReadMemStats(&after)
			assert.Equal(t, record.TooLarge, Kind(err))
			messagetest.Assert(t, err, tc.want)
			assert.Less(t, after.TotalAlloc-before.TotalAlloc, 2*tc.memory)
		})
	}
}

func TestAReplyMayPrecedeTheEndOfTheRequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resp, err := piped(t, make([]byte, 1<<20), func(conn net.Conn) {
			_, _ = conn.Read(make([]byte, 100))
			_, _ = io.WriteString(conn, "HTTP/1.1 413 Too Large\r\n\r\n")
		}).Send(t.Context(), time.Minute)
		require.NoError(t, err)
		assert.Equal(t, http.StatusRequestEntityTooLarge, resp.Status)
	})
}

func TestOnlyAClosedIdleConnectionIsRetried(t *testing.T) {
	afterRequest := func(d time.Duration) func(net.Conn) {
		return func(conn net.Conn) {
			readRequest(conn)
			time.Sleep(d)
		}
	}
	for name, tc := range map[string]struct {
		idle    time.Duration
		first   func(net.Conn)
		retried bool
	}{
		"closed while idle":                  {50 * ms, func(net.Conn) {}, true},
		"closed as the request was underway": {time.Second, afterRequest(0), true},
		"dropped at once when fresh":         {5 * ms, afterRequest(0), false},
		"dropped after working on it":        {time.Second, afterRequest(200 * ms), false},
		"dropped after a byte":               {time.Second, writes("HTTP/1.1 200 OK\r\n"), false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				serves := make(chan func(net.Conn), 2)
				serves <- tc.first
				serves <- writes(plainHead + "data: a\n\n")
				e := piped(t, []byte("body"), func(conn net.Conn) { (<-serves)(conn) })
				_, err := e.Connect(t.Context(), 0)
				require.NoError(t, err)
				time.Sleep(tc.idle)
				_, err = stream(t.Context(), e)
				assert.Equal(t, tc.retried, e.Retried)
				assert.Equal(t, map[bool]record.Status{true: record.OK, false: record.Lost}[tc.retried], Kind(err))
			})
		})
	}
}

func trusting(servers ...*httptest.Server) *x509.CertPool {
	pool := x509.NewCertPool()
	for _, s := range servers {
		if s.TLS != nil {
			pool.AddCert(s.Certificate())
		}
	}
	return pool
}

var schemes = map[string]func(http.Handler) *httptest.Server{"http": httptest.NewServer, "https": httptest.NewTLSServer}

func TestProxies(t *testing.T) {
	answer := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.RequestURI, " ", r.Header.Get("Accept-Encoding"), r.Header.Get("Proxy-Authorization"))
	}
	origin := httptest.NewTLSServer(http.HandlerFunc(answer))
	defer origin.Close()
	relay := func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic dTpw" {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		r.Header.Del("Proxy-Authorization")
		if r.Method != http.MethodConnect {
			answer(w, r)
			return
		}
		far, err := net.Dial("tcp", origin.Listener.Addr().String())
		if !assert.NoError(t, err) {
			return
		}
		near, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(near, plainHead)
		go func() {
			_, _ = io.Copy(far, near)
			far.Close()
		}()
		_, _ = io.Copy(near, far)
		near.Close()
	}
	for scheme, start := range schemes {
		t.Run(scheme, func(t *testing.T) {
			proxy := start(http.HandlerFunc(relay))
			defer proxy.Close()
			via := &url.URL{Scheme: scheme, Host: proxy.Listener.Addr().String()}
			c := newClient(t, Config{Proxy: http.ProxyURL(via), RootCAs: trusting(origin, proxy)})
			_, err := prepare(t, c, origin.URL, nil).Send(t.Context(), time.Minute)
			messagetest.Assert(t, err, "(no tunnel) 407")

			via.User = url.UserPassword("u", "p")
			plain := "http://" + origin.Listener.Addr().String() + "/x"
			for target, want := range map[string]string{plain: plain + " identity", origin.URL + "/x": "/x identity"} {
				resp, err := prepare(t, c, target, nil).Send(t.Context(), time.Minute)
				require.NoError(t, err)
				body, err := resp.ReadAll(MaxError)
				require.NoError(t, err)
				assert.Equal(t, want, string(body))
			}
		})
	}
	_, err := newClient(t, Config{Proxy: http.ProxyURL(&url.URL{Scheme: "socks5", Host: "proxy"})}).Target(&url.URL{Host: "server"})
	messagetest.Assert(t, err, "server … NO_PROXY")
}
