package sim

import "slices"

// readChat makes the prompt of a request to /v1/chat/completions.
func (j *job) readChat() *apiError {
	if slices.ContainsFunc(j.Tools, func(t tool) bool { return t.Type != "custom" && t.Function == nil }) {
		return badRequest("A tool must have its definition in the field function.")
	}
	j.Prompt = applyTemplate(j.Tools, j.Messages)
	f, choice := j.ResponseFormat, j.ToolChoice
	f.Schema = f.JSONSchema.Schema
	return j.settleForm(choice.word == "required" || choice.Function != nil, choice.function().Name, f)
}

// openAI encodes replies on /v1/completions and /v1/chat/completions as vLLM does.
type openAI struct {
	*job
	chat bool
}

type completion struct {
	ID             string   `json:"id"`
	Object         string   `json:"object"`
	Created        int64    `json:"created"`
	Model          string   `json:"model"`
	Choices        []choice `json:"choices"`
	Usage          *usage   `json:"usage,omitempty"`
	PromptTokenIDs []uint32 `json:"prompt_token_ids,omitempty"`
}

type choice struct {
	Index          int       `json:"index"`
	Text           string    `json:"text,omitempty"`
	Delta          *chatText `json:"delta,omitempty"`
	Message        *chatText `json:"message,omitempty"`
	LogProbs       *logProbs `json:"logprobs,omitempty"`
	FinishReason   *string   `json:"finish_reason"`
	TokenIDs       []uint32  `json:"token_ids,omitempty"`
	PromptTokenIDs []uint32  `json:"prompt_token_ids,omitempty"`
}

type chatText struct {
	Role      string     `json:"role,omitempty"`
	Content   *string    `json:"content"`
	ToolCalls []toolCall `json:"tool_calls,omitempty"`
}

type toolCall struct {
	Index    *int   `json:"index,omitempty"` // in a stream
	ID       string `json:"id,omitempty"`
	Type     string `json:"type,omitempty"`
	Function struct {
		Name      string `json:"name,omitempty"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

type usage struct {
	PromptTokens     int `json:"prompt_tokens"`
	TotalTokens      int `json:"total_tokens"`
	CompletionTokens int `json:"completion_tokens"`
	Details          struct {
		CachedTokens int `json:"cached_tokens"`
	} `json:"prompt_tokens_details"`
	Output struct {
		ReasoningTokens int `json:"reasoning_tokens"`
	} `json:"completion_tokens_details,omitzero"`
}

// head returns the fields that every chunk repeats.
func (o openAI) head() completion {
	c := completion{ID: "cmpl-" + o.id, Object: "text_completion", Created: o.created, Model: o.Model, Choices: []choice{}}
	if o.chat {
		c.ID, c.Object = "chat"+c.ID, "chat.completion"
		if o.Stream {
			c.Object += ".chunk"
		}
	}
	return c
}

func (o openAI) choice(tokens int, last bool) choice {
	c := choice{LogProbs: o.logProbs(tokens, o.chat)}
	switch {
	case last && o.tool != "" && o.finish == finishStop:
		c.FinishReason = new("tool_calls")
	case last:
		c.FinishReason = &o.finish
	}
	if o.ReturnTokenIDs {
		c.TokenIDs = slices.Repeat(tokenize(o.word), tokens)
	}
	return c
}

// say puts text into a chat message, or into its tool call, which is named only once.
func (o openAI) say(text string, first bool, index *int) *chatText {
	if o.tool == "" {
		return &chatText{Content: &text}
	}
	call := toolCall{Index: index}
	call.Function.Arguments = text
	if first {
		call.ID, call.Type, call.Function.Name = "call_"+o.head().ID, "function", o.tool
	}
	return &chatText{ToolCalls: []toolCall{call}}
}

func (openAI) opening() []byte { return nil }

func (o openAI) tokens(from, n int, last bool) []byte {
	var roleEvent []byte
	c, text, first := o.choice(n, last), o.text(from, n), from == 0
	if o.chat {
		c.Delta = o.say(text, first, new(0))
	} else {
		c.Text = text
	}
	switch {
	case first && o.chat:
		role := o.head()
		role.Choices, role.PromptTokenIDs = []choice{{Delta: &chatText{Role: assistant, Content: new("")}}}, o.Prompt
		roleEvent = event(encode(role))
	case first:
		c.PromptTokenIDs = o.Prompt
	}
	chunk := o.head()
	chunk.Choices = []choice{c}
	return append(roleEvent, event(encode(chunk))...)
}

func (o openAI) withUsage(r result) completion {
	c := o.head()
	c.Usage = &usage{PromptTokens: r.prompt, TotalTokens: r.prompt + r.output, CompletionTokens: r.output}
	c.Usage.Details.CachedTokens, c.Usage.Output.ReasoningTokens = r.cached, r.hidden
	return c
}

func (o openAI) trailer(r result) []byte {
	if !o.StreamOptions.IncludeUsage {
		return []byte(doneEvent)
	}
	return append(event(encode(o.withUsage(r))), doneEvent...)
}

func (o openAI) failure(e *apiError) []byte { return append(event(e.body()), doneEvent...) }

func (o openAI) whole(r result) []byte {
	reply, c, text := o.withUsage(r), o.choice(r.sent, true), o.text(0, r.sent)
	if o.chat {
		c.Message, reply.PromptTokenIDs = o.say(text, true, nil), o.Prompt
		c.Message.Role = assistant
	} else {
		c.Text, c.PromptTokenIDs = text, o.Prompt
	}
	reply.Choices = []choice{c}
	return encode(reply)
}
