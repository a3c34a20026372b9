package dialect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// ErrUnchecked is wrapped by an error of [Client.Ping] that shows neither life nor death.
var ErrUnchecked = errors.New("it could not be checked")

// Ping returns an error unless each destination shows that it is alive, by serving a short request.
// No other request may be in flight.
func (c *Client) Ping(ctx context.Context) error {
	for _, client := range c.reached {
		if err := client.ping(ctx); err != nil {
			return err
		}
	}
	return nil
}

const (
	sickPatience  = 30 * time.Second // for a server that calls itself unhealthy
	firstPatience = 10 * time.Second // for the first few requests, so that one which is lost does not use up the time
	fullTries     = 10               // over 45 s, for a queue that is full or a gateway that has suspended its server
)

func (c *Client) ping(ctx context.Context) error {
	c.probing = true
	defer func() { c.probing = false }()
	// The request may wait behind those that the load gave up on, so the user's timeout does not apply.
	wait, complaint := probeTimeout, ""
	up, sick := c.checkHealth(ctx)
	if sick != nil {
		wait, complaint = sickPatience, c.shown(sick.Error())+", and "
	}
	var away error // a gateway says the same of a server that it has suspended, and of one that is restarting
	patience, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf("%sa short request was not served within %v", complaint, wait))
	defer cancel()
	for tries := 1; ; tries++ {
		m, timeout := c.mode, lo.Ternary(tries == 1, firstPatience, wait)
		r := c.tryWithin(patience, &m, m.probeRequest(rand.Uint64()), timeout) // a gateway may have cached an earlier probe
		err := cmp.Or(r.err, r.wrongModel, r.hollow())
		kind := wire.Kind(err)
		full := (statusOf(err) == http.StatusServiceUnavailable || statusOf(err) == http.StatusBadGateway) && tries < fullTries
		if full && !up && tries >= probeTries {
			away = fmt.Errorf("%w: for a time, a short request failed too: %s", ErrUnchecked, c.shown(err.Error()))
		}
		busy := full || statusOf(err) == http.StatusGatewayTimeout || kind == record.WrongModel
		switch {
		case err == nil:
			return away
		case barred(err):
			return fmt.Errorf("%w: a short request failed too: %s", ErrUnchecked, c.shown(err.Error()))
		case patience.Err() != nil:
			return context.Cause(patience)
		case kind == record.Refused, tries >= probeTries && !busy:
			return fmt.Errorf("%sa short request failed too: %s", complaint, c.shown(err.Error()))
		}
		select { // a gateway may go on shedding load for a moment
		case <-time.After(time.Duration(tries) * time.Second):
		case <-patience.Done():
		}
	}
}

// hollow returns an error if the reply to a probe is empty, unless the model may have chosen that or spent its limit unseen.
func (r *reply) hollow() error {
	if r.record.Status == record.EmptyReply && r.finish != "length" && (r.call.mode.exactOutput || r.usage.Output <= 0) {
		return errors.New("its reply was empty")
	}
	return nil
}

// barred reports whether a quota or a limit of the client's own kept a request from the server.
func barred(err error) bool {
	broken := missingRoute(err) || statusOf(err) == http.StatusRequestTimeout || statusOf(err) == http.StatusFailedDependency
	return statusOf(err)/100 == 4 && !broken || wire.Kind(err) == record.RateLimited || wire.Kind(err) == record.ClientLimit
}

// checkHealth returns whether the server's own page says that it is up, or how it says that it is not. A hung server may well be up.
func (c *Client) checkHealth(ctx context.Context) (up bool, sick error) {
	page := c.traits().health
	if page == "" {
		return false, nil
	}
	_, err := c.get(ctx, c.address.url(c.address.root+page))
	if serverError(err) || statusOf(err) == http.StatusFailedDependency {
		return false, fmt.Errorf("GET %s: %w", page, err)
	}
	return err == nil, nil
}
