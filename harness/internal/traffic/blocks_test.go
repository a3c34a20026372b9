package traffic_test

import (
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/schedule"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

func randomJob(t *testing.T, shape traffic.Shape, classes ...workload.Class) traffic.Job {
	t.Helper()
	if classes == nil {
		classes = []workload.Class{{Input: workload.Fixed(8), Output: workload.Fixed(8)}}
	}
	mix, err := workload.NewMix(t.Context(), classes, shape.Seed)
	require.NoError(t, err)
	shape.Arrival = &schedule.Poisson
	return traffic.Job{Shape: shape, Source: mix}
}

func dueTimes(j traffic.Job) (times []float64) {
	for _, at := range j.Times() {
		times = append(times, at)
	}
	return times
}

func TestALoadSendsTheRateThatItClaims(t *testing.T) {
	for _, shape := range []traffic.Shape{{Requests: 2}, {Requests: 170}, {Duration: 40 * time.Second}, {Requests: 1 << 17}} {
		shape.Rate, shape.Seed = 21, 1
		times := dueTimes(randomJob(t, shape).Scheduled())
		assert.Len(t, times, max(shape.Requests, int(21*shape.Duration.Seconds())))
		assert.True(t, slices.IsSorted(times))
		assert.InDelta(t, 21, float64(len(times)-1)/times[len(times)-1], 1e-6)
	}
}

func TestEachBlockOfAGrowingLoadHasItsRate(t *testing.T) {
	j := randomJob(t, traffic.Shape{Rate: 2, Requests: 64, Budget: 5 * time.Minute, Seed: 1}).Paced(time.Second)
	looks, times := j.Looks(), dueTimes(j.Scheduled())
	assert.Equal(t, []int{6, 70, 134, 262, 518, 670}, looks)
	assert.Len(t, times, 676)
	for _, end := range looks[1:] {
		assert.InDelta(t, 2, float64(end-7)/(times[end-1]-times[6]), 1e-9)
	}
}

func TestTypicalPeaksVaryLessThanAPlainDraws(t *testing.T) {
	crowded := func(j traffic.Job) (share float64) {
		times := dueTimes(j)
		for i := 15; i < len(times); i++ {
			share += lo.Ternary(times[i]-times[i-15] < 10, 1.0, 0)
		}
		return share / float64(len(times)-15)
	}
	var plain, typical []float64
	for seed := range uint64(30) {
		j := randomJob(t, traffic.Shape{Rate: 1, Requests: 256, Seed: seed})
		plain, typical = append(plain, crowded(j)), append(typical, crowded(j.Scheduled()))
	}
	const endless = 0.0835 // that a Poisson count with a mean of 10 is at least 15
	assert.InDelta(t, endless, stat.Mean(typical, nil), 0.015)
	assert.Less(t, stat.StdDev(typical, nil), stat.StdDev(plain, nil)/2)
}

// The mean of a plain draw would be off by 41 tokens in the root mean square, and so by over 40 in a third of these.
func TestTypicalLengthsAndClassesAreThoseOfTheLongRun(t *testing.T) {
	var varied workload.Length
	require.NoError(t, varied.UnmarshalText([]byte("uniform:1:1999")))
	for seed := range uint64(5) {
		j := randomJob(t, traffic.Shape{Rate: 1, Requests: 200, Seed: seed},
			workload.Class{Name: "most", Weight: 9, Input: varied, Output: varied},
			workload.Class{Name: "few", Weight: 1, Input: varied, Output: varied}).Scheduled()
		sent := lo.Times(200, func(i int) workload.Request { return j.Script(1, i).Turns[0] })
		assert.InDelta(t, 20, lo.CountBy(sent, func(r workload.Request) bool { return r.Class == "few" }), 3)
		assert.InDelta(t, 1000, lo.MeanBy(sent, func(r workload.Request) int { return r.InputTokens }), 40)
		assert.InDelta(t, 1000, lo.MeanBy(sent, func(r workload.Request) int { return r.OutputTokens }), 40)
		assert.Len(t, lo.UniqBy(sent, func(r workload.Request) uint64 { return r.Messages[0].Segments[0].Seed }), 200)
	}
}
