package gate

import (
	"math"
	"slices"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/mathext"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

const (
	// A share of failed requests is too high, whatever came before, if it is over highShare and clearly over usualShare.
	usualShare = 0.001
	highShare  = 0.005
	shareRise  = 2 // a lower one is too high if it has clearly risen by this factor
)

// A failureCount is the requests of some trials, which are 0 if unknown, and how many of them failed.
type failureCount struct{ failed, requests, trials float64 }

func (v *runSample) failures() failureCount {
	c := failureCount{failed: max(0, lo.Sum(v.values[benchfile.Failures])), trials: float64(v.count)}
	if replies := v.values[benchfile.Replies]; replies != nil {
		c.requests = c.failed + max(0, lo.Mean(replies))*c.trials
	}
	return c
}

func (c failureCount) plus(other failureCount) failureCount {
	return failureCount{c.failed + other.failed, c.requests + other.requests, c.trials + other.trials}
}

func (c failureCount) share() float64 { return c.failed / max(1, c.requests) }

// excess returns the p-value of c's failures, where their share is too high by itself or against the earlier runs, or else 1.
func (c failureCount) excess(earlier failureCount) float64 {
	p := 1.0
	if c.share() > highShare {
		p = chanceOfAtLeast(c.failed, c.requests, usualShare)
	}
	if c.share() > shareRise*earlier.share() { // if nothing had changed, each failure could as well have befallen any request
		p = min(p, chanceOfAtLeast(c.failed, c.failed+earlier.failed, c.requests/(c.requests+earlier.requests)))
	}
	return p
}

// chanceOfAtLeast returns the chance of k or more events in n tries, each with the chance p. k is above 0.
func chanceOfAtLeast(k, n, p float64) float64 { return mathext.RegIncBeta(k, n-k+1, p) }

// judgeFailures finds the runs in which too many requests failed, and holds them against the series until they have stopped.
func (s *series) judgeFailures() {
	n := len(s.Points)
	failing, suspect := lo.Map(s.Points, func(p result.TrendPoint, _ int) bool { return exceeds(p.Value, s.limit(0)) }), -1
	_, limited := s.thresholds.Find(benchfile.Failures)
	byShare := !limited && slices.ContainsFunc(s.counts, func(c failureCount) bool { return c.requests > 0 })
	if byShare {
		failing, suspect = s.failingByShare()
	}
	for i := 1; i < n; i++ {
		if failing[i] != failing[i-1] {
			s.record(result.StepChange, i, s.Points[i-1].Level, s.Points[i].Level)
		}
	}

	spell := lastSpell(failing, s.counts)
	switch clean, needed := n-spell.to, min(spell.failing, FewestRuns); {
	case spell.failing == 0 || clean >= needed && clean > spell.pause:
		spell.segment = segment{n - 1, n}
		if suspect > 0 {
			spell.from, s.since = suspect, suspect
			s.conclude(result.MayBeChance, 1)
		}
	case spell.from == 0 && clean <= spell.pause:
		s.conclude(result.EveryRunFails, 0)
	case clean <= spell.pause:
		s.since = spell.from
		s.conclude(result.Regressed, 0)
	default:
		s.since = spell.from
		s.conclude(result.MayBeMended, needed-clean)
	}

	level := func(p result.TrendPoint) float64 { return p.Level }
	before, during := s.Points[max(0, spell.from-1)], s.Points[spell.from:spell.to]
	s.compare(before.Level, lo.MeanBy(during, level), 1, len(during))
	if last := s.counts[n-1]; byShare {
		s.Threshold = min(shareRise*s.Base, highShare*last.requests/last.trials)
	}
}

// failingByShare gives the runs levels by their share of failed requests, and says of each run whether its level is too high.
// suspect is where the last level begins if it is nearly so, and otherwise -1.
func (s *series) failingByShare() (failing []bool, suspect int) {
	sized := func(c failureCount) bool { return c.requests > 0 }
	known, _ := lo.Find(s.counts, sized)
	sums := []failureCount{{}}
	for i, c := range s.counts {
		if !sized(c) { // the runs of a series have one workload
			s.counts[i].requests = max(c.failed, known.requests/known.trials*c.trials)
		}
		sums = append(sums, sums[i].plus(s.counts[i]))
	}
	pooled := func(of segment) failureCount {
		a, b := sums[of.from], sums[of.to]
		return failureCount{b.failed - a.failed, max(b.failed-a.failed, b.requests-a.requests), b.trials - a.trials}
	}
	edges := partition(len(s.counts), 1, func(level segment) float64 { // by the deviance of Poisson counts
		c := pooled(level)
		return stepCost - 2*c.failed*math.Log(max(c.share(), 1/largest))
	})

	var sound failureCount
	alpha := trendAlpha / float64(len(s.counts)) // a level may begin at any run
	for i, from := range edges[:len(edges)-1] {
		c := pooled(segment{from, edges[i+1]})
		p := c.excess(sound)
		suspect = lo.Ternary(p <= nearMiss*alpha, from, -1)
		if p > nearMiss*alpha {
			sound = sound.plus(c)
		}
		for point := from; point < edges[i+1]; point++ {
			s.Points[point].Level = c.failed / c.trials
			failing = append(failing, p <= alpha || from == 0 && suspect == 0)
		}
	}
	return failing, suspect
}

// A spell lasts from one failing run to another, with fewer than FewestRuns others between any two.
type spell struct {
	segment
	failing int // how many of its runs
	pause   int // the most runs in a row within it that were not failing, or had no failure themselves
}

func lastSpell(failing []bool, counts []failureCount) (s spell) {
	quiet := 0
	for i, fails := range failing {
		switch {
		case !fails:
		case s.failing == 0 || i-s.to >= FewestRuns:
			s = spell{segment: segment{i, i + 1}, failing: 1}
		default:
			s = spell{segment{s.from, i + 1}, s.failing + 1, max(s.pause, quiet)}
		}
		quiet = lo.Ternary(fails && (counts[i].failed > 0 || i == s.from), 0, quiet+1)
	}
	return s
}
