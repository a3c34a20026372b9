package verdict

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// An allowanceTally follows a load's rate limits: what its replies say remains, and what was refused. The zero value is ready.
type allowanceTally struct {
	byName map[string]readings
	// The indices of the first and the last request that was refused for its rate, and how many were.
	first, last, refused int
}

// A reading is what remained when a request was sent, in seconds from the start of the load.
type reading struct{ at, left float64 }

type readings []reading

func (t *allowanceTally) add(r *record.Request, tenants ...string) {
	if r.Status == record.RateLimited {
		if t.refused == 0 {
			t.first = r.Index
		}
		t.first, t.last, t.refused = min(t.first, r.Index), max(t.last, r.Index), t.refused+1
	}
	sent := r.Due + r.Wait
	if r.Allowance == nil || !sent.Present() {
		return
	}
	if t.byName == nil {
		t.byName = map[string]readings{}
	}
	for name, left := range *r.Allowance {
		if r.Class != "" && slices.Contains(tenants, r.Class) {
			name += " of " + r.Class
		}
		t.byName[name] = append(t.byName[name], reading{sent.Seconds(), left})
	}
}

// throttled returns the share of arrivals that a rate limit refused from its first refusal to its last, or 0 if it refused few.
// Before that it may have drawn on an allowance, so only this tells what it would let through in the long run.
func (t *allowanceTally) throttled() float64 {
	const fewest = 16
	if t.refused < fewest {
		return 0
	}
	return min(1, float64(t.refused-1)/float64(max(1, t.last-t.first)))
}

// emptying returns a finding on the allowance that the load would exhaust first if it went on, or nil if there is none.
func (t *allowanceTally) emptying() (first *result.Finding) {
	for _, name := range slices.Sorted(maps.Keys(t.byName)) {
		all := t.byName[name].inOrder()
		pace := all.overdraft()
		if pace == 0 {
			continue
		}
		left := all[len(all)-1].left
		if lasts := record.Millis(1000 * left / pace); first == nil || lasts < first.Latency {
			first = &result.Finding{Kind: result.AllowanceEmptying, Name: name, Value: left, Against: pace, Latency: lasts}
		}
	}
	return first
}

// sinking reports whether an allowance that would not last a day was never again as full as early in the load.
// One that is refilled faster than it is used keeps coming back, so only a longer load can tell this from chance.
func (t *allowanceTally) sinking() bool {
	const leeway = 0.01 // of the readings
	for _, rs := range t.byName {
		third := len(rs) / 3
		if third < 2 || len(rs.inOrder().resets()) > 0 {
			continue
		}
		late := rs[len(rs)-third:].fullest()
		fall := rs[:third].fullest() - late
		if fall > rs.meanStep()*max(1, leeway*float64(len(rs))) && late*rs[third:].span() < fall*day.Seconds() {
			return true
		}
	}
	return false
}

const day = 24 * time.Hour

// inOrder sorts rs by time, and returns it.
func (rs readings) inOrder() readings {
	slices.SortFunc(rs, func(a, b reading) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(b.left, a.left)) })
	return rs
}

func (rs readings) fullest() float64 {
	return slices.MaxFunc(rs, func(a, b reading) int { return cmp.Compare(a.left, b.left) }).left
}

func (rs readings) meanStep() (mean float64) {
	for i := 1; i < len(rs); i++ {
		mean += math.Abs(rs[i].left-rs[i-1].left) / float64(len(rs))
	}
	return mean
}

// overdraft returns by how much the allowance falls in a second, or 0 if it will last.
//
// One that was never reset must last a day. One that was reset belongs to a fixed window, and has been shown to last
// if the load saw a whole window. Otherwise a full allowance must last a minute, which is the usual window.
func (rs readings) overdraft() float64 {
	stretch, allowance, needed := rs, rs[len(rs)-1].left, day
	if resets := rs.resets(); len(resets) > 0 {
		first, last := resets[0], resets[len(resets)-1]
		stretch, allowance, needed = rs[:first], rs[last].left, time.Minute
		if rs[last:].span() > stretch.span() {
			stretch = rs[last:]
		}
		if 2*rs[first:last+1].span() > stretch.span() { // requests that cross can make one reset look like several
			return 0
		}
	}
	if pace := stretch.steadyFall(); allowance < pace*needed.Seconds() {
		return pace
	}
	return 0
}

func (rs readings) span() float64 { return rs[len(rs)-1].at - rs[0].at }

// resets returns the indices at which nearly all that had been used came back in one leap.
// Those of the load's first tenth are left out, since any pause fills a bucket that is nearly full.
func (rs readings) resets() (indices []int) {
	const leap, restored = 5, 0.9
	full, step := rs.fullest(), rs.meanStep()
	for i := 1 + len(rs)/10; i < len(rs); i++ {
		if rise := rs[i].left - rs[i-1].left; rise > leap*step && rise >= restored*(full-rs[i-1].left) {
			indices = append(indices, i)
		}
	}
	return indices
}

// steadyFall returns the fall in a second, or 0 if it may be chance or has levelled off. Under random arrivals an allowance
// is a random walk, so the test is Student's, on the steps from each batch of readings to the next.
func (rs readings) steadyFall() float64 {
	const fewest, most, significant, levelled = 4, 12, 2.5, 0.2
	n := min(most, len(rs))
	if n < fewest {
		return 0
	}
	means := make(readings, n)
	for i := range means {
		batch := rs[i*len(rs)/n : (i+1)*len(rs)/n]
		for _, r := range batch {
			means[i].at += r.at / float64(len(batch))
			means[i].left += r.left
		}
		means[i].left /= float64(len(batch))
	}
	steps := float64(n - 1)
	fall, squares := (means[0].left-means[n-1].left)/steps, 0.0
	for i := 1; i < n; i++ {
		off := means[i-1].left - means[i].left - fall
		squares += off * off
	}
	third := n / 3
	early, lately := means[0].left-means[third].left, means[n-1-third].left-means[n-1].left
	if fall <= significant*math.Sqrt(squares/(steps-1)/steps) || lately < levelled*early || means.span() <= 0 {
		return 0
	}
	return fall * steps / means.span()
}
