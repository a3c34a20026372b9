package dialect

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/client/dialect/event"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// refusal is a reply whose status is not 200, or that reports an error all the same.
type refusal struct {
	status     int // 0 for an error in a 200 reply
	message    string
	location   *url.URL // of a redirect
	retryAfter time.Duration
}

func (r *refusal) Error() string {
	status := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.status, http.StatusText(r.status)))
	if r.retryAfter > 0 {
		status += fmt.Sprintf(", retry after %v", r.retryAfter.Round(time.Millisecond))
	}
	switch {
	case r.status == 0:
		return "error in a 200 reply: " + r.message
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
	r := &refusal{status: resp.Status, message: strings.TrimSpace(event.Message(body)), retryAfter: resp.RetryAfter}
	if resp.Status/100 == 3 && resp.Location != "" {
		r.location, _ = from.Parse(resp.Location) // nil if it is no URL
	}
	if resp.Status == http.StatusTooManyRequests {
		return &wire.Failure{Kind: record.RateLimited, Err: r}
	}
	return &wire.Failure{Kind: record.HTTPError, Err: r}
}

// refusalIn returns the refusal that err stands for, or the zero one.
func refusalIn(err error) refusal {
	if r, ok := errors.AsType[*refusal](err); ok {
		return *r
	}
	return refusal{}
}

// statusOf returns the HTTP status that err stands for, or 0.
func statusOf(err error) int { return refusalIn(err).status }

// advice is a cause together with its fix. The cause may quote the server; the fix never does.
type advice struct {
	error
	fix string
}

func (a *advice) Unwrap() error { return a.error }

// ErrBadInput is found by [errors.Is] where the user's settings are at fault, and not the server.
var ErrBadInput = errors.New("bad input")

// badInput is [ErrBadInput] in other words.
type badInput string

func (b badInput) Error() string { return string(b) }

func (badInput) Unwrap() error { return ErrBadInput }

const spentLimit = "the whole token limit went on output that has no text, such as hidden reasoning: " +
	`raise SLOBENCH_OUTPUT_TOKENS, or ask for less with SLOBENCH_EXTRA_BODY='{"reasoning_effort":"low"}'`

// BadInput returns an error that is [ErrBadInput] if r failed because of what was asked, and otherwise nil.
// No probe can foresee that: a model that reasons through a probe's few tokens may answer within the workload's.
func BadInput(r *record.Request) error {
	if r.Status == record.EmptyReply && r.Finish == "length" {
		return badInput(spentLimit)
	}
	return nil
}

// failure returns how a reply failed, as it is recorded. A server's parser may fail on what a model writes after its end.
func (r *reply) failure() string {
	call, text := r.call, r.call.client.shown(r.err.Error())
	raised := holds[*refusal](r.err) && r.stream.Events > 0 ||
		call.client.options.Unstreamed && statusOf(r.err) == http.StatusInternalServerError
	if raised && call.mode.route.takesMessages && !call.natural && slices.Contains(call.mode.fields, ignoreEOS) {
		text += "; if the server cannot parse a reply that is forced past its end, set SLOBENCH_IGNORE_EOS=0"
	}
	return text
}

// notReady reports whether err is what a server gives while it starts or is overloaded.
func notReady(err error) bool {
	switch wire.Kind(err) {
	case record.Refused, record.Lost, record.RateLimited:
		return !holds[*tls.CertificateVerificationError](err)
	case record.HTTPError:
		status := statusOf(err)
		return status >= http.StatusBadGateway && status <= http.StatusGatewayTimeout
	}
	return false
}

// explain turns a failed probe into the cause and the fix. It keeps no chain
// of errors, which would hold the server's words unredacted.
func (c *Client) explain(err error) error {
	where := c.server.URL
	if c.server.Proxy != "" {
		where += " (through the proxy " + c.server.Proxy + "; NO_PROXY bypasses it)"
	}
	if errors.Is(err, ErrNoTimings) {
		return fmt.Errorf("%s: %w: that takes llama.cpp's /completion or Ollama's /api/generate", where, ErrNoTimings)
	}
	cause := where + ": " + strings.TrimRight(c.shown(err.Error()), ". ")
	unsupported := missingRoute(err) || lacksRoute.MatchString(refusalIn(err).message) // at all, or for its model
	if c.route != nil && !holds[*advice](err) && unsupported {
		return badInput(fmt.Sprintf("%s; the server does not offer the %s route for this model: "+
			"check SLOBENCH_URL, SLOBENCH_API and SLOBENCH_MODEL, and how the server was started", cause, c.route.api))
	}
	if _, own := c.options.Tenants[c.to.Tenant]; own && unauthorized(err) {
		return badInput(fmt.Sprintf("%s; the server refused the class %s: check its api_key and its headers", cause, c.to.Tenant))
	}
	if wire.ClientLimited(err) {
		return wire.Fail(record.ClientLimit, "%s", cause)
	}
	if errors.Is(err, ErrBadInput) {
		return badInput(cause + "; " + c.fix(err))
	}
	return fmt.Errorf("%s; %s", cause, c.fix(err))
}

// lacksRoute matches how vLLM, SGLang, TEI and Ollama say that a model is of another kind than a route needs.
var lacksRoute = regexp.MustCompile(
	`(?i)does not support (.* API|embeddings|chat|generate)|not (appear to be )?an? (embedding|re-ranker) model`)

func holds[E error](err error) bool { return errors.As(err, new(E)) }

func (c *Client) fix(err error) string {
	if a, ok := errors.AsType[*advice](err); ok {
		return a.fix
	}
	switch kind, status := wire.Kind(err), statusOf(err); {
	case holds[*tls.CertificateVerificationError](err):
		return "name the certificate's authority in SLOBENCH_CA_FILE, or use the host name that it was issued for"
	case holds[tls.RecordHeaderError](err):
		return "the server does not speak TLS: write SLOBENCH_URL with http://"
	case unauthorized(err) && c.header.Get("Authorization") == "":
		return "the server wants an API key: set SLOBENCH_API_KEY"
	case unauthorized(err):
		return "the server refused the API key: check SLOBENCH_API_KEY"
	case status/100 == 3:
		return "no redirect to another host is followed: set SLOBENCH_URL to the target if you trust it"
	case missingRoute(err):
		return "check SLOBENCH_URL, SLOBENCH_API and SLOBENCH_MODEL"
	case kind == record.Refused, kind == record.Lost:
		return "check that the server is running, and the scheme, host and port in SLOBENCH_URL"
	case kind == record.RateLimited:
		return "the server limits the rate of requests, and waiting did not lift that: raise the limit or the key's quota"
	case notReady(err):
		return "the server is loading or overloaded: try again when it is ready"
	case kind == record.Timeout:
		return "check that the server is not stuck, or raise SLOBENCH_TIMEOUT"
	case kind == record.HTTPError, kind == record.ErrorEvent:
		return "if it refuses a field, name that in SLOBENCH_DROP_FIELDS; otherwise see the server's log"
	case kind == record.CutStream:
		return "without a finish reason a whole reply cannot be told from a cut one: have the server or its gateway send it"
	case kind == record.Malformed:
		return "the server must stream when asked, and count tokens when not; check that SLOBENCH_URL and SLOBENCH_API name its route"
	}
	return "check that SLOBENCH_URL and SLOBENCH_API name an inference server's route"
}

func missingRoute(err error) bool {
	status := statusOf(err)
	return status == http.StatusNotFound || status == http.StatusMethodNotAllowed || status == http.StatusNotImplemented
}

func unauthorized(err error) bool {
	status := statusOf(err)
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

func serverError(err error) bool { return statusOf(err)/100 == 5 && !missingRoute(err) }
