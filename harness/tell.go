package harness

import (
	"fmt"
	"testing"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session/process"
)

// Package testing puts a place in the Go source before whatever a test logs. That is of no use
// to someone who runs the installed program, which also says itself why a run did not pass.

// complain fails tb for a reason that the run has recorded.
func complain(tb testing.TB, text string) {
	tb.Helper()
	if process.Hosted() {
		tb.Fail()
	} else {
		tb.Error(text)
	}
}

func remark(tb testing.TB, text string) {
	tb.Helper()
	if !process.Hosted() {
		tb.Log(text)
	} else if testing.Verbose() {
		fmt.Fprintln(tb.Output(), text)
	}
}

func skip(tb testing.TB, why string) {
	tb.Helper()
	remark(tb, why)
	tb.SkipNow()
}

// endWithoutRun ends a test that has no results of its own to say why. An empty status skips it.
func endWithoutRun(tb testing.TB, status result.Outcome, badInput bool, why string) {
	tb.Helper()
	if status == "" || status == result.Passed {
		process.Ended(process.Ending{Name: tb.Name(), Outcome: status, Reason: why})
		skip(tb, why)
	}
	process.Ended(process.Ending{Name: tb.Name(), BadInput: badInput, Outcome: status, Reason: why})
	complain(tb, why)
	tb.FailNow()
}
