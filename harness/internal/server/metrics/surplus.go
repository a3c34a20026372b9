package metrics

import "context"

// Beside has s set the server's gauges against the client's count of open requests, until stop is called. s may be nil.
func (s *Scraper) Beside(open func() int) (stop func()) {
	if s == nil {
		return func() {}
	}
	s.open.Store(&open)
	return func() { s.open.Store(nil) }
}

// roundBeside is a round with the surplus, where that can be told.
func (s *Scraper) roundBeside(ctx context.Context) round {
	open := s.open.Load()
	if open == nil || s.naming.front {
		return s.round(ctx)
	}
	ours := (*open)()
	r := s.round(ctx)
	ours = max(ours, (*open)())
	fresh := ours > 0 || s.naming.current || s.naming.server == "vllm" // which sets its gauges once more as it falls idle
	if fresh && r.get(running) != nil {
		r.reading[surplus] = r.occupancy() - float64(ours)
	}
	return r
}
