package drive

import (
	"context"
	"time"
)

const (
	// Lead is how long before it is due a request is built and its connection
	// dialled: enough for a distant TLS handshake, and far below any server's idle timeout.
	Lead = 200 * time.Millisecond
	// dialGap spaces the dials of connections that will sit idle. A burst of
	// them can stall llama-server for seconds.
	dialGap = 2 * time.Millisecond
)

// openLoop sends each arrival when it is due, whatever became of the earlier ones.
func (r *Run) openLoop(ctx context.Context) {
	origin := r.load.Origin
	if origin.IsZero() {
		origin = time.Now().Add(Lead)
	}
	r.origin.Store(&origin)

	queue := newQueue(r.load.MaxInFlight)
	var dial time.Time
	for index, offset := range r.load.Times {
		due := origin.Add(offset)
		// Pacing may use up most of the lead, but never makes a request late.
		dial = earlier(later(due.Add(-Lead), dial.Add(dialGap)), due.Add(-Lead/4))
		if r.over(index, offset) || !sleepUntil(dial, r.stopped) {
			return
		}
		place := queue.join()
		r.inFlight.Go(func() { r.arrive(ctx, index, due, place) })
	}
}

func (r *Run) arrive(ctx context.Context, index int, due time.Time, place *place) {
	ended := due
	defer func() { place.leave(ended) }()
	at := timing{due, due}
	var a *arrival
	if place.admitted() { // behind the cap, a body and a connection would only grow stale
		r.client.CatchUp()
		a = r.prepare(index)
		dialled := time.Now()
		// A server's handshake that outlasts the lead is wait, but not the client's lag.
		at.free = later(due, earlier(dialled, due).Add(a.call.Connect(ctx)))
	}
	var freed time.Time
	ok := sleepUntil(due, r.stopped)
	if ok { // once it is due, it is owed a reply even if arrivals stop
		r.arrived.Add(1)
		freed, ok = place.await(ctx.Done())
	}
	if !ok {
		if a != nil {
			a.call.Close()
		}
		return
	}
	if a == nil {
		a = r.prepare(index)
	}
	at.free = later(at.free, freed)
	ended = r.play(ctx, a, at)
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func earlier(a, b time.Time) time.Time {
	if b.Before(a) {
		return b
	}
	return a
}
