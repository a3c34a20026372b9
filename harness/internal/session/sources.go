package session

import (
	"fmt"

	"github.com/slobench/slobench/fixtures"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/store"
	"github.com/slobench/slobench/harness/internal/traffic"
	"github.com/slobench/slobench/harness/internal/workload"
)

// sources are the run's inputs. They are read up front, so that a bad file costs no endpoint time.
type sources struct {
	own   workload.Source
	trace *traffic.Trace // nil unless the run plays one
}

func readSources(set settings.Settings, p profile) (sources, error) {
	var s sources
	var err error
	if p.prompt != "" {
		const defaultOutput = 128
		output := set.Workload[0].Output.Max()
		if output == 0 {
			output = defaultOutput
		}
		s.own = workload.FixedPrompt{Text: set.Prompt, OutputTokens: output}
	} else if s.own, err = workload.NewMix(set.Workload, set.Seed); err != nil {
		return s, err
	}
	if p.trace && set.Trace != "" {
		s.trace, err = traffic.ReadTrace(set.Trace)
	}
	return s, err
}

// Check refuses a load that no server could be sent, before any is started.
func (s *Session) Check(spec store.Spec) error {
	if spec.Speed > 0 {
		if err := s.needTrace(); err != nil {
			return err
		}
	}
	if spec.Requests > 0 && spec.Requests < spec.Concurrency {
		return fmt.Errorf("%d requests cannot fill a concurrency of %d: raise SLOBENCH_REQUESTS or lower SLOBENCH_CONCURRENCY", spec.Requests, spec.Concurrency)
	}
	if n := max(float64(spec.Requests), spec.Rate*spec.Duration.Seconds()); n > maxRequests {
		return fmt.Errorf("%s would have %.0f requests, above the limit of %d a load", spec.Name, n, maxRequests)
	}
	_, err := s.newJob(spec, nil)
	return err
}

// maxRequests bounds a load, and with that the memory for its percentiles.
const maxRequests = 10_000_000

// needTrace makes sure that there is a trace to play: the user's, or on the built-in endpoint an example.
func (s *Session) needTrace() (err error) {
	switch {
	case s.sources.trace != nil:
	case s.Settings.Trace != "":
		s.sources.trace, err = traffic.ReadTrace(s.Settings.Trace)
	case s.builtIn():
		s.sources.trace, err = exampleTrace()
	default:
		err = fmt.Errorf("%w without SLOBENCH_TRACE, the trace to play", ErrLacksInput)
	}
	return err
}

func exampleTrace() (*traffic.Trace, error) {
	file, err := fixtures.Files("traces").Open("example.jsonl")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return traffic.ParseTrace("the example trace", file)
}

// builtIn reports whether every config is the built-in endpoint.
func (s *Session) builtIn() bool {
	for _, c := range s.Settings.Configs {
		if c.Sim == nil {
			return false
		}
	}
	return true
}
