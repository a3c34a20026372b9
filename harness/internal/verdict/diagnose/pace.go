package diagnose

import (
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
)

// uneven is how many times its mean gap a stream's longest must be to count as a stall.
const uneven = 1.5

// slowPace explains tokens that came too slowly after the first.
//
// Records hold each stream's mean and longest gap, but not the sum of its
// stalls. That is estimated from the share of the time that prompts took.
func (e Evidence) slowPace() result.Diagnosis {
	if d, ok := e.kvPressure(false); ok {
		return d
	}
	s := e.Summary
	if !s.TPOT.P95.Present() {
		return result.Diagnosis{Sign: result.SignNoGaps, Metric: slo.E2E.String()}
	}
	idle := e.idleTPOT()
	stalled := s.MaxITL.P95 >= uneven*s.ITL.P95

	// Each is a time per token: what the load added, and how much of that prompts and the one longest gap explain.
	added := s.TPOT.Mean - idle
	byPrefill := s.TPOT.Mean * e.prefillShare()
	byLongest := (s.MaxITL.Mean - s.ITL.Mean) / e.gaps()

	d := result.Diagnosis{Metric: slo.TPOT.String(), Idle: idle.Or(0)}
	switch {
	case s.TPOT.P95 <= unchanged*idle && !stalled:
		d.Sign = result.SignTightLimit
	case stalled && byPrefill >= added/2 && s.MaxITL.P95 <= e.longestPrefill():
		d.Sign, d.PrefillShare = result.SignPrefillPauses, float64(e.prefillShare())
	case !stalled && e.prefillFillsSteps():
		d.Sign, d.PrefillShare = result.SignFullSteps, float64(e.prefillShare())
	case !stalled && byPrefill >= added/2:
		d.Sign = result.SignUnsurePrefill
	case !stalled && !added.Present() && s.InputTokens > s.OutputTokens && s.RequestRate*s.TTFT.Mean.Seconds() >= 1:
		d.Sign = result.SignBusyNoWarmup
	case !stalled || byPrefill+byLongest < added/2:
		d.Sign = result.SignEvenGaps
	case !added.Present() || !byPrefill.Present():
		d.Sign = result.SignPauseNoWarmup
	case e.seesKV():
		d.Sign = result.SignOtherPauses
	default:
		d.Sign = result.SignNoKVMetrics
	}
	return d
}

// prefillShare estimates the part of the load's time, from 0 to 1, that the server spent on prompts.
func (e Evidence) prefillShare() record.Millis { return min(1, e.prefillDemand()) }

// prefillDemand is how many servers, or fleets, like the idle one the load's prompts would keep busy.
func (e Evidence) prefillDemand() record.Millis {
	e = e.server()
	return e.prefill() * record.Millis(e.Summary.RequestRate) / 1000 / record.Millis(max(1, len(e.Metrics.Replicas)))
}

// prefillFillsSteps reports whether TPOT grew and prompts explain half of that, on a
// cautious estimate of their share, since there may be no pause to bear it out.
func (e Evidence) prefillFillsSteps() bool {
	s, m, tpot := e.server().Summary, e.Metrics, e.Summary.TPOT.Mean
	if e.prefillDemand() > grown || m.Resets > 0 || e.Several { // no one server did all that
		return false
	}
	hits := float64(s.CachedTokens) / float64(max(1, s.InputTokens))
	if hits == 0 && m.PrefixHitRate != nil {
		hits = *m.PrefixHitRate
	}
	// A prompt's token costs no more than a reply's, so what else a short prompt's TTFT holds is not prefill.
	computed := (1 - hits) * float64(s.InputTokens)
	share := min(record.Millis(1-hits)*e.prefillShare(), record.Millis(computed/(computed+float64(s.OutputTokens))))
	return tpot >= grown*e.idleTPOT() && tpot*share >= (tpot-e.idleTPOT())/2
}

// prefill estimates the time that a prompt takes. A first token also takes one
// ordinary step, and a warm-up that was slower than the load is not believed.
func (e Evidence) prefill() record.Millis {
	return max(0, min(e.idleTTFT(), e.Summary.TTFT.Mean)-e.idleTPOT())
}

// longestPrefill bounds the pause that prompts can cause: a stream waits no
// longer than the prompt that holds it up, nor than all those in flight take together.
func (e Evidence) longestPrefill() record.Millis {
	all := e.server()
	prefill := all.prefill()
	if e.whole != nil { // another class may have far longer prompts than the mean
		prefill = max(prefill, all.Unloaded.TTFT)
	}
	return grown * (e.Summary.TPOT.P95 + min(all.Summary.TTFT.Max, prefill*record.Millis(2*e.inFlight()+2)))
}
