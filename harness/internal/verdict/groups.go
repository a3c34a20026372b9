package verdict

import (
	"cmp"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

type groupTally struct {
	result.Group
	ttft, tpot, e2e result.Series
}

// groupTallies count a load's requests by class and turn.
type groupTallies []*groupTally

func (all *groupTallies) of(class string, turn int) *groupTally {
	i := slices.IndexFunc(*all, func(g *groupTally) bool { return g.Class == class && g.Turn == turn })
	if i < 0 {
		i = len(*all)
		*all = append(*all, &groupTally{Group: result.Group{Class: class, Turn: turn}})
	}
	return (*all)[i]
}

func (all *groupTallies) add(r *record.Request, passed bool) {
	if r.Class == "" && r.Turn == 0 {
		return
	}
	g := all.of(r.Class, r.Turn)
	g.Requests++
	g.Passed += count(passed)
	if r.OK() {
		g.InputTokens += r.InputTokens
		g.CachedTokens += max(0, int(r.CachedTokens))
		g.ttft.Add(r.TTFT)
		g.tpot.Add(r.TPOT)
		g.e2e.Add(r.E2E)
	} else {
		g.Failed++
	}
}

// overTurns joins the turns of each class. It returns nil unless there are several classes, and turns among them.
func (all groupTallies) overTurns() (classes groupTallies) {
	if !slices.ContainsFunc(all, func(g *groupTally) bool { return g.Turn > 0 }) ||
		!slices.ContainsFunc(all, func(g *groupTally) bool { return g.Class != all[0].Class }) {
		return nil
	}
	for _, turn := range all {
		g := classes.of(turn.Class, 0)
		g.Requests += turn.Requests
		g.Passed += turn.Passed
		g.Failed += turn.Failed
		g.InputTokens += turn.InputTokens
		g.CachedTokens += turn.CachedTokens
		g.ttft, g.tpot, g.e2e = append(g.ttft, turn.ttft...), append(g.tpot, turn.tpot...), append(g.e2e, turn.e2e...)
	}
	return classes
}

func (all groupTallies) figures() (groups []result.Group) {
	for _, g := range all {
		g.TTFT, g.TPOT, g.E2E = g.ttft.Spread(), g.tpot.Spread(), new(g.e2e.Spread())
		groups = append(groups, g.Group)
	}
	slices.SortFunc(groups, func(a, b result.Group) int { return cmp.Or(cmp.Compare(a.Class, b.Class), a.Turn-b.Turn) })
	return groups
}
