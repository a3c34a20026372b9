// Package cause says why a gate's candidate did worse: what differs between the two builds, and which of the server's
// own figures moved with each regression. It never changes a verdict, and reads no file, clock or network.
package cause

import (
	"slices"
	"strings"
	"unicode"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/benchfile"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Explain fills in the builds of a gate, what changed between them, and the causes of its regressions.
// A run that measured both sides is given as both. A source has a path only if it was stored before.
func Explain(g *result.Gate, base, next []result.Source) {
	live := len(base) == 1 && len(next) == 1 && base[0].Run == next[0].Run
	before, after := serversOf(base, live), serversOf(next, false)
	g.Baseline, g.Candidate, g.Changed, g.Causes = before.build(), after.build(), nil, nil
	if len(g.Comparisons) == 0 {
		g.Changed = changes(before, after)
	}
	seen := map[string]bool{}
	for _, c := range slices.SortedStableFunc(slices.Values(g.Comparisons), result.GravestFirst) {
		was, now := before.behind(c.Benchmark), after.behind(c.Benchmark)
		if _, config, _ := benchfile.SplitConfig(c.Benchmark); !seen[config] {
			seen[config] = true
			g.Changed = plain.AppendNew(g.Changed, changes(was, now)...)
		}
		if c.Outcome != result.Failed {
			continue
		}
		for _, f := range causes(c.Unit, sides{was.trials(c.Benchmark), now.trials(c.Benchmark)}) {
			f.Load, f.Name = c.Benchmark, c.Metric
			g.Causes = append(g.Causes, f)
		}
	}
	for _, f := range g.Differences {
		if f.Kind == result.SetupDiffers {
			g.Changed = plain.AppendNew(g.Changed, result.Finding{Kind: result.SettingChanged, Name: f.Name, Was: f.Was, Now: f.Now})
		}
	}
}

// A server is one config of one run.
type server struct {
	result.Source
	config *result.Config
}

// servers are those of one side, the latest last.
type servers []server

func serversOf(sources []result.Source, baseline bool) (all servers) {
	for _, source := range sources {
		for _, c := range source.Run.Configs {
			if c.Baseline == baseline {
				all = append(all, server{source, c})
			}
		}
	}
	slices.SortStableFunc(all, func(a, b server) int { return a.Run.Started.Compare(b.Run.Started) })
	return all
}

// build describes the servers together.
func (all servers) build() result.Build {
	var configs, runtimes, sources []string
	launched := len(all) > 0
	for _, s := range all {
		b := s.Run.BuildOf(s.config)
		if s.Path != "" {
			b.Source = s.Path
		}
		configs, runtimes, sources = append(configs, b.Config), append(runtimes, b.Runtime), append(sources, b.Source)
		launched = launched && b.Launched
	}
	list := func(names []string) string { return plain.List(lo.Uniq(lo.Compact(names))) }
	return result.Build{Config: list(configs), Runtime: list(runtimes), Source: list(sources), Launched: launched}
}

// behind returns the servers that a benchmark may be of. The only config of a run is one, since it is often renamed with its version.
func (all servers) behind(benchmark string) servers {
	suite, config, _ := benchfile.SplitConfig(benchmark)
	return slices.DeleteFunc(slices.Clone(all), func(s server) bool {
		alone := lo.CountBy(s.Run.Configs, func(c *result.Config) bool { return c.Baseline == s.config.Baseline }) == 1
		named := "/"+benchfile.Name("", benchfile.Pair{Key: "config", Value: s.config.Name}) == config
		return !alone && !named && config != "" || !ofSuite(s.Run, suite)
	})
}

// ofSuite reports whether a run's benchmarks have that first part to their names. A run that stands for a bare file may have any.
func ofSuite(run *result.Run, name string) bool {
	suite := lo.Ternary(run.Suite == result.RegressionSuite, result.ServingSuite, run.Suite)
	words := strings.FieldsFunc(suite, func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) })
	return suite == "" || strings.EqualFold(strings.Join(words, ""), name)
}

// trials returns the valid trials behind a benchmark.
func (all servers) trials(benchmark string) (loads []*result.Load) {
	_, config, rest := benchfile.SplitConfig(benchmark)
	for _, s := range all {
		for _, l := range s.Run.Loads {
			if name := "/" + benchfile.Written(l.Name); l.Config == s.config.Name && (name == rest || name == config+rest) && l.Decided() {
				loads = append(loads, l)
			}
		}
	}
	return loads
}
