package gate

import (
	"math/bits"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestDifferenceAgainstListing(t *testing.T) {
	t.Parallel()
	values := rapid.SliceOfN(rapid.OneOf(rapid.Float64Range(-9, 9), rapid.Just(1.0)), 1, 8)
	rapid.Check(t, func(t *rapid.T) {
		p := newRanks(values.Draw(t, "base"), values.Draw(t, "next"), 1)
		var listed []float64
		for _, b := range p.base {
			for _, n := range p.next {
				listed = append(listed, n-b)
			}
		}
		slices.Sort(listed)
		for k, want := range listed {
			assert.Equal(t, want, p.difference(k))
		}
	})
}

// The p-value is twice the share of all ways to deal the values that rank NEW as badly.
func TestPValueWithTiesAgainstPermutations(t *testing.T) {
	t.Parallel()
	values := rapid.SliceOfN(rapid.SampledFrom([]float64{0, 0, 0, 1, 2, 3}), 2, 6)
	rapid.Check(t, func(t *rapid.T) {
		p := newRanks(values.Draw(t, "base"), values.Draw(t, "next"), 1)
		got, worse := p.test()
		if !worse {
			return
		}
		all := slices.Concat(p.next, p.base)
		rankSum := func(dealt uint) (sum float64) {
			for i, v := range all {
				for _, other := range all {
					if dealt>>i&1 == 1 && v > other {
						sum++
					} else if dealt>>i&1 == 1 && v == other {
						sum += 0.5
					}
				}
			}
			return sum
		}
		observed, asBad, ways := rankSum(1<<len(p.next)-1), 0.0, 0.0
		for dealt := range uint(1) << len(all) {
			if bits.OnesCount(dealt) == len(p.next) {
				ways++
				if rankSum(dealt) >= observed {
					asBad++
				}
			}
		}
		assert.InDelta(t, min(1, 2*asBad/ways), got, 1e-9)
	})
}

func TestHolm(t *testing.T) {
	t.Parallel()
	assert.InDeltaSlice(t, []float64{.09, .04, .09, .6}, holm([]float64{.04, .01, .03, .6}), 1e-12)
}
