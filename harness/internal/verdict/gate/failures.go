package gate

import (
	"cmp"
	"math"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

const (
	// failureMargin is a rise in the share of failed requests that no pass may hide, unless the baseline's own share is more.
	failureMargin = 0.01
	// brokenShare is a share of failed requests above which the baseline is no standard for the candidate's.
	brokenShare = 0.1
)

// failureRow compares the failed requests, and is nil if there are none to judge.
// They are a rate, unless the user has set a limit on their number or the files do not count their requests.
func failureRow(b *benchmark, thresholds benchfile.Thresholds) *row {
	allowed, named := thresholds.Find(benchfile.Failures)
	base := mean(b.base.values[benchfile.Failures], b.base.count)
	next := mean(b.next.values[benchfile.Failures], b.next.count)
	if allowed.Off || base == 0 && next == 0 {
		return nil
	}
	r := &row{Comparison: result.Comparison{
		Benchmark: b.name, Metric: benchfile.Failures, Unit: benchfile.Failures, BaseTrials: b.base.count, NewTrials: b.next.count,
		Base: base, New: next, Change: next - base, Threshold: allowed.Amount,
	}}
	switch rates := newFailureRates(b.base.sizes, b.next.sizes); {
	case !exceeds(next, allowed.Amount):
		r.conclude(result.Finding{Kind: result.WithinThreshold})
	case !named && rates != nil:
		r.failures, r.P = rates, new(rates.pValue())
	case exceeds(base, allowed.Amount):
		r.conclude(result.Finding{Kind: result.BothSidesFail})
	default:
		r.conclude(result.Finding{Kind: result.NewFailures, Count: int(math.Round(next * float64(b.next.count))), Of: b.next.count})
	}
	return r
}

// A failureRate is one side's failed requests over all its trials.
type failureRate struct{ failed, requests float64 }

func (f failureRate) share() float64 { return f.failed / f.requests }

// failureRates are those of both sides.
type failureRates struct {
	base, next failureRate
	// cluster is how many failures are worth one independent event, as when one lost connection takes a whole batch with it.
	cluster float64
}

// newFailureRates returns nil unless the baseline has trials, and some side says how many requests a trial had.
func newFailureRates(base, next []size) *failureRates {
	perTrial := func(trials []size) float64 {
		return lo.Mean(known(trials, func(s size) float64 { return lo.Ternary(s.replies > 0, s.replies+s.failed, 0) }))
	}
	either := cmp.Or(perTrial(base), perTrial(next))
	if either == 0 || len(base) == 0 {
		return nil
	}
	f := &failureRates{cluster: 1}
	count := func(trials []size) failureRate {
		failed, n := lo.SumBy(trials, func(s size) float64 { return s.failed }), float64(len(trials))
		if failed > 0 && n > 1 {
			squares := lo.SumBy(trials, func(s size) float64 { return (s.failed - failed/n) * (s.failed - failed/n) })
			f.cluster = max(f.cluster, squares/(n-1)/(failed/n))
		}
		return failureRate{failed, max(failed, n*cmp.Or(perTrial(trials), either))}
	}
	f.base, f.next = count(base), count(next)
	return f
}

// pValue returns the chance that so many of all failures would fall to the candidate, if both sides had one rate.
func (f *failureRates) pValue() float64 {
	binomialTail := distuv.Beta{Alpha: f.next.failed / f.cluster, Beta: f.base.failed/f.cluster + 1}
	return binomialTail.CDF(f.next.requests / (f.base.requests + f.next.requests))
}

// mostRise returns the upper end of the interval of the change in the share of failed requests, from each side's score interval.
func (f *failureRates) mostRise() float64 {
	z := zScore(doubt)
	reach := func(side failureRate, sign float64) float64 {
		return (z*math.Sqrt(side.failed/f.cluster+z*z/4) + sign*z*z/2) * f.cluster / side.requests
	}
	return f.next.share() - f.base.share() + math.Hypot(reach(f.next, +1), reach(f.base, -1))
}

// margin returns the rise in the share that a pass must rule out.
func (f *failureRates) margin() float64 { return max(failureMargin, min(f.base.share(), brokenShare)) }

// judge returns the outcome, given whether the candidate's excess is significant.
func (f *failureRates) judge(significant bool) result.Finding {
	why := result.Finding{Count: int(f.next.failed), Of: int(f.next.requests), Against: f.base.failed, Most: int(f.base.requests)}
	switch {
	case significant:
		why.Kind = result.FailsMoreOften
	case min(f.base.share(), f.next.share()) > brokenShare:
		why.Kind = result.BothSidesFail
	case f.mostRise() > f.margin():
		why.Kind = result.MayFailMore
	default:
		why.Kind = result.WithinThreshold
	}
	return why
}
