package sim

import (
	"container/heap"
	"context"
	"sync"
	"time"
)

// A pacer writes the tokens of many streams from one goroutine. A goroutine and
// a timer for each cost half as much again as the writes, and after a burst of
// requests they would wait in line behind all the parsing.
type pacer struct {
	gap  time.Duration // between the tokens of a stream
	wake chan struct{}

	mu      sync.Mutex
	streams streamHeap
}

// A pacedStream is a stream that a pacer writes.
type pacedStream struct {
	socket    *socket
	emit      emitter
	next, end int       // tokens
	due       time.Time // of the next
	failed    bool
	place     int           // in the heap; -1 once it has left
	left      chan struct{} // closed then
}

// play emits c's tokens as they fall due. It returns early, with c.next short
// of c.end, once the client stops reading: no other stream may wait for that.
func (p *pacer) play(ctx context.Context, c *pacedStream) (ok bool) {
	c.left = make(chan struct{})
	c.socket.startNonblocking()
	p.mu.Lock()
	heap.Push(&p.streams, c)
	if c.place == 0 {
		signal(p.wake)
	}
	p.mu.Unlock()

	if !receive(ctx, c.left) {
		p.mu.Lock()
		if c.place >= 0 {
			heap.Remove(&p.streams, c.place)
			c.failed = true
		}
		p.mu.Unlock()
	}
	return c.socket.flush() == nil && !c.failed
}

// run writes the streams until ctx ends.
func (p *pacer) run(ctx context.Context) {
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		if wait, busy := p.emitDue(); busy {
			timer.Reset(wait)
		}
		select {
		case <-timer.C:
		case <-p.wake:
		case <-ctx.Done():
			return
		}
	}
}

// emitDue emits the tokens that are due, and returns how long it is until the next, if there is one.
func (p *pacer) emitDue() (wait time.Duration, busy bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for now := time.Now(); len(p.streams) > 0; {
		c := p.streams[0]
		if c.due.After(now) {
			return time.Until(c.due), true
		}
		c.failed = !c.emit(c.next, c.due)
		c.next, c.due = c.next+1, c.due.Add(p.gap)
		if c.failed || c.next == c.end || c.socket.backedUp() {
			heap.Pop(&p.streams)
		} else {
			heap.Fix(&p.streams, 0)
		}
	}
	return 0, false
}

// streamHeap is a [heap.Interface], soonest first.
type streamHeap []*pacedStream

func (h streamHeap) Len() int           { return len(h) }
func (h streamHeap) Less(i, j int) bool { return h[i].due.Before(h[j].due) }

func (h streamHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i, j
}

func (h *streamHeap) Push(x any) {
	c := x.(*pacedStream)
	c.place, *h = len(*h), append(*h, c)
}

func (h *streamHeap) Pop() any {
	last := len(*h) - 1
	c := (*h)[last]
	(*h)[last], *h, c.place = nil, (*h)[:last], -1
	close(c.left)
	return c
}
