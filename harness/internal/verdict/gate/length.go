package gate

import (
	"cmp"
	"math"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A measure is one of a trial's mean lengths.
type measure int

const (
	prompt measure = iota
	reply
	request    // where a tool does not count prompt and reply apart
	roughReply // of unstreamed requests, from two medians; the first release has no more
	measures
)

func (m measure) String() string {
	return [measures]string{"prompts", "replies", "requests", "replies"}[m]
}

// A size is how much work a trial was. What is unknown is 0.
type size struct {
	lengths [measures]float64 // in tokens
	replies float64
	failed  bool // some requests are missing from the lengths
}

func anyFailed(sizes []size) bool {
	return slices.ContainsFunc(sizes, func(s size) bool { return s.failed })
}

// near reports whether two trials have nearly the same lengths, by every measure that both know.
func (s size) near(other size) bool {
	shared := false
	for m := range roughReply {
		g, allowed := gap{base: s.lengths[m], next: other.lengths[m]}, benchfile.LengthTolerance
		if m == reply {
			allowed *= 2 // single trials scatter more than the means, which are checked next
		}
		known := g.base > 0 && g.next > 0
		if (known || m == reply) && g.share() > allowed { // a side without replies generated nothing
			return false
		}
		shared = shared || known
	}
	return shared
}

// sizeOf derives from a trial's rates the lengths that it does not state.
func sizeOf(f benchfile.File, r benchfile.Result, endpoint string) size {
	value := func(unit string) float64 {
		for _, v := range r.Values {
			if v.Unit == unit {
				return max(0, v.Value)
			}
		}
		return 0
	}
	s := size{replies: value(benchfile.Replies), failed: value(benchfile.Failures) > 0}
	s.lengths = [measures]float64{value(benchfile.PromptLength), value(benchfile.ReplyLength), value(benchfile.RequestLength)}
	imported := slices.ContainsFunc(f.Comments, func(c benchfile.Pair) bool { return c.Key == benchfile.KeyImported })
	if !imported && endpoint == "" {
		return s // another benchmark may mean anything by these units
	}
	s.lengths[roughReply] = value(benchfile.EndToEndRate) * value(benchfile.E2EP50)
	if rate := value(benchfile.RequestRate); rate > 1/largest {
		output, total := value(benchfile.OutputRate)/rate, value(benchfile.TotalRate)/rate
		s.lengths[reply] = cmp.Or(s.lengths[reply], output)
		if output > 0 {
			s.lengths[prompt] = cmp.Or(s.lengths[prompt], value(benchfile.InputRate)/rate, max(0, total-output))
		} else {
			s.lengths[request] = cmp.Or(s.lengths[request], total)
		}
	}
	return s
}

// A gap is the two sides' mean lengths by one measure.
type gap struct {
	benchmark  string
	measure    measure
	base, next float64
	clear      bool // it is beyond the tolerance, and more than chance explains
}

// finding returns g as a finding of some kind. In a trend, run is where it was seen.
func (g gap) finding(kind result.Kind, run string) result.Finding {
	return result.Finding{Kind: kind, Load: g.benchmark, Name: g.measure.String(), Value: g.next, Against: g.base, Detail: run}
}

func tokens(mean float64) string { return plain.Number(plain.Round(mean, 4)) }

// share returns the part of the longer length that the shorter lacks.
func (g gap) share() float64 { return 1 - min(g.base, g.next)/max(g.base, g.next) }

// gaps compares the lengths that both sides know.
func (b *benchmark) gaps() []gap {
	const fewestReplies = 4 // assumed where neither side says
	var replies []float64
	for _, sizes := range b.sizes {
		for _, s := range sizes {
			if s.replies > 0 {
				replies = append(replies, s.replies)
			}
		}
	}
	if replies == nil {
		replies = []float64{fewestReplies}
	}
	var gaps []gap
	for m := range measures {
		var known [2][]float64
		for side, sizes := range b.sizes {
			for _, s := range sizes {
				if s.lengths[m] > 0 {
					known[side] = append(known[side], s.lengths[m])
				}
			}
		}
		if known[0] == nil || known[1] == nil || m == roughReply && gaps != nil {
			continue
		}
		g := gap{benchmark: b.name, measure: m, base: stat.Mean(known[0], nil), next: stat.Mean(known[1], nil)}
		longer, shorter := known[0], known[1]
		if g.next > g.base {
			longer, shorter = shorter, longer
		}
		g.clear = !benchfile.SameLength(g.base, g.next) && math.Abs(g.base-g.next) > byChance(longer, shorter, stat.Mean(replies, nil))
		gaps = append(gaps, g)
	}
	return gaps
}

// byChance returns how far apart chance can put two sides' mean lengths, given each trial's mean of so many replies.
// It is generous, because a gate asks after every trial.
func byChance(longer, shorter []float64, replies float64) float64 {
	const (
		sigmas    = 5    // for replies that vary by as much as their mean, until the trials show that they vary less
		enough    = 4    // trials of the longer side to show that: in fewer, a reply that ran on may be in each
		level     = 1e-4 // of the t-test on the trials
		oddEnding = 2    // replies of a trial that may end at once, though none has yet
	)
	n, m, length := float64(len(longer)), float64(len(shorter)), stat.Mean(longer, nil)
	spread := sigmas * length / math.Sqrt(replies)
	if n >= enough {
		variance := (n*stat.PopVariance(longer, nil) + m*stat.PopVariance(shorter, nil)) / (n + m - 2)
		t := distuv.StudentsT{Sigma: 1, Nu: n + m - 2}.Quantile(1 - level/2)
		spread = min(spread, max(t*math.Sqrt(max(0, variance)), oddEnding*length/replies))
	}
	return spread * math.Sqrt(1/n+1/m)
}

// checkLengths refuses sides that did unequal work. Failed requests also move
// the lengths, and then it is the failures that the verdict must report.
func (b *benchmark) checkLengths() error {
	if anyFailed(b.sizes[0]) || anyFailed(b.sizes[1]) {
		return nil
	}
	for _, g := range b.gaps() {
		if !g.clear {
			continue
		}
		advice := "send both the same requests"
		if g.measure == reply || g.measure == roughReply {
			advice = "find out why one side ends its replies sooner, or ask both for a length that every reply reaches"
		}
		return refuse(ErrUnequalWork, "the %v of %q have a mean of %s tokens in the baseline and %s in the new run, "+
			"so their speeds cannot be compared: %s", g.measure, b.name, tokens(g.base), tokens(g.next), advice)
	}
	return nil
}
