package gate

import (
	"math"
	"slices"

	"gonum.org/v1/gonum/stat"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// A series is a TrendSeries with its working.
type series struct {
	result.TrendSeries
	thresholds benchfile.Thresholds
	exact      bool           // it is declared so, and the trials of each run agree
	since      int            // the point that Since will name, or -1
	unfit      result.Finding // why its last run may not pass, however fast it is, if so
}

func newSeries(benchmark string, unit benchfile.Unit, thresholds benchfile.Thresholds) *series {
	s := &series{thresholds: thresholds, exact: unit.Exact, since: -1}
	s.Benchmark, s.Metric, s.Unit, s.HigherIsBetter = benchmark, benchfile.MetricName(unit.Name), unit.Name, unit.Better == benchfile.Higher
	return s
}

// add makes one point of a run's trials.
func (s *series) add(v *runSample) {
	values := v.values[s.Unit]
	value := mean(values, v.count) // a trial that reports no failed requests had none
	if s.Unit != benchfile.Failures {
		steady := slices.Min(values) == slices.Max(values)
		s.exact = s.exact && steady
		switch {
		case steady:
			value = values[0]
		case multiplies(s.Unit, values):
			value = stat.GeometricMean(values, nil)
		default:
			value = stat.Mean(values, nil)
		}
	}
	s.Points = append(s.Points, result.TrendPoint{Run: v.run, Value: value, Level: value})
}

// sign is that of a change for the worse.
func (s *series) sign() float64 {
	if s.HigherIsBetter {
		return -1
	}
	return 1
}

func (s *series) limit(base float64) float64 { return allowance(s.thresholds, s.Unit, base) }

// beyond reports whether to is worse than from by more than so many thresholds.
func (s *series) beyond(from, to, thresholds float64) bool {
	return exceeds(s.sign()*(to-from), thresholds*s.limit(from))
}

// scale returns what a change from base is a fraction of, or 1 and false.
func (s *series) scale(base float64) (_ float64, relative bool) {
	if s.Unit == benchfile.Failures || s.Unit == benchfile.PassRatio || math.Abs(base) <= 1/largest {
		return 1, false
	}
	return math.Abs(base), true
}

func (s *series) record(kind result.ChangeKind, point int, from, to float64) {
	scale, relative := s.scale(from)
	s.Changes = append(s.Changes, result.TrendChange{
		Kind: kind, Run: s.Points[point].Run, From: from, To: to, Relative: relative, Change: (to - from) / scale, Worse: s.sign()*(to-from) > 0,
	})
}

// compare sets the two levels that the outcome is about.
func (s *series) compare(base, next float64, baseRuns, nextRuns int) {
	var scale float64
	scale, s.Relative = s.scale(base)
	s.Base, s.New, s.BaseTrials, s.NewTrials = base, next, baseRuns, nextRuns
	s.Change, s.Threshold = (next-base)/scale, s.limit(base)/scale
}

// conclude gives the series its outcome, with the number of further runs that would help.
func (s *series) conclude(kind result.Kind, runsNeeded int) {
	s.Why = result.Finding{Kind: kind, Needed: runsNeeded}
	s.Outcome, s.RunsNeeded = s.Why.Effect(), runsNeeded
}

// wantRuns leaves the series undecided until it has so many runs.
func (s *series) wantRuns(fewest int) {
	s.conclude(result.TooFewRuns, fewest-len(s.Points))
	s.Why.Count, s.Why.Of = len(s.Points), fewest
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
	case s.exact:
		s.wantRuns(2)
	default:
		s.wantRuns(FewestRuns)
	}
}

// judgeFailures needs no significance, as in the gate: latencies leave those requests out.
func (s *series) judgeFailures() {
	failing := func(i int) bool { return exceeds(s.Points[i].Value, s.limit(0)) }
	start, last := 0, len(s.Points)-1
	for i := 1; i <= last; i++ {
		if failing(i) != failing(i-1) {
			s.record(result.StepChange, i, s.Points[i-1].Value, s.Points[i].Value)
			start = i
		}
	}
	if failing(last) && start == 0 {
		s.conclude(result.EveryRunFails, 0)
	} else if failing(last) {
		s.since = start
		s.conclude(result.Regressed, 0)
		s.compare(s.Points[start-1].Value, s.Points[last].Value, 1, 1)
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
		best = s.sign() * min(s.sign()*best, s.sign()*now)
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
