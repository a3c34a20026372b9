package verdict

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A thinTally takes the records of a surface's load, which are those of all its trials, each in order.
type thinTally struct {
	all    *Tally
	trials []*thinTrial          // of every pool
	newest map[string]*thinTrial // by pool
}

// A thinTrial is what it takes to tell whether one trial shows the long run.
type thinTrial struct {
	terms          Terms
	pooled         bool // it is only one pool of the trial
	requests, last int
	scores         []result.Score // by tier, like missed
	missed         []misses
	busy           record.Millis // the sum of its requests' times
}

// Add counts r, without the time at which it was due: trials would share those.
func (t *thinTally) Add(r *record.Request) {
	timeless := *r
	timeless.Due = record.Absent
	t.all.Add(&timeless)
	pool, tiers := t.all.terms.poolOf(r.Class), len(t.all.sum.Tiers)
	trial := t.newest[pool]
	if trial == nil || r.Index < trial.last || r.Index == trial.last && r.Turn <= 1 {
		trial = &thinTrial{terms: t.all.terms.ofPool(r.Class), scores: make([]result.Score, tiers), missed: make([]misses, tiers)}
		trial.pooled = t.all.terms.SLO.Pooled()
		t.trials, t.newest[pool] = append(t.trials, trial), trial
	}
	trial.requests++
	trial.last = r.Index
	trial.busy += r.Wait.Or(0) + r.E2E.Or(0)
	for tier := range tiers {
		bounds := trial.terms.SLO.For(r, tier)
		trial.scores[tier].Add(score(r, bounds, trial.terms.SLO))
		trial.missed[tier].add(r, trial.terms.SLO, tier)
	}
}

// replace keeps what was said of the backlog and of the client, since thin records show neither.
func (t *thinTally) replace(l *result.Load, _ bool) error {
	was, all := l.Summary, t.all
	all.sum.Missing = max(0, was.Requests-all.sum.Requests)
	all.sum.Requests += all.sum.Missing
	s := all.Summary()
	s.Thin, s.Sustained, s.Elapsed = true, was.Sustained, was.Elapsed
	s.Findings = plain.AppendNew(was.Doubts(), s.Findings...)
	for i := range s.Tiers {
		for _, tier := range was.Tiers {
			if tier.TPOT == s.Tiers[i].TPOT {
				s.Tiers[i].Doubt = tier.Doubt
			}
		}
	}
	if doubt := s.Tiers[0].Doubt; doubt != nil &&
		!slices.ContainsFunc(s.Findings, func(f result.Finding) bool { return f.Text == doubt.Text }) {
		s.Findings = append(s.Findings, *doubt)
	}
	conclude(&s, all.terms.SLO.PassRate)
	trials := plain.Each(t.trials, func(trial *thinTrial) *result.Load { return trial.judged(l.Offered(), s.Sustained) })
	for i := range s.Tiers {
		s.Tiers[i].Unproven = pooledProof(trials, i, s.Tiers[i].Feasible)
	}
	if l.Grows() || s.Tiers[0].Unproven == nil {
		s.Findings = slices.DeleteFunc(s.Findings, func(f result.Finding) bool { return f.Kind == result.NearPass || f.Kind == result.NearMiss })
	}
	l.Summary = &s
	return nil
}

// judged returns the trial as a load with no more than its tiers. The requests in flight follow from its rate, by Little's law.
func (t *thinTrial) judged(rate float64, sustained result.Sustain) *result.Load {
	terms := t.terms
	if t.pooled {
		terms.sparsity = float64(t.last+1) / float64(t.requests)
	}
	s := &result.Summary{Requests: t.requests, Sustained: sustained}
	for i, score := range t.scores {
		clustering := t.missed[i].clustering(rate*t.busy.Seconds()/float64(t.last+1), terms)
		s.Tiers = append(s.Tiers, result.Tier{Score: score, Clustering: clustering})
	}
	conclude(s, terms.SLO.PassRate)
	for i := range s.Tiers {
		s.Tiers[i].Unproven = t.missed[i].unproven(s, i, terms, unsettled(s))
	}
	return &result.Load{Summary: s}
}

// unsettled returns why a stored load was not in a steady state, where no more is known than whether it was sustained.
func unsettled(s *result.Summary) *result.Finding {
	if s.Sustained != result.TooShort {
		return nil
	}
	return &result.Finding{Kind: result.Unsteady, Of: s.Requests}
}
