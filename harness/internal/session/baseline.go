package session

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/slobench/slobench/harness/internal/report/bench"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict/gate"
)

// liveBaseline returns the server to compare with: a config that is marked so,
// a second URL or, for the built-in simulator, a twin. It becomes part of the run.
func (s *Session) liveBaseline(own settings.Config) (*settings.Config, error) {
	set := s.Settings
	base := set.BaselineConfig()
	switch {
	case base != nil:
	case set.Named():
		return nil, errors.New("SLOBENCH_BASELINE_URL works only with SLOBENCH_URL: if the servers are configs of a plan, " +
			"add the baseline as a config with baseline: true")
	case set.BaselineURL != "":
		base = &settings.Config{
			Name: string(gate.Base), GPUs: own.GPUs, URL: set.BaselineURL, APIKey: set.BaselineAPIKey, Model: cmp.Or(set.BaselineModel, own.Model),
		}
	default:
		base, own.Name = &own, string(gate.Base)
		s.Note("no baseline is set, so this example compares the built-in simulator with a copy of itself")
	}
	base.Baseline = true
	if s.run.Config(base.Name) == nil {
		s.run.Configs = append(s.run.Configs, storedConfig(*base))
	}
	return base, nil
}

// storedBaseline returns, of each stored run, the results that a trial of own repeats.
func (s *Session) storedBaseline(own settings.Config) (stored []benchfile.File, err error) {
	suite := bench.Name(s.opts.Suite)
	for _, path := range s.Settings.Baseline {
		f, err := benchfile.Read(path)
		if err != nil {
			return nil, fmt.Errorf("SLOBENCH_BASELINE: %w", err)
		}
		var stems []string
		f.Results = slices.DeleteFunc(f.Results, func(r benchfile.Result) bool {
			of, config, rest := benchfile.SplitConfig(r.Name)
			if of != suite || config+rest == "" {
				return true
			}
			stems = plain.AppendNew(stems, of+config)
			return false
		})
		switch len(stems) {
		case 0:
			return nil, fmt.Errorf("SLOBENCH_BASELINE: %s has no result of Benchmark%s; to store one, run make baseline", path, suite)
		case 1: // a config is often named after its version, and so has another name now
			f.Rename(stems[0], bench.ConfigName(s.run, own.Name))
		}
		stored = append(stored, f)
	}
	return stored, nil
}

func storedConfig(c settings.Config) *result.Config {
	params, _ := c.Params.MarshalJSON() // it has no way to fail
	return &result.Config{Name: c.Name, GPUs: float64(c.GPUs), Params: params, Baseline: c.Baseline}
}
