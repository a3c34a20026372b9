package drive

import (
	"context"
	"sync"
	"time"

	"github.com/slobench/slobench/harness/internal/client/wire"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// longestDial bounds how long the connections of one wave take to be dialled,
// so that the first does not meet the server's idle timeout.
const longestDial = 2 * time.Second

// mostAhead bounds the connections that wait beside those in use. Twice 10,000 would take over half of
// Linux's local ports, and from there on the kernel needs milliseconds to find one for each dial.
const mostAhead = 1024

// A prefetcher hands out the arrivals of a closed loop, first those that were built ahead.
type prefetcher struct {
	run  *Run
	gap  time.Duration // between dials
	room int           // for successors, which must leave descriptors for the requests in flight

	mu    sync.Mutex
	next  int
	ahead []*successor // in the order of their indexes
}

// A successor is an arrival that is built and connected while the reply before it is still coming.
type successor struct {
	*arrival
	giveUp  context.CancelFunc
	dialled chan time.Duration // has what the dial cost, once the arrival is ready
}

// closedLoop keeps Concurrency arrivals in flight: wave by wave, or by refilling each slot at once.
func (r *Run) closedLoop(ctx context.Context) {
	s := &prefetcher{run: r, next: r.load.First, gap: min(dialGap, longestDial/time.Duration(r.load.Concurrency))}
	s.room = min(mostAhead, (wire.DescriptorLimit()-r.load.Concurrency)/2)
	defer s.close()
	for {
		wave := s.connect(ctx)
		release := time.Now()
		r.origin.CompareAndSwap(nil, new(release.Add(-r.load.Since)))
		for slot, a := range wave {
			r.inFlight.Go(func() {
				if !sleepUntil(release, r.stopped) {
					a.call.Close()
					return
				}
				r.arrived.Add(1)
				if at := (timing{release, release}); r.load.Waves {
					r.play(ctx, a, at)
				} else {
					s.keepFull(ctx, a, at, traffic.Lead+time.Duration(slot)*s.gap)
				}
			})
		}
		r.inFlight.Wait()
		if !r.load.Waves || len(wave) == 0 {
			return
		}
	}
}

// connect builds the next wave and dials its connections, so that its requests can leave together.
func (s *prefetcher) connect(ctx context.Context) []*arrival {
	var wave []*arrival
	var dials sync.WaitGroup
	defer dials.Wait()
	r := s.run
	start, elapsed := time.Now(), r.Elapsed()
	for ; len(wave) < r.load.Concurrency && !r.over(s.next, elapsed); s.next++ {
		a := r.prepare(s.next)
		sleepUntil(start.Add(time.Duration(len(wave))*s.gap), r.stopped)
		wave = append(wave, a)
		dials.Go(func() { a.call.Connect(ctx) })
	}
	return wave
}

// keepFull plays a, and then each arrival that its slot draws. A successor is begun lead before a reply should end.
// Slots have different leads, so that replies which end together do not have their successors dial together.
func (s *prefetcher) keepFull(ctx context.Context, a *arrival, at timing, lead time.Duration) {
	for a != nil {
		if len(a.script.Turns) == 1 { // a conversation's end cannot be told from its first reply
			a.call.WarnOfEnd(lead, func() { s.buildAhead(ctx) })
		}
		ended := s.run.play(ctx, a, at)
		var dialling time.Duration
		a, dialling = s.draw()
		at = timing{ended, ended.Add(dialling)}
	}
}

func (s *prefetcher) buildAhead(ctx context.Context) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, index := s.run, s.next
	if len(s.ahead) >= s.room || r.over(index, r.Elapsed()) {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	next := &successor{giveUp: cancel, dialled: make(chan time.Duration, 1)}
	s.next, s.ahead = index+1, append(s.ahead, next)
	go func() {
		defer cancel()
		r.client.CatchUp(ctx.Done())
		next.arrival = r.prepare(index)
		next.dialled <- next.call.Connect(ctx)
	}()
}

// draw returns the next arrival, or nil if the load has no more, and for how long it had to wait for the server to take its connection.
func (s *prefetcher) draw() (*arrival, time.Duration) {
	r := s.run
	s.mu.Lock()
	index := s.next - len(s.ahead)
	if r.over(index, r.Elapsed()) {
		s.mu.Unlock()
		return nil, 0
	}
	r.arrived.Add(1)
	if len(s.ahead) == 0 {
		s.next++
		s.mu.Unlock()
		return r.prepare(index), 0
	}
	next := s.ahead[0]
	s.ahead[0], s.ahead = nil, s.ahead[1:]
	s.mu.Unlock()
	start := time.Now()
	cost := <-next.dialled
	return next.arrival, min(cost, time.Since(start))
}

// close drops the successors that were left when the load ended.
func (s *prefetcher) close() {
	for _, next := range s.ahead {
		next.giveUp()
		<-next.dialled
		next.call.Close()
	}
}
