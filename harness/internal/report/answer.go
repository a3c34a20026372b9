package report

import (
	"slices"
	"strings"

	"github.com/slobench/slobench/harness/internal/report/wording"
	"github.com/slobench/slobench/harness/internal/result"
	"github.com/slobench/slobench/harness/internal/text/plain"
	"github.com/slobench/slobench/harness/internal/verdict"
)

// Answer returns what a run found, in a sentence that opens with its outcome and any that limit it, such as
// "PASSED: the server held the SLO at the required 2 requests/s and up to 4, but not at 8."
// It holds outside text, and is not escaped.
func Answer(run *result.Run) string {
	var a answer
	run = new(*run)
	wording.Store(verdict.Judge(run))
	switch run.Status {
	case result.Passed:
		a = passed(run)
		if u := run.Unsent; u != nil && u.NoTokens+u.OverContext > 0 {
			a.add(plain.Count(u.NoTokens+u.OverContext, "row") + " of the trace could not be sent")
		}
	case result.Running:
		a.claim = "the run has not ended, so it has no verdict yet; " + completed(run)
	case result.Interrupted:
		a.claim = "the run was stopped before its end, so it has no verdict; " + completed(run)
	default:
		a = fellShort(run)
	}
	return a.text(run.Status, run.Simulated)
}

// An answer is a claim, which follows the outcome, and perhaps sentences that limit it. Neither has its last full stop.
type answer struct{ claim, rider string }

// add appends a sentence to the rider.
func (a *answer) add(sentence string) {
	if a.rider != "" {
		a.rider += ". "
	}
	a.rider += sentence
}

func (a answer) text(outcome result.Outcome, simulated bool) string {
	text := strings.ToUpper(string(outcome)) + ": " + strings.TrimRight(a.claim, ".: ")
	if simulated {
		text += " (simulated)"
	}
	if a.rider != "" {
		text += ". " + strings.TrimRight(a.rider, ".: ")
	}
	return text + "."
}

func completed(run *result.Run) string {
	n := 0
	for _, l := range run.Loads {
		if l.State == result.Completed {
			n++
		}
	}
	return "it completed " + plain.Count(n, "load")
}

func passed(run *result.Run) answer {
	switch {
	case run.Gate != nil:
		return gateAnswer(run.Gate)
	case len(run.Capacity) > 0:
		return searchAnswer(run)
	case len(run.Loads) > 0 && !slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Use != result.Timed }):
		return benchmarkAnswer(run)
	}
	a, ranked := rankAnswer(run)
	if !ranked {
		a = loadsAnswer(run)
	}
	if bursts(run) != nil {
		a.add("Only a burst was tested, which does not show that the server can keep a required rate up")
	}
	return a
}

// fellShort words the first of the problems that gave the run its status.
func fellShort(run *result.Run) answer {
	i := slices.IndexFunc(run.Problems, func(p result.Problem) bool { return p.Effect() == run.Status })
	if i < 0 {
		return answer{claim: "the run did not pass"}
	}
	a := problemAnswer(run, run.Problems[i])
	if best := run.Best; len(run.Configs) > 1 && best != nil && best.Config != "" && best.TargetRate == 0 {
		a.add("Apart from that, " + choice(run, *best, plain.Number(plain.Round(best.RatePerGPU, 3))))
	}
	if others := len(run.Problems) - 1; others > 0 {
		a.add("The run has " + plain.Count(others, "more problem"))
	}
	return a
}

// problemAnswer words what a problem is about. It quotes one that is about no gate, load, search or server.
func problemAnswer(run *result.Run, p result.Problem) answer {
	switch l := run.Load(p.Key()); {
	case p.Kind == result.GateFailed || p.Kind == result.GateUndecided:
		return gateAnswer(run.Gate)
	case l != nil && p.Kind != result.AssertionFailed && l.Use != result.Compared:
		return shortLoad(run, l)
	case p.Kind == result.CapacityTooLow || p.Kind == result.SearchUndecided:
		i := slices.IndexFunc(run.Capacity, func(c result.Capacity) bool { return c.Config == p.Config && c.Trial == p.Trial })
		return shortSearch(run, run.Capacity[i], p.Effect())
	case p.Kind == result.ServerFailed:
		return answer{claim: subject(run, p.Config) + " could not be measured: " + cause(p.Detail)}
	case p.Kind == result.NoConfigHeld || p.Kind == result.NoConfigShown:
		return noneMet(run, p.Effect())
	}
	return answer{claim: cause(p.Text)}
}

// cause shortens outside text to what an answer has room for.
func cause(text string) string {
	line, _, _ := strings.Cut(text, "\n")
	if i := strings.LastIndex(line, "; "); i > 0 && strings.HasSuffix(line, ":") { // that clause introduces the lines that are left out
		line = line[:i]
	}
	return plain.Clip(line, longestCause)
}

// subject names a config at the start of a claim.
func subject(run *result.Run, config string) string {
	if run.Settings.Named() || len(run.Configs) > 1 {
		return config
	}
	return "the server"
}

func noneMet(run *result.Run, status result.Outcome) answer {
	what := "the SLO at every required load"
	switch rate := run.RequiredRate(); {
	case rate > 0:
		what = "the SLO at the required " + perSecond(run, plain.Short(rate))
	case len(run.Capacity) > 0:
		what = "the SLO at any rate"
	case run.SweptSettings():
		what = "the SLO up to the required " + perSecond(run, plain.Short(run.Settings.MinRate))
	}
	if status == result.Failed {
		return answer{claim: "none of " + plain.Count(len(run.Configs), "config") + " held " + what}
	}
	return answer{claim: "none of " + plain.Count(len(run.Configs), "config") + " was shown to hold " + what + ", and some could not be judged"}
}

// perSecond gives a rate its unit. Where requests are the turns of sessions, a rate counts the sessions.
func perSecond(run *result.Run, rate string) string {
	unit := "request"
	if slices.ContainsFunc(run.Loads, func(l *result.Load) bool { return l.Summary != nil && l.Summary.Sessions != nil }) {
		unit = "session"
	}
	if rate != "1" {
		unit += "s"
	}
	return rate + " " + unit + "/s"
}
