// Package metrics follows a server's own Prometheus metrics through a load.
//
// [Open] finds out where the metrics are and what the server calls them.
// [Scraper.Watch] then yields a [result.Metrics] for each load. That explains a
// verdict, and decides only whether cancelled work was let go.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// scrapeTimeout bounds one scrape. llama-server answers only between two steps of its batch.
const scrapeTimeout = 3 * time.Second

// A Scraper reads the metrics of one server, or of a fleet. It is safe for concurrent use.
type Scraper struct {
	get    func(ctx context.Context, path string) ([]byte, error)
	path   string
	naming naming

	name     string     // of a replica
	replicas []*Scraper // of a fleet, which has no page of its own
	partial  atomic.Bool

	open atomic.Pointer[func() int] // see [Scraper.Beside]
}

// Open finds the server's metrics. get fetches a path under the server's root;
// it must return when its context ends, and keep secrets out of its errors.
//
// An error is a note for the user and no reason to stop: the nil Scraper that
// comes with it can be used, and yields nil metrics.
func Open(ctx context.Context, get func(ctx context.Context, path string) ([]byte, error)) (*Scraper, error) {
	var reason string
	// TensorRT-LLM has JSON at the first path, and its metrics at the second.
	for _, path := range []string{"/metrics", "/prometheus/metrics"} {
		s := &Scraper{get: get, path: path}
		err := s.identify(ctx)
		if err == nil {
			s.compare(ctx)
			return s, nil
		}
		reason = cmp.Or(reason, plain.Clip(plain.Line(err.Error()), 120))
	}
	return nil, fmt.Errorf("the server gives no metrics, so a diagnosis cannot see its queue or its KV cache (%s); "+
		"to get them, start llama-server with --metrics, SGLang with --enable-metrics, or TensorRT-LLM with return_perf_metrics", reason)
}

func (s *Scraper) identify(ctx context.Context) error {
	page, err := s.fetch(ctx)
	if err != nil {
		return err
	}
	for _, s.naming = range namings {
		_, err = s.naming.read(page)
		if !errors.Is(err, errUnknownNames) {
			break
		}
	}
	return err
}

func (s *Scraper) fetch(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, scrapeTimeout)
	defer cancel()
	return s.get(ctx, s.path)
}

// scrape returns nil if it fails.
func (s *Scraper) scrape(ctx context.Context) reading { return s.round(ctx).reading }

// read returns what the page of one server says.
func (s *Scraper) read(ctx context.Context) (reading, error) {
	page, err := s.fetch(ctx)
	if err != nil {
		return nil, err
	}
	r, err := s.naming.read(page)
	if own, _ := process.read(page); err == nil { // many a page says nothing of its process
		maps.Copy(r, own)
	}
	return r, err
}

const (
	// interval is the mean time between scrapes. A server renders its page on
	// the same CPU that streams replies, so more would disturb the measurement.
	interval = time.Second
	// A server that looks busy before a load is read settleRounds more times, settleGap apart.
	settleRounds = 2
	settleGap    = 250 * time.Millisecond
)

// Watch reads the metrics, and goes on doing so until stop or the end of ctx. Start the load when it returns, and call stop
// when the load has drained. That reads them a last time and returns what was seen, or nil for a nil or partial Scraper.
// Later calls return the same.
func (s *Scraper) Watch(ctx context.Context) (stop func() *result.Metrics) {
	if s == nil {
		return func() *result.Metrics { return nil }
	}
	before, busy := s.settle(ctx)
	return s.watch(ctx, before, busy)
}

// Continue is [Scraper.Watch] for the next part of a load that is under way.
func (s *Scraper) Continue(ctx context.Context) (stop func() *result.Metrics) {
	if s == nil {
		return s.Watch(ctx)
	}
	return s.watch(ctx, s.round(ctx), false)
}

func (s *Scraper) watch(ctx context.Context, before round, busy bool) (stop func() *result.Metrics) {
	t := s.newTally()
	t.sum.BusyBefore = busy
	t.take(0, before, false)
	start := time.Now()

	during, cancel := context.WithCancel(ctx)
	var loop sync.WaitGroup
	loop.Go(func() {
		for n := 0; sleep(during, pause(n)); n++ {
			r := s.roundBeside(during)
			if r.reading == nil && during.Err() != nil {
				return
			}
			t.take(record.Of(time.Since(start)), r, true)
		}
	})
	return sync.OnceValue(func() *result.Metrics {
		cancel()
		loop.Wait()
		end := record.Of(time.Since(start))
		t.take(end, s.round(ctx), false)
		if t.several() || t.twins() || slices.ContainsFunc(t.parts, (*tally).several) {
			s.partial.Store(true)
		}
		if s.Partial() {
			return nil
		}
		return t.metrics(s, end)
	})
}

// settle takes the reading that a load starts from, and reports whether the
// server is at work on something else. Gauges often outlive the previous load,
// so only those that stay up, on a page that keeps changing, are believed.
func (s *Scraper) settle(ctx context.Context) (r round, busy bool) {
	r = s.round(ctx)
	for range settleRounds {
		if r.occupancy() == 0 || !sleep(ctx, settleGap) {
			return r, false
		}
		last := r
		r = s.round(ctx)
		same := maps.Equal(r.reading, last.reading) && slices.EqualFunc(r.parts, last.parts, maps.Equal)
		if r.reading == nil || !s.naming.current && same {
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
