package dialect

import (
	"math"
	"time"

	"github.com/slobench/slobench/harness/internal/client/dialect/event"
)

// A progress is a stream's output up to some event, by every measure that the stream gives.
type progress struct {
	events, ids, bytes int
	running            int // the server's count in that event; negative or 0 if it gave none
}

// measure adds an output event to what has been seen.
func (r *reply) measure(e *event.Event) {
	r.seen.events++
	r.seen.bytes += e.Answer.Size() + e.Reasoning.Size()
	r.seen.running = e.Output
	if r.seen.events == 1 {
		r.opened = r.resp.Arrival()
	}
	if r.opening.events+1 == r.seen.events && r.resp.Arrival().Equal(r.opened) {
		r.opening = r.seen
	}
	if r.lead > 0 {
		r.watchEnd()
	}
}

// streamed returns the output tokens, less any reasoning that was done unseen before the first event.
func (r *reply) streamed() int {
	output := r.record.OutputTokens
	if hidden := r.usage.ReasoningTokens; hidden > 0 && !r.reasoned {
		return min(output, max(output-hidden, r.seen.events, r.seen.ids))
	}
	return output
}

// outweighs reports whether each of p's events is far longer than any word among the later ones would explain.
func (p progress) outweighs(all progress) bool {
	const times = 6
	return p.bytes*(all.events-p.events) >= times*p.events*(all.bytes-p.bytes) && p.bytes > 0
}

// firstTokens returns how many of the streamed tokens came with the first, and so are not in the time from there to the last.
func (r *reply) firstTokens(streamed int) (n int, estimated bool) {
	first, all := r.opening, r.seen
	most := max(1, streamed-(all.events-first.events)) // each later event holds at least one
	running := first.running - (r.record.OutputTokens - streamed)
	switch {
	case first.events == all.events:
		return streamed, r.record.Estimated
	case running > 0 && running <= most:
		return running, false
	case first.ids > 0 && all.ids >= all.events:
		return min(first.ids, most), false
	case r.called, 2*streamed < 3*all.events && !first.outweighs(all):
		// Most events are one token, whatever the length of their words. The text of a tool call is not measured.
		return min(first.events, most), r.record.Estimated
	}
	share := float64(first.bytes) / float64(max(1, all.bytes))
	return min(max(first.events, int(math.Round(share*float64(streamed)))), most), true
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
