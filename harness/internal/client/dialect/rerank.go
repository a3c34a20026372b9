package dialect

import "github.com/slobench/slobench/harness/internal/traffic/apis"

// rerank is the route of Cohere and Jina, which vLLM and llama.cpp copy. Its query is the
// same unless an entry brings its own, so probing counts it as a template that each document is put into.
var rerank = &route{
	path: "/rerank", alias: "/reranking", api: apis.Rerank, fixed: object{"query": encode("What is the main point of this text?")},
	optional: []string{cacheSalt}, appendPrompt: appendInputs("documents"), numbers: scoreOf,
}

func scoreOf(item pooledItem) ([]float32, error) {
	for _, score := range []*float32{item.RelevanceScore, item.Score} {
		if score != nil {
			return []float32{*score}, nil
		}
	}
	return nil, errNotFinite
}
