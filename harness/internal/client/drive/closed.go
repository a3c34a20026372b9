package drive

import (
	"context"
	"sync"
	"time"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// longestDial bounds how long the connections of one wave take to be dialled,
// so that the first does not meet the server's idle timeout.
const longestDial = time.Second

// A supply hands out the arrivals of a closed loop, and the connections that were dialled ahead for them.
type supply struct {
	run *Run
	gap time.Duration // between dials

	mu     sync.Mutex
	next   int
	spares []*dialect.Spare // the oldest first
}

// closedLoop keeps Concurrency arrivals in flight: wave by wave, or by refilling each slot at once.
func (r *Run) closedLoop(ctx context.Context) {
	s := &supply{run: r, next: r.load.First, gap: min(dialGap, longestDial/time.Duration(r.load.Concurrency))}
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
func (s *supply) connect(ctx context.Context) []*arrival {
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

// keepFull plays a, and then each arrival that its slot draws. A connection for the next is dialled lead before a reply
// should end. Slots have different leads, so that replies which end together do not have their successors dial together.
func (s *supply) keepFull(ctx context.Context, a *arrival, at timing, lead time.Duration) {
	for a != nil {
		if call := a.call; len(a.script.Turns) == 1 { // a conversation's end cannot be told from its first reply
			call.WarnOfEnd(lead, func() { s.dialAhead(ctx, call) })
		}
		ended := s.run.play(ctx, a, at)
		a, at = s.draw(), timing{ended, ended}
	}
}

func (s *supply) dialAhead(ctx context.Context, call *dialect.Call) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.run.over(s.next+len(s.spares), s.run.Elapsed()) {
		s.spares = append(s.spares, call.Spare(ctx))
	}
}

// draw returns the next arrival, or nil if the load has no more.
func (s *supply) draw() *arrival {
	var spare *dialect.Spare
	s.mu.Lock()
	index := s.next
	over := s.run.over(index, s.run.Elapsed())
	if s.next++; !over && len(s.spares) > 0 {
		spare, s.spares[0], s.spares = s.spares[0], nil, s.spares[1:]
	}
	s.mu.Unlock()
	if over {
		return nil
	}
	s.run.arrived.Add(1)
	a := s.run.prepare(index)
	if spare != nil {
		spare.GiveTo(a.call)
	}
	return a
}

// close drops the connections that were left when the load ended.
func (s *supply) close() {
	for _, spare := range s.spares {
		spare.Close()
	}
}
