package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
)

// items are the input of /v1/responses: a list, or the text of one user message.
type items []message

func (it *items) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		*it = items{{Role: "user"}}
		return (*it)[0].Content.UnmarshalJSON(data)
	}
	return json.Unmarshal(data, (*[]message)(it))
}

// readResponses makes the prompt of a request to /v1/responses.
func (j *job) readResponses() *apiError {
	refusal := refuseParts(j.Input, "input_text", "input_image", "input_file", "output_text", "refusal", "reasoning_text")
	switch {
	case refusal != nil:
		return refusal
	case slices.ContainsFunc(j.Input, func(m message) bool { return m.Role == "tool" || m.ToolCalls != nil }):
		return badRequest("Tool calls and their results must be items of the types function_call and function_call_output.")
	case slices.ContainsFunc(j.Tools, func(t tool) bool { return t.Function != nil }) || j.ToolChoice.Function != nil:
		return badRequest("A function must have its name beside its type.")
	}
	j.Prompt = applyTemplate(j.Tools, withSystem(j.Instructions, j.Input))
	return j.settleForm(j.ToolChoice.word == "required" || j.ToolChoice.Name != "", j.ToolChoice.Name, j.Text.Format)
}

// responses encodes replies on /v1/responses as OpenAI does. Each has one item: a message or a tool call.
type responses struct {
	*job
	events int // so far
}

type response struct {
	ID         string           `json:"id"`
	Object     string           `json:"object"`
	CreatedAt  int64            `json:"created_at"`
	Model      string           `json:"model"`
	Status     string           `json:"status"`
	Error      *responseProblem `json:"error"`
	Incomplete *responseProblem `json:"incomplete_details"`
	Output     []outputItem     `json:"output"`
	Usage      *responseUsage   `json:"usage"`
}

type responseProblem struct {
	Code    string `json:"code,omitempty"`
	Message string `json:"message,omitempty"`
	Reason  string `json:"reason,omitempty"`
}

type responseUsage struct {
	InputTokens int `json:"input_tokens"`
	Input       struct {
		CachedTokens int `json:"cached_tokens"`
	} `json:"input_tokens_details"`
	OutputTokens int `json:"output_tokens"`
	Output       struct {
		ReasoningTokens int `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
	TotalTokens int `json:"total_tokens"`
}

type outputItem struct {
	ID     string `json:"id"`
	Type   string `json:"type"`
	Status string `json:"status"`

	Role    string       `json:"role,omitempty"`
	Content []outputText `json:"content,omitzero"`

	CallID    string  `json:"call_id,omitempty"`
	Name      string  `json:"name,omitempty"`
	Arguments *string `json:"arguments,omitempty"`
}

type outputText struct {
	Type        string        `json:"type"`
	Text        string        `json:"text"`
	Annotations [0]struct{}   `json:"annotations"`
	LogProbs    []scoredToken `json:"logprobs,omitempty"`
}

type responseEvent struct {
	Type     string    `json:"type"`
	Number   int       `json:"sequence_number"`
	Response *response `json:"response,omitempty"`

	ItemID       string        `json:"item_id,omitempty"`
	OutputIndex  *int          `json:"output_index,omitempty"`
	ContentIndex *int          `json:"content_index,omitempty"`
	Item         *outputItem   `json:"item,omitempty"`
	Part         *outputText   `json:"part,omitempty"`
	Delta        *string       `json:"delta,omitempty"`
	Text         *string       `json:"text,omitempty"`
	LogProbs     []scoredToken `json:"logprobs,omitzero"`
	Name         string        `json:"name,omitempty"`
	Arguments    *string       `json:"arguments,omitempty"`
}

const inProgress = "in_progress"

// head returns the response before any output.
func (o *responses) head() *response {
	return &response{ID: "resp_" + o.id, Object: "response", CreatedAt: o.created, Model: o.Model, Status: inProgress, Output: []outputItem{}}
}

// number renders events, and counts them.
func (o *responses) number(events ...responseEvent) (data []byte) {
	for _, e := range events {
		if e.Response == nil {
			e.OutputIndex = new(0)
		}
		if e.Response == nil && e.Item == nil {
			e.ItemID = "item_" + o.id
			if o.tool == "" {
				e.ContentIndex = new(0)
			}
		}
		e.Type, e.Number = "response."+e.Type, o.events
		data = append(data, namedEvent(e.Type, encode(e))...)
		o.events++
	}
	return data
}

// item returns the output after n tokens.
func (o *responses) item(status string, n int) *outputItem {
	text := o.text(0, n)
	if o.tool != "" {
		return &outputItem{ID: "item_" + o.id, Type: "function_call", Status: status, CallID: "call_resp_" + o.id, Name: o.tool, Arguments: &text}
	}
	return &outputItem{ID: "item_" + o.id, Type: "message", Status: status, Role: assistant,
		Content: []outputText{{Type: "output_text", Text: text, LogProbs: o.scored(n)}}}
}

func (o *responses) opening() []byte {
	return o.number(responseEvent{Type: "created", Response: o.head()}, responseEvent{Type: inProgress, Response: o.head()})
}

func (o *responses) tokens(from, n int, _ bool) []byte {
	var events []responseEvent
	if from == 0 {
		item := o.item(inProgress, 0)
		events = append(events, responseEvent{Type: "output_item.added", Item: item})
		if o.tool == "" {
			events = append(events, responseEvent{Type: "content_part.added", Part: &item.Content[0]})
			item.Content = item.Content[:0]
		}
	}
	delta := responseEvent{Type: "function_call_arguments.delta", Delta: new(o.text(from, n))}
	if o.tool == "" {
		delta.Type, delta.LogProbs = "output_text.delta", append([]scoredToken{}, o.scored(n)...)
	}
	return o.number(append(events, delta)...)
}

func (o *responses) trailer(r result) []byte {
	end := o.end(r)
	item := &end.Output[0]
	events := []responseEvent{{Type: "function_call_arguments.done", Name: item.Name, Arguments: item.Arguments}}
	if o.tool == "" {
		part := &item.Content[0]
		events = []responseEvent{
			{Type: "output_text.done", Text: &part.Text, LogProbs: append([]scoredToken{}, part.LogProbs...)},
			{Type: "content_part.done", Part: part},
		}
	}
	return o.number(append(events, responseEvent{Type: "output_item.done", Item: item}, responseEvent{Type: end.Status, Response: end})...)
}

func (o *responses) failure(e *apiError) []byte {
	end := o.head()
	end.Status, end.Error = "failed", &responseProblem{Code: "server_error", Message: e.Message}
	return o.number(responseEvent{Type: end.Status, Response: end})
}

func (o *responses) whole(r result) []byte { return encode(o.end(r)) }

func (o *responses) end(r result) *response {
	end := o.head()
	end.Status = "completed"
	if o.finish != finishStop {
		reason := cmp.Or(map[string]string{finishLength: "max_output_tokens"}[o.finish], o.finish)
		end.Status, end.Incomplete = "incomplete", &responseProblem{Reason: reason}
	}
	end.Output = []outputItem{*o.item(end.Status, r.sent)}
	end.Usage = &responseUsage{InputTokens: r.prompt, OutputTokens: r.output, TotalTokens: r.prompt + r.output}
	end.Usage.Input.CachedTokens, end.Usage.Output.ReasoningTokens = r.cached, r.hidden
	return end
}
