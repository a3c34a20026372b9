package verdict

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// A recoveryTally follows which requests of a phase missed the SLO, to find the time from which it held.
type recoveryTally []attempt

type attempt struct {
	due     record.Millis
	missed  bool
	allowed float32 // the share of requests like it that may miss
}

// trouble returns after how many requests the misses are furthest above some share, and by how many they are above it.
func (all recoveryTally) trouble(share func(allowed float64) float64) (requests int, excess float64) {
	sum := 0.0
	for i, a := range all {
		sum += float64(count(a.missed)) - share(float64(a.allowed))
		if sum > excess {
			requests, excess = i+1, sum
		}
	}
	return requests, excess
}

// byChance reports whether so many misses are likely among requests that keep their pass rate, as they are if that is low.
func (all recoveryTally) byChance() bool {
	const unlikely = 0.051 // a little more than one miss has at the default pass rate
	missed := lo.CountBy(all, func(a attempt) bool { return a.missed })
	return distuv.Binomial{N: float64(len(all)), P: float64(all[0].allowed)}.Survival(float64(missed-1)) > unlikely
}

// holds reports whether no more requests missed than may.
func (all recoveryTally) holds() bool {
	const rounding = 1e-3
	excess := 0.0
	for _, a := range all {
		excess += float64(count(a.missed)) - float64(a.allowed)
	}
	return excess <= rounding
}

// took returns how long into a phase the last request of its trouble was due. It is absent unless the SLO held from then on.
//
// The trouble lasts while most requests miss. It also takes in a tail in which twice as many miss as may,
// if that has more misses than chance explains. A healthy server's stray misses do not lengthen it.
func (all recoveryTally) took(p *result.Phase) record.Millis {
	const beyondChance, fewestAfter = 5, 10
	slices.SortFunc(all, func(a, b attempt) int { return cmp.Compare(a.due, b.due) })
	most := func(allowed float64) float64 { return (1 + allowed) / 2 }
	n, _ := all.trouble(most)
	if n > 0 && all[:n].byChance() {
		n = 0
	}
	if tail, excess := all[n:].trouble(func(allowed float64) float64 { return min(2*allowed, most(allowed)) }); excess >= beyondChance {
		n += tail
	}
	ended := p.From
	if n > 0 {
		ended = max(ended, all[n-1].due)
	}
	after := all[n:]
	for len(after) > 0 && after[0].due < p.Deadline {
		after = after[1:]
	}
	if !after.holds() || ended >= p.Deadline && len(after) < fewestAfter {
		return record.Absent
	}
	return ended - p.From
}

// recoveryTallies follow each pool by itself, so that the misses which one may have excuse no other's. The zero value is ready.
type recoveryTallies map[string]recoveryTally

func (all *recoveryTallies) add(pool string, a attempt) {
	if *all == nil {
		*all = recoveryTallies{}
	}
	(*all)[pool] = append((*all)[pool], a)
}

// took is [recoveryTally.took] for the pool that took the longest.
func (all recoveryTallies) took(p *result.Phase) (longest record.Millis) {
	if len(all) == 0 {
		return recoveryTally(nil).took(p)
	}
	for _, pool := range all {
		longest = max(longest, pool.took(p)) // absent if either is
	}
	return longest
}
