package session

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/recorded"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// inputs are a run's settings and the files that they name. They turn a load into the requests to send.
type inputs struct {
	ctx     context.Context
	suite   string
	profile profile
	set     *settings.Settings
	asked   slo.SLO // see [Session.SLO]
	sources *traffic.Sources
	dial    func(ctx context.Context, network, addr string) (net.Conn, error)

	taken      settings.Precedent // from stored runs
	unasserted bool               // a baseline had a requirement, and this run has none
}

// readInputs reads the settings into set, and then the files. It refuses what no server could be asked.
func readInputs(ctx context.Context, opts Options, set *settings.Settings) (in *inputs, err error) {
	in = &inputs{ctx: ctx, suite: opts.Suite, profile: profiles[opts.Suite], set: set, dial: opts.Dial}
	if err := in.follow(opts); err != nil {
		return nil, err
	}
	in.sources, err = readSources(ctx, *set, in.profile)
	if err != nil {
		return nil, err
	}
	return in, cmp.Or(in.fitSettings(), in.checkShares())
}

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
		s.Own = workload.FixedPrompt{Text: set.Prompt, OutputTokens: cmp.Or(set.Workload[0].Output.Max(), defaultOutput)}
	} else {
		s.Own, err = workload.NewMix(ctx, set.Workload, set.Seed)
	}
	if err == nil && p.trace && set.Trace != "" {
		s.Trace, err = recorded.ReadTrace(ctx, set.Trace, set.TraceOptions())
	}
	return s, err
}

// job resolves a load for a server, or for any server if client is nil.
func (in *inputs) job(spec result.Spec, client *dialect.Client) (traffic.Job, error) {
	var fits func(input, output int) bool
	if client != nil {
		fits = func(input, output int) bool { return client.Fits(input, output) == nil }
	}
	if !spec.Probe {
		return in.sources.Job(in.ctx, spec.Shape, fits)
	}
	terms := workload.Sampling{Allowed: verdict.Allowed(spec.SLO.PassRate), FirstToken: spec.SLO.Limits[slo.TTFT].For(0).Or(0).Duration()}
	return in.sources.Probe(in.ctx, spec.Shape, terms, fits)
}

// check refuses a load that no server could be sent, before any is started. It returns the job for any server.
func (in *inputs) check(spec result.Spec) (none traffic.Job, err error) {
	if spec.Speed > 0 {
		if err := in.needTrace(); err != nil {
			return none, err
		}
	}
	if spec.Requests > 0 && spec.Requests < spec.Concurrency {
		return none, fmt.Errorf("%d requests cannot fill a concurrency of %d: raise SLOBENCH_REQUESTS or lower SLOBENCH_CONCURRENCY",
			spec.Requests, spec.Concurrency)
	}
	if n := max(float64(spec.Requests), spec.Rate*spec.Duration.Seconds()); n > traffic.MaxRequests {
		return none, fmt.Errorf("%s would have %.0f requests, but a load may have at most %d", spec.Name, n, traffic.MaxRequests)
	}
	for m, metric := range slo.Metrics {
		if in.profile.prompt != "" && metric.Streamed && spec.SLO.Limited(slo.Metric(m)) {
			return none, fmt.Errorf("a suite named %s does not stream, so it cannot test a %s limit: remove the limit, "+
				"or give the suite another name", in.suite, metric.Name)
		}
	}
	if spec.Class != nil {
		if err := dialect.CheckBody(spec.Class.Body); err != nil {
			return none, fmt.Errorf("load %s: %w", spec.Name, err)
		}
	}
	j, err := in.job(spec, nil)
	if err != nil {
		return none, err
	}
	return j, in.checkTenants(spec, j)
}

// traceDestination returns where the rows of a trace go.
func (in *inputs) traceDestination() workload.Destination {
	return workload.ForTrace(in.sources.Classes).Destination()
}

// needTrace makes sure that there is a trace to play: the user's, or on the built-in simulator an example.
func (in *inputs) needTrace() (err error) {
	switch {
	case in.sources.Trace != nil:
	case in.set.Trace != "":
		in.sources.Trace, err = recorded.ReadTrace(in.ctx, in.set.Trace, in.set.TraceOptions())
	case in.builtIn():
		in.sources.Trace, err = exampleTrace()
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
func (in *inputs) builtIn() bool {
	return !slices.ContainsFunc(in.set.Configs, func(c settings.Config) bool { return c.Sim == nil })
}
