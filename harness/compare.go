package harness

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/slobench/slobench/harness/internal/gate"
	"github.com/slobench/slobench/harness/internal/store"
)

// Compare repeats the loads as whole trials and holds them against
// SLOBENCH_BASELINE or SLOBENCH_BASELINE_URL, adding trials while the gate is
// undecided. It fails t on a regression, and also if the gate cannot decide.
// Afterwards each load gets a subtest with its own figures and verdict.
func (r *Run) Compare(t *testing.T, loads ...Load) {
	t.Helper()
	specs := r.specs(t, loads)
	comparison, err := r.session.NewComparison()
	if err != nil {
		r.abort(t, err)
	}
	r.expect(t, comparison.Plan(specs))
	verdict, err := comparison.Run(specs)
	if err != nil {
		r.abort(t, err)
	}
	for _, spec := range specs {
		own := slices.DeleteFunc(slices.Clone(verdict.Comparisons), func(c gate.Comparison) bool {
			return !strings.HasSuffix(c.Benchmark, "/"+spec.Name)
		})
		t.Run(spec.Name, func(t *testing.T) { assertUnchanged(t, own, verdict.Alpha) })
	}
	switch verdict.Outcome {
	case gate.Passed:
	case gate.Failed:
		r.fail(t, store.Failed, verdict.Reason)
	default:
		r.fail(t, store.Invalid, "undecided: "+verdict.Reason)
	}
}

func assertUnchanged(t *testing.T, comparisons []gate.Comparison, alpha float64) {
	t.Helper()
	troubled := gate.Verdict{Alpha: alpha}
	for _, c := range comparisons {
		t.Attr(c.Unit, strconv.FormatFloat(c.New, 'g', 6, 64))
		t.Attr("baseline-"+c.Unit, strconv.FormatFloat(c.Base, 'g', 6, 64))
		if c.Outcome != gate.Passed {
			troubled.Comparisons = append(troubled.Comparisons, c)
		}
	}
	switch {
	case len(comparisons) == 0:
		t.Skip("the baseline lacks this load")
	case len(troubled.Comparisons) > 0:
		assert.Fail(t, fmt.Sprint(troubled.Table()))
	}
}
