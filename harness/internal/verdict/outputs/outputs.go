// Package outputs decides whether a server still answers as its baseline did.
//
// Exact match cannot be the rule: another kernel or batch size rounds differently, and greedy
// replies then part wherever two tokens are nearly tied. So it compares log-probabilities for
// as long as two replies agree, and at their first difference asks whether each token was among
// the other side's likeliest. What the baseline does when asked twice is the noise floor.
package outputs

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// DefaultTolerance lies between what 8-bit and 4-bit weights do to log-probabilities.
const DefaultTolerance = 0.05

// Options are the user's settings. The zero value has the defaults.
type Options struct {
	Off       bool
	Tolerance float64 // of the mean difference in log-probability; 0 is DefaultTolerance
	SameModel bool    // the sides must agree whatever their models are called
}

// OptionsOf returns what the settings ask for. One who sets either of them means the sides to agree.
func OptionsOf(set settings.Settings) Options {
	return Options{Off: !set.OutputCheck, Tolerance: set.OutputTolerance, SameModel: set.IsSet("OUTPUT_CHECK") || set.IsSet("OUTPUT_TOLERANCE")}
}

// Compare judges the new side's samples against the baseline's. Configs are matched by name, unless
// each side has one. Of several baselines the last counts, and of several new samples the worst.
// Each route and model of a workload is judged by itself, and the worst of those counts too.
func Compare(base, next []result.Sample, o Options) result.OutputCheck {
	switch {
	case o.Off:
		return skip("SLOBENCH_OUTPUT_CHECK is off")
	case len(base) == 0:
		return skip("the baseline holds no outputs; make baseline stores one that does")
	case len(next) == 0:
		return skip("the new run holds no outputs")
	}
	var subjects []string
	var checks []result.OutputCheck
	for i, n := range next {
		only := func(samples []result.Sample) []result.Sample {
			return slices.DeleteFunc(slices.Clone(samples), func(s result.Sample) bool { return s.To != n.To })
		}
		if len(only(next[:i])) == 0 {
			subjects, checks = append(subjects, n.Subject()), append(checks, compareConfigs(only(base), only(next), o))
		}
	}
	if len(checks) == 1 {
		return checks[0]
	}
	return join(subjects, checks)
}

// join makes one check of those of several routes and models. Its reason is that of each which fared worst.
func join(subjects []string, checks []result.OutputCheck) result.OutputCheck {
	all := result.OutputCheck{Outcome: worstOf(checks).Outcome}
	var reasons []string
	for i, check := range checks {
		name := subjects[i]
		for _, c := range check.Conditions {
			c.Of = name
			all.Conditions = append(all.Conditions, c)
		}
		all.Notes = plain.AppendNew(all.Notes, check.Notes...)
		switch check.Outcome {
		case all.Outcome:
			reasons = append(reasons, name+": "+check.Reason)
		case result.Unchecked: // it has no rows to say so
			all.Notes = append(all.Notes, name+": "+check.Reason)
		}
	}
	all.Reason = strings.Join(reasons, "; ")
	return all
}

func worstOf(checks []result.OutputCheck) result.OutputCheck {
	return slices.MaxFunc(checks, func(a, b result.OutputCheck) int { return gravity(a.Outcome) - gravity(b.Outcome) })
}

// compareConfigs is [Compare] for samples of one route and model.
func compareConfigs(base, next []result.Sample, o Options) result.OutputCheck {
	several := func(samples []result.Sample) bool {
		return slices.ContainsFunc(samples, func(s result.Sample) bool { return s.Config != samples[0].Config })
	}
	var checks []result.OutputCheck
	for _, n := range next {
		check := skip("the baseline holds no outputs of this config")
		for _, b := range slices.Backward(base) {
			if b.Config == n.Config || !several(next) && !slices.ContainsFunc(base, func(s result.Sample) bool { return s.Config == n.Config }) {
				check = compare(&b, &n, o)
				break
			}
		}
		if several(next) {
			check.Reason = n.Config + ": " + check.Reason
		}
		checks = append(checks, check)
	}
	return worstOf(checks)
}

func gravity(s result.Outcome) int {
	return slices.Index([]result.Outcome{result.Passed, result.Unchecked, result.Undecided, result.Failed}, s)
}

func skip(why string) result.OutputCheck {
	return result.OutputCheck{Outcome: result.Unchecked, Reason: "outputs were not compared: " + why}
}

// Undecided returns the check for a side that could not be sampled.
func Undecided(why string) result.OutputCheck {
	return result.OutputCheck{Outcome: result.Undecided, Reason: "outputs could not be compared: " + why + "; SLOBENCH_OUTPUT_CHECK=0 gates on speed alone"}
}

func compare(base, next *result.Sample, o Options) result.OutputCheck {
	if base.Route != next.Route {
		return Undecided("the sides were asked on different routes; give both the same SLOBENCH_API")
	}
	if base.Chat != next.Chat {
		return skip("only one side's route applies a chat template; give both the same SLOBENCH_API")
	}
	check := result.OutputCheck{Notes: plain.AppendNew(base.Notes, next.Notes...)}
	var trials []*trial
	for _, condition := range []result.Condition{result.Idle, result.UnderLoad, result.LongContext, result.CacheHit} {
		t, has := newTrial(condition, base, next), func(c result.Case) bool { return c.Condition == condition }
		if inBase, inNext := slices.ContainsFunc(base.Cases, has), slices.ContainsFunc(next.Cases, has); inBase && inNext {
			if tolerance := cmp.Or(o.Tolerance, DefaultTolerance); base.Route != "" {
				t.judgeVectors(metricOf(base), tolerance)
			} else {
				t.judge(tolerance)
			}
			trials, check.Conditions = append(trials, t), append(check.Conditions, t.found)
		} else if inBase || inNext {
			check.Notes = append(check.Notes, fmt.Sprintf("%s: not compared, because only one side was tested so", condition))
		}
	}
	if len(trials) == 0 {
		return Undecided("the sides were asked no prompt in common")
	}

	worst := slices.MaxFunc(trials, func(a, b *trial) int { return gravity(a.found.Outcome) - gravity(b.found.Outcome) }).found
	related := o.SameModel || family(base.Model) == family(next.Model) || slices.ContainsFunc(trials, (*trial).sameWeights)
	check.Outcome = worst.Outcome
	switch {
	case worst.Outcome != result.Passed && !related && !slices.ContainsFunc(trials, func(t *trial) bool { return t.broken }):
		return skip(fmt.Sprintf("%s and %s answer as different models do; SLOBENCH_OUTPUT_CHECK=1 requires them to agree", base.Model, next.Model))
	case worst.Outcome == result.Failed:
		check.Reason = fmt.Sprintf("outputs changed (%s): %s", worst.Condition, worst.Note)
	case worst.Outcome == result.Undecided:
		check.Reason = Undecided(fmt.Sprintf("%s, %s", worst.Condition, worst.Note)).Reason
	case base.Route != "":
		check.Reason = metricOf(base).agreement(check.Conditions)
	default:
		check.Reason = agreement(trials)
	}
	if slices.ContainsFunc(check.Conditions, func(c result.OutputComparison) bool { return c.Weak && c.Compared > 0 }) {
		check.Notes = append(check.Notes, "a side gave no log-probabilities, so only agreement, length and repetition were compared; that is weaker, and misses subtle damage")
	}
	return check
}

func agreement(trials []*trial) string {
	var all pairs
	for _, t := range trials {
		all = append(all, t.answered...)
	}
	parted := all.where(func(p pair) bool { return !p.identical() })
	text := fmt.Sprintf("outputs agree: %d of %d replies are identical", len(all)-len(parted), len(all))
	if unscored := len(parted.where(pair.unscored)); unscored > 0 {
		return text + fmt.Sprintf(", and %d of the rest could be judged by their text only", unscored)
	} else if len(parted) > 0 {
		return text + ", and the rest within the tolerance"
	}
	return text
}

// sameWeights reports whether the sides score so many tokens alike that they must serve one model.
func (t *trial) sameWeights() bool {
	if f := t.found; f.Route != "" {
		return f.Outcome == result.Passed
	}
	const enough = 64
	mean, tokens := t.answered.difference()
	return tokens >= enough && mean <= DefaultTolerance
}

// packaging matches what a model's name says about its folder, its format and the precision of its weights.
var packaging = regexp.MustCompile(`^.*[/\\]|[-_.:](latest|gguf|safetensors|i?q\d(_[a-z0-9]{1,3})*|(b?f|fp|nvfp|mxfp|int)\d+|w\d+a\d+|\d+bit|awq|gptq|bnb|dynamic|quantized)\b`)

// family returns the part of a model's name that another quantization of it shares.
func family(model string) string { return packaging.ReplaceAllString(strings.ToLower(model), "") }

// Fold adds a check to a gate's verdict on speed. Outputs that failed fail the gate, and lead its reason.
func Fold(gate *result.Gate, check result.OutputCheck) {
	gate.Outputs = &check
	if check.Outcome == result.Failed || check.Outcome == result.Undecided && gate.Outcome == result.Passed {
		gate.Reason = fmt.Sprintf("%s. Speed %s: %s", check.Reason, gate.Outcome, gate.Reason)
		gate.Outcome, gate.TrialsNeeded, gate.DecidedBy = check.Outcome, 0, nil
	}
}
