// Package harness is what slobench's suites are written in, and yours can be too.
//
// [Open] starts a run against the endpoint that the SLOBENCH_* variables name,
// or against a built-in simulated one; [OpenOn] names the servers in Go instead.
// [Run.Load] sends one load and [Require] asserts its SLO. [Run.Each] makes a
// table test with assertions of your own. [Run.Table], [Run.Search],
// [Run.Tune], [Run.Scenario], [Run.Compare] and [Run.Bench] each make a whole test or benchmark.
//
// When the test ends, the run prints its summary and completes its directory.
// A test that uses this package is never answered from the cache of go test.
package harness

import (
	"bytes"
	"errors"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/session/process"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Suite names a run, and its folder in the run directory. Any name will do for
// a suite of your own. The constants name those that change how a run behaves.
type Suite string

const (
	// Sweep also writes surface.json, and with nothing set ranks several simulated configs.
	Sweep Suite = result.SweepSuite
	// Capacity searches over the speed of SLOBENCH_TRACE, if that is set.
	Capacity Suite = result.CapacitySuite
	// Tune does so too, and with nothing set chooses among twelve simulated configs.
	Tune Suite = result.TuneSuite
	// Replay can be spread over several machines, as Sweep can.
	Replay Suite = result.ReplaySuite
	// Scenario plays an example on the built-in simulator, if nothing is set.
	Scenario Suite = result.ScenarioSuite
	// Serving has short trials on the built-in simulator.
	Serving Suite = result.ServingSuite
	// Regression names its results as Serving does, so that one can be the other's baseline.
	Regression Suite = result.RegressionSuite
	// Generation sends one fixed chat prompt, unstreamed, SLOBENCH_RUNS times a load.
	// It refuses limits that only a stream can be held to.
	Generation Suite = result.GenerationSuite
	// ServerTimings does the same on a route that reports the server's own timings.
	ServerTimings Suite = result.ServerTimingsSuite
)

// Run is one run of a suite. Its loads go one at a time, so it must not be shared by parallel tests.
type Run struct {
	session *session.Session
	tb      testing.TB        // the test that opened it
	current *session.Endpoint // the config whose turn it is
	only    *session.Endpoint // for [Run.Load] at other times
	busy    atomic.Bool       // a load is being sent
	*reported
	header    string // the config lines last printed for benchstat
	benchmark string // the one that last had a trial
	skipped   string // why the suite measures nothing, if that is on purpose
}

// Open reads the settings and starts a run, which ends with tb. Bad settings fail tb at once.
//
// Where several clients share a run, Open returns only in shard 0. In the others it
// sends their share of its loads, and then skips tb if the run passed, or fails it.
func Open(tb testing.TB, suite Suite) *Run {
	tb.Helper()
	return OpenOn(tb, suite)
}

// OpenOn is [Open] for servers that the test names, which take the place of SLOBENCH_URL.
// They are measured one at a time, like the configs of a plan. The other settings still apply.
func OpenOn(tb testing.TB, suite Suite, servers ...Server) *Run {
	tb.Helper()
	configs := plain.Each(servers, func(server Server) settings.Config { return server.config() })
	var deadline time.Time
	if t, ok := tb.(*testing.T); ok {
		deadline, _ = t.Deadline()
	}
	s, release, err := process.Open(string(suite), tb.Name(), deadline, configs)
	switch outcome, _ := process.Result(); {
	case errors.Is(err, process.ErrInterrupted) && outcome == result.Interrupted:
		skip(tb, err.Error()) // that has failed a test already
	case errors.Is(err, process.ErrInterrupted):
		endWithoutRun(tb, result.Interrupted, false, err.Error())
	case err != nil:
		endWithoutRun(tb, result.Undecided, true, err.Error())
	}
	if s.Follows() {
		defer release()
		follow(tb, s)
	}
	r := &Run{session: s, tb: tb, reported: &reported{told: map[result.Finding]bool{}}}
	restore := process.AllCores()
	tb.Cleanup(func() {
		defer restore()
		if panicking() {
			defer process.Finish()
		}
		defer release()
		r.close(tb)
	})
	return r
}

// follow serves shard 0 until its run ends, and ends tb likewise.
func follow(tb testing.TB, s *session.Session) {
	tb.Helper()
	defer process.AllCores()()
	end := s.Follow()
	if end.Status == "" || end.Status == result.Passed {
		end.Reason = "shard 0 has the results"
	}
	endWithoutRun(tb, end.Status, end.BadInput, end.Reason)
}

// panicking reports whether a cleanup runs because its test has panicked. Package testing marks the test as failed only afterwards.
func panicking() bool { return bytes.Contains(debug.Stack(), []byte("\npanic(")) }

func (r *Run) close(tb testing.TB) {
	if r.only != nil {
		r.only.Close()
	}
	if panicking() {
		r.told[r.session.Record(result.Finding{Kind: result.TestFailed, Detail: "the test panicked; see its output"})] = true
	}
	r.noticeOwnFailure()
	end := r.session.Close(tb.Failed())
	ending := process.Ending{Name: tb.Name(), Dir: end.Dir, BadInput: end.BadInput(), Reason: r.skipped}
	if !end.Skipped {
		ending.Run = r.session.Run()
	}
	process.Ended(ending)
	r.session.Dismiss(end)
	r.failUntold(tb, end.Problems, end.Shortfalls)
	if end.Problems != nil {
		tb.Fail() // package testing overlooks a failure in a later repetition of a benchmark
	}
}

// Settings are those of the environment and the plan from which suites build their loads.
type Settings struct {
	Rates       []float64 // SLOBENCH_RATES, rising; they include MinRate
	RatesGiven  bool      // false if Rates is the default ladder
	MinRate     float64   // SLOBENCH_MIN_RATE
	Concurrency []int     // SLOBENCH_CONCURRENCY, rising
	TraceSpeed  float64   // SLOBENCH_TRACE_SPEED

	ConcurrencyGiven bool // false if Concurrency is the default
	TraceGiven       bool // SLOBENCH_TRACE names a file
}

// Settings returns the run's settings.
func (r *Run) Settings() Settings {
	s := r.session.Settings
	return Settings{
		Rates: slices.Clone(s.Rates), RatesGiven: s.IsSet("RATES"), MinRate: s.MinRate,
		Concurrency: slices.Clone(s.Concurrency), TraceSpeed: s.TraceSpeed, ConcurrencyGiven: s.IsSet("CONCURRENCY"), TraceGiven: s.Trace != "",
	}
}
