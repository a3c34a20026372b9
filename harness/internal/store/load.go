package store

import (
	"time"

	"github.com/slobench/slobench/harness/internal/diagnose"
	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/metrics"
	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/workload"
)

// Spec is a load as it was asked for.
type Spec struct {
	Name string `json:"load"`

	// Exactly one of these is set.
	Rate        float64 `json:"rate,omitempty"`        // open loop, in requests a second
	Speed       float64 `json:"speed,omitempty"`       // a trace, at this multiple of its own pace
	Concurrency int     `json:"concurrency,omitempty"` // closed loop
	Waves       bool    `json:"waves,omitempty"`       // with Concurrency: slots refill together

	// Arrivals end at whichever comes first; 0 is no bound.
	Requests int           `json:"requests,omitempty"`
	Duration time.Duration `json:"duration_ns,omitempty"`

	Seed     uint64          `json:"seed"`
	Class    *workload.Class `json:"class,omitempty"` // replaces the run's workload
	SLO      judge.SLO       `json:"slo"`
	Required bool            `json:"required"`        // the verdict rests on it
	Probe    bool            `json:"probe,omitempty"` // part of a search
}

// OpenLoop reports whether arrivals keep their own time.
func (s Spec) OpenLoop() bool { return s.Concurrency == 0 }

// State says how far a load got.
type State string

// Only a completed load has a verdict.
const (
	Completed State = "completed"
	Stopped   State = "stopped" // cut short; its summary covers the requests that ended
	Skipped   State = "skipped"
)

// Load is one trial of one load on one config.
type Load struct {
	Config string `json:"config"`
	Trial  int    `json:"trial"`
	Spec
	Workload string    `json:"workload"`
	Shared   bool      `json:"shared_prefixes"`
	State    State     `json:"state"`
	Reason   string    `json:"reason,omitempty"` // why it was stopped or skipped
	Started  time.Time `json:"started,omitzero"`

	// ScheduleHash is the [schedule.Hash] of its arrivals. RecordsHash is the SHA-256
	// of its lines in requests.jsonl, warm-up included, in the order of the file.
	ScheduleHash string `json:"schedule_sha256,omitempty"`
	RecordsHash  string `json:"records_sha256,omitempty"`

	Summary   *judge.Summary      `json:"summary,omitempty"`
	Metrics   *metrics.Series     `json:"server_metrics,omitempty"`
	Diagnosis *diagnose.Diagnosis `json:"diagnosis,omitempty"`
	// Skew is how far each other machine's clock was ahead of the first's, in a sharded run.
	Skew []record.Millis `json:"clock_skew_ms,omitempty"`
}

// Key identifies a load within a run, and ties records to it.
type Key struct {
	Config, Load string
	Trial        int
}

// Key returns l's key.
func (l *Load) Key() Key { return Key{l.Config, l.Name, l.Trial} }

// KeyOf returns the key of the load that r belongs to.
func KeyOf(r *record.Request) Key { return Key{r.Config, r.Load, r.Trial} }

// Decided reports whether l ran to its end and is valid, so that it says something about the server.
func (l *Load) Decided() bool { return l.State == Completed && l.Summary.Verdict != judge.Invalid }

// Holds reports whether l is decided, feasible and not shown to be unsustained.
func (l *Load) Holds() bool { return l.Decided() && l.Summary.Holds() }

// TooShort reports whether l holds, but was too short to show that it is sustained.
func (l *Load) TooShort() bool { return l.Holds() && l.Summary.Sustained == judge.TooShort }

// Verdict returns a word or two for a table.
func (l *Load) Verdict() string {
	switch {
	case l.State != Completed:
		return string(l.State)
	case l.Summary.Verdict == judge.Feasible && l.Summary.Sustained == judge.NotHeld:
		return "not sustained"
	}
	return string(l.Summary.Verdict)
}

// Explain says in one line what became of l.
func (l *Load) Explain() string {
	if l.State != Completed {
		return l.Name + ": " + string(l.State) + ": " + l.Reason
	}
	return l.Name + ": " + l.Summary.Explain()
}
