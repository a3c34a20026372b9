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
	routeResponses   = "/v1/responses"
	routeMessages    = "/v1/messages"
	routeEmbeddings  = "/v1/embeddings"
	routeRerank      = "/v1/rerank"
	routeLlama       = "/completion"
)

const (
	completionsLimit = 16  // max_tokens on /v1/completions unless given
	unlimitedReply   = 256 // tokens in a reply that nothing else ends
)

// A request is the body of /tokenize, or of any route that generates. Unknown fields are ignored.
type request struct {
	Model    string    `json:"model"`
	Prompt   prompt    `json:"prompt"`
	Messages []message `json:"messages"`
	Content  prompt    `json:"content"` // llama.cpp's name on /tokenize

	Input        items   `json:"input"` // the messages, on /v1/responses
	Instructions content `json:"instructions"`
	System       content `json:"system"`

	Tools          []tool     `json:"tools"`
	ToolChoice     toolChoice `json:"tool_choice"`
	ResponseFormat format     `json:"response_format"`
	Text           formatted  `json:"text"`          // its place on /v1/responses
	OutputConfig   formatted  `json:"output_config"` // and on /v1/messages

	MaxTokens           *int `json:"max_tokens"`
	MaxCompletionTokens *int `json:"max_completion_tokens"`
	MaxOutputTokens     *int `json:"max_output_tokens"`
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

// A job is an accepted request.
type job struct {
	request
	output    int    // tokens to generate
	natural   int    // those after which the model would stop
	finish    string // the reason, in OpenAI's words
	replyText replyText
	limit     int       // the most tokens that the reply may have
	schema    *schema   // which the reply follows; nil for plain text
	batch     *batchJob // nil on a route that generates

	// What a fault makes of it.
	hidden    int           // the first tokens, which are not sent
	unsent    int           // counted, and never generated
	delay     time.Duration // by which tokens are held back
	delayFrom int           // the first of those
}

const (
	finishLength = "length"
	finishStop   = "stop"
	finishFilter = "content_filter"
)

func (j *job) endNaturally() {
	if j.natural < j.output {
		j.output, j.finish = j.natural, finishStop
	}
}

// setReply makes text the whole reply, as far as the limit allows.
func (j *job) setReply(text string) {
	runes := []rune(text)
	pieceLength := min(4, (len(runes)+1)/2) // even {} has a second token, so that TPOT can be measured
	j.replyText.pieces = nil
	for piece := range slices.Chunk(runes, pieceLength) {
		j.replyText.pieces = append(j.replyText.pieces, string(piece))
	}
	j.natural = len(j.replyText.pieces)
	j.output, j.finish = j.natural, finishStop
	if j.limit < j.natural {
		j.output, j.finish = j.limit, finishLength
	}
}

func (s *Server) decode(body []byte) (request, *apiError) {
	var r request
	if err := json.Unmarshal(body, &r); err != nil {
		return r, badRequest("The request body is not valid: %v.", err)
	}
	var refusal *apiError
	r.Model, refusal = s.served(r.Model)
	return r, refusal
}

// served returns the listed name of the model or the adapter that a request names.
func (s *Server) served(name string) (string, *apiError) {
	switch {
	case slices.Contains(adapters(s.cfg), name):
		return name, nil
	case name == "" || name == s.cfg.Model || name == s.cfg.Alias:
		return s.cfg.Model, nil
	case s.cfg.AnyModel:
		return name, nil
	}
	return "", &apiError{Code: http.StatusNotFound, Type: "NotFoundError", Message: fmt.Sprintf("The model `%.200s` does not exist.", name)}
}

// accept checks a request and settles the length of its reply.
func (s *Server) accept(route string, body []byte) (job, *apiError) {
	if route == routeEmbeddings || route == routeRerank {
		return s.acceptBatch(route, body)
	}
	r, refusal := s.decode(body)
	if refusal != nil {
		return job{}, refusal
	}
	limit := r.MaxTokens
	var form replyForm
	switch route {
	case routeCompletions:
		limit = cmp.Or(limit, new(completionsLimit))
	case routeChat:
		form, refusal = r.readChat()
		limit = cmp.Or(r.MaxCompletionTokens, limit)
	case routeResponses:
		form, refusal = r.readResponses()
		limit, r.MinTokens = r.MaxOutputTokens, 0
	case routeMessages:
		form, refusal = r.readMessages()
		r.IgnoreEOS, r.MinTokens = false, 0
	case routeLlama:
		limit = cmp.Or(r.NPredict, limit)
		if limit != nil && *limit == -1 {
			limit = nil
		}
	}
	if refusal != nil {
		return job{}, refusal
	}
	r.Messages, r.Input, r.Instructions, r.System, r.Tools = nil, nil, nil, nil, nil
	room := s.cfg.Context - len(r.Prompt)
	j, natural := job{request: r, output: max(room, 1), finish: finishLength}, cmp.Or(s.cfg.EOSAfter, unlimitedReply)
	j.replyText = replyText{word: outputWord, tool: form.tool, top: r.wantedTop()}
	if limit != nil {
		j.output, natural = *limit, cmp.Or(s.cfg.EOSAfter, *limit)
	}
	switch {
	case len(r.Prompt) == 0:
		return j, badRequest("The prompt is missing or empty.")
	case j.replyText.top > 0 && s.cfg.NoLogProbs:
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
	j.limit, j.natural, j.schema = j.output, max(natural, r.MinTokens), form.schema
	switch {
	case j.schema != nil:
		j.setReply(j.schema.example())
	case !r.IgnoreEOS:
		j.endNaturally()
	}
	return j, nil
}
