package diagnose

import (
	"fmt"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// lateStart explains first tokens that came late, or a backlog that kept growing.
func (e Evidence) lateStart() result.Diagnosis {
	s := e.Summary
	if e.heldInClient() {
		return e.waited(slo.TTFT, s.TTFT.P95)
	}
	if d, ok := e.kvPressure(true); ok {
		return d
	}
	idle := e.idleTTFT()
	ttft := fmt.Sprintf("TTFT p95 was %v%s", s.TTFT.P95, against(idle))
	advice := "Add capacity or " + e.lighten()
	if !e.seesKV() {
		advice += "; the server's metrics do not show whether its KV cache or its batch was full"
	}
	// Part of a TTFT is fixed, so shorter prompts than the warm-up's may take just as long.
	rose := s.TTFT.Mean >= grown*max(idle, e.Unloaded.TTFT)
	growing := s.Sustained == result.FellBehind
	switch {
	case e.showsQueue():
		m := e.Metrics
		queue := fmt.Sprintf("up to %.0f requests waited in the server", m.Waiting.Peak)
		if m.Running != nil {
			queue += fmt.Sprintf(" while up to %.0f ran", m.Running.Peak)
		}
		return say(result.Queueing, "server_queue", "Queueing: %s, and %s. %s.", queue, ttft, advice)
	case growing && !e.startOutweighsPace() && s.Misses.Of[slo.TTFT].Count == 0:
		return e.slowPace()
	case rose && e.Concurrency > 1 && s.TTFT.P95 <= unchanged*idle*record.Millis(e.Concurrency) && e.prefill() > idle/2:
		return say(result.Queueing, "simultaneous_prompts", "Queueing behind other prompts: %s, which fits up to %d of them arriving together "+
			"at about %v each. Add capacity, shorten the prompts, or %s.", ttft, e.Concurrency, e.prefill(), e.lighten())
	case rose && e.prefillFillsSteps() && s.TTFT.P95 <= grown*(idle+2*s.MaxITL.P95):
		return say(result.Queueing, "prompts_fill_steps", "Queueing behind other prompts: %s, while prompts took about %.0f%% of the server's "+
			"time. Add capacity, shorten the prompts, or %s.", ttft, 100*float64(e.prefillShare()), e.lighten())
	case e.queueTime().Present() && (rose || growing):
		return say(result.Unclear, "hidden_queue", "Unclear: %s, yet the server's own queue accounts for only about %v a request. Requests wait "+
			"where its metrics do not see them: look at a gateway, the server's front end, or prompts that share a prefill step.",
			ttft, e.queueTime())
	case growing:
		return say(result.Queueing, "backlog", "Queueing: the backlog kept growing, with %.3g requests/s sent and %.3g finished, and %s. %s.",
			s.AchievedRate, s.RequestRate, ttft, advice)
	case rose:
		return say(result.Queueing, "rose", "Queueing: %s, so requests waited for their turn. %s.", ttft, advice)
	case idle.Present():
		return say(result.Unclear, "little_added", "Unclear: %s, and at a mean of %v the load added little to it. "+
			"The misses may be the longest prompts or brief bursts: look at them in requests.jsonl.", ttft, s.TTFT.Mean)
	}
	return say(result.Unclear, "no_warmup", "Unclear: %s, but with no warm-up to compare with and no queue seen in the server's metrics, "+
		"waiting cannot be told from slow prefill. Set SLOBENCH_WARMUP=1 or more.", ttft)
}

// heldInClient reports whether requests were late because they were sent late, to a server that answered in time.
func (e Evidence) heldInClient() bool {
	s := e.Summary
	if limit := s.Misses.Of[slo.TTFT].Limit; limit.Present() && s.Misses.Of[slo.TTFT].Count > 0 {
		return s.TTFT.P95 <= limit && s.Wait.P95 > s.TTFT.P95/4
	}
	return s.Wait.P95 > s.TTFT.P95 && !e.showsQueue()
}

// waited explains requests that were sent late, and from then on had that p95 of a metric.
func (e Evidence) waited(m slo.Metric, p95 record.Millis) result.Diagnosis {
	s, once := e.Summary, fmt.Sprintf("their %v p95 was %v", m, p95)
	switch {
	case s.Lag.P95 >= s.Wait.P95/2:
		return e.lagging()
	case s.LateTurns > 0:
		return say(result.LateTurns, "late_turns", "Late turns: %d were due before the last reply of their session had ended. Requests waited "+
			"(p95 %v), and once sent %s. Replies take longer than the trace leaves them at this speed: play it more slowly, or give its turns "+
			"delays in place of times.", s.LateTurns, s.Wait.P95, once)
	case e.OpenLoop && e.MaxInFlight > 0 && e.inFlight() >= float64(e.MaxInFlight)/4: // enough on average for bursts to reach the cap
		return say(result.ClientFault, "in_flight_cap", "The client: requests waited behind its cap of %d in flight (p95 %v), and once sent %s. "+
			"Raise or unset SLOBENCH_MAX_IN_FLIGHT to find out what the server can hold.", e.MaxInFlight, s.Wait.P95, once)
	}
	return say(result.Unclear, "slow_connect", "Unclear: requests waited to connect (p95 %v), and once sent %s. "+
		"Timings cannot tell the network from a server that is slow to accept: try from a machine next to it.", s.Wait.P95, once)
}

// lateVectors explains embeddings or rerank requests that were answered late, or a backlog of them that kept growing.
func (e Evidence) lateVectors() result.Diagnosis {
	s, p := e.Summary, e.Summary.NonGenerative
	succeeded, idle := p.Requests-p.Failed, known(e.Unloaded.NonGenerativeE2E)
	if e.Unloaded.InputTokens > 0 && p.Tokens > 0 {
		idle *= record.Millis(p.Tokens) / record.Millis(succeeded*e.Unloaded.InputTokens)
	}
	e2e := fmt.Sprintf("E2E p95 was %v%s", p.E2E.P95, against(idle))
	if !s.OnlyNonGenerative() {
		e2e = "for embeddings and rerank requests " + e2e
	}
	limit := s.Misses.Of[slo.E2E].Limit
	rose := p.E2E.Mean >= grown*max(idle, e.Unloaded.NonGenerativeE2E)
	// A warm-up can be slow for being the first. It is believed only if no request did better than the limit.
	slowIdle := p.Late == succeeded && (idle > limit || !limit.Present() && p.E2E.Mean <= unchanged*idle)
	switch {
	case s.Wait.P95 > p.E2E.P95/4 && p.E2E.P95 <= limit, s.Wait.P95 > p.E2E.P95 && !e.showsQueue():
		return e.waited(slo.E2E, p.E2E.P95)
	case slowIdle, e.oneAtATime() && s.Wait.P95 < p.E2E.P95/10:
		return say(result.Unreachable, "slow_alone", "The SLO is out of reach at any load: %s, and %d of %d were over their limit. "+
			"Relax the limit, send fewer or shorter inputs in a request, or use a smaller model or faster hardware.", e2e, p.Late, p.Requests)
	case e.queueTime() > queueShare*p.E2E.Mean:
		return say(result.Queueing, "server_queue", "Queueing: up to %.0f requests waited in the server, and %s. Add capacity or %s.",
			e.Metrics.Waiting.Peak, e2e, e.lighten())
	case s.Sustained == result.FellBehind:
		return say(result.Queueing, "backlog", "Queueing: the backlog kept growing, with %.3g requests/s sent and %.3g finished, and %s. Add "+
			"capacity or %s.", s.AchievedRate, s.RequestRate, e2e, e.lighten())
	case rose:
		return say(result.Queueing, "rose", "Queueing: %s, so requests waited for their turn or shared a batch with others. Add capacity, send "+
			"fewer inputs in a request, or %s.", e2e, e.lighten())
	case idle.Present():
		return say(result.Unclear, "little_added", "Unclear: %s, and at a mean of %v the load added little to it. "+
			"The misses may be the largest requests or brief bursts: look at them in requests.jsonl.", e2e, p.E2E.Mean)
	}
	return say(result.Unclear, "no_warmup", "Unclear: %s, but with no warm-up of that kind to compare with and no queue seen in the server's "+
		"metrics, waiting cannot be told from slow work. Send those requests alone, at a concurrency of 1.", e2e)
}
