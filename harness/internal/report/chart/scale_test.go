package chart

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func TestScalesHoldTheirValues(t *testing.T) {
	t.Parallel()
	rapid.Check(t, func(t *rapid.T) {
		var values []float64
		for _, power := range rapid.SliceOfN(rapid.Float64Range(-4, 7), 1, 12).Draw(t, "powers") {
			values = append(values, math.Pow(10, power))
		}
		for _, s := range []scale{fitting(values), ladder(values)} {
			for _, v := range values {
				require.True(t, s.at(v) > 0 && s.at(v) < 100, "%v is at %v on %+v", v, s.at(v), s)
			}
			ticks := s.ticks(s.at)
			require.NotEmpty(t, ticks)
			for i := 1; i < len(ticks); i++ {
				require.Greater(t, float64(ticks[i].At-ticks[i-1].At), 8.0)
			}
		}
	})
}
