package dialect

import (
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/dialect/event"
	"github.com/slobench/slobench/harness/internal/wire"
)

// route is a way to ask for a reply.
type route int

const (
	completions route = iota
	chat
	llamaCpp
	ollamaGenerate
	ollamaChat
)

// path is under the base for OpenAI's routes, and under the root for native ones.
func (r route) path() string {
	return [...]string{"/completions", "/chat/completions", "/completion", "/api/generate", "/api/chat"}[r]
}

func (r route) api() string {
	return [...]string{APICompletions, APIChat, APILlamaCpp, APIOllama, APIOllama}[r]
}

func (r route) format() event.Format {
	return [...]event.Format{event.OpenAI, event.OpenAI, event.LlamaCpp, event.Ollama, event.Ollama}[r]
}

func (r route) framing() wire.Framing {
	if r.format() == event.Ollama {
		return wire.NDJSON
	}
	return wire.SSE
}

func (r route) native() bool        { return r.format() != event.OpenAI }
func (r route) takesMessages() bool { return r == chat || r == ollamaChat }
func (r route) takesIDs() bool      { return r == completions || r == llamaCpp }

// askedRoute returns the route that the options or the URL name, or nil if neither does.
func askedRoute(o Options, inURL *route) (*route, error) {
	if o.API == "" || inURL != nil && inURL.api() == o.API {
		return inURL, nil
	}
	routes := []route{completions, chat, llamaCpp, ollamaGenerate}
	if o.Need == RealText {
		routes[3] = ollamaChat
	}
	i := slices.IndexFunc(routes, func(r route) bool { return r.api() == o.API })
	switch {
	case i < 0:
		return nil, fmt.Errorf("unknown API %q: SLOBENCH_API takes completions, chat, llamacpp or ollama", o.API)
	case inURL != nil:
		return nil, fmt.Errorf("the URL ends in the %s route, but SLOBENCH_API asks for %s: drop one of the two", inURL.api(), o.API)
	}
	return &routes[i], nil
}

// routesFor returns the routes worth trying on a kind of server, best first.
func routesFor(kind string, o Options, asked *route) []route {
	switch {
	case asked != nil && (asked.native() || o.Need != ServerTimings):
		return []route{*asked}
	case o.Need == ServerTimings:
		return map[string][]route{
			KindLlamaCpp: {llamaCpp}, KindSimulated: {llamaCpp}, KindOllama: {ollamaGenerate},
			KindUnknown: {llamaCpp, ollamaGenerate},
		}[kind]

	// Only on its native routes can Ollama be told not to cut a prompt, or to add no template.
	case kind == KindOllama && o.Need == AnyPrompt:
		return []route{ollamaGenerate, completions, chat}
	case kind == KindOllama && !o.Unstreamed:
		return []route{ollamaChat, chat}

	case o.Need == RealText:
		return []route{chat, completions}
	}
	return []route{completions, chat}
}

// The body fields that a request can do without.
const (
	ignoreEOS      = "ignore_eos"
	minTokens      = "min_tokens"
	streamOptions  = "stream_options"
	returnTokenIDs = "return_token_ids"
	cacheSalt      = "cache_salt"
	cachePrompt    = "cache_prompt"
	temperature    = "temperature"
	seed           = "seed"
)

// The two names of the token limit on OpenAI's routes.
const (
	maxTokens           = "max_tokens"
	maxCompletionTokens = "max_completion_tokens"
)

// wanted returns the optional fields that would serve a job on this route.
// Ollama's native routes have none: they keep their settings in one object.
func (r route) wanted(kind string, o Options) []string {
	if r.format() == event.Ollama {
		return nil
	}
	fields := []string{temperature}
	add := func(field string, wanted bool) {
		if wanted {
			fields = append(fields, field)
		}
	}
	llama := kind == KindLlamaCpp || r == llamaCpp
	add(seed, o.Seed != nil)
	add(ignoreEOS, !o.NaturalEnd)
	add(minTokens, !o.NaturalEnd && len(o.Stop) == 0 && !r.native()) // it would suppress the stop sequences
	add(streamOptions, !o.Unstreamed && !r.native())
	add(returnTokenIDs, !o.Unstreamed && !r.native()) // shows tokens that have no text
	add(cacheSalt, !llama)
	add(cachePrompt, llama || kind == KindUnknown)
	return fields
}

// ignoredBy returns the fields that a kind of server accepts and then ignores, which no probe could show.
func ignoredBy(kind string) []string {
	switch kind {
	case KindLlamaCpp:
		return []string{minTokens, returnTokenIDs}
	case KindOllama, KindTGI:
		return []string{ignoreEOS, minTokens, returnTokenIDs, cacheSalt}
	}
	return nil
}
