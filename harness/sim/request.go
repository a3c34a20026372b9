package sim

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"
)

const (
	routeCompletions = "/v1/completions"
	routeChat        = "/v1/chat/completions"
	routeLlama       = "/completion"
)

const (
	completionsLimit = 16  // max_tokens on /v1/completions unless given
	unlimitedReply   = 256 // tokens in a reply that nothing else ends
)

// A request is the body of any POST route. Unknown fields are ignored.
type request struct {
	Model    string    `json:"model"`
	Prompt   prompt    `json:"prompt"`
	Messages []message `json:"messages"`
	Content  prompt    `json:"content"` // llama.cpp's name on /tokenize

	MaxTokens           *int `json:"max_tokens"`
	MaxCompletionTokens *int `json:"max_completion_tokens"`
	NPredict            *int `json:"n_predict"`
	MinTokens           int  `json:"min_tokens"`
	IgnoreEOS           bool `json:"ignore_eos"`
	Choices             int  `json:"n"`

	Stream        bool `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
	ReturnTokenIDs bool `json:"return_token_ids"`

	LogProbs    json.RawMessage `json:"logprobs"` // a count, or on the chat route a flag
	TopLogProbs int             `json:"top_logprobs"`
	NProbs      int             `json:"n_probs"`

	CacheSalt   string `json:"cache_salt"`
	CachePrompt *bool  `json:"cache_prompt"`
}

// A job is an accepted generation request.
type job struct {
	request
	output  int    // tokens to generate
	natural int    // those after which the model would stop
	finish  string // the reason, in OpenAI's words
	voice   voice

	// What a fault makes of it.
	hidden    int           // the first tokens, which are not sent
	unsent    int           // counted, and never generated
	delay     time.Duration // by which tokens are held back
	delayFrom int           // the first of those
}

const (
	finishLength = "length"
	finishStop   = "stop"
)

func (j *job) endNaturally() {
	if j.natural < j.output {
		j.output, j.finish = j.natural, finishStop
	}
}

func (s *Server) decode(body []byte) (request, *apiError) {
	var r request
	if err := json.Unmarshal(body, &r); err != nil {
		return r, badRequest("The request body is not valid: %v.", err)
	}
	if !slices.Contains([]string{"", s.cfg.Model, s.cfg.Adapter, s.cfg.Alias}, r.Model) {
		return r, &apiError{Code: http.StatusNotFound, Type: "NotFoundError",
			Message: fmt.Sprintf("The model `%.200s` does not exist.", r.Model)}
	}
	return r, nil
}

// accept checks a generation request and settles the length of its reply.
func (s *Server) accept(route string, body []byte) (job, *apiError) {
	r, refusal := s.decode(body)
	if refusal != nil {
		return job{}, refusal
	}
	limit := r.MaxTokens
	switch route {
	case routeCompletions:
		limit = cmp.Or(limit, new(completionsLimit))
	case routeChat:
		r.Prompt, r.Messages = applyTemplate(r.Messages), nil
		limit = cmp.Or(r.MaxCompletionTokens, limit)
	case routeLlama:
		if limit = cmp.Or(r.NPredict, limit); limit != nil && *limit == -1 {
			limit = nil
		}
	}
	room := s.cfg.Context - len(r.Prompt)
	j, natural := job{request: r, output: max(room, 1), finish: finishLength}, cmp.Or(s.cfg.EOSAfter, unlimitedReply)
	j.voice = voice{word: outputWord, top: r.wantedTop()}
	if limit != nil {
		j.output, natural = *limit, cmp.Or(s.cfg.EOSAfter, *limit)
	}
	switch {
	case len(r.Prompt) == 0:
		return j, badRequest("The prompt is missing or empty.")
	case j.voice.top > 0 && s.cfg.NoLogProbs:
		return j, badRequest("Log-probabilities are not supported.")
	case r.Choices > 1:
		return j, badRequest("n must be 1, got %d.", r.Choices)
	case j.output < 1:
		return j, badRequest("max_tokens must be at least 1, got %d.", j.output)
	case j.output > room:
		return j, badRequest("This model's maximum context length is %d tokens. However, you requested "+
			"%d output tokens and your prompt contains %d input tokens.", s.cfg.Context, j.output, len(r.Prompt))
	case r.MinTokens > j.output:
		return j, badRequest("min_tokens must be less than or equal to max_tokens=%d, got %d.", j.output, r.MinTokens)
	}
	if j.natural = max(natural, r.MinTokens); !r.IgnoreEOS {
		j.endNaturally()
	}
	return j, nil
}
