package result

import (
	"slices"
	"time"
)

// Capacity is what one config's search found. Rates are in requests a second.
type Capacity struct {
	Config     string  `json:"config"`
	Trial      int     `json:"trial"`
	RatePerGPU float64 `json:"rate_per_gpu"`
	Speed      float64 `json:"speed,omitempty"`  // for a trace, the speed factor that Rate amounts to
	Capped     bool    `json:"capped,omitempty"` // the user's cap on time or tokens ended it
	// Dropped says that Tune ended it on seeing that the config cannot reach the best, so that only Upper tells anything.
	Dropped bool `json:"dropped,omitempty"`

	// Rate is the highest rate that held, or 0 if none did.
	Rate float64 `json:"rate"`
	// Lower equals Rate. Upper is the lowest rate that was shown to be too much; it is 0 if none was, and then Rate is only a bound.
	Lower float64 `json:"lower"`
	Upper float64 `json:"upper,omitempty"`
	// Saturation is the completion rate under overload, which only releases measured. It also bounds Upper.
	Saturation float64 `json:"saturation,omitempty"`
	// Required is the verdict on the required rate, empty if there is none.
	Required     Outcome `json:"required,omitempty"`
	RequiredRate float64 `json:"required_rate,omitempty"`
	// BudgetSpent is set if the budget or the user's cap ended the search early.
	BudgetSpent bool `json:"budget_spent"`
	// Hurried is set by releases, where the budget left the probe at Rate too short to rule out chance, or to cover a trace.
	Hurried  bool          `json:"hurried,omitempty"`
	Elapsed  time.Duration `json:"elapsed_ns"`         // endpoint time used
	Note     string        `json:"note"`               // Findings, in words
	Findings []Finding     `json:"findings,omitempty"` // the answer, and then its limits
	Probes   []Probe       `json:"probes"`             // one for each probe, in order
}

// Predicted is the capacity that a model gives a config which was not searched.
type Predicted struct {
	Rate float64 `json:"rate"`
	From string  `json:"from"` // the config to whose probes the model was fitted
}

// Probe is the result of one probe. Its verdict is Passed if its rate held, and Undecided if it was invalid or too short.
type Probe struct {
	Rate        float64       `json:"rate,omitempty"`
	Concurrency int           `json:"concurrency,omitempty"`
	Requests    int           `json:"requests"`
	Elapsed     time.Duration `json:"elapsed_ns"`
	Long        bool          `json:"long,omitempty"` // it was sent to give the answer, and not to find out where to look
	Verdict     Outcome       `json:"verdict"`
	Why         Finding       `json:"why,omitzero"`
	Reason      string        `json:"reason"`
}

// Known reports whether the search got far enough for Rate to mean anything.
func (c Capacity) Known() bool { return !c.Dropped && (c.Rate > 0 || c.Upper > 0 && !c.BudgetSpent) }

// RequiredRate returns the rate that the run's searches had to decide on, or 0.
func (r *Run) RequiredRate() (rate float64) {
	for _, c := range r.Capacity {
		rate = max(rate, c.RequiredRate)
	}
	return rate
}

// Probes returns the loads that a search sent, in the order of its findings.
func (r *Run) Probes(c Capacity) []*Load {
	return slices.DeleteFunc(slices.Clone(r.Loads), func(l *Load) bool { return !l.Probe || l.Config != c.Config || l.Trial != c.Trial })
}

// Accepted reports whether l holds and, if it is a probe, also met the stricter test of its search.
func (r *Run) Accepted(l *Load) bool {
	for _, c := range r.Capacity {
		if l.Probe && c.Config == l.Config && c.Trial == l.Trial {
			i := slices.IndexFunc(r.Probes(c), func(probe *Load) bool { return probe.Name == l.Name })
			return i < len(c.Probes) && c.Probes[i].Verdict == Passed && c.Probes[i].Rate <= c.Rate
		}
	}
	return !l.Probe && l.Holds()
}
