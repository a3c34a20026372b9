package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/record"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/traffic/forecast"
	"github.com/slobench/slobench/harness/internal/verdict/outputs"
)

// An OutputCheck gathers what a run's servers answer, and keeps it in the run directory.
type OutputCheck struct {
	s       *Session
	stored  []result.Sample // of SLOBENCH_BASELINE
	samples []result.Sample // of this run
	capped  string          // the cap that left a side without a sample
}

// NewOutputCheck reads the samples of a stored baseline, and those that this run took before it was repeated or resumed.
func (s *Session) NewOutputCheck() (c *OutputCheck, err error) {
	c = (&OutputCheck{s: s})
	if !s.Settings.OutputCheck {
		return c, nil
	}
	if s.opts.Suite != result.ServingSuite {
		c.stored, err = result.ReadSamples(s.Settings.Baseline...)
		if err != nil {
			return nil, fmt.Errorf("SLOBENCH_BASELINE: %w", err)
		}
	}
	c.samples, err = s.samples()
	return c, err
}

// samples returns those that the run has taken.
func (s *Session) samples() ([]result.Sample, error) {
	if s.store.dir == nil || !s.store.saved {
		return nil, nil
	}
	return s.store.dir.Samples()
}

// remainingChecks returns the output checks that are still to come: those of a comparison's sides, and of the
// benchmark that baselines hold.
func (s *Session) remainingChecks(client *dialect.Client, unloaded *record.Request) (checks []forecast.Check) {
	if !s.Settings.OutputCheck {
		return nil
	}
	var configs []string
	specs := map[string][]result.Spec{}
	for _, p := range s.agenda.plan {
		if p.Spec.Use == result.Compared || p.Spec.Use == result.Timed && s.opts.Suite == result.ServingSuite {
			configs, specs[p.Config] = plain.AppendNew(configs, p.Config), append(specs[p.Config], p.Spec)
		}
	}
	samples, _ := s.samples() // a file or a load at fault says so when its turn comes
	for _, config := range configs {
		if plan, err := s.inputs.planCheck(specs[config], client); err == nil && !hasSample(samples, config) {
			check := forecast.Check{Config: config}
			for _, sub := range plan.subjects {
				check.Add(sub.cost(plan.load, unloaded), 1)
			}
			checks = append(checks, check)
		}
	}
	return checks
}

func hasSample(samples []result.Sample, config string) bool {
	return slices.ContainsFunc(samples, func(sample result.Sample) bool { return sample.Config == config })
}

// Sample asks e the check's prompts, idle and under the heaviest of the loads, and starts its server if need be.
// It does nothing if the check is off or needs no further sample of that config. Its requests are no
// trial, but count against the caps; one that ends it is no error, and leaves the check undecided.
func (c *OutputCheck) Sample(e *Endpoint, specs []result.Spec) error {
	s := c.s
	if !s.Settings.OutputCheck || !c.wants(e) || c.capped != "" || len(specs) == 0 {
		return nil
	}
	var others []result.Sample
	if s.opts.Suite != result.ServingSuite {
		others = slices.Concat(c.samples, c.stored)
	}
	samples, err := e.sample(specs, others)
	if err != nil {
		err = cmp.Or(s.Halted(), s.budget.spent(), err)
	}
	switch {
	case errors.Is(err, errTimeCap) || errors.Is(err, errTokenCap):
		c.capped = err.Error()
		s.Record(result.Finding{Kind: result.Unsampled, Detail: c.capped})
		return nil
	case err != nil:
		return err
	}
	c.samples = append(c.samples, samples...)
	s.run.Forget(result.Unsampled) // from before it was resumed
	if err := s.store.dir.SaveSamples(c.samples); err != nil {
		return s.stop(problem(result.ResultsLost, err))
	}
	return nil
}

// wants reports whether e is to be sampled. A launched baseline is sampled in a second start too,
// if that could clear the other side, or if it is stored over several starts for gates to come.
func (c *OutputCheck) wants(e *Endpoint) bool {
	starts := c.starts(func(s result.Sample) bool { return s.Config == e.Config.Name })
	switch running := e.client != nil; {
	case len(starts) != 1:
		return len(starts) == 0
	case starts[0] == 0 || running && starts[0] == len(e.stored.Ready):
		return false
	case c.s.opts.Suite == result.ServingSuite:
		return running && c.s.Settings.Starts > 1
	}
	return e.stored.Baseline && c.awaitsRestart()
}

// starts returns the starts from which some of the run's samples come.
func (c *OutputCheck) starts(of func(result.Sample) bool) []int {
	return lo.Uniq(lo.FilterMap(c.samples, func(s result.Sample, _ int) (int, bool) { return s.Start, of(s) }))
}

// awaitsRestart reports whether the sides differ in a way that the next start of a launched baseline may explain.
func (c *OutputCheck) awaitsRestart() bool {
	starts := c.starts(func(s result.Sample) bool { return s.Baseline })
	return len(starts) == 1 && starts[0] > 0 && outputs.RestartCouldExplain(c.compare())
}

// failed reports whether the samples so far fail the gate, whatever the speed.
func (c *OutputCheck) failed() bool {
	return c.compare().Outcome == result.Failed && !c.awaitsRestart()
}

// compare judges the samples so far. A live side that was not sampled leaves the check undecided.
func (c *OutputCheck) compare() result.OutputCheck {
	set := c.s.Settings
	base, next := lo.FilterReject(c.samples, func(s result.Sample, _ int) bool { return s.Baseline })
	base = slices.Concat(c.stored, base)
	older := len(base) == 0 && len(set.Baseline) > 0
	if set.OutputCheck && !older && (len(base) == 0 || len(next) == 0) {
		return c.unsampled()
	}
	return outputs.Compare(base, next, outputs.OptionsOf(set))
}

func (c *OutputCheck) unsampled() result.OutputCheck {
	return outputs.CheckOf(result.Finding{Kind: result.SideUnsampled, Detail: c.capped})
}

// Judge compares the sides and folds the result into a gate's verdict.
func (c *OutputCheck) Judge(gate *result.Gate) {
	if c.capped != "" && c.awaitsRestart() {
		outputs.Fold(gate, c.unsampled())
	} else {
		outputs.Fold(gate, c.compare())
	}
	wording.StoreGate(gate)
}

// sampleStart samples a start of a baseline that is being stored over several, before it is stopped.
func (e *Endpoint) sampleStart(own []planned) error {
	if e.s.opts.Suite != result.ServingSuite || e.client == nil {
		return nil
	}
	c, err := e.s.NewOutputCheck()
	if err != nil {
		return err
	}
	return c.Sample(e, plain.Each(own, func(p planned) result.Spec { return p.Spec }))
}
