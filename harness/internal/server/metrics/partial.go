package metrics

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
)

// process names when a server started, which tells one replica from another.
var process = naming{names: map[quantity][]string{started: {"process_start_time_seconds", "vllm:generation_tokens_created"}}}

const (
	// startJitter is how far, in seconds, the start that one process reports may move as the clock is set.
	startJitter = 1
	// openingScrapes is how many pages in a row are compared before any load.
	openingScrapes = 8
	// lostInReset is the most time between a server's last scrape and its end. What it counted then is lost.
	lostInReset = 2 * interval
)

// An identity tells from the successive pages at one address whether they are those of one server.
type identity struct {
	page   reading // the latest
	broken bool    // a scrape has failed since
	before float64 // the work before an unexplained fall, if the last page showed one
	oddity int     // two are more than one restart explains
}

func (r reading) work() float64 { return r[outputTokens] + r[requests] + r[prefixQueries] }

// see takes the next page, and reports whether its process is a newer one.
func (id *identity) see(r reading) (newer bool) {
	if r == nil {
		id.broken = true
		return false
	}
	moved := 0.0
	if r.get(started) != nil && id.page.get(started) != nil {
		moved = r[started] - id.page[started]
	}
	before := id.before
	id.before = 0
	switch {
	case moved < -startJitter:
		id.oddity += 2
	case id.broken, moved > startJitter, r.get(outputTokens) == nil:
	case r.work() < id.page.work():
		id.oddity, id.before = id.oddity+1, id.page.work()
	case before > 0 && r.work() >= before:
		id.oddity++
	}
	id.page, id.broken = r, false
	return moved > startJitter
}

func (id *identity) several() bool { return id.oddity >= 2 }

// compare reads some pages in a row, which a balancer is likely to fetch from different replicas.
func (s *Scraper) compare(ctx context.Context) {
	var id identity
	for i := 0; i < openingScrapes && !id.broken; i++ {
		id.see(s.scrape(ctx))
	}
	s.partial.Store(id.oddity > 0) // no server restarts so fast
}

// Partial reports whether s has been found to read only some of the servers that answer the load. It then yields no more metrics.
func (s *Scraper) Partial() bool { return s != nil && s.partial.Load() }

// Covers reports whether the metrics of a load, or of its successive parts, may be stated as those of all the servers that answered it.
func (s *Scraper) Covers(ours Ours, parts ...*result.Metrics) bool {
	parts = lo.Compact(parts)
	if s.Partial() || len(parts) == 0 {
		return !s.Partial()
	}
	var requests, tokens float64
	var elapsed time.Duration
	resets := 0
	for _, m := range parts {
		requests, tokens = requests+lo.FromPtrOr(m.Requests, math.NaN()), tokens+lo.FromPtrOr(m.OutputTokens, math.NaN())
		elapsed, resets = elapsed+m.Elapsed.Duration(), resets+m.Resets
	}
	counted, done, sent := tokens, ours.Done.Tokens-spareTokens*ours.Done.Requests, ours.OutputTokens+spareTokens*ours.Requests
	if math.IsNaN(tokens) || done <= 0 {
		counted, done, sent = requests, ours.Done.Requests-1, ours.Requests
	}
	seen := 1 - float64(resets)*lostInReset.Seconds()/max(elapsed, interval).Seconds()
	tooFew := margin*counted < seen*float64(done)
	if s.replicas != nil { // one that is missing now may be back for the next load
		return !tooFew
	}
	// A server that has restarted counts from zero. Another replica brings its history.
	tooMany := resets > 0 && excess(counted, sent, parts[0].Before+2) != result.Excess{}
	if tooMany || tooFew && !slices.ContainsFunc(parts, func(m *result.Metrics) bool { return m.Unfinished }) {
		s.partial.Store(true)
	}
	return !s.Partial()
}

// uneven returns a note on the replica whose share is furthest from an even one, if that is by half and by more than chance.
// Sessions are what a router places, and a replica that was down had its reason.
func uneven(m *result.Metrics, sessions int) (notes []result.Finding) {
	const deviations = 4
	if len(m.Replicas) < 2 || slices.ContainsFunc(m.Replicas, func(r result.Replica) bool { return r.Gaps+r.Resets > 0 }) {
		return nil
	}
	even := 1 / float64(len(m.Replicas))
	off := func(r result.Replica) float64 { return math.Abs(m.Share(r) - even) }
	worst := lo.MaxBy(m.Replicas, func(a, b result.Replica) bool { return off(a) > off(b)+1e-9 })
	if off(worst) > max(even/2, deviations*math.Sqrt(even*(1-even)/float64(sessions))) {
		notes = append(notes, result.Finding{Kind: result.UnevenShares, Name: worst.Name, Value: m.Share(worst), Against: even})
	}
	return notes
}
