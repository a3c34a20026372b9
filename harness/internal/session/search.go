package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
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
		PassRate: spec.SLO.PassRate, Budget: spec.Duration, Required: spec.Rate, MaxConcurrency: set.MaxInFlight, Aim: aim,
	}
	traceRate, scale, err := e.findPeak(spec)
	if err != nil {
		return result.Capacity{}, err
	}
	opts.Scale = scale
	if j, err := s.inputs.job(spec, nil); err == nil { // the first probe reports the error
		opts.Beside = j.Source.Traits().Beside
	}
	if traceRate > 0 && set.IsSet("TRACE_SPEED") {
		opts.Required = traceRate * set.TraceSpeed
	}

	probes, capped := 0, false
	found, err := capacity.Search(s.ctx, opts, func(_ context.Context, p capacity.Probe) (capacity.Ending, error) {
		probes++
		outcome, err := e.probe(spec, p, probes, trial)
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

// findPeak stores the busiest stretch of the trace that a search is to play, and returns its rate and
// [capacity.Options.Scale], or zeros if there is no trace.
func (e *Endpoint) findPeak(spec result.Spec) (rate, scale float64, err error) {
	in := e.s.inputs
	if in.sources.Trace == nil || spec.Class != nil {
		return 0, 0, nil
	}
	whole, err := in.sources.Job(in.ctx, traffic.Shape{Speed: 1}, nil)
	if err == nil && whole.Replay.Rate() == 0 {
		err = errors.New("all the requests or sessions of the trace arrive at once, so it has no speed to search for")
	}
	if err != nil {
		return 0, 0, e.die(err)
	}
	peak, scale, err := in.sources.Peak()
	if err != nil {
		return 0, 0, e.die(err)
	}
	e.s.run.Peak = &peak
	e.s.live.Say(whole.Replay.Overview())
	e.s.live.Say(fmt.Sprintf("Rates are those of its busiest stretch, %v. Any stretch that is harder in some way must hold too.", peak))
	return peak.Rate, scale, nil
}

func (e *Endpoint) probe(spec result.Spec, p capacity.Probe, number, trial int) (capacity.Ending, error) {
	shape := p.Shape(spec.Seed + uint64(number))
	shape.Arrival, shape.Class = spec.Arrival, spec.Class
	spec.Shape, spec.Name = shape, fmt.Sprintf("probe=%d/rate=%s", number, plain.Figure(p.Rate))
	if p.Concurrency > 0 {
		spec.Name = fmt.Sprintf("probe=%d/concurrency=%d", number, p.Concurrency)
	}
	warmup := 0
	if number == 1 { // each probe warms the server for the next
		warmup = e.s.Settings.Warmup
	}
	l := &result.Load{Config: e.Config.Name, Trial: trial, Spec: spec}
	if err := e.perform(l, warmup); err != nil {
		return capacity.Ending{}, err
	}
	if l.State != result.Completed {
		return capacity.Ending{}, fmt.Errorf("%w: %s", capacity.ErrCapped, l.Reason)
	}
	return capacity.Ending{Elapsed: l.Took().Duration(), Summary: l.Summary, Harder: l.Harder, Doubt: l.Doubt}, nil
}

// patience returns for how long a probe waits for a request, or 0 if the SLO does not bound the whole reply.
// By then it has long missed every tier, and one that hangs must not use up the search's budget.
func patience(terms slo.SLO, r workload.Request) (longest time.Duration) {
	const grace, times = 10 * time.Second, 2
	asked := record.New()
	asked.Class, asked.AskedInput = r.Class, r.Tokens()-r.OutputTokens
	if r.TTFTLimit > 0 {
		asked.TTFTLimit = record.Of(r.TTFTLimit)
	}
	for tier := range terms.AllTiers() {
		limit := terms.For(&asked, tier)
		whole := limit[slo.E2E].Or(limit[slo.TTFT] + limit[slo.TPOT]*record.Millis(r.OutputTokens))
		if !whole.Present() {
			return 0
		}
		longest = max(longest, grace+times*whole.Duration())
	}
	return longest
}
