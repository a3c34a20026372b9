package outputs

import (
	"cmp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

const (
	// noiseMargin is how many times the baseline's difference from itself is still noise.
	noiseMargin = 3
	// tieMargin is how many times the limit of the mean two tokens may lie apart, and still be nearly tied.
	tieMargin = 15
	// tailMargin is how many times that limit one token may move. Where many tokens
	// are about as likely, a move that small can push one out of the top five.
	tailMargin = 3
	// grossMargin is how many times those margins no tail of rounding reaches.
	grossMargin = 4
	// mostNoise is the baseline's difference from itself beyond which it would excuse a broken model.
	mostNoise = 0.1
	// startMargin is how many times the limit a restart is taken to explain, if only one start of the baseline is known.
	startMargin = 2
)

// evidence is what two sides answered under all conditions.
type evidence struct {
	asked     map[result.Condition]pairs // the baseline against the new side
	repeats   map[result.Condition]pairs // the baseline against itself, where both replies are evidence
	wrote     map[*reply]runs            // all that the side of a reply wrote
	all       pairs                      // that both sides answered, under any condition
	restarted bool                       // some repeats are from another start
	callsGone bool                       // the new side never called a tool
}

// newEvidence pairs the cases of two samples. The others are of the baseline's other starts.
func newEvidence(base, next *result.Sample, others []result.Sample) *evidence {
	e := &evidence{
		asked: map[result.Condition]pairs{}, repeats: map[result.Condition]pairs{}, wrote: map[*reply]runs{},
		restarted: len(others) > 0, callsGone: true,
	}
	baseRuns, nextRuns := runs{}, runs{}
	for _, b := range base.Cases {
		against := func(s *result.Sample) (pair, bool) {
			c, found := lo.Find(s.Cases, func(c result.Case) bool { return c.Condition == b.Condition && c.ID == b.ID })
			p := newPair(c.Prompt, b.Answer, c.Answer, base.Joined || s.Joined)
			p.kind = c.Kind
			return p, found
		}
		if p, found := against(next); found {
			e.asked[b.Condition] = append(e.asked[b.Condition], p)
			e.wrote[p.base], e.wrote[p.next] = baseRuns.add(p.base.written), nextRuns.add(p.next.written)
			e.callsGone = e.callsGone && p.next.Calls == nil
			if p.answered() {
				e.all = append(e.all, p)
			}
		}
		var repeats pairs
		for i := range others {
			if p, found := against(&others[i]); found {
				repeats = append(repeats, p)
			}
		}
		if b.Again != nil && repeats == nil { // another start shows all that this would, and more
			repeats = append(repeats, newPair("", b.Answer, *b.Again, base.Joined))
		}
		e.repeats[b.Condition] = append(e.repeats[b.Condition], repeats.where(pair.answered)...)
	}
	return e
}

// A trial is the evidence under one condition.
type trial struct {
	*evidence
	answered pairs
	own      pairs // the baseline against itself under this condition, or else under all
	allOwn   pairs
	found    result.OutputComparison
}

// judge returns the judged evidence under a condition.
func (e *evidence) judge(condition result.Condition, base *result.Sample, tolerance float64) *trial {
	t := &trial{evidence: e, found: result.OutputComparison{Condition: condition, Outcome: result.Passed}}
	asked := e.asked[condition]
	for _, c := range conditions {
		t.allOwn = append(t.allOwn, e.repeats[c]...)
	}
	t.answered, t.own = asked.where(pair.answered), lo.CoalesceSliceOrEmpty(e.repeats[condition], t.allOwn)
	if len(asked) == 0 {
		t.conclude(result.Finding{Kind: result.OtherPrompts})
	}
	if lost := asked.where(pair.lost); len(lost) > 2*len(asked.where(pair.baseFailed)) {
		t.conclude(result.Finding{Kind: result.AnswersLost, Count: len(lost), Of: len(asked)}, lost...)
	}
	if base.Route != "" {
		t.judgeVectors(metricOf(base), tolerance)
	} else {
		t.judgeReplies(tolerance)
	}
	return t
}

// conclude gives t its outcome unless it has one, so that the first rule that applies decides. A failure has examples.
func (t *trial) conclude(why result.Finding, examples ...pair) {
	if t.found.Outcome != result.Passed {
		return
	}
	t.found.Outcome, t.found.Why = why.Effect(), why
	if len(examples) > 0 {
		t.found.Example = examples[0].parting()
	}
}

// fail concludes that some of the answered pairs show a sign, unless there are none.
func (t *trial) fail(kind result.Kind, showing pairs) {
	if len(showing) > 0 {
		t.conclude(result.Finding{Kind: kind, Count: len(showing), Of: len(t.answered), Name: nouns[t.found.Route]}, showing...)
	}
}

// enough reports whether enough was answered to go by, and otherwise leaves t undecided.
func (t *trial) enough() bool {
	asked := t.asked[t.found.Condition]
	if 2*len(t.answered) > len(asked) && len(t.own) > 0 && !slices.ContainsFunc(asked, pair.limited) {
		return true
	}
	why := result.Finding{Kind: result.TooFewAnswers, Count: len(t.answered), Of: len(asked), Most: len(t.own)}
	for _, p := range asked {
		why.Detail = cmp.Or(why.Detail, p.base.Error, p.next.Error)
	}
	t.conclude(why)
	return false
}

// judgeReplies judges generated text.
func (t *trial) judgeReplies(tolerance float64) {
	f := &t.found
	f.Compared, f.Identical = len(t.answered), len(t.answered.where(pair.identical))
	f.Weak = t.answered.share(pair.scored) <= 0.5
	noise, _ := t.own.difference()
	limit := max(tolerance, noiseMargin*min(noise, mostNoise))
	if !f.Weak {
		f.OutsideTop = len(t.answered.where(func(p pair) bool { return p.outside }))
		f.Difference, _ = t.answered.difference()
		f.Noise, f.Limit = noise, limit
	}

	// What no rounding explains.
	t.fail(result.NaNLogProbs, t.answered.where(pair.turnsNaN))
	t.fail(result.PromptsShrank, t.beyondNoise(pair.shrank, 0))
	if changed := t.beyondNoise(t.changed, 0); changed != nil {
		t.fail(changed[0].differsIn(), changed)
	}
	for _, s := range nonsense(t.wrote) {
		t.fail(s.kind, s.of(t.answered))
	}
	strays := t.strays(limit, 1)
	collapses := func(p pair) bool { return (!p.found || strays(p)) && t.collapses(p) }
	if len(t.all.where(collapses)) > 1 {
		t.fail(result.Looping, t.answered.where(collapses))
	}

	if t.enough() && (noise > max(mostNoise, tolerance) || t.allOwn.share(strays) > 0.25 || t.allOwn.share(pair.partsAtOnce) > 0.5) {
		t.conclude(result.Finding{Kind: result.UnsteadyBaseline})
	}
	for _, s := range reshapings {
		t.fail(s.kind, s.of(t.answered))
		t.fail(s.kind, s.reversed().of(t.answered))
	}

	// What coarser rounding could explain.
	const tiesForOneStray = 8 // rounding that parts many replies also has a tail
	ties := t.answered.where(func(p pair) bool { return p.found && !strays(p) })
	farOff := t.strays(limit, grossMargin)
	gross := func(p pair) bool {
		shown := func(s shift) bool { return t.wrote[p.base] != nil && s.shows(p) } // it is nil for the baseline's repeats
		return farOff(p) || strays(p) && slices.ContainsFunc(nonsense(t.wrote), shown)
	}
	if strayed := lo.CoalesceSliceOrEmpty(t.beyondNoise(strays, len(ties)/tiesForOneStray), t.beyondNoise(gross, 0)); len(strayed) > 0 {
		kind := strayed[0].differsIn()
		count := lo.CountBy(strayed, func(p pair) bool { return p.differsIn() == kind })
		t.conclude(result.Finding{Kind: kind, Count: count, Of: f.Compared, Value: max(strayed[0].gap, strayed[0].fall)}, strayed...)
	}
	if parted := t.answered.where(pair.parts); f.Difference > f.Limit && len(parted) > 0 {
		kind := lo.Ternary(t.restarted || f.Difference > startMargin*f.Limit, result.LogProbsDiffer, result.OneBaseStart)
		t.conclude(result.Finding{Kind: kind, Value: f.Difference, Against: f.Limit}, parted...)
	}
	t.judgeOpenings(max(1, tolerance/DefaultTolerance))
}

// judgeOpenings is for replies with no scores to go by. Harmless rounding parts most of them
// sooner or later, but few at once: at their start, or at that of a part which both reach alike.
func (t *trial) judgeOpenings(lenience float64) {
	judge := func(among pairs, sign func(pair) bool, expected, allowed int) {
		if parted := among.where(sign); float64(len(parted)-expected) > float64(allowed)*lenience {
			t.fail(result.OpeningsDiffer, parted)
		}
	}
	unweighed := func(reach func(pair) bool) func(pair) bool { return func(p pair) bool { return reach(p) && !p.found } }
	for _, part := range []struct{ reach, sign func(pair) bool }{
		{func(p pair) bool { return t.found.Weak || p.unscored() }, pair.partsAtOnce},
		{unweighed(pair.reachText), pair.textPartsAtOnce},
		{unweighed(pair.reachCalls), pair.callsPartAtOnce},
	} {
		among, expected := t.answered.where(part.reach), t.expected(part.sign)
		judge(among, part.sign, expected, max(2, len(among)/2+1))
		for _, kind := range among.kinds() {
			judge(kind, part.sign, expected, max(3, int(mostOfAKind*float64(len(kind)))))
		}
	}
}

// collapses reports whether the new reply turns into one repeated character, as none of the baseline's does.
func (t *trial) collapses(p pair) bool {
	run := p.next.collapse()
	return run != "" && !slices.ContainsFunc(t.all, func(other pair) bool { return strings.Contains(other.base.written, run) })
}

// changed reports whether the replies differ although the model chose the same tokens. It is taken
// to have done so if nothing says otherwise, and the baseline calls a tool where the new side, which never does, ends without.
func (t *trial) changed(p pair) bool {
	return p.sameWay || t.callsGone && !p.found && p.base.Calls != nil && p.next.Calls == nil && p.next.Ending != record.AtLimit
}

// strays returns the sign that replies part where there was no near tie, by so many times the margins.
func (t *trial) strays(limit, times float64) func(pair) bool {
	penalty := 0.0
	for _, p := range slices.Concat(t.answered, t.allOwn) {
		penalty = max(penalty, p.base.penalty())
	}
	return func(p pair) bool { return p.gap > times*tieMargin*limit+penalty || p.fall > times*tailMargin*limit }
}

// beyondNoise returns the pairs that show a sign, if they are more than those allowed and those that the baseline's own replies predict.
func (t *trial) beyondNoise(sign func(pair) bool, allowed int) pairs {
	if t.own.share(pair.parts) > 0 { // a few repeats cannot show a rare event
		allowed++
	}
	showing := t.answered.where(sign)
	return lo.Ternary(len(showing) > allowed+2*t.expected(sign), showing, nil)
}

// expected returns how many of the answered pairs would show a sign at the baseline's own rate.
func (t *trial) expected(sign func(pair) bool) int {
	return int(max(t.own.share(sign), t.allOwn.share(sign)) * float64(len(t.answered)))
}
