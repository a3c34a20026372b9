//go:build !linux

package wire

import (
	"math"
	"net"
	"time"
)

// Readers and sockets are never made here: only Linux stamps TCP data as it is received.
type (
	readers struct{ readAll, stop func() }
	socket  struct {
		read   func(p []byte) (int, error)
		pump   func(take func([]byte) error) error
		expire func(t time.Time)
		hungUp func() bool
		close  func()
	}
)

// DescriptorLimit returns how many files and connections the process may have open, which is not known here.
func DescriptorLimit() int { return math.MaxInt32 }

func startReaders() *readers { return nil }

func newSocket(*net.TCPConn, *link) *socket { return nil }

func newPulse() pulse { return newTickerPulse() }
