package session

import (
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"time"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
	"github.com/slobench/slobench/harness/internal/verdict/predict"
	"github.com/slobench/slobench/harness/internal/verdict/tune"
)

// A Tuning searches only those configs that may be the best, and each only as far as that takes.
type Tuning struct {
	s     *Session
	spec  result.Spec
	tuner *tune.Tuner
	step  tune.Step
}

// NewTuning prepares to choose among some of the session's configs. The spec is that of [Endpoint.Search].
func (s *Session) NewTuning(spec result.Spec, configs []settings.Config) (*Tuning, error) {
	job, err := s.inputs.job(spec, nil)
	if err != nil {
		return nil, err
	}
	for _, c := range configs {
		s.run.Config(c.Name).Predicted = nil                              // a resumed run predicts again
		s.agenda.trials[result.Key{Config: c.Name, Load: searchName}] = 0 // a repetition finds the searches done
	}
	if s.repetition > 0 {
		s.Note("Tune is not repeated: to see how much a search varies, run Capacity with -count")
	}
	study := tune.Study{Run: s.run, Job: job, SLO: spec.SLO, Loads: func(config string) ([]predict.Load, error) {
		loads, err := predict.LoadsOf(result.Source{Run: s.run, Records: s.Records()})
		return loads[config], err
	}}
	return &Tuning{s: s, spec: spec, tuner: tune.New(study, configs)}, nil
}

// Configs yields the configs to give to [Tuning.Search]: those that a resumed run has done, and then each that is worth its time.
func (t *Tuning) Configs() iter.Seq[settings.Config] {
	return func(yield func(settings.Config) bool) {
		s := t.s
		for _, c := range s.Settings.Candidates() {
			if slices.ContainsFunc(s.run.Capacity, func(found result.Capacity) bool { return found.Config == c.Name }) && !yield(c) {
				return
			}
		}
		for t.step = range t.tuner.Steps {
			if s.Halted() != nil || s.budget.spent() != nil {
				return
			}
			line := fmt.Sprintf("Searching %s: %s", t.step.Config.Name, wording.Clause(t.step.Why))
			if bar := t.step.Aim.Bar; bar > 0 {
				line += fmt.Sprintf(", and it must reach %s/s to compete", plain.Figure(bar))
			}
			s.live.Say(line + ".")
			if !yield(t.step.Config) {
				return
			}
		}
	}
}

// Search searches the config that [Tuning.Configs] has just yielded, within its share of what the run's cap on time leaves.
func (t *Tuning) Search(e *Endpoint) (result.Capacity, error) {
	spec := t.spec
	// A resumed run finishes one search after another, or the same share could cut the same search short for ever.
	if until := t.s.budget.until; !until.IsZero() && !t.s.Settings.Resume {
		// One more share is kept for checking a prediction.
		spec.Duration = max(time.Millisecond, min(spec.Duration, time.Until(until)/time.Duration(t.step.Later+2)))
	}
	return e.search(spec, t.step.Aim, spec.Duration < t.spec.Duration)
}

// Conclude stores the predictions, and returns the answer. It fails if a cap has left that open.
func (t *Tuning) Conclude() (best result.Best, err error) {
	open := t.tuner.Conclude()
	for _, c := range t.s.run.Capacity {
		if c.Capped && t.s.run.Config(c.Config).Error == "" { // no time mends a server that died
			open = append(open, c.Config)
		}
	}
	if found := verdict.BestSearched(t.s.run, verdict.GoalOf(t.s.run)); found != nil {
		best = *found
	}
	if open != nil && t.s.Halted() == nil { // what halted a run is already its verdict
		err = problem(result.OutOfBudget, fmt.Errorf("the cap on time or tokens left no room to finish %s, so the best config is not known: "+
			"continue with SLOBENCH_RESUME=1 SLOBENCH_OUT=%s, under a cap that leaves room for a whole search",
			plain.List(slices.Sorted(slices.Values(open))), filepath.Dir(t.s.store.dir.Path)))
	}
	return best, err
}
