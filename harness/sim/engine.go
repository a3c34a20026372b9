package sim

import (
	"context"
	"time"

	"github.com/slobench/slobench/harness/internal/batch"
)

// An engine decides when each token is due. Like a real one, it does not wait
// for clients to read.
type engine interface {
	// submit queues s. The caller must release it.
	submit(s *sequence)
	// play calls emit as each of the first n tokens of s falls due, one at a
	// time. It stops and returns false if emit does, or ctx ends.
	play(ctx context.Context, s *sequence, n int, emit emitter) bool
	// release frees whatever s still holds. After it, the engine leaves s alone.
	release(s *sequence)
	// loseSlot takes up one slot for good. It counts as running.
	loseSlot()
	gauges() gauges
}

// An emitter is given token i, and when that was due.
type emitter func(i int, due time.Time) bool

// gauges is an engine's state, for /metrics.
type gauges struct {
	running, waiting int
	preemptions      int
	kvUse            float64 // 0 to 1
}

// A sequence is a request as an engine sees it.
type sequence struct {
	ready          time.Time // when all of the request had arrived
	prompt, output int       // tokens
	blocks         []uint64  // of the prompt; nil if it bypasses the prefix cache
	wake           chan struct{}
	socket         *socket // to its client; nil if emitting a token may wait, which a pacer must not

	// The engine sets these, under its lock.
	admitted    time.Time
	cached      int
	preemptions int

	// For a batchEngine. It adds the due times of tokens to produced. The request's goroutine
	// works through taken, then swaps the two, so that neither is allocated again.
	scheduled       batch.Sequence
	produced, taken []time.Time
	next            int // index into taken

	leave *time.Timer // frees its slot of a fixedEngine; nil unless it holds one
}

// signal wakes the one goroutine that waits on c, now or when it next does.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// receive waits for c, and reports false if ctx ends first.
func receive[T any](ctx context.Context, c <-chan T) bool {
	select {
	case <-c:
		return true
	case <-ctx.Done():
		return false
	}
}

// A sleeper sleeps again and again without allocating.
type sleeper struct{ timer *time.Timer }

// sleepUntil reports false if ctx ends before t.
func (a *sleeper) sleepUntil(ctx context.Context, t time.Time) bool {
	d := time.Until(t)
	switch {
	case d <= 0:
		return ctx.Err() == nil
	case a.timer == nil:
		a.timer = time.NewTimer(d)
	default:
		a.timer.Reset(d)
	}
	return receive(ctx, a.timer.C)
}
