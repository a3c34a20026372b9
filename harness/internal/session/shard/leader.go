package shard

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"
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
		if t, m := seen.find(kindJoin, l.out.name()); t != nil {
			if err := l.admit(t, m); err != nil {
				return err
			}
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
		if err := l.pause(ctx, slowPoll); err != nil {
			return err
		}
	}
}

func (l *Leader) admit(t *tail, join message) error {
	switch {
	case join.Count != l.opts.Count || join.Index < 1 || join.Index >= join.Count:
		return fmt.Errorf("a process joined as shard %d of %d, but shard 0 was told that there are %d", join.Index, join.Count, l.opts.Count)
	case l.followers[join.Index] != nil:
		return fmt.Errorf("two processes joined as shard %d", join.Index)
	}
	l.followers[join.Index] = t
	return nil
}

func (l *Leader) pause(ctx context.Context, d time.Duration) error {
	if err := l.out.failed(); err != nil {
		return err
	}
	return pause(ctx, d)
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
		if err := l.pause(ctx, poll); err != nil {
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
