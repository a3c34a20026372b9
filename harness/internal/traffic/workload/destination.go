package workload

// The values of SLOBENCH_API, each of which names a route.
const (
	Completions = "completions"
	Chat        = "chat"
	Responses   = "responses"
	Messages    = "messages"
	Embeddings  = "embeddings"
	Rerank      = "rerank"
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
