package session_test

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/sim"
)

// BenchmarkScaleSoak of package accuracy measures a process that runs this test, since a benchmark cannot have virtual time.
func TestALongSoakInVirtualTime(t *testing.T) {
	length, err := time.ParseDuration(os.Getenv("SOAK_LENGTH"))
	if err != nil {
		t.Skip("make scale runs it")
	}
	// The batching engine makes each request's times differ, which decides how well the records compress.
	server := sim.Config{StepTime: 9_876_543, PrefillTime: 54_321, DecodeTime: 123_457, NoPrefixCache: true, Log: io.Discard}
	inBubble(t, server, func(r *rig) {
		r.out = os.Getenv("SOAK_OUT")
		j := r.play([]settings.Phase{phase("soak", 50, length, soak)}, "INPUT_TOKENS=uniform:8:64", "OUTPUT_TOKENS=uniform:2:4")
		require.Equal(r, result.Passed, j.Outcome, found(j.Problems))
		require.InEpsilon(r, 50*length.Seconds(), j.Run.Loads[0].Summary.Requests, 0.01)
	})
}
