package shard

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// Prepare checks an order and readies this shard's share of it. Its error
// completes a sentence that opens with the shard's name, and holds no secret.
type Prepare func(context.Context, Order) (Share, error)

// LostError says that the leader died without ending the run.
type LostError struct {
	// Heir is true for just one of the followers, which may write down what happened.
	Heir  bool
	cause error
}

func (e *LostError) Error() string { return "shard 0 " + e.cause.Error() }

type follower struct {
	opts    Options
	out     *journal
	leader  *tail
	prepare Prepare

	poll    time.Duration
	origins chan time.Time // to the share that was ordered last
	enough  chan struct{}  // likewise
	working sync.WaitGroup
}

// Follow joins the leader and carries out its orders until it ends the run.
// Nothing is being sent any more when it returns.
func Follow(ctx context.Context, opts Options, prepare Prepare) (Ending, error) {
	out, err := newJournal(opts.Dir, followerPrefix)
	if err != nil {
		return Ending{}, err
	}
	defer out.close()
	f := &follower{opts: opts, out: out, prepare: prepare, poll: slowPoll}
	if err := f.join(ctx); err != nil {
		return Ending{}, err
	}
	ending, err := f.serve(ctx)
	if err != nil {
		f.fault(fmt.Errorf("gave up: %w", err))
		return Ending{}, err
	}
	out.post(message{Kind: kindLeft})
	return ending, nil
}

func (f *follower) join(ctx context.Context) error {
	seen := candidates{}
	for began := time.Now(); time.Since(began) <= f.opts.Timeout; {
		seen.discover(f.opts.Dir, leaderPrefix)
		f.leader, _ = seen.find(kindInvite, f.out.name())
		if f.leader != nil {
			f.out.post(message{Kind: kindJoin, Text: f.leader.name(), Index: f.opts.Index, Count: f.opts.Count})
			return nil
		}
		if err := f.out.pause(ctx, slowPoll); err != nil {
			return err
		}
	}
	return fmt.Errorf("shard 0 did not let this shard join within %v: check that it started and sees %s, or raise SLOBENCH_SHARD_TIMEOUT",
		f.opts.Timeout, f.opts.Dir)
}

func (f *follower) serve(ctx context.Context) (Ending, error) {
	work, cancel := context.WithCancel(ctx)
	defer f.working.Wait()
	defer cancel()
	for {
		m, err := f.leader.next(f.opts.silence())
		if err != nil {
			cancel()
			claimed := os.Mkdir(f.leader.path+".lost", 0o755) == nil // by one follower only: that is atomic on NFS too
			return Ending{}, &LostError{Heir: claimed, cause: err}
		}
		switch m.Kind {
		case kindRoster:
			if !slices.Contains(m.Names, f.out.name()) {
				return Ending{}, fmt.Errorf("the run began with another process as shard %d", f.opts.Index)
			}
		case kindOrder:
			origins, enough := make(chan time.Time, 1), make(chan struct{})
			f.origins, f.enough, f.poll = origins, enough, quickPoll
			f.working.Go(func() { f.carryOut(work, *m.Order, origins, enough) })
		case kindEnough:
			close(f.enough)
		case kindPing:
			f.out.post(message{Kind: kindPong, Time: f.opts.Now()})
		case kindStart:
			f.start(m.Times[f.opts.Index])
		case kindCancel:
			cancel()
		case kindEnd:
			return m.Ending, nil
		case "":
			if err := f.out.pause(ctx, f.poll); err != nil {
				return Ending{}, err
			}
		}
	}
}

// start releases the ordered share, unless its first request could be late.
func (f *follower) start(origin time.Time) {
	f.poll = slowPoll
	wait := origin.Sub(f.opts.Now())
	if wait < 0 {
		f.fault(fmt.Errorf("learned the load's start time %v too late: its machine or the shared directory is too slow",
			-wait.Round(time.Millisecond)))
		return
	}
	f.origins <- time.Now().Add(wait) // from here on, setting the wall clock changes nothing
}

func (f *follower) carryOut(ctx context.Context, order Order, origins <-chan time.Time, enough <-chan struct{}) {
	share, err := f.prepare(ctx, order)
	if err != nil {
		f.fault(err)
		return
	}
	f.out.post(message{Kind: kindReady})
	select {
	case <-ctx.Done():
	case origin := <-origins:
		report := share(ctx, origin, enough, func(r record.Request) { f.out.queue(message{Kind: kindRecord, Record: r}) })
		if ctx.Err() == nil {
			f.out.post(message{Kind: kindDone, Report: report})
		}
	}
}

func (f *follower) fault(err error) { f.out.post(message{Kind: kindFault, Text: err.Error()}) }
