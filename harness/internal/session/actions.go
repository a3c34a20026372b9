package session

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/settings"
)

// actions are those of one scenario. Each runs beside the load, from the start of its phase.
type actions struct {
	ctx     context.Context
	cancel  context.CancelFunc
	do      func(context.Context, settings.Action) error
	now     func() record.Millis
	ended   chan actionEnd
	running map[*result.Load]bool
}

type actionEnd struct {
	phase *result.Load
	at    record.Millis
	err   error
}

// checkActions refuses actions that the run's servers cannot undergo.
func (s *Session) checkActions(phases []settings.Phase) error {
	for _, p := range phases {
		if p.Acts() && p.Action.Func == nil {
			return errors.ErrUnsupported
		}
	}
	return nil
}

func (p *player) newActions() *actions {
	a := &actions{now: p.now, ended: make(chan actionEnd, len(p.phases)), running: map[*result.Load]bool{}}
	a.ctx, a.cancel = context.WithCancel(p.s.ctx)
	a.do = func(ctx context.Context, action settings.Action) error { return action.Func(ctx) }
	return a
}

// begin starts the action of a phase.
func (a *actions) begin(l *result.Load) {
	a.running[l] = true
	action := l.Phase.Action
	go func() {
		err := errors.New("the function did not return") // as when it calls t.Fatal
		defer func() { a.ended <- actionEnd{phase: l, at: a.now(), err: err} }()
		err = a.do(a.ctx, action)
	}()
}

// noteAction takes in the end of an action. If it failed, the scenario is not the one that was meant, and stops.
func (p *player) noteAction(end actionEnd) {
	delete(p.actions.running, end.phase)
	if end.err == nil {
		end.phase.Phase.Acted = max(end.at, end.phase.Phase.From+1)
	} else {
		p.failAction(end.phase, result.ActionFailed, end.err.Error())
	}
}

// failAction leaves a phase, and those after it, without a verdict.
func (p *player) failAction(l *result.Load, kind result.Kind, detail string) {
	if p.s.ctx.Err() == nil {
		event := p.s.Record(result.Finding{Kind: kind, Config: l.Config, Name: l.Name, Detail: detail})
		p.cause = cmp.Or(p.cause, error(&Error{event, p.s.run}))
	}
	p.stopped = min(p.stopped, l.Phase.From)
}

// actionGrace is how long an action that is cancelled has to end.
const actionGrace = 5 * time.Second

// endActions cancels the actions that outlast the scenario, which then has not seen their whole effect.
func (p *player) endActions() {
	a := p.actions
	for len(a.ended) > 0 {
		p.noteAction(<-a.ended)
	}
	a.cancel()
	for _, l := range p.phases {
		if a.running[l] && p.cause == nil {
			p.failAction(l, result.ActionUnfinished, l.Phase.Action.Shown)
		}
	}
	for range a.running {
		select {
		case <-a.ended:
		case <-time.After(actionGrace):
			return
		}
	}
}
