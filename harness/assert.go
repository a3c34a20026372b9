package harness

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/session/process"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Require ends tb with a failure, and the reason, unless the result holds.
func Require(tb testing.TB, r Result) {
	tb.Helper()
	if r.run == nil {
		tb.Fatal(r)
	}
	if r.load.Use == result.Observed || r.load.Use == result.Asserted {
		r.load.Use, r.load.Required, r.load.Binding = result.Asserted, true, true
		r.run.session.Amend(r.load)
	}
	if !r.Holds() {
		f, _ := verdict.Trial(r.run.session.Run(), r.load)
		r.run.fail(tb, f.Problem)
		tb.FailNow()
	}
}

// A witness is a test that also keeps its failures with a load's results.
type witness struct {
	testing.TB
	run  *Run
	load *result.Load
}

func (w *witness) Error(args ...any) {
	w.Helper()
	w.Errorf("%s", fmt.Sprintln(args...))
}

func (w *witness) Fatal(args ...any) {
	w.Helper()
	w.Fatalf("%s", fmt.Sprintln(args...))
}

func (w *witness) Fatalf(format string, args ...any) {
	w.Helper()
	w.Errorf(format, args...)
	w.FailNow()
}

func (w *witness) Errorf(format string, args ...any) {
	w.Helper()
	text := fmt.Sprintf(format, args...)
	// An assertion that quotes a verdict which fails the run is that verdict, and is told once.
	if f, short := verdict.Trial(w.run.session.Run(), w.load); short && !f.Contested && strings.Contains(text, w.load.Explain()) {
		w.run.session.Record(f.Status, f.Text)
	} else {
		w.run.session.Assertion(w.load, brief(text))
	}
	w.run.explained.Store(w.Name(), true)
	complain(w.TB, text)
}

func (w *witness) Log(args ...any) {
	w.Helper()
	remark(w.TB, strings.TrimSuffix(fmt.Sprintln(args...), "\n"))
}

// testifyLayout matches a failure as testify lays it out: where it was, what was wrong, and the test's own message.
var testifyLayout = regexp.MustCompile(`(?s)Error Trace:\s*(?:[^\n]*/)?(\S+).*?\tError: +\t(.*?)(?:\n\tTest: [^\n]*)?(?:\n\tMessages: +\t(.*))?\s*$`)

// brief returns a failure in one line, without the paths of this machine.
func brief(text string) string {
	if m := testifyLayout.FindStringSubmatch(text); m != nil {
		text = strings.TrimPrefix(strings.TrimSpace(m[3])+": "+m[2], ": ") + " (" + m[1] + ")"
	}
	return strings.Join(strings.Fields(text), " ")
}

// settle ends the subtest of a load. It keeps any failure of the test's own, and fails tb if the load fails the run.
func (r *Run) settle(tb testing.TB, l *result.Load) {
	tb.Helper()
	if _, known := r.explained.Load(tb.Name()); tb.Failed() && !known {
		r.session.Assertion(l, "see the output of "+tb.Name())
		r.explained.Store(tb.Name(), true)
	}
	if f, short := verdict.Trial(r.session.Run(), l); short && !f.Contested && (!tb.Failed() || !r.session.Recorded(f.Problem)) {
		r.fail(tb, f.Problem)
	}
}

// fail records a reason why the run does not pass, and fails tb with it.
func (r *Run) fail(tb testing.TB, p result.Problem) {
	tb.Helper()
	if w, ok := tb.(*witness); ok {
		tb = w.TB
	}
	r.noticeOwnFailure()
	r.explained.Store(tb.Name(), true)
	complain(tb, r.session.Record(p.Status, p.Text))
}

// noticeOwnFailure keeps a failure of the test's own while it can still be told from the run's.
func (r *Run) noticeOwnFailure() {
	if r.tb.Failed() && !r.session.Troubled() {
		r.session.TestFailed(session.OwnFailure)
	}
}

// conclude fails tb with whatever the run's verdict has to add to the failures so far.
func (r *Run) conclude(tb testing.TB) {
	tb.Helper()
	r.noticeOwnFailure()
	for _, p := range r.session.Conclude() {
		complain(tb, p.Text)
	}
}

// abort ends tb because of an error of the session.
func (r *Run) abort(tb testing.TB, err error) {
	tb.Helper()
	if errors.Is(err, session.ErrLacksInput) && !process.AskedFor(tb.Name()) {
		r.skip(tb, err.Error())
	}
	known, ok := errors.AsType[*session.Error](err)
	if !ok {
		known = &session.Error{Problem: result.Problem{Status: result.Invalid, Text: err.Error()}, BadInput: true}
	}
	if halt := r.session.Halted(); halt != nil && errors.Is(err, context.Canceled) { // while a file was being read
		known, _ = errors.AsType[*session.Error](halt)
	}
	process.Report(process.Outcome{BadInput: known.BadInput})
	if known.BadInput {
		r.ending.BadInput = true
		r.session.Refuse()
	}
	r.explained.Store(tb.Name(), true)
	complain(tb, r.session.Record(known.Status, known.Text))
	tb.FailNow()
}

// skip ends tb, and says that the run measures nothing on purpose.
func (r *Run) skip(tb testing.TB, why string) {
	tb.Helper()
	r.session.Skip()
	r.ending.Reason = why
	skip(tb, why)
}
