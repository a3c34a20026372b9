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
	if e.launched == nil {
		return nil
	}
	return e.launched.Exited()
}

// checkAlive returns how a launched server died, if it has.
func (e *Endpoint) checkAlive() error {
	select {
	case <-e.exited():
		e.stored.Died = true
		return e.die(e.launched.Err())
	default:
		return nil
	}
}

// exitGrace is how long a launched server that has closed its port gets to exit, and so to say why.
const exitGrace = 5 * time.Second

var signsOfDeath = []record.Status{
	record.Refused, record.Lost, record.CutStream, record.HTTPError, record.ErrorEvent, record.Timeout, record.Malformed,
}

// checkSurvival tells a server that died during a load from one that only failed some of its requests.
// A dead one has no capacity limit to report, and has not passed.
func (e *Endpoint) checkSurvival(l *result.Load) error {
	failedWith := func(kind record.Status) bool {
		return slices.ContainsFunc(l.Summary.Failures, func(f result.Failure) bool { return f.Kind == kind })
	}
	if !slices.ContainsFunc(signsOfDeath, failedWith) {
		return nil
	}
	if err := e.checkGone("the load"); err != nil {
		return err
	}
	// Neither sign is enough alone: a full backlog refuses connections too, and the counters of replicas seem to reset.
	if failedWith(record.Refused) && (failedWith(record.CutStream) || l.Metrics != nil && l.Metrics.Resets > 0) {
		e.stored.Died = true
		return e.die(errors.New("the server restarted during the load: it refused connections for a time, and lost its streams or its counters"))
	}
	return nil
}

// checkGone gives up on a server that has failed requests during some work, unless it shows that it is alive.
func (e *Endpoint) checkGone(during string) error {
	err := e.client.Ping(e.s.ctx)
	if err == nil {
		return nil
	}
	if errors.Is(err, dialect.ErrUnchecked) {
		return e.s.stop(problem(result.Aborted, fmt.Errorf("requests failed during %s, and slobench %w", during, err)))
	}
	if e.launched != nil {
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
