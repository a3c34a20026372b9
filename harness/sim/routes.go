package sim

import (
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

const (
	maxBodyBytes = 32 << 20
	serverName   = "slobench-sim"
	version      = "sim-1"
)

// An apiError is a refusal or a failure, in OpenAI's format.
type apiError struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    int     `json:"code"`
}

func badRequest(format string, args ...any) *apiError {
	return &apiError{Code: http.StatusBadRequest, Type: "BadRequestError", Message: fmt.Sprintf(format, args...)}
}

func (e *apiError) body() []byte { return fmt.Appendf(nil, `{"error":%s}`, encode(e)) }

// bodyOn returns e in the format of a route.
func (e *apiError) bodyOn(route string) []byte {
	if route == routeMessages {
		return anthropicError(e)
	}
	return e.body()
}

// encode returns the JSON of one of this package's replies, all of which have one.
func encode[T any](reply T) []byte {
	data, err := json.Marshal(reply)
	if err != nil {
		panic(err)
	}
	return data
}

// An exchange is a request that has been read, and the means to answer it.
type exchange struct {
	w              http.ResponseWriter
	r              *http.Request
	body           []byte
	arrived, ready time.Time // of its first and its last bytes
	refusal        *apiError // set if the key or the body is unusable
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	handle := func(pattern string, needsKey bool, handler func(*exchange)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { handler(s.read(w, r, needsKey)) })
	}
	for _, route := range []string{routeCompletions, routeChat, routeResponses, routeMessages, routeEmbeddings, routeRerank, routeLlama} {
		handle("POST "+route, true, s.generate)
	}
	handle("POST /tokenize", true, s.tokenize)
	handle("GET /v1/models", true, s.models)
	handle("GET /metrics", false, s.metrics)
	handle("GET /health", false, func(x *exchange) {
		if s.engineLife.Err() != nil {
			x.w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	handle("GET /version", false, func(x *exchange) { x.replyf(http.StatusOK, `{"version":%q}`, version) })
	handle("/", false, func(x *exchange) { x.replyf(http.StatusNotFound, `{"detail":"Not Found"}`) })
	return mux
}

// read takes in the whole request, on every route, so that the connection
// knows where the next one starts.
func (s *Server) read(w http.ResponseWriter, r *http.Request, needsKey bool) *exchange {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxBodyBytes))
	x := &exchange{w: w, r: r, body: body}
	x.arrived, x.ready = connOf(r).endRequest()
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case !needsKey: // such a route has no use for a body either
	case !s.authorized(r):
		x.refusal = &apiError{Code: http.StatusUnauthorized, Type: "AuthenticationError", Message: "The API key is missing or wrong."}
	case tooLarge:
		x.refusal = badRequest("The request body is larger than %d MiB.", maxBodyBytes>>20)
		x.refusal.Code = http.StatusRequestEntityTooLarge
	case err != nil:
		x.refusal = badRequest("The request body cannot be read: %v.", err)
	}
	return x
}

func (s *Server) authorized(r *http.Request) bool {
	has := func(header, want string) bool {
		return subtle.ConstantTimeCompare([]byte(r.Header.Get(header)), []byte(want)) == 1
	}
	return s.cfg.APIKey == "" || has("Authorization", "Bearer "+s.cfg.APIKey) || has("X-Api-Key", s.cfg.APIKey)
}

// replyf answers with some JSON, or else with x's refusal if it has one.
func (x *exchange) replyf(status int, format string, args ...any) {
	body := fmt.Appendf(nil, format, args...)
	if x.refusal != nil {
		status, body = x.refusal.Code, x.refusal.body()
	}
	x.w.Header().Set("Content-Type", "application/json")
	x.w.WriteHeader(status)
	_, _ = x.w.Write(body) // a client that has left needs no answer
}

func (s *Server) models(x *exchange) {
	type model struct {
		ID          string `json:"id"`
		Object      string `json:"object"`
		Created     int64  `json:"created"`
		OwnedBy     string `json:"owned_by"`
		MaxModelLen int    `json:"max_model_len,omitempty"`
		Parent      string `json:"parent,omitempty"`
	}
	models := []model{{s.cfg.Model, "model", x.arrived.Unix(), serverName, s.cfg.Context, ""}}
	for _, adapter := range adapters(s.cfg) {
		models = append(models, model{adapter, "model", x.arrived.Unix(), serverName, 0, s.cfg.Model})
	}
	x.replyf(http.StatusOK, `{"object":"list","data":%s}`, encode(models))
}

func (s *Server) tokenize(x *exchange) {
	var r request
	if x.refusal == nil {
		x.refusal = decode(s, x.body, &r, &r.Model)
	}
	tokens := prompt{}
	for _, given := range []prompt{r.Content, applyTemplate(r.Tools, r.Messages), r.Prompt} {
		if given != nil {
			tokens = given
		}
	}
	x.replyf(http.StatusOK, `{"count":%d,"max_model_len":%d,"tokens":%s}`, len(tokens), s.cfg.Context, encode(tokens))
}
