package dialect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// topTokens is how many of the likeliest tokens are asked for at each step. OpenAI's completions route allows no more.
const topTokens = 5

// The fields by which routes are asked for log-probabilities.
var (
	countedLogProbs = object{"logprobs": encode(topTokens)}
	flaggedLogProbs = object{"logprobs": encode(true), "top_logprobs": encode(topTokens)}
	llamaLogProbs   = object{"n_probs": encode(topTokens)}
)

// Chat reports whether the server puts prompts into a chat template.
func (c *Client) Chat() bool {
	return c.manner.route.takesMessages || c.server.Kind == KindOllama && c.manner.route == completions
}

// Greedy asks for the likeliest reply to req, which may end by itself. The record is for its status and counts, not for timing.
// A server may refuse a request for log-probabilities, or ignore it.
func (c *Client) Greedy(ctx context.Context, req workload.Request, id string, logProbs bool) (record.Answer, record.Request) {
	c = c.Lane(req.To)
	m := c.manner
	m.exactOutput = false
	m.revise = func(fields object) {
		delete(fields, ignoreEOS)
		delete(fields, minTokens)
		if nest := m.route.nest; nest != "" {
			fields[nest] = merged(fields[nest], object{temperature: encode(0)}.encode())
		} else if fields[temperature] != nil {
			fields[temperature] = encode(0)
		}
		if logProbs {
			maps.Copy(fields, m.route.logProbs)
		}
	}
	var heard tokenList
	call := c.prepare(&m, req, id, true)
	call.natural, call.overhear, call.contract = true, heard.add, nil
	r := call.send(ctx)

	text := r.reasoning.String() + r.answer.String()
	answer := record.Answer{Text: c.secrets.Redact(text), Length: r.record.OutputTokens, NaN: heard.nan || errors.Is(r.err, errNotFinite), Vectors: r.vectors}
	if r.err != nil && r.record.Status != record.EmptyReply { // to say nothing is an answer too
		answer.Error = c.shown(r.err.Error())
	} else if !heard.broken && answer.Text == text && !c.spellsSecret(heard.tokens) {
		answer.Tokens = heard.tokens
	}
	return answer, r.record
}

// spellsSecret reports whether tokens hold a secret, which could not be redacted piece by piece.
func (c *Client) spellsSecret(tokens []record.Token) bool {
	var chosen, others strings.Builder
	for _, t := range tokens {
		chosen.WriteString(t.Text)
		others.WriteString("\n" + strings.Join(slices.Collect(maps.Keys(t.Top)), "\n"))
	}
	all := chosen.String() + others.String()
	return c.secrets.Redact(all) != all
}

// scoredToken is a token as the chat route, llama.cpp and Ollama give it.
type scoredToken struct {
	Token   string        `json:"token"`
	LogProb *float64      `json:"logprob"` // NaN comes as null
	Top     []scoredToken `json:"top_logprobs"`
}

// scoredEvent is the union of the places in which an event has log-probabilities.
type scoredEvent struct {
	Type     string        `json:"type"`
	Ollama   []scoredToken `json:"logprobs"` // and the Responses route
	LlamaCpp []scoredToken `json:"completion_probabilities"`
	Choices  []struct {
		LogProbs struct {
			Content []scoredToken `json:"content"`
			// The completions route has parallel lists instead, except on llama.cpp.
			Tokens []string              `json:"tokens"`
			Values []*float64            `json:"token_logprobs"`
			Top    []map[string]*float64 `json:"top_logprobs"`
		} `json:"logprobs"`
	} `json:"choices"`
}

// A tokenList gathers the log-probabilities of a reply.
type tokenList struct {
	tokens []record.Token
	broken bool // some token lacks its own, or its alternatives
	nan    bool // some token has alternatives, and null as its own
}

func (l *tokenList) add(event []byte) {
	var e scoredEvent
	_ = json.Unmarshal(event, &e)              // what has another shape holds none
	if e.Type == "response.output_text.done" { // it repeats those of the deltas
		return
	}
	scored := slices.Concat(e.Ollama, e.LlamaCpp)
	for _, choice := range e.Choices {
		p := choice.LogProbs
		scored = append(scored, p.Content...)
		if len(p.Values) != len(p.Tokens) || len(p.Top) != len(p.Tokens) {
			l.broken = true
			continue
		}
		for i, text := range p.Tokens {
			l.keep(text, p.Values[i], p.Top[i])
		}
	}
	for _, t := range scored {
		top := map[string]*float64{}
		for _, other := range t.Top { // parts of a character may share a text, and the likeliest comes first
			top[other.Token] = cmp.Or(top[other.Token], other.LogProb)
		}
		l.keep(t.Token, t.LogProb, top)
	}
}

func (l *tokenList) keep(text string, logProb *float64, top map[string]*float64) {
	const mostTokens = 4096 // of a server that ignores the limit
	l.nan = l.nan || logProb == nil && len(top) > 0
	maps.DeleteFunc(top, func(_ string, p *float64) bool { return p == nil })
	l.broken = l.broken || logProb == nil || len(top) == 0
	if l.broken || len(l.tokens) == mostTokens {
		return
	}
	t := record.Token{Text: text, LogProb: tidy(*logProb), Top: map[string]float64{}}
	for other, p := range top {
		t.Top[other] = tidy(*p)
	}
	l.tokens = append(l.tokens, t)
}

// tidy keeps five decimals, and one value for the many ways in which servers write "impossible".
func tidy(logProb float64) float64 { return math.Round(min(max(logProb, -100), 0)*1e5) / 1e5 }
