package chart

import (
	"math"
	"slices"

	doc "github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A scale maps values to positions.
type scale struct {
	low, high float64
	log       bool
	marked    []float64 // the values that get a tick
}

// mostTicks fit under a chart on a phone.
const mostTicks = 6

// linear returns a scale with round ticks that covers low to high. low is 0 or less.
func linear(low, high float64) scale {
	if span := high - low; !(span > 1e-12 && span < 1e18) {
		low, high = 0, 1
	}
	unit := math.Pow(10, math.Floor(math.Log10((high-low)/mostTicks)))
	var step, first, last float64
	for _, factor := range []float64{1, 2, 5, 10, 20} {
		step = factor * unit
		first, last = math.Floor(low/step), math.Ceil(high/step-1e-9)
		if last-first <= mostTicks {
			break
		}
	}
	s := scale{low: first * step, high: last * step}
	for n := first; n <= last; n++ {
		s.marked = append(s.marked, n*step)
	}
	return s
}

// counting is a scale from 0 that ends at high and has ticks only at whole numbers.
func counting(high float64) scale {
	s := linear(0, max(1, high))
	s.marked = slices.DeleteFunc(s.marked, func(v float64) bool { return math.Abs(v-math.Round(v)) > 1e-9 })
	return s.upTo(max(1, high))
}

// upTo ends s at high instead of at a round number.
func (s scale) upTo(high float64) scale {
	if high > s.low {
		s.high, s.marked = high, slices.DeleteFunc(s.marked, func(v float64) bool { return v > high })
	}
	return s
}

// fitting returns a scale for some values: from 0, or logarithmic where that would flatten the small ones.
func fitting(values []float64) scale {
	const flattening, headroom = 12, 1.12
	low, high := slices.Min(values), slices.Max(values)
	if low <= 0 || high/low < flattening {
		return linear(0, high*headroom)
	}
	s := scale{low: low / 1.3, high: high * 1.5, log: true}
	for _, digits := range [][]float64{{1, 2, 5}, {1, 3}, {1}} {
		s.marked = nil
		for power := math.Floor(math.Log10(s.low)); power <= min(math.Log10(s.high), 18); power++ {
			for _, digit := range digits {
				if v := digit * math.Pow(10, power); v >= s.low && v <= s.high {
					s.marked = append(s.marked, v)
				}
			}
		}
		if len(s.marked) <= mostTicks {
			break
		}
	}
	return s
}

// ladder returns a logarithmic scale whose ticks are the values themselves, as far as there is room.
func ladder(values []float64) scale {
	values = slices.Compact(slices.Sorted(slices.Values(values)))
	low, high := values[0], values[len(values)-1]
	if low <= 0 {
		return linear(0, high)
	}
	margin := max(1.02, math.Pow(high/low, 0.05))
	s := scale{low: low / margin, high: high * margin, log: true}
	const room = 10 // percent
	for _, v := range values {
		if len(s.marked) == 0 || s.at(v)-s.at(s.marked[len(s.marked)-1]) >= room {
			s.marked = append(s.marked, v)
		}
	}
	return s
}

// at returns where v lies from the left, or the nearer end if it is off the scale.
func (s scale) at(v float64) doc.Position {
	share := (v - s.low) / (s.high - s.low)
	if s.log {
		share = math.Log(v/s.low) / math.Log(s.high/s.low)
	}
	if math.IsNaN(share) {
		return 0
	}
	return doc.Position(100 * min(1, max(0, share)))
}

// fromTop returns where v lies on an upright axis.
func (s scale) fromTop(v float64) doc.Position { return 100 - s.at(v) }

// ticks places the ticks with [scale.at] or [scale.fromTop].
func (s scale) ticks(place func(float64) doc.Position) []doc.Tick {
	ticks := make([]doc.Tick, len(s.marked))
	for i, v := range s.marked {
		ticks[i] = doc.Tick{At: place(v), Label: short(v)}
		if v >= 1e4 {
			ticks[i].Label = short(v/1e3) + "k"
		}
		if v >= 1e6 {
			ticks[i].Label = short(v/1e6) + "M"
		}
	}
	return ticks
}

// title adds to an axis's title that it is logarithmic, if so.
func (s scale) title(text string) string {
	if s.log && len(s.marked) > 1 {
		return text + ", log scale"
	}
	return text
}

// short formats a figure to three digits, without trailing zeros.
func short(v float64) string { return plain.Number(plain.Round(v, 3)) }

// spanning returns a scale that is close around some values, but wide enough for its ticks to differ in three digits.
func spanning(values []float64) scale {
	low, high := slices.Min(values), slices.Max(values)
	margin := max(0, 0.06*math.Abs(high)-(high-low))
	if low > margin {
		return linear(low-margin, high)
	}
	return linear(min(0, low), high)
}
