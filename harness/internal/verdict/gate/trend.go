package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/history"
)

const (
	// FewestRuns is how many a noisy metric needs: two on each side of a change, and one that may be an outlier.
	FewestRuns = 2*shortestLevel + 1
	// trendAlpha is the chance that a trend of steady runs names any change, for better or worse.
	// It is well below 1%, because a trend is judged again after every night.
	trendAlpha = 0.003
)

// Trend finds where each metric changed over a series of runs, and fails while a worsening
// beyond its threshold stands, or if the last run failed by itself. A run is the sample, and h holds at least one.
func Trend(h history.History, thresholds benchfile.Thresholds) (result.Trend, error) {
	t, err := newTimeline(h)
	if err != nil {
		return result.Trend{}, err
	}
	all, err := t.gated(thresholds)
	if err != nil {
		return result.Trend{}, err
	}
	judgeAll(all)

	v := result.Trend{Schema: 1, Runs: t.runs, Series: []result.TrendSeries{}}
	for _, track := range t.tracks {
		t.noteTrack(track)
		v.Simulated = v.Simulated || track.settings[0].endpoint == "simulated"
		for _, c := range track.series {
			t.weigh(c)
			if !c.spotless() {
				v.Series = append(v.Series, c.named(t.runs))
			}
		}
	}
	v.Findings, v.LastRun = lo.Uniq(t.notes), t.last
	t.conclude(&v)
	return v, nil
}

// gated gives each track a series for each gated metric, and returns them all.
func (t *timeline) gated(thresholds benchfile.Thresholds) (all []*series, _ error) {
	if len(t.tracks) == 0 {
		return nil, nil
	}
	reported := lo.FlatMap(t.tracks, func(track *track, _ int) []string { return track.units })
	if err := checkNames(thresholds, reported); err != nil {
		return nil, err
	}
	for _, track := range t.tracks {
		units, err := gatedUnits(thresholds, track.units, track.units, t.files)
		if err != nil {
			return nil, err
		}
		for _, unit := range units {
			track.series = append(track.series, t.follow(track, unit, thresholds)...)
		}
		all = append(all, track.series...)
	}
	if lo.EveryBy(all, (*series).spotless) {
		return nil, nothingTo("follow")
	}
	return all, nil
}

// follow returns one metric of a track as one series, or as one for each SLO if it counts what met the SLO.
func (t *timeline) follow(of *track, unit benchfile.Unit, thresholds benchfile.Thresholds) (all []*series) {
	restsOnSLO := lo.SomeBy([]string{benchfile.PassRatio, benchfile.Goodput, benchfile.Capacity, benchfile.Recovery}, func(name string) bool {
		return strings.HasSuffix(unit.Name, name) // a class's unit begins with its name
	})
	sloOf := func(v *runSample) string { return lo.Ternary(restsOnSLO, v.slo, "") }
	parts := lo.PartitionBy(of.samples, sloOf)
	for i, samples := range parts {
		c := newSeries(t.label(of), unit, thresholds)
		c.track, c.slo = of, sloOf(samples[0])
		if len(parts) > 1 {
			c.Benchmark += fmt.Sprintf(" (SLO %d)", i+1)
		}
		t.fill(c, unit, samples)
		if len(c.Points) > 0 {
			all = append(all, c)
		}
	}
	return all
}

// fill gives a series a point for each run that measured it.
func (t *timeline) fill(c *series, unit benchfile.Unit, samples []*runSample) {
	c.unfit = c.track.doubt
	about := result.Finding{Load: c.Benchmark, Name: c.Metric}
	var before []float64
	for _, v := range samples {
		name, values := t.runs[v.run].Name, v.values[unit.Name]
		switch {
		case unit.Name == benchfile.Failures:
			c.add(v)
			continue
		case v.unlike != nil || values == nil:
		case before != nil && collapsed(unit, before, values):
			t.note(result.ZeroLeftOut, name, about)
			c.unfit = cmp.Or(c.unfit, result.Finding{
				Kind: result.FellToZero, Load: c.Benchmark, Name: c.Metric, Value: slices.Min(values), Run: t.runs[v.run].Label(),
			})
		default:
			c.add(v)
			before, c.unfit = values, c.track.doubt
		}
		if len(values) < v.count && len(c.Points) > 0 {
			t.note(result.NotInTrials, name, about)
		}
	}
}

// judgeAll shares the chance of a false alarm among the series.
func judgeAll(all []*series) {
	tests := max(1, lo.CountBy(all, (*series).estimated))
	for _, c := range all {
		c.judge(trendAlpha / float64(tests))
	}
}

// weigh corrects the outcome of a series that does not span the timeline. To stop measuring mends nothing, and passes nothing.
func (t *timeline) weigh(c *series) {
	of, heirs := c.track, t.heirs(c)
	replaced := len(heirs) > 0 || t.hasNeighbour(of, +1)
	stands := c.since >= 0 && !c.mendedIn(heirs)
	missed := cmp.Or(t.missedBy(c.last()), t.overdue(of))
	// A new benchmark that has come to stay must not vanish either, and a new setup must show itself before anything passes.
	added := c.first() > of.runs[0] || (missed == 0 || len(of.runs) == 1) && !t.hasNeighbour(of, -1) && t.established(c.first())
	switch {
	case replaced && stands:
		c.conclude(lo.Ternary(c.Outcome == result.Failed, result.Unmended, result.Unsettled), 0)
	case replaced:
		c.conclude(result.Replaced, 0)
	case c.Outcome == result.Failed:
	case c.unfit.Kind != "" && t.missedBy(of.last()) == 0:
		c.conclude(result.LastRunUnlike, 0)
		t.doubt = cmp.Or(t.doubt, c.unfit)
	case c.Why.Kind == result.TooFewRuns && added:
		c.Outcome, c.Why.Kind = result.Unchecked, result.NewSeries
	case missed > 0 && benchfile.SaturatedAt(c.Benchmark) > 0: // each gate finds its own
		c.conclude(result.Discontinued, 0)
	case missed > 0:
		c.conclude(result.NotInLastRun, 1)
		c.Why.Count = missed
	case c.Outcome == result.Undecided && len(t.runs)-c.last() > FewestRuns:
		c.conclude(result.Discontinued, 0)
	}
}

// heirs returns the series that measured the same metric after c had ended, under another setup or SLO, the earliest first.
func (t *timeline) heirs(c *series) (heirs []*series) {
	for _, track := range t.namesakes(c.track.name) {
		for _, other := range track.series {
			if other.Unit == c.Unit && (other.first() > c.last() || track == c.track && other.last() > c.last()) {
				heirs = append(heirs, other)
			}
		}
	}
	slices.SortStableFunc(heirs, func(a, b *series) int { return cmp.Compare(a.last(), b.last()) })
	return heirs
}

// mendedIn reports whether the heirs of a series have made up for its worsening. The jump from one setup to the next
// is put down to the setup, unless only the model changed and the same requests are now served better.
func (s *series) mendedIn(heirs []*series) bool {
	standard, level, before := s.Base, s.New, s
	for _, heir := range heirs {
		start := heir.Points[0].Level
		if heir.beyond(start, heir.Points[0].Value, 1) { // it was mended in the second run
			start = heir.Points[0].Value
		}
		switch {
		case s.sign*(start-level) <= 0 && heir.slo == before.slo && before.track.sameButForModel(heir.track):
		case strings.HasSuffix(s.Unit, benchfile.PassRatio):
			standard = min(1, standard+start-level)
		case multiplies(s.Unit, []float64{standard, start, level}):
			standard *= start / level
		default:
			standard += start - level
		}
		level, before = heir.Points[len(heir.Points)-1].Level, heir
	}
	if len(heirs) == 0 || len(before.Points) < shortestLevel {
		return false
	}
	return lo.EveryBy(before.Points[len(before.Points)-shortestLevel:], func(p result.TrendPoint) bool {
		if s.Unit == benchfile.Failures { // they are to be rare under any setup
			return before.Outcome == result.Passed && p.Level <= max(s.limit(0), (s.Base+s.New)/2)
		}
		return !s.beyond(standard, p.Level, 1)
	})
}

// established reports whether a benchmark that could be judged before a run is still measured in it.
func (t *timeline) established(run int) bool {
	return slices.ContainsFunc(t.tracks, func(other *track) bool {
		return other.runs[0] < run && other.last() >= run && len(other.runs) >= FewestRuns
	})
}

// conclude takes the outcome of the gravest series. Nothing passes on the strength of earlier runs alone.
func (t *timeline) conclude(v *result.Trend) {
	var worst result.TrendSeries
	at, passed := 0, lo.CountBy(v.Series, func(s result.TrendSeries) bool { return s.Outcome == result.Passed })
	for i, s := range v.Series {
		if s.Outcome != result.Unchecked && cmp.Or(
			cmp.Compare(s.Outcome.Severity(), worst.Outcome.Severity()),
			cmp.Compare(min(1, len(s.Since)), min(1, len(worst.Since))),
			cmp.Compare(s.RunsNeeded, worst.RunsNeeded),
			cmp.Compare(math.Abs(s.Change)/s.Threshold, math.Abs(worst.Change)/worst.Threshold), // 0/0 sorts lowest
		) > 0 {
			worst, at = s, i
		}
	}
	switch {
	case worst.Outcome != result.Failed && t.last.Effect() == result.Failed:
		v.Why = result.Finding{Kind: result.LastRunFailed, Run: t.runs[len(t.runs)-1].Label()}
	case worst.Outcome == result.Undecided && t.doubt.Kind != "":
		v.Why = t.doubt
	case worst.Outcome == result.Failed || worst.Outcome == result.Undecided:
		v.Why, v.DecidedBy = worst.Why, &at
	case passed == 0:
		v.Why = result.Finding{Kind: result.NoSeries, Needed: FewestRuns}
	case t.last.Kind != "":
		v.Why = result.Finding{Kind: result.LastRunUnusable, Needed: 1}
	default:
		v.Why = result.Finding{Kind: result.NoneRegressed, Count: passed, Of: len(lo.Uniq(t.owners))}
	}
	v.Outcome, v.RunsNeeded = v.Why.Effect(), v.Why.Needed
}

// A series is a TrendSeries with its working.
type series struct {
	result.TrendSeries
	track      *track
	slo        string         // if the metric rests on one
	counts     []failureCount // of each point, if the metric is failed requests
	thresholds benchfile.Thresholds
	sign       float64        // of a change for the worse
	exact      bool           // it is declared so, and the trials of each run agree
	since      int            // the point that Since will name, or -1
	unfit      result.Finding // why its last run may not pass, however fast it is, if so
}

func newSeries(benchmark string, unit benchfile.Unit, thresholds benchfile.Thresholds) *series {
	named := result.TrendSeries{Comparison: comparisonOf(benchmark, unit)}
	return &series{TrendSeries: named, thresholds: thresholds, sign: -float64(unit.Better), exact: unit.Exact, since: -1}
}

// add makes one point of a run's trials.
func (s *series) add(v *runSample) {
	values := v.values[s.Unit]
	var value float64
	switch {
	case s.Unit == benchfile.Failures:
		value = mean(values, v.count) // a trial that reports no failed requests had none
		s.counts = append(s.counts, v.failures())
	case slices.Min(values) == slices.Max(values):
		value = values[0]
	case multiplies(s.Unit, values):
		value, s.exact = stat.GeometricMean(values, nil), false
	default:
		value, s.exact = stat.Mean(values, nil), false
	}
	s.Points = append(s.Points, result.TrendPoint{Run: v.run, Value: value, Level: value})
}

func (s *series) first() int { return s.Points[0].Run }
func (s *series) last() int  { return s.Points[len(s.Points)-1].Run }

// spotless reports whether the series is of failed requests and there were none, which is not worth showing.
func (s *series) spotless() bool {
	return s.Unit == benchfile.Failures && lo.EveryBy(s.Points, func(p result.TrendPoint) bool { return p.Value == 0 })
}

func (s *series) limit(base float64) float64 { return allowance(s.thresholds, s.Unit, base) }

// beyond reports whether to is worse than from by more than so many thresholds.
func (s *series) beyond(from, to, thresholds float64) bool {
	return exceeds(s.sign*(to-from), thresholds*s.limit(from))
}

func (s *series) record(kind result.ChangeKind, point int, from, to float64) {
	scale, relative := scaleOf(s.Unit, from)
	s.Changes = append(s.Changes, result.TrendChange{
		Kind: kind, Run: s.Points[point].Run, From: from, To: to, Relative: relative, Change: (to - from) / scale, Worse: s.sign*(to-from) > 0,
	})
}

// compare sets the two levels that the outcome is about.
func (s *series) compare(base, next float64, baseRuns, nextRuns int) {
	var scale float64
	scale, s.Relative = scaleOf(s.Unit, base)
	s.Base, s.New, s.BaseTrials, s.NewTrials = base, next, baseRuns, nextRuns
	s.Change, s.Threshold = (next-base)/scale, s.limit(base)/scale
	s.Floor = s.Relative && s.limit(0) > 0 && s.limit(base) == s.limit(0)
}

// conclude gives the series its outcome, with the number of further runs that would help.
func (s *series) conclude(kind result.Kind, runsNeeded int) {
	s.Why = result.Finding{Kind: kind, Needed: runsNeeded}
	s.Outcome, s.RunsNeeded = s.Why.Effect(), runsNeeded
}

// named returns the series with the names of the runs that it speaks of.
func (s *series) named(runs []result.TrendRun) result.TrendSeries {
	for i, change := range s.Changes {
		s.Changes[i].Name = runs[change.Run].Name
	}
	if s.since >= 0 {
		s.Since = runs[s.Points[s.since].Run].Label()
	}
	if from := s.acceptFrom(); from > 0 {
		s.AcceptFrom = runs[from].Name
	}
	return s.TrendSeries
}

// acceptFrom returns the run at which a history would have to begin to be rid of what more runs will not settle, or 0.
func (s *series) acceptFrom() int {
	switch {
	case s.Why.Kind == result.NotInLastRun:
		return s.last() + 1
	case s.Outcome != result.Failed && s.Why.Kind != result.OnlyFirstRun && s.Why.Kind != result.Unsettled:
		return 0
	case s.Why.Kind == result.Unmended, s.Why.Kind == result.Unsettled:
		return s.last() + 1
	case s.Unit == benchfile.Failures: // only a threshold allows them
		return 0
	case s.since == 0: // a drift
		return s.last()
	}
	step, _, _ := lo.FindLastIndexOf(s.Changes, func(c result.TrendChange) bool { return c.Kind == result.StepChange && c.Worse })
	return max(s.Points[s.since].Run, step.Run)
}

// estimated reports whether the series needs statistics, and so shares in the chance of a false alarm.
func (s *series) estimated() bool {
	return s.Unit != benchfile.Failures && !s.exact && len(s.Points) >= FewestRuns
}

// judge finds the series's changes and gives it an outcome. alpha is its share of the chance of a false alarm.
func (s *series) judge(alpha float64) {
	n := len(s.Points)
	s.conclude(result.WithinThreshold, 0)
	s.compare(s.Points[0].Value, s.Points[n-1].Value, 1, 1)
	switch {
	case s.estimated():
		newFit(s, alpha).judge()
	case s.Unit == benchfile.Failures:
		s.judgeFailures()
	case s.exact && n > 1:
		s.judgeExact()
	default:
		fewest := FewestRuns
		if s.exact {
			fewest = 2
		}
		s.conclude(result.TooFewRuns, fewest-n)
		s.Why.Count, s.Why.Of = n, fewest
	}
}

// judgeExact takes every move for a change, and holds the last run against the best.
func (s *series) judgeExact() {
	best := s.Points[0].Value
	for i := 1; i < len(s.Points); i++ {
		before, now := s.Points[i-1].Value, s.Points[i].Value
		if now != before {
			s.record(result.StepChange, i, before, now)
		}
		best = s.sign * min(s.sign*best, s.sign*now)
		if !s.beyond(best, now, 1) {
			s.since = -1
		} else if s.since < 0 {
			s.since = i
		}
	}
	s.conclude(result.ExactWithin, 0)
	if s.since >= 0 {
		s.conclude(result.ExactWorse, 0)
		s.compare(best, s.New, 1, 1)
	}
}
