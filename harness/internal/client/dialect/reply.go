package dialect

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/client/dialect/event"
	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A stream is complete once it has a finish reason. A server that then keeps
// it open is waited for only this long.
const (
	usageLinger = 5 * time.Second       // for the usage
	closeLinger = 20 * time.Millisecond // after the closing event, so that the server sees no client leave early
)

// reply gathers what a server sends for one call.
type reply struct {
	call   *Call
	resp   *wire.Response // nil if none came
	err    error
	record record.Request

	// Copies of what every token needs, which would otherwise cost a cache miss each.
	format   event.Format
	native   bool
	keepText bool
	lead     time.Duration // 0 once there is no end to warn of
	asked    int           // output tokens
	cancelAt int

	event         event.Event // the one in hand
	stream        wire.Stream
	usage         event.Usage
	seen, opening progress  // the output so far, and what of it came with the first
	opened        time.Time // the arrival of the first output
	preamble      progress  // what of it came before the answer text or a tool call
	reasoned      time.Time // the arrival of that text or call
	blanks        int       // the events since then that had a choice but no output, as for a token without text
	finish        string
	finished      time.Time // the arrival of that reason
	finishDoubt   time.Duration
	wrongModel    error  // a probe is not failed for that
	model         string // the first that the reply names

	closed    bool // the closing event, or all of an unstreamed reply, has come
	truncated bool
	called    bool      // a tool
	answered  time.Time // the arrival of the first answer text
	ended     time.Time // that of the last event after the finish reason

	answer, reasoning strings.Builder // kept only where they are wanted
	calls             []toolCall      // likewise
	kept              int             // the bytes of those three
	vectors           [][]float32     // of embeddings or rerank, by input
}

func newReply(call *Call) *reply {
	route := call.mode.route
	return &reply{
		call: call, record: record.New(), usage: event.NoUsage(),
		format: route.format, native: route.native(), lead: call.lead, asked: call.askedOutput, cancelAt: call.cancelAt,
		keepText: call.wantReply || call.KeepReply || call.contract != nil || call.client.options.Unstreamed,
	}
}

func (r *reply) readStream() (err error) {
	r.stream, err = r.resp.Stream(r.call.mode.route.framing, r.handle)
	kind := wire.Kind(err)
	lingered := kind == record.Timeout && (r.closed || r.finish != "")
	switch {
	case err != nil && kind != record.CutStream && !lingered:
		return err
	case r.finish != "" && r.stream.Events == 0:
		return r.empty("the reply finished (" + r.finish + ") without any output")
	case r.finish != "":
		return nil
	}

	stray, errorField := bytes.CutPrefix(bytes.TrimSpace(r.stream.Stray), []byte("error:")) // from older llama.cpp
	switch {
	case errorField || r.event.Parse(event.OpenAI, stray) == nil && r.event.Failed:
		return errorEvent(stray)
	case len(stray) > 0 && r.stream.Events == 0:
		return wire.Fail(record.Malformed, "the reply is not a stream of events: %s", stray)
	case kind == record.CutStream:
		return wire.Fail(record.CutStream, "%w, after %d output events", err, r.stream.Events)
	}
	return wire.Fail(record.CutStream, "the stream ended without a finish reason, after %d output events", r.stream.Events)
}

func (r *reply) empty(cause string) error {
	if r.finish == "length" {
		cause = spentLimit
	}
	return wire.Fail(record.EmptyReply, "%s", cause)
}

func errorEvent(data []byte) error {
	return &wire.Failure{Kind: record.ErrorEvent, Err: &refusal{message: event.Message(data)}}
}

// handle is the work done for every token.
func (r *reply) handle(e wire.Event) (output bool, err error) {
	data := bytes.TrimSpace(e.Data)
	switch {
	case e.IsError:
		return false, errorEvent(data)
	case len(data) == 0:
		return false, nil
	case string(data) == "[DONE]":
		r.closed = true
	default:
		if err := r.absorb(data); err != nil {
			return false, err
		}
		output = r.event.IsOutput()
		if output {
			r.measure(&r.event)
		} else if r.seen.events > 0 && r.finish == "" {
			r.blanks += r.event.Choices
		}
	}
	if r.closed {
		r.ended = r.resp.Arrival()
		r.resp.Linger(closeLinger)
	} else if r.finish != "" {
		r.ended = r.resp.Arrival()
		r.resp.Linger(usageLinger)
	} else if output && r.seen.events == r.cancelAt {
		return true, wire.Fail(record.Cancelled, "cancelled after %d output events", r.cancelAt)
	}
	return output, nil
}

// absorb takes in an event, or the whole of an unstreamed reply.
func (r *reply) absorb(data []byte) error {
	e := &r.event
	if err := e.Parse(r.format, data); err != nil {
		return wire.Fail(record.Malformed, "malformed reply (%w): %s", err, data[:min(len(data), wire.MaxError)])
	}
	if e.Failed {
		return errorEvent(data)
	}
	if e.Answer != nil && r.answered.IsZero() {
		r.answered = r.resp.Arrival()
	}
	if r.reasoned.IsZero() && (e.Answer != nil || len(e.Calls) > 0) {
		r.reasoned, r.preamble = r.resp.Arrival(), r.seen
	}
	if r.model == "" {
		r.model = e.Model.String()
	}
	if r.keepText {
		if err := r.keep(data); err != nil {
			return err
		}
	}
	r.seen.ids += e.TokenIDs
	r.record.TextBytes += e.Answer.Len()
	r.record.ReasoningBytes += e.Reasoning.Len()
	r.called = r.called || len(e.Calls) > 0
	r.truncated = r.truncated || e.Truncated
	r.account(e)

	r.closed = r.closed || e.Last
	if r.native && e.Last || !r.native && e.Finish != nil {
		if r.finish == "" {
			r.finished, r.finishDoubt = r.resp.Arrival(), r.resp.Doubt()
		}
		reason := e.Finish.String()
		r.finish = finishReason(reason)
		if reason == "completed" && r.format == event.Responses {
			r.finish = r.completion()
		}
		if r.finish == "abort" || r.finish == "error" || r.finish == "content_filter" {
			return wire.Fail(record.ErrorEvent, "the server ended the reply with the finish reason %q", r.finish)
		}
	}
	return nil
}

// keep adds the text of the event in hand to the reply's.
func (r *reply) keep(data []byte) error {
	e := &r.event
	if r.call.onEvent != nil {
		r.call.onEvent(data)
	}
	r.kept += e.Answer.Size() + e.Reasoning.Size()
	for _, part := range e.Calls {
		const bookkeeping = 1024 // so that the number of calls is bounded too
		known := len(r.calls)
		r.calls = gather(r.calls, part)
		r.kept += len(part.Name) + len(part.Arguments) + bookkeeping*(len(r.calls)-known)
	}
	if r.kept > wire.MaxEvent {
		return wire.Fail(record.TooLarge, "the text of the reply is over the limit of %d MiB", wire.MaxEvent>>20)
	}
	r.answer.WriteString(e.Answer.String())
	r.reasoning.WriteString(e.Reasoning.String())
	return nil
}

// text returns the answer. A reply without one is represented by its reasoning, or else by its tool calls.
func (r *reply) text() string {
	var calls strings.Builder
	for _, call := range r.calls {
		fmt.Fprintf(&calls, "%s(%s)", call.name, call.arguments)
	}
	return cmp.Or(r.answer.String(), r.reasoning.String(), calls.String())
}

// completion returns why a response that calls itself completed has ended. Most servers say so of one that reached its limit too.
func (r *reply) completion() string {
	switch {
	case r.usage.Output >= r.call.askedOutput:
		return "length"
	case r.called:
		return "tool_calls"
	}
	return "stop"
}

// account keeps the latest of each figure. A running count goes stale with the
// next output, and Ollama sends zeros until it has the real counts.
func (r *reply) account(e *event.Event) {
	u := &r.usage
	if e.Output > 0 {
		u.Output = e.Output
	} else if e.IsOutput() {
		u.Output = event.Absent
	}
	if e.Input > 0 {
		u.Input = e.Input
	}
	u.Cached, u.ReasoningTokens = max(u.Cached, e.Cached), max(u.ReasoningTokens, e.ReasoningTokens)
	if r.format == event.Messages {
		u.CacheWritten = max(u.CacheWritten, e.CacheWritten)
		if e.Uncached > 0 || e.Uncached == 0 && max(e.Cached, e.CacheWritten) > 0 { // the cache may take all of a prompt
			u.Uncached = e.Uncached
		}
		u.Input = max(0, u.Uncached) + max(0, u.Cached) + max(0, u.CacheWritten)
	}
	if e.PrefillTokens != event.Absent || e.DecodeTokens != event.Absent {
		u.PrefillTokens, u.PrefillMillis = e.PrefillTokens, e.PrefillMillis
		u.DecodeTokens, u.DecodeMillis = e.DecodeTokens, e.DecodeMillis
	}
	if u.Input == event.Absent && e.PrefillTokens > 0 && e.Cached != event.Absent { // llama.cpp's timings, without usage
		u.Input, u.Output = e.Cached+e.PrefillTokens, e.DecodeTokens
	}
}

// finishReason returns a reason in OpenAI's words, where it has one for it.
func finishReason(reason string) string {
	if ending := cmp.Or(record.EndingOf(reason), record.Natural); ending == record.Natural || ending == record.AtLimit {
		return string(ending)
	}
	return reason
}

func (r *reply) readWhole() error {
	body, err := r.resp.ReadAll(wire.MaxEvent)
	if err != nil {
		return err
	}
	if err := r.absorb(body); err != nil {
		return err
	}
	r.closed, r.ended = true, r.resp.Arrival()
	counted := r.usage.Input > 0 && r.usage.Output > 0
	if strings.TrimSpace(r.answer.String()) == "" {
		r.answered = time.Time{}
	}
	switch {
	case r.format == event.OpenAI && r.event.Choices != 1:
		return wire.Fail(record.Malformed, "the reply has %d choices instead of one", r.event.Choices)
	case r.finish == "" && (r.native || !counted):
		return wire.Fail(record.CutStream, "the reply ended without a finish reason")
	case r.answered.IsZero() && strings.TrimSpace(r.reasoning.String()) == "" && !r.called:
		return r.empty("the reply's content is blank")
	case !counted:
		return wire.Fail(record.Malformed, "the reply lacks positive token counts")
	}
	return nil
}

// conclude fills the record. A failed request keeps its counts, but no latency other than End.
func (r *reply) conclude() {
	call, rec := r.call, &r.record
	rec.AskedInput, rec.AskedOutput, rec.Retried = call.askedInput, call.askedOutput, call.exchange.Retried
	rec.NaturalEnd, rec.Inputs = call.natural, call.batch.inputs
	rec.Events, rec.Bursts, rec.TokenIDs = r.stream.Events, r.stream.Bursts, r.seen.ids
	rec.Finish, rec.ToolCalls = r.finish, len(r.calls)
	if r.called && !r.keepText { // calls are told apart only if the request offered tools
		rec.ToolCalls = 1
	}
	if r.finish != "" && r.finish != "length" && r.finish != "stop" {
		rec.Finish = call.client.shown(r.finish)
	}
	if r.resp != nil {
		rec.Unstamped, rec.Allowance = r.resp.Unstamped(), cmp.Or(r.resp.Allowance, rec.Allowance)
		if r.resp.Status != http.StatusOK {
			rec.HTTPStatus = r.resp.Status
		}
	}
	if call.KeepReply {
		rec.Reply = call.client.secrets.Redact(r.text())
	}
	r.count()
	decoded := r.decoding()
	r.wrongModel = r.checkModel()
	if r.err != nil {
		r.ended = time.Now()
	} else if !call.client.probing {
		r.err = cmp.Or(r.wrongModel, r.checkInput(), r.checkEnding(), r.checkOutput(), r.checkIDs(decoded), r.checkTimings(), r.checkContract())
	}
	if !call.exchange.Sent.IsZero() {
		rec.End = r.since(r.ended)
	}
	rec.Status = wire.Kind(r.err)
	if rec.OK() {
		r.time(decoded)
	} else if s := &r.stream; s.Events > 0 {
		rec.Partial = record.Interval{From: r.since(s.First.Add(-s.FirstDoubt)), To: r.since(s.Last)}
	}
	if len(r.stream.Pauses) > 0 {
		rec.Pauses = new(plain.Each(r.stream.Pauses, func(p wire.Pause) record.Interval {
			return record.Interval{From: r.since(p.From), To: r.since(p.From.Add(p.Length))}
		}))
	}
}

func (r *reply) since(t time.Time) record.Millis { return record.Of(t.Sub(r.call.exchange.Sent)) }

func (r *reply) count() {
	rec, u := &r.record, r.usage
	if !r.call.mode.miscounts {
		rec.InputTokens = max(0, u.Input)
	}
	switch {
	case u.Output > 0:
		rec.OutputTokens = u.Output
	case r.seen.ids >= r.stream.Events:
		rec.OutputTokens = r.seen.ids
	default:
		rec.OutputTokens, rec.Estimated = r.stream.Events, true
	}
	cached := u.Cached
	if r.format != event.Ollama && u.Input > 0 && u.PrefillTokens != event.Absent {
		cached = max(cached, u.Input-u.PrefillTokens, 0) // llama.cpp's prompt_n leaves out what was cached
	}
	if cached != event.Absent && !r.call.mode.overcountsCache {
		rec.CachedTokens = record.Count(cached)
	}
	rec.ServerPrefillTokens, rec.ServerPrefill = max(0, u.PrefillTokens), record.Millis(max(0, u.PrefillMillis))
	rec.ServerDecodeTokens, rec.ServerDecode = max(0, u.DecodeTokens), record.Millis(max(0, u.DecodeMillis))
}

// WarnOfEnd has Send call warn, once, when the reply's pace says that it will end within lead. That is the time
// to connect the next call. Warn must not wait.
// There is no warning of a reply that ends well short of its limit, nor on a server that cannot bear an idle connection.
func (call *Call) WarnOfEnd(lead time.Duration, warn func()) {
	if !kinds[call.client.server.Kind].stallsOnIdle {
		call.lead, call.warn = lead, warn
	}
}

// watchEnd follows each output event of a reply whose end is to be warned of.
func (r *reply) watchEnd() {
	seen := max(r.seen.events, r.seen.ids)
	timed, left := seen-max(r.opening.events, r.opening.ids), r.asked-seen
	if timed > 0 && float64(left)*float64(r.resp.Arrival().Sub(r.opened)) <= float64(timed)*float64(r.lead) {
		r.lead = 0
		r.call.warn()
	}
}
