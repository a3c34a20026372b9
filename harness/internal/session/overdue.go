package session

import (
	"sync"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// overdue tells when to stop waiting for the last requests of a scenario. A server that hangs
// would keep them for SLOBENCH_TIMEOUT, and the deadline of go test might come before the verdict.
type overdue struct {
	phases []*result.Load
	since  record.Millis // when a request last ended, or none was open
	gaveUp bool

	mu        sync.Mutex
	longest   time.Duration // the patience that any request so far deserves
	unbounded bool
}

// note takes a request that is about to be sent, and leaves its timeout as it is.
func (o *overdue) note(r workload.Request) time.Duration {
	first, last := patience(o.phases[0].SLO, r), patience(o.phases[len(o.phases)-1].SLO, r)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.longest, o.unbounded = max(o.longest, first, last), o.unbounded || last == 0
	return 0
}

// reached reports whether no request has ended for so long that those which are open have missed every limit.
func (o *overdue) reached(now record.Millis) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	limit := max(time.Minute, o.longest)
	for _, l := range o.phases {
		limit = max(limit, 2*l.Phase.MaxOutage)
	}
	return !o.unbounded && now-o.since > record.Of(limit)
}

// checkOverdue ends the open requests of a scenario that is over, if the server has stopped answering.
func (p *player) checkOverdue(over bool) {
	switch {
	case p.run.Open() == 0:
		p.overdue.since = p.now()
	case over && p.overdue.reached(p.now()):
		p.overdue.gaveUp = true
		p.run.TimeOut()
	}
}
