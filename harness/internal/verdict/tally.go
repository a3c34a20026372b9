package verdict

import (
	"cmp"
	"slices"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// Terms are what a load is judged by, besides its records.
type Terms struct {
	SLO         slo.SLO
	OpenLoop    bool          // arrivals did not wait for replies
	EndsUnknown bool          // its records do not say which replies were free to end by themselves
	Trace       bool          // they follow a trace, and so have no steady rate
	Cycle       int           // the arrivals of that trace, if it may have been played more than once
	Whole       bool          // they are all the traffic that is asked about, and not a sample of it
	Probe       bool          // a search chose its rate
	Counted     result.Span   // the zero value is every arrival
	Lasted      record.Millis // stands in where the records lack their times
	Classes     []string      // those of its mix
	Tenants     []string      // those of them that have a key or headers of their own, and so may have their own rate limits
	// Phase is set for a part of a scenario. That is judged on just its requests, and need not be steady.
	Phase *result.Phase
	// Unshared says that no two synthetic prompts were meant to share a prefix,
	// so that cache hits beyond TemplateTokens and a block are an accident.
	Unshared       bool
	TemplateTokens int
	Margin         *result.Margin // of a predicted load

	part     bool    // they are only some of a load's requests
	sparsity float64 // how many the load has for each of them
	// drawn are times, in ms, at which requests whose records keep only their order might have been due.
	drawn []float64
}

// TermsOf returns the terms of one of a run's loads.
func TermsOf(run *result.Run, l *result.Load) Terms {
	terms := Terms{SLO: l.SLO, OpenLoop: l.OpenLoop(), Trace: l.Speed > 0, Unshared: !l.Shared, EndsUnknown: l.Definitions == 0}
	terms.Counted, terms.Classes, terms.Cycle, terms.Whole = l.Counted, l.Classes, l.Cycle(), terms.Trace && !l.Probe
	terms.Probe, terms.Phase, terms.Lasted, terms.Margin = l.Probe, l.Phase, l.Lasted, l.Margin
	if l.File != "" && l.Lasted > 0 && l.Arrival != nil {
		for at := range l.Arrival.Times(l.Rate, 1) {
			if terms.drawn = append(terms.drawn, 1000*at); len(terms.drawn) >= l.Requests {
				break
			}
		}
	}
	for _, c := range run.Settings.Workload {
		if c.OwnKey || c.HeaderNames != nil {
			terms.Tenants = append(terms.Tenants, c.Name)
		}
	}
	if server := run.ServerOf(l); server != nil {
		terms.TemplateTokens = server.TemplateTokens
		for _, other := range server.Others {
			terms.TemplateTokens = max(terms.TemplateTokens, other.TemplateTokens)
		}
	}
	return terms
}

// A Tally takes a load's records in any order and keeps only what a [result.Summary]
// needs: a few numbers a request.
type Tally struct {
	terms         Terms
	sum           result.Summary // the counts so far
	validity      validity
	groups        groupTallies
	replies       replyTally
	nonGenerative nonGenerativeTally
	sessions      sessionTally
	outages       outageTally
	parts         parts
	onlyFigures   bool // it keeps nothing by arrival

	limited   [slo.Count]longSeries
	wait, lag longSeries
	sampled   []longSeries // of each of [figure.OfLoad]

	// By arrival: a conversation is due with its first turn and finished with its last.
	arrivals, drawn     arrivals
	missed              []misses // by tier
	margins             []leeway // likewise, at the ends of a prediction's margin
	allowance           allowanceTally
	firstSent, lastSent record.Millis
	sent                int // arrivals of a phase, those that it cancelled included
	worst               float64
}

// NewTally returns an empty tally.
func NewTally(terms Terms) *Tally {
	t := &Tally{terms: terms, worst: 1, firstSent: record.Absent, sessions: sessionTally{}, outages: newOutageTally(terms)}
	t.sampled = make([]longSeries, len(figure.OfLoad))
	t.sum.Misses.Worst = -1
	for m := range slo.Count {
		t.sum.Misses.Of[m].Limit = record.Absent
	}
	for _, tier := range terms.SLO.AllTiers() {
		t.sum.Tiers = append(t.sum.Tiers, result.Tier{TPOT: tier.Millis()})
	}
	t.validity.tiers = make([]leeway, len(t.sum.Tiers))
	t.missed, t.margins = make([]misses, len(t.sum.Tiers)), make([]leeway, len(t.sum.Tiers))
	return t
}

// Add counts r, unless it is warm-up or lies outside the part that counts.
func (t *Tally) Add(r *record.Request) {
	// Under overload, the end of another tool's run cuts off the slowest requests. One that was over a limit by then has missed it.
	if r.Status == record.Cancelled && t.terms.Phase == nil {
		ended := *r
		if ended.Status = record.OK; ended.E2E.Present() && !t.terms.SLO.For(r, 0).Met(&ended) {
			r = &ended
		}
	}
	if t.terms.Phase == nil && !t.terms.part && !r.Warmup { // a scenario finds these across its phases
		t.outages.add(r)
		t.sum.Cut += count(r.Cut() && (!t.terms.Probe || r.Status != record.Timeout)) // a probe has little patience
	}
	t.sum.Cancelled += count(r.Status == record.Cancelled)
	if !t.terms.Counted.Counts(r) || !t.terms.Phase.Counts(r) {
		return
	}
	t.sent += count(t.terms.Phase != nil && r.Turn <= 1)
	if r.Status == record.Cancelled {
		return
	}
	t.parts.add(r, t.terms)
	for tier := range t.sum.Tiers {
		bounds := t.terms.SLO.For(r, tier)
		t.sum.Tiers[tier].Add(score(r, bounds, t.terms.SLO))
		t.validity.tiers[tier].add(r, bounds, t.terms.SLO)
		if m := t.terms.Margin; m != nil {
			t.margins[tier].best.Add(score(new(m.Low.Of(r)), bounds, t.terms.SLO))
			t.margins[tier].worst.Add(score(new(m.High.Of(r)), bounds, t.terms.SLO))
		}
		if t.terms.Phase == nil && !t.onlyFigures {
			t.missed[tier].add(r, t.terms.SLO, tier)
		}
	}
	bounds := t.terms.SLO.For(r, 0)
	passed := bounds.Met(r)
	t.addBounds(bounds)
	t.sum.Requests++
	t.addTimes(r)
	t.groups.add(r, passed)
	if r.Inputs > 0 || t.terms.SLO.NonGenerative { // a row of a trace that was never sent has no inputs
		t.nonGenerative.add(r, passed)
	}
	t.sessions.add(r, passed)
	t.allowance.add(r, t.terms.Tenants...)
	t.validity.add(r, bounds, t.terms)
	if r.OK() {
		t.addSuccess(r, bounds)
	} else {
		t.sum.Failed++
		t.sum.Failures = result.AddFailure(t.sum.Failures, result.Failure{Kind: r.Status, Count: 1, Example: r.Error})
	}
}

func score(r *record.Request, bounds slo.Bounds, terms slo.SLO) result.ClassScore {
	return result.ClassScore{Class: r.Class, Requests: 1, Passed: count(bounds.Met(r)), PassRate: terms.OwnPassRate(r.Class)}
}

// addBounds keeps the limits that all requests share.
func (t *Tally) addBounds(bounds slo.Bounds) {
	for m, bound := range bounds {
		shared := &t.sum.Misses.Of[m].Limit
		if t.sum.Requests == 0 {
			*shared = bound
		} else if *shared != bound {
			*shared = record.Absent
		}
	}
}

func (t *Tally) addTimes(r *record.Request) {
	t.wait.Add(r.Wait)
	t.lag.Add(r.Lag)
	if r.Index < len(t.terms.drawn) && !t.onlyFigures {
		due := t.terms.drawn[r.Index]
		t.drawn = append(t.drawn, arrival{due, due + float64(r.End), r.TTFT, r.TPOT})
	}
	if !r.Due.Present() || t.terms.Phase != nil || t.onlyFigures {
		return
	}
	for len(t.arrivals) <= r.Index {
		t.arrivals = append(t.arrivals, arrival{due: -1, finished: -1, first: record.Absent, tpot: record.Absent})
	}
	const rounding = 1 // ms
	a := &t.arrivals[r.Index]
	t.sum.LateTurns += count(r.Turn > 1 && float64(r.Due)+rounding < a.finished)
	a.finished = max(a.finished, float64(r.Finished()))
	if r.Turn <= 1 {
		sent := r.Due + r.Wait
		a.due = float64(r.Due)
		if r.OK() {
			a.first, a.tpot = r.Wait+r.TTFT.Or(r.E2E), r.TPOT
		}
		t.firstSent, t.lastSent = min(t.firstSent.Or(sent), sent), max(t.lastSent, sent)
	}
}

// untimedTokens returns how many more tokens the server sent with a reply's first.
// A client that reads late finds later events waiting too, so then no more count than an event holds on average.
func untimedTokens(r *record.Request) int {
	if r.TTFTDoubt > 0 {
		return max(0, min(r.FirstTokens, r.OutputTokens/max(1, r.Events))-1)
	}
	return max(0, r.FirstTokens-1)
}

func (t *Tally) addSuccess(r *record.Request, bounds slo.Bounds) {
	for i := range figure.OfLoad {
		f := &figure.OfLoad[i]
		if f.Count != nil {
			*f.Total(&t.sum) += f.Count(r)
		}
		if f.Sample != nil {
			t.sampled[i].Add(f.Sample(r))
		}
	}
	t.sum.LateRead = max(t.sum.LateRead, r.TTFTDoubt.Or(0), r.E2EDoubt.Or(0))
	t.replies.add(r)
	t.sum.UntimedTokens += untimedTokens(r)
	t.sum.Stalled += count(!bounds[slo.Stall].Present() && stalled(r))
	for m := range slo.Count {
		t.limited[m].Add(*slo.Metrics[m].In(r))
		if value := m.Of(r); value > bounds[m] {
			t.sum.Misses.Of[m].Count++
			if over := float64(value / bounds[m]); over > t.worst {
				t.worst, t.sum.Misses.Worst = over, r.Index
			}
		}
	}
}

// stalled reports whether r froze for a second or more, and for far longer than its other gaps.
// A server that is merely slow has not stalled.
func stalled(r *record.Request) bool {
	const second, times = 1000, 5
	others := (r.E2E - r.TTFT - r.MaxITL) / record.Millis(max(1, r.Events-2))
	return r.MaxITL-r.MaxITLDoubt >= max(second, times*others)
}

// Summary judges the load. The tally must not be used afterwards.
func (t *Tally) Summary() result.Summary {
	s := t.summary()
	s.Blamed = t.parts.blame(&s, t.terms.SLO.PassRate)
	return s
}

func (t *Tally) summary() result.Summary {
	s := t.sum
	s.Pools = t.parts.judge(&s)
	drift := cmp.Or(driftOf(slo.TTFT, t.limited[slo.TTFT].all()), driftOf(slo.TPOT, t.limited[slo.TPOT].all()))
	s.NonGenerative, s.Sessions = t.nonGenerative.figures(), t.sessions.figures()
	if s.OnlyNonGenerative() {
		drift = driftOf(slo.E2E, t.limited[slo.E2E].all())
	}
	for m := range slo.Count {
		*s.Spread(m) = t.limited[m].Spread()
	}
	for i, f := range figure.OfLoad {
		if f.Sample != nil {
			*f.Spread(&s) = t.sampled[i].Spread()
		}
	}
	s.Wait, s.Lag = t.wait.Spread(), t.lag.Spread()
	s.Replies, s.Throttled = t.replies.replies(), min(1, t.allowance.throttled()*max(1, t.terms.sparsity))
	s.Throttled = s.Main().Throttled
	s.Groups, s.Classes = t.groups.figures(), t.groups.overTurns().figures()
	if p := t.terms.Phase; p != nil {
		return t.phaseSummary(s, p)
	}
	s.Outage = t.outages.judge(t.outages.outages(), &s)

	t.arrivals = slices.DeleteFunc(t.arrivals, func(a arrival) bool { return a.due < 0 }) // as in a load that was cut short
	due, finished := t.arrivals.times()
	var span record.Millis
	s.Elapsed = t.terms.Lasted
	if len(due) > 0 {
		span = record.Millis(slices.Max(due) - slices.Min(due))
		s.Elapsed = record.Millis(slices.Max(finished) - slices.Min(due))
		if t.terms.Counted.To > 0 {
			s.Began = record.Millis(slices.Min(due))
		}
	}
	if !t.terms.Trace && s.Elapsed >= driftDurations*s.E2E.P50 { // a trace changes by itself, and a short load is all ramp-up
		s.Drift = drift
	}
	t.validity.addDoubts(&s, t.terms, span)
	var unsteady *result.Finding
	if t.terms.OpenLoop {
		unsteady = t.judgeSteadiness(&s)
	}
	if t.terms.Counted.To > 0 && s.Sustained == result.KeptUp {
		// As much work carries over into the part that counts as out of it, so it lasts one gap for each arrival.
		s.Elapsed = span * record.Millis(len(due)) / record.Millis(len(due)-1)
	}
	if m := t.terms.Margin; m != nil && m.Sustained != result.FellBehind {
		for i, ends := range t.margins {
			holds := func(end result.Score) bool { return Feasible(end, s.Requests, t.terms.SLO.PassRate) }
			s.Tiers[i].Unsure = holds(ends.best) && (m.Sustained != result.KeptUp || !holds(ends.worst))
		}
	}
	conclude(&s, t.terms.SLO.PassRate)
	if t.terms.OpenLoop {
		t.judgeLongRun(&s, unsteady)
	}
	s.AchievedRate = s.RequestRate
	if t.terms.OpenLoop && len(due) > 1 {
		s.AchievedRate = perSecond(len(due)-1, t.lastSent-t.firstSent)
	}
	s.Findings = append(s.Findings, t.validity.notes(&s, t.terms)...)
	return s
}

// phaseSummary completes the summary of a phase, whose rates are over the time in which its SLO applies.
func (t *Tally) phaseSummary(s result.Summary, p *result.Phase) result.Summary {
	s.Began, s.Elapsed = p.Deadline, max(0, p.To-p.Deadline)
	t.validity.addDoubts(&s, t.terms, s.Elapsed)
	conclude(&s, t.terms.SLO.PassRate)
	s.AchievedRate = perSecond(t.sent, s.Elapsed)
	s.Findings = append(s.Findings, t.validity.notes(&s, t.terms)...)
	return s
}

// judgeSteadiness says whether an open loop was sustained. If that is not known, it returns why.
func (t *Tally) judgeSteadiness(s *result.Summary) *result.Finding {
	if s.Pools != nil {
		s.Sustained = sustainedIn(s.Pools)
		return nil
	}
	if t.terms.Trace {
		s.Sustained = t.arrivals.sustainedTrace(cmp.Or(int(float64(t.terms.Cycle)/max(1, t.terms.sparsity)), len(t.arrivals)))
	} else if t.drawn.sustained() == result.FellBehind { // a queue that grows shows on any schedule, but steadiness needs the real one
		s.Sustained = result.FellBehind
	} else {
		s.Sustained = t.arrivals.sustained()
	}
	unsteady := t.allowance.emptying()
	switch {
	case unsteady != nil:
	case s.Drift != nil:
		medians := s.Drift.Medians
		unsteady = &result.Finding{Kind: result.Drifting, Name: s.Drift.Metric, Latency: medians[len(medians)-1], Lag: medians[0]}
	case s.Sustained == result.TooShort, t.allowance.sinking():
		unsteady = &result.Finding{Kind: result.Unsteady, Of: s.Requests}
	}
	if unsteady != nil && s.Sustained == result.KeptUp {
		s.Sustained = result.TooShort
	}
	return unsteady
}

// judgeLongRun says in each tier whether the long run would have the same result.
func (t *Tally) judgeLongRun(s *result.Summary, unsteady *result.Finding) {
	if s.Pools != nil {
		joinProofs(s, t.terms)
		return
	}
	_, inFlight := t.arrivals.pace()
	for i := range s.Tiers {
		s.Tiers[i].Clustering = t.missed[i].clustering(inFlight, t.terms)
		s.Tiers[i].Unproven = t.missed[i].unproven(s, i, t.terms, unsteady)
		s.Tiers[i].Weakest = t.missed[i].classes.weakest(s, i, t.terms.SLO.PassRate)
	}
}
