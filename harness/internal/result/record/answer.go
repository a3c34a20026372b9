package record

// An Answer is a greedy reply, as the output check keeps it. It holds no secret.
type Answer struct {
	Text   string  `json:"text"`
	Length int     `json:"length"`           // in tokens, by the server's count
	Tokens []Token `json:"tokens,omitempty"` // nil unless the server gave log-probabilities for all that it listed
	NaN    bool    `json:"nan,omitempty"`    // a token's log-probability was no number
	Error  string  `json:"error,omitempty"`  // why the request failed; Text is then what came before that

	// Vectors holds what an embeddings or a rerank route answered: for each input in order, its vector or its one score.
	Vectors [][]float32 `json:"vectors,omitempty"`
}

// A Token is one step of a reply. Tokens are named by their text, and log-probabilities are in nats.
type Token struct {
	Text    string             `json:"text"`
	LogProb float64            `json:"logprob"`
	Top     map[string]float64 `json:"top"` // the likeliest tokens at this step
}
