// Package drive sends a load and yields one record per request.
//
// It owns the clock: it decides when to dial and when to send, and measures how
// long each request waited after it was due. What is sent and how the reply is
// read is the business of package dialect.
package drive

import (
	"context"
	"iter"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// Load says what to send and when. It is an open loop if Times is set, and a
// closed one otherwise.
type Load struct {
	// ID opens each request's X-Request-Id, which goes on with its index and turn.
	ID     string
	Script func(index int) workload.Script

	// Arrivals end at whichever comes first. Zero is no bound.
	Count    int
	Duration time.Duration

	// Times yields the index of each arrival and when it is due.
	Times       iter.Seq2[int, time.Duration]
	MaxInFlight int       // 0: no cap
	Origin      time.Time // when time 0 is due; the zero value is as soon as possible

	Concurrency int
	Waves       bool // refill all slots together, not each at once
	// First and Since continue a closed loop that has paused: its next index, and the time on its clock.
	First int
	Since time.Duration

	// Retries is how often a request that meets a transient failure is sent again,
	// RetryDelay apart or as the server asks. Only its last attempt is recorded, so a load that is judged has none.
	Retries    int
	RetryDelay time.Duration

	KeepReplies bool // each record carries the text of its reply

	Cancel *Cancellation // nil if no request is given up

	// Timeout, if set, may give a request a shorter timeout than the client's.
	Timeout func(workload.Request) time.Duration
	// Admit, if set, is asked before each request is sent. A refusal stops the load.
	Admit func(workload.Request) bool
}

// A Run is a load under way.
type Run struct {
	// Records yields each request as it ends, and is closed when the load has
	// drained. Requests that the context cut short yield nothing.
	Records <-chan record.Request
	Stop    func() // ends the arrivals; what is in flight still finishes
	TimeOut func() // makes every request that is in flight, or still to be sent, time out

	load     Load
	client   *dialect.Client
	records  chan record.Request
	stopped  <-chan struct{}
	replies  context.Context // ends with the load's, or with TimeOut
	unbuilt  chan struct{}   // has a value for each arrival of an open loop that waits to be built
	inFlight sync.WaitGroup
	origin   atomic.Pointer[time.Time]
	arrived  atomic.Int64
	open     atomic.Int64
	inputs   atomic.Int64 // of the open requests
	peak     atomic.Int64
	refused  atomic.Bool

	mu         sync.Mutex
	unanswered time.Time // when the first request that the context cut short was due
}

// Start begins a load. The caller must read Records until it is closed.
func Start(ctx context.Context, client *dialect.Client, load Load) *Run {
	// Room enough that a slow disk never holds up a closed loop's next request.
	records := make(chan record.Request, 4096)
	sending, stop := context.WithCancel(ctx)
	r := &Run{Records: records, load: load, client: client, records: records, stopped: sending.Done(), Stop: stop}
	r.unbuilt = make(chan struct{}, mostUnbuilt)
	r.replies, r.TimeOut = context.WithCancel(ctx)
	go func() {
		defer close(records)
		defer r.TimeOut()
		defer stop()
		if load.Times != nil {
			r.openLoop(ctx)
		} else {
			r.closedLoop(ctx)
		}
		r.inFlight.Wait()
	}()
	return r
}

// Arrived returns how many arrivals have come due so far.
func (r *Run) Arrived() int { return int(r.arrived.Load()) }

// Open returns how many requests are in flight, counting each input of a batch as one.
func (r *Run) Open() int { return int(r.inputs.Load()) }

// Peak returns the most requests that have been in flight at once.
func (r *Run) Peak() int { return int(r.peak.Load()) }

// Refused reports whether Admit stopped the load.
func (r *Run) Refused() bool { return r.refused.Load() }

// Unanswered returns when the first request that the context cut short was due, or infinity if there is none.
func (r *Run) Unanswered() record.Millis {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unanswered.IsZero() {
		return record.Millis(math.Inf(1))
	}
	return record.Of(r.unanswered.Sub(*r.origin.Load()))
}

// lose notes that a request which was due at some time will have no record.
func (r *Run) lose(due time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.unanswered.IsZero() || due.Before(r.unanswered) {
		r.unanswered = due
	}
}

// Elapsed returns the time since the first request was due, or 0 before that.
func (r *Run) Elapsed() time.Duration {
	if origin := r.origin.Load(); origin != nil {
		return max(0, time.Since(*origin))
	}
	return 0
}

// over reports whether an arrival lies beyond the end of the load.
func (r *Run) over(index int, due time.Duration) bool {
	return closed(r.stopped) || r.load.Count > 0 && index >= r.load.Count || r.load.Duration > 0 && due >= r.load.Duration
}

// sleepUntil reports whether t came before done was closed.
func sleepUntil(t time.Time, done <-chan struct{}) bool {
	if wait := time.Until(t); wait > 0 {
		select {
		case <-time.After(wait):
		case <-done:
		}
	}
	return !closed(done)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
