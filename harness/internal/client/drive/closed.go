package drive

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// longestDial bounds how long the connections of one wave take to be dialled,
// so that the first does not meet the server's idle timeout.
const longestDial = time.Second

// closedLoop keeps Concurrency arrivals in flight: wave by wave, or by refilling each slot at once.
func (r *Run) closedLoop(ctx context.Context) {
	var next atomic.Int64
	next.Store(int64(r.load.First))
	for {
		wave := r.connect(ctx, &next)
		release := time.Now()
		r.origin.CompareAndSwap(nil, new(release.Add(-r.load.Since)))
		for _, a := range wave {
			r.inFlight.Go(func() {
				if !sleepUntil(release, r.stopped) {
					a.call.Close()
					return
				}
				r.arrived.Add(1)
				ended := r.play(ctx, a, timing{release, release})
				for !r.load.Waves {
					index := int(next.Add(1)) - 1
					if r.over(index, r.Elapsed()) {
						return
					}
					r.arrived.Add(1)
					ended = r.play(ctx, r.prepare(index), timing{ended, ended})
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
func (r *Run) connect(ctx context.Context, next *atomic.Int64) []*arrival {
	var wave []*arrival
	var dials sync.WaitGroup
	defer dials.Wait()
	start, elapsed := time.Now(), r.Elapsed()
	gap := min(dialGap, longestDial/time.Duration(r.load.Concurrency))
	for len(wave) < r.load.Concurrency && !r.over(int(next.Load()), elapsed) {
		a := r.prepare(int(next.Add(1)) - 1)
		sleepUntil(start.Add(time.Duration(len(wave))*gap), r.stopped)
		wave = append(wave, a)
		dials.Go(func() { a.call.Connect(ctx) })
	}
	return wave
}
