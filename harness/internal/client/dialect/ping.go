package dialect

import (
	"context"
	"errors"
	"fmt"

	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// Ping returns an error if the server is dead: nothing answers at its address, or it says that it can no
// longer generate, as vLLM's API process does once its engine has died. Any other reply will do, also a refusal.
func (c *Client) Ping(ctx context.Context) error {
	var err error
	for range probeTries {
		err = c.checkHealth(ctx)
		if err == nil {
			return nil
		}
	}
	return errors.New(c.shown(err.Error()))
}

func (c *Client) checkHealth(ctx context.Context) error {
	if _, err := c.get(ctx, c.address.url(c.address.base+"/models")); unreachable(err) {
		return err
	}
	_, err := c.get(ctx, c.address.url(c.address.root+"/health"))
	if kinds[c.server.Kind].health {
		if serverError(err) {
			return fmt.Errorf("GET /health: %w", err)
		}
		return nil
	}
	// A gateway may answer anything there, whatever has become of the server behind it. A probe that only waits may be in a queue.
	m := c.mode
	r := c.try(ctx, &m, m.probeRequest())
	kind := wire.Kind(r.err)
	if serverError(r.err) || unreachable(r.err) || kind == record.ErrorEvent || kind == record.Timeout && serverError(err) {
		return fmt.Errorf("a short request to the idle server failed too: %w", r.err)
	}
	return nil
}

func unreachable(err error) bool {
	return wire.Kind(err) == record.Refused || wire.Kind(err) == record.Lost
}

func serverError(err error) bool { return statusOf(err)/100 == 5 && !missingRoute(err) }
