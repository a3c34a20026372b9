// Package outputs decides whether a server still answers as its baseline did.
//
// It compares what a client sees: the text, the reasoning, the tool calls and the ending. Exact match cannot be the rule:
// another kernel or batch size rounds differently, and greedy replies then part wherever two tokens are nearly tied.
// So log-probabilities may excuse a difference, by showing such a tie at the place where two replies part, and what follows
// must then not go one way. What the baseline does when asked twice is the noise floor.
package outputs

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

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
	sameModel := set.IsSet("OUTPUT_CHECK") || set.IsSet("OUTPUT_TOLERANCE")
	return Options{Off: !set.OutputCheck, Tolerance: set.OutputTolerance, SameModel: sameModel}
}

// Compare judges the new side's samples against the baseline's. Configs are matched by name, unless
// each side has one. Of several baselines the last counts, and the others only show what a restart does.
// Of several new samples the worst counts. Each route and model is judged by itself, and the worst of those counts too.
func Compare(base, next []result.Sample, o Options) result.OutputCheck {
	switch {
	case o.Off:
		return CheckOf(result.Finding{Kind: result.OutputCheckOff})
	case len(base) == 0:
		return CheckOf(result.Finding{Kind: result.NoBaseOutputs})
	case len(next) == 0:
		return CheckOf(result.Finding{Kind: result.NoNewOutputs})
	}
	var subjects []string
	var checks []result.OutputCheck
	for i, n := range next {
		same := func(s result.Sample, _ int) bool { return s.To == n.To }
		if len(lo.Filter(next[:i], same)) == 0 {
			subjects, checks = append(subjects, n.Subject()), append(checks, compareConfigs(lo.Filter(base, same), lo.Filter(next, same), o))
		}
	}
	if len(checks) == 1 {
		return checks[0]
	}
	return join(subjects, checks)
}

// join makes one check of those of several routes and models.
func join(subjects []string, checks []result.OutputCheck) result.OutputCheck {
	all := result.OutputCheck{Outcome: worstOf(checks).Outcome}
	for i, check := range checks {
		for _, c := range check.Conditions {
			c.Of = subjects[i]
			all.Conditions = append(all.Conditions, c)
		}
		for _, f := range check.Findings {
			f.Subject = subjects[i]
			all.Findings = append(all.Findings, f)
		}
		all.Notes = plain.AppendNew(all.Notes, check.Notes...)
	}
	return all
}

func worstOf(checks []result.OutputCheck) result.OutputCheck {
	return slices.MaxFunc(checks, func(a, b result.OutputCheck) int { return a.Outcome.Severity() - b.Outcome.Severity() })
}

// compareConfigs is [Compare] for samples of one route and model.
func compareConfigs(base, next []result.Sample, o Options) result.OutputCheck {
	several := slices.ContainsFunc(next, func(s result.Sample) bool { return s.Config != next[0].Config })
	var checks []result.OutputCheck
	for _, n := range next {
		starts := lo.Filter(base, func(s result.Sample, _ int) bool { return s.Config == n.Config })
		if last, found := lo.Last(base); found && len(starts) == 0 && !several {
			starts = lo.Filter(base, func(s result.Sample, _ int) bool { return s.Config == last.Config })
		}
		check := CheckOf(result.Finding{Kind: result.OtherPrompts})
		if b, found := lo.Last(starts); found {
			check = compare(&b, &n, nil, o)
			others := lo.Filter(starts[:len(starts)-1], func(s result.Sample, _ int) bool { return s.Model == b.Model && s.Chat == b.Chat })
			if len(others) > 0 && RestartCouldExplain(check) {
				check = compare(&b, &n, others, o)
			}
		}
		if several {
			check.Findings[0].Config = n.Config
		}
		checks = append(checks, check)
	}
	return worstOf(checks)
}

// RestartCouldExplain reports whether a check did not pass, but only for differences that rounding makes.
// Some servers round alike for as long as they run, and otherwise after each start.
func RestartCouldExplain(check result.OutputCheck) bool {
	couldNot := func(c result.OutputComparison) bool { return c.Outcome == result.Failed && !otherScores(c) }
	return slices.ContainsFunc(check.Conditions, otherScores) && !slices.ContainsFunc(check.Conditions, couldNot)
}

// otherScores reports whether c did not pass only because the model scored its tokens otherwise.
func otherScores(c result.OutputComparison) bool {
	rounding := []result.Kind{
		result.OutsideTopFive, result.LogProbsDiffer, result.OneBaseStart, result.OpeningsDiffer,
		result.MeanDistance, result.OneDistance, result.Reordered,
	}
	parts := []result.Kind{result.TextDiffers, result.ReasoningDiffers, result.CallsDiffer, result.EndingsDiffer}
	// A part has a value only if the model chose other tokens.
	return slices.Contains(rounding, c.Why.Kind) || slices.Contains(parts, c.Why.Kind) && c.Why.Value > 0
}

// otherDay reports whether two times have different dates, where they were taken or in UTC, as a server's clock often is.
func otherDay(a, b time.Time) bool {
	differ := func(a, b time.Time) bool { return a.Format(time.DateOnly) != b.Format(time.DateOnly) }
	return differ(a, b) || differ(a.UTC(), b.UTC())
}

// CheckOf returns the check of sides that were not compared, for some reason.
func CheckOf(why result.Finding) result.OutputCheck {
	return result.OutputCheck{Outcome: why.Effect(), Findings: []result.OutputFinding{{Finding: why}}}
}

var conditions = []result.Condition{result.Idle, result.UnderLoad, result.LongContext, result.CacheHit, result.FullLength, result.OnChat}

// compare judges one sample against another. The others are of the baseline's other starts.
func compare(base, next *result.Sample, others []result.Sample, o Options) result.OutputCheck {
	if base.Route != next.Route {
		return CheckOf(result.Finding{Kind: result.OtherRoutes})
	}
	if base.Chat != next.Chat {
		return CheckOf(result.Finding{Kind: result.OtherTemplate})
	}
	check := result.OutputCheck{Notes: plain.AppendNew(base.Notes, next.Notes...)}
	var trials []*trial
	e, dated := newEvidence(base, next, others), otherDay(base.Time, next.Time)
	for _, condition := range conditions {
		asked := func(c result.Case) bool { return c.Condition == condition }
		served := func(c result.Case) bool { // a server need not have a route that the workload does not use
			return asked(c) && (condition != result.OnChat || c.Answer.Limited || c.Answer.Error == "" && c.Answer.Text+c.Answer.Reasoning != "")
		}
		if inBase := slices.ContainsFunc(base.Cases, served); inBase && slices.ContainsFunc(next.Cases, asked) {
			t := e.judge(condition, base, cmp.Or(o.Tolerance, DefaultTolerance))
			if dated && condition == result.OnChat && otherScores(t.found) { // the other conditions vouch for the model
				t.found.Outcome, t.found.Why, t.found.Example = result.Passed, result.Finding{}, nil
				check.Findings = append(check.Findings, result.OutputFinding{Finding: result.Finding{Kind: result.OtherDay}, Condition: condition})
			}
			trials, check.Conditions = append(trials, t), append(check.Conditions, t.found)
		} else if inBase || slices.ContainsFunc(next.Cases, served) {
			check.Findings = append(check.Findings, result.OutputFinding{Finding: result.Finding{Kind: result.OneSided}, Condition: condition})
		}
	}
	if len(trials) == 0 {
		return CheckOf(result.Finding{Kind: result.OtherPrompts})
	}

	worst := slices.MaxFunc(trials, func(a, b *trial) int { return a.found.Outcome.Severity() - b.found.Outcome.Severity() }).found
	why := result.OutputFinding{Finding: worst.Why, Condition: worst.Condition, OtherDay: dated && base.Chat && otherScores(worst)}
	related := o.SameModel || family(base.Model) == family(next.Model) || slices.ContainsFunc(trials, (*trial).sameWeights)
	switch {
	case worst.Outcome == result.Passed:
		why = result.OutputFinding{Finding: agreement(trials)}
	case !related && !slices.ContainsFunc(trials, (*trial).broken):
		return CheckOf(result.Finding{Kind: result.OtherModel, Name: base.Model, Detail: next.Model})
	}
	check.Outcome, check.Findings = worst.Outcome, slices.Insert(check.Findings, 0, why)
	return check
}

// agreement counts the identical answers and, as Most, the others that had only their texts to go by.
func agreement(trials []*trial) result.Finding {
	f := result.Finding{Kind: result.OutputsAgree, Name: nouns[trials[0].found.Route]}
	for _, t := range trials {
		f.Count += t.found.Identical
		f.Of += t.found.Compared
		f.Most += len(t.answered.where(func(p pair) bool { return p.parts() && !p.found }))
	}
	return f
}

// nouns names the answers of each route.
var nouns = map[string]string{"": "replies", result.Embeddings: "vectors", result.Rerank: "scores"}

// broken reports whether t has failed in a way that no other model would explain.
func (t *trial) broken() bool {
	return slices.Contains([]result.Kind{result.AnswersLost, result.NaNLogProbs, result.Looping}, t.found.Why.Kind)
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
var packaging = regexp.MustCompile(`^.*[/\\]|[-_.:](latest|gguf|safetensors|` +
	`i?q\d(_[a-z0-9]{1,3})*|(b?f|fp|nvfp|mxfp|int)\d+|w\d+a\d+|\d+bit|awq|gptq|bnb|dynamic|quantized)\b`)

// family returns the part of a model's name that another quantization of it shares.
func family(model string) string { return packaging.ReplaceAllString(strings.ToLower(model), "") }

// Fold adds a check to a gate's verdict on speed. Outputs that failed fail the gate.
func Fold(gate *result.Gate, check result.OutputCheck) {
	gate.Outputs = &check
	if check.Outcome == result.Failed || check.Outcome == result.Undecided && gate.Outcome == result.Passed {
		gate.Outcome, gate.TrialsNeeded = check.Outcome, 0
	}
}
