package workload

import (
	"cmp"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
)

// Replay is the [Source] for a trace. It also knows when each arrival is due. An arrival is a row, or all the rows of a session.
type Replay struct {
	Rows        int  // that are played, which is the number of requests
	HasSessions bool // some arrival has several turns
	Unsent      Unsent

	trace    *recorded.Trace
	from, to time.Duration
	class    Class
	fits     func(input, output int) bool

	arrivals   []int32       // the position in the trace of the first row that each sends
	end        time.Duration // the time of the last row
	lacking    int           // of the rows with no tokens, those that have no value rather than a 0
	firstEmpty int32         // the line of the first of either
	primer     turn          // the one with the longest cached prefix
	period     time.Duration
	playable   bool // the server can take some arrival

	// A [Sample] has these.
	whole     *Replay  // the stretch whose traits it has
	standsFor []string // the classes of its stretches
	origins   []origin // by arrival
	known     blocks   // that the server has before it begins, and so have the same text in every cycle and load

	// What occurs among the rows that are sent.
	delays, replies, images bool
}

// An origin says which stretch an arrival of a sample comes from, and when it is due in the sample.
type origin struct {
	stretch *Replay
	at      time.Duration
}

// Unsent counts the rows of a trace's window that cannot be sent.
type Unsent struct {
	NoTokens    int `json:"no_tokens"`
	OverContext int `json:"over_context"`
	FirstLine   int `json:"first_line,omitempty"` // of the file
}

// ForTrace returns what a trace's rows take from a workload: the route, model, body, batch size and images of its
// only class. A mix gives only a route that all of its classes name.
func ForTrace(classes []Class) Class {
	switch {
	case len(classes) == 1:
		c := classes[0]
		return Class{
			API: c.API, Model: c.Model, ExtraBody: c.ExtraBody, PublicBody: c.PublicBody, Batch: c.Batch, Images: c.Images, ImageSize: c.ImageSize,
			Credentials: c.Credentials,
		}
	case len(classes) == 0, slices.ContainsFunc(classes, func(c Class) bool { return c.API != classes[0].API }):
		return Class{}
	}
	return Class{API: classes[0].API}
}

// NewReplay selects the rows between from and to (0 is the end) that have tokens. The class is from [ForTrace].
// A row is never cut to fit: one that the server cannot take stays, as a request that fails unsent.
func NewReplay(trace *recorded.Trace, from, to time.Duration, class Class, fits func(input, output int) bool) (*Replay, error) {
	r := (&Replay{trace: trace, class: class, fits: fits}).window(from, to)
	switch {
	case r.images && !apis.Generates(class.API):
		return nil, fmt.Errorf("the trace has images, which the %s route does not take: leave them out with SLOBENCH_TRACE_COLUMNS=images=none",
			class.API)
	case r.playable && recorded.TooManyLeftOut(r.Unsent.NoTokens, r.Unsent.NoTokens-r.lacking, r.Unsent.NoTokens+r.Rows):
		return nil, fmt.Errorf("%d of %d trace rows cannot be sent, the first on line %d: %d lack a length, and %d have zero tokens. "+
			"The other rows are only part of the load, so fill in the lengths, or remove these rows if they asked nothing of the server",
			r.Unsent.NoTokens, r.Unsent.NoTokens+r.Rows, r.firstEmpty, r.lacking, r.Unsent.NoTokens-r.lacking)
	case r.playable:
		return r, nil
	case r.Unsent == Unsent{}:
		return nil, fmt.Errorf("the trace lasts %v and has no row in the window that starts at %v", trace.Rows[len(trace.Rows)-1].At, from)
	}
	return nil, fmt.Errorf("nothing to replay: %s", r.unsentText())
}

// window returns the replay of another part of the same trace, for the same server.
func (r *Replay) window(from, to time.Duration) *Replay {
	w := &Replay{trace: r.trace, from: from, to: to, class: r.class, fits: r.fits}
	w.selectRows()
	return w
}

func (r *Replay) selectRows() {
	var lives float64 // the nanoseconds that sessions last, in all
	for i, row := range r.trace.Rows {
		if r.within(row) && !r.hasTokens(row) {
			r.Unsent.NoTokens++
			r.firstEmpty = min(cmp.Or(r.firstEmpty, row.Line), row.Line)
			if r.trace.LacksLength(row) {
				r.lacking++
			}
			r.noteUnsent(row)
		}
		if _, continues := r.trace.Previous(i); continues {
			continue
		}
		var opened, closed time.Duration
		turns := 0
		for t := range r.turns(i) {
			if turns == 0 {
				r.arrivals, r.playable, opened = append(r.arrivals, int32(t.position)), r.playable || r.fitting(t), t.At
			}
			r.add(t, turns == 0)
			turns, closed = turns+1, t.At
		}
		lives += float64(cycle(closed-opened, turns))
	}
	slices.Sort(r.arrivals) // a session's first rows may have been left out
	if n := r.Len(); n > 0 && r.At(n-1) > 0 {
		moments := lo.CountBy(lo.Range(n), func(i int) bool { return i == 0 || r.At(i) > r.At(i-1) })
		r.period = max(cycle(r.At(n-1), moments), time.Duration(lives/float64(n)))
	}
}

// cycle returns the span of n events plus their mean gap, which is the time that they stand for.
func cycle(span time.Duration, n int) time.Duration {
	if n < 2 {
		return 0
	}
	return span + min(span/time.Duration(n-1), math.MaxInt64-span)
}

func (r *Replay) add(t turn, first bool) {
	r.Rows, r.end = r.Rows+1, max(r.end, t.At)
	r.HasSessions, r.replies = r.HasSessions || !first, r.replies || !first && t.carry == CarryAll
	if !first && !r.delays {
		_, r.delays = r.trace.Delay(t.Row)
	}
	r.images = r.images || t.images > 0
	if !r.fitting(t) {
		r.Unsent.OverContext++
		r.noteUnsent(t.Row)
	} else if r.cached(t) > r.cached(r.primer) {
		r.primer = t
	}
}

func (r *Replay) noteUnsent(row recorded.Row) {
	if line := int(row.Line); r.Unsent.FirstLine == 0 || line < r.Unsent.FirstLine {
		r.Unsent.FirstLine = line
	}
}

func (r *Replay) within(row recorded.Row) bool {
	return row.At >= r.from && (r.to == 0 || row.At < r.to)
}

func (r *Replay) hasTokens(row recorded.Row) bool {
	return row.Input > 0 && (row.Output > 0 || !apis.Generates(r.class.API))
}

// Len returns the number of arrivals.
func (r *Replay) Len() int { return len(r.arrivals) }

// At returns when an arrival is due at the trace's own speed, the first being at 0.
func (r *Replay) At(index int) time.Duration {
	if r.origins != nil {
		return r.origins[index].at
	}
	return r.first(index).At - r.first(0).At
}

// Span returns the time from the first row to the last, at the trace's own speed.
func (r *Replay) Span() time.Duration { return r.end - r.first(0).At }

// Period returns the time from one cycle's first arrival to the next one's when the trace is played in a loop at its own speed,
// or 0 if all arrive at once. It is the span of the arrivals plus the mean gap between their moments. If the mean session lasts longer,
// it is that long, since cycles would otherwise pile up to a load that the trace never had.
func (r *Replay) Period() time.Duration { return r.period }

// Rate returns the mean requests a second of such a loop, counting every turn of a session, or 0 if all arrive at once.
func (r *Replay) Rate() float64 {
	if r.period == 0 {
		return 0
	}
	return float64(r.Rows) / r.period.Seconds()
}

func (r *Replay) first(index int) recorded.Row { return r.trace.Rows[r.arrivals[index]] }

// Overview says how the trace was read, so that a wrong unit or column shows before any time is spent on it.
func (r *Replay) Overview() string {
	span, pace := r.Span(), "at one moment"
	if span > 0 {
		pace = fmt.Sprintf("over %v, at a mean of %s requests/s",
			span.Round(min(span, time.Millisecond)), plain.Figure(float64(r.Rows-1)/span.Seconds()))
	}
	return "Trace: " + plain.Count(r.Rows, "request") + r.inSessions() + " " + pace + clause(r.delays, " if replies took no time") +
		". Its times were read as " + r.trace.Times + clause(r.trace.HasBlocks(), ", and its blocks have %d tokens", r.trace.BlockTokens) +
		clause(r.trace.Tick > 0, ". Its times come in steps of %v, so the requests of each step are spread over it at random", r.trace.Tick) +
		clause(r.HasSessions && r.trace.Adds, ". A later turn's input is what it adds to its session") +
		clause(r.HasSessions && !r.trace.Adds, ". A later turn's input is its whole prompt") +
		clause(r.trace.Classes != nil, ". Its classes are %s", plain.List(r.trace.Classes)) +
		clause(r.trace.HasCached, ". Its rows say how many of their tokens were cached") +
		clause(r.trace.Unread != nil, ". Only named columns are read: to use more of them, add %s to SLOBENCH_TRACE_COLUMNS",
			strings.Join(r.trace.Unread, ",")) + "."
}

// HasClasses reports whether rows name their classes.
func (r *Replay) HasClasses() bool { return r.trace.Classes != nil }

func (r *Replay) inSessions() string {
	return clause(r.HasSessions, " in %s", plain.Count(r.Len(), "session"))
}

// Traits implements [Source]. The description is a format, and must not be reworded.
func (r *Replay) Traits() Traits {
	if r.whole != nil {
		t := r.whole.Traits()
		t.Classes = r.standsFor
		return t
	}
	t := Traits{
		Description:  fmt.Sprintf("%s, %d rows", r.trace.Name(), r.Rows) + r.inSessions(),
		Shared:       r.shared(),
		RealText:     r.replies || r.images,
		Structured:   r.images || r.class.structured(),
		Destinations: []Destination{r.class.request().To},
	}
	t.Description += clause(r.from > 0, " from %v", r.from) + clause(r.to > 0, " to %v", r.to)
	if r.images && r.class.Images == 0 {
		t.Description += fmt.Sprintf(", images of %v", r.class.imageSize())
		t.Notes = append(t.Notes,
			"the trace's images are sent on top of its input lengths, so prompts are longer than recorded if those lengths count the images too")
	}
	t.Description += r.class.extras()
	if r.Unsent != (Unsent{}) {
		t.Notes = append(t.Notes, r.unsentText())
	}
	return t
}

func (r *Replay) shared() bool { return r.trace.HasBlocks() || r.trace.HasCached || r.HasSessions }

func (r *Replay) unsentText() string {
	u := r.Unsent
	return fmt.Sprintf("%d of %d trace rows cannot be sent: "+
		"%d have zero tokens and are left out, and %d are over the server's context and count as failed (the first is on line %d)",
		u.NoTokens+u.OverContext, u.NoTokens+r.Rows, u.NoTokens, u.OverContext, u.FirstLine)
}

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

// turnsOf yields the rows that an arrival sends.
func (r *Replay) turnsOf(index int) iter.Seq[turn] {
	head := int(r.arrivals[index])
	for before, ok := r.trace.Previous(head); ok; before, ok = r.trace.Previous(head) {
		head = before
	}
	if r.origins != nil {
		return r.origins[index].stretch.turns(head)
	}
	return r.turns(head)
}

// follow returns how a row continues the last turn, which is the zero one if it opens a session.
func (r *Replay) follow(last turn, row recorded.Row) turn {
	input, images := int(row.Input), r.trace.Images(row)+r.class.Images
	t := turn{Row: row, carry: CarryNothing, prompt: input, added: input, images: images, addedImages: images, opening: row}
	history := last.prompt + int(last.Output)
	switch {
	case last.prompt == 0:
	case r.trace.Adds && r.missed(last, row):
		t.prompt, t.added, t.images, t.addedImages = history+input, history+input, last.images+images, last.images+images
	case r.trace.Adds:
		t.carry, t.prompt, t.images = CarryAll, history+input, last.images+images
	case r.trace.NamesBlocks(row): // they say exactly what it shares with the last prompt
	case r.missed(last, row):
	case input <= last.prompt || images < last.images: // the history was cut or summarised
	case input > history:
		t.carry, t.added, t.addedImages = CarryAll, input-history, images-last.images
	default: // the reply was not kept in full, as when it held reasoning
		t.carry, t.added, t.addedImages = CarryPrompt, input-last.prompt, images-last.images
	}
	return t
}

// missed reports whether a row says that the last turn's prompt was not in the cache. Caches round a hit down to their blocks.
func (r *Replay) missed(last turn, row recorded.Row) bool {
	cached, said := r.trace.Cached(row)
	return said && !r.trace.NamesBlocks(row) && 10*cached < 9*last.prompt
}

// cached returns how many tokens of the common prefix a turn opens with. History and blocks bring their own hits.
func (r *Replay) cached(t turn) int {
	if t.carry != CarryNothing || r.trace.NamesBlocks(t.opening) {
		return 0
	}
	cached, _ := r.trace.Cached(t.Row)
	return min(cached, t.added-1)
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
	if index == -1 && r.cached(r.primer) > 0 { // warm-up shows the server all of the common prefix
		return Script{Turns: []Request{r.request(r.primer, nonce, index, 0)}, Conversation: r.HasSessions}
	}
	for at := max(index, -1-index) % r.Len(); ; at = (at + 1) % r.Len() {
		script = Script{Conversation: r.HasSessions}
		for t := range r.turnsOf(at) {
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
	class := r.trace.Class(t.Row)
	switch {
	case r.overPixels(t):
		return Request{Class: class, TooLong: fmt.Sprintf("line %d of the trace has %d images, which is over the %d pixels of one request: "+
			"lower SLOBENCH_IMAGE_SIZE", t.Line, t.images, maxPixelsOfRequest)}
	case !r.fitting(t):
		return Request{Class: class, TooLong: fmt.Sprintf("line %d of the trace has %d tokens in and %d out, which is over the server's context",
			t.Line, t.prompt, t.Output)}
	}
	var segments []Segment
	left := t.added
	if n := r.cached(t); n > 0 { // it takes no nonce, since the server must have seen it before
		segments, left = append(segments, Segment{Seed: derive(0, forPrefix), Tokens: n}), left-n
	}
	if index >= 0 { // warm-up must not fill the cache for the first row
		known := min(left, int(t.opening.Input))
		for _, id := range r.trace.Blocks(t.opening) {
			if n := min(known, r.trace.BlockTokens); n > 0 {
				segments = append(segments, Segment{Seed: derive(lo.Ternary(r.known[id], 0, nonce), forBlock) + id, Tokens: n})
				left, known = left-n, known-n
			}
		}
	}
	if left > 0 {
		segments = append(segments, Segment{Seed: derive(nonce, forTurn, nth) + uint64(index), Tokens: left})
	}

	request := r.class.request()
	request.Class = class
	request.Messages = []Message{{Role: User, Segments: segments, Images: r.class.images(t.addedImages, nonce, index, nth)}}
	if r.class.Batch > 1 {
		request.Messages = batchOf(t.added, r.class.Batch, nonce, index)
	}
	if t.images == 0 && !r.class.structured() { // only the server knows how many tokens those take
		request.InputTokens = t.added
	}
	request.OutputTokens, request.Shared, request.TTFTLimit = r.output(t), r.shared(), r.trace.TTFTLimit(t.Row)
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
