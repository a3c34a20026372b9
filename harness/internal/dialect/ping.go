package dialect

import (
	"context"
	"errors"

	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/wire"
)

// Ping returns an error if nothing answers at the server's address. Any reply will do, also a refusal.
func (c *Client) Ping(ctx context.Context) error {
	var err error
	for range probeTries {
		_, err = c.get(ctx, c.address.url(c.address.base+"/models"))
		if kind := wire.Kind(err); kind != record.Refused && kind != record.Lost {
			return nil
		}
	}
	return errors.New(c.shown(err.Error()))
}
