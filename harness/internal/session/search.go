package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
)

// searchName counts a config's searches among the trials of its loads.
const searchName = "search"

func searchKey(config string, trial int) result.Key {
	return result.Key{Config: config, Load: searchName, Trial: trial}
}

// Search finds the highest rate that e sustains under a spec's workload and SLO or, with a trace, the highest speed.
// The spec's Rate, if any, is the required one, and its Duration is the budget.
func (e *Endpoint) Search(spec result.Spec) (result.Capacity, error) {
	return e.search(spec, capacity.Aim{}, false)
}

// search is [Endpoint.Search] with an aim. rationed says that the budget is a share of the run's cap on time.
func (e *Endpoint) search(spec result.Spec, aim capacity.Aim, rationed bool) (result.Capacity, error) {
	s, set, trial := e.s, e.s.Settings, e.s.agenda.nextTrial(e.Config.Name, searchName)
	if found, ok, err := e.reuseSearch(spec, trial); ok || err != nil {
		return found, err
	}
	opts := capacity.Options{
		PassRate: spec.SLO.PassRate, Budget: spec.Duration, Required: spec.Rate,
		Regular: cmp.Or(spec.Arrival, &set.Arrival).Even(), MaxConcurrency: set.MaxInFlight, Aim: aim,
	}
	replay, err := e.searchedTrace(spec)
	if err != nil {
		return result.Capacity{}, err
	}
	traceRate := 0.0
	if replay != nil {
		traceRate, opts.Regular, opts.TraceRequests = replay.Rate(), false, replay.Len()
		if set.IsSet("TRACE_SPEED") {
			opts.Required = traceRate * set.TraceSpeed
		}
	}

	probes, capped := 0, false
	found, err := capacity.Search(s.ctx, opts, func(_ context.Context, p capacity.Probe) (capacity.Ending, error) {
		probes++
		outcome, err := e.probe(spec, p, probes, trial, replay)
		capped = errors.Is(err, capacity.ErrCapped)
		return outcome, err
	})
	wording.StoreSearch(&found)
	if halt := cmp.Or(s.Halted(), e.dead); halt != nil {
		return found, halt
	}
	if err != nil && s.budget.spent() == nil {
		return found, problem(result.Aborted, fmt.Errorf("the search ended early: %w", err))
	}
	found.Config, found.Trial = e.Config.Name, trial
	found.Capped = capped || s.budget.spent() != nil || rationed && found.BudgetSpent
	found.RatePerGPU = found.Rate / e.stored.GPUs
	if traceRate > 0 {
		found.Speed = found.Rate / traceRate
	}
	s.run.Capacity = append(s.run.Capacity, found)
	s.agenda.measured++
	return found, s.checkpoint()
}

// reuseSearch returns what a resumed run has found already, unless the test now asks for another search.
func (e *Endpoint) reuseSearch(spec result.Spec, trial int) (found result.Capacity, ok bool, err error) {
	s := e.s
	i := slices.IndexFunc(s.run.Capacity, func(c result.Capacity) bool { return c.Config == e.Config.Name && c.Trial == trial })
	if i < 0 {
		return found, false, nil
	}
	found = s.run.Capacity[i]
	asked, err := s.check(spec)
	if err != nil {
		return found, false, err
	}
	changed := slices.ContainsFunc(s.run.Probes(found), func(l *result.Load) bool {
		return !l.SLO.Equal(spec.SLO) || !reflect.DeepEqual(l.Arrival, spec.Arrival) || asked.Workload != "" && l.Workload != asked.Workload
	})
	sameRate := spec.Rate == 0 || found.Required != "" && cmp.Or(found.RequiredRate, s.Settings.MinRate) == spec.Rate
	if !changed && (sameRate || asked.Workload == "") {
		s.agenda.measured++
		return found, true, nil
	}
	s.run.Capacity = slices.Delete(s.run.Capacity, i, i+1)
	s.discard(found.Config, "the search", func(l *result.Load) bool { return l.Probe && l.Trial == trial })
	return found, false, nil
}

// searchedTrace returns the rows of the trace that e can take, or nil if the run has no trace.
func (e *Endpoint) searchedTrace(spec result.Spec) (*workload.Replay, error) {
	if e.s.inputs.sources.Trace == nil || spec.Class != nil {
		return nil, nil
	}
	if err := e.open(e.s.inputs.need(spec.Shape)); err != nil {
		return nil, err
	}
	j, err := e.s.inputs.job(spec, e.client)
	if err == nil && j.Replay.Rate() == 0 {
		err = errors.New("all the requests or sessions of the trace arrive at once, so it has no speed to search for")
	}
	if err != nil {
		return nil, e.die(err)
	}
	e.s.live.Say(j.Replay.Overview())
	return j.Replay, nil
}

func (e *Endpoint) probe(spec result.Spec, p capacity.Probe, number, trial int, replay *workload.Replay) (capacity.Ending, error) {
	set := e.s.Settings
	spec.Rate, spec.Concurrency, spec.Duration, spec.Seed = 0, p.Concurrency, p.Limit, spec.Seed+uint64(number)
	switch {
	case p.Concurrency > 0:
		spec.Name = fmt.Sprintf("probe=%d/concurrency=%d", number, p.Concurrency)
	case replay != nil:
		spec.Speed = p.Rate / replay.Rate()
		spec.Name = fmt.Sprintf("probe=%d/speed=%s", number, plain.Figure(spec.Speed))
	default:
		spec.Rate = p.Rate
		spec.Name = fmt.Sprintf("probe=%d/rate=%s", number, plain.Figure(p.Rate))
	}
	warmup := 0
	if number == 1 { // each probe warms the server for the next
		warmup = set.Warmup
	}
	l := &result.Load{Config: e.Config.Name, Trial: trial, Spec: spec}
	if err := e.perform(l, warmup, p.Watch); err != nil {
		return capacity.Ending{}, err
	}
	if l.State != result.Completed {
		return capacity.Ending{}, fmt.Errorf("%w: %s", capacity.ErrCapped, l.Reason)
	}
	return capacity.Ending{
		Elapsed:   l.Summary.Elapsed.Duration(),
		Doubts:    l.Summary.Doubts(),
		Exhausted: replay != nil && l.Summary.Requests >= replay.Rows,
	}, nil
}

// arrivals tells a search of each arrival as it ends. A conversation is one arrival.
type arrivals struct {
	job   traffic.Job
	watch func(capacity.Progress) bool // nil outside a search
	open  map[int]capacity.Sample
}

// add reports whether the search has seen enough.
func (a *arrivals) add(run *drive.Run, r *record.Request, passed bool) bool {
	if a.watch == nil {
		return false
	}
	sample := capacity.Sample{Due: float64(r.Due), Finished: float64(r.Finished()), Succeeded: r.OK()}
	if earlier, ok := a.open[r.Index]; ok {
		sample.Due, sample.Score = earlier.Due, earlier.Score
		delete(a.open, r.Index)
	}
	sample.Score.Class = r.Class
	sample.Score.Requests++
	if passed {
		sample.Score.Passed++
	}
	if r.Turn > 0 && r.Turn < len(a.job.Script(0, r.Index).Turns) {
		a.open[r.Index] = sample
		return false
	}
	return a.report(run, &sample)
}

func (a *arrivals) report(run *drive.Run, sample *capacity.Sample) bool {
	return a.watch != nil && a.watch(capacity.Progress{Elapsed: run.Elapsed(), Sent: run.Arrived(), Sample: sample})
}
