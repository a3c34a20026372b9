package drive

import (
	"sync"
	"time"
)

// A queue caps the arrivals in flight and admits the rest in the order in
// which they joined. An arrival may take its slot ahead of time: everything
// behind it is due later still, so nothing is kept waiting by that.
type queue struct {
	mu      sync.Mutex
	free    int
	waiting []*place
}

// A place is one arrival's position in a queue. Both are nil where there is no cap.
type place struct {
	queue *queue
	turn  chan struct{} // closed on admission
	since time.Time     // when a slot came free for it; zero if it never waited
}

func newQueue(slots int) *queue {
	if slots == 0 {
		return nil
	}
	return &queue{free: slots}
}

func (q *queue) join() *place {
	if q == nil {
		return nil
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	p := &place{queue: q, turn: make(chan struct{})}
	if q.free > 0 {
		q.free--
		close(p.turn)
	} else {
		q.waiting = append(q.waiting, p)
	}
	return p
}

func (p *place) admitted() bool {
	if p == nil {
		return true
	}
	select {
	case <-p.turn:
		return true
	default:
		return false
	}
}

// await returns when p's slot came free, or false if done was closed first.
func (p *place) await(done <-chan struct{}) (time.Time, bool) {
	if p == nil {
		return time.Time{}, true
	}
	select {
	case <-p.turn:
		return p.since, true
	case <-done:
		return time.Time{}, false
	}
}

// leave hands p's slot to the next in line. Its reply ended at the time given, and any delay since is lag.
func (p *place) leave(ended time.Time) {
	if p == nil || !p.admitted() {
		return
	}
	q := p.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.free++
		return
	}
	next := q.waiting[0]
	q.waiting = q.waiting[1:]
	next.since = ended
	close(next.turn)
}
