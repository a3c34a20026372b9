package record

import "time"

// An Answer is a greedy reply, as the output check keeps it. It holds no secret.
type Answer struct {
	Text      string `json:"text"`
	Reasoning string `json:"reasoning,omitempty"`
	Calls     []Call `json:"tool_calls,omitempty"`
	Ending    Ending `json:"ending,omitempty"`

	Input  int     `json:"prompt_length,omitempty"` // in tokens, by the server's count
	Length int     `json:"length"`                  // likewise
	Tokens []Token `json:"tokens,omitempty"`        // nil unless the server gave log-probabilities for all that it listed
	NaN    bool    `json:"nan,omitempty"`           // a token's log-probability was no number
	Error  string  `json:"error,omitempty"`         // why the request failed; Text is then what came before that

	Limited    bool          `json:"rate_limited,omitempty"` // the error is a rate limit, which says nothing of the model
	RetryAfter time.Duration `json:"-"`                      // how long a refusal asked to wait

	// Vectors holds what an embeddings or a rerank route answered: for each input in order, its vector or its one score.
	// Of a large batch only some vectors are kept, and the others are nil.
	Vectors [][]float32 `json:"vectors,omitempty"`
}

// A Call is a tool call without its id, which is random.
type Call struct {
	Name      string `json:"name"`
	Arguments string `json:"arguments"`
}

// A Token is one step of a reply. Tokens are named by their text, and log-probabilities are in nats.
type Token struct {
	Text    string             `json:"text"`
	LogProb float64            `json:"logprob"`
	Top     map[string]float64 `json:"top"` // the likeliest tokens at this step
}
