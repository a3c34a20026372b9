package gate

import (
	"cmp"
	"math"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/result/history"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

const (
	// FewestRuns is how many a noisy metric needs: two on each side of a change, and one that may be an outlier.
	FewestRuns = 2*shortestLevel + 1
	// trendAlpha is the chance that a trend of steady runs names any change, for better or worse.
	// It is well below 1%, because a trend is judged again after every night.
	trendAlpha = 0.003
)

// Trend finds where each metric changed over a series of runs, and fails while a worsening
// beyond its threshold stands. The run is the sample.
func Trend(h history.History, thresholds benchfile.Thresholds) (result.Trend, error) {
	t, err := newTimeline(h)
	if err != nil {
		return result.Trend{}, err
	}
	gated, err := t.gated(thresholds)
	if err != nil {
		return result.Trend{}, err
	}
	judgeAll(slices.Concat(gated...))

	v := result.Trend{Schema: 1, Runs: t.runs, Series: []result.TrendSeries{}}
	for i, track := range t.tracks {
		t.noteTrack(track)
		v.Simulated = v.Simulated || track.settings[0].endpoint == "simulated"
		for _, c := range gated[i] {
			t.weigh(track, c)
			v.Series = append(v.Series, t.named(c))
		}
	}
	v.Notes = t.notes
	t.conclude(&v)
	return v, nil
}

// gated returns the gated metrics of each track.
func (t *timeline) gated(thresholds benchfile.Thresholds) ([][]*series, error) {
	if len(t.tracks) == 0 {
		return nil, nil
	}
	var all benchmark
	for _, track := range t.tracks {
		all.base.units = plain.AppendNew(all.base.units, track.units...)
	}
	if err := checkNames(thresholds, []*benchmark{&all}); err != nil {
		return nil, err
	}
	gated := make([][]*series, len(t.tracks))
	for i, track := range t.tracks {
		for _, name := range track.units {
			unit, err := describe(name, t.files)
			switch {
			case err != nil:
				return nil, err
			case !gates(thresholds, unit, track.units):
				continue
			case unit.Better == 0:
				return nil, noDirection(name)
			}
			if c := t.series(track, unit, thresholds); c != nil {
				gated[i] = append(gated[i], c)
			}
		}
	}
	if slices.Concat(gated...) == nil {
		return nil, nothingTo("follow")
	}
	return gated, nil
}

// series returns one metric of a track, or nil if it has no point, or is failed requests and there are none.
func (t *timeline) series(of *track, unit benchfile.Unit, thresholds benchfile.Thresholds) *series {
	c := newSeries(t.label(of), unit, thresholds)
	c.unfit = of.doubt
	var partial, zero []string
	var before []float64
	for _, v := range of.samples {
		name, values := t.runs[v.run].Name, v.values[unit.Name]
		switch {
		case unit.Name == benchfile.Failures:
			c.add(v)
			continue
		case v.unlike != nil || values == nil:
		case before != nil && collapsed(unit, before, values):
			zero = append(zero, name)
			if c.unfit.Kind == "" {
				c.unfit = result.Finding{
					Kind: result.FellToZero, Load: c.Benchmark, Name: c.Metric, Value: slices.Min(values), Detail: t.runs[v.run].Label(),
				}
			}
		default:
			c.add(v)
			before, c.unfit = values, of.doubt
		}
		if len(values) < v.count && len(c.Points) > 0 {
			partial = append(partial, name)
		}
	}
	if zero != nil {
		t.note("Left out: %s, where %s of %s fell to 0", plain.List(zero), c.Metric, c.Benchmark)
	}
	if partial != nil {
		t.note("%s of %s is missing from trials of %s", c.Metric, c.Benchmark, plain.List(partial))
	}
	some := func(p result.TrendPoint) bool { return unit.Name != benchfile.Failures || p.Value != 0 }
	if !slices.ContainsFunc(c.Points, some) {
		return nil
	}
	return c
}

// judgeAll shares the chance of a false alarm among the series.
func judgeAll(all []*series) {
	tests := 0
	for _, c := range all {
		if c.estimated() {
			tests++
		}
	}
	for _, c := range all {
		c.judge(trendAlpha / float64(max(1, tests)))
	}
}

// weigh corrects the outcome of a series that does not span the timeline.
func (t *timeline) weigh(of *track, c *series) {
	first, last := c.Points[0].Run, c.Points[len(c.Points)-1].Run
	switch missed := t.missedBy(last); {
	case t.neighbour(of, +1) != nil:
		c.conclude(result.Replaced, 0)
	case c.Outcome == result.Failed: // to stop measuring mends nothing
	case c.unfit.Kind != "" && t.missedBy(of.last()) == 0:
		c.conclude(result.LastRunUnlike, 0)
		t.doubt = cmp.Or(t.doubt, c.unfit)
	case missed == 1:
		c.conclude(result.NotInLastRun, 1)
	case missed > 1 || c.Outcome == result.Undecided && len(t.runs)-last > FewestRuns:
		c.conclude(result.Discontinued, 0)
	case c.Why.Kind == result.TooFewRuns && t.neighbour(of, -1) == nil && t.established(first):
		c.Outcome, c.Why.Kind = result.Unchecked, result.NewSeries
	}
}

// established reports whether a benchmark that could be judged before a run is still measured in it.
func (t *timeline) established(run int) bool {
	return slices.ContainsFunc(t.tracks, func(other *track) bool {
		return other.runs[0] < run && other.last() >= run && len(other.runs) >= FewestRuns
	})
}

// named returns a series with the names of the runs that it speaks of.
func (t *timeline) named(c *series) result.TrendSeries {
	s := c.TrendSeries
	for i, change := range s.Changes {
		s.Changes[i].Name = t.runs[change.Run].Name
	}
	if c.since >= 0 {
		s.Since = t.runs[c.Points[c.since].Run].Label()
	}
	return s
}

// conclude takes the outcome of the gravest series. Nothing passes on the strength of earlier runs alone.
func (t *timeline) conclude(v *result.Trend) {
	var worst result.TrendSeries
	at, passed := 0, 0
	for i, s := range v.Series {
		if s.Outcome == result.Passed {
			passed++
		}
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
	case worst.Outcome == result.Undecided && t.doubt.Kind != "":
		v.Why = t.doubt
	case worst.Outcome == result.Failed || worst.Outcome == result.Undecided:
		v.Why, v.DecidedBy = worst.Why, &at
	case passed == 0:
		v.Why = result.Finding{Kind: result.NoSeries, Needed: FewestRuns}
	case t.gap != "":
		v.Why = result.Finding{Kind: result.LastRunUnusable, Needed: 1, Detail: t.gap}
	default:
		v.Why = result.Finding{Kind: result.NoneRegressed, Count: passed, Of: len(slices.Compact(slices.Clone(t.owners)))}
	}
	v.Outcome, v.RunsNeeded = v.Why.Effect(), v.Why.Needed
}
