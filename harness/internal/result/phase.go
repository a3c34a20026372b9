package result

import (
	"reflect"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
)

// A Phase makes a load one part of a scenario. The loads of a scenario share one clock and one count of arrivals.
type Phase struct {
	settings.Phase // as it was asked for

	// On the scenario's clock, it lasts from From until To, and its SLO must hold for the requests that are due from Deadline on.
	From     record.Millis `json:"from_ms"`
	Deadline record.Millis `json:"deadline_ms"`
	To       record.Millis `json:"to_ms"`
	// Planned is when a soak would have ended that was given up, because it was certain to fail.
	Planned record.Millis `json:"planned_ms,omitempty"`
	// Acted is when its action ended, and 0 if it did not.
	Acted record.Millis `json:"acted_ms,omitempty"`
}

// Place returns a phase as it is sent from some time on, to a server that took so long to start.
func Place(p settings.Phase, from record.Millis, startup time.Duration) *Phase {
	placed := &Phase{Phase: p, From: from, Deadline: from + record.Of(p.RecoverWithin), To: from + record.Of(p.Duration)}
	if p.RecoveryAfterStartup {
		placed.Deadline += record.Of(startup)
	}
	if p.DurationAfterStartup {
		placed.To += record.Of(startup)
	}
	return placed
}

// Recovers reports whether p has a time to recover. p may be nil.
func (p *Phase) Recovers() bool { return p != nil && p.Deadline > p.From }

// GivenUp reports whether p is a soak that was stopped early, and the scenario with it. p may be nil.
func (p *Phase) GivenUp() bool { return p != nil && p.Planned > 0 }

// Counts reports whether the SLO applies to a request of p, which may be nil.
func (p *Phase) Counts(r *record.Request) bool { return !p.Recovers() || r.Due >= p.Deadline }

// same reports whether two phases, either of which may be nil, were asked for alike as far as a run stores that. It leaves out the SLO.
func (p *Phase) same(other *Phase) bool {
	stored := func(asked settings.Phase) settings.Phase {
		asked.Place, asked.SLO, asked.Action = "", slo.SLO{}, settings.Action{Shown: asked.Action.Shown}
		return asked
	}
	return p != nil && other != nil && reflect.DeepEqual(stored(p.Phase), stored(other.Phase))
}

// Phases returns those of the scenario that l is a part of, in order.
func (r *Run) Phases(l *Load) []*Load {
	return slices.DeleteFunc(slices.Clone(r.Loads), func(other *Load) bool {
		return other.Phase == nil || other.Config != l.Config || other.Trial != l.Trial
	})
}

// Forgone reports whether l is a phase that was skipped because a soak before it had failed.
func (r *Run) Forgone(l *Load) bool {
	return l.Phase != nil && l.State == Skipped && slices.ContainsFunc(r.Phases(l), func(other *Load) bool { return other.Phase.GivenUp() })
}

// An Outage is a time in which requests were open and none got output.
type Outage struct {
	record.Interval
	Failed int `json:"failed,omitempty"` // requests, during it
	// Unusual says that it was too long to be the ordinary wait for a first token.
	Unusual bool `json:"unusual,omitempty"`
}

// A Recovery says how long into a phase the SLO began to hold.
type Recovery struct {
	Took record.Millis `json:"took_ms"` // absent if it never did
}
