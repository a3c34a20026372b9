package harness

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/slobench/slobench/harness/internal/report/wording"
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
		r.run.fail(tb, verdict.Misses(r.load)...)
		tb.FailNow()
	}
}

// reported keeps the run's verdict and the tests' failures from saying a thing twice.
type reported struct {
	explained sync.Map                // the names of the tests whose failure the results already hold
	told      map[result.Finding]bool // the problems of which some test has failed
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
	if own := w.run.problemsOf(w.load); len(own) > 0 && strings.Contains(text, wording.Load(w.load)) {
		w.run.tell(own)
	} else {
		w.run.tell([]result.Finding{w.run.session.Assertion(w.load, brief(text))})
	}
	w.run.explained.Store(w.Name(), true)
	complain(w.TB, text)
}

func (w *witness) Log(args ...any) {
	w.Helper()
	remark(w.TB, strings.TrimSuffix(fmt.Sprintln(args...), "\n"))
}

// testifyLayout matches a failure as testify lays it out: where it was, what was wrong, and the test's own message.
var testifyLayout = regexp.MustCompile(`(?s)Error Trace:\s*(?:[^\n]*/)?(\S+).*?` +
	`\tError: +\t(.*?)(?:\n\tTest: [^\n]*)?(?:\n\tMessages: +\t(.*))?\s*$`)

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
		r.tell([]result.Finding{r.session.Assertion(l, "see the output of "+tb.Name())})
		r.explained.Store(tb.Name(), true)
	}
	problems := r.problemsOf(l)
	if tb.Failed() {
		problems = r.tell(problems)
	}
	r.fail(tb, problems...)
}

// problemsOf returns how a trial keeps the run from passing, whatever other configs do.
func (r *Run) problemsOf(l *result.Load) []result.Finding {
	return verdict.Uncontested(verdict.Trial(r.session.Run(), l))
}

// tell notes that a test has failed of some problems, and returns those of which none had.
func (r *Run) tell(problems []result.Finding) (fresh []result.Finding) {
	for _, f := range problems {
		if !r.told[f] {
			r.told[f] = true
			fresh = append(fresh, f)
		}
	}
	return fresh
}

// fail fails tb with each of some problems of the run.
func (r *Run) fail(tb testing.TB, problems ...result.Finding) {
	tb.Helper()
	if w, ok := tb.(*witness); ok {
		tb = w.TB
	}
	for _, f := range problems {
		r.noticeOwnFailure()
		r.told[f] = true
		r.explained.Store(tb.Name(), true)
		complain(tb, wording.Finding(r.session.Run(), f))
	}
}

// noticeOwnFailure keeps a failure of the test's own while it can still be told from the run's.
func (r *Run) noticeOwnFailure() {
	if r.tb.Failed() && len(r.told) == 0 {
		r.told[r.session.Record(session.OwnFailure())] = true
	}
}

// conclude fails tb with whatever the run's verdict has to add to the failures so far.
func (r *Run) conclude(tb testing.TB) {
	tb.Helper()
	r.noticeOwnFailure()
	if r.session.Halted() == nil { // otherwise its loads are incomplete, and closing it says why
		problems, shortfalls := r.session.Problems()
		r.failUntold(tb, problems, shortfalls)
	}
}

func (r *Run) failUntold(tb testing.TB, problems, shortfalls []result.Finding) {
	tb.Helper()
	for _, f := range r.tell(problems) {
		complain(tb, wording.Problem(r.session.Run(), f, shortfalls))
	}
}

// abort ends tb because of an error of the session.
func (r *Run) abort(tb testing.TB, err error) {
	tb.Helper()
	if errors.Is(err, session.ErrLacksInput) && !process.AskedFor(tb.Name()) {
		r.skip(tb, err.Error())
	}
	if halt := r.session.Halted(); halt != nil && errors.Is(err, context.Canceled) { // while a file was being read
		err = halt
	}
	r.fail(tb, r.session.Record(session.FindingOf(err)))
	tb.FailNow()
}

// skip ends tb, and says that the run measures nothing on purpose.
func (r *Run) skip(tb testing.TB, why string) {
	tb.Helper()
	r.session.Skip()
	r.skipped = why
	skip(tb, why)
}
