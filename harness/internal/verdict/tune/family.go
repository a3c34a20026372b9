package tune

import (
	"cmp"
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/batch"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/simconfig"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
)

// A family is the configs that differ only in batch limits, so that one model can describe them all.
type family struct {
	members []*member // those with the widest limits first, since their probes show the most

	base  *member // whose probes were fitted; nil until that has been tried
	model predict.Model
	unfit error // why there are no predictions, if so
}

type member struct {
	settings.Config
	limits    batch.Limits
	tried     bool
	found     *result.Capacity // nil unless it was searched
	predicted float64          // its true capacity, by the model alone
	replayed  *predict.Error   // the model's error on its probes; nil for the base, and if none could be replayed
}

// familiesOf returns the families with the fewest GPUs first, since splitting a model over more seldom gains per GPU.
func familiesOf(run *result.Run, configs []settings.Config) (families []*family) {
	for _, c := range configs {
		m := &member{Config: c, limits: predict.LimitsOf(run, run.Config(c.Name))}
		if i := slices.IndexFunc(families, func(f *family) bool { return kin(f.members[0], m) }); i >= 0 {
			families[i].members = append(families[i].members, m)
		} else {
			families = append(families, &family{members: []*member{m}})
		}
	}
	for _, f := range families {
		slices.SortStableFunc(f.members, func(a, b *member) int { return slices.Compare(b.widths(), a.widths()) })
	}
	slices.SortStableFunc(families, func(a, b *family) int { return cmp.Compare(a.members[0].GPUs, b.members[0].GPUs) })
	return families
}

func (m *member) widths() []int {
	return []int{m.limits.MaxSeqs, m.limits.MaxBatchedTokens, m.limits.KVTokens}
}

// within reports whether none of m's limits is wider than other's.
func (m *member) within(other *member) bool {
	a, b := m.limits, other.limits
	return a.MaxSeqs <= b.MaxSeqs && a.MaxBatchedTokens <= b.MaxBatchedTokens && a.KVTokens <= b.KVTokens
}

// hopeless reports whether m's search found that requests miss the SLO even one at a time.
func (m *member) hopeless() bool {
	return slices.ContainsFunc(m.found.Probes, func(p result.Probe) bool { return p.Concurrency == 1 && p.Verdict == result.Failed })
}

// kin reports whether two configs are started alike but for their limits. Of servers that run already, that cannot be known.
func kin(a, b *member) bool {
	bothStated := func(x, y int) bool { return (x == 0) == (y == 0) }
	switch {
	case a.GPUs != b.GPUs || a.Model != b.Model || !slices.EqualFunc(a.widths(), b.widths(), bothStated):
		return false
	case a.Sim != nil && b.Sim != nil:
		return reflect.DeepEqual(unlimited(*a.Sim), unlimited(*b.Sim))
	case a.Launch == nil || b.Launch == nil:
		return false
	}
	// A limit explains one word. A second word with the same numbers, such as fp8 beside 8 sequences, is another setting.
	from, to := a.widths(), b.widths()
	alike := func(x, y string) bool {
		for i := 0; x != y && i < len(from); i++ {
			for _, unit := range []int{1, predict.BlockTokens} {
				if from[i] >= unit && strings.Replace(x, strconv.Itoa(from[i]/unit), strconv.Itoa(to[i]/unit), 1) == y {
					from[i] = 0
					return true
				}
			}
		}
		return x == y
	}
	return slices.EqualFunc(a.Launch.Command, b.Launch.Command, alike) && slices.EqualFunc(a.Launch.Env, b.Launch.Env, alike)
}

func unlimited(c simconfig.Config) simconfig.Config {
	c.MaxSeqs, c.Slots, c.MaxBatchedTokens, c.KVTokens = 0, 0, 0, 0
	return c
}

// update gives the members their searches. One whose server was lost is done with, and speaks for no other.
func (f *family) update(run *result.Run) {
	for _, m := range f.members {
		i := slices.IndexFunc(run.Capacity, func(c result.Capacity) bool { return c.Config == m.Name })
		if run.Config(m.Name).Error != "" {
			m.tried = true
		} else if i >= 0 {
			m.found, m.tried = new(run.Capacity[i]), true
		}
	}
}

// open returns the members that have not been tried, and measured those that have a result.
func (f *family) open() []*member     { return f.where(func(m *member) bool { return !m.tried }) }
func (f *family) measured() []*member { return f.where(func(m *member) bool { return m.found != nil }) }

// checks returns the measured members that the model speaks for, which include the base.
func (f *family) checks() []*member {
	return f.where(func(m *member) bool { return m.found != nil && m.within(f.base) })
}

func (f *family) where(keep func(*member) bool) []*member {
	return lo.Filter(f.members, func(m *member, _ int) bool { return keep(m) })
}

// Predictions are poor if they miss by more than these shares. A bracket is wide, so it is the latencies that show a small miss.
const (
	bracketTolerance = 0.15 // a rate, outside the bracket of a search
	tpotTolerance    = 0.04 // the TPOT of another config's probes, beyond the model's error on those of its own
)

// fit predicts every member from the probes of the widest that was measured, once there is a use for that.
func (f *family) fit(study Study) {
	if f.base != nil || len(f.open()) == 0 || len(f.measured()) == 0 {
		return
	}
	f.base = f.measured()[0]
	if f.base.hopeless() {
		return // in the model no narrower limit mends that, so all are predicted to hold nothing
	}
	loads, err := study.Loads(f.base.Name)
	if err == nil {
		f.model, _, err = predict.Fit(loads, f.base.limits)
	}
	job := study.Job
	job.Source = predict.Longest(loads).EndingEarly(job.Source)
	for i := 0; err == nil && i < len(f.members); i++ {
		var c predict.Capacity
		c, err = f.model.With(f.members[i].limits).Capacity(job, study.SLO)
		if c.AtLeast && err == nil {
			err = errors.New("the trace is too short to bound a capacity")
		}
		f.members[i].predicted = c.Rate
	}
	f.unfit = err
}

// check replays on the model the probes of each member that it speaks for, and was not fitted to.
func (f *family) check(study Study) {
	if f.base == nil || f.unfit != nil || f.base.hopeless() {
		return
	}
	for _, m := range f.checks() {
		if m == f.base || m.replayed != nil {
			continue
		}
		loads, err := study.Loads(m.Name)
		if e, ok := f.model.With(m.limits).ErrorOn(loads); ok && err == nil {
			m.replayed = &e
		}
	}
}

// favourite returns the eligible open member to search next, or nil. Of those that are predicted to hold the most it is the
// narrowest, which differs most from the one that was fitted and so shows best what the model does not know.
// If all are predicted to lose, the search only tests the model, so it is the narrowest of all, which is the soonest dropped.
func (f *family) favourite(eligible func(*member) bool, bar float64) (favourite *member) {
	const tie = 1.015
	open := lo.Filter(f.open(), func(m *member, _ int) bool { return eligible(m) })
	loses := func(m *member) bool {
		rate, why := f.expect(m)
		return why.Kind == result.RatePredicted && rate*tie < bar
	}
	if len(open) > 0 && f.fault().Kind == "" && !f.proved() && lo.EveryBy(open, loses) {
		return open[len(open)-1]
	}
	most := 0.0
	for _, m := range open {
		most = max(most, m.predicted)
		if favourite == nil || f.unfit == nil && m.predicted*tie >= most {
			favourite = m
		}
	}
	return favourite
}

// expect returns the rate that is predicted for a member, or 0, and the finding that says so.
func (f *family) expect(m *member) (rate float64, why result.Finding) {
	switch {
	case f.base == nil || f.unfit != nil:
		return 0, result.Finding{Kind: result.Unpredictable}
	case !m.within(f.base):
		return 0, result.Finding{Kind: result.Unpredictable, Name: f.base.Name}
	}
	rate = m.predicted * f.scale()
	return rate, result.Finding{Kind: result.RatePredicted, Name: f.base.Name, Value: rate}
}

// outclassed reports whether predictions leave a member no prospect. Either its true capacity would not reach the bar, which
// is a safe rate, or it would do no better than a member that was searched.
func (f *family) outclassed(m *member, bar float64) bool {
	rate, why := f.expect(m)
	if why.Kind != result.RatePredicted {
		return false
	}
	return rate <= bar || slices.ContainsFunc(f.checks(), func(other *member) bool {
		return (other.found.Rate > 0 || other.found.Dropped) && m.predicted <= worthwhile*other.predicted
	})
}

// proved reports whether the model agrees with every search, of which one besides the base's could have refuted it.
func (f *family) proved() bool {
	return f.fault().Kind == "" && slices.ContainsFunc(f.checks(), func(m *member) bool {
		return m != f.base && (m.replayed != nil || m.hopeless())
	})
}

// scale returns the factor that brings the base's prediction into the bracket of its search.
func (f *family) scale() float64 {
	if f.base.predicted == 0 {
		return 1
	}
	return min(max(f.base.predicted, f.base.found.Rate), cmp.Or(f.base.found.Upper, math.Inf(1))) / f.base.predicted
}

// fault returns how the predictions have proved poor, or the zero finding.
func (f *family) fault() result.Finding {
	switch e := f.model.HeldOut; {
	case f.base == nil:
		return result.Finding{}
	case f.unfit != nil:
		cause := cmp.Or(errors.Unwrap(f.unfit), f.unfit) // without any advice on what to measure
		return result.Finding{Kind: result.NoPredictions, Name: f.base.Name, Detail: cause.Error()}
	case e.Poor():
		return result.Finding{Kind: result.ModelMissed, Name: f.base.Name, Value: max(e.TPOT, e.TTFT)}
	}
	for _, m := range f.checks() {
		predicted := m.predicted * f.scale()
		if m == f.base {
			predicted = m.predicted
		}
		switch {
		case missOf(predicted, m.found) > bracketTolerance || predicted > 0 && m.hopeless():
			return result.Finding{Kind: result.PredictionMissed, Name: f.base.Name, Value: predicted, Detail: m.Name}
		case m.replayed != nil && m.replayed.TPOT > f.model.HeldOut.TPOT+tpotTolerance:
			return result.Finding{Kind: result.ModelMissed, Name: f.base.Name, Value: m.replayed.TPOT}
		}
	}
	return result.Finding{}
}

// missOf returns the share by which a predicted rate lies outside a search's bracket.
func missOf(predicted float64, found *result.Capacity) float64 {
	if predicted < found.Rate {
		return found.Rate/predicted - 1
	}
	return max(0, predicted/cmp.Or(found.Upper, math.Inf(1))-1)
}
