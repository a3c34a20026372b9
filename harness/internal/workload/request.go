// Package workload decides what each request asks for: its prompt and its lengths.
//
// It is pure and seeded. It knows no tokenizer: a synthetic prompt is a list of
// [Segment] values, which package dialect spells as token ids or as words.
// When a request is due is the business of package schedule.
package workload

import "time"

// Request is one prompt and the length of reply that is wanted.
type Request struct {
	Class string // the part of a mixed workload; empty if there is only one

	// Messages is the prompt. A synthetic one is a single user message; a later
	// turn of a conversation also carries the earlier prompts and real replies.
	Messages []Message

	// InputTokens is the length that the whole prompt must have at the server,
	// chat template included. It is 0 where the prompt holds real text.
	InputTokens  int
	OutputTokens int

	// Shared says that the prompt is meant to meet the server's prefix cache.
	Shared bool

	// TTFTLimit replaces the SLO's limit for this request, if it is not 0.
	TTFTLimit time.Duration
}

// Role says who speaks a message.
type Role string

// The roles of the OpenAI chat API.
const (
	System    Role = "system"
	User      Role = "user"
	Assistant Role = "assistant"
)

// Message is either real Text or synthetic Segments.
type Message struct {
	Role     Role
	Text     string
	Segments []Segment
}

// Segment is a run of synthetic tokens that is a pure function of Seed: two
// segments with one seed agree for as long as both last. The first token is
// Seed modulo the vocabulary, so consecutive seeds never open alike.
type Segment struct {
	Seed   uint64
	Tokens int
	Repeat bool // repeat the token whose id is Seed instead
}
