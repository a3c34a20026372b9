package suites

import (
	"testing"

	"github.com/slobench/slobench/harness"
)

// Scenario sends one unbroken load in the phases of SLOBENCH_SCENARIO, such as a spike, a restart or a soak.
// It fails if a phase misses its SLO or goes over a limit of its own.
func Scenario(t *testing.T) {
	harness.Open(t, harness.Scenario).Scenario(t)
}
