package workload

import "github.com/slobench/slobench/harness/internal/traffic/recorded"

// The values of SLOBENCH_API, each of which names a route.
const (
	Completions = recorded.Completions
	Chat        = "chat"
	Responses   = recorded.Responses
	Messages    = recorded.Messages
	Embeddings  = recorded.Embeddings
	Rerank      = recorded.Rerank
	LlamaCpp    = "llamacpp"
	Ollama      = "ollama"
)

var apis = []string{Completions, Chat, Responses, Messages, Embeddings, Rerank, LlamaCpp, Ollama}

// Pooled reports whether a route answers a batch of inputs with numbers, all at once, instead of generating text.
func Pooled(api string) bool { return api == Embeddings || api == Rerank }

// A Destination is the route and the model that a request goes to. What is empty is the run's own.
type Destination struct {
	API   string `json:"api,omitempty"`
	Model string `json:"model,omitempty"`
}
