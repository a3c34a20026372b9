//go:build !linux

package wire

import (
	"math"
	"net"
	"time"
)

// Readers and sockets are never made here: only Linux stamps TCP data as it is received.
type (
	readers struct{ kernelReaders }
	socket  struct{ kernelSocket }
)

type kernelReaders interface {
	readAll()
	stop()
}

type kernelSocket interface {
	read(p []byte) (int, error)
	pump(take func([]byte) error) error
	expire(t time.Time)
	hungUp() bool
	close()
}

// DescriptorLimit returns how many files and connections the process may have open, which is not known here.
func DescriptorLimit() int { return math.MaxInt32 }

func startReaders() *readers { return nil }

func newSocket(*net.TCPConn, *link) *socket { return nil }

func newPulse() pulse { return newTickerPulse() }
