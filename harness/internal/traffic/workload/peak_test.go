package workload_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// logOf returns the replay of a table with a row for each second, which holds the cells after its time.
func logOf(t *testing.T, header string, seconds int, cells func(second int) string) *workload.Replay {
	t.Helper()
	var text strings.Builder
	text.WriteString("timestamp_s,input_length,output_length" + header + "\n")
	for second := range seconds {
		fmt.Fprintf(&text, "%d,%s\n", second, cells(second))
	}
	r, err := replayOf(t, text.String(), "time=timestamp_s")
	require.NoError(t, err)
	return r
}

func TestARateCountsRequestsOverThePeriod(t *testing.T) {
	for name, c := range map[string]struct {
		rows   string
		period time.Duration
		rate   float64
	}{
		"rows":          {"0,a,9,9\n1,b,9,9\n4,c,9,9\n", 6 * time.Second, 0.5},
		"sessions":      {"0,a,9,9\n1,a,9,9\n2,b,9,9\n3,b,9,9\n", 4 * time.Second, 1},
		"long sessions": {"0,a,9,9\n1,b,9,9\n10,a,9,9\n11,b,9,9\n", 20 * time.Second, 0.2},
		"at once":       {"5,a,9,9\n5,b,9,9\n", 0, 0},
	} {
		r, err := replayOf(t, "t_s,id,in,out\n"+c.rows, "time=t_s,session=id,input=in,output=out")
		require.NoError(t, err)
		assert.Equal(t, c.period, r.Period(), name)
		assert.InDelta(t, c.rate, r.Rate(), 1e-9, name)
		stretch, peak := r.Busiest()
		assert.Same(t, r, stretch, name)
		assert.InDelta(t, c.rate, peak.Rate, 1e-9, name)
	}
}

func TestThePeakIsByTokensAndLongPromptsDoNotHideReplies(t *testing.T) {
	r := logOf(t, "", 3600, func(second int) string {
		switch second / 300 {
		case 2:
			return "6000,10"
		case 7:
			return "4000,30"
		}
		return "4000,10"
	})
	stretch, peak := r.Busiest()
	assert.Equal(t, workload.Peak{From: 35 * time.Minute, To: 40 * time.Minute, Requests: 300, Rate: 1, Input: 4000, Output: 30}, peak)
	assert.Equal(t, 5*time.Minute, stretch.Period())
	assert.Equal(t, 30, stretch.Script(0, 0).Turns[0].OutputTokens)
}

func TestThePeakOfADayIsFoundWithinTheWindowForAnyServer(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	midnight := time.Date(2024, 5, 10, 0, 0, 0, 0, time.FixedZone("", 2*3600))
	var text strings.Builder
	text.WriteString("TIMESTAMP,ContextTokens,GeneratedTokens\n")
	for at := 0.0; at < 24*3600; {
		fmt.Fprintf(&text, "%s,%d,100\n", midnight.Add(time.Duration(at*1e9)).Format(time.RFC3339Nano), 500+random.IntN(1000))
		rate := 0.1
		if int(at/600) == 14*6 {
			rate = 10
		}
		at += random.ExpFloat64() / rate
	}
	trace, err := recorded.ParseTrace("t", strings.NewReader(text.String()), recorded.Options{})
	require.NoError(t, err)
	busiest := func(to time.Duration, context int) (*workload.Replay, workload.Peak) {
		r, err := workload.NewReplay(trace, time.Hour, to, workload.Class{}, func(input, _ int) bool { return input < context })
		require.NoError(t, err)
		return r.Busiest()
	}
	stretch, peak := busiest(0, 2000)
	assert.InEpsilon(t, 10, peak.Rate, 0.05)
	assert.InDelta(t, peak.Rate, stretch.Rate(), 1e-9)
	assert.Equal(t, 14, peak.Start.Hour())
	narrow, _ := busiest(0, 1000)
	assert.Equal(t, stretch.Traits().Description, narrow.Traits().Description)

	_, sparse := busiest(12*time.Hour, 2000)
	assert.Equal(t, 256, sparse.Requests)
	assert.InEpsilon(t, 0.1, sparse.Rate, 0.2, "five minutes would show chance")
	assert.GreaterOrEqual(t, sparse.From, time.Hour)
	assert.LessOrEqual(t, sparse.To, 12*time.Hour)
}

func TestAPeakAtTheEndOfALogKeepsItsSessionsWholePrompts(t *testing.T) {
	r := logOf(t, ",session_id", 900, func(second int) string { return fmt.Sprintf("100,%d,%d", 10+second/600*90, second%10) })
	stretch, peak := r.Busiest()
	assert.Equal(t, workload.Peak{From: 10 * time.Minute, To: 15 * time.Minute, Requests: 300, Rate: 1, Input: 9600, Output: 100}, peak)
	assert.Equal(t, 10, stretch.Len())
}

func TestBlocksThatWereSeenMakeNoPeak(t *testing.T) {
	r := logOf(t, ",hash_ids", 1200, func(second int) string {
		switch second / 300 {
		case 1:
			return `2048,10,"[0,1,2,3]"`
		case 2:
			return fmt.Sprintf(`1024,10,"[%d,%d]"`, second+10, -second)
		}
		return fmt.Sprintf(`512,10,[%d]`, second+10)
	})
	_, peak := r.Busiest()
	assert.InDelta(t, 600, peak.From.Seconds(), 1)
}

func TestCachedTokensMakeNoPeak(t *testing.T) {
	cells := []string{"9000,10,8900", "500,10,0", "200,10,0"}
	_, peak := logOf(t, ",cached", 900, func(second int) string { return cells[second/300] }).Busiest()
	assert.Equal(t, 5*time.Minute, peak.From)
}

func TestAProfileGivesTheRateByHour(t *testing.T) {
	p := logOf(t, "", 3*3600, func(second int) string {
		if second/3600 == 1 && second%2 == 1 {
			return "0,0"
		}
		return fmt.Sprintf("%d,%d", 1+second%100, 10+second/7200)
	}).Profile()
	require.Len(t, p.Intervals, 3)
	for hour, rate := range []float64{1, 0.5, 1} {
		assert.InDelta(t, rate, p.Intervals[hour].Rate, 0.001)
	}
	assert.Equal(t, []workload.Percentiles{{Median: 50, P95: 95}, {Median: 10, P95: 11}}, []workload.Percentiles{p.Input, p.Output})
	assert.Zero(t, p.Burstiness)

	r, err := replayOf(t, "t_s,in,out\n0,9,9\n0,9,9\n0,9,9\n30000000,9,9\n", "time=t_s,input=in,output=out")
	require.NoError(t, err)
	assert.LessOrEqual(t, len(r.Profile().Intervals), 24)
	assert.InDelta(t, 1.414, r.Profile().Burstiness, 0.001)
}
