package harness

import (
	"slices"
	"strconv"
	"testing"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/text"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Compare repeats the loads as whole trials and holds them against a baseline: the server
// that is marked as one, SLOBENCH_BASELINE_URL or SLOBENCH_BASELINE. It adds trials or starts
// while the gate is undecided. It fails t on a regression, and also if the gate cannot decide.
// Afterwards each load gets a subtest with its own figures and verdict, and
// the subtest "outputs" says whether both sides gave the same answers.
//
// A comparison alone would pass a candidate that is as bad as the baseline, so it must also meet whatever was required.
// If SLOBENCH_MIN_RATE or SLOBENCH_RATES sets a rate, it must hold that in a further load. If only an SLO is set, it must meet
// that in every load that is not Optional, over all trials together. So it must in a load with an SLO of its own.
func (r *Run) Compare(t *testing.T, loads ...Load) {
	t.Helper()
	specs := r.specs(t, result.Compared, loads...)
	required := r.require(t, specs, loads)
	comparison, err := r.session.NewComparison(specs)
	if err != nil {
		r.abort(t, err)
	}
	candidate := r.session.Settings.Candidates()[0]
	plan := comparison.Plan()
	if required != nil {
		plan = slices.Insert(plan, 0, session.Planned{Config: candidate.Name, Spec: *required, Times: 1})
	}
	r.expect(t, plan)
	found, err := comparison.Run()
	if err != nil {
		r.abort(t, err)
	}
	if required != nil {
		e := r.session.Endpoint(candidate)
		defer e.Close()
		l := r.measure(t, e, *required)
		t.Run(l.Name, func(t *testing.T) { r.settle(t, l) })
	}
	r.conclude(t)
	for _, spec := range comparison.Loads() {
		own := slices.DeleteFunc(slices.Clone(found.Comparisons), func(c result.Comparison) bool {
			l := r.session.Run().LoadOf(c.Benchmark)
			return l == nil || l.Name != spec.Name
		})
		t.Run(spec.Name, func(t *testing.T) { assertUnchanged(t, own, found) })
	}
	t.Run("outputs", func(t *testing.T) { assertSameOutputs(t, found.Outputs) })
}

// require marks the compared loads in which the candidate must meet the SLO. It returns a load at the required rate, if one is set.
func (r *Run) require(t *testing.T, specs []result.Spec, loads []Load) *result.Spec {
	t.Helper()
	set := r.session.Settings
	for i, load := range loads {
		bound := set.SetsRequirement() && set.Requires(load.Rate)
		specs[i].Binding = !load.Optional && !load.Saturate && (bound || load.SLO != SLO{})
	}
	if !set.SetsRate() {
		return nil
	}
	spec := r.specs(t, result.Asserted, Load{Name: "required-rate=" + plain.Number(set.MinRate), Rate: set.MinRate})[0]
	spec.Binding = true
	return &spec
}

// Change is how one metric of one load compared with the baseline.
type Change struct {
	Benchmark string // such as "Serving/concurrency=4"
	Metric    string // as SLOBENCH_THRESHOLDS names it, such as "ttft-p95"
	Unit      string
	Base, New float64 // each side's typical figure, in Unit
	Outcome   string  // "passed", "failed" or "undecided"
}

// Changes returns what [Run.Compare] found, or nil if it has not come to a verdict.
func (r *Run) Changes() (changes []Change) {
	if gate := r.session.Run().Gate; gate != nil {
		for _, c := range gate.Comparisons {
			changes = append(changes, Change{c.Benchmark, c.Metric, c.Unit, c.Base, c.New, string(c.Outcome)})
		}
	}
	return changes
}

func assertUnchanged(t *testing.T, comparisons []result.Comparison, troubled result.Gate) {
	t.Helper()
	troubled.Comparisons = nil
	for _, c := range comparisons {
		t.Attr(c.Unit, strconv.FormatFloat(c.New, 'g', 6, 64))
		t.Attr("baseline-"+c.Unit, strconv.FormatFloat(c.Base, 'g', 6, 64))
		if c.Outcome != result.Passed {
			troubled.Comparisons = append(troubled.Comparisons, c)
		}
	}
	switch {
	case len(comparisons) == 0:
		skip(t, "the baseline lacks this load")
	case len(troubled.Comparisons) > 0:
		complain(t, "\n"+text.Blocks(report.Comparisons(&troubled, report.Screen)...))
	}
}
