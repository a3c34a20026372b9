// Package event reads what one event of a stream, or one unstreamed reply, says.
//
// It runs once a token for every open stream, so it neither reflects nor
// allocates. It still checks all of the JSON, and the type of each field that it reads.
package event

import (
	"cmp"
	"encoding/json"
	"slices"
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
	// Responses is OpenAI's /v1/responses.
	Responses
	// Messages is Anthropic's /v1/messages.
	Messages
)

// Absent is a number that an event does not give.
const Absent = -1

// Event is what an event says. It points into the data that it was parsed from.
type Event struct {
	Answer    Text
	Reasoning Text
	Calls     []CallPart // Parse reuses its room
	TokenIDs  int        // how many ids of new tokens it lists
	Choices   int        // OpenAI only
	Model     Text       // that which it says has answered

	Finish    Text // the finish reason
	Last      bool // the closing event, in the formats that have no [DONE]
	Truncated bool // llama.cpp ran out of context
	Failed    bool // it reports an error, which [Message] extracts

	Usage
}

// A CallPart is the name or some of the arguments of a tool call.
type CallPart struct {
	Index     int
	Name      Text
	Arguments Text // or a whole JSON object
	Opens     bool // the route says that a new call begins here, whatever its index
}

// ArgumentsText returns the part's piece of the JSON of the arguments.
func (p CallPart) ArgumentsText() string {
	if len(p.Arguments) > 0 && p.Arguments[0] != '"' {
		return string(p.Arguments)
	}
	return p.Arguments.String()
}

func (e *Event) addCall(part CallPart) {
	if part.Name != nil || part.Arguments != nil {
		e.Calls = append(e.Calls, part)
	}
}

// Usage is the server's own account. A number that it leaves out is [Absent].
type Usage struct {
	Input, Output, Cached int
	ReasoningTokens       int // the part of Output

	// The Messages route gives no Input. It counts a prompt in three parts, of which Cached is one.
	Uncached, CacheWritten int

	PrefillTokens, DecodeTokens int
	PrefillMillis, DecodeMillis float64
}

// NoUsage returns an account in which everything is absent.
func NoUsage() Usage {
	return Usage{Absent, Absent, Absent, Absent, Absent, Absent, Absent, Absent, Absent, Absent}
}

// IsOutput reports whether the event carries any of the model's output.
func (e *Event) IsOutput() bool {
	return e.Answer != nil || e.Reasoning != nil || len(e.Calls) > 0 || e.TokenIDs > 0
}

// Parse replaces e with what data says. The data must be one JSON object.
func (e *Event) Parse(format Format, data []byte) error {
	*e = Event{Usage: NoUsage(), Calls: e.Calls[:0]}
	s := &scanner{data: data}
	if s.peek() != '{' {
		s.fail("a JSON object")
	}
	switch format {
	case Responses:
		e.responses(s)
	case Messages:
		e.messages(s)
	case LlamaCpp:
		e.llamaCpp(s)
	case Ollama:
		e.ollama(s)
	default:
		e.openAI(s)
	}
	s.peek()
	if s.at < len(data) {
		s.fail("the end")
	}
	if format == LlamaCpp && e.Output == 0 {
		e.TokenIDs = 0 // a progress report, whose id is a placeholder
	}
	return s.err
}

// other reads a member that means nothing special in its format.
func (e *Event) other(s *scanner, key []byte) {
	if string(key) == "model" {
		e.Model = s.textOrSkip()
	} else if value := s.skip(); string(key) == "error" && string(value) != "null" && string(value) != `""` {
		e.Failed = true
	}
}

func (e *Event) openAI(s *scanner) {
	for key := range s.members {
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
			e.other(s, key)
		}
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
	for key := range s.members {
		switch string(key) {
		case "text":
			keep(&e.Answer, s.text())
		case "delta", "message":
			e.message(s)
		case "token_ids":
			e.TokenIDs += s.length()
		case "finish_reason":
			keep(&e.Finish, s.text())
		}
	}
}

func (e *Event) message(s *scanner) {
	for key := range s.members {
		switch string(key) {
		case "content", "refusal":
			keep(&e.Answer, s.text())
		case "reasoning", "reasoning_content", "thinking":
			keep(&e.Reasoning, s.text())
		case "reasoning_details":
			e.reasoningDetails(s)
		case "tool_calls":
			for ok := s.array(); ok; ok = s.more(']') {
				e.toolCall(s)
			}
		case "function_call":
			e.addCall(function(s))
		}
	}
}

// reasoningDetails reads the reasoning that some gateways send only as a list of parts.
func (e *Event) reasoningDetails(s *scanner) {
	if s.peek() != '[' {
		return
	}
	for ok := s.array(); ok; ok = s.more(']') {
		for key := range s.members {
			if string(key) == "text" || string(key) == "summary" {
				keep(&e.Reasoning, s.textOrSkip())
			}
		}
	}
}

func (e *Event) toolCall(s *scanner) {
	var part CallPart
	index := len(e.Calls)
	for key := range s.members {
		switch string(key) {
		case "function", "custom":
			part = function(s)
		case "index":
			index = s.count()
		}
	}
	part.Index = index
	e.addCall(part)
}

func function(s *scanner) (part CallPart) {
	for key := range s.members {
		switch string(key) {
		case "name":
			part.Name = s.textOrSkip()
		case "arguments", "input":
			part.Arguments = s.arguments()
		}
	}
	return part
}

// usage reads the counts of any route. Some gateways give each under two names, one of them as 0.
func (e *Event) usage(s *scanner) {
	for key := range s.members {
		switch string(key) {
		case "prompt_tokens", "input_tokens":
			e.Input = max(e.Input, s.count())
		case "completion_tokens", "output_tokens":
			e.Output = max(e.Output, s.count())
		case "cache_read_input_tokens":
			e.Cached = max(e.Cached, s.count())
		case "cache_creation_input_tokens":
			e.CacheWritten = s.count()
		case "prompt_tokens_details", "input_tokens_details":
			e.Cached = max(e.Cached, detail(s, "cached_tokens"))
		case "completion_tokens_details", "output_tokens_details":
			e.ReasoningTokens = max(e.ReasoningTokens, detail(s, "reasoning_tokens", "thinking_tokens"))
		}
	}
}

// detail returns one count of an object, which goes by any of some names.
func detail(s *scanner, names ...string) int {
	n := Absent
	for key := range s.members {
		if slices.ContainsFunc(names, func(name string) bool { return string(key) == name }) {
			n = s.count()
		}
	}
	return n
}

func (e *Event) timings(s *scanner) {
	for key := range s.members {
		switch string(key) {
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
		}
	}
}

func (e *Event) llamaCpp(s *scanner) {
	for key := range s.members {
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
			e.other(s, key)
		}
	}
}

func (e *Event) ollama(s *scanner) {
	for key := range s.members {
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
			e.other(s, key)
		}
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
		Error, Message, Detail, Response json.RawMessage
	}
	if json.Unmarshal(body, &shape) != nil {
		return string(body)
	}
	if shape.Error == nil {
		_ = json.Unmarshal(slices.Clone(shape.Response), &shape) // a failed response holds its error
	}
	var nested struct{ Message string }
	_ = json.Unmarshal(shape.Error, &nested) // it may as well be a string
	return cmp.Or(nested.Message, Text(shape.Message).String(), Text(shape.Error).String(), Text(shape.Detail).String(), string(body))
}
