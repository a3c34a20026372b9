// Package diagnose says why a load missed its SLO.
//
// It is pure, and it never changes a verdict. [Explain] takes the commonest
// kind of miss and looks for figures that set one cause apart from the others.
// Where there are none, it says what is missing instead of guessing.
package diagnose

import (
	"cmp"
	"fmt"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// Evidence is what is known about one load. Only Summary is required.
type Evidence struct {
	Summary  *result.Summary
	Metrics  *result.Metrics
	Unloaded Unloaded

	OpenLoop    bool
	Rate        float64 // requests a second, in an open loop; 0 for a trace
	MaxInFlight int     // in an open loop; 0: no cap
	Concurrency int     // in a closed loop

	// HighestHeld is the highest rate below Rate that held on this config; 0 if none did.
	HighestHeld float64
}

// Unloaded describes a request that had the server to itself, such as the
// fastest of the warm-up. A figure that is zero or absent is unknown.
type Unloaded struct {
	TTFT, TPOT       record.Millis
	InputTokens      int           // lets TTFT be scaled to the load's prompts
	NonGenerativeE2E record.Millis // if it was an embeddings or a rerank request
}

// UnloadedOf returns the figures of such a request.
func UnloadedOf(r *record.Request) Unloaded {
	u := Unloaded{TTFT: r.TTFT, TPOT: r.TPOT, InputTokens: r.InputTokens}
	if r.Inputs > 0 {
		u.NonGenerativeE2E = r.E2E
	}
	return u
}

// Explain diagnoses a load that did not hold or is undecided.
func Explain(e Evidence) result.Diagnosis {
	s := e.Summary
	if s == nil || s.Verdict == result.Feasible && s.Sustained != result.FellBehind {
		return result.Diagnosis{}
	}
	e.Metrics = cmp.Or(e.Metrics, &result.Metrics{})
	ttft, tpot, e2e := s.Misses.Of[slo.TTFT].Count, s.Misses.Of[slo.TPOT].Count, s.Misses.Of[slo.E2E].Count
	stalls, late := s.Misses.Of[slo.Stall].Count, cmp.Or(s.NonGenerative, &result.NonGenerative{}).Late
	switch {
	case s.Verdict == result.Doubtful:
		return e.invalid()
	case s.OnlyNonGenerative() && s.Verdict == result.Feasible, late > s.Failed && late >= max(ttft, tpot, e2e-late, stalls):
		return e.lateVectors()
	case s.Verdict == result.Feasible:
		return e.lateStart()
	case s.Failed >= max(ttft, tpot, e2e, stalls):
		return e.failures()
	case stalls > max(ttft, tpot, e2e):
		return say(result.Stalls, "long_gaps", "Stalls: %d of %d replies paused for longer than their limit, the longest for %v, while TPOT p50 "+
			"was %v. Look for long prefills between decoding steps, for preemptions, and for pauses of the server or a proxy.",
			stalls, s.Requests, s.MaxITL.Max, s.TPOT.P50)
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

func say(cause result.Cause, sign, format string, args ...any) result.Diagnosis {
	return result.Diagnosis{Cause: cause, Sign: sign, Text: fmt.Sprintf(format, args...)}
}

func (e Evidence) invalid() result.Diagnosis {
	s := e.Summary
	for _, f := range s.Failures {
		if f.Kind == record.ClientLimit {
			return say(result.ClientFault, "descriptors", "The client: it ran out of descriptors or ports for %d of %d requests. "+
				"Raise `ulimit -n`, or set SLOBENCH_MAX_IN_FLIGHT.", f.Count, s.Requests)
		}
	}
	for _, doubt := range s.Doubts() {
		if doubt.Kind == result.ClientDelay || doubt.Kind == result.BehindSchedule || doubt.Kind == result.IdleSlots {
			return e.lagging()
		}
	}
	return say(result.Unclear, "invalid_load", "Unclear: the load is undecided, so its figures are not the server's. Remove the reason "+
		"given with the verdict, and run it again.")
}

func (e Evidence) lagging() result.Diagnosis {
	lag := e.Summary.Lag
	return say(result.ClientFault, "lag", "The client: it was late to send or to read (its lag in sending was %v at the median, and up to "+
		"%v). Give it more CPU, or run it on a machine apart from the server.", lag.P50, lag.Max)
}

// failures explains a load in which more requests failed than missed any one limit.
func (e Evidence) failures() result.Diagnosis {
	s := e.Summary
	if len(s.Failures) == 0 {
		return say(result.Unclear, "unmeasured", "Unclear: no request failed or was over a limit, so a limited figure was not measured. "+
			"Unstreamed replies have no TTFT.")
	}
	first := s.Failures[0]
	if first.Kind == record.Abandoned && len(s.Failures) > 1 { // only ever the result of another failure
		first = s.Failures[1]
	}
	advice := "Look in the server's log for the reason"
	switch first.Kind {
	case record.RateLimited:
		advice = "Raise the rate or concurrency limit of the server or its gateway, or " + e.lighten()
	case record.Timeout:
		advice = "Check whether the server hung, or raise SLOBENCH_TIMEOUT to see how slow it is"
		if e.showsQueue() {
			advice = fmt.Sprintf("The server had up to %.0f waiting, so add capacity or %s", e.Metrics.Waiting.Peak, e.lighten())
		}
	case record.Refused, record.Lost, record.CutStream:
		advice = "Check whether the server crashed or restarted, or a proxy closed its connections"
	case record.OverContext:
		advice = "Start the server with a longer context, since those rows of the trace were never sent"
	case record.WrongLength:
		advice = "Check that the prompt and the reply together fit the server's context"
		if s.OnlyNonGenerative() {
			advice = "Check that each input fits the server's context, and that the server answers every input of a batch"
		}
	case record.OffSchema:
		advice = "Check that the server enforces schemas and parses this model's tool calls, " +
			"and that the token limit leaves room for a whole reply"
	}
	kind := "with " + string(first.Kind)
	if first.Count < s.Failed {
		kind = fmt.Sprintf("(%d of them %s)", first.Count, kind)
	}
	return say(result.Errors, string(first.Kind), "Errors: %d of %d requests failed %s. %s.", s.Failed, s.Requests, kind, advice)
}

// unreachable finds a limit that is missed with no load at all.
func (e Evidence) unreachable() (result.Diagnosis, bool) {
	s := e.Summary
	alone := e.oneAtATime()
	for _, l := range []struct {
		name         string
		miss         result.Miss
		loaded       result.Spread
		idle, before record.Millis
		advice       string
	}{
		{"TTFT", s.Misses.Of[slo.TTFT], s.TTFT, e.idleTTFT(), s.Wait.P95, "shorten the prompts"},
		{"TPOT", s.Misses.Of[slo.TPOT], s.TPOT, e.idleTPOT(), 0, "try speculative decoding"},
		{"E2E", s.Misses.Of[slo.E2E], s.E2E, e.idleTTFT() + e.idleTPOT()*e.gaps(), s.Wait.P95, "shorten the replies"},
	} {
		limit := "their own limits"
		if l.miss.Limit.Present() {
			limit = "the limit of " + l.miss.Limit.String()
		}
		// A warm-up can be slow for being the first. It is believed only if no request did better than the limit.
		over := l.idle > l.miss.Limit || !l.miss.Limit.Present() && l.loaded.Mean <= unchanged*l.idle
		var figures string
		switch {
		case over && l.miss.Count == e.succeeded():
			figures = fmt.Sprintf("%s is about %v on an idle server, and all %d replies were over %s", l.name, l.idle, l.miss.Count, limit)
		case alone && l.miss.Count > s.Requests-s.Needed && l.before < l.loaded.P95/10:
			figures = fmt.Sprintf("with one request at a time, %s p95 was %v and %d of %d were over %s", l.name, l.loaded.P95, l.miss.Count,
				s.Requests, limit)
		default:
			continue
		}
		return say(result.Unreachable, "slow_alone", "The SLO is out of reach at any load: %s. Relax the limit, %s, or use a smaller model or "+
			"faster hardware.", figures, l.advice), true
	}
	return result.Diagnosis{}, false
}
