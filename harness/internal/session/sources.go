package session

import (
	"context"
	"fmt"
	"slices"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// readSources reads the run's inputs up front, so that a bad file costs no endpoint time.
func readSources(ctx context.Context, set settings.Settings, p profile) (*traffic.Sources, error) {
	s := &traffic.Sources{Classes: set.Workload, Seed: set.Seed, Arrival: set.Arrival, From: set.TraceFrom, To: set.TraceTo}
	for _, c := range set.Workload {
		if err := dialect.CheckBody(c.ExtraBody); err != nil {
			return s, fmt.Errorf("the extra_body of a class: %w", err)
		}
	}
	var err error
	if p.prompt != "" {
		const defaultOutput = 128
		output := set.Workload[0].Output.Max()
		if output == 0 {
			output = defaultOutput
		}
		s.Own = workload.FixedPrompt{Text: set.Prompt, OutputTokens: output}
	} else if s.Own, err = workload.NewMix(ctx, set.Workload, set.Seed); err != nil {
		return s, err
	}
	if p.trace && set.Trace != "" {
		s.Trace, err = recorded.ReadTrace(ctx, set.Trace, set.TraceOptions())
	}
	return s, err
}

// job resolves a load for a server, or for any server if client is nil.
func (s *Session) job(spec result.Spec, client *dialect.Client) (traffic.Job, error) {
	var fits func(input, output int) bool
	if client != nil {
		fits = func(input, output int) bool { return client.Fits(input, output) == nil }
	}
	return s.sources.Job(s.ctx, spec.Shape, spec.Probe && spec.Class == nil && s.sources.Trace != nil, fits)
}

// check refuses a load that no server could be sent, before any is started. It returns the load as far as it is known by then.
func (s *Session) check(spec result.Spec) (*result.Load, error) {
	if spec.Speed > 0 {
		if err := s.needTrace(); err != nil {
			return nil, err
		}
	}
	if spec.Requests > 0 && spec.Requests < spec.Concurrency {
		return nil, fmt.Errorf("%d requests cannot fill a concurrency of %d: raise SLOBENCH_REQUESTS or lower SLOBENCH_CONCURRENCY", spec.Requests, spec.Concurrency)
	}
	if n := max(float64(spec.Requests), spec.Rate*spec.Duration.Seconds()); n > traffic.MaxRequests {
		return nil, fmt.Errorf("%s would have %.0f requests, but a load may have at most %d", spec.Name, n, traffic.MaxRequests)
	}
	for m, metric := range slo.Metrics {
		if s.profile.prompt != "" && metric.Streamed && spec.SLO.Limited(slo.Metric(m)) {
			return nil, fmt.Errorf("a suite named %s does not stream, so it cannot test a %s limit: remove the limit, or give the suite another name", s.opts.Suite, metric.Name)
		}
	}
	if spec.Class != nil {
		if err := dialect.CheckBody(spec.Class.Body); err != nil {
			return nil, fmt.Errorf("load %s: %w", spec.Name, err)
		}
	}
	j, err := s.job(spec, nil)
	if err != nil {
		return nil, err
	}
	l := &result.Load{Spec: spec}
	if j.Replay == nil { // a trace's rows depend on the server
		l.Workload = j.Source.Traits().Description
	} else {
		s.live.Say(j.Replay.Overview())
	}
	return l, nil
}

// Resolve checks a load, and renames it if another load of the run has its name: only equal loads are trials of one.
func (s *Session) Resolve(spec result.Spec) (result.Spec, error) {
	l, err := s.check(spec)
	if err == nil {
		spec.SLO, err = s.fitSLO(spec.SLO, spec.Shape)
	}
	if err != nil {
		return spec, err
	}
	l.SLO = spec.SLO
	i := slices.IndexFunc(s.variants[spec.Name], l.Repeats)
	if i < 0 {
		i, s.variants[spec.Name] = len(s.variants[spec.Name]), append(s.variants[spec.Name], l)
	}
	if i > 0 {
		spec.Name += fmt.Sprintf("/variant=%d", i+1)
	}
	return spec, nil
}

// SLO returns the SLO of the settings for a load of some use.
func (s *Session) SLO(use result.Use) slo.SLO {
	if use != result.Timed {
		return s.asked
	}
	if s.profile.prompt != "" && s.asked.Limits != s.Settings.SLO.Limits {
		s.Note("the limits of the SLO do not apply here: this benchmark does not stream, and checks no SLO")
	}
	return s.Settings.SLO
}

// traceDestination returns where the rows of a trace go.
func (s *Session) traceDestination() workload.Destination {
	class := workload.ForTrace(s.sources.Classes)
	return workload.Destination{API: class.API, Model: class.Model}
}

// needTrace makes sure that there is a trace to play: the user's, or on the built-in simulator an example.
func (s *Session) needTrace() (err error) {
	switch {
	case s.sources.Trace != nil:
	case s.Settings.Trace != "":
		s.sources.Trace, err = recorded.ReadTrace(s.ctx, s.Settings.Trace, s.Settings.TraceOptions())
	case s.builtIn():
		s.sources.Trace, err = exampleTrace()
	default:
		err = fmt.Errorf("%w without a trace: name its file in SLOBENCH_TRACE", ErrLacksInput)
	}
	return err
}

func exampleTrace() (*recorded.Trace, error) {
	file, err := fixtures.Files("traces").Open("example.jsonl")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return recorded.ParseTrace("the example trace", file, recorded.Options{})
}

// builtIn reports whether every config is the built-in simulator.
func (s *Session) builtIn() bool {
	for _, c := range s.Settings.Configs {
		if c.Sim == nil {
			return false
		}
	}
	return true
}
