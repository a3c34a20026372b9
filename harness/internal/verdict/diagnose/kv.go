package diagnose

import (
	"cmp"

	"github.com/slobench/slobench/harness/internal/result"
)

const (
	// kvFull is the use from which a cache has no room for another request.
	kvFull = 0.9
	// kvCrowded is the use from which a cache that ran out at times is blamed for a queue. The gauge is
	// set after a step, so it often shows the room of a request that has just ended or been preempted.
	kvCrowded = 0.75
	// preemptedShare is the fewest preemptions, for each missed request, that can be blamed.
	preemptedShare = 0.25
)

// seesKV reports whether the metrics would have shown KV pressure.
func (e Evidence) seesKV() bool { return e.Metrics.KVUse != nil && e.Metrics.Samples >= fewestSamples }

// kvPressure looks for preemptions and, where requests started late, for a queue in front of a full cache.
func (e Evidence) kvPressure(lateStart bool) (result.Diagnosis, bool) {
	m, s := e.Metrics, e.Summary
	missed := float64(max(1, e.succeeded()-s.Tiers[0].Passed))
	blocked := lateStart && e.showsQueue() && e.seesKV() && e.kvBlocked()
	d := result.Diagnosis{Sign: result.SignPreemptions}
	if blocked {
		d.Sign = result.SignKVQueue
	}
	if n := e.preemptions(); n >= preemptedShare*missed || blocked {
		d.Preemptions = n
	}
	if m.Paused != nil && m.Paused.Mean >= 1 {
		d.Paused = m.Paused.Peak
	}
	return d, blocked || d.Preemptions > 0 || d.Paused > 0
}

func (e Evidence) preemptions() float64 {
	m := e.Metrics
	if m.Preemptions == nil || m.Resets > 0 { // after a reset the count may be another replica's whole history
		return 0
	}
	return *m.Preemptions
}

// kvBlocked reports whether the cache lacked room for the requests that waited.
func (e Evidence) kvBlocked() bool {
	use, running := e.Metrics.KVUse, cmp.Or(e.Metrics.Running, &result.Gauge{})
	ranOut := e.preemptions() > 0 || noRoom(use.Peak, running.Peak)
	return use.Queued >= kvFull || noRoom(use.Queued, running.Queued) || ranOut && use.Queued >= kvCrowded
}

// noRoom reports whether one more request like the running ones would not fit.
// A cache that holds only a few has no room well before it is full.
func noRoom(use, running float64) bool { return running >= 1 && use+use/running > 1 }
