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

	// Unchecked is that of a part that has no say in the whole, such as an output check that does not apply or a series that has ended.
	Unchecked Outcome = "skipped"
	// Measured is that of a closed-loop probe, which judges no rate.
	Measured Outcome = "measured"
)

// Severity orders outcomes by how much they need reporting.
func (o Outcome) Severity() int {
	return slices.Index([]Outcome{Running, Passed, Unchecked, Undecided, Failed, Interrupted}, o)
}

// Worse returns whichever of two outcomes must be reported. Any outcome is worse than the empty one.
func Worse(a, b Outcome) Outcome {
	if a == "" || b.Severity() > a.Severity() {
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
