package launch

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// awaitReady polls path until it answers 2xx, the server ends or the time is up.
func (s *Server) awaitReady(ctx context.Context, path string, limit time.Duration) error {
	waiting, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	last := "nothing answered on its port"
	for pause := 10 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		switch status := probe(waiting, s.URL+path); {
		case status/100 == 2:
			return nil
		case status != 0:
			last = fmt.Sprintf("%s answered %d %s", path, status, http.StatusText(status))
		}
		select {
		case <-time.After(pause):
		case <-s.exited:
			return fmt.Errorf("the server ended before it was ready (%v)", s.state)
		case <-waiting.Done():
			if err := context.Cause(ctx); err != nil {
				return fmt.Errorf("waiting for the server: %w", err)
			}
			return fmt.Errorf("the server was not ready within its start_timeout of %v: %s", limit, last)
		}
	}
}

// probe returns the status of one GET, sent past any proxy and following no redirect, or 0.
func probe(ctx context.Context, url string) int {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // some servers generate a token to answer
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return 0
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}
