package chart

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

const (
	// mostBars is how many requests of one outcome a timeline draws.
	mostBars = 100
	// steps is how many equal parts of a load its open requests are averaged over.
	steps = 120
)

// An outcome is how a request fared in the first tier.
type outcome int

const (
	met outcome = iota
	missed
	failed
	outcomes
)

// A bar is one request, in seconds from the start of its load. Without output, first is end.
type bar struct {
	index           int
	due, first, end float64
}

// A sample is what a timeline keeps of a load's records, however many they are.
//
// Each outcome is sampled apart, so that three misses among a million requests are all drawn.
type sample struct {
	load      *result.Load
	lastIndex int
	count     [outcomes]int
	early     [outcomes][]bar          // the first mostBars
	slowest   [outcomes][mostBars]*bar // in each stretch of the load
	opened    occupancy
}

func (s *sample) add(r *record.Request) {
	b := bar{r.Index, r.Due.Seconds(), (r.Due + r.Wait + r.TTFT.Or(r.End)).Seconds(), r.Finished().Seconds()}
	if s.load.Summary.OnlyNonGenerative() { // it has no stream, so its time at the server takes the colour of its outcome
		b.first = (r.Due + r.Wait).Seconds()
	}
	s.lastIndex = max(s.lastIndex, r.Index)
	s.opened.add(r, s.seconds())
	if !s.load.Counted.Counts(r) {
		return
	}
	kind := met
	if !r.OK() {
		kind = failed
	} else if !s.load.SLO.For(r, 0).Met(r) {
		kind = missed
	}
	s.count[kind]++
	if s.count[kind] <= mostBars {
		s.early[kind] = append(s.early[kind], b)
	}
	stretch := within(float64(r.Index-s.load.Counted.From)/float64(s.load.Summary.Requests)*mostBars, mostBars-1)
	if kept := s.slowest[kind][stretch]; kept == nil || b.end-b.due > kept.end-kept.due {
		s.slowest[kind][stretch] = new(b)
	}
}

func (s *sample) seconds() float64 { return s.load.Took().Seconds() }

// An occupancy holds how the number of open requests changes at each step of a time.
type occupancy [steps + 2]float64

func (o *occupancy) add(r *record.Request, seconds float64) {
	o.change(r.Due.Seconds()/seconds*steps, 1)
	o.change(r.Finished().Seconds()/seconds*steps, -1)
}

// change counts in the step in which it falls only for the rest of that step.
func (o *occupancy) change(at, by float64) {
	step := within(at, steps)
	gone := 0.0
	if at > 0 { // not NaN
		gone = min(1, at-float64(step))
	}
	o[step] += by * (1 - gone)
	o[step+1] += by * gone
}

// within rounds v down to a whole number from 0 to most.
func within(v float64, most int) int {
	if !(v > 0) {
		return 0
	}
	return int(min(v, float64(most)))
}

// bars returns all requests of an outcome if they are few, and otherwise the slowest of each stretch.
func (s *sample) bars(kind outcome) (bars []bar) {
	if s.count[kind] <= mostBars {
		return s.early[kind]
	}
	for _, b := range s.slowest[kind] {
		if b != nil {
			bars = append(bars, *b)
		}
	}
	return bars
}

// means returns the mean number of requests that were due and unfinished in each step.
func (o *occupancy) means() []float64 {
	counts := slices.Clone(o[:steps])
	for i := 1; i < len(counts); i++ {
		counts[i] += counts[i-1]
	}
	return counts
}
