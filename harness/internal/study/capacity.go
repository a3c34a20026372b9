package study

import (
	"fmt"
	"math"
	"strconv"
	"time"
)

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

func (s *search) capacity() Capacity {
	c := Capacity{
		Rate: s.passed, Lower: s.passed, Saturation: s.saturation.rate, Required: s.required(),
		BudgetSpent: s.spent, Elapsed: s.elapsed, Probes: s.findings,
	}
	if upper := s.upper(); !math.IsInf(upper, 1) {
		c.Upper = upper
	}
	c.Note = s.answer(c) + s.caveats(c)
	return c
}

func (s *search) answer(c Capacity) string {
	rate, upper := perSecond(c.Rate), perSecond(c.Upper)
	switch {
	case s.hopeless:
		return "no rate passes: requests miss the SLO even one at a time"
	case c.Rate == 0 && !math.IsInf(s.failed, 1):
		return "no rate passed, down to " + perSecond(s.failed)
	case c.Rate == 0:
		return "no rate could be judged"
	case c.Upper == 0:
		return "at least " + rate + ": no rate was shown to fail"
	case c.Upper == s.failed:
		return rate + " passed and " + upper + " failed"
	}
	return rate + " passed and the server saturates at " + upper
}

func (s *search) caveats(c Capacity) (text string) {
	if s.unjudged < s.upper() {
		text += fmt.Sprintf("; only a bound, since %s was not judged (%s)", perSecond(s.unjudged), s.obstacle)
	} else if c.Rate > 0 && c.Upper == 0 && c.Rate*resolution*s.latency >= float64(s.MaxConcurrency) {
		text += fmt.Sprintf("; a higher rate would put over %d requests in flight", s.MaxConcurrency)
	}
	if s.hurried != "" {
		text += "; the budget was tight, and the passing probe " + s.hurried
	}
	if s.spent {
		text += "; the budget ran out before the search ended"
	}
	if s.lacked > 0 {
		text += fmt.Sprintf(" (the next probe needed at least %v)", seconds(math.Ceil(s.lacked)))
	}
	return text
}

// perSecond writes a rate with three significant digits, and never with an exponent.
func perSecond(rate float64) string {
	decimals := 0
	if rate > 0 {
		decimals = max(0, 2-int(math.Floor(math.Log10(rate))))
	}
	return strconv.FormatFloat(rate, 'f', decimals, 64) + "/s"
}
