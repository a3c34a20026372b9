package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/session/shard"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// followers are the other clients of a shared run, as shard 0 sees them.
type followers struct {
	*shard.Leader
	worst shard.Clock // the largest difference and the largest doubt so far
}

// gather waits for the other clients. Without all of them the run is halted.
func (s *Session) gather() {
	s.store.untouched = false
	if s.store.saved && s.checkpoint() != nil { // an earlier repetition's "passed" must not outlast a kill during the wait
		return
	}
	leader, err := shard.Lead(s.shardOptions())
	if err == nil {
		s.followers = &followers{Leader: leader}
		s.opts.Console.Print(plain.Line(fmt.Sprintf("Shard 0 of %d waits for the others in %s. To run alone, as in a shell started by srun, "+
			"set SLOBENCH_SHARDS=1.", s.Settings.Shard.Count, s.store.dir.Path)))
		err = leader.Gather(s.ctx)
	}
	if err != nil {
		_ = s.stop(problem(result.ShardLost, err)) // the first load reports it, or else Close
	}
}

// Dismiss tells the other clients, if there are any, how a closed session ended.
func (s *Session) Dismiss(end Ending) {
	if s.followers == nil {
		return
	}
	var ending shard.Ending
	if !end.Skipped {
		ending.Status = result.OutcomeOf(end.Problems)
	}
	if end.Problems != nil {
		ending.BadInput, ending.Reason = end.BadInput(), wording.Problem(s.run, end.Problems[0], end.Shortfalls)
	}
	s.followers.End(ending)
}

// measureShared is [sender.measure] for a load that all the clients send.
func (out *sender) measureShared(progress *report.Progress) error {
	s, l := out.s, out.load
	own, err := out.order()
	if err != nil {
		return err
	}
	arrivals := 0
	for range out.job.Times() {
		arrivals++
	}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	stopWatching, count := out.scraper.Watch(s.ctx), out.newCount()
	var shown time.Duration
	sent, err := s.followers.Send(ctx, arrivals, own, func(r record.Request) (enough bool) {
		out.add(count, &r)
		if s.halt != nil {
			cancel()
		}
		if elapsed := r.Finished().Duration(); elapsed >= shown+tick {
			shown = elapsed
			progress.Update(elapsed, count.ended, count.missed)
		}
		// The leader hears only of requests that have ended, so it goes by the clock for how many have come due.
		return count.enough(min(arrivals, int(count.last.Seconds()*out.job.Pace())))
	})

	s.budget.charge(sent)
	out.summarise(count, stopWatching)
	err = cmp.Or(s.halt, err)
	switch {
	case err != nil: // part of the load may be missing, and then the rest met an easier server
		err = s.lose(err)
		l.Summary.Verdict = result.Doubtful
		l.Summary.Findings = append(l.Summary.Findings, result.Finding{Kind: result.ShardLost, Detail: err.Error()})
		return err
	case sent.Refused:
		return errTokenCap
	}
	out.complete(count, arrivals, sent.Peak)
	return nil
}

// order has every client prepare the load, and returns the leader's own share.
func (out *sender) order() (shard.Share, error) {
	s, l := out.s, out.load
	if !l.OpenLoop() || l.Probe {
		return nil, s.stop(problem(result.BadInput, fmt.Errorf("%s cannot be shared among %d shards, "+
			"since what it sends depends on the replies: run it as one task, or set SLOBENCH_SHARDS=1",
			l.Name, s.Settings.Shard.Count)))
	}
	if l.Class != nil && (l.Class.Prompts != nil || l.Class.Body != nil) {
		return nil, s.stop(problem(result.BadInput, fmt.Errorf("%s cannot be shared among shards, since they communicate through files and "+
			"its Prompts and Body are never written to one: use SLOBENCH_DATASET and SLOBENCH_EXTRA_BODY", l.Name)))
	}
	spec := l.Spec
	spec.Shape = out.job.Shape
	order := shard.Order{
		Config: l.Config, Spec: spec, Nonce: out.nonce, Tokens: s.budget.divide(out.job, s.Settings.Shard.Count),
		Version: s.opts.Version, Settings: s.Settings, Workload: l.Workload, Server: out.client.Server(),
	}
	clocks, err := s.followers.Order(s.ctx, order)
	if err != nil {
		return nil, s.lose(err)
	}
	for _, c := range clocks {
		l.Skew = append(l.Skew, record.Of(c.Ahead))
	}
	s.noteClocks(clocks)
	return s.share(out.job, out.client, order), nil
}

// lose halts the run for want of a shard, unless it is the leader's own context that has ended.
func (s *Session) lose(err error) error {
	if cause := context.Cause(s.ctx); cause != nil {
		return cause
	}
	return s.stop(problem(result.ShardLost, errors.New(s.Settings.Secrets().Redact(err.Error()))))
}

// noteClocks keeps one note up to date with the worst of all loads.
func (s *Session) noteClocks(clocks []shard.Clock) {
	worst := &s.followers.worst
	for _, c := range clocks {
		worst.Ahead, worst.Doubt = max(worst.Ahead, c.Ahead.Abs()), max(worst.Doubt, c.Doubt)
	}
	s.run.Forget(result.ClockSkew)
	s.Record(result.Finding{
		Kind: result.ClockSkew, Count: s.Settings.Shard.Count, Lag: record.Of(worst.Ahead), Latency: record.Of(worst.Doubt),
	})
}
