package diagnose

import (
	"fmt"
	"strings"
)

const (
	// kvFull is the use from which a cache has no room for another request.
	kvFull = 0.9
	// preemptedShare is the fewest preemptions, for each missed request, that can be blamed.
	preemptedShare = 0.25
)

// seesKV reports whether the metrics would have shown KV pressure.
func (e Evidence) seesKV() bool {
	m := e.Metrics
	return m != nil && m.KVUse != nil && m.Samples >= fewestSamples
}

// kvPressure looks for preemptions and, where requests started late, for a queue in front of a full cache.
func (e Evidence) kvPressure(lateStart bool) (Diagnosis, bool) {
	m, s := e.Metrics, e.Summary
	if m == nil {
		return Diagnosis{}, false
	}
	missed := float64(max(1, e.succeeded()-s.Tiers[0].Passed))
	var signs []string
	// After a reset the count may be another replica's whole history.
	if n := m.Preemptions; n != nil && m.Resets == 0 && *n >= preemptedShare*missed {
		signs = append(signs, fmt.Sprintf("the server counted %.0f preemptions", *n))
	}
	if m.Paused != nil && m.Paused.Mean >= 1 {
		signs = append(signs, fmt.Sprintf("the server had up to %.0f requests paused", m.Paused.Peak))
	}
	switch {
	case lateStart && e.showsQueue() && m.KVUse != nil && e.kvBlocked():
		signs = append(signs, fmt.Sprintf("up to %.0f requests waited while the KV cache was %.0f%% full", m.Waiting.Peak, 100*m.KVUse.Queued))
	case len(signs) == 0:
		return Diagnosis{}, false
	case m.KVUse != nil:
		signs = append(signs, fmt.Sprintf("the KV cache was up to %.0f%% full", 100*m.KVUse.Peak))
	}
	return say(KVPressure, "KV pressure: %s. Give the cache more memory or quantize it, shorten the requests, or %s.",
		strings.Join(signs, ", and "), e.lighten()), true
}

// kvBlocked reports whether the cache lacked room for the requests that waited.
// A cache that holds only a few requests has none well before it is full.
func (e Evidence) kvBlocked() bool {
	use, running := e.Metrics.KVUse.Queued, e.Metrics.Running
	return use >= kvFull || running != nil && running.Queued >= 1 && use+use/running.Queued > 1
}
