package dialect

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/client/dialect/event"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// A route is a way to ask for a reply.
type route struct {
	path    string // under the root if the route is native, and otherwise under the base
	alias   string // another path that a URL may end in
	api     string // its name in [Options.API]
	owner   string // the kind of server to which it is native; empty for OpenAI's routes
	format  event.Format
	framing wire.Framing

	takesMessages, takesIDs bool
	// unforced says that servers accept ignore_eos here and then mostly ignore it, which a short probe could miss.
	unforced   bool
	leastLimit int // the lowest token limit that its maker accepts

	// listKey names the list of messages or inputs, and appendItem appends a message that is not raw. Without a list the prompt is one text.
	listKey    string
	appendItem func(m *requestMode, dst []byte, message workload.Message) []byte
	// The rest of these may be nil.
	translate func(message gjson.Result) json.RawMessage // of the chat route, into one or more items
	adapt     func(fields object, req *workload.Request) // translates the fields that are in the chat route's form
	authorize func(header http.Header, key string)       // adds to the bearer token
	numbers   func(batchItem) ([]float32, error)         // reads one result of an embeddings or a rerank route

	limits   []string // the names of the token limit, best first
	optional []string // the fields that it may take and can do without
	fixed    object   // the fields that it always gets
	logProbs object   // the fields that ask for log-probabilities
	nest     string   // the object that holds the limit and the sampling settings; empty if the body does
}

func (r *route) native() bool { return r.owner != "" }

func (r *route) generates() bool { return r.numbers == nil }

var (
	openAIFields = []string{temperature, seed, ignoreEOS, minTokens, streamOptions, returnTokenIDs, cacheSalt, cachePrompt}

	completions = &route{
		path: "/completions", api: apis.Completions, format: event.OpenAI, framing: wire.SSE, takesIDs: true,
		limits: []string{maxTokens}, optional: openAIFields, logProbs: object{"logprobs": encode(topTokens)},
	}
	chat = &route{
		path: "/chat/completions", api: apis.Chat, format: event.OpenAI, framing: wire.SSE, takesMessages: true,
		limits: []string{maxTokens, maxCompletionTokens}, optional: openAIFields, logProbs: flaggedLogProbs,
		listKey: "messages", appendItem: chatParts.appendMessage,
	}
	llamaCpp = &route{
		path: "/completion", api: apis.LlamaCpp, owner: KindLlamaCpp, format: event.LlamaCpp, framing: wire.SSE, takesIDs: true,
		limits: []string{"n_predict"}, optional: []string{temperature, seed, ignoreEOS, cachePrompt},
		logProbs: object{"n_probs": encode(topTokens)}, adapt: adaptToLlamaCpp,
	}

	// A path comes before any other that it ends in.
	routes = []*route{chat, completions, llamaCpp, ollamaGenerate, ollamaChat, responses, anthropic, embeddings, rerank}
)

func adaptToLlamaCpp(fields object, _ *workload.Request) {
	fields.set("json_schema", formatSchema(gjson.ParseBytes(fields.take("response_format"))))
	fields.set("stop", asList(fields["stop"]))
}

// askedRoute returns the route that the options or the URL name, or nil if neither does.
func askedRoute(o Options, inURL *route) (asked *route, err error) {
	if o.API == "" || inURL != nil && inURL.api == o.API {
		return inURL, nil
	}
	for _, r := range routes {
		if r.api == o.API && (asked == nil || r.takesMessages == (o.Need == RealText)) {
			asked = r
		}
	}
	switch {
	case asked == nil:
		return nil, fmt.Errorf("unknown API %q: SLOBENCH_API takes one of %s", o.API, strings.Join(apis.All(), ", "))
	case inURL != nil:
		return nil, badInput(fmt.Sprintf("the URL ends in the %s route, but SLOBENCH_API asks for %s: drop one of the two",
			inURL.api, o.API))
	}
	return asked, nil
}

// routesFor returns the routes worth trying on a kind of server, best first.
func routesFor(kind string, o Options, asked *route) []*route {
	switch own := kinds[kind].routes[o.Need]; {
	case kinds[kind].variants[asked] != nil && o.Need != ServerTimings:
		return kinds[kind].variants[asked]
	case asked != nil && (asked.native() || o.Need != ServerTimings):
		return []*route{asked}
	case o.Need == ServerTimings, own != nil && (o.Need == AnyPrompt || !o.Unstreamed):
		return own
	case o.Need == RealText:
		return []*route{chat, completions}
	}
	return []*route{completions, chat}
}

// The two names of the token limit on OpenAI's routes.
const (
	maxTokens           = "max_tokens"
	maxCompletionTokens = "max_completion_tokens"
)

// The body fields that a request can do without.
const (
	ignoreEOS        = "ignore_eos"
	minTokens        = "min_tokens"
	streamOptions    = "stream_options"
	returnTokenIDs   = "return_token_ids"
	cacheSalt        = "cache_salt"
	cachePrompt      = "cache_prompt"
	temperature      = "temperature"
	seed             = "seed"
	store            = "store"
	encodingFormat   = "encoding_format"
	disableFallbacks = "disable_fallbacks"
)

// wanted returns the optional fields that would serve a job on this route.
func (r *route) wanted(kind string, o Options) []string {
	unsalted := kinds[cmp.Or(r.owner, kind)].unsalted
	useless := map[string]bool{
		seed:           o.Seed == nil,
		ignoreEOS:      o.NaturalEnd,
		minTokens:      o.NaturalEnd || len(o.Stop) > 0, // it would suppress the stop sequences
		streamOptions:  o.Unstreamed,
		returnTokenIDs: o.Unstreamed, // it shows the tokens that have no text
		cacheSalt:      unsalted,
		cachePrompt:    !unsalted && kind != KindUnknown,
	}
	return slices.DeleteFunc(slices.Clone(r.optional), func(field string) bool { return useless[field] })
}
