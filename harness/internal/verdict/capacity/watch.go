package capacity

import (
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A Watch follows a load that grows, says when it has shown enough, and chooses the part of it that counts.
// It looks each time that a block of arrivals has ended, while later ones keep the server as busy as it was.
type Watch struct {
	job   traffic.Job
	terms verdict.Terms
	looks []int

	records            []record.Request
	turns              []int // that have ended, by arrival
	ended              []bool
	open               int   // the first arrival that has not ended
	done               int   // how many have
	missed             []int // in the loosest tier, by block
	next               int   // the look that is to come
	counted            result.Span
	stopped, satisfied bool // it is satisfied if a look stopped it
}

// NewWatch returns a watch on a scheduled job.
func NewWatch(job traffic.Job, terms verdict.Terms) *Watch {
	looks := job.Looks()
	return &Watch{job: job, terms: terms, looks: looks, next: 1, missed: make([]int, len(looks)+1)}
}

// Add takes a request that has ended.
func (w *Watch) Add(r *record.Request) {
	w.records = append(w.records, *r)
	for len(w.turns) <= r.Index {
		w.turns, w.ended = append(w.turns, 0), append(w.ended, false)
	}
	w.turns[r.Index]++
	if r.Turn == 0 || w.turns[r.Index] == len(w.job.Script(0, r.Index).Turns) {
		w.ended[r.Index] = true
		w.done++
	}
	for w.open < len(w.ended) && w.ended[w.open] {
		w.open++
	}
	met := w.terms.SLO.Lenient(r.Class)
	for tier := range w.terms.SLO.AllTiers() {
		met = met || w.terms.SLO.For(r, tier).Met(r)
	}
	if block, _ := slices.BinarySearch(w.looks, r.Index+1); !met && r.Turn <= 1 {
		w.missed[block]++
	}
}

// Stop reports whether the load should send no more, now that so many arrivals have come due.
func (w *Watch) Stop(arrived int) bool {
	for !w.stopped && w.next < len(w.looks) {
		end := w.looks[w.next]
		if w.open < end { // waiting for the rest would only lengthen the queue of a server that is lost
			w.stopped = w.lost(arrived) || w.swamped(arrived)
			break
		}
		s := w.look()
		missed := s.Verdict == result.Infeasible && s.Sustained != result.FellBehind
		w.satisfied = enough(s) && (!missed || !w.mayBeOneBurst(w.counted.To, 1-s.Tiers[0].PassRate))
		w.stopped = w.satisfied
	}
	return w.stopped || w.next == len(w.looks)
}

// enough reports whether a longer load would say no more. A delay of the client's weighs less in one, and other doubts stay.
func enough(s *result.Summary) bool {
	if slices.ContainsFunc(s.Doubts(), func(f result.Finding) bool { return f.Kind != result.ClientDelay }) {
		return true
	}
	return !slices.ContainsFunc(s.Tiers, func(t result.Tier) bool { return t.Unproven != nil || t.Doubt != nil })
}

// lost reports whether the arrivals up to the newest that has ended are far outside the SLO, and the rest of their block
// could not make up for that. A trace that is all of the traffic is always sent whole.
func (w *Watch) lost(arrived int) bool {
	first, end := w.looks[0], w.looks[w.next]
	missed, passRate := float64(lo.Sum(w.missed[1:w.next+1])), w.terms.SLO.PassRate
	const soon = 2 // seconds
	cut := arrived >= first+fewestCounted && float64(end-arrived) > soon*w.job.Pace() && !w.terms.Whole
	share := missed / float64(min(len(w.ended), end)-first)
	return (arrived >= end || cut) && missed > max(2*(1-passRate)*float64(end-first), fewestCounted/4) &&
		verdict.FarOutside(share, passRate) && !w.mayBeOneBurst(min(len(w.ended), end), share)
}

// mayBeOneBurst reports whether a share of misses, up to some arrival, calls for more of them.
// Until the second block has ended, the one busy period of a server that holds can make up anything under a half.
func (w *Watch) mayBeOneBurst(index int, missed float64) bool {
	return len(w.looks) > 2 && index < w.looks[2] && missed < 0.5 && !w.terms.Whole
}

// swamped reports whether requests pile up before those that count can show it. They may pile up less if the lead-in was lost too.
func (w *Watch) swamped(arrived int) bool {
	const blocks = 3
	first, most := w.looks[0], blocks*w.looks[w.next]
	missed, ended := float64(w.missed[0]), float64(min(len(w.ended), first))
	if missed > fewestCounted/4 && verdict.FarOutside(missed/ended, w.terms.SLO.PassRate) {
		most = first + fewestCounted
	}
	return first > 0 && arrived >= first+fewestCounted && arrived-w.done > most
}

// fewestCounted is how many arrivals of a block are sent before it may be cut short.
const fewestCounted = 64

// look judges the load up to the end of the next block.
func (w *Watch) look() *result.Summary {
	w.counted = w.steadyPart(w.looks[:w.next+1])
	w.next++
	return w.summary()
}

// steadyPart returns the arrivals that count, of some blocks. It leaves out those that began while the server was still filling.
// Where the last block was cut short, it ends with a late arrival at which the load has just its rate.
func (w *Watch) steadyPart(looks []int) result.Span {
	const rampDurations = 1.5
	part := result.Span{From: looks[0], To: min(looks[len(looks)-1], max(w.open, looks[0]+1))}
	var durations result.Series
	due := make([]record.Millis, part.To)
	for i := range w.records {
		if r := &w.records[i]; r.Turn <= 1 && part.Has(r.Index) {
			durations.Add(r.Finished() - r.Due)
			due[r.Index] = r.Due
		}
	}
	ramp := rampDurations * durations.Spread().P50
	for _, next := range looks[1 : len(looks)-1] {
		if due[part.From] < ramp && part.To-next >= w.job.Requests {
			part.From = next
		}
	}
	if sent := part.To - part.From; part.To < looks[len(looks)-1] && sent > 1 {
		off := func(n int) float64 {
			return math.Abs((due[part.From+n]-due[part.From]).Seconds()*w.job.Pace()/float64(n) - 1)
		}
		part.To = part.From + 1 + lo.MinBy(lo.RangeFrom(sent-sent/3-1, sent/3+1), func(a, b int) bool { return off(a) < off(b) })
	}
	return part
}

func (w *Watch) summary() *result.Summary {
	terms := w.terms
	terms.Counted = w.counted
	tally := verdict.NewTally(terms)
	for i := range w.records {
		tally.Add(&w.records[i])
	}
	return new(tally.Summary())
}

// End returns the arrivals that count and their summary, once the load has drained.
func (w *Watch) End() (result.Span, *result.Summary) {
	if w.next < len(w.looks) && !w.satisfied {
		w.look()
	}
	return w.counted, w.summary()
}
