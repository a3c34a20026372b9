package session

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/slobench/slobench/harness/internal/settings"
)

// errNotBack is wrapped by the error of an action that is the server's own failure.
var errNotBack = errors.New("the server did not come back")

// inTurn returns a function that does an action to e's server, once those that were asked for before it are over.
// That function runs beside the load, so it touches nothing of the session.
func (e *Endpoint) inTurn(action settings.ServerAction) func(context.Context) error {
	earlier, over := e.acted, make(chan struct{})
	e.acted = over
	start := e.starter()
	return func(ctx context.Context) (err error) {
		defer close(over)
		if earlier != nil {
			<-earlier
		}
		if action != settings.Start && ctx.Err() == nil {
			e.down, err = true, e.end(ctx, action == settings.Kill)
		}
		if action != settings.Start && action != settings.Restart || err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		// Only its start ends with ctx. Once it is ready, it has as long to stop as the first one had.
		starting, cancel := context.WithCancel(e.s.ctx)
		defer context.AfterFunc(ctx, cancel)()
		address, _ := url.Parse(e.url) // the server gave it
		if _, err := start(starting, address.Port()); err != nil {
			return fmt.Errorf("%w: %w", errNotBack, err)
		}
		e.down = false
		return nil
	}
}

// end stops or kills e's server. It hurries once ctx is done.
func (e *Endpoint) end(ctx context.Context, kill bool) error {
	if simulated := e.simulated.Load(); simulated != nil && kill {
		return simulated.Close()
	} else if simulated != nil {
		const grace = 30 * time.Second // as a launched server has
		ctx, cancel := context.WithTimeout(ctx, grace)
		defer cancel()
		return simulated.Shutdown(ctx)
	}
	launched := e.launched.Load()
	if err := launched.Err(); err != nil {
		return fmt.Errorf("%w: %w", errNotBack, err)
	}
	if kill {
		return launched.Kill()
	}
	defer context.AfterFunc(ctx, func() { _ = launched.StopFast() })() // Stop has its error
	return launched.Stop()
}

// afterActions waits for the actions on e's server. If they have left it down, the next load starts it again.
func (e *Endpoint) afterActions() {
	if e.acted == nil {
		return
	}
	<-e.acted
	e.acted, e.primed.workload = nil, ""
	if e.down {
		e.down = false
		e.stop()
	}
}
