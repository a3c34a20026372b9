package predict

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// A call is one request of a replay.
type call struct {
	batch.Sequence
	sent    time.Duration
	follows bool          // it is the next turn of the call before it, and sent starts as the pause between the two
	timed   bool          // it follows, but sent starts as its own time
	late    time.Duration // how long after that time the call before it ended
}

func (c *call) ttft() float64 { return float64(record.Of(c.First - c.sent)) }

// tpot is NaN for a reply of one token.
func (c *call) tpot() float64 { return float64(record.Of(c.Last-c.First)) / float64(c.Output-1) }

// replay serves calls, in order of arrival, in virtual time. With clients above 0 it is a
// closed loop, in which each later arrival is sent when an earlier one ends.
func replay(cost batch.Cost, limits batch.Limits, calls []call, clients int) {
	arrivals := slices.DeleteFunc(lo.ToSlicePtr(calls), func(c *call) bool { return c.follows })
	open := min(cmp.Or(clients, len(arrivals)), len(arrivals))
	due, arrivals := slices.Clone(arrivals[:open]), arrivals[open:] // due is in order of time
	send := func(c *call, at time.Duration) {
		c.sent = at
		i, _ := slices.BinarySearchFunc(due, at+1, func(c *call, at time.Duration) int { return cmp.Compare(c.sent, at) })
		due = slices.Insert(due, i, c)
	}
	for i := range calls {
		calls[i].Done = func(end time.Duration) {
			if i+1 < len(calls) && calls[i+1].timed {
				next := &calls[i+1]
				next.late = max(0, end-next.sent)
				send(next, next.sent+next.late)
			} else if i+1 < len(calls) && calls[i+1].follows {
				send(&calls[i+1], end+calls[i+1].sent)
			} else if len(arrivals) > 0 {
				send(arrivals[0], end)
				arrivals = arrivals[1:]
			}
		}
	}
	engine := batch.Scheduler{Cost: cost, Limits: limits}
	for clock := time.Duration(0); ; {
		switch start, busy := engine.Next(clock); {
		case len(due) > 0 && (!busy || due[0].sent <= start):
			engine.Submit(&due[0].Sequence, due[0].sent)
			due = due[1:]
		case !busy:
			return
		default:
			clock = start + engine.Plan(start)
			engine.Finish(clock)
		}
	}
}

// peak returns the most calls that were in flight at once.
func peak(calls []call) (most int) {
	from, to := lo.UnzipBy2(calls, func(c call) (from, to time.Duration) { return c.sent, c.Last })
	slices.Sort(from)
	slices.Sort(to)
	ended := 0
	for i, at := range from {
		for ended < i && to[ended] <= at {
			ended++
		}
		most = max(most, i+1-ended)
	}
	return most
}

// extentOf returns the range of one load's calls, which have been served. Each reply counts as growing at an even pace.
func extentOf(calls []call) (r Range) {
	type change struct {
		at             time.Duration
		batch          int
		tokens, growth float64 // a nanosecond
	}
	changes := make([]change, 0, 2*len(calls))
	for i := range calls {
		c := &calls[i]
		prompt, context := c.Prompt-c.Cached, c.Prompt+c.Output
		r.extend(Range{ShortestPrompt: prompt, LongestPrompt: prompt, ShortestContext: context, LongestContext: context, Batch: 1, Held: context})
		if c.Last > c.First {
			growth := float64(c.Output) / float64(c.Last-c.First)
			changes = append(changes, change{c.First, 1, float64(c.Prompt), growth}, change{c.Last, -1, -float64(context), -growth})
		}
	}
	slices.SortFunc(changes, func(a, b change) int { return cmp.Or(cmp.Compare(a.at, b.at), a.batch-b.batch) })
	var now change
	for _, c := range changes {
		held := now.tokens + now.growth*float64(c.at-now.at)
		now = change{c.at, now.batch + c.batch, held + c.tokens, now.growth + c.growth}
		r.Batch, r.Held = max(r.Batch, now.batch), max(r.Held, int(math.Round(held)))
	}
	return r
}
