package suites

import (
	"testing"

	"github.com/slobench/slobench/harness"
)

// Serving measures streaming latency and throughput: at each rate if rates are
// set, and otherwise at each concurrency. It also plays a trace, if one is set. It fails if a request does.
func Serving(b *testing.B) {
	run := harness.Open(b, harness.Serving)
	run.Bench(b, servingLoads(run.Settings())...)
}

func servingLoads(settings harness.Settings) []harness.Load {
	var loads []harness.Load
	if settings.RatesGiven {
		for _, rate := range settings.Rates {
			loads = append(loads, harness.Load{Rate: rate})
		}
	} else {
		for _, concurrency := range settings.Concurrency {
			loads = append(loads, harness.Load{Concurrency: concurrency})
		}
	}
	if settings.TraceGiven {
		loads = append(loads, harness.Load{Speed: settings.TraceSpeed})
	}
	return loads
}
