package html

import (
	"cmp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A series is one config of one source.
type series struct {
	name    string
	gpus    float64
	price   float64  // of a GPU for an hour; 0 if it is not known
	offered bool     // its throughput is what was offered, since a surface keeps no measured one
	points  []*point // in order of size
}

// A point is one load, with its trials pooled.
type point struct {
	*result.Load
	axis     axis
	x        float64
	rejected bool             // a search did not accept it as a rate that the server holds
	requests int              // of every trial, finished or not
	failures []result.Failure // likewise
	// Tokens a second, of successful requests; 0 if not known.
	outputRate, inputRate float64
}

// in returns p's verdict in a tier.
func (p *point) in(tier slo.Tier) result.Verdict {
	return p.VerdictIn(slices.Index(p.SLO.AllTiers(), tier))
}

// tier returns the figures of a decided point in one of its tiers.
func (p *point) tier(tier slo.Tier) result.Tier {
	return p.Summary.Tiers[slices.Index(p.SLO.AllTiers(), tier)]
}

// tokenRate returns the tokens a second that p is paid for: those put out or, where it generates none, those taken in.
func (p *point) tokenRate() float64 {
	if p.Summary.OnlyNonGenerative() {
		return p.inputRate
	}
	return p.outputRate
}

// onlyNonGenerative reports whether the loads of some series sent nothing but embeddings and rerank requests.
func onlyNonGenerative(all []*series) bool {
	var loads []*result.Load
	for _, s := range all {
		for _, p := range s.points {
			loads = append(loads, p.Load)
		}
	}
	return report.OnlyNonGenerative(loads)
}

// tierName names a tier as the loads that have it do.
func tierName(all []*series, tier slo.Tier) string {
	var names []string
	for _, s := range all {
		for _, p := range s.points {
			if slices.Contains(p.SLO.AllTiers(), tier) {
				names = plain.AppendNew(names, p.SLO.TierName(tier))
			}
		}
	}
	return strings.Join(names, ", ")
}

// An axis is what sets the size of a load, with its unit.
type axis string

const (
	byRate        axis = "Offered rate (requests/s)"
	bySpeed       axis = "Speed (times the trace's own)"
	byConcurrency axis = "Concurrency (requests in flight)"
	byWave        axis = "Wave size (requests sent together)"
)

func axes() []axis { return []axis{byRate, bySpeed, byConcurrency, byWave} }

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

// allTiers returns every tier that some load has, in order of appearance.
func allTiers(all []*series) (tiers []slo.Tier) {
	for _, s := range all {
		for _, p := range s.points {
			tiers = plain.AppendNew(tiers, p.SLO.AllTiers()...)
		}
	}
	return tiers
}

func (s *subject) addSeries() {
	for _, c := range s.configs {
		own := &series{name: s.configName(c.Name), gpus: cmp.Or(c.GPUs, 1), price: cmp.Or(s.GPUHourPrice, s.Run.Settings.GPUHourPrice), offered: s.Surface != nil}
		for _, l := range verdict.Loads(s.Run, c.Name) {
			own.points = append(own.points, s.point(l))
		}
		slices.SortStableFunc(own.points, func(a, b *point) int { return cmp.Or(cmp.Compare(a.axis, b.axis), cmp.Compare(a.x, b.x)) })
		s.series = append(s.series, own)
	}
}

func (s *subject) point(pooled *result.Load) *point {
	p := &point{Load: pooled}
	p.axis, p.x = sizeOf(pooled)
	for _, l := range s.Run.Loads {
		if l.Config == p.Config && l.Name == p.Name && l.Summary != nil {
			p.requests, p.failures = p.requests+l.Summary.Requests-l.Summary.Missing, append(p.failures, l.Summary.Failures...)
			p.rejected = p.rejected || l.Probe && !s.Run.Accepted(l)
		}
	}
	switch sum := p.Summary; {
	case !p.Decided():
	case s.Surface == nil && sum.Elapsed > 0:
		p.outputRate, p.inputRate = sum.OutputRate, float64(sum.InputTokens)/sum.Elapsed.Seconds()
	case s.Surface != nil && slices.ContainsFunc(p.SLO.AllTiers(), func(tier slo.Tier) bool { return p.in(tier) == result.Feasible }):
		// A surface's elapsed time is of no use: in another tool's file it may be how long a simulation took to compute.
		served, contract := p.Rate*float64(sum.Requests-sum.Failed)/float64(sum.Requests), s.Surface.Contract
		p.outputRate, p.inputRate = served*float64(contract.OutputTokens), served*float64(contract.InputTokens)
	}
	return p
}
