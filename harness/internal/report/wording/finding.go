// Package wording makes a sentence of each finding, load and standing. It is the only place that does, and nothing reads them back.
// What it returns holds outside text, and is not escaped.
package wording

import (
	"fmt"
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// Finding words a finding of a run, with its subject.
func Finding(run *result.Run, f result.Finding) string {
	if f.Text != "" && f.Load == "" {
		return f.Text
	}
	switch f.Kind {
	case result.GateFailed:
		return run.Gate.Reason
	case result.GateUndecided:
		return "undecided: " + run.Gate.Reason
	case result.CapacityTooLow, result.SearchUndecided:
		return run.Qualify(f.Config, shortSearch(run, f))
	case result.OnlyBurst, result.Stalled, result.Drifted:
		return loadCaveat(run, f)
	}
	text := Clause(f)
	if f.Load != "" {
		text = trialName(f.Load, f.Trial) + ": " + withEvidence(run, f)
	}
	if f.Config != "" {
		text = run.Qualify(f.Config, text)
	}
	return text
}

// withEvidence words a finding on a load, with the figures of the load where they tell more.
func withEvidence(run *result.Run, f result.Finding) string {
	switch f.Kind {
	case result.MissedSLO, result.ClassMissedSLO, result.QueueGrew, result.RequestsFailed:
		if l := run.Load(f.Key()); l != nil {
			return judgedPart(l) + Summary(l.Summary)
		}
		for _, l := range run.Loads { // it is about all trials together
			if l.Config == f.Config && l.Name == f.Load && l.Verdict().Decided() && !l.Holds() {
				return fmt.Sprintf("%s. In trial %d, %s", Clause(f), l.Trial, Summary(l.Summary))
			}
		}
	case result.LoadUnfinished:
	case result.OutageTooLong:
		return Outage(run.Load(f.Key()), "the phase")
	default:
		if l := run.Load(f.Key()); l != nil && l.Phase == nil && l.Verdict() == result.Unproven && l.Unproven(0).Kind == f.Kind {
			return Completed(l)
		}
		if f.Effect() == result.Undecided {
			return noVerdict + Clause(f)
		}
	}
	return Clause(f)
}

func shortSearch(run *result.Run, f result.Finding) string {
	c := run.Capacity[slices.IndexFunc(run.Capacity, func(c result.Capacity) bool { return c.Config == f.Config && c.Trial == f.Trial })]
	if f.Kind == result.CapacityTooLow && c.Required == "" {
		return c.Note
	}
	return Clause(f) + ". " + c.Note
}

func loadCaveat(run *result.Run, f result.Finding) string {
	l := run.Load(f.Key())
	switch s, label := l.Summary, Label(run, f.Key()); f.Kind {
	case result.Stalled:
		return fmt.Sprintf("Stalls: %s, the longest for %v in %s. No limit covers that: set SLOBENCH_STALL_SLO.", Clause(f), f.Latency, label)
	case result.Drifted:
		return fmt.Sprintf("Drift: in %s, the median %s rose from %v to %v. A longer load may miss the SLO.",
			label, s.Drift.Metric, s.Drift.Medians[0], s.Drift.Medians[len(s.Drift.Medians)-1])
	default:
		return fmt.Sprintf("The load %s was judged on exactly its %s, which do not show the long run%s.",
			label, plain.Count(s.Requests, "request"), advice(l))
	}
}

// Problem is [Finding] for one of a judgement's problems. If no config met the requirement, a line on each follows.
func Problem(run *result.Run, f result.Finding, shortfalls []result.Finding) string {
	lines := []string{Finding(run, f)}
	if f.Kind == result.NoConfigHeld || f.Kind == result.NoConfigShown {
		lines[0] += ":"
		told := map[string]bool{}
		for _, s := range shortfalls {
			if s.Trial == f.Trial && !told[s.Config] {
				told[s.Config] = true
				lines = append(lines, Finding(run, s))
			}
		}
	}
	return strings.Join(lines, "\n")
}
