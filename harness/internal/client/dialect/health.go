package dialect

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// ErrUnchecked is wrapped by an error of [Client.Ping] that shows neither life nor death.
var ErrUnchecked = errors.New("it could not be checked")

// Ping returns an error unless each destination shows that it is alive, by a reliable /health or by serving a short request.
// No other request may be in flight.
func (c *Client) Ping(ctx context.Context) error {
	for _, client := range c.reached {
		if err := client.ping(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *Client) ping(ctx context.Context) error {
	c.probing = true
	defer func() { c.probing = false }()
	patience, cancel := context.WithTimeoutCause(ctx, probeTimeout, fmt.Errorf("a short request was not served within %v", probeTimeout))
	defer cancel()
	for tries := 1; ; tries++ {
		err := c.checkHealth(patience)
		kind, status := wire.Kind(err), statusOf(err)
		queued := status == http.StatusGatewayTimeout
		switch {
		case err == nil:
			return nil
		case status/100 == 4 && !missingRoute(err), kind == record.RateLimited, kind == record.ClientLimit: // a quota hides the server
			return fmt.Errorf("%w: %s", ErrUnchecked, c.shown(err.Error()))
		case patience.Err() != nil:
			return context.Cause(patience)
		case kind == record.Refused, tries >= probeTries && !queued:
			return errors.New(c.shown(err.Error()))
		}
		select { // a gateway may go on shedding load for a moment
		case <-time.After(time.Duration(tries) * time.Second):
		case <-patience.Done():
		}
	}
}

func (c *Client) checkHealth(ctx context.Context) error {
	// A gateway may answer anything there, whatever has become of the server behind it.
	if page := kinds[c.server.Kind].health; page != "" {
		_, err := c.get(ctx, c.address.url(c.address.root+page))
		if err == nil {
			return nil
		}
		if serverError(err) {
			return fmt.Errorf("GET /health: %w", err)
		}
	}
	// The request may wait behind those that the load gave up on, so the user's timeout does not apply.
	m, req := c.mode, c.mode.probeRequest(rand.Uint64()) // a gateway may have cached the reply to an earlier probe
	if err := c.tryWithin(ctx, &m, req, probeTimeout).err; err != nil {
		return fmt.Errorf("a short request failed too: %w", err)
	}
	return nil
}
