package diagnose

import (
	"fmt"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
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
		return say(result.Unclear, "no_gaps", "Unclear: E2E p95 was %v, but the replies have no gaps between tokens to tell waiting from "+
			"decoding. Use streamed replies of several tokens.", s.E2E.P95)
	}
	idle := e.idleTPOT()
	tpot := fmt.Sprintf("TPOT p95 was %v%s", s.TPOT.P95, against(idle))
	longest := s.MaxITL.P95
	stalled := longest >= uneven*s.ITL.P95

	// Each is a time per token: what the load added, and how much of that prompts and the one longest gap explain.
	added := s.TPOT.Mean - idle
	byPrefill := s.TPOT.Mean * e.prefillShare()
	byLongest := (s.MaxITL.Mean - s.ITL.Mean) / e.gaps()

	switch {
	case s.TPOT.P95 <= unchanged*idle && !stalled:
		return say(result.SlowDecode, "tight_limit", "Slow decode: %s, so the limit leaves almost no room for load. Relax it, shorten the "+
			"replies, or use a smaller model or faster hardware.", tpot)
	case stalled && byPrefill >= added/2 && longest <= e.longestPrefill():
		return say(result.PrefillStalls, "prefill_pauses", "Stalls behind prefill: %s, with streams pausing for up to %v while prompts took "+
			"about %.0f%% of the server's time. Lower the tokens a step (chunked prefill), move prefill to other GPUs, or %s.",
			tpot, longest, 100*float64(e.prefillShare()), e.lighten())
	case !stalled && e.prefillFillsSteps():
		return say(result.PrefillStalls, "prompts_fill_steps", "Prefill in every step: %s with no long pauses, while prompts took about %.0f%% "+
			"of the server's time. Shorten or cache the prompts, move prefill to other GPUs, or %s.",
			tpot, 100*float64(e.prefillShare()), e.lighten())
	case !stalled && byPrefill >= added/2:
		return say(result.Unclear, "unsure_prefill", "Unclear: %s with no long pauses, and every step may have carried a part of a prompt, but "+
			"the warm-up may overstate their cost (cache hits, several replicas, a slow network). Run it with short prompts to tell prefill from "+
			"slow decode.", tpot)
	case !stalled && !added.Present() && s.InputTokens > s.OutputTokens && s.RequestRate*s.TTFT.Mean.Seconds() >= 1:
		return say(result.Unclear, "no_warmup", "Unclear: %s with no long pauses, but there was nearly always a prompt to compute, and with no "+
			"warm-up to compare with, prefill cannot be told from slow decode. Set SLOBENCH_WARMUP=1 or more.", tpot)
	case !stalled || byPrefill+byLongest < added/2:
		return say(result.SlowDecode, "even_gaps", "Slow decode: %s, and pauses explain little of it (longest gap p95 %v). "+
			"Cap the server's batch size, use faster hardware, or %s.", tpot, longest, e.lighten())
	case !added.Present() || !byPrefill.Present():
		return say(result.Unclear, "no_warmup", "Unclear: %s and streams paused for up to %v, but with no warm-up to compare with, "+
			"stalls cannot be told from slow decode. Set SLOBENCH_WARMUP=1 or more.", tpot, longest)
	case e.seesKV():
		return say(result.Unclear, "other_pauses", "Unclear: %s and streams paused for up to %v, which neither prefill nor KV pressure "+
			"explains. Look for pauses in the server's log, a proxy or the network.", tpot, longest)
	}
	return say(result.Unclear, "no_kv_metrics", "Unclear: %s and streams paused for up to %v, more than prefill explains. "+
		"It takes the server's KV cache metrics to tell preemption from other pauses.", tpot, longest)
}

// prefillShare estimates the part of the load's time, from 0 to 1, that the server spent on prompts.
func (e Evidence) prefillShare() record.Millis { return min(1, e.prefillDemand()) }

// prefillDemand is how many servers like the idle one the load's prompts would keep busy.
func (e Evidence) prefillDemand() record.Millis {
	return e.prefill() * record.Millis(e.Summary.RequestRate) / 1000
}

// prefillFillsSteps reports whether TPOT grew and prompts explain half of that, on a
// cautious estimate of their share, since there may be no pause to bear it out.
func (e Evidence) prefillFillsSteps() bool {
	s, m := e.Summary, e.Metrics
	if e.prefillDemand() > grown || m.Resets > 0 { // no one server did all that
		return false
	}
	hits := float64(s.CachedTokens) / float64(max(1, s.InputTokens))
	if hits == 0 && m.PrefixHitRate != nil {
		hits = *m.PrefixHitRate
	}
	// A prompt's token costs no more than a reply's, so what else a short prompt's TTFT holds is not prefill.
	computed := (1 - hits) * float64(s.InputTokens)
	share := min(record.Millis(1-hits)*e.prefillShare(), record.Millis(computed/(computed+float64(s.OutputTokens))))
	return s.TPOT.Mean >= grown*e.idleTPOT() && s.TPOT.Mean*share >= (s.TPOT.Mean-e.idleTPOT())/2
}

// prefill estimates the time that a prompt takes. A first token also takes one
// ordinary step, and a warm-up that was slower than the load is not believed.
func (e Evidence) prefill() record.Millis {
	return max(0, min(e.idleTTFT(), e.Summary.TTFT.Mean)-e.idleTPOT())
}

// longestPrefill bounds the pause that prompts can cause: a stream waits no
// longer than the prompt that holds it up, nor than all those in flight take together.
func (e Evidence) longestPrefill() record.Millis {
	s := e.Summary
	return grown * (s.TPOT.P95 + min(s.TTFT.Max, e.prefill()*record.Millis(2*e.inFlight()+2)))
}
