package outputs

import (
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A pair is two replies to one prompt.
type pair struct {
	prompt     string
	base, next record.Answer
}

func (p pair) baseFailed() bool { return p.base.Error != "" }
func (p pair) lost() bool       { return !p.baseFailed() && p.next.Error != "" }
func (p pair) identical() bool  { return p.base.Text == p.next.Text }
func (p pair) parts() bool      { return !p.identical() }
func (p pair) scored() bool     { return len(p.base.Tokens) > 0 && len(p.next.Tokens) > 0 }
func (p pair) unscored() bool   { return !p.scored() }

// answered reports whether p is evidence. Two blank replies are none.
func (p pair) answered() bool {
	return p.base.Error == "" && p.next.Error == "" &&
		(strings.TrimSpace(p.base.Text+p.next.Text) != "" || len(p.base.Vectors) > 0)
}

// common returns the bytes with which both replies begin.
func (p pair) common() (n int) {
	a, b := p.base.Text, p.next.Text
	for n < min(len(a), len(b)) && a[n] == b[n] {
		n++
	}
	for n > 0 && n < len(a) && !utf8.RuneStart(a[n]) {
		n--
	}
	return n
}

// partsAtOnce reports whether the replies differ within about three tokens.
func (p pair) partsAtOnce() bool {
	const opening = 12
	return !p.identical() && p.common() < opening
}

// resized reports whether one reply is under half as long as the other.
func (p pair) resized() bool {
	return !p.identical() && 2*min(p.base.Length, p.next.Length) < max(p.base.Length, p.next.Length)
}

// turnsNaN reports whether only the new reply has a score that is no number, and says something else.
func (p pair) turnsNaN() bool { return p.next.NaN && !p.base.NaN && !p.identical() }

func (p pair) beginsToLoop() bool { return p.repetitionGained() > 0 }
func (p pair) stopsLooping() bool { return p.repetitionGained() < 0 }

// repetitionGained compares the whole replies.
// Where no scores would show a loop that begins late, it also compares what follows their parting.
func (p pair) repetitionGained() int {
	gained := repetition(p.next.Text) - repetition(p.base.Text)
	if n := p.common(); gained == 0 && !p.scored() {
		return repetition(p.next.Text[n:]) - repetition(p.base.Text[n:])
	}
	return gained
}

// repetition is 1 if a text says one thing over and over: of its runs of three bytes, at most a quarter differ.
// It is 2 if that thing is a single character, and otherwise 0.
func repetition(text string) int {
	const run = 3
	runs, different := len(text)-run+1, map[string]bool{}
	for i := range runs {
		different[text[i:i+run]] = true
	}
	switch {
	case runs <= 0 || 4*len(different) > runs:
		return 0
	case len(different) == 1:
		return 2
	}
	return 1
}

// A drift is how the log-probabilities of a pair differ.
type drift struct {
	sum     float64 // of the differences, one for each token that both sides scored in the same context
	tokens  int
	outside bool    // at the first difference, a token is not among the other side's likeliest
	fall    float64 // by how much, at least, its log-probability is then lower there
}

func (p pair) drift() (d drift) {
	for i := range min(len(p.base.Tokens), len(p.next.Tokens)) {
		a, b := p.base.Tokens[i], p.next.Tokens[i]
		if a.Text == b.Text {
			d.sum, d.tokens = d.sum+math.Abs(a.LogProb-b.LogProb), d.tokens+1
			continue
		}
		if !p.identical() { // otherwise two servers only spell a token differently
			d.lookUp(a, b.Top)
			d.lookUp(b, a.Top)
		}
		break
	}
	return d
}

func (d *drift) lookUp(t record.Token, top map[string]float64) {
	if there, listed := top[t.Text]; listed {
		d.sum, d.tokens = d.sum+math.Abs(t.LogProb-there), d.tokens+1
	} else if len(top) > 0 {
		d.outside, d.fall = true, max(d.fall, t.LogProb-slices.Min(slices.Collect(maps.Values(top))))
	}
}

func (p pair) parting() *result.Parting {
	const longest = 200
	n := p.common()
	return &result.Parting{
		Prompt: p.prompt, Common: plain.Tail(p.base.Text[:n], longest),
		Base: plain.Clip(p.base.Text[n:], longest), New: plain.Clip(p.next.Text[n:], longest), Error: p.next.Error,
	}
}

type pairs []pair

func (ps pairs) where(keep func(pair) bool) pairs {
	return slices.DeleteFunc(slices.Clone(ps), func(p pair) bool { return !keep(p) })
}

// difference returns the mean difference in log-probability, and the number of tokens behind it.
func (ps pairs) difference() (mean float64, tokens int) {
	for _, p := range ps {
		d := p.drift()
		mean, tokens = mean+d.sum, tokens+d.tokens
	}
	return mean / float64(max(1, tokens)), tokens
}
