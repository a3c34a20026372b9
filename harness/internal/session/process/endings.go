package process

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/document"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// An Ending is how one test ended.
type Ending struct {
	Name     string      // as go test calls it
	Run      *result.Run // nil if it has none
	Dir      string      // empty unless its run was stored, and so has printed a summary
	BadInput bool
	// Without a run, these say what became of it. The outcome is empty if it was skipped.
	Outcome result.Outcome
	Reason  string
}

// Ended keeps how a test ended. A repetition that continues a run takes the place of the one before it.
func Ended(e Ending) {
	shared.Lock()
	defer shared.Unlock()
	i := slices.IndexFunc(shared.endings, func(was Ending) bool { return was == e || e.Run != nil && was.Run == e.Run })
	if i < 0 {
		shared.endings = append(shared.endings, e)
		return
	}
	e.BadInput = e.BadInput || shared.endings[i].BadInput
	shared.endings[i] = e
}

// Result returns the worst outcome of the tests so far, which is empty if all were skipped, and whether bad input caused any.
// That of a run is the one that was stored with it, and so is final only after [Finish].
func Result() (outcome result.Outcome, badInput bool) {
	for _, e := range Endings() {
		if e.Run != nil {
			e.Outcome = e.Run.Status
		}
		outcome = result.Worse(outcome, e.Outcome)
		badInput = badInput || e.BadInput
	}
	return outcome, badInput
}

// Endings returns how each test has ended so far.
func Endings() []Ending {
	shared.Lock()
	defer shared.Unlock()
	return slices.Clone(shared.endings)
}

// Tests returns the same for a JUnit file.
func Tests() (tests []document.Suite) {
	for _, e := range Endings() {
		if e.Outcome == result.Passed { // a shard that only served another
			e.Outcome = ""
		}
		test := report.WithoutRun(e.Name, e.Outcome, e.Reason)
		if e.Run != nil {
			test = report.Cases(e.Name, verdict.Judge(e.Run))
		}
		if e.BadInput {
			test = report.Refused(test)
		}
		tests = append(tests, test)
	}
	return tests
}
