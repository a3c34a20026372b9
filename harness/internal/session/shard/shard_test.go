package shard

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/internal/messagetest"
)

const (
	shards   = 3
	arrivals = 30
	gap      = time.Second
	timeout  = 12 * time.Second
	silence  = timeout / 4
)

// A launch is the clients of one run, in virtual time.
type launch struct {
	t       *testing.T
	dir     string
	running sync.WaitGroup
	enough  int // how many records the leader wants, if not all

	mu      sync.Mutex
	sent    map[int]time.Time // by index, on the true clock
	endings []Ending
	errs    []error
}

func simulate(t *testing.T, test func(*testing.T, *launch)) {
	t.Parallel()
	dir := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		c := &launch{t: t, dir: dir, sent: map[int]time.Time{}}
		defer c.running.Wait()
		test(t, c)
	})
}

func (c *launch) options(index int) Options {
	return Options{Dir: c.dir, Index: index, Count: shards, Timeout: timeout, Now: time.Now}
}

// share sends the given arrivals, or else the shard's own.
func (c *launch) share(shard int, indices ...int) Share {
	if indices == nil {
		for index := shard; index < arrivals; index += shards {
			indices = append(indices, index)
		}
	}
	return func(ctx context.Context, origin time.Time, enough <-chan struct{}, emit func(record.Request)) Report {
		for _, index := range indices {
			select {
			case <-enough:
				return Report{}
			case <-time.After(time.Until(origin.Add(time.Duration(index) * gap))):
			case <-ctx.Done():
			}
			if ctx.Err() != nil {
				break
			}
			c.mu.Lock()
			c.sent[index] = time.Now()
			c.mu.Unlock()
			r := record.New()
			r.Index, r.TTFT = index, record.Millis(index)/7
			emit(r)
		}
		return Report{Peak: 1 + shard, Tokens: 10}
	}
}

func ready(share Share) Prepare {
	return func(context.Context, Order) (Share, error) { return share, nil }
}

func (c *launch) follow(ctx context.Context, opts Options, prepare Prepare) {
	c.running.Go(func() {
		ending, err := Follow(ctx, opts, prepare)
		c.mu.Lock()
		defer c.mu.Unlock()
		if err != nil {
			c.errs = append(c.errs, err)
		} else {
			c.endings = append(c.endings, ending)
		}
	})
}

func (c *launch) followPlainly(indices ...int) {
	for _, index := range indices {
		c.follow(c.t.Context(), c.options(index), ready(c.share(index)))
	}
}

type outcome struct {
	clocks  []Clock
	records []record.Request
	report  Report
	err     error
}

// lead runs one load, and waits for the followers to end.
func (c *launch) lead() (o outcome) {
	l, err := Lead(c.options(0))
	require.NoError(c.t, err)
	o = c.send(l)
	l.End(Ending{Status: result.Failed, Reason: "why"})
	c.running.Wait()
	return o
}

func (c *launch) send(l *Leader) (o outcome) {
	ctx := c.t.Context()
	o.err = l.Gather(ctx)
	if o.err != nil {
		return o
	}
	o.clocks, o.err = l.Order(ctx, Order{Nonce: 7})
	if o.err != nil {
		return o
	}
	o.report, o.err = l.Send(ctx, arrivals, c.share(0), func(r record.Request) bool {
		o.records = append(o.records, r)
		return len(o.records) == c.enough
	})
	return o
}

// killAfter stops a journal from growing, as the death of its writer would.
func (c *launch) killAfter(d time.Duration, j *journal) {
	time.AfterFunc(d, func() {
		j.mu.Lock()
		defer j.mu.Unlock()
		j.err = errors.New("dead")
		j.pending = nil
	})
}

func (c *launch) assertInStep(o outcome, within time.Duration) {
	require.NoError(c.t, o.err)
	require.Len(c.t, o.records, arrivals)
	slices.SortFunc(o.records, func(a, b record.Request) int { return a.Index - b.Index })
	for index, r := range o.records {
		assert.Equal(c.t, record.Millis(index)/7, r.TTFT)
		assert.False(c.t, r.TPOT.Present())
		assert.WithinDuration(c.t, c.sent[0].Add(time.Duration(index)*gap), c.sent[index], within)
	}
}

func TestOneLoad(t *testing.T) {
	simulate(t, func(t *testing.T, c *launch) {
		c.followPlainly(1)
		c.running.Go(func() {
			time.Sleep(timeout - time.Second) // far longer than the silence that means death
			c.followPlainly(2)
		})
		o := c.lead()
		c.assertInStep(o, 0)
		assert.Equal(t, Report{Peak: 6, Tokens: 30}, o.report)
		assert.Equal(t, slices.Repeat([]Ending{{Status: result.Failed, Reason: "why"}}, 2), c.endings)
		left, err := os.ReadDir(c.dir)
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

func TestAllShardsStopWhenTheLeaderHasEnough(t *testing.T) {
	simulate(t, func(t *testing.T, c *launch) {
		c.enough = 10
		c.followPlainly(1, 2)
		o := c.lead()
		require.NoError(t, o.err)
		assert.Len(t, c.sent, 10)
		assert.Len(t, o.records, 10)
		assert.Empty(t, c.errs)
	})
}

func TestSkewIsMeasuredAndCorrected(t *testing.T) {
	simulate(t, func(t *testing.T, c *launch) {
		skews := []time.Duration{time.Hour, -30 * time.Millisecond}
		for i, skew := range skews {
			opts := c.options(i + 1)
			opts.Now = func() time.Time { return time.Now().Add(skew) }
			c.follow(t.Context(), opts, ready(c.share(i+1)))
		}
		o := c.lead()
		c.assertInStep(o, quickPoll)
		for i, clock := range o.clocks {
			assert.LessOrEqual(t, (clock.Ahead - skews[i]).Abs(), clock.Doubt)
			assert.LessOrEqual(t, clock.Doubt, quickPoll)
		}
	})
}

func TestSkewWithinTheDoubtIsLeftAlone(t *testing.T) {
	t.Parallel()
	assert.Zero(t, Clock{Ahead: -40, Doubt: 50}.Correction())
	assert.EqualValues(t, -60, Clock{Ahead: -60, Doubt: 50}.Correction())
}

func TestFaultyFollower(t *testing.T) {
	t.Parallel()
	for name, row := range map[string]struct {
		second func(*launch) // plays shard 2
		want   string
		within time.Duration
	}{
		"missing": {func(*launch) {}, "2 … 3 … 12s", timeout},
		"joins late": {func(c *launch) {
			c.running.Go(func() { time.Sleep(timeout + time.Second); c.followPlainly(2) })
		}, "2 … 3", timeout},
		"takes another's place": {func(c *launch) { c.followPlainly(1) }, "1", 0},
		"counts otherwise": {func(c *launch) {
			opts := c.options(3)
			opts.Count = 4
			c.follow(c.t.Context(), opts, nil)
		}, "3 … 4", 0},
		"refuses the order": {func(c *launch) {
			c.follow(c.t.Context(), c.options(2), func(context.Context, Order) (Share, error) { return nil, errors.New("has another trace") })
		}, "2 … has another trace", 0},
		"never gets ready": {func(c *launch) {
			c.follow(c.t.Context(), c.options(2), func(ctx context.Context, _ Order) (Share, error) { <-ctx.Done(); return nil, ctx.Err() })
		}, "2 … 12s", timeout},
		"stalls before the start": {func(c *launch) {
			opts, readings := c.options(2), 0
			opts.Now = func() time.Time {
				readings++
				if readings > pings {
					time.Sleep(2 * notice)
				}
				return time.Now()
			}
			c.follow(c.t.Context(), opts, ready(c.share(2)))
		}, "2", 2 * notice},
		"is interrupted": {func(c *launch) {
			ctx, cancel := context.WithCancel(c.t.Context())
			time.AfterFunc(5*time.Second, cancel)
			c.follow(ctx, c.options(2), ready(c.share(2)))
		}, "2", 5 * time.Second},
		"dies": {func(c *launch) {
			out, err := newJournal(c.dir, followerPrefix)
			require.NoError(c.t, err)
			c.killAfter(5*time.Second, out)
			c.running.Go(func() {
				defer out.close()
				f := &follower{opts: c.options(2), out: out, prepare: ready(c.share(2)), poll: slowPoll}
				assert.NoError(c.t, f.join(c.t.Context()))
				_, err := f.serve(c.t.Context())
				assert.ErrorContains(c.t, err, "dead")
			})
		}, "2 … 3s", 5*time.Second + silence},
		"repeats a request": {func(c *launch) { c.follow(c.t.Context(), c.options(2), ready(c.share(2, 2, 2))) },
			"2", 4 * time.Second},
		"sends another's request": {func(c *launch) { c.follow(c.t.Context(), c.options(2), ready(c.share(2, 1))) },
			"2 … 1", 3 * time.Second},
		"leaves one out": {func(c *launch) { c.follow(c.t.Context(), c.options(2), ready(c.share(2, 2, 8))) },
			"2 … 5", arrivals * gap},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, c *launch) {
				began := time.Now()
				c.followPlainly(1)
				row.second(c)
				l, err := Lead(c.options(0))
				require.NoError(t, err)
				messagetest.Assert(t, c.send(l).err, row.want)
				noticed := time.Now()
				assert.Less(t, noticed.Sub(began), row.within+time.Second)

				time.Sleep(2 * shards * gap) // sending stops even if the leader is slow to end
				l.End(Ending{Status: result.Undecided})
				c.running.Wait()
				assert.Contains(t, c.endings, Ending{Status: result.Undecided})
				for index, at := range c.sent {
					assert.False(t, at.After(noticed.Add(slowPoll)), "request %d", index)
				}
			})
		})
	}
}

func TestDeadLeader(t *testing.T) {
	simulate(t, func(t *testing.T, c *launch) {
		const life = 5 * time.Second
		began := time.Now()
		c.followPlainly(1, 2)
		l, err := Lead(c.options(0))
		require.NoError(t, err)
		defer l.out.close()
		c.killAfter(life, l.out)
		messagetest.Assert(t, c.send(l).err, "(cannot write)")
		c.running.Wait()
		assert.Less(t, time.Since(began), life+silence+time.Second)

		var heirs []bool
		for _, err := range c.errs {
			lost, ok := errors.AsType[*LostError](err)
			require.True(t, ok, err)
			heirs = append(heirs, lost.Heir)
		}
		assert.ElementsMatch(t, []bool{true, false}, heirs)
	})
}

// leaveStaleFiles leaves the journals of a whole launch, its good ending included, and some rubbish.
func (c *launch) leaveStaleFiles() {
	earlier := &launch{t: c.t, dir: c.dir, sent: map[int]time.Time{}}
	earlier.followPlainly(1, 2)
	l, err := Lead(earlier.options(0))
	require.NoError(c.t, err)
	require.NoError(c.t, earlier.send(l).err)
	l.out.post(message{Kind: kindEnd, Ending: Ending{Status: result.Passed}})
	l.out.close()
	earlier.running.Wait()
	for _, prefix := range []string{leaderPrefix, followerPrefix} {
		require.NoError(c.t, os.WriteFile(filepath.Join(c.dir, prefix+"torn"+extension), []byte("{\"kind\n"), 0o644))
	}
}

func TestStaleFiles(t *testing.T) {
	t.Parallel()
	t.Run("do not disturb a launch", func(t *testing.T) {
		simulate(t, func(_ *testing.T, c *launch) {
			c.leaveStaleFiles()
			c.followPlainly(1, 2)
			c.assertInStep(c.lead(), 0)
		})
	})
	t.Run("do not stand in for followers", func(t *testing.T) {
		simulate(t, func(t *testing.T, c *launch) {
			c.leaveStaleFiles()
			messagetest.Assert(t, c.lead().err, "1, 2 … 3")
		})
	})
	t.Run("do not stand in for the leader", func(t *testing.T) {
		simulate(t, func(t *testing.T, c *launch) {
			c.leaveStaleFiles()
			_, err := Follow(t.Context(), c.options(1), ready(c.share(1)))
			messagetest.Assert(t, err, "0 … 12s")
			assert.Empty(t, c.sent)
		})
	})
}

func TestTailWaitsForWholeLines(t *testing.T) {
	t.Parallel()
	const hello, ping = `{"kind":"hello","text":"` + schema + `"}` + "\n", `{"kind":"ping"}` + "\n"
	in := &tail{path: filepath.Join(t.TempDir(), "journal"), grew: time.Now()}
	next := func(content string) (kind, error) {
		require.NoError(t, os.WriteFile(in.path, []byte(content), 0o644))
		m, err := in.next(time.Hour)
		return m.Kind, err
	}
	_, err := next(`{"kind":"hello","text":"slobench-shard-v2"}` + "\n")
	messagetest.Assert(t, err, schema)
	for _, unfinished := range []string{ping[:5], "\x00\x00\x00" + ping[3:]} {
		k, err := next(hello + unfinished)
		require.NoError(t, err)
		assert.Empty(t, k)
	}
	k, err := next(hello + ping)
	require.NoError(t, err)
	assert.Equal(t, kindPing, k)
}
