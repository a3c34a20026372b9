// Package tune chooses which config of a plan to search next, so that the best is found in little server time.
//
// It is pure: the caller searches each config that it names, and adds the result to the run.
// A prediction only chooses what to measure, so the winner is always a config that was searched.
// It rules a config out only once it has been checked against a second search, and has agreed with all of them.
package tune

import (
	"math"
	"slices"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/capacity"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
)

// worthwhile is the ratio by which a config must stand to beat one of its family that was searched. No search could show less.
const worthwhile = 1.05

// A Study is what a [Tuner] works from.
type Study struct {
	Run *result.Run
	Job traffic.Job // at no rate
	SLO slo.SLO
	// Loads returns the probes of a config that has been searched.
	Loads func(config string) ([]predict.Load, error)
}

// A Tuner goes by the searches that its run holds, so it continues a resumed run as it would have gone on.
type Tuner struct {
	Study
	families []*family
}

// New returns a tuner for some of the run's configs.
func New(study Study, configs []settings.Config) *Tuner {
	return &Tuner{study, familiesOf(study.Run, configs)}
}

// A Step is one config to search.
type Step struct {
	Config settings.Config
	Aim    capacity.Aim
	Why    result.Finding
	Later  int // how many more steps are sure to follow
}

// Steps yields each config that is worth searching, in the light of those before it.
// First comes one of each family, and then the most promising of the others.
func (t *Tuner) Steps(yield func(Step) bool) {
	for {
		for _, f := range t.families {
			f.update(t.Run)
		}
		m, step := t.unexplored()
		if m == nil {
			m, step = t.mostPromising()
		}
		if m == nil {
			return
		}
		step.Config = m.Config
		if !yield(step) {
			return
		}
		m.tried = true
	}
}

// unexplored returns a member that no prediction can stand in for, or nil.
func (t *Tuner) unexplored() (first *member, step Step) {
	bar := t.bar()
	for _, f := range t.families {
		for i, m := range f.open() {
			switch explores := i == 0 && len(f.measured()) == 0; {
			case !explores && !m.Required:
			case first != nil:
				step.Later++
			case m.Required:
				first, step.Why = m, result.Finding{Kind: result.ConfigRequired}
			default:
				first, step = m, Step{Aim: capacity.Aim{Bar: bar(m)}, Why: result.Finding{Kind: result.Unexplored}}
			}
		}
	}
	return first, step
}

// mostPromising returns the member that may beat the best so far by the most, or nil if none is worth starting.
func (t *Tuner) mostPromising() (best *member, step Step) {
	bar, most := t.bar(), 0.0
	for _, f := range t.families {
		f.fit(t.Study)
		f.check(t.Study)
		m := f.favourite(func(m *member) bool { return t.worthStarting(f, m, bar(m)) }, bar(f.members[0]))
		if m == nil {
			continue
		}
		rate, why := f.expect(m)
		promise := rate / bar(m)
		if why.Kind == result.Unpredictable {
			promise = math.Inf(1)
		}
		if best == nil || promise > most {
			best, most, step = m, promise, Step{Aim: capacity.Aim{Bar: bar(m), Guess: rate}, Why: why}
		}
	}
	return best, step
}

// worthStarting is true of every config while none has passed, since a run must not fail on a prediction.
func (t *Tuner) worthStarting(f *family, m *member, bar float64) bool {
	return bar == 0 || t.unmet() > 0 || !f.outclassed(m, bar) || !f.proved()
}

// unmet returns the required rate if no config has held it yet, and otherwise 0.
func (t *Tuner) unmet() float64 {
	held := func(c result.Capacity) bool { return c.Required == result.Passed && t.Run.Config(c.Config).Error == "" }
	if slices.ContainsFunc(t.Run.Capacity, held) {
		return 0
	}
	return t.Run.RequiredRate()
}

// bar returns a function for the least rate at which a config would change the answer. That is 0 while there is none.
// It goes by the safe rate of the best so far, so a config that is shown not to hold it is shown to be worse.
func (t *Tuner) bar() func(*member) float64 {
	best := verdict.BestSearched(t.Run, verdict.Goal{})
	sized := verdict.BestSearched(t.Run, verdict.GoalOf(t.Run))
	return func(m *member) float64 {
		if best == nil {
			return 0
		}
		gpus := float64(m.GPUs)
		bar := best.RatePerGPU * gpus
		if fewer := math.Ceil(sized.GPUs/gpus) - 1; fewer > 0 { // the most replicas that would save a GPU
			bar = min(bar, sized.TargetRate/fewer)
		}
		if unmet := t.unmet(); unmet > 0 {
			return min(bar, unmet)
		}
		return max(bar, t.Run.RequiredRate())
	}
}

// Conclude marks in the run the configs that a prediction has ruled out, and notes where predictions were poor.
// It returns the names of those that are still open, of which there are none once [Tuner.Steps] has ended by itself.
func (t *Tuner) Conclude() (open []string) {
	bar := t.bar()
	for _, f := range t.families {
		f.update(t.Run)
		for _, m := range f.open() {
			if rate, _ := f.expect(m); m.Required || t.worthStarting(f, m, bar(m)) {
				open = append(open, m.Name)
			} else {
				t.Run.Config(m.Name).Predicted = &result.Predicted{Rate: rate, From: f.base.Name}
			}
		}
		if fault := f.fault(); fault.Kind != "" {
			t.Run.Record(fault)
		}
	}
	slices.Sort(open)
	return open
}
