package harness

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/slobench/slobench/harness/internal/benchfile"
	"github.com/slobench/slobench/harness/internal/entry"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/store"
)

// Table runs each load as a subtest, which fails unless the load holds or is
// Optional. With a plan's configs, it does so in a subtest for each.
//
// Several configs compete for rates: one that misses a required rate is ranked
// and reported, and t fails only if all do, or one that the plan marks as required.
func (r *Run) Table(t *testing.T, loads ...Load) {
	t.Helper()
	specs := r.specs(t, loads)
	r.expect(t, r.plan(t, specs, r.repetitionsLeft()))
	var standings []standing
	eachConfig(r, t, func(t *testing.T, e *session.Endpoint) {
		competing := len(r.session.Settings.Configs) > 1 && !e.Config.Required
		e.Climbing = true
		var required []*store.Load
		for _, spec := range specs {
			if e.Dead() {
				return
			}
			t.Run(spec.Name, func(t *testing.T) {
				l := r.measure(t, e, spec)
				if l.Required {
					required = append(required, l)
				}
				switch {
				case l.Required && !l.Holds() && (!competing || l.Rate == 0):
					r.fail(t, statusOf(l), e.Qualify(l.Explain()))
				case l.State != store.Completed:
					t.Skip(l.Explain())
				default:
					t.Log(l.Explain())
				}
			})
		}
		if !e.Dead() {
			standings = append(standings, standingOf(e, specs, required))
		}
	})
	r.conclude(t, standings)
}

// statusOf says what it means for a run that a load which it rests on did not hold.
func statusOf(l *store.Load) store.Status {
	if l.Decided() {
		return store.Failed
	}
	return store.Invalid
}

// A standing is whether one config did what was required, and if not, why.
type standing struct {
	status store.Status
	why    string
}

func standingOf(e *session.Endpoint, specs []store.Spec, measured []*store.Load) standing {
	worst := standing{status: store.Passed}
	for _, l := range measured {
		if status := statusOf(l); !l.Holds() && store.Worse(worst.status, status) != worst.status {
			worst = standing{status, e.Qualify(l.Explain())}
		}
	}
	// A -run pattern may pick among loads, but a pass must not skip what was required.
	for _, spec := range slices.Backward(specs) {
		if !spec.Required {
			continue
		}
		ran := slices.ContainsFunc(measured, func(l *store.Load) bool { return l.Name == spec.Name || spec.Rate == 0 })
		if !ran && worst.status == store.Passed {
			worst = standing{store.Invalid, e.Qualify(spec.Name + " is required, but the -run pattern left it out")}
		}
		break
	}
	return worst
}

// conclude fails t unless some config did what was required, or a subtest has failed already.
func (r *Run) conclude(t *testing.T, standings []standing) {
	t.Helper()
	single := len(r.session.Settings.Configs) == 1
	if len(standings) == 0 || single && t.Failed() || r.session.Halted() != nil {
		return
	}
	status := store.Failed
	var reasons []string
	for _, s := range standings {
		switch s.status {
		case store.Passed:
			return
		case store.Invalid: // it might have been the one that passes
			status = store.Invalid
		}
		reasons = append(reasons, s.why)
	}
	if single {
		r.fail(t, status, reasons[0])
		return
	}
	r.fail(t, status, fmt.Sprintf("no config met the requirement:\n%s", strings.Join(reasons, "\n")))
}

// parent is a test or a benchmark.
type parent[T any] interface {
	testing.TB
	Run(name string, f func(T)) bool
}

// eachConfig calls body with one endpoint at a time: in a subtest for each of a plan's configs, and otherwise directly.
func eachConfig[T parent[T]](r *Run, tb T, body func(T, *session.Endpoint)) {
	tb.Helper()
	for _, config := range r.session.Settings.Configs {
		run := func(tb T) {
			e := r.session.Endpoint(config)
			defer e.Close()
			body(tb, e)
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
}

func subtestName(tb testing.TB, config settings.Config) string {
	if _, isBenchmark := tb.(*testing.B); isBenchmark {
		return benchfile.Name("", benchfile.Pair{Key: "config", Value: config.Name})
	}
	return config.Name
}

// repetitionsLeft counts this one. Under -count a test is repeated whole, and a benchmark load by load.
func (r *Run) repetitionsLeft() int { return max(1, entry.Repetitions()-r.session.Repetition()) }

// plan lists the loads that go test will select.
func (r *Run) plan(tb testing.TB, specs []store.Spec, times int) []session.Planned {
	var plan []session.Planned
	for _, config := range r.session.Settings.Configs {
		name := tb.Name()
		if r.session.Settings.Named() {
			name += "/" + subtestName(tb, config)
		}
		if config.Required && !entry.Selected(name) {
			r.session.Note(config.Name + " is required, but the pattern left it out")
		}
		for _, spec := range specs {
			if entry.Selected(strings.TrimSuffix(name+"/"+spec.Name, "/")) {
				plan = append(plan, session.Planned{Config: config.Name, Spec: spec, Times: times})
			}
		}
	}
	return plan
}
