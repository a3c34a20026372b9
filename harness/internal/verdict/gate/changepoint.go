package gate

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

const (
	outlierGap = 4    // in standard deviations
	leastNoise = 0.02 // in thresholds
	// A move is no change yet, but no pass either, if it is past the threshold with this many times
	// the p-value of a change, or past twice the threshold with suspiciousP.
	nearMiss    = 10
	suspiciousP = 0.01
	// No later run can settle a doubt about the first, so it takes this many thresholds with suspiciousP.
	firstRunGap = 4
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
	values := lo.Map(c.Points, func(p result.TrendPoint, _ int) float64 { return p.Value })
	f := &fit{series: c, alpha: alpha / float64(n), logarithmic: multiplies(c.Unit, values)} // a change may be at any run
	f.y = lo.Map(values, func(v float64, _ int) float64 { return f.working(v) })
	threshold := f.threshold(c.New)
	least := max(leastNoise*threshold, 1e-6*(slices.Max(f.y)-slices.Min(f.y)), 1/largest)
	noise := max(robustSigma(f.y), least)
	f.kept = lo.Without(lo.Range(n), outliers(f.y, max(outlierGap*noise, threshold))...)
	x := lo.Map(f.kept, func(point, _ int) float64 { return float64(point) })
	y, cost := f.levelled(f.kept), stepCost*noise*noise
	f.levels = newSegmentation(y, least*least)
	f.levels.edges = partition(len(y), shortestLevel, func(level segment) float64 { return cost + f.levels.scatter(level) })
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
	return f.sign * value
}

// threshold returns the limit for a level on the working scale.
func (f *fit) threshold(level float64) float64 {
	return math.Abs(f.working(level+f.limit(level)) - f.working(level))
}

// levelled returns some points less the drift.
func (f *fit) levelled(points []int) []float64 {
	return lo.Map(points, func(point, _ int) float64 { return f.y[point] - f.drift*float64(point) })
}

// value returns a level as it is at a point, in the metric's unit.
func (f *fit) value(level float64, point int) float64 {
	v := f.sign * (level + f.drift*float64(point))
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
	} else if f.Outcome == result.Passed && f.firstWasBetter() {
		f.compare(f.Points[0].Value, f.New, 1, f.NewTrials)
		f.since = 1
		for !f.beyond(f.Base, f.Points[f.since].Level, 1) {
			f.since++
		}
		f.conclude(result.OnlyFirstRun, 0)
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
	worse := lo.CountBy(f.Points[f.since:], func(p result.TrendPoint) bool { return f.beyond(base, p.Value, 1) })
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
	last := len(f.Points) - 1
	points := plain.AppendNew(f.kept, last)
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
	return m, f.suspect(better, worse, s.p(most), 2)
}

// firstWasBetter reports whether the present level is clearly worse than the first run, which counts even as an outlier.
// It has no run before it to show that it was one.
func (f *fit) firstWasBetter() bool {
	points := lo.Union([]int{0}, f.kept)
	s := newSegmentation(f.levelled(points), f.levels.leastVariance)
	s.edges = []int{0, 1}
	for _, edge := range f.levels.edges[1:] {
		s.edges = append(s.edges, edge+len(points)-len(f.kept))
	}
	rise := (f.working(f.New) - f.y[0]) / math.Sqrt(1+1/s.last().size())
	return f.suspect(f.Points[0].Value, f.New, s.p(rise), firstRunGap)
}

// suspect reports whether a move stands in the way of a pass. One of far thresholds needs less evidence.
func (f *fit) suspect(better, worse, p, far float64) bool {
	return f.beyond(better, worse, 1) && (p <= nearMiss*f.alpha || f.beyond(better, worse, far) && p <= suspiciousP)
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

const (
	shortestLevel = 2 // one run cannot tell a change from a bad night
	stepCost      = 9 // in variances: low enough to propose every step that could be significant
)

// A segment is the points from one index up to, and without, another.
type segment struct{ from, to int }

func (s segment) size() float64 { return float64(s.to - s.from) }

// A segmentation describes a series as levels with normal noise about them.
type segmentation struct {
	origin        float64   // taken off each point, so that the squares keep their digits
	sums, squares []float64 // of the first i points
	edges         []int     // where each level starts, and then the number of points
	leastVariance float64   // assumed even of a series that shows none
}

// newSegmentation returns y as one level.
func newSegmentation(y []float64, leastVariance float64) segmentation {
	s := segmentation{origin: y[0], edges: []int{0, len(y)}, leastVariance: leastVariance}
	s.sums, s.squares = make([]float64, len(y)+1), make([]float64, len(y)+1)
	for i, v := range y {
		v -= s.origin
		s.sums[i+1], s.squares[i+1] = s.sums[i]+v, s.squares[i]+v*v
	}
	return s
}

func (s segmentation) points() int         { return len(s.sums) - 1 }
func (s segmentation) count() int          { return len(s.edges) - 1 }
func (s segmentation) level(i int) segment { return segment{s.edges[i], s.edges[i+1]} }
func (s segmentation) last() segment       { return s.level(s.count() - 1) }

func (s segmentation) mean(of segment) float64 {
	return s.origin + (s.sums[of.to]-s.sums[of.from])/of.size()
}

// scatter returns the sum of the squared distances from the mean.
func (s segmentation) scatter(of segment) float64 {
	sum := s.sums[of.to] - s.sums[of.from]
	return s.squares[of.to] - s.squares[of.from] - sum*sum/of.size()
}

// residue returns the scatter that the levels leave unexplained.
func (s segmentation) residue() float64 {
	return lo.SumBy(lo.Range(s.count()), func(i int) float64 { return s.scatter(s.level(i)) })
}

// noise returns the distribution of one point about its level.
func (s segmentation) noise() distuv.StudentsT {
	freedom := float64(max(1, s.points()-s.count()))
	return distuv.StudentsT{Sigma: math.Sqrt(max(s.residue()/freedom, s.leastVariance)), Nu: freedom}
}

// rise returns how far b lies above a, scaled to be as noisy as one point.
func (s segmentation) rise(a, b segment) float64 {
	return (s.mean(b) - s.mean(a)) / math.Sqrt(1/a.size()+1/b.size())
}

// p returns the two-sided p-value of a rise.
func (s segmentation) p(rise float64) float64 { return 2 * s.noise().Survival(math.Abs(rise)) }

// bestCut returns where to cut a segment in two for the least scatter, and that scatter.
func (s segmentation) bestCut(of segment) (at int, least float64) {
	least = math.Inf(1)
	for i := of.from + shortestLevel; i <= of.to-shortestLevel; i++ {
		if scatter := s.scatter(segment{of.from, i}) + s.scatter(segment{i, of.to}); scatter < least {
			at, least = i, scatter
		}
	}
	return at, least
}

// partition returns the edges that cut n points into segments of some least length, with the least sum of costs (optimal partitioning).
// Unlike cutting in two again and again, it sees a short level in the middle of a long one.
func partition(n, shortest int, cost func(segment) float64) []int {
	best, start := make([]float64, n+1), make([]int, n+1)
	for to := 1; to <= n; to++ {
		best[to] = math.Inf(1)
		for from := 0; from <= to-shortest; from++ {
			if total := best[from] + cost(segment{from, to}); total < best[to] {
				best[to], start[to] = total, from
			}
		}
	}
	edges := []int{n}
	for at := n; at > 0; at = start[at] {
		edges = append(edges, start[at])
	}
	slices.Reverse(edges)
	return edges
}

// prune removes the weakest step until each is significant, and lets those that stay find their places again.
func (s *segmentation) prune(alpha float64) {
	for s.count() > 1 {
		step := func(i int) float64 { return math.Abs(s.rise(s.level(i-1), s.level(i))) }
		weakest := lo.MinBy(lo.RangeFrom(1, s.count()-1), func(a, b int) bool { return step(a) < step(b) })
		if s.p(step(weakest)) <= alpha {
			return
		}
		s.edges = slices.Delete(s.edges, weakest, weakest+1)
		for i := max(1, weakest-1); i <= min(weakest, s.count()-1); i++ {
			s.edges[i], _ = s.bestCut(segment{s.edges[i-1], s.edges[i+1]})
		}
	}
}

// slope returns that of a line through y, if it is significant and fits better than steps, and otherwise 0.
func (s segmentation) slope(x, y []float64, cost, alpha float64) float64 {
	_, slope := stat.LinearRegression(x, y, nil, false)
	all := segment{0, len(y)}
	spread := stat.Variance(x, nil) * (all.size() - 1)
	residue := s.scatter(all) - slope*slope*spread
	_, rival := s.bestCut(all)
	if s.count() > 2 {
		rival = min(rival, s.residue()+cost*float64(s.count()-2))
	}
	noise := distuv.StudentsT{Sigma: math.Sqrt(max(residue/(all.size()-2), s.leastVariance) / spread), Nu: all.size() - 2}
	if residue >= rival || 2*noise.Survival(math.Abs(slope)) > alpha {
		return 0
	}
	return slope
}

// robustSigma estimates the noise of y from the distances between neighbours, which a few steps and outliers hardly move.
func robustSigma(y []float64) float64 {
	const medianDistance = 0.954 // between two standard normal points
	distances := lo.Times(len(y)-1, func(i int) float64 { return math.Abs(y[i+1] - y[i]) })
	slices.Sort(distances)
	return median(distances) / medianDistance
}

// outliers returns the points that lie further than gap to one side of their two nearest neighbours.
// It returns only the few furthest, because what happens often is noise.
func outliers(y []float64, gap float64) []int {
	const oneIn = 10
	apart := func(i int) float64 {
		first := min(max(i-1, 0), len(y)-3)
		a, b := y[first+(i-first+1)%3], y[first+(i-first+2)%3]
		return max(y[i]-max(a, b), min(a, b)-y[i])
	}
	found := lo.Filter(lo.Range(len(y)), func(point, _ int) bool { return apart(point) > gap })
	slices.SortStableFunc(found, func(a, b int) int { return cmp.Compare(apart(b), apart(a)) })
	return found[:min(len(found), max(1, len(y)/oneIn))]
}
