package schedule_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/traffic/schedule"
)

func first(n int, a schedule.Arrival, rate float64, seed uint64) []float64 {
	var times []float64
	for at := range a.Times(rate, seed) {
		times = append(times, at)
		if len(times) == n {
			break
		}
	}
	return times
}

func TestGapsHaveTheAskedRateAndBurstiness(t *testing.T) {
	for text, wantVariation := range map[string]float64{"even": 0, "poisson": 1, "gamma:0.25": 2, "gamma:4": 0.5} {
		t.Run(text, func(t *testing.T) {
			var a schedule.Arrival
			require.NoError(t, a.UnmarshalText([]byte(text)))
			assert.Equal(t, text, a.String())

			times := first(100_001, a, 2.4, 1)
			assert.Zero(t, times[0])
			gaps := make([]float64, len(times)-1)
			for i := range gaps {
				gaps[i] = times[i+1] - times[i]
			}
			mean, sd := stat.MeanStdDev(gaps, nil)
			assert.InEpsilon(t, 1/2.4, mean, 0.02)
			assert.InDelta(t, wantVariation, sd/mean, 0.04)
		})
	}
}

func TestTheSeedFixesTheSchedule(t *testing.T) {
	assert.Equal(t, first(50, schedule.Poisson, 3, 7), first(50, schedule.Poisson, 3, 7))
	assert.NotEqual(t, first(50, schedule.Poisson, 3, 7), first(50, schedule.Poisson, 3, 8))
}

func TestBadArrivals(t *testing.T) {
	for _, text := range []string{"", "uniform", "gamma", "gamma:0", "gamma:-1", "gamma:NaN"} {
		assert.Error(t, new(schedule.Arrival).UnmarshalText([]byte(text)), text)
	}
}
