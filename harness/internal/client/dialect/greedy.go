package dialect

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// topTokens is how many of the likeliest tokens are asked for at each step. OpenAI's completions route allows no more.
const topTokens = 5

// flaggedLogProbs is how the chat routes, and Ollama's, are asked for log-probabilities.
var flaggedLogProbs = object{"logprobs": encode(true), "top_logprobs": encode(topTokens)}

// Chat reports whether the server puts prompts into a chat template.
func (c *Client) Chat() bool {
	return c.mode.route.takesMessages || c.server.Kind == KindOllama && c.mode.route == completions
}

// Greedy asks for the likeliest reply to req, which may end by itself. The record is for its status and counts, not for timing.
// A server may refuse a request for log-probabilities, or ignore it.
func (c *Client) Greedy(ctx context.Context, req workload.Request, id string, logProbs bool) (record.Answer, record.Request) {
	c = c.For(req.To)
	m := c.mode
	m.exactOutput = false
	m.revise = func(fields object) {
		delete(fields, ignoreEOS)
		delete(fields, minTokens)
		if nest := m.route.nest; nest != "" {
			fields.set(nest+"."+temperature, encode(0))
		} else if fields[temperature] != nil {
			fields[temperature] = encode(0)
		}
		if logProbs {
			maps.Copy(fields, m.route.logProbs)
		}
	}
	var scored tokenList
	call := c.prepare(&m, req, id, true)
	call.natural, call.onEvent, call.contract = true, scored.add, nil
	r := call.send(ctx)

	text := r.reasoning.String() + r.answer.String()
	answer := record.Answer{Text: c.secrets.Redact(text), Length: r.record.OutputTokens, Vectors: r.vectors}
	answer.NaN = scored.nan || errors.Is(r.err, errNotFinite)
	if r.err != nil && r.record.Status != record.EmptyReply { // to say nothing is an answer too
		answer.Error = c.shown(r.err.Error())
	} else if !scored.broken && answer.Text == text && !c.spellsSecret(scored.tokens) {
		answer.Tokens = scored.tokens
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

// A tokenList gathers the log-probabilities of a reply.
type tokenList struct {
	tokens []record.Token
	broken bool // some token lacks its own, or its alternatives
	nan    bool // some token has alternatives, and null as its own
}

// add takes the log-probabilities of an event, wherever its route has them. NaN comes as null.
func (l *tokenList) add(event []byte) {
	e := gjson.ParseBytes(event)
	if e.Get("type").Str == "response.output_text.done" { // it repeats those of the deltas
		return
	}
	// The completions route has parallel lists, except on llama.cpp.
	lists := e.Get("choices.0.logprobs")
	texts, values, tops := lists.Get("tokens").Array(), lists.Get("token_logprobs").Array(), lists.Get("top_logprobs").Array()
	if len(values) != len(texts) || len(tops) != len(texts) {
		l.broken, texts = true, nil
	}
	for i, text := range texts {
		l.keep(text.Str, values[i], tops[i].Map())
	}
	for _, list := range []gjson.Result{e.Get("logprobs"), e.Get("completion_probabilities"), lists.Get("content")} {
		if !list.IsArray() {
			continue
		}
		for token := range list.Values() {
			top := map[string]gjson.Result{}
			for _, other := range slices.Backward(token.Get("top_logprobs").Array()) {
				top[other.Get("token").Str] = other.Get("logprob") // parts of a character may share a text, and the likeliest comes first
			}
			l.keep(token.Get("token").Str, token.Get("logprob"), top)
		}
	}
}

func (l *tokenList) keep(text string, logProb gjson.Result, top map[string]gjson.Result) {
	const mostTokens = 4096 // of a server that ignores the limit
	t := record.Token{Text: validText(text), LogProb: tidy(logProb.Num), Top: map[string]float64{}}
	for other, p := range top {
		if p.Type == gjson.Number {
			t.Top[validText(other)] = tidy(p.Num)
		}
	}
	l.nan = l.nan || logProb.Type == gjson.Null && len(top) > 0
	l.broken = l.broken || logProb.Type != gjson.Number || len(t.Top) == 0
	if !l.broken && len(l.tokens) < mostTokens {
		l.tokens = append(l.tokens, t)
	}
}

// tidy keeps five decimals, and one value for the many ways in which servers write "impossible".
func tidy(logProb float64) float64 { return math.Round(min(max(logProb, -100), 0)*1e5) / 1e5 }

// validText copies a token's text out of its event. Each byte of a split character becomes U+FFFD, as it does in a stored run.
func validText(text string) string { return string([]rune(text)) }
