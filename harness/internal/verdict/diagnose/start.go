package diagnose

import (
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// lateStart explains first tokens that came late, or a backlog that kept growing.
func (e Evidence) lateStart() result.Diagnosis {
	s := e.Summary
	if e.heldInClient() {
		return e.waited(result.Diagnosis{Metric: slo.TTFT.String()})
	}
	if d, ok := e.kvPressure(true); ok {
		return d
	}
	idle := e.idleTTFT()
	d := result.Diagnosis{Metric: slo.TTFT.String(), Idle: idle.Or(0), KVUnseen: !e.seesKV()}
	// Part of a TTFT is fixed, so shorter prompts than the warm-up's may take just as long.
	rose := s.TTFT.Mean >= grown*max(idle, e.Unloaded.TTFT)
	growing := s.Sustained == result.FellBehind
	switch {
	case e.showsQueue():
		d.Sign, d.QueueTime = result.SignServerQueue, e.queueTime()
	case growing && !e.startOutweighsPace() && s.Misses.Of[slo.TTFT].Count == 0:
		return e.slowPace()
	case rose && e.Concurrency > 1 && s.TTFT.P95 <= unchanged*idle*record.Millis(e.Concurrency) && e.prefill() > idle/2:
		d.Sign, d.Prefill = result.SignSimultaneous, e.prefill()
	case rose && e.prefillFillsSteps() && s.TTFT.P95 <= grown*(idle+2*s.MaxITL.P95):
		d.Sign, d.PrefillShare = result.SignBehindPrompts, float64(e.prefillShare())
	case e.queueTime().Present() && (rose || growing):
		d.Sign, d.QueueTime = result.SignHiddenQueue, e.queueTime()
	case growing:
		d.Sign = result.SignBacklog
	case rose:
		d.Sign = result.SignRose
	case idle.Present():
		d.Sign = result.SignLittleAdded
	default:
		d.Sign = result.SignNoWarmup
	}
	return d
}

// heldInClient reports whether requests were late because they were sent late, to a server that answered in time.
func (e Evidence) heldInClient() bool {
	s := e.Summary
	if limit := s.Misses.Of[slo.TTFT].Limit; limit.Present() && s.Misses.Of[slo.TTFT].Count > 0 {
		return s.TTFT.P95 <= limit && s.Wait.P95 > s.TTFT.P95/4
	}
	return s.Wait.P95 > s.TTFT.P95 && !e.showsQueue()
}

// waited completes the diagnosis of requests that were sent late.
func (e Evidence) waited(d result.Diagnosis) result.Diagnosis {
	switch s := e.Summary; {
	case s.Lag.P95 >= s.Wait.P95/2:
		d.Sign = result.SignLag
	case s.LateTurns > 0:
		d.Sign = result.SignLateTurns
	case e.OpenLoop() && e.MaxInFlight > 0 && e.inFlight() >= float64(e.MaxInFlight)/4: // enough on average for bursts to reach the cap
		d.Sign, d.MaxInFlight = result.SignInFlightCap, e.MaxInFlight
	default:
		d.Sign = result.SignSlowConnect
	}
	return d
}

// lateVectors explains embeddings or rerank requests that were answered late, or a backlog of them that kept growing.
func (e Evidence) lateVectors() result.Diagnosis {
	s, p := e.Summary, e.Summary.NonGenerative
	succeeded, idle := p.Requests-p.Failed, known(e.Unloaded.E2E)
	if e.Unloaded.Inputs == 0 { // it asked for text
		idle = record.Absent
	} else if e.Unloaded.InputTokens > 0 && p.Tokens > 0 {
		idle *= record.Millis(p.Tokens) / record.Millis(succeeded*e.Unloaded.InputTokens)
	}
	d := result.Diagnosis{Metric: slo.E2E.String(), Vectors: true, Idle: idle.Or(0)}
	limit := s.Misses.Of[slo.E2E].Limit
	// A warm-up can be slow for being the first. It is believed only if no request did better than the limit.
	slowIdle := p.Late == succeeded && (idle > limit || !limit.Present() && p.E2E.Mean <= unchanged*idle)
	switch {
	case s.Wait.P95 > p.E2E.P95/4 && p.E2E.P95 <= limit, s.Wait.P95 > p.E2E.P95 && !e.showsQueue():
		return e.waited(d)
	case slowIdle, e.oneAtATime() && s.Wait.P95 < p.E2E.P95/10:
		d.Sign = result.SignSlowAlone
	case e.queueTime() > queueShare*p.E2E.Mean:
		d.Sign, d.QueueTime = result.SignServerQueue, e.queueTime()
	case s.Sustained == result.FellBehind:
		d.Sign = result.SignBacklog
	case p.E2E.Mean >= grown*max(idle, e.Unloaded.E2E):
		d.Sign = result.SignRose
	case idle.Present():
		d.Sign = result.SignLittleAdded
	default:
		d.Sign = result.SignNoWarmup
	}
	return d
}
