package session

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// An index finds a run's loads, so that a trial costs the same however many came before it.
type index struct {
	run     *result.Run
	indexed int                  // how many of its loads
	places  map[result.Key][]int // in run.Loads, under a key without a load
	latest  int                  // the highest trial
}

func newIndex(run *result.Run) *index { return &index{run: run, places: map[result.Key][]int{}} }

// catchUp takes in the loads that were added to the run. If any is removed, the index must be made anew.
func (x *index) catchUp() {
	for ; x.indexed < len(x.run.Loads); x.indexed++ {
		l := x.run.Loads[x.indexed]
		key := result.Key{Config: l.Config, Trial: l.Trial}
		x.places[key], x.latest = append(x.places[key], x.indexed), max(x.latest, l.Trial)
	}
}

// trials returns every load that has the config and the trial of one of the keys, in the order of the run.
func (x *index) trials(keys ...result.Key) []*result.Load {
	x.catchUp()
	var places []int
	taken := map[result.Key]bool{}
	for _, key := range keys {
		key.Load = ""
		if !taken[key] {
			places, taken[key] = append(places, x.places[key]...), true
		}
	}
	slices.Sort(places)
	return plain.Each(places, func(i int) *result.Load { return x.run.Loads[i] })
}

// load returns the load with that key, or nil.
func (x *index) load(key result.Key) *result.Load {
	x.catchUp()
	for _, i := range x.places[result.Key{Config: key.Config, Trial: key.Trial}] {
		if l := x.run.Loads[i]; l.Name == key.Load {
			return l
		}
	}
	return nil
}

// count returns how many of n trials of a load the run holds, from that of first on.
func (x *index) count(first result.Key, n int) (held int) {
	x.catchUp()
	for key := first; key.Trial < first.Trial+n && key.Trial <= x.latest; key.Trial++ {
		if x.load(key) != nil {
			held++
		}
	}
	return held
}
