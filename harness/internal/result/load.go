package result

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// Spec is a load as it was asked for.
type Spec struct {
	Name string `json:"load"`
	traffic.Shape
	SLO      slo.SLO `json:"slo"`
	Required bool    `json:"required"` // the run cannot do without it
	// Binding says that it must hold on every config, where they would otherwise compete at it, or only be compared.
	Binding bool `json:"binding,omitempty"`
	Use     Use  `json:"use,omitempty"`
	Probe   bool `json:"probe,omitempty"` // part of a search
	// Saturates says that its concurrency is one at which a gate's baseline is saturated. Only its throughput and its failures count.
	Saturates bool `json:"saturates,omitempty"`
	// Survey says that it was sent only to find that concurrency.
	Survey bool `json:"survey,omitempty"`
	// Confirms names the load that this one repeats at greater length. Only the runs of releases have such loads.
	Confirms    string `json:"confirms,omitempty"`
	KeepReplies bool   `json:"keep_replies,omitempty"` // its records hold their replies
	// Phase is set if it is a part of a scenario. Its Rate is then the phase's mean.
	Phase *Phase `json:"phase,omitempty"`
}

// Use says what a run's verdict asks of a load.
type Use string

// The uses.
const (
	Asserted Use = ""         // it must hold, if it is required
	Observed Use = "observed" // nothing: the test judges it for itself
	Timed    Use = "timed"    // it is a benchmark's trial, in which no request may fail
	Compared Use = "compared" // it is a trial for the gate
)

// Judged reports whether a load is sent for a verdict of its own, and not as one of many trials that must be alike.
func (u Use) Judged() bool { return u == Asserted || u == Observed }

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
	Start  int    `json:"start,omitempty"` // which of its config's starts served it, from 1; 0 if the run did not start the server
	Spec
	Workload string `json:"workload"`
	Shared   bool   `json:"shared_prefixes"`
	State    State  `json:"state"`
	Reason   string `json:"reason,omitempty"` // why it was stopped or skipped
	// Definitions is the [Definitions] by which it was measured; 0 in the first release.
	Definitions int       `json:"definitions,omitempty"`
	Started     time.Time `json:"started,omitzero"`

	// Counted holds the arrivals that a load which grew is judged on. Those before and after kept the server in its steady state.
	Counted Span `json:"counted,omitzero"`
	// Lasted is how long all the arrivals of such a load took, of which the summary's Elapsed covers only those that count.
	// An imported load has it if its records lack their times.
	Lasted record.Millis `json:"lasted_ms,omitempty"`
	// Harder and Doubt are those of a probe's [traffic.Job].
	Harder float64 `json:"harder,omitempty"`
	Doubt  float64 `json:"-"`
	// Classes are those of its mix.
	Classes []string `json:"classes,omitempty"`

	// File is the result that it was imported from. Cap is a limit on requests in flight that its tool reached, or may have,
	// without recording how long requests then waited.
	File string `json:"imported_file,omitempty"`
	Cap  int    `json:"hidden_cap,omitempty"`
	// FromLengths says that its workload has no name, and is described only by its mean lengths, rounded.
	FromLengths bool `json:"workload_from_lengths,omitempty"`

	// Block is how many arrivals it sent at a time, taking turns with another server's trial. Its clock stood still between them.
	Block int `json:"block,omitempty"`

	// ScheduleHash is the [schedule.Hash] of its arrivals. RecordsHash is the SHA-256
	// of its lines in requests.jsonl, warm-up included, in the order of the file.
	ScheduleHash string `json:"schedule_sha256,omitempty"`
	RecordsHash  string `json:"records_sha256,omitempty"`

	// Server is set where the load took another route than its config's other loads.
	Server *Server `json:"server,omitempty"`
	// Assertions are those of the test's own that failed.
	Assertions []string `json:"failed_assertions,omitempty"`

	Margin    *Margin    `json:"margin,omitempty"` // of a predicted load
	Summary   *Summary   `json:"summary,omitempty"`
	Metrics   *Metrics   `json:"server_metrics,omitempty"`
	Memory    *Memory    `json:"server_memory,omitempty"` // in a phase
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
	// Skew is how far each other machine's clock was ahead of the first's, in a sharded run.
	Skew []record.Millis `json:"clock_skew_ms,omitempty"`
}

// A Span is the arrivals from one index up to another, which it leaves out. The zero value is all of them.
type Span struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// Has reports whether an arrival lies within s.
func (s Span) Has(index int) bool { return s.To == 0 || s.From <= index && index < s.To }

// Counts reports whether r lies within s, and is no warm-up.
func (s Span) Counts(r *record.Request) bool { return !r.Warmup && s.Has(r.Index) }

// Counts reports whether l's summary counts one of its records.
func (l *Load) Counts(r *record.Request) bool {
	return l.Counted.Counts(r) && l.Phase.Counts(r) && r.Status != record.Cancelled
}

// Definitions is the version of the formulas behind the records. From 2, TPOT leaves out all tokens of the first event.
const Definitions = 3

// TypicalSchedules is the first [Definitions] in which random arrivals follow a typical schedule, and not a plain draw.
const TypicalSchedules = 3

// Key identifies a load within a run, and ties records to it.
type Key struct {
	Config, Load string
	Trial        int
}

// Key returns l's key.
func (l *Load) Key() Key { return Key{l.Config, l.Name, l.Trial} }

// KeyOf returns the key of the load that r belongs to.
func KeyOf(r *record.Request) Key { return Key{r.Config, r.Load, r.Trial} }

// Like reports whether two loads differ in no more than their rate.
func (l *Load) Like(other *Load) bool {
	if l.Phase != nil || other.Phase != nil {
		return l.Phase.same(other.Phase) && l.SLO.Equal(other.SLO) && l.Workload == other.Workload
	}
	sameRows := l.Speed > 0 // a trace's length and description depend on what each server can take
	// Users of other tools choose a length for each rate.
	sameLength := l.Requests == other.Requests || l.File != ""
	return l.Speed == other.Speed && l.Concurrency == other.Concurrency && l.Waves == other.Waves && l.Duration == other.Duration &&
		reflect.DeepEqual(l.Arrival, other.Arrival) && l.SLO.Equal(other.SLO) &&
		(sameRows || sameLength && (l.Workload == other.Workload || l.Workload == "" || other.Workload == ""))
}

// Repeats reports whether two loads are the same, so that one can stand for the other.
func (l *Load) Repeats(other *Load) bool {
	return l.Rate == other.Rate && l.KeepReplies == other.KeepReplies && l.Like(other)
}

// Cycle returns after how many arrivals a load of a trace repeats itself.
func (l *Load) Cycle() int {
	if l.Probe {
		return l.Requests / traffic.ProbeCycles
	}
	return l.Requests
}

// Took returns the time from when l's first request was due until its last had ended. l has a summary.
func (l *Load) Took() record.Millis { return cmp.Or(l.Lasted, l.Summary.Elapsed) }

// VerdictIn returns what l showed in one of its tiers, or how far it got. l may be nil.
func (l *Load) VerdictIn(tier int) Verdict {
	if l.Unproven(tier) != nil {
		return Unproven
	}
	return l.AsSent(tier)
}

// Unproven returns why a valid load has no verdict in a tier, or nil. One that grows must show the long run.
// Any other is judged on just its requests, but cannot hold for a class of its mix that it never sent.
func (l *Load) Unproven(tier int) *Finding {
	switch v := l.AsSent(tier); {
	case v.Decided() && l.Grows():
		return l.Summary.Tiers[tier].Unproven
	case v != Feasible || l.Probe || !l.Use.Judged():
		return nil
	case l.Cap > 0:
		return &Finding{Kind: HiddenWait, Count: l.Cap}
	case len(l.Summary.Breaches) > 0: // none of which fails it
		return &l.Summary.Breaches[0]
	}
	return l.ClassUnsent()
}

// ClassUnsent returns the finding that a load with a summary never sent some class of its mix, or nil.
func (l *Load) ClassUnsent() *Finding {
	for _, class := range l.Classes {
		if !slices.ContainsFunc(l.Summary.Tiers[0].Classes, func(c ClassScore) bool { return c.Class == class }) {
			return &Finding{Kind: ClassUnsent, Name: class, Of: l.Summary.Requests}
		}
	}
	return nil
}

// AsSent is [Load.VerdictIn] with no regard to the long run, as for a load of fixed length.
func (l *Load) AsSent(tier int) Verdict {
	switch {
	case l == nil || tier < 0:
		return NotRun
	case l.State != Completed:
		return Verdict(l.State)
	case l.Summary.Verdict == Doubtful || l.Summary.Tiers[tier].Doubt != nil:
		return Doubtful
	case l.Summary.Tiers[tier].Unsure:
		return Unsure
	case !l.Summary.Tiers[tier].Feasible:
		return Infeasible
	case l.Summary.Sustained == FellBehind:
		return Unsustained
	case OutcomeOf(l.Summary.Breaches) == Failed:
		return Breached
	}
	return Feasible
}

// Verdict returns what l showed in the tier that is asserted.
func (l *Load) Verdict() Verdict { return l.VerdictIn(0) }

// Decided reports whether l ran to its end and is valid, so that it says something about the server.
func (l *Load) Decided() bool { return l.State == Completed && l.Summary.Verdict != Doubtful }

// Holds reports whether l is decided, feasible and not shown to be unsustained.
func (l *Load) Holds() bool { return l.Verdict() == Feasible }

// Shows reports whether l's verdict in a tier is also that of the long run. A load of fixed length has one either way.
func (l *Load) Shows(tier int) bool {
	v := l.VerdictIn(tier)
	return v.Decided() && l.Summary.Tiers[tier].Unproven == nil && (v != Feasible || l.Summary.Sustained != TooShort)
}

// TooShort reports whether l holds, but was too short to show that the long run would.
func (l *Load) TooShort() bool { return l.Holds() && !l.Shows(0) }
