package shard

import (
	"context"
	"math"
	"time"
)

// A Clock says how far a follower's wall clock is ahead of the leader's.
type Clock struct {
	Ahead time.Duration
	Doubt time.Duration // the truth is within this of Ahead
}

// Correction returns what is added to the follower's start. A difference within
// the doubt is left alone, as the machines' own time service is likely to know better.
func (c Clock) Correction() time.Duration {
	if c.Ahead.Abs() > c.Doubt {
		return c.Ahead
	}
	return 0
}

const pings = 8

// compareClocks bounds each follower's clock from both sides: it read a ping
// after that was written, and before its answer was read. The tightest bounds win.
func (l *Leader) compareClocks(ctx context.Context) error {
	least, most := make([]time.Duration, l.opts.Count), make([]time.Duration, l.opts.Count)
	for index := 1; index < l.opts.Count; index++ {
		least[index], most[index] = math.MinInt64, math.MaxInt64
	}
	l.roundTrip = 0
	for range pings {
		began, sent := time.Now(), l.opts.Now()
		l.out.post(message{Kind: kindPing})
		err := l.hear(ctx, quickPoll, l.opts.Timeout, func(from int, m message) (bool, error) {
			least[from], most[from] = max(least[from], m.Time.Sub(l.opts.Now())), min(most[from], m.Time.Sub(sent))
			return true, expect(m, kindPong)
		})
		if err != nil {
			return err
		}
		l.roundTrip = max(l.roundTrip, time.Since(began))
	}
	l.clocks = make([]Clock, l.opts.Count)
	for index := range l.clocks {
		half := (most[index] - least[index]) / 2 // negative if a clock was set meanwhile
		l.clocks[index] = Clock{Ahead: least[index] + half, Doubt: half.Abs()}
	}
	return nil
}
