package verdict

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Shortfall is one way in which a config fell short.
type Shortfall struct {
	result.Finding
	// Contested says that configs compete at this, so that it counts against the run only if every config fell short.
	Contested bool
}

// Uncontested returns those of some shortfalls that count against the run by themselves.
func Uncontested(shortfalls []Shortfall) []result.Finding {
	return lo.FilterMap(shortfalls, func(s Shortfall, _ int) (result.Finding, bool) { return s.Finding, !s.Contested })
}

// Problems returns why a run does not pass, the weightiest first, and the shortfalls of the configs that compete.
func Problems(run *result.Run) (problems, shortfalls []result.Finding) {
	if run.Unlimited() {
		return slices.DeleteFunc(append([]result.Finding{{Kind: result.NoLimit}}, run.Events...), result.Finding.IsNote), nil
	}
	problems, shortfalls = resultProblems(run)
	// A problem that was stored as a sentence alone is most often one of the above, and counts only where those do not explain it.
	explained, seen := result.OutcomeOf(problems), lo.Keyify(problems)
	for _, f := range run.Events {
		if !f.IsNote() && !lo.HasKey(seen, f) && (f.Text == "" || result.Worse(explained, f.Effect()) != explained) {
			problems = append(problems, f)
		}
	}
	if slices.ContainsFunc(problems, func(f result.Finding) bool { return cutsShort(f) && slices.Contains(run.Events, f) }) {
		problems = slices.DeleteFunc(problems, followsFromHalt)
	}
	if run.Status == result.Running {
		problems = slices.DeleteFunc(problems, followsFromHalt)
	}
	outcome := result.OutcomeOf(problems)
	slices.SortStableFunc(problems, func(a, b result.Finding) int { return count(b.Effect() == outcome) - count(a.Effect() == outcome) })
	return problems, shortfalls
}

// cutsShort reports whether an event kept a run from doing all that it meant to.
func cutsShort(event result.Finding) bool {
	return event.Load == "" && (event.Effect() == result.Undecided || event.Effect() == result.Interrupted)
}

// followsFromHalt reports whether f is only to be expected of a run that has not reached its end.
func followsFromHalt(f result.Finding) bool {
	return f.Kind == result.LoadUnfinished || f.Kind == result.NoConfigHeld || f.Kind == result.NoConfigShown
}

// unfinished reports whether a run is under way or was cut short. What it has not measured might then beat what it has.
func unfinished(run *result.Run) bool {
	if run.Status == result.Running {
		return true
	}
	problems, _ := Problems(run)
	return slices.ContainsFunc(run.Events, func(f result.Finding) bool { return cutsShort(f) && slices.Contains(problems, f) })
}

// resultProblems returns the problems that follow from a run's loads, searches, servers, assertions and gate.
func resultProblems(run *result.Run) (problems, contested []result.Finding) {
	shortfalls := map[string][]Shortfall{}
	var trials []int // in which configs competed
	for _, c := range run.Configs {
		shortfalls[c.Name] = Config(run, c)
		for _, s := range shortfalls[c.Name] {
			if s.Contested {
				contested = append(contested, s.Finding)
				trials = plain.AppendNew(trials, s.Trial)
			} else {
				problems = append(problems, s.Finding)
			}
		}
	}
	for _, trial := range trials {
		problems = append(problems, contest(run, shortfalls, trial)...)
	}
	problems = append(problems, unsized(run)...)
	for _, text := range run.Assertions {
		problems = append(problems, result.Finding{Kind: result.TestFailed, Detail: text})
	}
	switch gate := run.Gate; {
	case gate == nil || gate.Outcome == result.Passed:
	case gate.Outcome == result.Failed:
		problems = slices.Insert(problems, 0, result.Finding{Kind: result.GateFailed})
	default:
		problems = append(problems, result.Finding{Kind: result.GateUndecided})
	}
	return problems, contested
}

// contest returns a problem unless some config that took part in a trial fell short in nothing.
func contest(run *result.Run, shortfalls map[string][]Shortfall, trial int) []result.Finding {
	lost := result.Finding{Kind: result.NoConfigHeld, Trial: trial}
	for _, c := range run.Configs {
		tookPart := slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Config == c.Name && l.Trial == trial })
		dropped := slices.ContainsFunc(run.Capacity, func(found result.Capacity) bool { return found.Config == c.Name && found.Dropped })
		if !tookPart || c.Error != "" || dropped && shortfalls[c.Name] == nil {
			continue
		}
		outcome := result.Passed
		for _, s := range shortfalls[c.Name] {
			if s.Trial == trial {
				outcome = result.Worse(outcome, s.Effect())
			}
		}
		switch outcome {
		case result.Passed:
			return nil
		case result.Undecided: // it might have been the one that holds
			lost.Kind = result.NoConfigShown
		}
		lost.Count++
	}
	if lost.Count == 0 { // every config died, which says enough
		return nil
	}
	return []result.Finding{lost}
}

// Config returns every way in which a config fell short. It passed if there is none.
func Config(run *result.Run, c *result.Config) (all []Shortfall) {
	var compared []*result.Load
	for _, l := range run.Loads {
		if l.Config != c.Name {
			continue
		}
		all = append(all, Trial(run, l)...)
		for _, text := range l.Assertions {
			all = append(all, Shortfall{Finding: result.Finding{Kind: result.AssertionFailed, Detail: text}.About(l)})
		}
		if l.Use == result.Compared && l.Binding && l.Decided() && !c.Baseline && run.Gate != nil {
			compared = append(compared, l)
		}
	}
	// A gate repeats a load many times over, so one unlucky trial must not fail it.
	for _, l := range Loads(&result.Run{Loads: compared}, c.Name) {
		l.Trial = 0
		for _, f := range Misses(l) {
			all = append(all, Shortfall{Finding: f})
		}
	}
	for _, found := range run.Capacity {
		if found.Config == c.Name {
			all = append(all, Search(run, found)...)
		}
	}
	if c.Error != "" {
		all = append(all, Shortfall{Finding: ServerLost(c)})
	}
	return all
}

// ServerLost returns what it means that a config's server would not start or died. Losing the baseline shows nothing about the candidate.
func ServerLost(c *result.Config) result.Finding {
	if c.Baseline {
		return result.Finding{Kind: result.BaselineFailed, Config: c.Name, Detail: c.Error}
	}
	return result.Finding{Kind: result.ServerFailed, Config: c.Name, Detail: c.Error}
}

// Trial returns how one trial fell short of what was asked of it, if it did.
func Trial(run *result.Run, l *result.Load) []Shortfall {
	var findings []result.Finding
	contested := l.Use == result.Asserted && l.Rate > 0 && !l.Binding && competes(run, l.Config)
	switch {
	case l.Use == result.Compared && l.Decided() && l.Summary.Failed == l.Summary.Requests && !run.Config(l.Config).Baseline:
		findings = []result.Finding{Failures(l)}
	case l.Use == result.Compared: // an invalid one is sent again
	case l.State != result.Completed && run.Config(l.Config).Error != "": // a load that the server's death cut short adds nothing to that
	case run.Forgone(l):
	case l.Phase != nil && !l.Required:
		findings = slices.DeleteFunc(Misses(l), waived)
	case l.Use == result.Asserted && !l.Required, l.Use == result.Observed && l.Confirms != "":
	case !l.Decided():
		findings = Misses(l)
	case l.Use == result.Asserted && l.Confirms == "": // a longer repeat has its verdict in the load that it confirms
		findings = Misses(l)
	case l.Use == result.Timed && l.Summary.Failed > 0:
		findings = []result.Finding{Failures(l)}
	}
	return plain.Each(findings, func(f result.Finding) Shortfall { return Shortfall{f, contested} })
}

// Failures returns the finding that requests of a load failed.
func Failures(l *result.Load) result.Finding {
	return result.Finding{Kind: result.RequestsFailed, Count: l.Summary.Failed, Of: l.Summary.Requests}.About(l)
}

// Misses returns why a load did not hold, and nothing if it did.
func Misses(l *result.Load) (findings []result.Finding) {
	s := l.Summary
	switch {
	case l.Holds():
	case l.State != result.Completed:
		findings = []result.Finding{{Kind: result.LoadUnfinished, Name: string(l.State), Detail: l.Reason}}
	case !l.Decided():
		findings = s.Doubts()
	case l.Verdict() == result.Unsustained:
		findings = []result.Finding{{Kind: result.QueueGrew}}
	case l.Verdict() == result.Unproven:
		findings = []result.Finding{*l.Unproven(0)}
	case l.Verdict() == result.Infeasible && !slices.ContainsFunc(s.Breaches, isLateRecovery):
		findings = []result.Finding{missedIn(s)}
	}
	if l.State == result.Completed {
		findings = plain.AppendNew(slices.Clone(s.Breaches), findings...)
	}
	for i, f := range findings {
		findings[i] = f.About(l)
	}
	return findings
}

// isLateRecovery reports whether a finding says already that the SLO was missed.
func isLateRecovery(f result.Finding) bool {
	return f.Kind == result.SlowRecovery || f.Kind == result.NoRecovery
}

// missedIn returns how a load that is not feasible missed the SLO.
func missedIn(s *result.Summary) result.Finding {
	pools := Counts(s)
	if i := slices.IndexFunc(pools, func(f result.Finding) bool { return f.Count < f.Needed }); i >= 0 {
		return pools[i]
	}
	return *cmp.Or(s.Tiers[0].ShortClass, &pools[0])
}

// Search returns how one search fell short, if it did: below the required rate or, with none required, without any rate that held.
func Search(run *result.Run, c result.Capacity) []Shortfall {
	f := result.Finding{Kind: result.CapacityTooLow, Config: c.Config, Trial: c.Trial}
	switch {
	case c.Required == result.Passed, c.Required == "" && c.Rate > 0:
		return nil
	case c.Required == result.Failed:
	case c.Dropped: // it lost to a config that held
		return nil
	case c.Required == "" && upperOf(run, c) == 0: // requests missed the SLO even one at a time
	case c.Required != "" || !c.Known():
		f.Kind = result.SearchUndecided
	}
	return []Shortfall{{f, competes(run, c.Config)}}
}

// competes reports whether a config is one of several, and not marked as required.
func competes(run *result.Run, config string) bool {
	configs := run.Settings.Candidates()
	return len(configs) > 1 && !slices.ContainsFunc(configs, func(c settings.Config) bool { return c.Name == config && c.Required })
}
