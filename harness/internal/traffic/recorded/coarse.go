package recorded

import (
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

// What a trace needs to be taken for a log with rounded times.
const (
	fewestCoarseRows = 100
	stretchRows      = 256
	shortestTick     = time.Second
	longestTick      = time.Hour
)

// follows returns the position of the turn whose reply the row at i waits for. It reports false for a row with a time of its own.
func (t *Trace) follows(i int) (int, bool) {
	before, continues := t.Previous(i)
	_, delayed := t.Delay(t.Rows[i])
	return before, continues && delayed
}

// stamps yields, in order, each time that rows have as their own, and how many have it.
func (t *Trace) stamps() iter.Seq2[time.Duration, int] {
	return func(yield func(time.Duration, int) bool) {
		at, count := t.Rows[0].At, 0
		for i, row := range t.Rows {
			if _, ok := t.follows(i); ok {
				continue
			}
			if row.At != at {
				if !yield(at, count) {
					return
				}
				at, count = row.At, 0
			}
			count++
		}
		yield(at, count)
	}
}

// coarseTick returns the step to which the times of the sorted rows were rounded, or 0 if they are to be sent as they are.
// The same number of rows at every time is deliberate waves.
func (t *Trace) coarseTick() (tick time.Duration) {
	fewest, most, tied := math.MaxInt, 0, false
	rows, times := 0, 0 // of a stretch, since most of a day may be quiet
	mostlyTied := func() bool { return rows >= fewestCoarseRows && rows-times > times-1 }
	for at, count := range t.stamps() {
		tick = gcd(tick, at-t.Rows[0].At)
		if tick > 0 && tick < shortestTick {
			return 0
		}
		rows, times, fewest, most = rows+count, times+1, min(fewest, count), max(most, count)
		if rows >= stretchRows {
			tied, rows, times = tied || mostlyTied(), 0, 0
		}
	}
	overflows := t.Rows[len(t.Rows)-1].At > math.MaxInt64-tick
	if !tied && !mostlyTied() || fewest == most || tick > longestTick || overflows {
		return 0
	}
	return tick
}

func gcd(a, b time.Duration) time.Duration {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

// spread moves the rows of each tick to random times within it, in their order. A turn with a delay moves with the turn
// before it, so the rows must be sorted again. The draws decide the trace's name, so they must not change.
func (t *Trace) spread() {
	random := rand.New(rand.NewPCG(1, 1))
	var offsets []time.Duration // one for each row with a time of its own
	for _, count := range t.stamps() {
		for range count {
			offsets = append(offsets, time.Duration(random.Int64N(int64(t.Tick))))
		}
		slices.Sort(offsets[len(offsets)-count:])
	}
	offsets[0] = 0 // windows count from the first row, and so still begin where ticks do
	moved := make([]time.Duration, len(t.Rows))
	for i := range t.Rows {
		row := &t.Rows[i]
		if before, ok := t.follows(i); ok {
			moved[i] = moved[before]
		} else {
			moved[i], offsets = offsets[0], offsets[1:]
		}
		if before, ok := t.Previous(i); ok {
			moved[i] = max(moved[i], t.Rows[before].At-row.At)
		}
		row.At += moved[i]
	}
}
