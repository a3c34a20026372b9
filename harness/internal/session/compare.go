package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/slobench/slobench/harness/internal/report/bench"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
)

// A Comparison is a run's endpoint and what it is held against.
type Comparison struct {
	s        *Session
	sides    []*Endpoint // the new one, and the baseline unless that is stored
	specs    []result.Spec
	plan     gate.Plan
	outputs  *OutputCheck
	trials   int  // of each side in a round
	restarts bool // between rounds
}

// NewComparison finds the baseline, and chooses the design that it allows for some loads.
func (s *Session) NewComparison(specs []result.Spec) (_ *Comparison, err error) {
	set, configs := s.Settings, s.Settings.Candidates()
	marked := set.BaselineConfig() != nil
	switch {
	case !set.HasBaseline() && (!s.inputs.builtIn() || set.Named()):
		return nil, fmt.Errorf("%w without a baseline: set SLOBENCH_BASELINE to a stored run or SLOBENCH_BASELINE_URL to a second server, "+
			"or mark a config of a plan with baseline: true", ErrLacksInput)
	case len(configs) > 1:
		return nil, fmt.Errorf("a comparison takes one config besides the baseline, but the plan has %d", len(configs))
	case len(set.Baseline) > 0 && set.SideBySide:
		return nil, errors.New("SLOBENCH_SIDE_BY_SIDE needs two servers, and SLOBENCH_BASELINE is a stored run: unset one")
	}
	c := &Comparison{s: s, specs: slices.Clone(specs), sides: []*Endpoint{s.Endpoint(configs[0])}}
	c.plan.Options = gate.Options{Thresholds: set.Thresholds, ModelsMayDiffer: marked || set.BaselineModel != ""}
	if len(set.Baseline) > 0 {
		c.plan.Stored, err = s.storedBaseline(configs[0])
		if err != nil {
			return nil, err
		}
		if err := c.checkTraceStored(); err != nil {
			return nil, err
		}
		c.plan.Design = gate.StoredDesign(c.plan.Stored)
		c.restarts = c.plan.Design == result.StoredRuns && c.sides[0].restartable()
	} else {
		base, err := s.liveBaseline(configs[0])
		if err != nil {
			return nil, err
		}
		c.sides = append(c.sides, s.Endpoint(*base))
		c.restarts = marked && c.sides[0].restartable() && c.sides[1].restartable()
		switch {
		case !c.restarts:
			c.plan.Design = result.LivePair
		case set.SideBySide:
			c.plan.Design = result.SideBySide
		default:
			c.plan.Design = result.InTurn
		}
	}
	c.budget()
	c.settleSaturation()
	c.outputs, err = s.NewOutputCheck()
	return c, err
}

// firstPairs is how many trials two running servers get before the first look: the fewest for which benchstat gives an interval.
const firstPairs = 6

// budget turns the settings' trials and starts into rounds.
func (c *Comparison) budget() {
	set := c.s.Settings
	c.trials, c.plan.First, c.plan.Most = 1, set.Trials, set.MaxTrials
	switch {
	case c.restarts:
		c.plan.First, c.plan.Most = min(cmp.Or(set.Starts, gate.FewestStarts), set.MaxStarts), set.MaxStarts
		c.trials = (set.Trials + c.plan.First - 1) / c.plan.First
		if set.IsSet("MAX_TRIALS") {
			c.trials = max(1, min(c.trials, set.MaxTrials/c.plan.First))
			c.plan.Most = min(c.plan.Most, set.MaxTrials/c.trials)
			c.plan.First = min(c.plan.First, c.plan.Most)
		}
		return
	case c.plan.Design == result.StoredRuns: // however many trials it has, one process is one sample
		c.trials, c.plan.First, c.plan.Most = set.Trials, 1, 1
	case c.plan.Design == result.LivePair && !set.IsSet("TRIALS"):
		c.plan.First = min(firstPairs, set.MaxTrials)
	}
	if set.IsSet("STARTS") || set.IsSet("MAX_STARTS") {
		c.s.unused("SLOBENCH_STARTS or SLOBENCH_MAX_STARTS",
			"the gate restarts servers only if it launches both sides, or if the baseline holds three or more runs or starts")
	}
}

// Loads returns those that are compared. The saturating one is known only once the baseline has been met, and may be left out.
func (c *Comparison) Loads() []result.Spec { return c.specs }

// times returns in how many trials of a round a load is sent. A trace that has the requests of several trials counts for that many.
func (c *Comparison) times(spec result.Spec) int {
	j, err := c.s.inputs.job(spec, nil)
	if err != nil || j.Replay == nil {
		return c.trials
	}
	return min(c.trials, (c.trials*c.s.Settings.Requests+j.Requests-1)/j.Requests)
}

// Plan says how the sides will be compared, and returns the least that this will send.
func (c *Comparison) Plan() (plan []Planned) {
	if c.restarts {
		how := map[result.Design]string{
			result.InTurn: "each server in turn", result.SideBySide: "both servers at once", result.StoredRuns: "the server",
		}
		c.s.live.Say(fmt.Sprintf("Starting %s for %s rounds, with %s in each round. The first start will show how long that takes.",
			how[c.plan.Design], c.rounds(), plain.Count(c.trials, "trial")))
	}
	c.sayUnsurveyed()
	for _, e := range c.sides {
		for _, spec := range c.specs {
			p := Planned{Config: e.Config.Name, Spec: spec, Times: c.plan.First * c.times(spec), Most: c.plan.Most * c.times(spec)}
			if c.restarts {
				p.Starts = c.plan.First
			}
			plan = append(plan, p)
		}
	}
	return plan
}

func (c *Comparison) rounds() string {
	if c.plan.First == c.plan.Most {
		return strconv.Itoa(c.plan.Most)
	}
	return fmt.Sprintf("%d to %d", c.plan.First, c.plan.Most)
}

// Run repeats the loads until the gate decides or its budget is spent.
// The last repetition of a resumed run also judges those that a higher -count stored, and returns the worst verdict.
func (c *Comparison) Run() (result.Gate, error) {
	s := c.s
	for _, e := range c.sides {
		defer e.Close()
	}
	unjudged := func(l *result.Load) bool {
		judged := s.agenda.trials[result.Key{Config: l.Config, Load: l.Name}]
		return l.Use == result.Compared && judged > 0 && l.Trial > judged
	}
	found, err := c.decide()
	for err == nil && s.repetition+1 >= s.opts.Repetitions && slices.ContainsFunc(s.run.Loads, unjudged) {
		_, err = c.decide()
		found = *s.run.Gate
	}
	return found, err
}

func (c *Comparison) decide() (result.Gate, error) {
	s := c.s
	starts, sides := newOrder(s.Settings.Seed), slices.Clone(c.sides)
	if slices.ContainsFunc(c.specs, unsurveyed) && sides[newOrder(s.Settings.Seed).next(len(sides))[0]].side() != gate.Base {
		slices.Reverse(sides) // the baseline must start first, to be surveyed
	}
	var blocks []*order
	for i := range c.specs {
		blocks = append(blocks, newOrder(s.Settings.Seed+uint64(i)+1))
	}
	if c.restarts {
		c.plan.Settled = c.outputs.failed
	}
	found, err := c.plan.Run(func(n int, add func(gate.Side, benchfile.File) error) error {
		groups := [][]*Endpoint{c.sides} // of servers that are up at the same time
		if c.plan.Design == result.InTurn {
			order := starts.next(len(c.sides))
			groups = [][]*Endpoint{{sides[order[0]]}, {sides[order[1]]}}
		}
		for _, group := range groups {
			if err := c.round(group, blocks, add); err != nil {
				return err
			}
		}
		if c.plan.Most > 1 {
			s.live.Say(fmt.Sprintf("  round %d of %s is done", n, c.rounds()))
		}
		return nil
	})
	if err == nil {
		err = c.sampleOutputs(c.sides)
	}

	own, isOwn := errors.AsType[*Error](err)
	switch {
	case err == nil:
		c.outputs.Judge(&found)
		s.explain(&found)
		if was := s.run.Gate; was == nil || result.Worse(was.Outcome, found.Outcome) == found.Outcome { // a repetition undoes no failure
			s.run.Gate = &found
		}
		return found, nil
	case s.Halted() != nil:
		return found, s.Halted()
	case c.outputs.failed():
		s.Note("the comparison of speed was not finished: " + err.Error())
		cut := result.Finding{Kind: result.ComparisonCut}
		s.run.Gate = &result.Gate{Schema: 1, Design: c.plan.Design, Outcome: cut.Effect(), Why: cut}
		c.outputs.Judge(s.run.Gate)
		s.explain(s.run.Gate)
		return found, &Error{result.Finding{Kind: result.GateFailed}, s.run}
	case isOwn:
		return found, own
	case s.budget.spent() != nil:
		return found, problem(result.OutOfBudget, fmt.Errorf("%w before the gate could decide", s.budget.spent()))
	}
	return found, problem(result.BadInput, err)
}

// round sends one round's trials to a group of servers, and stops them if the next round is to have fresh ones.
func (c *Comparison) round(group []*Endpoint, blocks []*order, add func(gate.Side, benchfile.File) error) error {
	if err := c.saturate(group[len(group)-1]); err != nil { // in the first group, that is the baseline
		return err
	}
	for trial := range c.trials {
		trials := make([][]*result.Load, len(group))
		for i, spec := range c.specs {
			if trial >= c.times(spec) {
				continue
			}
			loads, err := validTrials(group, spec, blocks[i])
			if err = cmp.Or(c.checkTwoServers(), err); err != nil {
				return err
			}
			for i, l := range loads {
				trials[i] = append(trials[i], l)
			}
		}
		for i, e := range group {
			if trials[i] == nil {
				break
			}
			if err := add(e.side(), bench.File(c.s.run, trials[i])); err != nil {
				return err
			}
		}
	}
	if !c.restarts {
		return nil
	}
	err := c.sampleOutputs(group)
	for _, e := range group {
		e.stop()
	}
	return err
}

// sampleOutputs samples each server that has not been. That fills its caches, so it follows the last trial of a start.
func (c *Comparison) sampleOutputs(group []*Endpoint) error {
	for _, e := range group {
		if err := c.outputs.Sample(e, c.specs); err != nil {
			return err
		}
	}
	return nil
}

func (e *Endpoint) side() gate.Side {
	if e.Config.Baseline {
		return gate.Base
	}
	return gate.New
}

// trialAttempts is how often a load is sent before its being invalid ends the comparison.
const trialAttempts = 3

// validTrials returns a trial of the load for each server. If one is invalid all are sent again, so that they stay a pair.
func validTrials(group []*Endpoint, spec result.Spec, o *order) (loads []*result.Load, err error) {
	invalid := func(l *result.Load) bool { return l.State == result.Completed && !l.Decided() }
	for attempt := 0; attempt == 0 || slices.ContainsFunc(loads, invalid) && attempt < trialAttempts; attempt++ {
		loads, err = measureTogether(group, spec, o)
		if err != nil {
			return nil, err
		}
	}
	for i, l := range loads {
		switch e := group[i]; {
		case !l.Decided():
			return nil, &Error{verdict.Misses(l)[0], e.s.run}
		case l.Summary.Failed == l.Summary.Requests && e.Config.Baseline:
			return nil, &Error{result.Finding{Kind: result.BaselineFailed, Config: l.Config, Detail: wording.Load(l)}, e.s.run}
		case l.Summary.Failed == l.Summary.Requests:
			return nil, &Error{verdict.Failures(l), e.s.run}
		case l.ClassUnsent() != nil && !l.Saturates:
			return nil, &Error{l.ClassUnsent().About(l), e.s.run}
		}
	}
	return loads, nil
}
