package drive

import (
	"cmp"
	"container/list"
	"context"
	"math"
	"sync"
	"time"

	"github.com/slobench/slobench/harness/internal/traffic"
)

const (
	// dialGap spaces the dials of connections that will sit idle. A burst of
	// them can stall llama-server for seconds.
	dialGap = 2 * time.Millisecond
	// mostUnbuilt bounds the arrivals that wait for a client which has fallen behind. The rest are as late
	// as they would have been, but take no memory, and no time to give up when the load is interrupted.
	mostUnbuilt = 1024
)

// openLoop sends each arrival when it is due, whatever became of the earlier ones.
func (r *Run) openLoop(ctx context.Context) {
	origin := r.load.Origin
	if origin.IsZero() {
		origin = time.Now().Add(traffic.Lead)
	}
	r.origin.Store(&origin)

	queue := &queue{free: cmp.Or(r.load.MaxInFlight, math.MaxInt)}
	dial := -traffic.Lead - dialGap
	for index, offset := range r.load.Times {
		// Pacing may use up most of the lead, but never makes a request late.
		dial = min(max(offset-traffic.Lead, dial+dialGap), offset-traffic.Lead/4)
		if r.over(index, offset) || !sleepUntil(origin.Add(dial), r.stopped) {
			return
		}
		r.unbuilt <- struct{}{}
		place := queue.join()
		r.inFlight.Go(func() { r.arrive(ctx, index, origin.Add(offset), place) })
	}
}

func (r *Run) arrive(ctx context.Context, index int, due time.Time, place *place) {
	ended := due
	defer func() { place.leave(ended) }()
	at := timing{due, due}
	var a *arrival
	early := place.admitted() // behind the cap, a body and a connection would only grow stale
	if early {
		r.client.CatchUp(r.stopped)
	}
	<-r.unbuilt
	if early && !closed(r.stopped) {
		a = r.prepare(index)
		lead := max(0, time.Until(due))
		// A server's handshake that outlasts the lead is wait, but not the client's lag.
		at.free = due.Add(max(0, a.call.Connect(ctx)-lead))
	}
	var freed time.Time
	ok := sleepUntil(due, r.stopped)
	if ok { // once it is due, it is owed a reply even if arrivals stop
		r.arrived.Add(1)
		freed, ok = place.await(ctx.Done())
	}
	if !ok {
		r.lose(due)
		if a != nil {
			a.call.Close()
		}
		return
	}
	if a == nil {
		a = r.prepare(index)
	}
	if freed.After(at.free) {
		at.free = freed
	}
	ended = r.play(ctx, a, at)
}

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
