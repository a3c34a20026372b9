package verdict

import (
	"math"
	"slices"
	"sort"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// A Scenario takes the records of a load that is sent in phases, in any order, and judges each phase.
type Scenario struct {
	phases  []*phaseTally
	named   map[string]*phaseTally
	outages outageTally
}

type phaseTally struct {
	*result.Load
	tally    *Tally
	recovery recoveryTallies
	soak     soakTally
	work     workTally
	cut      int
	cutLater int
	// until is when the next action begins. The phase answers for its streams, and for an outage that it has met, until then.
	until record.Millis
}

// NewScenario returns an empty tally for the phases of one scenario of a run.
func NewScenario(run *result.Run, phases []*result.Load) *Scenario {
	s := &Scenario{phases: make([]*phaseTally, len(phases)), named: map[string]*phaseTally{}}
	until := record.Millis(math.Inf(1))
	for i, l := range slices.Backward(phases) {
		s.phases[i] = &phaseTally{Load: l, tally: NewTally(TermsOf(run, l)), until: until}
		s.named[l.Name] = s.phases[i]
		if own := s.phases[i].tally.outages; len(own.lenient) > len(s.outages.lenient) { // a phase may lower the pass rate
			s.outages = own
		}
		if l.Phase.Acts() {
			until = l.Phase.From
		}
	}
	return s
}

// At returns the number of the phase that is under way at some time. The last one has no end.
func (s *Scenario) At(t record.Millis) int {
	return sort.Search(len(s.phases)-1, func(i int) bool { return s.phases[i].Phase.To > t })
}

// PhaseOf returns the number of the phase that judges a request: the one in which it was due.
//
// An action or an optional phase is meant to disturb the server, which must not fail the phase before it.
// So it takes over the requests that are open when it begins, unless they have missed the SLO by then.
func (s *Scenario) PhaseOf(r *record.Request) int {
	own := s.At(r.Due)
	for i := own + 1; i <= s.At(r.Finished()) && !s.phases[own].Phase.Optional; i++ {
		next := s.phases[i].Phase
		if (next.Acts() || next.Optional) && onCourse(r, s.phases[own].SLO.For(r, 0), next.From) {
			own = i
		}
	}
	return own
}

// onCourse reports whether a request that was open at some time could then still meet its bounds.
func onCourse(r *record.Request, bounds slo.Bounds, at record.Millis) bool {
	first, stall := at, record.Millis(0)
	for _, output := range r.Output() {
		if output.From <= at {
			first, stall = min(first, output.From), at-output.To
		}
	}
	decode := bounds[slo.TPOT] * record.Millis(max(1, r.AskedOutput-1))
	late := first-r.Due > bounds[slo.TTFT] || at-first > decode || at-r.Due > bounds[slo.E2E] || stall > bounds[slo.Stall]
	return !late // no time is over an absent bound
}

// Add counts a record in the phase that it names.
func (s *Scenario) Add(r *record.Request) {
	p := s.named[r.Load]
	if r.Warmup {
		return
	}
	p.tally.Add(r)
	p.soak.add(r, p.Load)
	s.outages.add(r)
	s.addWork(p, r)
	if r.Cut() {
		during := s.phases[s.At(r.Finished())]
		during.cut++
		p.cutLater += count(p != during && r.Finished() < p.until)
	}
	if p.Phase.Recovers() && r.Status != record.Cancelled {
		loose, _ := leeways(r, p.SLO.For(r, 0))
		allowed := float32(1 - p.SLO.PassRateOf(r.Class))
		p.recovery.add(p.tally.terms.poolOf(r.Class), attempt{due: r.Due, missed: !loose.Met(r), allowed: allowed})
	}
}

// Conclude gives a summary to each phase that was not skipped. The tally must not be used afterwards.
func (s *Scenario) Conclude() {
	outages := s.outages.outages()
	for _, p := range s.phases {
		if p.State == result.Skipped {
			continue
		}
		sum := p.tally.Summary()
		sum.Cut, sum.CutLater = p.cut+p.cutLater, p.cutLater
		sum.Outage = s.outages.weightiest(p.share(outages, p == s.phases[len(s.phases)-1]), &sum)
		if p.Phase.Recovers() {
			sum.Recovery = &result.Recovery{Took: p.recovery.took(p.Phase)}
		}
		p.Summary = &sum
		if p.State == result.Completed {
			sum.Breaches = breaches(p.Phase, &sum)
		}
		p.soak.conclude(p.Load)
	}
	s.judgeCancelled()
}

// share returns the outages that a phase met, each from the start of the phase at the earliest.
func (p *phaseTally) share(outages []result.Outage, last bool) (met []result.Outage) {
	for _, o := range outages {
		o.From, o.To = max(o.From, p.Phase.From), min(o.To, p.until)
		if (o.From < p.Phase.To || last) && o.Length() >= record.ShortestPause {
			met = append(met, o)
		}
	}
	return met
}

// breaches returns the limits of a phase, other than its SLO, that it went over.
func breaches(p *result.Phase, s *result.Summary) (all findings) {
	if limit := record.Of(p.MaxOutage); limit > 0 && s.Outage != nil && s.Outage.Length() > limit {
		all = append(all, result.Finding{Kind: result.OutageTooLong, Latency: s.Outage.Length(), Lag: limit})
	}
	if p.MaxCut != nil && s.Cut > *p.MaxCut {
		all = append(all, result.Finding{Kind: result.TooManyCut, Count: s.Cut, Most: *p.MaxCut})
	}
	if limit := p.Deadline - p.From; s.Recovery != nil {
		all.add(!s.Recovery.Took.Present(), result.Finding{Kind: result.NoRecovery, Latency: p.To - p.From, Lag: limit})
		all.add(s.Recovery.Took > limit, result.Finding{Kind: result.SlowRecovery, Latency: s.Recovery.Took, Lag: limit})
	}
	return all
}

// waived reports whether an optional phase is excused a finding, which is so if that bears only on its SLO.
func waived(f result.Finding) bool {
	return slices.Contains([]result.Kind{
		result.MissedSLO, result.ClassMissedSLO, result.ClassUnsent, result.ClientDelay, result.NoRequests,
		result.Buffered, result.SingleEvent,
	}, f.Kind)
}
