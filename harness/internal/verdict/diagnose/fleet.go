package diagnose

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// replicaQueues reports whether the queue of one replica accounts for much of the slow requests' start,
// which the mean over all requests of a fleet may hide.
func (e Evidence) replicaQueues() bool {
	m, s := e.Metrics, e.Summary
	slow := s.TTFT.P95
	if s.OnlyNonGenerative() {
		slow = s.E2E.P95
	}
	return e.queueTime().Present() && slices.ContainsFunc(m.Replicas, func(r result.Replica) bool {
		if r.Waiting == nil || r.Waiting.Mean == 0 {
			return false
		}
		ofItsRequests := e.queueTime() * record.Millis(r.Waiting.Mean/m.Waiting.Mean/m.Share(r))
		return ofItsRequests > queueShare*slow
	})
}
