package session

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/forecast"
)

// Planned is a load that a run means to send. One that is a probe stands for a whole search.
type Planned struct {
	Config string
	Spec   result.Spec
	Times  int
	// Most is how many times it may be sent while the gate is undecided, if more than Times.
	Most int
	// Starts is how many starts of the server its Times are spread over, if more than one.
	Starts int
}

// planned is a [Planned] with the trials that came before it.
type planned struct {
	Planned
	after int
}

// Expect says what is to come, so that a run can tell right after its first
// warm-up what it will cost and whether it can finish.
func (s *Session) Expect(plan []Planned) {
	s.agenda.plan = nil
	for _, p := range plan {
		s.agenda.plan = append(s.agenda.plan, planned{p, s.agenda.trials[result.Key{Config: p.Config, Load: p.Spec.Name}]})
	}
}

// remaining returns the planned trials that the run does not hold yet, as a server would get them.
// A load that cannot be resolved says so when its turn comes.
func (s *Session) remaining(client *dialect.Client, unloaded *record.Request, startup time.Duration) forecast.Plan {
	plan := forecast.Plan{Unloaded: unloaded, Startup: startup}
	for _, p := range s.agenda.plan {
		item := forecast.Item{
			Config: p.Config, Name: p.Spec.Name, Times: p.Times, Starts: p.Starts, Required: p.Spec.Required, Search: p.Spec.Probe,
		}
		item.Times -= s.store.index.count(result.Key{Config: p.Config, Load: p.Spec.Name, Trial: p.after + 1}, p.Times)
		plan.Stretch = float64(p.Most) / float64(p.Times)
		if p.Spec.Phase != nil && p.Spec.Phase.DurationAfterStartup {
			p.Spec.Duration += startup
		}
		var err error
		item.Job, err = s.inputs.job(p.Spec, client)
		if err == nil && item.Times > 0 {
			plan.Items = append(plan.Items, item)
		}
	}
	return plan
}

func (e *Endpoint) remaining() forecast.Plan {
	plan := e.s.remaining(e.client, &e.unloaded, e.startup)
	plan.Running = e.Config.Name
	return plan
}

// affords returns which cap a load would reach. An optional one must also leave enough for the required ones to come.
func (e *Endpoint) affords(l *result.Load, j traffic.Job) error {
	if l.Probe || e.s.Settings.MaxTokens == 0 && e.s.Settings.MaxDuration == 0 {
		return nil
	}
	work := forecast.Plan{Unloaded: &e.unloaded}
	if !l.Required {
		work = e.remaining().Required()
	}
	work.Items = append(work.Items, forecast.Item{Config: l.Config, Job: j, Times: 1})
	return e.s.budget.affords(work.Cost())
}

// Budget returns how long a load may grow beyond its first block. One that decides neither the outcome nor a winner gets a fifth as long.
func (s *Session) Budget(required bool) time.Duration {
	if required || len(s.Settings.Candidates()) > 1 {
		return s.Settings.SearchBudget
	}
	return max(time.Nanosecond, s.Settings.SearchBudget/5)
}

// Unbounded returns a load whose length nobody chose, made as long as its verdict needs. An open loop grows, and a closed one
// lasts until it has tested each class. The trials of a benchmark or a gate must stay alike, and so only make room for each class.
func (s *Session) Unbounded(spec result.Spec) result.Spec {
	const drawsToJudge = 3
	if spec.Use.Judged() && spec.OpenLoop() {
		spec.Budget = s.Budget(spec.Required)
	} else if j, err := s.inputs.job(spec, nil); err == nil && j.Replay == nil { // [Session.Resolve] reports the error
		spec.Requests = j.Covering(lo.Ternary(spec.Use.Judged(), drawsToJudge, 1))
	}
	return spec
}

// paced fits a load that grows to e's speed, and to the time and the tokens that the rest of the plan leaves it.
func (e *Endpoint) paced(j traffic.Job) traffic.Job {
	j = forecast.Paced(j, &e.unloaded)
	if j.Grows() {
		own, rest := forecast.Of(j, &e.unloaded), e.remaining().Cost()
		rest.Add(own, 1) // a test need not have announced it, and otherwise that leaves room to drain
		j.Budget = max(time.Nanosecond, min(j.Budget, e.s.budget.spare(rest, float64(own.Tokens)/own.Time.Seconds())))
	}
	return j
}

// checkForecast prints what the rest of the run will cost, and halts a run that cannot reach its verdict.
func (e *Endpoint) checkForecast() error {
	s, plan := e.s, e.remaining()
	if len(plan.Items) == 0 {
		return nil
	}
	plan.Checks = s.remainingChecks(e.client, &e.unloaded)
	if !s.agenda.forecast {
		s.agenda.forecast = true
		s.live.Plan(plan)
	}
	least, total := plan.Required().Cost(), plan.Cost()
	phased := s.agenda.plan[0].Spec.Phase != nil // no setting makes all phases shorter
	if err := s.budget.affords(least); err != nil && !plan.Items[0].Search {
		return s.stop(problem(result.OutOfBudget, fmt.Errorf("%w before it could have a verdict: "+
			"the required loads that are left take %s tokens and about %s. Raise the cap, or %s",
			err, plain.Tokens(least.Tokens), plain.Time(least.Time), lo.Ternary(phased, "shorten the phases", "lower SLOBENCH_REQUESTS"))))
	}
	left := time.Until(s.budget.deadline)
	capped := !s.budget.until.IsZero() && s.budget.until.Before(s.budget.deadline)
	if s.budget.deadline.IsZero() || capped || total.Time <= left {
		return nil
	}
	needs := "needs about"
	if plan.Items[0].Search {
		needs = "may need up to"
	}
	text := fmt.Sprintf("this run %s %s, but go test ends it in %s. Pass -timeout %dm, or -timeout 0 for no limit",
		needs, plain.Time(total.Time), plain.Time(left), int(2*total.Time.Minutes())+2)
	if smaller := plan.Smaller(left*2/3, s.Settings.TraceFrom); smaller != "" && !phased {
		text += "; or run less:\n  " + strings.Join(append(s.Settings.Command(smaller), s.opts.Invocation), " ")
	}
	return s.stop(problem(result.OutOfBudget, errors.New(text)))
}

// DryRun prints every command and load, and the least time that they take.
func (s *Session) DryRun() {
	var loads []*result.Load
	var notes []string
	traced := false
	for _, p := range s.agenda.plan {
		if j, err := s.inputs.job(p.Spec, nil); err == nil {
			traits := j.Source.Traits()
			loads = append(loads, &result.Load{Spec: p.Spec, Workload: traits.Description})
			notes = append(notes, traits.Notes...)
			traced = traced || j.Replay != nil
		}
	}
	if traced {
		s.showTrace()
	}
	plan := s.remaining(nil, new(record.New()), 0)
	plan.Checks = s.remainingChecks(nil, plan.Unloaded)
	s.live.DryRun(s.Settings.Configs, loads, plan)
	for _, note := range notes {
		s.live.Say(note)
	}
}

// showTrace prints the profile of the trace's whole window, whichever part of it the loads play.
func (s *Session) showTrace() {
	if j, err := s.inputs.job(result.Spec{Shape: traffic.Shape{Speed: 1}}, nil); err == nil {
		s.live.Say(j.Replay.Overview())
		s.live.Profile(j.Replay.Profile())
	}
}
