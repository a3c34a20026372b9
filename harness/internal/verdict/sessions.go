package verdict

import (
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// sessionTally follows the conversations of a load, by their index.
type sessionTally map[int]conversation

type conversation struct {
	turns          int
	due, finished  record.Millis
	failed, missed bool
}

func (t sessionTally) add(r *record.Request, passed bool) {
	if r.Turn == 0 || !r.Due.Present() { // a surface does not say when its requests were due
		return
	}
	c, seen := t[r.Index]
	if !seen {
		c.due = r.Due
	}
	c.turns++
	c.due, c.finished = min(c.due, r.Due), max(c.finished, r.Finished())
	c.failed, c.missed = c.failed || !r.OK(), c.missed || !passed
	t[r.Index] = c
}

func (t sessionTally) figures() *result.Sessions {
	if len(t) == 0 {
		return nil
	}
	s := &result.Sessions{Count: len(t)}
	var times result.Series
	for _, c := range t {
		s.Turns += c.turns
		s.Failed += count(c.failed)
		s.Passed += count(!c.missed)
		if !c.failed { // it ended early, and would make sessions look quick
			times.Add(c.finished - c.due)
		}
	}
	s.Time = times.Spread()
	return s
}
