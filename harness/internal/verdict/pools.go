package verdict

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// A class with a pass rate of its own is a pool, and so are all other classes together.
// Each pool is judged as if it were the whole load, and the load holds if every pool does.

// poolOf returns the name of the pool that a class belongs to, which is empty for the common one.
func (t Terms) poolOf(class string) string {
	return lo.Ternary(t.SLO.OwnPassRate(class) > 0, class, "")
}

// ofPool returns the terms by which the pool of a class is judged.
func (t Terms) ofPool(class string) Terms {
	own := t
	own.SLO = t.SLO.OfPool(class)
	own.Classes = lo.Filter(t.Classes, func(other string, _ int) bool { return t.poolOf(other) == t.poolOf(class) })
	own.part = true
	return own
}

// parts tallies the requests of a mix again: by pool if there are several, and by class for a diagnosis.
type parts struct{ pools, classes map[string]*Tally }

func (p *parts) add(r *record.Request, terms Terms) {
	if terms.part || r.Class == "" && !terms.SLO.Pooled() {
		return
	}
	if p.pools == nil {
		p.pools, p.classes = map[string]*Tally{}, map[string]*Tally{}
	}
	pool := terms.poolOf(r.Class)
	if terms.SLO.Pooled() {
		if p.pools[pool] == nil {
			p.pools[pool] = NewTally(terms.ofPool(r.Class))
		}
		p.pools[pool].Add(r)
	}
	if pool == "" && r.Class != "" {
		if p.classes[r.Class] == nil {
			p.classes[r.Class] = NewTally(terms.ofPool(r.Class))
			p.classes[r.Class].terms.OpenLoop, p.classes[r.Class].onlyFigures = false, true
		}
		p.classes[r.Class].Add(r)
	}
}

// judge returns the summary of each pool, in the order of [result.Score.Pools].
func (p *parts) judge(s *result.Summary) (pools []result.Part) {
	for name, t := range p.pools {
		t.terms.sparsity = float64(s.Requests) / float64(t.sum.Requests)
		pools = append(pools, result.Part{Class: name, PassRate: t.terms.SLO.PassRate, Summary: new(t.Summary())})
	}
	slices.SortFunc(pools, func(a, b result.Part) int {
		return cmp.Or(count(b.Class == "")-count(a.Class == ""), cmp.Compare(b.PassRate, a.PassRate), cmp.Compare(a.Class, b.Class))
	})
	return pools
}

// sustainedIn returns how far the weakest of some pools was sustained.
func sustainedIn(pools []result.Part) result.Sustain {
	return lo.Reduce(pools, func(s result.Sustain, p result.Part, _ int) result.Sustain {
		return lessSustained(s, p.Summary.Sustained)
	}, "")
}

// joinProofs says in each tier whether the long run would have the same result, from what the load's pools show.
func joinProofs(s *result.Summary, terms Terms) {
	loads := lo.Map(s.Pools, func(p result.Part, _ int) *result.Load { return &result.Load{Summary: p.Summary} })
	for i := range s.Tiers {
		tier := &s.Tiers[i]
		for _, p := range s.Pools {
			if f := p.Summary.Tiers[i].Unproven; f != nil && f.Kind == result.TooClose {
				f.Name = p.Summary.Tiers[i].Names()
			}
		}
		tier.Clustering, tier.Weakest = s.Pools[0].Summary.Tiers[i].Clustering, weakestPool(s.Pools, i, terms.SLO.PassRate)
		if s.Sustained != result.FellBehind {
			tier.Unproven = pooledProof(loads, i, tier.Feasible)
		}
		unsent := (&result.Load{Classes: terms.Classes, Summary: s}).ClassUnsent()
		if unsent != nil && tier.Feasible && tier.Unproven == nil && s.Sustained != result.FellBehind {
			tier.Unproven = &result.Finding{Kind: result.ClassUntested, Name: unsent.Name}
		}
	}
}

// weakestPool returns the weakest evidence of some pools, each scaled to as many allowed misses at one pass rate.
// The misses of a lenient pool say little of the load on the server, so it counts only once it is shown to fail.
func weakestPool(pools []result.Part, tier int, passRate float64) (weakest result.Evidence) {
	for i, p := range pools {
		own := p.Summary.Tiers[tier]
		e, scale := own.Weakest, Allowed(p.PassRate)/Allowed(passRate)
		if !own.Feasible && own.Unproven == nil && scale > 1 {
			return e
		}
		e.Of, e.Requests = max(e.Missed, e.Of*scale), int(float64(e.Requests)*scale)
		if i == 0 || p.PassRate >= pools[0].PassRate && weaker(e, weakest, passRate) {
			weakest = e
		}
	}
	return weakest
}

// blame returns the class that a load's miss is put down to, or nil. Of the first pool that missed, it is the class that
// is shown to be short, or else the one with the most misses beyond its share. If none missed, it is a pool whose backlog grew.
func (p *parts) blame(s *result.Summary, passRate float64) *result.Part {
	tier := s.Tiers[0]
	pools := s.Pools
	if pools == nil {
		pools = []result.Part{{PassRate: passRate, Summary: s}}
	}
	pool, found := lo.Find(pools, func(p result.Part) bool { return !p.Summary.Tiers[0].Feasible })
	if !found {
		pool, found = lo.Find(pools, func(p result.Part) bool { return p.Summary.Sustained == result.FellBehind })
		found = found && pool.Class != ""
	}
	switch {
	case !found, len(tier.Classes) < 2:
		return nil
	case pool.Class != "":
		return &pool
	case len(p.classes) == 0:
		return nil
	}
	pool.Class = lo.MaxBy(slices.Sorted(maps.Keys(p.classes)), func(a, b string) bool {
		return p.classes[a].excess() > p.classes[b].excess()
	})
	if own := pool.Summary; own.Tiers[0].Passed >= own.Needed && own.Tiers[0].ShortClass != nil {
		pool.Class = own.Tiers[0].ShortClass.Name
	}
	sustained := pool.Summary.Sustained
	pool.Summary = new(p.classes[pool.Class].Summary())
	pool.Summary.Sustained = sustained
	return &pool
}

// excess returns how many more requests have missed the SLO than its pass rate allows.
func (t *Tally) excess() float64 {
	return t.terms.SLO.PassRate*float64(t.sum.Requests) - float64(t.sum.Tiers[0].Passed)
}
