package verdict

import (
	"math"
	"slices"
	"sort"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// intervals are in order, and do not touch.
type intervals []record.Interval

// add joins a time to those that are no further from it than some gap.
func (all *intervals) add(from, to, gap record.Millis) {
	if to < from { // as in a record that was damaged
		return
	}
	s := *all
	first := sort.Search(len(s), func(i int) bool { return s[i].To+gap >= from })
	end := sort.Search(len(s), func(i int) bool { return s[i].From-gap > to })
	if first < end {
		from, to = min(from, s[first].From), max(to, s[end-1].To)
	}
	*all = slices.Replace(s, first, end, record.Interval{From: from, To: to})
}

// within returns the parts of all that lie between two times.
func (all intervals) within(from, to record.Millis) (parts intervals) {
	for i := sort.Search(len(all), func(i int) bool { return all[i].To > from }); i < len(all) && all[i].From < to; i++ {
		parts = append(parts, record.Interval{From: max(from, all[i].From), To: min(to, all[i].To)})
	}
	return parts
}

// shortestUnusual is the least that an outage must last to be named.
const shortestUnusual record.Millis = 1000

// A longWait is the time until a request's first output, if that could account for an unusual outage.
type longWait struct {
	record.Interval
	prompt int
}

// An outageTally finds the times in which requests were open and none got output. It takes records in any order.
type outageTally struct {
	open, output intervals
	failures     []record.Millis // when each ended
	waits        []longWait
	// The first few replies show the usual wait even of a load in which most requests met an outage.
	firstWaits result.Series
	firstInput int
	// The output of lenient classes must not hide an outage of the others, so those are also tallied alone.
	lenient []string
	others  *outageTally
}

// newOutageTally takes a class to be lenient if its pass rate is below both the load's and another class's.
func newOutageTally(terms Terms) outageTally {
	strictest := lo.Max(plain.Each(terms.Classes, terms.SLO.PassRateOf))
	lenient := lo.Filter(terms.Classes, func(c string, _ int) bool { return terms.SLO.Lenient(c) && terms.SLO.PassRateOf(c) < strictest })
	return outageTally{lenient: lenient, others: lo.Ternary(len(lenient) > 0, new(outageTally), nil)}
}

func (t *outageTally) add(r *record.Request) {
	if r.Warmup || !r.Sent() || !r.Finished().Present() {
		return
	}
	if slices.Contains(t.lenient, r.Class) {
		if r.Status == record.RateLimited { // its quota says nothing of the server
			return
		}
	} else if t.others != nil {
		t.others.add(r)
	}
	if sent, wait := r.Due+r.Wait, r.TTFT.Or(r.E2E).Or(r.End); wait >= shortestUnusual {
		t.waits = append(t.waits, longWait{record.Interval{From: sent, To: sent + wait}, r.InputTokens})
	}
	const few = 16
	if r.Index < few && r.Turn <= 1 && r.OK() {
		t.firstWaits.Add(r.TTFT.Or(r.E2E))
		t.firstInput += r.InputTokens
	}
	ended := r.Finished()
	for _, output := range r.Output() {
		t.output.add(output.From, output.To, record.ShortestPause)
		if r.OK() { // a server may keep a complete stream open
			ended = output.To
		}
	}
	t.open.add(min(r.Due+r.Lag.Or(0), ended), ended, 0)
	if r.Failed() {
		t.failures = append(t.failures, ended)
	}
}

// failuresIn needs the failures in order.
func (t *outageTally) failuresIn(from, to record.Millis) []record.Millis {
	first := sort.Search(len(t.failures), func(i int) bool { return t.failures[i] >= from })
	end := sort.Search(len(t.failures), func(i int) bool { return t.failures[i] > to })
	return t.failures[first:max(first, end)]
}

// outages returns them all.
//
// A server that is down may refuse each request at once, so that none is ever open for long.
// So the time between two failures counts too, if there was no output in it.
func (t *outageTally) outages() (all []result.Outage) {
	if t.others != nil {
		all = t.others.outages()
	}
	slices.Sort(t.failures)
	from, never := record.Millis(0), record.Millis(math.Inf(1))
	for _, next := range append(slices.Clip(t.output), record.Interval{From: never}) {
		open := t.open.within(from, next.From)
		if failed := t.failuresIn(from, next.From); len(failed) > 1 {
			open.add(failed[0], failed[len(failed)-1], 0)
		}
		for _, silence := range open {
			if silence.Length() >= record.ShortestPause {
				all = append(all, result.Outage{Interval: silence, Failed: len(t.failuresIn(silence.From, silence.To))})
			}
		}
		from = next.To
	}
	return all
}

// unseen returns the longest time without any output, between two times, in which a request failed.
// The server may have been down for all of it, since only a request can show that it is.
func (t *outageTally) unseen(from, to record.Millis) (longest record.Millis) {
	if t.others != nil {
		longest = t.others.unseen(from, to)
	}
	for _, next := range append(t.output.within(from, to), record.Interval{From: to}) {
		if len(t.failuresIn(from, next.From)) > 0 {
			longest = max(longest, next.From-from)
		}
		from = next.To
	}
	return longest
}

// judge says of each outage of a load whether it is unusual, and returns the longest, or nil.
func (t *outageTally) judge(outages []result.Outage, s *result.Summary) *result.Outage {
	const times, timesIfAlone = 5, 3
	if len(outages) == 0 {
		return nil
	}
	longest, next := 0, record.Millis(0)
	for i, o := range outages {
		longest = lo.Ternary(o.Length() > outages[longest].Length(), i, longest)
	}
	for _, o := range outages {
		if o.To <= outages[longest].From || o.From >= outages[longest].To {
			next = max(next, o.Length())
		}
	}
	first := t.firstWaits.Spread().P50
	for i, o := range outages {
		usual := func(prompt int) record.Millis {
			all := scaled(s.TTFT.P50.Or(s.E2E.P50).Or(0), prompt, s.Requests-s.Failed, s.InputTokens)
			return min(all, scaled(first, prompt, len(t.firstWaits), t.firstInput).Or(all))
		}
		least := record.Millis(times)
		if o.Length() > timesIfAlone*next && len(t.output) > 0 && o.From > t.output[0].From { // the first requests may all come at once
			least = timesIfAlone
		}
		outages[i].Unusual = o.Length() >= shortestUnusual &&
			(o.Failed > 1 || o.Length() > least*usual(0) && o.Length() > least*usual(t.promptAt(o.From)))
	}
	return new(outages[longest])
}

// promptAt returns the longest prompt that the server may have been reading when an outage began.
func (t *outageTally) promptAt(from record.Millis) (longest int) {
	for _, w := range t.waits {
		if w.From <= from+record.ShortestPause && w.To > from {
			longest = max(longest, w.prompt)
		}
	}
	return longest
}

// scaled returns the wait for a prompt, from that of some replies with so many prompt tokens in all.
// A request that has the server to itself waits for its first token without any output, and the longer its prompt the longer it waits.
func scaled(wait record.Millis, prompt, replies, input int) record.Millis {
	if input == 0 {
		return wait
	}
	return wait * record.Millis(max(1, float64(prompt)*float64(replies)/float64(input)))
}
