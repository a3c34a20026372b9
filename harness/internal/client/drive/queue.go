package drive

import (
	"container/list"
	"sync"
	"time"
)

// A queue caps the arrivals in flight and admits the rest in the order in
// which they joined. An arrival may take its slot ahead of time: everything
// behind it is due later still, so nothing is kept waiting by that.
type queue struct {
	mu      sync.Mutex
	free    int
	waiting list.List // of *place
}

// A place is one arrival's position in a queue.
type place struct {
	queue  *queue
	inLine *list.Element
	turn   chan struct{} // closed on admission
	since  time.Time     // when a slot came free for it; zero if it never waited
}

func (q *queue) join() *place {
	q.mu.Lock()
	defer q.mu.Unlock()
	p := &place{queue: q, turn: make(chan struct{})}
	if q.free > 0 {
		q.free--
		close(p.turn)
	} else {
		p.inLine = q.waiting.PushBack(p)
	}
	return p
}

func (p *place) admitted() bool { return closed(p.turn) }

// await returns when p's slot came free, or false if done was closed first.
func (p *place) await(done <-chan struct{}) (time.Time, bool) {
	select {
	case <-p.turn:
		return p.since, true
	case <-done:
		return time.Time{}, false
	}
}

// leave gives up p's place in line, or hands its slot to the next. Its reply ended at the time given, and any delay since is lag.
func (p *place) leave(ended time.Time) {
	q := p.queue
	q.mu.Lock()
	defer q.mu.Unlock()
	if !p.admitted() {
		q.waiting.Remove(p.inLine)
		return
	}
	if q.waiting.Len() == 0 {
		q.free++
		return
	}
	next := q.waiting.Remove(q.waiting.Front()).(*place)
	next.since = ended
	close(next.turn)
}
