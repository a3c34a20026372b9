package sim

import (
	"cmp"
	"net/http"
	"strconv"
	"time"

	"github.com/slobench/slobench/harness/internal/simconfig"
)

// A Fault makes some requests to the model fail. See [simconfig.Fault] for its fields.
type Fault = simconfig.Fault

// FaultKind names a way to fail.
type FaultKind = simconfig.FaultKind

// "Halfway" is after half of the reply's tokens, rounded down. An unstreamed
// reply fails in the nearest way: its body is an error, cut short or not JSON.
const (
	FaultHTTP500     FaultKind = "http_500"     // status 500
	FaultHTTP429     FaultKind = "http_429"     // status 429, and the same for all that come within Delay, which are not counted
	FaultErrorEvent  FaultKind = "error_event"  // status 200; halfway an error event, then [DONE]
	FaultCutStream   FaultKind = "cut_stream"   // halfway the connection closes
	FaultMalformed   FaultKind = "malformed"    // halfway an event that is not JSON; the stream goes on
	FaultWrongLength FaultKind = "wrong_length" // half the tokens, or two for one, truthfully counted in usage
	FaultHang        FaultKind = "hang"         // no output, but a keep-alive comment every 100ms; takes no slot
	FaultReset       FaultKind = "reset"        // the connection is reset before any reply
	FaultDie         FaultKind = "die"          // every connection closes, and new ones are refused
	FaultBuffer      FaultKind = "buffer"       // the whole stream is written at its end, as by a buffering gateway
	FaultStall       FaultKind = "stall"        // halfway the reply freezes, and the rest of it comes Delay later

	FaultDrift         FaultKind = "drift"           // the whole reply comes later: by Delay times the request's number, less After
	FaultEngineDeath   FaultKind = "engine_death"    // streams end in an error event; from then on requests get 500, and /health 503
	FaultContentFilter FaultKind = "content_filter"  // the reply ends after Tokens, with that finish reason
	FaultEarlyStop     FaultKind = "early_stop"      // the reply ends after Tokens with "stop", as a gateway reports a stream that was cut
	FaultOvercount     FaultKind = "overcount"       // only Tokens are sent, and usage counts all
	FaultClip          FaultKind = "clip"            // the reply is cut to leave two tokens of the context, as by SGLang
	FaultDropIgnoreEOS FaultKind = "drop_ignore_eos" // ignore_eos is accepted and has no effect

	FaultHiddenReasoning FaultKind = "hidden_reasoning" // the first Tokens are counted as reasoning, and not sent
	FaultRemotePrefill   FaultKind = "remote_prefill"   // the whole prompt is reported as cached, as by a server that only decodes
	FaultGarbage         FaultKind = "garbage"          // every token is "!", as after an overflow; all vectors or scores are alike

	FaultIgnoreCancel FaultKind = "ignore_cancel" // a reply whose client leaves is generated to its end, or for Delay longer
	FaultLeakSlot     FaultKind = "leak_slot"     // a request whose client leaves generates no more, and takes up a slot for good

	FaultOffSchema  FaultKind = "off_schema"  // a reply that has a schema to follow, or a forced tool call, holds JSON of the wrong types
	FaultWrongCount FaultKind = "wrong_count" // the last vector or score is left out
	FaultNotFinite  FaultKind = "not_finite"  // the last vector or score holds a NaN, which JSON spells as null

	// FaultRateLimit is a token bucket that holds PerMinute requests, and refills in a minute. A request that finds it empty gets
	// status 429 and is not counted. Unless NoHeaders is set, every reply says what remains, in OpenAI's headers.
	FaultRateLimit FaultKind = simconfig.RateLimit
)

const (
	defaultStall = 4 * time.Second
	defaultDrift = time.Millisecond
	garbageWord  = "!"
)

// inject changes what the nth request, j, will generate and say.
func (j *job) inject(f Fault, n, context int) {
	tokens := min(j.output, cmp.Or(f.Tokens, max(1, j.output/2)))
	switch f.Kind {
	case FaultWrongLength:
		j.output = cmp.Or(j.output/2, 2)
	case FaultStall:
		j.delay, j.delayFrom = cmp.Or(f.Delay, defaultStall), tokens
	case FaultDrift:
		step := cmp.Or(f.Delay, defaultDrift)
		j.delay = step * min(time.Duration(n-f.After), simconfig.MaxDelay/step)
	case FaultContentFilter:
		j.output, j.finish = tokens, finishFilter
	case FaultEarlyStop:
		if tokens < j.output {
			j.output, j.finish = tokens, finishStop
		}
	case FaultOvercount:
		j.output, j.unsent = tokens, j.output-tokens
	case FaultClip:
		j.output = max(1, min(j.output, context-len(j.Prompt)-2))
	case FaultDropIgnoreEOS:
		j.endNaturally()
	case FaultGarbage:
		j.word, j.pieces = garbageWord, nil
	case FaultOffSchema:
		if j.schema != nil {
			j.setReply(j.schema.counterexample())
		}
	case FaultHiddenReasoning:
		j.hidden = min(j.output, cmp.Or(f.Tokens, j.output))
	}
	if j.batch != nil {
		j.output, j.hidden, j.delayFrom = 1, 0, 0 // a batch has no reply to cut or to hide, and stalls as a whole
	}
}

// nextFault counts a request, and returns its number and its fault, if it has one.
// A request that only meets what an earlier fault left behind has the number 0.
func (s *Server) nextFault(reply http.Header) (n int, fault Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.engineLife.Err() != nil {
		return 0, Fault{Kind: FaultEngineDeath}
	}
	if left := time.Until(s.limitedUntil); left > 0 {
		return 0, Fault{Kind: FaultHTTP429, Delay: left}
	}
	for _, f := range s.cfg.Faults {
		if f.Kind != FaultRateLimit {
			continue
		}
		if wait := s.bucket.take(f, reply); wait > 0 {
			return 0, Fault{Kind: FaultHTTP429, Delay: wait}
		}
	}
	s.requests++
	for _, f := range s.cfg.Faults {
		if f.Kind != FaultRateLimit && s.requests > f.After && (s.requests-f.After)%max(f.Every, 1) == 0 {
			if f.Kind == FaultHTTP429 {
				s.limitedUntil = time.Now().Add(f.Delay)
			}
			return s.requests, f
		}
	}
	return s.requests, Fault{}
}

// A bucket is the state of a rate limit. The zero value is full.
type bucket struct{ full time.Time } // when it will be full again

// take admits a request, or returns how long it is until one would be.
func (b *bucket) take(f Fault, reply http.Header) (wait time.Duration) {
	now, each := time.Now(), max(1, time.Minute/time.Duration(f.PerMinute))
	used := max(0, b.full.Sub(now))
	wait = used + each - time.Minute
	if wait <= 0 {
		used += each
		b.full = now.Add(used)
	}
	if !f.NoHeaders {
		reply.Set("X-Ratelimit-Limit-Requests", strconv.Itoa(f.PerMinute))
		reply.Set("X-Ratelimit-Remaining-Requests", strconv.Itoa(int((time.Minute-used)/each)))
	}
	return wait
}
