package verdict

import (
	"cmp"
	"slices"

	"github.com/slobench/slobench/harness/internal/figure"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/result/slo"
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
	return plain.Each(names, func(name string) *result.Load { return Pool(trials[name]) })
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
	s := &result.Summary{Trials: len(done), Tiers: make([]result.Tier, len(first.Tiers)), NonGenerative: poolNonGenerative(done)}
	for m, miss := range first.Misses.Of {
		s.Misses.Of[m].Limit = miss.Limit
	}
	s.Misses.Worst = -1 // an index means nothing without its trial
	for _, l := range done {
		addTrial(s, l.Summary)
		s.AchievedRate += l.Summary.AchievedRate / float64(len(done))
	}
	for m := range slo.Count {
		*s.Spread(m) = medians(done, func(s *result.Summary) *result.Spread { return s.Spread(m) })
	}
	for _, f := range figure.OfLoad {
		if f.Sample != nil {
			*f.Spread(s) = medians(done, f.Spread)
		}
	}
	conclude(s, pooled.SLO.PassRate)
	for i := range s.Tiers {
		s.Tiers[i].Unproven = pooledProof(done, i, s.Tiers[i].Feasible)
	}
	pooled.Summary = s
	return &pooled
}

// pooledProof returns why some trials do not show the long run in a tier. A pass takes all of them to show it, and a miss only one.
func pooledProof(trials []*result.Load, tier int, feasible bool) (unproven *result.Finding) {
	for _, l := range trials {
		if tier >= len(l.Summary.Tiers) {
			continue
		}
		own := l.Summary.Tiers[tier]
		if own.Clustering == 0 && l.Phase == nil && l.Rate > 0 && l.Summary.E2E.Mean > 0 {
			own.Unproven = releasedProof(l, tier)
		}
		if !feasible && !own.Feasible && own.Unproven == nil {
			return nil
		}
		unproven = cmp.Or(unproven, own.Unproven)
	}
	return unproven
}

// releasedProof returns why a load that a release stored does not show the long run, as far as its summary tells.
func releasedProof(l *result.Load, tier int) *result.Finding {
	s := *l.Summary
	s.Tiers = slices.Clone(s.Tiers)
	s.Tiers[tier].Clustering = Clustering(l.Rate * (s.Wait.Mean.Or(0) + s.E2E.Mean).Seconds())
	return new(misses).unproven(&s, tier, Terms{SLO: l.SLO, Whole: l.Speed > 0}, unsettled(&s))
}

// medians returns the median of each percentile of a latency over some trials, and the greatest of their maxima.
func medians(trials []*result.Load, latency func(*result.Summary) *result.Spread) result.Spread {
	var p50, p95, p99, longest result.Series
	for _, l := range trials {
		spread := latency(l.Summary)
		p50.Add(spread.P50)
		p95.Add(spread.P95)
		p99.Add(spread.P99)
		longest.Add(spread.Max)
	}
	return result.Spread{Mean: record.Absent, P50: p50.Spread().P50, P95: p95.Spread().P50, P99: p99.Spread().P50, Max: longest.Spread().Max}
}

// poolNonGenerative returns nil if no trial had an embeddings or a rerank request.
func poolNonGenerative(trials []*result.Load) *result.NonGenerative {
	trials = slices.DeleteFunc(slices.Clone(trials), func(l *result.Load) bool { return l.Summary.NonGenerative == nil })
	if len(trials) == 0 {
		return nil
	}
	all := &result.NonGenerative{E2E: medians(trials, func(s *result.Summary) *result.Spread { return &s.NonGenerative.E2E })}
	for _, l := range trials {
		own := l.Summary.NonGenerative
		all.Requests += own.Requests
		all.Failed += own.Failed
		all.Late += own.Late
		all.Inputs += own.Inputs
		all.Tokens += own.Tokens
	}
	return all
}

func addTrial(s, trial *result.Summary) {
	for _, f := range figure.OfLoad {
		if f.Total != nil {
			*f.Total(s) += *f.Total(trial)
		}
	}
	s.Missing += trial.Missing
	s.Breaches = plain.AppendNew(s.Breaches, trial.Breaches...)
	s.Elapsed += trial.Elapsed
	s.Findings = plain.AppendNew(s.Findings, trial.Doubts()...)
	for _, f := range trial.Failures {
		s.Failures = result.AddFailure(s.Failures, f)
	}
	for m, miss := range trial.Misses.Of {
		s.Misses.Of[m].Count += miss.Count
	}
	s.Sustained = lessSustained(s.Sustained, trial.Sustained)
	for i := range min(len(s.Tiers), len(trial.Tiers)) {
		tier, own := &s.Tiers[i], trial.Tiers[i]
		tier.Merge(own.Score)
		tier.TPOT, tier.Doubt = own.TPOT, cmp.Or(tier.Doubt, own.Doubt)
		tier.Unsure = tier.Unsure || own.Unsure
		tier.MissedTrials += count(!own.Feasible)
	}
}

func lessSustained(a, b result.Sustain) result.Sustain {
	weakness := []result.Sustain{result.KeptUp, result.TooShort, result.FellBehind}
	if slices.Index(weakness, b) > slices.Index(weakness, a) {
		return b
	}
	return a
}
