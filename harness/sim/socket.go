package sim

import (
	"net"
	"sync"
	"time"
)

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
