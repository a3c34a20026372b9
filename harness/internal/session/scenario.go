package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
)

// Scenario checks some phases, or takes those of the settings if there are none, and returns them as loads for [Endpoint.Play].
func (s *Session) Scenario(phases []settings.Phase) (specs []result.Spec, err error) {
	phases, err = s.choosePhases(phases)
	if err != nil {
		return nil, err
	}
	for i, p := range phases {
		spec := result.Spec{Name: p.Name, SLO: p.SLO, Required: !p.Optional, Binding: true, Phase: result.Place(p, 0, 0)}
		spec.Shape = traffic.Shape{Rate: p.MeanRate(), Duration: p.Duration, Seed: s.Settings.Seed}
		err = cmp.Or(p.Check(phases[:i]), s.checkAction(p.Action))
		if err == nil {
			spec, err = s.Resolve(spec)
		}
		if err != nil {
			return nil, p.Fault(i, err)
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

// choosePhases returns the test's own phases, those of the settings, or on the built-in simulator an example.
func (s *Session) choosePhases(own []settings.Phase) ([]settings.Phase, error) {
	switch set := s.Settings; {
	case len(own) > 0:
		return own, nil
	case len(set.Phases) > 0:
		s.agenda.scenario = true
		if set.Duration > 0 && !slices.ContainsFunc(set.Phases, func(p settings.Phase) bool { return p.Soak }) {
			s.unused("SLOBENCH_DURATION", "of a scenario's phases, it sets the length only of a soak")
		}
		return set.Phases, nil
	case s.inputs.builtIn() && !set.Named() && !set.Given.Servers:
		return set.ExampleScenario()
	}
	return nil, fmt.Errorf("%w without a scenario: name a file or a preset in SLOBENCH_SCENARIO", ErrLacksInput)
}

// Play sends the phases of a scenario as one load, and judges and stores each. A resumed run returns the stored ones, if it has them all.
// An error is as in [Endpoint.Measure], and comes with the phases as far as they got.
func (e *Endpoint) Play(specs []result.Spec) ([]*result.Load, error) {
	var phases []*result.Load
	trial := e.s.agenda.nextScenario(e.Config.Name, specs)
	for _, spec := range specs {
		l, err := e.s.check(spec)
		if err != nil {
			return nil, err
		}
		l.Config, l.Trial, l.State = e.Config.Name, trial, result.Skipped
		phases = append(phases, l)
	}
	var err error
	if stored := e.s.reuseScenario(phases); stored != nil {
		phases = stored
	} else {
		err = e.performScenario(phases)
	}
	e.s.agenda.loads = append(e.s.agenda.loads, phases...)
	e.s.agenda.measured += lo.CountBy(phases, (*result.Load).Decided)
	return phases, err
}

// reuseScenario returns the stored phases that some others repeat, or nil. Those of a scenario that has changed are set aside.
func (s *Session) reuseScenario(phases []*result.Load) []*result.Load {
	first := phases[0]
	stored := s.run.Phases(first)
	if slices.EqualFunc(stored, phases, (*result.Load).Repeats) {
		return stored
	}
	if len(stored) > 0 {
		s.discard(first.Config, first.Name, func(old *result.Load) bool { return slices.Contains(stored, old) })
	}
	return nil
}

// performScenario runs the phases and adds them to the run, however they end.
func (e *Endpoint) performScenario(phases []*result.Load) error {
	if halt := e.s.Halted(); halt != nil {
		return halt
	}
	err := e.attemptScenario(phases)
	e.afterActions()
	if errors.Is(err, ErrLacksInput) {
		return err
	}
	for _, l := range phases {
		if cause := cmp.Or(context.Cause(e.s.ctx), err); cause != nil && l.State != result.Completed {
			l.Reason = cause.Error()
		}
		wording.StoreLoad(l)
	}
	e.s.run.Loads = append(e.s.run.Loads, phases...)
	return e.settle(cmp.Or(context.Cause(e.s.ctx), err))
}

// attemptScenario fills in the phases as far as it gets, and returns why it got no further.
func (e *Endpoint) attemptScenario(phases []*result.Load) error {
	first := phases[0]
	out, err := e.ready(first, e.s.Settings.Warmup)
	if out != nil {
		defer out.seal()
	}
	if err != nil {
		return err
	}
	var from record.Millis
	for _, l := range phases {
		l.Phase = result.Place(l.Phase.Phase, from, e.startup)
		l.Duration, from = (l.Phase.To - from).Duration(), l.Phase.To
		l.Workload, l.Shared, l.Classes, l.Server = first.Workload, first.Shared, first.Classes, first.Server
		l.Definitions, l.Start, l.Beside = first.Definitions, first.Start, first.Beside
	}
	out.job = out.job.Phased(plain.Each(phases, func(l *result.Load) traffic.Phase {
		sent := l.Phase.Phase.Phase
		sent.Duration = l.Duration
		return sent
	}))
	if err := e.checkRelease(phases); err != nil {
		first.State = result.Skipped
		return err
	}
	if err := e.checkLengths(out.job); err != nil {
		first.State = result.Skipped
		return err
	}
	gauge, err := e.openMemory(phases)
	if err != nil {
		first.State = result.Skipped
		return err
	}
	if err := out.prime(); err != nil {
		return err
	}
	defer e.noteDoubts()
	return newPlayer(out, phases).play(gauge)
}
