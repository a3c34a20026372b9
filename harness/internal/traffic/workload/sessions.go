package workload

import (
	"fmt"
	"iter"

	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
)

// A turn is a row of a trace in the light of those before it in its session.
type turn struct {
	recorded.Row
	position       int
	carry          Carry
	prompt, images int // in all
	added          int // the tokens of prompt that are not carried
	addedImages    int
	opening        recorded.Row // the row whose blocks open what is added
}

// turns yields the rows that are sent of the session that begins at a position. If earlier
// ones lie before the window, the first adds the whole prompt that they would have built.
func (r *Replay) turns(position int) iter.Seq[turn] {
	return func(yield func(turn) bool) {
		var last turn
		var opening recorded.Row
		sent := false
		for i, more := position, true; more; i, more = r.trace.Next(i) {
			row := r.trace.Rows[i]
			if !r.hasTokens(row) { // it failed, and so left nothing in the history
				continue
			}
			t := r.follow(last, row)
			t.position = i
			if t.carry == CarryNothing {
				opening = row
			}
			last = t
			if !r.within(row) {
				continue
			}
			if !sent {
				t.carry, t.added, t.addedImages, t.opening = CarryNothing, t.prompt, t.images, opening
			}
			sent = true
			if !yield(t) {
				return
			}
		}
	}
}

// follow returns how a row continues the last turn, which is the zero one if it opens a session.
func (r *Replay) follow(last turn, row recorded.Row) turn {
	input, images := int(row.Input), r.trace.Images(row)+r.class.Images
	t := turn{Row: row, carry: CarryNothing, prompt: input, added: input, images: images, addedImages: images, opening: row}
	history := last.prompt + int(last.Output)
	switch {
	case last.prompt == 0:
	case r.trace.Adds:
		t.carry, t.prompt, t.images = CarryAll, history+input, last.images+images
	case r.trace.NamesBlocks(row): // they say exactly what it shares with the last prompt
	case input <= last.prompt || images < last.images: // the history was cut or summarised
	case input > history:
		t.carry, t.added, t.addedImages = CarryAll, input-history, images-last.images
	default: // the reply was not kept in full, as when it held reasoning
		t.carry, t.added, t.addedImages = CarryPrompt, input-last.prompt, images-last.images
	}
	return t
}

// fitting reports whether the server can take a turn.
func (r *Replay) fitting(t turn) bool {
	inputs := max(1, r.class.Batch)
	return max(t.prompt, int(t.Output)) <= MaxTokens && !r.overPixels(t) && r.fits((t.prompt+inputs-1)/inputs, r.output(t))
}

func (r *Replay) overPixels(t turn) bool {
	size := r.class.imageSize()
	return t.images > maxPixelsOfRequest/(size.Width*size.Height)
}

func (r *Replay) output(t turn) int {
	if !apis.Generates(r.class.API) {
		return 0
	}
	return int(t.Output)
}

// Script implements [Source]. Its times are at the trace's own speed.
func (r *Replay) Script(nonce uint64, index int) (script Script) {
	for at := max(index, -1-index) % r.Len(); ; at = (at + 1) % r.Len() {
		head := int(r.arrivals[at])
		for before, ok := r.trace.Previous(head); ok; before, ok = r.trace.Previous(head) {
			head = before
		}
		script = Script{Conversation: r.sessions}
		for t := range r.turns(head) {
			request := r.request(t, nonce, index, len(script.Turns))
			if script.Turns != nil {
				delay, follows := r.trace.Delay(t.Row)
				request.Carry, request.After, request.Timed = t.carry, delay, !follows
				if request.Timed {
					request.After = t.At - r.first(at).At
				}
			}
			script.Turns = append(script.Turns, request)
		}
		if index >= 0 || script.Turns[0].TooLong == "" { // warm-up passes over what cannot be sent
			return script
		}
	}
}

// request returns what the nth turn of an arrival adds. Equal block ids become
// equal text, so prompts really share the prefixes that the trace says they did.
func (r *Replay) request(t turn, nonce uint64, index, nth int) Request {
	switch {
	case r.overPixels(t):
		return Request{TooLong: fmt.Sprintf("line %d of the trace has %d images, which is over the %d pixels of one request: "+
			"lower SLOBENCH_IMAGE_SIZE", t.Line, t.images, maxPixelsOfRequest)}
	case !r.fitting(t):
		return Request{TooLong: fmt.Sprintf("line %d of the trace has %d tokens in and %d out, which is over the server's context",
			t.Line, t.prompt, t.Output)}
	}
	var segments []Segment
	left := t.added
	if index >= 0 { // warm-up must not fill the cache for the first row
		known := min(left, int(t.opening.Input))
		for _, id := range r.trace.Blocks(t.opening) {
			if n := min(known, r.trace.BlockTokens); n > 0 {
				segments = append(segments, Segment{Seed: derive(nonce, forBlock) + id, Tokens: n})
				left, known = left-n, known-n
			}
		}
	}
	if left > 0 {
		segments = append(segments, Segment{Seed: derive(nonce, forTurn, nth) + uint64(index), Tokens: left})
	}
	pictured := r.class
	pictured.Images = t.addedImages

	request := r.class.request()
	request.Messages = []Message{{Role: User, Segments: segments, Images: pictured.images(nonce, index, nth)}}
	if r.class.Batch > 1 {
		request.Messages = batchOf(t.added, r.class.Batch, nonce, index)
	}
	if t.images == 0 && !r.class.structured() { // only the server knows how many tokens those take
		request.InputTokens = t.added
	}
	request.OutputTokens, request.Shared, request.TTFTLimit = r.output(t), r.shared(), t.TTFTLimit
	return request
}

// batchOf divides so many tokens evenly among up to n inputs.
func batchOf(tokens, n int, nonce uint64, index int) (inputs []Message) {
	for i := range min(n, tokens) {
		own := Segment{Seed: derive(nonce, forTurn, i) + uint64(index), Tokens: (tokens + n - 1 - i) / n}
		inputs = append(inputs, Message{Role: User, Segments: []Segment{own}})
	}
	return inputs
}
