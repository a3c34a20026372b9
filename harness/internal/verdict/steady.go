package verdict

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// An arrival is a request or a conversation. Its latencies are those of its first turn, and are absent if that failed.
type arrival struct {
	due, finished float64       // in ms; due is -1 if it left no record
	first         record.Millis // from when it was due until its first output
	tpot          record.Millis
}

// arrivals are in the order in which they were due.
type arrivals []arrival

func (all arrivals) times() (due, finished []float64) {
	for _, a := range all {
		due, finished = append(due, a.due), append(finished, a.finished)
	}
	return due, finished
}

// pace returns the arrivals a millisecond, and how many were in flight on average.
func (all arrivals) pace() (rate, inFlight float64) {
	if len(all) < 2 || all[len(all)-1].due <= all[0].due {
		return 0, float64(len(all))
	}
	rate = float64(len(all)-1) / (all[len(all)-1].due - all[0].due)
	for _, a := range all {
		inFlight += rate * (a.finished - a.due) / float64(len(all))
	}
	return rate, inFlight
}

// medians returns the median of a latency in each of so many stretches, or 0 in one that has none.
func (all arrivals) medians(stretches int, latency func(arrival) record.Millis) (medians []float64) {
	for i := range stretches {
		var values result.Series
		for _, a := range all[i*len(all)/stretches : (i+1)*len(all)/stretches] {
			values.Add(latency(a))
		}
		medians = append(medians, float64(values.Spread().P50.Or(0)))
	}
	return medians
}

// queue returns how long requests took to their first output in each of 16 stretches, as a number of arrivals.
func (all arrivals) queue() []float64 {
	rate, _ := all.pace()
	queue := all.medians(min(16, len(all)/2), func(a arrival) record.Millis { return a.first })
	floats.Scale(rate, queue)
	return queue
}

// leeway returns by how many requests a queue may move in a load that is steady.
//
// At a server that is only just saturated, the queue is a random walk. It wanders by a fifth of the root of the
// arrivals, however many they are, and may take far longer than the load to pass a limit. A stable queue wanders ever less than that.
func (all arrivals) leeway() float64 {
	const wander, least, jitter = 0.1, 0.25, jitterMS / 4
	rate, _ := all.pace()
	return max(wander*math.Sqrt(float64(len(all))*min(1, newBacklog(all.times()).variance)), least, jitter*rate)
}

// sustained says whether the server kept up with arrivals at a rate.
func (all arrivals) sustained() result.Sustain {
	verdict := Sustained(all.times())
	if verdict == result.TooShort && all.swamped() {
		return result.FellBehind
	}
	if verdict == result.KeptUp && (stat.PopStdDev(all.queue(), nil) > all.leeway() || all.rising() || all.filling()) {
		return result.TooShort
	}
	return verdict
}

// climb returns the median time to the first output in the load's first fifth, and by how much that
// rose until the last. The rise is 0 unless every fifth had a part in it.
func (all arrivals) climb() (from, rise float64) {
	const parts, least = 5, 0.05
	m := all.medians(parts, func(a arrival) record.Millis { return a.first })
	rise = m[parts-1] - m[0]
	for i := 1; i < parts; i++ {
		if m[i]-m[i-1] <= least*math.Abs(rise) {
			return m[0], 0
		}
	}
	return m[0], rise
}

// rising reports whether the time to the first output climbed by a fifth.
func (all arrivals) rising() bool {
	from, rise := all.climb()
	return rise > max(from/5, jitterMS)
}

// swamped reports whether the queue climbed by far more than chance explains. Behind such
// a queue every request takes so long that the load may not last three of them.
func (all arrivals) swamped() bool {
	const fewest, certain, least = 40, 4, 100 // the last is in ms
	if len(all) < fewest {
		return false
	}
	rate, _ := all.pace()
	_, rise := all.climb()
	return rise > least && rate*rise > certain*math.Sqrt(float64(len(all))*max(1, newBacklog(all.times()).variance))
}

// filling reports whether tokens came markedly slower in the second half of the load, even at their quickest. A saturated
// batch has no queue until it is full. It slows down with the root of the time instead, which is by a half or more.
func (all arrivals) filling() bool {
	const half, rise, least = 4, 1.3, 1 // the last is in ms
	m := all.medians(2*half, func(a arrival) record.Millis { return a.tpot })
	return slices.Min(m[half:]) > max(rise*slices.Min(m[:half]), slices.Min(m[:half])+least)
}

// sustainedTrace is [arrivals.sustained] for a trace of so many arrivals, which may have been played several times.
// Its queue rises and falls with its own rate, so the server kept up if the queue gets as short in the second half as in the first.
func (all arrivals) sustainedTrace(cycle int) result.Sustain {
	if len(all) < sustainRequests {
		return result.TooShort
	}
	queue := all.queue()
	switch half := len(queue) / 2; {
	case slices.Min(queue[half:])-slices.Min(queue[:half]) <= all.leeway() && (len(all) < 2*cycle || !all.filling()):
		return result.KeptUp
	case len(all) >= 2*cycle && Sustained(all.times()) == result.FellBehind:
		return result.FellBehind
	}
	return result.TooShort
}

// driftDurations is how many request durations a load must last for a rise to be more than its ramp-up.
const driftDurations = 10

// driftOf returns how a latency moved, if it ended at twice its beginning or more.
// values are in the order in which their requests ended.
func driftOf(m slo.Metric, values result.Series) *result.Drift {
	const parts, fewest = 10, 4
	least := map[slo.Metric]record.Millis{slo.TTFT: 50, slo.TPOT: 5, slo.E2E: 50}[m] // a smaller rise is a machine's noise
	if len(values) < parts*fewest {
		return nil
	}
	medians := make([]record.Millis, parts)
	for i := range medians {
		medians[i] = slices.Clone(values[i*len(values)/parts : (i+1)*len(values)/parts]).Spread().P50
	}
	// Two tenths must agree at each end, so that one hiccup or the ramp-up is no drift.
	start, end := max(medians[0], medians[1]), min(medians[parts-2], medians[parts-1])
	if end < 2*start || end-start < least {
		return nil
	}
	return &result.Drift{Metric: m.String(), Medians: medians}
}
