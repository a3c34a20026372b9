package session

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// exited is closed when a launched server ends. For other servers it never is.
func (e *Endpoint) exited() <-chan struct{} {
	if launched := e.launched.Load(); launched != nil {
		return launched.Exited()
	}
	return nil
}

// checkAlive returns how a launched server died, if it has.
func (e *Endpoint) checkAlive() error {
	if launched := e.launched.Load(); launched != nil && launched.Died() != nil {
		e.stored.Died = true
		return e.die(launched.Err())
	}
	return nil
}

// exitGrace is how long a launched server that has closed its port gets to exit, and so to say why.
const exitGrace = 5 * time.Second

var signsOfDeath = []record.Status{
	record.Refused, record.Lost, record.CutStream, record.HTTPError, record.ErrorEvent, record.Timeout, record.Malformed,
	record.WrongModel, record.EmptyReply,
}

// checkSurvival tells a server that died during a load from one that only failed some of its requests.
// A dead one has no capacity limit to report, and has not passed.
func (e *Endpoint) checkSurvival(l *result.Load, failures []record.Status) error {
	failedWith := func(kind record.Status) bool { return slices.Contains(failures, kind) }
	if !slices.ContainsFunc(signsOfDeath, failedWith) {
		return nil
	}
	if err := e.checkGone("the load", l.Key()); err != nil || !failedWith(record.Refused) {
		return err
	}
	if l.Metrics != nil && l.Metrics.Resets > 0 && l.Metrics.Replicas == nil { // a fleet outlives a replica
		e.stored.Died = true
		return e.die(errors.New("the server restarted during the load: it refused connections for a time, and its counters were reset"))
	}
	e.s.Record(result.Finding{Kind: result.MayHaveDied, Detail: "for a time, no connection could be made"}.About(l))
	return nil
}

// checkCapped keeps a cap that has ended a load from hiding the death of its server. One on time leaves none for a ping.
func (out *sender) checkCapped(cause error) error {
	const slack = 30_000 // ms
	switch {
	case out.count == nil:
	case errors.Is(cause, errTokenCap):
		return out.checkSurvival(out.load, out.count.failures)
	case errors.Is(cause, errTimeCap) && out.count.unserved > slack+2*max(out.unloaded.E2E.Or(0), out.load.Summary.E2E.Max.Or(0)):
		detail := fmt.Sprintf("none was served in the last %v before the cap on time", out.count.unserved.Duration().Round(time.Second))
		out.s.Record(result.Finding{Kind: result.MayHaveDied, Detail: detail}.About(out.load))
	}
	return nil
}

// countTimeouts marks a load as frozen once nothing but timeouts has come of it for three times as long as a request may take.
// A probe has shorter timeouts, and its search knows when to stop it.
func (out *sender) countTimeouts(count *loadCount, status record.Status) {
	const inARow, slack = 3, 0.95
	switch status {
	case record.Timeout:
		count.timeouts++
	case record.Abandoned, record.OverContext: // it was never sent
	default:
		count.timeouts = 0
	}
	if count.timeouts <= 1 {
		count.firstTimeout = count.last
	}
	lasted := float64(count.last-count.firstTimeout) / float64(record.Of(out.s.Settings.Timeout))
	count.frozen = count.frozen || !out.load.Probe && count.timeouts >= inARow && lasted >= slack*(inARow-1)
}

// checkFrozen gives up on a server that froze, unless its load has a verdict of its own and has simply missed the SLO.
func (out *sender) checkFrozen() error {
	if !out.count.frozen || out.load.Summary.Verdict == result.Infeasible && out.load.Use.Judged() {
		return nil
	}
	out.stored.Died = true
	return out.die(errFrozen)
}

var errFrozen = errors.New("the server stopped answering: every request timed out, for three times SLOBENCH_TIMEOUT")

// checkGone gives up on a server that has failed requests during some work, unless it is or may be alive.
func (e *Endpoint) checkGone(during string, load result.Key) error {
	err := e.client.Ping(e.s.ctx)
	if err == nil {
		return nil
	}
	if e.interrupted() { // the work stays unfinished, so a resumed run does it again
		return e.s.stop(problem(result.Aborted, fmt.Errorf("requests failed during %s, and the server was not checked: %w", during, err)))
	}
	if errors.Is(err, dialect.ErrUnchecked) {
		e.s.Record(result.Finding{Kind: result.MayHaveDied, Config: load.Config, Load: load.Load, Trial: load.Trial, Detail: err.Error()})
		return nil
	}
	if e.exited() != nil {
		select {
		case <-e.exited():
			return e.checkAlive()
		case <-time.After(exitGrace):
		case <-e.s.ctx.Done():
		}
	}
	e.stored.Died = true
	return e.die(fmt.Errorf("the server went away during %s: %w", during, err))
}
