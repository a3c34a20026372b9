// Package diagnose says why a load missed its SLO.
//
// It is pure, and it never changes a verdict. [Explain] takes the commonest
// kind of miss and looks for figures that set one cause apart from the others.
// Where there are none, it says what is missing instead of guessing.
package diagnose

import (
	"cmp"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// Evidence is what is known about a load that is decided, and did not hold.
type Evidence struct {
	result.Load
	// Unloaded had the server to itself, like the fastest request of the warm-up. A figure that is zero or absent is unknown.
	Unloaded    record.Request
	MaxInFlight int // in an open loop; 0: no cap
	// Warmups holds the like of Unloaded for the classes of a mix that have one.
	Warmups map[string]record.Request

	whole *Evidence // on all requests, if this is on one class
	// Several says that replicas shared the load, and that it is not known how many.
	Several bool
}

// explain returns the diagnosis of the requests that e is about.
func explain(e Evidence) result.Diagnosis {
	s := e.Summary
	e.Metrics = cmp.Or(e.Metrics, &result.Metrics{})
	ttft, tpot, e2e := s.Misses.Of[slo.TTFT].Count, s.Misses.Of[slo.TPOT].Count, s.Misses.Of[slo.E2E].Count
	stalls, late := s.Misses.Of[slo.Stall].Count, cmp.Or(s.NonGenerative, &result.NonGenerative{}).Late
	switch {
	case s.OnlyNonGenerative() && s.Verdict == result.Feasible, late > s.Failed && late >= max(ttft, tpot, e2e-late, stalls):
		return e.lateVectors()
	case s.Verdict == result.Feasible:
		return e.lateStart()
	case s.Failed >= max(ttft, tpot, e2e, stalls):
		return e.failures()
	case e.outageExplains():
		return result.Diagnosis{Sign: result.SignOutage}
	case stalls > max(ttft, tpot, e2e):
		return result.Diagnosis{Sign: result.SignLongGaps, Metric: slo.Stall.String()}
	}
	if d, ok := e.unreachable(); ok {
		return d
	}
	// A late start or a slow pace drags E2E along, so E2E leads only where neither explains its misses.
	if e2eLeads := 2*max(ttft, tpot) < e2e; e2eLeads && e.startOutweighsPace() || !e2eLeads && ttft >= tpot {
		return e.lateStart()
	}
	return e.slowPace()
}

// outageExplains reports whether as many requests met an outage as make up most of the misses.
func (e Evidence) outageExplains() bool {
	s := e.server().Summary
	if s.Outage == nil || !s.Outage.Unusual || s.Outage.To <= s.Began {
		return false
	}
	met := float64(e.Concurrency)
	if e.OpenLoop() {
		met = s.AchievedRate * (s.Outage.Length() + s.TPOT.P50.Or(0)*e.gaps()).Seconds()
	}
	return 2*met >= float64(s.Requests-s.Tiers[0].Passed)
}

// failures explains a load in which more requests failed than missed any one limit.
func (e Evidence) failures() result.Diagnosis {
	s := e.Summary
	if len(s.Failures) == 0 {
		return result.Diagnosis{Sign: result.SignUnmeasured}
	}
	d := result.Diagnosis{Sign: result.SignFailures, Failure: s.Failures[0]}
	if d.Failure.Kind == record.Abandoned && len(s.Failures) > 1 { // only ever the result of another failure
		d.Failure = s.Failures[1]
	}
	if d.Failure.Kind == record.Timeout && e.showsQueue() {
		d.QueueTime = e.queueTime()
	}
	return d
}

// unreachable finds a limit that is missed with no load at all.
func (e Evidence) unreachable() (result.Diagnosis, bool) {
	s := e.Summary
	for _, l := range []struct {
		metric       slo.Metric
		idle, before record.Millis
	}{
		{slo.TTFT, e.idleTTFT(), s.Wait.P95},
		{slo.TPOT, e.idleTPOT(), 0},
		{slo.E2E, e.idleTTFT() + e.idleTPOT()*e.gaps(), s.Wait.P95},
	} {
		miss, loaded := s.Misses.Of[l.metric], s.Spread(l.metric)
		// A warm-up can be slow for being the first. It is believed only if no request did better than the limit.
		over := l.idle > miss.Limit || !miss.Limit.Present() && loaded.Mean <= unchanged*l.idle
		switch {
		case over && miss.Count == e.succeeded():
			return result.Diagnosis{Sign: result.SignSlowIdle, Metric: l.metric.String(), Idle: l.idle}, true
		case e.oneAtATime() && miss.Count > s.Requests-s.Needed && l.before < loaded.P95/10:
			return result.Diagnosis{Sign: result.SignSlowAlone, Metric: l.metric.String()}, true
		}
	}
	return result.Diagnosis{}, false
}
