package memory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
)

// A Get fetches a path under the root of one replica, and keeps secrets out of its errors.
type Get = func(ctx context.Context, path string) ([]byte, error)

// Metric returns a gauge of the sum of a metric over its series and over some replicas, all of which must answer.
func Metric(name string, replicas []Get) Gauge {
	ages, path := make([]float64, len(replicas)), ""
	var restarted bool
	for i := range ages {
		ages[i] = math.NaN()
	}
	read := func(ctx context.Context, path string) (sum float64, err error) {
		for i, get := range replicas {
			page, err := get(ctx, path)
			if err != nil {
				return 0, err
			}
			bytes, found := total(page, func(metric string) bool { return metric == name })
			if !found {
				return 0, fmt.Errorf("the server's metrics lack %s", name)
			}
			now := age(page)
			sum, restarted, ages[i] = sum+bytes, restarted || now < ages[i]-1, now
		}
		return sum, nil
	}
	return func(ctx context.Context) (r Reading, first error) {
		for _, try := range []string{"/metrics", "/prometheus/metrics"} { // the second is TensorRT-LLM's
			if path != "" && path != try {
				continue
			}
			bytes, err := read(ctx, try)
			if err == nil {
				r, restarted, path = Reading{bytes, restarted}, false, try
				return r, nil
			}
			first = cmp.Or(first, err)
		}
		return r, first
	}
}

// ErrSeveral says that the pages at one address are not those of one process.
var ErrSeveral = errors.New("several replicas answer at its address, so name each in SLOBENCH_REPLICAS")

// Check refuses the gauge of a metric that is absent, is no count of bytes, or jumps between replicas.
func (g Gauge) Check(ctx context.Context) error {
	const readings, least = 8, 1e6
	for range readings {
		switch r, err := g(ctx); {
		case err != nil:
			return err
		case r.Restarted: // no server does that so fast
			return ErrSeveral
		case r.Bytes < least:
			return fmt.Errorf("the metric reads %g, which is too little to be its memory in bytes", r.Bytes)
		}
	}
	return nil
}

// age returns a figure of a page that falls only if a younger process has written it: from its start, or else from all its counters.
func age(page []byte) float64 {
	if started, found := total(page, func(metric string) bool { return metric == "process_start_time_seconds" }); found {
		return -started
	}
	counted, _ := total(page, func(metric string) bool { return strings.HasSuffix(metric, "_total") })
	return counted
}

// total adds up the samples of some metrics in a page of the Prometheus text format.
func total(page []byte, wanted func(metric string) bool) (sum float64, found bool) {
	const largest = 1 << 53 // it keeps the sum finite, as JSON needs
	for line := range strings.Lines(string(page)) {
		end := strings.IndexAny(line, "{ \t")
		if end <= 0 || !wanted(line[:end]) {
			continue
		}
		value, _, _ := strings.Cut(strings.TrimSpace(line[max(end, strings.LastIndexByte(line, '}')+1):]), " ")
		if v, err := strconv.ParseFloat(value, 64); err == nil && v >= 0 && v <= largest {
			sum, found = sum+v, true
		}
	}
	return sum, found
}
