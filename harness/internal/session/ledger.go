package session

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
)

// A ledger indexes a run's loads, so that a trial costs the same however many came before it.
type ledger struct {
	run     *result.Run
	indexed int                  // how many of its loads
	places  map[result.Key][]int // in run.Loads, under a key without a load
	latest  int                  // the highest trial

}

func newLedger(run *result.Run) *ledger { return &ledger{run: run, places: map[result.Key][]int{}} }

// catchUp takes in the loads that were added to the run. If any is removed, the ledger must be made anew.
func (g *ledger) catchUp() {
	for ; g.indexed < len(g.run.Loads); g.indexed++ {
		l := g.run.Loads[g.indexed]
		key := result.Key{Config: l.Config, Trial: l.Trial}
		g.places[key], g.latest = append(g.places[key], g.indexed), max(g.latest, l.Trial)
	}
}

// trials returns every load that has the config and the trial of one of the keys, in the order of the run.
func (g *ledger) trials(keys ...result.Key) (loads []*result.Load) {
	g.catchUp()
	var places []int
	taken := map[result.Key]bool{}
	for _, key := range keys {
		key.Load = ""
		if !taken[key] {
			places, taken[key] = append(places, g.places[key]...), true
		}
	}
	slices.Sort(places)
	for _, i := range places {
		loads = append(loads, g.run.Loads[i])
	}
	return loads
}

// load returns the load with that key, or nil.
func (g *ledger) load(key result.Key) *result.Load {
	g.catchUp()
	for _, i := range g.places[result.Key{Config: key.Config, Trial: key.Trial}] {
		if l := g.run.Loads[i]; l.Name == key.Load {
			return l
		}
	}
	return nil
}

// count returns how many of n trials of a load the run holds, from that of first on.
func (g *ledger) count(first result.Key, n int) (held int) {
	g.catchUp()
	for key := first; key.Trial < first.Trial+n && key.Trial <= g.latest; key.Trial++ {
		if g.load(key) != nil {
			held++
		}
	}
	return held
}
