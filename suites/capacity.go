package suites

import (
	"testing"

	"github.com/slobench/slobench/harness"
)

// Capacity searches for the highest rate that each config sustains within the SLO.
// It fails if that is below the required rate.
func Capacity(t *testing.T) {
	harness.Open(t, harness.Capacity).Search(t)
}
