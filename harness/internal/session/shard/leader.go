package shard

import (
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// Leader is shard 0. It is not safe for concurrent use, and after an error only End may be called.
type Leader struct {
	opts      Options
	out       *journal
	followers []*tail // by index; nil for the leader itself, and for any that has not joined
	clocks    []Clock // likewise, as of the last order
	roundTrip time.Duration
}

// Lead opens the leader's journal. The caller must call End.
func Lead(opts Options) (*Leader, error) {
	out, err := newJournal(opts.Dir, leaderPrefix)
	if err != nil {
		return nil, err
	}
	return &Leader{opts: opts, out: out, followers: make([]*tail, opts.Count)}, nil
}

// Gather waits until every follower has joined.
func (l *Leader) Gather(ctx context.Context) error {
	seen, began := candidates{}, time.Now()
	for {
		for _, name := range seen.discover(l.opts.Dir, followerPrefix) {
			l.out.post(message{Kind: kindInvite, Text: name})
		}
		switch t, join := seen.find(kindJoin, l.out.name()); {
		case t == nil:
		case join.Count != l.opts.Count || join.Index < 1 || join.Index >= join.Count:
			return fmt.Errorf("a process joined as shard %d of %d, but shard 0 was told that there are %d", join.Index, join.Count, l.opts.Count)
		case l.followers[join.Index] != nil:
			return fmt.Errorf("two processes joined as shard %d", join.Index)
		default:
			l.followers[join.Index] = t
			continue
		}
		var names, missing []string
		for index := 1; index < l.opts.Count; index++ {
			if t := l.followers[index]; t != nil {
				names = append(names, t.name())
			} else {
				missing = append(missing, strconv.Itoa(index))
			}
		}
		if len(missing) == 0 {
			l.out.post(message{Kind: kindRoster, Names: names})
			return nil
		}
		if time.Since(began) > l.opts.Timeout {
			return fmt.Errorf("shard %s of %d did not join within %v: check that every shard started and sees %s, "+
				"or raise SLOBENCH_SHARD_TIMEOUT; to run alone, set SLOBENCH_SHARDS=1",
				strings.Join(missing, ", "), l.opts.Count, l.opts.Timeout, l.opts.Dir)
		}
		if err := l.out.pause(ctx, slowPoll); err != nil {
			return err
		}
	}
}

// hear hands each follower's messages to take, until take has called one from each of them the last.
// A limit of 0 is none, which leaves only their signs of life to bound the wait.
func (l *Leader) hear(ctx context.Context, poll, limit time.Duration, take func(from int, m message) (last bool, err error)) error {
	finished, began := make([]bool, l.opts.Count), time.Now()
	finished[0] = true
	for {
		overdue := limit > 0 && time.Since(began) > limit
		for index, t := range l.followers {
			for !finished[index] && ctx.Err() == nil {
				m, err := t.next(l.opts.silence())
				if m.Kind == kindFault {
					return fmt.Errorf("shard %d %s", index, m.Text)
				}
				if m.Kind != "" {
					finished[index], err = take(index, m)
				}
				if err != nil {
					return fmt.Errorf("shard %d %w", index, err)
				}
				if m.Kind == "" {
					break
				}
			}
		}
		waiting := slices.Index(finished, false)
		if waiting < 0 {
			return nil
		}
		if overdue {
			return fmt.Errorf("shard %d did not answer within %v", waiting, limit)
		}
		if err := l.out.pause(ctx, poll); err != nil {
			return err
		}
	}
}

// farewell is how long End waits. It is short because Ctrl-C waits for it, and a slow follower loses nothing by it.
const farewell = time.Second

// End tells the followers how the run ended. If all of them hear it in time, it removes the journals.
func (l *Leader) End(e Ending) {
	l.out.post(message{Kind: kindEnd, Ending: e})
	heard := !slices.Contains(l.followers[1:], nil) &&
		l.hear(context.Background(), slowPoll, farewell, func(_ int, m message) (bool, error) { return m.Kind == kindLeft, nil }) == nil
	l.out.close()
	if heard {
		// A journal that stays does no harm.
		_ = os.Remove(l.out.path)
		for _, t := range l.followers[1:] {
			_ = os.Remove(t.path)
		}
	}
}

// notice is the least time from telling the followers when a load starts until it does.
const notice = time.Second

// Order has every follower check and prepare a load, and returns their clocks from shard 1 on.
func (l *Leader) Order(ctx context.Context, order Order) ([]Clock, error) {
	l.out.post(message{Kind: kindOrder, Order: &order})
	err := l.hear(ctx, slowPoll, l.opts.Timeout, func(_ int, m message) (bool, error) { return true, expect(m, kindReady) })
	if err != nil {
		return nil, err
	}
	return l.compareClocks(ctx)
}

func expect(m message, k kind) error {
	if m.Kind != k {
		return fmt.Errorf("sent the message %q when another was expected", m.Kind)
	}
	return nil
}

// Send starts the ordered load on every shard, own being the leader's share, and
// returns the sum of their reports once all have drained. It calls emit for one record at a time, and
// ends the arrivals once that has returned true.
//
// Unless it fails, ends early or the report says Refused, each of the load's arrivals has been emitted exactly once.
// When it fails, ctx having ended included, all shards stop sending.
func (l *Leader) Send(ctx context.Context, arrivals int, own Share, emit func(record.Request) (enough bool)) (Report, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	enough, ended := make(chan struct{}), false
	book := ledger{shards: l.opts.Count, seen: make([]bool, arrivals), emit: func(r record.Request) {
		if emit(r) && !ended {
			ended = true
			close(enough)
			l.out.post(message{Kind: kindEnough})
		}
	}}

	wait := notice + 4*l.roundTrip
	origin, wall := time.Now().Add(wait), l.opts.Now().Add(wait)
	start := message{Kind: kindStart}
	for _, clock := range l.clocks {
		start.Times = append(start.Times, wall.Add(clock.Correction()))
	}
	l.out.post(start)

	var sending sync.WaitGroup
	sending.Go(func() {
		book.close(own(ctx, origin, enough, func(r record.Request) {
			if err := book.enter(0, r); err != nil {
				cancel(fmt.Errorf("shard 0 %w", err))
			}
		}))
	})
	err := l.hear(ctx, slowPoll, 0, func(from int, m message) (bool, error) {
		if m.Kind == kindRecord {
			return false, book.enter(from, m.Record)
		}
		book.close(m.Report)
		return true, expect(m, kindDone)
	})
	if err != nil {
		cancel(err)
		l.out.post(message{Kind: kindCancel})
	}
	sending.Wait()
	if err := context.Cause(ctx); err != nil {
		return book.total, err
	}
	if index := slices.Index(book.seen, false); index >= 0 && !ended && !book.total.Refused {
		return book.total, fmt.Errorf("shard %d never sent request %d", Owner(index, book.shards), index)
	}
	return book.total, nil
}

// A ledger merges the shares of one load, and accounts for each arrival.
type ledger struct {
	shards int
	emit   func(record.Request)

	mu    sync.Mutex
	seen  []bool // by index
	total Report
}

func (b *ledger) enter(from int, r record.Request) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	first := r.Turn <= 1
	switch {
	case r.Index < 0 || r.Index >= len(b.seen) || Owner(r.Index, b.shards) != from:
		return fmt.Errorf("sent request %d, which is not in its share", r.Index)
	case first && b.seen[r.Index]:
		return fmt.Errorf("sent request %d twice", r.Index)
	}
	b.seen[r.Index] = b.seen[r.Index] || first
	b.emit(r)
	return nil
}

// close adds a finished share. The peaks may have come at different times, so their sum errs upwards.
func (b *ledger) close(r Report) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.total = Report{Peak: b.total.Peak + r.Peak, Tokens: b.total.Tokens + r.Tokens, Refused: b.total.Refused || r.Refused}
}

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
func (l *Leader) compareClocks(ctx context.Context) ([]Clock, error) {
	least, most := slices.Repeat([]time.Duration{math.MinInt64}, l.opts.Count), slices.Repeat([]time.Duration{math.MaxInt64}, l.opts.Count)
	l.roundTrip = 0
	for range pings {
		began, sent := time.Now(), l.opts.Now()
		l.out.post(message{Kind: kindPing})
		err := l.hear(ctx, quickPoll, l.opts.Timeout, func(from int, m message) (bool, error) {
			least[from], most[from] = max(least[from], m.Time.Sub(l.opts.Now())), min(most[from], m.Time.Sub(sent))
			return true, expect(m, kindPong)
		})
		if err != nil {
			return nil, err
		}
		l.roundTrip = max(l.roundTrip, time.Since(began))
	}
	l.clocks = make([]Clock, l.opts.Count)
	for index := 1; index < l.opts.Count; index++ {
		half := (most[index] - least[index]) / 2 // negative if a clock was set meanwhile
		l.clocks[index] = Clock{Ahead: least[index] + half, Doubt: half.Abs()}
	}
	return l.clocks[1:], nil
}
