package outputs

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A pair is two replies to one prompt.
type pair struct {
	prompt     string
	kind       int // see [result.Case]
	base, next *reply
	common     int     // bytes with which both written replies begin
	sum        float64 // of the differences in log-probability, one for each token that both sides scored in the same context
	tokens     int
	fork
}

// A fork is what log-probabilities say of the place where two replies part. The zero one says nothing.
type fork struct {
	found   bool    // both sides scored that place
	sameWay bool    // the model chose the same tokens there, so something else has changed the reply
	gap     float64 // between the token that a side chose and the other side's choice, at the least
	outside bool    // a token is not among the other side's likeliest
	fall    float64 // by how much, at least, its log-probability is then lower there
}

// newPair compares two answers. If either is of the first format, both are reduced to what that holds.
func newPair(prompt string, base, next record.Answer, joined bool) pair {
	if joined {
		reasoned := base.Reasoning+next.Reasoning != ""
		for _, a := range []*record.Answer{&base, &next} {
			a.Text, a.Reasoning, a.Calls, a.Ending, a.Input = a.Reasoning+a.Text, "", nil, "", 0
			if reasoned { // the blanks between the parts can no longer be told from others
				a.Text = strings.Join(strings.Fields(a.Text), "")
			}
		}
	}
	p := pair{prompt: prompt, base: newReply(base), next: newReply(next)}
	a, b := p.base.written, p.next.written
	for p.common < min(len(a), len(b)) && a[p.common] == b[p.common] {
		p.common++
	}
	for p.common > 0 && p.common < len(a) && !utf8.RuneStart(a[p.common]) {
		p.common--
	}
	switch {
	case len(base.Tokens) > 0 && len(next.Tokens) > 0:
		p.align()
	case p.parts() && a == b:
		p.sameWay = true
	case p.parts():
		p.gap = p.leadAtParting()
	}
	return p
}

// align walks the tokens of both replies for as long as they agree, and then looks at the fork.
func (p *pair) align() {
	// slack is for text that a server holds back, because it might begin a stop sequence or a tool call.
	const slack = 16
	a, b := p.base.steps, p.next.steps
	agreed, named, complete := 0, true, p.base.complete && p.next.complete
	for len(a) > 0 && len(b) > 0 {
		i, j := markers(a, b[0]), markers(b, a[0])
		if i+j == 0 && !a[0].is(b[0]) {
			break
		}
		a, b = a[i:], b[lo.Ternary(i == 0, j, 0):]
		p.sum, p.tokens = p.sum+math.Abs(a[0].LogProb-b[0].LogProb), p.tokens+1
		agreed, named = max(agreed, a[0].end), named && !a[0].nameless()
		complete = complete && named && i+j == 0
		a, b = a[1:], b[1:]
	}
	switch {
	case p.identical(): // two servers only spell a token differently
	case agreed > p.common+slack, complete && len(a)+len(b) == 0:
		p.sameWay = true
	case len(a)+len(b) == 0:
		p.sameWay = named && p.base.Length == p.next.Length && p.base.spelled()
	case len(a) > 0 && len(b) > 0:
		inText := a[0].end > 0 && b[0].end > 0 && (complete || !p.partsAtMark()) // or else an unlisted marker was chosen
		earlier := func(s step) bool { return s.end > 0 && s.end < p.common }    // than the parting, and so not its cause
		if inText || complete && p.tokens > 0 && !earlier(a[0]) && !earlier(b[0]) {
			p.weigh(a[0], b[0])
		}
	case complete: // one has ended, which is a near tie only if the other was close to choosing something else
		p.gap = slices.Concat(a, b)[0].lead()
	}
}

// markers returns how many steps must be passed over to reach another side's token, if they are
// markers that only this side lists, such as <think>. It is 0 if none need be, or none can be.
func markers(steps []step, other step) int {
	const most = 3
	for i, s := range lo.Slice(steps, 0, most+1) {
		if s.is(other) {
			return i
		}
		if s.end > 0 || i == 0 && strings.TrimSpace(s.Text) == "" {
			break
		}
	}
	return 0
}

// weigh looks up each side's token among the other side's likeliest.
func (p *pair) weigh(a, b step) {
	var gaps []float64
	for _, sides := range [][2]step{{a, b}, {b, a}} {
		here, other := sides[0], sides[1]
		if len(here.Top) == 0 {
			continue
		}
		logProb, listed := here.lookUp(other.Text)
		if listed {
			p.sum, p.tokens = p.sum+math.Abs(other.LogProb-logProb), p.tokens+1
			gaps = append(gaps, math.Abs(here.LogProb-logProb))
		} else {
			p.outside, p.fall = true, max(p.fall, other.LogProb-logProb)
			gaps = append(gaps, max(0, here.LogProb-logProb))
		}
	}
	p.found, p.gap = len(gaps) > 0, lo.Min(gaps)
}

// leadAtParting is for a new side without log-probabilities. It returns the closest
// that the baseline came to a tie among the tokens that could have made the texts part.
func (p pair) leadAtParting() float64 {
	const before = 2 // two tokens may begin alike
	i := slices.IndexFunc(p.base.steps, func(s step) bool { return s.end > p.common || s.nameless() })
	if i < 0 || !p.base.complete || p.base.steps[i].nameless() {
		return 0
	}
	return lo.Min(plain.Each(p.base.steps[max(0, i-before):i+1], step.lead))
}

func (p pair) baseFailed() bool { return p.base.Error != "" }
func (p pair) lost() bool       { return !p.baseFailed() && p.next.Error != "" && !p.limited() }
func (p pair) limited() bool    { return p.next.Limited }
func (p pair) parts() bool      { return !p.identical() }
func (p pair) scored() bool     { return p.tokens > 0 || p.found }
func (p pair) unscored() bool   { return !p.scored() }

func (p pair) identical() bool {
	return p.base.written == p.next.written && p.base.Ending == p.next.Ending
}

// reversed swaps the replies, for a sign that looks at nothing else.
func (p pair) reversed() pair {
	p.base, p.next = p.next, p.base
	return p
}

// answered reports whether p is evidence. Two blank replies are none.
func (p pair) answered() bool {
	return p.base.Error == "" && p.next.Error == "" && (strings.TrimSpace(p.base.written+p.next.written) != "" || len(p.base.Vectors) > 0)
}

// opening is how many bytes make about eight tokens.
const opening = 32

// partsAtOnce reports whether the replies differ within their opening.
func (p pair) partsAtOnce() bool { return p.parts() && p.common < opening }

// partsAtMark reports whether one reply goes on to its next part where the other does not.
func (p pair) partsAtMark() bool {
	return strings.HasPrefix(p.base.written[p.common:], textMark) || strings.HasPrefix(p.next.written[p.common:], textMark)
}

// reachText reports whether both replies come to a text after the same reasoning.
func (p pair) reachText() bool {
	return p.base.Reasoning != "" && p.base.Reasoning == p.next.Reasoning && p.base.Text != "" && p.next.Text != ""
}

func (p pair) textPartsAtOnce() bool {
	return p.reachText() && p.base.Text != p.next.Text && p.common < len(reasoningMark+p.base.Reasoning+textMark)+opening
}

// reachCalls reports whether both replies come to a whole call after the same words.
func (p pair) reachCalls() bool {
	whole := func(r *reply) bool { return r.Calls != nil && r.Calls[0].Arguments != "" }
	return whole(p.base) && whole(p.next) && p.common > p.base.callsAt
}

func (p pair) callsPartAtOnce() bool {
	return p.reachCalls() && p.parts() && p.common < p.base.callsAt+len(callMark+p.base.Calls[0].Name)+opening
}

// turnsNaN reports whether only the new reply has a score that is no number, and says something else.
func (p pair) turnsNaN() bool { return p.next.NaN && !p.base.NaN && p.parts() }

// shrank reports whether the new side counted far less of a prompt than another way of counting would explain.
func (p pair) shrank() bool {
	const tokens = 32
	return p.next.Input > 0 && 4*p.next.Input < 3*p.base.Input && p.next.Input <= p.base.Input-tokens
}

// cutShort reports whether the new reply is only the beginning of the baseline's.
func (p pair) cutShort() bool {
	return p.common == len(p.next.written) && p.common < len(p.base.written)
}

// differsIn returns the finding for the part in which the replies differ most plainly.
func (p pair) differsIn() result.Kind {
	a, b := p.base, p.next
	switch {
	case p.outside:
		return result.OutsideTopFive
	case len(a.Calls) != len(b.Calls):
		return result.CallsDiffer
	case p.common == min(len(a.written), len(b.written)) && (a.Ending != b.Ending || a.Length != b.Length):
		return result.EndingsDiffer
	case a.Reasoning != b.Reasoning:
		return result.ReasoningDiffers
	case a.Text != b.Text:
		return result.TextDiffers
	}
	return result.CallsDiffer
}

var marks = strings.NewReplacer(reasoningMark, "⟦reasoning⟧", textMark, "⟦text⟧", callMark, "⟦tool call⟧")

func (p pair) parting() *result.Parting {
	const longest = 200
	rest := func(r *reply) string {
		text := plain.Clip(marks.Replace(r.written[p.common:]), longest)
		if p.base.Ending != p.next.Ending {
			text += "⟦" + string(cmp.Or(r.Ending, "no ending")) + "⟧"
		}
		return text
	}
	return &result.Parting{
		Prompt: p.prompt, Common: plain.Tail(marks.Replace(p.base.written[:p.common]), longest),
		Base: rest(p.base), New: rest(p.next), Error: p.next.Error,
	}
}

type pairs []pair

func (ps pairs) where(keep func(pair) bool) pairs {
	return lo.Filter(ps, func(p pair, _ int) bool { return keep(p) })
}

// kinds returns the pairs of each kind of request, if there are several.
func (ps pairs) kinds() []pairs {
	if kinds := lo.PartitionBy(ps, func(p pair) int { return p.kind }); len(kinds) > 1 {
		return kinds
	}
	return nil
}

// share returns that of the pairs which show a sign.
func (ps pairs) share(sign func(pair) bool) float64 {
	return float64(len(ps.where(sign))) / float64(max(1, len(ps)))
}

// difference returns the mean difference in log-probability, and the number of tokens behind it.
func (ps pairs) difference() (mean float64, tokens int) {
	for _, p := range ps {
		mean, tokens = mean+p.sum, tokens+p.tokens
	}
	return mean / float64(max(1, tokens)), tokens
}
