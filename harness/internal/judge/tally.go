package judge

import (
	"cmp"
	"slices"

	"github.com/slobench/slobench/harness/internal/record"
)

// Terms are what a load is judged by, besides its records.
type Terms struct {
	SLO      SLO
	OpenLoop bool // arrivals did not wait for replies
	// Unshared says that no two prompts were meant to share a prefix, so that
	// cache hits beyond TemplateTokens and a block are an accident.
	Unshared       bool
	TemplateTokens int
}

// A Tally takes a load's records in any order and keeps only what a [Summary]
// needs: a few numbers a request.
type Tally struct {
	terms    Terms
	sum      Summary // the counts so far
	validity validity
	groups   []*groupTally
	replies  replyTally

	ttft, tpot, e2e, answer, itl, maxITL, wait, lag Series

	// By arrival: a conversation is due with its first turn and finished with its last.
	due, finished       []float64
	firstSent, lastSent record.Millis
	limits              Limits // those shared by every request so far
	worst               float64
}

type groupTally struct {
	Group
	ttft, tpot Series
}

// NewTally returns an empty tally.
func NewTally(terms Terms) *Tally {
	t := &Tally{terms: terms, worst: 1, firstSent: record.Absent}
	t.sum.Misses.Worst = -1
	for tier := range terms.SLO.Tiers() {
		t.sum.Tiers = append(t.sum.Tiers, Tier{TPOT: limit(terms.SLO.tpot(tier))})
	}
	return t
}

// Add counts r, unless it is warm-up, and reports whether it passed in the first tier.
func (t *Tally) Add(r *record.Request) bool {
	if r.Warmup {
		return false
	}
	limits := t.terms.SLO.LimitsFor(r, 0)
	passed := limits.Met(r)
	for tier := range t.sum.Tiers {
		t.sum.Tiers[tier].Add(r.Class, t.terms.SLO.LimitsFor(r, tier).Met(r))
	}
	t.addLimits(limits)
	t.sum.Requests++
	t.addTimes(r)
	t.addToGroup(r, passed)
	t.validity.add(r, limits, t.terms)
	if r.OK() {
		t.addSuccess(r, limits)
	} else {
		t.addFailure(r)
	}
	return passed
}

func (t *Tally) addLimits(l Limits) {
	if t.sum.Requests == 0 {
		t.limits = l
	}
	common := func(a, b record.Millis) record.Millis {
		if a != b {
			return record.Absent
		}
		return a
	}
	t.limits = Limits{common(t.limits.TTFT, l.TTFT), common(t.limits.TPOT, l.TPOT), common(t.limits.E2E, l.E2E)}
}

func (t *Tally) addTimes(r *record.Request) {
	t.wait.Add(r.Wait)
	t.lag.Add(r.Lag)
	for len(t.due) <= r.Index {
		t.due, t.finished = append(t.due, -1), append(t.finished, -1)
	}
	t.finished[r.Index] = max(t.finished[r.Index], float64(r.Finished()))
	if r.Turn <= 1 {
		sent := r.Due + r.Wait
		t.due[r.Index] = float64(r.Due)
		t.firstSent, t.lastSent = min(t.firstSent.Or(sent), sent), max(t.lastSent, sent)
	}
}

func (t *Tally) addSuccess(r *record.Request, l Limits) {
	t.ttft.Add(r.TTFT)
	t.tpot.Add(r.TPOT)
	t.e2e.Add(r.E2E)
	t.answer.Add(r.Answer)
	t.itl.Add(r.ITL)
	t.maxITL.Add(r.MaxITL)
	t.replies.add(r)
	t.sum.InputTokens += r.InputTokens
	t.sum.OutputTokens += r.OutputTokens
	t.sum.CachedTokens += max(0, int(r.CachedTokens))

	count := func(m *Miss, value, limit record.Millis) {
		if value > limit {
			m.Count++
			if over := float64(value / limit); over > t.worst {
				t.worst, t.sum.Misses.Worst = over, r.Index
			}
		}
	}
	count(&t.sum.Misses.TTFT, r.Wait+r.TTFT, l.TTFT)
	count(&t.sum.Misses.TPOT, r.TPOT, l.TPOT)
	count(&t.sum.Misses.E2E, r.Wait+r.E2E, l.E2E)
}

func (t *Tally) addFailure(r *record.Request) {
	t.sum.Failed++
	i := slices.IndexFunc(t.sum.Failures, func(f Failure) bool { return f.Kind == r.Status })
	if i < 0 {
		i = len(t.sum.Failures)
		t.sum.Failures = append(t.sum.Failures, Failure{Kind: r.Status, Example: r.Error})
	}
	t.sum.Failures[i].Count++
}

func (t *Tally) addToGroup(r *record.Request, passed bool) {
	if r.Class == "" && r.Turn == 0 {
		return
	}
	i := slices.IndexFunc(t.groups, func(g *groupTally) bool { return g.Class == r.Class && g.Turn == r.Turn })
	if i < 0 {
		i = len(t.groups)
		t.groups = append(t.groups, &groupTally{Group: Group{Class: r.Class, Turn: r.Turn}})
	}
	g := t.groups[i]
	g.Requests++
	if passed {
		g.Passed++
	}
	if r.OK() {
		g.InputTokens += r.InputTokens
		g.CachedTokens += max(0, int(r.CachedTokens))
		g.ttft.Add(r.TTFT)
		g.tpot.Add(r.TPOT)
	}
}

// Summary judges the load. The tally must not be used afterwards.
func (t *Tally) Summary() Summary {
	s := t.sum
	s.Needed = Needed(s.Requests, t.terms.SLO.PassRate)
	s.TTFT, s.TPOT, s.E2E, s.Answer = t.ttft.Spread(), t.tpot.Spread(), t.e2e.Spread(), t.answer.Spread()
	s.ITL, s.MaxITL, s.Wait, s.Lag = t.itl.Spread(), t.maxITL.Spread(), t.wait.Spread(), t.lag.Spread()
	s.Misses.TTFT.Limit, s.Misses.TPOT.Limit, s.Misses.E2E.Limit = t.limits.TTFT, t.limits.TPOT, t.limits.E2E
	slices.SortFunc(s.Failures, func(a, b Failure) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Kind, b.Kind)) })
	s.Replies = t.replies.replies()
	for _, g := range t.groups {
		g.TTFT, g.TPOT = g.ttft.Spread(), g.tpot.Spread()
		s.Groups = append(s.Groups, g.Group)
	}
	slices.SortFunc(s.Groups, func(a, b Group) int { return cmp.Or(cmp.Compare(a.Class, b.Class), a.Turn-b.Turn) })

	due, finished := t.arrivals()
	var span record.Millis
	if len(due) > 0 {
		span = record.Millis(slices.Max(due) - slices.Min(due))
		s.Elapsed = record.Millis(slices.Max(finished) - slices.Min(due))
	}
	s.RequestRate = perSecond(s.Requests-s.Failed, s.Elapsed)
	s.OutputRate = perSecond(s.OutputTokens, s.Elapsed)
	s.AchievedRate = s.RequestRate
	if t.terms.OpenLoop {
		if len(due) > 1 {
			s.AchievedRate = perSecond(len(due)-1, t.lastSent-t.firstSent)
		}
		s.Sustained = Sustained(due, finished)
	}
	for i := range s.Tiers {
		tier := &s.Tiers[i]
		tier.PassRate = float64(tier.Passed) / float64(max(1, s.Requests))
		tier.Low, tier.High = wilson(tier.Passed, s.Requests)
		tier.Goodput = perSecond(tier.Passed, s.Elapsed)
		tier.Classes = slices.Clone(tier.Classes)
		tier.ShortClass = tier.shortClass(t.terms.SLO.PassRate)
		tier.Feasible = tier.Meets(s.Requests, t.terms.SLO.PassRate)
	}

	s.Doubts = t.validity.doubts(&s, t.terms, span)
	s.Notes = t.validity.notes(&s, t.terms)
	switch {
	case len(s.Doubts) > 0:
		s.Verdict = Invalid
	case s.Tiers[0].Feasible:
		s.Verdict = Feasible
	default:
		s.Verdict = Infeasible
	}
	return s
}

// arrivals drops the indices that no record had, as in a load that was cut short.
func (t *Tally) arrivals() (due, finished []float64) {
	due, finished = t.due[:0], t.finished[:0]
	for i, at := range t.due {
		if at >= 0 {
			due, finished = append(due, at), append(finished, t.finished[i])
		}
	}
	return due, finished
}

func perSecond(n int, over record.Millis) float64 {
	if !over.Present() || over <= 0 {
		return 0
	}
	return float64(n) / over.Seconds()
}
