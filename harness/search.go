package harness

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/study"
)

// Search finds the highest rate at which each config is both feasible and
// sustained, under the workload and the SLO of the settings.
//
// It fails t if that is below SLOBENCH_MIN_RATE or, with none required, if no
// rate passes. Several configs compete as in [Run.Table].
func (r *Run) Search(t *testing.T) {
	t.Helper()
	set := r.session.Settings
	r.expect(t, r.plan(t, []store.Spec{{Probe: true, Duration: set.SearchBudget, SLO: set.SLO}}, r.repetitionsLeft()))
	var standings []standing
	eachConfig(r, t, func(t *testing.T, e *session.Endpoint) {
		found, err := e.Search()
		if err != nil {
			r.abort(t, err)
		}
		t.Attr("capacity-req/s", strconv.FormatFloat(found.Rate, 'g', 6, 64))
		t.Log(found.Note)
		s := searchStanding(found.Capacity)
		s.why = e.Qualify(s.why)
		if s.status != store.Passed && e.Config.Required {
			r.fail(t, s.status, s.why)
		}
		standings = append(standings, s)
	})
	r.conclude(t, standings)
}

func searchStanding(c study.Capacity) standing {
	switch {
	case c.Required == study.Pass, c.Required == "" && c.Rate > 0:
		return standing{status: store.Passed}
	case c.Required == study.Fail:
		return standing{store.Failed, fmt.Sprintf("the capacity is below the required rate. %s", c.Note)}
	case c.Required == "" && !c.BudgetSpent && c.Upper > 0:
		return standing{store.Failed, c.Note}
	}
	return standing{store.Invalid, "the search could not decide. " + c.Note}
}
