package result

import "slices"

// Outcome is how a run, a gate or one of their parts came out.
type Outcome string

// Only Passed is a pass. Running and Interrupted are the outcomes of a run that has not reached its end.
const (
	Running     Outcome = "running"
	Passed      Outcome = "passed"
	Undecided   Outcome = "undecided"
	Failed      Outcome = "failed"
	Interrupted Outcome = "interrupted"
)

// Worse returns whichever of two outcomes must be reported. Any outcome is worse than the empty one.
func Worse(a, b Outcome) Outcome {
	order := []Outcome{Running, Passed, Undecided, Failed, Interrupted}
	if a == "" || slices.Index(order, b) > slices.Index(order, a) {
		return b
	}
	return a
}

// OutcomeOf returns the outcome of a finished run with these findings.
func OutcomeOf(findings []Finding) Outcome {
	outcome := Passed
	for _, f := range findings {
		outcome = Worse(outcome, f.Effect())
	}
	return outcome
}
