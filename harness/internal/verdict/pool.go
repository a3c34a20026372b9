package verdict

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Loads returns each load of a config with its trials pooled, in the order in which they first ran.
func Loads(run *result.Run, config string) []*result.Load {
	var names []string
	trials := map[string][]*result.Load{}
	for _, l := range run.Loads {
		if l.Config == config && l.Confirms == "" {
			names, trials[l.Name] = plain.AppendNew(names, l.Name), append(trials[l.Name], standIn(run, l))
		}
	}
	pooled := make([]*result.Load, len(names))
	for i, name := range names {
		pooled[i] = Pool(trials[name])
	}
	return pooled
}

// Pool returns the completed trials of one load as a single load, or the first trial if none was completed.
//
// The requests of all trials count together, and latencies are the medians of the trials'. Whatever their
// order, one invalid trial makes the load invalid, and it is sustained only as far as its weakest trial.
func Pool(trials []*result.Load) *result.Load {
	done := slices.DeleteFunc(slices.Clone(trials), func(l *result.Load) bool { return l.State != result.Completed })
	if len(done) == 0 {
		return trials[0]
	}
	pooled, first := *done[0], done[0].Summary
	var summaries []*result.Summary
	var nonGenerative []*result.NonGenerative
	for _, l := range done {
		summaries = append(summaries, l.Summary)
		if l.Summary.NonGenerative != nil {
			nonGenerative = append(nonGenerative, l.Summary.NonGenerative)
		}
	}
	s := combine(summaries)
	s.Trials, s.Tiers, s.NonGenerative = len(done), make([]result.Tier, len(first.Tiers)), combine(nonGenerative)
	for m, miss := range first.Misses.Of {
		s.Misses.Of[m].Limit = miss.Limit
	}
	s.Misses.Worst = -1 // an index means nothing without its trial
	for _, l := range done {
		addTrial(s, l.Summary)
		s.AchievedRate += l.Summary.AchievedRate / float64(len(done))
	}
	conclude(s, pooled.SLO.PassRate)
	pooled.Summary = s
	return &pooled
}

// combine returns a struct in which each count is the sum of the trials', or nil if there are none.
// Each latency has the median of each percentile, and the greatest maximum. Other fields are left zero.
func combine[T result.Summary | result.NonGenerative](trials []*T) *T {
	if len(trials) == 0 {
		return nil
	}
	all := new(T)
	for field, value := range reflect.ValueOf(all).Elem().Fields() {
		of := func(trial *T) any { return reflect.ValueOf(trial).Elem().FieldByIndex(field.Index).Interface() }
		switch into := value.Addr().Interface().(type) {
		case *int:
			for _, trial := range trials {
				*into += of(trial).(int)
			}
		case *result.Spread:
			var p50, p95, p99, longest result.Series
			for _, trial := range trials {
				spread := of(trial).(result.Spread)
				p50.Add(spread.P50)
				p95.Add(spread.P95)
				p99.Add(spread.P99)
				longest.Add(spread.Max)
			}
			into.Mean, into.Max = record.Absent, longest.Spread().Max
			into.P50, into.P95, into.P99 = p50.Spread().P50, p95.Spread().P50, p99.Spread().P50
		}
	}
	return all
}

// addTrial adds what [combine] does not.
func addTrial(s, trial *result.Summary) {
	s.Elapsed += trial.Elapsed
	s.Findings = plain.AppendNew(s.Findings, trial.Doubts()...)
	for _, f := range trial.Failures {
		s.Failures = result.AddFailure(s.Failures, f)
	}
	for m, miss := range trial.Misses.Of {
		s.Misses.Of[m].Count += miss.Count
	}
	weakness := []result.Sustain{result.KeptUp, result.TooShort, result.FellBehind}
	if slices.Index(weakness, trial.Sustained) > slices.Index(weakness, s.Sustained) {
		s.Sustained = trial.Sustained
	}
	for i := range min(len(s.Tiers), len(trial.Tiers)) {
		tier, own := &s.Tiers[i], trial.Tiers[i]
		tier.Merge(own.Score)
		tier.TPOT, tier.Doubt = own.TPOT, cmp.Or(tier.Doubt, own.Doubt)
		tier.MissedTrials += count(!own.Feasible)
	}
}
