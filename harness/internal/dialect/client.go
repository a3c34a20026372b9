package dialect

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/slobench/slobench/harness/internal/dialect/event"
	"github.com/slobench/slobench/harness/internal/plain"
	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/wire"
)

// Client sends requests to one server. It is safe for concurrent use.
type Client struct {
	options Options
	address address
	header  http.Header
	secrets plain.Secrets
	wire    *wire.Client

	// Only Open writes these.
	probing    bool
	server     Server
	model      string // as it is sent; server.Model is as it may be shown
	vocabulary int    // 0 if unknown
	manner     manner

	sequence atomic.Uint64 // numbers probes and changing openings, from a random start
}

// Open probes a server with a few tiny requests. Its error gives the cause and
// the fix, and holds no secret. The client must be closed.
func Open(ctx context.Context, o Options) (*Client, error) {
	address, err := parseAddress(o)
	if err != nil {
		return nil, err
	}
	c := &Client{options: o, address: address, secrets: address.secrets(o)}
	c.sequence.Store(uint64(rand.Uint32()))
	asked, routeErr := askedRoute(o, address.route)
	header, headerErr := address.header(o)
	roots, rootsErr := trustedCAs(o.CAFile)
	if err := errors.Join(routeErr, headerErr, rootsErr, checkBody(o)); err != nil {
		return nil, errors.New(c.secrets.Redact(err.Error()))
	}
	config := wire.Config{Dial: o.Dial, RootCAs: roots}
	if o.Dial == nil {
		config.Proxy = http.ProxyFromEnvironment
	}
	c.header, c.wire = header, wire.New(config)

	err = c.probe(ctx, asked)
	for attempt := 1; attempt < o.Attempts && notReady(err) && ctx.Err() == nil; attempt++ {
		select {
		case <-time.After(o.RetryDelay):
			err = c.probe(ctx, asked)
		case <-ctx.Done():
		}
	}
	if err == nil {
		return c, nil
	}
	c.Close()
	if ctx.Err() != nil {
		return nil, fmt.Errorf("probing the server: %w", ctx.Err())
	}
	return nil, c.explain(err)
}

// Server returns what probing found out.
func (c *Client) Server() Server { return c.server }

// CatchUp lets waiting replies be read before costly work, such as a burst of new requests.
func (c *Client) CatchUp() { c.wire.CatchUp() }

// Close releases the client, once its calls have been sent or closed.
func (c *Client) Close() { c.wire.Close() }

// Fits returns an error if a request of these lengths is known to exceed the server's context.
func (c *Client) Fits(inputTokens, outputTokens int) error {
	if c.server.Context == 0 || inputTokens+outputTokens <= c.server.Context {
		return nil
	}
	raise := "start the server with a longer context"
	if how, ok := map[string]string{
		KindLlamaCpp: "-c, which is divided among the -np slots",
		KindOllama:   "OLLAMA_CONTEXT_LENGTH",
		KindVLLM:     "--max-model-len",
		KindSGLang:   "--context-length",
		KindTGI:      "--max-total-tokens",
	}[c.server.Kind]; ok {
		raise += " (" + how + ")"
	}
	return fmt.Errorf("%d input and %d output tokens exceed the server's context of %d tokens a request: "+
		"lower SLOBENCH_INPUT_TOKENS or SLOBENCH_OUTPUT_TOKENS, or %s", inputTokens, outputTokens, c.server.Context, raise)
}

// Get returns the body at a path under the server's root, such as /metrics.
// Any status but 200 is an error. It takes at most 10 s and 32 MiB.
func (c *Client) Get(ctx context.Context, path string) ([]byte, error) {
	u := c.address.url(c.address.root + "/" + strings.TrimPrefix(path, "/"))
	body, err := c.get(ctx, u)
	if err == nil {
		return body, nil
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	return nil, errors.New(c.shown("GET " + public(u) + ": " + err.Error()))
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
	err = c.following(&target, func() error {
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
func (c *Client) following(target **wire.Target, send func() error) error {
	for hops := 0; ; hops++ {
		err := send()
		r, ok := errors.AsType[*refusal](err)
		if !ok || r.location == nil || hops == maxRedirects {
			return err
		}
		from, to := (*target).URL, r.location
		same := to.Scheme == from.Scheme && wire.HostPort(to) == wire.HostPort(from)
		upgrade := from.Scheme == "http" && to.Scheme == "https" && to.Hostname() == from.Hostname() && to.Port() == ""
		if !same && !upgrade {
			return err
		}
		if to.RawQuery == "" {
			to.RawQuery = from.RawQuery
		}
		moved, err := c.wire.Target(to)
		if err != nil {
			return err
		}
		*target = moved
	}
}

// refusal is a reply whose status is not 200.
type refusal struct {
	status   int
	message  string
	location *url.URL // of a redirect
}

func (r *refusal) Error() string {
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.status, http.StatusText(r.status)))
	switch {
	case r.location != nil:
		return status + ": redirected to " + public(r.location)
	case r.message == "":
		return status
	}
	return status + ": " + r.message
}

func refusalOf(resp *wire.Response, from *url.URL) error {
	resp.Linger(errorLinger)
	body, _ := resp.ReadAll(wire.MaxError) // the status is the failure, however much of the body comes
	r := &refusal{status: resp.Status, message: strings.TrimSpace(event.Message(body))}
	if resp.Status/100 == 3 && resp.Location != "" {
		r.location, _ = from.Parse(resp.Location) // nil if it is no URL
	}
	if resp.Status == http.StatusTooManyRequests {
		return &wire.Failure{Kind: record.RateLimited, Err: r}
	}
	return &wire.Failure{Kind: record.HTTPError, Err: r}
}

// statusOf returns the HTTP status that err stands for, or 0.
func statusOf(err error) int {
	if r, ok := errors.AsType[*refusal](err); ok {
		return r.status
	}
	return 0
}

// shown returns outside text as it may be stored: one short line without secrets.
func (c *Client) shown(s string) string {
	const longest = 400
	s = c.secrets.Redact(s)
	return plain.Clip(plain.Line(s[:min(len(s), 4*longest+1)]), longest)
}
