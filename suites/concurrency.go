package suites

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness"
)

// Concurrency keeps a fixed number of requests in flight, at each concurrency in turn.
// It fails if the lowest one misses the SLO.
func Concurrency(t *testing.T) {
	run := harness.Open(t, "concurrency")

	var table []harness.Load
	for i, n := range run.Settings().Concurrency {
		table = append(table, harness.Load{Name: fmt.Sprintf("concurrency=%d", n), Concurrency: n, Optional: i > 0})
	}

	run.Each(t, table, func(t *testing.T) {
		for _, load := range table {
			t.Run(load.Name, func(t *testing.T) {
				got := run.Load(t, load)
				if load.Optional || assert.True(got.T, got.Holds(), got.String()) {
					got.T.Log(got)
				}
			})
		}
	})
}
