package workload

import (
	"fmt"
	"time"

	"github.com/slobench/slobench/harness/internal/traffic"
)

// Replay is the [Source] for a trace. It also knows when each request is due.
type Replay struct {
	trace    *traffic.Trace
	from, to time.Duration
	rows     []int32 // the positions in the trace of the rows that are sent
	unsent   Unsent
}

// Unsent counts the rows of a trace's window that cannot be sent.
type Unsent struct {
	NoTokens    int `json:"no_tokens"`
	OverContext int `json:"over_context"`
	FirstLine   int `json:"first_line,omitempty"` // of the file
}

// NewReplay selects the rows between from and to (0 is the end) whose lengths
// the server can take. A row is never cut to fit.
func NewReplay(trace *traffic.Trace, from, to time.Duration, fits func(input, output int) bool) (*Replay, error) {
	r := &Replay{trace: trace, from: from, to: to}
	for i, row := range trace.Rows {
		switch {
		case row.At < from || to > 0 && row.At >= to:
			continue
		case row.Input == 0 || row.Output == 0:
			r.unsent.NoTokens++
		case max(row.Input, row.Output) > MaxTokens || !fits(int(row.Input), int(row.Output)):
			r.unsent.OverContext++
		default:
			r.rows = append(r.rows, int32(i))
			continue
		}
		if r.unsent.FirstLine == 0 {
			r.unsent.FirstLine = int(row.Line)
		}
	}
	switch {
	case len(r.rows) > 0:
		return r, nil
	case r.unsent == Unsent{}:
		return nil, fmt.Errorf("the trace lasts %v and has no row in the window that starts at %v", trace.Rows[len(trace.Rows)-1].At, from)
	}
	return nil, fmt.Errorf("nothing to replay: %s", r.unsentText())
}

// Len returns how many rows are sent.
func (r *Replay) Len() int { return len(r.rows) }

// Unsent returns how many rows are not.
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

func (r *Replay) row(index int) traffic.Row { return r.trace.Rows[r.rows[index]] }

// Script implements [Source]. Equal block ids become equal text, so prompts
// really share the prefixes that the trace says they did.
func (r *Replay) Script(nonce uint64, index int) Script {
	row := r.row(max(index, -1-index) % r.Len())
	var segments []Segment
	left := int(row.Input)
	if index >= 0 { // warm-up must not fill the cache for the first row
		for _, id := range r.trace.Blocks(row) {
			if n := min(left, traffic.BlockTokens); n > 0 {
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
		Description: fmt.Sprintf("%s trace %.8s, %d rows", r.trace.Format, r.trace.SHA256, r.Len()),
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
	skipped := u.NoTokens + u.OverContext
	return fmt.Sprintf("%d of %d trace rows cannot be sent: %d have zero tokens and %d are over the server's context (the first is on line %d)",
		skipped, skipped+r.Len(), u.NoTokens, u.OverContext, u.FirstLine)
}
