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

// over returns by how much a is above some share of misses.
func (a attempt) over(share float32) float64 { return float64(count(a.missed)) - float64(share) }

// most returns the share that lies halfway between what is allowed and all.
func (a attempt) most() float32 { return (1 + a.allowed) / 2 }

// trouble returns after how many requests the misses are furthest above [attempt.most].
func (all recoveryTally) trouble() (requests int) {
	sum, peak := 0.0, 0.0
	for i, a := range all {
		sum += a.over(a.most())
		if sum > peak {
			requests, peak = i+1, sum
		}
	}
	return requests
}

// relapse returns after how many requests the last trouble ends that began before a deadline or in an outage.
// It lasts while twice as many miss as may, and must have more misses than chance explains.
func (all recoveryTally) relapse(deadline record.Millis, outages intervals) (requests int) {
	const beyondChance = 5
	sum := 0.0
	for i, a := range all {
		early, down := a.due < deadline, outages.within(a.due, a.due+record.ShortestPause) != nil
		if early || down {
			sum = max(0, sum)
		}
		sum = min(beyondChance, sum+a.over(min(2*a.allowed, a.most())))
		if sum == beyondChance || a.missed && early && down {
			requests = i + 1
		}
	}
	return requests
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
		excess += a.over(a.allowed)
	}
	return excess <= rounding
}

// took returns how long into a phase the last request of its trouble was due. It is absent unless the SLO held from then on.
// A healthy server's stray misses do not lengthen it.
func (all recoveryTally) took(p *result.Phase, outages intervals) record.Millis {
	const fewestAfter = 10
	slices.SortFunc(all, func(a, b attempt) int { return cmp.Compare(a.due, b.due) })
	n := all.trouble()
	if n > 0 && all[:n].byChance() {
		n = 0
	}
	n += all[n:].relapse(p.Deadline, outages)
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
func (all recoveryTallies) took(p *result.Phase, outages []result.Outage) (longest record.Millis) {
	var unusual intervals
	for _, o := range outages {
		if o.Unusual {
			unusual.add(o.From, o.To, 0)
		}
	}
	for _, pool := range all {
		longest = max(longest, pool.took(p, unusual)) // absent if either is
	}
	return longest
}
