// Package chart places the figures of runs in the charts, strips and grids of a document. Package report chooses what is drawn.
package chart

import (
	"cmp"
	"slices"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A Series is one config of one run.
type Series struct {
	name    string
	run     *result.Run
	gpus    float64
	offered bool     // its throughput is what was offered, since a surface keeps no measured one
	points  []*point // in order of size
	phases  []*point // which have no size, and no curve
}

// A point is one load, with its trials pooled.
type point struct {
	*result.Load
	axis       axis
	x          float64
	rejected   bool             // a search did not accept it as a rate that the server holds
	requests   int              // of every trial, finished or not
	failures   []result.Failure // likewise
	outputRate float64          // tokens a second, of successful requests; 0 if not known
}

// NewSeries returns a config's loads under a name.
func NewSeries(run *result.Run, c *result.Config, name string) *Series {
	s := &Series{name: name, run: run, gpus: cmp.Or(c.GPUs, 1), offered: run.Surface}
	trials := slices.DeleteFunc(slices.Clone(run.Loads), func(l *result.Load) bool { return l.Config != c.Name || l.Summary == nil })
	for _, pooled := range verdict.Loads(run, c.Name) {
		p := &point{Load: run.Applied(pooled)}
		p.axis, p.x = sizeOf(pooled)
		for _, l := range trials {
			if l.Name == p.Name {
				p.requests += l.Summary.Requests - l.Summary.Missing
				p.failures = append(p.failures, l.Summary.Failures...)
				p.rejected = p.rejected || l.Probe && !run.Accepted(l)
			}
		}
		switch {
		case p.Phase != nil:
			s.phases = append(s.phases, p)
			continue
		case !p.Decided():
		case !s.offered:
			p.outputRate = p.Summary.OutputRate
		case slices.ContainsFunc(p.SLO.AllTiers(), func(tier slo.Tier) bool { return p.in(tier) == result.Feasible }):
			// A surface's elapsed time is of no use: in another tool's file it may be how long a simulation took to compute.
			p.outputRate = p.Offered() * float64(p.Summary.OutputTokens) / float64(p.Summary.Requests)
		}
		s.points = append(s.points, p)
	}
	slices.SortStableFunc(s.points, func(a, b *point) int { return cmp.Or(cmp.Compare(a.axis, b.axis), cmp.Compare(a.x, b.x)) })
	return s
}

// in returns p's verdict in a tier.
func (p *point) in(tier slo.Tier) result.Verdict {
	return p.VerdictIn(slices.Index(p.SLO.AllTiers(), tier))
}

func anyPoint(all []*Series, match func(*point) bool) bool {
	return slices.ContainsFunc(all, func(s *Series) bool { return slices.ContainsFunc(s.points, match) })
}

// onlyNonGenerative reports whether the loads of some series sent nothing but embeddings and rerank requests.
func onlyNonGenerative(all []*Series) bool {
	var loads []*result.Load
	for _, s := range all {
		for _, p := range s.points {
			loads = append(loads, p.Load)
		}
	}
	return figure.OnlyNonGenerative(loads)
}

// An axis is what sets the size of a load, with its unit.
type axis string

const (
	byRate        axis = "Offered rate (requests/s)"
	bySpeed       axis = "Speed (times the trace's own)"
	byConcurrency axis = "Concurrency (requests in flight)"
	byWave        axis = "Wave size (requests sent together)"
)

var axes = []axis{byRate, bySpeed, byConcurrency, byWave}

func sizeOf(l *result.Load) (axis, float64) {
	switch {
	case l.Waves:
		return byWave, float64(l.Concurrency)
	case l.Concurrency > 0:
		return byConcurrency, float64(l.Concurrency)
	case l.Speed > 0:
		return bySpeed, l.Speed
	}
	return byRate, l.Rate
}

// BySize orders loads from the lightest to the heaviest.
func BySize(a, b *result.Load) int {
	_, x := sizeOf(a)
	_, y := sizeOf(b)
	return cmp.Compare(x, y)
}
