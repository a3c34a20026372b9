package session

import (
	"context"
	"fmt"
	"math/bits"
	"path/filepath"
	"time"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/session/shard"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// shardsDir is where, in the run directory, the clients of a shared run write to each other.
const shardsDir = ".shards"

func (s *Session) shardOptions() shard.Options {
	return shard.Options{
		Dir: filepath.Join(s.path(), shardsDir), Index: s.Settings.Shard.Index, Count: s.Settings.Shard.Count,
		Timeout: s.Settings.ShardTimeout, Now: time.Now,
	}
}

// checkShares refuses settings that cannot be divided among the clients.
func (in *inputs) checkShares() error {
	if limit, count := in.set.MaxInFlight, in.set.Shard.Count; limit > 0 && limit < count {
		return fmt.Errorf("SLOBENCH_MAX_IN_FLIGHT=%d leaves some of the %d shards nothing to send: raise it, or use fewer shards", limit, count)
	}
	return nil
}

// share returns this client's part of an ordered job. The leader and the followers send theirs alike.
func (s *Session) share(j traffic.Job, client *dialect.Client, order shard.Order) shard.Share {
	own, count := s.Settings.Shard.Index, s.Settings.Shard.Count
	load := driveLoad(j, order.Nonce, (s.Settings.MaxInFlight+count-1-own)/count)
	all := load.Times
	load.Times = func(yield func(int, time.Duration) bool) {
		for index, at := range all {
			if shard.Owner(index, count) == own && !yield(index, at) {
				return
			}
		}
	}
	spent := new(budget)
	if len(order.Tokens) > 0 {
		spent.tokens = order.Tokens[own]
	}
	load.Admit, load.KeepReplies = spent.admit, order.Spec.KeepReplies

	return func(ctx context.Context, origin time.Time, enough <-chan struct{}, emit func(record.Request)) shard.Report {
		load.Origin = origin
		run := drive.Start(ctx, client, load)
		for {
			select {
			case <-enough:
				run.Stop()
				enough = nil
			case r, more := <-run.Records:
				if !more {
					return shard.Report{Peak: run.Peak(), Tokens: spent.asked, Refused: run.Refused()}
				}
				spent.count(&r)
				emit(r)
			}
		}
	}
}

// divide returns what each of count shards may spend on a job, or nil if there is no cap.
// Each gets its part of what is left by what its requests ask for, so a job that fits as a whole fits in every share.
func (a *budget) divide(j traffic.Job, count int) []int64 {
	if a.tokens == 0 {
		return nil
	}
	needs, total := make([]uint64, count), uint64(0)
	for index := range j.Times() {
		for _, size := range j.Script(0, index).Sizes() {
			needs[shard.Owner(index, count)] += uint64(size)
			total += uint64(size)
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	left := uint64(max(0, a.tokens-max(a.asked, a.reported)))
	parts := make([]int64, count)
	for i, need := range needs {
		high, low := bits.Mul64(left, need)
		part, _ := bits.Div64(high, low, max(1, total))
		parts[i] = max(1, int64(part)) // 0 would be no cap, and 1 admits nothing
	}
	return parts
}

// charge takes what the shards have spent of their parts.
func (a *budget) charge(r shard.Report) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.asked, a.refused = a.asked+r.Tokens, a.refused || r.Refused
}
