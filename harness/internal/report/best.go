package report

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Choice returns the answer of a run's searches: which of several configs is best and, for a target rate, what to deploy.
func Choice(run *result.Run, price float64) (lines []string) {
	best := verdict.BestSearched(run, verdict.Goal{})
	if best == nil || run.Status == result.Running || run.Status == result.Interrupted {
		return nil
	}
	if len(run.Configs) > 1 {
		rate := plain.Figure(best.RatePerGPU) + "/s"
		sentence := winner(*best, rate)
		if best.Config != "" && len(best.Contenders) > 0 && best.Command == "" {
			sentence = plain.Line(best.Config) + " holds " + rate + " per GPU, and " + ties(run, *best)
		}
		if best.BelowRequired != nil {
			sentence += "; " + names(best.BelowRequired) + " held more per GPU, but not the required " + plain.Rate(run.RequiredRate())
		}
		lines = append(append(lines, "Capacity: "+sentence+absent(run.Configs, *best)+"."), remedy(*best)...)
		if searchOf(run, best.Config, func(c result.Capacity) bool { return c.Hurried }) {
			lines = append(lines, "The probe that "+plain.Line(best.Config)+" passed was short, so it may lead by luck. To find out, raise SLOBENCH_SEARCH_BUDGET and any cap on the run.")
		}
	}
	if run.Suite == result.TuneSuite {
		lines = append(lines, effort(run, *best))
	}
	if target := run.Settings.TargetRate; target > 0 {
		lines = plain.AppendNew(lines, sizing(*verdict.BestSearched(run, verdict.Goal{TargetRate: target, GPUHourPrice: price}), run)...)
	}
	return lines
}

// effort says how much of a plan was measured, and what that cost.
func effort(run *result.Run, best result.Best) string {
	var searching, starting time.Duration
	starts, measured := 0, 0
	for _, c := range run.Capacity {
		searching += c.Elapsed
		if c.Elapsed > 0 {
			measured++
		}
	}
	for _, c := range run.Configs {
		for _, ready := range c.Ready {
			starts, starting = starts+1, starting+ready.Duration()
		}
	}
	return fmt.Sprintf("Of %d configs, Tune measured %d and only predicted %d. That took %s of probes, and %s for %s.",
		len(run.Settings.Candidates()), measured, len(best.Predicted), Time(searching), Time(starting), plain.Count(starts, "completed start"))
}

// winner says who is best with a rate per GPU, or who may be.
func winner(best result.Best, rate string) string {
	switch name, others := plain.Line(best.Config), names(best.Contenders); {
	case name == "" && others == "":
		return "no config passed at any rate"
	case name == "":
		return "no config passed, but nothing is known of " + others
	case others != "":
		return "no winner is shown: " + name + " held " + rate + " per GPU, but " + others + " may hold more"
	case best.Unmeasured != nil || best.Predicted != nil:
		return name + " is best of those measured, with " + rate + " per GPU"
	default:
		return name + " is best with " + rate + " per GPU"
	}
}

// ties names the contenders that are too close to the best to be told from it.
func ties(run *result.Run, best result.Best) string {
	var measured, bounded, predicted, clauses []string
	for _, name := range best.Contenders {
		switch {
		case slices.Contains(best.Predicted, name):
			predicted = append(predicted, name)
		case searchOf(run, name, func(c result.Capacity) bool { return c.Rate == 0 }):
			bounded = append(bounded, name)
		default:
			measured = append(measured, name)
		}
	}
	if measured != nil {
		clauses = append(clauses, "ties for best with "+names(measured))
	}
	if bounded != nil {
		clauses = append(clauses, "may tie with "+names(bounded))
	}
	if predicted != nil {
		clauses = append(clauses, "is predicted to tie with "+names(predicted))
	}
	return strings.Join(clauses, "; it ")
}

// searchOf reports whether a config has a search of some kind.
func searchOf(run *result.Run, config string, is func(result.Capacity) bool) bool {
	return slices.ContainsFunc(run.Capacity, func(c result.Capacity) bool { return c.Config == config && is(c) })
}

// absent says why some configs took no part, as clauses to end a sentence with.
func absent(configs []*result.Config, best result.Best) (text string) {
	var reasons []string
	groups := map[string][]string{}
	for _, c := range configs {
		if slices.Contains(best.Unmeasured, c.Name) {
			reason := "completed no load"
			if c.NeverStarted() {
				reason = "never started"
			}
			reasons, groups[reason] = plain.AppendNew(reasons, reason), append(groups[reason], c.Name)
		}
	}
	for _, reason := range reasons {
		text += "; " + names(groups[reason]) + " " + reason
	}
	return text
}

// remedy says what would separate the contenders of searches, or that they are too close for that.
func remedy(best result.Best) []string {
	if best.Command != "" {
		return []string{separate + best.Command}
	} else if best.Margin > 0 {
		return []string{fmt.Sprintf("No config that was measured holds over %s%% more per GPU, which is too small a difference for a search to resolve.", plain.Number(math.Ceil(best.Margin*1000)/10))}
	}
	return nil
}

const separate = "To separate them: "

func sizing(best result.Best, run *result.Run) []string {
	line := "For " + plain.Rate(best.TargetRate) + ": "
	if best.Config == "" {
		return []string{line + "no config was shown to hold any rate, so none can be sized."}
	}
	line += fmt.Sprintf("%s of %s on %s, with %s headroom.", plain.Count(best.Replicas, "replica"), plain.Line(best.Config), GPUs(best.GPUs), Percent(*best.Headroom))
	if best.BelowRequired != nil {
		line += " With fewer GPUs, " + names(best.BelowRequired) + " would serve that rate, but did not hold the required " + plain.Rate(run.RequiredRate()) + "."
	}
	if len(best.Contenders) > 0 {
		line += " That is enough, but " + names(best.Contenders) + " may need fewer GPUs."
	} else if len(run.Configs) > 1 && best.BelowRequired == nil {
		line += " No other config that was measured needs fewer GPUs."
	}
	if best.FewestReplicas < best.Replicas {
		line += " The search did not rule out that " + plain.Count(best.FewestReplicas, "replica") + " would do."
	}
	lines := []string{line}
	if best.CostPerHour > 0 {
		cost := fmt.Sprintf("That costs %.2f an hour", best.CostPerHour)
		if best.CostPerMillionOutput > 0 {
			cost += fmt.Sprintf(": %s per million output tokens, or %s per million in and out", plain.Figure(best.CostPerMillionOutput), plain.Figure(best.CostPerMillion))
		} else if best.CostPerMillion > 0 {
			cost += fmt.Sprintf(": %s per million input tokens", plain.Figure(best.CostPerMillion))
		}
		lines = append(lines, cost+".")
	}
	if best.Command != "" {
		lines = append(lines, separate+best.Command)
	}
	return lines
}

// GPUs returns a number of GPUs with its noun.
func GPUs(n float64) string {
	if n == 1 {
		return "1 GPU"
	}
	return plain.Short(n) + " GPUs"
}

func names(configs []string) string {
	if len(configs) == 0 {
		return ""
	}
	return plain.Line(plain.List(configs))
}
