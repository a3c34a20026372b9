// Package dialect speaks to one inference server in the way that it expects.
//
// [Open] probes the server: what it is, which route suits the job, which fields
// it honours and how it counts a prompt. The [Client] then turns each
// [workload.Request] into one HTTP request and each reply into one
// [record.Request], in which every failure has a kind. When to send is the
// business of package drive.
package dialect

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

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
	// ModelAliases are the names of other models that may answer in its place.
	ModelAliases []string
	// DefaultAPI takes the place of probing where neither API nor the URL names a route.
	DefaultAPI string
	// First is the destination that Open probes, and that [Client.Server] describes.
	First workload.Destination
	// EntryModels is from [workload.Traits]. Its model is probed where no other is named and the server has several.
	EntryModels map[workload.Destination]string

	// Tenants holds what goes over APIKey and Headers, by [workload.Destination.Tenant].
	Tenants map[string]workload.Credentials

	Headers    http.Header
	ExtraBody  map[string]json.RawMessage // added to every body, replacing a field of the same name
	DropFields []string                   // top-level fields that are never sent
	Secrets    plain.Secrets              // to be kept out of records and errors, besides those seen in these options
	CAFile     string                     // PEM certificates to trust beside the system's
	Timeout    time.Duration              // for a whole request; 0: none

	// SessionHeader carries the id of each request's session, unless it is empty or among Headers.
	SessionHeader string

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

// as returns o with a tenant's credentials. Its key also replaces one that the run gives as a header.
func (o Options) as(tenant string) Options {
	own, headers := o.Tenants[tenant], http.Header{}
	for name, values := range o.Headers {
		name = http.CanonicalHeaderKey(name)
		if own.APIKey == "" || !slices.Contains([]string{"Authorization", "Api-Key", "X-Api-Key"}, name) {
			headers[name] = values
		}
	}
	for name, values := range own.Headers {
		headers[http.CanonicalHeaderKey(name)] = values
	}
	o.APIKey, o.Headers = cmp.Or(own.APIKey, o.APIKey), headers
	return o
}

// essential are the fields on which the measurement depends.
var essential = []string{"prompt", "messages", "input", "documents", "texts", "stream"}

// multipliers are the fields that ask for several replies to one request.
var multipliers = []string{"n", "best_of", "n_cmpl"}

// CheckBody refuses a user's body fields if one can be neither replaced nor sent. Its error is [ErrBadInput].
func CheckBody(body map[string]json.RawMessage) error {
	for _, name := range slices.Sorted(maps.Keys(body)) {
		switch {
		case slices.Contains(essential, name):
			return badInput(fmt.Sprintf("the body field %q can be neither replaced nor dropped: the measurement depends on it", name))
		case !json.Valid(body[name]):
			return badInput(fmt.Sprintf("the extra body field %q is not valid JSON", name))
		case slices.Contains(multipliers, name) && given(gjson.ParseBytes(body[name])) && string(bytes.TrimSpace(body[name])) != "1":
			return badInput(fmt.Sprintf("the body field %q must be 1: the tokens of several replies would be counted, "+
				"and the time of one; raise the rate or the concurrency instead", name))
		}
	}
	return nil
}

// check refuses options from which no body can be built.
func (o Options) check() error {
	if _, err := json.Marshal(o.Temperature); err != nil {
		return fmt.Errorf("the temperature %v is not a number", o.Temperature)
	}
	for _, name := range o.DropFields {
		if slices.Contains(essential, name) {
			return CheckBody(object{name: nil})
		}
	}
	return CheckBody(o.ExtraBody)
}

// endings are the fields by which servers let a stop sequence, a grammar or a tool call end a reply.
var endings = []string{
	"stop", "stop_token_ids", "stop_regex", "json_schema", "grammar", "regex", "ebnf", "format", "structured_outputs",
	"structural_tag", "guided_json", "guided_regex", "guided_choice", "guided_grammar", "functions", "stop_sequences", "options.stop",
}

// EndsNaturally reports whether a user's body fields decide how a reply ends, so that its length cannot be forced.
func EndsNaturally(body map[string]json.RawMessage) bool {
	fields := object(body)
	format := fields.get("response_format")
	return slices.ContainsFunc(endings, func(path string) bool { return given(fields.get(path)) }) ||
		len(format.Map()) > 0 && format.Get("type").Str != "text" ||
		schemaIn(fields) != nil ||
		given(fields.get("tools")) && !choiceOf(fields).none ||
		fields.get(ignoreEOS).Type == gjson.False
}

// limitIn returns the token limit that a user's body fields set under any of its names, or 0.
func limitIn(body object) (limit int) {
	for _, r := range routes {
		for _, name := range r.limits {
			limit = cmp.Or(count(body.get(strings.TrimPrefix(r.nest+"."+name, "."))), limit) // anything else is the server's to refuse
		}
	}
	return limit
}
