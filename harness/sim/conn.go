package sim

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"
)

// listener hands out a [conn] for each connection.
type listener struct {
	net.Listener
	tls *tls.Config
}

func (l listener) Accept() (net.Conn, error) {
	raw, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	s := &socket{Conn: raw, writeNow: eagerWriter(raw)}
	if l.tls != nil {
		return &conn{Conn: tls.Server(s, l.tls), socket: s}, nil
	}
	return &conn{Conn: s, socket: s}, nil
}

// A conn lies above TLS, so that a handshake is not taken for the start of a request.
type conn struct {
	net.Conn
	socket *socket

	mu          sync.Mutex
	first, last time.Time // arrivals of the current request's bytes
}

type connKey struct{}

func connOf(r *http.Request) *conn { return r.Context().Value(connKey{}).(*conn) }

func (c *conn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 {
		c.mu.Lock()
		c.last = c.socket.newest
		if c.first.IsZero() {
			c.first = c.last
		}
		c.mu.Unlock()
	}
	return n, err
}

// endRequest returns when the first and the last bytes of the request arrived.
// Whatever is read afterwards belongs to the next one.
func (c *conn) endRequest() (first, last time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	first, c.first = c.first, time.Time{}
	if first.IsZero() { // pipelined: it came with the previous request
		first = c.last
	}
	return first, c.last
}

// Close skips TLS's close_notify, which could block on a client that does not read.
func (c *conn) Close() error { return c.socket.Close() }

func (c *conn) reset() {
	if tcp, ok := c.socket.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0) // fails only if the connection is gone already
	}
	c.Close()
}

// A pipeListener is a listener without a network.
type pipeListener struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (l *pipeListener) dial(ctx context.Context) (net.Conn, error) {
	client, server := net.Pipe()
	var err error
	select {
	case l.conns <- server:
		return client, nil
	case <-l.closed:
		err = os.NewSyscallError("connect", syscall.ECONNREFUSED)
	case <-ctx.Done():
		err = ctx.Err()
	}
	return nil, &net.OpError{Op: "dial", Net: l.Addr().Network(), Addr: l.Addr(), Err: err}
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	close(l.closed) // an http.Server closes its listener only once
	return nil
}

// Addr never resolves, so a client that forgets Dial reaches nobody else.
func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Net: "pipe", Name: "sim.invalid"} }

// A socket lies below TLS and notes when the bytes of its latest read arrived.
type socket struct {
	net.Conn
	newest time.Time
	// writeNow writes what fits without waiting. It is nil where that cannot be done.
	writeNow func([]byte) (int, error)

	mu          sync.Mutex // over writes, which TLS also makes while it reads
	nonblocking bool
	backlog     []byte // what did not fit while writes could not wait
}

func (s *socket) Read(p []byte) (n int, err error) {
	n, s.newest, err = readStamped(s.Conn, p)
	return n, err
}

func (s *socket) Write(p []byte) (n int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.nonblocking {
		return s.Conn.Write(p)
	}
	if len(s.backlog) == 0 {
		n, err = s.writeNow(p)
		if err != nil {
			return n, err
		}
	}
	s.backlog = append(s.backlog, p[n:]...)
	return len(p), nil
}

// startNonblocking keeps writes from waiting, until [socket.flush].
func (s *socket) startNonblocking() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nonblocking = true
}

func (s *socket) backedUp() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.backlog) > 0
}

// flush writes the backlog, for however long that takes.
func (s *socket) flush() (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.backlog) > 0 {
		_, err = s.Conn.Write(s.backlog)
	}
	s.nonblocking, s.backlog = false, nil
	return err
}
