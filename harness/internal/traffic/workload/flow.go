package workload

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// The kinds of work that may limit a server.
const (
	byRequests = iota
	byInput
	byOutput
	byTokens // input and output, each as a share of its mean
	kindsOfWork
)

// amounts holds a figure for each kind of work.
type amounts [kindsOfWork]float64

// A flow is the work of some requests that are played in a loop.
//
// It tells how hard they are without a model of the server: whichever kind of work limits that server, it acts much like
// one queue that is drained at a fixed capacity, in which a request is late if it finds too much work before it.
type flow struct {
	gaps   []float64 // in seconds, before each request
	work   []amounts
	period float64
}

// flowOf returns the flow of some demands, which are in order and within one period. The mean is that of a typical request.
func flowOf(demands []demand, period time.Duration, mean Peak) flow {
	f := flow{gaps: make([]float64, len(demands)), work: make([]amounts, len(demands)), period: period.Seconds()}
	last := demands[len(demands)-1].at - period
	for i, d := range demands {
		input, output := float64(d.uncached), float64(d.output)
		f.gaps[i], f.work[i] = max(0, d.at-last).Seconds(), amounts{1, input, output, input/mean.Input + output/max(1, mean.Output)}
		last = d.at
	}
	return f
}

// looped returns the flow of r at some speed, in the trace's own time. Sessions keep their pace, and run on into later cycles.
func (r *Replay) looped(speed float64, mean Peak) flow {
	var demands []demand
	cache := newBlockCache(r.known)
	for index := range r.Len() {
		for t := range r.turnsOf(index) {
			d := r.demandOf(t)
			since := speed * float64(t.At-r.first(index).At)
			d.at = time.Duration(math.Mod(float64(r.At(index))+since, float64(r.period)))
			cache.deduct(r.trace, t.Row, &d)
			demands = append(demands, d)
		}
	}
	slices.SortStableFunc(demands, func(a, b demand) int { return cmp.Compare(a.at, b.at) })
	return flowOf(demands, r.period, mean)
}

// late returns the share of requests that find more than room of a kind of work before them, at some capacity a second.
func (f flow) late(kind int, capacity, room float64) float64 {
	backlog, late := 0.0, 0
	for range 2 { // the first cycle leads in the second
		late = 0
		for i, gap := range f.gaps {
			backlog = max(0, backlog-capacity*gap)
			if backlog > room {
				late++
			}
			backlog += f.work[i][kind]
		}
	}
	return float64(late) / float64(len(f.gaps))
}

// need returns the least capacity for a kind of work that keeps up with f, and leaves no more than an allowed share late.
// The room may depend on the capacity.
func (f flow) need(kind int, allowed float64, room func(capacity float64) float64) float64 {
	const precision, most = 1.002, 1 << 12
	mean := 0.0
	for _, w := range f.work {
		mean += w[kind] / f.period
	}
	enough := func(capacity float64) bool { return f.late(kind, capacity, room(capacity)) <= allowed }
	if enough(mean) {
		return mean
	}
	low, high := mean, most*mean
	for high/low > precision {
		if middle := math.Sqrt(low * high); enough(middle) {
			high = middle
		} else {
			low = middle
		}
	}
	return high
}

// speed returns how much faster f must be played to need some capacity, where work may wait for so many seconds.
// Requests that come all at once need as much over a range of speeds, and then it is the one that is nearest to 1.
func (f flow) speed(kind int, allowed, capacity, slack float64) float64 {
	const less = 0.99
	fastest := func(capacity float64) float64 {
		return capacity / f.need(kind, allowed, func(float64) float64 { return capacity * slack })
	}
	speed := fastest(capacity)
	if speed <= 1 {
		return speed
	}
	return min(speed, max(1, fastest(less*capacity)/less))
}

// waiting returns the room of a server whose requests may wait for so many seconds.
func waiting(seconds float64) func(capacity float64) float64 {
	return func(capacity float64) float64 { return capacity * seconds }
}
