package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/server/launch"
	"github.com/slobench/slobench/harness/internal/settings"
)

// actions are those of one scenario. Each runs beside the load, from the start of its phase.
type actions struct {
	ctx     context.Context
	cancel  context.CancelFunc
	now     func() record.Millis
	ended   chan actionEnd
	running map[*result.Load]bool
}

type actionEnd struct {
	phase *result.Load
	at    record.Millis
	err   error
}

// checkAction refuses an action that cannot be done here.
func (s *Session) checkAction(action settings.Action) error {
	if action.Command != nil {
		return launch.Spec{Command: action.Command, Dir: action.Dir}.CheckProgram()
	}
	for _, c := range s.Settings.Candidates() {
		if action.Server != "" && c.URL != "" {
			return fmt.Errorf("it cannot %s %s, which this run has not started: launch the server from a plan, or give the phase "+
				"a command instead (for example run: [kubectl, rollout, restart, deploy/llm])", action.Server, settings.PublicURL(c.URL))
		}
	}
	return nil
}

func (p *player) newActions() *actions {
	a := &actions{now: p.now, ended: make(chan actionEnd, len(p.phases)), running: map[*result.Load]bool{}}
	a.ctx, a.cancel = context.WithCancel(p.s.ctx)
	return a
}

// action returns what a phase does beside the load.
func (e *Endpoint) action(l *result.Load) func(context.Context) error {
	switch action := l.Phase.Action; {
	case action.Server != "":
		return e.inTurn(action.Server)
	case action.Func != nil:
		return action.Func
	default:
		task, err := launch.Begin(e.s.ctx, e.logged(launch.Spec{Command: action.Command, Dir: action.Dir}, l.Config+"."+l.Name))
		if err != nil {
			return func(context.Context) error { return err }
		}
		e.tasks = append(e.tasks, task)
		return task.Wait
	}
}

// begin starts the action of a phase.
func (a *actions) begin(l *result.Load, do func(context.Context) error) {
	a.running[l] = true
	go func() {
		err := errors.New("the function did not return") // as when it calls t.Fatal
		defer func() { a.ended <- actionEnd{phase: l, at: a.now(), err: err} }()
		err = do(a.ctx)
	}()
}

// noteAction takes in the end of an action. If it failed, the scenario is not the one that was meant, and stops.
func (p *player) noteAction(end actionEnd) {
	delete(p.actions.running, end.phase)
	switch l := end.phase; {
	case end.err == nil && l.Phase.Action.Server == "" && end.at > p.phases[len(p.phases)-1].Phase.To: // no request came after it
		p.failAction(l, result.ActionUnfinished, l.Phase.Action.Shown)
	case end.err == nil:
		l.Phase.Acted = max(end.at, l.Phase.From+1)
	case errors.Is(end.err, errNotBack) && p.cause == nil && !p.interrupted():
		p.stored.Died = true
		p.cause, p.stopped = p.die(end.err), min(p.stopped, l.Phase.From)
	default:
		p.failAction(l, result.ActionFailed, end.err.Error())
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
			stopped := p.stopped
			p.failAction(l, result.ActionUnfinished, l.Phase.Action.Shown)
			if l.Phase.Action.Server != "" { // a server that is not back in time answers for the requests that it has missed
				p.stopped = stopped
			}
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
