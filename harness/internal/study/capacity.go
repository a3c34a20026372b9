package study

import "time"

// Capacity is what a search found. Rates are in requests a second.
type Capacity struct {
	// Rate is the highest rate that a probe passed, or 0 if none did.
	Rate float64 `json:"rate"`
	// Lower and Upper are what was probed, not a confidence interval. Lower equals
	// Rate. Upper is the lowest rate that failed or the saturation rate, whichever
	// is less; it is 0 if neither was found, and then Rate is only a bound.
	Lower float64 `json:"lower"`
	Upper float64 `json:"upper,omitempty"`
	// Saturation is the completion rate under overload, or 0 if that was not established.
	Saturation float64 `json:"saturation,omitempty"`
	// Required is the verdict on [Options.Required], empty if there is none.
	Required Verdict `json:"required,omitempty"`
	// BudgetSpent is set if the budget or the user's cap ended the search early.
	BudgetSpent bool          `json:"budget_spent"`
	Elapsed     time.Duration `json:"elapsed_ns"` // endpoint time used
	Note        string        `json:"note"`       // the result and its limits, in words
	Probes      []Finding     `json:"probes"`     // one for each call of the Runner, in order
}

// Verdict is what a probe showed about its rate.
type Verdict string

const (
	// Pass means that the rate was feasible and sustained.
	Pass Verdict = "pass"
	// Fail means that it was shown not to be.
	Fail Verdict = "fail"
	// Undecided means that the probe was invalid or too short.
	Undecided Verdict = "undecided"
	// Measured marks a closed-loop probe, which judges no rate.
	Measured Verdict = "measured"
)

// Finding is the result of one probe.
type Finding struct {
	Rate        float64       `json:"rate,omitempty"`
	Concurrency int           `json:"concurrency,omitempty"`
	Requests    int           `json:"requests"`
	Elapsed     time.Duration `json:"elapsed_ns"`
	Verdict     Verdict       `json:"verdict"`
	Reason      string        `json:"reason"`
}
