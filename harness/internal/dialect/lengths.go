package dialect

import (
	"strings"

	"github.com/slobench/slobench/harness/internal/dialect/prompt"
	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/wire"
	"github.com/slobench/slobench/harness/internal/workload"
)

// checkInput fails a reply to another prompt than the one that was meant: a shorter one is cheaper to serve.
func (r *reply) checkInput() error {
	m, server := r.call.manner, &r.call.client.server
	got, want := r.record.InputTokens, r.call.input
	slack := 0
	if !m.useIDs {
		slack = max(2, want/100)
	}
	switch {
	case r.truncated && (r.record.OutputTokens < r.record.AskedOutput || got+r.record.OutputTokens != server.Context):
		// llama.cpp also says so of a request that fills the context exactly.
		return wire.Fail(record.WrongLength, "the server ran out of context at %d prompt and %d output tokens", got, r.record.OutputTokens)
	case got == 0:
		return nil
	case server.Kind == KindOllama && server.Context > 0 && got >= server.Context:
		return wire.Fail(record.WrongLength, "the server cut the prompt to its context of %d tokens; raise OLLAMA_CONTEXT_LENGTH", got)
	case server.Kind == KindOllama && got < r.call.least:
		// On its OpenAI route it drops old messages to make room.
		return wire.Fail(record.WrongLength, "the server counted %d prompt tokens of at least %d, so it dropped messages; raise OLLAMA_CONTEXT_LENGTH", got, r.call.least)
	case want == 0:
		return nil
	case m.exactInput && got > want+slack:
		return wire.Fail(record.WrongLength, "the server counted %d prompt tokens instead of %d", got, want)
	case m.exactInput && got < want-slack, !m.exactInput && got < want*3/4-slack:
		return wire.Fail(record.WrongLength, "the server counted only %d of %d prompt tokens: it may have cut the prompt", got, want)
	}
	return nil
}

// leastTokens is a safe lower bound on the length of a prompt of several messages, and otherwise 0. A word is at least a token.
func leastTokens(req workload.Request) int {
	if len(req.Messages) < 2 {
		return 0
	}
	words := 0
	for _, m := range req.Messages {
		words += prompt.Tokens(m.Segments)
		for range strings.FieldsSeq(m.Text) {
			words++
		}
	}
	return words * 9 / 10
}

// checkOutput fails a reply that broke a forced length. An event can hold several
// tokens, so where only events were counted, the finish reason has to tell.
func (r *reply) checkOutput() error {
	rec := &r.record
	if !r.call.manner.exactOutput || rec.OutputTokens == rec.AskedOutput || rec.Estimated && r.finish == "length" {
		return nil
	}
	return wire.Fail(record.WrongLength, "%d output tokens instead of the forced %d (finish reason %s); "+
		"if this server cannot force lengths, set SLOBENCH_DROP_FIELDS=ignore_eos,min_tokens", rec.OutputTokens, rec.AskedOutput, r.finish)
}

// checkTimings fails a reply whose timings are wanted, but missing or not about the whole prompt.
func (r *reply) checkTimings() error {
	rec := &r.record
	switch {
	case r.call.client.options.Need != ServerTimings:
		return nil
	case !r.hasTimings():
		return wire.Fail(record.Malformed, "the reply lacks the server's timings")
	case !r.call.shared && rec.ServerPrefillTokens < rec.InputTokens:
		return wire.Fail(record.WrongLength, "the server evaluated only %d of %d prompt tokens and took the rest from its cache",
			rec.ServerPrefillTokens, rec.InputTokens)
	}
	return nil
}

func (r *reply) hasTimings() bool { return r.usage.PrefillTokens > 0 && r.usage.PrefillMillis >= 0 }
