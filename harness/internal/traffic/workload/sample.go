package workload

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
)

// Sample returns the n consecutive arrivals of r that are most typical of it, or r itself if it has no more.
// Its traits are those of r, but it has a [Replay.Rate] of its own. A sample has at least two arrivals, so that it has a rate.
//
// A sample lacks the surges and the pauses that outlast it. So it stands for the surges,
// and must be played at crowding times the rate that r is to have.
func (r *Replay) Sample(n int) (_ *Replay, crowding float64) {
	n = max(n, 2)
	if r.Len() <= n {
		return r, 1
	}
	crowding = r.crowding(n)
	span := float64(n-1) * r.period.Seconds() / float64(r.Len()) / crowding
	whole, run := newMakeup(r), newMakeup(r)
	for index := range r.Len() {
		whole.count(r, index, 1)
		if index > 0 {
			whole.gaps.add(r.gap(index), 1)
		}
	}
	best, least := 0, math.Inf(1)
	for last := range r.Len() {
		run.count(r, last, 1)
		if last > 0 {
			run.gaps.add(r.gap(last), 1)
		}
		first := last - n + 1
		if first < 0 {
			continue
		}
		distance := run.distance(whole) + deviation(run.gaps.sum, span)
		if distance < least && (r.At(last) > r.At(first) || r.At(r.Len()-1) == 0) {
			best, least = first, distance
		}
		run.count(r, first, -1)
		run.gaps.add(r.gap(first+1), -1)
	}

	sample := *r
	sample.whole, sample.arrivals, sample.Rows, sample.end = cmp.Or(r.whole, r), r.arrivals[best:best+n], 0, 0
	sample.period = cmp.Or(cycle(sample.At(n-1), n), r.period)
	for index := range n {
		for t := range sample.turnsOf(index) {
			sample.Rows, sample.end = sample.Rows+1, max(sample.end, t.At)
		}
	}
	return &sample, crowding
}

// crowding returns how many times its mean rate r has in the busiest tenth of its runs of n arrivals, beyond what chance explains.
func (r *Replay) crowding(n int) float64 {
	const busiest, chance = 0.1, 1.5 // that share of random runs is up to so many standard deviations over the mean
	spans := lo.Times(r.Len()-n+1, func(first int) float64 { return (r.At(first+n-1) - r.At(first)).Seconds() })
	slices.Sort(spans)
	spans = slices.DeleteFunc(spans, func(span float64) bool { return span == 0 }) // the log's clock may be coarse
	if len(spans) == 0 {
		return 1
	}
	usual := float64(n-1) * r.period.Seconds() / float64(r.Len())
	excess := max(0, usual/spans[int(busiest*float64(len(spans)))]-1)
	return 1 + math.Sqrt(max(0, excess*excess-chance*chance/float64(n)))
}

// gap returns the seconds between an arrival and the one before it.
func (r *Replay) gap(index int) float64 { return (r.At(index) - r.At(index-1)).Seconds() }

// A makeup sums up some arrivals.
type makeup struct {
	arrivals, requests      float64
	input, uncached, output float64
	classes                 []float64 // the requests of each
	gaps                    gaps
}

func newMakeup(r *Replay) *makeup { return &makeup{classes: make([]float64, len(r.trace.Classes))} }

// count adds an arrival, or with a weight of -1 takes it out.
func (m *makeup) count(r *Replay, index int, weight float64) {
	m.arrivals += weight
	for t := range r.turnsOf(index) {
		m.requests += weight
		m.input += weight * float64(t.prompt)
		m.uncached += weight * float64(t.added-r.cached(t))
		if class := slices.Index(r.trace.Classes, r.trace.Class(t.Row)); class >= 0 {
			m.classes[class] += weight
		}
		m.output += weight * float64(r.output(t))
	}
}

// distance returns the sum of the squared relative differences between m's means and those of the whole.
func (m *makeup) distance(whole *makeup) float64 {
	classes := 0.0 // each counts by its share, as in a chi-squared test
	for class, requests := range whole.classes {
		share := requests / whole.requests
		classes += share * deviation(m.classes[class]/m.requests, share)
	}
	return classes + deviation(m.input/m.requests, whole.input/whole.requests) +
		deviation(m.uncached/m.requests, whole.uncached/whole.requests) +
		deviation(m.output/m.requests, whole.output/whole.requests) +
		deviation(m.requests/m.arrivals, whole.requests/whole.arrivals) +
		deviation(1+m.gaps.burstiness(), 1+whole.gaps.burstiness()) // even arrivals have none
}

func deviation(value, typical float64) float64 {
	if typical == 0 {
		return 0
	}
	relative := value/typical - 1
	return relative * relative
}

// gaps sums up the times between arrivals.
type gaps struct{ n, sum, squares float64 }

func (g *gaps) add(gap, weight float64) {
	g.n += weight
	g.sum += weight * gap
	g.squares += weight * gap * gap
}

// burstiness returns the coefficient of variation, which is 0 for even arrivals and 1 for random ones.
func (g *gaps) burstiness() float64 {
	if g.sum <= 0 {
		return 0
	}
	return math.Sqrt(max(0, g.n*g.squares/(g.sum*g.sum)-1))
}
