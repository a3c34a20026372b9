package wire

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// Exchange is one request and its reply, on a connection of its own.
// Its methods must not run at the same time, and it must be closed.
type Exchange struct {
	Sent       time.Time     // when the first byte was written, or when it failed if none was
	Connecting time.Duration // spent on connections inside Send before that, less any time in which this process was behind
	Retried    bool          // the connection made by Connect had been closed, and was replaced

	target  *Target
	payload []byte // the whole request; dropped once it is written
	invalid error  // why there is no payload

	link      *link
	dialled   time.Time     // when link became ready
	dialTime  time.Duration // how long that took: at least one round trip
	timeout   time.Duration
	deadline  time.Time
	cancels   bool          // see [Exchange.Cancel]
	patience  time.Duration // likewise
	givesUp   time.Time     // when that ends, unless the deadline comes first
	unwatch   func() bool   // stops closing link when the context ends
	unwritten chan bool     // from a write on its own goroutine: whether not one byte was taken
}

// Prepare builds a request ahead of time. It takes ownership of header.
func (t *Target) Prepare(method string, header http.Header, body []byte) *Exchange {
	header.Set("Accept-Encoding", cmp.Or(header.Get("Accept-Encoding"), "identity"))
	req := &http.Request{Method: method, URL: t.URL, Host: header.Get("Host"), Header: header, Close: true}
	if len(body) > 0 {
		req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	write := req.Write
	if t.Proxy != nil && t.URL.Scheme == "http" {
		t.authorizeProxy(header)
		write = req.WriteProxy
	}
	payload := bytes.NewBuffer(make([]byte, 0, len(body)+2*bytes.MinRead))
	err := write(payload)
	return &Exchange{target: t, payload: payload.Bytes(), invalid: err}
}

// Connect dials unless it already has, for at most timeout if that is not 0. It returns the
// time that network and server cost: all of it, less any in which this process was behind.
func (e *Exchange) Connect(ctx context.Context, timeout time.Duration) (cost time.Duration, err error) {
	if e.link != nil {
		return 0, nil
	}
	if timeout != 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	watchdog, start := e.target.client.watchdog, time.Now()
	stalled := watchdog.stalled(start)
	l, err := e.target.connect(ctx)
	end := time.Now()
	cost = end.Sub(start) - (watchdog.stalled(end) - stalled)
	if err != nil {
		return max(0, cost), dialFailure(err)
	}
	e.link, e.dialled, e.dialTime = l, end, end.Sub(start)
	return max(0, cost-l.yielded), nil
}

// Cancel readies e to be given up as a user would. If after is not 0, reads fail as [record.Cancelled]
// that long after the request is written, unless [Response.Linger] has been called.
func (e *Exchange) Cancel(after time.Duration) { e.cancels, e.patience = true, after }

// prepareToCancel follows the writing of a request that is to be given up.
func (e *Exchange) prepareToCancel() {
	// Other clients close in order. A reset would be easier for a server to notice, and could overtake the request.
	if tcp, ok := e.link.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(-1)
	}
	if at := time.Now().Add(e.patience); e.patience > 0 && (e.deadline.IsZero() || at.Before(e.deadline)) {
		e.givesUp = at
		e.link.expire(at)
	}
}

// A connection that idled for staleAfter may meet the server's idle timeout just
// as the request is on its way. That shows within a round trip, give or take staleSlack.
const (
	staleAfter = 500 * time.Millisecond
	staleSlack = 10 * time.Millisecond
)

// Send dials if it must, writes the request and reads the head of the reply.
// The timeout, unless it is 0, covers all of that and the body. Once ctx has
// ended, reads fail with an error of no particular kind.
//
// A request is sent again only if the connection made by Connect turns out to
// have been closed beforehand. A server that takes a request and then hangs up has failed it.
func (e *Exchange) Send(ctx context.Context, timeout time.Duration) (*Response, error) {
	start := time.Now()
	e.Sent = start
	if e.invalid != nil {
		return nil, Fail(record.Refused, "cannot write the request: %w", e.invalid)
	}
	e.timeout = timeout
	if timeout > 0 {
		e.deadline = start.Add(timeout)
	}
	if e.link != nil {
		if e.link.socket == nil || !e.link.socket.hungUp() {
			resp, stale, err := e.roundTrip(ctx, start.Sub(e.dialled) >= staleAfter)
			if !stale {
				return resp, err
			}
		}
		e.hangUp()
		e.Retried, e.Connecting = true, e.Connecting+time.Since(start)
	}
	if timeout > 0 {
		timeout = max(time.Until(e.deadline), 1)
	}
	cost, err := e.Connect(ctx, timeout)
	e.Sent, e.Connecting = time.Now(), e.Connecting+cost
	if err != nil {
		return nil, err
	}
	resp, _, err := e.roundTrip(ctx, false)
	return resp, err
}

// roundTrip also reports whether the connection had been closed before the request reached it.
func (e *Exchange) roundTrip(ctx context.Context, idled bool) (resp *Response, stale bool, err error) {
	l := e.link
	l.expire(e.deadline)
	e.unwatch = context.AfterFunc(ctx, l.close)
	at := now()
	l.start(at)
	e.Sent = at.steady

	// A failed write is no verdict: the server may have said why before it hung up.
	unwritten := false
	if l.client.config.Dial == nil {
		n, _ := l.top.Write(e.payload)
		unwritten = n == 0
		if !unwritten && !idled {
			e.payload = nil
		}
	} else {
		// An in-memory pipe has no buffer, so an early reply would deadlock with the write.
		e.unwritten = make(chan bool, 1)
		go func(payload []byte, unwritten chan<- bool) {
			n, _ := l.top.Write(payload)
			unwritten <- n == 0
		}(e.payload, e.unwritten)
	}

	if e.cancels {
		e.prepareToCancel()
	}

	head := &io.LimitedReader{R: l.top, N: MaxHead}
	reader := l.client.heads.Get().(*bufio.Reader)
	reader.Reset(head)
	defer func() {
		reader.Reset(nil)
		l.client.heads.Put(reader)
	}()
	_, err = reader.Peek(1)
	if err != nil {
		if e.unwritten != nil {
			l.close()
			unwritten, e.unwritten = <-e.unwritten, nil
		}
		err = e.readFailure(err, record.Lost, "the connection was closed before any reply")
		crossed := idled && time.Since(e.Sent) <= 2*e.dialTime+staleSlack
		return nil, Kind(err) == record.Lost && ctx.Err() == nil && (unwritten || crossed), err
	}
	e.payload = nil
	resp, err = e.readHead(reader, head)
	return resp, false, err
}

func (e *Exchange) readHead(reader *bufio.Reader, head *io.LimitedReader) (*Response, error) {
	for {
		parsed, err := http.ReadResponse(reader, nil) //nolint:bodyclose // the body is read from the link
		if err != nil {
			if head.N <= 0 {
				return nil, tooLarge("the head of the reply", MaxHead)
			}
			_, reset := errors.AsType[syscall.Errno](err) // from the operating system, and not from the parser
			if errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, os.ErrDeadlineExceeded) || reset {
				return nil, e.readFailure(err, record.Lost, "the connection was closed in the head of the reply")
			}
			return nil, Fail(record.Malformed, "the reply is not HTTP/1.1: %w", err)
		}
		if parsed.StatusCode >= http.StatusOK {
			early, _ := reader.Peek(reader.Buffered())
			return newResponse(e, parsed, bytes.Clone(early)), nil
		}
	}
}

// readFailure gives a failed read its kind: a cancellation, a timeout, or else the one given.
func (e *Exchange) readFailure(err error, kind record.Status, what string) error {
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded) && !e.givesUp.IsZero() && e.link.deadline.Equal(e.givesUp):
		return Fail(record.Cancelled, "cancelled before any output")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return Fail(record.Timeout, "no complete reply within the timeout of %s", e.timeout)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return Fail(kind, "%s", what)
	}
	return Fail(kind, "%s: %w", what, err)
}

// Close drops the connection and the request. It may be called more than once.
func (e *Exchange) Close() {
	e.hangUp()
	e.payload = nil
}

func (e *Exchange) hangUp() {
	if e.unwatch != nil {
		e.unwatch()
	}
	if e.link != nil {
		e.link.close()
	}
	if e.unwritten != nil {
		<-e.unwritten
	}
	e.link, e.unwatch, e.unwritten = nil, nil, nil
}
