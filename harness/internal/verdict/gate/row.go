package gate

import (
	"math"

	"github.com/samber/lo"
	"gonum.org/v1/gonum/stat/distuv"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
)

// Evidence is what the samples of one metric show. Its figures are in the
// metric's own unit, and signed so that higher is worse.
type evidence interface {
	samples() (base, next int)
	levels() (base, next float64)
	shift() float64
	test() (pValue float64, worse bool)
	// interval returns the shifts that a two-sided test would not reject at alpha.
	interval(alpha float64) (low, high float64)
	// least returns the fewest samples a side that could reach alpha, or 0 if there are that many.
	least(alpha float64) int
	// toShow and toRuleOut estimate the samples a side that would make the shift significant,
	// or leave a larger change outside the interval. They return 0 if that is hopeless.
	toShow(alpha float64) int
	toRuleOut(change, alpha float64) int
}

// hopeless is a number of samples that is not worth naming.
const hopeless = 10000

// restartShare is how far a figure may move merely because its server was started again.
const restartShare = 0.1

// A row is a Comparison with its working, which is signed like its evidence.
type row struct {
	result.Comparison
	evidence evidence
	failures *failureRates // in its place, for failed requests
	restart  float64       // how much of a change may be due to the server's start, where the samples cannot show that
	sign     float64       // of a change for the worse
	scale    float64       // what Change and Threshold are relative to
	worseBy  float64
	limit    float64
	worse    bool // the test leans that way
}

// comparisonOf returns a comparison that names a metric, and has no figures yet.
func comparisonOf(benchmark string, unit benchfile.Unit) result.Comparison {
	return result.Comparison{
		Benchmark: benchmark, Metric: benchfile.MetricName(unit.Name), Unit: unit.Name, HigherIsBetter: unit.Better == benchfile.Higher,
	}
}

// absolute reports whether a change in some unit is judged as a difference, and not as a ratio.
func absolute(unit string) bool {
	return unit == benchfile.Failures || unit == benchfile.PassRatio || benchfile.OfIncident(unit)
}

// scaleOf returns what a change from base is a fraction of, or 1 and false.
func scaleOf(unit string, base float64) (_ float64, relative bool) {
	if absolute(unit) || math.Abs(base) <= 1/largest {
		return 1, false
	}
	return math.Abs(base), true
}

// newRow measures one metric. Unless it is exact, the row is yet to be decided.
func newRow(b *benchmark, unit benchfile.Unit, design result.Design, thresholds benchfile.Thresholds) *row {
	r := &row{Comparison: comparisonOf(b.name, unit), sign: -float64(unit.Better)}
	trials := newRanks(b.base.values[unit.Name], b.next.values[unit.Name], r.sign)
	trials.collapses = absolute(unit.Name)
	r.BaseTrials, r.NewTrials = len(trials.base), len(trials.next)
	r.evidence = trials
	if design != result.OneRun {
		r.evidence = newMeans(unit, b.base.byStart(unit.Name), b.next.byStart(unit.Name), design != result.StoredRuns)
	}
	if design != result.OneRun && design != result.LivePair {
		r.BaseStarts, r.NewStarts = r.evidence.samples()
	}

	base, next := r.evidence.levels()
	r.worseBy = r.evidence.shift()
	r.Base, r.New = r.sign*base, r.sign*next
	r.scale, r.Relative = scaleOf(unit.Name, base)
	r.limit = b.allowance(thresholds, unit.Name, r.Base)
	if design == result.OneRun && b.settings.size.ofServer {
		r.restart = restartShare * lo.Ternary(benchfile.OfIncident(unit.Name), math.Abs(base), r.scale)
	}
	r.Change, r.Threshold = r.shown(r.worseBy), r.limit/r.scale
	r.Floor = r.Relative && r.limit > 0 && r.limit == b.allowance(thresholds, unit.Name, 0)

	// A unit that is declared exact but varies is as noisy as any other.
	if unit.Exact && trials.base[0] == trials.base[len(trials.base)-1] && trials.next[0] == trials.next[len(trials.next)-1] {
		r.conclude(result.Finding{Kind: result.ExactWithin})
		if exceeds(r.worseBy, r.limit) {
			r.conclude(result.Finding{Kind: result.ExactWorse})
		}
		return r
	}
	chance := 0.0
	if counted(unit.Name) {
		chance = splitByChance(trials)
	}
	if kind := r.plainly(trials, chance); kind != "" && benchfile.OfIncident(unit.Name) {
		r.conclude(result.Finding{Kind: kind})
		return r
	}
	pValue, worse := r.evidence.test()
	r.P, r.worse = new(max(pValue, chance)), worse
	return r
}

// splitByChance returns how likely two sides that are alike would be to divide their counts as unevenly.
func splitByChance(trials ranks) float64 {
	base, next := math.Round(lo.Sum(trials.base)), math.Round(lo.Sum(trials.next))
	if base+next <= 0 {
		return 1
	}
	split := distuv.Binomial{N: base + next, P: float64(len(trials.next)) / float64(len(trials.base)+len(trials.next))}
	return min(split.Survival(next-1), split.CDF(next))
}

// plainly returns the outcome that every trial agrees on, or "". The threshold of an incident is as wide as the error
// of its measurement, so that needs no test, and one trial a side can show it. A count must also be beyond chance.
func (r *row) plainly(trials ranks, chance float64) result.Kind {
	const unlikely = 0.05
	base, next := trials.base, trials.next
	switch {
	case chance < unlikely && exceeds(next[0]-base[len(base)-1], 2*r.limit):
		return result.Regressed
	case chance < unlikely && exceeds(base[0]-next[len(next)-1], 2*r.limit):
		return result.Improved
	case !exceeds(next[len(next)-1]-median(base), r.limit):
		return result.WithinThreshold
	}
	return ""
}

func (r *row) conclude(why result.Finding) {
	r.Why, r.Outcome, r.TrialsNeeded = why, why.Effect(), why.Needed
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
func (r *row) decide(correctedP float64, l look) {
	r.CorrectedP = &correctedP
	if r.failures != nil {
		r.conclude(r.failures.judge(correctedP <= l.alpha))
		if r.Outcome != result.Failed { // any rise that is significant fails
			r.Threshold = r.Base + r.failures.margin()*r.failures.next.requests/float64(r.NewTrials)
		}
		return
	}
	var high float64
	if r.evidence.least(l.doubt) == 0 {
		var low float64
		low, high = r.evidence.interval(l.doubt)
		low, high = min(low, r.worseBy), max(high, r.worseBy)
		r.Interval = &result.Interval{Low: min(r.shown(low), r.shown(high)), High: max(r.shown(low), r.shown(high))}
	}
	why := result.Finding{Kind: result.WithinThreshold}
	switch least, over, sample := r.evidence.least(l.strictest()), exceeds(r.worseBy, r.limit), l.design.Sample(); {
	case least > 0:
		base, next := r.evidence.samples()
		why = result.Finding{Kind: result.TooFewSamples, Name: sample, Count: next, Of: base, Needed: least}
	case over && r.worse && correctedP <= l.alpha && exceeds(r.worseBy, r.limit+r.restart):
		why.Kind = result.Regressed
	case over && r.worse && correctedP <= l.alpha:
		why.Kind = result.MayBeRestart
	case over:
		why = result.Finding{Kind: result.NotSignificant, Name: sample, Needed: r.evidence.toShow(l.strictest())}
	case exceeds(high, 2*r.limit):
		why = result.Finding{Kind: result.TooNoisy, Name: sample, Needed: r.evidence.toRuleOut(2*r.limit, l.doubt)}
	case high < 0 && exceeds(-r.worseBy, r.limit+r.restart) && l.sameWork():
		why.Kind = result.Improved
	}
	r.conclude(why)
}

// baselineTooNoisy reports whether the scatter of one stored run would keep the
// row from passing or failing, however many new trials there were.
func (r *row) baselineTooNoisy() bool {
	trials, ok := r.evidence.(ranks)
	return ok && r.Interval != nil && trials.baseDoubt() > 2*r.limit+math.Abs(r.worseBy)
}
