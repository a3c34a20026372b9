package workload

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"time"
)

// A Source yields what each arrival of a load sends.
//
// Lengths depend only on the source and the index. Synthetic text also depends
// on the nonce, so a load with a fresh nonce meets no warm prefix cache.
// Negative indices are for warm-up.
type Source interface {
	Script(nonce uint64, index int) Script
	Traits() Traits
}

// Edited returns a source whose every request has been through edit, which is told the script's index and the turn. The notes join its traits.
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
	Description string
	Shared      bool     // prompts are meant to share prefixes
	RealText    bool     // prompts hold text whose length and prefixes are not ours to choose
	Structured  bool     // they hold tools, images or other things that only a route with messages can carry
	Notes       []string // such as entries that cannot be sent

	// Destinations lists each [Request.To] that occurs, once. Nil stands for the zero one alone.
	Destinations []Destination
}

// Reached returns where the requests go. It has at least one entry.
func (t Traits) Reached() []Destination {
	if len(t.Destinations) == 0 {
		return []Destination{{}}
	}
	return t.Destinations
}

// Script is what one arrival sends: a single request, or the turns of a conversation.
type Script struct {
	// Turns holds, for each turn, only the messages that it adds.
	Turns []Request
	Think time.Duration // between a reply and the next turn
}

// Continue returns the whole request for a later turn, given the previous
// turn's whole request and the reply that it really got.
func Continue(previous Request, reply string, turn Request) Request {
	turn.Messages = slices.Concat(previous.Messages, []Message{{Role: Assistant, Text: reply}}, turn.Messages)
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

// Traits implements [Source].
func (p FixedPrompt) Traits() Traits {
	sum := sha256.Sum256([]byte(p.Text))
	return Traits{Description: fmt.Sprintf("fixed prompt %x / %d out, unstreamed", sum[:4], p.OutputTokens), RealText: true}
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
