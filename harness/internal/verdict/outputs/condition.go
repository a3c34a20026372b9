package outputs

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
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
	broken   bool // it has failed in a way that no other model would explain
}

func newTrial(condition result.Condition, base, next *result.Sample) *trial {
	t := &trial{found: result.OutputComparison{Condition: condition}}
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
	return t
}

// judge fills t.found. The first rule that applies decides.
func (t *trial) judge(tolerance float64) {
	f, n := &t.found, len(t.answered)
	f.Compared, f.Identical = n, len(t.answered.where(pair.identical))
	f.Weak = 2*len(t.answered.where(pair.scored)) <= n
	if !f.Weak {
		f.OutsideTop = len(t.answered.where(func(p pair) bool { return p.drift().outside }))
		f.Difference, _ = t.answered.difference()
		f.Noise, _ = t.own.difference()
		f.Limit = max(tolerance, noiseMargin*min(f.Noise, mostNoise))
	}

	lost, nan, looping := t.asked.where(pair.lost), t.answered.where(pair.turnsNaN), t.answered.where(pair.beginsToLoop)
	switch {
	case len(t.asked) == 0:
		t.doubt("the sides were not asked the same prompts, as when the longest request nearly fills the context of only one")
	case len(lost) > 2*len(t.asked.where(pair.baseFailed)):
		t.broken = true
		t.fail(lost, "%d of %d requests failed that the baseline answered", len(lost), len(t.asked))
	case len(nan) > 0:
		t.broken = true
		t.fail(nan, "%d of %d replies have log-probabilities that are NaN", len(nan), n)
	case len(looping)-len(t.answered.where(pair.stopsLooping)) > max(1, n/4):
		t.broken = true
		t.fail(looping, "%d of %d replies repeat one thing over and over", len(looping), n)
	case 2*n <= len(t.asked) || len(t.own) == 0:
		t.doubt("too few prompts were answered: %d of %d by both sides, and %d twice by the baseline%s", n, len(t.asked), len(t.own), t.firstError())
	case !f.Weak:
		t.judgeScores(tolerance)
	case t.unsteady(pair.partsAtOnce):
		t.doubt(unsteadyNote)
	}
	if f.Outcome == "" {
		t.judgeText(tolerance)
	}
	if resized := t.answered.where(pair.resized); f.Outcome == "" && len(resized) > n/2+t.expected(pair.resized) {
		t.fail(resized, "%d of %d replies are under half or over twice as long", len(resized), n)
	}
	f.Outcome = cmp.Or(f.Outcome, result.Passed)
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
		t.doubt(unsteadyNote)
	case len(strayed) > allowed:
		t.fail(strayed, "%d of %d replies part at a token outside the other side's top five", f.OutsideTop, f.Compared)
	case f.Difference > f.Limit:
		worst := slices.MaxFunc(t.answered, func(a, b pair) int { return cmp.Compare(a.drift().sum, b.drift().sum) })
		parted := t.answered.where(func(p pair) bool { return !p.identical() })
		t.fail(append(parted, worst), "log-probabilities differ by %s on average, where %s is allowed", plain.Figure(f.Difference), plain.Figure(f.Limit))
	}
}

// judgeText judges the replies that have only their texts to go by. Harmless rounding parts most replies sooner or later, but few at once.
func (t *trial) judgeText(tolerance float64) {
	among := t.answered
	allowed := float64(len(among)) / 2
	if !t.found.Weak {
		among = among.where(pair.unscored)
		allowed = max(2, float64(len(among))/2) // a near tie with the end of the reply leaves one side without a token to score
	}
	if parted := among.where(pair.partsAtOnce); float64(len(parted)-t.expected(pair.partsAtOnce)) > allowed*tolerance/DefaultTolerance {
		t.fail(parted, "%d of %d replies differ from their first words", len(parted), len(t.answered))
	}
}

const unsteadyNote = "the baseline does not agree with itself, so its replies may not be greedy"

// expected returns how many of the answered pairs would show a sign at the baseline's own rate.
func (t *trial) expected(sign func(pair) bool) int {
	return len(t.own.where(sign)) * len(t.answered) / len(t.own)
}

// unsteady reports whether the baseline shows a sign against itself too often for that sign to tell anything.
func (t *trial) unsteady(sign func(pair) bool) bool { return 4*len(t.own.where(sign)) > len(t.own) }

func (t *trial) firstError() string {
	for _, p := range t.asked {
		if err := cmp.Or(p.base.Error, p.next.Error); err != "" {
			return " (" + err + ")"
		}
	}
	return ""
}

func (t *trial) fail(examples pairs, format string, args ...any) {
	t.found.Outcome, t.found.Note, t.found.Example = result.Failed, fmt.Sprintf(format, args...), examples[0].parting()
}

func (t *trial) doubt(format string, args ...any) {
	t.found.Outcome, t.found.Note = result.Undecided, fmt.Sprintf(format, args...)
}
