package suites

import (
	"testing"

	"github.com/slobench/slobench/harness"
)

// Sweep offers each request rate in turn to each config, and ranks the configs.
// It fails if the required rate, or one below it, does not hold the SLO or is not sustained.
func Sweep(t *testing.T) {
	run := harness.Open(t, harness.Sweep)
	settings := run.Settings()
	var loads []harness.Load
	for _, rate := range settings.Rates {
		loads = append(loads, harness.Load{Rate: rate, Optional: rate > settings.MinRate})
	}
	run.Table(t, loads...)
}
