package outputs

import (
	"cmp"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
)

const (
	// noiseMargin is how many times the baseline's difference from itself is still noise.
	noiseMargin = 3
	// tailMargin is how many times the limit of the mean one token may move. Where many tokens
	// are about as likely, a move that small can push one out of the top five.
	tailMargin = 3
	// mostNoise is the baseline's difference from itself beyond which it would excuse a broken model.
	mostNoise = 0.1
)

// A trial is the evidence under one condition.
type trial struct {
	asked    pairs // the baseline against the new side
	answered pairs
	own      pairs // the baseline against itself
	found    result.OutputComparison
}

// newTrial returns the judged evidence under a condition.
func newTrial(condition result.Condition, base, next *result.Sample, tolerance float64) *trial {
	t := &trial{found: result.OutputComparison{Condition: condition, Outcome: result.Passed}}
	for _, b := range base.Cases {
		i := slices.IndexFunc(next.Cases, func(c result.Case) bool { return c.Condition == condition && c.ID == b.ID })
		if b.Condition != condition || i < 0 {
			continue
		}
		t.asked = append(t.asked, pair{next.Cases[i].Prompt, b.Answer, next.Cases[i].Answer})
		if b.Again != nil {
			t.own = append(t.own, pair{base: b.Answer, next: *b.Again})
		}
	}
	t.answered, t.own = t.asked.where(pair.answered), t.own.where(pair.answered)
	if len(t.asked) == 0 {
		t.conclude(result.Finding{Kind: result.OtherPrompts})
	}
	if lost := t.asked.where(pair.lost); len(lost) > 2*len(t.asked.where(pair.baseFailed)) {
		t.conclude(result.Finding{Kind: result.AnswersLost, Count: len(lost), Of: len(t.asked)}, lost...)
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

// fail concludes that too many of the answered pairs show a sign.
func (t *trial) fail(kind result.Kind, showing pairs) {
	t.conclude(result.Finding{Kind: kind, Count: len(showing), Of: len(t.answered), Name: nouns[t.found.Route]}, showing...)
}

// enough reports whether enough was answered to go by, and otherwise leaves t undecided.
func (t *trial) enough() bool {
	if 2*len(t.answered) > len(t.asked) && len(t.own) > 0 {
		return true
	}
	why := result.Finding{Kind: result.TooFewAnswers, Count: len(t.answered), Of: len(t.asked), Most: len(t.own)}
	for _, p := range t.asked {
		why.Detail = cmp.Or(why.Detail, p.base.Error, p.next.Error)
	}
	t.conclude(why)
	return false
}

// judgeReplies judges generated text.
func (t *trial) judgeReplies(tolerance float64) {
	f, n := &t.found, len(t.answered)
	f.Compared, f.Identical = n, len(t.answered.where(pair.identical))
	f.Weak = 2*len(t.answered.where(pair.scored)) <= n
	if !f.Weak {
		f.OutsideTop = len(t.answered.where(func(p pair) bool { return p.drift().outside }))
		f.Difference, _ = t.answered.difference()
		f.Noise, _ = t.own.difference()
		f.Limit = max(tolerance, noiseMargin*min(f.Noise, mostNoise))
	}

	switch nan, looping := t.answered.where(pair.turnsNaN), t.answered.where(pair.beginsToLoop); {
	case len(nan) > 0:
		t.fail(result.NaNLogProbs, nan)
	case len(looping)-len(t.answered.where(pair.stopsLooping)) > max(1, n/4):
		t.fail(result.Looping, looping)
	case !t.enough():
	case !f.Weak:
		t.judgeScores(tolerance)
	case t.unsteady(pair.partsAtOnce):
		t.conclude(result.Finding{Kind: result.UnsteadyBaseline})
	}
	if f.Outcome == result.Passed {
		t.judgeText(tolerance)
	}
}

func (t *trial) judgeScores(tolerance float64) {
	f := &t.found
	strays := func(p pair) bool { return p.drift().fall > tailMargin*f.Limit }
	allowed := 2 * t.expected(strays)
	if len(t.own.where(pair.identical)) < len(t.own) { // a few repeats cannot show a rare event
		allowed++
	}
	switch strayed := t.answered.where(strays); {
	case f.Noise > max(mostNoise, tolerance) || t.unsteady(strays):
		t.conclude(result.Finding{Kind: result.UnsteadyBaseline})
	case len(strayed) > allowed:
		t.conclude(result.Finding{Kind: result.OutsideTopFive, Count: f.OutsideTop, Of: f.Compared}, strayed...)
	case f.Difference > f.Limit:
		worst := slices.MaxFunc(t.answered, func(a, b pair) int { return cmp.Compare(a.drift().sum, b.drift().sum) })
		examples := append(t.answered.where(pair.parts), worst)
		t.conclude(result.Finding{Kind: result.LogProbsDiffer, Value: f.Difference, Against: f.Limit}, examples...)
	}
}

// judgeText judges the replies by their texts. Harmless rounding parts most replies sooner or later, but few at once.
func (t *trial) judgeText(tolerance float64) {
	among := t.answered
	allowed := float64(len(among)) / 2
	if !t.found.Weak {
		among = among.where(pair.unscored)
		allowed = max(2, float64(len(among))/2) // a near tie with the end of the reply leaves one side without a token to score
	}
	if parted := among.where(pair.partsAtOnce); float64(len(parted)-t.expected(pair.partsAtOnce)) > allowed*tolerance/DefaultTolerance {
		t.fail(result.OpeningsDiffer, parted)
	}
	if resized := t.answered.where(pair.resized); len(resized) > len(t.answered)/2+t.expected(pair.resized) {
		t.fail(result.Resized, resized)
	}
}

// expected returns how many of the answered pairs would show a sign at the baseline's own rate.
func (t *trial) expected(sign func(pair) bool) int {
	return len(t.own.where(sign)) * len(t.answered) / len(t.own)
}

// unsteady reports whether the baseline shows a sign against itself too often for that sign to tell anything.
func (t *trial) unsteady(sign func(pair) bool) bool { return 4*len(t.own.where(sign)) > len(t.own) }
