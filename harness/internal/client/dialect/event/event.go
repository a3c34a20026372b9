// Package event reads what one event of a stream, or one unstreamed reply, says.
//
// It runs once a token for every open stream, so it neither reflects nor
// allocates. It still checks all of the JSON, and the type of each field that it reads.
package event

import (
	"cmp"
	"encoding/json"
)

// Format is a family of reply formats.
type Format int

const (
	// OpenAI covers /v1/completions and /v1/chat/completions, as any server spells them.
	OpenAI Format = iota
	// LlamaCpp is llama.cpp's /completion.
	LlamaCpp
	// Ollama covers /api/generate and /api/chat.
	Ollama
)

// Absent is a number that an event does not give.
const Absent = -1

// Event is what an event says. It points into the data that it was parsed from.
type Event struct {
	Answer    Text
	Reasoning Text
	ToolCall  bool // it has the name or some arguments of one
	TokenIDs  int  // how many ids of new tokens it lists
	Choices   int  // OpenAI only

	Finish    Text // the finish reason
	Last      bool // a native format's closing event
	Truncated bool // llama.cpp ran out of context
	Failed    bool // it reports an error, which [Message] extracts

	Usage
}

// Usage is the server's own account. A number that it leaves out is [Absent].
type Usage struct {
	Input, Output, Cached int
	ReasoningTokens       int // the part of Output

	PrefillTokens, DecodeTokens int
	PrefillMillis, DecodeMillis float64
}

// NoUsage returns an account in which everything is absent.
func NoUsage() Usage { return Usage{Absent, Absent, Absent, Absent, Absent, Absent, Absent, Absent} }

// IsOutput reports whether the event carries any of the model's output.
func (e *Event) IsOutput() bool {
	return e.Answer != nil || e.Reasoning != nil || e.ToolCall || e.TokenIDs > 0
}

// Parse replaces e with what data says. The data must be one JSON object.
func (e *Event) Parse(format Format, data []byte) error {
	*e = Event{Usage: NoUsage()}
	s := &scanner{data: data}
	if s.peek() != '{' {
		s.fail("a JSON object")
	}
	for ok := s.object(); ok; ok = s.more('}') {
		switch key := s.key(); {
		case string(key) == "error":
			if !s.null() {
				e.Failed = string(s.skip()) != `""` || e.Failed
			}
		case format == OpenAI:
			e.openAI(s, key)
		case format == LlamaCpp:
			e.llamaCpp(s, key)
		default:
			e.ollama(s, key)
		}
	}
	if s.peek(); s.at < len(data) {
		s.fail("the end")
	}
	if format == LlamaCpp && e.Output == 0 {
		e.TokenIDs = 0 // a progress report, whose id is a placeholder
	}
	return s.err
}

func (e *Event) openAI(s *scanner, key []byte) {
	switch string(key) {
	case "choices":
		for ok := s.array(); ok; ok = s.more(']') {
			e.choice(s)
		}
	case "usage":
		e.usage(s)
	case "timings":
		e.timings(s)
	case "object":
		e.Failed = string(s.skip()) == `"error"` || e.Failed
	default:
		s.skip()
	}
}

// keep stores t unless it is empty, where several fields can fill one place.
func keep(place *Text, t Text) {
	if t != nil {
		*place = t
	}
}

func (e *Event) choice(s *scanner) {
	e.Choices++
	for ok := s.object(); ok; ok = s.more('}') {
		switch string(s.key()) {
		case "text":
			keep(&e.Answer, s.text())
		case "delta", "message":
			e.message(s)
		case "token_ids":
			e.TokenIDs += s.length()
		case "finish_reason":
			keep(&e.Finish, s.text())
		default:
			s.skip()
		}
	}
}

func (e *Event) message(s *scanner) {
	for ok := s.object(); ok; ok = s.more('}') {
		switch string(s.key()) {
		case "content", "refusal":
			keep(&e.Answer, s.text())
		case "reasoning", "reasoning_content", "thinking":
			keep(&e.Reasoning, s.text())
		case "tool_calls":
			for ok := s.array(); ok; ok = s.more(']') {
				e.toolCall(s)
			}
		case "function_call":
			e.function(s)
		default:
			s.skip()
		}
	}
}

func (e *Event) toolCall(s *scanner) {
	for ok := s.object(); ok; ok = s.more('}') {
		if string(s.key()) == "function" {
			e.function(s)
		} else {
			s.skip()
		}
	}
}

func (e *Event) function(s *scanner) {
	for ok := s.object(); ok; ok = s.more('}') {
		// Ollama's arguments are an object, everyone else's a string.
		key, value := s.key(), s.skip()
		if (string(key) == "name" || string(key) == "arguments") && string(value) != `""` && string(value) != "null" {
			e.ToolCall = true
		}
	}
}

func (e *Event) usage(s *scanner) {
	for ok := s.object(); ok; ok = s.more('}') {
		switch string(s.key()) {
		case "prompt_tokens":
			e.Input = s.count()
		case "completion_tokens":
			e.Output = s.count()
		case "prompt_tokens_details":
			e.Cached = max(e.Cached, detail(s, "cached_tokens"))
		case "completion_tokens_details":
			e.ReasoningTokens = detail(s, "reasoning_tokens")
		default:
			s.skip()
		}
	}
}

// detail returns one count of an object.
func detail(s *scanner, name string) int {
	n := Absent
	for ok := s.object(); ok; ok = s.more('}') {
		if string(s.key()) == name {
			n = s.count()
		} else {
			s.skip()
		}
	}
	return n
}

func (e *Event) timings(s *scanner) {
	for ok := s.object(); ok; ok = s.more('}') {
		switch string(s.key()) {
		case "cache_n":
			e.Cached = max(e.Cached, s.count())
		case "prompt_n":
			e.PrefillTokens = s.count()
		case "prompt_ms":
			e.PrefillMillis = s.amount()
		case "predicted_n":
			e.DecodeTokens = s.count()
		case "predicted_ms":
			e.DecodeMillis = s.amount()
		default:
			s.skip()
		}
	}
}

func (e *Event) llamaCpp(s *scanner, key []byte) {
	switch string(key) {
	case "content":
		e.Answer = s.text()
	case "tokens":
		e.TokenIDs = s.length()
	case "stop":
		e.Last = s.flag()
	case "stop_type":
		e.Finish = s.text()
	case "truncated":
		e.Truncated = s.flag()
	case "tokens_evaluated":
		e.Input = s.count()
	case "tokens_predicted":
		e.Output = s.count()
	case "timings":
		e.timings(s)
	default:
		s.skip()
	}
}

func (e *Event) ollama(s *scanner, key []byte) {
	switch string(key) {
	case "response":
		keep(&e.Answer, s.text())
	case "thinking":
		keep(&e.Reasoning, s.text())
	case "message":
		e.message(s)
	case "done":
		e.Last = s.flag()
	case "done_reason":
		e.Finish = s.text()
	case "prompt_eval_count":
		e.Input = s.count()
		e.PrefillTokens = e.Input
	case "eval_count":
		e.Output = s.count()
		e.DecodeTokens = e.Output
	case "prompt_eval_duration":
		e.PrefillMillis = millis(s.amount())
	case "eval_duration":
		e.DecodeMillis = millis(s.amount())
	default:
		s.skip()
	}
}

func millis(nanoseconds float64) float64 {
	if nanoseconds == Absent {
		return Absent
	}
	return nanoseconds / 1e6
}

// Message returns the server's words in an error body or event, or all of it if it has no known shape.
func Message(body []byte) string {
	var shape struct {
		Error, Message, Detail json.RawMessage
	}
	if json.Unmarshal(body, &shape) != nil {
		return string(body)
	}
	var nested struct{ Message string }
	_ = json.Unmarshal(shape.Error, &nested) // it may as well be a string
	return cmp.Or(nested.Message, Text(shape.Message).String(), Text(shape.Error).String(), Text(shape.Detail).String(), string(body))
}
