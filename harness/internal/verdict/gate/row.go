package gate

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A row is a Comparison with its working. The working is in the metric's own
// unit, and signed so that higher is worse.
type row struct {
	result.Comparison
	pairing    pairing
	sign       float64 // of a change for the worse
	scale      float64 // what Change and Threshold are relative to
	worseBy    float64
	limit      float64
	halfWidth  float64 // of the interval
	ranksWorse bool
}

// newRow measures one metric. Unless it is exact, the row is yet to be decided.
func newRow(b *benchmark, unit benchfile.Unit, thresholds benchfile.Thresholds) *row {
	r := &row{sign: -float64(unit.Better), scale: 1}
	p := newPairing(b.base.values[unit.Name], b.next.values[unit.Name], r.sign)
	r.pairing, r.worseBy = p, p.shift()
	r.Comparison = result.Comparison{
		Benchmark: b.name, Metric: benchfile.MetricName(unit.Name), Unit: unit.Name, HigherIsBetter: unit.Better == benchfile.Higher,
		BaseTrials: len(p.base), NewTrials: len(p.next), Base: r.sign * median(p.base), New: r.sign * median(p.next),
	}
	if unit.Name == benchfile.PassRatio {
		// Most trials pass in full, so a median would not move if one in five collapsed.
		r.worseBy = max(r.worseBy, mean(p.next, len(p.next))-mean(p.base, len(p.base)))
	} else if math.Abs(r.Base) > 1/largest {
		r.Relative, r.scale = true, math.Abs(r.Base)
	}
	r.limit = allowance(thresholds, unit.Name, r.Base)
	r.Change, r.Threshold = r.shown(r.worseBy), r.limit/r.scale

	// A unit that is declared exact but varies is as noisy as any other.
	if unit.Exact && p.base[0] == p.base[len(p.base)-1] && p.next[0] == p.next[len(p.next)-1] {
		r.Outcome, r.Note = result.Passed, "exact"
		if exceeds(r.worseBy, r.limit) {
			r.Outcome = result.Failed
		}
		return r
	}
	pValue, worse := p.test()
	r.P, r.ranksWorse = &pValue, worse
	return r
}

// failureRow judges failed requests, and is nil if there are none to judge.
// Latencies leave those requests out, so they need no significance to count.
func failureRow(b *benchmark, thresholds benchfile.Thresholds) *row {
	allowed, _ := thresholds.Find(benchfile.Failures)
	base := mean(b.base.values[benchfile.Failures], b.base.count)
	next := mean(b.next.values[benchfile.Failures], b.next.count)
	if allowed.Off || base == 0 && next == 0 {
		return nil
	}
	r := &row{worseBy: next, limit: allowed.Amount, Comparison: result.Comparison{
		Benchmark: b.name, Metric: benchfile.Failures, Unit: benchfile.Failures, BaseTrials: b.base.count, NewTrials: b.next.count,
		Base: base, New: next, Change: next - base, Threshold: allowed.Amount, Outcome: result.Passed,
	}}
	if exceeds(next, allowed.Amount) {
		r.Outcome, r.Note = result.Failed, fmt.Sprintf("%.0f failed in %s", next*float64(b.next.count), plain.Count(b.next.count, "trial"))
		if exceeds(base, allowed.Amount) {
			r.Outcome, r.Note = result.Undecided, "requests fail on both sides"
		}
	}
	return r
}

// shown converts working to the scale and sign of Change.
func (r *row) shown(worseBy float64) float64 {
	if worseBy == 0 {
		return 0 // never -0
	}
	return r.sign * worseBy / r.scale
}

// exceeds forgives rounding: 1 - 0.98 is no more than 2 points.
func exceeds(x, limit float64) bool { return x > limit*(1+1e-9) }

// decide gives a tested row its outcome. A pass needs every row to pass, so the
// intervals need no correction for their number; an alarm needs only one.
func (r *row) decide(correctedP, alpha, strictest float64) {
	r.CorrectedP = &correctedP
	least := leastP(r.BaseTrials, r.NewTrials)
	low, high := r.pairing.interval(alpha)
	low, high = min(low, r.worseBy), max(high, r.worseBy)
	r.halfWidth = (high - low) / 2
	if least <= alpha {
		r.Interval = &result.Interval{Low: min(r.shown(low), r.shown(high)), High: max(r.shown(low), r.shown(high))}
	}

	over := exceeds(r.worseBy, r.limit)
	switch {
	case least > strictest:
		r.Outcome, r.TrialsNeeded = result.Undecided, trialsToReach(strictest)
		r.Note = fmt.Sprintf("too few trials: has %d and %d, needs %d a side", r.BaseTrials, r.NewTrials, r.TrialsNeeded)
	case over && r.ranksWorse && correctedP <= alpha:
		r.Outcome = result.Failed
	case over:
		r.wantTrials("over the threshold but not significant", r.halfWidth*zScore(strictest)/zScore(alpha)/r.worseBy)
	case exceeds(high, 2*r.limit):
		r.wantTrials("too noisy to rule out "+r.Size(r.shown(2*r.limit)), (high-r.worseBy)/(2*r.limit-r.worseBy))
	default:
		r.Outcome = result.Passed
		if correctedP <= alpha && exceeds(-r.worseBy, r.limit) {
			r.Note = "improved"
		}
	}
}

// wantTrials leaves the row undecided, and estimates the trials that would
// narrow its interval by the given factor.
func (r *row) wantTrials(why string, narrower float64) {
	const hopeless = 10000
	have := 2 / (1/float64(r.BaseTrials) + 1/float64(r.NewTrials))
	need := math.Ceil(have * max(narrower*narrower, 1.2))
	r.Outcome, r.Note = result.Undecided, why
	if need < hopeless {
		r.TrialsNeeded = int(need)
		r.Note += fmt.Sprintf(": needs about %d trials a side", r.TrialsNeeded)
	}
}

// baselineTooNoisy reports whether the baseline's own scatter would keep the row
// from passing or failing, however many new trials there were.
func (r *row) baselineTooNoisy() bool {
	if r.Interval == nil {
		return false
	}
	// Each estimate errs on its own: the first if the noise is NEW's, the second if trials are few.
	share := r.halfWidth * math.Sqrt(float64(r.NewTrials)/float64(r.BaseTrials+r.NewTrials))
	return min(share, medianHalfWidth(r.pairing.base)) > 2*r.limit+math.Abs(r.worseBy)
}

// graver reports whether r, rather than other, should be the verdict's reason.
func (r *row) graver(other *row) bool {
	order := []result.Status{result.Passed, result.Undecided, result.Failed}
	return cmp.Or(
		cmp.Compare(slices.Index(order, r.Outcome), slices.Index(order, other.Outcome)),
		cmp.Compare(r.TrialsNeeded, other.TrialsNeeded),
		cmp.Compare(r.worseBy/r.limit, other.worseBy/other.limit), // 0/0 sorts lowest
	) > 0
}
