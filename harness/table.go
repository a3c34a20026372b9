package harness

import (
	"errors"
	"iter"
	"slices"
	"testing"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/session/process"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Load sends one load and returns when it has drained.
//
// Within [Run.Each] it goes to the config whose turn it is, and unless it is Optional it must hold. Elsewhere
// the run must have one config, and the SLO is left to [Require]. Either way, Load ends tb if the load
// could not be sent or its measurement is invalid, so that a Result always speaks of the server.
func (r *Run) Load(tb testing.TB, load Load) Result {
	tb.Helper()
	if !r.busy.CompareAndSwap(false, true) {
		tb.Fatal("a run sends one load at a time, so its tests cannot be parallel: each load would disturb the other's figures")
	}
	defer r.busy.Store(false)
	defer process.AllCores()()
	e, use := r.current, result.Asserted
	if e == nil {
		use = result.Observed
	}
	spec := r.specs(tb, use, load)[0]
	spec.Binding = use == result.Asserted
	if e == nil {
		e = r.onlyEndpoint(tb, spec)
	} else if e.Dead() {
		skip(tb, "not sent, since the server or the run has ended")
	}
	l := r.measure(tb, e, spec)
	if tb != r.tb { // a failure of the whole test need not be about this load
		tb.Cleanup(func() { r.settle(tb, l) })
	}
	if !l.Decided() {
		if use == result.Asserted && !l.Required {
			skip(tb, wording.Load(l))
		}
		r.fail(tb, verdict.Misses(l)...)
		tb.FailNow()
	}
	return r.result(tb, l)
}

// onlyEndpoint returns the run's one endpoint, which lasts as long as the run, for a load that was not announced.
func (r *Run) onlyEndpoint(tb testing.TB, spec result.Spec) *session.Endpoint {
	tb.Helper()
	configs := r.session.Settings.Candidates()
	if len(configs) > 1 {
		r.abort(tb, errors.New("the run has several configs, so call Run.Load within Run.Each, in subtests that are not parallel, "+
			"or use Run.Table"))
	}
	r.expect(tb, []session.Planned{{Config: configs[0].Name, Spec: spec, Times: 1}})
	if r.only == nil {
		r.only = r.session.Endpoint(configs[0])
	}
	return r.only
}

// Each calls body once for each config, in a subtest if the configs have names. There, [Run.Load]
// sends to that config. body should send each load of the table in a subtest of its own, with any assertions.
// The run takes the table in advance, to check it and to say what it will cost before it starts.
//
// Every load that is not Optional must be sent, unless the -run pattern leaves it out, and must hold on every config.
func (r *Run) Each(t *testing.T, table []Load, body func(t *testing.T)) {
	t.Helper()
	specs := r.specs(t, result.Asserted, table...)
	for i := range specs {
		specs[i].Binding = true
	}
	r.each(t, specs, false, body)
}

// Table runs each load as a subtest, which fails unless the load holds or is
// Optional. With several configs, it does so in a subtest for each.
//
// Several configs compete for rates: one that misses a required rate is ranked
// and reported, and t fails only if all do, or one that the plan marks as required.
func (r *Run) Table(t *testing.T, loads ...Load) {
	t.Helper()
	specs := r.specs(t, result.Asserted, loads...)
	r.each(t, specs, true, func(t *testing.T) {
		for _, spec := range specs {
			if r.current.Dead() {
				return
			}
			t.Run(spec.Name, func(t *testing.T) {
				l := r.measure(t, r.current, spec)
				r.settle(t, l)
				switch {
				case t.Failed():
				case l.State != result.Completed:
					skip(t, wording.Load(l))
				default:
					remark(t, wording.Load(l))
				}
			})
		}
	})
}

// each runs a table. A -run pattern may pick among its loads, but not only among
// the optional ones; and of a ladder of rates, it must pick the last that is required.
func (r *Run) each(t *testing.T, specs []result.Spec, ladder bool, body func(*testing.T)) {
	t.Helper()
	r.expect(t, r.plan(t, specs, r.repetitionsLeft()))
	required := slices.DeleteFunc(slices.Clone(specs), func(spec result.Spec) bool { return !spec.Required })
	eachConfig(r, t, func(t *testing.T, e *session.Endpoint) {
		before := len(r.session.Loads())
		body(t)
		if e.Dead() || len(required) == 0 {
			return
		}
		sent := func(spec result.Spec) bool {
			return slices.ContainsFunc(r.session.Loads()[before:], func(l *result.Load) bool { return l.Name == spec.Name })
		}
		for i, spec := range required {
			var err error
			switch last := i == len(required)-1; {
			case sent(spec):
			case process.Selected(t.Name() + "/" + spec.Name):
				err = e.LeaveOut(spec, "it is required, but the test did not send it")
			case last && (ladder && spec.Rate > 0 || !slices.ContainsFunc(required, sent)):
				err = e.LeaveOut(spec, "it is required, but the -run pattern left it out")
			}
			if err != nil {
				r.abort(t, err)
			}
		}
	})
}

// parent is a test or a benchmark.
type parent[T any] interface {
	testing.TB
	Run(name string, f func(T)) bool
}

// eachConfig calls body with one endpoint at a time: in a subtest for each named config, and otherwise directly.
func eachConfig[T parent[T]](r *Run, tb T, body func(T, *session.Endpoint)) {
	tb.Helper()
	eachOf(r, tb, slices.Values(r.session.Settings.Candidates()), body)
}

// eachOf is [eachConfig] for some of the configs, in any order.
func eachOf[T parent[T]](r *Run, tb T, configs iter.Seq[settings.Config], body func(T, *session.Endpoint)) {
	tb.Helper()
	if r.current != nil {
		r.abort(tb, errors.New("within Run.Each, loads are sent with Run.Load"))
	}
	if base := r.session.Settings.BaselineConfig(); base != nil {
		r.session.Note(base.Name + " is the baseline, which only a comparison measures")
	}
	for config := range configs {
		run := func(tb T) {
			r.current = r.session.Endpoint(config)
			defer func() {
				r.current.Close()
				r.current = nil
			}()
			body(tb, r.current)
		}
		if r.session.Halted() != nil {
			return
		}
		if r.session.Settings.Named() {
			tb.Run(subtestName(tb, config), run)
		} else {
			run(tb)
		}
	}
	r.conclude(tb)
}

func subtestName(tb testing.TB, config settings.Config) string {
	if _, isBenchmark := tb.(*testing.B); isBenchmark {
		return benchfile.Name("", benchfile.Pair{Key: "config", Value: config.Name})
	}
	return config.Name
}
