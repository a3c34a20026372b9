package wire

import (
	"bufio"
	"compress/gzip"
	"errors"
	"io"
	"iter"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
)

// Response is a reply whose head has been read. Its body can be read once.
type Response struct {
	Status     int
	Location   string            // of a redirect
	RetryAfter time.Duration     // how long the server asks to be left alone; 0 if it does not say
	Allowance  *record.Allowance // nil if it reports none
	Tokens     int               // of the input, as TEI counts them in a header; 0 if it does not say
	LiteLLM    bool              // it came through that gateway

	exchange *Exchange
	link     *link
	early    []byte // what came with the head
	chunked  bool
	left     int64 // by Content-Length; negative without one
	encoding string
}

func newResponse(e *Exchange, head *http.Response, early []byte) *Response {
	tokens, _ := strconv.Atoi(head.Header.Get("X-Compute-Tokens"))
	return &Response{
		Status: head.StatusCode, Location: head.Header.Get("Location"), RetryAfter: retryAfter(head.Header),
		Allowance: allowanceIn(head.Header), exchange: e, link: e.link, early: early,
		chunked: len(head.TransferEncoding) > 0, left: head.ContentLength, Tokens: tokens,
		encoding: strings.ToLower(head.Header.Get("Content-Encoding")), LiteLLM: head.Header.Get("X-Litellm-Version") != "",
	}
}

// retryAfter reads the milliseconds that OpenAI and Azure send, or else a number of seconds or a date.
func retryAfter(header http.Header) time.Duration {
	if wait, _ := time.ParseDuration(header.Get("Retry-After-Ms") + "ms"); wait > 0 {
		return wait
	}
	value := header.Get("Retry-After")
	if value == "" {
		return 0
	}
	if date, err := http.ParseTime(value); err == nil {
		return max(0, time.Until(date))
	}
	wait, _ := time.ParseDuration(value + "s") // anything else asks for nothing
	return max(0, wait)
}

// Arrival returns when the newest bytes read so far arrived.
func (r *Response) Arrival() time.Time { return r.link.latest }

// Doubt returns how much earlier than [Response.Arrival] those bytes may have come, if they were read late.
func (r *Response) Doubt() time.Duration { return r.link.doubt() }

// Unstamped returns how many reads so far lacked the kernel timestamp that they should have had.
func (r *Response) Unstamped() int { return r.link.unstamped }

// Linger waits for the rest of the body for only d more, and never past the exchange's timeout.
func (r *Response) Linger(d time.Duration) {
	until := time.Now().Add(d)
	if limit := r.exchange.deadline; !limit.IsZero() && limit.Before(until) {
		until = limit
	}
	r.link.expire(until)
}

// ReadAll returns the body, or its first limit bytes and an error.
func (r *Response) ReadAll(limit int) ([]byte, error) {
	var body []byte
	err := r.each(func(p []byte) error {
		room := limit - len(body)
		body = append(body, p[:min(len(p), room)]...)
		if len(p) > room {
			return tooLarge("the reply", limit)
		}
		return nil
	})
	return body, err
}

// each passes the decoded body to take as it arrives, until take returns a [Failure].
func (r *Response) each(take func([]byte) error) error {
	switch r.encoding {
	case "", "identity":
		return r.eachEncoded(take)
	case "gzip", "x-gzip":
		return r.eachUnzipped(take)
	}
	return Fail(record.Malformed, "the reply has Content-Encoding %s, and only gzip can be read", r.encoding)
}

// errEnd stops the pump at the end that the framing gives, as opposed to the end of the connection.
var errEnd = errors.New("end of body")

func (r *Response) eachEncoded(take func([]byte) error) error {
	var coding chunks
	unframe := func(p []byte) error {
		switch {
		case r.chunked:
			if err := coding.feed(p, take); !errors.Is(err, io.EOF) {
				return err
			}
			return errEnd
		case r.left >= 0:
			p = p[:min(int64(len(p)), r.left)]
			r.left -= int64(len(p))
		}
		if len(p) > 0 {
			if err := take(p); err != nil {
				return err
			}
		}
		if r.left == 0 {
			return errEnd
		}
		return nil
	}
	err := unframe(r.early)
	r.early = nil
	if err == nil {
		err = r.link.pump(unframe)
	}
	if _, ok := errors.AsType[*Failure](err); ok {
		return err
	}
	if errors.Is(err, errEnd) || errors.Is(err, io.EOF) && !r.chunked && r.left < 0 {
		return nil
	}
	return r.exchange.readFailure(err, record.CutStream, "the connection was closed in the middle of the reply")
}

func (r *Response) eachUnzipped(take func([]byte) error) error {
	var source pulled
	next, stop := iter.Pull(func(yield func([]byte) bool) {
		source.err = r.eachEncoded(func(p []byte) error {
			if !yield(p) {
				return errEnd
			}
			return nil
		})
	})
	defer stop()
	source.next = next

	zipped := bufio.NewReader(&source)
	unzipped, err := gzip.NewReader(zipped)
	for buf := make([]byte, 2<<10); err == nil; {
		unzipped.Multistream(false) // or it would keep the end of a member until the next has begun
		var n int
		n, err = unzipped.Read(buf)
		if n > 0 {
			if err := take(buf[:n]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			err = unzipped.Reset(zipped)
		}
	}
	switch {
	case source.err != nil:
		return source.err
	case errors.Is(err, io.EOF):
		return nil
	case errors.Is(err, io.ErrUnexpectedEOF):
		return Fail(record.CutStream, "the compressed reply ends early")
	}
	return Fail(record.Malformed, "the compressed reply is broken: %w", err)
}

// pulled lets a decompressor pull a body that is pushed.
type pulled struct {
	next func() ([]byte, bool)
	rest []byte
	err  error // why the body ended, if not by its framing
}

func (s *pulled) Read(p []byte) (int, error) {
	if len(s.rest) == 0 {
		var ok bool
		s.rest, ok = s.next()
		if !ok {
			return 0, io.EOF
		}
	}
	n := copy(p, s.rest)
	s.rest = s.rest[n:]
	return n, nil
}
