package gate

import (
	"math"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// workUnits say what a trial's requests and replies held. The gate asks that they agree.
var workUnits = append([]string{benchfile.PromptLength, benchfile.ReplyLength}, benchfile.Shares...)

// ofRequests are the settings of a setup that change what a server is asked.
var ofRequests = []string{"route", "token-ids", "exact-lengths", "extra-body", "drop-fields", "temperature", "stop"}

// shiftSigmas is how many standard errors a shift must exceed. Every trial repeats the same prompts, and a harmless change
// may alter their greedy replies in the same way each time. So the error is that of one trial, however many there are.
const shiftSigmas = 3.5

// sameRequests reports whether slobench asked one model exactly the same on both sides.
func (b *benchmark) sameRequests() bool {
	return b.settings.size.own && !b.otherModel &&
		!slices.ContainsFunc(b.setups, func(f result.Finding) bool { return slices.Contains(ofRequests, f.Name) })
}

// shifts returns a failed row for each way in which the sides did other work for the same requests.
func (b *benchmark) shifts(thresholds benchfile.Thresholds) (rows []*row) {
	whole := func(s size, _ int) bool { return s.failed == 0 && s.own }
	base, next := lo.Filter(b.base.sizes, whole), lo.Filter(b.next.sizes, whole)
	counts := known(slices.Concat(base, next), func(s size) float64 { return s.replies })
	if !b.sameRequests() || len(base) == 0 || len(next) == 0 || len(counts) == 0 {
		return nil
	}
	byChance := shiftSigmas * math.Sqrt(2/lo.Mean(counts)) // for a figure whose standard deviation is 1
	add := func(unit string, was, now float64, relative bool) {
		c := comparisonOf(b.name, benchfile.Unit{Name: unit})
		c.BaseTrials, c.NewTrials, c.Base, c.New = len(base), len(next), was, now
		c.Relative, c.HigherIsBetter = relative, now < was
		c.Change, c.Threshold = (now-was)/lo.Ternary(relative, was, 1), benchfile.LengthTolerance
		entry, named := thresholds.Find(c.Metric)
		if named {
			c.Threshold = entry.Amount / 100
		}
		if !entry.Off && exceeds(math.Abs(c.Change), c.Threshold) {
			r := &row{Comparison: c}
			r.conclude(result.Finding{Kind: result.WorkShifted})
			rows = append(rows, r)
		}
	}

	gaps := gapsBetween(base, next)
	// Chance moves the prompts only where a faster side gets further, or where they quote earlier replies.
	fixedPrompts := slices.Min(counts) == slices.Max(counts) &&
		!slices.ContainsFunc(gaps, func(g gap) bool { return g.measure == reply && g.share() > notedGap })
	stated := base[0].shares != nil && next[0].shares != nil
	for _, g := range gaps {
		beyondChance := math.Abs(math.Log(g.next/g.base)) > byChance // for lengths that vary by as much as their mean
		if g.measure == reply && stated {
			variance := func(s size) float64 { return s.spread * s.spread }
			beyondChance = math.Abs(g.next-g.base) > byChance*math.Sqrt((lo.MeanBy(base, variance)+lo.MeanBy(next, variance))/2)
		}
		if g.measure <= reply && g.clear && (beyondChance || g.measure == prompt && fixedPrompts) {
			add(workUnits[g.measure], g.base, g.next, true)
		}
	}
	if !stated {
		return rows
	}
	for _, unit := range benchfile.Shares {
		share := func(s size) float64 { return min(1, s.shares[unit]) }
		was, now := lo.MeanBy(base, share), lo.MeanBy(next, share)
		if both := (was + now) / 2; math.Abs(now-was) > byChance*math.Sqrt(both*(1-both)) {
			add(unit, was, now, false)
		}
	}
	return rows
}
