package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
)

// A Comparison is a run's endpoint and what it is held against.
type Comparison struct {
	s      *Session
	stored []benchfile.File
	base   *settings.Config // nil if the baseline is stored
}

// NewComparison finds the baseline: stored runs, a second URL or, for the built-in endpoint, a twin.
func (s *Session) NewComparison() (*Comparison, error) {
	set, c := s.Settings, &Comparison{s: s}
	own := set.Configs[0]
	switch {
	case len(set.Baseline) == 0 && set.BaselineURL == "" && (!s.builtIn() || set.Named()):
		return nil, fmt.Errorf("%w without SLOBENCH_BASELINE, a stored run, or SLOBENCH_BASELINE_URL, a second endpoint", ErrLacksInput)
	case len(set.Configs) > 1:
		return nil, fmt.Errorf("a comparison takes one config, and the plan has %d", len(set.Configs))
	case len(set.Baseline) > 0:
		return c, c.readStored()
	case set.BaselineURL != "":
		c.base = &settings.Config{GPUs: own.GPUs, URL: set.BaselineURL, APIKey: set.BaselineAPIKey, Model: cmp.Or(set.BaselineModel, own.Model)}
	default:
		c.base = &own
		s.Note("no baseline is set, so this example compares the built-in endpoint with a copy of itself")
	}
	if set.Named() {
		return nil, errors.New("two live endpoints are compared by SLOBENCH_URL and SLOBENCH_BASELINE_URL, not by a plan's configs")
	}
	c.base.Name = string(gate.Base)
	if s.run.Config(c.base.Name) == nil {
		s.run.Configs = append(s.run.Configs, &result.Config{Name: c.base.Name, GPUs: float64(own.GPUs), Baseline: true})
	}
	return c, nil
}

// readStored keeps, of each baseline, the results that a trial repeats.
func (c *Comparison) readStored() error {
	prefix := report.BenchName(c.s.opts.Suite) + "/"
	for _, path := range c.s.Settings.Baseline {
		f, err := benchfile.Read(path)
		if err != nil {
			return fmt.Errorf("SLOBENCH_BASELINE: %w", err)
		}
		f.Results = slices.DeleteFunc(f.Results, func(r benchfile.Result) bool { return !strings.HasPrefix(r.Name, prefix) })
		if len(f.Results) == 0 {
			return fmt.Errorf("SLOBENCH_BASELINE: %s has no result of Benchmark%s; make baseline stores one", path, strings.TrimSuffix(prefix, "/"))
		}
		c.stored = append(c.stored, f)
	}
	return nil
}

// Plan returns the least that the comparison will send.
func (c *Comparison) Plan(specs []result.Spec) []Planned {
	var plan []Planned
	for _, config := range c.s.run.Configs {
		for _, spec := range specs {
			plan = append(plan, Planned{Config: config.Name, Spec: spec, Times: c.s.Settings.Trials})
		}
	}
	return plan
}

// Run repeats the loads until the gate decides or its budget of trials is spent.
func (c *Comparison) Run(specs []result.Spec) (result.Gate, error) {
	s, set := c.s, c.s.Settings
	sides := map[gate.Side]*Endpoint{gate.New: s.Endpoint(set.Configs[0])}
	if c.base != nil {
		sides[gate.Base] = s.Endpoint(*c.base)
	}
	for _, e := range sides {
		defer e.Close()
	}
	found, err := gate.Sequence(s.ctx, gate.SequenceOptions{
		Trials: set.Trials, MaxTrials: set.MaxTrials, Thresholds: set.Thresholds, Stored: c.stored, ModelsMayDiffer: set.BaselineModel != "",
	}, func(_ context.Context, side gate.Side, n int) (benchfile.File, error) {
		f, err := sides[side].trial(specs)
		if err == nil && side == gate.New {
			s.live.Say(fmt.Sprintf("  trial %d of %d to %d", n, set.Trials, set.MaxTrials))
		}
		return f, err
	})

	own, isOwn := errors.AsType[*Error](err)
	switch {
	case err == nil:
		s.run.Gate = &found
		return found, nil
	case s.Halted() != nil:
		return found, s.Halted()
	case isOwn:
		return found, own
	case s.allowed.spent() != nil:
		return found, undecided("%v before the gate could decide", s.allowed.spent())
	}
	return found, badInput(err)
}

// trialAttempts is how often a load is sent before its being invalid ends the comparison.
const trialAttempts = 3

// trial sends each load once.
func (e *Endpoint) trial(specs []result.Spec) (benchfile.File, error) {
	var loads []*result.Load
	for _, spec := range specs {
		var l *result.Load
		for attempt := 0; l == nil || l.State == result.Completed && !l.Decided() && attempt < trialAttempts; attempt++ {
			var err error
			if l, err = e.Measure(spec); err != nil {
				return benchfile.File{}, err
			}
		}
		switch {
		case !l.Decided():
			return benchfile.File{}, undecided("%s", e.qualify(l.Explain()))
		case l.Summary.Failed == l.Summary.Requests, l.Summary.Failed > 0 && e.stored.Baseline:
			// A baseline that fails requests would excuse the same on the other side.
			return benchfile.File{}, failed("%s", e.qualify(l.Explain()))
		}
		loads = append(loads, l)
	}
	return report.Bench(e.s.run, loads), nil
}
