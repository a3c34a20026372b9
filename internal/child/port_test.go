package child

import (
	"net"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPortsLieBelowThoseThatTheSystemHandsOut(t *testing.T) {
	t.Parallel()
	draw := func(find func() (string, error)) (ports []int) {
		for range 20 {
			text, err := find()
			require.NoError(t, err)
			port, err := strconv.Atoi(text)
			require.NoError(t, err)
			ports = append(ports, port)
		}
		return ports
	}
	ours, ephemeral := draw(FreePort), draw(func() (string, error) { return tryPort(0) })
	if slices.Min(ephemeral) >= 32768 { // as it is unless someone has widened the range
		assert.Less(t, slices.Max(ours), portCeiling)
	}
	assert.Greater(t, len(slices.Compact(ours)), 1, "two runs must not choose alike")

	lowered := draw(func() (string, error) { return freePortBelow(9000) })
	assert.Less(t, slices.Max(lowered), 9000)
	none := draw(func() (string, error) { return freePortBelow(lowestPort) })
	assert.GreaterOrEqual(t, slices.Min(none), lowestPort, "every port is ephemeral, so any will do")
}

func TestAPortInUseIsNotChosen(t *testing.T) {
	t.Parallel()
	// Whether this test holds the only port below the limit or something else does, it is taken.
	if listener, err := net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(lowestPort)); err == nil {
		defer listener.Close()
	}
	port, err := freePortBelow(lowestPort + 1)
	require.NoError(t, err)
	assert.NotEqual(t, strconv.Itoa(lowestPort), port)
}
