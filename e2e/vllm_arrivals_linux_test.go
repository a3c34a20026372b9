package e2e_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"
)

// grownLoad is what run.json holds about a load whose length nobody chose.
type grownLoad struct {
	LeadIn  int `json:"lead_in"`
	Counted struct{ From, To int }
	Summary struct {
		Requests           int
		Verdict, Sustained string
		Tiers              []struct{ Unproven *storedProblem }
	}
	Metrics struct{ Requests int } `json:"server_metrics"`
}

// The rate is far below what the server can take, and the load has its whole default budget, so a busy machine only makes it longer.
func holdsRandomArrivalsForAsLongAsItTakes(t *testing.T, server []string) {
	variables := with(with(loose, server...), "SLOBENCH_RATES=10", "SLOBENCH_INPUT_TOKENS=64", "SLOBENCH_OUTPUT_TOKENS=16")
	j := slobench(t, variables, "run", "Sweep").exits(0)
	loads := parseJSON[struct{ Loads []grownLoad }](t, j.file("sweep", "run.json")).Loads
	require.Len(t, loads, 1)
	load, requests := loads[0], j.requests("sweep")
	t.Logf("arrivals %d to %d of %d count", load.Counted.From, load.Counted.To, len(requests))

	assert.Equal(t, []string{"feasible", "yes"}, []string{load.Summary.Verdict, load.Summary.Sustained})
	assert.Nil(t, load.Summary.Tiers[0].Unproven)
	assert.Positive(t, load.LeadIn)
	assert.GreaterOrEqual(t, load.Counted.From, load.LeadIn)
	assert.Equal(t, load.Counted.To-load.Counted.From, load.Summary.Requests)
	assert.Len(t, requests, load.Metrics.Requests, "the server also got those that do not count")

	slices.SortFunc(requests, func(a, b storedRequest) int { return a.Index - b.Index })
	var gaps []float64
	for i := load.Counted.From + 1; i < load.Counted.To; i++ {
		gaps = append(gaps, requests[i].Due-requests[i-1].Due)
	}
	mean, deviation := stat.MeanStdDev(gaps, nil)
	assert.InDelta(t, 100, mean, 0.001, "the mean gap, in ms")
	assert.InEpsilon(t, mean, deviation, 0.3, "exponential gaps vary by as much as their mean")
}
