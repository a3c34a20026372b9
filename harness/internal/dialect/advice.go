package dialect

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/wire"
)

// advice is a cause together with its fix. The cause may quote the server; the fix never does.
type advice struct {
	cause error
	fix   string
}

func (a *advice) Error() string { return a.cause.Error() }

func (a *advice) Unwrap() error { return a.cause }

// notReady reports whether err is what a server gives while it starts or is overloaded.
func notReady(err error) bool {
	switch wire.Kind(err) {
	case record.Refused, record.Lost, record.RateLimited:
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return !untrusted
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
	return fmt.Errorf("%s: %s; %s", where, strings.TrimRight(c.shown(err.Error()), ". "), c.fix(err))
}

func (c *Client) fix(err error) string {
	if a, ok := errors.AsType[*advice](err); ok {
		return a.fix
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "name the certificate's authority in SLOBENCH_CA_FILE, or use the host name that it was issued for"
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return "the server does not speak TLS: write SLOBENCH_URL with http://"
	}
	switch kind, status := wire.Kind(err), statusOf(err); {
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
