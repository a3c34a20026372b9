package result

import (
	"strings"
	"time"
)

// A Trend is the decision on a series of runs, with its evidence. Every figure is finite.
type Trend struct {
	Schema     int           `json:"schema"`
	Outcome    Outcome       `json:"outcome"`
	Reason     string        `json:"reason"`                // one line
	RunsNeeded int           `json:"runs_needed,omitempty"` // how many more, if undecided and more would help
	Simulated  bool          `json:"simulated"`             // some run was
	Runs       []TrendRun    `json:"runs"`                  // oldest first
	Series     []TrendSeries `json:"series"`
	Notes      []string      `json:"notes,omitempty"`    // the sentences of Findings
	Findings   []Finding     `json:"findings,omitempty"` // what was left out, added, dropped or begun anew
	Why        Finding       `json:"why"`
	DecidedBy  *int          `json:"decided_by,omitempty"` // an index into Series, if Why is that of one
	LastRun    Finding       `json:"last_run,omitzero"`    // what it fell short of by itself, or else why it was left out
}

// A TrendRun is one place on a trend's time axis.
type TrendRun struct {
	Name    string    `json:"name"`
	Date    time.Time `json:"date,omitzero"`
	Version string    `json:"version,omitempty"`
}

// Label names the run with its version, and with its day unless the name holds that.
func (r TrendRun) Label() string {
	var about []string
	if day := r.Date.Format(time.DateOnly); !r.Date.IsZero() && !strings.Contains(r.Name, day) {
		about = append(about, day)
	}
	if r.Version != "" {
		about = append(about, r.Version)
	}
	if about == nil {
		return r.Name
	}
	return r.Name + " (" + strings.Join(about, ", ") + ")"
}

// A TrendSeries is one metric of one benchmark over the runs. Its Comparison is that of the
// present level with the earlier one that it is judged by, and counts runs as trials.
type TrendSeries struct {
	Comparison
	Since      string        `json:"since,omitempty"`       // the run from which a worsening stands, or is suspected
	AcceptFrom string        `json:"accept_from,omitempty"` // the run at which the history must begin to accept what keeps it from passing
	RunsNeeded int           `json:"runs_needed,omitempty"`
	Changes    []TrendChange `json:"changes,omitempty"`
	Points     []TrendPoint  `json:"points"`
}

// A TrendPoint is a metric's figure in one run.
type TrendPoint struct {
	Run   int     `json:"run"` // an index into the trend's runs
	Value float64 `json:"value"`
	Level float64 `json:"level"` // what the runs around it have in common
}

// A ChangeKind says how a metric moved.
type ChangeKind string

// The kinds of change.
const (
	StepChange    ChangeKind = "step"    // it has had another level from this run on
	DriftChange   ChangeKind = "drift"   // it has moved steadily from this run to the last
	OutlierChange ChangeKind = "outlier" // this run alone stands apart
)

// A TrendChange is one move of a series.
type TrendChange struct {
	Kind ChangeKind `json:"kind"`
	Run  int        `json:"run"` // an index into the trend's runs
	Name string     `json:"name"`
	From float64    `json:"from"`
	To   float64    `json:"to"`
	// Change is a fraction of From if Relative, and otherwise in the series' unit.
	Relative bool    `json:"relative"`
	Change   float64 `json:"change"`
	Worse    bool    `json:"worse"`
}
