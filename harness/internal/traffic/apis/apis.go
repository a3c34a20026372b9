// Package apis names the routes, as SLOBENCH_API does.
package apis

// The name of each route.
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

// All returns every name.
func All() []string {
	return []string{Completions, Chat, Responses, Messages, Embeddings, Rerank, LlamaCpp, Ollama}
}

// Generates reports whether a route generates text. The others answer a batch of inputs with numbers, all at once.
func Generates(api string) bool { return api != Embeddings && api != Rerank }
