package suites

import (
	"testing"

	"github.com/slobench/slobench/harness"
)

// Replay plays SLOBENCH_TRACE on its own clock. It fails if the trace misses the SLO.
func Replay(t *testing.T) {
	run := harness.Open(t, harness.Replay)
	run.Table(t, harness.Load{Speed: run.Settings().TraceSpeed})
}
