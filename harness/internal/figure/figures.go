package figure

import (
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// The figures. Users' files and scripts hold their columns and units, so those never change.
var (
	met = Figure{Column: "met", Of: func(s summary) float64 { return float64(s.Tiers[0].Passed) },
		Meaning: "The requests that met the SLO."}
	passRate = Figure{Column: "pass_rate", Unit: benchfile.PassRatio, Heading: "pass", Kind: Share, Better: benchfile.Higher,
		Meaning: "The pass rate is the share of a load's requests that met every limit. A request that failed counts as a miss.",
		Of:      func(s summary) float64 { return s.Tiers[0].PassRate }}
	goodput = Figure{Column: "goodput", Unit: benchfile.Goodput, Heading: "goodput", Kind: Rate, Better: benchfile.Higher,
		Term: "Goodput", Meaning: "Goodput is the requests per second that met the SLO.",
		Of: func(s summary) float64 { return s.Tiers[0].Goodput }}

	requests = Figure{Column: "requests", Heading: "requests", Total: func(s summary) *int { return &s.Requests },
		Meaning: "All requests of the load."}
	failed = Figure{Column: "failed", Unit: benchfile.Failures, Heading: "failed", Better: benchfile.Lower,
		Meaning: "The requests that did not succeed.",
		When:    func(s summary) bool { return s.Failed != unknown }, Total: func(s summary) *int { return &s.Failed }}
	elapsed = Figure{Column: "elapsed_ms", Kind: Millis, Of: func(s summary) float64 { return float64(s.Elapsed) },
		Meaning: "The length of the load."}
	achievedRate = Figure{Column: "achieved_rate", Heading: "req/s", Kind: Rate, Of: func(s summary) float64 { return s.AchievedRate },
		Meaning: "In an open loop, the rate at which requests were really sent. In a closed loop, the successful requests a second."}
	requestRate = Figure{Column: "request_rate", Unit: benchfile.RequestRate, Kind: Rate, Better: benchfile.Higher,
		Meaning: "The successful requests a second.", Of: func(s summary) float64 { return s.RequestRate }}
	outputRate = Figure{Column: "output_tokens_per_second", Unit: benchfile.OutputRate, Heading: "tok/s", Kind: Rate, Better: benchfile.Higher,
		Meaning: "The output tokens of successful requests, a second.", When: generates, Of: func(s summary) float64 { return s.OutputRate }}

	inputTokens = Figure{Column: "input_tokens", Meaning: "The prompt tokens of successful requests.", Optional: true,
		Total: func(s summary) *int { return &s.InputTokens }, Count: func(r request) int { return r.InputTokens }}
	outputTokens = Figure{Column: "output_tokens", Meaning: "The output tokens of successful requests.", When: generates,
		Total: func(s summary) *int { return &s.OutputTokens }, Count: func(r request) int { return r.OutputTokens }}
	// A server that reports no cache hits may still have had some.
	cachedTokens = Figure{Column: "cached_tokens", Meaning: "The prompt tokens that the server's prefix cache held.", Optional: true,
		Total: func(s summary) *int { return &s.CachedTokens }, Count: func(r request) int { return max(0, int(r.CachedTokens)) }}
	cachedShare = Figure{Heading: "cached", Kind: Share, Optional: true,
		Term: "Cached", Meaning: "Cached is the share of prompt tokens that the server's prefix cache held.",
		Of: func(s summary) float64 { return ratio(s.CachedTokens, s.InputTokens) }}
	promptLength = Figure{Unit: benchfile.PromptLength, Heading: "mean prompt", Meaning: "The mean tokens of a prompt.", Optional: true,
		Of: func(s summary) float64 { return ratio(s.InputTokens, s.Requests-max(0, s.Failed)) }}
	replyLength = Figure{Unit: benchfile.ReplyLength, Kind: Mean, Meaning: "The mean tokens of a reply.",
		Of: func(s summary) float64 { return ratio(s.OutputTokens, replies(s)) }}
	replyCount = Figure{Unit: benchfile.Replies, Meaning: "The successful requests that a mean length rests on.",
		Of: func(s summary) float64 { return float64(replies(s)) }}

	naturalEnds = Figure{Total: func(s summary) *int { return &s.Content.NaturalEnds }, Count: ends(record.Natural)}
	toolEnds    = Figure{Total: func(s summary) *int { return &s.Content.ToolEnds }, Count: ends(record.ToolCall)}
	toolCallers = Figure{Total: func(s summary) *int { return &s.Content.ToolCallers },
		Count: func(r request) int { return min(1, r.ToolCalls) }}
	textBytes      = Figure{Total: func(s summary) *int { return &s.Content.TextBytes }, Count: func(r request) int { return r.TextBytes }}
	reasoningBytes = Figure{Total: func(s summary) *int { return &s.Content.ReasoningBytes },
		Count: func(r request) int { return r.ReasoningBytes }}
	squaredTokens = Figure{Total: func(s summary) *int { return &s.Content.SquaredTokens },
		Count: func(r request) int { return r.OutputTokens * r.OutputTokens }}
	replySpread = Figure{Unit: benchfile.ReplySpread, Kind: Mean, Optional: true, Meaning: "The standard deviation of a reply's tokens.",
		Of: func(s summary) float64 {
			return math.Sqrt(max(0, ratio(s.Content.SquaredTokens, replies(s))-math.Pow(ratio(s.OutputTokens, replies(s)), 2)))
		}}
	naturalEndShare = Figure{Unit: benchfile.NaturalEndRatio, Kind: Share, Optional: true,
		Meaning: "The share of replies that ended by themselves.",
		Of:      func(s summary) float64 { return ratio(s.Content.NaturalEnds, replies(s)) }}
	toolEndShare = Figure{Unit: benchfile.ToolEndRatio, Kind: Share, Optional: true,
		Meaning: "The share that ended to wait for a tool.", Of: func(s summary) float64 { return ratio(s.Content.ToolEnds, replies(s)) }}
	toolCallShare = Figure{Unit: benchfile.ToolCallRatio, Kind: Share, Optional: true,
		Meaning: "The share that called a tool.", Of: func(s summary) float64 { return ratio(s.Content.ToolCallers, replies(s)) }}
	reasoningShare = Figure{Unit: benchfile.ReasoningRatio, Kind: Share, Optional: true,
		Meaning: "The share of the replies' text that was reasoning.",
		Of: func(s summary) float64 {
			return ratio(s.Content.ReasoningBytes, s.Content.ReasoningBytes+s.Content.TextBytes)
		}}

	ttft = Figure{Column: "ttft", Unit: "ttft", Heading: "TTFT p50/95/99 ms", Kind: Millis,
		Term: "TTFT", Meaning: "TTFT is the time to the first token.", Spread: func(s summary) *result.Spread { return &s.TTFT }}
	tpot = Figure{Column: "tpot", Unit: "tpot", Heading: "TPOT p50/95/99 ms", Kind: Millis,
		Term: "TPOT", Meaning: "TPOT is the time per token after the first.", Spread: func(s summary) *result.Spread { return &s.TPOT }}
	e2e = Figure{Column: "e2e", Unit: "e2e", Heading: "E2E p50/95/99 ms", Kind: Millis,
		Term: "E2E", Meaning: "E2E is the time from sending a request to the end of its reply.",
		Spread: func(s summary) *result.Spread { return &s.E2E }}
	stall = Figure{Column: "stall", Unit: "stall", Kind: Millis, Spread: func(s summary) *result.Spread { return &s.MaxITL },
		Term: "Stall", Meaning: "A stall is the longest pause in the middle of one reply."}
	wait = Figure{Column: "wait", Kind: Millis, Spread: func(s summary) *result.Spread { return &s.Wait },
		Meaning: "The time from when a request was due until it was sent, failed requests included."}
	answer = Figure{Spread: func(s summary) *result.Spread { return &s.Answer }, Sample: func(r request) record.Millis { return r.Answer }}
	itl    = Figure{Spread: func(s summary) *result.Spread { return &s.ITL }, Sample: func(r request) record.Millis { return r.ITL }}

	nonGenerativeRequests = Figure{Column: "pooled_requests", Meaning: "The embeddings and rerank requests.", When: hasNonGenerative,
		Of: func(s summary) float64 { return float64(s.NonGenerative.Requests) }}
	inputRate = Figure{Column: "pooled_inputs_per_second", Unit: benchfile.InputsRate, Heading: "inputs/s", Kind: Rate,
		Meaning: "The texts that successful requests embedded or the documents that they scored, a second.",
		Better:  benchfile.Higher, When: hasNonGenerative, Of: func(s summary) float64 { return s.NonGenerative.InputRate }}
	inputTokenRate = Figure{Column: "pooled_input_tokens_per_second", Unit: benchfile.InputRate, Heading: "input tok/s", Kind: Rate,
		Meaning: "The tokens of those inputs, a second. It is left out if the server reports no count.",
		Better:  benchfile.Higher, When: hasNonGenerative, Optional: true, Of: func(s summary) float64 { return s.NonGenerative.TokenRate }}
	nonGenerativeE2E = Figure{Column: "pooled_e2e", Unit: "pooled-e2e", Kind: Millis, When: hasNonGenerative,
		Meaning: "The E2E of embeddings and rerank requests alone.", Spread: func(s summary) *result.Spread { return &s.NonGenerative.E2E }}

	sessions = Figure{Column: "sessions", Heading: "sessions", Meaning: "The conversations of two turns or more.", When: hasSessions,
		Of: func(s summary) float64 { return float64(s.Sessions.Count) }}
	sessionsMet = Figure{Column: "sessions_met", Meaning: "The sessions in which every turn met the SLO.", When: hasSessions,
		Of: func(s summary) float64 { return float64(s.Sessions.Passed) }}
	meanTurns = Figure{Heading: "mean turns", Kind: Mean, Meaning: "The mean number of turns in a session.", When: hasSessions,
		Of: func(s summary) float64 { return ratio(s.Sessions.Turns, s.Sessions.Count) }}
	sessionTime = Figure{Column: "session", Heading: "session p50/95/99 s", Kind: Seconds, When: hasSessions,
		Term: "Session", Meaning: "A session lasts from when its first turn is due until its last has ended, pauses included. " +
			"It passes if every turn does. One with a failed turn is left out of the times.",
		Spread: func(s summary) *result.Spread { return &s.Sessions.Time }}

	endToEndRate = Figure{Column: "end_to_end_tokens_per_second", Unit: benchfile.EndToEndRate, Heading: "end-to-end tok/s", Kind: Rate,
		Meaning: "End-to-end tok/s is a reply's tokens over the whole time of its request, so it includes reading the prompt (prefill).",
		Term:    "End-to-end tok/s",
		Better:  benchfile.Higher, When: unstreamed, Optional: true, Of: func(s summary) float64 { return s.Replies.EndToEndRate }}
	prefillRate = Figure{Column: "server_prefill_tokens_per_second", Unit: benchfile.PrefillRate, Heading: "server prefill tok/s", Kind: Rate,
		Meaning: "The mean rate at which the server read a prompt, by its own clock.",
		Better:  benchfile.Higher, When: unstreamed, Optional: true, Of: func(s summary) float64 { return s.Replies.PrefillRate }}
	decodeRate = Figure{Column: "server_decode_tokens_per_second", Unit: benchfile.DecodeRate, Heading: "server decode tok/s", Kind: Rate,
		Meaning: "The mean rate at which the server wrote a reply, by its own clock.",
		Better:  benchfile.Higher, When: unstreamed, Optional: true, Of: func(s summary) float64 { return s.Replies.DecodeRate }}
	decodeTime = Figure{Unit: benchfile.DecodeTime, Kind: Millis, Better: benchfile.Lower,
		Meaning: "The mean time in which the server wrote a reply, by its own clock.",
		When:    unstreamed, Optional: true, Of: func(s summary) float64 { return float64(s.Replies.DecodeTime) }}
)

// The figures of each output, in its order.
var (
	// OfTier are the figures that a load has once for each of its tiers. See [InTier].
	OfTier = []Figure{met, passRate, goodput}
	// OfLoad are all its other figures.
	OfLoad = []Figure{
		requests, failed, elapsed, achievedRate, requestRate, outputRate, inputTokens, outputTokens, cachedTokens,
		naturalEnds, toolEnds, toolCallers, textBytes, reasoningBytes, squaredTokens,
		cachedShare, promptLength, replyLength, replySpread, replyCount, naturalEndShare, toolEndShare, toolCallShare, reasoningShare,
		ttft, tpot, e2e, stall, wait, answer, itl,
		nonGenerativeRequests, inputRate, inputTokenRate, nonGenerativeE2E, sessions, sessionsMet, meanTurns, sessionTime,
		endToEndRate, prefillRate, decodeRate, decodeTime,
		outage, cut, lost, recovery, cancelled, memoryGrowth, leak, ttftGrowth, tpotGrowth, e2eGrowth,
	}
	// OfGroup are the figures of a class or a turn in CSV. See [InGroup].
	OfGroup = []Figure{requests, failed, met, passRate, inputTokens, cachedTokens, ttft, tpot, e2e}

	benchLine = slices.Concat(
		ttft.at(p50, p95, p99), tpot.at(p50, p95, p99), e2e.at(p50), stall.at(p95),
		where(not(generates), e2e.at(p95, p99)...),
		where(generates, nonGenerativeE2E.at(p50, p95)...),
		[]Figure{inputRate},
		// In a mix, these units would read as those of all prompts.
		where(func(s summary) bool { return !generates(s) && s.NonGenerative.Tokens > 0 }, inputTokenRate, promptLength, replyCount),
		[]Figure{endToEndRate, prefillRate, decodeRate, decodeTime},
		where(not(unstreamed), outputRate, requestRate, goodput, passRate),
		where(func(s summary) bool { return generates(s) && replies(s) > 0 && s.OutputTokens > 0 },
			promptLength, replyLength, replySpread, replyCount, naturalEndShare, toolEndShare, toolCallShare, reasoningShare),
		[]Figure{failed},
	)

	// A table of loads goes on with the pass rate in each tier, the goodput and the verdict.
	loadTable = slices.Concat(
		where(thin, requests),
		where(underLoad, achievedRate),
		where(streamed, ttft, tpot),
		where(not(generates), e2e),
		where(underLoad, append(where(not(generates), inputRate, inputTokenRate), outputRate)...),
		where(unstreamed, e2e.at(p50)[0].headed("request p50 ms"), endToEndRate, prefillRate, decodeRate),
		where(not(unstreamed), failed),
	)
	groupTable = slices.Concat(
		[]Figure{requests}, where(hasSessions, promptLength), where(generates, ttft, tpot), where(hasNonGenerative, e2e),
		where(generates, cachedShare), []Figure{passRate},
	)
	nonGenerativeTable = []Figure{requests, e2e, inputRate, inputTokenRate, failed, passRate}
	sessionTable       = []Figure{sessions, meanTurns, sessionTime, sessionTime.at(longest)[0].headed("longest s"), failed, passRate}
)

func generates(s summary) bool        { return !s.OnlyNonGenerative() }
func hasNonGenerative(s summary) bool { return s.NonGenerative != nil }
func hasSessions(s summary) bool      { return s.Sessions != nil }
func unstreamed(s summary) bool       { return s.Replies != nil }
func streamed(s summary) bool         { return generates(s) && !unstreamed(s) }
func thin(s summary) bool             { return s.Thin }

// underLoad reports whether s has rates that say something of throughput.
func underLoad(s summary) bool { return !unstreamed(s) && !thin(s) }

// ends counts a reply that ended in some way.
func ends(way record.Ending) func(request) int {
	return func(r request) int { return lo.Ternary(record.EndingOf(r.Finish) == way, 1, 0) }
}

func not(holds func(summary) bool) func(summary) bool {
	return func(s summary) bool { return !holds(s) }
}

// replies counts the successful requests that generated text, or all of them in a load in which none did.
func replies(s summary) int {
	if _, succeeded := s.Generating(); generates(s) {
		return succeeded
	}
	return s.Requests - s.Failed
}

func ratio(n, of int) float64 {
	if of == 0 {
		return math.NaN()
	}
	return float64(n) / float64(of)
}
