package gate

import (
	"fmt"
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A course is a TrendSeries with its working.
type course struct {
	result.TrendSeries
	thresholds benchfile.Thresholds
	exact      bool   // it is declared so, and the trials of each run agree
	since      int    // the point that Since will name, or -1
	unfit      string // why its last run may not pass, however fast it is; or ""
}

func newCourse(benchmark string, unit benchfile.Unit, thresholds benchfile.Thresholds) *course {
	c := &course{thresholds: thresholds, exact: unit.Exact, since: -1}
	c.Benchmark, c.Metric, c.Unit, c.HigherIsBetter = benchmark, benchfile.MetricName(unit.Name), unit.Name, unit.Better == benchfile.Higher
	return c
}

// add makes one point of a run's trials.
func (c *course) add(v *visit) {
	values := v.values[c.Unit]
	value := mean(values, v.count) // a trial that reports no failed requests had none
	if c.Unit != benchfile.Failures {
		steady := slices.Min(values) == slices.Max(values)
		c.exact = c.exact && steady
		switch {
		case steady:
			value = values[0]
		case multiplies(c.Unit, values):
			value = stat.GeometricMean(values, nil)
		default:
			value = stat.Mean(values, nil)
		}
	}
	c.Points = append(c.Points, result.TrendPoint{Run: v.run, Value: value, Level: value})
}

// sign is that of a change for the worse.
func (c *course) sign() float64 {
	if c.HigherIsBetter {
		return -1
	}
	return 1
}

func (c *course) limit(base float64) float64 {
	if c.Unit == benchfile.Failures {
		allowed, _ := c.thresholds.Find(benchfile.Failures)
		return allowed.Amount
	}
	return allowance(c.thresholds, c.Unit, base)
}

// beyond reports whether to is worse than from by more than so many thresholds.
func (c *course) beyond(from, to, thresholds float64) bool {
	return exceeds(c.sign()*(to-from), thresholds*c.limit(from))
}

// scale returns what a change from base is a fraction of, or 1 and false.
func (c *course) scale(base float64) (_ float64, relative bool) {
	if c.Unit == benchfile.Failures || c.Unit == benchfile.PassRatio || math.Abs(base) <= 1/largest {
		return 1, false
	}
	return math.Abs(base), true
}

func (c *course) record(kind result.ChangeKind, point int, from, to float64) {
	scale, relative := c.scale(from)
	c.Changes = append(c.Changes, result.TrendChange{
		Kind: kind, Run: c.Points[point].Run, From: from, To: to, Relative: relative, Change: (to - from) / scale, Worse: c.sign()*(to-from) > 0,
	})
}

// compare sets the two levels that the outcome is about.
func (c *course) compare(base, next float64, baseRuns, nextRuns int) {
	var scale float64
	scale, c.Relative = c.scale(base)
	c.Base, c.New, c.BaseTrials, c.NewTrials = base, next, baseRuns, nextRuns
	c.Change, c.Threshold = (next-base)/scale, c.limit(base)/scale
}

// doubt leaves the course undecided until later runs show whether a move lasts.
func (c *course) doubt(why string) {
	c.Outcome, c.RunsNeeded, c.Note = result.Undecided, 1, why+": needs at least 1 more run"
}

func (c *course) wantRuns(n int, why string) {
	c.Outcome, c.RunsNeeded, c.Note = result.Undecided, n, why+": needs "+plain.Count(n, "more run")
}

// estimated reports whether the course needs statistics, and so shares in the chance of a false alarm.
func (c *course) estimated() bool {
	return c.Unit != benchfile.Failures && !c.exact && len(c.Points) >= FewestRuns
}

// judge finds the course's changes and gives it an outcome. alpha is its share of the chance of a false alarm.
func (c *course) judge(alpha float64) {
	n := len(c.Points)
	c.Outcome = result.Passed
	c.compare(c.Points[0].Value, c.Points[n-1].Value, 1, 1)
	switch {
	case c.estimated():
		newFit(c, alpha).judge()
	case c.Unit == benchfile.Failures:
		c.judgeFailures()
	case c.exact && n > 1:
		c.judgeExact()
	case c.exact:
		c.wantRuns(1, "too few runs")
	default:
		c.wantRuns(FewestRuns-n, fmt.Sprintf("too few runs, %d of %d", n, FewestRuns))
	}
}

// judgeFailures needs no significance, as in the gate: latencies leave those requests out.
func (c *course) judgeFailures() {
	failing := func(i int) bool { return exceeds(c.Points[i].Value, c.limit(0)) }
	start, last := 0, len(c.Points)-1
	for i := 1; i <= last; i++ {
		if failing(i) != failing(i-1) {
			c.record(result.StepChange, i, c.Points[i-1].Value, c.Points[i].Value)
			start = i
		}
	}
	if failing(last) && start == 0 {
		c.Outcome, c.Note = result.Undecided, "requests fail in every run"
	} else if failing(last) {
		c.Outcome, c.since = result.Failed, start
		c.compare(c.Points[start-1].Value, c.Points[last].Value, 1, 1)
	}
}

// judgeExact takes every move for a change, and holds the last run against the best.
func (c *course) judgeExact() {
	best := c.Points[0].Value
	for i := 1; i < len(c.Points); i++ {
		before, now := c.Points[i-1].Value, c.Points[i].Value
		if now != before {
			c.record(result.StepChange, i, before, now)
		}
		best = c.sign() * min(c.sign()*best, c.sign()*now)
		if !c.beyond(best, now, 1) {
			c.since = -1
		} else if c.since < 0 {
			c.since = i
		}
	}
	c.Note = "exact"
	if c.since >= 0 {
		c.Outcome = result.Failed
		c.compare(best, c.New, 1, 1)
	}
}
