package verdict

import (
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/settings"
	"github.com/slobench/slobench/harness/internal/text/plain"
)

// A Finding is one way in which a config fell short.
type Finding struct {
	result.Problem
	Trial int
	// Contested says that configs compete at this, so that it fails the run only if every config fell short.
	Contested bool
}

// Trial returns how one trial fell short of what was asked of it, if it did.
func Trial(run *result.Run, l *result.Load) (f Finding, short bool) {
	switch {
	case l.Confirms != "": // its verdict is in the load that it confirms
		short, f.Contested = l.Use == result.Asserted && !l.Decided(), !l.Binding && competes(run, l.Config)
	case l.Use == result.Asserted:
		short, f.Contested = l.Required && !l.Holds(), l.Rate > 0 && !l.Binding && competes(run, l.Config)
	case l.Use == result.Timed:
		short = !l.Decided() || l.Summary.Failed > 0
	}
	f.Status = result.Invalid
	if l.Decided() {
		f.Status = result.Failed
	}
	f.Text, f.Trial = run.Qualify(l.Config, l.Explain()), l.Trial
	return f, short
}

// Assertion returns what it means that an assertion of the test's own has failed on a trial.
func Assertion(run *result.Run, l *result.Load, text string) Finding {
	return Finding{Problem: result.Problem{Status: result.Failed, Text: run.Qualify(l.Config, l.Name+": an assertion failed: "+text)}, Trial: l.Trial}
}

// Search returns how one search fell short, if it did: below the required rate or, with none required, without any that passed.
func Search(run *result.Run, c result.Capacity) (f Finding, short bool) {
	f = Finding{Problem: result.Problem{Status: result.Failed, Text: c.Note}, Trial: c.Trial, Contested: competes(run, c.Config)}
	switch {
	case c.Required == result.RatePassed, c.Required == "" && c.Rate > 0:
		return f, false
	case c.Required == result.RateFailed:
		f.Text = "the capacity is below the required rate. " + c.Note
	case c.Dropped: // it lost to a config that passed
		return f, false
	case c.Required == "" && upperOf(run, c) == 0: // requests missed the SLO even one at a time
	case c.Required != "" || !c.Known():
		f.Status, f.Text = result.Invalid, "the search could not decide. "+c.Note
	}
	f.Text = run.Qualify(c.Config, f.Text)
	return f, true
}

// competes reports whether a config is one of several, and not marked as required.
func competes(run *result.Run, config string) bool {
	configs := run.Settings.Candidates()
	return len(configs) > 1 && !slices.ContainsFunc(configs, func(c settings.Config) bool { return c.Name == config && c.Required })
}

// Config returns every way in which a config fell short. It passed if there is none.
func Config(run *result.Run, c *result.Config) (findings []Finding) {
	for _, l := range run.Loads {
		if l.Config != c.Name {
			continue
		}
		// A load that the server's death cut short adds nothing to that.
		if f, short := Trial(run, l); short && (c.Error == "" || l.State == result.Completed) {
			findings = append(findings, f)
		}
		for _, text := range l.Assertions {
			findings = append(findings, Assertion(run, l, text))
		}
	}
	for _, found := range run.Capacity {
		if f, short := Search(run, found); short && found.Config == c.Name {
			findings = append(findings, f)
		}
	}
	if c.Error != "" {
		findings = append(findings, Finding{Problem: result.Problem{Status: result.Failed, Text: run.Qualify(c.Name, c.Error)}})
	}
	return findings
}

// Run returns the reasons that a run's results give why it does not pass. [result.StatusOf] sums them up.
func Run(run *result.Run) (problems []result.Problem) {
	findings := map[string][]Finding{}
	var contested []int // trials
	for _, c := range run.Configs {
		findings[c.Name] = Config(run, c)
		for _, f := range findings[c.Name] {
			if f.Contested {
				contested = plain.AppendNew(contested, f.Trial)
			} else {
				problems = plain.AppendNew(problems, f.Problem)
			}
		}
	}
	for _, trial := range contested {
		problems = plain.AppendNew(problems, contest(run, findings, trial)...)
	}
	for _, text := range run.Assertions {
		problems = append(problems, result.Problem{Status: result.Failed, Text: text})
	}
	switch gate := run.Gate; {
	case gate == nil || gate.Outcome == result.Passed:
	case gate.Outcome == result.Failed:
		problems = append(problems, result.Problem{Status: result.Failed, Text: gate.Reason})
	default:
		problems = append(problems, result.Problem{Status: result.Invalid, Text: "undecided: " + gate.Reason})
	}
	return problems
}

// NoneMet opens the problem of a run in which every config fell short. A line for each of them follows.
const NoneMet = "no config met the requirement:"

// contest returns a problem unless some config that took part in a trial fell short in nothing.
func contest(run *result.Run, findings map[string][]Finding, trial int) []result.Problem {
	lost := result.Problem{Status: result.Failed, Text: NoneMet}
	for _, c := range run.Configs {
		tookPart := slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Config == c.Name && l.Trial == trial })
		dropped := slices.ContainsFunc(run.Capacity, func(found result.Capacity) bool { return found.Config == c.Name && found.Dropped })
		if !tookPart || c.Error != "" || dropped && findings[c.Name] == nil {
			continue
		}
		var worst result.Problem
		for _, f := range findings[c.Name] {
			if f.Trial == trial && result.Worse(worst.Status, f.Status) != worst.Status {
				worst = f.Problem
			}
		}
		switch worst.Status {
		case "":
			return nil
		case result.Invalid: // it might have been the one that passes
			lost.Status = result.Invalid
		}
		lost.Text += "\n" + worst.Text
	}
	if !strings.Contains(lost.Text, "\n") { // every config died, which says enough
		return nil
	}
	return []result.Problem{lost}
}
