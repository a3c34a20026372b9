package verdict

import (
	"cmp"
	"math"
	"slices"
	"sort"

	"gonum.org/v1/gonum/stat"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
)

const (
	sustainTolerance = 0.02 // the share of arrivals by which completions may fall behind
	sustainDurations = 3    // arrivals must last this many request durations
	fillDurations    = 8    // after the ramp-up, a batch may go on filling for this many
	sustainRequests  = 8    // fewer show no trend
	jitterMS         = 20   // a backlog worth less time than this may be the scheduler's doing
)

// Sustained judges whether the backlog, the requests due but unfinished,
// stopped growing after the ramp-up. Both slices hold one finite entry per
// request, in ms from the load's start and in any order. Neither is changed.
//
// It watches the backlog while arrivals last and not the latency, which a
// batching engine lowers again during the drain.
func Sustained(due, finished []float64) result.Sustain {
	if len(due) < sustainRequests {
		return result.TooShort
	}
	b := newBacklog(due, finished)
	start, end := b.due[0], b.due[len(b.due)-1]
	if end == start || end-start < sustainDurations*b.duration {
		return result.TooShort
	}
	verdict := b.judge(start+b.duration, end)
	if half := (end - start) / 2; verdict != result.FellBehind && half >= sustainDurations*b.duration {
		// A server may hold at first and give way later, say once its cache is full.
		if b.growth(start+half, end) > b.growth(start+b.duration, start+half) && b.judge(start+half, end) == result.FellBehind {
			return result.FellBehind
		}
	}
	return verdict
}

// backlog is a load seen as two streams of events.
type backlog struct {
	due, finished []float64 // each in ascending order
	duration      float64   // of a request that does not queue, in ms
	// variance is what each request adds by chance to the variance of the backlog of a
	// busy server: the squared coefficients of variation of gaps and of durations.
	variance float64
	// lastRise is how fast latency rose among the last requests, in ms per ms.
	lastRise float64
}

func newBacklog(due, finished []float64) backlog {
	n := len(due)
	order := lo.RangeFrom(int32(0), n)
	slices.SortFunc(order, func(i, j int32) int {
		return cmp.Or(cmp.Compare(due[i], due[j]), cmp.Compare(finished[i], finished[j]))
	})
	at, latency := make([]float64, n), make([]float64, n)
	for i, j := range order {
		at[i], latency[i] = due[j], finished[j]-due[j]
	}

	// Queueing adds to latency as the load goes on, so a line through the early
	// latencies, taken back to the start, gives the duration without it.
	early := max(sustainRequests, n/4)
	mean := stat.Mean(latency, nil)
	duration := mean
	if at[early-1] > at[0] {
		intercept, slope := stat.LinearRegression(at[:early], latency[:early], nil, false)
		duration = intercept + slope*at[0]
	}
	// Neighbours queue alike, so their differences show how much durations vary.
	spread := math.Sqrt(stepVariance(latency) / 2)
	duration = min(mean, max(duration, spread, slices.Min(latency)))

	gap := (at[n-1] - at[0]) / float64(n-1)
	variance := stepVariance(at) / (gap * gap)
	if duration > 0 {
		variance += min(spread*spread/(duration*duration), 2)
	}

	tail := max(2, n/8)
	step := func(x []float64) float64 { return stat.Mean(x[n-tail:], nil) - stat.Mean(x[n-3*tail:n-tail], nil) }
	lastRise := step(latency) / max(step(at), jitterMS)

	ends := latency // no longer needed, and 8 MB at a million requests
	copy(ends, finished)
	slices.Sort(ends)
	return backlog{due: at, finished: ends, duration: duration, variance: variance, lastRise: lastRise}
}

// stepVariance returns the variance of the differences between neighbours.
func stepVariance(x []float64) float64 {
	steps := float64(len(x) - 1)
	mean, sum := (x[len(x)-1]-x[0])/steps, 0.0
	for i := 1; i < len(x); i++ {
		d := x[i] - x[i-1] - mean
		sum += d * d
	}
	return sum / steps
}

// judge gives the verdict on the time between from and to.
func (b backlog) judge(from, to float64) result.Sustain {
	const (
		doubtful = 1.5  // standard deviations of growth beyond which a load is not called held
		certain  = 3    // and beyond which it is called not held
		steady   = 0.75 // late growth under this share of early growth is a ramp-up levelling off
		swamped  = 0.5  // unless it is still this share of the arrivals
	)
	arrivals := float64(upTo(b.due, to) - upTo(b.due, from))
	if arrivals < sustainRequests/2 {
		return result.TooShort
	}
	rate := arrivals / (to - from)
	noise := math.Sqrt(arrivals * b.variance)
	excess := b.growth(from, to) - max(sustainTolerance*arrivals, rate*jitterMS, 1.5)
	if excess <= doubtful*noise {
		return result.KeptUp
	}
	// A line fitted to a step rises by up to one and a half times its height.
	if excess-1.5*rate*b.hiccup(from, to) <= certain*noise {
		return result.TooShort
	}
	middle := (from + to) / 2
	first, second := b.growth(from, middle), b.growth(middle, to)
	share := min(first, second) / (arrivals / 2)
	levelling := first <= 0 || second+noise < steady*first && share < swamped
	// In a queue the last requests are the slowest, but a batch speeds them up as it drains.
	// A batch also takes many durations to fill, the more the busier the engine is.
	batch := b.lastRise < share/3
	filling := batch && share < swamped && (second < 0.9*first || to-from < fillDurations*b.duration)
	if levelling || filling {
		return result.TooShort
	}
	return result.FellBehind
}

// growth returns by how many requests a line fitted to the backlog rises between from and to.
// The fit is over continuous time, so that bursts count for no more than they last.
func (b backlog) growth(from, to float64) float64 {
	rise := func(events []float64) (sum float64) {
		for _, t := range events[upTo(events, from):upTo(events, to)] {
			x := (t - from) / (to - from)
			sum += 6 * x * (1 - x) // the least-squares slope of a unit step at x
		}
		return sum
	}
	return rise(b.due) - rise(b.finished)
}

// hiccup returns by how many ms the longest pause in completions exceeds the next longest.
func (b backlog) hiccup(from, to float64) float64 {
	var longest, next float64
	last := from
	pauseUntil := func(t float64) {
		longest, next = max(longest, t-last), max(next, min(longest, t-last))
		last = t
	}
	for _, t := range b.finished[upTo(b.finished, from):upTo(b.finished, to)] {
		pauseUntil(t)
	}
	pauseUntil(to)
	return longest - next
}

// upTo counts the sorted events at or before t.
func upTo(events []float64, t float64) int {
	return sort.Search(len(events), func(i int) bool { return events[i] > t })
}
