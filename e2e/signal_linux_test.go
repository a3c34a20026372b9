package e2e_test

import (
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/sim"
	"github.com/slobench/slobench/internal/livetest"
)

// terminate sends SIGTERM to a started job, and returns how long it then took to end as interrupted.
func terminate(j *job) time.Duration {
	j.t.Helper()
	sent := time.Now()
	require.NoError(j.t, j.Process.Signal(syscall.SIGTERM))
	j.exits(3)
	return time.Since(sent)
}

// These hold the program to a time, and so run with the live tests, which have the machine to themselves.
func TestLiveASignalEndsARunWithinTwoSeconds(t *testing.T) {
	shell := livetest.Program(t, "sh")

	t.Run("far behind its schedule", func(t *testing.T) {
		server := simulator(t, sim.Config{TTFT: 50 * time.Millisecond, TPOT: 50 * time.Millisecond})
		variables := with(tiny, "SLOBENCH_URL="+server.URL, "SLOBENCH_RATES=20000", "SLOBENCH_REQUESTS=400000")
		j := prepare(t, variables, shell, "-c", `ulimit -n 512 && exec "$0" run Sweep`, binary(t))
		j.awaitRecords("sweep", `"warmup":false`, 10_000)
		assert.Less(t, terminate(j), 2*time.Second)
	})

	t.Run("while it reads a dataset", func(t *testing.T) {
		j := slobench(t, with(tiny, "SLOBENCH_DATASET=/dev/stdin"), "run", "Sweep")
		pipe, err := j.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, j.Start())
		entries := strings.Repeat(`{"prompt":"`+strings.Repeat("word ", 200)+"\"}\n", 1000)
		_, err = io.WriteString(pipe, entries) // more than the pipe holds, so the program is reading by now
		require.NoError(t, err)
		go func() {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(pipe, entries)
			}
		}()
		assert.Less(t, terminate(j), 2*time.Second)
	})
}
