package capacity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Options describe a search. The settings and the load that they come from have been checked.
type Options struct {
	PassRate float64       // the share of requests that must pass, above 0 and up to 1
	Budget   time.Duration // of endpoint time; 0 is five minutes
	Required float64       // a rate to decide on, in requests a second; 0 is none
	Regular  bool          // arrivals are even
	// TraceRequests is the length of the trace that arrivals replay, or 0 if they have
	// no end. A trace's hardest part may lie anywhere, so it is judged whole if time allows.
	TraceRequests int
	// MaxConcurrency is the most requests that the search plans to have in flight; 0 is 1024.
	MaxConcurrency int
	Aim
}

const (
	resolution = 1.03 // a bracket whose ends are in this ratio is closed
	// coarse takes its place under a rate that could not be judged, where the answer is a bound anyway.
	coarse = 1.1
	// maxUndecided is how many rates may go unjudged before the search gives up.
	maxUndecided = 6
)

// errSpent ends a search that has no time for another probe.
var errSpent = errors.New("the budget is spent")

// Search finds the highest rate that holds: enough requests meet the SLO, and the server keeps up.
// With an error it returns what it had found until then.
func Search(ctx context.Context, o Options, run Runner) (result.Capacity, error) {
	o.Budget = cmp.Or(o.Budget, 5*time.Minute)
	o.MaxConcurrency = cmp.Or(o.MaxConcurrency, 1024)
	if o.Budget < 0 {
		return result.Capacity{}, fmt.Errorf("the budget is %v: want a positive duration", o.Budget)
	}
	s := &search{Options: o, run: run, failed: math.Inf(1), unjudged: math.Inf(1), stride: 1.12}
	begin := s.saturate
	if o.Bar > 0 {
		begin = s.challenge
	}
	err := s.probeAlone(ctx)
	if err == nil && !s.hopeless {
		err = begin(ctx)
	}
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
	lacked  float64 // the time that the probe needed for which the budget had no room

	alone       level   // the closed loop of one request
	aloneJudged bool    // lone requests have had a full test against the SLO
	hopeless    bool    // and they failed it
	peak        float64 // the highest completion rate of any closed loop
	guess       float64 // where the open-loop probes start
	saturation  estimate

	held      float64        // the highest rate that held, or 0
	latency   float64        // the mean at that rate
	hurried   result.Finding // why that is less sure than it should be, if it is
	failed    float64        // the lowest rate that failed, or +Inf
	unjudged  float64        // the lowest rate that was left undecided, or +Inf
	obstacle  result.Finding // why it was
	undecided int            // how many were
	stride    float64        // the ratio of the next step while the bracket is open at one end
}

func (s *search) remaining() float64 { return (s.Budget - s.elapsed).Seconds() }

// send runs a probe under a watch, and charges it to the budget.
func (s *search) send(ctx context.Context, p Probe, w *watch) (Ending, error) {
	if err := ctx.Err(); err != nil {
		return Ending{}, err
	}
	w.budget, w.drainRate = s.remaining(), s.peak
	p.Watch = w.observe
	out, err := s.run(ctx, p)
	s.elapsed += out.Elapsed
	s.probes = append(s.probes, result.Probe{Rate: p.Rate, Concurrency: p.Concurrency, Requests: len(w.samples), Elapsed: out.Elapsed})
	switch {
	case err != nil:
		s.conclude(result.Finding{Kind: result.Aborted, Detail: err.Error()})
	case len(out.Doubts) > 0:
		s.conclude(out.Doubts[0])
	}
	return out, err
}

// conclude records why the latest probe came out as it did, unless it was cut short or invalid. It returns what is recorded.
func (s *search) conclude(why result.Finding) result.Finding {
	p := &s.probes[len(s.probes)-1]
	p.Why = cmp.Or(p.Why, why)
	p.Verdict = p.Why.Effect()
	return p.Why
}

// capacity returns what has been found.
func (s *search) capacity() result.Capacity {
	c := result.Capacity{
		Rate: s.held, Lower: s.held, Saturation: s.saturation.rate, Required: s.required(), RequiredRate: s.Required,
		BudgetSpent: s.spent, Elapsed: s.elapsed, Probes: s.probes, Dropped: s.dropped(), Hurried: s.hurried.Kind != "",
	}
	if upper := s.upper(); !math.IsInf(upper, 1) {
		c.Upper = upper
	}
	switch {
	case s.hopeless:
		c.Findings = []result.Finding{{Kind: result.NoRateCanHold}}
	case c.Dropped:
		c.Findings = []result.Finding{{Kind: result.Outclassed, Value: c.Upper, Against: s.Bar}}
	default:
		c.Findings = []result.Finding{verdict.RateFound(c, s.failed)}
	}
	if s.unjudged < s.upper() {
		c.Findings = append(c.Findings, result.Finding{Kind: result.RateUnjudged, Value: s.unjudged}, s.obstacle)
	} else if c.Rate > 0 && c.Upper == 0 && c.Rate*resolution*s.latency >= float64(s.MaxConcurrency) {
		c.Findings = append(c.Findings, result.Finding{Kind: result.InFlightCap, Most: s.MaxConcurrency})
	}
	if c.Hurried {
		c.Findings = append(c.Findings, s.hurried)
	}
	if s.spent {
		c.Findings = append(c.Findings, result.Finding{Kind: result.SearchTimeSpent, Latency: record.Of(seconds(math.Ceil(s.lacked)))})
	}
	return c
}

// narrow probes rates until the bracket is closed and the required rate is decided.
func (s *search) narrow(ctx context.Context) error {
	for !s.hopeless && !s.dropped() && s.undecided < maxUndecided {
		rate := s.withRequired(s.atLeastBar(s.next()))
		if rate == 0 {
			break
		}
		var err error
		if s.held == 0 && rate < s.alone.rate/2 && !s.aloneJudged && s.TraceRequests == 0 && s.failed < math.Inf(1) {
			// Lone requests are now quicker to ask than a rate, and may rule out every rate.
			err = s.judgeAlone(ctx)
		} else {
			err = s.try(ctx, rate)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// upper returns the lowest rate known to be too high, or +Inf.
func (s *search) upper() float64 {
	switch {
	case s.saturation.rate == 0:
		return s.failed
	case s.held < s.saturation.rate:
		return min(s.failed, s.saturation.rate)
	}
	return min(s.failed, s.saturation.most()) // the required rate held, within the noise of saturation
}

// next returns the rate that tells most, or 0 if none is worth its time.
func (s *search) next() float64 {
	top, closed := s.upper(), resolution
	if s.unjudged < top {
		top, closed = s.unjudged, coarse
	}
	switch {
	case s.held == 0 && s.guess < top:
		return s.guess
	case s.held == 0 && top*s.alone.latency < 0.005:
		return 0 // requests no longer meet, so a lower rate would fare the same
	case s.held == 0:
		return top / s.stride
	case math.IsInf(top, 1):
		if most := float64(s.MaxConcurrency) / s.latency; most > s.held*resolution {
			return min(s.held*s.stride, most)
		}
		return 0
	case top <= s.held*closed:
		return 0
	}
	return math.Sqrt(s.held * top)
}

// withRequired puts the required rate in the place of rate, if it is still open
// and is about as telling, or if there may be no later chance.
func (s *search) withRequired(rate float64) float64 {
	if s.required() != result.Undecided || s.Required >= s.unjudged {
		return rate
	}
	near := rate < s.Required*resolution && s.Required < rate*resolution
	above := s.held == 0 && rate < s.Required && s.failed < math.Inf(1)
	late := s.remaining() < s.Budget.Seconds()/2 && 2*fewestArrivals/s.Required < s.remaining()
	if rate == 0 || near || above || late {
		return s.Required
	}
	return rate
}

// required returns the verdict so far on the required rate.
func (s *search) required() result.Outcome {
	switch {
	case s.Required == 0:
		return ""
	case s.held >= s.Required:
		return result.Passed
	case s.hopeless, s.failed <= s.Required, s.saturation.rate > 0 && s.saturation.most() <= s.Required:
		return result.Failed
	}
	return result.Undecided
}

// try judges one rate and moves the bracket.
func (s *search) try(ctx context.Context, rate float64) error {
	r, err := s.probeRate(ctx, rate, 0)
	if err == nil && r.why.Effect() == result.Undecided && r.retryFor > 0 {
		r, err = s.probeRate(ctx, rate, r.retryFor)
	}
	if err != nil {
		return err
	}
	if rate != s.guess {
		s.stride = min(s.stride*s.stride, 3)
	}
	switch r.why.Effect() {
	case result.Passed:
		s.held, s.latency, s.hurried = rate, r.latency, r.hurried
	case result.Failed:
		s.failed = rate
	default:
		s.unjudged, s.obstacle = rate, r.why
		s.undecided++
	}
	return nil
}

// share returns the time that the next probe may take and leave as much for each of those to come.
func (s *search) share() float64 {
	probes := 5.0
	switch top := min(s.upper(), s.unjudged); {
	case s.held == 0 && s.Regular && top == s.saturation.rate:
		probes = 2.5 // the first is likely to be the last
	case s.held > 0 && !math.IsInf(top, 1):
		halvings := math.Log2(math.Log(top/s.held) / math.Log(resolution))
		probes = max(1, math.Ceil(halvings)) + 1
	}
	return s.remaining() / probes
}

func seconds(s float64) time.Duration { return time.Duration(s * float64(time.Second)) }

// An Aim shortens the search of a config that matters only if it can reach another. The zero value is a whole search.
type Aim struct {
	// Bar is the rate to reach, in requests a second. The search ends as soon as that or a lower one has failed.
	Bar float64
	// Guess is the capacity that a model predicts, or 0. It only chooses the first rate to probe.
	Guess float64
	// Survey asks for brief closed loops first, so that a model can be fitted to the probes.
	Survey bool
}

// challenge takes the place of saturate where there is a bar: it chooses the first rate to probe.
func (s *search) challenge(ctx context.Context) error {
	// A rate far above the capacity builds a long queue, and a lower one that fails shows as much.
	const ample, justUnder = 1.3, 0.985
	s.guess = s.Bar
	if s.Guess > 0 {
		s.guess, s.stride = max(justUnder*s.Guess, min(s.Bar, ample*s.Guess)), resolution-0.001
	}
	if !s.Survey {
		return nil
	}
	most, err := s.survey(ctx)
	s.guess = min(s.Bar, ample*most)
	return err
}

// survey runs ever wider closed loops, each only until its first requests have ended, up to one that nears the bar.
// It returns the completion rate at which the server stopped gaining, or +Inf if it did not.
func (s *search) survey(ctx context.Context) (most float64, err error) {
	const gaining = 1.3
	for last := s.alone; last.scales && last.rate < s.Bar/2; {
		concurrency := s.affordable(4*last.concurrency, last)
		if concurrency < 2*last.concurrency {
			break
		}
		before := last
		last, err = s.probeLevel(ctx, concurrency, 0)
		if err == nil && last.rate > 0 && last.rate < gaining*before.rate {
			return s.peak, nil
		}
	}
	return math.Inf(1), err
}

// dropped reports whether the bar was shown to be out of reach.
func (s *search) dropped() bool { return s.failed <= s.Bar }

// atLeastBar raises a rate to the bar, since only the first probe has a reason to lie below it.
func (s *search) atLeastBar(rate float64) float64 {
	if rate > 0 && rate != s.guess && s.Bar < s.unjudged {
		return max(rate, s.Bar)
	}
	return rate
}
