package suites

import (
	"testing"

	"github.com/slobench/slobench/harness"
)

// Regression repeats the loads of [Serving] and compares them with a baseline. Unless the settings name the loads, it adds one that
// saturates the baseline.
// It fails if they got worse, if the gate cannot decide, or if the candidate misses an SLO or a rate that was set.
func Regression(t *testing.T) {
	run := harness.Open(t, harness.Regression)
	settings := run.Settings()
	loads := servingLoads(settings)
	if !settings.RatesGiven && !settings.ConcurrencyGiven {
		loads = append(loads, harness.Load{Saturate: true})
	}
	run.Compare(t, loads...)
}
