package dialect

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/slobench/slobench/harness/internal/client/wire"
)

// nameSession puts a session's id in a header, unless the user has set that one.
// The id is a hash of the name, so that any part of it and any router's hash of it spread evenly.
func (c *Client) nameSession(header http.Header, name string) {
	if key := c.options.SessionHeader; key != "" && name != "" && header.Values(key) == nil {
		sum := sha256.Sum256([]byte(name))
		header.Set(key, hex.EncodeToString(sum[:16]))
	}
}

// At returns [Client.Get] for the server at another address, which may end in /metrics.
// That gets the credentials in its own address. It gets c's key and headers only if it has c's host and port.
func (c *Client) At(address string) func(ctx context.Context, path string) ([]byte, error) {
	o := Options{URL: address, Secrets: c.secrets}
	a, err := parseAddress(o)
	other := &Client{address: a, secrets: a.secrets(o), wire: c.wire, header: c.header}
	other.address.root = strings.TrimSuffix(a.root, "/metrics")
	own := a.origin.Scheme == c.address.origin.Scheme && wire.HostPort(&a.origin) == wire.HostPort(&c.address.origin)
	if err == nil && (!own || a.user != nil) {
		other.header, err = a.header(o, nil)
	}
	if err != nil {
		return func(context.Context, string) ([]byte, error) { return nil, err }
	}
	return other.Get
}
