package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

// readMessages makes the prompt of a request to /v1/messages.
func (j *job) readMessages() *apiError {
	refusal := refuseParts(j.Messages, "text", "image", "document", "tool_use", "tool_result", "thinking", "redacted_thinking")
	choice := j.ToolChoice
	switch {
	case refusal != nil:
		return refusal
	case j.MaxTokens == nil:
		return badRequest("max_tokens is required.")
	case slices.ContainsFunc(j.Messages, func(m message) bool { return m.Role != "user" && m.Role != assistant || m.Content == nil }):
		return badRequest("A message must have content, and the role user or assistant.")
	case slices.ContainsFunc(j.Tools, func(t tool) bool { return t.Name == "" || t.Type == "" && t.InputSchema == nil }):
		return badRequest("A tool must have a name and an input_schema.")
	case choice.word != "" || !slices.Contains([]string{"", "auto", "any", "tool", "none"}, choice.Type):
		return badRequest("tool_choice must be an object of the type auto, any, tool or none.")
	}
	j.Prompt = applyTemplate(j.Tools, withSystem(j.System, j.Messages))
	return j.settleForm(choice.Type == "any" || choice.Type == "tool", choice.Name, j.OutputConfig.Format)
}

// anthropic encodes replies on /v1/messages as Anthropic does. Each has one block: a text or a tool call.
type anthropic struct {
	*job
	generation *generation // a stream opens with what that knows of the prompt
}

type anthropicMessage struct {
	ID      string  `json:"id"`
	Type    string  `json:"type"`
	Role    string  `json:"role"`
	Model   string  `json:"model"`
	Content []block `json:"content"`
	stopReason
	Usage anthropicUsage `json:"usage"`
}

type stopReason struct {
	Reason   *string `json:"stop_reason"`
	Sequence *string `json:"stop_sequence"`
}

type anthropicUsage struct {
	*promptUsage
	OutputTokens int `json:"output_tokens"`
}

// The counts of a promptUsage add up to the prompt.
type promptUsage struct {
	InputTokens   int `json:"input_tokens"`
	CacheCreation int `json:"cache_creation_input_tokens"`
	CacheRead     int `json:"cache_read_input_tokens"`
}

// A block is a part of a reply, or an addition to one.
type block struct {
	Type        string          `json:"type"`
	Text        *string         `json:"text,omitempty"`
	ID          string          `json:"id,omitempty"`
	Name        string          `json:"name,omitempty"`
	Input       json.RawMessage `json:"input,omitempty"`
	PartialJSON *string         `json:"partial_json,omitempty"`
}

type anthropicEvent struct {
	Type    string            `json:"type"`
	Message *anthropicMessage `json:"message,omitempty"`
	Index   *int              `json:"index,omitempty"`
	Block   *block            `json:"content_block,omitempty"`
	Delta   json.RawMessage   `json:"delta,omitempty"` // a block or a stopReason
	Usage   *anthropicUsage   `json:"usage,omitempty"`
}

func anthropicEvents(events ...anthropicEvent) (data []byte) {
	for _, e := range events {
		data = append(data, namedEvent(e.Type, encode(e))...)
	}
	return data
}

func anthropicError(e *apiError) []byte {
	kind := map[int]string{
		http.StatusBadRequest: "invalid_request_error", http.StatusUnauthorized: "authentication_error", http.StatusNotFound: "not_found_error",
		http.StatusRequestEntityTooLarge: "request_too_large", http.StatusTooManyRequests: "rate_limit_error",
	}[e.Code]
	return fmt.Appendf(nil, `{"type":"error","error":{"type":%q,"message":%s}}`, cmp.Or(kind, "api_error"), encode(e.Message))
}

// message returns a reply that has no content yet.
func (a anthropic) message(prompt, cached, output int) *anthropicMessage {
	return &anthropicMessage{ID: "msg_" + a.id, Type: "message", Role: assistant, Model: a.Model, Content: []block{},
		Usage: anthropicUsage{&promptUsage{InputTokens: prompt - cached, CacheRead: cached}, output}}
}

// block returns the content after n tokens. A tool's input is empty until it is whole.
func (a anthropic) block(n int) *block {
	text := a.text(0, n)
	if a.tool == "" {
		return &block{Type: "text", Text: &text}
	}
	if !json.Valid([]byte(text)) {
		text = "{}"
	}
	return &block{Type: "tool_use", ID: "toolu_" + a.id, Name: a.tool, Input: json.RawMessage(text)}
}

func (a anthropic) stopReason() stopReason {
	if a.tool != "" && a.finish == finishStop {
		return stopReason{Reason: new("tool_use")}
	}
	return stopReason{Reason: new(map[string]string{finishLength: "max_tokens", finishStop: "end_turn", finishFilter: "refusal"}[a.finish])}
}

func (anthropic) opening() []byte { return nil }

func (a anthropic) tokens(from, n int, _ bool) []byte {
	var events []anthropicEvent
	if from == 0 {
		events = []anthropicEvent{
			{Type: "message_start", Message: a.message(a.generation.seq.prompt, a.generation.cached(), 1)},
			{Type: "content_block_start", Index: new(0), Block: a.block(0)},
			{Type: "ping"},
		}
	}
	text := a.text(from, n)
	delta := block{Type: "text_delta", Text: &text}
	if a.tool != "" {
		delta = block{Type: "input_json_delta", PartialJSON: &text}
	}
	return anthropicEvents(append(events, anthropicEvent{Type: "content_block_delta", Index: new(0), Delta: encode(delta)})...)
}

func (a anthropic) trailer(r result) []byte {
	return anthropicEvents(
		anthropicEvent{Type: "content_block_stop", Index: new(0)},
		anthropicEvent{Type: "message_delta", Delta: encode(a.stopReason()), Usage: &anthropicUsage{OutputTokens: r.output}},
		anthropicEvent{Type: "message_stop"})
}

func (anthropic) failure(e *apiError) []byte { return namedEvent("error", anthropicError(e)) }

func (a anthropic) whole(r result) []byte {
	m := a.message(r.prompt, r.cached, r.output)
	m.Content, m.stopReason = []block{*a.block(r.sent)}, a.stopReason()
	return encode(m)
}
