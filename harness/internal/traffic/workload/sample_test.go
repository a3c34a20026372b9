package workload_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

func meansOf(r *workload.Replay, arrivals int) workload.Sample {
	return r.Sample(r.Stretches(), workload.Sampling{Arrivals: arrivals})
}

func sampleOf(r *workload.Replay, arrivals int) workload.Sample {
	return r.Sample(r.Stretches(), workload.Sampling{Arrivals: arrivals, Speed: 1, Allowed: 0.05, FirstToken: time.Second})
}

func promptsOf(s workload.Sample) []int {
	return lo.Times(s.Len(), func(i int) int { return s.Script(0, i).Turns[0].InputTokens })
}

func TestASampleHasEveryClass(t *testing.T) {
	sample := meansOf(logOf(t, ",class", 100, func(second int) string { return "9,9," + []string{"a", "b"}[second/50] }), 10)
	assert.Equal(t, []string{"a", "b"}, []string{sample.Script(0, 0).Turns[0].Class, sample.Script(0, 9).Turns[0].Class})
}

func TestASampleIsTypicalOfTheWhole(t *testing.T) {
	r := logOf(t, "", 101, func(second int) string { return fmt.Sprintf("%d,10", 100+second) })
	sample := meansOf(r, 11)
	assert.InDeltaSlice(t, []float64{1, 1}, []float64{sample.Easy, sample.Hard}, 1e-9)
	assert.Equal(t, []int{11, 11, 145}, []int{sample.Len(), sample.Rows, promptsOf(sample)[0]})
	assert.Equal(t, 11*time.Second, sample.Period())
	assert.Equal(t, r.Traits(), sample.Traits())
	assert.Equal(t, 101, meansOf(r, 200).Len())

	sessions := meansOf(logOf(t, ",session_id", 90, func(second int) string { return fmt.Sprintf("100,10,%d", second/3) }), 5)
	assert.Equal(t, 15, sessions.Rows)
	assert.InDelta(t, 1, sessions.Rate(), 1e-9)
}

func TestASampleHasAPartOfEachStretchThatIsHardestInSomeWay(t *testing.T) {
	r := logOf(t, "", 3000, func(second int) string { return []string{"100,10", "500,10", "100,10", "100,60", "100,10"}[second/600] })
	stretches := r.Stretches()
	assert.Equal(t, 60.0, stretches[0].Output)
	sample := sampleOf(r, 100)
	assert.ElementsMatch(t, []int{100, 500}, lo.Uniq(promptsOf(sample)))
	assert.Less(t, sample.Hard/sample.Easy, 1.5)
	assert.GreaterOrEqual(t, sample.Hard, 1.0)
}

func TestASampleWithoutTheRareLongPromptsMustBePlayedFaster(t *testing.T) {
	r := logOf(t, "", 280, func(second int) string { return lo.Ternary(second%140 == 70, "50000,10", "100,10") })
	short, long := sampleOf(r, 4), sampleOf(r, 140)
	assert.Greater(t, short.Hard/short.Easy, 5.0)
	assert.Contains(t, promptsOf(long), 50000)
	assert.InDeltaSlice(t, []float64{1, 1}, []float64{long.Easy, long.Hard}, 0.02)
}

func TestOnlyBlocksThatTheTraceHadJustUsedKeepTheirText(t *testing.T) {
	var text strings.Builder
	for i := range 1200 {
		fmt.Fprintf(&text, `{"timestamp":%d,"input_length":1024,"output_length":2,"hash_ids":[%d,%d]}`+"\n", 1000*i, i%5, 100+i)
	}
	r, err := replayOf(t, text.String(), "")
	require.NoError(t, err)
	sample := r.Sample([]workload.Peak{{From: 10 * time.Minute, To: 15 * time.Minute, Rate: 1, Input: 1024}}, workload.Sampling{Arrivals: 20})
	one, other := sample.Script(1, 0).Turns[0].Messages[0].Segments, sample.Script(2, 0).Turns[0].Messages[0].Segments
	assert.Equal(t, one[0], other[0])
	assert.NotEqual(t, one[1], other[1])
	primers := sample.Primers(1, 0)
	require.Len(t, primers, 5)
	assert.Equal(t, one[:1], primers[0].Messages[0].Segments)
}
