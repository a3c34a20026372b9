package verdict

import (
	"fmt"
	"slices"
	"strings"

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

// leeway scores one tier twice: with the client's lag and late reads counted for the server, and against it.
type leeway struct{ best, worst result.Score }

func (l *leeway) add(r *record.Request, bounds slo.Bounds) {
	loose, strict := bounds, bounds
	for m, metric := range &slo.Metrics {
		lower, higher := metric.Doubt(r)
		if metric.Waits {
			lower += r.Lag
		}
		loose[m] += lower
		strict[m] -= higher
	}
	l.best.Add(score(r, loose))
	l.worst.Add(score(r, strict))
}

// doubt says how the client may have decided the tier's verdict, if it may have.
func (l leeway) doubt(s *result.Summary, passRate float64) string {
	if Feasible(l.worst, s.Requests, passRate) || !Feasible(l.best, s.Requests, passRate) {
		return ""
	}
	needed := Needed(s.Requests, passRate)
	counts := fmt.Sprintf("between %d and %d requests met the SLO, %d needed", l.worst.Passed, l.best.Passed, needed)
	if l.worst.Passed >= needed {
		counts = "at worst, " + shortClass(l.worst, passRate)
	}
	return fmt.Sprintf("the client's own lag (up to %v) and late reads (up to %v) could have changed the verdict: %s; give the client more CPU", s.Lag.Max, s.LateRead, counts)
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
	v.buffered += count(heldBack(r, bounds[slo.TPOT]))
	unshared := terms.Unshared && r.AskedInput > 0 // the prefixes of real text are not ours to choose
	v.sharing = v.sharing || !unshared
	v.cached += count(unshared && int(r.CachedTokens) > terms.TemplateTokens+cacheBlock)
	v.repeated += count(repeated(r, terms))
	v.unstamped += r.Unstamped
	if r.Inputs > 0 { // the rest is about generated text
		return
	}
	for m := range slo.Count {
		hasNone := slo.Metrics[m].Between && r.TTFT.Present() && r.AskedOutput <= 1
		v.untested[m] += count(bounds[m].Present() && !m.Of(r).Present() && !hasNone)
	}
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

// heldBack reports whether something between the server and the client gathered r's stream.
func heldBack(r *record.Request, tpotLimit record.Millis) bool {
	if !r.TTFT.Present() || r.Bursts == 0 || r.TTFTDoubt >= bufferedGap || r.E2E < bufferedGap*record.Millis(r.Bursts) {
		return false
	}
	if r.Events >= bufferedBurst*r.Bursts || r.Bursts == 1 && r.OutputTokens >= bufferedBurst {
		return true
	}
	// In a reply of a few bursts, the first hides much of the decoding, unless its tokens are left out and the others came at a pace of their own.
	// That matters if decoding may have missed its limit.
	paced := r.FirstTokens > 1 && r.E2E-r.TTFT >= bufferedGap*record.Millis(max(1, r.Bursts-1))
	few := !paced && r.Bursts <= fewBursts && r.OutputTokens >= bufferedBurst/2*r.Bursts
	return few && r.TPOT <= tpotLimit && r.E2E/record.Millis(r.OutputTokens-1) > tpotLimit
}

// repeated reports whether the cache held all of a dataset's prompt. Part of one may be a system prompt that entries really share.
func repeated(r *record.Request, terms Terms) bool {
	cached := int(r.CachedTokens)
	return r.AskedInput == 0 && r.Turn <= 1 && (r.TTFT.Present() || r.Inputs > 0) && cached > terms.TemplateTokens+cacheBlock && cached >= r.InputTokens-cacheBlock
}

// addDoubts gives s the reasons why the load is invalid. span is how long its arrivals lasted.
func (v *validity) addDoubts(s *result.Summary, terms Terms, span record.Millis) {
	add := func(format string, args ...any) { s.Doubts = append(s.Doubts, fmt.Sprintf(format, args...)) }
	if s.Requests == 0 {
		add("no request was measured")
	}
	if v.clientLimited > 0 {
		add("the client ran out of descriptors or ports for %d requests (%s)", v.clientLimited, v.limitExample)
	}
	for i, tier := range v.tiers {
		s.Tiers[i].Doubt = tier.doubt(s, terms.SLO.PassRate)
	}
	if doubt := s.Tiers[0].Doubt; doubt != "" {
		add("%s", doubt)
	}
	if terms.OpenLoop && s.Requests >= lagRequests && s.Lag.P50 > max(lagFloor, span*lagShare) {
		add("the client fell behind its schedule, by %v at the median; give it more CPU or spread it over several machines", s.Lag.P50)
	}
	if !terms.OpenLoop && s.Requests >= lagRequests && s.Lag.P50 > lagFloor && s.Lag.Mean > s.E2E.Mean*idleShare {
		add("the client did not hold its concurrency: requests left %v late on average, and took %v; give it more CPU", s.Lag.Mean, s.E2E.Mean)
	}
	texts, streams := s.Generating()
	if 2*v.buffered > streams {
		add("%d streams arrived in a few large bursts, so TTFT and TPOT are not those of decoding; if a gateway is buffering them, turn that off or bypass it", v.buffered)
	}
	if v.cached > 0 {
		add("%d requests were served from the prefix cache, although the workload shares no prefix; turn the cache off or look for a gateway that adds a prompt", v.cached)
	}
	if 2*v.repeated > v.firstTurns {
		add("%d dataset prompts were served whole from the prefix cache, because they had been sent before; set SLOBENCH_DATASET_NONCE=1", v.repeated)
	}
	if float64(v.got) < leastShare*float64(v.asked) {
		add("the replies held only %d of the %d tokens asked for, so the load was far lighter than meant; look for a gateway that cuts streams, "+
			"or set SLOBENCH_IGNORE_EOS=0 if replies are meant to end by themselves", v.got, v.asked)
	}
	for m := range slo.Count {
		switch n := v.untested[m]; {
		case 2*n <= texts:
		case s.Replies != nil:
			add("%d replies were not streamed, so the %v limit was not tested", n, m)
		default:
			add("%d replies came as one token or one event, so the %v limit was not tested; if that is the workload, set SLOBENCH_OUTPUT_TOKENS=1", n, m)
		}
	}
}

// How the notes on the client's own timing begin.
const (
	waitNote     = "requests waited before they were sent"
	lateReadNote = "TTFT is only an upper bound"
)

// Harmless reports whether one of a load's notes is about a delay of the client's own
// that is known in size, and leaves every tier's verdict as it is whichever way it is counted.
func Harmless(l *result.Load, note string) bool {
	s := l.Summary
	if !l.Decided() || slices.ContainsFunc(s.Tiers, func(t result.Tier) bool { return t.Doubt != "" }) {
		return false
	}
	return strings.HasPrefix(note, lateReadNote) && s.LateRead > 0 || strings.HasPrefix(note, waitNote) && s.Lag.Max > 0 && s.Wait.P95-s.Lag.P95 <= shortWait
}

// notes returns what does not invalidate the load but bears on reading it.
func (v *validity) notes(s *result.Summary, terms Terms) []string {
	var notes []string
	add := func(when bool, format string, args ...any) {
		if when {
			notes = append(notes, fmt.Sprintf(format, args...))
		}
	}
	tier, target := s.Tiers[0], terms.SLO.PassRate
	near := tier.Passed < s.Requests && tier.Low < target && target < tier.High
	add(near && tier.Feasible, "a near pass: %d of %d requests met the SLO, and the true share may be %.0f%% to %.0f%% (95%% interval)", tier.Passed, s.Requests, 100*tier.Low, 100*tier.High)
	add(near && !tier.Feasible, "a near miss: %d of %d requests met the SLO, and the true share may be %.0f%% to %.0f%% (95%% interval)", tier.Passed, s.Requests, 100*tier.Low, 100*tier.High)
	for i, other := range s.Tiers {
		add(i > 0 && other.Doubt != "", "no verdict at TPOT %v: %s", other.TPOT, other.Doubt)
	}
	if tier.Feasible {
		notes = append(notes, shortGroups(s.Groups, target)...)
	}
	texts, streams := s.Generating()
	firstOutput := s.TTFT.P95
	if s.OnlyNonGenerative() {
		firstOutput = s.E2E.P95
	}
	add(s.NonGenerative != nil && s.NonGenerative.Inputs > 0 && s.NonGenerative.Tokens == 0, "the server counted no tokens for its embeddings or rerank requests, so there is no figure for tokens a second")
	for _, c := range terms.SLO.Classes {
		drawn := slices.ContainsFunc(s.Groups, func(g result.Group) bool { return g.Class == c.Name })
		add(!drawn, "no request of the class %s was drawn, so its SLO was not tested; send more requests", c.Name)
	}
	add(s.Wait.P95 > max(shortWait, firstOutput/10), waitNote+": p95 %v, of which the client's own lag is up to %v", s.Wait.P95, s.Lag.P95)
	add(s.LateTurns > 0, "%d of %d requests were turns whose time came before the last reply of their session had ended; the time until then counts as their wait", s.LateTurns, s.Requests)
	add(v.lateReads > 0, lateReadNote+" for %d of %d requests, whose first token was read late", v.lateReads, s.Requests)
	add(v.buffered > 0 && 2*v.buffered <= streams, "%d of %d streams arrived in a few large bursts, which lowers their TPOT", v.buffered, texts)
	add(v.repeated > 0 && 2*v.repeated <= v.firstTurns, "%d of %d prompts were served whole from the prefix cache; SLOBENCH_DATASET_NONCE=1 prevents that", v.repeated, v.firstTurns)
	add(v.short > 0, "%d of %d replies ended before the asked length; real lengths are counted", v.short, texts)
	add(2*v.firstEstimated > texts, "the TPOT of %d of %d replies is an estimate: their events held several tokens, and the stream did not count those of the first", v.firstEstimated, texts)
	add(v.outsidePhases > 0, "the server's own timings cover less than half of the time of %d of %d requests; the rest went to queueing, loading or the network", v.outsidePhases, s.Requests)
	add(v.estimated > 0, "%d of %d output lengths are estimated by counting events", v.estimated, texts)
	add(v.sharing && s.CachedTokens > 0, "%.0f%% of prompt tokens came from the prefix cache", 100*float64(s.CachedTokens)/float64(max(1, s.InputTokens)))
	add(s.Replies != nil && s.Replies.ReasoningOnly > 0, "some replies held reasoning but no answer text")
	add(v.unstamped > 0, "reads that had no kernel timestamp, and were timed by the client: %d", v.unstamped)
	add(v.retried > 0, "%d of %d requests had to be sent again, and only the last attempt is timed", v.retried, s.Requests)
	return notes
}

// shortGroups returns a note on each class or turn that is below the pass rate. Of many, as in a long session, it names the worst.
func shortGroups(groups []result.Group, passRate float64) (notes []string) {
	const most = 4
	short := slices.DeleteFunc(slices.Clone(groups), func(g result.Group) bool { return g.Passed >= Needed(g.Requests, passRate) })
	note := func(g result.Group) string {
		return fmt.Sprintf("in %s, only %d of %d requests met the SLO", g.Name(), g.Passed, g.Requests)
	}
	if len(short) > most {
		return []string{fmt.Sprintf("%s, and %d more turns or classes were below the pass rate", note(result.Weakest(short)), len(short)-1)}
	}
	for _, g := range short {
		notes = append(notes, note(g))
	}
	return notes
}

func count(b bool) int {
	if b {
		return 1
	}
	return 0
}
