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
	phases    []*phaseTally
	named     map[string]*phaseTally
	outages   outageTally
	cuts      []cutStream
	concluded bool
}

type cutStream struct {
	at record.Millis
	of *phaseTally
}

type phaseTally struct {
	*result.Load
	tally *Tally
	// whole also has the requests that a later phase has taken over. It is nil if none can.
	whole    *Tally
	best     result.Score // of whole, if all of those had passed
	recovery recoveryTallies
	soak     soakTally
	work     workTally
	cut      int
	// until is when the next action begins. The phase answers for its streams, and for an outage that it has met, until then.
	until record.Millis
}

// NewScenario returns an empty tally for the phases of one scenario of a run.
func NewScenario(run *result.Run, phases []*result.Load) *Scenario {
	s := &Scenario{phases: make([]*phaseTally, len(phases)), named: map[string]*phaseTally{}}
	until, disturbed := record.Millis(math.Inf(1)), false
	for i, l := range slices.Backward(phases) {
		s.phases[i] = &phaseTally{Load: l, tally: NewTally(TermsOf(run, l)), until: until}
		s.named[l.Name] = s.phases[i]
		if own := s.phases[i].tally.outages; len(own.lenient) > len(s.outages.lenient) { // a phase may lower the pass rate
			s.outages = own
		}
		if disturbed && !l.Phase.Optional {
			s.phases[i].whole = NewTally(TermsOf(run, l))
		}
		disturbed = disturbed || l.Phase.Acts() || l.Phase.Optional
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
	own := p.blamed(r)
	p.tally.Add(own)
	p.addWhole(own, false)
	if due := s.phases[s.At(r.Due)]; due != p && r.Status != record.Cancelled {
		due.addWhole(r, true)
		due.addAttempt(r, false)
	}
	p.soak.add(r, p.Load)
	s.outages.add(r)
	s.addWork(p, r)
	if r.Cut() {
		s.phases[s.At(r.Finished())].cut++
		s.cuts = append(s.cuts, cutStream{r.Finished(), p})
	}
	loose, _ := leeways(r, p.SLO.For(r, 0))
	p.addAttempt(r, !loose.Met(r))
}

// blamed returns a request as its phase sees it. One that a later action broke would have been taken over, had it not been late already.
func (p *phaseTally) blamed(r *record.Request) *record.Request {
	if !r.Failed() || !r.Sent() || r.Status == record.Timeout || r.Finished() < p.until || p.Phase.Optional {
		return r
	}
	late := *r
	late.Status, late.Error = record.AlreadyLate, "it had missed the SLO before a later action began"
	return &late
}

func (p *phaseTally) addAttempt(r *record.Request, missed bool) {
	if p.Phase.Recovers() && r.Status != record.Cancelled {
		p.recovery.add(p.tally.terms.poolOf(r.Class), attempt{due: r.Due, missed: missed, allowed: float32(1 - p.SLO.PassRateOf(r.Class))})
	}
}

func (p *phaseTally) addWhole(r *record.Request, takenOver bool) {
	if p.whole == nil {
		return
	}
	p.whole.Add(r)
	if p.Phase.Counts(r) && r.Status != record.Cancelled {
		best := score(r, p.SLO.For(r, 0), p.SLO)
		best.Passed = max(best.Passed, count(takenOver))
		p.best.Add(best)
	}
}

// Conclude gives a summary to each phase that was not skipped. It does so once, and no record may be added afterwards.
func (s *Scenario) Conclude() {
	if s.concluded {
		return
	}
	s.concluded = true
	outages := s.outages.outages()
	for _, p := range s.phases {
		if p.State == result.Skipped {
			continue
		}
		sum, reach := p.summary(), s.reach(p)
		for _, c := range s.cuts {
			sum.CutLater += count(s.phases[s.At(c.at)] != p && c.at >= p.Phase.From && c.at < p.until && (c.of == p || c.at < reach))
		}
		sum.Cut = p.cut + sum.CutLater
		met := s.share(p, outages, reach, &sum)
		sum.Outage = s.outages.judge(met, &sum)
		if p.Phase.Recovers() {
			sum.Recovery = &result.Recovery{Took: p.recovery.took(p.Phase, met)}
		}
		p.Summary = &sum
		if p.State == result.Completed {
			sum.Breaches = breaches(p.Phase, &sum, s.outages.unseen(p.Phase.From, min(reach, s.phases[len(s.phases)-1].Phase.To)))
		}
		p.soak.conclude(p.Load)
	}
	s.judgeCancelled()
}

// summary judges a phase on the requests that it kept. With long replies those are few, and hold all its early misses.
// So it has also held if it did with those that were taken over, and has failed only if they could not save it.
func (p *phaseTally) summary() result.Summary {
	kept := p.tally.Summary()
	if p.whole == nil || kept.Verdict == result.Feasible {
		return kept
	}
	whole := p.whole.Summary()
	whole.Lent = whole.Requests - kept.Requests
	switch {
	case whole.Verdict == result.Feasible:
		return whole
	case whole.Lent > 0 && !kept.Tiers[0].Feasible && Feasible(p.best, whole.Requests, p.SLO.PassRate):
		kept.Findings = slices.DeleteFunc(kept.Findings, func(f result.Finding) bool { return f.Kind == result.NoRequests })
		kept.Findings = append(kept.Findings, result.Finding{Kind: result.TakenOver, Count: whole.Lent, Of: whole.Requests})
		conclude(&kept, p.SLO.PassRate)
	}
	return kept
}

// reach returns until when a phase answers for all that happens: the end of the phase in which its action ended, or else its own.
func (s *Scenario) reach(p *phaseTally) record.Millis {
	last := s.At(max(p.Phase.From, p.Phase.Acted))
	if last == len(s.phases)-1 {
		return p.until
	}
	return min(p.until, s.phases[last].Phase.To)
}

// share returns the outages that a phase met, each from the start of the phase at the earliest.
// What is still an ordinary wait when the next action begins is that action's from then on.
func (s *Scenario) share(p *phaseTally, outages []result.Outage, reach record.Millis, sum *result.Summary) (met []result.Outage) {
	for _, o := range outages {
		o.From = max(o.From, p.Phase.From)
		if o.From < p.until && o.To > p.until {
			before := result.Outage{Interval: record.Interval{From: o.From, To: p.until}, Failed: len(s.outages.failuresIn(o.From, p.until))}
			if !s.outages.judge([]result.Outage{before}, sum).Unusual {
				o = before
			}
		}
		if o.From < reach && o.Length() >= record.ShortestPause {
			met = append(met, o)
		}
	}
	return met
}

// breaches returns the limits of a phase, other than its SLO, that it went over. An outage may have lasted for the unseen time.
func breaches(p *result.Phase, s *result.Summary, unseen record.Millis) (all findings) {
	if limit := record.Of(p.MaxOutage); limit > 0 && s.Outage != nil && s.Outage.Length() > limit {
		all = append(all, result.Finding{Kind: result.OutageTooLong, Latency: s.Outage.Length(), Lag: limit})
	} else if limit > 0 && unseen > limit {
		all = append(all, result.Finding{Kind: result.OutageUnseen, Latency: unseen, Lag: limit})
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
		result.Buffered, result.SingleEvent, result.Overcounted,
	}, f.Kind)
}
