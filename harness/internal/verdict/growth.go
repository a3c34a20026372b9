package verdict

import (
	"math"
	"slices"
	"sort"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/result"
)

// A curve is how one thing went during a soak, in order of time.
type curve []sample

type sample struct{ hours, value float64 }

// A yardstick says how to read one kind of curve.
type yardstick struct {
	// quantile is that of the samples in a stretch of time which stands for it. A low one ignores garbage and passing queues.
	quantile float64
	// Growth is too small to matter below a share of the level an hour, and below an amount an hour.
	floorShare, floor float64
	// To fail, the second half of a soak must also add a share of the level, and an amount. Settling explains less.
	leastShare, least float64
	// troughs says that its lowest points are steady enough to show growth that noise hides in the rest.
	troughs bool
}

// How many standard errors a pace must have, to be beyond noise about a fixed level, beyond a random walk, and beyond doubt.
const rising, steady, certain = 1.2, 3.5, 8

// judge returns the growth in the second half of c, which leaves caches the first to fill in, and what is wrong with it, if anything.
// It fails c only for a pace of so many standard errors.
func (c curve) judge(y yardstick, errors float64) (g result.Growth, kind result.Kind) {
	const blocks, slowing, levelled = 16, 0.8, 0.25
	g.Level = c.quantile(0.5)
	c = c.withoutSteps()
	fine, coarse := c.levels(blocks, y.quantile), c.levels(blocks/2, y.quantile)
	if len(fine) < blocks {
		return g, result.SoakSparse
	}
	span := c[len(c)-1].hours - c[0].hours
	paceOf := func(levels []float64, from, to int) pace {
		return newPace(levels[from:to+1], span/float64(len(levels)))
	}
	late, wide, last := paceOf(fine, 7, 15), paceOf(coarse, 1, 7), paceOf(fine, 12, 15)
	g.PerHour = late.perHour
	evidence := late.perHour / late.err
	if late.perHour > wide.perHour/2 { // no cache has filled meanwhile, so the earlier part and its longer blocks count too
		evidence = max(evidence, wide.perHour/wide.err)
	}
	floor, least := max(y.floor, y.floorShare*g.Level), max(y.least, y.leastShare*g.Level)
	second, third, fourth := paceOf(fine, 3, 7), paceOf(fine, 7, 11), paceOf(fine, 11, 15)
	switch {
	case late.perHour <= floor || evidence < rising || last.perHour < max(floor, min(last.err, levelled*late.perHour)):
		climb := c.climb() / span
		hidden := y.troughs && climb > max(floor, 4*least/span) && last.perHour+2*last.err > levelled*climb
		return g, lo.Ternary(hidden, result.GrowthUnclear, "")
	case fourth.perHour < slowing*second.perHour && fourth.perHour-late.err < slowing*third.perHour:
		return g, result.GrowthSlowing
	case evidence < errors, late.perHour*span/2 < least,
		fine[blocks-1] <= slices.Max(fine[2:blocks/2]): // it has come back from as high before
		return g, result.GrowthUnclear
	}
	return g, result.SteadyGrowth
}

// climb returns how much c would add in all, at the pace that its lowest point kept in three of its last four sixths.
// Those are long enough to reach under a sawtooth, and it takes more than two steps to lift three of them.
func (c curve) climb() float64 {
	const parts = 6
	var rises []float64
	for troughs := c.levels(parts, 0)[1:]; len(troughs) > 1; troughs = troughs[1:] {
		rises = append(rises, troughs[1]-troughs[0])
	}
	slices.Sort(rises)
	return parts * rises[1]
}

// A pace is the mean rise from each level to the next. Its error is that of a random walk, so slow noise does not pass for growth.
type pace struct{ perHour, err float64 }

func newPace(levels []float64, hoursApart float64) pace {
	rises := lo.Map(levels[1:], func(level float64, i int) float64 { return (level - levels[i]) / hoursApart })
	mean, deviation := stat.MeanStdDev(rises, nil)
	return pace{mean, max(math.SmallestNonzeroFloat32, stat.StdErr(deviation, float64(len(rises))))}
}

// levels cuts c into n blocks of equal time, and returns a quantile of each that has any sample. An empty one between two lies midway.
func (c curve) levels(n int, q float64) (levels []float64) {
	rest, gap := c, false
	for i := 1; i <= n && len(rest) > 0; i++ {
		until := c[0].hours + (c[len(c)-1].hours-c[0].hours)*float64(i)/float64(n)
		size := sort.Search(len(rest), func(j int) bool { return rest[j].hours > until && i < n })
		if size > 0 {
			level := rest[:size].quantile(q)
			if gap {
				levels = append(levels, (levels[len(levels)-1]+level)/2)
			}
			levels = append(levels, level)
		}
		rest, gap = rest[size:], size == 0
	}
	return levels
}

func (c curve) quantile(q float64) float64 {
	if len(c) == 0 {
		return 0
	}
	values := lo.Map(c, func(s sample, _ int) float64 { return s.value })
	slices.Sort(values)
	return stat.Quantile(q, stat.Empirical, values, nil)
}

// withoutSteps takes out the lasting leaps after the first quarter, if there are only one or two. More are a way of growing.
func (c curve) withoutSteps() curve {
	const most, leap = 2, 8
	var moves curve
	for i := len(c)/4 + 1; i < len(c); i++ {
		moves = append(moves, sample{value: math.Abs(c[i].value - c[i-1].value)})
	}
	usual, even, steps, height := moves.quantile(0.75), slices.Clone(c), 0, 0.0
	for i := len(c)/4 + 1; i < len(c); i++ {
		if rise := c[i].value - c[i-1].value; rise > leap*usual && c[i:].quantile(0) > c[i-1].value {
			steps, height = steps+1, height+rise
		}
		even[i].value -= height
	}
	return lo.Ternary(steps <= most, even, c)
}
