package capacity

import (
	"cmp"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
)

// Beyond reports whether next has nothing to show, because the two rates below it in its ladder were hopeless.
// One alone may be an accident, such as a cold cache or a pause of the server.
//
// A ladder is one trial of loads that differ only in rate. A required load is never left out for the sake of optional ones.
func Beyond(earlier []*result.Load, next *result.Load) bool {
	below := rungsBelow(earlier, next)
	return len(below) >= 2 && below[0].Summary.Hopeless() && below[1].Summary.Hopeless() &&
		(!next.Required || below[0].Required || below[1].Required)
}

// HighestHeld returns the highest rate below next in its ladder that held, or 0.
func HighestHeld(earlier []*result.Load, next *result.Load) float64 {
	below := rungsBelow(earlier, next)
	if i := slices.IndexFunc(below, (*result.Load).Holds); i >= 0 {
		return below[i].Rate
	}
	return 0
}

// rungsBelow returns a decided load for each lower rate of next's ladder, the highest first.
func rungsBelow(earlier []*result.Load, next *result.Load) []*result.Load {
	below := slices.DeleteFunc(slices.Clone(earlier), func(l *result.Load) bool {
		return l.Config != next.Config || l.Trial != next.Trial || l.Rate == 0 || l.Rate >= next.Rate || !l.Decided() || l.Probe || !l.Like(next)
	})
	slices.SortStableFunc(below, func(a, b *result.Load) int { return cmp.Compare(b.Rate, a.Rate) })
	return slices.CompactFunc(below, func(a, b *result.Load) bool { return a.Rate == b.Rate })
}
