package metrics

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

const (
	// interval is the mean time between scrapes. A server renders its page on
	// the same CPU that streams replies, so more would disturb the measurement.
	interval = time.Second
	// A server that looks busy before a load is read settleRounds more times, settleGap apart.
	settleRounds = 2
	settleGap    = 250 * time.Millisecond
)

// A Watch follows the metrics through one load.
type Watch struct{ stop func() *result.Metrics }

// Watch reads the metrics, and goes on doing so until [Watch.Stop] or the end
// of ctx. Start the load when it returns. A nil Scraper gives a nil Watch.
func (s *Scraper) Watch(ctx context.Context) *Watch {
	if s == nil {
		return nil
	}
	before, busy := s.settle(ctx)
	t := newTally(s.naming.server, busy)
	t.add(0, before)
	start := time.Now()

	during, cancel := context.WithCancel(ctx)
	var loop sync.WaitGroup
	loop.Go(func() {
		for n := 0; sleep(during, pause(n)); n++ {
			r := s.scrape(during)
			if r == nil && during.Err() != nil {
				return
			}
			t.add(record.Of(time.Since(start)), r)
			t.addToGauges(r)
		}
	})
	return &Watch{stop: sync.OnceValue(func() *result.Metrics {
		cancel()
		loop.Wait()
		end := record.Of(time.Since(start))
		t.add(end, s.scrape(ctx))
		return t.series(end)
	})}
}

// Stop reads the metrics a last time and returns what was seen, or nil for a
// nil Watch. Call it when the load has drained. Later calls return the same.
func (w *Watch) Stop() *result.Metrics {
	if w == nil {
		return nil
	}
	return w.stop()
}

// settle takes the reading that a load starts from, and reports whether the
// server is at work on something else. Gauges often outlive the previous load,
// so only those that stay up, on a page that keeps changing, are believed.
func (s *Scraper) settle(ctx context.Context) (r *reading, busy bool) {
	r = s.scrape(ctx)
	for range settleRounds {
		if r == nil || r.occupancy() == 0 || !sleep(ctx, settleGap) {
			return r, false
		}
		last := r
		r = s.scrape(ctx)
		if r == nil || !s.naming.current && !r.differs(last) {
			return r, false
		}
	}
	return r, r.occupancy() > 0
}

// pause returns the time before scrape n, from 0. Each interval gets one
// scrape, at a point that moves on by the golden ratio, so that scrapes cover
// every phase of even arrivals instead of falling in step with one.
func pause(n int) time.Duration {
	due := func(n int) float64 {
		_, phase := math.Modf(float64(n+1) * math.Phi)
		return max(0, float64(n)+phase)
	}
	return time.Duration((due(n) - due(n-1)) * float64(interval)).Round(time.Millisecond)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
