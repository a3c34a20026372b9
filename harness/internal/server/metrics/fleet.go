package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// A Replica is one server of a fleet. Get is as in [Open].
type Replica struct {
	Name string
	Get  func(ctx context.Context, path string) ([]byte, error)
}

// OpenFleet is [Open] for several replicas, whose metrics add up to those of one server.
// Its notes name those that cannot be read, which are tried again at each scrape. If none can be, the Scraper is nil.
func OpenFleet(ctx context.Context, replicas []Replica) (fleet *Scraper, notes []error) {
	members, errs := make([]*Scraper, len(replicas)), make([]error, len(replicas))
	each(replicas, func(i int, r Replica) { members[i], errs[i] = Open(ctx, r.Get) })
	for i, err := range errs {
		if err != nil {
			notes = append(notes, fmt.Errorf("the replica %s: %w", replicas[i].Name, err))
		}
	}
	model, found := lo.Coalesce(members...)
	if !found {
		return nil, notes
	}
	// A figure that only one kind of server reports would not be the fleet's.
	common := func(n naming) naming {
		n.names = lo.PickBy(n.names, func(q quantity, _ []string) bool {
			return lo.EveryBy(members, func(m *Scraper) bool { return m == nil || m.naming.names[q] != nil })
		})
		return n
	}
	fleet = &Scraper{naming: model.naming}
	fleet.partial.Store(slices.ContainsFunc(members, (*Scraper).Partial))
	for i, r := range replicas {
		like := cmp.Or(members[i], model)
		fleet.replicas = append(fleet.replicas, &Scraper{name: r.Name, get: r.Get, path: like.path, naming: common(like.naming)})
	}
	return fleet, notes
}

// each calls do for all items at once, and waits.
func each[T any](items []T, do func(int, T)) {
	var all sync.WaitGroup
	for i, item := range items {
		all.Go(func() { do(i, item) })
	}
	all.Wait()
}

// A round is one scrape of a server or of a whole fleet.
type round struct {
	reading           // a fleet's has no counters, since each replica's may start again
	parts   []reading // of the replicas
}

// round takes a replica that fails at once to be down, and so to hold no request. What one holds that does not answer
// in time is unknown, and so are the fleet's gauges then.
func (s *Scraper) round(ctx context.Context) round {
	if s.Partial() {
		return round{}
	}
	if s.replicas == nil {
		r, _ := s.read(ctx)
		return round{reading: r}
	}
	parts, late := make([]reading, len(s.replicas)), make([]bool, len(s.replicas))
	each(s.replicas, func(i int, replica *Scraper) {
		var err error
		parts[i], err = replica.read(ctx)
		late[i] = errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
	})
	if slices.Contains(late, true) || !slices.ContainsFunc(parts, func(r reading) bool { return r != nil }) {
		return round{parts: parts}
	}
	sum := reading{}
	for q := range preemptions {
		values := lo.FilterMap(parts, func(r reading, _ int) (float64, bool) { return r[q], r.get(q) != nil })
		if q != started && len(values) > 0 {
			sum[q] = q.combine(values)
		}
	}
	return round{sum, parts}
}

// A fleetTally is the tally of a server or a fleet, with one for each replica.
type fleetTally struct {
	*tally
	parts []*tally
}

func (s *Scraper) newTally() fleetTally {
	t := fleetTally{tally: &tally{sum: result.Metrics{Server: s.naming.server}, stride: 1, last: reading{}, increases: reading{}}}
	for _, replica := range s.replicas {
		t.parts = append(t.parts, replica.newTally().tally)
	}
	return t
}

// take adds a round, which was made while the load ran or at one of its ends.
func (t fleetTally) take(at record.Millis, r round, during bool) {
	counted := reading{}
	for i, part := range r.parts {
		fleetTally{tally: t.parts[i]}.take(at, round{reading: part}, during)
		for q, v := range t.parts[i].increases {
			counted[q] += v
		}
	}
	if r.parts != nil {
		t.increases = counted
	}
	t.add(at, r.reading)
	if during {
		t.addToGauges(r.reading)
	} else if r.reading == nil {
		t.sum.Unfinished = true
	}
}

// twins reports whether two replicas are one server under two names. Two servers may count the same work, but not the same time for it.
func (t fleetTally) twins() bool {
	timed := lo.Filter(t.parts, func(part *tally, _ int) bool { return part.increases[decodeTime] > 0 })
	return len(lo.UniqBy(timed, func(part *tally) [4]float64 {
		return [...]float64{part.page[started], part.last[outputTokens], part.last[prefillTime], part.last[decodeTime]}
	})) < len(timed)
}

// metrics returns what was seen of the replicas of s, and of the whole.
func (t fleetTally) metrics(s *Scraper, elapsed record.Millis) *result.Metrics {
	if t.parts == nil {
		return t.series(elapsed)
	}
	// A request waits for room in its own replica, whatever the others have.
	for _, q := range []quantity{running, kvUse} {
		t.gauges[q].weights = lo.SumBy(t.parts, func(part *tally) float64 { return part.gauges[q].weights })
		t.gauges[q].weighted = lo.SumBy(t.parts, func(part *tally) float64 { return part.gauges[q].weighted })
	}
	for i, part := range t.parts {
		m := part.series(elapsed)
		t.sum.Replicas = append(t.sum.Replicas, result.Replica{
			Name: s.replicas[i].name, Gaps: m.Gaps, Resets: m.Resets, Requests: m.Requests, OutputTokens: m.OutputTokens,
			PrefixHitRate: m.PrefixHitRate, Waiting: m.Waiting, KVUse: m.KVUse,
		})
		t.sum.Resets += m.Resets
		t.sum.Unfinished = t.sum.Unfinished || m.Unfinished
		t.gauges[kvUse].peak = max(t.gauges[kvUse].peak, part.gauges[kvUse].peak)
		t.last[acceptedTokens] += part.last[acceptedTokens]
	}
	return t.series(elapsed)
}
