package wire

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/internal/messagetest"
)

// A remote is a stream on a real socket whose writes the test makes itself, so that their order is known.
type remote struct {
	client *Client
	resp   *Response
	conn   net.Conn
}

// openRemote returns once the kernel has begun to stamp, which it does a moment after being asked.
func openRemote(tb testing.TB, scheme string) remote {
	conns := make(chan net.Conn, 1)
	server := schemes[scheme](http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		_, _ = io.WriteString(conn, plainHead)
		conns <- conn
	}))
	tb.Cleanup(server.Close)
	c := newClient(tb, Config{RootCAs: trusting(server)})
	require.True(tb, c.KernelStamps())
	for range 500 {
		resp, err := prepare(tb, c, server.URL, nil).Send(tb.Context(), time.Minute)
		require.NoError(tb, err)
		r := remote{c, resp, <-conns}
		tb.Cleanup(func() { r.conn.Close() })
		if resp.Unstamped() == 0 {
			return r
		}
		time.Sleep(10 * ms)
	}
	require.FailNow(tb, "the kernel never stamped a packet")
	return remote{}
}

// write returns times before and after data reached the client's socket.
func (r remote) write(t *testing.T, data string) (before, after time.Time) {
	queued := func() (n int) {
		require.NoError(t, r.resp.link.socket.raw.Control(func(fd uintptr) { n, _ = unix.IoctlGetInt(int(fd), unix.SIOCINQ) }))
		return n
	}
	want := queued() + len(data)
	before = time.Now()
	_, err := io.WriteString(r.conn, data)
	require.NoError(t, err)
	for queued() < want {
		time.Sleep(ms)
	}
	return before, time.Now()
}

// read reads a number of events, and nothing that is sent later.
func (r remote) read(t *testing.T, events int) Stream {
	s, err := r.resp.Stream(SSE, func(Event) (bool, error) {
		events--
		if events == 0 {
			r.conn.Close()
		}
		return true, nil
	})
	require.NoError(t, err)
	return s
}

func TestKernelStamps(t *testing.T) {
	for scheme := range schemes {
		t.Run(scheme+": a late reader still gets the early time", func(t *testing.T) {
			r := openRemote(t, scheme)
			before, after := r.write(t, "data: a\n\n")
			time.Sleep(30 * ms)
			s := r.read(t, 1)
			assert.WithinRange(t, s.First, before.Add(-clockStep), after.Add(clockStep))
			assert.Zero(t, r.resp.Unstamped())
		})

		t.Run(scheme+": events merged by a stall are in doubt", func(t *testing.T) {
			r := openRemote(t, scheme)
			r.client.watchdog.stop() // as in a stalled process
			_, firstCame := r.write(t, "data: a\n\n")
			time.Sleep(30 * ms)
			r.write(t, "data: b\n\n")
			s := r.read(t, 2)
			assert.LessOrEqual(t, s.First.Add(-s.FirstDoubt).Sub(firstCame), clockStep, "the bound reaches back to the truth")
			assert.False(t, s.First.Add(-s.FirstDoubt).Before(r.resp.exchange.Sent))
		})

		t.Run(scheme+": a gap that the reader's pause made is in doubt", func(t *testing.T) {
			r := openRemote(t, scheme)
			r.client.watchdog.stop()
			r.write(t, "data: a\n\n")
			events := 0
			s, err := r.resp.Stream(SSE, func(Event) (bool, error) {
				events++
				if events > 1 {
					return true, nil
				}
				for range 5 {
					time.Sleep(10 * ms)
					_, _ = io.WriteString(r.conn, "data: b\n\n")
				}
				return true, r.conn.Close()
			})
			require.NoError(t, err)
			assert.Equal(t, 6, s.Events)
			assert.GreaterOrEqual(t, s.LongestGap, 40*ms)
			assert.Equal(t, s.LongestGap, s.GapDoubt)
		})

		t.Run(scheme+": events sent together are one burst and in no doubt", func(t *testing.T) {
			r := openRemote(t, scheme)
			r.client.watchdog.stop()
			time.Sleep(30 * ms)
			before, after := r.write(t, strings.Repeat("data: a\n\n", 100))
			for at := before.Add(-3 * beat); at.Before(after); at = at.Add(beat) {
				r.client.watchdog.ran(at) // as in a process that keeps up
			}
			s := r.read(t, 100)
			assert.Equal(t, Stream{Events: 100, Bursts: 1, First: s.First, Last: s.First}, s)
		})
	}
}

// The poller reports data and the end that follows it as one readiness.
func TestAnEndThatComesWithTheDataIsNoticed(t *testing.T) {
	for name, tc := range map[string]struct {
		linger int
		want   record.Status
	}{"close": {-1, record.OK}, "reset": {0, record.CutStream}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := openRemote(t, "http")
			r.write(t, "data: a\n\n")
			require.NoError(t, r.conn.(*net.TCPConn).SetLinger(tc.linger))
			r.conn.Close()
			time.Sleep(30 * ms)
			s, err := r.resp.Stream(SSE, allOutput)
			assert.Equal(t, tc.want, Kind(err), "%v", err)
			assert.Equal(t, 1, s.Events)
		})
	}
}

// held keeps what is written to it, once it has been told to.
type held struct {
	net.Conn
	kept *bytes.Buffer
}

func (h *held) Write(p []byte) (int, error) {
	if h.kept != nil {
		return h.kept.Write(p)
	}
	return h.Conn.Write(p)
}

func TestTLSRecordsMayBeCutAnywhere(t *testing.T) {
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	const events = 20
	go func() {
		raw, err := listener.Accept()
		if err != nil {
			return
		}
		defer raw.Close()
		below := &held{Conn: raw}
		conn := tls.Server(below, donor.TLS)
		readRequest(conn)
		below.kept = new(bytes.Buffer)
		_, _ = io.WriteString(conn, chunkedHead)
		for range events {
			_, _ = io.WriteString(conn, chunk("data: a\n\n"))
		}
		_, _ = io.WriteString(conn, chunk(""))
		for size := 1; below.kept.Len() > 0; size += 3 { // from parts of a header to several records
			_, _ = raw.Write(below.kept.Next(size))
			time.Sleep(ms)
		}
	}()
	s, err := stream(t.Context(), prepare(t, newClient(t, Config{RootCAs: trusting(donor)}), "https://"+listener.Addr().String(), nil))
	require.NoError(t, err)
	assert.Equal(t, events, s.Events)
}

func TestASilentSocketTimesOut(t *testing.T) {
	r := openRemote(t, "http")
	r.resp.Linger(20 * ms)
	_, err := r.resp.Stream(SSE, allOutput)
	assert.Equal(t, record.Timeout, Kind(err))
}

func TestASocketClosedWhileIdleIsReplaced(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	go func() {
		for _, serve := range []func(net.Conn){func(net.Conn) {}, writes(plainHead)} {
			if conn, err := listener.Accept(); err == nil {
				serve(conn)
				conn.Close()
			}
		}
	}()
	e := prepare(t, newClient(t, Config{}), "http://"+listener.Addr().String(), nil)
	_, err = e.Connect(t.Context(), time.Minute)
	require.NoError(t, err)
	require.Eventually(t, e.link.socket.hungUp, time.Minute, ms)
	_, err = stream(t.Context(), e)
	require.NoError(t, err)
	assert.True(t, e.Retried)
}

func TestRunningOutIsTheClientsFault(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	e := prepare(t, newClient(t, Config{}), "http://"+listener.Addr().String(), nil)

	var limit syscall.Rlimit
	require.NoError(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	_, err = e.Send(t.Context(), time.Minute)
	require.NoError(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &limit))
	assert.Equal(t, record.ClientLimit, Kind(err))
	assert.ErrorIs(t, err, syscall.EMFILE)
	messagetest.Assert(t, err, "(no descriptor)")

	_, err = prepare(t, newClient(t, Config{Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", syscall.EADDRNOTAVAIL)}
	}}), "http://server", nil).Send(t.Context(), time.Minute)
	assert.Equal(t, record.ClientLimit, Kind(err))
	assert.ErrorIs(t, err, syscall.EADDRNOTAVAIL)
	messagetest.Assert(t, err, "(no port)")
}

// exchangeEvents reads n events that arrive one by one, each written when the one before is handled.
func exchangeEvents(tb testing.TB, r remote, n int) {
	event := []byte("data: " + strings.Repeat("x", 230) + "\n\n")
	next := func(Event) (bool, error) {
		n--
		if n < 0 {
			return true, r.conn.Close()
		}
		_, err := r.conn.Write(event)
		return true, err
	}
	_, _ = next(Event{})
	_, err := r.resp.Stream(SSE, next)
	require.NoError(tb, err)
}

// BenchmarkSocketEvent includes the server's write.
func BenchmarkSocketEvent(b *testing.B) {
	for scheme := range schemes {
		b.Run(scheme, func(b *testing.B) {
			r := openRemote(b, scheme)
			b.ReportAllocs()
			b.ResetTimer()
			exchangeEvents(b, r, b.N)
		})
	}
}
