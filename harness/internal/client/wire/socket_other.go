//go:build !linux

package wire

import (
	"io"
	"net"
)

// socket is never made here: only Linux stamps TCP data as it is received.
type socket struct{ kernelSocket }

type kernelSocket interface {
	read(p []byte) (int, error)
	pump(l *link, take func([]byte) error) error
	hungUp() bool
}

func startStamping() io.Closer { return nil }

func newSocket(*net.TCPConn, *arrivals) *socket { return nil }

func newPulse() pulse { return newTickerPulse() }
