package outputs

import (
	"strings"
	"unicode/utf8"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
)

// After a near tie two sound replies differ in everything, but either is as likely as the other to be the shorter,
// to lack a part or to end in nonsense. So what comes after a parting is judged by whether it goes one way.

// A shift is a way in which a new reply can differ from the baseline's.
type shift struct {
	kind  result.Kind
	could func(pair) bool // show it
	shows func(pair) bool
	share float64 // of the pairs that could, which may go one way by chance
}

// mostOfAKind is the share of one kind of request that may go one way by chance. Each kind has few, and there may be many kinds.
const mostOfAKind = 0.75

// of returns the pairs that show s, if far more do than the other way round: of all, or of one kind of request.
func (s shift) of(ps pairs) pairs {
	showing := s.among(ps)
	s.share = mostOfAKind
	for _, kind := range ps.kinds() {
		if showing == nil {
			showing = s.among(kind)
		}
	}
	return showing
}

func (s shift) among(ps pairs) pairs {
	const byChance = 2
	showing := ps.where(s.could).where(s.shows)
	against := ps.where(func(p pair) bool { return s.could(p.reversed()) && s.shows(p.reversed()) })
	if float64(len(showing)-len(against)) > max(byChance, s.share*float64(len(ps.where(s.could)))) {
		return showing
	}
	return nil
}

// reversed returns the shift in the other direction.
func (s shift) reversed() shift {
	return shift{s.kind, func(p pair) bool { return s.could(p.reversed()) }, func(p pair) bool { return s.shows(p.reversed()) }, s.share}
}

// reshapings are the shifts in what a reply is made of. They count in both directions.
var reshapings = []shift{
	losing(result.CallsDiffer, func(r *reply) bool { return r.Calls != nil }),
	{
		kind: result.CallsDiffer, share: 0.5,
		could: func(p pair) bool { return p.base.Calls != nil && p.next.Calls != nil && p.base.hasArguments() },
		shows: func(p pair) bool { return !p.next.hasArguments() },
	},
	losing(result.ReasoningDiffers, func(r *reply) bool { return r.Reasoning != "" }),
	losing(result.TextDiffers, func(r *reply) bool { return r.Text != "" }),
	{
		kind: result.Resized, share: 0.5,
		could: func(p pair) bool { return p.base.Length != p.next.Length || p.base.Ending != record.AtLimit },
		shows: func(p pair) bool { return p.parts() && (p.cutShort() || 2*p.next.Length < p.base.Length) },
	},
}

// losing returns the shift in which a reply lacks a part. One that reached its limit while still reasoning shows nothing of the rest.
func losing(kind result.Kind, has func(*reply) bool) shift {
	unfinished := func(r *reply) bool {
		return r.Ending == record.AtLimit && r.Reasoning != "" && r.Text == "" && r.Calls == nil
	}
	return shift{
		kind: kind, share: 0.5,
		could: func(p pair) bool { return has(p.base) && (has(p.next) || !unfinished(p.next)) },
		shows: func(p pair) bool { return !has(p.next) },
	}
}

// nonsense returns the shifts to a reply that ends in what no sound model would write.
func nonsense(wrote map[*reply]runs) []shift {
	always := func(pair) bool { return true }
	undecoded := func(r *reply) bool { return strings.Count(r.written, string(utf8.RuneError)) > 2 } // the limit may split one character
	return []shift{
		{result.Looping, always, func(p pair) bool { return repetition(p.ending(p.next)) > repetition(p.ending(p.base)) }, 0.25},
		{result.Garbled, always, func(p pair) bool { return wrote[p.base].lack(p.ending(p.next)) }, 0.25},
		{result.Garbled, always, func(p pair) bool { return undecoded(p.next) && !undecoded(p.base) }, 0.25},
	}
}

// ending returns the last bytes of one of the replies: no more than the new one has after their parting.
func (p pair) ending(r *reply) string {
	const most = 64
	return r.written[max(0, len(r.written)-min(most, len(p.next.written)-p.common)):]
}

// runs is a set of the runs of three bytes in some texts.
type runs map[string]bool

const runLength = 3

func (set runs) add(text string) runs {
	for i := range len(text) - runLength + 1 {
		set[text[i:i+runLength]] = true
	}
	return set
}

// lack reports whether three quarters of the runs of a text of some length are not in the set.
func (set runs) lack(text string) bool {
	const fewest = 16
	all, known := len(text)-runLength+1, 0
	for i := range all {
		if set[text[i:i+runLength]] {
			known++
		}
	}
	return all >= fewest && 4*known < all
}

// repetition is 1 if a text says one thing over and over: at most a quarter of its runs differ.
// It is 2 if that thing is a single character, and otherwise 0.
func repetition(text string) int {
	switch all, different := len(text)-runLength+1, len(runs{}.add(text)); {
	case all <= 0 || 4*different > all:
		return 0
	case different == 1:
		return 2
	}
	return 1
}
