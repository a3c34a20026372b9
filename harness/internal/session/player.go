package session

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/slobench/slobench/harness/internal/client/drive"
	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/server/memory"
	"github.com/slobench/slobench/harness/internal/server/metrics"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// A player sends one scenario. It has a sender for each phase, which logs the records that the phase judges.
type player struct {
	*Endpoint
	phases  []*result.Load
	senders []*sender
	tally   *verdict.Scenario

	origin time.Time // of the scenario's clock
	run    *drive.Run
	// stopped is when the arrivals ended, and cause is why they ended early, if they did.
	stopped record.Millis
	cause   error

	begun    int // phases
	progress *report.Progress
	actions  *actions
	overdue  overdue
	// answered is when the last request was due that got its reply, and unanswered when those after it were that failed.
	answered   record.Millis
	unanswered []record.Millis

	readings chan memory.Reading
	nextLook record.Millis // at whether a soak is lost
	lost     bool
}

// newPlayer takes the sender that has warmed the server up, with the job of the whole scenario.
func newPlayer(first *sender, phases []*result.Load) *player {
	e := first.Endpoint
	p := &player{Endpoint: e, phases: phases, senders: []*sender{first}, tally: verdict.NewScenario(e.s.run, phases)}
	for _, l := range phases[1:] {
		p.senders = append(p.senders, &sender{Endpoint: e, load: l, job: first.job, log: e.s.store.dir.NewLog()})
	}
	for _, out := range p.senders {
		out.count = new(loadCount)
	}
	p.stopped = phases[len(phases)-1].Phase.To
	return p
}

func (p *player) now() record.Millis { return record.Of(time.Since(p.origin)) }

// until returns how long it is until some time of the scenario's clock.
func (p *player) until(t record.Millis) time.Duration { return time.Until(p.origin.Add(t.Duration())) }

// play sends the load, waits until it has drained, and judges its phases.
func (p *player) play(gauge memory.Gauge) error {
	first := p.senders[0]
	stopWatching := p.scraper.Watch(p.s.ctx)
	load := driveLoad(first.job, first.nonce, p.s.Settings.MaxInFlight)
	p.origin = time.Now().Add(traffic.Lead)
	load.Origin, load.Cancel = p.origin, p.cancellation()
	p.overdue.phases, load.Timeout = p.phases, p.overdue.note
	p.run, p.actions = first.send(load), p.newActions()

	sending, drained := context.WithCancel(p.s.ctx)
	var watching sync.WaitGroup
	watching.Go(func() { p.watch(sending, stopWatching) })
	p.readings = make(chan memory.Reading)
	step := p.stopped / result.PhaseSteps / record.Millis(len(p.phases))
	watching.Go(func() { watchMemory(sending, gauge, step, p.readings) })
	if load.Cancel != nil {
		defer p.scraper.Beside(p.run.Open)()
	}
	p.follow()
	p.awaitRelease()
	p.progress.Done()
	drained()
	watching.Wait()
	p.endActions()

	err := cmp.Or(first.cutShort(p.run), p.cause)
	if err != nil {
		p.stopped = min(p.stopped, p.now(), p.run.Unanswered())
	}
	p.conclude()
	return cmp.Or(err, p.checkEnd())
}

// follow begins each phase on time and counts the records, until the last phase is over and the load has drained.
func (p *player) follow() {
	ticker, next := time.NewTicker(tick), time.NewTimer(p.until(0))
	defer ticker.Stop()
	defer next.Stop()
	interrupted := p.s.ctx.Done()
	for records, phases := p.run.Records, next.C; records != nil || phases != nil; {
		select {
		case r, ok := <-records:
			if !ok {
				records = nil
				break
			}
			p.add(&r, phases == nil)
		case <-phases:
			if p.begun == len(p.phases) {
				phases = nil
				break
			}
			next.Reset(p.until(p.begin().Phase.To))
		case end := <-p.actions.ended:
			p.noteAction(end)
		case r := <-p.readings:
			p.noteMemory(r)
		case <-ticker.C:
			p.showProgress()
			p.checkOverdue(phases == nil)
		case <-interrupted:
			interrupted = nil
		}
		if phases != nil && p.mustStop() {
			p.run.Stop()
			p.stopped, phases = min(p.stopped, p.now()), nil
		}
	}
}

// add logs and counts a record in the phase that judges it. Once the scenario is over, that is one which has begun.
func (p *player) add(r *record.Request, over bool) {
	phase := p.tally.PhaseOf(r)
	if over {
		phase = min(phase, max(0, p.begun-1))
	}
	out := p.senders[phase]
	out.add(out.count, r)
	p.tally.Add(r)
	if r.Status != record.Cancelled {
		p.overdue.since = p.now()
	}
	if r.OK() && r.Due > p.answered {
		p.answered = r.Due
		p.unanswered = slices.DeleteFunc(p.unanswered, func(due record.Millis) bool { return due < r.Due })
	} else if r.Due > p.answered && slices.Contains(signsOfDeath, r.Status) {
		p.unanswered = append(p.unanswered, r.Due)
	}
}

// mustStop reports whether the rest of the scenario could show nothing.
func (p *player) mustStop() bool {
	if p.begun > 0 && p.senders[p.begun-1].count.frozen && p.cause == nil {
		p.stored.Died, p.cause = true, p.die(errFrozen)
	}
	return p.cause != nil || p.s.ctx.Err() != nil || p.s.halt != nil || p.run.Refused() || p.checkAlive() != nil || p.soakLost()
}

// begin begins the next phase, and returns it.
func (p *player) begin() *result.Load {
	l := p.phases[p.begun]
	p.begun++
	l.State, l.Started = result.Stopped, p.origin.Add(l.Phase.From.Duration())
	p.progress.Done()
	p.progress = p.s.live.Phase(p.s.run, l)
	if l.Phase.Acts() {
		p.actions.begin(l, p.action(l))
	}
	return l
}

func (p *player) showProgress() {
	if p.begun > 0 {
		out := p.senders[p.begun-1]
		p.progress.Update((p.now() - out.load.Phase.From).Duration(), out.count.ended, out.count.missed)
	}
}

// watch gives each phase the server's metrics of its time, until ctx ends. It takes over a watch that has begun.
func (p *player) watch(ctx context.Context, stop func() *result.Metrics) {
	for i, l := range p.phases {
		var over <-chan time.Time // the last phase also has the time in which the load drains
		if i+1 < len(p.phases) {
			over = time.After(p.until(l.Phase.To))
		}
		select {
		case <-over:
			l.Metrics = stop()
			stop = p.scraper.Continue(p.s.ctx)
		case <-ctx.Done():
			l.Metrics = stop()
			return
		}
	}
}

// conclude judges the phases that have begun. One has a verdict only if it was sent to its end, and all its requests have ended.
func (p *player) conclude() {
	p.endSoak()
	ours := metrics.Ours{}
	for i, l := range p.phases {
		if i < p.begun && l.Phase.To <= p.stopped && (!l.Phase.Acts() || l.Phase.Acted > 0 || l.Phase.Action.Server != "") {
			l.State = result.Completed
		} else if i < p.begun {
			l.Phase.To = max(l.Phase.From, min(l.Phase.To, p.now()))
		}
		count := p.senders[i].count
		ours.Failed += (count.failed + count.cancelled) * count.widest
		ours.PeakInFlight = max(ours.PeakInFlight, p.run.Peak()*count.widest)
		p.senders[i].seal()
	}
	p.vetMetrics(p.sent(), p.phases...)
	p.vetMemory()
	p.tally.Conclude()
	for i, l := range p.phases {
		if l.State == result.Completed {
			ours.Done = p.senders[i].count.done
			l.Summary.Findings = append(l.Summary.Findings, metrics.Doubts(l.Metrics, ours, l.Summary.CachedTokens)...)
			p.explain(l)
		}
	}
}

// checkEnd halts a run whose requests were at fault, and gives up on a server that is gone at the end.
// An action may leave it so, unless the SLO is required from then on.
func (p *player) checkEnd() error {
	for _, out := range p.senders {
		if err := out.checkAsked(); err != nil {
			return err
		}
	}
	last, required := p.senders[len(p.senders)-1], false
	for _, l := range slices.Backward(p.phases) {
		required = required || l.Required
		if l.Phase.Acts() {
			if !required || l.Phase.Action.Server == settings.Stop || l.Phase.Action.Server == settings.Kill {
				return nil
			}
			break
		}
	}
	const fewest, second = 3, 1000
	n := len(p.unanswered)
	failed := slices.ContainsFunc(last.count.failures, func(kind record.Status) bool { return slices.Contains(signsOfDeath, kind) })
	switch {
	case p.overdue.gaveUp && n >= fewest: // a ping would only wait again
	case !failed && !p.overdue.gaveUp:
		return nil
	default:
		// A gateway may answer a ping whatever has become of the server. In an optional phase it may turn requests away.
		err := p.checkGone("the scenario", last.load.Key())
		if err != nil || n < fewest || !last.load.Required || slices.Max(p.unanswered)-slices.Min(p.unanswered) < second {
			return err
		}
	}
	p.stored.Died = true
	return p.die(fmt.Errorf("the server stopped answering: the last %d requests of the scenario all failed", n))
}
