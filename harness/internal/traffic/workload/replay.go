package workload

import (
	"fmt"
	"time"

	"github.com/slobench/slobench/harness/internal/traffic/recorded"
)

// Replay is the [Source] for a trace. It also knows when each request is due.
type Replay struct {
	trace    *recorded.Trace
	from, to time.Duration
	rows     []int32        // the positions in the trace of the rows that are sent
	tooLong  map[int32]bool // those of them that the server cannot take
	unsent   Unsent
}

// Unsent counts the rows of a trace's window that cannot be sent.
type Unsent struct {
	NoTokens    int `json:"no_tokens"`
	OverContext int `json:"over_context"`
	FirstLine   int `json:"first_line,omitempty"` // of the file
}

// NewReplay selects the rows between from and to (0 is the end) that have tokens.
// A row is never cut to fit: one that the server cannot take stays, as a request that fails unsent.
func NewReplay(trace *recorded.Trace, from, to time.Duration, fits func(input, output int) bool) (*Replay, error) {
	r := &Replay{trace: trace, from: from, to: to, tooLong: map[int32]bool{}}
	for i, row := range trace.Rows {
		switch {
		case row.At < from || to > 0 && row.At >= to:
			continue
		case row.Input == 0 || row.Output == 0:
			r.unsent.NoTokens++
		case max(row.Input, row.Output) > MaxTokens || !fits(int(row.Input), int(row.Output)):
			r.unsent.OverContext++
			r.rows, r.tooLong[int32(i)] = append(r.rows, int32(i)), true
		default:
			r.rows = append(r.rows, int32(i))
			continue
		}
		if r.unsent.FirstLine == 0 {
			r.unsent.FirstLine = int(row.Line)
		}
	}
	switch {
	case len(r.rows) > len(r.tooLong):
		return r, nil
	case r.unsent == Unsent{}:
		return nil, fmt.Errorf("the trace lasts %v and has no row in the window that starts at %v", trace.Rows[len(trace.Rows)-1].At, from)
	}
	return nil, fmt.Errorf("nothing to replay: %s", r.unsentText())
}

// Len returns how many rows are played.
func (r *Replay) Len() int { return len(r.rows) }

// Unsent returns how many rows cannot be sent.
func (r *Replay) Unsent() Unsent { return r.unsent }

// At returns when a row is due at the trace's own speed, the first being at 0.
func (r *Replay) At(index int) time.Duration { return r.row(index).At - r.row(0).At }

// Rate returns the mean requests a second at the trace's own speed, or 0 if all rows come at once.
func (r *Replay) Rate() float64 {
	if span := r.At(r.Len() - 1); span > 0 {
		return float64(r.Len()-1) / span.Seconds()
	}
	return 0
}

func (r *Replay) row(index int) recorded.Row { return r.trace.Rows[r.rows[index]] }

// Script implements [Source]. Equal block ids become equal text, so prompts
// really share the prefixes that the trace says they did.
func (r *Replay) Script(nonce uint64, index int) Script {
	at := max(index, -1-index) % r.Len()
	for index < 0 && r.tooLong[r.rows[at]] {
		at = (at + 1) % r.Len()
	}
	row := r.row(at)
	if r.tooLong[r.rows[at]] {
		return Script{Turns: []Request{{TooLong: fmt.Sprintf("line %d of the trace has %d tokens in and %d out, which is over the server's context", row.Line, row.Input, row.Output)}}}
	}
	var segments []Segment
	left := int(row.Input)
	if index >= 0 { // warm-up must not fill the cache for the first row
		for _, id := range r.trace.Blocks(row) {
			if n := min(left, recorded.BlockTokens); n > 0 {
				segments = append(segments, Segment{Seed: derive(nonce, forBlock) + id, Tokens: n})
				left -= n
			}
		}
	}
	if left > 0 {
		segments = append(segments, Segment{Seed: derive(nonce, forTurn) + uint64(index), Tokens: left})
	}
	return Script{Turns: []Request{{
		Messages:    []Message{{Role: User, Segments: segments}},
		InputTokens: int(row.Input), OutputTokens: int(row.Output),
		Shared: r.trace.HasBlocks(), TTFTLimit: row.TTFTLimit,
	}}}
}

// Traits implements [Source].
func (r *Replay) Traits() Traits {
	t := Traits{
		Description: fmt.Sprintf("%s, %d rows", r.trace.Name(), r.Len()),
		Shared:      r.trace.HasBlocks(),
	}
	if r.from > 0 {
		t.Description += fmt.Sprintf(" from %v", r.from)
	}
	if r.to > 0 {
		t.Description += fmt.Sprintf(" to %v", r.to)
	}
	if r.unsent != (Unsent{}) {
		t.Notes = []string{r.unsentText()}
	}
	return t
}

func (r *Replay) unsentText() string {
	u := r.unsent
	return fmt.Sprintf("%d of %d trace rows cannot be sent: %d have zero tokens and are left out, and %d are over the server's context and count as failed (the first is on line %d)",
		u.NoTokens+u.OverContext, u.NoTokens+r.Len(), u.NoTokens, u.OverContext, u.FirstLine)
}
