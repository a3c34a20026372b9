package sim

import "slices"

// openAI encodes replies on /v1/completions and /v1/chat/completions as vLLM does.
type openAI struct {
	head         completion // the fields that every chunk repeats
	chat         bool
	replyText    replyText
	finishReason string
	includeUsage bool
	promptIDs    []uint32 // nil unless token ids were asked for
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

func newOpenAI(j job, chat bool, id string, created int64) openAI {
	o := openAI{
		head:         completion{ID: "cmpl-" + id, Object: "text_completion", Created: created, Model: j.Model, Choices: []choice{}},
		chat:         chat,
		replyText:    j.replyText,
		finishReason: j.finish,
		includeUsage: j.StreamOptions.IncludeUsage,
	}
	if chat {
		o.head.ID, o.head.Object = "chat"+o.head.ID, "chat.completion"
		if j.Stream {
			o.head.Object += ".chunk"
		}
	}
	if j.replyText.tool != "" && j.finish == finishStop {
		o.finishReason = "tool_calls"
	}
	if j.ReturnTokenIDs {
		o.promptIDs = j.Prompt
	}
	return o
}

func (o openAI) choice(tokens int, last bool) choice {
	c := choice{LogProbs: o.replyText.logProbs(tokens, o.chat)}
	if last {
		c.FinishReason = &o.finishReason
	}
	if o.promptIDs != nil {
		c.TokenIDs = slices.Repeat(tokenize(o.replyText.word), tokens)
	}
	return c
}

// say puts text into a chat message, or into its tool call, which is named only once.
func (o openAI) say(text string, first bool, index *int) *chatText {
	if o.replyText.tool == "" {
		return &chatText{Content: &text}
	}
	call := toolCall{Index: index}
	call.Function.Arguments = text
	if first {
		call.ID, call.Type, call.Function.Name = "call_"+o.head.ID, "function", o.replyText.tool
	}
	return &chatText{ToolCalls: []toolCall{call}}
}

func (openAI) opening() []byte { return nil }

func (o openAI) tokens(s span) []byte {
	var roleEvent []byte
	c, text, first := o.choice(s.n, s.last), o.replyText.text(s.from, s.n), s.from == 0
	if o.chat {
		c.Delta = o.say(text, first, new(0))
	} else {
		c.Text = text
	}
	switch {
	case first && o.chat:
		role := o.head
		role.Choices, role.PromptTokenIDs = []choice{{Delta: &chatText{Role: assistant, Content: new("")}}}, o.promptIDs
		roleEvent = event(encode(role))
	case first:
		c.PromptTokenIDs = o.promptIDs
	}
	chunk := o.head
	chunk.Choices = []choice{c}
	return append(roleEvent, event(encode(chunk))...)
}

func (o openAI) withUsage(r result) completion {
	c := o.head
	c.Usage = &usage{PromptTokens: r.prompt, TotalTokens: r.prompt + r.output, CompletionTokens: r.output}
	c.Usage.Details.CachedTokens, c.Usage.Output.ReasoningTokens = r.cached, r.hidden
	return c
}

func (o openAI) trailer(r result) []byte {
	if !o.includeUsage {
		return []byte(doneEvent)
	}
	return append(event(encode(o.withUsage(r))), doneEvent...)
}

func (o openAI) failure(e *apiError) []byte { return append(event(e.body()), doneEvent...) }

func (o openAI) whole(r result) []byte {
	reply, c, text := o.withUsage(r), o.choice(r.sent, true), o.replyText.text(0, r.sent)
	if o.chat {
		c.Message, reply.PromptTokenIDs = o.say(text, true, nil), o.promptIDs
		c.Message.Role = assistant
	} else {
		c.Text, c.PromptTokenIDs = text, o.promptIDs
	}
	reply.Choices = []choice{c}
	return encode(reply)
}
