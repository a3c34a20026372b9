package page

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/store"
)

const (
	// mostBars is how many requests of one outcome a timeline draws.
	mostBars = 100
	// steps is how often, over a load, its open requests are counted.
	steps = 200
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
	load      *store.Load
	lastIndex int
	count     [outcomes]int
	early     [outcomes][]bar          // the first mostBars
	slowest   [outcomes][mostBars]*bar // in each stretch of the load
	opened    [steps + 2]int           // how the number of open requests changes at each step
}

func (s *sample) add(r *record.Request) {
	b := bar{r.Index, r.Due.Seconds(), (r.Due + r.Wait + r.TTFT.Or(r.End)).Seconds(), r.Finished().Seconds()}
	kind := met
	if !r.OK() {
		kind = failed
	} else if !s.load.SLO.LimitsFor(r, 0).Met(r) {
		kind = missed
	}
	s.lastIndex = max(s.lastIndex, r.Index)
	if s.count[kind]++; s.count[kind] <= mostBars {
		s.early[kind] = append(s.early[kind], b)
	}
	stretch := within(float64(r.Index)/float64(s.load.Summary.Requests)*mostBars, mostBars-1)
	if kept := s.slowest[kind][stretch]; kept == nil || b.end-b.due > kept.end-kept.due {
		s.slowest[kind][stretch] = new(b)
	}
	s.opened[s.stepAfter(b.due)]++
	s.opened[s.stepAfter(b.end)]--
}

func (s *sample) seconds() float64 { return s.load.Summary.Elapsed.Seconds() }

func (s *sample) stepAfter(t float64) int { return within(t/s.seconds()*steps+1, steps+1) }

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

// open returns how many requests were due and unfinished at each step.
func (s *sample) open() []int {
	counts := slices.Clone(s.opened[:steps+1])
	for i := 1; i < len(counts); i++ {
		counts[i] += counts[i-1]
	}
	return counts
}
