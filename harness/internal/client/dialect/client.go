package dialect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// Client sends requests to one server. It is safe for concurrent use.
type Client struct {
	options Options
	address address
	header  http.Header
	secrets plain.Secrets
	wire    *wire.Client
	schemas *schemas

	asked   Options // as they were given, without a destination's route and model
	route   *route  // the one that was named, or nil
	to      workload.Destination
	reached map[workload.Destination]*Client // of the client that Open returned

	// Only Open and Reach write these.
	models      []listedModel
	accepted    []string // the models of a dataset that the server serves without listing them
	takesImages bool
	noFallbacks bool
	quota       *quota // nil unless LiteLLM enforces a rate limit
	cuts        bool   // the server cuts a prompt that is too long, without a word
	probing     bool
	server      result.Server
	model       string // as it is sent; server.Model is as it may be shown
	vocabulary  int    // 0 if unknown
	mode        requestMode
	unlisted    string // the models that the server lists, if the one asked for is not among them
	rateLimit   string // the last refusal for too many requests that probing waited out

	answerers      answerers
	needsMinTokens atomic.Bool   // a reply has shown that it cannot be spared after all
	sequence       atomic.Uint64 // numbers probes and changing openings, from a random start
}

// Open probes a server with a few tiny requests. Its error gives the cause and
// the fix, and holds no secret. The client must be closed.
func Open(ctx context.Context, o Options) (*Client, error) {
	c, err := newClient(o, o.First)
	if err != nil {
		return nil, err
	}
	roots, err := trustedCAs(o.CAFile)
	if err != nil {
		return nil, errors.New(c.secrets.Redact(err.Error()))
	}
	config := wire.Config{Dial: o.Dial, RootCAs: roots}
	if o.Dial == nil {
		config.Proxy = http.ProxyFromEnvironment
	}
	c.wire, c.schemas, c.reached = wire.New(config), new(schemas), map[workload.Destination]*Client{o.First: c}
	if err := c.open(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// newClient checks the options for one destination.
func newClient(asked Options, to workload.Destination) (*Client, error) {
	o := asked.as(to.Tenant)
	address, err := parseAddress(o)
	if err != nil {
		return nil, err
	}
	inURL := address.route
	if inURL == nil {
		o.API = cmp.Or(o.API, o.DefaultAPI)
	}
	if to.API != "" && (inURL == nil || o.API == "" || o.API == inURL.api) { // a class's own route is no conflict
		o.API = to.API
		if inURL != nil && inURL.api != to.API {
			inURL = nil
		}
	}
	o.Model = cmp.Or(to.Model, o.Model, address.deployment)
	o.NaturalEnd = o.NaturalEnd || EndsNaturally(o.ExtraBody)
	c := &Client{asked: asked, to: to, options: o, address: address, secrets: address.secrets(o)}
	c.sequence.Store(uint64(rand.Uint32()))
	var routeErr, headerErr error
	c.route, routeErr = askedRoute(o, inURL)
	c.header, headerErr = address.header(o, c.route)
	if err := errors.Join(routeErr, headerErr, o.check()); errors.Is(err, ErrBadInput) {
		return nil, badInput(c.secrets.Redact(err.Error()))
	} else if err != nil {
		return nil, errors.New(c.secrets.Redact(err.Error()))
	}
	return c, nil
}

// open probes the server, and again while it is not ready.
func (c *Client) open(ctx context.Context) error {
	err := c.probe(ctx)
	for attempt := 1; attempt < c.options.Attempts && notReady(err) && ctx.Err() == nil; attempt++ {
		select {
		case <-time.After(c.options.RetryDelay):
			err = c.probe(ctx)
		case <-ctx.Done():
		}
	}
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("probing the server: %w", ctx.Err())
	}
	return c.explain(err)
}

// Server returns what probing found out.
func (c *Client) Server() result.Server { return c.server }

// CatchUp lets waiting replies be read before costly work, such as a burst of new requests. It gives up once done is closed.
func (c *Client) CatchUp(done <-chan struct{}) { c.wire.CatchUp(done) }

// Close releases the client, once its calls have been sent or closed.
func (c *Client) Close() { c.wire.Close() }

// Fits returns an error if a request of these lengths is known to exceed the server's context.
func (c *Client) Fits(inputTokens, outputTokens int) error {
	if c.server.Context == 0 || inputTokens+outputTokens <= c.server.Context {
		return nil
	}
	return fmt.Errorf("%d input and %d output tokens exceed the server's context of %d tokens a request: "+
		"lower SLOBENCH_INPUT_TOKENS or SLOBENCH_OUTPUT_TOKENS, or %s", inputTokens, outputTokens, c.server.Context, c.raiseContext())
}

func (c *Client) raiseContext() string {
	raise := "start the server with a longer context"
	if how := c.traits().context; how != "" {
		raise += " (" + how + ")"
	}
	return raise
}

// Get returns the body at a path under the server's root, such as /metrics.
// Any status but 200 is an error. It takes at most 10 s and 32 MiB.
// An error names no address, so that it reads the same for each start of a server.
func (c *Client) Get(ctx context.Context, path string) ([]byte, error) {
	u := c.address.url(c.address.root + "/" + strings.TrimPrefix(path, "/"))
	body, err := c.get(ctx, u)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), errors.New(c.shown("GET "+u.EscapedPath()+": "+err.Error())))
	}
	return body, nil
}

const (
	getTimeout   = 10 * time.Second
	dialTimeout  = 5 * time.Second // while probing; in a load a slow accept is the server's wait
	errorLinger  = 2 * time.Second // for the body of a reply that has already failed
	maxRedirects = 5
)

func (c *Client) get(ctx context.Context, u *url.URL) ([]byte, error) {
	target, err := c.wire.Target(u)
	if err != nil {
		return nil, err
	}
	var body []byte
	err = c.following(ctx, &target, func() error {
		exchange := target.Prepare(http.MethodGet, c.header.Clone(), nil)
		defer exchange.Close()
		if _, err := exchange.Connect(ctx, dialTimeout); err != nil {
			return err
		}
		resp, err := exchange.Send(ctx, getTimeout)
		if err != nil {
			return err
		}
		if resp.Status != http.StatusOK {
			return refusalOf(resp, target.URL)
		}
		body, err = resp.ReadAll(wire.MaxEvent)
		return err
	})
	return body, err
}

// following calls send again for each redirect, having moved target there. It
// never leaves the host, so that neither keys nor prompts reach another.
func (c *Client) following(ctx context.Context, target **wire.Target, send func() error) error {
	for hops := 0; ; hops++ {
		err := c.waitOutLimits(ctx, send)
		from, to := (*target).URL, refusalIn(err).location
		if to == nil || hops == maxRedirects {
			return err
		}
		same := to.Scheme == from.Scheme && wire.HostPort(to) == wire.HostPort(from)
		upgrade := from.Scheme == "http" && to.Scheme == "https" && to.Hostname() == from.Hostname() && to.Port() == ""
		if !same && !upgrade {
			return err
		}
		to.RawQuery = cmp.Or(to.RawQuery, from.RawQuery)
		moved, err := c.wire.Target(to)
		if err != nil {
			return err
		}
		*target = moved
	}
}

const longestShown = 400

// shown returns outside text as it may be stored: one short line without secrets.
func (c *Client) shown(s string) string {
	s = c.secrets.Redact(s)
	return plain.Clip(plain.Line(s[:min(len(s), 4*longestShown+1)]), longestShown)
}

const (
	longestWait = 90 * time.Second // a quota by the minute can be waited out, and one by the day cannot
	mostWaits   = 6                // for one request; doubling from a second, they add up to over a minute
)

// waitOutLimits calls send again while probing, for as long as it is worth waiting out a rate limit or a Retry-After.
func (c *Client) waitOutLimits(ctx context.Context, send func() error) error {
	for waits := 0; ; waits++ {
		err := send()
		wait, limited := refusalIn(err).retryAfter, wire.Kind(err) == record.RateLimited
		if limited && wait == 0 {
			wait = time.Second << waits
		}
		if !c.probing || wait == 0 || wait > longestWait || waits == mostWaits {
			return err
		}
		if limited {
			c.rateLimit = c.shown(err.Error())
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return err
		}
	}
}
