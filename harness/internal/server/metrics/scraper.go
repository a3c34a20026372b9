// Package metrics follows a server's own Prometheus metrics through a load.
//
// [Open] finds out where the metrics are and what the server calls them.
// [Scraper.Watch] then yields a [result.Metrics] for each load. That explains a
// verdict and never decides one, so nothing here can fail a run.
package metrics

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slobench/slobench/harness/internal/text/plain"
)

// scrapeTimeout bounds one scrape. llama-server answers only between two steps of its batch.
const scrapeTimeout = 3 * time.Second

// A Scraper reads one server's metrics. It is safe for concurrent use.
type Scraper struct {
	get    func(ctx context.Context, path string) ([]byte, error)
	path   string
	naming naming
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
func (s *Scraper) scrape(ctx context.Context) *reading {
	page, err := s.fetch(ctx)
	if err != nil {
		return nil
	}
	r, err := s.naming.read(page)
	if err != nil {
		return nil
	}
	return &r
}
