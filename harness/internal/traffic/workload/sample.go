package workload

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
)

// Sample returns n consecutive arrivals that stand for r, or r itself if it has no more. Its traits are those of r, but it has a
// [Replay.Rate] of its own, and must be played at crowding times the rate that r is to have. It has at least two arrivals.
//
// If r has surges that chance does not explain, they decide whether it holds, and the sample is one of them. Otherwise it is typical of r.
func (r *Replay) Sample(n int) (_ *Replay, crowding float64) {
	n = max(n, 2)
	if r.Len() <= n {
		return r, 1
	}
	if first, found := r.surge(n); found {
		sample := r.run(first, n)
		return sample, sample.Rate() / r.Rate()
	}
	// Unlike a typical schedule, it may be calmer than the whole by chance. So it is played faster by about a standard deviation.
	const fewest = 100
	first, burstiness := r.typical(n)
	return r.run(first, n), 1 + min(1, burstiness)/math.Sqrt(max(float64(n), fewest))
}

// typical returns where the run of n arrivals begins that is most like the whole, and the burstiness of the whole.
func (r *Replay) typical(n int) (best int, burstiness float64) {
	whole, run := newMakeup(r), newMakeup(r)
	for index := range r.Len() {
		whole.count(r, index, 1)
		if index > 0 {
			whole.gaps.add(r.gap(index), 1)
		}
	}
	least := math.Inf(1)
	for last := range r.Len() {
		run.count(r, last, 1)
		if last > 0 {
			run.gaps.add(r.gap(last), 1)
		}
		first := last - n + 1
		if first < 0 {
			continue
		}
		if distance := run.distance(whole); distance < least && (r.At(last) > r.At(first) || r.At(r.Len()-1) == 0) {
			best, least = first, distance
		}
		run.count(r, first, -1)
		run.gaps.add(r.gap(first+1), -1)
	}
	return best, whole.gaps.burstiness()
}

// run returns n arrivals from some first one.
func (r *Replay) run(first, n int) *Replay {
	sample := *r
	sample.whole, sample.arrivals, sample.Rows, sample.end = cmp.Or(r.whole, r), r.arrivals[first:first+n], 0, 0
	sample.period = cmp.Or(cycle(sample.At(n-1), n), r.period)
	for index := range n {
		for t := range sample.turnsOf(index) {
			sample.Rows, sample.end = sample.Rows+1, max(sample.end, t.At)
		}
	}
	return &sample
}

// surge returns where one of the busiest runs of n arrivals begins, and whether it is busier than chance explains.
// It goes by requests, by the tokens of prompts and by those of replies, whichever stands out most.
func (r *Replay) surge(n int) (first int, found bool) {
	const busiest, chance = 0.03, 3 // a share of the runs that is well under the usual share of misses, and standard deviations
	var flows [3][]float64
	each := newMakeup(r)
	for index := range r.Len() {
		each.count(r, index, 1)
		for i, work := range [...]float64{each.requests, each.uncached, each.output} {
			flows[i] = append(flows[i], work)
		}
		each.count(r, index, -1)
	}
	excess := make([]float64, r.Len()-n+1) // in standard deviations
	for _, flow := range flows {
		mean, sd := stat.PopMeanStdDev(flow, nil)
		usual, noise := mean*float64(r.Len())/r.period.Seconds(), math.Sqrt((1+sd*sd/(mean*mean))/float64(n))
		sums := floats.CumSum(flow, flow)
		for first := range excess {
			if span := (r.At(first+n-1) - r.At(first)).Seconds(); span > 0 && mean > 0 {
				excess[first] = max(excess[first], math.Log((sums[first+n-1]-sums[first])/span/usual)/noise)
			}
		}
	}
	order := lo.Range(len(excess))
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(excess[b], excess[a]) })
	first = order[int(busiest*float64(len(order)))]
	return first, excess[first] > chance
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
