// Package dialect speaks to one inference server in the way that it expects.
//
// [Open] probes the server: what it is, which route suits the job, which fields
// it honours and how it counts a prompt. The [Client] then turns each
// [workload.Request] into one HTTP request and each reply into one
// [record.Request], in which every failure has a kind. When to send is the
// business of package drive.
package dialect

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// Need is what a job asks of the route. It decides where [Options.API] is empty.
type Need int

const (
	// AnyPrompt takes the route on which lengths are the most exact.
	AnyPrompt Need = iota
	// RealText is for datasets and conversations, and prefers a chat route.
	RealText
	// ServerTimings needs a native route that reports the server's own timings.
	ServerTimings
)

// ErrNoTimings is why [Open] fails where [ServerTimings] cannot be had.
var ErrNoTimings = errors.New("the server reports no timings of its own")

// Options say which server to use and how. Only URL is required.
type Options struct {
	URL    string // with or without scheme, /v1 or a trailing slash; a full route implies API
	APIKey string
	Model  string // empty: the only one served
	API    string // such as [apis.Chat]; empty: probed
	// DefaultAPI takes the place of probing where neither API nor the URL names a route.
	DefaultAPI string
	// First is the destination that Open probes, and that [Client.Server] describes.
	First workload.Destination
	// EntryModels is from [workload.Traits]. Its model is probed where no other is named and the server has several.
	EntryModels map[workload.Destination]string

	Headers    http.Header
	ExtraBody  map[string]json.RawMessage // added to every body, replacing a field of the same name
	DropFields []string                   // top-level fields that are never sent
	Secrets    plain.Secrets              // to be kept out of records and errors, besides those seen in these options
	CAFile     string                     // PEM certificates to trust beside the system's
	Timeout    time.Duration              // for a whole request; 0: none

	// Dial replaces the network, proxies included, unless it is nil.
	Dial func(ctx context.Context, network, addr string) (net.Conn, error)

	Need        Need
	Unstreamed  bool
	Temperature float64
	Seed        *int64
	Stop        []string
	NaturalEnd  bool // let the model end its reply before the asked length
	KeepReply   bool // fill [record.Request.Reply]

	// Attempts is how often Open tries a server that is not ready, RetryDelay apart. 0 counts as 1.
	Attempts   int
	RetryDelay time.Duration
}
