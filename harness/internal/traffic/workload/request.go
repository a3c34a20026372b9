// Package workload decides what each request asks for: its prompt and its lengths.
//
// It is pure and seeded. It knows no tokenizer: a synthetic prompt is a list of
// [Segment] values, which package dialect spells as token ids or as words.
// When a request is due is the business of package schedule.
package workload

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/traffic/recorded"
)

// Request is one prompt and the length of reply that is wanted.
type Request struct {
	// Session is the same in all turns and attempts of one arrival, and in no other request. It is set when the request is sent.
	Session string `json:"-"`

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
	// Tenant names the class whose [Credentials] it is sent with.
	Tenant string `json:"tenant,omitempty"`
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

// A Source yields what each arrival of a load sends.
//
// Lengths depend only on the source and the index. Synthetic text also depends
// on the nonce, so a load with a fresh nonce meets no warm prefix cache.
// Negative indices are for warm-up.
type Source interface {
	Script(nonce uint64, index int) Script
	Traits() Traits
}

// Edited returns a source whose every request has been through edit, which is told the script's index and the turn.
// The notes join its traits.
func Edited(source Source, edit func(r *Request, index, turn int), notes ...string) Source {
	return edited{source, edit, notes}
}

type edited struct {
	source Source
	edit   func(r *Request, index, turn int)
	notes  []string
}

func (e edited) Script(nonce uint64, index int) Script {
	script := e.source.Script(nonce, index)
	script.Turns = slices.Clone(script.Turns)
	for turn := range script.Turns {
		e.edit(&script.Turns[turn], index, turn)
	}
	return script
}

func (e edited) Traits() Traits {
	traits := e.source.Traits()
	traits.Notes = slices.Concat(traits.Notes, e.notes)
	return traits
}

// Traits are the facts about a source as a whole.
type Traits struct {
	// Description is the same wherever the same requests are sent, so results carry it.
	// It is a stored format and must not be reworded: a resume, a gate and shards know a workload by it.
	Description string
	Shared      bool     // prompts are meant to share prefixes
	RealText    bool     // prompts hold text whose length and prefixes are not ours to choose
	Listed      bool     // they come from a list, each in its turn
	Classes     []string // the names of a mix's
	Beside      float64  // see [Beside]
	Structured  bool     // they hold tools, images or other things that only a route with messages can carry
	Notes       []string // such as entries that cannot be sent

	// Destinations lists each [Request.To] that occurs, once. It has at least one entry.
	Destinations []Destination
	// EntryModels has the destinations at which every request names its own model, each with one of those models.
	EntryModels map[Destination]string
}

// reach adds a destination. The model is one that its requests name, or empty if some name none.
func (t *Traits) reach(to Destination, model string) {
	known := slices.Contains(t.Destinations, to)
	if !known {
		t.Destinations = append(t.Destinations, to)
	}
	if model == "" {
		delete(t.EntryModels, to)
	} else if !known {
		t.EntryModels[to] = model
	}
}

// Script is what one arrival sends: a single request, or the turns of a conversation.
type Script struct {
	// Turns holds, for each turn, only the messages that it adds.
	Turns []Request
	Think time.Duration // between a reply and the next turn
	// Conversation says that it stands among conversations, so that even a lone request is a first turn.
	Conversation bool
}

// Number returns the number that records give a turn: from 1 in a conversation, and otherwise 0.
func (s Script) Number(turn int) int {
	if len(s.Turns) > 1 || s.Conversation {
		return turn + 1
	}
	return 0
}

// Due returns when a later turn is due, given when the first was due and when the last reply ended.
// A timed turn may have been due before that reply ended, and can only be sent late.
func (s Script) Due(turn int, first, ended time.Duration) time.Duration {
	if r := &s.Turns[turn]; r.Timed {
		return first + r.After
	}
	return ended + s.Think + s.Turns[turn].After
}

// Sizes yields each turn with the tokens that it takes in all: what it carries, what it adds, and its reply.
func (s Script) Sizes() iter.Seq2[Request, int] {
	return func(yield func(Request, int) bool) {
		size, reply := 0, 0
		for _, r := range s.Turns {
			size, reply = r.Carried(size-reply, reply)+r.Tokens(), r.OutputTokens
			if !yield(r, size) {
				return
			}
		}
	}
}

// Carried returns how many tokens r sends again of the last turn's whole prompt and its reply.
func (r Request) Carried(prompt, reply int) int {
	switch r.Carry {
	case CarryAll:
		return prompt + reply
	case CarryPrompt:
		return prompt
	default:
		return 0
	}
}

// Continue returns the whole request for a later turn, given the previous
// turn's whole request and the reply that it really got.
func Continue(previous Request, reply string, turn Request) Request {
	switch turn.Carry {
	case CarryNothing:
		return turn
	case CarryPrompt: // in the same message, since many chat templates refuse two of the user's in a row
		added := turn.Messages[0]
		turn.Messages = slices.Clone(previous.Messages)
		last := &turn.Messages[len(turn.Messages)-1]
		last.Segments, last.Images = slices.Concat(last.Segments, added.Segments), slices.Concat(last.Images, added.Images)
	case CarryAll:
		turn.Messages = slices.Concat(previous.Messages, []Message{{Role: Assistant, Text: reply}}, turn.Messages)
	}
	turn.InputTokens = 0
	return turn
}

// bytesPerToken is about what English text and code come to.
const bytesPerToken = 4

// Tokens returns how many tokens r will take, prompt and reply. For real text it is an estimate.
func (r Request) Tokens() int {
	n := r.OutputTokens
	for _, m := range r.Messages {
		n += len(m.Text) / bytesPerToken
		for _, s := range m.Segments {
			n += s.Tokens
		}
	}
	return n
}

// LongestInput is [Request.Tokens] for the longest input of a batch.
func (r Request) LongestInput() (longest int) {
	for i := range r.Messages {
		longest = max(longest, Request{Messages: r.Messages[i : i+1]}.Tokens())
	}
	return longest
}

// SamplingSeed is sent with the generation benchmark's prompt. Users' histories were measured with it.
const SamplingSeed = 20260803

// FixedPrompt is the source for benchmarks that send the same text every time.
type FixedPrompt struct {
	Text         string
	OutputTokens int
}

// Script implements [Source].
func (p FixedPrompt) Script(uint64, int) Script {
	return Script{Turns: []Request{{Messages: []Message{{Role: User, Text: p.Text}}, OutputTokens: p.OutputTokens}}}
}

// Traits implements [Source]. The description is a format, and must not be reworded.
func (p FixedPrompt) Traits() Traits {
	sum := sha256.Sum256([]byte(p.Text))
	description := fmt.Sprintf("fixed prompt %x / %d out, unstreamed", sum[:4], p.OutputTokens)
	return Traits{Description: description, RealText: true, Destinations: []Destination{{}}}
}

// derive returns a seed that is unrelated to its neighbours (the SplitMix64 finaliser).
func derive(seed uint64, parts ...int) uint64 {
	for _, part := range parts {
		seed += 0x9e3779b97f4a7c15 * uint64(part+1)
		seed = (seed ^ seed>>30) * 0xbf58476d1ce4e5b9
		seed = (seed ^ seed>>27) * 0x94d049bb133111eb
		seed ^= seed >> 31
	}
	return seed
}

// Each use of a nonce derives its seeds apart from the others.
const (
	forPrefix = iota
	forTurn
	forBlock
	forScope
	forImage
)
