// The race detector makes net/http allocate, by emptying pools at random.

//go:build !race

package sim_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
)

// Tokens must cost no allocation, or collection would disturb the timetable.
func TestTokensDoNotAllocate(t *testing.T) {
	for name, cfg := range map[string]sim.Config{
		"fixed":    {TPOT: time.Microsecond},
		"batching": {StepTime: time.Microsecond, DecodeTime: 1},
	} {
		server, err := sim.StartInMemory(cfg)
		require.NoError(t, err)
		const tokens = 10000
		request := strings.Replace(rawRequest(ask("a", 1, tokens)), "Host:", "Connection: close\r\nHost:", 1)
		allocs := testing.AllocsPerRun(1, func() {
			conn, err := server.Dial(t.Context(), "", "")
			require.NoError(t, err)
			fmt.Fprint(conn, request)
			_, err = io.Copy(io.Discard, conn)
			require.NoError(t, err)
		})
		require.NoError(t, server.Close())
		require.Equal(t, tokens, server.Log()[0].OutputTokens)
		require.Less(t, allocs, tokens/10.0, name)
	}
}
