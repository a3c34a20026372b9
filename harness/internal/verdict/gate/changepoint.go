package gate

import (
	"math"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

const (
	outlierGap = 4    // in standard deviations
	leastNoise = 0.02 // in thresholds
	// A move is no change yet, but no pass either, if it is past the threshold with this many times
	// the p-value of a change, or past twice the threshold with suspiciousP.
	nearMiss    = 10
	suspiciousP = 0.01
	// A level that came and went in fewer runs was luck, and later ones are not held to it.
	shortestStandard = 3
)

// A fit explains a noisy series by levels, or by a line. It works on a scale
// on which higher is worse, and which is logarithmic where the metric allows.
type fit struct {
	*series
	levels      segmentation // of the kept points, less the drift
	y           []float64
	kept        []int   // the points that are no outliers
	drift       float64 // from one point to the next
	alpha       float64 // of one test
	logarithmic bool
}

func newFit(c *series, alpha float64) *fit {
	n := len(c.Points)
	f := &fit{series: c, alpha: alpha / float64(n), y: make([]float64, n), kept: make([]int, 0, n)} // a change may be at any run
	zero := func(p result.TrendPoint) bool { return p.Value <= 1/largest }
	f.logarithmic = c.Unit != benchfile.PassRatio && !slices.ContainsFunc(c.Points, zero)
	for i, p := range c.Points {
		f.y[i] = f.working(p.Value)
	}
	threshold := f.threshold(c.New)
	least := max(leastNoise*threshold, 1e-6*(slices.Max(f.y)-slices.Min(f.y)), 1/largest)
	noise := max(robustSigma(f.y), least)
	apart := outliers(f.y, max(outlierGap*noise, threshold))
	x := make([]float64, 0, n)
	for i := range n {
		if !slices.Contains(apart, i) {
			f.kept, x = append(f.kept, i), append(x, float64(i))
		}
	}
	y, cost := f.levelled(f.kept), stepCost*noise*noise
	f.levels = newSegmentation(y, least*least)
	f.levels.propose(cost)
	f.levels.prune(f.alpha)
	f.drift = f.levels.slope(x, y, cost, f.alpha)
	if f.drift != 0 {
		f.levels = newSegmentation(f.levelled(f.kept), least*least)
	}
	return f
}

func (f *fit) working(value float64) float64 {
	if f.logarithmic {
		value = math.Log(value)
	}
	return f.sign() * value
}

// threshold returns the limit for a level on the working scale.
func (f *fit) threshold(level float64) float64 {
	return math.Abs(f.working(level+f.limit(level)) - f.working(level))
}

// levelled returns some points less the drift.
func (f *fit) levelled(points []int) []float64 {
	y := make([]float64, len(points))
	for i, point := range points {
		y[i] = f.y[point] - f.drift*float64(point)
	}
	return y
}

// value returns a level as it is at a point, in the metric's unit.
func (f *fit) value(level float64, point int) float64 {
	v := f.sign() * (level + f.drift*float64(point))
	if f.logarithmic {
		return min(max(math.Exp(v), 1/largest), largest)
	}
	return v + 0 // never -0
}

func (f *fit) judge() {
	f.trace()
	first, last := f.Points[0].Level, f.Points[len(f.Points)-1].Level
	f.compare(first, last, int(f.levels.level(0).size()), int(f.levels.last().size()))
	switch {
	case f.drift == 0:
		f.judgeLevels()
	case f.beyond(first, last, 1):
		f.since = 0
		f.conclude(result.DriftWorse, 0)
	default:
		f.conclude(result.DriftWithin, 0)
	}

	if f.Outcome == result.Failed {
		if m, moved := f.lateMove(-1); moved && !f.beyond(f.Base, m.to, 1) {
			f.conclude(result.MayBeMended, 1)
		}
	} else if m, moved := f.lateMove(+1); moved {
		f.compare(m.from, m.to, m.before, m.after)
		f.since = m.point
		f.conclude(result.MayBeChance, 1)
	} else if f.Outcome == result.Passed {
		f.judgeNoise()
	}
}

// trace gives each point its level, and records the changes in their order.
func (f *fit) trace() {
	level := 0
	for i := range f.Points {
		p := &f.Points[i]
		k, kept := slices.BinarySearch(f.kept, i)
		steps := kept && k == f.levels.level(level).to
		if steps {
			level++
		}
		p.Level = f.value(f.levels.mean(f.levels.level(level)), i)
		if steps {
			f.record(result.StepChange, i, f.Points[i-1].Level, p.Level)
		} else if !kept && (f.beyond(p.Level, p.Value, 1) || f.beyond(p.Value, p.Level, 1)) {
			f.record(result.OutlierChange, i, p.Level, p.Value)
		}
	}
	if f.drift != 0 {
		f.record(result.DriftChange, 0, f.Points[0].Level, f.Points[len(f.Points)-1].Level)
	}
}

// judgeLevels holds the present level against the best earlier one, so that small steps add up and an improvement is kept.
func (f *fit) judgeLevels() {
	s := f.levels
	best, now := s.level(0), s.last()
	for i := 1; i < s.count()-1; i++ {
		if l := s.level(i); l.size() >= shortestStandard && s.mean(l) < s.mean(best) {
			best = l
		}
	}
	base := f.value(s.mean(best), 0)
	if !f.beyond(base, f.New, 1) {
		return
	}
	f.compare(base, f.New, int(best.size()), int(now.size()))
	for i := len(f.Points) - 1; f.beyond(base, f.Points[i].Level, 1); i-- {
		f.since = i
	}
	worse := 0
	for _, p := range f.Points[f.since:] {
		if f.beyond(base, p.Value, 1) {
			worse++
		}
	}
	p := s.p(s.rise(best, now))
	f.P = &p
	f.conclude(result.Regressed, 0)
	if p > f.alpha || worse < shortestLevel {
		f.conclude(result.MayBeChance, 1)
	}
}

// A move is a change within the present level that too few runs have shown to be sure of it.
type move struct {
	point, before, after int
	from, to             float64
}

// lateMove looks for a move past the threshold, for the worse (+1) or the better (-1). The last run counts even as an outlier.
func (f *fit) lateMove(direction float64) (m move, moved bool) {
	points, last := f.kept, len(f.Points)-1
	if !slices.Contains(points, last) {
		points = append(slices.Clip(points), last)
	}
	s := newSegmentation(f.levelled(points), f.levels.leastVariance)
	start, cut, most := f.levels.last().from, 0, 0.0
	for i := start + shortestLevel; i < len(points); i++ {
		if rise := direction * s.rise(segment{start, i}, segment{i, len(points)}); rise > most {
			cut, most = i, rise
		}
	}
	if cut == 0 {
		return m, false
	}
	s.edges = slices.Concat(f.levels.edges[:f.levels.count()], []int{cut, len(points)})
	m = move{points[cut], cut - start, len(points) - cut, f.value(s.mean(segment{start, cut}), last), f.value(s.mean(s.last()), last)}
	better, worse := m.from, m.to
	if direction < 0 {
		better, worse = worse, better
	}
	return m, f.beyond(better, worse, 1) && (s.p(most) <= nearMiss*f.alpha || f.beyond(better, worse, 2) && s.p(most) <= suspiciousP)
}

// judgeNoise withholds a pass if the two halves of the series could differ by twice the threshold and not show it.
func (f *fit) judgeNoise() {
	const level = 0.05
	have, threshold := float64(len(f.kept)), f.threshold(f.New)
	if threshold == 0 || f.levels.p(threshold*math.Sqrt(have)) <= level {
		return
	}
	need := max(have+1, math.Pow(f.levels.noise().Quantile(1-level/2)/threshold, 2))
	f.conclude(result.NoisySeries, 0)
	if need < hopeless {
		f.conclude(result.NoisySeries, int(math.Ceil(need-have)))
	}
}
