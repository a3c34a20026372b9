package session

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/forecast"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
	"github.com/slobench/slobench/harness/internal/verdict/diagnose"
)

// Measure sends one load that [Session.Resolve] has returned, waits until it has drained, and judges
// and stores it. Asking for the same load again adds a trial; a resumed run returns the stored one.
//
// A load that a cap or the ladder leaves out is returned as skipped or stopped.
// An error means that e is dead, or wraps [ErrLacksInput].
func (e *Endpoint) Measure(spec result.Spec) (*result.Load, error) {
	return e.visit(spec, func(l *result.Load) error { return e.perform(l, e.s.Settings.Warmup) })
}

// LeaveOut records that a load was not sent, unless a resumed run holds it already.
func (e *Endpoint) LeaveOut(spec result.Spec, reason string) error {
	_, err := e.visit(spec, func(l *result.Load) error {
		l.State, l.Reason, e.s.run.Loads = result.Skipped, reason, append(e.s.run.Loads, l)
		return nil
	})
	return err
}

// visit returns the next trial of a load: the stored one, or else one that fill has added to the run.
func (e *Endpoint) visit(spec result.Spec, fill func(*result.Load) error) (*result.Load, error) {
	l, err := e.s.check(spec)
	if err != nil {
		return nil, err
	}
	l.Config, l.Trial = e.Config.Name, e.s.agenda.nextTrial(e.Config.Name, spec.Name)
	stored := e.s.reuse(l)
	if stored == nil {
		err = fill(l)
	}
	l = cmp.Or(stored, l)
	if err == nil {
		e.s.agenda.loads = append(e.s.agenda.loads, l)
	}
	if l.Decided() {
		e.s.agenda.measured++
	}
	return l, err
}

// perform runs l and adds it to the run, however it ends.
func (e *Endpoint) perform(l *result.Load, warmup int) error {
	if halt := e.s.Halted(); halt != nil {
		return halt
	}
	l.State = result.Skipped
	err := e.attempt(l, warmup)
	if errors.Is(err, ErrLacksInput) {
		return err
	}
	if cause := context.Cause(e.s.ctx); cause != nil && l.State != result.Completed {
		err = cause
	}
	if err != nil {
		l.Reason = err.Error()
	}
	wording.StoreLoad(l)
	e.s.run.Loads = append(e.s.run.Loads, l)
	return e.settle(err)
}

// settle keeps the run after a load, which may have ended for some reason. It returns an error if no further load can be sent.
func (e *Endpoint) settle(err error) error {
	if fatal := cmp.Or(e.s.checkpoint(), e.s.Halted(), e.dead); fatal != nil {
		return fatal
	}
	if errors.Is(err, errTimeCap) || errors.Is(err, errTokenCap) {
		e.s.Record(result.Finding{Kind: result.Capped, Detail: err.Error()})
	}
	return nil
}

var errHopeless = errors.New("most requests missed the SLO at the two rates below it; set SLOBENCH_FULL_LADDER=1 to send it anyway")

// attempt fills in l as far as it gets, and returns why it got no further.
func (e *Endpoint) attempt(l *result.Load, warmup int) error {
	s := e.s
	if l.Use == result.Asserted && !l.Probe && !s.Settings.FullLadder && capacity.Beyond(s.store.index.trials(l.Key()), l) {
		return errHopeless
	}
	out, err := e.ready(l, warmup)
	if out != nil {
		defer out.seal()
	}
	if err != nil {
		return err
	}
	j := out.job
	if !l.Probe {
		j = e.paced(j)
	}
	out.job, l.Budget, l.LeadIn = j.Scheduled(), j.Budget, j.LeadIn
	if err := e.checkLengths(out.job); err != nil {
		l.State = result.Skipped
		return err
	}
	if err := out.prime(); err != nil {
		return err
	}
	progress := s.live.Progress(s.run, l, forecast.Of(j, &e.unloaded).Known)
	defer e.noteDoubts()
	err = out.measure(progress)
	if err == nil {
		err = cmp.Or(out.checkAsked(), e.checkSurvival(l, out.count.failures), out.checkFrozen())
	} else {
		err = cmp.Or(out.checkCapped(err), err)
	}
	if err != nil {
		progress.Done()
		return err
	}
	l.State = result.Completed
	e.explain(l)
	if l.Diagnosis != nil {
		l.Diagnosis.HighestHeld = capacity.HighestHeld(s.store.index.trials(l.Key()), l)
	}
	progress.Done()
	return nil
}

// explain gives a diagnosis to a load that missed its SLO or fell behind.
func (e *Endpoint) explain(l *result.Load) {
	if v := l.Verdict(); !l.Probe && (v == result.Infeasible || v == result.Unsustained) {
		several := e.scraper.Partial() || l.Metrics == nil && len(e.Config.Replicas) > 1
		l.Diagnosis = new(diagnose.Explain(diagnose.Evidence{
			Load: *l, Unloaded: e.unloaded, Warmups: e.warmups, MaxInFlight: e.s.Settings.MaxInFlight, Several: several,
		}))
	}
}

// ready starts the server if need be and warms it up, and checks that the run can afford l. The sender is nil if nothing was sent.
func (e *Endpoint) ready(l *result.Load, warmup int) (*sender, error) {
	s := e.s
	if err := s.budget.spent(); err != nil {
		return nil, err
	}
	if err := e.open(s.inputs.need(l.Shape)); err != nil {
		return nil, err
	}
	j, err := e.prepare(l)
	if err != nil {
		return nil, err
	}
	if e.forecast {
		if err := e.affords(l, j); err != nil {
			return nil, err
		}
	}
	s.store.untouched = false
	s.run.Forget(result.Reused) // by an earlier repetition
	if err := s.checkpoint(); err != nil {
		return nil, err
	}

	out := &sender{Endpoint: e, load: l, job: j, log: s.store.dir.NewLog(), nonce: rand.Uint64()}
	l.State, l.Started, l.Definitions, l.Start = result.Stopped, time.Now(), result.Definitions, len(e.stored.Ready)
	if err := out.warmUp(warmup); err != nil {
		return out, err
	}
	if !e.forecast {
		e.forecast = true
		if err := e.checkForecast(); err != nil {
			return out, err
		}
		if err := e.affords(l, j); err != nil { // only now is its cost known
			l.State = result.Skipped
			return out, err
		}
	}
	return out, nil
}

// prepare resolves l for this server, and refuses it if the server cannot take its requests.
func (e *Endpoint) prepare(l *result.Load) (traffic.Job, error) {
	spec := l.Spec
	spec.Preceded = e.primed.arrivals
	j, err := e.s.inputs.job(spec, e.client)
	if err != nil {
		return j, e.die(err)
	}
	if err := e.reach(j); err != nil {
		return j, err
	}
	traits := j.Source.Traits()
	l.Workload, l.Shared, l.Classes = traits.Description, traits.Shared, traits.Classes
	l.Beside = j.Beside
	if server := e.client.Server(); server.Route != e.stored.Server.Route {
		l.Server = &server
	}
	e.s.live.Say(report.Contract(e.s.run, l))
	for _, note := range traits.Notes {
		e.s.Note(note)
	}
	if e.s.inputs.sources.Trace == nil && e.s.Settings.Trace != "" {
		e.s.unused("SLOBENCH_TRACE", "only Replay, Capacity, Tune, Regression and Serving play it")
	}
	if e.s.Settings.Scenario != "" && !e.s.agenda.scenario {
		e.s.unused("SLOBENCH_SCENARIO", "only Scenario plays it, and not if the test has phases of its own")
	}
	if j.Replay != nil {
		if e.s.Settings.Duration > 0 && l.Use.Judged() {
			e.s.unused("SLOBENCH_DURATION", "to shorten the replay of a trace, set SLOBENCH_TRACE_TO")
		}
		if len(e.s.inputs.sources.Classes) > 1 {
			if j.Replay.HasClasses() {
				e.s.Note("a trace takes only their limits from the classes of the workload")
			} else {
				e.s.Note("the classes of the workload do not apply to this trace, which has no class column")
			}
		}
		e.s.run.Unsent, l.Requests, l.Rate, l.Speed = new(j.Replay.Unsent), j.Requests, j.Rate, j.Speed
		l.Harder, l.Doubt = j.Harder, j.Doubt
	}
	return j, e.checkLengths(j)
}

// checkLengths refuses a job whose synthetic requests the server cannot take.
func (e *Endpoint) checkLengths(j traffic.Job) error {
	if j.Replay != nil {
		return nil
	}
	for _, to := range j.Source.Traits().Destinations {
		if err := e.client.For(to).Fits(j.Longest(to)); err != nil {
			return e.die(err)
		}
	}
	return nil
}
