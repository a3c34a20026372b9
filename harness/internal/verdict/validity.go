package verdict

import (
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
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
	// Replies that hold less than this share of the tokens asked for did not test the workload.
	leastShare = 0.25
	// A wait of up to this long is not worth a note.
	shortWait record.Millis = 5
)

// validity counts the evidence that a measurement cannot be trusted.
type validity struct {
	tiers          []leeway
	lateReads      int
	clientLimited  int
	limitExample   string
	buffered       int
	onlyEnd        int // replies of which only E2E is limited, so that buffering cannot help them
	wholeCalls     int
	overcounted    int
	cached         int            // requests with an unintended cache hit
	repeated       int            // dataset prompts that the cache held whole
	untested       [slo.Count]int // replies that lack a figure which is limited
	sharing        bool           // some prompts may meet the cache by design
	short          int
	asked, got     int // tokens; a reply that was free to end by itself, and did, was asked for what it held
	firstTurns     int // of real text
	firstEstimated int
	outsidePhases  int // replies of which the server's own timings cover less than half
	estimated      int
	unstamped      int
	retried        int
}

// leeway scores one tier with the client's lag and late reads counted for the server, and against it.
// sure also takes the TPOT of overcounted replies at its worst.
type leeway struct{ best, worst, sure result.Score }

func (l *leeway) add(r *record.Request, bounds slo.Bounds, terms slo.SLO) {
	loose, strict := leeways(r, bounds)
	l.best.Add(score(r, loose, terms))
	worst := score(r, strict, terms)
	l.worst.Add(worst)
	worst.Passed *= count(!(r.Overcounted() && r.ITL > bounds[slo.TPOT]))
	l.sure.Add(worst)
}

// leeways returns the bounds on r with the client's delays counted for the server, and against it.
func leeways(r *record.Request, bounds slo.Bounds) (loose, strict slo.Bounds) {
	loose, strict = bounds, bounds
	for m, metric := range &slo.Metrics {
		lower, higher := metric.Doubt(r)
		if metric.Waits {
			lower += r.Lag
		}
		loose[m] += lower
		strict[m] -= higher
	}
	return loose, strict
}

// doubt returns how the client or so many overcounted replies may have decided the tier's verdict, if they may have.
func (l leeway) doubt(s *result.Summary, passRate float64, overcounted int) *result.Finding {
	if Feasible(l.sure, s.Requests, passRate) || !Feasible(l.best, s.Requests, passRate) {
		return nil
	}
	if Feasible(l.worst, s.Requests, passRate) {
		return &result.Finding{Kind: result.Overcounted, Count: overcounted}
	}
	f := &result.Finding{Count: l.worst.Passed, Most: l.best.Passed, Needed: Needed(s.Requests, passRate)}
	if missed := Missed(l.worst, s.Requests, passRate); missed.Name != "" {
		f = missed
	}
	f.Kind, f.Lag, f.Latency = result.ClientDelay, s.Lag.Max.Or(0), s.LateRead
	return f
}

func (v *validity) add(r *record.Request, bounds slo.Bounds, terms Terms) {
	if r.Status == record.ClientLimit {
		v.clientLimited++
		v.limitExample = r.Error
	}
	v.retried += count(r.Retried)
	v.firstTurns += count(r.Turn <= 1 && r.AskedInput == 0)
	if !r.OK() {
		return
	}
	v.lateReads += count(r.TTFTDoubt > max(1, r.TTFT/20))
	v.buffered += count(!r.WholeCall() && heldBack(r, bounds[slo.TPOT]))
	unshared := terms.Unshared && r.AskedInput > 0 // the prefixes of real text are not ours to choose
	v.sharing = v.sharing || !unshared
	v.cached += count(unshared && int(r.CachedTokens) > terms.TemplateTokens+cacheBlock)
	v.repeated += count(repeated(r, terms))
	v.unstamped += r.Unstamped
	if r.Inputs > 0 { // the rest is about generated text
		return
	}
	v.addUntested(r, bounds)
	v.short += count(r.OutputTokens < r.AskedOutput)
	switch limited := r.Finish == "length"; {
	case r.Estimated && limited: // only events were counted, so the finish reason tells more
		v.asked, v.got = v.asked+r.AskedOutput, v.got+r.AskedOutput
	case r.NaturalEnd && !limited, terms.EndsUnknown:
		v.asked, v.got = v.asked+r.OutputTokens, v.got+r.OutputTokens
	default:
		v.asked, v.got = v.asked+r.AskedOutput, v.got+r.OutputTokens
	}
	v.firstEstimated += count(r.FirstEstimated)
	phases := r.ServerPrefill + r.ServerDecode
	v.outsidePhases += count(!r.TTFT.Present() && phases > 0 && r.E2E-phases > max(phases, bufferedGap))
	v.estimated += count(r.Estimated)
}

// addUntested counts the limits that a reply has no figure for.
func (v *validity) addUntested(r *record.Request, bounds slo.Bounds) {
	// A whole tool call that is in time serves its user no worse than a stream would have.
	timedWhole := r.WholeCall() && (bounds[slo.TTFT].Present() || bounds[slo.E2E].Present())
	onlyEnd := bounds[slo.E2E].Present()
	for m, metric := range &slo.Metrics {
		hasNone := metric.Between && r.TTFT.Present() && (r.AskedOutput <= 1 || timedWhole)
		v.untested[m] += count(bounds[m].Present() && !metric.In(r).Present() && !hasNone)
		onlyEnd = onlyEnd && !(metric.Streamed && bounds[m].Present())
	}
	v.onlyEnd += count(onlyEnd)
	v.wholeCalls += count(r.WholeCall())
	v.overcounted += count(r.Overcounted())
}

// heldBack reports whether something between the server and the client gathered r's stream.
func heldBack(r *record.Request, tpotLimit record.Millis) bool {
	if !r.TTFT.Present() || r.Bursts == 0 || r.TTFTDoubt >= bufferedGap || r.E2E < bufferedGap*record.Millis(r.Bursts) {
		return false
	}
	if r.Events >= bufferedBurst*r.Bursts || r.Bursts == 1 && r.OutputTokens >= bufferedBurst {
		return true
	}
	// In a reply of a few bursts, the first hides much of the decoding, unless its tokens are left out and the others
	// came at a pace of their own.
	// That matters if decoding may have missed its limit.
	paced := r.FirstTokens > 1 && r.E2E-r.TTFT >= bufferedGap*record.Millis(max(1, r.Bursts-1))
	few := !paced && r.Bursts <= fewBursts && r.OutputTokens >= bufferedBurst/2*r.Bursts
	return few && r.TPOT <= tpotLimit && r.E2E/record.Millis(r.OutputTokens-1) > tpotLimit
}

// repeated reports whether the cache held all of a dataset's prompt. Part of one may be a system prompt that entries really share.
func repeated(r *record.Request, terms Terms) bool {
	cached := int(r.CachedTokens)
	whole := cached > terms.TemplateTokens+cacheBlock && cached >= r.InputTokens-cacheBlock
	return whole && r.AskedInput == 0 && r.Turn <= 1 && (r.TTFT.Present() || r.Inputs > 0)
}

type findings []result.Finding

func (all *findings) add(when bool, f result.Finding) {
	if when {
		*all = append(*all, f)
	}
}

// count adds a finding that concerns n of so many, if n is above 0.
func (all *findings) count(kind result.Kind, n, of int) {
	all.add(n > 0, result.Finding{Kind: kind, Count: n, Of: of})
}

// addDoubts gives s the reasons why the load has no verdict. span is how long its arrivals lasted.
func (v *validity) addDoubts(s *result.Summary, terms Terms, span record.Millis) {
	var all findings
	all.add(s.Requests == 0, result.Finding{Kind: result.NoRequests})
	all.add(v.clientLimited > 0, result.Finding{Kind: result.ClientLimit, Count: v.clientLimited, Detail: v.limitExample})
	for i, tier := range v.tiers {
		s.Tiers[i].Doubt = tier.doubt(s, terms.SLO.PassRate, v.overcounted)
	}
	if doubt := s.Tiers[0].Doubt; doubt != nil {
		all = append(all, *doubt)
	}
	lagged := s.Requests >= lagRequests && s.Lag.P50 > lagFloor
	all.add(lagged && terms.OpenLoop && s.Lag.P50 > span*lagShare, result.Finding{Kind: result.BehindSchedule, Lag: s.Lag.P50})
	all.add(lagged && !terms.OpenLoop && s.Lag.Mean > s.E2E.Mean*idleShare,
		result.Finding{Kind: result.IdleSlots, Lag: s.Lag.Mean, Latency: s.E2E.Mean})

	texts, streams := s.Generating()
	all.add(v.tooBuffered(streams), result.Finding{Kind: result.Buffered, Count: v.buffered})
	all.count(result.UnintendedCache, v.cached, s.Requests)
	all.add(2*v.repeated > v.firstTurns, result.Finding{Kind: result.RepeatedPrompts, Count: v.repeated})
	all.add(float64(v.got) < leastShare*float64(v.asked), result.Finding{Kind: result.ShortReplies, Count: v.got, Of: v.asked})
	untested := result.SingleEvent
	if s.Replies != nil {
		untested = result.Unstreamed
	}
	for m := range slo.Count {
		explained := m == slo.TPOT && v.overcounted > 0
		all.add(2*v.untested[m] > texts && !explained, result.Finding{Kind: untested, Count: v.untested[m], Name: m.String()})
	}
	overcounted := result.Finding{Kind: result.Overcounted, Count: v.overcounted}
	all.add(v.overcounted > 0 && 2*v.untested[slo.TPOT] > texts && !slices.Contains(all, overcounted), overcounted)
	s.Findings, s.UnservedTokens = all, max(0, v.asked-v.got)
}

func (v *validity) tooBuffered(streams int) bool {
	return 2*v.buffered > streams && v.onlyEnd < streams
}

// Harmless reports whether one of a load's notes is about a delay of the client's own
// that is known in size, and leaves every tier's verdict as it is whichever way it is counted.
func Harmless(l *result.Load, note result.Finding) bool {
	s := l.Summary
	if !l.Decided() || slices.ContainsFunc(s.Tiers, func(t result.Tier) bool { return t.Doubt != nil }) {
		return false
	}
	return note.Kind == result.LateReads && s.LateRead > 0 || note.Kind == result.Waited && s.Lag.Max > 0 && s.Wait.P95-s.Lag.P95 <= shortWait
}

// notes returns what leaves the load its verdict but bears on reading it.
func (v *validity) notes(s *result.Summary, terms Terms) (all findings) {
	tier := s.Tiers[0]
	main := tier.Pools(s.Requests, terms.SLO.PassRate)[0]
	open := !terms.OpenLoop || terms.Counted.To == 0 && tier.Unproven != nil // a load that grows has that in its verdict
	near := open && main.Passed < main.Requests && tier.Low < main.PassRate && main.PassRate < tier.High
	all.add(near && tier.Feasible, result.Finding{Kind: result.NearPass, Name: main.Class, Count: main.Passed, Of: main.Requests})
	all.add(near && !s.Main().Tiers[0].Feasible,
		result.Finding{Kind: result.NearMiss, Name: main.Class, Count: main.Passed, Of: main.Requests})
	for _, other := range s.Tiers[1:] {
		if other.Doubt != nil {
			overcounted := other.Doubt.Count * count(other.Doubt.Kind == result.Overcounted)
			all = append(all, result.Finding{Kind: result.TierUndecided, Latency: other.TPOT.Or(0), Count: overcounted})
		}
	}
	if tier.Feasible {
		all = append(all, weakGroups(s.Groups, terms.SLO)...)
	}
	texts, streams := s.Generating()
	firstOutput := s.TTFT.P95
	if s.OnlyNonGenerative() {
		firstOutput = s.E2E.P95
	}
	all.add(s.NonGenerative != nil && s.NonGenerative.Inputs > 0 && s.NonGenerative.Tokens == 0, result.Finding{Kind: result.NoTokenCount})
	for _, c := range terms.SLO.Classes {
		drawn := slices.ContainsFunc(s.Groups, func(g result.Group) bool { return g.Class == c.Name })
		all.add(!drawn, result.Finding{Kind: result.ClassNotDrawn, Name: c.Name})
	}
	all.add(s.Wait.P95 > max(shortWait, firstOutput/10), result.Finding{Kind: result.Waited, Latency: s.Wait.P95, Lag: s.Lag.P95.Or(0)})
	all.count(result.OverlappingTurns, s.LateTurns, s.Requests)
	all.count(result.LateReads, v.lateReads, s.Requests)
	if !v.tooBuffered(streams) {
		all.count(result.SomeBuffered, v.buffered, texts)
	}
	if 2*v.repeated <= v.firstTurns {
		all.count(result.SomeRepeated, v.repeated, v.firstTurns)
	}
	all.count(result.WholeCalls, v.wholeCalls, texts)
	if !slices.ContainsFunc(s.Findings, func(f result.Finding) bool { return f.Kind == result.Overcounted }) {
		all.count(result.SomeOvercounted, v.overcounted, texts)
	}
	all.count(result.EarlyEnds, v.short, texts)
	if 2*v.firstEstimated > texts {
		all.count(result.EstimatedTPOT, v.firstEstimated, texts)
	}
	all.count(result.OutsideTimings, v.outsidePhases, s.Requests)
	all.count(result.EstimatedLengths, v.estimated, texts)
	if v.sharing {
		all.count(result.CacheHits, s.CachedTokens, s.InputTokens)
	}
	if s.Replies != nil {
		all.count(result.ReasoningOnly, s.Replies.ReasoningOnly, texts)
	}
	all.count(result.Unstamped, v.unstamped, 0)
	all.count(result.Retried, v.retried, s.Requests)
	return all
}

// weakGroups returns a note on each class or turn that is below the pass rate. Of many, as in a long session, it names the worst.
func weakGroups(groups []result.Group, terms slo.SLO) (notes findings) {
	const most = 4
	weak := slices.DeleteFunc(slices.Clone(groups), func(g result.Group) bool {
		return g.Passed >= Needed(g.Requests, terms.PassRateOf(g.Class))
	})
	others := 0
	if len(weak) > most {
		weak, others = []result.Group{result.Weakest(weak)}, len(weak)-1
	}
	for _, g := range weak {
		notes = append(notes, result.Finding{Kind: result.WeakGroup, Name: g.Name(), Count: g.Passed, Of: g.Requests, Most: others})
	}
	return notes
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
