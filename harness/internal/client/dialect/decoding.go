package dialect

import (
	"math"
	"time"
	"unicode/utf8"

	"github.com/slobench/slobench/harness/internal/client/dialect/event"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// A progress is a stream's output up to some event, by every measure that the stream gives.
type progress struct {
	events, ids, bytes int
	quarters           int // see [event.Text.QuarterTokens]
	split              int // the bytes of characters that came alone, each of which may have been a token
	running            int // the server's count in that event; negative or 0 if it gave none
}

func (p *progress) add(t event.Text) {
	quarters := t.QuarterTokens()
	p.bytes, p.quarters = p.bytes+t.Size(), p.quarters+quarters
	if quarters == 4 && (t[1] >= utf8.RuneSelf || t[1] == '\\') {
		p.split += t.Len()
	}
}

// measure adds an output event to what has been seen.
func (r *reply) measure(e *event.Event) {
	r.seen.events++
	r.seen.add(e.Answer)
	r.seen.add(e.Reasoning)
	for _, part := range e.Calls {
		r.seen.add(part.Name)
		r.seen.add(part.Arguments)
	}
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

// markers returns how many tokens a sound stream may leave out. vLLM sends no event for those that enclose reasoning.
func (r *reply) markers() int { return 4 + 16*min(1, r.record.ReasoningBytes) }

// shown returns how many tokens p shows by itself, and whether so many more were counted that it and some markers cannot hold them.
func (p progress) shown(counted, markers int) (tokens int, far bool) {
	const dense = 1.7 // some languages take that many more tokens than English
	if p.ids > 0 && p.ids >= p.events {
		return p.ids, counted > p.ids+markers+counted/50
	}
	tokens, inText := p.events, p.quarters/4
	if inText >= 2*p.events { // these are no single words
		tokens = inText
	}
	return tokens, float64(counted-markers-p.split/2) > dense*float64(max(p.events, inText))
}

// A decoding is a stretch of a reply, and the tokens that were generated in it. TPOT is the one over the other.
type decoding struct {
	from, to  time.Time
	tokens    int  // those that came at its start included; 0 if that is unknown
	first     int  // those
	estimated bool // the stream did not count them
	unseen    bool // tokens that the stream does not show were placed in one of its silences
}

// decoding matches the server's count of tokens with the times of the stream.
//
// Tokens that were counted but not shown took time, so the stream must have a silence that can hold them. Special
// tokens leave one before the finish reason or between two events, and hidden reasoning one before the first event.
func (r *reply) decoding() decoding {
	s, reasoning := &r.stream, r.usage.ReasoningTokens
	d := decoding{from: s.First, to: s.Last, tokens: r.record.OutputTokens}
	if s.Events == 0 {
		return d
	}
	if reasoning > 0 && r.record.ReasoningBytes == 0 {
		d.tokens = min(d.tokens, max(d.tokens-reasoning, r.seen.events, r.seen.ids))
	} else if _, summarised := r.preamble.shown(reasoning, r.markers()); summarised && r.preamble.events > 0 && d.tokens > reasoning {
		answer, events := d.tokens-reasoning, max(1, r.seen.events-r.preamble.events)
		return decoding{from: r.reasoned, to: s.Last, tokens: answer, first: max(1, answer/events), unseen: true}
	}
	d.first, d.estimated = r.firstTokens(d.tokens)
	seen := r.seen
	if r.called { // a tool's parser may hold back any number of ids
		seen.ids = 0
	}
	shown, far := seen.shown(d.tokens-r.blanks, r.markers())
	whole := s.Events <= 2*r.record.ToolCalls+1
	if r.called && (whole || !far) || seen.running >= d.tokens-1 { // a running count leaves no doubt
		return d
	}

	gap := s.Last.Sub(s.First)
	if s.Events > 2 {
		gap = (gap - s.LongestGap) / time.Duration(s.Events-2)
	}
	tail := r.finished.Sub(s.Last)
	if singly := gap * time.Duration(d.tokens-s.Events); seen.ids == 0 && singly*2/3 < tail && tail < singly*3/2 {
		shown = s.Events // whatever the text suggests, the silence is just what the rest takes at one token an event
	}
	unshown := d.tokens - shown
	needed := gap * time.Duration(s.Events) * time.Duration(unshown) / time.Duration(shown)
	enough := needed * 2 / 3 // the server's pace varies
	late := unshown > 1 && tail > max(shortSilence, 2*gap)
	placed := decoding{from: s.First, to: s.Last, tokens: d.tokens, unseen: true}
	placed.first, placed.estimated = r.firstTokens(shown)
	switch {
	case late && (far && tail >= enough || !far && tail <= 3*needed):
		placed.to = r.finished
	case !far || gap == 0:
		return d
	case s.LongestGap-gap >= enough:
	case r.since(s.First) >= record.Of(enough):
		placed.tokens = shown
	case r.called: // the rest may be its markup
		return d
	default:
		return decoding{to: s.Last}
	}
	return placed
}

// shortSilence may be a gateway's own delay.
const shortSilence = 20 * time.Millisecond

// time gives the record of a reply that succeeded its latencies.
func (r *reply) time(d decoding) {
	rec, s := &r.record, &r.stream
	if !r.answered.IsZero() {
		rec.Answer = r.since(r.answered)
	}
	if r.call.client.options.Unstreamed || rec.Inputs > 0 {
		rec.E2E = rec.End
		return
	}
	rec.TTFT, rec.E2E = r.since(s.First), r.since(d.to)
	rec.TTFTDoubt, rec.E2EDoubt = record.Of(s.FirstDoubt), record.Of(s.LastDoubt)
	if d.to.After(s.Last) {
		rec.E2EDoubt = record.Of(r.finishDoubt)
		rec.Bursts++
	}
	if rec.WholeCall() {
		return
	}
	if d.first > 1 {
		rec.FirstTokens, rec.FirstEstimated = d.first, d.estimated
	}
	if d.tokens > 1 {
		rec.TPOT = record.Of(d.to.Sub(d.from)) / record.Millis(max(1, d.tokens-d.first)) // 0 if all came at once
	}
	if s.Events > 1 {
		rec.ITL = record.Of(s.Last.Sub(s.First)) / record.Millis(s.Events-1)
		rec.MaxITL, rec.MaxITLDoubt = record.Of(s.LongestGap), record.Of(s.GapDoubt)
	}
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
	case 2*streamed < 3*all.events && !first.outweighs(all):
		// Most events are one token, whatever the length of their words.
		return min(first.events, most), r.record.Estimated
	}
	share := float64(first.bytes) / float64(max(1, all.bytes))
	return min(max(first.events, int(math.Round(share*float64(streamed)))), most), true
}
