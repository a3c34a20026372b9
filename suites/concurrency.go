package suites

import (
	"testing"

	"github.com/slobench/slobench/harness"
)

// Concurrency keeps a fixed number of requests in flight, at each concurrency in turn.
// It fails if the lowest one misses the SLO.
func Concurrency(t *testing.T) {
	run := harness.Open(t, "concurrency")
	var loads []harness.Load
	for i, concurrency := range run.Settings().Concurrency {
		loads = append(loads, harness.Load{Concurrency: concurrency, Optional: i > 0})
	}
	run.Table(t, loads...)
}
