package harness

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/session"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Found is what a search found on one config. Rates are in requests a second.
type Found struct {
	Config string
	// Rate is the one that the search's longest passing probe showed to hold in the long run, or 0 if none was shown.
	// It errs on the safe side: the true capacity is likely to lie between it and Upper.
	Rate, RatePerGPU float64
	// Upper is the lowest rate that was shown to be too high, or +Inf if none was.
	Upper float64
	Note  string // the result and its limits, in words
}

func foundOf(c result.Capacity) Found {
	return Found{c.Config, c.Rate, c.RatePerGPU, cmp.Or(c.Upper, math.Inf(1)), c.Note}
}

// Search finds a rate that each config holds in the long run, as near its capacity as SLOBENCH_SEARCH_BUDGET
// allows, under the workload and the SLO of the settings.
//
// It fails t unless it shows that SLOBENCH_MIN_RATE holds or, with none required, that some
// rate does. Several configs compete as in [Run.Table].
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
		r.judgeSearch(t, found, err)
		capacities = append(capacities, foundOf(found))
	})
	return capacities
}

// Tune finds the config that sustains the most per GPU, in far less server time than [Run.Search] takes over all of them.
//
// It searches one of each set of configs that differ only in batch limits, predicts the others from it, and searches each of those
// unless a prediction that has proved good rules it out. Each that it starts is a subtest. It fails t as Search does, and also
// if SLOBENCH_MAX_DURATION or SLOBENCH_MAX_TOKENS leaves the answer open.
//
// It returns what "best" in run.json holds: the config to choose, which is zero if none passed, and those that may be as good.
func (r *Run) Tune(t *testing.T) (best Found, contenders []string) {
	t.Helper()
	configs := r.session.Settings.Candidates()
	if len(configs) < 2 {
		r.abort(t, fmt.Errorf("%w without a SLOBENCH_PLAN of several configs to choose among; to search a single server, run Capacity",
			session.ErrLacksInput))
	}
	spec := r.searchSpec(t, Load{})
	plan := r.plan(t, []result.Spec{spec}, 1)
	r.expect(t, plan)
	tuning, err := r.session.NewTuning(spec, slices.DeleteFunc(slices.Clone(configs), func(c settings.Config) bool {
		return !slices.ContainsFunc(plan, func(p session.Planned) bool { return p.Config == c.Name })
	}))
	if err != nil {
		r.abort(t, err)
	}
	eachOf(r, t, tuning.Configs(), func(t *testing.T, e *session.Endpoint) {
		found, err := tuning.Search(e)
		r.judgeSearch(t, found, err)
	})
	chosen, err := tuning.Conclude()
	if err != nil {
		r.abort(t, err)
	}
	for _, found := range r.session.Run().Capacity {
		if found.Config == chosen.Config {
			return foundOf(found), chosen.Contenders
		}
	}
	return Found{}, nil
}

// judgeSearch reports how a search ended to the test of its config.
func (r *Run) judgeSearch(t *testing.T, found result.Capacity, err error) {
	t.Helper()
	if err != nil {
		r.abort(t, err)
	}
	if !found.Dropped {
		t.Attr("capacity-req/s", strconv.FormatFloat(found.Rate, 'g', 6, 64))
	}
	remark(t, found.Note)
	r.fail(t, verdict.Uncontested(verdict.Search(r.session.Run(), found))...)
}

func (r *Run) searchSpec(t *testing.T, load Load) result.Spec {
	t.Helper()
	set := r.session.Settings
	if (load != Load{Rate: load.Rate, Duration: load.Duration, Workload: load.Workload, SLO: load.SLO, Arrival: load.Arrival}) {
		r.abort(t, errors.New("a search chooses its own loads, so it takes only a Workload, an SLO, an Arrival, a Rate and a Duration"))
	}
	// It is checked as a load of one request.
	spec := r.specs(t, result.Asserted,
		Load{Name: "search", Rate: cmp.Or(load.Rate, 1), Requests: 1, Workload: load.Workload, SLO: load.SLO, Arrival: load.Arrival})[0]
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
