package sim_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

// openStream returns a reply on a real socket, with its body unread.
func openStream(t *testing.T, server *sim.Server, tokens int) (net.Conn, io.Reader) {
	conn, err := server.Dial(t.Context(), "", "")
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	fmt.Fprint(conn, rawRequest(ask("a", 1, tokens)))
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // the connection is closed
	require.NoError(t, err)
	return conn, resp.Body
}

func TestAClientThatDoesNotReadHoldsUpNoOtherAndLosesNothing(t *testing.T) {
	// Each event repeats the model's name, so the reply is far more than a socket holds.
	server, err := sim.Start(sim.Config{TPOT: time.Nanosecond, Model: strings.Repeat("m", 10_000)})
	require.NoError(t, err)
	defer server.Close()
	count := func(body io.Reader) int {
		text, err := io.ReadAll(body)
		require.NoError(t, err)
		return strings.Count(string(text), `"text":" word"`)
	}
	_, stuck := openStream(t, server, 2000)
	for range 50 { // enough to meet the same pacer
		_, other := openStream(t, server, 3)
		require.Equal(t, 3, count(other))
	}
	assert.Equal(t, 2000, count(stuck))
}

func TestAClientThatLeavesBetweenTokensIsLetGo(t *testing.T) {
	server, err := sim.Start(sim.Config{TPOT: time.Minute})
	require.NoError(t, err)
	defer server.Close()
	conn, body := openStream(t, server, 100)
	_, err = body.Read(make([]byte, 1))
	require.NoError(t, err)
	conn.Close()
	require.Eventually(t, func() bool { return len(server.Log()) == 1 }, 30*time.Second, ms)
	assert.Equal(t, sim.Disconnected, server.Log()[0].Outcome)
	assert.Equal(t, 1, server.Log()[0].OutputTokens)
}
