package chart

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

func TestNoBinStraddlesTwoPhases(t *testing.T) {
	var phases []*result.Load
	from := record.Millis(0)
	for _, to := range []record.Millis{8000, 12000, 12001, 27000} { // the third is too short to see
		l := &result.Load{Spec: result.Spec{Phase: &result.Phase{From: from, To: to}}}
		l.Rate = 1
		phases, from = append(phases, l), to
	}
	h := newHistory(phases)
	require.Equal(t, []float64{0, 4, 8, 12, 17, 22, 27}, h.edges)
	require.Equal(t, []int{1, 2, 5}, []int{h.at(7999), h.at(8000), h.at(90_000)})
}
