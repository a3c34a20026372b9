package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/drive"
	"github.com/slobench/slobench/harness/internal/record"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/study"
	"github.com/slobench/slobench/harness/internal/workload"
)

// searchCounter counts a config's searches among the trials of its loads.
const searchCounter = "search"

// Search finds the highest rate that e sustains under the settings' SLO or, with a trace, the highest speed.
func (e *Endpoint) Search() (store.Capacity, error) {
	s, set := e.s, e.s.Settings
	counter := store.Key{Config: e.Config.Name, Load: searchCounter}
	s.trials[counter]++
	found := store.Capacity{Config: e.Config.Name, Trial: s.trials[counter]}
	if i := slices.IndexFunc(s.run.Capacity, func(c store.Capacity) bool { return c.Config == found.Config && c.Trial == found.Trial }); i >= 0 {
		s.measured++
		return s.run.Capacity[i], nil
	}

	opts := study.Options{PassRate: set.SLO.PassRate, Budget: set.SearchBudget, Regular: set.Arrival.Even(), MaxConcurrency: set.MaxInFlight}
	if set.IsSet("MIN_RATE") || set.IsSet("RATES") {
		opts.Required = set.MinRate
	}
	replay, err := e.searchedTrace()
	if err != nil {
		return found, err
	}
	traceRate := 0.0
	if replay != nil {
		traceRate, opts.Regular, opts.TraceRequests = replay.Rate(), false, replay.Len()
		if set.IsSet("TRACE_SPEED") {
			opts.Required = traceRate * set.TraceSpeed
		}
	}

	probes, capped := 0, false
	found.Capacity, err = study.Search(s.ctx, opts, func(_ context.Context, p study.Probe) (study.Outcome, error) {
		probes++
		outcome, err := e.probe(p, probes, found.Trial, traceRate)
		capped = errors.Is(err, study.ErrCapped)
		return outcome, err
	})
	if halt := cmp.Or(s.Halted(), e.dead); halt != nil {
		return found, halt
	}
	if err != nil && s.allowed.spent() == nil {
		return found, undecided("the search ended early: %v", err)
	}
	found.Capped = capped || s.allowed.spent() != nil
	found.RatePerGPU = found.Rate / e.stored.GPUs
	if traceRate > 0 {
		found.Speed = found.Rate / traceRate
	}
	s.run.Capacity = append(s.run.Capacity, found)
	s.measured++
	if err := s.checkpoint(); err != nil {
		return found, err
	}
	return found, nil
}

// searchedTrace returns the rows of the trace that e can take, or nil if the run has no trace.
func (e *Endpoint) searchedTrace() (*workload.Replay, error) {
	if e.s.sources.trace == nil {
		return nil, nil
	}
	if err := e.open(); err != nil {
		return nil, err
	}
	replay, err := e.s.replay(e.client)
	if err == nil && replay.Rate() == 0 {
		err = errors.New("all rows of the trace arrive at once, so it has no speed to search for")
	}
	if err != nil {
		return nil, e.die(err)
	}
	return replay, nil
}

func (e *Endpoint) probe(p study.Probe, number, trial int, traceRate float64) (study.Outcome, error) {
	set := e.s.Settings
	spec := store.Spec{Concurrency: p.Concurrency, Duration: p.Limit, Seed: set.Seed + uint64(number), SLO: set.SLO, Probe: true}
	switch {
	case p.Concurrency > 0:
		spec.Name = fmt.Sprintf("probe=%d/concurrency=%d", number, p.Concurrency)
	case traceRate > 0:
		spec.Speed = p.Rate / traceRate
		spec.Name = fmt.Sprintf("probe=%d/speed=%s", number, report.Figure(spec.Speed))
	default:
		spec.Rate = p.Rate
		spec.Name = fmt.Sprintf("probe=%d/rate=%s", number, report.Figure(p.Rate))
	}
	warmup := 0
	if number == 1 { // each probe warms the server for the next
		warmup = set.Warmup
	}
	l := &store.Load{Config: e.Config.Name, Trial: trial, Spec: spec}
	if err := e.perform(l, warmup, p.Watch); err != nil {
		return study.Outcome{}, err
	}
	if l.State != store.Completed {
		return study.Outcome{}, fmt.Errorf("%w: %s", study.ErrCapped, l.Reason)
	}
	unsent := e.s.run.Unsent
	return study.Outcome{
		Elapsed:   l.Summary.Elapsed.Duration(),
		Invalid:   strings.Join(l.Summary.Doubts, "; "),
		Missed:    l.Summary.Tiers[0].ShortClass,
		Exhausted: unsent != nil && l.Summary.Requests >= l.Requests,
	}, nil
}

// arrivals tells a search of each arrival as it ends. A conversation is one
// arrival, which passes only if all of its turns do.
type arrivals struct {
	job   job
	watch func(study.Progress) bool // nil outside a search
	open  map[int]study.Sample
}

func newArrivals(j job, watch func(study.Progress) bool) *arrivals {
	return &arrivals{j, watch, map[int]study.Sample{}}
}

// add reports whether the search has seen enough.
func (a *arrivals) add(run *drive.Run, r *record.Request, passed bool) bool {
	if a.watch == nil {
		return false
	}
	sample := study.Sample{Due: float64(r.Due), Finished: float64(r.Finished()), Succeeded: r.OK(), Passed: passed}
	if earlier, ok := a.open[r.Index]; ok {
		sample.Due, sample.Passed = earlier.Due, earlier.Passed && passed
		delete(a.open, r.Index)
	}
	if r.Turn > 0 && r.Turn < len(a.job.source.Script(0, r.Index).Turns) {
		a.open[r.Index] = sample
		return false
	}
	return a.report(run, &sample)
}

func (a *arrivals) report(run *drive.Run, sample *study.Sample) bool {
	return a.watch != nil && a.watch(study.Progress{Elapsed: run.Elapsed(), Sent: run.Arrived(), Sample: sample})
}
