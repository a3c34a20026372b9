package sim

import (
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestArrivalPrecedesALateRead(t *testing.T) {
	t.Parallel()
	lc := net.ListenConfig{Control: stampArrivals}
	lc.SetMultipathTCP(false)
	ln, err := lc.Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer ln.Close()
	client, err := net.Dial("tcp", ln.Addr().String())
	require.NoError(t, err)
	defer client.Close()
	server, err := ln.Accept()
	require.NoError(t, err)
	defer server.Close()

	// The kernel takes a moment to switch stamping on.
	require.Eventually(t, func() bool {
		before := time.Now()
		_, writeErr := client.Write([]byte("x"))
		time.Sleep(5 * time.Millisecond)
		reading := time.Now()
		_, arrived, readErr := readStamped(server, make([]byte, 1))
		return writeErr == nil && readErr == nil && arrived.After(before) && arrived.Before(reading)
	}, time.Minute, time.Millisecond)
}
