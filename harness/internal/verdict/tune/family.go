package tune

import (
	"cmp"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/simconfig"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
)

// A family is the configs that differ only in batch limits, so that one model can describe them all.
type family struct {
	members []*member // those with the widest limits first, since their probes show the most

	base    *member // whose probes were fitted; nil until that has been tried
	heldOut predict.Error
	unfit   error // why there are no predictions, if so
}

type member struct {
	settings.Config
	limits    batch.Limits
	tried     bool
	found     *result.Capacity // nil unless it was searched
	predicted float64          // by the model alone
}

// familiesOf returns the families with the fewest GPUs first, since splitting a model over more seldom gains per GPU.
func familiesOf(run *result.Run, configs []settings.Config) (families []*family) {
	for _, c := range configs {
		m := &member{Config: c, limits: predict.LimitsOf(run, run.Config(c.Name))}
		if i := slices.IndexFunc(families, func(f *family) bool { return kin(f.members[0], m) }); i >= 0 {
			families[i].members = append(families[i].members, m)
		} else {
			families = append(families, &family{members: []*member{m}})
		}
	}
	for _, f := range families {
		slices.SortStableFunc(f.members, func(a, b *member) int { return slices.Compare(b.widths(), a.widths()) })
	}
	slices.SortStableFunc(families, func(a, b *family) int { return cmp.Compare(a.members[0].GPUs, b.members[0].GPUs) })
	return families
}

func (m *member) widths() []int {
	return []int{m.limits.MaxSeqs, m.limits.MaxBatchedTokens, m.limits.KVTokens}
}

// within reports whether none of m's limits is wider than other's.
func (m *member) within(other *member) bool {
	a, b := m.limits, other.limits
	return a.MaxSeqs <= b.MaxSeqs && a.MaxBatchedTokens <= b.MaxBatchedTokens && a.KVTokens <= b.KVTokens
}

// kin reports whether two configs are started alike but for their limits. Of servers that run already, that cannot be known.
func kin(a, b *member) bool {
	bothStated := func(x, y int) bool { return (x == 0) == (y == 0) }
	switch {
	case a.GPUs != b.GPUs || a.Model != b.Model || !slices.EqualFunc(a.widths(), b.widths(), bothStated):
		return false
	case a.Sim != nil && b.Sim != nil:
		return reflect.DeepEqual(unlimited(*a.Sim), unlimited(*b.Sim))
	case a.Launch == nil || b.Launch == nil:
		return false
	}
	// A limit explains one word. A second word with the same numbers, such as fp8 beside 8 sequences, is another setting.
	from, to := a.widths(), b.widths()
	alike := func(x, y string) bool {
		for i := 0; x != y && i < len(from); i++ {
			for _, unit := range []int{1, predict.BlockTokens} {
				if from[i] >= unit && strings.Replace(x, strconv.Itoa(from[i]/unit), strconv.Itoa(to[i]/unit), 1) == y {
					from[i] = 0
					return true
				}
			}
		}
		return x == y
	}
	return slices.EqualFunc(a.Launch.Command, b.Launch.Command, alike) && slices.EqualFunc(a.Launch.Env, b.Launch.Env, alike)
}

func unlimited(c simconfig.Config) simconfig.Config {
	c.MaxSeqs, c.Slots, c.MaxBatchedTokens, c.KVTokens = 0, 0, 0, 0
	return c
}

// update gives the members their searches.
func (f *family) update(run *result.Run) {
	for _, m := range f.members {
		if i := slices.IndexFunc(run.Capacity, func(c result.Capacity) bool { return c.Config == m.Name }); i >= 0 {
			m.found, m.tried = new(run.Capacity[i]), true
		}
	}
}

// open returns the members that have not been tried, and measured those that have a result.
func (f *family) open() []*member     { return f.where(func(m *member) bool { return !m.tried }) }
func (f *family) measured() []*member { return f.where(func(m *member) bool { return m.found != nil }) }

// checks returns the measured members that the model speaks for, which include the base.
func (f *family) checks() []*member {
	return f.where(func(m *member) bool { return m.found != nil && m.within(f.base) })
}

func (f *family) where(keep func(*member) bool) (members []*member) {
	for _, m := range f.members {
		if keep(m) {
			members = append(members, m)
		}
	}
	return members
}
