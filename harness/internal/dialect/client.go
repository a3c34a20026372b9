package dialect

import (
	"context"
	"errors"
	"time"

	"github.com/slobench/slobench/harness/internal/plain"
	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/workload"
)

// Client sends requests to one server. It is safe for concurrent use.
type Client struct{ server Server }

// Open probes the server.
func Open(context.Context, Options) (*Client, error) { return nil, errors.ErrUnsupported }

// Server returns what probing found out.
func (c *Client) Server() Server { return c.server }

// Fits explains why a request of these lengths cannot be served, or returns nil.
func (c *Client) Fits(inputTokens, outputTokens int) error { return errors.ErrUnsupported }

// Get fetches a path under the server's root.
func (c *Client) Get(ctx context.Context, path string) ([]byte, error) {
	return nil, errors.ErrUnsupported
}

// Secrets returns the texts that must reach no file.
func (c *Client) Secrets() plain.Secrets { return nil }

// Close releases the client's connections.
func (c *Client) Close() {}

// Call is one prepared request.
type Call struct{}

// Prepare builds a request ahead of time.
func (c *Client) Prepare(req workload.Request, id string, wantReply bool) *Call { return &Call{} }

// Connect dials shortly before the request is due.
func (call *Call) Connect(ctx context.Context) {}

// Send sends the request and reads its reply.
func (call *Call) Send(ctx context.Context) Outcome { return Outcome{Canceled: true} }

// Close releases a call that is never sent.
func (call *Call) Close() {}

// Outcome is what became of a call.
type Outcome struct {
	Record     record.Request
	Sent       time.Time
	Connecting time.Duration
	Reply      string
	Canceled   bool
}
