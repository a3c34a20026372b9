package settings

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// limitVariable describes the variable that limits a metric.
func limitVariable(m slo.Metric) variable {
	metric := slo.Metrics[m]
	tag := fmt.Sprintf(`env:"%s_SLO" default:%q example:%q`, strings.ToUpper(metric.Key), metric.Default, metric.Example)
	if m == slo.TPOT {
		return newVariable[[]string](tag)
	}
	return newVariable[string](tag)
}

func sloVariables() (all []variable) {
	for m := range slo.Count {
		all = append(all, limitVariable(m))
	}
	return append(all, newVariable[string](`env:"PASS_RATE" default:"0.95" example:"99%"`))
}

// SetsLimit reports whether the user gave a limit on a metric, as opposed to leaving the default.
func (s Settings) SetsLimit(m slo.Metric) bool { return s.IsSet(limitVariable(m).name()) }

// FromExample reports whether a setting, named without SLOBENCH_, comes from the plan that stands in for a missing URL.
func (s Settings) FromExample(name string) bool {
	return s.Plan != "" && !s.IsSet("PLAN") && s.IsSet(name) && s.Given.Variables[prefix+name] == ""
}

// ChoseLimit is [Settings.SetsLimit] with the limits of a workload file, and without those of the example plan.
func (s Settings) ChoseLimit(m slo.Metric) bool {
	if s.FromExample(limitVariable(m).name()) {
		return false
	}
	own := s.SLO.Limits[m]
	return s.SetsLimit(m) || !own.IsZero() && own != parseSLO(&faults{}, defaults(sloVariables())).Limits[m]
}

// SetsRequirement reports whether the user set a limit, the pass rate, the rates or a required config: in a variable, a plan or a
// class of the workload. Defaults and the example plan do not count. It is false for a run that was stored without this fact.
func (s Settings) SetsRequirement() bool { return s.Given.Requirement }

// SetsRate reports whether the user set the rates or the required one. The example plan does not count.
func (s Settings) SetsRate() bool { return s.chose("RATES") || s.chose("MIN_RATE") }

func (s Settings) chose(name string) bool {
	return s.IsSet(name) && !s.FromExample(name) && !slices.Contains(s.Given.Followed, name)
}

// Requires reports whether an SLO that the user set applies to a compared load, whose rate is 0 in a closed loop.
func (s Settings) Requires(rate float64) bool { return !s.SetsRate() || rate > 0 && rate <= s.MinRate }

func (s Settings) findsRequirement(classes []classText) bool {
	return s.SetsRate() || slices.ContainsFunc(plain.Each(sloVariables(), variable.name), s.chose) ||
		!s.Given.FollowsWorkload() && slices.ContainsFunc(classes, func(c classText) bool { return len(c.slo) > 0 }) ||
		(s.Plan == "" || s.IsSet("PLAN")) && slices.ContainsFunc(s.Configs, func(c Config) bool { return c.Required })
}

// parseSLO returns what the layers say, where a later one wins.
func parseSLO(f *faults, layers ...layer) (s slo.SLO) {
	for _, l := range layers {
		for i, v := range sloVariables() {
			a, ok := l[v.name()]
			if !ok {
				continue
			}
			set := s.SetPassRate
			if m := slo.Metric(i); m < slo.Count {
				set = func(text string) error { return s.Set(m, text) }
			}
			if err := set(a.text); err != nil {
				f.refuse(a, v, err)
			}
		}
	}
	return s
}

// limits returns the class's own limits, less those that a variable sets for all:
// a limit that the user typed must not be loosened by a file.
func (t classText) limits(f *faults, given layer) slo.Class {
	own := parseSLO(f, t.slo)
	if len(own.Tiers) > 0 {
		f.addf("%s must be one duration: only the run as a whole can have several TPOT limits, and a class of a mix cannot",
			t.slo["TPOT_SLO"])
	}
	for m := range slo.Count {
		name := limitVariable(m).name()
		if given.has(name) {
			own.Limits[m] = slo.Limit{}
		} else if strings.EqualFold(t.slo[name].text, slo.None) && slo.Metrics[m].Default != slo.None {
			f.addf("%s cannot be none in one class of a mix: give that class a long limit, or set the limit to none for the whole run",
				t.slo[name])
		}
	}
	return slo.Class{Name: t.name, Limits: own.Limits, PassRate: own.PassRate}
}
