package gate

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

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
func (s segmentation) residue() (sum float64) {
	for i := range s.count() {
		sum += s.scatter(s.level(i))
	}
	return sum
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

// propose finds the levels with the least sum of scatter and a cost for each (optimal partitioning).
// Unlike cutting in two again and again, it sees a short level in the middle of a long one.
func (s *segmentation) propose(cost float64) {
	n := s.points()
	best, start := make([]float64, n+1), make([]int, n+1)
	for to := 1; to <= n; to++ {
		best[to] = math.Inf(1)
		for from := 0; from <= to-shortestLevel; from++ {
			if total := best[from] + cost + s.scatter(segment{from, to}); total < best[to] {
				best[to], start[to] = total, from
			}
		}
	}
	s.edges = []int{n}
	for at := n; at > 0; at = start[at] {
		s.edges = append(s.edges, start[at])
	}
	slices.Reverse(s.edges)
}

// prune removes the weakest step until each is significant, and lets those that stay find their places again.
func (s *segmentation) prune(alpha float64) {
	for s.count() > 1 {
		weakest, least := 0, math.Inf(1)
		for i := 1; i < s.count(); i++ {
			if rise := math.Abs(s.rise(s.level(i-1), s.level(i))); rise < least {
				weakest, least = i, rise
			}
		}
		if s.p(least) <= alpha {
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
	distances := make([]float64, len(y)-1)
	for i := range distances {
		distances[i] = math.Abs(y[i+1] - y[i])
	}
	slices.Sort(distances)
	return median(distances) / medianDistance
}

// outliers returns the points that lie further than gap to one side of their two nearest neighbours.
// It returns only the few furthest, because what happens often is noise.
func outliers(y []float64, gap float64) (found []int) {
	const oneIn = 10
	apart := func(i int) float64 {
		first := min(max(i-1, 0), len(y)-3)
		a, b := y[first+(i-first+1)%3], y[first+(i-first+2)%3]
		return max(y[i]-max(a, b), min(a, b)-y[i])
	}
	for i := range y {
		if apart(i) > gap {
			found = append(found, i)
		}
	}
	slices.SortStableFunc(found, func(a, b int) int { return cmp.Compare(apart(b), apart(a)) })
	return found[:min(len(found), max(1, len(y)/oneIn))]
}
