package diagnose

import (
	"fmt"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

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
