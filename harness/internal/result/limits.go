package result

import (
	"cmp"
	"slices"

	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// classes returns the classes of requests that a load sends. Of a surface, only their names are known.
func (r *Run) classes(l *Load) []workload.Class {
	classes := r.Settings.Workload
	if l.Class != nil {
		return l.Class.Over(classes)
	}
	if classes != nil || l.Summary == nil {
		return classes
	}
	classes = plain.Each(l.Summary.Groups, func(g Group) workload.Class { return workload.Class{Name: g.Class} })
	return slices.CompactFunc(classes, func(a, b workload.Class) bool { return a.Name == b.Name })
}

// OwnRates is [workload.OwnRates] for a load.
func (r *Run) OwnRates(l *Load) string { return workload.OwnRates(r.classes(l)) }

// A ClassSLO holds the limits that apply to one class of a mix: its own, and those that it inherits.
type ClassSLO struct {
	Name string
	SLO  slo.SLO
}

// ClassSLOs returns the limits on each class of a load, or nil if no class has any of its own.
func (r *Run) ClassSLOs(l *Load) (all []ClassSLO) {
	if len(l.SLO.Classes) == 0 {
		return nil
	}
	for _, c := range r.classes(l) {
		own, applied := l.SLO.Class(c.Name), slo.SLO{PassRate: l.SLO.PassRateOf(c.Name)}
		for m := range slo.Count {
			applied.Limits[m] = cmp.Or(own[m], l.SLO.Limits[m])
		}
		if l.SLO.NonGenerative || !apis.Generates(c.API) {
			applied = applied.ForNonGenerative()
			applied.Limits[slo.TTFT] = cmp.Or(own[slo.TTFT], applied.Limits[slo.TTFT])
		}
		all = append(all, ClassSLO{c.Name, applied})
	}
	return all
}

// ownTPOT reports whether every class of a load that generates text has a limit of its own on TPOT, so that no tier applies.
func (r *Run) ownTPOT(l *Load) bool {
	classes := r.ClassSLOs(l)
	return classes != nil && !l.SLO.NonGenerative && !slices.ContainsFunc(classes, func(c ClassSLO) bool {
		return !c.SLO.NonGenerative && l.SLO.Class(c.Name)[slo.TPOT].IsZero()
	})
}

// Applied returns l for display: without tiers, if no request was held to them.
func (r *Run) Applied(l *Load) *Load {
	if !r.ownTPOT(l) {
		return l
	}
	applied := *l
	applied.SLO.Limits[slo.TPOT], applied.SLO.Tiers = slo.Limit{}, nil
	return &applied
}

// TierName names one of a load's tiers for people, by the limit that applies in it.
func (r *Run) TierName(l *Load, tier slo.Tier) string {
	if r.ownTPOT(l) {
		return "each class's TPOT limit"
	}
	return l.SLO.TierName(tier)
}
