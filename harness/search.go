package harness

import (
	"cmp"
	"errors"
	"math"
	"strconv"
	"testing"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Found is what a search found on one config. Rates are in requests a second.
type Found struct {
	Config string
	// Rate is the highest that was both feasible and sustained, or 0 if none was.
	Rate, RatePerGPU float64
	// Upper is the lowest rate that was shown to be too high, or +Inf if none was.
	Upper float64
	Note  string // the result and its limits, in words
}

// Search finds the highest rate at which each config is both feasible and
// sustained, under the workload and the SLO of the settings.
//
// It fails t if that is below SLOBENCH_MIN_RATE or, with none required, if no
// rate passes. Several configs compete as in [Run.Table].
func (r *Run) Search(t *testing.T) {
	t.Helper()
	r.SearchFor(t, Load{})
}

// SearchFor is [Run.Search] under a load's Workload, SLO and Arrival, and returns what it found on each config.
// The load's Rate, if set, is the one required, and its Duration is the time to spend on each config.
// A run holds one search: open another for a second load.
func (r *Run) SearchFor(t *testing.T, load Load) (capacities []Found) {
	t.Helper()
	spec := r.searchSpec(t, load)
	r.expect(t, r.plan(t, []result.Spec{spec}, r.repetitionsLeft()))
	eachConfig(r, t, func(t *testing.T, e *session.Endpoint) {
		found, err := e.Search(spec)
		if err != nil {
			r.abort(t, err)
		}
		t.Attr("capacity-req/s", strconv.FormatFloat(found.Rate, 'g', 6, 64))
		t.Log(found.Note)
		if f, short := verdict.Search(r.session.Run(), found); short && !f.Contested {
			r.fail(t, f.Problem)
		}
		capacities = append(capacities, Found{found.Config, found.Rate, found.RatePerGPU, cmp.Or(found.Upper, math.Inf(1)), found.Note})
	})
	return capacities
}

func (r *Run) searchSpec(t *testing.T, load Load) result.Spec {
	t.Helper()
	set := r.session.Settings
	if (load != Load{Rate: load.Rate, Duration: load.Duration, Workload: load.Workload, SLO: load.SLO, Arrival: load.Arrival}) {
		r.abort(t, errors.New("a search chooses its own loads, so it takes only a Workload, an SLO, an Arrival, a Rate and a Duration"))
	}
	// It is checked as a load of one request.
	spec := r.specs(t, result.Asserted, Load{Name: "search", Rate: cmp.Or(load.Rate, 1), Requests: 1, Workload: load.Workload, SLO: load.SLO, Arrival: load.Arrival})[0]
	if spec.Name != "search" {
		r.abort(t, errors.New("this run holds a search under another workload or SLO: open another run, with a suite name of its own"))
	}
	spec.Name, spec.Probe, spec.Required = "", true, false
	spec.Rate, spec.Requests, spec.Duration = load.Rate, 0, cmp.Or(load.Duration, set.SearchBudget)
	if load.Rate == 0 && (set.IsSet("MIN_RATE") || set.IsSet("RATES")) {
		spec.Rate = set.MinRate
	}
	return spec
}
