package dialect

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// ErrUnchecked is wrapped by an error of [Client.Ping] that shows neither life nor death.
var ErrUnchecked = errors.New("cannot tell whether the server is still alive")

// Ping returns an error unless the server shows that it is alive, by a reliable /health or by serving a short request.
// No other request may be in flight.
func (c *Client) Ping(ctx context.Context) error {
	c.probing = true
	defer func() { c.probing = false }()
	start := time.Now()
	for tries := 1; ; tries++ {
		err := c.checkHealth(ctx)
		kind := wire.Kind(err)
		switch {
		case err == nil:
			return nil
		case ctx.Err() != nil:
			return fmt.Errorf("%w: %w", ErrUnchecked, context.Cause(ctx))
		case kind == record.RateLimited || kind == record.ClientLimit:
			return fmt.Errorf("%w: %s", ErrUnchecked, c.shown(err.Error()))
		case kind == record.Refused || tries == probeTries || time.Since(start) > probePatience:
			return errors.New(c.shown(err.Error()))
		}
		select { // a gateway may go on shedding load for a moment
		case <-time.After(time.Duration(tries) * time.Second):
		case <-ctx.Done():
		}
	}
}

func (c *Client) checkHealth(ctx context.Context) error {
	// A gateway may answer anything there, whatever has become of the server behind it.
	if kinds[c.server.Kind].health {
		_, err := c.get(ctx, c.address.url(c.address.root+"/health"))
		if err == nil {
			return nil
		}
		if serverError(err) {
			return fmt.Errorf("GET /health: %w", err)
		}
	}
	// The request may wait behind those that the load gave up on, so the user's timeout does not apply.
	m := c.mode
	if err := c.tryWithin(ctx, &m, m.probeRequest(), probeTimeout).err; err != nil {
		return fmt.Errorf("a short request failed too: %w", err)
	}
	return nil
}
