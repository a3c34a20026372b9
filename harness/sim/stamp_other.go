//go:build !linux

package sim

import (
	"net"
	"syscall"
	"time"
)

// stampArrivals does nothing: only Linux gives receive times for TCP.
func stampArrivals(_, _ string, _ syscall.RawConn) error { return nil }

func readStamped(c net.Conn, p []byte) (int, time.Time, error) {
	n, err := c.Read(p)
	return n, time.Now(), err
}

func eagerWriter(net.Conn) func([]byte) (int, error) { return nil }
