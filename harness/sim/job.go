package sim

import (
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Every token of a reply in plain text is this word.
const outputWord = " word"

// A job is an accepted request, and what its reply is to say.
type job struct {
	request
	id      string // of the reply
	created int64  // in Unix seconds
	output  int    // tokens to generate
	natural int    // those after which the model would stop
	limit   int    // the most that the reply may have
	finish  string // the reason, in OpenAI's words

	word   string
	pieces []string      // of a reply in JSON, one for each token, in place of word
	tool   string        // the tool whose arguments the reply is; empty for text
	schema *schema       // which the reply follows; nil for plain text
	top    int           // how many of the likeliest are listed with each token; 0 for no log-probabilities
	batch  *batchRequest // nil on a route that generates

	// What a fault makes of it.
	hidden    int           // the first tokens, which are not sent
	unsent    int           // counted, and never generated
	delay     time.Duration // by which tokens are held back
	delayFrom int           // the first of those
}

const (
	finishLength = "length"
	finishStop   = "stop"
	finishFilter = "content_filter"
)

func (j *job) endNaturally() {
	if j.natural < j.output {
		j.output, j.finish = j.natural, finishStop
	}
}

// setReply makes text the whole reply, as far as the limit allows.
func (j *job) setReply(text string) {
	runes := []rune(text)
	pieceLength := min(4, (len(runes)+1)/2) // even {} has a second token, so that TPOT can be measured
	j.pieces = nil
	for piece := range slices.Chunk(runes, pieceLength) {
		j.pieces = append(j.pieces, string(piece))
	}
	j.natural = len(j.pieces)
	j.output, j.finish = j.natural, finishStop
	if j.limit < j.natural {
		j.output, j.finish = j.limit, finishLength
	}
}

// text returns n tokens of the reply, after its first from.
func (j *job) text(from, n int) string {
	if j.pieces == nil {
		return strings.Repeat(j.word, n)
	}
	return strings.Join(j.pieces[min(from, len(j.pieces)):min(from+n, len(j.pieces))], "")
}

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

func (j *job) scored(n int) []scoredToken {
	if j.top == 0 {
		return nil
	}
	const best = -0.5
	t := scoredToken{Token: j.word, LogProb: best}
	for i, word := range slices.Concat([]string{j.word}, runnersUp)[:j.top] {
		t.Top = append(t.Top, scoredToken{Token: word, LogProb: best - float64(i)})
	}
	return slices.Repeat([]scoredToken{t}, n)
}

func (j *job) logProbs(n int, chat bool) *logProbs {
	if j.top == 0 {
		return nil
	}
	if chat {
		return &logProbs{Content: j.scored(n)}
	}
	var p logProbs
	for _, t := range j.scored(n) {
		top := map[string]float64{}
		for _, other := range t.Top {
			top[other.Token] = other.LogProb
		}
		p.Tokens, p.Values, p.Top = append(p.Tokens, t.Token), append(p.Values, t.LogProb), append(p.Top, top)
	}
	return &p
}
