package gate

import (
	"cmp"
	"fmt"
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
// beyond its threshold stands. The run is the sample. An error is a refusal, and says why.
func Trend(h history.History, thresholds benchfile.Thresholds) (result.Trend, error) {
	t, err := newTimeline(h)
	if err != nil {
		return result.Trend{}, err
	}
	courses, err := t.courses(thresholds)
	if err != nil {
		return result.Trend{}, err
	}
	judgeAll(slices.Concat(courses...))

	v := result.Trend{Schema: 1, Runs: t.runs, Series: []result.TrendSeries{}}
	for i, track := range t.tracks {
		t.noteTrack(track)
		v.Simulated = v.Simulated || track.settings[0].endpoint == "simulated"
		for _, c := range courses[i] {
			t.weigh(track, c)
			v.Series = append(v.Series, t.series(c))
		}
	}
	v.Notes = t.notes
	t.conclude(&v)
	return v, nil
}

// courses returns the gated metrics of each track.
func (t *timeline) courses(thresholds benchfile.Thresholds) ([][]*course, error) {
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
	units := map[string]benchfile.Unit{}
	for _, name := range all.base.units {
		var err error
		units[name], err = describe(name, t.files)
		if err != nil {
			return nil, err
		}
	}
	courses := make([][]*course, len(t.tracks))
	for i, track := range t.tracks {
		for _, name := range track.units {
			allowed, _ := thresholds.Find(benchfile.Failures)
			if failures := name == benchfile.Failures; failures && allowed.Off || !failures && !gates(thresholds, units[name], track.units) {
				continue
			}
			if units[name].Better == 0 {
				return nil, noDirection(name)
			}
			if c := t.course(track, units[name], thresholds); c != nil {
				courses[i] = append(courses[i], c)
			}
		}
	}
	if slices.Concat(courses...) == nil {
		return nil, nothingTo("follow")
	}
	return courses, nil
}

// course returns one metric of a track, or nil if it has no point, or is failed requests and there are none.
func (t *timeline) course(of *track, unit benchfile.Unit, thresholds benchfile.Thresholds) *course {
	c := newCourse(t.label(of), unit, thresholds)
	c.unfit = of.doubt
	var partial, zero []string
	var before []float64
	for _, v := range of.visits {
		name, values := t.runs[v.run].Name, v.values[unit.Name]
		switch {
		case unit.Name == benchfile.Failures:
			c.add(v)
			continue
		case v.unlike != nil || values == nil:
		case before != nil && collapsed(unit, before, values):
			zero = append(zero, name)
			c.unfit = cmp.Or(c.unfit, fmt.Sprintf("in %s, %s of %s fell to %v, which means that it was not measured; if that is intended, set the threshold %[2]s=off",
				t.runs[v.run].Label(), c.Metric, c.Benchmark, slices.Min(values)))
		default:
			c.add(v)
			before, c.unfit = values, of.doubt
		}
		if len(values) < v.count && len(c.Points) > 0 {
			partial = append(partial, name)
		}
	}
	if zero != nil {
		t.notes = append(t.notes, fmt.Sprintf("Left out: %s, where %s of %s fell to 0", plain.List(zero), c.Metric, c.Benchmark))
	}
	if partial != nil {
		t.notes = append(t.notes, fmt.Sprintf("%s of %s is missing from trials of %s", c.Metric, c.Benchmark, plain.List(partial)))
	}
	if c.Points == nil || unit.Name == benchfile.Failures && !slices.ContainsFunc(c.Points, func(p result.TrendPoint) bool { return p.Value != 0 }) {
		return nil
	}
	return c
}

// judgeAll shares the chance of a false alarm among the courses.
func judgeAll(courses []*course) {
	tests := 0
	for _, c := range courses {
		if c.estimated() {
			tests++
		}
	}
	for _, c := range courses {
		c.judge(trendAlpha / float64(max(1, tests)))
	}
}

// noteTrack says where a benchmark came, went or was set up anew.
func (t *timeline) noteTrack(of *track) {
	note := func(format string, run int, more string) {
		t.notes = append(t.notes, t.label(of)+" "+fmt.Sprintf(format, t.runs[run].Name)+more)
	}
	if first := t.tracks[slices.IndexFunc(t.tracks, func(other *track) bool { return other.name == of.name })]; first != of {
		note("starts at %s, and differs from setup 1 in ", of.runs[0], first.difference(of.settings[0], of.sent))
	} else if of.runs[0] > t.owners[0] {
		note("was first measured at %s", of.runs[0], "")
	}
	if t.neighbour(of, +1) == nil && of.last() < t.owners[len(t.owners)-1] {
		note("was last measured at %s", of.last(), "")
	}
	var skipped []string
	for run := of.runs[0]; run < of.last(); run++ {
		if !slices.Contains(of.runs, run) && slices.Contains(t.owners, run) {
			skipped = append(skipped, t.runs[run].Name)
		}
	}
	if skipped != nil {
		t.notes = append(t.notes, t.label(of)+" is missing from "+plain.List(skipped))
	}
}

// weigh corrects the outcome of a course that does not span the series.
func (t *timeline) weigh(of *track, c *course) {
	first, last := c.Points[0].Run, c.Points[len(c.Points)-1].Run
	retire := func(why string) { c.Outcome, c.Note, c.RunsNeeded = result.Unjudged, why, 0 }
	switch missed := t.missedBy(last); {
	case t.neighbour(of, +1) != nil:
		retire("another setup has replaced it")
	case c.Outcome == result.Failed: // to stop measuring mends nothing
	case c.unfit != "" && t.missedBy(of.last()) == 0:
		c.Outcome, c.Note, c.RunsNeeded = result.Undecided, "but the last run cannot be compared", 0
		t.doubt = cmp.Or(t.doubt, c.unfit)
	case missed == 1:
		c.wantRuns(1, "but missing from the last run")
	case missed > 1 || c.Outcome == result.Undecided && len(t.runs)-last > FewestRuns:
		retire("no longer measured")
	case c.RunsNeeded > 0 && !c.estimated() && t.neighbour(of, -1) == nil && t.established(first):
		c.Outcome, c.Note = result.Unjudged, "new, with "+c.Note
	}
}

// established reports whether a benchmark that could be judged before a run is still measured in it.
func (t *timeline) established(run int) bool {
	return slices.ContainsFunc(t.tracks, func(other *track) bool {
		return other.runs[0] < run && other.last() >= run && len(other.runs) >= FewestRuns
	})
}

// series names the runs that a course speaks of.
func (t *timeline) series(c *course) result.TrendSeries {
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
	order := []result.Outcome{result.Unjudged, result.Passed, result.Undecided, result.Failed}
	worst, peers := result.TrendSeries{}, map[result.Outcome]int{}
	for _, s := range v.Series {
		peers[s.Outcome]++
		if cmp.Or(
			cmp.Compare(slices.Index(order, s.Outcome), slices.Index(order, worst.Outcome)),
			cmp.Compare(min(1, len(s.Since)), min(1, len(worst.Since))),
			cmp.Compare(s.RunsNeeded, worst.RunsNeeded),
			cmp.Compare(math.Abs(s.Change)/s.Threshold, math.Abs(worst.Change)/worst.Threshold), // 0/0 sorts lowest
		) > 0 {
			worst = s
		}
	}
	v.Outcome, v.Reason, v.RunsNeeded = worst.Outcome, worst.Sentence(), worst.RunsNeeded
	if worst.Since != "" {
		v.Reason = "since " + worst.Since + ", " + v.Reason
	} else if len(worst.Points) < FewestRuns && worst.RunsNeeded > 0 || worst.Outcome == result.Undecided && worst.Change == 0 && worst.Note != "" {
		v.Reason = worst.Metric + " of " + worst.Benchmark + ": " + worst.Note
	}
	if others := peers[v.Outcome] - 1; others > 0 {
		v.Reason += fmt.Sprintf("; %d more %s", others, v.Outcome)
	}
	switch {
	case v.Outcome == result.Undecided && t.doubt != "":
		v.Reason, v.RunsNeeded = t.doubt, 0
	case v.Outcome == result.Failed || v.Outcome == result.Undecided:
	case v.Outcome != result.Passed:
		v.Outcome, v.RunsNeeded = result.Undecided, FewestRuns
		v.Reason = "no benchmark has results to judge: needs " + plain.Count(FewestRuns, "more run")
	case t.gap != "":
		v.Outcome, v.RunsNeeded = result.Undecided, 1
		v.Reason = "the last run cannot be judged, so 1 more run is needed: " + t.gap
	default:
		v.Reason = fmt.Sprintf("no regression remains in %s over %s", plain.Count(peers[result.Passed], "metric"), plain.Count(len(slices.Compact(slices.Clone(t.owners))), "run"))
	}
	v.Reason = plain.Line(v.Reason)
}
