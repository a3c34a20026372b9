// Package workload decides what each request asks for: its prompt and its lengths.
//
// It is pure and seeded. It knows no tokenizer: a synthetic prompt is a list of
// [Segment] values, which package dialect spells as token ids or as words.
// When a request is due is the business of package schedule.
package workload

import (
	"encoding/json"
	"time"

	"github.com/slobench/slobench/harness/internal/traffic/recorded"
)

// Request is one prompt and the length of reply that is wanted.
type Request struct {
	Class string // the part of a mixed workload; empty if there is only one
	To    Destination

	// Messages is the prompt. A synthetic one is a single user message; a later
	// turn of a conversation also carries the earlier prompts and real replies.
	// On a non-generative route each message is one input, or one document.
	Messages []Message

	// InputTokens is the length that the whole prompt must have at the server,
	// chat template included. It is 0 where the prompt holds real text.
	InputTokens  int
	OutputTokens int

	// Fields are a dataset entry's own, such as tools, model and temperature, without its prompt and
	// its token limit. They replace the defaults, and give way to the run's extra body. They are never written to.
	Fields map[string]json.RawMessage
	// Native says that Fields and each [Message.Raw] are in the form of the route in To. Otherwise they
	// are in the form of OpenAI's chat route, and are translated for any other.
	Native bool

	// Body holds fields that are added to the request's JSON, over those of the
	// run. A token limit among them replaces OutputTokens. It is never written to.
	Body map[string]json.RawMessage

	// Shared says that the prompt is meant to meet the server's prefix cache.
	Shared bool
	// CacheScope, if it is not 0, keeps the prompt from meeting any in the cache but those of the same scope.
	CacheScope uint64

	// AnyLength says that nobody chose OutputTokens, so that a reply which ends sooner by itself lacks nothing.
	AnyLength bool
	// TooLong says why the request cannot be sent. It then has no prompt, and fails when it is due.
	TooLong string
	// TTFTLimit replaces the SLO's limit for this request, if it is not 0.
	TTFTLimit time.Duration

	// The rest is for the later turns of a [Script].
	Carry Carry
	// After is the pause since the last reply, on top of the script's. If the turn is Timed, it is the time since the first turn was due.
	After time.Duration
	Timed bool
}

// A Destination is the route and the model that a request goes to. What is empty is the run's own.
type Destination struct {
	API   string `json:"api,omitempty"`
	Model string `json:"model,omitempty"`
}

// Carry says how much of its conversation a later turn sends again.
type Carry int

// The values of [Request.Carry].
const (
	CarryAll     Carry = iota // the last prompt and the reply that it really got
	CarryPrompt               // the last prompt, which the turn's one message lengthens
	CarryNothing              // the turn holds its whole prompt
)

// The roles of the messages that are made here. A dataset may also bring [recorded.System].
const (
	User      = recorded.User
	Assistant = recorded.Assistant
)

// Message is either real Text or synthetic Segments.
type Message struct {
	Role     string
	Text     string
	Segments []Segment
	Images   []Image // synthetic ones, which follow the text

	// Raw is the whole message as a dataset has it, where a role and a text cannot say it all: tool calls,
	// a tool's result, content parts. It is sent in their place, and Text then only estimates its length.
	Raw json.RawMessage
}

// Image is a synthetic picture that is a pure function of Seed.
type Image struct {
	Seed          uint64
	Width, Height int
}

// Segment is a run of synthetic tokens that is a pure function of Seed: two
// segments with one seed agree for as long as both last. The first token is
// Seed modulo the vocabulary, so consecutive seeds never open alike.
type Segment struct {
	Seed   uint64
	Tokens int
	Repeat bool // repeat the token whose id is Seed instead
}
