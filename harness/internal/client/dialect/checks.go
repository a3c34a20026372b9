package dialect

import (
	"cmp"
	"strings"

	"github.com/slobench/slobench/harness/internal/client/dialect/prompt"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// checkInput fails a reply to another prompt than the one that was meant: a shorter one is cheaper to serve.
func (r *reply) checkInput() error {
	m, c, server := r.call.mode, r.call.client, &r.call.client.server
	got, want := r.record.InputTokens, r.call.input
	filled := got >= (server.Context-c.traits().cutsBy)*max(1, r.record.Inputs)
	slack := 0
	if !m.useIDs {
		slack = max(2*max(1, r.record.Inputs), want/100)
	}
	switch {
	case r.truncated && (r.record.OutputTokens < r.record.AskedOutput || got+r.record.OutputTokens != server.Context):
		// llama.cpp also says so of a request that fills the context exactly.
		return wire.Fail(record.WrongLength, "the server ran out of context at %d prompt and %d output tokens", got, r.record.OutputTokens)
	case got == 0:
		return nil
	case got < r.call.least && m.route.generates():
		return wire.Fail(record.WrongLength, "the server counted %d prompt tokens of at least %d, so it dropped messages: %s",
			got, r.call.least, c.raiseContext())
	case c.cuts && server.Context > 0 && (filled && got != want || r.call.longest > server.Context):
		return wire.Fail(record.WrongLength, "the server cut the prompt to its context of %d tokens: shorten it, or %s",
			server.Context, c.raiseContext())
	case want == 0:
		return nil
	case r.call.exactInput && got > want+slack:
		return wire.Fail(record.WrongLength, "the server counted %d prompt tokens instead of %d", got, want)
	case r.call.exactInput && got < want-slack, !r.call.exactInput && got < want*3/4-slack:
		return wire.Fail(record.WrongLength, "the server counted only %d of %d prompt tokens: it may have cut the prompt", got, want)
	}
	return nil
}

// leastTokens returns safe lower bounds on the length of a prompt of several messages and on that of its longest message,
// and otherwise 0. A word is at least a token.
func leastTokens(req workload.Request) (all, longest int) {
	if len(req.Messages) < 2 {
		return 0, 0
	}
	for _, m := range req.Messages {
		words := prompt.Tokens(m.Segments)
		for range strings.FieldsSeq(m.Text) {
			words++
		}
		all, longest = all+words, max(longest, words)
	}
	return all * 9 / 10, longest
}

// checkEnding fails a reply that something other than the model or the asked limit ended, forced or not.
func (r *reply) checkEnding() error {
	rec, context := &r.record, r.call.client.server.Context
	if rec.OutputTokens >= rec.AskedOutput {
		return nil
	}
	switch record.EndingOf(r.finish) {
	case "", record.Natural, record.ToolCall:
	case record.AtLimit:
		if context > 0 && !rec.Estimated && rec.InputTokens+rec.OutputTokens >= context-contextSlack {
			return wire.Fail(record.WrongLength, "the server's context of %d tokens ended the reply at %d of %d tokens, "+
				"after a prompt of %d: shorten the requests, or %s",
				context, rec.OutputTokens, rec.AskedOutput, rec.InputTokens, r.call.client.raiseContext())
		}
	default:
		return wire.Fail(record.ErrorEvent, "the server ended the reply early, with the finish reason %q", r.finish)
	}
	return nil
}

// contextSlack is how far short of its stated context a server may stop: SGLang does by two, also behind a gateway that hides its kind.
const contextSlack = 2

// checkOutput fails a reply that broke a forced length. An event can hold several
// tokens, so where only events were counted, the finish reason has to tell.
func (r *reply) checkOutput() error {
	rec := &r.record
	kept := rec.OutputTokens == rec.AskedOutput || r.call.natural && rec.OutputTokens < rec.AskedOutput
	if kept || !r.call.mode.exactOutput || rec.Estimated && r.finish == "length" {
		return nil
	}
	if r.finish == "length" && rec.OutputTokens < rec.AskedOutput {
		return wire.Fail(record.WrongLength, "%d output tokens instead of the forced %d: the server reached a limit of its own, "+
			"such as its context, its KV cache or a cap on replies; raise that, or shorten the requests", rec.OutputTokens, rec.AskedOutput)
	}
	if r.finish == "stop" { // no probe is long enough to be sure that ignore_eos works
		r.call.client.needsMinTokens.Store(r.call.mode.spareMinTokens)
	}
	return wire.Fail(record.WrongLength, "%d output tokens instead of the forced %d (finish reason %s); "+
		"if this server cannot force lengths, set SLOBENCH_DROP_FIELDS=ignore_eos,min_tokens", rec.OutputTokens, rec.AskedOutput, r.finish)
}

// checkIDs fails a reply whose count contradicts the ids that it streamed, since its time would be shared among the wrong tokens.
// vLLM sends no event, and so no id, for what its tool parser holds back.
// llama.cpp's own route leaves out the ids of a split character.
func (r *reply) checkIDs(d decoding) error {
	ids, counted := r.seen.ids, cmp.Or(d.tokens, r.record.OutputTokens)
	slack := r.markers() + counted/50
	complete := !r.native && r.seen.events > 0 && ids >= r.seen.events && !d.unseen
	if complete && (ids > counted+slack || ids < counted-slack && !r.called) {
		return wire.Fail(record.WrongLength, "the server streamed %d token ids but counted %d output tokens, "+
			"so no time per token can be trusted", ids, counted)
	}
	return nil
}

// checkTimings fails a reply whose timings are wanted, but give no rate or are not about the whole prompt.
func (r *reply) checkTimings() error {
	rec := &r.record
	if r.call.client.options.Need != ServerTimings {
		return nil
	}
	switch status, cause := rec.CheckTimings(); {
	case status != record.OK:
		return wire.Fail(status, "%s", cause)
	case !r.call.shared && rec.ServerPrefillTokens < rec.InputTokens:
		return wire.Fail(record.WrongLength, "the server evaluated only %d of %d prompt tokens and took the rest from its cache",
			rec.ServerPrefillTokens, rec.InputTokens)
	}
	return nil
}
