package workload

import (
	"fmt"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
)

// Replay is the [Source] for a trace. It also knows when each arrival is due. An arrival is a row, or all the rows of a session.
type Replay struct {
	trace    *recorded.Trace
	from, to time.Duration
	class    Class
	fits     func(input, output int) bool

	arrivals []int32 // the position in the trace of the first row that each sends
	rows     int
	end      time.Duration // the time of the last row
	unsent   Unsent

	// What occurs among the rows that are sent.
	sessions, delays, replies, images bool
}

// Unsent counts the rows of a trace's window that cannot be sent.
type Unsent struct {
	NoTokens    int `json:"no_tokens"`
	OverContext int `json:"over_context"`
	FirstLine   int `json:"first_line,omitempty"` // of the file
}

// ForTrace returns what a trace's rows take from a workload: the route, model, body, batch size and images of its
// only class. Nothing says to which class of a mix a row belongs, so a mix gives only a route that all of them name.
func ForTrace(classes []Class) Class {
	switch {
	case len(classes) == 1:
		c := classes[0]
		return Class{
			API: c.API, Model: c.Model, ExtraBody: c.ExtraBody, PublicBody: c.PublicBody, Batch: c.Batch, Images: c.Images, ImageSize: c.ImageSize,
		}
	case len(classes) == 0, slices.ContainsFunc(classes, func(c Class) bool { return c.API != classes[0].API }):
		return Class{}
	}
	return Class{API: classes[0].API}
}

// NewReplay selects the rows between from and to (0 is the end) that have tokens. The class is from [ForTrace].
// A row is never cut to fit: one that the server cannot take stays, as a request that fails unsent.
func NewReplay(trace *recorded.Trace, from, to time.Duration, class Class, fits func(input, output int) bool) (*Replay, error) {
	r := &Replay{trace: trace, from: from, to: to, class: class, fits: fits}
	playable := false
	for i, row := range trace.Rows {
		if r.within(row) && !r.hasTokens(row) {
			r.unsent.NoTokens++
			r.noteUnsent(row)
		}
		if _, continues := trace.Previous(i); continues {
			continue
		}
		first := true
		for t := range r.turns(i) {
			if first {
				r.arrivals, playable = append(r.arrivals, int32(t.position)), playable || r.fitting(t)
			}
			r.add(t, first)
			first = false
		}
	}
	slices.Sort(r.arrivals) // a session's first rows may have been left out
	switch {
	case r.images && !apis.Generates(class.API):
		return nil, fmt.Errorf("the trace has images, which the %s route does not take: leave them out with SLOBENCH_TRACE_COLUMNS=images=none",
			class.API)
	case playable:
		return r, nil
	case r.unsent == Unsent{}:
		return nil, fmt.Errorf("the trace lasts %v and has no row in the window that starts at %v", trace.Rows[len(trace.Rows)-1].At, from)
	}
	return nil, fmt.Errorf("nothing to replay: %s", r.unsentText())
}

func (r *Replay) add(t turn, first bool) {
	r.rows, r.end = r.rows+1, max(r.end, t.At)
	r.sessions, r.replies = r.sessions || !first, r.replies || !first && t.carry == CarryAll
	if !first && !r.delays {
		_, r.delays = r.trace.Delay(t.Row)
	}
	r.images = r.images || t.images > 0
	if !r.fitting(t) {
		r.unsent.OverContext++
		r.noteUnsent(t.Row)
	}
}

func (r *Replay) noteUnsent(row recorded.Row) {
	if line := int(row.Line); r.unsent.FirstLine == 0 || line < r.unsent.FirstLine {
		r.unsent.FirstLine = line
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

// Rows returns how many rows are played, which is the number of requests.
func (r *Replay) Rows() int { return r.rows }

// HasSessions reports whether some arrival has several turns.
func (r *Replay) HasSessions() bool { return r.sessions }

// Unsent returns how many rows cannot be sent.
func (r *Replay) Unsent() Unsent { return r.unsent }

// At returns when an arrival is due at the trace's own speed, the first being at 0.
func (r *Replay) At(index int) time.Duration { return r.first(index).At - r.first(0).At }

// Span returns the time from the first row to the last, at the trace's own speed.
func (r *Replay) Span() time.Duration { return r.end - r.first(0).At }

// Rate returns the mean arrivals a second at the trace's own speed, or 0 if all come at once.
func (r *Replay) Rate() float64 {
	if span := r.At(r.Len() - 1); span > 0 {
		return float64(r.Len()-1) / span.Seconds()
	}
	return 0
}

func (r *Replay) first(index int) recorded.Row { return r.trace.Rows[r.arrivals[index]] }

// Overview says how the trace was read, so that a wrong unit or column shows before any time is spent on it.
func (r *Replay) Overview() string {
	s := "Trace: " + plain.Count(r.rows, "request")
	if r.sessions {
		s += " in " + plain.Count(r.Len(), "session")
	}
	if span := r.Span(); span > 0 {
		s += fmt.Sprintf(" over %v, at a mean of %s requests/s",
			span.Round(min(span, time.Millisecond)), plain.Figure(float64(r.rows-1)/span.Seconds()))
	} else {
		s += " at one moment"
	}
	if r.delays {
		s += " if replies took no time"
	}
	s += ". Its times were read as " + r.trace.Times
	if r.trace.HasBlocks() {
		s += fmt.Sprintf(", and its blocks have %d tokens", r.trace.BlockTokens)
	}
	if r.sessions && r.trace.Adds {
		s += ". A later turn's input is what it adds to its session"
	} else if r.sessions {
		s += ". A later turn's input is its whole prompt"
	}
	return s + "."
}

// Traits implements [Source].
func (r *Replay) Traits() Traits {
	t := Traits{
		Description:  fmt.Sprintf("%s, %d rows", r.trace.Name(), r.rows),
		Shared:       r.shared(),
		RealText:     r.replies || r.images,
		Structured:   r.images || r.class.structured(),
		Destinations: []Destination{r.class.request().To},
	}
	if r.sessions {
		t.Description += " in " + plain.Count(r.Len(), "session")
	}
	if r.from > 0 {
		t.Description += fmt.Sprintf(" from %v", r.from)
	}
	if r.to > 0 {
		t.Description += fmt.Sprintf(" to %v", r.to)
	}
	if r.images && r.class.Images == 0 {
		t.Description += fmt.Sprintf(", images of %v", r.class.imageSize())
		t.Notes = append(t.Notes,
			"the trace's images are sent on top of its input lengths, so prompts are longer than recorded if those lengths count the images too")
	}
	t.Description += r.class.extras()
	if r.unsent != (Unsent{}) {
		t.Notes = append(t.Notes, r.unsentText())
	}
	return t
}

func (r *Replay) shared() bool { return r.trace.HasBlocks() || r.sessions }

func (r *Replay) unsentText() string {
	u := r.unsent
	return fmt.Sprintf("%d of %d trace rows cannot be sent: "+
		"%d have zero tokens and are left out, and %d are over the server's context and count as failed (the first is on line %d)",
		u.NoTokens+u.OverContext, u.NoTokens+r.rows, u.NoTokens, u.OverContext, u.FirstLine)
}
