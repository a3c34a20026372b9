// Package harness is what slobench's suites are written in, and yours can be too.
//
// [Open] starts a run against the endpoint that the SLOBENCH_* variables name,
// or against a built-in simulated one. [Run.Load] sends one load and [Require]
// asserts its SLO. [Run.Table], [Run.Search], [Run.Compare] and [Run.Bench]
// each make a whole test or benchmark of several loads.
//
// When the test ends, the run prints its summary and completes its directory.
// A test that uses this package is never answered from the cache of go test.
package harness

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/entry"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/internal/gotool"
)

// Suite names a run, and its folder in the run directory. Any name will do for
// a suite of your own. The constants name those that change how a run behaves.
type Suite string

const (
	// Sweep also writes surface.json, and with nothing set ranks several simulated configs.
	Sweep Suite = session.Sweep
	// Capacity searches over the speed of SLOBENCH_TRACE, if that is set.
	Capacity Suite = session.Capacity
	// Replay can be spread over several machines, as Sweep can.
	Replay Suite = session.Replay
	// Serving has short trials on the built-in endpoint.
	Serving Suite = session.Serving
	// Regression names its results as Serving does, so that one can be the other's baseline.
	Regression Suite = session.Regression
	// Generation sends one fixed chat prompt, unstreamed, SLOBENCH_RUNS times a load.
	Generation Suite = session.Generation
	// ServerTimings does the same on a route that reports the server's own timings.
	ServerTimings Suite = session.ServerTimings
)

// Run is one run of a suite. Its loads go one at a time, so it must not be shared by parallel tests.
type Run struct {
	session *session.Session
	only    *session.Endpoint // for [Run.Load]
	header  string            // the config lines last printed for benchstat
}

// Open reads the settings and starts a run, which ends with tb. Bad settings fail tb at once.
//
// Where several clients share a run, Open returns only in shard 0. In the others it
// sends their share of its loads, and then skips tb if the run passed, or fails it.
func Open(tb testing.TB, suite Suite) *Run {
	tb.Helper()
	var deadline time.Time
	if t, ok := tb.(*testing.T); ok {
		deadline, _ = t.Deadline()
	}
	s, release, err := entry.Open(string(suite), tb.Name(), deadline)
	if err != nil {
		entry.Report(entry.Outcome{Status: store.Invalid, BadInput: true})
		tb.Fatal(err)
	}
	if s.Follows() {
		defer release()
		follow(tb, s)
	}
	r := &Run{session: s}
	restore := entry.AllCores()
	tb.Cleanup(func() {
		defer restore()
		defer release()
		r.close(tb)
	})
	return r
}

// follow serves shard 0 until its run ends, and ends tb likewise.
func follow(tb testing.TB, s *session.Session) {
	tb.Helper()
	defer entry.AllCores()()
	end := s.Follow()
	entry.Report(entry.Outcome{Status: end.Status, BadInput: end.BadInput})
	if end.Status == "" || end.Status == store.Passed {
		tb.Skip("shard 0 has the results")
	}
	tb.Fatal(end.Reason)
}

func (r *Run) close(tb testing.TB) {
	if r.only != nil {
		r.only.Close()
	}
	end := r.session.Close(tb.Failed())
	entry.Report(entry.Outcome{Status: end.Status, Runs: end.Dirs})
	r.session.Dismiss(end, entry.Result().BadInput)
	for _, p := range end.Problems {
		tb.Error(p.Text)
	}
	if end.Troubled {
		tb.Fail() // package testing overlooks a failure in a later repetition of a benchmark
	}
}

// fail records a reason why the run does not pass, and fails tb with it.
func (r *Run) fail(tb testing.TB, status store.Status, text string) {
	tb.Helper()
	assert.Fail(tb, r.session.Record(status, text))
}

// abort ends tb because of an error of the session.
func (r *Run) abort(tb testing.TB, err error) {
	tb.Helper()
	if errors.Is(err, session.ErrLacksInput) && !entry.AskedFor(tb.Name()) {
		r.session.Skip()
		tb.Skip(err)
	}
	known, ok := errors.AsType[*session.Error](err)
	if !ok {
		known = &session.Error{Problem: store.Problem{Status: store.Invalid, Text: err.Error()}, BadInput: true}
	}
	entry.Report(entry.Outcome{BadInput: known.BadInput})
	tb.Fatal(r.session.Record(known.Status, known.Text))
}

// Settings are those of the environment and the plan from which suites build their loads.
type Settings struct {
	Rates       []float64 // SLOBENCH_RATES, rising; they include MinRate
	RatesGiven  bool      // false if Rates is the default ladder
	MinRate     float64   // SLOBENCH_MIN_RATE
	Concurrency []int     // SLOBENCH_CONCURRENCY, rising
	TraceSpeed  float64   // SLOBENCH_TRACE_SPEED
}

// Settings returns the run's settings.
func (r *Run) Settings() Settings {
	s := r.session.Settings
	return Settings{
		Rates: slices.Clone(s.Rates), RatesGiven: s.IsSet("RATES"), MinRate: s.MinRate,
		Concurrency: slices.Clone(s.Concurrency), TraceSpeed: s.TraceSpeed,
	}
}

// Main is the TestMain of a package with benchmarks. It makes each result line
// one whole trial whatever -benchtime says, keeps the lines comparable across
// machines, and exits non-zero if any repetition failed. Tests alone do not need it.
func Main(m *testing.M) {
	gotool.DefeatCache()
	entry.PrepareBenchmarks()
	code := m.Run()
	if status := entry.Result().Status; code == 0 && status != "" && status != store.Passed {
		code = 1
	}
	os.Exit(code)
}
