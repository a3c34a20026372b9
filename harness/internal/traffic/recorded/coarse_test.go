package recorded

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// stamped returns a log with so many rows at each multiple of step.
func stamped(step time.Duration, counts ...int) string {
	text := simulatorHeader
	for i, count := range counts {
		text += strings.Repeat(fmt.Sprintf("%g,10,5,\n", 7+float64(i)*step.Seconds()), count)
	}
	return text
}

func TestRoundedPoissonTrafficIsPoissonAgain(t *testing.T) {
	for tick, rate := range map[time.Duration]float64{time.Second: 60, time.Minute: 5, time.Hour: 0.1} {
		random := rand.New(rand.NewPCG(2, 3))
		var stamps []time.Duration
		var counts []int
		for at := 0.0; len(stamps) < 3000; at += random.ExpFloat64() / rate {
			step := int(at / tick.Seconds())
			stamps = append(stamps, time.Duration(step)*tick)
			counts = append(counts, make([]int, step+1-len(counts))...)
			counts[step]++
		}
		trace := parse(t, stamped(tick, counts...))
		require.Equal(t, tick, trace.Tick)
		require.Len(t, trace.Rows, len(stamps))
		assert.Zero(t, trace.Rows[0].At)
		var sum, squares, gaps float64
		for i, row := range trace.Rows {
			require.Equal(t, stamps[i], row.At.Truncate(tick))
			require.EqualValues(t, i+2, row.Line)
			if i > 0 && stamps[i] < stamps[len(stamps)-1] { // the log ends within its last tick
				gap := (row.At - trace.Rows[i-1].At).Seconds()
				sum, squares, gaps = sum+gap, squares+gap*gap, gaps+1
			}
		}
		assert.InEpsilon(t, rate, gaps/sum, 0.06)
		assert.InDelta(t, 1, math.Sqrt(squares*gaps/(sum*sum)-1), 0.06, "the gaps' coefficient of variation")
	}
}

func TestOnlyCoarseLogsAreSpread(t *testing.T) {
	for name, c := range map[string]struct {
		step   time.Duration
		counts []int
		spread bool
	}{
		"100 rows":         {time.Second, []int{40, 60}, true},
		"99 rows":          {time.Second, []int{40, 59}, false},
		"idle ticks":       {time.Minute, []int{40, 0, 30, 0, 0, 50}, true},
		"waves":            {time.Second, []int{50, 50, 0, 50}, false},
		"one moment":       {time.Second, []int{200}, false},
		"under a second":   {500 * time.Millisecond, []int{40, 60}, false},
		"over an hour":     {time.Hour + time.Second, []int{40, 60}, false},
		"half of the gaps": {time.Second, append(slices.Repeat([]int{2}, 50), 1), false},
		"a busy stretch":   {time.Second, slices.Concat(slices.Repeat([]int{1, 0}, 5000), slices.Repeat([]int{12, 16}, 30)), true},
		"most of the gaps": {time.Second, append(slices.Repeat([]int{2}, 50), 3), true},
	} {
		t.Run(name, func(t *testing.T) {
			trace := parse(t, stamped(c.step, c.counts...))
			assert.Equal(t, c.spread, trace.Tick == c.step)
			assert.Equal(t, c.spread, slices.ContainsFunc(trace.Rows, func(row Row) bool { return row.At%c.step != 0 }))
		})
	}
}

func TestASpreadTraceIsNamedByWhatIsSent(t *testing.T) {
	spread := parse(t, stamped(time.Second, 40, 60))
	assert.Equal(t, "796d7c2a", spread.SHA256[:8])
	assert.Equal(t, "c72db9e0", parse(t, stamped(time.Second, 50, 50)).SHA256[:8], "waves keep the name that releases stored")
	exact := simulatorHeader
	for _, row := range spread.Rows {
		exact += fmt.Sprintf("%.9f,10,5,\n", row.At.Seconds())
	}
	assert.Equal(t, spread.SHA256, parse(t, exact).SHA256)
}

func TestSpreadingKeepsSessionsAndTheirDelays(t *testing.T) {
	var text string
	for session := range 110 {
		const row = `{"session_id":"s%d","%s":%d,"input_length":%d,"output_length":%d}` + "\n"
		at := session / 40 * 60_000
		text += fmt.Sprintf(row, session, "timestamp", at, session+1, 1) + fmt.Sprintf(row, session, "timestamp", at, session+1, 2) +
			fmt.Sprintf(row, session, "delay", 45_500, session+1, 3) + fmt.Sprintf(row, session, "timestamp", at+60_000, session+1, 4)
	}
	trace := parse(t, text)
	require.Equal(t, time.Minute, trace.Tick)
	assert.True(t, slices.IsSortedFunc(trace.Rows, func(a, b Row) int { return int(a.At - b.At) }))
	for i, row := range trace.Rows {
		before, continues := trace.Previous(i)
		_, goesOn := trace.Next(i)
		require.Equal(t, []bool{row.Output > 1, row.Output < 4}, []bool{continues, goesOn})
		if continues {
			require.Equal(t, []int32{row.Input, row.Output - 1}, []int32{trace.Rows[before].Input, trace.Rows[before].Output})
		}
		if delay, ok := trace.Delay(row); ok {
			require.Equal(t, 45_500*time.Millisecond, delay)
			require.Equal(t, delay, row.At-trace.Rows[before].At)
		}
	}
}
