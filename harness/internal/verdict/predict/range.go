package predict

import (
	"cmp"
	"fmt"
)

// Range is the extent of some traffic. Prompts count without their cached part, and contexts with their reply.
type Range struct {
	ShortestPrompt  int `json:"shortest_prompt"`
	LongestPrompt   int `json:"longest_prompt"`
	ShortestContext int `json:"shortest_context"`
	LongestContext  int `json:"longest_context"`
	Batch           int `json:"largest_batch"` // of decoding sequences
	// StepTokens and KVTokens are the limits that it was served under.
	StepTokens int `json:"max_batched_tokens"`
	KVTokens   int `json:"kv_tokens"`
}

// extend widens r to cover the calls of one load, which have been served.
func (r *Range) extend(calls []call) {
	decoding := make([]span, len(calls))
	for i, c := range calls {
		prompt, context := c.Prompt-c.Cached, c.Prompt+c.Output
		r.ShortestPrompt, r.LongestPrompt = min(cmp.Or(r.ShortestPrompt, prompt), prompt), max(r.LongestPrompt, prompt)
		r.ShortestContext, r.LongestContext = min(cmp.Or(r.ShortestContext, context), context), max(r.LongestContext, context)
		decoding[i] = span{c.First, c.Last}
	}
	r.Batch = max(r.Batch, peak(decoding))
}

// beyond says in what ways other lies well outside r.
func (r Range) beyond(other Range) (ways []string) {
	const margin = 1.25
	check := func(what string, low, high, seenLow, seenHigh int) {
		if float64(high) > margin*float64(seenHigh) {
			ways = append(ways, fmt.Sprintf("%s above the %d measured", what, seenHigh))
		}
		if margin*float64(low) < float64(seenLow) {
			ways = append(ways, fmt.Sprintf("%s below the %d measured", what, seenLow))
		}
	}
	check("prompt tokens", other.ShortestPrompt, other.LongestPrompt, r.ShortestPrompt, r.LongestPrompt)
	if ways == nil { // another prompt brings another context
		check("context tokens", other.ShortestContext, other.LongestContext, r.ShortestContext, r.LongestContext)
	}
	check("batches", 0, other.Batch, 0, r.Batch)
	if min(other.StepTokens, r.StepTokens) < 2*other.LongestPrompt { // a larger budget is seldom reached
		check("a step's tokens", other.StepTokens, other.StepTokens, r.StepTokens, r.StepTokens)
	}
	if other.KVTokens != r.KVTokens && other.KVTokens < (other.Batch+1)*other.LongestContext {
		ways = append(ways, "a KV pool that fills, at a size that was not measured")
	}
	return ways
}
