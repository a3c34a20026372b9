package session

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
)

const (
	saturationName = "saturation="
	// The survey doubles the concurrency from the first of these, up to the second.
	leastConcurrency, mostConcurrency = 4, 1024
	// leastGain is what twice the concurrency must add to the throughput of a server that is not saturated. An idle one doubles it.
	leastGain = 1.25
)

// Saturating returns a closed loop as the load that saturates a baseline at some concurrency.
// Until that is known, the concurrency is 0, and the load stands for the least that it can be.
func (s *Session) Saturating(spec result.Spec, concurrency int) result.Spec {
	spec.Name, spec.Saturates = saturationName+strconv.Itoa(concurrency), true
	if concurrency == 0 {
		spec.Name, concurrency = "saturation", 2*leastConcurrency
	}
	spec.Concurrency, spec.Duration = concurrency, 0
	spec.Requests = max(2*concurrency, s.Settings.Requests/2) // so that requests also join a batch that is under way
	return spec
}

func unsurveyed(spec result.Spec) bool {
	return spec.Saturates && !strings.HasPrefix(spec.Name, saturationName)
}

// settleSaturation gives the saturating load the concurrency that is known already, or leaves it out if it cannot be compared.
func (c *Comparison) settleSaturation() {
	s, i := c.s, slices.IndexFunc(c.specs, unsurveyed)
	if i < 0 {
		return
	}
	var names []string
	for _, f := range c.plan.Stored {
		for _, r := range f.Results {
			names = append(names, benchfile.TrimProcs(r.Name))
		}
	}
	for _, l := range s.run.Loads { // of a run that is repeated or resumed
		names = append(names, l.Name)
	}
	for _, name := range names {
		_, number, _ := strings.Cut(name, saturationName)
		if concurrency, err := strconv.Atoi(number); err == nil && concurrency > 0 && concurrency <= mostConcurrency {
			c.specs[i] = s.Saturating(c.specs[i], concurrency)
			return
		}
	}
	gated := gate.GatesThroughput(c.plan.Thresholds, !c.specs[i].SLO.NonGenerative)
	if gated && c.plan.Stored != nil {
		s.Note("the stored baseline has no load that saturates it, so capacity was not compared; " +
			"to compare it, store one with a high SLOBENCH_CONCURRENCY")
	}
	if !gated || c.plan.Stored != nil {
		c.specs = slices.Delete(c.specs, i, i+1)
	}
}

// survey finds the concurrency of the saturating load on the baseline, if that is still to be done.
func (c *Comparison) survey(group []*Endpoint) error {
	s, i := c.s, slices.IndexFunc(c.specs, unsurveyed)
	if i < 0 {
		return nil
	}
	concurrency, err := group[len(group)-1].saturatedAt(c.specs[i])
	if err != nil {
		return err
	}
	c.specs[i] = s.Saturating(c.specs[i], concurrency)
	for j, p := range s.agenda.plan {
		if unsurveyed(p.Spec) {
			s.agenda.plan[j].Spec = c.specs[i]
		}
	}
	s.live.Say(fmt.Sprintf("To load the baseline fully, each trial also sends %d requests at a concurrency of %d.",
		c.specs[i].Requests, concurrency))
	return nil
}

// saturatedAt returns the first concurrency that adds little to e's throughput, or the last that e and the client can take.
func (e *Endpoint) saturatedAt(like result.Spec) (int, error) {
	most := min(mostConcurrency, cmp.Or(e.s.Settings.MaxInFlight, mostConcurrency))
	last, throughput := min(leastConcurrency, most), 0.0
	for concurrency := leastConcurrency; concurrency <= most; concurrency *= 2 {
		spec := e.s.Saturating(like, concurrency)
		spec.Name, spec.Survey = fmt.Sprint("survey/concurrency=", concurrency), true
		const tries = 2 // a moment of noise must not pass for the server's limit
		now := 0.0
		for try := 0; try < tries && now <= leastGain*throughput; try++ {
			l, err := e.Measure(spec)
			if err != nil {
				return 0, err
			}
			if l.State != result.Completed {
				return 0, &Error{verdict.Misses(l)[0], e.s.run}
			}
			now = max(now, busyThroughput(l))
		}
		switch {
		case now == 0:
			return last, nil
		case now <= leastGain*throughput:
			return concurrency, nil
		}
		last, throughput = concurrency, now
	}
	return last, nil
}

// busyThroughput returns the work that a closed loop gets done a second while all its slots are in use, which the end of a short
// one would hide. It is 0 if the load was more than the client could send, or than the server would take.
func busyThroughput(l *result.Load) float64 {
	const mostFailed = 0.02
	s := l.Summary
	if !l.Decided() || s.Failed > max(1, int(mostFailed*float64(s.Requests))) || s.E2E.Mean <= 0 {
		return 0
	}
	succeeded := s.Requests - s.Failed
	work := float64(cmp.Or(s.OutputTokens, succeeded)) / float64(succeeded)
	return float64(l.Concurrency) * work / s.E2E.Mean.Seconds()
}
