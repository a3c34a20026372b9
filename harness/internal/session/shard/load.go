package shard

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// notice is the least time from telling the followers when a load starts until it does.
const notice = time.Second

// Order has every follower check and prepare a load, and returns their clocks from shard 1 on.
func (l *Leader) Order(ctx context.Context, order Order) ([]Clock, error) {
	l.out.post(message{Kind: kindOrder, Order: &order})
	err := l.hear(ctx, slowPoll, l.opts.Timeout, func(_ int, m message) (bool, error) { return true, expect(m, kindReady) })
	if err == nil {
		err = l.compareClocks(ctx)
	}
	if err != nil {
		return nil, err
	}
	return l.clocks[1:], nil
}

func expect(m message, k kind) error {
	if m.Kind != k {
		return fmt.Errorf("sent the message %q when another was expected", m.Kind)
	}
	return nil
}

// Send starts the ordered load on every shard, own being the leader's share, and
// returns the sum of their reports once all have drained. It calls emit for one record at a time.
//
// Unless it fails or the report says Refused, each of the load's arrivals has been emitted exactly once.
// When it fails, ctx having ended included, all shards stop sending.
func (l *Leader) Send(ctx context.Context, arrivals int, own Share, emit func(record.Request)) (Report, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	book := ledger{shards: l.opts.Count, seen: make([]bool, arrivals), emit: emit}

	wait := notice + 4*l.roundTrip
	origin, wall := time.Now().Add(wait), l.opts.Now().Add(wait)
	start := message{Kind: kindStart}
	for _, clock := range l.clocks {
		start.Times = append(start.Times, wall.Add(clock.Correction()))
	}
	l.out.post(start)

	var sending sync.WaitGroup
	sending.Go(func() {
		book.close(own(ctx, origin, func(r record.Request) {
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
	return book.total, book.balance()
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

func (b *ledger) balance() error {
	if index := slices.Index(b.seen, false); index >= 0 && !b.total.Refused {
		return fmt.Errorf("shard %d never sent request %d", Owner(index, b.shards), index)
	}
	return nil
}
