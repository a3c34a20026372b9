package suites

import (
	"testing"

	"github.com/slobench/slobench/harness"
)

// Regression repeats the loads of [Serving] and compares them with a baseline.
// It fails if they got worse, if the gate cannot decide, or if the candidate misses an SLO or a rate that was set.
func Regression(t *testing.T) {
	run := harness.Open(t, harness.Regression)
	run.Compare(t, servingLoads(run.Settings())...)
}
