package sim

import (
	"encoding/json"
	"slices"
)

// A scoredToken is a token with its log-probability, as the chat route and llama.cpp give it.
type scoredToken struct {
	Token   string        `json:"token"`
	LogProb float64       `json:"logprob"`
	Top     []scoredToken `json:"top_logprobs,omitempty"`
}

// logProbs has the chat route's list, or the parallel lists of the completions route.
type logProbs struct {
	Content []scoredToken        `json:"content,omitempty"`
	Tokens  []string             `json:"tokens,omitempty"`
	Values  []float64            `json:"token_logprobs,omitempty"`
	Top     []map[string]float64 `json:"top_logprobs,omitempty"`
}

// runnersUp follow the chosen word at every step, each one nat less likely than the last.
var runnersUp = []string{" term", " name", " sign", " note"}

// wantedTop returns how many alternatives r asks for, under the name that any route has for that.
func (r request) wantedTop() int {
	var count int
	if string(r.LogProbs) == "true" {
		count = max(1, r.TopLogProbs)
	} else {
		_ = json.Unmarshal(r.LogProbs, &count) // anything else asks for none
	}
	return min(max(count, r.NProbs, 0), 1+len(runnersUp))
}

func (v replyText) scored(n int) []scoredToken {
	if v.top == 0 {
		return nil
	}
	const best = -0.5
	t := scoredToken{Token: v.word, LogProb: best}
	for i, word := range slices.Concat([]string{v.word}, runnersUp)[:v.top] {
		t.Top = append(t.Top, scoredToken{Token: word, LogProb: best - float64(i)})
	}
	return slices.Repeat([]scoredToken{t}, n)
}

func (v replyText) logProbs(n int, chat bool) *logProbs {
	if v.top == 0 {
		return nil
	}
	if chat {
		return &logProbs{Content: v.scored(n)}
	}
	var p logProbs
	for _, t := range v.scored(n) {
		top := map[string]float64{}
		for _, other := range t.Top {
			top[other.Token] = other.LogProb
		}
		p.Tokens, p.Values, p.Top = append(p.Tokens, t.Token), append(p.Values, t.LogProb), append(p.Top, top)
	}
	return &p
}
