package harness

import (
	"errors"
	"strconv"
	"strings"
	"testing"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/session/process"
)

// specs resolves the loads, or ends tb.
func (r *Run) specs(tb testing.TB, use result.Use, loads ...Load) []result.Spec {
	tb.Helper()
	var specs []result.Spec
	named := map[string]bool{}
	for _, load := range loads {
		spec, err := r.spec(load, use)
		if err == nil && named[load.name()] {
			err = errors.New("two loads are called " + load.name() + ": give each a Name")
		}
		if err != nil {
			r.abort(tb, err)
		}
		specs = append(specs, spec)
		named[load.name()] = true
	}
	return specs
}

// expect announces what is to come. A dry run ends here.
func (r *Run) expect(tb testing.TB, plan []session.Planned) {
	tb.Helper()
	r.session.Expect(plan)
	if r.session.Settings.DryRun {
		r.session.DryRun()
		if r.session.Settings.RequireLive {
			r.abort(tb, errors.New("SLOBENCH_DRY_RUN measures nothing, and SLOBENCH_REQUIRE_LIVE requires a measurement"))
		}
		r.skip(tb, "dry run")
	}
}

// measure sends a load, or ends tb.
func (r *Run) measure(tb testing.TB, e *session.Endpoint, spec result.Spec) *result.Load {
	tb.Helper()
	l, err := e.Measure(spec)
	if err != nil {
		r.abort(tb, err)
	}
	r.attribute(tb, l)
	return l
}

// attribute makes a load's figures the attributes of its test, which go test -json shows.
func (r *Run) attribute(tb testing.TB, l *result.Load) {
	if _, isTest := tb.(*testing.T); isTest {
		tb.Attr("verdict", string(l.Verdict()))
		tb.Attr("simulated", strconv.FormatBool(r.session.Run().Simulated))
		for _, v := range figure.Values(l) {
			tb.Attr(v.Unit, strconv.FormatFloat(v.Value, 'g', 6, 64))
		}
	}
}

// repetitionsLeft counts this one. Under -count a test is repeated whole, and a benchmark load by load.
func (r *Run) repetitionsLeft() int { return max(1, process.Repetitions()-r.session.Repetition()) }

// plan lists the loads that go test will select.
func (r *Run) plan(tb testing.TB, specs []result.Spec, times int) []session.Planned {
	var plan []session.Planned
	for _, config := range r.session.Settings.Candidates() {
		name := tb.Name()
		if r.session.Settings.Named() {
			name += "/" + subtestName(tb, config)
		}
		if config.Required && !process.Selected(name) {
			r.session.Note(config.Name + " is required, but the pattern left it out")
		}
		for _, spec := range specs {
			if process.Selected(strings.TrimSuffix(name+"/"+spec.Name, "/")) {
				plan = append(plan, session.Planned{Config: config.Name, Spec: spec, Times: times})
			}
		}
	}
	return plan
}
