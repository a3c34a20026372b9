package chart

import (
	"maps"
	"math"
	"slices"
	"sort"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/floats"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// A history is what is kept of a scenario's records, however many they are: a few figures for each bin of its time.
type history struct {
	phases  []*result.Load
	seconds float64
	width   float64   // of a bin, roughly
	edges   []float64 // bins end where phases do, unless those are too short to see
	bins    []bin
	opened  occupancy
	limits  map[*result.Load]slo.Bounds // the loosest of any request
}

// A bin has the requests that were due in it, and counts those that were served in it.
type bin struct {
	due               [outcomes]float64
	cancelled, served float64
	latencies         [slo.Count]histogram
}

func newHistory(phases []*result.Load) *history {
	const fewest, most, arrivalsEach = 10, 2 * steps, 15 // with fewer arrivals, a rate would be mostly noise
	h := &history{phases: phases, seconds: phases[len(phases)-1].Phase.To.Seconds(), limits: map[*result.Load]slo.Bounds{}}
	arrivals := lo.SumBy(phases, func(l *result.Load) float64 { return l.Rate * (l.Phase.To - l.Phase.From).Seconds() })
	h.width = h.seconds / float64(max(fewest, within(arrivals/arrivalsEach, most)))
	round := []float64{0.5, 1, 2, 5, 10, 20, 30, 60, 120, 300, 600}
	h.width = lo.FindOrElse(round, h.width, func(width float64) bool { return width >= h.width })
	h.edges = []float64{0}
	for i, l := range phases {
		from, to := h.edges[len(h.edges)-1], l.Phase.To.Seconds()
		if to-from >= h.seconds/most || i == len(phases)-1 && to > from {
			n := max(1, int(math.Round((to-from)/h.width)))
			h.edges = append(h.edges, floats.Span(make([]float64, n+1), from, to)[1:]...)
		}
	}
	h.bins = make([]bin, len(h.edges)-1)
	return h
}

func (h *history) at(t record.Millis) int {
	return sort.Search(len(h.bins)-1, func(i int) bool { return h.edges[i+1] > t.Seconds() })
}

func (h *history) add(r *record.Request, l *result.Load) {
	h.opened.add(r, h.seconds)
	b, bounds, loosest := &h.bins[h.at(r.Due)], l.SLO.For(r, 0), h.limits[l]
	switch {
	case r.Status == record.Cancelled:
		b.cancelled++
	case r.Failed():
		b.due[failed]++
	default:
		b.due[lo.Ternary(bounds.Met(r), met, missed)]++
		if r.Finished().Seconds() <= h.seconds {
			h.bins[h.at(r.Finished())].served++
		}
	}
	for m := range slo.Count {
		loosest[m] = max(loosest[m], bounds[m].Or(0))
		if r.OK() && m.Of(r).Present() {
			b.latencies[m].add(float64(m.Of(r)))
		}
	}
	h.limits[l] = loosest
}

// A histogram counts values in buckets that are 4% wide, and keeps the highest of each.
type histogram map[int]bucket

type bucket struct{ count, highest float64 }

func (h *histogram) add(v float64) {
	if *h == nil {
		*h = histogram{}
	}
	const perOctave, least = 16, 0.01
	key := int(math.Floor(perOctave * math.Log2(max(v, least))))
	(*h)[key] = bucket{(*h)[key].count + 1, max((*h)[key].highest, v)}
}

// quantile returns a value that some share of them does not exceed, and 0 if there are none.
func (h histogram) quantile(share float64) float64 {
	left := share * lo.SumBy(lo.Values(h), func(b bucket) float64 { return b.count })
	for _, key := range slices.Sorted(maps.Keys(h)) {
		if left -= h[key].count; left <= 0 {
			return h[key].highest
		}
	}
	return 0
}

// thin keeps the highest of the readings in each bin.
func (h *history) thin(readings []reading) (kept []reading) {
	for _, r := range readings {
		if last := len(kept) - 1; last < 0 || int(r.at/h.width) != int(kept[last].at/h.width) {
			kept = append(kept, r)
		} else if r.value > kept[last].value {
			kept[last].at, kept[last].value = r.at, r.value
		}
	}
	return kept
}
