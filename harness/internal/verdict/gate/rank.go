package gate

import (
	"math"
	"slices"

	"github.com/samber/lo"
	"golang.org/x/perf/benchmath"
	"gonum.org/v1/gonum/floats"
)

// ranks is the evidence of unpaired trials: two sorted samples, signed so that
// higher is worse. Its statistics are those of all the differences next[j] - base[i].
type ranks struct {
	base, next []float64
	collapses  bool // most trials are perfect, so that a median would not move if one in five collapsed
}

func newRanks(base, next []float64, sign float64) ranks {
	orient := func(values []float64) []float64 {
		values = floats.ScaleTo(make([]float64, len(values)), sign, values)
		slices.Sort(values)
		return values
	}
	return ranks{base: orient(base), next: orient(next)}
}

func (p ranks) samples() (base, next int) { return len(p.base), len(p.next) }

func (p ranks) levels() (base, next float64) { return median(p.base), median(p.next) }

func (p ranks) least(alpha float64) int {
	if leastP(p.samples()) <= alpha {
		return 0
	}
	return trialsToReach(alpha)
}

func (p ranks) toShow(alpha float64) int { return p.toNarrow(p.shift(), alpha) }

func (p ranks) toRuleOut(change, alpha float64) int { return p.toNarrow(change-p.shift(), alpha) }

// toNarrow estimates the trials with which the interval at alpha would reach no further than margin.
func (p ranks) toNarrow(margin, alpha float64) int {
	narrower := p.halfWidth() * zScore(alpha) / zScore(oneRunAlpha) / margin
	have := 2 / (1/float64(len(p.base)) + 1/float64(len(p.next)))
	if need := math.Ceil(have * max(narrower*narrower, 1.2)); margin > 0 && need < hopeless {
		return int(need)
	}
	return 0
}

func (p ranks) halfWidth() float64 {
	low, high := p.interval(oneRunAlpha)
	return (max(high, p.shift()) - min(low, p.shift())) / 2
}

// baseDoubt returns how far off the baseline's level may be, however many new trials there were.
func (p ranks) baseDoubt() float64 {
	// Each estimate errs on its own: the first if the noise is NEW's, the second if trials are few.
	share := p.halfWidth() * math.Sqrt(float64(len(p.next))/float64(len(p.base)+len(p.next)))
	summary := benchmath.AssumeNothing.Summary(sample(p.base), 1-oneRunAlpha) // it is unbounded if they are too few to say
	return min(share, (summary.Hi-summary.Lo)/2)
}

func (p ranks) size() int { return len(p.base) * len(p.next) }

// split counts the differences up to x, and returns the nearest on each side of it.
func (p ranks) split(x float64) (count int, below, above float64) {
	below, above = math.Inf(-1), math.Inf(1)
	j := 0
	for _, b := range p.base {
		for j < len(p.next) && p.next[j]-b <= x {
			j++
		}
		count += j
		if j > 0 {
			below = max(below, p.next[j-1]-b)
		}
		if j < len(p.next) {
			above = min(above, p.next[j]-b)
		}
	}
	return count, below, above
}

// difference returns the kth smallest difference, from 0. It bisects, because
// two long histories have too many differences to list.
func (p ranks) difference(k int) float64 {
	low, high := p.next[0]-p.base[len(p.base)-1], p.next[len(p.next)-1]-p.base[0]
	for low < high {
		middle := min((low+high)/2, math.Nextafter(high, low))
		if count, below, above := p.split(middle); count > k {
			high = below
		} else {
			low = above
		}
	}
	return low
}

// shift returns the median difference: the Hodges-Lehmann estimate, which is
// the size of change that belongs to the Mann-Whitney test.
func (p ranks) shift() float64 {
	shift := (p.difference((p.size()-1)/2) + p.difference(p.size()/2)) / 2
	if p.collapses {
		return max(shift, mean(p.next, len(p.next))-mean(p.base, len(p.base)))
	}
	return shift
}

// interval returns the shifts that the test would not reject at alpha. It takes
// U to be normal and untied, and both err on the wide side.
func (p ranks) interval(alpha float64) (low, high float64) {
	k := max(1, int(float64(p.size())/2-zScore(alpha)*p.sigma()+0.5))
	return p.difference(k - 1), p.difference(p.size() - k)
}

// sigma returns the standard deviation of U by chance, if nothing is tied.
func (p ranks) sigma() float64 {
	return math.Sqrt(float64(p.size()) * float64(len(p.base)+len(p.next)+1) / 12)
}

// zScore returns the two-sided normal quantile for alpha.
func zScore(alpha float64) float64 { return math.Sqrt2 * math.Erfinv(1-alpha) }

// test returns the two-sided Mann-Whitney p-value, and whether next ranks worse.
func (p ranks) test() (pValue float64, worse bool) {
	notWorse, _, _ := p.split(0)
	better, _, _ := p.split(-math.SmallestNonzeroFloat64)
	lead := p.size() - notWorse - better

	// benchmath doubles the lower tail of its first sample's distribution. With
	// ties and unequal sizes, that is right only if the lower sample comes first.
	if lead > 0 {
		pValue = mannWhitney(p.base, p.next)
	} else {
		pValue = mannWhitney(p.next, p.base)
	}

	// Its approximation for large samples is far too eager if most values are tied,
	// as pass ratios are: one dip looks significant. Taking no credit for ties is safe.
	const exactWithTies = 25
	if max(len(p.base), len(p.next)) > exactWithTies && len(lo.FindDuplicates(slices.Concat(p.base, p.next))) > 0 {
		z := max(0, math.Abs(float64(lead))/2-0.5) / p.sigma()
		pValue = max(pValue, math.Erfc(z/math.Sqrt2))
	}
	return pValue, lead > 0
}

func mannWhitney(lower, higher []float64) float64 {
	return min(1, benchmath.AssumeNothing.Compare(sample(lower), sample(higher)).P)
}

func sample(values []float64) *benchmath.Sample {
	return benchmath.NewSample(slices.Clone(values), &benchmath.DefaultThresholds)
}

// leastP returns the p-value of two samples that do not overlap at all.
func leastP(baseTrials, nextTrials int) float64 {
	rising := lo.RangeFrom(0.0, baseTrials+nextTrials)
	return mannWhitney(rising[:baseTrials], rising[baseTrials:])
}

// trialsToReach returns the fewest trials a side that can be significant at alpha.
func trialsToReach(alpha float64) int {
	n := 2
	for leastP(n, n) > alpha {
		n++
	}
	return n
}

// holm corrects p-values for their number, so that the chance of any false
// alarm stays within alpha however the metrics depend on each other.
func holm(pValues []float64) []float64 {
	sorted := slices.Sorted(slices.Values(pValues))
	steps, highest := make([]float64, len(sorted)), 0.0
	for i, p := range sorted {
		highest = max(highest, min(1, p*float64(len(sorted)-i)))
		steps[i] = highest
	}
	return lo.Map(pValues, func(p float64, _ int) float64 {
		rank, _ := slices.BinarySearch(sorted, p)
		return steps[rank]
	})
}

func median(sorted []float64) float64 {
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// mean returns the average over n trials, of which those without a value count as zero.
func mean(values []float64, n int) float64 { return lo.Sum(values) / float64(max(n, 1)) }
