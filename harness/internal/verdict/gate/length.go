package gate

import (
	"cmp"
	"math"
	"slices"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/slobench/slobench/harness/internal/result"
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
	failed  float64            // requests that are missing from the lengths
	spread  float64            // the standard deviation of the replies' lengths, where it has shares
	shares  map[string]float64 // by unit; nil in a file that does not state them

	ofServer bool // it is no other kind of benchmark
	own      bool // and slobench measured it
}

func anyFailed(sizes []size) bool {
	return slices.ContainsFunc(sizes, func(s size) bool { return s.failed > 0 })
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

// amount returns a trial's figure in some unit, or 0 if it has none above that.
func amount(r benchfile.Result, unit string) float64 {
	v, _ := lo.Find(r.Values, func(v benchfile.Value) bool { return v.Unit == unit })
	return max(0, v.Value)
}

// sizeOf derives from a trial's rates the lengths that it does not state.
func sizeOf(f benchfile.File, r benchfile.Result, endpoint string) size {
	value := func(unit string) float64 { return amount(r, unit) }
	s := size{replies: value(benchfile.Replies), failed: value(benchfile.Failures)}
	s.lengths = [measures]float64{value(benchfile.PromptLength), value(benchfile.ReplyLength), value(benchfile.RequestLength)}
	imported := slices.ContainsFunc(f.Comments, func(c benchfile.Pair) bool { return c.Key == benchfile.KeyImported })
	if !imported && endpoint == "" {
		return s // another benchmark may mean anything by these units
	}
	s.ofServer, s.own = true, !imported
	if s.own && f.StatesShares() {
		s.spread = value(benchfile.ReplySpread)
		s.shares = lo.SliceToMap(benchfile.Shares, func(unit string) (string, float64) { return unit, value(unit) })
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
	measure    measure
	base, next float64
	clear      bool // it is beyond the tolerance, and more than chance explains
}

// finding returns g as a finding of some kind. In a trend, run is where it was seen.
func (g gap) finding(kind result.Kind, benchmark, run string) result.Finding {
	return result.Finding{Kind: kind, Load: benchmark, Name: g.measure.String(), Value: g.next, Against: g.base, Run: run}
}

func tokens(mean float64) string { return plain.Number(plain.Round(mean, 4)) }

// share returns the part of the longer length that the shorter lacks.
func (g gap) share() float64 { return 1 - min(g.base, g.next)/max(g.base, g.next) }

// gapsBetween compares the lengths that both sides know.
func gapsBetween(base, next []size) (gaps []gap) {
	const fewestReplies = 4 // assumed where neither side says
	replies := known(slices.Concat(base, next), func(s size) float64 { return s.replies })
	if len(replies) == 0 {
		replies = []float64{fewestReplies}
	}
	for m := range measures {
		length := func(s size) float64 { return s.lengths[m] }
		longer, shorter := known(base, length), known(next, length)
		if len(longer) == 0 || len(shorter) == 0 || m == roughReply && gaps != nil {
			continue
		}
		g := gap{measure: m, base: stat.Mean(longer, nil), next: stat.Mean(shorter, nil)}
		if g.next > g.base {
			longer, shorter = shorter, longer
		}
		g.clear = !benchfile.SameLength(g.base, g.next) && math.Abs(g.base-g.next) > byChance(longer, shorter, stat.Mean(replies, nil))
		gaps = append(gaps, g)
	}
	return gaps
}

// known returns one figure of each size that has it.
func known(sizes []size, figure func(size) float64) []float64 {
	return lo.FilterMap(sizes, func(s size, _ int) (float64, bool) { return figure(s), figure(s) > 0 })
}

func (g gap) isClear() bool { return g.clear }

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

// gaps compares the sides' lengths. Where slobench made the prompts of generated text, only a tokenizer or a template sets
// their counts apart, and that does not make the sides unlike.
func (b *benchmark) gaps() []gap {
	gaps := gapsBetween(b.base.sizes, b.next.sizes)
	if s := b.settings.size; s.own && s.lengths[reply] > 0 && len(gaps) > 0 && gaps[0].measure == prompt {
		gaps[0].clear = false
	}
	return gaps
}

// checkLengths refuses sides that were given unequal work. Where they were asked the same, or failed requests have moved
// the lengths, that is for the verdict to report.
func (b *benchmark) checkLengths() error {
	g, found := lo.Find(b.gaps(), gap.isClear)
	if !found || b.sameRequests() || anyFailed(b.base.sizes) || anyFailed(b.next.sizes) {
		return nil
	}
	advice := "send both the same requests"
	if g.measure == reply || g.measure == roughReply {
		advice = "find out why one side ends its replies sooner, or ask both for a length that every reply reaches"
	}
	return refuse(ErrUnequalWork, "the %v of %q have a mean of %s tokens in the baseline and %s in the new run, "+
		"so their speeds cannot be compared: %s", g.measure, b.name, tokens(g.base), tokens(g.next), advice)
}
