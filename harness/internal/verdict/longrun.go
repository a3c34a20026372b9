package verdict

import (
	"cmp"
	"math"
	"slices"

	"gonum.org/v1/gonum/mathext"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// How often chance may make a load look better or worse than the long run's pass rate, when that is just at its limit.
const (
	wrongPass = 0.1
	wrongFail = 0.01
)

const (
	// Requests that are in flight together share much of their fate. With typical arrivals, they are worth so many trials.
	trialsInFlight = 8
	// A load of fewer request durations than peakDurations has lower peaks than the long run. That matters if
	// latencies are over the share nearLimit of their limits, and then the requests in flight are worth only trialsNearLimit.
	peakDurations, nearLimit, trialsNearLimit = 15, 0.75, 3
	// A server that queues only at its peaks, for queuedShare of the TTFT limit, may be near a cliff that rare peaks take it over.
	// Then they are worth only trialsInQueue. A search has no need of this, since it stays clear of the rates that fared badly.
	queuedShare, trialsInQueue = 0.3, 1.5
	// Typical arrivals also have about the right number of busy periods, so a burst of misses counts as up to so many trials.
	trialsPerBurst = 4
	// Misses are one burst if their arrivals are no further apart than this.
	burstGap = 3
	// A share of misses that is this much over the allowed one needs no more evidence.
	farOutside = 0.2
	// No number of requests could show a pass rate of 1, so a load without a miss is then held to this share of them.
	leastAllowed = 0.01
)

// Trials are the evidence of a pass rate: so many misses in so many independent trials. Neither need be whole.
type Trials struct{ Missed, Of float64 }

// AtMost returns the probability of no more misses than t has, if each trial misses with some probability.
func (t Trials) AtMost(p float64) float64 {
	if t.Missed >= t.Of {
		return 1
	}
	return mathext.RegIncBeta(t.Of-t.Missed, t.Missed+1, 1-p)
}

// Holds reports whether t shows that the long run has the pass rate.
func (t Trials) Holds(passRate float64) bool { return t.AtMost(Allowed(passRate)) <= wrongPass }

// HoldsWith reports whether t shows that together with the trials of a load at the same rate or a higher one, which does no better.
func (t Trials) HoldsWith(other Trials, passRate float64) bool {
	return t.Missed <= Allowed(passRate)*t.Of && Trials{Missed: t.Missed + other.Missed, Of: t.Of + other.Of}.Holds(passRate)
}

// Unlikely reports whether t has more misses than chance explains at the pass rate.
func (t Trials) Unlikely(passRate float64) bool {
	passes := Trials{Missed: t.Of - t.Missed, Of: t.Of}
	return t.Missed > 0 && passes.AtMost(passRate) <= wrongFail
}

// Fails reports whether t, of typical arrivals, shows that the long run falls short of the pass rate.
func (t Trials) Fails(passRate float64) bool {
	return FarOutside(t.Missed/t.Of, passRate) || t.Unlikely(passRate)
}

// Allowed returns the share of misses that evidence is held against.
func Allowed(passRate float64) float64 { return cmp.Or(1-passRate, leastAllowed) }

// FarOutside reports whether a share of misses disproves the pass rate by itself.
func FarOutside(missed, passRate float64) bool { return missed >= 1-passRate+farOutside*passRate }

// Clustering returns how many requests are worth one trial, if so many are in flight on average and no bursts have been seen.
func Clustering(inFlight float64) float64 { return max(1, inFlight/trialsInFlight) }

// misses follows the requests of one tier that missed its limits, or came near them.
type misses struct {
	requests, near, queued int
	indices                []int32
	classes                classTally
}

func (m *misses) add(r *record.Request, terms slo.SLO, tier int) {
	bounds := terms.For(r, tier)
	m.requests++
	if !bounds.Met(r) {
		m.indices = append(m.indices, int32(r.Index))
	}
	m.queued += count(slo.TTFT.Of(r) > queuedShare*bounds[slo.TTFT])
	for i := range bounds {
		bounds[i] *= nearLimit
	}
	m.near += count(!bounds.Met(r))
	m.classes.add(r, terms, tier)
}

// clustering is [Clustering] for a load with these misses.
func (m *misses) clustering(inFlight float64, terms Terms) float64 {
	missed, least := m.indices, Clustering(inFlight)
	n := float64(m.requests)
	allowed := Allowed(terms.SLO.PassRate) * n
	if n < peakDurations*inFlight && float64(m.near) > allowed {
		least = max(least, inFlight/trialsNearLimit)
	}
	if !terms.Probe && float64(m.queued) > allowed && 2*m.queued < m.requests {
		least = max(least, inFlight/trialsInQueue)
	}
	slices.Sort(missed)
	squares, first := 0.0, 0
	for i := range missed {
		if i+1 == len(missed) || float64(missed[i+1]-missed[i]) > burstGap*max(1, terms.sparsity) {
			squares, first = squares+math.Pow(float64(i+1-first), 2), i+1
		}
	}
	burst := squares / max(1, float64(len(missed))) // the size of the one that a miss belongs to, on average
	return max(least, burst/trialsPerBurst)
}

// TrialsOf returns what the requests of a load are worth in one tier.
func TrialsOf(s *result.Summary, tier int) Trials {
	t := s.Tiers[tier]
	each := max(1, t.Clustering)
	return Trials{Missed: float64(s.Requests-t.Passed) / each, Of: float64(s.Requests) / each}
}

// unproven returns why an open loop does not show that the long run would have the same result in a tier, or nil if it does.
// unsteady is why the server was not shown to be in a steady state, if it was not.
func (m *misses) unproven(s *result.Summary, tier int, terms Terms, unsteady *result.Finding) *result.Finding {
	t, trials, passRate := s.Tiers[tier], TrialsOf(s, tier), terms.SLO.PassRate
	tooClose := &result.Finding{Kind: result.TooClose, Count: t.Passed, Of: s.Requests, Value: passRate}
	// A pool may have so few requests that chance puts it far outside its pass rate.
	chance := terms.sparsity > 0 && !Trials{Missed: float64(s.Requests - t.Passed), Of: float64(s.Requests)}.Unlikely(passRate)
	switch {
	case s.Sustained == result.FellBehind:
		return nil
	case !t.Feasible && (terms.Whole || t.ShortClass != nil || trials.Fails(passRate) && !chance):
		return nil
	case !t.Feasible:
		return tooClose
	case unsteady != nil, terms.Whole:
		return unsteady
	case !trials.Holds(passRate):
		return tooClose
	}
	return m.classes.unshown(s, tier, terms)
}
