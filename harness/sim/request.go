package sim

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/tidwall/gjson"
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

// decode reads a body into r, and replaces the name of its model by the listed one.
func decode[T request | batchRequest](s *Server, body []byte, r *T, model *string) *apiError {
	if err := json.Unmarshal(body, r); err != nil {
		return badRequest("The request body is not valid: %v.", err)
	}
	switch {
	case slices.Contains(adapters(s.cfg), *model):
	case *model == "" || *model == s.cfg.Model || *model == s.cfg.Alias:
		*model = s.cfg.Model
	case !s.cfg.AnyModel:
		return &apiError{Code: http.StatusNotFound, Type: "NotFoundError", Message: fmt.Sprintf("The model `%.200s` does not exist.", *model)}
	}
	return nil
}

// accept checks a request and settles the length of its reply.
func (s *Server) accept(route string, body []byte) (job, *apiError) {
	if route == routeEmbeddings || route == routeRerank {
		return s.acceptBatch(route, body)
	}
	j := job{word: outputWord, finish: finishLength}
	refusal := decode(s, body, &j.request, &j.Model)
	if refusal != nil {
		return job{}, refusal
	}
	limit := j.MaxTokens
	switch route {
	case routeCompletions:
		limit = cmp.Or(limit, new(completionsLimit))
	case routeChat:
		refusal = j.readChat()
		limit = cmp.Or(j.MaxCompletionTokens, limit)
	case routeResponses:
		refusal = j.readResponses()
		limit, j.MinTokens = j.MaxOutputTokens, 0
	case routeMessages:
		refusal = j.readMessages()
		j.IgnoreEOS, j.MinTokens = false, 0
	case routeLlama:
		limit = cmp.Or(j.NPredict, limit)
		if limit != nil && *limit == -1 {
			limit = nil
		}
	}
	if refusal != nil {
		return job{}, refusal
	}
	j.Messages, j.Input, j.Instructions, j.System, j.Tools = nil, nil, nil, nil, nil
	room := s.cfg.Context - len(j.Prompt)
	j.output, j.natural, j.top = max(room, 1), cmp.Or(s.cfg.EOSAfter, unlimitedReply), j.wantedTop()
	if limit != nil {
		j.output, j.natural = *limit, cmp.Or(s.cfg.EOSAfter, *limit)
	}
	switch {
	case len(j.Prompt) == 0:
		return j, badRequest("The prompt is missing or empty.")
	case j.top > 0 && s.cfg.NoLogProbs:
		return j, badRequest("Log-probabilities are not supported.")
	case j.Choices > 1:
		return j, badRequest("n must be 1, got %d.", j.Choices)
	case j.output < 1:
		return j, badRequest("max_tokens must be at least 1, got %d.", j.output)
	case j.output > room:
		return j, badRequest("This model's maximum context length is %d tokens. However, you requested "+
			"%d output tokens and your prompt contains %d input tokens.", s.cfg.Context, j.output, len(j.Prompt))
	case j.MinTokens > j.output:
		return j, badRequest("min_tokens must be less than or equal to max_tokens=%d, got %d.", j.output, j.MinTokens)
	}
	j.limit, j.natural = j.output, max(j.natural, j.MinTokens)
	switch {
	case j.schema != nil:
		j.setReply(j.schema.example())
	case !j.IgnoreEOS:
		j.endNaturally()
	}
	return j, nil
}

// A tool is a definition in the form of any route.
type tool struct {
	Type        string          `json:"type"`
	Name        string          `json:"name"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"`
	InputSchema json.RawMessage `json:"input_schema"` // their name on /v1/messages
	Function    *tool           `json:"function"`     // the chat route has all but the type in here
}

func (t tool) function() *tool { return cmp.Or(t.Function, &t) }

func (t tool) parameters() json.RawMessage {
	if t.InputSchema != nil {
		return t.InputSchema
	}
	return t.function().Parameters
}

// A toolChoice is a word, such as "required", or an object that is laid out like a tool.
type toolChoice struct {
	word string
	tool
}

func (c *toolChoice) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		return json.Unmarshal(data, &c.word)
	}
	return json.Unmarshal(data, &c.tool)
}

// A format asks for text or for JSON.
type format struct {
	Type       string          `json:"type"`
	Schema     json.RawMessage `json:"schema"`
	JSONSchema struct {
		Schema json.RawMessage `json:"schema"`
	} `json:"json_schema"` // its place on the chat route
}

type formatted struct {
	Format format `json:"format"`
}

// settleForm decides between text, JSON and a tool call. The model calls a tool only if it must: the one named, or else the first.
func (j *job) settleForm(mustCall bool, name string, f format) *apiError {
	source := f.Schema
	switch {
	case mustCall:
		i := slices.IndexFunc(j.Tools, func(t tool) bool { return name == "" || t.function().Name == name })
		if i < 0 {
			return badRequest("tool_choice asks for a tool that is not in tools.")
		}
		j.tool, source = j.Tools[i].function().Name, j.Tools[i].parameters()
	case f.Type == "json_schema" && source == nil:
		return badRequest("The format json_schema has no schema.")
	case f.Type != "json_schema" && f.Type != "json_object":
		return nil
	}
	j.schema = &schema{gjson.ParseBytes(source)}
	return nil
}
