package wording

import (
	"fmt"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/result/slo"
	"github.com/slobench/slobench/harness/internal/verdict"
)

const noVerdict = "undecided, so neither a pass nor a failure of the server: "

// Label names a load, with its config and trial where a run has several.
func Label(run *result.Run, load result.Key) string {
	if run.Settings.Named() || len(run.Configs) > 1 {
		return load.Config + "/" + trialName(load.Load, load.Trial)
	}
	return trialName(load.Load, load.Trial)
}

func trialName(load string, trial int) string {
	if trial > 1 {
		return fmt.Sprintf("%s #%d", load, trial)
	}
	return load
}

// Load says in one line what became of a load.
func Load(l *result.Load) string {
	if l.State != result.Completed {
		return l.Name + ": " + string(l.State) + ": " + l.Reason
	}
	return l.Name + ": " + Completed(l)
}

// Completed is [Load] without the name, for a load that was completed.
func Completed(l *result.Load) string {
	switch s := l.Summary; {
	case l.Phase != nil && (l.Verdict() != result.Unproven || s.Breaches != nil):
		return completedPhase(l)
	case l.Verdict() == result.Unproven:
		return noVerdict + Clause(*l.Unproven(0)) + advice(l)
	case l.TooShort() && !l.Probe:
		return Summary(s) + "; " + Clause(result.Finding{Kind: result.OnlyBurst})
	default:
		return Summary(s)
	}
}

// Remedy says what would make a load show the long run. It is empty where nothing rests on that, as in a search's probe.
func Remedy(l *result.Load) string {
	switch {
	case l.Probe || !l.Required:
		return ""
	case l.Grows():
		return "a larger SLOBENCH_SEARCH_BUDGET may decide it"
	case l.Verdict() == result.Unproven: // it never sent a class, and that finding has its own advice
		return ""
	case l.File != "":
		return "measure it for longer"
	case l.Speed > 0:
		return "a trace is played again until it does, if SLOBENCH_SEARCH_BUDGET has room for that and no length is set"
	}
	return "leave its length unset, and it runs until it does"
}

// Briefly says in a few words of slobench's own why a load does not show the long run.
func Briefly(unproven result.Finding) string {
	switch unproven.Kind {
	case result.TooClose:
		return "too close to tell"
	case result.ClassUntested, result.ClassUnsent:
		return "a class had too few requests"
	case result.HiddenWait:
		return "its tool hid a wait"
	case result.AllowanceEmptying:
		return "a rate limit's allowance kept falling"
	}
	return "the server had not settled"
}

func advice(l *result.Load) string {
	if remedy := Remedy(l); remedy != "" {
		return "; " + remedy
	}
	return ""
}

// Summary says how the requests of a completed load fared.
func Summary(s *result.Summary) string {
	if s.Verdict == result.Doubtful {
		return noVerdict + strings.Join(Clauses(s.Doubts()), "; ")
	}
	tier := s.Tiers[0]
	pools := verdict.Counts(s)
	parts := Clauses(pools)
	if tier.ShortClass != nil && pools[0].Count >= s.Needed {
		parts = append(parts, "but "+Clause(*tier.ShortClass))
	}
	for _, f := range s.Failures {
		parts = append(parts, fmt.Sprintf("%d failed with %s (%s)", f.Count, f.Kind, f.Example))
	}
	for m := range slo.Count {
		if s.Misses.Of[m].Count > 0 {
			parts = append(parts, miss(s, m))
		}
	}
	if s.Misses.Worst >= 0 {
		parts = append(parts, fmt.Sprintf("the worst was request #%d", s.Misses.Worst))
	}
	if s.Sustained == result.FellBehind {
		parts = append(parts, Clause(result.Finding{Kind: result.QueueGrew}))
	}
	return strings.Join(parts, "; ")
}

// miss returns the plainest true statement of how m's limit was missed.
func miss(s *result.Summary, m slo.Metric) string {
	over, spread := s.Misses.Of[m], s.Spread(m)
	if spread.P95 > over.Limit {
		return fmt.Sprintf("%v p95 %v > %v", m, spread.P95, over.Limit)
	}
	text := fmt.Sprintf("%d over their %v limit", over.Count, m)
	if over.Limit.Present() {
		text = fmt.Sprintf("%d over the %v limit of %v", over.Count, m, over.Limit)
	}
	text += fmt.Sprintf(" (%v p95 %v, max %v", m, spread.P95, spread.Max)
	if slo.Metrics[m].Waits && s.Wait.Max > spread.Max/20 {
		text += fmt.Sprintf(", after a wait of up to %v", s.Wait.Max)
	}
	return text + ")"
}
