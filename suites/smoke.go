package suites

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness"
)

// Smoke sends waves of simultaneous requests, at each concurrency in turn.
// It fails if any of them misses the SLO.
func Smoke(t *testing.T) {
	run := harness.Open(t, "smoke")

	var table []harness.Load
	for _, n := range run.Settings().Concurrency {
		table = append(table, harness.Load{Name: fmt.Sprintf("concurrency=%d", n), Concurrency: n, Waves: true})
	}

	run.Each(t, table, func(t *testing.T) {
		for _, load := range table {
			t.Run(load.Name, func(t *testing.T) {
				got := run.Load(t, load)
				if assert.True(got.T, got.Holds(), got.String()) {
					got.T.Log(got)
				}
			})
		}
	})
}
