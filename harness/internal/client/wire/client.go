// Package wire carries one HTTP/1.1 exchange per connection and says when each
// event of the reply arrived.
//
// Requests and reply heads are net/http's. Its Transport is not used: it costs
// two more goroutines a stream, and its body reader holds back bytes that have
// arrived until the rest of their chunk has, which would move their timestamps.
// Bodies are pushed through the framing as they are read instead: on Linux
// by one loop for each core, and elsewhere on the caller's goroutine.
// What an event means is the business of package dialect.
package wire

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"sync"
)

// The limits on a reply, in bytes. All are far above real use.
const (
	MaxHead   = 1 << 20   // status line and headers
	MaxEvent  = 32 << 20  // one event, or a body that is read whole
	MaxStream = 256 << 20 // all of a stream, after decompression
	MaxError  = 64 << 10  // what is kept of an error body
)

// Config says how to reach servers. The zero value dials directly and trusts the system's certificates.
type Config struct {
	// Dial replaces the network unless it is nil. Its connections are timed by their reads.
	Dial    func(ctx context.Context, network, addr string) (net.Conn, error)
	Proxy   func(*http.Request) (*url.URL, error)
	RootCAs *x509.CertPool
}

// Client holds what all connections share. It is safe for concurrent use.
type Client struct {
	config   Config
	sessions tls.ClientSessionCache
	watchdog *watchdog // nil on an injected network, whose clock may be virtual
	readers  *readers  // nil without kernel timestamps
	heads    sync.Pool // of *bufio.Reader
}

// New returns a client, which must be closed.
func New(config Config) *Client {
	c := &Client{config: config, sessions: tls.NewLRUClientSessionCache(0)}
	c.heads.New = func() any { return bufio.NewReader(nil) }
	if config.Dial == nil {
		c.readers = startReaders()
		c.watchdog = startWatchdog(c.readers)
	}
	return c
}

// KernelStamps reports whether arrivals are the kernel's receive times instead of the times of reads.
func (c *Client) KernelStamps() bool { return c.readers != nil }

// CatchUp returns at once while the process keeps up with its sockets, and
// otherwise when it has read what was waiting. Call it before costly work that
// can wait. A request that leaves late has an exact lag, but a token that is read
// late has lost its time for good. It gives up once done is closed.
func (c *Client) CatchUp(done <-chan struct{}) {
	if c.KernelStamps() {
		c.watchdog.catchUp(done)
	}
}

// Close stops the client's goroutines. Exchanges are closed by their owners.
func (c *Client) Close() {
	if c.watchdog != nil {
		c.watchdog.stop()
	}
	if c.readers != nil {
		c.readers.stop()
	}
}

// Target is a URL and the way to it.
type Target struct {
	URL   *url.URL
	Proxy *url.URL // nil where the server is dialled directly

	client *Client
}

// Target decides how to reach u.
func (c *Client) Target(u *url.URL) (*Target, error) {
	t := &Target{URL: u, client: c}
	if c.config.Proxy == nil {
		return t, nil
	}
	var err error
	t.Proxy, err = c.config.Proxy(&http.Request{URL: u})
	if err != nil {
		return nil, fmt.Errorf("choosing a proxy: %w", err)
	}
	if t.Proxy != nil && t.Proxy.Scheme != "http" && t.Proxy.Scheme != "https" {
		return nil, fmt.Errorf("%s proxies are not supported: use an HTTP proxy, or add %s to NO_PROXY", t.Proxy.Scheme, u.Hostname())
	}
	return t, nil
}

// connect dials, and sets up the tunnel and TLS where they are needed.
func (t *Target) connect(ctx context.Context) (*link, error) {
	dial := t.client.config.Dial
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	raw, err := dial(ctx, "tcp", HostPort(cmp.Or(t.Proxy, t.URL)))
	if err != nil {
		return nil, err
	}
	l := newLink(t.client, raw)
	if t.Proxy == nil && t.URL.Scheme != "https" {
		return l, nil
	}
	stop := context.AfterFunc(ctx, l.close)
	err = t.negotiate(l)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (t *Target) negotiate(l *link) (err error) {
	if t.Proxy != nil && t.Proxy.Scheme == "https" {
		err = t.secure(l, t.Proxy)
	}
	if err != nil || t.URL.Scheme != "https" {
		return err
	}
	if t.Proxy != nil {
		if err := t.tunnel(l); err != nil {
			return err
		}
	}
	return t.secure(l, t.URL)
}

func (t *Target) secure(l *link, peer *url.URL) error {
	conn := tls.Client(l.top, &tls.Config{
		ServerName:         peer.Hostname(),
		RootCAs:            t.client.config.RootCAs,
		ClientSessionCache: t.client.sessions,
		NextProtos:         []string{"http/1.1"},
	})
	l.top, l.handshaking = conn, true
	defer func() { l.handshaking = false }()
	l.yield()
	// The arithmetic needs a large stack, which the caller would keep for the whole stream.
	done := make(chan error, 1)
	go func() { done <- conn.Handshake() }()
	return <-done
}

func (t *Target) tunnel(l *link) error {
	addr := HostPort(t.URL)
	req := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: addr}, Host: addr, Header: http.Header{}}
	t.authorizeProxy(req.Header)
	if err := req.Write(l.top); err != nil {
		return err
	}
	// Nothing follows the head until the client speaks, so the buffer can be dropped.
	resp, err := http.ReadResponse(bufio.NewReader(io.LimitReader(l.top, MaxHead)), req) //nolint:bodyclose // the body is the tunnel
	if err != nil {
		return fmt.Errorf("reading the proxy's reply: %w", err)
	}
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the proxy refused a tunnel to %s: %s", addr, resp.Status)
	}
	return nil
}

func (t *Target) authorizeProxy(header http.Header) {
	if t.Proxy.User != nil {
		header.Set("Proxy-Authorization", "Basic "+BasicToken(t.Proxy.User))
	}
}

// BasicToken returns credentials as basic authentication sends them.
func BasicToken(user *url.Userinfo) string {
	password, _ := user.Password()
	return base64.StdEncoding.EncodeToString([]byte(user.Username() + ":" + password))
}

// HostPort returns the address of u, with its scheme's port where it names none.
func HostPort(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" {
		port = "443"
	}
	return net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), port))
}
