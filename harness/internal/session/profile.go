package session

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/http"
	"slices"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/client/dialect"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/traffic/apis"
	"github.com/slobench/slobench/harness/internal/traffic/workload"
)

// A profile is how a suite's run differs from an ordinary one, which has the zero value.
type profile struct {
	example   string // the embedded plan for the built-in simulator
	trace     bool   // it plays SLOBENCH_TRACE, if that is set
	workload  bool   // and its own workload beside that
	shardable bool
	prompt    string // the embedded file with its fixed prompt, which is sent unstreamed
	legacy    bool   // it honours OPENAI_BASE_URL and its companions
	patient   bool   // it retries transient failures
	speak     func(*dialect.Options, settings.Settings)
}

var profiles = map[string]profile{
	result.SweepSuite:      {example: "sim", shardable: true},
	result.CapacitySuite:   {example: "sim-search", trace: true},
	result.TuneSuite:       {example: "sim-tune", trace: true},
	result.ReplaySuite:     {example: "sim-search", trace: true, shardable: true},
	result.ScenarioSuite:   {},
	result.RegressionSuite: {example: "sim-trials", trace: true, workload: true},
	result.ServingSuite:    {example: "sim-trials", trace: true, workload: true},
	result.GenerationSuite: {prompt: "generation.txt", legacy: true, speak: func(o *dialect.Options, s settings.Settings) {
		o.Need, o.DefaultAPI = dialect.RealText, apis.Chat
		o.Seed = new(int64(workload.SamplingSeed))
		o.NaturalEnd = !s.IsSet("IGNORE_EOS") || !s.IgnoreEOS
	}},
	result.ServerTimingsSuite: {prompt: "server-timings.txt", patient: true, speak: func(o *dialect.Options, s settings.Settings) {
		o.Need, o.Temperature = dialect.ServerTimings, 0.1
		o.Attempts, o.RetryDelay = s.Attempts, s.RetryDelay
	}},
}

// settings also returns the SLO for a load that a test asserts.
func (p profile) settings(opts Options, taken settings.Precedent) (s settings.Settings, asked slo.SLO, err error) {
	s, err = taken.Load(opts.Environ, opts.Dir, p.example, opts.Configs...)
	if err == nil && p.legacy {
		s, err = s.ForGeneration()
	}
	if err != nil {
		return s, asked, err
	}
	if s.Shard.Count > 1 && !p.shardable {
		return s, asked, fmt.Errorf("the %s suite cannot be shared among %d shards, since only Sweep and Replay can: run it as one task, "+
			"or set SLOBENCH_SHARDS=1",
			opts.Suite, s.Shard.Count)
	}
	asked = s.SLO
	if p.prompt != "" {
		own, err := fs.ReadFile(fixtures.Files("prompts"), p.prompt)
		if err != nil {
			return s, asked, err
		}
		s.Prompt = cmp.Or(s.Prompt, string(own))
		s.Requests, s.Duration, s.SLO = s.Runs, 0, slo.SLO{PassRate: 1}
		// The defaults are meant for streams. What the user gave stands.
		for m := range slo.Count {
			if !s.SetsLimit(m) {
				asked = asked.Impose(m, slo.Limit{})
			}
		}
		if !s.IsSet("PASS_RATE") {
			asked.PassRate = 1
		}
	}
	return s, asked, s.CheckLive()
}

// dialectOptions says how to speak to a config that listens at url.
func (in *inputs) dialectOptions(c settings.Config, url string, need dialect.Need) dialect.Options {
	set := in.set
	o := dialect.Options{
		URL: url, APIKey: c.APIKey, Model: c.Model, API: set.API, Timeout: set.Timeout,
		ModelAliases: set.ModelAliases,
		Headers:      http.Header(set.Headers), ExtraBody: set.ExtraBody, DropFields: set.DropFields, CAFile: set.CAFile, Secrets: set.Secrets(),
		First: in.firstDestination(), Need: need, NaturalEnd: !set.IgnoreEOS, SessionHeader: set.SessionHeaderName(),
	}
	if !in.onlyTrace() {
		o.EntryModels = in.sources.Own.Traits().EntryModels
	}
	if c.Sim != nil {
		o.Model, o.APIKey = "", c.Sim.APIKey // it serves one model, and results must not carry a real one's name
	} else {
		o.Dial = in.dial
	}
	if c.Baseline && set.BaselineURL != "" {
		o.Headers = nil // they may hold a key that is meant for SLOBENCH_URL
	} else if c.Sim == nil {
		o.Tenants = tenantsOf(set.Workload)
	}
	if in.profile.speak != nil {
		o.Unstreamed, o.KeepReply, o.Stop = true, true, set.Stop
		in.profile.speak(&o, *set)
		if set.Temperature != nil {
			o.Temperature = *set.Temperature
		}
	}
	return o
}

// onlyTrace reports whether a trace takes the place of the run's own workload.
func (in *inputs) onlyTrace() bool { return in.sources.Trace != nil && !in.profile.workload }

// firstDestination returns the route and the model that stand for a server. The run's own need not exist, if no class goes there.
func (in *inputs) firstDestination() (own workload.Destination) {
	if in.onlyTrace() {
		return in.traceDestination()
	}
	if all := in.sources.Own.Traits().Destinations; !slices.Contains(all, own) {
		return all[0]
	}
	return own
}

// need returns what a load asks of the route. That of the zero shape is what the run's own workload asks.
func (in *inputs) need(shape traffic.Shape) dialect.Need {
	realText := !in.onlyTrace() && in.sources.Own.Traits().RealText
	if in.sources.Trace != nil && shape.Class == nil {
		j, err := in.sources.Job(in.ctx, traffic.Shape{Speed: 1}, nil)
		realText = realText || err == nil && (j.Source.Traits().RealText || j.Source.Traits().Structured)
	}
	if shape.Class != nil && in.profile.prompt == "" {
		j, err := in.sources.Job(in.ctx, shape, nil)
		realText = err == nil && j.Source.Traits().RealText || dialect.EndsNaturally(shape.Class.Body)
	}
	if realText {
		return dialect.RealText
	}
	return dialect.AnyPrompt
}
