package capacity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Options describe a search. The settings and the load that they come from have been checked.
type Options struct {
	PassRate float64       // the share of requests that must pass, above 0 and up to 1
	Budget   time.Duration // of endpoint time; 0 is five minutes
	Required float64       // a rate to decide on, in requests a second; 0 is none
	// MaxConcurrency is the most requests that the search plans to have in flight; 0 is 1024.
	MaxConcurrency int
	// Scale is the rate that amounts to one arrival a second at the server; 0 is 1.
	// A trace's rate counts every turn of its sessions, and is its mean where the server must take its surges.
	Scale float64
	// Beside is the arrivals a second that come on top of every rate.
	Beside float64
	Aim
}

// An Aim shortens the search of a config that matters only if it can reach another. The zero value is a whole search.
type Aim struct {
	// Bar is the rate to reach, in requests a second. The search ends as soon as that or a lower one has failed.
	Bar float64
	// Guess is the capacity that a model predicts, or 0. It takes the place of the search's own first guess.
	Guess float64
}

const (
	resolution = 1.03 // a bracket whose ends are in this ratio is closed
	// coarse is the ratio by which the search stays under a rate that could not be judged.
	coarse = 1.1
	// leastServed is the least share of a probe's rate to which its refusals lower the search.
	leastServed = 0.25
	// maxUnjudged is how many probes may be invalid before the search gives up.
	maxUnjudged = 6
)

// errSpent ends a search that has no time for another probe.
var errSpent = errors.New("the budget is spent")

// Search finds a rate that holds in the long run, and one that does not, as close together as its budget allows.
// With an error it returns what it had found until then.
func Search(ctx context.Context, o Options, run Runner) (result.Capacity, error) {
	o.Budget = cmp.Or(o.Budget, 5*time.Minute)
	o.MaxConcurrency = cmp.Or(o.MaxConcurrency, 1024)
	if o.Budget < 0 {
		return result.Capacity{}, fmt.Errorf("the budget is %v: want a positive duration", o.Budget)
	}
	s := &search{Options: o, run: run, failed: math.Inf(1), throttled: math.Inf(1), unjudged: math.Inf(1)}
	err := s.survey(ctx)
	if err == nil {
		err = s.narrow(ctx)
	}
	if errors.Is(err, errSpent) || errors.Is(err, ErrCapped) {
		s.spent, err = true, nil
	}
	return s.capacity(), err
}

// search is what is known so far. Rates are in requests a second and times in seconds.
type search struct {
	Options
	run     Runner
	elapsed time.Duration
	probes  []result.Probe
	spent   bool

	alone       float64 // how long a lone request takes
	aloneJudged bool    // lone requests have had a full test against the SLO
	hopeless    bool    // and they failed it
	guess       float64 // of the capacity, before any rate was probed
	latency     float64 // to expect near it

	observations []observation
	belief       belief
	nearly       *result.Summary // of the last long probe that met the SLO, but was too close to call
	nearlyRate   float64
	failures     []plan
	confirming   bool    // the short probes are over
	survived     float64 // the highest that was meant to fail and did not, or 0
	held         float64 // the rate of the longest probe that held, if that was a long one; or 0
	longest      float64 // the most seconds that a long probe has counted. A shorter one could pass between the server's bad spells.
	rarity       float64 // how many requests there are for each of the class that decides, or 0

	failed    float64        // the lowest rate that was shown not to hold, or +Inf
	throttled float64        // the most that a rate limit would let pass, or +Inf
	unjudged  float64        // the lowest rate whose probe was invalid, or +Inf
	obstacle  result.Finding // why it was
	invalid   int            // how many were
}

func (s *search) remaining() float64 { return (s.Budget - s.elapsed).Seconds() }

// send runs a probe, and charges it to the budget.
func (s *search) send(ctx context.Context, p Probe) (Ending, error) {
	if err := ctx.Err(); err != nil {
		return Ending{}, err
	}
	out, err := s.run(ctx, p)
	s.elapsed += out.Elapsed
	s.probes = append(s.probes, result.Probe{Rate: p.Rate, Concurrency: p.Concurrency, Elapsed: out.Elapsed})
	if err != nil {
		s.conclude(result.Finding{Kind: result.Aborted, Detail: err.Error()})
		return out, err
	}
	s.probes[len(s.probes)-1].Requests = out.Summary.Requests
	if doubts := out.Summary.Doubts(); len(doubts) > 0 {
		s.conclude(doubts[0])
	}
	return out, nil
}

// conclude records why the latest probe came out as it did, unless it was cut short or invalid. It returns what is recorded.
func (s *search) conclude(why result.Finding) result.Finding {
	p := &s.probes[len(s.probes)-1]
	p.Why = cmp.Or(p.Why, why)
	p.Verdict = p.Why.Effect()
	return p.Why
}

// narrow probes rates for as long as that is likely to narrow the bracket.
func (s *search) narrow(ctx context.Context) error {
	held := func(p result.Probe) bool { return p.Verdict == result.Passed }
	s.update()
	for !s.hopeless && !s.dropped() && s.invalid < maxUnjudged {
		var err error
		switch p := s.next(); {
		case !s.aloneJudged && s.failed*s.alone < 0.5 && !slices.ContainsFunc(s.probes, held):
			err = s.judgeAlone(ctx, 2*fewestRequests) // lone requests are now quicker to ask than a rate, and may rule out every rate
		case p.Rate > 0:
			err = s.try(ctx, p)
		case s.held == 0 || s.required() == result.Undecided && s.invalid == 0:
			return errSpent
		default:
			return nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// try sends a probe at a rate, and moves the bracket.
func (s *search) try(ctx context.Context, p plan) error {
	out, err := s.send(ctx, p.Probe)
	if err != nil {
		return err
	}
	sum := out.Summary
	s.probes[len(s.probes)-1].Long = p.purpose == confirm
	why := s.conclude(s.judge(p, sum))
	if sum.Verdict == result.Doubtful {
		if s.invalid > 0 { // the first may be a passing fault
			s.unjudged, s.obstacle = p.Rate, why
		}
		s.invalid++
		return nil
	}
	s.observations = append(s.observations, s.observe(p, out))
	if p.purpose == confirm {
		s.longest = max(s.longest, min(p.counted(), out.Elapsed.Seconds())) // it may have ended early
	}
	if sum.Throttled > verdict.Allowed(s.PassRate) {
		s.throttled = min(s.throttled, p.Rate*max(1-sum.Throttled, leastServed))
	}
	if p.purpose == bound && why.Effect() != result.Failed {
		s.survived = p.Rate
	}
	switch {
	case why.Effect() == result.Failed:
		p.Rate *= max(1, out.Harder)
		s.fail(p, sum)
	case why.Effect() == result.Passed && p.purpose == confirm:
		s.held = p.Rate
	}
	s.update()
	if sum.Verdict == result.Feasible && sum.Sustained != result.FellBehind {
		s.latency = max(s.alone, latencyOf(sum))
	}
	return nil
}

// judge returns what a probe showed. A rate does no worse than a higher one, so a long
// probe that is too close to call may count the requests of an earlier one that was too.
func (s *search) judge(p plan, sum *result.Summary) result.Finding {
	why := verdict.ProbeFinding(sum)
	if p.purpose != confirm || !verdict.TooCloseAlone(sum) {
		return why
	}
	if p.Rate <= s.nearlyRate {
		why = cmp.Or(verdict.Together(sum, s.nearly, s.PassRate), why)
	}
	if why.Kind != result.ProbesHeld {
		s.nearly, s.nearlyRate = sum, p.Rate
	}
	return why
}

// holds reports whether the trials of a long probe show that a rate holds.
func (s *search) holds(rate float64, t verdict.Trials) bool {
	return t.Holds(s.PassRate) || rate <= s.nearlyRate && t.HoldsWith(verdict.TrialsOf(s.nearly, 0), s.PassRate)
}

// observe returns what a probe suggests. One that met the SLO without being steady suggests that its rate is at the capacity or over it.
func (s *search) observe(p plan, out Ending) observation {
	const few = 40
	sum, allowed := out.Summary, verdict.Allowed(s.PassRate)
	weakest := sum.Tiers[0].Weakest
	o := observation{rate: p.Rate, Trials: verdict.TrialsIn(weakest), requests: sum.Requests}
	if sum.Tiers[0].PassRate >= s.PassRate { // in an overload, any rare class may be the weakest
		s.rarity = float64(sum.Requests) / float64(max(1, weakest.Requests))
	}
	if p.purpose != confirm { // only a long probe gives the answer, so the others are taken for what they say of one
		o.doubt = out.Doubt
	}
	// A probe of few request durations has no room for the peaks of the long run.
	o.rate *= math.Exp(-1.5 * math.Sqrt(p.offered()*s.latency) / float64(sum.Requests))
	switch why := verdict.ProbeFinding(sum); why.Kind {
	case result.Unsteady, result.Drifting:
		o.Trials = verdict.Trials{Missed: few / 2 * max(1.5*allowed, o.Missed/o.Of), Of: few / 2}
	case result.QueueGrew, result.ClassMissedSLO, result.AllowanceEmptying:
		o.Missed = o.Of
	}
	if o.Missed >= overloaded(allowed)*o.Of { // however its misses cluster
		o.Trials = verdict.Trials{Missed: few / allowed / 20, Of: few / allowed / 20}
	}
	return o
}

// fail notes a probe that did not hold. A server that refused many requests cannot hold much more than it served.
// If more than that held before, the server has changed, as when a rate limit's allowance has run out.
func (s *search) fail(p plan, sum *result.Summary) {
	s.failures = append(s.failures, p)
	sum = sum.Main()
	refused := lo.SumBy(sum.Failures, func(f result.Failure) int { return lo.Ternary(f.Kind == record.Timeout, 0, f.Count) })
	served := 1 - float64(refused)/float64(sum.Requests)
	if served >= s.PassRate {
		return
	}
	limit := s.observations[len(s.observations)-1]
	limit.rate = p.Rate * max(served/s.PassRate, leastServed)
	allowed := verdict.Allowed(s.PassRate)
	s.observations = slices.DeleteFunc(s.observations, func(o observation) bool { return o.rate >= limit.rate && o.Missed < allowed*o.Of })
	if s.held >= limit.rate {
		s.held = 0
	}
	limit.rate *= coarse
	s.observations = append(s.observations, limit)
}

// update weighs the probes so far. Of many scouts near the capacity, some fail by bad luck.
// So a scout bounds the bracket only if the others do not speak against it.
func (s *search) update() {
	s.belief, s.failed = believe(s.guess, s.guess*s.latency, s.observations, s.PassRate), math.Inf(1)
	for _, p := range s.failures {
		if p.Rate > s.held && (p.purpose != scout || p.Rate >= s.belief.quantile(0.85)) {
			s.failed = min(s.failed, p.Rate)
		}
	}
}

// required returns the verdict so far on the required rate.
func (s *search) required() result.Outcome {
	switch {
	case s.Required == 0:
		return ""
	case s.held >= s.Required:
		return result.Passed
	case s.hopeless, s.failed <= s.Required:
		return result.Failed
	}
	return result.Undecided
}

// dropped reports whether the bar was shown to be out of reach.
func (s *search) dropped() bool { return s.failed <= s.Bar }

// capacity returns what has been found.
func (s *search) capacity() result.Capacity {
	const longer = 4
	c := result.Capacity{
		Rate: s.held, Lower: s.held, Required: s.required(), RequiredRate: s.Required,
		BudgetSpent: s.spent, Elapsed: s.elapsed, Probes: s.probes, Dropped: s.dropped(),
	}
	if !math.IsInf(s.failed, 1) {
		c.Upper = s.failed
	}
	switch {
	case s.hopeless:
		c.Findings = []result.Finding{{Kind: result.NoRateCanHold}}
	case c.Dropped:
		c.Findings = []result.Finding{{Kind: result.Outclassed, Value: c.Upper, Against: s.Bar}}
	default:
		c.Findings = []result.Finding{verdict.RateFound(c, s.failed)}
	}
	switch {
	case s.hopeless, c.Dropped:
	case s.unjudged < s.failed:
		c.Findings = append(c.Findings, result.Finding{Kind: result.RateUnjudged, Value: s.unjudged}, s.obstacle)
	case c.Upper == 0 && (c.Rate*coarse+s.Beside)*s.latency >= float64(s.MaxConcurrency):
		c.Findings = append(c.Findings, result.Finding{Kind: result.InFlightCap, Most: s.MaxConcurrency})
	case s.held == 0 && s.spent, s.held > 0 && c.Upper == 0:
		c.Findings = append(c.Findings, result.Finding{Kind: result.SearchTimeSpent, Latency: record.Of(s.needed())})
	case s.held > 0:
		if rate := s.outlook(longer); rate > 0 {
			c.Findings = append(c.Findings, result.Finding{Kind: result.MoreTime, Value: rate, Latency: record.Of(longer * s.Budget)})
		}
	}
	return c
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }
