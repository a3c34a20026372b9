package gate

import (
	"math"
	"slices"
	"sort"
	"sync"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// byStart returns the figures of each start's trials, in the order of the starts.
func (t trials) byStart(unit string) (starts [][]float64) {
	numbers := slices.Compact(slices.Sorted(slices.Values(t.starts[unit])))
	starts = make([][]float64, len(numbers))
	for i, number := range t.starts[unit] {
		start, _ := slices.BinarySearch(numbers, number)
		starts[start] = append(starts[start], t.values[unit][i])
	}
	return starts
}

// multiplies reports whether noise and regressions multiply these figures, so that they are best averaged and tested as logarithms.
func multiplies(unit string, figures []float64) bool {
	return !absolute(unit) && slices.Min(figures) > 1/largest
}

// means is the evidence of samples that are too few to rank: Student's test of their means.
// A sample is the mean of a start's trials, since a median would not move if the last few of them collapsed.
type means struct {
	base, next []float64 // signed so that higher is worse
	sign       float64
	logs       bool
	paired     bool
	// within is how much a sample of each side must vary at least, going by the scatter of its own trials.
	// Without it, one bad trial against runs that were all perfect would be a certain change.
	within [2]float64
}

func newMeans(unit benchfile.Unit, base, next [][]float64, paired bool) means {
	m := means{sign: -float64(unit.Better), paired: paired && len(base) == len(next)}
	adds := func(figures []float64) bool { return !multiplies(unit.Name, figures) }
	m.logs = !slices.ContainsFunc(base, adds) && !slices.ContainsFunc(next, adds)
	samples := func(starts [][]float64) (samples []float64, within float64) {
		for _, figures := range starts {
			values := lo.Map(figures, func(figure float64, _ int) float64 { return m.value(figure) })
			// Paired trials also scatter by what the other side's share with them.
			samples = append(samples, stat.Mean(values, nil))
			if len(values) > 1 && !paired {
				within += stat.Variance(values, nil) / float64(len(values)*len(starts))
			}
		}
		return samples, within
	}
	m.base, m.within[0] = samples(base)
	m.next, m.within[1] = samples(next)
	return m
}

// value converts a figure to the scale of the samples. One of 0 or less has no logarithm, and counts as infinitely low.
func (m means) value(figure float64) float64 {
	if m.logs {
		figure = math.Log(max(0, figure))
	}
	return m.sign * figure
}

// figure converts a value back to the metric's own unit.
func (m means) figure(value float64) float64 {
	if m.logs {
		return m.sign * min(largest, math.Exp(m.sign*value))
	}
	return value
}

// change converts a difference from the baseline's mean likewise.
func (m means) change(difference float64) float64 {
	base := stat.Mean(m.base, nil)
	return m.figure(base+difference) - m.figure(base)
}

func (m means) difference() float64 { return stat.Mean(m.next, nil) - stat.Mean(m.base, nil) }

// fewPairs is the most pairs whose differences are too few to show their own spread. Up to it, the spread
// of the samples stands in: it has twice the degrees of freedom, and what a pair shares only makes it larger.
const fewPairs = 5

// noise returns the distribution of the difference's error, if the sides had so many samples with the spread that they show now.
func (m means) noise(base, next int) distuv.StudentsT {
	if m.paired && len(m.base) > fewPairs {
		differences := floats.SubTo(make([]float64, len(m.base)), m.next, m.base)
		return student(stat.Variance(differences, nil)/float64(base), base-1)
	}
	squares := func(values []float64) float64 { return stat.PopVariance(values, nil) * float64(len(values)) }
	variance := (squares(m.base) + squares(m.next)) / float64(len(m.base)+len(m.next)-2)
	return student(max(variance, m.within[0])/float64(base)+max(variance, m.within[1])/float64(next), base+next-2)
}

func student(variance float64, freedom int) distuv.StudentsT {
	return distuv.StudentsT{Sigma: math.Sqrt(max(variance, 1/largest)), Nu: float64(freedom)}
}

// quantiles keeps what quantile has returned. It is costly to compute, and every row of a look asks for the same.
var quantiles sync.Map

// quantile returns that of Student's standard distribution.
func quantile(freedom, p float64) float64 {
	key := [2]float64{freedom, p}
	q, ok := quantiles.Load(key)
	if !ok {
		q = distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(p)
		quantiles.Store(key, q)
	}
	return q.(float64)
}

func (m means) samples() (base, next int) { return len(m.base), len(m.next) }

func (m means) levels() (base, next float64) {
	return m.figure(stat.Mean(m.base, nil)), m.figure(stat.Mean(m.next, nil))
}

func (m means) shift() float64 { return m.change(m.difference()) }

func (m means) test() (pValue float64, worse bool) {
	if m.least(0) > 0 {
		return 1, false
	}
	return m.noise(m.samples()).Survival(m.difference()), m.difference() > 0
}

func (m means) interval(alpha float64) (low, high float64) {
	noise := m.noise(m.samples())
	reach := -noise.Sigma * quantile(noise.Nu, alpha/2)
	return m.change(m.difference() - reach), m.change(m.difference() + reach)
}

func (m means) least(float64) int {
	if len(m.base) < FewestStarts {
		return FewestStarts
	}
	return 0
}

func (m means) toShow(alpha float64) int { return m.toExceed(m.difference(), alpha) }

func (m means) toRuleOut(change, alpha float64) int {
	base, _ := m.levels()
	bound := m.value(m.sign * (base + change))
	return m.toExceed(bound-stat.Mean(m.next, nil), alpha/2)
}

// toExceed returns the samples a side with which the noise would exceed margin no more often than chance, or 0 if that is hopeless.
func (m means) toExceed(margin, chance float64) int {
	more := min(len(m.base), len(m.next)) + 1
	need := more + sort.Search(hopeless, func(i int) bool {
		return m.noise(max(more+i, len(m.base)), max(more+i, len(m.next))).Survival(margin) <= chance
	})
	if need >= hopeless {
		return 0
	}
	return need
}
