package dialect

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// Call is one prepared request. It must be sent or closed, and its methods must not run at the same time.
type Call struct {
	// KeepReply fills [record.Request.Reply]. It starts as [Options.KeepReply], and may be set before Send.
	KeepReply bool

	client    *Client
	mode      *requestMode
	exchange  *wire.Exchange
	timeout   time.Duration
	wantReply bool
	onEvent   func(event []byte) // if set beside wantReply, sees each event that is no error

	lead time.Duration // how long before the reply ends warn is called; 0 for never
	warn func()

	cancelAt int // the output event after which it is given up; 0 for none

	contract *contract // nil if the reply may have any shape
	batch    batch     // on a route that generates nothing

	model                   string // as it was asked for
	askedInput, askedOutput int
	input                   int // what the server should count; 0 if that is unknown
	least, longest          int // what a server that cuts must count at least, in all and for one message
	exactInput, natural     bool
	shared                  bool
}

// Outcome is what became of a call.
type Outcome struct {
	// Record has the status, the latencies and the counts. Where the request
	// stands in its load, and how long it waited, are the caller's to fill.
	Record     record.Request
	Sent       time.Time     // when the first byte was written, or when the call failed if none was
	Connecting time.Duration // spent dialling inside Send, counted as by Connect
	RetryAfter time.Duration // how long a refusal asked to wait, up to what is worth waiting
	Reply      string        // the answer text, if it was wanted
	Canceled   bool          // the context ended first, and the rest is no result
}

// Prepare builds a request ahead of time and keeps nothing of req. The id is sent as X-Request-Id.
func (c *Client) Prepare(req workload.Request, id string, wantReply bool) *Call {
	client := c.For(req.To)
	return client.prepare(&client.mode, req, id, wantReply)
}

func (c *Client) prepare(m *requestMode, req workload.Request, id string, wantReply bool) *Call {
	header := c.header.Clone()
	if id != "" {
		header.Set("X-Request-Id", id)
	}
	c.nameSession(header, cmp.Or(req.Session, id))
	if m.route.generates() && !c.options.Unstreamed { // as real clients do, so that a gateway whose compressor holds streams back shows
		header.Set("Accept-Encoding", cmp.Or(header.Get("Accept-Encoding"), "gzip"))
	}
	req.OutputTokens = cmp.Or(limitIn(req.Body), req.OutputTokens)
	body, fields, input := c.body(m, req)
	call := &Call{
		client: c, mode: m, exchange: m.target.Prepare(http.MethodPost, header, body),
		timeout: c.options.Timeout, wantReply: wantReply, KeepReply: c.options.KeepReply,
		model: fields.get("model").Str, askedInput: req.InputTokens, input: input, shared: req.Shared,
		// Images, and fields such as tools, change what the template adds.
		exactInput: m.exactInput && (m.useIDs || len(req.Body) == 0 && len(req.Fields) == 0 && !hasImages(req)),
	}
	if c.cuts {
		call.least, call.longest = leastTokens(req)
	}
	if !m.route.generates() {
		call.batch = batchOf(fields, len(req.Messages))
		return call
	}
	call.askedOutput, call.contract = req.OutputTokens, contractOf(fields)
	call.natural = c.options.NaturalEnd || len(c.options.Stop) > 0 || endsNaturally(&req)
	return call
}

func hasImages(req workload.Request) bool {
	return slices.ContainsFunc(req.Messages, func(m workload.Message) bool { return len(m.Images) > 0 })
}

// Connect dials, so that Send need not. Call it shortly before the request is
// due: idle connections stall some servers. Send meets any failure again.
// It returns how long that took, less any time in which this process was behind.
func (call *Call) Connect(ctx context.Context) time.Duration {
	cost, _ := call.exchange.Connect(ctx, call.timeout)
	return cost
}

// Within shortens the call's timeout to d, unless that is 0.
func (call *Call) Within(d time.Duration) {
	if d > 0 {
		call.timeout = min(d, cmp.Or(call.timeout, d))
	}
}

// CancelAfter has Send close the connection, with the status [record.Cancelled], once some time has passed since
// the request was written or so many output events have come. Zero is no bound. A reply that has finished is not cancelled.
func (call *Call) CancelAfter(d time.Duration, events int) {
	call.exchange.Cancel(d)
	call.cancelAt = events
}

// Inputs returns how many requests a server may count the call as.
func (call *Call) Inputs() int { return max(1, call.batch.inputs) }

// Close releases a call that is never sent. It does nothing after Send.
func (call *Call) Close() { call.exchange.Close() }

// Send sends the request, reads the reply and closes the call. It sends again
// only if the connection made by Connect had been closed in the meantime.
func (call *Call) Send(ctx context.Context) Outcome {
	r := call.send(ctx)
	outcome := Outcome{Record: r.record, Sent: call.exchange.Sent, Connecting: call.exchange.Connecting}
	if call.wantReply {
		outcome.Reply = r.text() // servers refuse an empty message
	}
	if r.err != nil {
		outcome.Record.Error = r.failure()
		outcome.RetryAfter = min(refusalIn(r.err).retryAfter, longestWait)
	}
	// A cancellation can also cut off the usage of a reply that looks complete.
	outcome.Canceled = ctx.Err() != nil && (r.err != nil || !r.closed)
	return outcome
}

func (call *Call) send(ctx context.Context) *reply {
	defer call.Close()
	r := newReply(call)
	r.err = ctx.Err()
	if r.err == nil {
		r.record.Allowance = call.client.quota.spend()
		r.resp, r.err = call.exchange.Send(ctx, call.timeout)
	}
	switch {
	case r.err != nil:
	case r.resp.Status != http.StatusOK:
		r.err = refusalOf(r.resp, call.mode.target.URL)
	case !call.mode.route.generates():
		r.err = r.readBatch()
	case call.client.options.Unstreamed:
		r.err = r.readWhole()
	default:
		r.err = r.readStream()
	}
	r.conclude()
	call.client.CatchUp(ctx.Done()) // closing, logging and the next request cost as much as twenty tokens
	return r
}
