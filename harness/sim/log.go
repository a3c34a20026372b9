package sim

import (
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

const logSchema = 1

// Entry is what really happened to one request to the model. A time is zero if
// the request never got that far.
type Entry struct {
	Schema    int    `json:"schema"`               // the version of this format
	Number    int    `json:"number,omitempty"`     // as a [Fault] counts; 0 if it was not counted
	RequestID string `json:"request_id,omitempty"` // the X-Request-Id header
	Route     string `json:"route"`
	Model     string `json:"model,omitempty"` // the model or the adapter that served it

	// Arrived is when the request's first bytes came in: the kernel's receive
	// time for a socket on Linux, elsewhere the time that they were read.
	Arrived time.Time `json:"arrived"`
	// Read is when the server had read all of it.
	Read time.Time `json:"read"`
	// Admitted is when it first left the queue, by the engine's timetable.
	Admitted time.Time `json:"admitted,omitzero"`
	// FirstToken and LastToken are read from the clock just before the write
	// that carried that token. They are equal for an unstreamed or buffered reply.
	FirstToken time.Time `json:"first_token,omitzero"`
	LastToken  time.Time `json:"last_token,omitzero"`
	// Late is the furthest that any of its tokens fell behind the timetable,
	// because the simulator lacked CPU or the client did not read.
	Late time.Duration `json:"late_ns"`

	PromptTokens int `json:"prompt_tokens"`
	CachedTokens int `json:"cached_tokens"`
	OutputTokens int `json:"output_tokens"`          // those written
	FirstTokens  int `json:"first_tokens,omitempty"` // those up to the end of a stream's first event; 0 stands for one
	Inputs       int `json:"inputs,omitempty"`       // the texts that were embedded or ranked; their reply counts as a first token
	Preemptions  int `json:"preemptions,omitempty"`

	Status  int       `json:"status,omitempty"` // HTTP status; 0 if none was sent
	Fault   FaultKind `json:"fault,omitempty"`
	Outcome Outcome   `json:"outcome"`
}

// TTFT returns the time from arrival to the first token, or 0 if there was none.
func (e Entry) TTFT() time.Duration {
	if e.OutputTokens == 0 && (e.Inputs == 0 || e.FirstToken.IsZero()) {
		return 0
	}
	return e.FirstToken.Sub(e.Arrived)
}

// TPOT returns the mean time of the tokens after the first event, or 0 if there were none.
func (e Entry) TPOT() time.Duration {
	timed := e.OutputTokens - max(1, e.FirstTokens)
	if timed < 1 {
		return 0
	}
	return e.LastToken.Sub(e.FirstToken) / time.Duration(timed)
}

// Outcome is how a request ended.
type Outcome string

// Every request ends in one of these ways.
const (
	Completed    Outcome = "completed"    // answered in full, without a fault
	Rejected     Outcome = "rejected"     // a wrong key, model, length or body
	Faulted      Outcome = "faulted"      // got the entry's Fault
	Disconnected Outcome = "disconnected" // the client left first
	Aborted      Outcome = "aborted"      // the server closed or died first
)

// A journal keeps entries, or writes them to out if that is set.
type journal struct {
	mu      sync.Mutex
	out     io.Writer
	entries []Entry
	err     error // of the first write that failed
}

func (j *journal) add(e Entry) {
	j.mu.Lock()
	defer j.mu.Unlock()
	switch {
	case j.out == nil:
		j.entries = append(j.entries, e)
	case j.out != io.Discard && j.err == nil:
		if err := json.NewEncoder(j.out).Encode(e); err != nil {
			j.err = fmt.Errorf("writing the simulator's log: %w", err)
		}
	}
}

// Log returns an entry for each request to the model that has ended, in the
// order that they ended. A request is in it before its client can see the end
// of the reply, and after [Server.Close] all are. See also [Config.Log].
func (s *Server) Log() []Entry {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	return slices.Clone(s.journal.entries)
}
