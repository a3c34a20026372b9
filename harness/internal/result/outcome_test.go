package result_test

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

func TestWorse(t *testing.T) {
	rising := []result.Outcome{"", result.Running, result.Passed, result.Undecided, result.Failed, result.Interrupted}
	for i, better := range rising {
		for _, worse := range rising[i:] {
			assert.Equal(t, worse, result.Worse(better, worse))
			assert.Equal(t, worse, result.Worse(worse, better))
		}
	}
}

func TestAKindFromALaterReleaseIsNoPass(t *testing.T) {
	assert.Equal(t, result.Undecided, result.OutcomeOf([]result.Finding{{Kind: result.NearPass}, {Kind: "not yet known"}}))
}

func TestZeroHasNoSign(t *testing.T) {
	assert.Equal(t, "0%", result.Comparison{Unit: benchfile.PassRatio}.Value(math.Copysign(0, -1)))
}
