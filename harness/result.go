package harness

import (
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/slobench/slobench/harness/internal/entry"
	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/store"
)

// Result holds the figures of one load, warm-up left out.
type Result struct {
	Requests int
	Passed   int // succeeded within the SLO's limits
	Failed   int // did not succeed

	// Latencies cover the requests that succeeded, and are zero if none did.
	// So call [Require], or check Failed, before trusting a low one.
	TTFT, TPOT, E2E Percentiles

	OutputTokensPerSecond float64
	Goodput               float64 // passing requests a second

	run  *Run
	load *store.Load
}

// Percentiles are exact, and linearly interpolated.
type Percentiles struct{ P50, P95, P99 time.Duration }

// Holds reports whether enough requests met the SLO, and the load was not shown to be unsustained.
func (r Result) Holds() bool { return r.load != nil && r.load.Holds() }

// String explains the verdict in a line.
func (r Result) String() string {
	if r.load == nil {
		return "no load was measured"
	}
	return r.load.Explain()
}

// Load sends one load to the run's endpoint and returns when it has drained.
//
// It does not assert the SLO: see [Require]. But it ends tb if the load could not
// be sent or its measurement is invalid, so that a Result always speaks of the server.
func (r *Run) Load(tb testing.TB, load Load) Result {
	tb.Helper()
	defer entry.AllCores()()
	configs := r.session.Settings.Configs
	if len(configs) > 1 {
		r.abort(tb, errors.New("the plan has several configs, which take Run.Table instead of Run.Load"))
	}
	spec := r.specs(tb, []Load{load})[0]
	r.expect(tb, []session.Planned{{Config: configs[0].Name, Spec: spec, Times: 1}})
	if r.only == nil {
		r.only = r.session.Endpoint(configs[0])
	}
	l := r.measure(tb, r.only, spec)
	if !l.Decided() {
		r.fail(tb, store.Invalid, l.Explain())
		tb.FailNow()
	}
	s := l.Summary
	return Result{
		Requests: s.Requests, Passed: s.Tiers[0].Passed, Failed: s.Failed,
		TTFT: percentiles(s.TTFT), TPOT: percentiles(s.TPOT), E2E: percentiles(s.E2E),
		OutputTokensPerSecond: s.OutputRate, Goodput: s.Tiers[0].Goodput,
		run: r, load: l,
	}
}

// Require ends tb with a failure, and the reason, unless the result holds.
func Require(tb testing.TB, result Result) {
	tb.Helper()
	if result.run == nil {
		tb.Fatal(result)
	}
	if !result.Holds() {
		result.run.fail(tb, store.Failed, result.String())
		tb.FailNow()
	}
}

func percentiles(s judge.Spread) Percentiles {
	return Percentiles{s.P50.Duration(), s.P95.Duration(), s.P99.Duration()}
}

// specs resolves the loads, or ends tb.
func (r *Run) specs(tb testing.TB, loads []Load) []store.Spec {
	tb.Helper()
	var specs []store.Spec
	named := map[string]bool{}
	for _, load := range loads {
		spec, err := r.spec(load)
		if err == nil && named[spec.Name] {
			err = errors.New("two loads are called " + spec.Name + ": give each a Name")
		}
		if err != nil {
			r.abort(tb, err)
		}
		specs, named[spec.Name] = append(specs, spec), true
	}
	return specs
}

// expect announces what is to come. A dry run ends here.
func (r *Run) expect(tb testing.TB, plan []session.Planned) {
	tb.Helper()
	r.session.Expect(plan)
	if r.session.Settings.DryRun {
		r.session.PrintPlan()
		if r.session.Settings.RequireLive {
			r.abort(tb, errors.New("SLOBENCH_DRY_RUN measures nothing, and SLOBENCH_REQUIRE_LIVE requires a measurement"))
		}
		r.session.Skip()
		tb.Skip("dry run")
	}
}

// measure sends a load, or ends tb. A test's figures become its attributes, which JUnit reports show as properties.
func (r *Run) measure(tb testing.TB, e *session.Endpoint, spec store.Spec) *store.Load {
	tb.Helper()
	l, err := e.Measure(spec)
	if err != nil {
		r.abort(tb, err)
	}
	if _, isTest := tb.(*testing.T); isTest {
		tb.Attr("verdict", l.Verdict())
		tb.Attr("simulated", strconv.FormatBool(r.session.Simulated()))
		if l.Decided() {
			for _, v := range report.BenchValues(l) {
				tb.Attr(v.Unit, strconv.FormatFloat(v.Value, 'g', 6, 64))
			}
		}
	}
	return l
}
