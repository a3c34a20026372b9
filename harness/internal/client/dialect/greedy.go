package dialect

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	"github.com/tidwall/gjson"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// topTokens is how many of the likeliest tokens are asked for at each step. OpenAI's completions route allows no more.
const topTokens = 5

// flaggedLogProbs is how the chat routes, and Ollama's, are asked for log-probabilities.
var flaggedLogProbs = object{"logprobs": encode(true), "top_logprobs": encode(topTokens)}

// Chat reports whether the server puts prompts into a chat template.
func (c *Client) Chat() bool {
	return c.mode.route.takesMessages || c.traits().templates && c.mode.route == completions
}

// Asking is how [Client.Greedy] asks.
type Asking struct {
	LogProbs bool // a server may refuse that, or ignore it
	Forced   bool // the reply's length is forced if a load would force it; otherwise the reply may end by itself
	Chat     bool // on the server's chat route, which it may lack, and not on the probed one
	Whole    bool // the log-probabilities are kept far into a long reply
}

// Greedy asks for the likeliest reply to req. The record is for its status and counts, not for timing.
func (c *Client) Greedy(ctx context.Context, req workload.Request, id string, how Asking) (record.Answer, record.Request) {
	c = c.For(req.To)
	m, err := c.greedyMode(how)
	if err != nil {
		return record.Answer{Error: c.shown(err.Error())}, record.New()
	}
	scored := tokenList{whole: how.Whole}
	call := c.prepare(&m, req, id, true)
	call.natural, call.onEvent, call.contract = true, scored.add, nil
	r := call.send(ctx)

	hasSecret := c.spellsSecret(scored.tokens)
	kept := func(text string) string {
		const longest = 1 << 16
		public := c.secrets.Redact(text)
		hasSecret = hasSecret || public != text
		return plain.Clip(public, longest)
	}
	answer := record.Answer{
		Text: kept(r.answer.String()), Reasoning: kept(r.reasoning.String()), Ending: record.EndingOf(r.record.Finish),
		Input: r.record.InputTokens, Length: r.record.OutputTokens, Vectors: r.vectors, NaN: scored.nan || errors.Is(r.err, errNotFinite),
	}
	const mostCalls = 64
	for _, call := range r.calls[:min(len(r.calls), mostCalls)] {
		answer.Calls = append(answer.Calls, record.Call{Name: kept(call.name), Arguments: kept(string(call.arguments))})
	}
	if r.err != nil && r.record.Status != record.EmptyReply { // to say nothing is an answer too
		answer.Error = c.shown(r.err.Error())
		answer.Limited, answer.RetryAfter = r.record.Status == record.RateLimited, refusalIn(r.err).retryAfter
	} else if !scored.broken && !hasSecret {
		answer.Tokens = scored.tokens
	}
	return answer, r.record
}

// greedyMode returns the probed mode with sampling turned off. The chat route takes the fields that probing found for another.
func (c *Client) greedyMode(how Asking) (m requestMode, err error) {
	m = c.mode
	if how.Chat {
		m.route = lo.Ternary(m.route == ollamaGenerate, ollamaChat, chat)
		m.limit, m.useIDs = m.route.limits[0], false
		m.target, err = c.wire.Target(c.address.routeURL(m.route))
	}
	if m.spareMinTokens { // what follows an EOS is noise, and another version of the server may not spare it
		m.fields = append(slices.Clip(m.fields), minTokens)
	}
	m.exactOutput = false
	m.revise = func(fields object) {
		if !how.Forced {
			delete(fields, ignoreEOS)
			delete(fields, minTokens)
		}
		if nest := m.route.nest; nest != "" {
			fields.set(nest+"."+temperature, encode(0))
		} else if fields[temperature] != nil {
			fields[temperature] = encode(0)
		}
		if how.LogProbs {
			maps.Copy(fields, m.route.logProbs)
		}
	}
	return m, err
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
	whole  bool // see [Asking]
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
		l.keep(text.Str, values[i], tops[i])
	}
	for _, list := range []gjson.Result{e.Get("logprobs"), e.Get("completion_probabilities"), lists.Get("content")} {
		if !list.IsArray() {
			continue
		}
		for token := range list.Values() {
			l.keep(token.Get("token").Str, token.Get("logprob"), token.Get("top_logprobs"))
		}
	}
}

// alternatives returns log-probabilities by their tokens. Dynamo writes them as the chat route's list on the completions route too.
func alternatives(top gjson.Result) map[string]gjson.Result {
	if !top.IsArray() {
		return top.Map()
	}
	byToken := map[string]gjson.Result{}
	for _, other := range slices.Backward(top.Array()) {
		byToken[other.Get("token").Str] = other.Get("logprob") // parts of a character may share a text, and the likeliest comes first
	}
	return byToken
}

func (l *tokenList) keep(text string, logProb, others gjson.Result) {
	mostTokens := lo.Ternary(l.whole, 16384, 1024) // each takes some 150 bytes
	top := alternatives(others)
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
