package session

import (
	"cmp"
	"fmt"
	"io/fs"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/dialect"
	"github.com/slobench/slobench/harness/internal/judge"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/workload"
)

// The suites whose runs differ from an ordinary one.
const (
	Sweep         = "sweep"
	Capacity      = "capacity"
	Replay        = "replay"
	Regression    = "regression"
	Serving       = "serving"
	Generation    = "generation"
	ServerTimings = "server-timings"
)

// A profile is how a suite's run differs from an ordinary one, which has the zero value.
type profile struct {
	example   string // the embedded plan for the built-in endpoint
	surface   bool   // it writes surface.json
	trace     bool   // it plays SLOBENCH_TRACE, if that is set
	shardable bool
	prompt    string // the embedded file with its fixed prompt, which is sent unstreamed
	legacy    bool   // it honours OPENAI_BASE_URL and its companions
	patient   bool   // it retries transient failures
	speak     func(*dialect.Options, settings.Settings)
}

var profiles = map[string]profile{
	Sweep:      {example: "sim", surface: true, shardable: true},
	Capacity:   {trace: true},
	Replay:     {trace: true, shardable: true},
	Regression: {example: "sim-trials"},
	Serving:    {example: "sim-trials"},
	Generation: {prompt: "generation.txt", legacy: true, speak: func(o *dialect.Options, s settings.Settings) {
		o.Need, o.API = dialect.RealText, cmp.Or(o.API, dialect.APIChat)
		o.Seed = new(int64(workload.SamplingSeed))
		o.NaturalEnd = !s.IsSet("IGNORE_EOS") || !s.IgnoreEOS
	}},
	ServerTimings: {prompt: "server-timings.txt", patient: true, speak: func(o *dialect.Options, s settings.Settings) {
		o.Need, o.Temperature = dialect.ServerTimings, 0.1
		o.NaturalEnd = !s.IgnoreEOS
		o.Attempts, o.RetryDelay = s.Attempts, s.RetryDelay
	}},
}

func (p profile) settings(opts Options) (settings.Settings, error) {
	s, err := settings.Load(opts.Environ, opts.Dir, p.example)
	if err == nil && p.legacy {
		s, err = s.ForGeneration()
	}
	if err != nil {
		return s, err
	}
	if s.Shard.Count > 1 && !p.shardable {
		return s, fmt.Errorf("the %s suite cannot be shared among %d clients, since only Sweep and Replay can: run it as one task, or set SLOBENCH_SHARDS=1",
			opts.Suite, s.Shard.Count)
	}
	if p.prompt != "" {
		own, err := fs.ReadFile(fixtures.Files("prompts"), p.prompt)
		if err != nil {
			return s, err
		}
		s.Prompt = cmp.Or(s.Prompt, string(own))
		s.Requests, s.Duration, s.SLO = s.Runs, 0, judge.SLO{PassRate: 1}
	}
	return s, s.CheckLive()
}

// dialectOptions says how to speak to a config that listens at url.
func (s *Session) dialectOptions(c settings.Config, url string) dialect.Options {
	set := s.Settings
	o := dialect.Options{
		URL: url, APIKey: c.APIKey, Model: c.Model, API: set.API, Timeout: set.Timeout,
		Headers: set.Headers, ExtraBody: set.ExtraBody, DropFields: set.DropFields, CAFile: set.CAFile, Secrets: set.Secrets(),
	}
	if c.Sim != nil {
		o.Model, o.APIKey = "", c.Sim.APIKey // it serves one model, and results must not carry a real one's name
	} else {
		o.Dial = s.opts.Dial
	}
	if s.run.Config(c.Name).Baseline {
		o.Headers = nil // they may hold a key that is meant for SLOBENCH_URL
	}
	if s.sources.trace == nil && s.sources.own.Traits().RealText {
		o.Need = dialect.RealText
	}
	if s.profile.speak != nil {
		o.Unstreamed, o.KeepReply, o.Stop = true, true, set.Stop
		s.profile.speak(&o, set)
		if set.Temperature != nil {
			o.Temperature = *set.Temperature
		}
	}
	return o
}
