package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/slobench/slobench/harness/internal/diagnose"
	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/study"
)

// Measure sends one load, waits until it has drained, and judges and stores it.
// Asking for the same load again adds a trial; a resumed run returns the stored one.
//
// A load that a cap or the ladder leaves out is returned as skipped or stopped.
// An error means that e is dead, or wraps [ErrLacksInput].
func (e *Endpoint) Measure(spec store.Spec) (*store.Load, error) {
	counter := store.Key{Config: e.Config.Name, Load: spec.Name}
	e.s.trials[counter]++
	l := &store.Load{Config: e.Config.Name, Trial: e.s.trials[counter], Spec: spec}
	defer e.s.plannedDone(e.Config.Name, spec.Name)

	if stored := e.s.run.Load(l.Key()); stored != nil {
		l = stored
	} else if err := e.perform(l, e.s.Settings.Warmup, nil); err != nil {
		return nil, err
	}
	if l.State == store.Completed {
		e.s.measured++
	}
	if e.Climbing && l.Rate > 0 && l.Decided() {
		e.ladder.Add(l.Rate, l.Summary.Hopeless())
	}
	return l, nil
}

// perform runs l and adds it to the run, however it ends.
func (e *Endpoint) perform(l *store.Load, warmup int, watch func(study.Progress) bool) error {
	if halt := e.s.Halted(); halt != nil {
		return halt
	}
	l.State = store.Skipped
	err := e.attempt(l, warmup, watch)
	if errors.Is(err, ErrLacksInput) {
		return err
	}
	if cause := context.Cause(e.s.ctx); cause != nil && l.State != store.Completed {
		err = cause
	}
	if err != nil {
		l.Reason = err.Error()
	}
	e.s.run.Loads = append(e.s.run.Loads, l)
	if fatal := cmp.Or(e.s.checkpoint(), e.s.Halted(), e.dead); fatal != nil {
		return fatal
	}
	if errors.Is(err, errTimeCap) || errors.Is(err, errTokenCap) {
		e.s.Note(err.Error() + cappedNote)
	}
	return nil
}

const cappedNote = ", so some loads were left out and the result is only a bound"

var errHopeless = errors.New("the two rates below it were hopeless; SLOBENCH_FULL_LADDER=1 runs it anyway")

// attempt fills in l as far as it gets, and returns why it got no further.
func (e *Endpoint) attempt(l *store.Load, warmup int, watch func(study.Progress) bool) error {
	s := e.s
	if e.ladder.Beyond(l.Rate) && !s.Settings.FullLadder {
		return errHopeless
	}
	if err := s.allowed.spent(); err != nil {
		return err
	}
	if err := e.open(); err != nil {
		return err
	}
	j, err := e.prepare(l)
	if err != nil {
		return err
	}
	if e.forecast {
		if err := e.affords(j); err != nil {
			return err
		}
	}
	if err := s.checkpoint(); err != nil {
		return err
	}

	out := &sender{Endpoint: e, load: l, job: j, log: s.dir.NewLog(), nonce: rand.Uint64()}
	l.State, l.Started = store.Stopped, time.Now()
	defer func() { l.RecordsHash = out.log.Sum() }()
	if err := out.warmUp(warmup); err != nil {
		return err
	}
	if !e.forecast {
		e.forecast = true
		if err := e.checkPlan(); err != nil {
			return err
		}
		if err := e.affords(j); err != nil { // only now is its cost known
			l.State = store.Skipped
			return err
		}
	}

	progress := s.opts.Console.Progress(report.LoadLabel(s.run, l), e.estimate(j).known)
	if err = out.measure(progress, watch); err == nil {
		err = e.checkSurvival(l.Summary)
	}
	if err != nil {
		progress.Done("stopped")
		return err
	}
	l.State = store.Completed
	if l.Decided() && !l.Probe && !l.Holds() {
		l.Diagnosis = new(diagnose.Explain(diagnose.Evidence{
			Summary: l.Summary, Metrics: l.Metrics,
			Unloaded: diagnose.Unloaded{TTFT: e.unloaded.TTFT, TPOT: e.unloaded.TPOT, InputTokens: e.unloaded.InputTokens},
			OpenLoop: l.OpenLoop(), Rate: l.Rate, Concurrency: l.Concurrency, MaxInFlight: s.Settings.MaxInFlight,
		}))
	}
	progress.Done(e.outcome(l))
	return nil
}

func (e *Endpoint) outcome(l *store.Load) string {
	s := l.Summary
	if e.compared && s.Failed == 0 { // a comparison counts whole trials instead
		return ""
	}
	return fmt.Sprintf("%d of %d met the SLO, in %s", s.Tiers[0].Passed, s.Requests, report.Time(s.Elapsed.Duration()))
}

// prepare resolves l for this server, and refuses it if the server cannot take its requests.
func (e *Endpoint) prepare(l *store.Load) (job, error) {
	j, err := e.s.newJob(l.Spec, e.client)
	if err != nil {
		return j, e.die(err)
	}
	traits := j.source.Traits()
	l.Workload, l.Shared = traits.Description, traits.Shared
	for _, other := range e.s.run.Loads {
		if e.s.Settings.Resume && j.replay == nil && l.Class == nil && other.Class == nil && other.Decided() && other.Workload != l.Workload {
			return j, e.s.stop(badInput(fmt.Errorf("cannot resume: the workload was %s and is now %s", other.Workload, l.Workload)))
		}
	}
	e.s.say(report.Contract(l))
	for _, note := range traits.Notes {
		e.s.Note(note)
	}
	if j.replay == nil && e.s.Settings.Trace != "" {
		e.s.Note("SLOBENCH_TRACE is not used here: only Replay and Capacity play it")
	}
	if j.replay != nil {
		if e.s.Settings.Duration > 0 {
			e.s.Note("SLOBENCH_DURATION does not apply to a trace: SLOBENCH_TRACE_TO shortens one")
		}
		e.s.run.Unsent, l.Requests = new(j.replay.Unsent()), j.Requests
		return j, nil
	}
	if input, output := j.longest(); input > 0 {
		if err := e.client.Fits(input, output); err != nil {
			return j, e.die(err)
		}
	}
	return j, nil
}

func (out *sender) terms() judge.Terms {
	traits := out.job.source.Traits()
	return judge.Terms{
		SLO: out.load.SLO, OpenLoop: out.load.OpenLoop(),
		Unshared: !traits.Shared && !traits.RealText, TemplateTokens: out.client.Server().TemplateTokens,
	}
}
