package suites

import (
	"testing"

	"github.com/slobench/slobench/harness"
)

// Smoke sends waves of simultaneous requests, at each concurrency in turn.
// It fails if any of them misses the SLO.
func Smoke(t *testing.T) {
	run := harness.Open(t, "smoke")
	var loads []harness.Load
	for _, concurrency := range run.Settings().Concurrency {
		loads = append(loads, harness.Load{Concurrency: concurrency, Waves: true})
	}
	run.Table(t, loads...)
}
