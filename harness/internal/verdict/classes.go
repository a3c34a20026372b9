package verdict

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// classRequests is how many requests it takes to test a class.
const classRequests = 3

// A classTally gathers, for one tier, what the requests of other classes can say for a class. The zero value is ready.
type classTally struct {
	own map[string]outcomes
	// all holds how all requests would have fared under a class's own limits, and under "" those of the other classes.
	all map[string]outcomes
}

// outcomes sums up how some requests fared under some limits.
type outcomes struct {
	requests, missed int
	spare            float64 // the share of its tightest limit that each had to spare
}

func (o outcomes) with(r *record.Request, bounds slo.Bounds) outcomes {
	if !bounds.Met(r) {
		return outcomes{o.requests + 1, o.missed + 1, o.spare}
	}
	used := record.Millis(0)
	for m := range slo.Count {
		used = max(used, (m.Of(r) / bounds[m]).Or(0))
	}
	return outcomes{o.requests + 1, o.missed, o.spare + 1 - float64(used)}
}

func (o outcomes) meanSpare() float64 { return o.spare / float64(max(1, o.requests)) }

func (c *classTally) add(r *record.Request, terms slo.SLO, tier int) {
	if r.Class == "" {
		return
	}
	if c.own == nil {
		c.own, c.all = map[string]outcomes{}, map[string]outcomes{}
	}
	c.own[r.Class] = c.own[r.Class].with(r, terms.For(r, tier))
	other := *r
	other.TTFTLimit = record.Absent
	for _, class := range append([]slo.Class{{}}, terms.Classes...) {
		other.Class = class.Name
		c.all[class.Name] = c.all[class.Name].with(r, terms.For(&other, tier))
	}
}

// evidence returns the best evidence that a class has the pass rate.
//
// A rare class would take very long to have enough requests of its own. All classes wait in the same queue, so the others
// may stand in for it, if it has at least half as much of its limits to spare as they would have.
func (c *classTally) evidence(s *result.Summary, tier int, own result.ClassScore, passRate float64) result.Evidence {
	clustering := max(1, s.Tiers[tier].Clustering)
	each := max(1, clustering*float64(own.Requests)/float64(s.Requests)) // the rarer they are, the less of their fate they share
	best := result.Evidence{Missed: float64(own.Requests-own.Passed) / each, Of: float64(own.Requests) / each, Requests: own.Requests}
	all, hasLimits := c.all[own.Class]
	if !hasLimits {
		all = c.all[""]
	}
	others := result.Evidence{Missed: float64(all.missed) / clustering, Of: float64(all.requests) / clustering, Requests: all.requests}
	if 2*c.own[own.Class].meanSpare() >= all.meanSpare() && weaker(best, others, passRate) {
		return others
	}
	return best
}

// weaker reports whether a says less for a pass rate than b does.
func weaker(a, b result.Evidence, passRate float64) bool {
	return TrialsIn(a).AtMost(Allowed(passRate)) > TrialsIn(b).AtMost(Allowed(passRate))
}

// TrialsIn returns the trials of some evidence.
func TrialsIn(e result.Evidence) Trials { return Trials{Missed: e.Missed, Of: e.Of} }

// weakest returns the evidence of a tier as a whole, or that of a class if it is weaker.
func (c *classTally) weakest(s *result.Summary, tier int, passRate float64) result.Evidence {
	whole := TrialsOf(s, tier)
	weakest := result.Evidence{Missed: whole.Missed, Of: whole.Of, Requests: s.Requests}
	for _, own := range s.Tiers[tier].Classes {
		if e := c.evidence(s, tier, own, passRate); weaker(e, weakest, passRate) {
			weakest = e
		}
	}
	return weakest
}

// unshown returns the first class whose pass rate a tier does not show, or nil.
func (c *classTally) unshown(s *result.Summary, tier int, terms Terms) *result.Finding {
	classes, passRate := slices.Clone(s.Tiers[tier].Classes), terms.SLO.PassRate
	for _, name := range terms.Classes {
		if !slices.ContainsFunc(classes, func(own result.ClassScore) bool { return own.Class == name }) {
			classes = append(classes, result.ClassScore{Class: name})
		}
	}
	fewest := classRequests
	if terms.Trace { // it may have no more
		fewest = 1
	}
	for _, own := range classes {
		untested := own.Requests < fewest && slices.Contains(terms.Classes, own.Class)
		missed := 1 - float64(own.Passed)/float64(max(1, own.Requests))
		if untested || FarOutside(missed, passRate) || !TrialsIn(c.evidence(s, tier, own, passRate)).Holds(passRate) {
			return &result.Finding{Kind: result.ClassUntested, Name: own.Class, Count: own.Passed, Of: own.Requests}
		}
	}
	return nil
}
