package session

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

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
		if len(tenantsOf(set.Workload)) > 0 {
			s.Note("the keys and headers of classes are not sent to SLOBENCH_BASELINE_URL, which gets only SLOBENCH_BASELINE_API_KEY")
		}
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
	for _, source := range s.Settings.Baseline {
		f, err := benchfile.Read(source)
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
			return nil, fmt.Errorf("SLOBENCH_BASELINE: %s has no result of Benchmark%s; to store one, run make baseline", source, suite)
		case 1: // a config is often named after its version, and so has another name now
			f.Rename(stems[0], bench.ConfigName(s.run, own.Name))
		}
		stored = append(stored, f)
	}
	return stored, nil
}

// checkTraceStored refuses to play a trace that a stored baseline did not, since nothing would be compared with it.
func (c *Comparison) checkTraceStored() error {
	for _, spec := range c.specs {
		played := func(r benchfile.Result) bool { return strings.Contains(r.Name, "/"+benchfile.Written(spec.Name)) }
		if spec.Speed > 0 && !slices.ContainsFunc(c.plan.Stored, func(f benchfile.File) bool { return slices.ContainsFunc(f.Results, played) }) {
			return fmt.Errorf("the baseline did not play a trace at %s: store one that does, or unset SLOBENCH_TRACE", spec.Name)
		}
	}
	return nil
}

// checkTwoServers refuses running sides that have turned out to be one, with nothing that a gateway could tell them apart by.
func (c *Comparison) checkTwoServers() error {
	if len(c.sides) < 2 || c.sides[0].restartable() || c.sides[1].restartable() {
		return nil
	}
	next, base := c.sides[0], c.sides[1]
	was, now := base.stored.Server, next.stored.Server
	otherKey := base.Config.APIKey != "" && base.Config.APIKey != next.Config.APIKey
	otherHeaders := len(c.s.Settings.Headers)+len(tenantsOf(c.s.Settings.Workload)) > 0 && c.s.Settings.BaselineURL != ""
	if was == nil || now == nil || otherKey || otherHeaders || was.Model != now.Model || was.Route != now.Route ||
		normalised(was.URL) != normalised(now.URL) {
		return nil
	}
	return fmt.Errorf("the baseline and the candidate are both %s at %s: name the other version's server", now.Model, now.URL)
}

// normalised returns a server's URL in one spelling.
func normalised(text string) url.URL {
	u, err := url.Parse(text)
	if err != nil {
		return url.URL{Host: text}
	}
	host, port := strings.ToLower(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[u.Scheme])
	if slices.Contains([]string{"127.0.0.1", "::1", "0.0.0.0"}, host) {
		host = "localhost"
	}
	return url.URL{Host: host + ":" + port, Path: path.Join("/", u.Path), RawQuery: u.RawQuery}
}

func storedConfig(c settings.Config) *result.Config {
	params, _ := c.Params.MarshalJSON() // it has no way to fail
	return &result.Config{Name: c.Name, GPUs: float64(c.GPUs), Params: params, Baseline: c.Baseline}
}
