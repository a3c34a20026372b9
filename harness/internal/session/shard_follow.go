package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session/shard"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// Follows reports whether this client only serves shard 0. Then Follow takes the place of all else, Close included.
func (s *Session) Follows() bool { return s.Settings.Shard.Index > 0 }

// Follow sends this client's share of each load that shard 0 orders, and returns how the run ended.
func (s *Session) Follow() shard.Ending {
	defer func() {
		for _, release := range s.release {
			release()
		}
	}()
	if s.Settings.DryRun {
		return shard.Ending{}
	}
	repeated := s.opts.Previous != nil
	s.opts.Previous = nil
	// Shard 0 writes run.json only after all have joined, or it has given up on them.
	if _, err := os.Stat(filepath.Join(s.path(), result.RunFile)); err == nil && !repeated && !s.Settings.Resume {
		return shard.Ending{
			Status: result.Undecided, BadInput: true, Reason: s.path() +
				" already holds a run: either this shard came too late, or SLOBENCH_OUT was used before",
		}
	}

	f := &follower{s: s}
	ending, err := shard.Follow(s.ctx, s.shardOptions(), f.prepare)
	f.disconnect()
	if err != nil {
		ending = shard.Ending{Status: result.Undecided, Reason: err.Error()}
		if halt := s.Halted(); halt != nil {
			ending = shard.Ending{Status: result.Interrupted, Reason: halt.Error()}
		}
	}
	if lost, ok := errors.AsType[*shard.LostError](err); ok && lost.Heir {
		if err := s.markLost(ending.Reason); err != nil {
			ending.Reason += "; run.json is left as it was: " + err.Error()
		}
	}
	if ending.Status != "" {
		s.opts.Console.Print(plain.Line(fmt.Sprintf("Shard %d of %d: %s. Results: %s", s.Settings.Shard.Index, s.Settings.Shard.Count,
			ending.Status, s.path())))
	}
	ending.Reason = plain.Line(ending.Reason)
	return ending
}

// markLost turns a dead leader's "running" into undecided. A leader that is
// only stalled, or that of a newer launch, holds the lock and keeps its run.
func (s *Session) markLost(reason string) error {
	dir, err := result.Lock(s.path())
	if err != nil {
		return err
	}
	defer dir.Close()
	run, err := result.Read(dir.Path)
	if err != nil || run.Status != result.Running {
		return err
	}
	s.store.dir, s.run = dir, run
	s.store.hold(run)
	s.Record(result.Finding{Kind: result.ShardLost, Detail: reason})
	s.store.judge(true)
	return s.store.save()
}

// A follower keeps its client from one order to the next, so that each server is probed once.
type follower struct {
	s      *Session
	config string
	need   dialect.Need
	client *dialect.Client
}

func (f *follower) disconnect() {
	if f.client != nil {
		f.client.Close()
		f.client = nil
	}
}

func (f *follower) prepare(ctx context.Context, order shard.Order) (shard.Share, error) {
	j, err := f.agree(ctx, order)
	if err != nil {
		return nil, errors.New(f.s.Settings.Secrets().Redact(err.Error()))
	}
	return f.s.share(j.Scheduled(), f.client, order), nil
}

// agree resolves an order, unless this client would send anything other than shard 0 means it to.
func (f *follower) agree(ctx context.Context, order shard.Order) (traffic.Job, error) {
	s := f.s
	if order.Version != s.opts.Version {
		return traffic.Job{}, fmt.Errorf("is slobench %s, and shard 0 is %s", s.opts.Version, order.Version)
	}
	order.Settings.Shard = s.Settings.Shard
	if changes := settings.Diff(order.Settings, s.Settings); len(changes) > 0 {
		return traffic.Job{}, fmt.Errorf("has other settings than shard 0: %s", strings.Join(changes, "; "))
	}
	if err := f.connect(ctx, order.Config, s.inputs.need(order.Spec.Shape)); err != nil {
		return traffic.Job{}, fmt.Errorf("cannot use the server: %w", err)
	}
	if ours, theirs := describe(f.client.Server()), describe(order.Server); ours != theirs {
		return traffic.Job{}, fmt.Errorf("reaches %s, and shard 0 reaches %s", ours, theirs)
	}
	if _, err := s.inputs.check(order.Spec); err != nil {
		return traffic.Job{}, fmt.Errorf("cannot send the load: %w", err)
	}
	j, err := s.inputs.job(order.Spec, f.client)
	if err == nil {
		err = f.client.Reach(ctx, j.Source)
	}
	if err != nil {
		return traffic.Job{}, fmt.Errorf("cannot send the load: %w", err)
	}
	if ours := j.Source.Traits().Description; ours != order.Workload {
		return traffic.Job{}, fmt.Errorf("has the workload %s, and shard 0 has %s", ours, order.Workload)
	}
	return j, nil
}

func (f *follower) connect(ctx context.Context, name string, need dialect.Need) (err error) {
	if f.client != nil && f.config == name && f.need == need {
		return nil
	}
	f.disconnect()
	i := slices.IndexFunc(f.s.Settings.Configs, func(c settings.Config) bool { return c.Name == name })
	if i < 0 {
		return fmt.Errorf("it has no config %s", name)
	}
	config := f.s.Settings.Configs[i]
	f.config, f.need = name, need
	f.client, err = dialect.Open(ctx, f.s.inputs.dialectOptions(config, config.URL, need))
	return err
}

// describe says all about a server that bears on what is sent to it.
func describe(s result.Server) string {
	return fmt.Sprintf("%s %q serving %s at %s (context %d, token ids %t, exact lengths %t)", s.Kind, s.Version, s.Model, s.Route,
		s.Context, s.TokenIDs, s.ExactLengths)
}
