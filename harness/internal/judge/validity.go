package judge

import (
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/record"
)

const (
	// cacheBlock is the largest block that servers round a cached prefix to by default.
	cacheBlock = 64
	// A stream is held back if it arrives in bursts of bufferedBurst tokens or
	// more, at least bufferedGap apart. A server that is merely very fast has no such gaps.
	bufferedBurst               = 8
	bufferedGap   record.Millis = 20
	fewBursts                   = 3
	// A client that steadily sends 5% too slowly has a median lag of 2.5% of the load's length.
	lagShare                  = 0.025
	lagFloor    record.Millis = 25
	lagRequests               = 10 // with fewer, the median is one hiccup and no rate
	// A closed loop's slots stand empty for the lag, and its throughput falls by as much.
	idleShare = 0.1
)

// validity counts the evidence that a measurement cannot be trusted.
type validity struct {
	atBest, atWorst int // passing requests, with the client's lag and late reads counted for and against
	lateReads       int
	clientLimited   int
	limitExample    string
	buffered        int
	cached          int // requests with an unintended cache hit
	repeated        int // dataset prompts that the cache held whole
	unpaced         int // replies that ended too early to have the TPOT that is limited
	short           int
	estimated       int
	unstamped       int
	retried         int
}

func (v *validity) add(r *record.Request, limits Limits, terms Terms) {
	if r.Status == record.ClientLimit {
		v.clientLimited++
		v.limitExample = r.Error
	}
	v.retried += count(r.Retried)
	if !r.OK() {
		return
	}
	best, worst := *r, *r
	best.Wait -= r.Lag
	best.TTFT -= r.TTFTDoubt
	best.E2E -= r.E2EDoubt
	if gaps := record.Millis(r.OutputTokens - 1); gaps > 0 {
		best.TPOT -= r.E2EDoubt / gaps
		worst.TPOT += r.TTFTDoubt / gaps
	}
	v.atBest += count(limits.Met(&best))
	v.atWorst += count(limits.Met(&worst))
	v.lateReads += count(r.TTFTDoubt > max(1, r.TTFT/20))
	v.buffered += count(heldBack(r, limits))
	v.cached += count(terms.Unshared && int(r.CachedTokens) > terms.TemplateTokens+cacheBlock)
	v.repeated += count(repeated(r, terms))
	v.unpaced += count(limits.TPOT.Present() && r.TTFT.Present() && !r.TPOT.Present() && r.AskedOutput > 1)
	v.short += count(r.OutputTokens < r.AskedOutput)
	v.estimated += count(r.Estimated)
	v.unstamped += r.Unstamped
}

// heldBack reports whether something between the server and the client gathered r's stream.
func heldBack(r *record.Request, limits Limits) bool {
	if !r.TTFT.Present() || r.Bursts == 0 || r.TTFTDoubt >= bufferedGap || r.E2E < bufferedGap*record.Millis(r.Bursts) {
		return false
	}
	if r.Events >= bufferedBurst*r.Bursts || r.Bursts == 1 && r.OutputTokens >= bufferedBurst {
		return true
	}
	// In a reply of a few bursts, the first hides much of the decoding. That matters if decoding may have missed its limit.
	few := r.Bursts <= fewBursts && r.OutputTokens >= bufferedBurst/2*r.Bursts
	return few && r.TPOT <= limits.TPOT && r.E2E/record.Millis(r.OutputTokens-1) > limits.TPOT
}

// repeated reports whether the cache held all of a dataset's prompt. Part of one may be a system prompt that entries really share.
func repeated(r *record.Request, terms Terms) bool {
	cached := int(r.CachedTokens)
	return r.AskedInput == 0 && r.Turn <= 1 && r.TTFT.Present() && cached > terms.TemplateTokens+cacheBlock && cached >= r.InputTokens-cacheBlock
}

// doubts returns the reasons why the load is invalid. span is how long its arrivals lasted.
func (v *validity) doubts(s *Summary, terms Terms, span record.Millis) []string {
	var doubts []string
	add := func(format string, args ...any) { doubts = append(doubts, fmt.Sprintf(format, args...)) }
	if s.Requests == 0 {
		add("no request was measured")
	}
	if v.clientLimited > 0 {
		add("the client ran out of descriptors or ports for %d requests (%s)", v.clientLimited, v.limitExample)
	}
	if v.atWorst < s.Needed && v.atBest >= s.Needed {
		add("the client's own lag (up to %v) and late reads could have changed the verdict: between %d and %d requests met the SLO, %d needed; give the client more CPU",
			s.Lag.Max, v.atWorst, v.atBest, s.Needed)
	}
	if terms.OpenLoop && s.Requests >= lagRequests && s.Lag.P50 > max(lagFloor, span*lagShare) {
		add("the client fell behind its schedule, by %v at the median; give it more CPU or spread it over several machines", s.Lag.P50)
	}
	if !terms.OpenLoop && s.Requests >= lagRequests && s.Lag.P50 > lagFloor && s.Lag.Mean > s.E2E.Mean*idleShare {
		add("the client did not hold its concurrency: requests left %v late on average, and took %v; give it more CPU", s.Lag.Mean, s.E2E.Mean)
	}
	if 2*v.buffered > s.Requests-s.Failed {
		add("%d streams arrived in a few large bursts, so a gateway is buffering them and TTFT and TPOT are not the server's; turn its buffering off or bypass it", v.buffered)
	}
	if v.cached > 0 {
		add("%d requests were served from the prefix cache, although the workload shares no prefix; turn the cache off or look for a gateway that adds a prompt", v.cached)
	}
	if 2*v.repeated > s.Requests {
		add("%d dataset prompts were served whole from the prefix cache, because they had been sent before; set SLOBENCH_DATASET_NONCE=1", v.repeated)
	}
	if 2*v.unpaced > s.Requests {
		add("%d replies came as one token, so the TPOT limit was not tested; if that is the workload, set SLOBENCH_OUTPUT_TOKENS=1", v.unpaced)
	}
	return doubts
}

// notes returns what does not invalidate the load but bears on reading it.
func (v *validity) notes(s *Summary, terms Terms) []string {
	var notes []string
	add := func(when bool, format string, args ...any) {
		if when {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	tier, target := s.Tiers[0], terms.SLO.PassRate
	near := tier.Passed < s.Requests && tier.Low < target && target < tier.High
	add(near && tier.Feasible, "a near pass: %d of %d, 95%% interval %.0f%% to %.0f%%", tier.Passed, s.Requests, 100*tier.Low, 100*tier.High)
	add(near && !tier.Feasible, "a near miss: %d of %d, 95%% interval %.0f%% to %.0f%%", tier.Passed, s.Requests, 100*tier.Low, 100*tier.High)
	for _, g := range s.Groups {
		add(tier.Feasible && g.Passed < Needed(g.Requests, target), "in %s, only %d of %d requests met the SLO", g.Name(), g.Passed, g.Requests)
	}
	for _, c := range terms.SLO.Classes {
		drawn := slices.ContainsFunc(s.Groups, func(g Group) bool { return g.Class == c.Class })
		add(!drawn, "no request of the class %s was drawn, so its SLO was not tested; send more requests", c.Class)
	}
	add(s.Wait.P95 > max(5, s.TTFT.P95/10), "requests waited before they were sent: p95 %v, of which the client's own lag is up to %v", s.Wait.P95, s.Lag.P95)
	add(v.lateReads > 0, "TTFT is only an upper bound for %d of %d requests, whose first token was read late", v.lateReads, s.Requests)
	add(v.buffered > 0 && 2*v.buffered <= s.Requests-s.Failed, "%d of %d streams arrived in a few large bursts, which lowers their TPOT", v.buffered, s.Requests)
	add(v.repeated > 0 && 2*v.repeated <= s.Requests, "%d of %d prompts were served whole from the prefix cache; SLOBENCH_DATASET_NONCE=1 prevents that", v.repeated, s.Requests)
	add(v.short > 0, "%d of %d replies ended before the asked length; real lengths are counted", v.short, s.Requests)
	add(v.estimated > 0, "%d of %d output lengths are estimated by counting events", v.estimated, s.Requests)
	add(!terms.Unshared && s.CachedTokens > 0, "%.0f%% of prompt tokens came from the prefix cache", 100*float64(s.CachedTokens)/float64(max(1, s.InputTokens)))
	add(s.Replies != nil && s.Replies.ReasoningOnly > 0, "some replies held reasoning but no answer text")
	add(v.unstamped > 0, "reads that had no kernel timestamp, and were timed by the client: %d", v.unstamped)
	add(v.retried > 0, "%d of %d requests had to be sent again, and only the last attempt is timed", v.retried, s.Requests)
	return notes
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
